"""Learning a list of files once: its windows, less what the model has read, and what each adds to the ledger.

`zoey train` and a teacher both use it. It only reads the ledger, which may be a copy of a far trainer's.
"""

import contextlib
import functools
import itertools
import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zoey.hashes import text_crc
from zoey.inputs.documents import Document
from zoey.inputs.listing import Listing
from zoey.parallel import until_failure
from zoey.resuming.compare import ALL, Match, Spans, select
from zoey.resuming.fingerprint import WORD, Block, Fingerprint, Fingerprinter, head_of
from zoey.resuming.ledger import Begun, Change, Entry, Ledger, Listed, pack_entries
from zoey.resuming.survey import Survey, flat
from zoey.text.chunks import Chunk, Passage, Position, chunks, passages
from zoey.text.codec import BOUNDARY, Tokenizer
from zoey.text.windows import Window, windows

log = logging.getLogger("zoey")


class _Read(NamedTuple):
    """A file that has been read to its end, though its last tokens may not have been learnt yet."""

    number: int
    text: Fingerprint
    base: Fingerprint | None = None
    dealt: int = 0


@dataclass(slots=True)
class _Piece:
    """A passage of a file's text on its way to be learnt."""

    file: int
    begun: Begun  # the record of a stop within it, but for the tokens
    tokens: int = 0


