"""The teacher: one link for its files, and one for its warehouse."""

import asyncio
from pathlib import Path

import grpc

from zoey.errors import OptionError
from zoey.parallel import thread_count
from zoey.sizes import parse_size
from zoey.store import runs
from zoey.text import tokenizer
from zoey.text.files import Files
from zoey.text.listing import Listing
from zoey.text.warehouse import Record
from zoey.v1 import control_pb2 as pb
from zoey.wire.control import CallError, bounded, checked_text
from zoey.wire.service import Service
from zoey.wire.settings import TeacherSettings
from zoey_teacher.streams import FileStream, Stream, WarehouseStream
from zoey_teacher.warehouse import SMALLEST_CAP, Full, Warehouse

MOST_REPEATS = 10_000
MOST_REPEATED = 1 << 28  # characters in all of a text's repeats
LONGEST_ID = 200


class Teacher(Service[TeacherSettings]):
    NAME, GRPC_NAME, SETTINGS = "teacher", "Teacher", TeacherSettings

    def __init__(self, settings: TeacherSettings) -> None:
        super().__init__(settings)
        self._paused = self._open = False
        cap = parse_size(settings.warehouse_cap, SMALLEST_CAP, 1 << 50)
        self._warehouse = Warehouse(Path(settings.dir) / runs.WAREHOUSE, cap)
        self._fed = WarehouseStream(self.node, settings.trainer, self.name, lambda: self._paused, self._warehouse)
        self._streams: list[Stream] = []

    @property
    def ready(self) -> bool:
        return self._open

    async def work(self) -> None:
        settings, streams = self.settings, list[Stream]([self._fed])
        if settings.inputs:
            files = Files(
                *settings.inputs, lines=settings.lines, field=settings.field or None, encoding=settings.encoding
            )
            listing = await asyncio.to_thread(
                Listing, files, [*runs.own_paths(Path(settings.dir)), *map(Path, settings.leave_out)]
            )
            threads = thread_count(settings.threads)
            streams.insert(
                0, FileStream(self.node, settings.trainer, self.name, lambda: self._paused, listing, threads)
            )
        await asyncio.to_thread(tokenizer.encode, "")
        await asyncio.to_thread(self._warehouse.__enter__)
        self._streams, self._open = streams, True
        for stream in streams:
            self.spawn(stream.dialer.run())
        await self.node.until(lambda: self.node.stopping)

    def status(self) -> pb.TeacherStatusResponse:
        status = pb.TeacherStatusResponse(paused=self._paused, sources=[stream.status() for stream in self._streams])
        if self._open:
            status.warehouse_records, status.warehouse_bytes = self._warehouse.end, self._warehouse.size
        return status

    def Pause(self, *_: object) -> pb.TeacherPauseResponse:
        self.on_loop(lambda: setattr(self, "_paused", True))
        return pb.TeacherPauseResponse()

    def Resume(self, *_: object) -> pb.TeacherResumeResponse:
        self.on_loop(lambda: setattr(self, "_paused", False))
        return pb.TeacherResumeResponse()

    def Feed(self, request: pb.FeedRequest, context: grpc.ServicerContext) -> pb.FeedResponse:
        record = Record(checked_text(request.text), request.id, bounded(request, "repeat", 1, 1, MOST_REPEATS))
        if not record.text:
            raise OptionError("text is empty; give a document to learn")
        if len(record.id) > LONGEST_ID:
            raise OptionError(f"id may have {LONGEST_ID} characters")
        if len(record.text) * record.repeat > MOST_REPEATED:
            raise OptionError(f"text times repeat may come to {MOST_REPEATED:,} characters")
        try:
            number, known = self._warehouse.append(record, *self.on_loop(self._room))
        except Full as error:
            self.on_loop(self._fed.hurry)
            raise CallError(grpc.StatusCode.RESOURCE_EXHAUSTED, str(error)) from None
        self.loop.call_soon_threadsafe(self.node.notify)
        tokens_seen = self.wait_for(self._fed.served(number), context) if request.wait else 0
        return pb.FeedResponse(record=number, duplicate=known, tokens_seen=tokens_seen)

    def _room(self) -> tuple[int, bool]:
        """What the warehouse may drop, and whether all of it is saved. Text that could not be learnt is not taken."""
        if not self._open:
            raise CallError(grpc.StatusCode.UNAVAILABLE, "the teacher is starting")
        if problem := self._fed.failure or self._fed.dialer.problem:
            raise CallError(grpc.StatusCode.FAILED_PRECONDITION, problem)
        return self._fed.kept.covered, self._fed.saved
