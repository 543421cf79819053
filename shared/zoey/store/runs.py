"""The folder of a run of the services."""

import os
import re
from pathlib import Path

from zoey.errors import ModelError

CHECKPOINTS = "checkpoints"
WAREHOUSE = "warehouse"
LOG = "services.log"
TRAINER = "TRAINER.txt"
LATEST = "LATEST.txt"
STARTED = "STARTED.txt"  # the digest of the model that a run began with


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
        return sorted((path for path in own.iterdir() if age_of(path.name) is not None), reverse=True)
    except (FileNotFoundError, NotADirectoryError):
        return []


def checkpoint_name(tokens_seen: int) -> str:
    return f"zoey-{tokens_seen:015}.zoey"


def age_of(name: str) -> int | None:
    """The tokens_seen in a checkpoint's name, or None for any other name."""
    match = re.fullmatch(r"zoey-([0-9]{15,20})(-[0-9a-f]{8})?\.zoey", name)
    return int(match[1]) if match else None
