"""The parts of the trainer that exist once it has a model, and their status."""

import asyncio
import logging
import time
from collections.abc import Callable

from zoey.organism.state import State
from zoey.settings import Settings
from zoey.v1 import control_pb2 as pb
from zoey.wire.link import TICK, Node
from zoey.wire.messages import Holdings
from zoey_trainer.decoders import Decoders
from zoey_trainer.learning import Learning
from zoey_trainer.metrics import Pace, Sampler
from zoey_trainer.snapshots import Snapshots
from zoey_trainer.teachers import Teachers

log = logging.getLogger("zoey")

_IDLE_SECONDS = 2.0
_BUSY_SHARE = 0.8  # of its time that a trainer learns, if its teachers keep up
_WAITING_SHARE = 0.2  # of its time that it may wait for the classic step before the decoders are to blame


class Run:
    def __init__(
        self,
        node: Node,
        settings: Settings,
        state: State,
        holdings: Holdings,
        paused: Callable[[], bool],
    ) -> None:
        decoders = Decoders(node, state.tokenizer)
        self._node, self.decoders, self._paused = node, decoders, paused
        self.learning = Learning(state, decoders.cleanup)
        self.snapshots = Snapshots(node, settings, self.learning, holdings)
        self.sampler = Sampler(node, self.learning, decoders, settings.metrics_every)
        self.teachers = Teachers(self.learning, self.snapshots, self.hold, self.sampler.on_window)
        self._pace = Pace(self.learning)

    def hold(self) -> str:
        """Why nothing may be learnt now, if so."""
        return self.snapshots.hold() or ("paused by a call" if self._paused() else "stopping" * self._node.stopping)

    async def watch_over(self) -> None:
        said = ""
        while True:
            self.snapshots.tick()
            self._pace.tick()
            if not self.learning.turn.locked():
                self.learning.collect()
            if (hold := self.snapshots.hold()) and hold != said:
                log.error("paused: %s", hold)
            elif said and not hold:
                log.warning("learning again")
            said = hold
            await asyncio.sleep(TICK)

    def status(self) -> pb.TrainerStatusResponse:
        learning, snapshots, now = self.learning, self.snapshots, time.monotonic()
        recent = learning.window_time is not None and now - learning.window_time < _IDLE_SECONDS
        return pb.TrainerStatusResponse(
            state="paused" if self.hold() else "learning" if recent else "idle",
            reason=self.hold(),
            bottleneck=self._bottleneck(),
            step=learning.state.classic.step,
            tokens_seen=learning.tokens_seen,
            tokens_saved=snapshots.holdings.tokens_seen,
            tokens_per_second=self._pace.tokens_per_second,
            perplexity=learning.learner.perplexity,
            classic=self._figures(),
            seconds_since_window=learning.window_time and now - learning.window_time,
            seconds_since_checkpoint=snapshots.saved_time and now - snapshots.saved_time,
            trainer_number=snapshots.holdings.number,
            fault=bool(snapshots.fault),
        )

    def _bottleneck(self) -> str:
        if self.hold():
            return "checkpoint" if self.snapshots.hold() else "pause"
        if self._pace.busy < _BUSY_SHARE:
            return "teacher"
        return "decoder" if self.decoders and self._pace.waiting_for_swarm > _WAITING_SHARE else "trainer"

    def _figures(self) -> pb.ClassicFigures:
        live = ("map_percent", "map_dot", "map_sharp", "ppl", "mem", "best")
        return pb.ClassicFigures(
            **{name: getattr(report, name) for name in live} if (report := self.learning.report) else {},
            ever=self.learning.state.classic.best_score,
            blind=self.learning.blind_score,
            vsa_ppl=self.sampler.vsa_ppl,
            vsa_ppl_tokens=self.sampler.tokens,
            vsa_ppl_tokens_per_second=self.sampler.tokens_per_second,
        )
