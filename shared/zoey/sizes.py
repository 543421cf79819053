"""Sizes in bytes, as people write them."""

import re

from zoey.errors import OptionError

SMALLEST = 256 << 10
LARGEST = 4 << 30

_UNITS = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1024), ("ib", 1024), ("b", 1000))
}
SHORTEST_HALF_LIFE = 10_000  # tokens; a few windows


def parse_size(size: int | str, smallest: int = SMALLEST, largest: int = LARGEST) -> int:
    """A size in bytes, by default a model's.

    >>> parse_size("4MiB"), parse_size("1.5 MB")
    (4194304, 1500000)
    """
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ?([a-z]*)", str(size).strip().lower())
    if not match or match[2] not in _UNITS:
        raise OptionError(f"{size!r} is not a size; write one such as 512KiB, 4MiB or 1GiB")
    count = int(float(match[1]) * _UNITS[match[2]])
    if not smallest <= count <= largest:
        raise OptionError(
            f"size {size} is out of range; choose one from {format_size(smallest)} to {format_size(largest)}"
        )
    return count


def format_size(count: int) -> str:
    """The shortest exact form.

    >>> format_size(4194304), format_size(1500000)
    ('4MiB', '1500000B')
    """
    unit = next(unit for unit in ("TiB", "GiB", "MiB", "KiB", "B") if count % _UNITS[unit.lower()] == 0)
    return f"{count // _UNITS[unit.lower()]}{unit}"


def parse_half_life(tokens: int | str) -> int:
    """A number of tokens, as in 3000000, 3e6 or 3M. 0 stands for never."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?(?:e\d{1,2})?) *([kmbg]?)", str(tokens).strip().lower().replace("_", ""))
    count = round(float(match[1]) * 1000 ** " kmg".index(match[2].replace("b", "g") or " ")) if match else -1
    if count and not SHORTEST_HALF_LIFE <= count <= 10**15:
        raise OptionError(f"{tokens!r} is not a half-life; give {SHORTEST_HALF_LIFE:,} tokens or more, as in 3M")
    return count
