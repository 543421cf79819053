"""Where a job's lines go: to stdout, or to one atomic file an input, which a rerun skips."""

import contextlib
import io
import logging
import sys
from collections import Counter
from pathlib import Path
from typing import Any, BinaryIO

from zoey.corpus.jobs import Filtering, Scoring
from zoey.errors import OptionError
from zoey.store.atomic import Writer
from zoey.text.files import JSON_LINES, Files, plain_name, short_hash
from zoey.text.inputs import Input
from zoey.text.terminal import printable

log = logging.getLogger("zoey")


class _Result:
    """An output file. A hidden stamp beside it says which job made it, and from what."""

    def __init__(self, path: Path, job: int, source: int | None) -> None:
        self.path, self._stamp = path, path.with_name(f".{path.name}.made")
        self._text, found = f"{job} {source}", self._stamp.read_text(errors="replace") if self._stamp.exists() else ""
        if path.exists() and found.partition(" ")[0] != str(job):
            raise OptionError(
                f"{path} exists, and was not made with this model and these options; choose another folder"
            )
        self.finished = path.exists() and source is not None and found == self._text

    def begin(self, stack: contextlib.ExitStack) -> BinaryIO:
        writer = stack.enter_context(Writer(self.path, holder="command"))
        self.path.unlink(missing_ok=True)  # it is of an input that has changed since
        self._stamp.write_text(self._text)
        return stack.enter_context(writer.replacing())


def run(job: Scoring | Filtering, files: Files, output: Path | None, rejected: Path | None = None) -> None:
    stdout = _Terminal() if sys.stdout.isatty() else sys.stdout.buffer
    if not (output or rejected):
        return job.write(files.all_documents(), stdout, None)
    sources = files.listing()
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
            streams = kept.begin(stack) if kept else stdout, dropped.begin(stack) if dropped else None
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
