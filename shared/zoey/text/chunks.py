"""From documents to chunks of tokens, each of which knows its position in its source."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from zoey.arrays import Tokens
from zoey.parallel import ordered_map, until_failure
from zoey.text.codec import BOUNDARY, PIECE, Tokenizer


class Position(NamedTuple):
    """Where a source goes on: tokenize a file from a character on, and pass over some tokens."""

    file: int = 0
    character: int = 0  # counted through the file's documents, with one more at the end of each
    tokens: int = 0


class Passage(NamedTuple):
    """Pieces of one file's documents, with a BOUNDARY after each document that ends."""

    origin: Position
    text: str
    continues: bool  # it starts within a document


class Chunk(NamedTuple):
    origin: Position  # `origin.tokens` of these, and of the file's next chunks, were learnt before
    tokens: Tokens
    text: str | None = None  # the passage's, unless the ids were given

    def sizes(self, tokenizer: Tokenizer) -> list[int]:
        """The bytes of UTF-8 before each end of a document, and after the last. A tokenizer may drop some."""
        if self.text is not None:
            return [*map(len, self.text.encode(errors="surrogatepass").split(BOUNDARY.encode()))]
        starts = np.append(0, np.flatnonzero(self.tokens == tokenizer.end))  # an end has no bytes
        return np.add.reduceat(tokenizer.lengths.take(self.tokens), starts).tolist()

    def lost(self, tokenizer: Tokenizer) -> list[int] | None:
        """In the same stretches, the characters that the tokenizer could not spell, if there are any."""
        if self.text is None or tokenizer.unknown is None or tokenizer.unknown not in self.tokens:
            return None
        stretches = np.split(self.tokens, np.flatnonzero(self.tokens == tokenizer.end))
        return [*map(tokenizer.lost, self.text.split(BOUNDARY), stretches)]


def passages(documents: Iterable[Iterable[str]], origin: Position, tokenizer: Tokenizer) -> Iterator[Passage]:
    """One file's text from `origin` on, in lengths that suit the tokenizer."""
    held: list[str] = []
    end, continues = 0, False
    for document in documents:
        short = type(document) is list and len(document) == 1 and len(document[0]) <= PIECE
        for piece in (*document, BOUNDARY) if short else itertools.chain(tokenizer.pieces(document), [BOUNDARY]):
            start, end = end, end + (1 if piece is BOUNDARY else len(piece))
            if end > origin.character:
                held.append(piece if start >= origin.character else piece[origin.character - start :])
            if start < origin.character:  # passing over what was learnt
                continues = piece is not BOUNDARY
            if end - origin.character >= PIECE:
                yield Passage(origin, "".join(held), continues)
                held, origin, continues = [], Position(origin.file, end), piece is not BOUNDARY
    if held:
        yield Passage(origin, "".join(held), continues)


def chunks(texts: Iterable[Passage], tokenizer: Tokenizer, threads: int) -> Iterator[Chunk]:
    """Tokenize passages on other threads."""

    def tokenized(group: list[Passage]) -> list[Chunk]:
        parts = [tokens := tokenizer.encode_pieces("".join([each.text for each in group]), group[0].continues)]
        if len(group) > 1:
            documents = np.cumsum([each.text.count(BOUNDARY) for each in group[:-1]])
            parts = np.split(tokens, np.flatnonzero(tokens == tokenizer.end)[documents - 1] + 1)
        return [Chunk(each.origin, part, each.text) for each, part in zip(group, parts, strict=True)]

    return itertools.chain.from_iterable(ordered_map(tokenized, _gathered(texts), threads))


def _gathered(texts: Iterable[Passage]) -> Iterator[list[Passage]]:
    """Small files' passages together, since each call of the tokenizer has its cost."""
    group, length, failures = list[Passage](), 0, list[BaseException]()
    for passage in until_failure(texts, failures):
        if group and passage.continues:
            yield group
            group, length = [], 0
        group.append(passage)
        if (length := length + len(passage.text)) >= PIECE or not passage.text.endswith(BOUNDARY):
            yield group
            group, length = [], 0
    if group:
        yield group
    if failures:
        raise failures[0]
