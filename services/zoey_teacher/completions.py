"""One streamed chat completion, and what its failures mean."""

import http.client
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

import msgspec

from zoey.errors import brief

_BUSY = {408, 429, 502, 503, 504}
_GENERATION_FAILED = 424  # as TGI reports it
_LONGEST_LINE = 1 << 20  # bytes
_ENDS = (b"data: [DONE]", b"data:[DONE]")


class Busy(Exception):
    """Overload or an outage: the same request will work later."""


class Failed(Exception):
    """The server broke off, perhaps because of this prompt."""


class Rejected(Exception):
    """This request can never succeed."""


def chunks(url: str, key: str, body: dict[str, Any], timeout: float) -> Iterator[Any]:
    """The stream's events. `timeout` runs from one to the next, since a stalled server may still send comments."""
    base, mark, query = url.partition("?")
    base = base.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")
    headers = {"Content-Type": "application/json", "Accept": "text/event-stream", "User-Agent": "zoey"}
    request = urllib.request.Request(f"{base}/v1/chat/completions{mark}{query}", msgspec.json.encode(body), headers)
    if key:
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    try:
        with urllib.request.urlopen(request, timeout=timeout) as response:
            deadline = time.monotonic() + timeout
            while (line := response.readline(_LONGEST_LINE)) and (data := line.strip()) not in _ENDS:
                if data.startswith(b"data:"):
                    yield _checked(msgspec.json.decode(data.removeprefix(b"data:").decode(errors="replace")))
                    deadline = time.monotonic() + timeout
                elif time.monotonic() > deadline:
                    raise TimeoutError
    except urllib.error.HTTPError as error:
        with error:
            raise _classified(error.code, f"HTTP {error.code}: {_message_of(error)}") from None
    except TimeoutError:
        raise Busy(f"no token came for {timeout:g} s") from None
    except urllib.error.URLError as error:
        raise Busy(f"cannot connect: {error.reason}") from None
    except ConnectionError as error:
        raise Busy(brief(error)) from None
    except (OSError, http.client.HTTPException, msgspec.MsgspecError, RecursionError) as error:
        raise Failed(brief(error)) from None


def _checked(event: Any) -> Any:
    """TGI answers 200, and sends even overload and a bad request as an event. Others name the status `code`."""
    if not (isinstance(event, dict) and (error := event.get("error"))):
        return event
    details = error if isinstance(error, dict) else {"message": error}
    status = details.get("http_status_code") or details.get("code")
    raise _classified(status if isinstance(status, int) else 500, f"the server says: {details.get('message')}")


def _message_of(error: urllib.error.HTTPError) -> object:
    try:
        said = msgspec.json.decode(error.read(_LONGEST_LINE))["error"]
        return said["message"] if isinstance(said, dict) else said
    except OSError, http.client.HTTPException, msgspec.MsgspecError, LookupError, TypeError:  # as from a proxy
        return error.reason


def _classified(status: int, message: str) -> Exception:
    return (Busy if status in _BUSY else Failed if status == _GENERATION_FAILED or status >= 500 else Rejected)(message)
