"""The table in which the heads and the probe tell the mixer what they know about each token.

A token has three rows of one lane an input: how often it followed the input's context (HIT), how often anything did
(TOTAL), and how many different things did (DISTINCT).
"""

import numpy as np

from zoey.arrays import I32
from zoey.native.lanes import LANES

INPUTS = (
    *("k1", "k2", "k3", "k4", "g1", "gg", "unigram"),
    *("probe0", "probe1", "probe2", "probe3", "probe5", "recent", "group-probe0", "group-recent"),
)
K1, K2, K3, K4, G1, GG, UNIGRAM, PROBE0, PROBE1, PROBE2, PROBE3, PROBE5, RECENT, GROUP_PROBE0, GROUP_RECENT = range(15)
TOKEN_HEADS = 4
HEADS = 6

HIT, TOTAL, DISTINCT = range(3)


def blank(tokens: int) -> I32:
    return np.zeros((tokens, 3, LANES), np.int32)
