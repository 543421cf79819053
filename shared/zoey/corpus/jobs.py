"""What `score`, `classify` and `filter` write for each document."""

import bisect
import dataclasses
import math
import operator
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from zoey.corpus import spans
from zoey.corpus.judge import Judge, Judged, Key, Verdict
from zoey.corpus.rules import Reason, Rules, described, is_blank
from zoey.corpus.shares import BUCKETS, rank_of
from zoey.corpus.writers import Kind, Writer
from zoey.errors import InputError
from zoey.inputs import records
from zoey.inputs.documents import Document, Keeping
from zoey.text.codec import PIECE
lazy from zoey.classifier.model import Classifier

Cutoffs = Mapping[Key, Sequence[float]]


@dataclass
class Scoring:
    """With `cutoffs` between the buckets it adds each text's bucket: each span's, if the judge has spans."""

    judge: Judge
    prefix: str
    cutoffs: Cutoffs | None = None

    keeping: Keeping = "records"
    tallies: Sequence[Tally] = ()

    def identity(self) -> list[object]:
        return ["score", self.judge.identity(), self.prefix, self.cutoffs is not None]

    def added(self) -> tuple[dict[str, Kind], dict[str, Kind]]:
        """The fields that it adds to its output, and to what it rejects."""
        added, bucket = self.judge.fields, {} if self.cutoffs is None else {"bucket": str}
        of_spans = {"start": int, "end": int} | added | bucket
        more: Mapping[str, Kind] = {"spans": of_spans} if self.judge.by else bucket
        return {self.prefix + name: kind for name, kind in {**added, **more}.items()}, {}

    def write(self, documents: Iterable[Document], output: Writer, rejected: Writer | None = None) -> None:
        names, by, is_plain = [*self.judge.fields], self.judge.by, self.cutoffs is None
        read, nothing = operator.attrgetter(*names), (None,) * len(names)
        as_names = self.judge.fields.get("predicted") is str and not all(
            type(each) is str for each in self.judge.labels
        )

        def values(verdict: Verdict) -> tuple[Any, ...]:
            found: tuple[Any, ...] = read(verdict) if verdict else nothing
            return (Classifier.name_of(found[0]), *found[1:]) if as_names and verdict else found

        for document, key, whole, its_spans, of_spans in self.judge(_held(documents, whole_files=bool(by))):
            added = values(whole)
            if by:
                listed = [
                    span._asdict()
                    | dict(zip(names, values(verdict), strict=True))
                    | ({} if is_plain else {"bucket": self._bucket(key, verdict, False)})
                    for span, verdict in zip(its_spans, of_spans, strict=True)
                ]
                added = (*added, listed)
            elif not is_plain:
                # A streamed text is gone by now, but an empty one has a single token: its end.
                is_empty = is_blank(document.parts) if type(document.parts) is list else added[0] == 1
                added = (*added, self._bucket(key, whole, is_empty))
            try:
                output.write(document, added)
            except records.BadRecord as error:
                raise _unconverted(document, error) from None

    def _bucket(self, key: Key, verdict: Verdict, is_empty: bool) -> str | None:
        if not verdict:
            return None
        return BUCKETS[-1 if is_empty else bisect.bisect_left((self.cutoffs or {}).get(key, ()), rank_of(verdict)[1])]


@dataclass
class Tally:
    seen: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by the first rule that each broke

    @property
    def kept(self) -> int:
        return self.seen - self.dropped.total()

    def add(self, reasons: list[Reason]) -> None:
        self.seen += 1
        if reasons:
            self.dropped[reasons[0].rule] += 1

    def join(self, other: Tally) -> None:
        self.seen += other.seen
        self.dropped.update(other.dropped)

    def clear(self) -> None:
        self.seen, self.dropped = 0, Counter()


