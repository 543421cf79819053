"""A link: one conversation over one connection, with heartbeats.

Within a connection nothing is lost or reordered. So a link never mends anything: at the first doubt it ends, and the
next one starts from what the trainer has recorded.
"""

import asyncio
import contextlib
import logging
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import zmq

from zoey.errors import ZoeyError, first_error
from zoey.text.terminal import encodable
from zoey.wire import messages
from zoey.wire.messages import Goodbye, Heartbeat, Message, Refused
from zoey.wire.sockets import QUEUE

log = logging.getLogger("zoey")
TICK = 0.25  # seconds between heartbeats, and between looks at conditions that depend on time


class LinkLost(Exception):
    pass


@dataclass
class Node:
    """What all of one service's links share. Only its event loop may touch it."""

    secret: str | None
    timeout: float  # seconds of silence after which a peer counts as gone
    refused: Counter[str] = field(default_factory=Counter)
    stopping: bool = False
    _waiters: list[asyncio.Future[None]] = field(default_factory=list)

    def notify(self) -> None:
        """Something has changed, so let every waiter look at its condition."""
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def until(self, condition: Callable[[], object], seconds: float = float("inf")) -> bool:
        """Wait for a condition, and say whether it came in time."""
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() >= deadline:
                return False
            self._waiters.append(asyncio.get_running_loop().create_future())
            await self._waiters[-1]
        return True

    def refuse(self, cause: str, detail: object) -> None:
        self.refused[cause] += 1
        if self.refused[cause].bit_count() == 1:  # the 1st, 2nd, 4th, ...: a flood must not fill the log
            log.warning("refused a message (%s); %d like it so far", detail, self.refused[cause])


class Link:
    def __init__(self, node: Node, transmit: Callable[[bytes], object]) -> None:
        self.node, self._transmit = node, transmit
        self._inbox: deque[Message] = deque()
        self._heard = time.monotonic()
        self.answered = False  # the other end has been heard from
        self.leaving = False  # it is shutting down
        self.ended: Goodbye | None = None

    @property
    def alive(self) -> bool:
        return self.answered and not self.ended

    @property
    def waiting(self) -> int:
        """Messages that have not been received yet."""
        return len(self._inbox)

    def tell(self, message: Message) -> None:
        """Send a message that does not matter if the link is lost."""
        with contextlib.suppress(LinkLost):
            self.send(message)

    def send(self, message: Message) -> None:
        """Never waits: credits leave room for every message."""
        if not self.ended:
            try:
                self._transmit(messages.encode(message))
            except zmq.ZMQError:
                self.end("the connection is gone or full")
        if self.ended:
            raise LinkLost

    async def receive[Expected: Message](self, *expected: type[Expected]) -> Expected:
        await self.until(lambda: self._inbox)
        message = self._inbox.popleft()
        if not isinstance(message, expected):
            raise Refused("out_of_turn", f"got {type(message).__name__} in place of {expected[0].__name__}")
        return message

    async def until(self, condition: Callable[[], object], seconds: float = float("inf")) -> bool:
        """`Node.until`, for as long as the link lasts."""
        await self.node.until(lambda: self.ended or condition(), seconds)
        if self.ended and not condition():
            raise LinkLost
        return bool(condition())

    def deliver(self, frames: list[bytes]) -> None:
        self._heard, self.answered = time.monotonic(), True
        try:
            message = messages.decode(frames)
            if len(self._inbox) >= QUEUE:
                raise Refused("out_of_turn", "more messages than its credit allows")
        except Refused as error:
            return self._refuse(error)
        if isinstance(message, Heartbeat):
            self.leaving = message.leaving
        elif isinstance(message, Goodbye):
            self.ended = self.ended or message
        elif not self.ended:
            self._inbox.append(message)
        self.node.notify()

    def end(self, reason: str, fault: bool = False) -> None:
        if not self.ended:
            self.ended = Goodbye(encodable(reason), fault)
            with contextlib.suppress(zmq.ZMQError):
                self._transmit(messages.encode(self.ended))
            self.node.notify()

    async def converse(self, conversation: Awaitable[None]) -> Goodbye:
        """Hold a conversation until it or the link ends. It is not cancelled, so no step is left half done."""
        heart = asyncio.create_task(self._beat())
        try:
            await conversation
        except* LinkLost:
            pass
        except* Refused as errors:
            self._refuse(first_error(errors))
        except* ZoeyError as errors:
            self.end(str(first_error(errors)), fault=True)
        finally:
            heart.cancel()
            self.end("finished")
        assert self.ended
        return self.ended

    async def _beat(self) -> None:
        with contextlib.suppress(LinkLost):
            while time.monotonic() - self._heard < self.node.timeout:
                if self.answered:
                    self.send(Heartbeat(self.node.stopping))
                await asyncio.sleep(TICK)
        self.end(f"silent for {self.node.timeout:g} s")

    def _refuse(self, error: Refused) -> None:
        self.node.refuse(error.cause, error)
        self.end(str(error), fault=True)
