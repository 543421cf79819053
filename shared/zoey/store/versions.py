"""How a stored thing says what it is, so that a later release's is refused as such and not as damaged."""

import msgspec

from zoey.errors import NewerFormat

TRINITY_MAGIC = b"TRN\x01"


class _Versioned(msgspec.Struct):
    format: int = 1  # the specification's checkpoints name none


def refuse_newer(name: object, json: bytes | str, known: int) -> None:
    """It reads `format` alone, since any other field may have changed."""
    if (found := msgspec.json.decode(json, type=_Versioned).format) > known:
        raise NewerFormat.of(name, found, known)
