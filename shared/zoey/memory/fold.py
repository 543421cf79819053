"""The context fold: a window of tokens as one query vector."""

import numpy as np
from numpy.typing import ArrayLike

from zoey.arrays import I16, I32, Tokens, Trits
from zoey.memory.items import item_vectors
from zoey.memory.ngrams import next_token_probe
from zoey.memory.recency import REACH, recency
from zoey.native.jit import kernel
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer
from zoey.vsa import DIMENSIONS, bind, bundle, encode_position, sti_fold
from zoey.vsa.algebra import plurality, vote

BAG_WEIGHT = 64
PROBE_WEIGHT = 256  # about the deviation of the ladder's own votes, so the probe shows without drowning them


def fold_tokens_at(tokens: ArrayLike, pos_base: int, tokenizer: Tokenizer = GPT2) -> Trits:
    """Bundle `bind(token, position)` by recency, the older tokens as one bag, and the in-window probe.

    `pos_base` is the first token's place in the endless stream.
    """
    tokens, items = tokenizer.checked(tokens), item_vectors(tokenizer)
    old, recent = tokens[:-REACH], tokens[-REACH:]
    extras = np.concatenate([[bundle(items[old])], next_token_probe(tokens, 1, tokenizer)])
    extra_weights = np.array([BAG_WEIGHT * (len(old) > 0), PROBE_WEIGHT], np.int32)
    positions = encode_position(np.arange(pos_base + len(old), pos_base + len(tokens), dtype=np.uint64))
    votes = np.zeros((3, DIMENSIONS), np.int16)  # all the weights come to 5760
    _fold(items, recent, positions, recency(len(recent)), extras, extra_weights, votes)
    return plurality(*votes)


def blend_ctx(context: Trits, swarm_hv: Trits) -> Trits:
    """Mix the swarm's memory into a context. The raw context votes too, or the fold's rotation would undo the probe."""
    return bundle([sti_fold(context, swarm_hv), context])


@kernel
def _fold(
    items: Trits, tokens: Tokens, positions: Trits, weights: I32, extras: Trits, extra_weights: I32, votes: I16
) -> None:
    for n in range(len(tokens)):
        vector, bound = items[tokens[n]], positions[n]
        for i in range(DIMENSIONS):
            bound[i] = bind(vector[i], bound[i])
        vote(votes, bound, weights[n])
    for n in range(len(extras)):
        vote(votes, extras[n], extra_weights[n])
