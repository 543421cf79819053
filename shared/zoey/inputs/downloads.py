"""A model at a URL, through a cache that holds the latest version of each."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from zoey import sizes
from zoey.errors import InputError, ModelError
from zoey.hashes import short_hash
from zoey.inputs.paths import expand, explained, without_secrets
from zoey.store.permissions import make_private


def loaded[Loaded](name: str | os.PathLike[str], load: Callable[[Path], Loaded]) -> Loaded:
    """An error names the URL, and not its copy."""
    path = local(name)
    try:
        return load(path)
    except ModelError as error:
        if "://" not in os.fspath(name):
            raise
        raise type(error)(str(error).replace(str(path), without_secrets(os.fspath(name)))) from None


def local(name: str | os.PathLike[str]) -> Path:
    """A path as it is, and a URL as its copy, which is fetched unless the server says that it is unchanged."""
    if "://" not in (url := os.fspath(name).removeprefix("file://")):
        return Path(url)
    cache = os.environ.get("ZOEY_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "zoey")
    folder, shown = Path(cache, "models", f"{short_hash(url):016x}"), without_secrets(url)
    try:
        source, *others = expand(url, set(), allow_empty=False).values()
        if others or (source.size or 0) > sizes.LARGEST:
            raise ModelError(f"{shown} is {'several files' if others else 'too large for a model'}; name a model file")
        path = folder / f"{short_hash(source.version):016x}.model"
        if source.version and path.exists():
            return path
        make_private(folder)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            with (
                explained(shown, remote=True),
                source.open() as file,
                (part := Path(scratch, "part")).open("wb") as copy,
            ):
                shutil.copyfileobj(file, copy)
            part.replace(path)
    except InputError as error:
        raise ModelError(str(error)) from None
    for older in set(folder.glob("*.model")) - {path}:
        older.unlink(missing_ok=True)
    return path
