"""The recency ladder, by which the dense map and the context fold weigh a window's tokens."""

import numpy as np

from zoey.arrays import I32

LADDER = ((8, 80), (32, 24), (128, 12), (512, 4), (2048, 1))  # the last so many tokens have this weight
REACH = LADDER[-1][0]


def recency(count: int) -> I32:
    """The weights of the last `count` tokens, oldest first. Beyond the ladder they are 0."""
    weights = np.zeros(count, np.int32)
    for last, weight in reversed(LADDER):
        weights[-last:] = weight
    return weights
