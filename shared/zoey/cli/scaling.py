"""How `zoey scale` reaches a running `zoey up`: a Unix socket, to which a link in the run's private folder leads."""

import contextlib
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Self

from zoey.errors import ServiceError, ZoeyError
from zoey.store import runs

_PATIENCE = 120  # seconds


class Scaling(contextlib.ExitStack):
    def __init__(self, run: Path) -> None:
        super().__init__()
        self._link = run / runs.SCALING

    def __enter__(self) -> Self:
        # A Unix socket's path must be short, and the run's folder may not be.
        path = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="zoey-")), "scale")
        self._listener = self.enter_context(socket.socket(socket.AF_UNIX))
        self._listener.bind(str(path))
        self._listener.listen()
        self._listener.setblocking(False)
        self._link.unlink(missing_ok=True)
        self._link.symlink_to(path)
        self.callback(self._link.unlink, missing_ok=True)
        return self

    def answer(self, scale: Callable[[int], None]) -> bool:
        """Serve one request, if one waits, and return whether it succeeded. The reply is a newline, or the error."""
        with contextlib.suppress(OSError, ValueError), self._listener.accept()[0] as caller:
            caller.settimeout(1)
            try:
                scale(int(caller.recv(16)))
                caller.sendall(b"\n")
                return True
            except ZoeyError as error:
                caller.sendall(str(error).encode())
        return False


def ask(run: Path, decoders: int) -> None:
    try:
        with socket.socket(socket.AF_UNIX) as caller:
            caller.settimeout(_PATIENCE)
            caller.connect(str((run / runs.SCALING).readlink()))
            caller.sendall(b"%d" % decoders)
            reply = caller.recv(1 << 12).decode()
    except OSError:
        reply = ""
    if reply != "\n":
        raise ServiceError(reply or f"no zoey up is running in {run}; start one with --decoders {decoders}")
