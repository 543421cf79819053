"""The latest tokens of a document, for reading a model token by token."""

import struct
from collections.abc import Hashable

import numpy as np

from zoey.arrays import Tokens
from zoey.text.windows import HISTORY

_ID = struct.Struct("=I")
# It is cut back to HISTORY only when it is this long, since after a cut a cursor has to count the tokens anew.
_LONGEST = (HISTORY + HISTORY // 4) * _ID.size


class History:
    """Its ids never change. Those that grow from it pass on its `reader`, by which a model finds their cursor.

    Without a reader it gets the cursor of the thread that reads it.
    """

    __slots__ = ("ids", "reader")

    def __init__(self, ids: bytes = b"", reader: Hashable = None) -> None:
        self.ids = ids if len(ids) <= _LONGEST else ids[-HISTORY * _ID.size :]  # 32 bits each
        self.reader = reader

    @classmethod
    def of(cls, tokens: Tokens, reader: Hashable = None) -> "History":
        """`tokens` has no end-of-text."""
        return cls(tokens[-HISTORY:].tobytes(), reader)

    @property
    def tokens(self) -> Tokens:
        """The last HISTORY of them, which are all that a model reads."""
        return np.frombuffer(self.ids, np.uint32)[-HISTORY:]

    def last(self, count: int) -> bytes:
        return self.ids[-count * _ID.size :]

    def then(self, token: int) -> "History":
        return History(self.ids + _ID.pack(token), self.reader)
