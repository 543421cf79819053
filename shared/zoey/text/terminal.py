"""Text that stays text where it is shown."""

import unicodedata

_REORDERING = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str, keep: str = "") -> str:
    """The text with its control characters and stray surrogates, but for `keep`, as escapes."""
    present = set(text) - set(keep)
    unsafe = {c for c in present if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp")} | (present & _REORDERING)
    return text.translate({ord(c): c.encode("unicode_escape").decode() for c in unsafe})


def encodable(message: object) -> str:
    """A file's name can hold a lone surrogate, which msgpack and protobuf refuse."""
    return str(message).encode(errors="backslashreplace").decode()
