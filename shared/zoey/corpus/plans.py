"""Checking every output before the first is written: none may replace or repeat what must stay."""

import logging
import os
import stat
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from zoey.corpus.destinations import Destination, Target, is_device
from zoey.corpus.receipts import outputs_in, read_receipt
from zoey.corpus.results import Origin, Result, source_of
from zoey.errors import OptionError
from zoey.hashes import short_hash
from zoey.inputs.compression import plain_location
from zoey.inputs.files import Files
from zoey.inputs.paths import Input, some_names, without_secrets

log = logging.getLogger("zoey")


def refuse_loops(files: Files, sources: list[Input], destinations: list[Destination]) -> None:
    written = os.fstat(sys.stdout.fileno())
    for source in sources if stat.S_ISREG(written.st_mode) else ():
        if not source.remote and source.size is not None and os.path.samestat(Path(source.shown).stat(), written):
            raise OptionError(f"{source} is both an input and the output; write somewhere else")
    named = {Path(path.removeprefix("file://")).resolve() for path in files.paths}
    for path in (destination.path for destination in destinations):
        if path and path.resolve() in named:
            raise OptionError(f"{path} is both an input and an output; write somewhere else")
    if len(destinations) > 1 and not any(destination.path for destination in destinations):
        raise OptionError("what is kept goes to stdout; give --rejected a file or a folder")


class Plan:
    """All the files that one run writes. Raises OptionError if they are not distinct from each other and the inputs."""

    def __init__(self, files: Files, targets: list[Target]) -> None:
        self._files, self._origins = files, dict[Input, Origin]()
        self._paths = Counter(each.path.resolve() for each in targets if each.path and not is_device(each.path))
        if twice := [path for path, count in self._paths.items() if count > 1]:
            raise OptionError(
                f"two outputs would both be {twice[0]}; name the inputs' common folder, and distinct outputs"
            )
        if looped := [source for each in targets for source in each.sources if Path(source.location) in self._paths]:
            raise OptionError(f"{looped[0]} is both an input and an output; write somewhere else")

    def results(self, destination: Destination, targets: list[Target], job: int, cutoffs: int) -> list[Result | None]:
        """One for each target, but None for stdout or a device."""
        files, path = self._files, destination.path
        if not path or is_device(path):
            return [None]
        if not destination.is_folder:
            shard = files.shard if files.shard[1] > 1 else files.file_shard
            return [Result(path, job, cutoffs, shard, Origin(targets[0].sources, self._named()), optional=False)]
        results, new = list[Result | None](), list[Origin]()
        for output, form, (source,) in targets:
            assert output
            origin = self._origins.setdefault(source, Origin([source]))  # so that it is hashed once
            results.append(Result(output, job, cutoffs, files.shard, origin, optional=form.format == "text"))
            new += [] if output.exists() else [origin]
        _review([each for each in outputs_in(path) if each.resolve() not in self._paths], job, files.shard, new)
        return results

    def _named(self) -> str:
        """The inputs of one file go by what was named, so that a folder which gains a file is the same input."""
        places = sorted(
            without_secrets(each) if "://" in each else os.path.realpath(each) for each in self._files.paths
        )
        return places[0] + f" and others ({short_hash(places):x})" * (len(places) > 1)


def _review(others: list[Path], job: int, shard: tuple[int, int], new: Sequence[Origin]) -> None:
    """Look over the outputs that other runs have left: none may hold what `new` inputs are about to give again."""
    by_location, orphans = {origin.location: origin for origin in new}, list[Path]()
    repacked = {plain_location(location): origin for location, origin in by_location.items()}
    by_hash: dict[str, Origin] = {}
    for path in others:
        if not (receipt := read_receipt(path)) or not receipt.source:
            continue
        source, is_sibling = source_of(path, receipt), receipt.shard[1] == shard[1] and receipt.shard != shard
        twin = by_location.get(source)
        if "://" not in source and not Path(source).exists():
            orphans.append(path)
            by_hash = by_hash or {origin.contents.sha256: origin for origin in new}
            twin = repacked.get(plain_location(source)) or by_hash.get(receipt.input.sha256)
        if twin and twin.sources[0].size and receipt.job == job and not is_sibling:
            raise OptionError(
                f"{path} already holds results of {twin.shown}, under another name or --shard, and they would be "
                "there twice; delete it, or choose another folder"
            )
    if orphans:
        log.warning(
            "kept %s, though the input has been deleted or renamed; delete what you no longer want", some_names(orphans)
        )
