"""Short hashes, by which a model remembers what it has read without holding any name or path."""

import hashlib
import json
import os
import zlib
from typing import Annotated

from msgspec import Meta

Count = Annotated[int, Meta(ge=0)]


def short_hash(*values: object, data: bytes = b"") -> int:
    """64 bits of SHA-256, over the values as JSON and then the data."""
    return int.from_bytes(hashlib.sha256(json.dumps(values).encode() + data).digest()[:8])


def name_hash(name: str) -> int:
    """32 bits, and never 0, which stands for none."""
    return int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:4]) or 1


def text_crc(text: str, crc: int = 0) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"), crc)
