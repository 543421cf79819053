"""Random and mutated programs on all three machines, then a few steps of both kinds of model.

test_machines.py runs this with numba's bounds checks on, and first makes sure that they are.
"""

from collections import Counter

import numpy as np

import zoey
from zoey.swarm import Swarm, brainfuck, dsl, malbolge

try:
    brainfuck.execute(brainfuck.parse("+"), np.zeros(5, np.uint16), np.zeros(1, np.uint8), np.zeros(1, np.uint8), 1)
except IndexError:
    pass
else:
    raise SystemExit("bounds checks are off")

random, stops = np.random.default_rng(0), Counter()
for _ in range(300):
    source = malbolge.assemble("".join(random.choice([*"i</*jpo"], random.integers(2, 300))))
    result = malbolge.run(source, random.bytes(20), 5000, 50)
    assert result.steps <= 5000
    stops["malbolge", result.stop] += 1

programs = [brainfuck.spawn(random), "+[]", "+[>+]", ""], [dsl.spawn(random), dsl.spawn(random), ""]
for _ in range(600):
    programs = [
        [language.mutate(each, random) for each in kind]
        for language, kind in zip((brainfuck, dsl), programs, strict=True)
    ]
    assert all(len(each) <= dsl.LONGEST for each in programs[1])
    assert Swarm(*programs).run(*random.integers(0, 3, (2, 1000), np.uint8)).max() <= 2
    stops.update(("brainfuck", brainfuck.run(each, random.bytes(9), most_output=1000).stop) for each in programs[0])

for size in ("256KiB", None):
    model = zoey.Organism(size)
    documents = [random.integers(50257, size=length) for length in (0, 1, 15, 17, 9000)] + [[5] * 5000]
    model.train(documents, threads=1)
    model.eval(documents[:4])
    for prompt in ("", "a b c"):
        model.generate(prompt, max_tokens=4)
print(sorted(stops))
