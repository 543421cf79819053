"""The trainer: it gets its model from the checkpoint service, then holds one conversation with each peer."""

import asyncio
import logging
import secrets
from collections.abc import Iterator
from typing import Any

import grpc

from zoey.config import parse_settings
from zoey.errors import ZoeyError
from zoey.organism import formats
from zoey.organism.state import State
from zoey.organism.warming import warm_up_learning
from zoey.settings import TRAINER, Settings
from zoey.sizes import parse_half_life, parse_size
from zoey.v1 import control_pb2 as pb
from zoey.wire import messages
from zoey.wire.addresses import address
from zoey.wire.calls import Call, CallError, bounded
from zoey.wire.hub import Hub
from zoey.wire.link import Link
from zoey.wire.messages import Claim, Holdings, Offer, Replaced, Snapshot
from zoey.wire.service import Restart, Service
from zoey.wire.snapshots import receive_pieces, scratch_file
from zoey_trainer.run import Run

log = logging.getLogger("zoey")


class Trainer(Service):
    NAME, GRPC_NAME, OPTIONS = "trainer", "Trainer", TRAINER

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._size = parse_size(settings.size) if settings.size else None
        parse_half_life(settings.half_life or 0)  # so that a bad one is refused at once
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

    @property
    def ready(self) -> bool:
        return self._run is not None

    async def work(self) -> None:
        await self.unless_stopped(asyncio.to_thread(warm_up_learning))
        self._warm = True
        self.spawn(self._hub.run())
        await self.node.until(lambda: self.node.stopping or self._fatal)
        if self._fatal:
            raise self._fatal
        if run := self._run:
            async with run.learning.turn:  # the batch in hand
                pass
            run.snapshots.fault = ""  # so that one more try is waited for
            await self.node.until(lambda: not run.snapshots.changed or run.snapshots.fault, self.settings.grace)
            if run.snapshots.changed:
                log.error("stopping with tokens unsaved, which will be learnt again: %s", run.hold())
        for link, _ in self._hub.links.values():
            link.end("the trainer is stopping")

    async def _converse(self, link: Link, offer: Offer) -> None:
        if isinstance(offer, messages.StoreOffer):
            return await self._converse_with_store(link, offer.demo)
        await link.until(lambda: self._run)
        assert self._run
        if isinstance(offer, messages.CleanerOffer):
            return await self._run.decoders.converse(link, offer)
        if isinstance(offer, messages.FilesOffer | messages.WarehouseOffer):
            await link.until(lambda: offer.demo == self._demo)
            return await self._run.teachers.converse(link, offer)
        await self._run.snapshots.keep_publishing(link)

    async def _converse_with_store(self, link: Link, demo: bool) -> None:
        if self._run and demo != self._demo:
            self._fatal = Restart("the checkpoint service has changed between the demo and a real run")
            return
        await link.until(lambda: self._store is None)
        self._store = link
        try:
            link.send(Claim(self._id, running=self._run is not None))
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
                await self._run.snapshots.keep_saving(link)
        finally:
            self._store = None
            if link.ended and link.ended.fault:
                if link.ended.reason != self._store_fault:
                    log.error("the checkpoint service says: %s", link.ended.reason)
                self._store_fault = link.ended.reason
                if self._run:
                    self._run.snapshots.fault = link.ended.reason

    async def _begin(self, link: Link, holdings: Holdings) -> None:
        """Start afresh only when the checkpoint service itself says that it holds nothing."""
        state = None
        if holdings.restore:
            with scratch_file() as file:
                await receive_pieces(link, await link.receive(Snapshot), file)
                state = await asyncio.to_thread(formats.read, file, "the checkpoint")
        try:
            named = self.settings.tokenizer
            if state:
                await asyncio.to_thread(
                    state.refuse_changes,
                    "the checkpoint",
                    self._size,
                    self.settings.seed,
                    self._config,
                    named,
                    self.settings.half_life,
                    self.settings.normalize,
                )
            state = state or await asyncio.to_thread(self._new_state, named)
            state.set_swarm_every(self.settings.swarm_every)
        except ZoeyError as error:
            self._fatal = error
            return
        log.info("trainer %d starts at %s tokens", holdings.number, f"{state.tokens_seen:,}")
        self._run = Run(self.node, self.settings, state, holdings, lambda: self._paused)
        self.spawn(self._run.sampler.run())
        self.spawn(self._run.watch_over())
        self.node.notify()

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
                raise CallError(grpc.StatusCode.UNAVAILABLE, self._store_fault or "the checkpoint service is not there")
            snapshots = self._run.snapshots
            wanted = snapshots.hurry()
            await self.node.until(lambda: snapshots.holdings.tokens_seen >= wanted or not self._store)
            if snapshots.holdings.tokens_seen < wanted:
                raise CallError(grpc.StatusCode.UNAVAILABLE, snapshots.fault or "the checkpoint service has left")
            return snapshots.holdings.tokens_seen

        return pb.CheckpointResponse(tokens_seen=self.wait_for(save(), call))
