"""Between the store and its history: uploading the newest checkpoint, and restoring one into an empty store."""

import asyncio
import functools
import logging
import time

from zoey.errors import ModelError, OptionError, UnsoundModel, ZoeyError, brief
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

    async def check(self) -> None:
        """A history that is refused stops the service now, and one that is only down does not."""
        history, kept = self._history, self._store.kept
        look = functools.partial(history.names_beside, kept[0].history_name) if kept else history.names
        try:
            await asyncio.wait_for(asyncio.to_thread(look), self._node.timeout)
        except OptionError:
            raise
        except Exception as error:
            self.problem = encodable(brief(error))

    def restore(self) -> None:
        """Fill an empty store with the newest good checkpoint. If history cannot be read, nobody knows it is empty."""
        try:
            names = self._history.names()
            for name in reversed(names):
                with self._store.receiving() as file:
                    self._history.get(name, file)
                try:
                    return log.warning("restored %s from history", self._store.keep().name)
                except UnsoundModel as error:
                    log.error("%s in history is damaged: %s", name, error)
        except ZoeyError:
            raise
        except Exception as error:
            raise ModelError(f"cannot read history, which may hold the model: {brief(error)}") from None
        if names:
            raise ModelError("no checkpoint in history is good; put a good one there, or name another history")

    async def keep_uploading(self, every: float) -> None:
        """Always the newest, so there is no backlog; and once more on the way out."""
        due, retry, last = 0.0, _FIRST_RETRY, False
        while not last:
            await self._node.until(lambda: self.closing or (self._unsent and time.monotonic() >= due))  # noqa: B023
            last = self.closing
            try:
                if self._unsent:
                    await self._upload()
                due, retry = time.monotonic() + every, _FIRST_RETRY
            except Exception as error:
                self.problem = encodable(brief(error))
                log.warning("the upload to history failed%s: %s", "" if last else ", and will be retried", self.problem)
                due, retry = time.monotonic() + retry, min(2 * retry, _LONGEST_RETRY)

    @property
    def _unsent(self) -> bool:
        return bool(self._store.kept) and self._store.kept[0].name != self.uploaded

    async def _upload(self) -> None:
        newest = self._store.kept[0]
        with (self._store.folder / newest.name).open("rb") as file:
            await asyncio.to_thread(self._history.add, newest.history_name, file)
        log.info("uploaded %s to history", newest.name)
        self.uploaded, self.problem = newest.name, ""
