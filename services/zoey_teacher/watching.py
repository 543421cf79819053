"""A teacher's files, looked at again and again. Unlike waiting for events, that works on any mounted volume."""

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path

from zoey.errors import InputError, ZoeyError
from zoey.inputs.files import Files
from zoey.inputs.listing import Listing
from zoey.inputs.paths import Input
from zoey.parallel import thread_count
from zoey.settings import Settings
from zoey.store import runs
from zoey.wire.process import Restart
from zoey_teacher.streams import Context, FileStream

log = logging.getLogger("zoey")

_RESTLESS = 12  # looks, after which a file that is still changing is taken for a log, and read as far as it goes
_WORK_PER_LOOK = 20  # so looking takes at most a twentieth of the time
_REMOTE = 12  # times as long between looks, if any file is behind a URL


class Watcher:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._files = settings, Files(*settings.inputs, **settings.reading())
        self._held_out = Files(*settings.held_out, **settings.reading())  # kept, so that it warns only once
        self._own = [
            *runs.own_paths(Path(settings.dir)),
            *map(Path, [*settings.leave_out, *filter(None, [settings.prompts])]),
        ]
        self._versions: dict[str, tuple[str, int]] = {}  # by file, with the looks in a row at which it had changed
        self._is_remote = False
        self.stream: FileStream | None = None
        self.problem = ""

    def look(self, first: bool = False) -> Listing | None:
        """The files that are not held out, and are not being copied in just now."""
        settings = self._settings
        held = {each.location for each in self._held_out.listing()}
        listing = Listing(self._files, self._own, settings.allow_empty or not first)
        if listing.paths and first and all(each.location in held for each in listing.paths):
            raise InputError("every input is held out too; keep the held-out text apart from what is learnt")
        self._is_remote = any(each.remote for each in listing.paths)
        before, self._versions = self._versions, {}

        def is_ready(source: Input) -> bool:
            version, changes = before.get(source.location, ("", 0))
            changes = 0 if first or version == source.version else changes + 1
            self._versions[source.location] = source.version, changes
            return source.location not in held and not 0 < changes < _RESTLESS

        return listing.only(is_ready)

    async def open(self, context: Context, listing: Listing) -> None:
        """Make the stream for a list of files. Only the first stream logs what it skips."""
        how = thread_count(self._settings.threads), self._settings.if_unsure, bool(self.stream)
        self.stream = await asyncio.to_thread(FileStream, context, listing, *how)

    async def keep_watching(self, context: Context, spawn: Callable[..., asyncio.Task[None]]) -> None:
        """A list of files is followed by the next once it is learnt, or has failed."""
        dialling, rest = self.stream and spawn(self.stream.dialer.run()), 0.0
        while self._settings.inputs:
            await asyncio.sleep(max(self._settings.watch_every * (_REMOTE if self._is_remote else 1), rest))
            started, old = time.monotonic(), self.stream
            try:
                listing = await asyncio.to_thread(self.look)
                rest = _WORK_PER_LOOK * (time.monotonic() - started)
                if listing and context.demo:
                    raise Restart("there is text to learn now, so the demo is over")
                if listing and (not old or ((old.learnt or old.failure) and listing.identity(None) != old.identity)):
                    await self.open(context, listing)
                self.problem = ""
            except ZoeyError as error:
                if str(error) != self.problem:
                    log.error("files: %s", error)
                self.problem = str(error)
            if self.stream and self.stream is not old:
                if old and dialling:
                    old.dialer.close("its files have changed")
                    await dialling
                dialling = spawn(self.stream.dialer.run())
