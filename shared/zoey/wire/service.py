"""The base of every service. Its state belongs to one event loop; slow work and gRPC calls run on threads."""

import abc
import asyncio
import concurrent.futures
import contextlib
import logging
import socket
from collections.abc import Callable, Coroutine
from typing import Any, ClassVar, NoReturn

import grpc

from zoey import defaults
from zoey.settings import Settings
from zoey.text.terminal import encodable
from zoey.wire import process
from zoey.wire.addresses import OFFSETS, address
from zoey.wire.calls import Call, CallError, long_call
from zoey.wire.control import Control
from zoey.wire.link import TICK, Node
from zoey.wire.secret import service_secret
from zoey.wire.telemetry import Metrics

log = logging.getLogger("zoey")


class Service(abc.ABC):
    """Methods with capital names answer the gRPC calls of those names, each on a thread."""

    NAME: ClassVar[str]
    GRPC_NAME: ClassVar[str]
    OPTIONS: ClassVar[tuple[str, ...]]  # the settings that it takes
    HAS_REPLICAS: ClassVar[bool] = False  # any of which can answer a call

    def __init__(self, settings: Settings) -> None:
        self.settings, self.port = settings, settings.port or defaults.PORT + OFFSETS[self.GRPC_NAME]
        self.node = Node(service_secret(settings), settings.peer_timeout)
        self.name = f"{socket.gethostname()[:150]}:{self.port}"
        self.loop = asyncio.get_running_loop()
        self._tasks = asyncio.TaskGroup()
        self._background: set[asyncio.Task[None]] = set()

    @abc.abstractmethod
    async def work(self) -> None:
        """Do the service's work, and return after `node.stopping` once nothing would be lost."""

    @abc.abstractmethod
    def status(self) -> Any: ...

    @abc.abstractmethod
    def faults(self) -> dict[str, str]:
        """All that could be wrong, by name, each with its cause, or with "" while it is not."""

    @property
    @abc.abstractmethod
    def ready(self) -> bool:
        """Its health stays SERVING from the first time that this is true."""

    def spawn(self, job: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run beside `work`, until that returns. If it fails, so does the service."""
        task = self._tasks.create_task(job)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    def on_loop[Result](self, function: Callable[[], Result]) -> Result:
        """From another thread, read or change the service's state."""

        async def call() -> Result:
            self.node.notify()
            return function()

        return asyncio.run_coroutine_threadsafe(call(), self.loop).result()

    def wait_for[Result](self, job: Coroutine[Any, Any, Result], call: Call) -> Result:
        """From a call's thread, wait for a job on the loop. It is cancelled if the caller gives up."""
        with contextlib.ExitStack() as unstarted:
            unstarted.callback(job.close)  # a call that is refused must have no effect
            with long_call():
                unstarted.pop_all()
                future = asyncio.run_coroutine_threadsafe(job, self.loop)
                call.on_end(future.cancel)
                with contextlib.suppress(concurrent.futures.CancelledError):
                    return future.result()
        raise CallError(grpc.StatusCode.CANCELLED, "the call was given up")

    def Status(self, *_: object) -> Any:
        return self._report()[0]

    def _report(self) -> tuple[Any, dict[str, str]]:
        def report() -> tuple[Any, dict[str, str]]:
            status, faults = self.status(), self.faults()
            status.refused.update(self.node.refused)
            status.faults.update({name: encodable(fault) for name, fault in faults.items() if fault})
            return status, faults

        return self.on_loop(report)

    @classmethod
    def main(cls) -> NoReturn:
        process.run(cls.NAME, cls.OPTIONS, cls._serve)

    @classmethod
    async def _serve(cls, settings: Settings) -> None:
        service = cls(settings)
        node, metrics = service.node, Metrics(cls.NAME, service._report)
        control = Control(cls.GRPC_NAME, service, lambda cause: node.refused.update([cause]), metrics.on_call)
        await control.start(settings, service.port, node.secret, cls.HAS_REPLICAS)
        if settings.metrics_port:
            metrics.serve(settings.host, settings.metrics_port)
        process.listen_for_stop(settings, service._stop)
        log.info("listening on %s", address(settings.host, service.port))
        async with service._tasks:
            service.spawn(service._tick())
            service.spawn(service._report_health(control))
            await service.work()
            await control.stop()
            for task in service._background:
                task.cancel()
        log.info("stopped")

    def _stop(self) -> None:
        self.node.stopping = True
        self.node.notify()

    async def _tick(self) -> None:
        while True:
            self.node.notify()
            await asyncio.sleep(TICK)

    async def _report_health(self, control: Control) -> None:
        ready = sound = False

        def now() -> tuple[bool, bool]:
            serving = (ready or self.ready) and not self.node.stopping
            return serving, serving and not any(self.faults().values())

        while True:
            await self.node.until(lambda: now() != (ready, sound))  # noqa: B023
            ready, sound = now()
            await control.set_health(ready, sound)

    async def unless_stopped[Result](self, job: Coroutine[Any, Any, Result]) -> Result | None:
        """Wait for a job that is safe to abandon, such as warming up."""
        task = asyncio.create_task(job)
        task.add_done_callback(lambda _: self.node.notify())
        await self.node.until(lambda: task.done() or self.node.stopping)
        return None if task.cancel() else task.result()
