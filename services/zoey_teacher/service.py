"""The teacher: one link for its files, and one for its warehouse, which Feed and a live teacher fill."""

import asyncio
import logging
from pathlib import Path

import grpc

from zoey.errors import OptionError, ZoeyError
from zoey.inputs.files import Files
from zoey.inputs.listing import Listing
from zoey.inputs.warehouse import Record
from zoey.parallel import thread_count
from zoey.resuming.sources import check_if_unsure
from zoey.settings import TEACHER, Settings
from zoey.sizes import parse_size
from zoey.store import runs
from zoey.v1 import control_pb2 as pb
from zoey.wire import demo
from zoey.wire.calls import Call, CallError, bounded, checked_text
from zoey.wire.service import Service
from zoey_teacher.live import LiveTeacher
from zoey_teacher.streams import Context, FileStream, Stream, WarehouseStream
from zoey_teacher.warehouse import SMALLEST_CAP, Full, Warehouse

log = logging.getLogger("zoey")

MOST_REPEATS = 10_000
MOST_REPEATED = 1 << 28  # characters in all of a text's repeats
LONGEST_ID = 200


class Unlearnable(ZoeyError):
    """The warehouse is damaged or does not match the model, so it takes no text."""


class Teacher(Service):
    NAME, GRPC_NAME, OPTIONS = "teacher", "Teacher", TEACHER

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        check_if_unsure(settings.if_unsure)
        self._paused = self._open = False
        self._streams: list[Stream] = []
        self._live: LiveTeacher | None = None

    @property
    def ready(self) -> bool:
        return self._open

    async def work(self) -> None:
        settings, folder = self.settings, Path(self.settings.dir)
        cap, listing = parse_size(settings.warehouse_cap, SMALLEST_CAP, 1 << 50), await asyncio.to_thread(self._look)
        if is_demo := settings.demo and not (listing or settings.teacher_url or demo.is_real(folder)):
            log.warning("there is nothing to learn, so this is a demo model; what you feed it will not carry over")
            self.spawn(demo.leave_when_real(self.node, folder))
            listing, folder = Listing(Files(demo.write_text(folder))), folder / demo.FOLDER
        context = Context(self.node, settings.trainer, self.name, is_demo, lambda: self._paused)
        threads, streams = thread_count(settings.threads), list[Stream]()
        if listing:
            streams.append(await asyncio.to_thread(FileStream, context, listing, threads, settings.if_unsure))

        self._warehouse = await asyncio.to_thread(Warehouse(folder / runs.WAREHOUSE, cap).__enter__)
        self._fed = WarehouseStream(context, self._warehouse)
        if settings.teacher_url:
            self._live = await asyncio.to_thread(
                LiveTeacher, settings, self._warehouse.label.number, self._warehouse.end, self._keep
            )
        self._streams, self._open = [*streams, self._fed], True
        for stream in self._streams:
            self.spawn(stream.dialer.run())
        if self._live:
            self._live.pause(self._paused)
            self.spawn(self._start_asking(self._live))
        await self.node.until(lambda: self.node.stopping)

    async def _start_asking(self, live: LiveTeacher) -> None:
        """A reply's alternatives are kept as ids, so this waits to hear the model's tokenizer."""
        await self.node.until(lambda: self._fed.tokenizer)
        assert self._fed.tokenizer
        live.start(self._fed.tokenizer)

    def _look(self) -> Listing | None:
        settings = self.settings
        own = [
            *runs.own_paths(Path(settings.dir)),
            *map(Path, [*settings.leave_out, *filter(None, [settings.prompts])]),
        ]
        listing = Listing(Files(*settings.inputs, **settings.reading()), own, settings.allow_empty)
        return listing if listing.paths else None

    def status(self) -> pb.TeacherStatusResponse:
        sources, live = [stream.status() for stream in self._streams], self._live.status() if self._live else None
        status = pb.TeacherStatusResponse(paused=self._paused, sources=sources, hose=live)
        if self._open:
            status.warehouse_records, status.warehouse_bytes = self._warehouse.end, self._warehouse.size
        return status

    def Pause(self, *_: object) -> pb.TeacherPauseResponse:
        self.on_loop(lambda: self._pause(True))
        return pb.TeacherPauseResponse()

    def Resume(self, *_: object) -> pb.TeacherResumeResponse:
        self.on_loop(lambda: self._pause(False))
        return pb.TeacherResumeResponse()

    def _pause(self, paused: bool) -> None:
        self._paused = paused
        if self._live:
            self._live.pause(paused)

    def Feed(self, request: pb.FeedRequest, call: Call) -> pb.FeedResponse:
        record = Record(checked_text(request.text), request.id, bounded(request, "repeat", 1, 1, MOST_REPEATS))
        if not record.text:
            raise OptionError("text is empty; give a document to learn")
        if len(record.id) > LONGEST_ID:
            raise OptionError(f"id may have {LONGEST_ID} characters")
        if len(record.text) * record.repeat > MOST_REPEATED:
            raise OptionError(f"text times repeat may come to {MOST_REPEATED:,} characters")
        try:
            number, known = self._keep(record)
        except (Full, Unlearnable) as error:
            full = isinstance(error, Full)
            code = grpc.StatusCode.RESOURCE_EXHAUSTED if full else grpc.StatusCode.FAILED_PRECONDITION
            raise CallError(code, str(error)) from None
        tokens_seen = self.wait_for(self._fed.served(number), call) if request.wait else 0
        return pb.FeedResponse(record=number, duplicate=known, tokens_seen=tokens_seen)

    def _keep(self, record: Record) -> tuple[int, bool]:
        """Store a record, from any thread but the loop's."""

        def room() -> tuple[int, bool]:
            if not self._open:
                raise CallError(grpc.StatusCode.UNAVAILABLE, "the teacher is starting")
            if problem := self._fed.failure or self._fed.dialer.problem:
                raise Unlearnable(problem)
            return self._fed.kept.covered, self._fed.saved

        covered, all_saved = self.on_loop(room)
        try:
            return self._warehouse.append(record, covered, all_saved)
        except Full:
            self.on_loop(self._fed.hurry)
            raise
        finally:
            self.loop.call_soon_threadsafe(self.node.notify)
