"""Generated text, as both the sparse map and the classic organism build it, token by token."""

import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from zoey.arrays import Tokens
from zoey.text.codec import Tokenizer
from zoey.text.history import History
from zoey.text.windows import HISTORY

_WORDS_REACH = 512  # characters in which to find the last four words
_UNCLEAN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffd]")
StopReason = Literal["end_of_text", "blank_line", "flat", "cycle", "length", "stop"]


@dataclass(frozen=True)
class Completion:
    text: str  # without the prompt
    stop_reason: StopReason


class Continuation:
    """A completion as it grows, and the tests of whether a token may come next."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        prompt: Tokens,
        on_text: Callable[[str], object] | None = None,
        stop: Sequence[str] = (),
    ) -> None:
        self._stop, self.is_stopped = stop, False
        self.tokenizer, self._on_text, self._told = tokenizer, on_text, 0
        self._tokens: list[int] = prompt[-HISTORY:].tolist()
        self._gram = 4 * tokenizer.word_length  # tokens that may not come twice
        shifted = (self._tokens[skip:] for skip in range(self._gram))
        self._grams: set[tuple[int | str, ...]] = set(zip(*shifted, strict=False))
        self._unfinished = b""  # the first bytes of a character
        self.text, self.length, self.history = "", 0, History.of(prompt)

    def is_clean(self, token: int) -> bool:
        """It goes on as UTF-8, with no control character, and is no special token but end-of-text."""
        if not (self.tokenizer.token_bytes[token] or token == self.tokenizer.end):
            return False
        try:
            return not _UNCLEAN.search(self._decoded(token)[0])
        except UnicodeDecodeError:
            return False

    def repeats(self, token: int) -> bool:
        """It would repeat four words' worth of tokens, or four words that were wrapped or split another way."""
        if (*self._tokens[1 - self._gram :], token) in self._grams:
            return True
        added = self.tokenizer.token_bytes[token].decode(errors="ignore")
        words = tuple((self.text[-_WORDS_REACH:] + added).split()[-4:])
        return bool(added.strip()) and len(words) == 4 and words in self._grams

    def ends_in_space(self) -> bool:
        return not self._tokens or self.tokenizer.token_bytes[self._tokens[-1]][-1:].isspace()

    def cycles(self, token: int, period: int) -> bool:
        """With it, the last `period` tokens would stand twice in a row."""
        tail = [*self._tokens[1 - 2 * period :], token]
        return tail[:period] == tail[period:]

    def add(self, token: int) -> None:
        text, self._unfinished = self._decoded(token)
        self._tokens.append(token)
        self.history = self.history.then(token)
        self._grams.add(tuple(self._tokens[-self._gram :]))
        self.text, self.length = self.text + text, self.length + 1
        self._grams.add(tuple(self.text[-_WORDS_REACH:].split()[-4:]))
        fresh = self.text[self._told :]
        found = [place for stop in self._stop if (place := fresh.find(stop)) >= 0]
        self.is_stopped = bool(found)
        self._tell(fresh[: min(found)] if found else _before_any(fresh, self._stop))

    def _tell(self, fresh: str) -> None:
        self._told += len(fresh := fresh.rstrip())
        if fresh and self._on_text:
            self._on_text(fresh)

    def completion(self, stop_reason: StopReason) -> Completion:
        """Without whitespace at its end, which `on_text` was never told of."""
        if not self.is_stopped:
            self._tell(self.text[self._told :])
        return Completion(self.text[: self._told], stop_reason)

    def _decoded(self, token: int) -> tuple[str, bytes]:
        data = self._unfinished + self.tokenizer.token_bytes[token]
        text, used = codecs.utf_8_decode(data, "strict", False)
        return text, data[used:]


def _before_any(text: str, stops: Sequence[str]) -> str:
    """Without an end that may turn out to begin one of them."""
    begun = (place for place in range(len(text) * bool(stops)) if any(stop.startswith(text[place:]) for stop in stops))
    return text[: next(begun, None)]
