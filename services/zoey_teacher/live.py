"""Asking a live teacher, which is a chat-completions server, for text, and keeping each whole reply."""

import itertools
import logging
import os
import random
import threading
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from zoey.errors import OptionError, ZoeyError, brief
from zoey.inputs.paths import without_secrets
from zoey.inputs.warehouse import Record
from zoey.settings import Settings
from zoey.text.codec import Tokenizer
from zoey.text.terminal import encodable
from zoey.v1 import control_pb2 as pb
from zoey_teacher.prompts import BuiltIn, read_prompts
from zoey_teacher.replies import StreamedReply

log = logging.getLogger("zoey")

ATTEMPTS = 3  # at a prompt on which the server itself fails
REJECTIONS = 8  # in a row, after which the fault cannot be the prompts'
_FIRST_DELAY, _LONGEST_DELAY = 0.25, 30.0  # seconds
_BUSY = {408, 429, 502, 503, 504}
_LONGEST_REPLY = 1 << 18  # chunks; a server that ignores max_tokens must not fill the memory


class _Busy(Exception):
    """Overload or an outage: the same request will work later."""


class _Failed(Exception):
    """The server broke off, perhaps because of this prompt."""


class _Rejected(Exception):
    """This request can never succeed."""


class LiveTeacher:
    """Its threads start with `start`, and never end."""

    def __init__(self, settings: Settings, salt: int, first: int, keep: Callable[[Record], object]) -> None:
        url = urlsplit(settings.teacher_url)
        if url.scheme not in ("http", "https") or not url.netloc or not settings.teacher_url.startswith(url.scheme):
            raise OptionError("the teacher's URL must start with http:// or https://")  # or it would go to the Hub
        self._settings, self._keep = settings, keep
        # With no key of its own, the client would send the user's saved Hugging Face token to this URL.
        self._key = os.environ.get("ZOEY_TEACHER_KEY", "").strip() or "none"
        self._prompts = read_prompts(Path(settings.prompts)) if settings.prompts else BuiltIn(salt)
        self._numbers = itertools.count(first)
        self._changed = threading.Condition()
        self._paused, self._rejections, self._problem = False, 0, ""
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

    def status(self) -> pb.Hose:
        state = "failed" if self._rejections >= REJECTIONS else "retrying" if self._problem else "running"
        return pb.Hose(state="paused" if self._paused else state, problem=self._problem, **self._counts)

    def _run(self) -> None:
        while True:
            with self._changed:
                prompt = self._prompts[next(self._numbers) % len(self._prompts)]
            if record := self._reply_to(prompt):
                self._store(record)
            else:
                self._count("skipped_prompts")

    def _reply_to(self, prompt: str) -> Record | None:
        failures = 0
        for attempt in itertools.count():
            with self._changed:
                self._changed.wait_for(lambda: not self._paused and self._rejections < REJECTIONS)
            try:
                return self._ask(prompt)
            except _Rejected as error:
                with self._changed:
                    self._rejections += 1
                    gave_up = f"gave up after {REJECTIONS} rejections; mend this, and restart or call Teacher.Resume: "
                    self._report(f"{gave_up * (self._rejections >= REJECTIONS)}{error}")
                time.sleep(_FIRST_DELAY)
                break
            except (_Busy, _Failed) as error:
                self._report(str(error))
                _back_off(attempt)
                if (failures := failures + isinstance(error, _Failed)) == ATTEMPTS:
                    break
                self._count("retries")
        return None

    def _ask(self, prompt: str) -> Record:
        from huggingface_hub import InferenceClient  # slow to import, and only a live teacher needs it

        settings, reply = self._settings, StreamedReply()
        wanted = settings.teacher_alternatives
        try:
            with InferenceClient(
                base_url=settings.teacher_url, api_key=self._key, timeout=settings.teacher_timeout
            ) as client:
                # No temperature or top_p: TGI would apply them before it takes the probabilities.
                chunks = client.chat_completion(
                    [{"role": "user", "content": encodable(prompt)}],
                    model=settings.teacher_model,
                    max_tokens=settings.teacher_max_tokens,
                    logprobs=bool(wanted) or None,
                    top_logprobs=wanted or None,
                    stream=True,
                )
                for chunk in itertools.islice(chunks, _LONGEST_REPLY):
                    reply.add(chunk)
            record = reply.record(self._tokenizer, encodable(prompt))
        except Exception as error:  # the client passes on whatever the network or a stranger's JSON causes
            raise _classified(error) from None
        if not reply.finished:
            raise _Failed("the reply broke off before its end, or was not a stream")
        if not record.text.strip():
            raise _Failed("the reply was empty")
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
        problem = (problem if self._key == "none" else problem.replace(self._key, "KEY"))[:500]
        if problem != self._problem:
            log.warning("live teacher: %s", problem)
        self._problem = problem


def _classified(error: Exception) -> Exception:
    from huggingface_hub.errors import HfHubHTTPError, OverloadedError, TextGenerationError, ValidationError

    if isinstance(error, HfHubHTTPError):
        status = error.response.status_code
        kind = _Busy if status in _BUSY else _Failed if status == 424 or status >= 500 else _Rejected
        return kind(f"HTTP {status}: {error.server_message or error.response.reason_phrase}")
    if isinstance(error, TextGenerationError):  # an error event within a stream
        return {OverloadedError: _Busy, ValidationError: _Rejected}.get(type(error), _Failed)(
            f"the server says: {error}"
        )
    unreachable = isinstance(error, TimeoutError | ConnectionError) or type(error).__name__ == "ConnectError"
    return (_Busy if unreachable else _Failed)(brief(error))


def _back_off(attempt: int) -> None:
    time.sleep(min(_FIRST_DELAY * 2 ** min(attempt, 10), _LONGEST_DELAY) * random.uniform(0.5, 1))
