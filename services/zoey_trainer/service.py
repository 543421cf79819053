"""The trainer: it gets its model from the checkpoint service, then holds one conversation with each peer."""

import asyncio
import logging
import secrets
import time
from collections.abc import Iterator
from typing import Any

import grpc

from zoey.config import parse_settings
from zoey.errors import OptionError, ZoeyError
from zoey.organism import formats
from zoey.organism.state import State
from zoey.organism.warming import warm_up_learning, warm_up_reading
from zoey.settings import TRAINER, Settings
from zoey.sizes import format_size, parse_half_life, parse_size
from zoey.store.runs import Age
from zoey.v1 import control_pb2 as pb
from zoey.wire import messages
from zoey.wire.addresses import address
from zoey.wire.calls import Call, CallError, bounded, optional, uninterrupted
from zoey.wire.hub import Hub
from zoey.wire.link import Link
from zoey.wire.messages import Claim, Holdings, Offer, Replaced, Snapshot, Undone
from zoey.wire.process import Restart
from zoey.wire.service import Service
from zoey.wire.snapshots import receive_pieces, scratch_file
from zoey_trainer.errands import Errands
from zoey_trainer.run import GATHERING, Run

log = logging.getLogger("zoey")
_RETRY_SECONDS = 3.0  # before an unfinished forgetting is tried again
_NO_STORE = "the checkpoint service is not there"


