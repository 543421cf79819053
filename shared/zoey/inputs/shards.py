"""Dealing work out to shards. Where a document or a file goes never depends on any other file."""

import re
from pathlib import PurePath

from zoey.hashes import text_crc
from zoey.inputs.compression import plain_name

MOST_SHARDS = 1 << 20
_OPENING = 4096  # characters of a file's first document that choose its shard
_NUMBER = re.compile("([0-9]{1,18})")


class Dealer:
    """Deals one file's documents to the shards in turn.

    The first goes to a shard that its own text chooses, so that small files spread out. Nothing else matters: not the
    file's name, nor what follows.
    """

    def __init__(self, shards: int, wanted: int | None) -> None:
        self.shards, self._wanted = shards, wanted
        self.shard = -1  # of the latest document
        self.taken = 0

    def takes(self, text: str) -> bool:
        """Deal the next document, and say whether it is wanted."""
        self.shard = (text_crc(text[:_OPENING].strip()) if self.shard < 0 else self.shard + 1) % self.shards
        self.taken += (taken := self._wanted is None or self.shard == self._wanted)
        return taken


def shard_of_file(name: PurePath, shards: int) -> int:
    """By its name alone. A hash would leave some shards idle; with a sum, names that count up take turns.

    A number adds its digits in base `shards`, so that names which count in thousands spread out too.

    >>> [shard_of_file(PurePath(f"part-{number:05}.jsonl"), 4) for number in range(8)]
    [0, 1, 2, 3, 1, 2, 3, 0]
    """
    pieces = _NUMBER.split(str(plain_name(name)))
    total = sum(map(ord, "".join(pieces[::2])))
    for number in map(int, pieces[1::2] if shards > 1 else ()):
        while number:
            number, digit = divmod(number, shards)
            total += digit
    return total % shards
