"""Windows into messages, and back again with every check that a kernel relies on."""

import numpy as np

from zoey.arrays import Tokens
from zoey.text.chunks import Position
from zoey.text.codec import Tokenizer
from zoey.text.soft import NONE, Soft
from zoey.text.windows import WINDOW, Alternative, Window
from zoey.wire.messages import SOFT, PackedWindow, Refused


def pack_window(window: Window) -> PackedWindow:
    tokens, burst = window.tokens.tobytes(), window.burst.tobytes()
    soft = np.empty(len(window.soft.places), SOFT)
    soft["place"], soft["token"], soft["probability"] = window.soft
    return PackedWindow(
        tokens, window.start, burst, window.edge, window.following, list(window.alternatives), soft.tobytes()
    )


def unpack_window(packed: PackedWindow, tokenizer: Tokenizer) -> Window:
    tokens, alternatives = _tokens(packed.tokens, tokenizer), tuple(Alternative(*each) for each in packed.alternatives)
    if not (0 < len(tokens) - packed.start <= WINDOW and packed.start <= packed.edge <= len(tokens)):
        raise Refused("garbage", "a window's start or edge lies outside it")
    if any(each.token >= tokenizer.size for each in alternatives):
        raise Refused("garbage", f"an alternative is not an id of {tokenizer.id}")
    following = Position(*packed.following) if packed.following else None
    return Window(
        tokens,
        packed.start,
        _tokens(packed.burst, tokenizer),
        packed.edge,
        following,
        alternatives,
        _soft(packed, len(tokens), tokenizer),
    )


def _soft(packed: PackedWindow, end: int, tokenizer: Tokenizer) -> Soft:
    if not packed.soft:
        return NONE
    items = np.frombuffer(packed.soft, SOFT, len(packed.soft) // SOFT.itemsize)
    soft = Soft(items["place"].astype(np.int64), items["token"].copy(), items["probability"].copy())
    in_order = items.nbytes == len(packed.soft) and (np.diff([packed.start, *soft.places, end - 1]) >= 0).all()
    if not (in_order and soft.tokens.max() < tokenizer.size and (abs(soft.probabilities - 0.5) <= 0.5).all()):
        raise Refused("garbage", "a window's soft targets are not probabilities of ids at its places")
    return soft


def _tokens(data: bytes, tokenizer: Tokenizer) -> Tokens:
    if len(data) % 4 or (tokens := np.frombuffer(bytearray(data), "<u4")).max() >= tokenizer.size:
        raise Refused("garbage", f"a window's tokens are not ids of {tokenizer.id}")
    return tokens
