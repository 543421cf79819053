"""Who may call the gateway, and the form of its errors.

A web page on another site can send requests to loopback, and can even read the answers if its own name is made to lead
there. So the name that a request was sent to must be known, and so must the site that it comes from.
"""

import ipaddress
from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from zoey.errors import ServiceError
from zoey.settings import Settings
from zoey.wire.secret import bears

_STATUSES = {"INVALID_ARGUMENT": 400, "RESOURCE_EXHAUSTED": 429, "UNAVAILABLE": 503, "DEADLINE_EXCEEDED": 504}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Vary": "Origin",
}


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @classmethod
    def of(cls, error: ServiceError) -> Refusal:
        status = _STATUSES.get(error.code, 502)
        return cls(status, str(error).partition(": ")[2] if status < 500 else str(error))

    def body(self) -> dict[str, object]:
        """As OpenAI's clients expect it."""
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(self), "type": kind, "param": None, "code": None}}


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


class Guard:
    def __init__(self, settings: Settings, secret: str | None) -> None:
        self._secret = secret
        self._hosts = {name.lower() for name in ("localhost", settings.host, *settings.allow_host)}
        self._origins = {origin.lower().rstrip("/") for origin in settings.allow_origin}

    @web.middleware
    async def middleware(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        try:
            self._check(request)
            return web.Response(status=204) if request.method == "OPTIONS" else await handler(request)
        except web.HTTPException as error:
            refusal = Refusal(error.status, f"{error.reason}: Zoey serves /v1/completions, /v1/score and /v1/models")
            refusal = Refusal(error.status, error.text or "") if error.status == 413 else refusal
        except msgspec.MsgspecError as error:
            refusal = Refusal(400, f"the request is not the JSON that was expected: {error}")
        except ServiceError as error:
            refusal = Refusal.of(error)
        except Refusal as error:
            refusal = error
        return json_response(refusal.body(), refusal.status)

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)
        if (origin := request.headers.get("Origin", "").lower()) in self._origins:
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Allow-Headers"] = request.headers.get("Access-Control-Request-Headers", "")

    def _check(self, request: web.Request) -> None:
        host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin", "").lower()
        name = host.partition("]")[0].removeprefix("[") if host.startswith("[") else host.partition(":")[0]
        if name not in self._hosts and not _is_address(name):
            raise Refusal(403, "this gateway does not go by that name; add it with --allow-host")
        if origin not in ("", f"http://{host}", f"https://{host}", *self._origins):
            raise Refusal(403, "that site may not call this gateway; add it with --allow-origin")
        is_open = not request.path.startswith("/v1/") or request.method == "OPTIONS"  # the page itself holds no text
        if self._secret and not is_open and not bears(request.headers.get("Authorization", ""), self._secret):
            raise Refusal(401, "send the secret as the API key, in the header 'Authorization: Bearer SECRET'")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