class Trainer(Service):
    NAME, GRPC_NAME, OPTIONS = "trainer", "Trainer", TRAINER

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._size = parse_size(settings.size) if settings.size else None
        parse_half_life(settings.half_life or 0)  # so that a bad one is refused at once
        if settings.resize and not self._size:
            raise OptionError("--resize needs --size")
        self._config = parse_settings(settings.set)
        self._new_state(None)  # so that a bad option shows now. The tokenizer waits, as a checkpoint may carry it.
        host = "127.0.0.1" if settings.host == "localhost" else settings.host  # ZeroMQ binds no names
        where = (
            f"ipc://{settings.link_socket}" if settings.link_socket else f"tcp://{address(host, settings.link_port)}"
        )
        self._hub = Hub(self.node, where, self._converse)
        self._id, self._warm, self._paused = secrets.token_hex(8), False, False
        self._run: Run | None = None
        self._store: Link | None = None
        self._store_fault, self._demo = "", False
        self._fatal: Exception | None = None
        self._errands = Errands(self.node, lambda: self._links(Offer))
        self._opened = self._taught_at = self._stored_at = time.monotonic()

    @property
    def ready(self) -> bool:
        return self._run is not None

    async def work(self) -> None:
        await self.unless_stopped(asyncio.to_thread(warm_up_learning))
        await self.unless_stopped(asyncio.to_thread(warm_up_reading))
        self._warm = True
        self._opened = self._taught_at = self._stored_at = time.monotonic()
        self.spawn(self._hub.run())
        await self.node.until(lambda: self.node.stopping or self._fatal)
        if self._fatal:
            raise self._fatal
        if run := self._run:
            await run.learning.finish_batch()
            run.snapshots.fault = ""  # so that one more try is waited for
            await self.node.until(lambda: not run.snapshots.changed or run.snapshots.fault, self.settings.grace)
            if run.snapshots.changed:
                log.error("stopping with tokens unsaved, which will be learnt again: %s", run.hold())
        for link, _ in self._hub.links.values():
            link.end("the trainer is stopping")

    def _links(self, *kinds: type[Offer]) -> list[tuple[Link, Offer]]:
        return [(link, offer) for link, offer in self._hub.links.values() if link.alive and isinstance(offer, kinds)]

    async def _converse(self, link: Link, offer: Offer) -> None:
        if isinstance(offer, messages.StoreOffer):
            return await self._converse_with_store(link, offer.demo)
        if isinstance(offer, messages.FilesOffer | messages.WarehouseOffer):
            await link.until(lambda: self._run and offer.demo == self._demo and not self._errands.doing)
            assert self._run
            if isinstance(offer, messages.WarehouseOffer) and offer.forget:
                return await self._forget(link, offer)
            return await self._run.teachers.converse(link, offer)
        while True:  # a decoder's snapshots go on from one model to the next
            await link.until(lambda: self._run)
            assert self._run
            if isinstance(offer, messages.CleanerOffer):
                return await self._run.decoders.converse(link, offer)
            await self._run.snapshots.keep_publishing(link)

    async def _converse_with_store(self, link: Link, demo: bool) -> None:
        if self._run and demo != self._demo:
            self._fatal = Restart("the checkpoint service has changed between the demo and a real run")
            return
        await link.until(lambda: self._store is None)
        self._store, known = link, self._run and self._run.snapshots.holdings
        try:
            link.send(Claim(self._id, True, known.era, known.lineage) if known else Claim(self._id, False))
            holdings = await link.receive(Holdings, Replaced)
            if isinstance(holdings, Replaced):
                self._fatal = Restart(f"trainer {holdings.number} has replaced this one, which may not save any more")
                return
            assert isinstance(holdings, Holdings)
            if self._run is None:
                self._demo = demo
                await self._begin(link, holdings)
            if self._run:
                self._run.snapshots.holdings = holdings
            while run := self._run:
                await run.snapshots.keep_saving(link, lambda: self._errands.request)
                if link.leaving:
                    return
                await self._carry_errand(link, run)
        finally:
            self._store = None
            self._errands.settle(None)
            if link.ended and link.ended.fault:
                if link.ended.reason != self._store_fault:
                    log.error("the checkpoint service says: %s", link.ended.reason)
                self._store_fault = link.ended.reason
                if self._run:
                    self._run.snapshots.fault = link.ended.reason

    async def _carry_errand(self, link: Link, run: Run) -> None:
        """Unless the store says that the era is the same, the model is given up, and taken from the store anew."""
        assert self._errands.request
        answer = None
        try:
            link.send(self._errands.request)
            answer = await link.receive(Undone)
        finally:
            if not answer or answer.era != run.snapshots.holdings.era:
                self._run, run.snapshots.over = None, True
                for each, offer in self._links(messages.FilesOffer, messages.WarehouseOffer, messages.CleanerOffer):
                    if not (isinstance(offer, messages.WarehouseOffer) and offer.forget):
                        each.end("the model is changing")
            self._errands.settle(answer)

    async def _ask(self, request: messages.Rollback | messages.Forget) -> Undone | None:
        """In an errand's turn. If it is done, this waits until the decoders serve the result."""
        if not (self._run and self._store):
            return None
        await self._run.learning.finish_batch()
        answer = await self._errands.ask(request) if self._store else None
        if answer and answer.verdict == "done":
            await self.node.until(lambda: self._run and self._run.snapshots.is_served)
        return answer

    async def _forget(self, link: Link, offer: messages.WarehouseOffer) -> None:
        """Its teacher offers the same until it hears a verdict, so whatever dies, the work is taken up again."""
        await link.until(lambda: self._store and time.monotonic() > self._opened + GATHERING)
        async with self._errands.turn("forgetting a text"):
            answer = await self._ask(await self._errands.to_forget(link, offer)) if link.alive else None
        if answer and answer.verdict == "unfinished":
            await link.until(lambda: False, _RETRY_SECONDS)  # in which other teachers are heard
            link.end(answer.problem, fault=True)
        elif answer:
            link.send(answer)

    async def _begin(self, link: Link, holdings: Holdings) -> None:
        """Start afresh only when the checkpoint service itself says that it holds nothing."""
        state, settings = None, self.settings
        if holdings.restore:
            with scratch_file() as file:
                await receive_pieces(link, await link.receive(Snapshot), file)
                state = await asyncio.to_thread(formats.read, file, "the checkpoint")
        try:
            if state:
                fixed = settings.seed, self._config, settings.tokenizer, settings.half_life, settings.normalize
                await asyncio.to_thread(state.refuse_changes, "the checkpoint", None, *fixed)
            if state and self._size not in (None, state.size):
                return await self._resize(link, state)
            state = state or await asyncio.to_thread(self._new_state, settings.tokenizer)
            state.set_swarm_every(settings.swarm_every)
        except ZoeyError as error:
            self._fatal = error
            return
        log.info("trainer %d starts at %s tokens", holdings.number, f"{state.tokens_seen:,}")
        self._run = Run(self.node, settings, state, holdings, self._pause_reason, self._readers)
        self._store_fault = ""
        self.spawn(self._run.live())
        self.node.notify()

    async def _resize(self, link: Link, state: State) -> None:
        """The store does it, and the next link brings the result."""
        if not self.settings.resize:
            size = format_size(state.size or 0)
            raise OptionError(f"the checkpoint has size {size}; leave --size out, or add --resize to change it")
        link.send(messages.Rollback("", None, self._size))
        if problem := (await link.receive(Undone)).problem:
            raise OptionError(problem)

    def _pause_reason(self) -> str:
        return self._errands.doing or "paused by a call" * self._paused

    def _readers(self) -> list[Link]:
        return [link for link, _ in self._links(messages.ReaderOffer)]

    def _new_state(self, tokenizer: str | None) -> State:
        size = self._size or parse_size(self.settings.default_size)
        state = State.new(
            size, self.settings.seed or 0, self._config, tokenizer, self.settings.half_life, self.settings.normalize
        )
        state.set_swarm_every(self.settings.swarm_every)
        return state

    def status(self) -> pb.TrainerStatusResponse:
        if self._run:
            status = self._run.status()
        elif self._warm:
            reason, fault = self._store_fault or "for the checkpoint service", bool(self._store_fault)
            status = pb.TrainerStatusResponse(state="waiting", bottleneck="checkpoint", reason=reason, fault=fault)
        else:
            status = pb.TrainerStatusResponse(state="starting", bottleneck="trainer", reason="loading kernels")
        status.peers.extend(pb.Peer(role=offer.role, name=offer.name) for _, offer in self._hub.links.values())
        status.cleanup, status.demo = "decoders" if self._run and self._run.decoders else "in process", self._demo
        return status

    def faults(self) -> dict[str, str]:
        now, timeout = time.monotonic(), self.node.timeout
        self._taught_at = now if not self._warm or self._links(messages.WarehouseOffer) else self._taught_at
        self._stored_at = now if not self._warm or self._store else self._stored_at
        return {
            "no_teacher": "no teacher is connected" * (now > self._taught_at + timeout),
            "no_store": "the checkpoint service is not connected" * (now > self._stored_at + timeout),
            "saving": self._run.snapshots.hold() if self._run else self._store_fault,
        }

    def Rollback(self, request: pb.RollbackRequest, call: Call) -> pb.RollbackResponse:
        if not (request.name or request.HasField("tokens_seen")):
            raise OptionError("name a checkpoint, by a name or a tokens_seen that Checkpoints.List gives")
        wanted = messages.Rollback(request.name[: messages.LONGEST_NAME], optional(request, "tokens_seen"), self._size)
        if (wanted.tokens_seen or 0) >= 1 << 63:
            raise OptionError("tokens_seen is out of range")

        async def roll_back() -> pb.RollbackResponse:
            async with self._errands.turn("rolling back"):
                before, answer = self._run, await self._ask(wanted)
                if not (answer and before):
                    problem = self._store_fault or _NO_STORE
                    raise CallError(grpc.StatusCode.UNAVAILABLE, f"{problem}; see by List whether it was done")
                if answer.problem:
                    unknown, codes = answer.verdict == "unknown checkpoint", grpc.StatusCode
                    raise CallError(codes.NOT_FOUND if unknown else codes.FAILED_PRECONDITION, answer.problem)
                assert self._run
                left = Age(before.snapshots.holdings.era, before.snapshots.holdings.tokens_seen)
                return pb.RollbackResponse(tokens_seen=self._run.learning.tokens_seen, left=left.name)

        return self.wait_for(uninterrupted(roll_back()), call)

    def Watch(self, request: pb.WatchRequest, call: Call) -> Iterator[Any]:
        seconds = bounded(request, "seconds", 1.0, 0.1, 3600)
        while True:
            yield self.Status()
            call.check(wait=seconds)

    def Pause(self, _: object, call: Call) -> pb.TrainerPauseResponse:
        async def pause() -> int:
            self._paused = True
            if not self._run:
                return 0
            async with self._run.learning.turn:
                return self._run.learning.tokens_seen

        return pb.TrainerPauseResponse(tokens_seen=self.wait_for(pause(), call))

    def Resume(self, *_: object) -> pb.TrainerResumeResponse:
        self.on_loop(lambda: setattr(self, "_paused", False))
        return pb.TrainerResumeResponse()

    def Checkpoint(self, _: object, call: Call) -> pb.CheckpointResponse:
        async def save() -> int:
            if not self._run or not self._store:
                raise CallError(grpc.StatusCode.UNAVAILABLE, self._store_fault or _NO_STORE)
            snapshots = self._run.snapshots
            wanted = snapshots.hurry()
            await self.node.until(lambda: snapshots.holdings.tokens_seen >= wanted or not self._store)
            if snapshots.holdings.tokens_seen < wanted:
                raise CallError(grpc.StatusCode.UNAVAILABLE, snapshots.fault or "the checkpoint service has left")
            return snapshots.holdings.tokens_seen

        return pb.CheckpointResponse(tokens_seen=self.wait_for(save(), call))
