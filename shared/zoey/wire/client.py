"""Calling a service from Python, with errors that name the cause."""

import contextlib
import os
import re
from collections.abc import AsyncGenerator, Iterator
from typing import Any, Self

import grpc

from zoey.errors import ServiceError
from zoey.v1 import control_pb2, control_pb2_grpc
from zoey.wire.addresses import OFFSETS
from zoey.wire.secret import read_file, read_secret

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # a proxy set for the web would see the secret
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.lb_policy_name", "round_robin"),  # among the addresses of one name
]
File = str | os.PathLike[str] | None


class _Caller:
    """One service at HOST:PORT. The secret comes from `secret_file` or ZOEY_SECRET; `tls_ca` turns TLS on."""

    _GRPC: Any = grpc

    def __init__(self, service: str, server: str, secret_file: File = None, tls_ca: File = None) -> None:
        self._service, self._server = service, server
        secret = read_secret(secret_file)
        self._metadata = (("authorization", f"Bearer {secret}"),) if secret else ()
        if tls_ca:
            self.channel = self._GRPC.secure_channel(server, grpc.ssl_channel_credentials(read_file(tls_ca)), _OPTIONS)
        else:
            self.channel = self._GRPC.insecure_channel(server, _OPTIONS)
        self._stub = getattr(control_pb2_grpc, f"{service}Stub")(self.channel)
        self._methods = control_pb2.DESCRIPTOR.services_by_name[service].methods_by_name

    def _invoke(self, name: str, timeout: float | None, fields: dict[str, object]) -> Any:
        request = getattr(control_pb2, self._methods[name].input_type.name)(**fields)
        return getattr(self._stub, name)(request, timeout=timeout, metadata=self._metadata)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            problem = {
                grpc.StatusCode.UNIMPLEMENTED: f"this is not the {self._service} service; "
                f"under zoey up, that listens on --port + {OFFSETS[self._service]}",
                grpc.StatusCode.UNAUTHENTICATED: "it needs the secret; set ZOEY_SECRET or --secret-file",
            }.get(error.code(), error.details())
            if error.code() == grpc.StatusCode.UNAVAILABLE and re.search("connect to|resolving", problem):
                problem = (
                    f"no {self._service} service answers there; check that it is up, and that this is its HOST:PORT"
                )
            raise ServiceError(f"{self._server}: {problem}", error.code().name) from None


class Client(_Caller):
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.channel.close()

    def call(self, name: str, /, timeout: float | None = 60, **fields: object) -> Any:
        with self._explained():
            return self._invoke(name, timeout, fields)

    def stream(self, name: str, /, timeout: float | None = None, **fields: object) -> Iterator[Any]:
        with self._explained():
            yield from self._invoke(name, timeout, fields)


class AsyncClient(_Caller):
    _GRPC = grpc.aio

    async def replies(self, name: str, /, timeout: float | None = 60, **fields: object) -> AsyncGenerator[Any]:
        """A call's one reply, or its stream of them. Closing the generator gives the call up."""
        with self._explained():
            call = self._invoke(name, timeout, fields)
            try:
                if self._methods[name].server_streaming:
                    async for reply in call:
                        yield reply
                else:
                    yield await call
            finally:
                call.cancel()
