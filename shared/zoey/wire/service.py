"""The base of every service. Its state belongs to one event loop; slow work and gRPC calls run on threads."""

import abc
import asyncio
import concurrent.futures
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Annotated, Any, ClassVar, NoReturn, TypeVar

import grpc
import typer

from zoey import defaults
from zoey.errors import MISCONFIGURED, OptionError, ZoeyError
from zoey.settings import Settings
from zoey.settings.command import App
from zoey.settings.options import read_settings, taking
from zoey.wire.addresses import OFFSETS, address
from zoey.wire.calls import Call, CallError, long_call
from zoey.wire.control import Control
from zoey.wire.link import TICK, Node, first_error
from zoey.wire.secret import service_secret
from zoey.wire.telemetry import Metrics, start_logging

Result = TypeVar("Result")

log = logging.getLogger("zoey")


class Service(abc.ABC):
    """Methods with capital names answer the gRPC calls of those names, each on a thread."""

    NAME: ClassVar[str]
    GRPC_NAME: ClassVar[str]
    OPTIONS: ClassVar[tuple[str, ...]]  # the settings that it takes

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

    @property
    @abc.abstractmethod
    def ready(self) -> bool:
        """Once true, it stays so until the service stops."""

    def spawn(self, job: Coroutine[Any, Any, None]) -> None:
        """Run beside `work`, until that returns. If it fails, so does the service."""
        task = self._tasks.create_task(job)
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    def on_loop(self, function: Callable[[], Result]) -> Result:
        """From another thread, read or change the service's state."""

        async def call() -> Result:
            self.node.notify()
            return function()

        return asyncio.run_coroutine_threadsafe(call(), self.loop).result()

    def wait_for(self, job: Coroutine[Any, Any, Result], call: Call) -> Result:
        """From a call's thread, wait for a job on the loop. It is cancelled if the caller gives up."""
        future = asyncio.run_coroutine_threadsafe(job, self.loop)
        try:
            with long_call():
                call.on_end(future.cancel)
                return future.result()
        except concurrent.futures.CancelledError:
            pass
        finally:
            future.cancel()
        raise CallError(grpc.StatusCode.CANCELLED, "the call was given up")

    def Status(self, *_: object) -> Any:
        def with_refusals() -> Any:
            status = self.status()
            status.refused.update(self.node.refused)
            return status

        return self.on_loop(with_refusals)

    @classmethod
    def parse(cls, arguments: list[str]) -> Settings:
        app = App()

        @app.command(help="Each option is also a variable: --peer-timeout is ZOEY_PEER_TIMEOUT.")
        @taking(*cls.OPTIONS, variables=cls.OPTIONS)
        def settled(settings: Settings, settings_file: Annotated[Path | None, typer.Option(hidden=True)] = None) -> Any:
            return read_settings(settings_file) if settings_file else settings  # zoey up hands over all of its own

        try:
            result = app(arguments, prog_name=f"python -m zoey_{cls.NAME}", standalone_mode=False)
        except typer.TyperException as error:
            raise OptionError(f"{error.format_message().rstrip('.')}; see --help") from None
        return result if isinstance(result, Settings) else sys.exit(result)

    @classmethod
    def main(cls) -> NoReturn:
        start_logging(cls.NAME)
        status = 0
        try:
            settings = cls.parse(sys.argv[1:])
            asyncio.new_event_loop().run_until_complete(cls._serve(settings))
        except* ZoeyError as errors:
            log.critical("%s", first_error(errors))
            status = MISCONFIGURED
        except* Restart as errors:
            log.error("%s", first_error(errors))
            status = 1
        except* Exception:
            log.exception("failed")
            status = 1
        os._exit(status)  # a thread may still be in a slow upload or request, and nothing depends on it

    @classmethod
    async def _serve(cls, settings: Settings) -> None:
        service = cls(settings)
        node, metrics = service.node, Metrics(cls.NAME, service.Status)
        control = Control(cls.GRPC_NAME, service, lambda cause: node.refused.update([cause]), metrics.on_call)
        await control.start(settings, service.port, node.secret)
        if settings.metrics_port:
            metrics.serve(settings.host, settings.metrics_port)
        service._listen_for_stop()
        log.info("listening on %s", address(settings.host, service.port))
        async with service._tasks:
            service.spawn(service._tick())
            service.spawn(service._report_health(control))
            await service.work()
            await control.stop()
            for task in service._background:
                task.cancel()
        log.info("stopped")

    def _listen_for_stop(self) -> None:
        def stop() -> None:
            self.node.stopping = True
            self.node.notify()

        def watch_stdin() -> None:
            while os.read(0, 1):
                pass
            self.loop.call_soon_threadsafe(stop)

        for number in (signal.SIGTERM, signal.SIGINT):
            self.loop.add_signal_handler(number, stop)
        if self.settings.stop_with_stdin:
            threading.Thread(target=watch_stdin, daemon=True).start()

    async def _tick(self) -> None:
        while True:
            self.node.notify()
            await asyncio.sleep(TICK)

    async def _report_health(self, control: Control) -> None:
        await self.node.until(lambda: self.ready or self.node.stopping)
        await control.set_ready(not self.node.stopping)
        await self.node.until(lambda: self.node.stopping)
        await control.set_ready(False)

    async def unless_stopped(self, job: Coroutine[Any, Any, Result]) -> Result | None:
        """Wait for a job that is safe to abandon, such as warming up."""
        task = asyncio.create_task(job)
        task.add_done_callback(lambda _: self.node.notify())
        await self.node.until(lambda: task.done() or self.node.stopping)
        return None if task.cancel() else task.result()


class Restart(Exception):
    """The service cannot go on, but a new process can."""