@dataclass
class Filtering:
    """With a `share`, it keeps the ranks above the first of the `cutoffs` and up to the second."""

    judge: Judge
    prefix: str
    rules: Rules
    share: tuple[float, float] | None = None
    cutoffs: Cutoffs | None = None
    documents: Tally = field(default_factory=Tally)
    spans: Tally = field(default_factory=Tally)

    keeping: Keeping = "files"

    @property
    def tallies(self) -> Sequence[Tally]:
        return self.documents, self.spans

    def identity(self) -> list[object]:
        return [
            "filter",
            self.judge.identity(),
            self.prefix,
            dataclasses.asdict(self.rules),
            self.share,
            self.judge.wanted,
        ]

    def added(self) -> tuple[dict[str, Kind], dict[str, Kind]]:
        return {}, {f"{self.prefix}reason": str}

    def write(self, documents: Iterable[Document], output: Writer, rejected: Writer | None = None) -> None:
        for judged in self.judge(_held(documents, whole_files=True), whole=False):
            if (document := judged.document).bad:
                if rejected:
                    rejected.write_bad(document)
                continue
            try:
                if judged.spans:
                    self._clean(judged, output, rejected)
                    continue
                self.documents.add(reasons := self._broken(document.parts, judged.key, judged.whole))
                if not reasons:
                    output.write(document, ())
                elif rejected:
                    rejected.write(document, ["; ".join(reason.message for reason in reasons)])
            except records.BadRecord as error:
                raise _unconverted(document, error) from None

    def _clean(self, judged: Judged, output: Writer, rejected: Writer | None) -> None:
        """What is taken out of a record is rejected as a record of its own, with the same other fields."""
        document, key, _, its_spans, verdicts = judged
        text = "".join(document.parts)
        broken = [
            self._broken([text[start:end]], key, each) for (start, end), each in zip(its_spans, verdicts, strict=True)
        ]
        for reasons in broken:
            self.spans.add(reasons)
        self.documents.add([Reason(f"no {self.judge.by} left", "")] * all(broken))

        def with_only(chosen: list[bool]) -> Document:
            try:
                return (
                    document
                    if all(chosen)
                    else document.reader.rewritten(document, spans.only(text, its_spans, chosen))
                )
            except records.BadRecord as error:
                raise InputError(f"{document.place} cannot lose a {self.judge.by}: {error}") from None

        if not all(broken):
            output.write(with_only([not each for each in broken]), ())
        if rejected and any(broken):
            counts = Counter(reasons[0].rule for reasons in broken if reasons)
            causes = "; ".join(f"{rule} in {count} of {len(broken)} {self.judge.by}s" for rule, count in counts.items())
            rejected.write(with_only([*map(bool, broken)]), [causes])

    def _broken(self, parts: Iterable[str], key: Key, verdict: Verdict) -> list[Reason]:
        if (reasons := self.rules.broken(parts, verdict)) or self.cutoffs is None:
            return reasons
        (name, rank), (low, high) = rank_of(verdict), self.cutoffs.get(key, (-math.inf, math.inf))
        side, cutoff = ("above", high) if rank > high else ("not above", low)
        return (
            []
            if low < rank <= high
            else [Reason(name, f"{described(verdict, name)} is {side} the cutoff {cutoff:.6g}")]
        )


Job = Scoring | Filtering


def _unconverted(document: Document, error: records.BadRecord) -> InputError:
    return InputError(f"{document.place} cannot be converted: {error}, or write it in its own format with -o")


def _held(documents: Iterable[Document], whole_files: bool) -> Iterator[Document]:
    """Keep in memory the text that will be written out."""
    for document in documents:
        if document.bad and isinstance(document.raw, Iterator):
            document = msgspec.structs.replace(document, raw=_set_aside(document.raw))
        elif (document.number or whole_files) and type(document.parts) is not list:
            parts, length = [], 0
            for part in document.parts:
                parts.append(part)
                if (length := length + len(part)) > records.LONGEST:
                    raise InputError(f"{document.place} has over {records.LONGEST:,} characters; split it")
            document = msgspec.structs.replace(document, parts=parts)
        yield document


def _set_aside(line: Iterable[str]) -> Iterable[str]:
    """A bad line, to be written in its turn. It may be of any length, so a long one waits on disk."""

    def replay() -> Iterator[str]:
        with tempfile.SpooledTemporaryFile(PIECE, "w+", encoding="utf-8", errors="surrogateescape", newline="") as file:
            for part in line:
                file.write(part)
            file.seek(0)
            yield ""
            yield from iter(lambda: file.read(PIECE), "")

    next(parts := replay())  # the reader must be done with it before it reads on
    return parts
