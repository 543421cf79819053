"""How a stored thing says what it is, so that a later release's is refused as such and not as damaged."""

import re
from typing import Annotated

import msgspec

from zoey.errors import NewerFormat

FORMAT = 2  # of a .zoey or a .json
TRINITY_MAGIC = b"TRN\x01"


_ZOEY = re.compile(
    rb'PK\x03\x04.{26}cells\.npy|\{"step":\d+,"tokens_seen":\d+,"best_score":[^,]+,"eval_best_acc"', re.DOTALL
)


def starts_a_model(head: bytes) -> bool:
    """Whether these are the first bytes of a model as Zoey or Trinity saves one, so that a mix-up can be named."""
    return bool(_ZOEY.match(head)) or head.startswith(TRINITY_MAGIC) or starts_a_classifier(head)


def starts_a_classifier(head: bytes) -> bool:
    return bool(re.match(rb"(?s)PK\x03\x04.{26}counts\.npy", head))


class _Versioned(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)] = 1  # the specification's checkpoints name none


def refuse_newer(name: object, json: bytes | str, known: int) -> None:
    """It reads `format` alone, since any other field may have changed."""
    if (found := msgspec.json.decode(json, type=_Versioned).format) > known:
        raise NewerFormat.of(name, found, known)
