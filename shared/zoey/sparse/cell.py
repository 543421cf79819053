"""A cell is 32 bits: its context's tag, a value and a count, from the top bit down. 0 is an empty cell.

These functions are the only ones that know where the parts lie. They take numbers, arrays or lanes.
"""

from typing import Any, NamedTuple

import numpy as np

from zoey.native.jit import inline, jitable
from zoey.native.lanes import Lanes, view


class Format(NamedTuple):
    """The lowest bits of the tag and of the value."""

    tag_bit: int
    value_bit: int


TOKEN = Format(23, 7)  # the value is a token's code
GROUP = Format(18, 12)


@jitable
def encode(form: Format, tag: Any, value: Any, count: Any) -> Any:
    return tag << form.tag_bit | value << form.value_bit | count


@jitable
def tag_of(form: Format, cell: Any) -> Any:
    return cell >> form.tag_bit


@jitable
def value_of(form: Format, cell: Any) -> Any:
    return cell >> form.value_bit & (1 << form.tag_bit - form.value_bit) - 1


@jitable
def count_of(form: Format, cell: Any) -> Any:
    return cell & most_count(form)


@jitable
def expanded(count: Any, exact_bits: int) -> Any:
    """What a token's count stands for. It is a small float: exact up to 2 << exact_bits, and then in doubling steps."""
    return count - (step_bits(count, exact_bits) << exact_bits) << step_bits(count, exact_bits)


@jitable
def step_bits(count: Any, exact_bits: int) -> Any:
    """max((count >> exact_bits) - 1, 0), in a form that suits numbers, arrays and lanes."""
    return (count >> exact_bits) - ((count >> exact_bits) + 127 >> 7)


def packed(counts: Any, exact_bits: int) -> Any:
    """The inverse of `expanded`, with a fraction between two steps."""
    every = np.arange(most_count(TOKEN) + 1)
    return np.interp(counts, expanded(every, exact_bits), every)


@jitable
def key_of(form: Format, cell: Any) -> Any:
    """The cell without its count."""
    return cell & 0xFFFFFFFF - most_count(form)


@jitable
def context_of(form: Format, cell: Any) -> Any:
    """The cell without its value and its count."""
    return cell & (1 << 32) - (1 << form.tag_bit)


@jitable
def most_count(form: Format) -> int:
    return (1 << form.value_bit) - 1


@jitable
def most_tag(form: Format) -> int:
    return (1 << 32 - form.tag_bit) - 1


@inline
def within(line: Lanes, least: int, span: int) -> Lanes:
    """Which cells are from `least` up to `least + span`. One signed comparison does both."""
    return view(line + ((1 << 31) - least), np.int32) < span - (1 << 31)
