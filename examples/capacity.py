"""How many pairs can 1000 integers hold? Write random keys and tokens to a dense map, and read each key back."""

import numpy as np

from zoey import vsa
from zoey.memory import CpuCleanup, DenseMap

READS = 1024  # for each size, over as many maps as that takes


def recalled(pairs: int, random: np.random.Generator) -> float:
    """The share of keys whose own token comes first among all 50,263 rows."""
    keys = random.integers(0, 3, (pairs, vsa.DIMENSIONS), np.uint8)
    tokens = random.integers(50257, size=pairs)
    memory = DenseMap()
    memory.write(keys, vsa.encode_token(tokens))
    return float(np.mean(CpuCleanup()(vsa.pack(memory.read(keys)), top=1).ids[:, 0] == tokens))


if __name__ == "__main__":
    random = np.random.default_rng(0)
    print("| Pairs stored | Recalled first |\n| --- | --- |")
    for pairs in (2, 4, 8, 16, 32, 64, 128, 256):
        print(f"| {pairs} | {np.mean([recalled(pairs, random) for _ in range(READS // pairs)]):.1%} |")
