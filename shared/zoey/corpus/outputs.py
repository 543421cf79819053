"""Where a job's lines go: to stdout, or to one atomic file an input, which a rerun skips."""

import contextlib
import io
import itertools
import logging
import os
import stat
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any, BinaryIO

from zoey.corpus.jobs import Filtering, Scoring
from zoey.corpus.receipts import outputs_in, read_receipt
from zoey.corpus.results import Origin, Result, source_of
from zoey.errors import InputError, OptionError
from zoey.hashes import short_hash
from zoey.inputs.files import JSON_LINES, Files, plain_name
from zoey.inputs.paths import Input, wait_for_clock
from zoey.text.terminal import printable

log = logging.getLogger("zoey")
_BUFFER = 1 << 16  # bytes of output, even under PYTHONUNBUFFERED
_NAMES_SHOWN = 3


def run(job: Scoring | Filtering, files: Files, output: Path | None, rejected: Path | None = None) -> None:
    with _Terminal() if sys.stdout.isatty() else open(sys.stdout.fileno(), "wb", _BUFFER, closefd=False) as stdout:
        sources = files.listing()
        _refuse_loops(files, sources, output, rejected)
        if output or rejected:
            _write_files(job, files, sources, stdout, output, rejected)
        else:
            job.write(itertools.chain.from_iterable(map(files.documents, sources)), stdout, None)


def _refuse_loops(files: Files, sources: list[Input], output: Path | None, rejected: Path | None) -> None:
    written = os.fstat(sys.stdout.fileno())
    for source in sources if stat.S_ISREG(written.st_mode) else ():
        if not source.remote and source.size is not None and os.path.samestat(Path(source.shown).stat(), written):
            raise OptionError(f"{source} is both an input and the output; write somewhere else")
    if output and output.suffix.lower() in JSON_LINES and not output.is_dir():
        raise OptionError(f"-o takes a folder; for one file, write > {output}")
    named = {Path(path.removeprefix("file://")).resolve() for path in files.paths}
    for folder in filter(None, (output, rejected)):
        if folder.resolve() in named:
            raise OptionError(f"{folder} is both an input and an output; write somewhere else")


def _write_files(
    job: Scoring | Filtering,
    files: Files,
    sources: list[Input],
    stdout: BinaryIO,
    output: Path | None,
    rejected: Path | None,
) -> None:
    """Every output is checked before the first is written."""
    wait_for_clock(sources)
    origins, places = list(map(Origin, sources)), ((output, job.keeps_lines), (rejected, False))
    paths = [[folder and folder / _name(source, files, lines) for folder, lines in places] for source in sources]
    resolved = Counter(path.resolve() for pair in paths for path in pair if path)
    if shared := [path for path, count in resolved.items() if count > 1]:
        raise OptionError(
            f"two outputs would both be {shared[0]}; name the inputs' common folder, and distinct outputs"
        )
    if looped := [source for source in sources if Path(source.location) in resolved]:
        raise OptionError(f"{looped[0]} is both an input and an output; write somewhere else")
    kinds = [short_hash(job.identity(), files.options()[:-1], kind) for kind in ("output", "rejected")]
    plans = [
        [Result(path, kind, files.shard, origin) if path else None for path, kind in zip(pair, kinds, strict=True)]
        for pair, origin in zip(paths, origins, strict=True)
    ]
    for column, folder in enumerate((output, rejected)):
        if folder:
            others = [path for path in outputs_in(folder) if path.resolve() not in resolved]
            new = [origin for origin, pair in zip(origins, paths, strict=True) if not Path(pair[column] or "").exists()]
            _review(others, kinds[column], files.shard, new)

    skipped = 0
    for source, (kept, dropped) in zip(sources, plans, strict=True):
        results = list(filter(None, (kept, dropped)))
        if kept and all(result.finished for result in results):
            skipped += 1
            for result in results:
                result.keep()
            continue
        with contextlib.ExitStack() as stack:
            good, bad = files.offered - files.skipped, files.skipped
            job.write(
                files.documents(source, with_bad=bool(dropped)),
                stack.enter_context(kept.writing()) if kept else stdout,
                stack.enter_context(dropped.writing()) if dropped else None,
            )
            only_bad = files.skipped > bad and files.offered - files.skipped == good
            if only_bad and (len(sources) == 1 or any(result.path.exists() for result in results)):
                raise InputError(
                    f"all {files.skipped - bad:,} records are bad in {source}; check --field and --encoding"
                )
    if skipped:
        log.warning("skipped %s of %s inputs, whose outputs are finished", f"{skipped:,}", f"{len(sources):,}")


def _review(others: list[Path], job: int, shard: tuple[int, int], new: Sequence[Origin]) -> None:
    """Look over the outputs that other runs have left: none may hold what `new` inputs are about to give again."""
    by_location, orphans = {origin.source.location: origin for origin in new}, list[Path]()
    by_hash: dict[str, Origin] = {}
    for path in others:
        if not (receipt := read_receipt(path)) or not receipt.source:
            continue
        source, is_sibling = source_of(path, receipt), receipt.shard[1] == shard[1] and receipt.shard != shard
        twin = by_location.get(source)
        if "://" not in source and not Path(source).exists():
            orphans.append(path)
            by_hash = by_hash or {origin.contents.sha256: origin for origin in new}
            twin = by_hash.get(receipt.input.sha256)
        if twin and twin.source.size and receipt.job == job and not is_sibling:
            raise OptionError(
                f"{path} already holds results of {twin.source}, under another name or --shard, and they would be "
                "there twice; delete it, or choose another folder"
            )
    if orphans:
        more = f" and {len(orphans) - _NAMES_SHOWN:,} more" if len(orphans) > _NAMES_SHOWN else ""
        names = ", ".join(map(str, orphans[:_NAMES_SHOWN])) + more
        log.warning("kept %s, though the input has been deleted or renamed; delete what you no longer want", names)


def _name(source: Input, files: Files, keeps_lines: bool) -> PurePath:
    name = plain_name(source.relative)
    if name.suffix.lower() not in JSON_LINES and not (keeps_lines and files.lines and not files.has_records(source)):
        name = name.with_name(f"{name.name}.jsonl")
    return name.with_stem(f"{name.stem}.{files.shard[0]}-of-{files.shard[1]}") if files.shard[1] > 1 else name


class _Terminal(io.BytesIO):
    """A line that is kept as it came may hold control characters."""

    def write(self, data: Any) -> int:
        return sys.stdout.write(printable(data.decode(), keep="\n\t"))
