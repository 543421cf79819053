"""The folder of a run of the services."""

from pathlib import Path

from zoey.errors import ModelError

CHECKPOINTS = "checkpoints"
WAREHOUSE = "warehouse"
LOG = "services.log"
LATEST = "LATEST.txt"


def own_paths(folder: Path) -> list[Path]:
    """What a run writes, and so must not learn if its folder lies within an input."""
    return [folder / name for name in (CHECKPOINTS, WAREHOUSE, LOG, f"{LOG}.1")]


def model_path(path: Path) -> Path:
    """The path itself, or for a run's folder or its checkpoints' folder, the newest checkpoint."""
    if not path.is_dir():
        return path
    for folder in (path / CHECKPOINTS, path):
        if (folder / LATEST).is_file():
            return folder / Path((folder / LATEST).read_text(errors="replace").strip()).name
    raise ModelError(f"{path} is a directory with no checkpoint in it; name a model file, or the --dir of a run")
