"""Documents that a program hands over: strings or sequences of ids, in a list, an iterator or a column."""

import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from zoey.arrays import Tokens
from zoey.errors import InputError
from zoey.text.chunks import Chunk, Position, chunks, passages
from zoey.text.codec import PIECE, Tokenizer

_ARROW_ROWS = 1024  # turned into Python's objects at once


def refuse_unclear(documents: Any) -> None:
    """These can all be iterated, and none gives its documents."""
    kind = type(documents).__name__
    if isinstance(documents, str | bytes | bytearray | memoryview):
        raise InputError(f"a lone {kind} could be a path or a document; pass zoey.Files(path) or [text]")
    if isinstance(documents, Mapping):
        raise InputError("a mapping is not a list of documents; pass its texts")
    if hasattr(type(documents), "columns") or hasattr(type(documents), "column_names"):
        raise InputError(f"this {kind} is a table, and not a list of documents; pass its column, as in table['text']")
    if not isinstance(documents, Iterable) and not hasattr(documents, "__getitem__"):
        raise InputError(f"this {kind} is not a list of documents; pass zoey.Files(path) or [text]")


def check_all(documents: Iterable[Any], tokenizer: Tokenizer) -> None:
    """Find a bad document before any is learnt, if looking does not use them up."""
    if isinstance(documents, Collection) or hasattr(documents, "to_pylist"):
        for _ in checked(documents, tokenizer):
            pass


def checked(documents: Any, tokenizer: Tokenizer) -> Iterator[str | Tokens]:
    if hasattr(documents, "to_pylist") and hasattr(documents, "slice"):  # an Arrow column
        column, starts = documents, range(0, len(documents), _ARROW_ROWS)
        documents = itertools.chain.from_iterable(column.slice(start, _ARROW_ROWS).to_pylist() for start in starts)
    for index, document in enumerate(documents):
        yield document if type(document) is str else _checked(document, index, tokenizer)


def _checked(document: Any, index: int, tokenizer: Tokenizer) -> str | Tokens:
    value = document.as_py() if hasattr(document, "as_py") else document  # an Arrow scalar
    if isinstance(value, str):
        return value
    if isinstance(value, os.PathLike):
        raise InputError("a list of paths is not a list of documents; pass zoey.Files(*paths)")
    try:
        return tokenizer.checked(value)
    except InputError as error:
        cause = error if isinstance(value, Collection) and not isinstance(value, Mapping) else None
        raise InputError(
            f"the document at index {index} has type {type(value).__name__}, and is neither a str nor ids; "
            f"{cause or 'mend it, or leave it out'}"
        ) from None


def tokenized(documents: Iterable[str | Tokens], tokenizer: Tokenizer, threads: int) -> Iterator[Chunk]:
    run: Any
    for is_text, run in itertools.groupby(documents, lambda document: isinstance(document, str)):
        if is_text:
            yield from chunks(passages(([text] for text in run), Position(), tokenizer), tokenizer, threads)
        else:
            yield from (Chunk(Position(), tokens) for ids in run for tokens in _ended(ids, tokenizer.end))


def _ended(ids: Tokens, end: int) -> Iterator[Tokens]:
    for start in range(0, len(ids), PIECE):
        yield ids[start : start + PIECE]
    if not ids.size or ids[-1] != end:
        yield np.array([end], np.uint32)
