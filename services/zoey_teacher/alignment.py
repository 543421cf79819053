"""A teacher's reply as a record: its text, and its alternatives wherever both tokenizers start a token."""

import functools
import itertools
import math
import re
from collections import defaultdict
from typing import Any

from zoey.text.tokenizer import END_OF_TEXT, encode, token_bytes
from zoey.text.warehouse import MOST_ALTERNATIVES, Record

_FAINTEST = 0.001  # a probability below this changes no vote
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

    def record(self) -> Record:
        text, vocabulary = self._text.decode(), token_bytes()
        ids = encode(text).tolist()
        alternatives = {}
        for index, start in enumerate(itertools.accumulate((len(vocabulary[token]) for token in ids), initial=0)):
            masses: defaultdict[int, float] = defaultdict(float)
            for word, logprob in self._choices.get(start, ()):
                if word and "\ufffd" not in word and logprob is not None and logprob <= 1e-6:
                    agrees = self._text.startswith(word.encode(errors="replace"), start)
                    if (token := ids[index] if agrees else _first_token(word)) is not None:
                        masses[token] += math.exp(logprob)
            kept = [(token, round(min(mass, 1), 3)) for token, mass in masses.items()][:MOST_ALTERNATIVES]
            if kept := [each for each in kept if each[1] >= _FAINTEST]:
                alternatives[index] = kept
        return Record(text, alternatives=alternatives)


@functools.lru_cache(1 << 16)
def _first_token(word: str) -> int | None:
    if _END_MARK.fullmatch(word):
        return END_OF_TEXT
    return None if _SPECIAL.fullmatch(word) else int(encode(word)[0])
