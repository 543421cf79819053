"""The same reduction from a matrix product, for a device without Triton. Sums of 1000 trits are exact in float32."""

import torch

from zoey.memory.cleanup import BINS, TEMPERATURE
from zoey.memory.gpu.shapes import ID_BITS, Reduced
from zoey.vsa import DIMENSIONS

ITEM_TYPE = torch.float32


def query_bytes(rows: int) -> int:
    """Of working memory."""
    return 32 * rows


def reduce(
    items: torch.Tensor, rows: int, queries: torch.Tensor, top: int, tokens: torch.Tensor, histogram: bool
) -> Reduced:
    exact = queries.float() @ items[:rows].T
    dots = exact.int()
    ids = (dots * (1 << ID_BITS) - torch.arange(rows, dtype=torch.int32, device=dots.device)).topk(top).indices
    log_sum_exp = (exact / TEMPERATURE).logsumexp(1, keepdim=True).view(torch.int32)
    found = torch.cat([ids.int(), dots.gather(1, ids), dots.gather(1, tokens.long()), log_sum_exp], 1)
    if not histogram:
        return found, None
    return found, dots.new_zeros(len(dots), BINS).scatter_add_(1, dots.long() + DIMENSIONS, torch.ones_like(dots))
