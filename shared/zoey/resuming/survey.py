"""Holding a list of files against a ledger before anything is learnt, so that a doubt can still stop everything."""

import contextlib
import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable

from zoey.errors import InputError
from zoey.hashes import short_hash, text_crc
from zoey.inputs.listing import Listing
from zoey.inputs.paths import Input
from zoey.resuming.compare import ALL, Likeness, Match, Spans, compare, select
from zoey.resuming.fingerprint import HALF, WORD, Block, Fingerprint, Fingerprinter, head_of
from zoey.resuming.format1 import find_format1
from zoey.resuming.ledger import Begun, Ledger, Listed
from zoey.text.chunks import Position, passages
from zoey.text.codec import BOUNDARY, Tokenizer

_NEGLIGIBLE = 1e-4  # false alarms of a filter that is believed, if it holds both a file's text and its place
_EDITED = "it has been edited in more than one line since it was learnt"
_EDITED_BEFORE = "it has changed before the place where learning stopped"
_NO_ROOM = "the model has read more files than it has room to tell apart"
_OTHER_SHARD = "the model has learnt another shard of it"


class Survey:
    """Decides what is left of each file. `matches` has those that the ledger bears on; the others are new to it."""

    def __init__(
        self, listing: Listing, ledger: Ledger, tokenizer: Tokenizer, passes: int | None, if_unsure: str
    ) -> None:
        self._tokenizer = tokenizer
        self._listing, self._ledger, self._if_unsure = listing, ledger, if_unsure
        self.known = dict(ledger.texts)  # and those that the overflow gives back, and later those of this list
        self.heads = Counter(text.head for text in self.known.values())
        self.overflowed: set[int] = set()  # the keys of known texts that only the overflow holds
        self.matches: dict[int, Match] = {}
        # By a file's number: the place under which it was begun, and where it stopped.
        self.resumes: dict[int, tuple[int, Begun]] = {}
        self.format1 = find_format1(listing, ledger, passes)
        self._doubts: dict[int, str] = {}
        self._head = functools.cache(functools.partial(read_head, listing))

        listed = ledger.listed.get(listing.identity(passes))
        reached = listed.number if listed and (all(listing.stamps) or (passes and not listing.has_pipe)) else None
        self.first = (reached or self.format1.current) if passes else 0  # files are numbered on through the passes
        self.is_finished = not passes and reached == len(listing.paths)
        if passes:
            self._find_begun([self.first] if reached is not None or self.format1.positions else [])
        elif not self.is_finished:
            self._find_known(None if reached is None else listed)
            self._find_begun([number for number in sorted(listing.by_age) if self.spans(number)])
        self.before = set(self.known)  # the keys of what was learnt before this list
        if self._doubts and if_unsure == "stop":
            cause = self._doubts[min(self._doubts)]
            alike = [number for number, each in self._doubts.items() if each == cause]
            raise InputError(
                f"cannot tell how much of {listing.names(alike)} has been learnt: {cause}. Nothing was changed; "
                "add --if-unsure skip to take it as learnt, or --if-unsure learn to learn it whole"
            )

    def spans(self, number: int) -> Spans:
        return self.matches[number].spans if number in self.matches else ALL

    def know(self, text: Fingerprint) -> None:
        self.heads[text.head] += text.key not in self.known
        self.known[text.key] = text

    def compare(self, number: int, earlier: Collection[Fingerprint] = ()) -> tuple[Match, list[Likeness]]:
        return compare(functools.partial(self._scan, self._listing.paths[number]), self.known, earlier)

    def confirmed(self, number: int) -> Match:
        """A file's match when its turn comes, which may be hours later. By then a log may have been rotated."""
        match, source = self.matches.get(number, Match()), self._listing.paths[number % len(self._listing.paths)]
        if (match.spans != ALL or number in self.resumes) and source.has_changed():
            again = self.compare(number, [match.base])[0] if match.base else Match()
            same = again.base == match.base and [low for low, _ in again.spans] == [low for low, _ in match.spans]
            _, begun = self.resumes.get(number, (0, None))
            if not same or (begun and self._measured(number, begun) != begun):
                raise InputError(f"{source} has been rewritten since this run began; run the same command again")
        return match

    def stamp(self, number: int, spans: Spans) -> int:
        """Of what is to be learnt of a file."""
        stamp = self._listing.stamps[number % len(self._listing.paths)]
        return stamp if spans == ALL or not stamp else short_hash(stamp, spans) % HALF

    def _scan(
        self, source: Input, on_block: Callable[[Block], None] | None = None, most: float = math.inf
    ) -> Fingerprint:
        """A file's fingerprint, or that of its start if it has more characters than `most`."""
        with self._listing.looking(source) as documents:
            head, documents = head_of(documents)
            printer = Fingerprinter(head, on_block)
            for _ in itertools.chain.from_iterable(document.parts for document in printer.watching(documents)):
                if printer.size > most:
                    break
            return printer.fingerprint()

    def _find_known(self, listed: Listed | None) -> None:
        listing, ledger, reached = self._listing, self._ledger, listed.number if listed else 0
        for number in listing.by_age:
            entry = ledger.places.get(listing.places[number])
            if entry and entry.stamp and entry.stamp == listing.stamps[number]:
                self.matches[number] = Match(entry.text, entry.text, ())
            elif number in self.format1.finished and not entry:
                self.matches[number] = Match(text := self._scan(listing.paths[number]), None, ())
                self.know(text)
        for source in self.format1.shorter.values():
            self.know(self._scan(source))
        changed = [number for number in sorted(listing.by_age) if number not in self.matches]
        gone, suspects = self._consult_overflow(changed, reached) if ledger.overflow else ([], {})
        likenesses = {number: self._compare(number, gone) for number in changed}
        if listed and self._if_unsure != "skip" and self._ahead(reached) == listed.ahead:
            suspects = {}  # all that was known of this list when it was begun is known again, so the rest is new

        claimed = {match.base.key for match in self.matches.values() if match.base}  # as by a log that was rotated
        for number in changed:
            match = self.matches.get(number, Match())
            if match.base and not ledger.shards.keys() <= {listing.files.shard} and self._if_unsure != "skip":
                self._doubt(number, _OTHER_SHARD, match.spans)
            elif alike := [each for each in likenesses[number] if each.share > self._chance(each, claimed)]:
                self._doubt(number, _EDITED, alike[0].rest)
            elif not match.base and (number in suspects or number in self.format1.doubtful):
                self.overflowed |= {suspects[number]} if number in suspects and self._if_unsure == "skip" else set()
                self._doubt(number, _NO_ROOM, ())

    def _ahead(self, reached: int) -> int:
        """What `Listed.ahead` would be, going by the files as they are now."""
        bases = {match.base.key for number, match in self.matches.items() if match.base and number >= reached}
        before = {match.text.key for number, match in self.matches.items() if match.text and number < reached}
        return sum(bases - before) % WORD

    def _chance(self, likeness: Likeness, claimed: set[int]) -> float:
        """The share of a text's samples that an unrelated file may have. At the text's own place, any is too many."""
        return 0.9 if likeness.text.key in claimed else 0.5 if likeness.text.key in self.overflowed else 0

    def _compare(self, number: int, gone: list[Fingerprint]) -> list[Likeness]:
        if number in self.matches:
            return []
        entry = self._ledger.places.get(self._listing.places[number])
        earlier = [entry.text] if entry else gone
        if not earlier and not (self.heads and self.heads[self._head(number)]):
            return []
        self.matches[number], likenesses = self.compare(number, earlier)
        return likenesses

    def _consult_overflow(self, changed: list[int], reached: int) -> tuple[list[Fingerprint], dict[int, int]]:
        """Returns the overflow's texts that are not in this list; and the files that it may hold, with their keys."""
        listing, overflow = self._listing, self._ledger.overflow
        assert overflow
        texts = {number: match.text for number, match in self.matches.items() if match.text}
        for number in changed:
            with contextlib.suppress(InputError):  # it was never finished, and will have its error when it is learnt
                most = math.inf if self.heads[self._head(number)] else overflow.largest
                if (text := self._scan(listing.paths[number], most=most)).size <= most:
                    texts[number] = text
        unknown = [number for number in changed if number in texts and texts[number].key not in self.known]
        possible = set(itertools.compress(unknown, overflow.filter.may_hold(texts[n].key for n in unknown)))
        sure = possible & {*range(reached), *self._listed_before(texts)}

        by_age = [number for number in listing.by_age if number in possible]
        guesses = possible, sure, by_age[: overflow.count], sorted(possible)[: overflow.count]
        recovered = (overflow.recover([texts[number] for number in guess]) for guess in guesses)
        held, suspects = next((each for each in recovered if each is not None), None), {}
        if held is None:
            placed = set(itertools.compress(changed, overflow.filter.may_hold(listing.places[n] for n in changed)))
            sure |= possible & placed if overflow.filter.false_alarms() < _NEGLIGIBLE else set()
            held = {texts[number].key: texts[number] for number in sure}
            suspects = {number: texts[number].key if number in possible else 0 for number in possible | placed}
        self.overflowed = held.keys() - self.known.keys()
        for text in held.values():
            self.know(text)
        for number, text in texts.items():
            if text.key in self.known:
                self.matches.setdefault(number, Match(text, text, ()))
            elif number in suspects:
                self.matches[number] = Match(text)
        present = {text.key for text in texts.values()}
        return [text for key, text in held.items() if key in self.overflowed and key not in present], suspects

    def _listed_before(self, texts: dict[int, Fingerprint]) -> Iterable[int]:
        """Files that were a whole list, or all that was finished of one, before any were added."""
        totals = {listed.total for listed in self._ledger.listed.values()}
        by_name = sorted(self._listing.by_age)
        for order in (by_name, by_name[::-1], self._listing.by_age):
            keys, total, count = set[int](), 0, 0
            for passed, number in enumerate(itertools.takewhile(texts.__contains__, order), 1):
                total = (total + (key := texts[number].key) * (key not in keys)) % WORD
                keys.add(key)
                count = passed if total in totals else count
            yield from order[:count]

    def _find_begun(self, numbers: Collection[int]) -> None:
        """Each place where learning stopped goes to the first file that still has the text before it."""
        listing, left, moved = self._listing, dict(self._ledger.begun), dict[int, Begun]()
        for number in numbers:
            file = number % len(listing.paths)
            if position := self.format1.positions.get(number):
                self.resumes[number] = 0, self._measured(number, Begun(0, 0, *position, 0, position[0], 0))
            for place, begun in sorted(left.items(), key=lambda item: item[0] != listing.places[file]):
                if number not in self.resumes and (place == listing.places[file] or begun.head == self._head(file)):
                    now = begun if 0 != begun.stamp == self.stamp(file, self.spans(number)) else None
                    if (now := now or self._measured(number, begun)) == begun:
                        self.resumes[number] = place, left.pop(place)
                    elif place == listing.places[file]:
                        moved[number] = now
        for number in numbers if left or self._ledger.dropped.bits.any() else ():
            if number not in self.resumes and (place := listing.places[number % len(listing.paths)]):
                if place in left and self._if_unsure == "skip":
                    self.resumes[number] = place, moved[number]
                elif place in left:
                    self._doubts[number % len(listing.paths)] = _EDITED_BEFORE
                elif place not in self._ledger.begun and place in self._ledger.dropped:
                    self._doubt(number % len(listing.paths), _NO_ROOM, ())

    def _measured(self, number: int, begun: Begun) -> Begun:
        """The record with the checksums that the file now has at its two places."""
        crc, crcs = 0, dict.fromkeys([begun.character, begun.end], 0)
        with self._listing.looking(self._listing.paths[number % len(self._listing.paths)]) as documents:
            texts = select(documents, self.spans(number), self._listing.files.shard[0])
            for origin, piece, *_ in passages(texts, Position(), self._tokenizer) if begun.end else ():
                text = flat(piece)
                for place in crcs:
                    if origin.character < place:
                        crcs[place] = text_crc(text[: place - origin.character], crc)
                if origin.character + len(text) >= begun.end:
                    break
                crc = text_crc(text, crc)
        return begun._replace(crc=crcs[begun.character], end_crc=crcs[begun.end])

    def _doubt(self, number: int, cause: str, if_skipped: Spans) -> None:
        self._doubts[number] = cause
        if self._if_unsure != "stop":
            text = self.matches.get(number, Match()).text or self._scan(self._listing.paths[number])
            self.matches[number] = Match(text, None, ALL if self._if_unsure == "learn" else if_skipped)


def read_head(listing: Listing, number: int) -> int:
    """The hash of a file's first line, or 0 if that cannot be read."""
    with contextlib.suppress(InputError), listing.looking(listing.paths[number]) as documents:
        return head_of(documents)[0]
    return 0


def flat(piece: str) -> str:
    """A piece for the tokenizer, with one character for each end of a document, as a Position counts them."""
    return piece.replace(BOUNDARY, "\n")
