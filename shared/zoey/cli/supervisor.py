"""Child services: started, heard, restarted when they die, and never left behind."""

import json
import logging
import subprocess
import sys
import threading
import time
from pathlib import Path

from zoey.cli.output import say
from zoey.errors import MISCONFIGURED, ServiceError

_FIRST_DELAY, _LONGEST_DELAY = 0.2, 10.0  # seconds before a restart
_STEADY = 10.0  # seconds of life after which the delay starts again from the first
_STOP_SECONDS = 40.0  # after which a child that was asked to stop is killed
_SAID_AGAIN = 60.0  # seconds before the same warning is shown again


class Child:
    """Its standard input is a pipe from this process, so it stops by itself if this one is killed."""

    _said: dict[str, float] = {}  # noqa: RUF012 (all children share it, as they share the terminal)

    def __init__(self, name: str, module: str, settings: Path, log: logging.Logger) -> None:
        self.name, self._log = name, log
        # -P keeps the current folder's files from standing in for modules.
        self._command = [sys.executable, "-P", "-m", module, "--settings-file", str(settings)]
        self._delay, self._restart_at, self._last_words = _FIRST_DELAY, 0.0, ""
        self._start()

    def check(self) -> None:
        status, now = self._process.poll(), time.monotonic()
        if status is None:
            return
        if status == MISCONFIGURED:
            self._listener.join()
            raise ServiceError(f"{self.name}: {self._last_words}")
        if not self._restart_at:
            self._delay = _FIRST_DELAY if now - self._started > _STEADY else min(2 * self._delay, _LONGEST_DELAY)
            self._restart_at = now + self._delay
            say(f"{self.name} ended with status {status}, and will be restarted")
        elif now >= self._restart_at:
            self.wait()
            self._start()

    def stop(self) -> None:
        self._process.terminate()

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> None:
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
        self._listener.join()
        with self._process:  # closes its pipes
            pass

    def _start(self) -> None:
        # In a session of its own it does not get the terminal's Ctrl-C, so the services can stop in order.
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._started, self._restart_at = time.monotonic(), 0.0
        self._listener = threading.Thread(target=self._listen, args=[self._process.stdout], daemon=True)
        self._listener.start()

    def _listen(self, lines: list[bytes]) -> None:
        for line in (line.decode(errors="replace").rstrip() for line in lines):
            self._log.info(line)
            try:
                record = json.loads(line)
                level, self._last_words = record["level"], record["message"]
            except ValueError, TypeError, KeyError:
                level, self._last_words = "error", line
            if level in ("warning", "error") and time.monotonic() > self._said.get(self._last_words, 0):
                if len(self._said) > 1000:
                    self._said.clear()
                self._said[self._last_words] = time.monotonic() + _SAID_AGAIN
                say(f"{self.name}: {self._last_words}")
