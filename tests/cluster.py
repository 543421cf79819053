"""The services as real processes on loopback, each of which can be killed, frozen and started again."""

import contextlib
import itertools
import os
import random
import socket
import subprocess
import sys
import threading
import time

from zoey.errors import ServiceError
from zoey.wire.addresses import can_listen
from zoey.wire.client import Client

SERVICES = {"trainer": "Trainer", "teacher": "Teacher", "checkpoint": "Checkpoints", "decoder": "Decoder"}
PATIENCE = 180  # seconds, which leaves time to compile on a busy machine
PORTS = 12  # in a block

# Below the range from which the system gives ports out, and apart from other workers'.
_FIRST = 10_000 + 500 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 40)
_BLOCKS = itertools.cycle(random.sample(range(_FIRST, _FIRST + 40 * PORTS, PORTS), 40))


def flags(**values):
    """None and False are left out."""
    pairs = ((name, each) for name, value in values.items() for each in (value if isinstance(value, list) else [value]))
    given = ((f"--{name.replace('_', '-')}", each) for name, each in pairs if each is not None and each is not False)
    return [flag if each is True else f"{flag}={each}" for flag, each in given]


def free_ports():
    """The first of a block. Blocks are dealt in turn, since one that a test has taken may not be listening yet."""
    return next(first for first in _BLOCKS if all(can_listen("127.0.0.1", first + n) for n in range(PORTS)))


def eventually(condition, seconds=PATIENCE):
    """The first true value of a condition, which may call a service that is not up yet."""
    deadline, failure = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except ServiceError as error:
            failure = error
        time.sleep(0.05)
    raise AssertionError(f"gave up waiting; the last error was {failure}")


class Cluster(contextlib.ExitStack):
    """Decoders are named decoder, decoder2, decoder3."""

    def __init__(self, folder, **common):
        super().__init__()
        self.folder, self.common, first = folder, common, free_ports()
        names = [*SERVICES, "decoder2", "decoder3", "trainer2", "teacher2", "link", "link2", "spare", "spare2"]
        self.ports = {name: first + number for number, name in enumerate(names)}
        self.processes, self._settings, self._clients = {}, {}, {}
        self.callback(lambda: [self.kill(name) for name in self.processes])
        folder.mkdir(exist_ok=True)

    def start(self, name, *inputs, **settings):
        """With no arguments, as it was started before."""
        kind, link = name.rstrip("23"), self.ports["link"]
        usual = {
            "trainer": {"link_port": link},
            "decoder": {"trainer": f"tcp://127.0.0.1:{link}", "threads": 1},
            "gateway": {},
        }.get(kind, {"trainer": f"tcp://127.0.0.1:{link}", "dir": self.folder})
        if inputs or settings or name not in self._settings:
            self._settings[name] = [
                *flags(**{"port": self.ports.get(name)} | usual | self.common | settings),
                *map(str, inputs),
            ]
        with (self.folder / f"{name}.log").open("a") as log:
            command = [sys.executable, "-m", f"zoey_{kind}", "--stop-with-stdin", *self._settings[name]]
            self.processes[name] = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)
        return self.processes[name]

    def start_all(self, *inputs, decoders=1, **trainer):
        for name in ["decoder", "decoder2", "decoder3"][:decoders]:
            self.start(name)
        self.start("teacher", *inputs)
        self.start("trainer", **{"size": "1MiB"} | trainer)
        self.start("checkpoint")

    def kill(self, name):
        with self.processes[name] as process:
            process.kill()

    def stop(self, *names):
        for name in names:
            self.processes[name].terminate()
        for name in names:
            with self.processes[name] as process:
                assert process.wait(PATIENCE) == 0, self.log(name)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def address(self, name):
        return f"127.0.0.1:{self.ports[name]}"

    def client(self, name):
        if name not in self._clients:
            client = Client(SERVICES[name.rstrip("23")], self.address(name), self.common.get("secret_file"))
            self._clients[name] = self.enter_context(client)
        return self._clients[name]

    def call(self, name, method, /, **fields):
        return self.client(name).call(method, **{"timeout": PATIENCE} | fields)

    def status(self, name):
        try:
            return eventually(lambda: self.call(name, "Status", timeout=2))
        except AssertionError as error:
            error.add_note(f"its exit status is {self.processes[name].poll()}; its log ends {self.log(name)[-2000:]}")
            raise

    def feed(self, text, **fields):
        """Retry, as a client with an id may."""
        return eventually(lambda: self.call("teacher", "Feed", text=text, id=text[:100], **fields))

    def finish(self):
        """Wait until all is learnt and saved."""

        def saved():
            sources = self.call("teacher", "Status", timeout=2).sources
            if sources and all(each.learnt for each in sources):
                self.call("trainer", "Checkpoint", timeout=10)
            return sources and all(each.saved for each in sources)

        eventually(saved)


class Wire(contextlib.ExitStack):
    """A TCP relay between two loopback ports. `cut` drops what is in flight; `stall` swallows it and stays open."""

    def __init__(self, port, target):
        super().__init__()
        self.stalled, self.carried, self._open, self.target = False, bytearray(), [], target
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", port)))
        self.callback(self._listener.shutdown, socket.SHUT_RDWR)
        self.callback(self.cut)
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.stalled = False
        while self._open:
            with self._open.pop() as end, contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._listener.accept()[0]:
                try:
                    far = socket.create_connection(("127.0.0.1", self.target))
                except OSError:
                    near.close()
                    continue
                self._open += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.carried[: 1 << 20] = self.carried[-(1 << 19) :] + data
                if not self.stalled:
                    sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
