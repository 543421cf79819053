"""The torch back end of cleanup."""

import importlib
import threading

import numpy as np
import torch
from numpy.typing import ArrayLike

from zoey.arrays import U8
from zoey.errors import OptionError
from zoey.memory.cleanup import BINS, Recall, checked
from zoey.memory.gpu.shapes import TILE, WIDTH, Reduced
from zoey.memory.items import item_vectors, row_count
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer
from zoey.vsa import DIMENSIONS, centered, unpack

_MOST_BATCH = 1 << 16  # queries; offsets stay within 32 bits
_HEADROOM = 2  # torch's allocator rounds up, and keeps freed blocks of other sizes


def can_fuse(device: str) -> bool:
    """Triton cannot compile a product of 8-bit integers for an NVIDIA card before Ampere, such as a T4."""
    return device.startswith("cuda") and bool(torch.version.hip or torch.cuda.get_device_capability(device) >= (8, 0))


class TorchCleanup:
    """It holds at most `memory` bytes on the device, so it can share a card with a teacher."""

    def __init__(self, device: str, memory: int, fused: bool | None = None, tokenizer: Tokenizer = GPT2) -> None:
        self.device, self._memory, self._turn = device, memory, threading.Lock()
        fused = can_fuse(device) if fused is None else fused
        self._way = importlib.import_module("zoey.memory.gpu.fused" if fused else "zoey.memory.gpu.plain")
        self._rows = row_count(tokenizer)
        items = np.zeros((-(-self._rows // TILE) * TILE, WIDTH), np.int8)
        items[: self._rows, :DIMENSIONS] = centered(item_vectors(tokenizer))
        self._room = (memory - items.size * self._way.ITEM_TYPE.itemsize) // _HEADROOM
        if self._room < 8 << 20:
            raise OptionError(f"{memory >> 20} MiB cannot hold the item memory and a batch; raise --gpu-memory")
        self._items = torch.from_numpy(items).to(self._way.ITEM_TYPE).to(device)
        self._digits = torch.from_numpy(centered(unpack(np.arange(243, dtype=np.uint8)[:, None], 5))).to(device)

    def __call__(self, queries: U8, top: int = 8, tokens: ArrayLike = (), histogram: bool = False) -> Recall:
        wanted = checked(self._rows, queries, top, tokens)
        columns = 2 * top + wanted.shape[1] + 1
        each = self._way.query_bytes(self._rows) + 4 * WIDTH + 8 * columns + 4 * BINS * histogram
        batch = min(max(self._room // each, 1), _MOST_BATCH)
        found = np.empty((len(queries), columns), np.int32)
        counts = np.empty((len(queries), BINS), np.int32) if histogram else None
        with self._turn, torch.cuda.device(self.device if self.device.startswith("cuda") else -1):
            for start in range(0, len(queries), batch):
                part = slice(start, start + batch)
                rows, bins = self.reduce(self.to_device(queries[part]), top, self._send(wanted[part]), histogram)
                found[part] = rows.cpu().numpy()
                if counts is not None and bins is not None:
                    counts[part] = bins.cpu().numpy()
        ids, dots, given = np.split(found[:, :-1], [top, 2 * top], axis=1)
        return Recall(ids, dots, given, counts, None if histogram else found[:, -1].view(np.float32).astype(np.float64))

    def to_device(self, queries: U8) -> torch.Tensor:
        """Packed queries as rows of centred trits. They travel packed."""
        trits = self._digits[self._send(queries).int()].flatten(1)
        return torch.nn.functional.pad(trits, (0, WIDTH - DIMENSIONS))

    def reduce(self, queries: torch.Tensor, top: int, tokens: torch.Tensor, histogram: bool) -> Reduced:
        """The work on the device alone."""
        return self._way.reduce(self._items, self._rows, queries, top, tokens, histogram)

    def _send(self, array: ArrayLike) -> torch.Tensor:
        return torch.from_numpy(np.array(array)).to(self.device)
