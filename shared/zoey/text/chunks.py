"""From documents to chunks of tokens, each of which knows its position in its source."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from zoey.arrays import Tokens
from zoey.parallel import ordered_map, until_failure
from zoey.text.alignment import Reply, aligned
from zoey.text.codec import BOUNDARY, PIECE, Tokenizer
from zoey.text.soft import NONE, Soft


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
    replies: Sequence[tuple[int, Reply]] = ()  # the documents that a teacher wrote, each after so many that have ended


class Chunk(NamedTuple):
    origin: Position  # `origin.tokens` of these, and of the file's next chunks, were learnt before
    tokens: Tokens
    text: str | None = None  # the passage's, unless the ids were given
    soft: Soft = NONE
    continues: bool = False  # the text starts within a document

    def sizes(self, tokenizer: Tokenizer) -> list[int]:
        """The bytes of UTF-8 before each end of a document, and after the last. A tokenizer may drop some."""
        if self.text is not None:
            read = tokenizer.as_read(self.text, self.continues)
            return [*map(len, read.encode(errors="surrogatepass").split(BOUNDARY.encode()))]
        starts = np.append(0, np.flatnonzero(self.tokens == tokenizer.end))  # an end has no bytes
        return np.add.reduceat(tokenizer.lengths.take(self.tokens), starts).tolist()

    def lost(self, tokenizer: Tokenizer) -> list[int] | None:
        """In the same stretches, the characters that the tokenizer could not spell, if there are any."""
        if self.text is None or tokenizer.unknown is None or tokenizer.unknown not in self.tokens:
            return None
        stretches = np.split(self.tokens, np.flatnonzero(self.tokens == tokenizer.end))
        return [*map(tokenizer.lost, self.text.split(BOUNDARY), stretches, strict=False)]


def passages(documents: Iterable[Iterable[str]], origin: Position, tokenizer: Tokenizer) -> Iterator[Passage]:
    """One file's text from `origin` on, in lengths that suit the tokenizer."""
    held: list[str] = []
    end, continues, replies = 0, False, list[tuple[int, Reply]]()
    for document in documents:
        short = (
            type(document) is list and len(document) == 1 and (len(document[0]) <= PIECE or type(document[0]) is Reply)
        )
        for piece in (*document, BOUNDARY) if short else itertools.chain(tokenizer.pieces(document), [BOUNDARY]):
            start, end = end, end + (1 if piece is BOUNDARY else len(piece))
            if end > origin.character:
                if type(piece) is Reply and start >= origin.character:
                    replies.append((held.count(BOUNDARY), piece))
                held.append(piece if start >= origin.character else piece[origin.character - start :])
            if start < origin.character:  # passing over what was learnt
                continues = piece is not BOUNDARY
            if end - origin.character >= PIECE and (piece is BOUNDARY or not short):
                yield Passage(origin, "".join(held), continues, replies)
                held, replies, origin, continues = [], [], Position(origin.file, end), piece is not BOUNDARY
    if held:
        yield Passage(origin, "".join(held), continues, replies)


def chunks(texts: Iterable[Passage], tokenizer: Tokenizer, threads: int, to_learn: bool = False) -> Iterator[Chunk]:
    """Tokenize passages on other threads. Only if they are `to_learn` do a teacher's alternatives come along."""

    def tokenized(group: list[Passage]) -> list[Chunk]:
        parts = [tokens := tokenizer.encode_pieces("".join([each.text for each in group]), group[0].continues)]
        if len(group) > 1:
            documents = np.cumsum([each.text.count(BOUNDARY) for each in group[:-1]])
            parts = np.split(tokens, np.flatnonzero(tokens == tokenizer.end)[documents - 1] + 1)
        return [
            _taught(each, part, tokenizer)
            if to_learn and each.replies
            else Chunk(each.origin, part, each.text, NONE, each.continues)
            for each, part in zip(group, parts, strict=True)
        ]

    return itertools.chain.from_iterable(ordered_map(tokenized, _gathered(texts), threads))


def _taught(passage: Passage, tokens: Tokens, tokenizer: Tokenizer) -> Chunk:
    documents, replies = np.split(tokens, np.flatnonzero(tokens == tokenizer.end) + 1), dict(passage.replies)
    alternatives, start = dict[int, Sequence[tuple[int, float]]](), 0
    for number, document in enumerate(documents):
        if number in replies:
            length = len(document) - (number < len(documents) - 1)  # the last has no end yet
            ids, its = aligned(replies[number], document[:length], tokenizer)
            documents[number] = document = np.append(ids, document[length:])
            alternatives |= {start + place: choices for place, choices in its.items()}
        start += len(document)
    return Chunk(passage.origin, np.concatenate(documents), passage.text, Soft.of(alternatives))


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
