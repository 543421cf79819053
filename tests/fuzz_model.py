"""Uses a model on texts of awkward lengths. Run under NUMBA_BOUNDSCHECK=1, it finds a kernel that leaves its arrays."""

import numpy as np

import zoey
from zoey.sparse.swarm.keys import RUN
from zoey.text.windows import WINDOW

LENGTHS = sorted({edge + off for edge in (2, 16, RUN, WINDOW, WINDOW + RUN) for off in (-1, 0, 1, 2)})

random, model = np.random.default_rng(0), zoey.Organism("256KiB")
for age in (0, 100, 300):  # windows; an older map learns by other paces
    model.train([random.integers(50_000, size=age * WINDOW + 1)])
    for length in LENGTHS:
        model.train([tokens := random.integers(50_000, size=length)])
        model.eval([tokens])
        model.eval([tokens], probe=False)
        drafter = model.drafter(tokens)
        drafter.accept(drafter.propose(tree=False).tokens)
        drafter.propose()
print(model.info().tokens_seen)
