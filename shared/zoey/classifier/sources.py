"""Labelled texts in batches, from files that are learnt once or from a program's pairs."""

import copy
import itertools
import os
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from zoey.errors import InputError, OptionError
from zoey.inputs import given
from zoey.inputs.files import Files
from zoey.inputs.labels import LONGEST_TEXT, Label, Labels
from zoey.inputs.records import BadRecord
from zoey.text.codec import PIECE

type Examples = Files | os.PathLike[str] | Iterable[tuple[str, Label]]

_MOST_TEXTS = 512  # in a batch


def labelled_files(examples: Files | os.PathLike[str], field: str) -> Files:
    """Unless they name their labels' field, it is the one that the model last learnt from."""
    files = examples if isinstance(examples, Files) else Files(examples)
    if not files.labels:
        if not field:
            raise OptionError("name the field that holds the labels, with --label or Files(label=)")
        (files := copy.copy(files)).labels = Labels(field)
    return files


def labelled_pairs(pairs: Any, labels: Labels) -> Iterator[str]:
    given.refuse_unclear(pairs)

    def joined() -> Iterator[str]:
        for index, pair in enumerate(pairs):
            try:
                if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[0], str)):
                    raise BadRecord("it is not a text and its label; pass zip(texts, labels)")
                yield labels.with_text(pair[1], pair[0])
            except BadRecord as error:
                raise InputError(f"the example at index {index} cannot be used: {error}") from None

    for _ in joined() if isinstance(pairs, Collection) else ():  # so that a bad one is found before any is learnt
        pass
    return joined()


def start_of(parts: Iterable[str]) -> str:
    """As much of a text as a classifier reads."""
    if type(parts) is list and len(parts) == 1:
        return parts[0]
    text = ""
    for part in parts:
        text += part[: max(LONGEST_TEXT - len(text), 0)]
    return text


def batched(texts: Iterable[str]) -> Iterator[list[str]]:
    source = iter(texts)
    while True:
        batch, length = [], 0
        for text in itertools.islice(source, _MOST_TEXTS):
            batch.append(text)
            if (length := length + len(text)) > PIECE:
                break
        if not batch:
            return
        yield batch
