"""The folder of a run of the services."""

import os
from pathlib import Path

from zoey.errors import ModelError

CHECKPOINTS = "checkpoints"
WAREHOUSE = "warehouse"
LOG = "services.log"
TRAINER = "TRAINER.txt"
LATEST = "LATEST.txt"


def own_paths(folder: Path) -> list[Path]:
    """What a run writes, and so must not learn if its folder lies within an input."""
    return [folder / name for name in (CHECKPOINTS, WAREHOUSE, LOG, f"{LOG}.1")]


def writable(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """Refuse a place for a model that is a folder, or that a checkpoint service owns."""
    if os.fspath(path).endswith(os.sep) or Path(path).is_dir():
        raise ModelError(f"{path} is a directory; name a model file, or to go on with a run, use zoey up --dir")
    if (Path(path).resolve().parent / TRAINER).exists():
        raise ModelError(f"{path} is among a run's checkpoints, which only its services may change; copy it elsewhere")
    return path


def model_path(path: Path) -> Path:
    """The path itself, or for a run's folder or its checkpoints' folder, the newest checkpoint."""
    if not path.is_dir():
        return path
    for folder in (path / CHECKPOINTS, path):
        if (folder / LATEST).is_file():
            return folder / Path((folder / LATEST).read_text(errors="replace").strip()).name
    raise ModelError(f"{path} is a directory with no checkpoint in it; name a model file, or the --dir of a run")
