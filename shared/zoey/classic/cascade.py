"""Sequential readout. Nothing is sampled: the first sharp head gives the token, and a flat basin ends the text."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from zoey.arrays import I32, Tokens, Trits
from zoey.memory import Cleanup, DenseMap, next_token_probe
from zoey.text.continuation import Completion, Continuation
from zoey.vsa import pack

SHARP_ENERGY, SHARP_GAP = 70, 20
FLAT_TOKENS = 2  # a flat basin is put up with for this many tokens
CASCADE = ("k3", "skip4", "k2", "skip8", "k1", "surface")  # after the residual, and before the probe
# In energy, where the best random row has about 90.
LOOP_PENALTY, REPEAT_PENALTY = 60, 30
_RECENT = 16  # tokens, among which a token counts as a repeat


class Pick(NamedTuple):
    token: int | None  # None if every candidate is junk
    sharp: bool


def is_sharp(dots: I32) -> bool:
    return bool(dots[0] >= SHARP_ENERGY and dots[0] - dots[1] >= SHARP_GAP)


def pick_token(ids: I32, dots: I32, continuation: Continuation) -> Pick:
    """Choose among one query's best rows: the first if it is sharp and clean, or else the best after penalties."""
    clean = [token < continuation.tokenizer.size and continuation.is_clean(token) for token in ids.tolist()]
    if clean[0] and is_sharp(dots):
        return Pick(int(ids[0]), True)
    recent = continuation.history.tokens[-_RECENT:].tolist()
    penalised = {
        token: dot
        - LOOP_PENALTY * (continuation.repeats(token) or _cycles(continuation, token))
        - REPEAT_PENALTY * (token in recent)
        for token, dot, allowed in zip(ids.tolist(), dots.tolist(), clean, strict=True)
        if allowed
    }
    return Pick(max(penalised, key=penalised.__getitem__, default=None), False)


def complete(
    memory: DenseMap,
    last_try: Callable[[Tokens, Trits], Trits],
    cleanup: Cleanup,
    continuation: Continuation,
    max_tokens: int,
) -> Completion:
    """`last_try` runs the swarm on the history, with the residual as its target."""

    def picks(queries: Trits) -> list[Pick]:
        recall = cleanup(pack(queries))
        return [pick_token(recall.ids[row], recall.dots[row], continuation) for row in np.arange(len(queries))]

    while continuation.length < max_tokens:
        tried = []
        for query in _cascade(memory, continuation.history.tokens):
            tried += picks(query)
            if tried[-1].sharp:
                break
        token, ending = tried[-1 if tried[-1].sharp else 0].token, False
        if not tried[-1].sharp and (continuation.length >= FLAT_TOKENS or token is None):
            outputs = last_try(continuation.history.tokens, memory.residual(continuation.history.tokens)[0])
            token, ending = next((pick.token for pick in picks(outputs) if pick.sharp), None), True
        if token is None:
            return continuation.completion("flat")
        if token == memory.tokenizer.end:
            return continuation.completion("end_of_text")
        if _cycles(continuation, token):
            return continuation.completion("cycle")
        continuation.add(token)
        if "\n\n" in continuation.text:
            return continuation.completion("blank_line")
        if ending:
            return continuation.completion("flat")
    return continuation.completion("length")


def _cascade(memory: DenseMap, history: Tokens) -> Iterator[Trits]:
    yield memory.residual(history)
    yield from (memory.recall(head, history) for head in CASCADE if head in memory.active())
    yield next_token_probe(history, 1, memory.tokenizer)


def _cycles(continuation: Continuation, token: int) -> bool:
    """The completion itself would end in a 2- or 3-cycle."""
    return any(continuation.length + 1 >= 2 * period and continuation.cycles(token, period) for period in (2, 3))
