"""Asking the checkpoint service to roll back or forget. Nothing is learnt meanwhile, and all is saved first."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

import numpy as np

from zoey.resuming.fingerprint import HALF
from zoey.wire.link import Link, Node
from zoey.wire.messages import FilesOffer, Forget, Offer, Rollback, Undone, WarehouseOffer

_PATIENCE = 5.0  # seconds, for teachers to dial again


class Errands:
    """One at a time. The conversation with the store carries each out."""

    def __init__(self, node: Node, links: Callable[[], list[tuple[Link, Offer]]]) -> None:
        self._node, self._links, self._turn = node, links, asyncio.Lock()
        self.doing = ""
        self.request: Rollback | Forget | None = None
        self._answer: Undone | None = None

    @contextlib.asynccontextmanager
    async def turn(self, doing: str) -> AsyncIterator[None]:
        async with self._turn:
            self.doing = doing
            try:
                yield
            finally:
                self.doing = ""
                self._node.notify()

    async def ask(self, request: Rollback | Forget) -> Undone | None:
        """None if the link ended before the answer came. Then it may have been done or not."""
        self.request, self._answer = request, None
        self._node.notify()
        await self._node.until(lambda: not self.request)
        return self._answer

    def settle(self, answer: Undone | None) -> None:
        if self.request:
            self.request, self._answer = None, answer
            self._node.notify()

    async def to_forget(self, link: Link, offer: WarehouseOffer) -> Forget:
        """The request for the store, which lists what each teacher can replay.

        The other teachers' links are ended, so that they offer that anew. Their new links wait for the errand's end,
        and until then they drop no records.
        """

        def others() -> dict[Link, Offer]:
            teachers = ((each, its) for each, its in self._links() if isinstance(its, FilesOffer | WarehouseOffer))
            return {each: its for each, its in teachers if each is not link}

        def names() -> set[tuple[str, str]]:
            return {(each.name, each.role) for each in (offer, *others().values())}

        before = names()
        for each in others():
            each.end("a text is being forgotten")
        await self._node.until(lambda: names() >= before, _PATIENCE)
        offers = [offer, *others().values()]
        files = [each for each in offers if isinstance(each, FilesOffer)]
        heads = np.array([*{head % HALF for each in files for head in each.heads}], "<u4")
        extents = [each.warehouse for each in offers if isinstance(each, WarehouseOffer)]
        return Forget(offer.warehouse.id, offer.forget, extents, [each.listing for each in files], heads.tobytes())
