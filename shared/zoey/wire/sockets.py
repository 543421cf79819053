"""The one place where ZeroMQ sockets are made. With a secret they are encrypted, and both ends must know it."""

import asyncio
import hashlib
import hmac
from collections.abc import Callable
from typing import cast

import zmq
import zmq.asyncio
from zmq.auth.asyncio import AsyncioAuthenticator
from zmq.utils import z85

from zoey.wire.messages import MOST_BYTES

QUEUE = 64  # messages, each way on each connection; credits keep honest peers far below it
_LINGER = 200  # milliseconds for a Goodbye to leave; the default would hang the exit


def make_socket(kind: int, secret: str | None) -> zmq.asyncio.Socket:
    """A ROUTER or a DEALER. ZeroMQ's own heartbeats stay off: with a full queue they abort the process."""
    socket = zmq.asyncio.Context.instance().socket(kind)
    socket.linger, socket.sndhwm, socket.rcvhwm = _LINGER, QUEUE, QUEUE
    socket.maxmsgsize = 2 * MOST_BYTES  # up to here the codec refuses with a reason; beyond, the link is cut
    if kind == zmq.ROUTER:
        socket.router_mandatory = True  # or a message to a lost peer vanishes without an error
    if secret and kind == zmq.ROUTER:
        socket.curve_secretkey, socket.curve_server = _key(secret, "trainer"), True
    elif secret:
        socket.curve_secretkey = _key(secret, "peer")
        socket.curve_publickey = zmq.curve_public(_key(secret, "peer"))
        socket.curve_serverkey = zmq.curve_public(_key(secret, "trainer"))
    return socket


def send_now(socket: zmq.asyncio.Socket, frames: list[bytes]) -> None:
    """Queue a message, or raise ZMQError if the peer is gone or its queue is full."""
    cast(asyncio.Future[object], socket.send_multipart(frames, zmq.DONTWAIT)).result()


def start_authenticator(secret: str) -> Callable[[], None]:
    """Without one, CURVE accepts any client. Returns the function that stops it."""
    expected = zmq.curve_public(_key(secret, "peer"))

    class OnlyPeers:
        def callback(self, _domain: str, key: bytes) -> bool:
            return hmac.compare_digest(key, expected)

    authenticator = AsyncioAuthenticator(zmq.asyncio.Context.instance())
    authenticator.configure_curve_callback(credentials_provider=OnlyPeers())
    authenticator.start()
    return authenticator.stop


def _key(secret: str, side: str) -> bytes:
    return z85.encode(hashlib.sha256(f"zoey curve {side} {secret}".encode()).digest())
