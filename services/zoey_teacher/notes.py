"""A small value that outlasts the teacher, in a private JSON file beside the warehouse's segments."""

from pathlib import Path

import msgspec

from zoey.errors import InputError
from zoey.store.atomic import Writer
from zoey.store.permissions import OWNER_ALONE


class Note[Value]:
    def __init__(self, path: Path, kind: type[Value], missing: Value) -> None:
        self._path = path
        try:
            self.value = msgspec.json.decode(path.read_bytes(), type=kind) if path.exists() else missing
        except (OSError, msgspec.MsgspecError) as error:
            raise InputError(f"cannot read {path} ({error}); restore it, or delete it") from None

    def write(self, value: Value) -> None:
        with Writer(self._path) as writer, writer.replacing(OWNER_ALONE) as file:
            file.write(msgspec.json.encode(value))
        self.value = value
