"""Labelled records. A label travels in front of its text, so a ledger that knows the text knows the label too."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from zoey.errors import OptionError
from zoey.inputs.documents import Document, Reader
from zoey.inputs.fields import ABSENT
from zoey.inputs.records import BadRecord

type Label = str | int | bool

LONGEST_TEXT = 60_000  # characters that a classifier reads; with its label, that is one line to a ledger
LONGEST_LABEL = 100
SEPARATOR = "\x1f"


def checked(value: Any) -> Label:
    """Raises BadRecord. A table with gaps has its whole numbers as floats."""
    if isinstance(value, list) and len(value) == 1:
        (value,) = value
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bool):
        return value
    if isinstance(value, int | float) and not value % 1 and abs(whole := int(value)) < 2**53:
        return whole
    if isinstance(value, str) and 0 < len(value := " ".join(value.split())) <= LONGEST_LABEL and value.isprintable():
        return value
    if value is None or value == "" or value != value:
        raise BadRecord("the record has no label; give it one, or leave it out")
    raise BadRecord(
        f"a label is one whole number, or a name of up to {LONGEST_LABEL} characters, and not {value!r:.40}"
    )


def name_of(label: Label) -> str:
    """By which labels are told apart, so that a table's "1" and "True" are JSON's 1 and true."""
    name = str(label).removesuffix(".0") if str(label).removesuffix(".0").removeprefix("-").isdecimal() else str(label)
    return name.lower() if name.lower() in ("true", "false") else name


def parted(labelled: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The labels' names and the texts, from one or more results of `Labels.with_text`."""
    names, _, texts = zip(*[each.partition(SEPARATOR) for each in labelled], strict=True)
    return names, texts


class Labels:
    """Finds the labels in a field, and keeps each as it first came, by its name."""

    def __init__(self, field: str | None) -> None:
        if field == "":
            raise OptionError("--label names the field that holds each record's label")
        self.field, self.found = field or "", dict[str, Label]()
        self._names: dict[tuple[type, Any], str] = {}

    def joined(self, reader: Reader) -> Iterator[Document]:
        for document in reader.documents():
            try:
                if (value := reader.value(document, self.field)) is ABSENT:
                    others = ", ".join(map(repr, list(reader.record(document))[:8]))
                    raise BadRecord(f"the record has no field {self.field!r} for its label; it has {others}")
                text = self.with_text(value, "".join(document.parts))
            except BadRecord as error:
                reader.bad(error, document.number, document.raw)
            else:
                yield replace(document, parts=[text])

    def with_text(self, value: Any, text: str) -> str:
        """Raises BadRecord."""
        if type(value) not in (str, int) or not (name := self._names.get((type(value), value))):
            self.found.setdefault(name := name_of(label := checked(value)), label)
            self._names[type(label), label] = name
        return f"{name}{SEPARATOR}{text[:LONGEST_TEXT]}"
