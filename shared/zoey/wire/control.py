"""A service's gRPC server: its own calls, health, reflection, the bearer token and TLS."""

import contextlib
import hmac
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from zoey.errors import OptionError, ZoeyError
from zoey.text.terminal import encodable
from zoey.v1 import control_pb2
from zoey.wire.addresses import address
from zoey.wire.secret import read_file
from zoey.wire.settings import Common

log = logging.getLogger("zoey")

MOST_TEXT_BYTES = 4 << 20
LIVENESS = "liveness"  # a health check under this name only shows that the process answers
_THREADS = 128
_MOST_LONG_CALLS = 64  # so that streams and waits always leave threads for health and status
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server shares a busy port, silently
    ("grpc.max_receive_message_length", 2 * MOST_TEXT_BYTES),
]
_long_calls = threading.BoundedSemaphore(_MOST_LONG_CALLS)


class CallError(Exception):
    """Ends a call with a status of its own. Any ZoeyError ends it with INVALID_ARGUMENT."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def checked_text(text: str) -> str:
    if len(text) > MOST_TEXT_BYTES // 4 and len(text.encode()) > MOST_TEXT_BYTES:
        raise OptionError(f"text may have {MOST_TEXT_BYTES:,} bytes; send it in parts, or use a file")
    return text


def bounded(request: Any, name: str, default: Any, least: float, most: float) -> Any:
    """An optional field of a request."""
    value = getattr(request, name) if request.HasField(name) else default
    if not least <= value <= most:
        raise OptionError(f"{name} must be from {least:,} to {most:,}, not {value}")
    return value


@contextlib.contextmanager
def long_call() -> Iterator[None]:
    if not _long_calls.acquire(blocking=False):
        raise CallError(
            grpc.StatusCode.RESOURCE_EXHAUSTED, f"{_MOST_LONG_CALLS} calls are already streaming or waiting"
        )
    try:
        yield
    finally:
        _long_calls.release()


class Control:
    """Serves the methods of `calls` that are named like the service's calls. Each takes a request and its context."""

    def __init__(
        self,
        name: str,
        calls: object,
        settings: Common,
        secret: str | None,
        on_refusal: Callable[[str], None],
        on_call: Callable[[str, float], None],
    ) -> None:
        service = control_pb2.DESCRIPTOR.services_by_name[name]
        self._names, self._on_refusal, self._on_call = ("", service.full_name), on_refusal, on_call
        self._health = health.HealthServicer()
        self._health.set(LIVENESS, health_pb2.HealthCheckResponse.SERVING)
        self.set_ready(False)

        guards = [_TokenGuard(secret, on_refusal)] if secret else []
        server = grpc.server(ThreadPoolExecutor(_THREADS), interceptors=guards, options=_OPTIONS)
        handlers = {method.name: self._handler(method, getattr(calls, method.name)) for method in service.methods}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
        reflection.enable_server_reflection([service.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server)

        if bool(settings.tls_cert) != bool(settings.tls_key):
            raise OptionError("TLS needs both --tls-cert and --tls-key")
        self._servers: list[grpc.Server] = []
        self._start(server, settings.host, settings.port, _credentials(settings) if settings.tls_cert else None)
        if settings.health_port or settings.tls_cert:
            probes = grpc.server(ThreadPoolExecutor(4), options=_OPTIONS)
            self._start(probes, settings.host, settings.health_port or settings.port + 100, None)

    def set_ready(self, ready: bool) -> None:
        states = health_pb2.HealthCheckResponse
        for name in self._names:
            self._health.set(name, states.SERVING if ready else states.NOT_SERVING)

    def stop(self) -> None:
        self._health.enter_graceful_shutdown()
        for stopped in [server.stop(grace=1) for server in self._servers]:
            stopped.wait()

    def _start(self, server: grpc.Server, host: str, port: int, credentials: grpc.ServerCredentials | None) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        try:
            where = address(host, port)
            server.add_secure_port(where, credentials) if credentials else server.add_insecure_port(where)
        except RuntimeError:
            also = ", or the certificate does not match its key" if credentials else ""
            raise OptionError(f"cannot listen on {where}: it is in use or not ours{also}; change --port") from None
        server.start()
        self._servers.append(server)

    def _handler(self, method: MethodDescriptor, function: Callable[[Any, Any], Any]) -> Any:
        parse = GetMessageClass(method.input_type).FromString

        def unary(data: bytes, context: grpc.ServicerContext) -> bytes:
            with self._answering(method.name, context):
                return function(parse(data), context).SerializeToString()

        def stream(data: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
            with self._answering(method.name, context), long_call():
                yield from (reply.SerializeToString() for reply in function(parse(data), context))

        if method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(stream)
        return grpc.unary_unary_rpc_method_handler(unary)

    @contextlib.contextmanager
    def _answering(self, name: str, context: grpc.ServicerContext) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        except (ZoeyError, DecodeError) as error:
            self._on_refusal("bad_argument")
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, encodable(error))
        except CallError as error:
            context.abort(error.code, encodable(error))
        except Exception:
            log.exception("%s failed", name)
            context.abort(grpc.StatusCode.INTERNAL, "the call failed; the service's log has the cause")
        finally:
            self._on_call(name, time.perf_counter() - started)


class _TokenGuard(grpc.ServerInterceptor):
    """Every call but health needs `authorization: Bearer SECRET`."""

    def __init__(self, secret: str, on_refusal: Callable[[str], None]) -> None:
        self._secret, self._on_refusal = secret.encode(), on_refusal

    def intercept_service(self, continuation: Any, call: Any) -> Any:
        scheme, _, token = dict(call.invocation_metadata).get("authorization", "").partition(" ")
        known = scheme.lower() == "bearer" and hmac.compare_digest(token.encode(errors="replace"), self._secret)
        if known or call.method.startswith(f"/{health.SERVICE_NAME}/"):
            return continuation(call)
        return grpc.stream_stream_rpc_method_handler(self._deny)

    def _deny(self, _requests: Any, context: grpc.ServicerContext) -> Any:
        self._on_refusal("unauthenticated")
        context.abort(grpc.StatusCode.UNAUTHENTICATED, "send the secret, as the header 'authorization: Bearer SECRET'")


def _credentials(settings: Common) -> grpc.ServerCredentials:
    return grpc.ssl_server_credentials([(read_file(settings.tls_key), read_file(settings.tls_cert))])
