"""Trit hypervectors: their algebra, the frozen encoders, and their packed forms."""

from zoey.vsa.algebra import (
    DIMENSIONS,
    bind,
    bind_add,
    bundle,
    centered,
    dot,
    rotate,
    similarity,
    sti_fold,
    unbind_add,
)
from zoey.vsa.encoders import encode_position, encode_role, encode_surface, encode_token
from zoey.vsa.packing import from_planes, pack, to_planes, unpack

__all__ = [
    "DIMENSIONS",
    "bind",
    "bind_add",
    "bundle",
    "centered",
    "dot",
    "encode_position",
    "encode_role",
    "encode_surface",
    "encode_token",
    "from_planes",
    "pack",
    "rotate",
    "similarity",
    "sti_fold",
    "to_planes",
    "unbind_add",
    "unpack",
]
