"""Check the GPU's cleanup against the CPU's, then time its top 8 and log-sum-exp beside plain torch."""

from collections.abc import Callable

import numpy as np
import torch
from measure import print_table, repeated, side_by_side

from zoey import vsa
from zoey.memory.backends import check
from zoey.memory.cleanup import TEMPERATURE
from zoey.memory.gpu.backend import TorchCleanup
from zoey.memory.items import item_vectors

TOP, CALLS, MEMORY = 8, 200, 512 << 20


def timed(job: Callable[[], object]) -> Callable[[], object]:
    """Calls in a row, then a wait for the card, so that launching them counts too."""

    calls = repeated(job, CALLS)
    return lambda: (calls(), torch.cuda.synchronize())


def row(cleanup: TorchCleanup, count: int) -> list[str]:
    trits = np.random.default_rng(0).integers(0, 3, (count, vsa.DIMENSIONS), np.uint8)
    packed, no_tokens = vsa.pack(trits), torch.empty((count, 0), dtype=torch.int32, device="cuda")
    ours = cleanup.to_device(packed)
    items, theirs = (torch.from_numpy(vsa.centered(each)).cuda().half() for each in (item_vectors(), trits))
    rows = len(items)
    aligned = torch.nn.functional.pad(items, (0, 0, 0, -rows % 128))  # cuBLAS is much faster on rows in round numbers

    def plain() -> object:
        dots = (theirs @ aligned.T)[:, :rows]
        return dots.topk(TOP), (dots / TEMPERATURE).logsumexp(1)

    jobs = lambda: cleanup.reduce(ours, TOP, no_tokens, False), plain, lambda: cleanup(packed, TOP)
    fused, peer, whole = (seconds / CALLS * 1000 for seconds in side_by_side(*map(timed, jobs)))
    return [str(count), f"{fused:.3f}", f"{peer:.3f}", f"{peer / fused:.1f}", f"{whole:.3f}"]


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no GPU")
    cleanup = TorchCleanup("cuda", MEMORY)
    check(cleanup, (5, 33, 130, 4096))
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}: the same integers as the CPU\n")
    header = ["Queries", "Zoey, ms", "torch, ms", "Ratio", "Zoey from and to the host, ms"]
    print_table(header, [row(cleanup, count) for count in (33, 4096)])


if __name__ == "__main__":
    main()
