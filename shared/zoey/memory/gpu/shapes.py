"""What the two ways of reducing on torch agree on."""

from typing import TypeAlias

import torch

from zoey.memory.items import ROWS

WIDTH = 1024  # centred trits, padded with zeros
TILE = 128  # rows
TILES = -(-ROWS // TILE)

# For each query, 32-bit: the top ids, their dots, the given tokens' dots and the bits of the log-sum-exp, so that one
# copy brings them back. Then the histograms, if they were asked for.
Reduced: TypeAlias = tuple[torch.Tensor, torch.Tensor | None]
