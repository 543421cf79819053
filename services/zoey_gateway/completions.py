"""OpenAI's `/v1/completions`, from a decoder's calls."""

import itertools
import math
import secrets
import time
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Annotated, Any

import msgspec
from aiohttp import web
from msgspec import Meta

from zoey.errors import ServiceError
from zoey_gateway.callees import Callees
from zoey_gateway.guard import Refusal, json_response

MODEL = "zoey"
MOST_CHOICES = 128  # prompts times n
_MAX_TOKENS = 16  # OpenAI's default
_LEAST_TOP_P = 1e-9  # stands for 0, and so leaves only the likeliest token

_Small = Annotated[int, Meta(ge=0, lt=1 << 31)]
Choice = dict[str, Any]


class _StreamOptions(msgspec.Struct):
    include_usage: bool | None = None


class Request(msgspec.Struct):
    """A field that is null or left out gets OpenAI's default. `model` is ignored, since there is only one."""

    prompt: str | list[Any] | None = None
    max_tokens: _Small | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop: str | list[str] | None = None
    logprobs: _Small | None = None
    echo: bool | None = None
    n: Annotated[int, Meta(ge=1)] | None = None
    seed: int | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    suffix: str | None = None
    best_of: int | None = None
    logit_bias: dict[str, float] | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None

    def prompts(self) -> list[str]:
        """One for each choice."""
        lacking = [
            name for name in ("suffix", "logit_bias", "frequency_penalty", "presence_penalty") if getattr(self, name)
        ]
        if lacking := lacking + ["best_of"] * ((self.best_of or 1) > (self.n or 1)):
            raise Refusal(400, f"Zoey has no {lacking[0]}; leave it out")
        prompts = self.prompt if isinstance(self.prompt, list) else [self.prompt or ""]
        if not prompts or not all(isinstance(each, str) for each in prompts):
            raise Refusal(400, "prompt must be a text or a list of texts, and not ids")
        if len(prompts) * (self.n or 1) > MOST_CHOICES:
            raise Refusal(400, f"prompts times n may come to {MOST_CHOICES}")
        return [prompt for prompt in prompts for _ in range(self.n or 1)]


async def complete(callees: Callees, http: web.Request) -> web.StreamResponse:
    request, usage = msgspec.json.decode(await http.read(), type=Request), Counter[str]()
    head = {
        "id": f"cmpl-{secrets.token_hex(12)}",
        "object": "text_completion",
        "created": int(time.time()),
        "model": MODEL,
    }
    async with aclosing(_pieces(callees, request, usage)) as pieces:
        if not request.stream:
            by_choice = itertools.groupby([piece async for piece in pieces], lambda piece: piece["index"])
            return json_response(head | {"choices": [_joined([*each]) for _, each in by_choice], "usage": usage})

        async def send(event: object) -> None:
            await response.write(b"data: " + msgspec.json.encode(event) + b"\n\n")

        first = await anext(pieces)  # so that a bad request still gets its own status
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):  # the caller has left
            await response.prepare(http)
            try:
                await send(head | {"choices": [first]})
                async for piece in pieces:
                    await send(head | {"choices": [piece]})
                if request.stream_options and request.stream_options.include_usage:
                    await send(head | {"choices": [], "usage": usage})
            except ServiceError as error:
                await send(Refusal.of(error).body())
            await response.write(b"data: [DONE]\n\n")
        return response


async def _pieces(callees: Callees, request: Request, usage: Counter[str]) -> AsyncGenerator[Choice]:
    """The pieces of each choice in turn, of which the last has the `finish_reason`. It adds the tokens to `usage`."""
    listing = request.logprobs is not None
    for index, prompt in enumerate(request.prompts()):
        offset, counts = len(prompt), (0, 0)
        if request.echo or request.max_tokens == 0:
            scored = await callees.ask_decoder("Score", text=prompt, probe=True, logprobs=request.logprobs)
            counts, finish = (scored.tokens - 1, 0), "length" if request.max_tokens == 0 else None
            text, tokens = (prompt, scored.by_token[:-1]) if request.echo else ("", [])
            yield _choice(index, text, _logprobs(tokens, 0) if listing else None, finish)
        if request.max_tokens != 0:
            async with aclosing(callees.decode("GenerateStream", **_generating(request, prompt, index))) as replies:
                async for reply in replies:
                    finish = {"": None, "length": "length"}.get(reply.stop_reason, "stop")
                    yield _choice(index, reply.text, _logprobs(reply.tokens, offset) if listing else None, finish)
                    offset += sum(len(token.text) for token in reply.tokens)
                    counts = reply.prompt_tokens, reply.completion_tokens
        asked = counts[0] * (index % (request.n or 1) == 0)  # a prompt counts once for its n choices
        usage.update(prompt_tokens=asked, completion_tokens=counts[1], total_tokens=asked + counts[1])


def _generating(request: Request, prompt: str, index: int) -> dict[str, object]:
    return {
        "text": prompt,
        "max_tokens": request.max_tokens or _MAX_TOKENS,
        "temperature": 1 if request.temperature is None else request.temperature,
        "top_p": _LEAST_TOP_P if request.top_p == 0 else request.top_p,
        "stop": [*filter(None, [request.stop] if isinstance(request.stop, str) else request.stop or ())],
        "logprobs": request.logprobs,
        "seed": None if request.seed is None else (request.seed + index % (request.n or 1)) % (1 << 64),
    }


def _choice(index: int, text: str, logprobs: dict[str, list[Any]] | None, finish: str | None) -> Choice:
    return {"index": index, "text": text, "logprobs": logprobs, "finish_reason": finish}


def _logprobs(tokens: Sequence[Any], offset: int) -> dict[str, list[Any]]:
    return {
        "tokens": [token.text for token in tokens],
        "token_logprobs": [token.logprob for token in tokens],
        "top_logprobs": [
            {each.token: math.log(each.probability) for each in token.likeliest} | {token.text: token.logprob}
            for token in tokens
        ],
        "text_offset": [*itertools.accumulate((len(token.text) for token in tokens), initial=offset)][:-1],
    }


def _joined(pieces: list[Choice]) -> Choice:
    logprobs = pieces[0]["logprobs"] and {
        name: [value for piece in pieces for value in piece["logprobs"][name]] for name in pieces[0]["logprobs"]
    }
    return _choice(
        pieces[0]["index"], "".join(piece["text"] for piece in pieces), logprobs, pieces[-1]["finish_reason"]
    )
