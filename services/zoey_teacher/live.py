"""Asking a live teacher, which is a chat-completions server, for text, and keeping each whole reply."""

import contextlib
import itertools
import logging
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

import msgspec

from zoey.errors import OptionError, ZoeyError
from zoey.inputs.paths import without_secrets
from zoey.inputs.warehouse import Record
from zoey.settings import Settings
from zoey.text.codec import Tokenizer
from zoey.text.terminal import encodable
from zoey.v1 import control_pb2 as pb
from zoey_teacher import completions
from zoey_teacher.brief import Brief
from zoey_teacher.completions import Busy, Failed, Rejected
from zoey_teacher.replies import StreamedReply

log = logging.getLogger("zoey")

ATTEMPTS = 3  # at a prompt on which the server itself fails
REJECTIONS = 8  # in a row, after which the fault cannot be the prompts'
_FIRST_DELAY, _LONGEST_DELAY = 0.25, 30.0  # seconds
_LONGEST_PROBLEM = 500  # characters, in Status and in the log
_LONGEST_REPLY = 1 << 18  # chunks; a server that ignores max_tokens must not fill the memory


class LiveTeacher:
    """Asks for prompt number `first` and onwards, and gives each reply to `keep`. Its threads never end."""

    def __init__(self, settings: Settings, brief: Brief, first: int, keep: Callable[[Record], object]) -> None:
        url = urlsplit(settings.teacher_url)
        if url.scheme not in ("http", "https") or not url.netloc or not settings.teacher_url.startswith(url.scheme):
            raise OptionError("the teacher's URL must start with http:// or https://")
        self._settings, self._brief, self._keep = settings, brief, keep
        self._key = os.environ.get("ZOEY_TEACHER_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise OptionError("ZOEY_TEACHER_KEY must be one line of ASCII")
        self._numbers = itertools.count(first)
        self._changed = threading.Condition()
        self._paused, self._rejections, self._problem = False, 0, ""
        self._asking, self._reserved = 0, 0  # requests under way, and the tokens that they may take
        self._counts = {"replies": 0, "retries": 0, "skipped_prompts": 0}

    def start(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        for _ in range(self._settings.teacher_requests):
            threading.Thread(target=self._run, daemon=True).start()

    def pause(self, paused: bool) -> None:
        """Resuming also starts again after giving up."""
        with self._changed:
            self._paused, self._rejections = paused, self._rejections if paused else 0
            self._changed.notify_all()

    def configure(self, values: dict[str, Any], reset: bool) -> pb.ConfigureResponse:
        """Like resuming, a change starts it again after giving up. Requests under way are left alone."""
        with self._changed:
            brief = self._brief
            if values or reset:
                brief.change(values, reset, self._reserved)
                self._rejections = 0
                self._changed.notify_all()
        return pb.ConfigureResponse(
            prompts=len(brief.prompts),
            system_prompt=encodable(brief.system_prompt),
            temperature=brief.temperature,
            tokens_left=self._brief.tokens_left,
        )

    @property
    def is_writing(self) -> bool:
        return bool(self._asking) and not self._problem

    def status(self) -> pb.Hose:
        state = "failed" if self._rejections >= REJECTIONS else "retrying" if self._problem else "running"
        with self._changed:  # or the budget would look spent for a moment as each request begins and ends
            state = "paused" if self._paused else "spent" if self._brief.tokens_left == 0 == self._asking else state
        return pb.Hose(state=state, problem=self._problem, tokens_left=self._brief.tokens_left, **self._counts)

    def _run(self) -> None:
        while True:
            if record := self._reply_to(next(self._numbers)):
                self._store(record)
            else:
                self._count("skipped_prompts")

    def _reply_to(self, number: int) -> Record | None:
        failures = 0
        for attempt in itertools.count():
            try:
                return self._ask(number)
            except Rejected as error:
                with self._changed:
                    self._rejections += 1
                    gave_up = f"gave up after {REJECTIONS} rejections; mend this, and restart or call Teacher.Resume: "
                    self._report(f"{gave_up * (self._rejections >= REJECTIONS)}{error}")
                time.sleep(_FIRST_DELAY)
                break
            except (Busy, Failed, ZoeyError) as error:
                self._report(str(error))
                _back_off(attempt)
                if (failures := failures + isinstance(error, Failed)) == ATTEMPTS:
                    break
                self._count("retries")
        return None

    @contextlib.contextmanager
    def _turn(self, reply: StreamedReply) -> Iterator[int]:
        """Wait until a request may be made. It gets the most tokens that it may ask for, and pays for those written."""
        with self._changed:
            self._changed.wait_for(
                lambda: not self._paused and self._rejections < REJECTIONS and self._brief.tokens_left != 0
            )
            most = min(self._settings.teacher_max_tokens, self._brief.tokens_left or self._settings.teacher_max_tokens)
            self._brief.spend(most)
            self._asking, self._reserved = self._asking + 1, self._reserved + most
        try:
            yield most
        finally:
            with self._changed:
                self._asking, self._reserved = self._asking - 1, self._reserved - most
                self._changed.notify_all()
                self._brief.spend(reply.tokens - most)

    def _ask(self, number: int) -> Record:
        settings, brief, reply = self._settings, self._brief, StreamedReply()
        with self._turn(reply) as most:
            prompt, wanted = encodable((prompts := brief.prompts)[number % len(prompts)]), settings.teacher_alternatives
            said = {"system": encodable(brief.system_prompt), "user": prompt}
            body = {
                "model": settings.teacher_model,
                "messages": [{"role": role, "content": content} for role, content in said.items() if content],
                "max_tokens": most,
                "stream": True,
                **({"logprobs": True, "top_logprobs": wanted} if wanted else {}),
                **({"temperature": brief.temperature} if brief.temperature else {}),
            }
            events = completions.chunks(settings.teacher_url, self._key, body, settings.teacher_timeout)
            try:
                for event in itertools.islice(events, _LONGEST_REPLY):
                    reply.add(event)
            except msgspec.ValidationError as error:
                raise Failed(f"the reply is no chat completion: {error}") from None
        if not reply.finished:
            raise Failed("the reply broke off before its end, or was not a stream")
        if not (record := reply.record(self._tokenizer, prompt)).text.strip():
            raise Failed("the reply was empty, or all reasoning")
        return record

    def _store(self, record: Record) -> None:
        for attempt in itertools.count():
            try:
                self._keep(record)
                break
            except ZoeyError as error:  # a full warehouse holds the requests back, and loses no reply
                self._report(str(error))
                _back_off(attempt)
        with self._changed:
            if self._problem:
                log.info("the teacher is answering")
            self._rejections, self._problem = 0, ""
            self._count("replies")
            self._changed.notify_all()

    def _count(self, name: str) -> None:
        with self._changed:
            self._counts[name] += 1

    def _report(self, problem: str) -> None:
        problem = without_secrets(encodable(" ".join(problem.split())))
        problem = (problem.replace(self._key, "KEY") if self._key else problem)[:_LONGEST_PROBLEM]
        if problem != self._problem:
            log.warning("live teacher: %s", problem)
        self._problem = problem


def _back_off(attempt: int) -> None:
    time.sleep(min(_FIRST_DELAY * 2 ** min(attempt, 10), _LONGEST_DELAY) * random.uniform(0.5, 1))
