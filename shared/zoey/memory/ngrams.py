"""The in-window probe: the document's last bigrams and trigrams, unbound on the current tail."""

import numpy as np
from numpy.typing import ArrayLike

from zoey.arrays import I16, Tokens, Trits
from zoey.errors import OptionError
from zoey.memory.items import item_vectors
from zoey.native.jit import inline, kernel
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer
from zoey.vsa.algebra import DIMENSIONS, bind_add, plurality, vote

GRAMS = 256  # of each order
REACH = GRAMS + 3  # the tokens that they and the tail cover


def next_token_probe(tokens: ArrayLike, last: int = 1, tokenizer: Tokenizer = GPT2) -> Trits:
    """`(last, 1000)`: the probe after each of the `last` longest beginnings of `tokens`, the whole being the last.

    A bigram is `bind_add(a, b)` and a trigram `bind_add(a, b, c)`. Each is unbound on the last one or two tokens, and
    the results are bundled. With no n-grams yet, the probe is neutral. Those that end in the tail itself are left out:
    `bind_add` commutes, so they would only recall the token before it.
    """
    tokens = tail(tokenizer.checked(tokens), last, REACH)
    result = np.empty((last, DIMENSIONS), np.uint8)
    votes, scratch = np.zeros((2, 3, DIMENSIONS), np.int16), np.empty(DIMENSIONS, np.uint8)
    _probe(item_vectors(tokenizer), tokens, tokenizer.end, votes, scratch, result)
    return result


def tail(tokens: Tokens, last: int, reach: int) -> Tokens:
    """As much of `tokens` as its `last` longest beginnings need, if each needs its last `reach` tokens."""
    if not 1 <= last <= len(tokens) + 1:
        raise OptionError(f"{len(tokens)} tokens have 1 to {len(tokens) + 1} beginnings, not {last}")
    return tokens[-(reach + last - 1) :]


@kernel
def _probe(items: Trits, tokens: Tokens, end_of_text: int, votes: I16, scratch: Trits, result: Trits) -> None:
    """Tally the bound n-grams as they enter and leave. Unbinding a tally only renames its trits."""
    document = 0
    for end in range(len(tokens) + 1):
        if end and tokens[end - 1] == end_of_text:
            document = end
            votes.fill(0)
        for order in range(2):
            for stop, weight in ((end - 1, 1), (end - 1 - GRAMS, -1)):
                if stop - order - 2 >= document:
                    _bind_all(items, tokens[stop - order - 2 : stop], scratch)
                    vote(votes[order], scratch, weight)
        row = end - (len(tokens) + 1 - len(result))
        if row >= 0:
            last, both = items[tokens[end - 1] if end else 0], scratch
            _bind_all(items, tokens[max(end - 2, 0) : end], both)
            for i in range(DIMENSIONS):
                bigrams, trigrams = _unbound(votes[0], i, last[i]), _unbound(votes[1], i, both[i])
                result[row, i] = plurality(bigrams[0] + trigrams[0], bigrams[1] + trigrams[1], bigrams[2] + trigrams[2])


@inline
def _bind_all(items: Trits, tokens: Tokens, result: Trits) -> None:
    result.fill(0)
    for token in tokens:
        vector = items[token]
        for i in range(DIMENSIONS):
            result[i] = bind_add(result[i], vector[i])


@inline
def _unbound(votes: I16, i: int, key: int) -> tuple[int, int, int]:
    zeros, ones, twos = votes[0, i], votes[1, i], votes[2, i]
    return (zeros, ones, twos) if key == 0 else (ones, twos, zeros) if key == 1 else (twos, zeros, ones)
