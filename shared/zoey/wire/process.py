"""A service as a process: its options, its signals and its exit status."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from zoey.errors import MISCONFIGURED, OptionError, ZoeyError, first_error
from zoey.settings import Settings
from zoey.settings.command import App
from zoey.settings.options import read_settings, taking
from zoey.wire.telemetry import start_logging

log = logging.getLogger("zoey")


class Restart(Exception):
    """The service cannot go on, but a new process can."""


def parse(name: str, options: Sequence[str], arguments: list[str]) -> Settings:
    app = App()

    @app.command(help="Each option is also a variable: --peer-timeout is ZOEY_PEER_TIMEOUT.")
    @taking(*options, variables=options)
    def settled(settings: Settings, settings_file: Annotated[Path | None, typer.Option(hidden=True)] = None) -> Any:
        return read_settings(settings_file) if settings_file else settings  # zoey up hands over all of its own

    try:
        result = app(arguments, prog_name=f"python -m zoey_{name}", standalone_mode=False)
    except typer.TyperException as error:
        raise OptionError(f"{error.format_message().rstrip('.')}; see --help") from None
    return result if isinstance(result, Settings) else sys.exit(result)


def run(name: str, options: Sequence[str], serve: Callable[[Settings], Coroutine[Any, Any, None]]) -> NoReturn:
    start_logging(name)
    status = 0
    try:
        settings = parse(name, options, sys.argv[1:])
        asyncio.new_event_loop().run_until_complete(serve(settings))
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


def listen_for_stop(settings: Settings, stop: Callable[[], None]) -> None:
    """`stop` is called on the running loop."""
    loop = asyncio.get_running_loop()

    def watch_stdin() -> None:
        while os.read(0, 1):
            pass
        loop.call_soon_threadsafe(stop)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    if settings.stop_with_stdin:
        threading.Thread(target=watch_stdin, daemon=True).start()
