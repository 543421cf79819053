"""What a file holds that has not been learnt, found by reading it beside the fingerprints of what has."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from zoey.inputs.documents import Document
from zoey.resuming.fingerprint import HALF, WORD, Block, Fingerprint, check_of

type Spans = tuple[tuple[int, float], ...]  # of a file's characters, as a Position counts them
type Scan = Callable[[Callable[[Block], None]], Fingerprint]  # reads a file, and tells of its lines
ALL: Spans = ((0, math.inf),)


class Match(NamedTuple):
    text: Fingerprint | None = None  # the file's, if it has been read
    base: Fingerprint | None = None  # the learnt text that it is, or has come from
    spans: Spans = ALL  # what is left to learn


class Likeness(NamedTuple):
    """A learnt text with which a file shares lines, though it differs by more than one line and an ending."""

    text: Fingerprint
    share: float  # of its samples that the file has
    rest: Spans  # the file after as many lines as that text had


class _Start(NamedTuple):
    """The sums of a file's first lines, and where they end."""

    key: int
    check: int
    end: int


def compare(
    scan: Scan, known: Mapping[int, Fingerprint], earlier: Collection[Fingerprint] = ()
) -> tuple[Match, list[Likeness]]:
    """A file may be any `known` text with lines added. If that text is `earlier`, a line may be mended too."""
    wanted = np.fromiter((sample for old in earlier for sample in old.samples), np.uint32)
    counts = np.unique([old.lines + more for old in earlier for more in (-1, 0, 1)])
    found, starts = set[int](), {0: _Start(0, 0, 0)}
    base: Fingerprint | None = None
    cut = size = 0

    def look(block: Block) -> None:
        nonlocal base, cut, size
        sums, size = block.keys.cumsum() + np.uint64(block.key), int(block.ends[-1])
        if hits := known.keys() & (listed := sums.tolist()):
            line = max(line for line, key in enumerate(listed) if key in hits)
            base, cut = known[listed[line]], int(block.ends[line])
        if earlier:
            found.update(wanted[np.isin(wanted, block.keys.astype(np.uint32))].tolist())
            checks = check_of(block.keys).cumsum() + np.uint64(block.check % HALF)
            for count in counts[(counts > block.before) & (counts <= block.before + len(sums))].tolist():
                line = count - block.before - 1
                starts[count] = _Start(listed[line], int(checks[line]) % HALF, int(block.ends[line]))

    text = scan(look)
    if text.key in known:
        return Match(text, known[text.key], ()), []
    size = text.size if text.size < HALF - 1 else size  # the file may grow further while it is learnt

    def rest(start: int) -> Spans:
        return ((start, size),) if start < size else ()

    likenesses = []
    for old in earlier:
        share = len(old.samples & found) / max(len(old.samples), 1)
        if (share or old.head == text.head) and old.lines > (base.lines if base else 0):
            if mended := _one_edit(scan, old, starts):
                return Match(text, old, mended[0] + rest(mended[1])), []
            if share:
                likenesses.append(Likeness(old, share, rest(starts[old.lines].end) if old.lines in starts else ()))
    return Match(text, base, rest(cut) if base else ALL), likenesses


def _one_edit(scan: Scan, old: Fingerprint, starts: dict[int, _Start]) -> tuple[Spans, int] | None:
    """The line that was put in or replaced, or none if one was taken out; and where the old text now ends."""
    fewer, same, more = (starts.get(old.lines + change) for change in (-1, 0, 1))
    inserted = more and _check(more.key - old.key) == (more.check - old.check) % HALF
    if not inserted and fewer and _check(old.key - fewer.key) == (old.check - fewer.check) % HALF:
        return (), fewer.end
    if not (start := more if inserted else same):
        return None
    gained, checked = np.uint64((start.key - old.key) % WORD), np.uint32((start.check - old.check) % HALF)
    spans: list[tuple[int, float]] = []
    last_end = 0

    def look(block: Block) -> None:
        nonlocal last_end
        # If a line is the new one, the old one's key is its own less what the sum has gained. The checks must agree.
        # An inserted line takes the place of none, whose key and check are 0.
        agree = (check_of(block.keys) - check_of(block.keys - gained)).astype(np.uint32) == checked
        ends = [last_end, *block.ends.tolist()]
        spans.extend((ends[line], ends[line + 1]) for line in np.flatnonzero(agree & (block.ends <= start.end))[:1])
        last_end = ends[-1]

    scan(look)
    return ((spans[0],), start.end) if spans else None


def _check(key: int) -> int:
    return int(check_of(np.array([key % WORD], np.uint64))[0])


def select(documents: Iterable[Document], spans: Spans, shard: int) -> Iterator[Iterable[str]]:
    """A shard's documents, or what lies of each within the spans."""
    if spans == ALL:
        yield from (document.parts for document in documents if document.shard == shard)
        return
    position, first = 0, spans[0][0]

    def clipped(parts: Iterable[str]) -> Iterator[str]:
        nonlocal position
        for part in parts:
            start, position = position, position + len(part)
            for low, high in spans:
                if low <= position and start < high:
                    yield part[max(low - start, 0) : int(min(high, position)) - start]
        position += 1

    for document in documents:
        if type(parts := document.parts) is list and position + len(parts[0]) < first:
            position += len(parts[0]) + 1
            continue
        if type(parts) is list and any(low <= position and position + len(parts[0]) < high for low, high in spans):
            position += len(parts[0]) + 1
            yield from [parts] * (document.shard == shard)  # as it is, since a teacher's reply is more than its text
            continue
        pieces = clipped(parts)
        if document.shard == shard and (piece := next(pieces, None)) is not None:
            yield itertools.chain([piece], pieces)
        for _ in pieces:
            pass
