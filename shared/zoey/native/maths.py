"""Quick approximations over lanes."""

import numpy as np

from zoey.native.jit import inline, u64
from zoey.native.lanes import Lanes, convert, view


@inline
def exp(x: Lanes) -> Lanes:
    """e^x within 1e-4, for x of up to 80 either way."""
    power = convert(x * (np.log2(np.e) * (1 << 23)), np.int32)  # of 2, with 23 bits of fraction
    f = convert(power & 0x7FFFFF, np.float32) * (1 / (1 << 23))
    series = ((f * 0.07802452 + 0.22606716) * f + 0.69583356) * f + 0.99992522
    return view(view(series, np.int32) + (power & ~0x7FFFFF), np.float32)


@inline
def log2(x: Lanes) -> Lanes:
    """Within 0.002."""
    raw = view(x, np.int32)
    m = view(raw & 0x7FFFFF | 0x3F800000, np.float32)
    return convert(raw >> 23, np.float32) + (((m * 0.15824871 - 1.051875) * m + 3.0478842) * m - 129.15428)


@inline
def roll(clock: int) -> int:
    """Sixty-four bits that follow from a number, of which the upper half is as good as random."""
    mixed = u64(clock) * u64(0x9E3779B97F4A7C15)
    return (mixed ^ mixed >> u64(32)) * u64(0xD6E8FEB86659FD93)
