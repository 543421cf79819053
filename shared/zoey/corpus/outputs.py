"""Running a job: each output is written atomically, and a rerun skips those that are finished."""

import contextlib
import io
import itertools
import logging
import sys
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

from zoey.corpus import spreading
from zoey.corpus.destinations import Destination, Target
from zoey.corpus.jobs import Job
from zoey.corpus.plans import Plan, refuse_loops
from zoey.corpus.results import Result
from zoey.corpus.writers import Kind, Writer, writer_of
from zoey.errors import InputError
from zoey.hashes import short_hash
from zoey.inputs.documents import Reader
from zoey.inputs.files import Files
from zoey.inputs.paths import Input, wait_for_clock
from zoey.text.terminal import printable

log = logging.getLogger("zoey")
_BUFFER = 1 << 16  # bytes of output, even under PYTHONUNBUFFERED


@dataclass(eq=False)
class _Output:
    target: Target
    added: Mapping[str, Kind]
    result: Result | None  # None for stdout or a device
    is_of_all: bool  # all inputs share it; in a folder, each has its own

    @contextlib.contextmanager
    def writer(self, first: Reader) -> Iterator[Writer]:
        form = self.target.form
        with self._file() as file, writer_of(form)(file, form, self.added, first) as writer:
            yield writer

    def _file(self) -> contextlib.AbstractContextManager[BinaryIO]:
        if self.result:
            return self.result.writing()
        if self.target.path:
            return self.target.path.open("wb")
        return _Terminal() if sys.stdout.isatty() else open(sys.stdout.fileno(), "wb", _BUFFER, closefd=False)


_Work = dict[Input, list[_Output]]  # for each input: where its documents go, and then those that are rejected


def run(job: Job, files: Files, output: str | None, rejected: str | None = None, format: str | None = None) -> None:
    """`output` and `rejected` each name a file or a folder."""
    work = _planned(job, files, output, rejected, format)
    left = {
        source: row for source, row in work.items() if not all(each.result and each.result.finished for each in row)
    }
    of_all = [each.is_of_all for each in next(iter(left.values()), [])]
    left = work if any(of_all) else left  # one file is made again whole
    for each in {each for source, row in work.items() if source not in left for each in row}:
        assert each.result
        each.result.keep()
    if left:
        (_write_together if all(of_all) else _write_in_turn)(job, files, left)
    if skipped := len(work) - len(left):
        log.warning("skipped %s of %s inputs, whose outputs are finished", f"{skipped:,}", f"{len(work):,}")


def _planned(job: Job, files: Files, output: str | None, rejected: str | None, format: str | None) -> _Work:
    added = job.added()
    destinations = [Destination(output, format, bool(added[0]))]
    if rejected is not None:  # it needs room for the reason
        destinations.append(Destination(rejected, None if destinations[0].asked in ("text", "wet") else format, True))
    sources = files.listing()
    refuse_loops(files, sources, destinations)
    wait_for_clock(sources if output or rejected else [])
    if not (looks := {source: look for source in sources if (look := files.look(source))}):
        return {}
    targets = [destination.targets(looks, files.shard) for destination in destinations]
    plan = Plan(files, [*itertools.chain(*targets)])
    work: _Work = {source: [] for source in looks}
    cutoffs = short_hash(sorted(job.cutoffs.items())) if job.cutoffs else 0
    for number, (destination, own) in enumerate(zip(destinations, targets, strict=True)):
        identity = short_hash(job.identity(), files.options(), destination.asked, number)
        for target, result in zip(own, plan.results(destination, own, identity, cutoffs), strict=True):
            planned = _Output(target, added[number], result, not destination.is_folder)
            for source in target.sources:
                work[source].append(planned)
    return work


def _readers(job: Job, files: Files, work: _Work) -> Generator[Reader]:
    for source, outputs in work.items():
        with files.reader(source, job.keeping, with_bad=len(outputs) > 1, leaves_folder=outputs[0].is_of_all) as reader:
            if reader:
                yield reader


def _write_together(job: Job, files: Files, work: _Work) -> None:
    """Small files make one stream of documents, which is scored in batches."""
    with contextlib.closing(_readers(job, files, work)) as readers, contextlib.ExitStack() as stack:
        first = next(readers, None)
        while first and not first.names and (following := next(readers, None)):  # an empty table has no header to give
            first = following
        if first:
            writers = [stack.enter_context(output.writer(first)) for output in work[first.content.source]]
            every = itertools.chain([first], readers)
            for is_large, some in itertools.groupby(every, lambda each: spreading.processes(job, each, writers) > 1):
                if is_large:
                    for reader in some:
                        spreading.write(job, reader, writers, files.skips_bad)
                else:
                    job.write((*reader.documents() for reader in some), *writers)
            files.refuse_only_bad()


def _write_in_turn(job: Job, files: Files, work: _Work) -> None:
    """An input's own outputs are finished before the next is read. One that all share stays open throughout."""
    with contextlib.closing(_readers(job, files, work)) as readers, contextlib.ExitStack() as throughout:
        lasting: dict[_Output, Writer] = {}
        for reader in readers:
            outputs, skipped = work[reader.content.source], files.skipped
            with contextlib.ExitStack() as stack:
                for each in outputs:
                    if each.is_of_all and each not in lasting:
                        lasting[each] = throughout.enter_context(each.writer(reader))
                writers = [lasting.get(each) or stack.enter_context(each.writer(reader)) for each in outputs]
                spreading.write(job, reader, writers, files.skips_bad)
                # An empty output must not pass for the result, or take an earlier one's place.
                is_bad = files.skipped > skipped or files.bad_files[-1:] == [reader.file]
                matters = len(work) == 1 or any(
                    each.result and each.result.path.exists() for each in outputs if each not in lasting
                )
                if is_bad and matters and reader.dealer.taken == files.skipped - skipped:
                    raise InputError(f"no record of {reader.file} is sound; mend it, or check --field and --encoding")


class _Terminal(io.BytesIO):
    """A line that is kept as it came may hold control characters."""

    def write(self, data: Any) -> int:
        return sys.stdout.write(printable(data.decode(errors="replace").replace("\r\n", "\n"), keep="\n\t"))
