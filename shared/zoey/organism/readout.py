"""From next-token distributions to text. Nothing is sampled unless a temperature is given."""

import math
import re
from collections.abc import Callable

import numpy as np

from zoey.arrays import F64, Tokens
from zoey.errors import OptionError
from zoey.text.draft import Completion, Draft
from zoey.text.tokenizer import END_OF_TEXT, token_bytes

# Stop rules alone leave every question unanswered, since end-of-text or a newline is the likeliest thing after one.
OPENING = 12  # tokens in which a completion neither stops nor takes bare whitespace
FLAT = 0.02  # below this, the best probability says nothing
_LONGEST_CYCLE = 3


def complete(
    predict: Callable[[Tokens, bool], F64], draft: Draft, max_tokens: int, temperature: float, seed: int | None
) -> Completion:
    if not 0 <= temperature < math.inf:
        raise OptionError(f"temperature must be 0 or more, not {temperature}")
    random = np.random.default_rng(seed)
    while draft.length < max_tokens:
        scores, opening = predict(draft.history, True), draft.length < OPENING
        if not opening and scores.max() < FLAT:
            return draft.completion("flat")
        # The probe favours what was just written, which would then be written again. So it may not lift those tokens.
        used, uses = np.unique(draft.history[::-1][: draft.length], return_counts=True)
        scores[used] = np.minimum(scores[used], predict(draft.history, False)[used]) / (1 + uses)
        if temperature:  # the best of these scores is a sample from p^(1/T), also among any subset of the tokens
            scores = np.log(scores) + temperature * random.gumbel(size=len(scores))
        while not _allowed(draft, token := int(scores.argmax()), opening) and scores[token] > -math.inf:
            scores[token] = -math.inf
        if scores[token] == -math.inf:
            return draft.completion("flat")
        if token == END_OF_TEXT:
            return draft.completion("end_of_text")
        draft.add(token)
        if not opening and re.search(r"\n *\n\Z", draft.text):
            return draft.completion("blank_line")
    return draft.completion("length")


def _allowed(draft: Draft, token: int, opening: bool) -> bool:
    if not token_bytes()[token].strip():  # whitespace or end-of-text
        if opening:
            return False
        if token == END_OF_TEXT or token_bytes()[token] == b"\n":  # a second newline is no cycle: it ends the text
            return not draft.repeats(token) and draft.is_clean(token)
    cycles = any(draft.cycles(token, period) for period in range(1, _LONGEST_CYCLE + 1))
    return not cycles and not draft.repeats(token) and draft.is_clean(token)
