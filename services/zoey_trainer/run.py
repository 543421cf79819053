"""The parts of the trainer that exist once it has a model, and their status."""

import asyncio
import logging
import time
from collections.abc import Callable

from zoey.hashes import short_hash
from zoey.organism.state import State
from zoey.settings import Settings
from zoey.v1 import control_pb2 as pb
from zoey.wire.link import TICK, Link, Node
from zoey.wire.messages import Holdings
from zoey_trainer.decoders import Decoders
from zoey_trainer.learning import Learning
from zoey_trainer.metrics import Pace, Sampler
from zoey_trainer.snapshots import Snapshots
from zoey_trainer.teachers import Teachers

log = logging.getLogger("zoey")

GATHERING = 2.0  # seconds in which any peer that is up has dialled again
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
        paused: Callable[[], str],
        readers: Callable[[], list[Link]],
    ) -> None:
        decoders = Decoders(node, state.tokenizer)
        self._node, self.decoders, self._paused = node, decoders, paused
        self.learning = Learning(state, decoders.cleanup, holdings.era)
        self.snapshots = Snapshots(node, settings, self.learning, holdings, readers)
        self.sampler = Sampler(node, self.learning, decoders, settings.metrics_every)
        self.teachers = Teachers(self.learning, self.snapshots, self.hold, self.sampler.on_window, self._hold_out)
        self._pace, self._began = Pace(self.learning), time.monotonic()

    def hold(self) -> str:
        """Why nothing may be learnt now, if so."""
        ending = "stopping" if self._node.stopping else "changing its model" * self.snapshots.over
        return self.snapshots.hold() or self._paused() or ending

    async def live(self) -> None:
        """Keep the figures and the snapshots' clock going, until another model takes this one's place."""
        async with asyncio.TaskGroup() as tasks:
            sampling = tasks.create_task(self.sampler.run())
            await self._watch_over()
            sampling.cancel()
        await asyncio.to_thread(self.learning.learner.__exit__)

    def _hold_out(self) -> None:
        """Choose the held-out text: an operator's before held-back replies, and then by the warehouse's id.

        The choice should be the same at every start, so held-back replies wait until all teachers may have dialled.
        A text on which the newest checkpoint has not been scored is a reason to save.
        """
        offered, learning, curve = self.teachers.held_out, self.learning, self.snapshots.holdings.curve
        settled = time.monotonic() > self._began + GATHERING
        ready = sorted((not each.given, number) for number, each in offered.items() if each.given or settled)
        if ready and (texts := offered[ready[0][1]].texts) is not learning.gauges.held_out:
            learning.gauges.held_out, scored = texts, [(each.age.tokens_seen, each.text) for each in curve[-1:]]
            learning.notes += not self.snapshots.changed and scored != [(learning.tokens_seen, short_hash(texts))]

    async def _watch_over(self) -> None:
        said = ""
        while not self.snapshots.over:
            self._hold_out()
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
        listening, curve, pace = self.teachers.is_writing, snapshots.holdings.curve, self._pace
        status = pb.TrainerStatusResponse(
            state="paused" if self.hold() else "learning" if recent else "listening" if listening else "idle",
            reason=self.hold(),
            bottleneck=self._bottleneck(),
            step=learning.state.classic.step,
            tokens_seen=learning.tokens_seen,
            tokens_saved=snapshots.holdings.tokens_seen,
            tokens_per_second=pace.slow_rate if listening and pace.busy < _BUSY_SHARE else pace.tokens_per_second,
            perplexity=learning.gauges.perplexity,
            agreement=learning.gauges.agreement,
            held_out_perplexity=curve[-1].perplexity if curve else None,
            era=snapshots.holdings.era,
            size=learning.state.size,
            classic=self._figures(),
            seconds_since_window=learning.window_time and now - learning.window_time,
            seconds_since_checkpoint=snapshots.saved_time and now - snapshots.saved_time,
            trainer_number=snapshots.holdings.number,
            fault=bool(snapshots.fault),
        )
        for each in curve:
            status.held_out.add(
                tokens_seen=each.age.tokens_seen, perplexity=each.perplexity, tokens=each.tokens, time=each.time
            )
        if portrait := snapshots.portrait:
            status.fullness = portrait.fullness
            status.sample.prompt, status.sample.completion = portrait.prompt, portrait.completion
            status.programs.extend(pb.Program(program=each.program, worth=each.worth) for each in portrait.programs)
        return status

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
