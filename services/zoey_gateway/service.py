"""The gateway's server and its routes."""

import asyncio
import functools
import logging
import math
import mimetypes
import signal
import ssl
import sys
from pathlib import Path

import msgspec
from aiohttp import web

from zoey import defaults
from zoey.errors import OptionError
from zoey.settings import GATEWAY, Settings
from zoey.wire import process
from zoey.wire.addresses import address
from zoey.wire.calls import MOST_TEXT_BYTES
from zoey.wire.secret import service_secret
from zoey_gateway import completions
from zoey_gateway.callees import Callees
from zoey_gateway.guard import Guard, json_response

log = logging.getLogger("zoey")

_PAGE = Path(__file__).with_name("page")
_MODEL = {"id": completions.MODEL, "object": "model", "created": 0, "owned_by": "zoey"}


class _Scoring(msgspec.Struct, forbid_unknown_fields=True):
    text: str
    probe: bool = False
    by_token: bool = False
    model: str | None = None


async def serve(settings: Settings) -> None:
    guard, callees, port = (
        Guard(settings, service_secret(settings)),
        Callees(settings),
        settings.port or defaults.HTTP_PORT,
    )
    runner = web.AppRunner(_application(guard, callees), access_log=None, handler_cancellation=True, shutdown_timeout=2)
    await runner.setup()
    stopping = asyncio.Event()
    process.listen_for_stop(settings, stopping.set)
    # zoey up rewrites the settings file and sends SIGHUP when it has changed the number of decoders.
    asyncio.get_running_loop().add_signal_handler(
        signal.SIGHUP, lambda: callees.find_decoders(process.parse("gateway", GATEWAY, sys.argv[1:]))
    )
    try:
        await web.TCPSite(runner, settings.host, port, ssl_context=_tls(settings)).start()
    except OSError as error:
        raise OptionError(
            f"cannot listen on {address(settings.host, port)} ({error.strerror}); choose another"
        ) from None
    log.info("listening on %s", address(settings.host, port))
    await stopping.wait()
    await runner.cleanup()


def _application(guard: Guard, callees: Callees) -> web.Application:
    async def constant(body: bytes, kind: str | None, _: web.Request) -> web.Response:
        return web.Response(body=body, content_type=kind, charset="utf-8")

    async def status(_: web.Request) -> web.Response:
        return json_response(await callees.status())

    async def score(http: web.Request) -> web.Response:
        request = msgspec.json.decode(await http.read(), type=_Scoring)
        listing = 0 if request.by_token else None
        reply = await callees.ask_decoder("Score", text=request.text, probe=request.probe, logprobs=listing)
        result = {name: getattr(reply, name) for name in ("tokens", "perplexity", "tokens_seen")}
        result["bits_per_byte"] = reply.bits_per_byte if request.text else None
        if request.by_token:
            result["by_token"] = [{"text": each.text, "bits": -each.logprob / math.log(2)} for each in reply.by_token]
        return json_response(result)

    application = web.Application(middlewares=[guard.middleware], client_max_size=2 * MOST_TEXT_BYTES)
    application.on_response_prepare.append(guard.add_headers)
    fixed = {f"/{path.name}": (path.read_bytes(), mimetypes.guess_type(path)[0]) for path in _PAGE.iterdir()}
    fixed["/"], fixed["/health"] = fixed.pop("/index.html"), (b"ok\n", "text/plain")
    fixed["/v1/models"] = msgspec.json.encode({"object": "list", "data": [_MODEL]}), "application/json"
    fixed[f"/v1/models/{completions.MODEL}"] = msgspec.json.encode(_MODEL), "application/json"
    application.add_routes(
        [
            *(web.get(path, functools.partial(constant, *content)) for path, content in fixed.items()),
            web.get("/v1/status", status),
            web.post("/v1/completions", functools.partial(completions.complete, callees)),
            web.post("/v1/score", score),
        ]
    )
    return application


def _tls(settings: Settings) -> ssl.SSLContext | None:
    if not (settings.tls_cert or settings.tls_key):
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key)
    except OSError as error:
        raise OptionError(f"TLS needs a --tls-cert and its --tls-key: {error.strerror}") from None
    return context
