"""A teacher's reply in a model's tokens, with the teacher's alternatives at each."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec import Meta, Struct

from zoey.arrays import Tokens
from zoey.text.codec import PIECE, Tokenizer
from zoey.text.soft import MOST_ALTERNATIVES, Alternatives

LONGEST = 8 * PIECE  # characters of a reply, which is tokenized whole

_LOST = 64  # bytes in which to find the place again, after a token that is not spelt as it stands in the text
# A teacher's tokenizer counts as ours only if this share of its tokens have alternatives and start where ours do.
_AGREEMENT = 0.75
_END_MARK = re.compile(rb"<\|(im_end|endoftext|eot_id|end_of_text)\|>|</s>")
_SPECIAL = re.compile(rb"<\|.*\|>")
_UNKNOWN = "\ufffd".encode()  # how a part of a character is shown

_Bytes = list[Annotated[int, Meta(ge=0, le=255)]]


class Logprob(Struct, gc=False):
    """As chat completions give it."""

    token: str | None = None
    logprob: float | None = None
    bytes: _Bytes | None = None
    top_logprobs: list[Logprob] | None = None


class Reply(str):
    """A text that knows its teacher's tokens, in runs that each start at a byte."""

    runs: Sequence[tuple[int, Sequence[Logprob]]]

    @classmethod
    def of(cls, parts: Sequence[tuple[str, Sequence[Logprob]]]) -> Self:
        reply, runs, start = cls("".join(text for text, _ in parts)), [], 0
        for text, logprobs in parts:
            runs.append((start, logprobs))
            start += len(text.encode(errors="replace"))
        reply.runs = runs
        return reply


class _Step(NamedTuple):
    """One of the teacher's tokens."""

    spelt: bytes
    choices: dict[bytes, float]


def aligned(reply: Reply, ids: Tokens, tokenizer: Tokenizer) -> tuple[Tokens, Alternatives]:
    """The ids to learn in place of the text's own `ids`, and the alternatives by their places.

    A teacher with our tokenizer may have spelt a word in other tokens than the usual ones, and those are then learnt.
    With another tokenizer, alternatives are kept where both start a token at the same byte.
    """
    text, spellings = reply.encode(errors="replace"), tokenizer.token_bytes
    steps, starts = dict(_steps(reply, text)), dict(_starts(text, [spellings[token] for token in ids.tolist()]))
    is_own = not tokenizer.id.normalizes and _is_own(steps, starts, tokenizer)
    if is_own and (own := _own_ids(text, steps, tokenizer)):
        if [spellings[token] for token in own] != [spellings[token] for token in ids.tolist()]:
            ids = np.array(own, np.uint32)
        starts = dict(_starts(text, [spellings[token] for token in own]))
    alternatives, listed = {}, [*ids.tolist(), tokenizer.end]
    for start in steps.keys() & starts.keys():
        masses, sampled = defaultdict[int, float](float), listed[starts[start]]
        for word, probability in steps[start].choices.items():
            agrees = word == spellings[sampled] if is_own else text.startswith(word, start)
            if (token := sampled if agrees else _first_token(tokenizer, word)) is not None:
                masses[token] += probability
        if masses:
            alternatives[starts[start]] = [(token, min(mass, 1)) for token, mass in masses.items()][:MOST_ALTERNATIVES]
    return ids, alternatives


def _spelt(each: Logprob) -> bytes:
    return bytes(each.bytes) if each.bytes else (each.token or "").encode(errors="replace")


def _steps(reply: Reply, text: bytes) -> Iterator[tuple[int, _Step]]:
    """By the byte at which each starts."""
    is_inside = False  # a character, whose first token had no text
    for place, logprobs in reply.runs:
        is_lost = False
        for each in logprobs:
            spelt, others = _spelt(each), {_spelt(other): other.logprob for other in each.top_logprobs or ()}
            found = text.find(spelt, place, place + len(spelt) + _LOST * is_lost)
            if place == len(text) and _END_MARK.fullmatch(spelt):
                found = place
            if is_lost := found < 0:  # a special token, or a part of a character
                continue
            # A token that ends a character, or that a server made of several, has only its last part's choices.
            is_whole = not is_inside and (spelt.isascii() or spelt in others)
            chances = ({spelt: each.logprob} | others).items() if is_whole and others else ()
            choices = {word: math.exp(log) for word, log in chances if word and log is not None and log <= 1e-6}
            if spelt:
                yield found, _Step(spelt, {word: chance for word, chance in choices.items() if _UNKNOWN not in word})
            place, is_inside = found + len(spelt), not spelt


def _starts(text: bytes, spellings: list[bytes]) -> Iterator[tuple[int, int]]:
    """The first byte and the number of each token that stands in the text as it is spelt, and then of the end."""
    place = 0
    for index, spelt in enumerate(spellings):
        if spelt and text.startswith(spelt, place):
            yield place, index
            place += len(spelt)
        elif (bare := spelt.strip()) and (found := text.find(bare, place, place + len(bare) + _LOST)) >= 0:
            place = found + len(bare)
    yield len(text), len(spellings)


def _is_own(steps: dict[int, _Step], starts: dict[int, int], tokenizer: Tokenizer) -> bool:
    """Whether the teacher's tokenizer is this one. No server says so, but another soon shows a token that we lack."""
    unknown = {word for step in steps.values() for word in (step.spelt, *step.choices)} - _by_spelling(tokenizer).keys()
    is_known = all(_SPECIAL.fullmatch(word) or _END_MARK.fullmatch(word) for word in unknown)
    return is_known and sum(
        start in starts and len(step.choices) > 1 for start, step in steps.items()
    ) >= _AGREEMENT * len(steps)


def _own_ids(text: bytes, steps: dict[int, _Step], tokenizer: Tokenizer) -> list[int] | None:
    """The teacher's, with the usual ones for what it did not list; or None if they do not spell the text."""
    ids, place, known = list[int](), 0, _by_spelling(tokenizer)
    for start, (spelt, _) in [*sorted(steps.items()), (len(text), _Step(b"", {}))]:
        if place <= start and (spelt in known or start == len(text)):
            ids += tokenizer.encode(text[place:start].decode(errors="replace")) if place < start else ()
            ids += [known[spelt]] if start < len(text) else ()
            place = start + len(spelt)
    return ids if b"".join(tokenizer.token_bytes[token] for token in ids) == text else None


@functools.lru_cache(1 << 16)
def _first_token(tokenizer: Tokenizer, word: bytes) -> int | None:
    if _END_MARK.fullmatch(word):
        return tokenizer.end
    if _SPECIAL.fullmatch(word):
        return None
    # Its tokenizer may put a space before a word that stands alone, so a token that is the very word comes first.
    if word in (known := _by_spelling(tokenizer)):
        return known[word]
    first = tokenizer.encode(word.decode(errors="ignore"))[:1]
    return next((each for each in first if word.startswith(tokenizer.token_bytes[each] or b"\xff")), None)


@functools.lru_cache(1)
def _by_spelling(tokenizer: Tokenizer) -> dict[bytes, int]:
    return {spelt: token for token, spelt in enumerate(tokenizer.token_bytes) if spelt}