class Resumer:
    """Raises InputError if the ledger cannot tell what is left, unless `if_unsure` is "learn" or "skip"."""

    def __init__(
        self, listing: Listing, ledger: Ledger, tokenizer: Tokenizer, passes: int | None = None, if_unsure: str = "stop"
    ) -> None:
        self._listing, self._passes, self._id = listing, passes, listing.identity(passes)
        self._survey = survey = Survey(listing, ledger, tokenizer, passes, if_unsure)
        self._tokenizer = tokenizer
        self._entries, self._heads = dict(ledger.places), survey.heads.copy()
        self._numbers = range(0) if survey.is_finished else range(survey.first, len(listing.paths) * (passes or 1))
        self.skipped = {n for n in range(len(listing.paths)) if survey.is_finished or not survey.spans(n)}
        self._copies: set[int] = set()  # files that turn out to repeat another of this list
        self._read: deque[_Read] = deque()
        self._pieces: deque[_Piece] = deque()
        self._keys: set[int] = set()  # of the finished files' texts
        self._ahead = {match.base.key for match in survey.matches.values() if match.base}
        self._total, self._ahead_total = 0, sum(self._ahead)
        self._failures: list[BaseException] = []
        self._outgrown: dict[int, Fingerprint] = {}
        # A file that was begun under another name takes its record along.
        moved = {
            old: (listing.places[number % len(listing.paths)], begun)
            for number, (old, begun) in survey.resumes.items()
            if old and old != listing.places[number % len(listing.paths)]
        }
        self._moves: dict[int, Begun | None] = {**dict.fromkeys(moved), **dict(moved.values())}
        self._open = {*ledger.begun, *self._moves}  # places under which the ledger may have such a record

    def announce(self, advice: str = "") -> None:
        listing, survey = self._listing, self._survey
        if self.skipped:
            log.warning("skipping %s: already learnt%s", listing.names(self.skipped), advice)
        if grown := [number for number, match in survey.matches.items() if match.spans and match.spans != ALL]:
            log.info("learning only the new lines of %s", listing.names(grown))
        if survey.resumes:
            log.info("resuming in %s", listing.paths[min(survey.resumes) % len(listing.paths)])

    def windows(self, threads: int) -> Iterator[Window]:
        tokenized: deque[_Piece] = deque()

        def counted(chunk: Chunk) -> Chunk:
            self._pieces.append(piece := tokenized.popleft())
            piece.tokens = len(chunk.tokens)
            return chunk

        tokenizer = self._tokenizer
        yield from windows(
            map(counted, chunks(self._passages(tokenized.append), tokenizer, threads, to_learn=True)), tokenizer.end
        )
        if self._failures:
            raise self._failures[0]

    def documents(self) -> Iterator[tuple[list[str], Position | None]]:
        """Instead of windows: batches of whole documents, each with where the list goes on, or None at its end."""
        held = ""
        for passage in self._passages(self._pieces.append):
            if held and not passage.continues:
                yield held.split(BOUNDARY)[:-1], passage.origin
                held = ""
            held += passage.text
        if held:
            yield held.split(BOUNDARY)[:-1], None
        if self._failures:
            raise self._failures[0]

    def advance(self, position: Position | None) -> Change:
        """What the ledger must be told once all before `position` is learnt. None stands for the end."""
        listing, change = self._listing, Change(begun=self._moves, unfinished=bool(position or self._failures))
        finished, self._moves = [], {}
        while self._read and (position is None or self._read[0].number < position.file):
            finished.append(self._read.popleft())
        if finished:
            self._record(finished, change)
        if listing.files.shard[1] > 1:
            change.dealt = (*listing.files.shard, sum(read.dealt for read in finished) % WORD)
        if listing.files.file_shard[1] > 1:
            change.file_shard = (*listing.files.file_shard, listing.files.all_files)
        if position and (begun := self._stop_at(position)):
            change.begun[place := listing.places[position.file % len(listing.paths)]] = begun
            if position.file in self._survey.format1.positions:
                change.signatures += self._survey.format1.signatures.pop(position.file, [])
            self._open.add(place)
        if position is None:
            change.outgrown = pack_entries([Entry(old) for key, old in self._outgrown.items() if key not in self._keys])
        if self._numbers and not listing.has_pipe:
            change.listed[self._id] = Listed(
                position.file if position else len(listing.paths), self._total, self._ahead_total % WORD
            )
            if self._passes and position is None:  # the same command will make its passes again
                change.listed = {self._id: None, listing.identity(None): change.listed[self._id]}
        return change

    def _record(self, finished: list[_Read], change: Change) -> None:
        listing, entries, overflowed = self._listing, list[Entry](), list[Entry]()
        for number, text, base, _ in finished:
            file = number % len(listing.paths)
            entry = Entry(text, listing.places[file], listing.stamps[file])
            if self._entries.get(entry.place) != entry:
                (overflowed if text.key in self._survey.overflowed else entries).append(entry)
                self._entries[entry.place] = entry
            if text.key not in self._keys:
                self._keys.add(text.key)
                self._total = (self._total + text.key) % WORD
            for key in self._ahead & {text.key, (base or text).key}:
                self._ahead.remove(key)
                self._ahead_total -= key
            if base and base.key != text.key:
                self._outgrown[base.key] = base
            if entry.place in self._open:
                self._open.remove(entry.place)
                change.begun[entry.place] = None
            change.signatures += self._survey.format1.signatures.pop(number, [])
        change.entries, change.overflowed = pack_entries(entries), pack_entries(overflowed)

    def _stop_at(self, position: Position) -> Begun | None:
        """The record of a stop within a file. None at a file's start, or in a pipe, which cannot be resumed."""
        pieces = self._pieces
        while pieces and (pieces[0].file, pieces[0].begun.character) < position[:2]:
            pieces.popleft()
        if (
            not (position.character or position.tokens)
            or not self._listing.places[position.file % len(self._listing.paths)]
        ):
            return None
        left, last = position.tokens, pieces[0]
        for piece in pieces:
            if left > 0 and piece.file == position.file:
                left, last = left - piece.tokens, piece
        return pieces[0].begun._replace(tokens=position.tokens, end=last.begun.end, end_crc=last.begun.end_crc)

    def _passages(self, on_piece: Callable[[_Piece], None]) -> Iterator[Passage]:
        listing, on_position = self._listing, self._listing.measuring(self.skipped, self._passes or 1)
        for number in self._numbers:
            match = self._survey.matches.get(number, Match())
            if match.text and not match.spans:
                self._read.append(_Read(number, match.text, match.base))
                continue
            source, progress = listing.paths[number % len(listing.paths)], functools.partial(on_position, number)
            with contextlib.closing(listing.files.documents(source, progress, every_shard=True)) as documents:
                yield from self._file_passages(number, self._survey.confirmed(number), documents, on_piece)
        if self._copies:
            log.warning("skipping %s: the same text as another input", listing.names(self._copies))

    def _file_passages(
        self, number: int, match: Match, documents: Iterator[Document], on_piece: Callable[[_Piece], None]
    ) -> Iterator[Passage]:
        survey, (shard, shards) = self._survey, self._listing.files.shard
        is_pipe = not self._listing.places[number % len(self._listing.paths)]
        head, documents = head_of(documents)
        # A file earlier in this list may have brought its text, or the start of it.
        if survey.heads[head] > self._heads[head] and not (is_pipe or self._passes or number in survey.resumes):
            again, _ = survey.compare(number)
            if again.base and again.base.key not in survey.before:
                match = match if again.spans and match.base and match.base.lines > again.base.lines else again
        if match.text and not match.spans:
            self._copies.add(number)
            self._read.append(_Read(number, match.text, match.base))
            return

        first = next(documents, None)
        dealing = _Dealing(match.spans, first.shard if first else 0, shards)
        printer = Fingerprinter(head, dealing.on_block if shards > 1 else None)
        _, stop = survey.resumes.get(number, (0, Begun(0, 0, 0, 0, 0, 0, 0)))
        stamp, crc = survey.stamp(number, match.spans), stop.crc
        documents = itertools.chain([first] if first else [], documents)
        if self._listing.is_one_pipe:  # it cannot be read again, so what came before a bad record is learnt first
            documents = until_failure(documents, self._failures)
        known = match.text if match.spans != ALL else None  # the spans end where that fingerprint does
        texts = select(documents if known and shards == 1 else printer.watching(documents), match.spans, shard)
        for passage in passages(texts, Position(number, stop.character, stop.tokens), self._tokenizer):
            origin, text = passage.origin, flat(passage.text)
            before, crc = crc, text_crc(text, crc)
            on_piece(_Piece(number, Begun(head, stamp, origin.character, 0, before, origin.character + len(text), crc)))
            yield passage
        whole = printer.fingerprint()
        if not is_pipe:
            survey.know(learnt := known or whole)
            self._read.append(_Read(number, learnt, match.base, dealing.total))


class _Dealing:
    """A sum over the lines that were dealt out to shards, and their turns. Shards fit together if theirs are equal."""

    def __init__(self, spans: Spans, first: int, shards: int) -> None:
        self._spans, self._first, self._shards = spans, first, shards
        self.total = 0

    def on_block(self, block: Block) -> None:
        for low, high in self._spans:
            turns = (np.arange(len(block.keys), dtype=np.uint64) + (block.before + self._first)) % self._shards
            self.total += int((block.keys * (2 * turns + 1))[(block.ends > low) & (block.ends <= high)].sum())
