"""The teacher: one link for its files, and one for its warehouse, which Feed and a live teacher fill."""

import asyncio
import logging
from pathlib import Path

import grpc

from zoey.errors import OptionError, ZoeyError
from zoey.inputs.files import Files
from zoey.inputs.listing import Listing
from zoey.inputs.warehouse import Record
from zoey.resuming.sources import check_if_unsure
from zoey.settings import TEACHER, Settings
from zoey.sizes import parse_size
from zoey.store import runs
from zoey.v1 import control_pb2 as pb
from zoey.wire import demo
from zoey.wire.calls import Call, CallError, bounded, checked_text, optional, uninterrupted
from zoey.wire.messages import MOST_FORGOTTEN, Message, Writing
from zoey.wire.service import Service
from zoey_teacher.brief import Brief
from zoey_teacher.held_out import HeldText
from zoey_teacher.live import LiveTeacher
from zoey_teacher.streams import Context, Stream, WarehouseStream
from zoey_teacher.warehouse import SMALLEST_CAP, Full, Warehouse
from zoey_teacher.watching import Watcher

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
        self._watcher = Watcher(settings)
        self._live: LiveTeacher | None = None
        self._forgetting, self._full = asyncio.Lock(), ""

    @property
    def ready(self) -> bool:
        return self._open

    @property
    def _streams(self) -> list[Stream]:
        return [*filter(None, [self._watcher.stream]), self._fed] if self._open else []

    async def work(self) -> None:
        settings, folder, watcher = self.settings, Path(self.settings.dir), self._watcher
        cap = parse_size(settings.warehouse_cap, SMALLEST_CAP, 1 << 50)
        listing = await asyncio.to_thread(watcher.look, first=True)
        if is_demo := settings.demo and not (listing or settings.teacher_url or demo.is_real(folder)):
            log.warning("there is nothing to learn, so this is a demo model; what you feed it will not carry over")
            self.spawn(demo.leave_when_real(self.node, folder))
            listing, folder = Listing(Files(demo.write_text(folder))), folder / demo.FOLDER
        context = Context(self.node, settings.trainer, self.name, is_demo, lambda: self._paused)
        if listing:
            await watcher.open(context, listing)

        self._held = await asyncio.to_thread(HeldText, settings, folder / runs.WAREHOUSE)
        self._warehouse = store = await asyncio.to_thread(Warehouse(folder / runs.WAREHOUSE, cap).__enter__)
        self._fed = WarehouseStream(context, store, self._news)
        if settings.teacher_url:
            brief = await asyncio.to_thread(Brief, settings, store.folder, store.label.number)
            self._live = LiveTeacher(settings, brief, store.end + len(self._held.replies), self._keep_reply)
            self._live.pause(self._paused)
            self.spawn(self._start_asking(self._live))
        self._open = True
        self.spawn(self._fed.dialer.run())
        self.spawn(watcher.keep_watching(context, self.spawn))
        await self.node.until(lambda: self.node.stopping)

    def _news(self) -> list[Message]:
        return [
            Writing(bool(self._live and self._live.is_writing)),
            *[self._held.message] * bool(self._held.message.texts),
        ]

    async def _start_asking(self, live: LiveTeacher) -> None:
        """A reply's alternatives are kept as ids, so this waits to hear the model's tokenizer."""
        await self.node.until(lambda: self._fed.tokenizer)
        assert self._fed.tokenizer
        live.start(self._fed.tokenizer)

    def status(self) -> pb.TeacherStatusResponse:
        sources, live = [stream.status() for stream in self._streams], self._live.status() if self._live else None
        status = pb.TeacherStatusResponse(paused=self._paused, sources=sources, hose=live)
        if self._open:
            store, status.held_out_documents = self._warehouse, len(self._held.message.texts)
            status.warehouse_records, status.warehouse_bytes = store.end, store.size
            if store.latest:
                status.latest_text, status.latest_record = store.latest, store.filled - 1
        return status

    def faults(self) -> dict[str, str]:
        problems = {each.kind: each.problem for each in (stream.status() for stream in self._streams)}
        live = self._live.status() if self._live else pb.Hose()
        return {
            "no_trainer": self._fed.dialer.absence if self._open else "",
            "files": self._watcher.problem or problems.get("files", ""),
            "warehouse": problems.get("warehouse") or self._full,
            "live_teacher": "" if live.state in ("paused", "spent") else live.problem,
        }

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

    def Forget(self, request: pb.ForgetRequest, call: Call) -> pb.ForgetResponse:
        if bool(request.id) == request.HasField("record"):
            raise OptionError("give a text's id or its record, one of the two")
        self._check_open()

        async def forget() -> None:
            async with self._forgetting:
                found = await asyncio.to_thread(self._warehouse.find, request.id, optional(request, "record"))
                if not found:
                    problem = "this warehouse has no such text; it went to another teacher, or was dropped at the cap"
                    raise CallError(grpc.StatusCode.NOT_FOUND, problem)
                records = [number for number, record in found.items() if not record.forgotten][:MOST_FORGOTTEN]
                if not records:
                    return
                if not await self.node.until(lambda: self._fed.dialer.connected, self.node.timeout):
                    raise CallError(grpc.StatusCode.UNAVAILABLE, "the trainer is not connected; try again")
                if problem := await self._fed.forget(records):
                    raise CallError(grpc.StatusCode.FAILED_PRECONDITION, f"{problem}. Nothing has changed")

        async def replayed(last: int) -> int:
            await self.node.until(lambda: all(each.learnt or each.failure for each in self._streams[:-1]))
            return await self._fed.served(last, max(each.tokens_seen if each.learnt else 0 for each in self._streams))

        self.wait_for(uninterrupted(forget()), call)
        tokens_seen = self.wait_for(replayed(self._warehouse.filled - 1), call) if request.wait else 0
        return pb.ForgetResponse(tokens_seen=tokens_seen)

    def Configure(self, request: pb.ConfigureRequest, _: object) -> pb.ConfigureResponse:
        self._check_open()
        if not self._live:
            raise CallError(grpc.StatusCode.FAILED_PRECONDITION, "there is no live teacher; start with --teacher")
        if not all(prompt.strip() for prompt in request.prompts):
            raise OptionError("a prompt is empty; leave it out")
        if request.HasField("temperature") and not 0 < request.temperature <= 2:
            raise OptionError(f"temperature must be above 0 and at most 2, not {request.temperature}")
        values = {field.name: value for field, value in request.ListFields() if field.name != "reset"}
        return self._live.configure(
            values | ({"prompts": [*request.prompts]} if request.prompts else {}), request.reset
        )

    def _check_open(self) -> None:
        if not self._open:
            raise CallError(grpc.StatusCode.UNAVAILABLE, "the teacher is starting")

    def _keep_reply(self, record: Record) -> None:
        if not self._held.takes(record.text):
            self._keep(record)

    def _keep(self, record: Record) -> tuple[int, bool]:
        """Store a record, from any thread but the loop's."""

        def room() -> tuple[int, bool]:
            self._check_open()
            if problem := self._fed.failure or self._fed.dialer.problem:
                raise Unlearnable(problem)
            return self._fed.kept.covered, self._fed.saved

        covered, all_saved = self.on_loop(room)
        try:
            stored, self._full = self._warehouse.append(record, covered, all_saved), ""
            return stored
        except Full as error:
            self._full = str(error)
            self.on_loop(self._fed.hurry)
            raise
        finally:
            self.loop.call_soon_threadsafe(self.node.notify)
