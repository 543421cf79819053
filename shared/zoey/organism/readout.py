"""From next-token distributions to text. Nothing is sampled unless a temperature is given."""

import math
import re
from collections.abc import Callable

import numpy as np

from zoey.arrays import F64
from zoey.errors import OptionError
from zoey.text.continuation import Completion, Continuation
from zoey.text.history import History

# Stop rules alone leave every question unanswered, since end-of-text or a newline is the likeliest thing after one.
OPENING = 12  # words' worth of tokens in which a completion neither stops nor takes more whitespace than a space
FLAT = 0.02  # below this, the best probability says nothing
_LONGEST_CYCLE = 3  # words


def complete(
    predict: Callable[[History, bool], F64],
    continuation: Continuation,
    max_tokens: int,
    temperature: float,
    seed: int | None,
) -> Completion:
    if not 0 <= temperature < math.inf:
        raise OptionError(f"temperature must be 0 or more, not {temperature}")
    random, word = np.random.default_rng(seed), continuation.tokenizer.word_length
    while continuation.length < max_tokens:
        scores, opening = predict(continuation.history, True), continuation.length < OPENING * word
        if not opening and scores.max() < FLAT:
            return continuation.completion("flat")
        # The probe favours what was just written, which would then be written again. So it may not lift those tokens.
        if word == 1:  # letters must come again
            used, uses = np.unique(continuation.history.tokens[::-1][: continuation.length], return_counts=True)
            scores[used] = np.minimum(scores[used], predict(continuation.history, False)[used]) / (1 + uses)
        if temperature:  # the best of these scores is a sample from p^(1/T), also among any subset of the tokens
            scores = np.log(scores) + temperature * random.gumbel(size=len(scores))
        while not _allowed(continuation, token := int(scores.argmax()), opening) and scores[token] > -math.inf:
            scores[token] = -math.inf
        if scores[token] == -math.inf:
            return continuation.completion("flat")
        if token == continuation.tokenizer.end:
            return continuation.completion("end_of_text")
        continuation.add(token)
        if not opening and re.search(r"\n *\n\Z", continuation.text):
            return continuation.completion("blank_line")
    return continuation.completion("length")


def _allowed(continuation: Continuation, token: int, opening: bool) -> bool:
    spelt = continuation.tokenizer.token_bytes[token]
    if not spelt.strip():  # whitespace, or a special token such as end-of-text
        if opening and (spelt != b" " or continuation.ends_in_space()):  # many vocabularies start a word with one
            return False
        if not spelt or spelt == b"\n":  # a second newline is no cycle: it ends the text
            return not continuation.repeats(token) and continuation.is_clean(token)
    word = continuation.tokenizer.word_length
    cycles = any(continuation.cycles(token, period) for period in range(word, _LONGEST_CYCLE * word + 1))
    return not cycles and not continuation.repeats(token) and continuation.is_clean(token)
