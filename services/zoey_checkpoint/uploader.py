"""Between the store and its history: uploading the newest checkpoint, and restoring one into an empty store."""

import asyncio
import functools
import logging
import time

from zoey.errors import ModelError, OptionError, UnsoundModel, ZoeyError, brief
from zoey.store.runs import lineage_of
from zoey.text.terminal import encodable
from zoey.wire.link import Node
from zoey_checkpoint.history import History
from zoey_checkpoint.store import Store

log = logging.getLogger("zoey")

_FIRST_RETRY, _LONGEST_RETRY = 1.0, 300.0  # seconds


class Uploader:
    """It catches any exception from history, as each kind has errors of its own."""

    def __init__(self, node: Node, store: Store, history: History) -> None:
        self._node, self._store, self._history = node, store, history
        self.uploaded = self.problem = ""
        self.closing = False  # the next upload is the last
        self._turn = asyncio.Lock()  # so that no upload lands after an erasure

    async def check(self) -> None:
        """A history that is refused stops the service now, and one that is only down does not."""
        name = self._store.history_name(self._store.kept[0]) if self._store.kept else ""
        try:
            await asyncio.wait_for(asyncio.to_thread(self._history.ages, name), self._node.timeout)
        except OptionError:
            raise
        except Exception as error:
            self.problem = encodable(brief(error))

    def restore(self) -> None:
        """Fill an empty store with the newest good checkpoint. If history cannot be read, nobody knows it is empty."""
        try:
            ages = self._history.ages()
            for name, age in reversed(ages.items()):
                with self._store.receiving() as file:
                    self._history.get(name, file)
                try:
                    self._store.journal.began_empty = False
                    self._store.join_lineage(age, lineage_of(name))
                    return log.warning("restored %s from history", self._store.keep(age.era).name)
                except UnsoundModel as error:
                    log.error("%s in history is damaged: %s", name, error)
        except ZoeyError:
            raise
        except Exception as error:
            raise ModelError(f"cannot read history, which may hold the model: {brief(error)}") from None
        if ages:
            raise ModelError("no checkpoint in history is good; put a good one there, or name another history")

    async def keep_uploading(self, every: float) -> None:
        """Always the newest, so there is no backlog; at once in a new era; and once more on the way out."""
        store, due, retry, last, era = self._store, 0.0, _FIRST_RETRY, False, 0

        def is_due() -> bool:
            return self._unsent and (time.monotonic() >= due or store.newest.era != era)

        while not last:
            await self._node.until(lambda: self.closing or is_due())
            last, era = self.closing, store.newest.era
            try:
                async with self._turn:
                    await self._upload()
                due, retry = time.monotonic() + every, _FIRST_RETRY
            except Exception as error:
                self.problem = encodable(brief(error))
                log.warning("the upload to history failed%s: %s", "" if last else ", and will be retried", self.problem)
                due, retry = time.monotonic() + retry, min(2 * retry, _LONGEST_RETRY)

    async def obstacle(self) -> str:
        """Why a text could not be erased from history now, if so."""
        try:
            return await asyncio.to_thread(self._history.obstacle)
        except Exception as error:
            return f"history cannot be read: {brief(error)}"

    async def erase(self) -> str:
        """Leave only the newest checkpoint and those that it descends from. Returns the problem, if there is one."""
        store = self._store
        try:
            async with self._turn:
                await self._upload()
                await asyncio.to_thread(self._history.erase, functools.partial(store.journal.descends, store.newest))
        except Exception as error:
            self.problem = encodable(brief(error))
            return f"history still holds the text: {self.problem}"
        self.problem = ""
        return ""

    @property
    def _unsent(self) -> bool:
        return bool(self._store.kept) and self._store.kept[0].name != self.uploaded

    async def _upload(self) -> None:
        if self._unsent:
            newest = self._store.kept[0]
            with (self._store.folder / newest.name).open("rb") as file:
                await asyncio.to_thread(self._history.add, self._store.history_name(newest), newest.age, file)
            log.info("uploaded %s to history", newest.name)
            self.uploaded, self.problem = newest.name, ""
