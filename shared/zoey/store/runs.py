"""The folder of a run of the services."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from zoey.errors import ModelError
from zoey.hashes import Count

CHECKPOINTS = "checkpoints"
WAREHOUSE = "warehouse"
LOG = "services.log"
TRAINER = "TRAINER.txt"
LATEST = "LATEST.txt"
STARTED = "STARTED.txt"  # the digest of the model that a run began with, or last took
SCALING = ".scale"  # where zoey up listens for zoey scale

_NAME = re.compile(r"zoey-(?P<tokens>[0-9]{15,20})(\.(?P<era>[0-9]{1,9}))?(-(?P<lineage>[0-9a-f]{8}))?\.zoey")


class Age(NamedTuple):
    """A checkpoint's. A new era begins when a run is rolled back, rebuilt or resized, so its newest is the greatest."""

    era: Count
    tokens_seen: Count

    @property
    def name(self) -> str:
        return f"zoey-{self.tokens_seen:015}{f'.{self.era}' * bool(self.era)}.zoey"


def own_paths(folder: Path) -> list[Path]:
    """What a run writes, and so must not learn if its folder lies within an input."""
    return [folder / name for name in (CHECKPOINTS, WAREHOUSE, LOG, f"{LOG}.1")]


def writable(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """Refuse a place for a model that is a folder, or that a checkpoint service owns."""
    if "://" in os.fspath(path):
        raise ModelError("a model is written to a file on this machine, and not to a URL; upload it afterwards")
    if os.fspath(path).endswith(os.sep) or Path(path).is_dir():
        raise ModelError(f"{path} is a directory; name a model file, or to go on with a run, use zoey up --dir")
    if (Path(path).resolve().parent / TRAINER).exists():
        raise ModelError(f"{path} is among a run's checkpoints, which only its services may change; copy it elsewhere")
    return path


def checkpoints(folder: Path) -> list[Path]:
    """Those of a run, or of its checkpoints' folder, newest first, going by the names alone."""
    own = folder if (folder / LATEST).is_file() else folder / CHECKPOINTS
    try:
        found = sorted(((age, path) for path in own.iterdir() if (age := age_of(path.name))), reverse=True)
    except FileNotFoundError, NotADirectoryError:
        return []
    return [path for _, path in found]


def age_of(name: str) -> Age | None:
    """None unless it is a checkpoint's name. In history, that ends with a lineage."""
    match = _NAME.fullmatch(name)
    return Age(int(match["era"] or 0), int(match["tokens"])) if match else None


def lineage_of(name: str) -> str:
    match = _NAME.fullmatch(name)
    return (match and match["lineage"]) or ""
