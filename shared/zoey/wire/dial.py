"""The connecting end: every service but the trainer dials, and dials again whenever its link ends."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

import zmq
import zmq.asyncio

from zoey.errors import OptionError
from zoey.wire.link import TICK, Link, Node
from zoey.wire.sockets import make_socket, send_now

log = logging.getLogger("zoey")
_AFTER_FAULT = 1.0  # seconds


class Dialer:
    """Holds one kind of conversation with the trainer, which begins by sending an offer."""

    def __init__(self, node: Node, address: str, role: str, conversation: Callable[[Link], Awaitable[None]]) -> None:
        self._node, self._address, self._role, self._conversation = node, address, role, conversation
        self.link: Link | None = None
        self._problem, self._said = "", ""
        self._linked_at, self._closed = time.monotonic(), False

    @property
    def connected(self) -> bool:
        return bool(self.link and self.link.alive)

    @property
    def problem(self) -> str:
        """The fault that ended the last link, until the conversation calls `recovered`."""
        return self._problem

    @property
    def absence(self) -> str:
        """Why there is no link, if there has been none for longer than it takes to dial again."""
        if self.connected or time.monotonic() < self._linked_at + self._node.timeout:
            return ""
        return self._problem or f"no answer from the trainer at {self._address}"

    def recovered(self) -> None:
        if self._said:
            log.info("%s: linked to the trainer", self._role)
        self._problem = self._said = ""

    def close(self, reason: str) -> None:
        """Make `run` return."""
        self._closed = True
        if self.link:
            self.link.end(reason)

    async def run(self) -> None:
        while not self._closed:
            with make_socket(zmq.DEALER, self._node.secret) as socket:
                link = await self._converse(socket)
            assert link.ended
            self._linked_at = time.monotonic() if link.answered else self._linked_at
            reason = link.ended.reason if link.answered or link.ended.fault else (
                f"no answer from the trainer at {self._address}; is it up, with the same secret?"
            )  # fmt: skip
            if link.ended.fault:
                self._problem = reason
            if reason != self._said and not self._node.stopping:
                log.log(logging.ERROR if link.ended.fault else logging.INFO, "%s: %s", self._role, reason)
            self._said = reason
            self._node.notify()
            await asyncio.sleep(_AFTER_FAULT if link.ended.fault else TICK)

    async def _converse(self, socket: zmq.asyncio.Socket) -> Link:
        socket.ipv6 = "[" in self._address
        try:
            socket.connect(self._address)
        except zmq.ZMQError as error:
            raise OptionError(f"cannot dial {self._address} ({error.strerror}); write tcp://HOST:PORT") from None
        link = self.link = Link(self._node, lambda frame: send_now(socket, [frame]))

        async def listen() -> None:
            while True:
                link.deliver(await socket.recv_multipart())
                await asyncio.sleep(0)  # a flood must not starve the other tasks

        listening = asyncio.create_task(listen())
        try:
            await link.converse(self._conversation(link))
        finally:
            listening.cancel()
        return link
