"""A teacher's reply as a record: its text, and its alternatives wherever both tokenizers start a token."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from zoey.inputs.warehouse import MOST_ALTERNATIVES, Record
from zoey.text.codec import Tokenizer

_FAINTEST = 0.001  # a probability below this changes no vote
_LOST = 64  # bytes in which to find the place again, after a token that normalising has changed
_END_MARK = re.compile(r"<\|(im_end|endoftext|eot_id|end_of_text)\|>|</s>")
_SPECIAL = re.compile(r"<\|.*\|>")


class Reply:
    """Takes a chat completion's streamed chunks."""

    def __init__(self) -> None:
        self.finished = False
        self._text = bytearray()
        self._choices: dict[int, list[tuple[str, float]]] = {}  # by the byte where the teacher's token starts
        self._inside_character = False

    def add(self, chunk: Any) -> None:
        for choice in (chunk.choices or [])[:1]:
            self.finished |= bool(choice.finish_reason)
            place = len(self._text)
            self._text += ((choice.delta and choice.delta.content) or "").encode(errors="replace")
            for token in (choice.logprobs and choice.logprobs.content) or []:
                spelt = (token.token or "").encode(errors="replace")
                if not self._text.startswith(spelt, place):  # a special token, which is not part of the text
                    break
                others = [(each.token, each.logprob) for each in token.top_logprobs or []]
                # A token that ends a character, or that a server made of several, has only its last part's choices.
                whole = not self._inside_character and (spelt.isascii() or token.token in dict(others))
                if spelt and whole and others:
                    self._choices[place] = [*({token.token: token.logprob} | dict(others)).items()]
                place, self._inside_character = place + len(spelt), not spelt

    def record(self, tokenizer: Tokenizer) -> Record:
        text = self._text.decode()
        ids, alternatives = tokenizer.encode(text), {}
        for index, start in self._starts([tokenizer.token_bytes[token] for token in ids]):
            masses: defaultdict[int, float] = defaultdict(float)
            for word, logprob in self._choices.get(start, ()):
                if word and "\ufffd" not in word and logprob is not None and logprob <= 1e-6:
                    agrees = self._text.startswith(word.encode(errors="replace"), start)
                    if (token := ids[index] if agrees else _first_token(tokenizer, word)) is not None:
                        masses[token] += math.exp(logprob)
            kept = [(token, round(min(mass, 1), 3)) for token, mass in masses.items()][:MOST_ALTERNATIVES]
            if kept := [each for each in kept if each[1] >= _FAINTEST]:
                alternatives[index] = kept
        return Record(text, alternatives=alternatives)

    def _starts(self, spellings: list[bytes]) -> Iterator[tuple[int, int]]:
        """The number and the first byte of each token that stands in the text as it is spelt, and then of the end."""
        place = 0
        for index, spelt in enumerate(spellings):
            if spelt and self._text.startswith(spelt, place):
                yield index, place
                place += len(spelt)
            elif (bare := spelt.strip()) and (found := self._text.find(bare, place, place + len(bare) + _LOST)) >= 0:
                place = found + len(bare)
        yield len(spellings), len(self._text)


@functools.lru_cache(1 << 16)
def _first_token(tokenizer: Tokenizer, word: str) -> int | None:
    if _END_MARK.fullmatch(word):
        return tokenizer.end
    if _SPECIAL.fullmatch(word):
        return None
    # Its tokenizer may put a space before a word that stands alone, so a token that is the very word comes first.
    spelt = word.encode(errors="replace")
    found = [*_by_spelling(tokenizer).get(spelt, ()), *tokenizer.encode(word)[:1]]
    return next((each for each in found if spelt.startswith(tokenizer.token_bytes[each] or b"\xff")), None)


@functools.lru_cache(1)
def _by_spelling(tokenizer: Tokenizer) -> dict[bytes, tuple[int]]:
    return {spelt: (token,) for token, spelt in enumerate(tokenizer.token_bytes)}
