"""The checkpoint service."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import grpc

from zoey.errors import ModelError, OptionError
from zoey.settings import CHECKPOINT, Settings
from zoey.store import runs
from zoey.store.atomic import sync_file
from zoey.v1 import control_pb2 as pb
from zoey.wire import demo
from zoey.wire.calls import CallError
from zoey.wire.dial import Dialer
from zoey.wire.link import Link
from zoey.wire.messages import PIECE_BYTES, Claim, Replaced, Snapshot, StoreOffer
from zoey.wire.service import Service
from zoey.wire.snapshots import receive_pieces, send_snapshot
from zoey_checkpoint.backends import backend_at
from zoey_checkpoint.history import History
from zoey_checkpoint.store import Store
from zoey_checkpoint.uploader import Uploader

log = logging.getLogger("zoey")


class Checkpoints(Service):
    NAME, GRPC_NAME, OPTIONS = "checkpoint", "Checkpoints", CHECKPOINT

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._store = Store(Path(settings.dir) / runs.CHECKPOINTS)
        if settings.history and Path(settings.history).resolve() == self._store.folder.resolve():
            raise OptionError("history cannot be the checkpoints' own folder; choose another")
        self._uploader: Uploader | None = None
        if settings.history:
            history = History(backend_at(settings.history, settings.public), settings.history_keep)
            self._uploader = Uploader(self.node, self._store, history)
        self._dialer = Dialer(self.node, settings.trainer, "store", self._converse)
        self._open = self._talking = self._demo = False

    @property
    def ready(self) -> bool:
        return self._open

    async def work(self) -> None:
        await self._follow_the_teacher()
        if self.node.stopping:
            return
        with self._store:
            try:
                await asyncio.to_thread(self._store.inspect)
            except (ModelError, OSError) as error:  # the trainer will hear of it, and wait
                log.error("%s", error)
            if uploader := self._uploader:
                await self.unless_stopped(uploader.check())
            self._open = True
            self.spawn(self._dialer.run())
            uploading = uploader and asyncio.create_task(uploader.keep_uploading(self.settings.history_every))
            await self.node.until(lambda: self.node.stopping)
            deadline = time.monotonic() + self.settings.grace
            # The heartbeats now tell the trainer that this service is leaving. It saves once more, and ends the link.
            await self.node.until(lambda: not self._talking, self.settings.grace)
            self._open = False
            if uploader and uploading:
                uploader.closing = True
                await self.node.until(uploading.done, deadline - time.monotonic())

    async def _follow_the_teacher(self) -> None:
        """Into the demo, if it chose that. A history means a real run: it may hold the model."""
        folder = Path(self.settings.dir)
        if self.settings.demo and not self._uploader:
            await self.node.until(lambda: demo.is_real(folder) or (folder / demo.FOLDER).exists() or self.node.stopping)
            if not demo.is_real(folder):
                self._demo, self._store = True, Store(folder / demo.FOLDER / runs.CHECKPOINTS)
                self.spawn(demo.leave_when_real(self.node, folder))

    async def _converse(self, link: Link) -> None:
        await self.node.until(lambda: not self.node.stopping)
        link.send(StoreOffer(self.name, self._demo))
        claim, store = await link.receive(Claim), self._store
        self._talking = True
        try:
            if not claim.running or not store.kept:
                await asyncio.to_thread(self._prepare, claim)
            if not await asyncio.to_thread(store.admit, claim):
                log.warning("refused a trainer that trainer %d has replaced", store.number)
                return link.send(Replaced(store.number))
            link.send(holdings := store.holdings(restore=not claim.running))
            if holdings.restore:
                with (store.folder / store.kept[0].name).open("rb") as file:
                    await send_snapshot(link, file)
            if not claim.running:
                self._dialer.recovered()
            while True:
                snapshot = await link.receive(Snapshot)
                with store.receiving() as file:
                    await receive_pieces(link, snapshot, file)
                    await asyncio.to_thread(sync_file, file)  # or leaving the block would, on the event loop
                log.info("stored %s", (await asyncio.to_thread(store.keep)).name)
                self._dialer.recovered()
                link.send(store.holdings())
        except OSError as error:
            raise ModelError(f"cannot use {error.filename or store.folder}: {error.strerror}") from None
        finally:
            self._talking = False

    def _prepare(self, claim: Claim) -> None:
        self._store.inspect()
        if self._uploader and not (self._store.kept or claim.running):
            self._uploader.restore()

    def status(self) -> pb.CheckpointsStatusResponse:
        store, uploader = self._store, self._uploader
        return pb.CheckpointsStatusResponse(
            connected=self._dialer.connected,
            latest=store.kept[0].name if store.kept else "",
            tokens_seen=store.holdings().tokens_seen,
            trainer_number=store.number,
            problem=self._dialer.problem,
            damaged=store.damaged,
            uploaded=uploader.uploaded if uploader else "",
            history_problem=uploader.problem if uploader else "",
        )

    def List(self, *_: object) -> pb.ListResponse:
        reply, fields = pb.ListResponse(), ("name", "tokens_seen", "step", "best_score", "bytes")
        for each in self._store.kept:
            reply.checkpoints.add(record=each == self._store.record, **{name: getattr(each, name) for name in fields})
        return reply

    def Download(self, request: pb.DownloadRequest, _: object) -> Iterator[pb.DownloadResponse]:
        with self._open_checkpoint(request) as file:  # it stays readable if it is dropped meanwhile
            while data := file.read(PIECE_BYTES):
                yield pb.DownloadResponse(data=data)

    def _open_checkpoint(self, request: pb.DownloadRequest) -> BinaryIO:
        for each in self._store.kept:
            if not request.HasField("tokens_seen") or request.tokens_seen == each.tokens_seen:
                with contextlib.suppress(FileNotFoundError):
                    return (self._store.folder / each.name).open("rb")
        raise CallError(grpc.StatusCode.NOT_FOUND, "there is no such checkpoint yet; call Trainer.Checkpoint, or List")
