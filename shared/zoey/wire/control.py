"""A service's gRPC server: its own calls, health, reflection, the bearer token and TLS.

The server is on the event loop, which also answers health checks. A call gets a thread only once its whole request has
come, so a client that is slow to send or to read holds none.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from zoey.errors import OptionError, ZoeyError
from zoey.settings import Settings
from zoey.text.terminal import encodable
from zoey.v1 import control_pb2
from zoey.wire.addresses import address
from zoey.wire.calls import MOST_LONG_CALLS, MOST_TEXT_BYTES, Call, CallError, long_call
from zoey.wire.secret import bears, read_file

log = logging.getLogger("zoey")

LIVENESS = "liveness"  # a health check under this name only shows that the process answers
SOUND = "sound"  # and under this one, that it is ready and has no fault
_CONNECTION_MS = 30_000  # after which a client connects anew, and so may come to a replica that has been added
_THREADS = 2 * MOST_LONG_CALLS
_MOST_HELD = 64 << 20  # bytes in all the requests that are being answered
_ALWAYS_TAKEN = 1 << 12  # bytes in a request that is taken even beyond that, so Status is always answered
_HEALTH_OFFSET = 100  # from the port to that of plaintext health checks, under TLS
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server shares a busy port, silently
    ("grpc.max_receive_message_length", 2 * MOST_TEXT_BYTES),
]


class Control:
    """Serves the methods of `calls` that are named like the service's calls. Each takes a request and its `Call`."""

    def __init__(
        self, name: str, calls: object, on_refusal: Callable[[str], None], on_call: Callable[[str, float], None]
    ) -> None:
        self._service, self._calls = control_pb2.DESCRIPTOR.services_by_name[name], calls
        self._on_refusal, self._on_call = on_refusal, on_call
        self._health = health.aio.HealthServicer()
        self._threads = ThreadPoolExecutor(_THREADS)
        self._servers: list[grpc.aio.Server] = []
        self._held = 0

    async def start(self, settings: Settings, port: int, secret: str | None, has_replicas: bool) -> None:
        if bool(settings.tls_cert) != bool(settings.tls_key):
            raise OptionError("TLS needs both --tls-cert and --tls-key")
        await self._health.set(LIVENESS, health_pb2.HealthCheckResponse.SERVING)
        await self.set_health(False, False)

        service, guards = self._service, [_TokenGuard(secret, self._on_refusal)] if secret else []
        options = _OPTIONS + [("grpc.max_connection_age_ms", _CONNECTION_MS)] * has_replicas
        server = grpc.aio.server(interceptors=guards, options=options)
        handlers = {method.name: self._handler(method, getattr(self._calls, method.name)) for method in service.methods}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
        reflection.enable_server_reflection([service.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        await self._start(server, settings.host, port, _credentials(settings) if settings.tls_cert else None)
        if settings.health_port or settings.tls_cert:
            probes = grpc.aio.server(options=_OPTIONS)
            await self._start(probes, settings.host, settings.health_port or port + _HEALTH_OFFSET, None)

    async def set_health(self, ready: bool, sound: bool) -> None:
        states = health_pb2.HealthCheckResponse
        for name, well in (("", ready), (self._service.full_name, ready), (SOUND, sound)):
            await self._health.set(name, states.SERVING if well else states.NOT_SERVING)

    async def stop(self) -> None:
        await self._health.enter_graceful_shutdown()
        await asyncio.gather(*(server.stop(grace=1) for server in self._servers))

    async def _start(
        self, server: grpc.aio.Server, host: str, port: int, credentials: grpc.ServerCredentials | None
    ) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        try:
            where = address(host, port)
            server.add_secure_port(where, credentials) if credentials else server.add_insecure_port(where)
        except RuntimeError:
            also = ", or the certificate does not match its key" if credentials else ""
            raise OptionError(f"cannot listen on {where}: it is in use or not ours{also}; change --port") from None
        await server.start()
        self._servers.append(server)

    def _handler(self, method: MethodDescriptor, function: Callable[[Any, Call], Any]) -> Any:
        parse, loop = GetMessageClass(method.input_type).FromString, asyncio.get_running_loop()

        async def unary(data: bytes, context: grpc.aio.ServicerContext) -> bytes:
            async with self._answering(method.name, len(data), context) as call:
                return await loop.run_in_executor(
                    self._threads, lambda: function(parse(data), call).SerializeToString()
                )

        async def stream(data: bytes, context: grpc.aio.ServicerContext) -> None:
            async with self._answering(method.name, len(data), context) as call:
                with long_call():
                    replies = (reply.SerializeToString() for reply in function(parse(data), call))
                    while (reply := await loop.run_in_executor(self._threads, next, replies, None)) is not None:
                        await context.write(reply)

        if method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(stream)
        return grpc.unary_unary_rpc_method_handler(unary)

    @contextlib.asynccontextmanager
    async def _answering(self, name: str, size: int, context: grpc.aio.ServicerContext) -> AsyncIterator[Call]:
        """Time a call, and turn its errors into statuses. gRPC cancels it if the caller gives up or time runs out."""
        started, call = time.perf_counter(), Call()
        self._held += size
        try:
            if self._held > _MOST_HELD and size > _ALWAYS_TAKEN:
                raise CallError(grpc.StatusCode.RESOURCE_EXHAUSTED, "too many large requests are waiting; try again")
            yield call
        except (ZoeyError, DecodeError) as error:
            self._on_refusal("bad_argument")
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, encodable(error))
        except CallError as error:
            await context.abort(error.code, encodable(error))
        except grpc.aio.BaseError:  # the caller has left while a reply was being written
            pass
        except Exception:
            log.exception("%s failed", name)
            await context.abort(grpc.StatusCode.INTERNAL, "the call failed; the service's log has the cause")
        finally:
            self._held -= size
            call.end()
            self._on_call(name, time.perf_counter() - started)


class _TokenGuard(grpc.aio.ServerInterceptor):
    """Every call but health needs `authorization: Bearer SECRET`."""

    def __init__(self, secret: str, on_refusal: Callable[[str], None]) -> None:
        self._secret, self._on_refusal = secret, on_refusal

    async def intercept_service(self, continuation: Any, call: Any) -> Any:
        known = bears(dict(call.invocation_metadata).get("authorization", ""), self._secret)
        if known or call.method.startswith(f"/{health.SERVICE_NAME}/"):
            return await continuation(call)
        return grpc.stream_stream_rpc_method_handler(self._deny)

    async def _deny(self, _requests: Any, context: grpc.aio.ServicerContext) -> None:
        self._on_refusal("unauthenticated")
        advice = "send the secret, as the header 'authorization: Bearer SECRET'"
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, advice)


def _credentials(settings: Settings) -> grpc.ServerCredentials:
    return grpc.ssl_server_credentials([(read_file(settings.tls_key), read_file(settings.tls_cert))])
