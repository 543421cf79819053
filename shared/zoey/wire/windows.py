"""Windows into messages, and back again with every check that a kernel relies on."""

import numpy as np

from zoey.arrays import Tokens
from zoey.text.chunks import Cursor
from zoey.text.tokenizer import VOCABULARY
from zoey.text.windows import WINDOW, Alternative, Window
from zoey.wire.messages import PackedWindow, Refused


def pack_window(window: Window) -> PackedWindow:
    tokens, burst = window.tokens.tobytes(), window.burst.tobytes()
    return PackedWindow(tokens, window.start, burst, window.edge, window.following, list(window.alternatives))


def unpack_window(packed: PackedWindow) -> Window:
    tokens, alternatives = _tokens(packed.tokens), tuple(Alternative(*each) for each in packed.alternatives)
    if not (0 < len(tokens) - packed.start <= WINDOW and packed.start <= packed.edge <= len(tokens)):
        raise Refused("garbage", "a window's start or edge lies outside it")
    if any(each.token >= VOCABULARY for each in alternatives):
        raise Refused("garbage", "an alternative is not a GPT-2 id")
    following = Cursor(*packed.following) if packed.following else None
    return Window(tokens, packed.start, _tokens(packed.burst), packed.edge, following, alternatives)


def _tokens(data: bytes) -> Tokens:
    if len(data) % 2 or (tokens := np.frombuffer(bytearray(data), "<u2")).max() >= VOCABULARY:
        raise Refused("garbage", "a window's tokens are not GPT-2 ids")
    return tokens
