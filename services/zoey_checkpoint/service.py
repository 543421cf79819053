"""The checkpoint service."""

import asyncio
import logging
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import grpc

from zoey.errors import ModelError, OptionError
from zoey.settings import CHECKPOINT, Settings
from zoey.store import runs
from zoey.store.atomic import sync_file
from zoey.text.terminal import encodable
from zoey.v1 import control_pb2 as pb
from zoey.wire import demo
from zoey.wire.calls import CallError, optional
from zoey.wire.dial import Dialer
from zoey.wire.link import Link
from zoey.wire.messages import PIECE_BYTES, Claim, Forget, Message, Replaced, Rollback, Snapshot, StoreOffer, Undone
from zoey.wire.service import Service
from zoey.wire.snapshots import receive_pieces, send_snapshot
from zoey_checkpoint import undoing
from zoey_checkpoint.backends import backend_at
from zoey_checkpoint.history import History
from zoey_checkpoint.store import Store, Stored
from zoey_checkpoint.uploader import Uploader

log = logging.getLogger("zoey")
_NO_SUCH = "there is no such checkpoint; call Checkpoints.List, or to make one, Trainer.Checkpoint"


class Checkpoints(Service):
    NAME, GRPC_NAME, OPTIONS = "checkpoint", "Checkpoints", CHECKPOINT

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._store = Store(Path(settings.dir) / runs.CHECKPOINTS, settings.keep_checkpoints)
        if settings.history and Path(settings.history).resolve() == self._store.folder.resolve():
            raise OptionError("history cannot be the checkpoints' own folder; choose another")
        self._uploader: Uploader | None = None
        if settings.history:
            backend = backend_at(settings.history, settings.public, settings.history_timeout)
            history = History(backend, settings.history_keep)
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
                self._demo = True
                self._store = Store(folder / demo.FOLDER / runs.CHECKPOINTS, self.settings.keep_checkpoints)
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
                snapshot = await link.receive(Snapshot, Rollback, Forget)
                if not isinstance(snapshot, Snapshot):
                    link.send(await self._undo(snapshot))
                    continue
                with store.receiving() as file:
                    await receive_pieces(link, snapshot, file)
                    await asyncio.to_thread(sync_file, file)  # or leaving the block would, on the event loop
                log.info("stored %s", (await asyncio.to_thread(store.keep, store.newest.era, snapshot.measure)).name)
                self._dialer.recovered()
                link.send(store.holdings())
        except OSError as error:
            raise ModelError(f"cannot use {error.filename or store.folder}: {error.strerror}") from None
        finally:
            self._talking = False

    async def _undo(self, request: Message) -> Undone:
        store, uploader = self._store, self._uploader

        def roll_back(request: Rollback) -> Undone:
            with store.changing:
                if not (target := store.find(request.name, request.tokens_seen)):
                    return Undone(store.newest.era, _NO_SUCH, "unknown checkpoint")
                undoing.roll_back(store, target, request.size)
            log.warning("%s goes on from %s", store.newest.name, target.name)
            return Undone(store.newest.era)

        def forget(request: Forget) -> None:
            with store.changing:
                undoing.forget(store, request)

        try:
            if isinstance(request, Rollback):
                return await asyncio.to_thread(roll_back, request)
            assert isinstance(request, Forget)
            if uploader and not undoing.is_begun(store, request) and (obstacle := await uploader.obstacle()):
                raise undoing.Declined(obstacle)
            await asyncio.to_thread(forget, request)
        except (undoing.Declined, OptionError) as error:
            return Undone(store.newest.era, encodable(error), "declined")
        problem = await uploader.erase() if uploader else ""
        return Undone(store.newest.era, problem, "unfinished" if problem else "done")

    def _prepare(self, claim: Claim) -> None:
        self._store.inspect()
        if self._uploader and not (self._store.kept or claim.running):
            self._uploader.restore()

    def status(self) -> pb.CheckpointsStatusResponse:
        store, uploader = self._store, self._uploader
        return pb.CheckpointsStatusResponse(
            connected=self._dialer.connected,
            latest=store.kept[0].name if store.kept else "",
            tokens_seen=store.newest.tokens_seen,
            trainer_number=store.number,
            problem=self._dialer.problem,
            damaged=store.damaged,
            uploaded=uploader.uploaded if uploader else "",
            history_problem=uploader.problem if uploader else "",
        )

    def faults(self) -> dict[str, str]:
        damaged = [name for name in self._store.damaged if (self._store.folder / name).exists()]
        return {
            "no_trainer": self._dialer.absence,
            "saving": self._dialer.problem,
            "damaged": f"{damaged[0]} was damaged; check the disk, and delete that file" if damaged else "",
            "history": self._uploader.problem if self._uploader else "",
        }

    def List(self, *_: object) -> pb.ListResponse:
        store, journal, reply = self._store, self._store.journal, pb.ListResponse()
        scores, record, best = {each.age: each.perplexity for each in journal.curve}, store.record, store.best
        for each in store.kept:
            reply.checkpoints.add(
                **{name: getattr(each, name) for name in ("name", "step", "best_score", "bytes")},
                tokens_seen=each.age.tokens_seen,
                record=each == record,
                pinned=each.age in journal.pins,
                held_out_perplexity=scores.get(each.age),
                best=each == best,
                time=datetime.fromtimestamp(each.time, UTC).isoformat(timespec="seconds"),
                left=not journal.descends(store.newest, each.age),
            )
        return reply

    def Pin(self, request: pb.PinRequest, _: object) -> pb.PinResponse:
        with self._store.changing:
            self._store.pin(stored := self._found(request), not request.unpin)
        return pb.PinResponse(name=stored.name)

    def Download(self, request: pb.DownloadRequest, _: object) -> Iterator[pb.DownloadResponse]:
        with self._store.changing:
            file = (self._store.folder / self._found(request).name).open("rb")
        with file:  # it stays readable if it is dropped meanwhile
            while data := file.read(PIECE_BYTES):
                yield pb.DownloadResponse(data=data)

    def _found(self, request: pb.DownloadRequest | pb.PinRequest) -> Stored:
        if not (stored := self._store.find(request.name, optional(request, "tokens_seen"))):
            raise CallError(grpc.StatusCode.NOT_FOUND, _NO_SUCH)
        return stored
