"""The listening end: the trainer's one ROUTER, with a link for each connection that makes an offer."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable

import zmq
from zmq.utils.monitor import parse_monitor_message

from zoey.errors import OptionError
from zoey.wire import messages
from zoey.wire.link import Link, Node
from zoey.wire.messages import Goodbye, Heartbeat, Offer, Refused
from zoey.wire.sockets import make_socket, send_now, start_authenticator

log = logging.getLogger("zoey")
MOST_LINKS = 1024

_FAILED_HANDSHAKES = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


class Hub:
    def __init__(self, node: Node, address: str, conversation: Callable[[Link, Offer], Awaitable[None]]) -> None:
        self._node, self._address, self._conversation = node, address, conversation
        self.links: dict[bytes, tuple[Link, Offer]] = {}  # ZeroMQ names each connection anew, reconnections too

    async def run(self) -> None:
        with contextlib.ExitStack() as stack:
            if self._node.secret:
                stack.callback(start_authenticator(self._node.secret))
            self._socket = stack.enter_context(make_socket(zmq.ROUTER, self._node.secret))
            monitor = stack.enter_context(self._socket.get_monitor_socket(_FAILED_HANDSHAKES))
            stack.callback(self._socket.disable_monitor)
            self._socket.ipv6 = "[" in self._address
            try:
                self._socket.bind(self._address)
            except zmq.ZMQError as error:
                raise OptionError(f"cannot listen on {self._address} ({error.strerror}); choose another") from None
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._count_handshakes(monitor))
                while True:
                    identity, *frames = await self._socket.recv_multipart()
                    if identity in self.links:
                        self.links[identity][0].deliver(frames)
                    elif self._greet(identity, frames):
                        tasks.create_task(self._host(identity))
                    await asyncio.sleep(0)  # a flood must not starve the other tasks

    def _greet(self, identity: bytes, frames: list[bytes]) -> bool:
        link = Link(self._node, lambda frame: send_now(self._socket, [identity, frame]))
        try:
            message = messages.decode(frames)
            if not isinstance(message, Offer | Goodbye | Heartbeat):
                self._node.refused["out_of_turn"] += 1  # the rest of a link that has ended, so not worth a warning
        except Refused as error:
            self._node.refuse(error.cause, error)
            link.end(str(error), fault=True)
            return False
        if isinstance(message, Offer) and len(self.links) < MOST_LINKS:
            link.answered, self.links[identity] = True, (link, message)
        elif isinstance(message, Offer):
            link.end(f"the trainer already has {MOST_LINKS} links", fault=True)
        elif not isinstance(message, Goodbye):
            link.end("the trainer does not know this connection")
        return identity in self.links

    async def _host(self, identity: bytes) -> None:
        link, offer = self.links[identity]
        ended = await link.converse(self._conversation(link, offer))
        del self.links[identity]
        self._node.notify()
        log.log(logging.DEBUG if ended.fault else logging.INFO, "%s %s left: %s", offer.role, offer.name, ended.reason)

    async def _count_handshakes(self, monitor: zmq.asyncio.Socket) -> None:
        while True:
            event = parse_monitor_message(await monitor.recv_multipart())["event"]
            broken = event == zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL and not self._node.secret
            self._node.refuse("garbage" if broken else "unauthenticated", "a connection failed its handshake")
