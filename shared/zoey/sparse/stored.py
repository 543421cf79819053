"""The arrays that a map stores: their lengths and types, and what they hold in a new one."""

from typing import Any

import numpy as np

from zoey.arrays import U32, Arrays, aligned_zeros
from zoey.sparse import codes, mixer
from zoey.sparse.layout import Layout
from zoey.sparse.priors import GROUPS, Priors
from zoey.sparse.swarm.programs import AGENTS, FIRST_CANDIDATES, FOUNDERS
from zoey.sparse.unigram import count_of, groups_of, with_groups


def forms(layout: Layout, vocabulary: int) -> dict[str, tuple[int, str]]:
    result = {
        "cells": (layout.cells, "<u4"),
        "unigram": (vocabulary, "<u2"),
        "mixer": (mixer.weight_count(layout.lanes), "<i2"),
    }
    if codes.saved_codes(vocabulary):
        result["codes"] = codes.NO_CODE, "<u4"
    if layout.swarm_rows:
        result["rows"] = layout.swarm_rows * GROUPS, "<i2"
        result["programs"], result["worth"] = (4 * AGENTS, "<u2"), (2 * AGENTS, "<f4")
        result["wear"], result["placed"] = (mixer.row_count(layout.lanes), "<f4"), (-(-vocabulary // 8), "|u1")
    return result


def blank(layout: Layout, priors: Priors) -> Arrays:
    arrays = {name: aligned_zeros(*form) for name, form in forms(layout, len(priors.group)).items()}
    arrays["unigram"], arrays["mixer"] = with_groups(arrays["unigram"], priors.group), mixer.first_weights(layout.lanes)
    if "codes" in arrays:
        arrays["codes"] = allotted(arrays["unigram"], priors)
    if "programs" in arrays:
        arrays["programs"][:] = np.append(FOUNDERS, FIRST_CANDIDATES)
    return arrays


def allotted(entries: Any, priors: Priors) -> U32:
    """The listing of the codes of a map that has given none out."""
    return codes.allot(groups_of(entries), count_of(entries), priors.mass, np.zeros(len(entries), np.bool_))
