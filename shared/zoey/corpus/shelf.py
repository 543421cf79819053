"""The model for each record: always the same one, or the one that a field names, as in models/{lang}.zoey."""

import glob
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from zoey.errors import InputError, ModelError
from zoey.inputs.fields import ABSENT
from zoey.inputs.records import BadRecord
from zoey.models import Model, load

_PLACE = re.compile(r"(.*?)\{([^{}/]+)\}([^{}]*)", re.DOTALL)


class Shelf:
    """A record's value only chooses among the files that were there at the start, so it can lead to no other."""

    def __init__(self, name: str) -> None:
        place = None if "://" in name or Path(name).exists() else _PLACE.fullmatch(name)
        self.field, self.paths = "", {"": name}
        if place:
            before, self.field, after = place.groups()
            found = sorted(glob.glob(f"{glob.escape(before)}*{glob.escape(after)}"))  # noqa: PTH207 (it may be absolute)
            self.paths = {path[len(before) : len(path) - len(after)]: path for path in found}
        if not self.paths:
            raise ModelError(f"no file matches {name}; there must be a model for some values of {self.field!r}")
        self.models: dict[str, Model] = {key: load(path) for key, path in self.paths.items()}

    def key(self, value_of: Callable[[str], Any], place: str) -> str:
        """For a record that has these values."""
        try:
            value = value_of(self.field) if self.field else None
        except BadRecord as error:
            raise InputError(f"{place}: {error}") from None
        if value is ABSENT:
            raise InputError(f"{place} has no field {self.field!r}, by which to choose a model; check its name")
        return "" if value is None else str(value).strip()

    def identity(self) -> object:
        digests = {key: model.info().digest for key, model in self.models.items()}
        return [self.field, digests] if self.field else digests[""]
