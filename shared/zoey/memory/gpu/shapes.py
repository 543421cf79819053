"""What the two ways of reducing on torch agree on."""

import torch

WIDTH = 1024  # centred trits, padded with zeros
TILE = 128  # rows
# A key is `(dot + 1001) << ID_BITS | LAST_ID - id`, so the greater key is the greater dot, or else the lower id.
ID_BITS = 20
LAST_ID = (1 << ID_BITS) - 1

# For each query, 32-bit: the top ids, their dots, the given tokens' dots and the bits of the log-sum-exp, so that one
# copy brings them back. Then the histograms, if they were asked for.
type Reduced = tuple[torch.Tensor, torch.Tensor | None]
