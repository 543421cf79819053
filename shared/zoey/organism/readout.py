"""From next-token distributions to text. Without a temperature, a prompt always gets the same completion."""

import math
import re
import zlib
from collections.abc import Callable

import numpy as np

from zoey.arrays import F64, I64
from zoey.errors import OptionError
from zoey.text.continuation import Completion, Continuation
from zoey.text.history import History
from zoey.text.windows import HISTORY

# Stop rules alone leave every question unanswered, since end-of-text or a newline is the likeliest thing after one.
OPENING = 12  # words' worth of tokens in which a completion neither stops nor takes more whitespace than a space
FLAT = 0.02  # below this, the best probability says nothing
_LONGEST_CYCLE = 3  # words
# After a full stop, the likeliest opening is the same whatever came before. So unless the model is sure, the prompt's
# hash chooses among the plausible tokens, until those choices are worth so many bits.
_VARIETY, _SURE, _PLAUSIBLE = 12.0, 0.5, 0.01
_SENTENCE_END = re.compile(r"[.!?\u3002\uff01\uff1f\u0964][\W_]*\Z")
_LAST_RESORT = 1000  # nats, so that a token beyond top_p is taken only if the rules allow none within it


def complete(
    predict: Callable[[History, bool], F64],
    continuation: Continuation,
    max_tokens: int,
    temperature: float,
    seed: int | None,
    top_p: float = 1,
    on_token: Callable[[int, F64, int], object] | None = None,
) -> Completion:
    """`on_token` hears each token that is taken, the model's own distribution there, and the characters before it."""
    if not 0 < top_p <= 1:
        raise OptionError(f"top_p must be above 0 and at most 1, not {top_p}")
    if not 0 <= temperature < math.inf:
        raise OptionError(f"temperature must be 0 or more, not {temperature}")
    random, word = np.random.default_rng(seed), continuation.tokenizer.word_length
    variety = _VARIETY if not temperature and _ends_sentence(continuation) else 0
    random = np.random.default_rng(zlib.crc32(continuation.history.last(HISTORY))) if variety else random
    while continuation.length < max_tokens:
        scores, opening = predict(continuation.history, True), continuation.length < OPENING * word
        if not opening and scores.max() < FLAT:
            return continuation.completion("flat")
        own = scores.copy() if on_token else scores
        # The probe favours what was just written, which would then be written again. So it may not lift those tokens.
        if word == 1:  # letters must come again
            used, uses = np.unique(continuation.history.tokens[::-1][: continuation.length], return_counts=True)
            scores[used] = np.minimum(scores[used], predict(continuation.history, False)[used]) / (1 + uses)
        if temperature:  # the best of these scores is a sample from p^(1/T), also among any subset of the tokens
            outside = _outside_nucleus(scores, temperature, top_p)
            scores = np.log(scores) + temperature * random.gumbel(size=len(scores))
            scores[outside] -= _LAST_RESORT * (1 + temperature)
        chances = scores
        if is_varied := variety > 0 and opening and scores.max() < _SURE:
            scores = np.log(scores) + random.gumbel(size=len(scores)) * (scores > _PLAUSIBLE * scores.max())
        while not _allowed(continuation, token := int(scores.argmax()), opening) and scores[token] > -math.inf:
            scores[token] = -math.inf
        if scores[token] == -math.inf:
            return continuation.completion("flat")
        if token == continuation.tokenizer.end:
            return continuation.completion("end_of_text")
        variety += math.log2(chances[token] / chances.sum()) if is_varied else 0
        if on_token:
            on_token(token, own, len(continuation.text))
        continuation.add(token)
        if continuation.is_stopped:
            return continuation.completion("stop")
        if not opening and re.search(r"\n *\n\Z", continuation.text):
            return continuation.completion("blank_line")
    return continuation.completion("length")


def _ends_sentence(continuation: Continuation) -> bool:
    return bool(_SENTENCE_END.search(continuation.tokenizer.decode(continuation.history.tokens[-8:])))


def _outside_nucleus(scores: F64, temperature: float, top_p: float) -> I64:
    if top_p == 1:
        return np.empty(0, np.int64)
    order = np.argsort(-scores)
    sums = np.cumsum((scores[order] / scores.max()) ** (1 / temperature))
    return order[np.searchsorted(sums, top_p * sums[-1]) + 1 :]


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
