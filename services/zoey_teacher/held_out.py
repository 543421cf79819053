"""The text that is scored at checkpoints: the operator's, or else some replies of a live teacher. None is learnt."""

import heapq
import itertools
import threading
from pathlib import Path

from zoey.errors import InputError
from zoey.hashes import text_crc
from zoey.inputs.files import Files
from zoey.settings import Settings
from zoey.text.terminal import encodable
from zoey.wire.messages import HeldOut
from zoey_teacher.notes import Note

MOST = 1_000_000  # characters, which are scored in about a tenth of a second
_MOST_DOCUMENTS = 20_000
_EVERY = 4  # one in this many replies is held back, until there are enough
_NAME = ".held-back"


class HeldText:
    def __init__(self, settings: Settings, warehouse: Path) -> None:
        self._note, self._offered, self._turn = (
            Note(warehouse / _NAME, list[str], []),
            itertools.count(1),
            threading.Lock(),
        )
        self._wanted = 0 if settings.held_out else settings.hold_back
        texts = _sample(Files(*settings.held_out, **settings.reading())) if settings.held_out else self._note.value
        self.message = HeldOut(texts, bool(settings.held_out))

    @property
    def replies(self) -> list[str]:
        return self._note.value

    def takes(self, reply: str) -> bool:
        """Offer it a reply, from any thread. Says whether it is held back, and so must not be learnt."""
        with self._turn:
            texts = [*self._note.value, reply]
            if next(self._offered) % _EVERY or len(texts) > self._wanted or sum(map(len, texts)) > MOST:
                return False
            self._note.write(texts)
            self.message = HeldOut(texts, False)
            return True


def _sample(files: Files) -> list[str]:
    """All, or if that is too much, those with the least hashes. Of a document that alone is too long, its start."""
    chosen, length = list[tuple[int, int, str]](), 0
    for number, document in enumerate(files.all_documents()):
        text = ""
        for part in document.parts:
            text += part[: MOST - len(text)]
        heapq.heappush(chosen, (-text_crc(text), number, text))
        length += len(text)
        while length > MOST or len(chosen) > _MOST_DOCUMENTS:
            length -= len(heapq.heappop(chosen)[2])
    if not length:
        raise InputError("the held-out input holds no text; give some that is never learnt")
    return [encodable(text) for _, _, text in sorted(chosen, key=lambda each: each[1])]
