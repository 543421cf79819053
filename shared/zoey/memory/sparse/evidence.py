"""The rows in which the heads and the probe tell a mixer what they know about a token.

A prediction is two choices: the token's group, in the low eight lanes, and the token within its group, in the high
eight. A lane's WHOLE tallies all that followed its context in that choice, and its PART what of that was chosen. A
tally is a sum of counts, plus DISTINCT for each different thing that was counted.
"""

from zoey.native.lanes import HALF

WHOLE, PART = range(2)
DISTINCT = 1 << 19

# The inputs of each half's lanes. The lanes without one only select weights.
MAP_INPUTS = ("g1", "k2", "k3", "k4", "gg", "unigram", "", "", "k1", "k2", "k3", "k4", "", "unigram", "", "")
GG_LANE, UNIGRAM = 4, 5

PROBE_INPUTS = ("map", "probe0", "recent", "probe-group", "probe1", "probe2", "probe3", "probe5") * 2
MAP, PROBE0, RECENT, AFTER_GROUP, PROBE1, PROBE2, PROBE3, PROBE5 = range(HALF)
