"""The latest tokens of a document, for reading a model token by token."""

import struct
from collections.abc import Hashable

import numpy as np

from zoey.arrays import Tokens
from zoey.text.windows import HISTORY

_ID = struct.Struct("=I")
# In bytes. A step copies only the tail, which always has all that the heads and the swarm read.
_SHORTEST_TAIL, _LONGEST_TAIL = 136 * _ID.size, 384 * _ID.size
# A history is cut back to HISTORY only when it is this long, since after a cut a cursor has to count the tokens anew.
_LONGEST = (HISTORY + HISTORY // 2) * _ID.size


class History:
    """Its ids, of 32 bits each, are `start + tail`, and never change.

    Those that grow from it share its `start`, and pass on its `reader`, by which a model finds their cursor. Without a
    reader it gets the cursor of the thread that reads it.
    """

    __slots__ = ("reader", "start", "tail")

    def __init__(self, start: bytes = b"", tail: bytes = b"", reader: Hashable = None) -> None:
        if len(tail) > _LONGEST_TAIL:
            ids = start + tail
            ids = ids if len(ids) <= _LONGEST else ids[-HISTORY * _ID.size :]
            start, tail = ids[:-_SHORTEST_TAIL], ids[-_SHORTEST_TAIL:]
        self.start, self.tail, self.reader = start, tail, reader

    @classmethod
    def of(cls, tokens: Tokens, reader: Hashable = None) -> History:
        """`tokens` has no end-of-text."""
        return cls(b"", tokens[-HISTORY:].tobytes(), reader)

    @property
    def tokens(self) -> Tokens:
        """The last HISTORY of them, which are all that a model reads."""
        return np.frombuffer(self.last(HISTORY), np.uint32)

    def last(self, count: int) -> bytes:
        size = count * _ID.size
        return (self.tail if size <= len(self.tail) else self.start + self.tail)[-size:]

    def extended(self, tokens: Tokens) -> History:
        return History(self.start, self.tail + tokens[-HISTORY:].tobytes(), self.reader)

    def then(self, token: int) -> History:
        return History(self.start, self.tail + _ID.pack(token), self.reader)
