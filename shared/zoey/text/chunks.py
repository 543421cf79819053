"""From documents to chunks of tokens, each of which knows its place in its source."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from zoey.arrays import Tokens
from zoey.parallel import ordered_map, until_failure
from zoey.text import tokenizer, words
from zoey.text.tokenizer import BOUNDARY, END_OF_TEXT, PIECE


class Cursor(NamedTuple):
    """A place in a source: tokenize a file from a character on, and pass over some tokens."""

    file: int = 0
    character: int = 0  # counted through the file's documents, with one more at the end of each
    tokens: int = 0


class Chunk(NamedTuple):
    origin: Cursor  # `origin.tokens` of these, and of the file's next chunks, were learnt before
    tokens: Tokens


def batches(documents: Iterable[Iterable[str]], origin: Cursor) -> Iterator[tuple[Cursor, str]]:
    """One file's text from `origin` on, in pieces of a size that suits the tokenizer."""
    batch: list[str] = []
    position = 0
    for document in documents:
        short = type(document) is list and len(document) == 1 and len(document[0]) <= PIECE
        for piece in (*document, BOUNDARY) if short else _with_boundary(document):
            start, position = position, position + (1 if piece is BOUNDARY else len(piece))
            if position > origin.character:
                batch.append(piece if start >= origin.character else piece[origin.character - start :])
            if position - origin.character >= PIECE:
                yield origin, "".join(batch)
                batch, origin = [], Cursor(origin.file, position)
    if batch:
        yield origin, "".join(batch)


def _with_boundary(document: Iterable[str]) -> Iterator[str]:
    yield from tokenizer.pieces(document)
    yield BOUNDARY


def chunks(texts: Iterable[tuple[Cursor, str]], threads: int) -> Iterator[Chunk]:
    """Tokenize batches on other threads."""
    tokenizer.encode_piece("")  # or each thread would build the tokenizer
    return itertools.chain.from_iterable(ordered_map(_tokenized, _gathered(texts), threads))


def _gathered(texts: Iterable[tuple[Cursor, str]]) -> Iterator[list[tuple[Cursor, str]]]:
    """Small files' batches together, since each call of the tokenizer has its cost."""
    group, length, failures = list[tuple[Cursor, str]](), 0, list[BaseException]()
    for batch in until_failure(texts, failures):
        group.append(batch)
        if (length := length + len(batch[1])) >= PIECE or not batch[1].endswith(BOUNDARY):
            yield group
            group, length = [], 0
    if group:
        yield group
    if failures:
        raise failures[0]


def _tokenized(group: list[tuple[Cursor, str]]) -> list[Chunk]:
    tokens = words.encode_piece("".join([text for _, text in group]))
    if len(group) == 1:
        return [Chunk(group[0][0], tokens)]
    documents = np.cumsum([text.count(BOUNDARY) for _, text in group[:-1]])
    parts = np.split(tokens, np.flatnonzero(tokens == END_OF_TEXT)[documents - 1] + 1)
    return [Chunk(origin, part) for (origin, _), part in zip(group, parts, strict=True)]
