"""Where a job's lines go: to stdout, or to one atomic file an input, which a rerun skips."""

import contextlib
import io
import itertools
import logging
import os
import stat
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from zoey.corpus.jobs import Filtering, Scoring
from zoey.errors import OptionError
from zoey.store.atomic import Writer
from zoey.text.files import JSON_LINES, Files, plain_name
from zoey.text.inputs import Input
from zoey.text.ledger import short_hash
from zoey.text.terminal import printable

log = logging.getLogger("zoey")
_BUFFER = 1 << 16  # bytes of output, even under PYTHONUNBUFFERED


class _Result:
    """An output file. A hidden stamp beside it says which job made it, and from what."""

    def __init__(self, path: Path, job: int, source: int | None) -> None:
        self.path, self._stamp = path, path.with_name(f".{path.name}.made")
        self._text, found = f"{job} {source}", self._stamp.read_text(errors="replace") if self._stamp.exists() else ""
        if path.exists() and found.partition(" ")[0] != str(job):
            raise OptionError(
                f"{path} was not made with this model and these options; delete it, or choose another folder"
            )
        if path.exists() and source is None:
            raise OptionError(f"{path} exists, and may be of other text from a pipe; move it, or choose another folder")
        self.finished = path.exists() and found == f"{self._text} {path.stat().st_size}"

    @contextlib.contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        with Writer(self.path, holder="command") as writer:
            self.path.unlink(missing_ok=True)  # it, or its input, has changed since
            with writer.replacing() as file:
                yield file
                self._stamp.write_text(f"{self._text} {file.tell()}")


def run(job: Scoring | Filtering, files: Files, output: Path | None, rejected: Path | None = None) -> None:
    with _Terminal() if sys.stdout.isatty() else open(sys.stdout.fileno(), "wb", _BUFFER, closefd=False) as stdout:
        _run(job, files, stdout, output, rejected)


def _run(job: Scoring | Filtering, files: Files, stdout: BinaryIO, output: Path | None, rejected: Path | None) -> None:
    sources, written = files.listing(), os.fstat(sys.stdout.fileno())
    for source in sources if stat.S_ISREG(written.st_mode) else ():
        if not source.remote and source.size is not None and os.path.samestat(Path(source.shown).stat(), written):
            raise OptionError(f"{source} is both an input and the output; write somewhere else")
    if output and output.suffix.lower() in JSON_LINES and not output.is_dir():
        raise OptionError(f"-o takes a folder; for one file, write > {output}")
    if not (output or rejected):
        return job.write(itertools.chain.from_iterable(map(files.documents, sources, itertools.count())), stdout, None)
    identity = short_hash(job.identity(), files.lines, files.field, files.encoding, files.shard)
    plans = []
    for source in sources:
        mark = files.mark(source)
        places = (output, job.keeps_lines), (rejected, False)
        plans.append(
            [
                _Result(folder / _name(source, files, lines), identity, mark) if folder else None
                for folder, lines in places
            ]
        )
    paths = Counter(result.path.resolve() for plan in plans for result in plan if result)
    if shared := [path for path, count in paths.items() if count > 1]:
        raise OptionError(
            f"two outputs would both be {shared[0]}; name the inputs' common folder, and distinct outputs"
        )

    skipped = 0
    for number, (source, (kept, dropped)) in enumerate(zip(sources, plans, strict=True)):
        if kept and kept.finished and (not dropped or dropped.finished):
            skipped += 1
            continue
        with contextlib.ExitStack() as stack:
            streams = (
                stack.enter_context(kept.writing()) if kept else stdout,
                stack.enter_context(dropped.writing()) if dropped else None,
            )
            job.write(files.documents(source, number), *streams)
    if skipped:
        log.warning("skipped %s of %s inputs, whose outputs are finished", f"{skipped:,}", f"{len(sources):,}")


def _name(source: Input, files: Files, keeps_lines: bool) -> Path:
    name = plain_name(source)
    if name.suffix.lower() not in JSON_LINES and not (keeps_lines and files.lines and not files.has_records(source)):
        name = name.with_name(f"{name.name}.jsonl")
    return name.with_stem(f"{name.stem}.{files.shard[0]}-of-{files.shard[1]}") if files.shard[1] > 1 else name


class _Terminal(io.BytesIO):
    """A line that is kept as it came may hold control characters."""

    def write(self, data: Any) -> int:
        return sys.stdout.write(printable(data.decode(), keep="\n\t"))
