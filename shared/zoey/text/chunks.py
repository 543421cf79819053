"""From documents to chunks of tokens, each of which knows its place in its source."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from zoey.arrays import Tokens
from zoey.parallel import ordered_map
from zoey.text import tokenizer, words
from zoey.text.tokenizer import BOUNDARY, PIECE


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
    return ordered_map(lambda batch: Chunk(batch[0], words.encode_piece(batch[1])), texts, threads)
