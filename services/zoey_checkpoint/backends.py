"""The places where history can be: a folder, S3, or the Hugging Face Hub."""

import shutil
import tempfile
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import fsspec

from zoey.errors import OptionError, needs
from zoey.store.atomic import Writer
from zoey.store.permissions import OWNER_ALONE, PRIVATE_FOLDER
from zoey.store.runs import age_of

_HUB = "hf://"
_HUB_FURNITURE = {".gitattributes", "README.md"}


class Backend(Protocol):
    def names(self) -> list[str]: ...
    def put(self, name: str, file: BinaryIO) -> None: ...
    def get(self, name: str, file: BinaryIO) -> None: ...
    def drop(self, names: list[str]) -> None: ...


def backend_at(location: str, public: bool) -> Backend:
    if location.startswith(_HUB):
        return HubBackend(location.removeprefix(_HUB).strip("/"), public)
    if location.startswith("s3://"):
        return S3Backend(location)
    if "://" in location:
        raise OptionError(f"history {location} is neither a folder, s3://BUCKET/PREFIX nor hf://USER/REPOSITORY")
    if Path(location).is_file():
        raise OptionError(f"history {location} is a file; name a folder")
    return FolderBackend(Path(location))


class FolderBackend:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self) -> list[str]:
        self._folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        return [path.name for path in self._folder.iterdir()]

    def put(self, name: str, file: BinaryIO) -> None:
        with Writer(self._folder / name) as writer, writer.replacing(OWNER_ALONE) as copy:
            shutil.copyfileobj(file, copy)

    def get(self, name: str, file: BinaryIO) -> None:
        with (self._folder / name).open("rb") as source:
            shutil.copyfileobj(source, file)

    def drop(self, names: list[str]) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)


class S3Backend:
    """Credentials and the endpoint come from the usual AWS variables and files."""

    def __init__(self, url: str) -> None:
        try:
            self._s3, self._prefix = fsspec.url_to_fs(url.rstrip("/"), use_listings_cache=False)
        except ImportError:
            raise OptionError(needs("history on S3", "s3fs")) from None

    def names(self) -> list[str]:
        self._s3.ls(self._prefix.partition("/")[0])  # a missing bucket is an error, and a missing prefix is not
        return [path.rpartition("/")[2] for path in self._s3.glob(f"{self._prefix}/zoey-*")]

    def put(self, name: str, file: BinaryIO) -> None:
        with self._s3.open(f"{self._prefix}/{name}", "wb", autocommit=False) as copy:
            shutil.copyfileobj(file, copy)
        copy.commit()  # only now does the object appear, so a failed upload leaves no part of one

    def get(self, name: str, file: BinaryIO) -> None:
        with self._s3.open(f"{self._prefix}/{name}") as source:
            shutil.copyfileobj(source, file)

    def drop(self, names: list[str]) -> None:
        self._s3.rm([f"{self._prefix}/{name}" for name in names])


class HubBackend:
    """A model repository. It is created private, and a public one is refused unless that was asked for."""

    def __init__(self, repository: str, public: bool, api: Any = None) -> None:
        from huggingface_hub import HfApi

        if repository.count("/") != 1:
            raise OptionError(f"{_HUB}{repository} is not like {_HUB}USER/REPOSITORY")
        self._api, self._repository, self._public = api or HfApi(), repository, public

    def names(self) -> list[str]:
        if not self._api.repo_exists(self._repository):
            self._api.create_repo(self._repository, private=not self._public, exist_ok=True)
        if not self._public and not self._api.repo_info(self._repository).private:
            where = f"{_HUB}{self._repository}"
            raise OptionError(f"{where} is public, and a model can repeat its text; make it private, or pass --public")
        return self._api.list_repo_files(self._repository)

    def put(self, name: str, file: BinaryIO) -> None:
        self._api.upload_file(path_or_fileobj=file, path_in_repo=name, repo_id=self._repository)

    def get(self, name: str, file: BinaryIO) -> None:
        with tempfile.TemporaryDirectory(dir=Path(file.name).parent, prefix=".download") as folder:
            path = Path(self._api.hf_hub_download(self._repository, name, local_dir=folder))
            FolderBackend(path.parent).get(path.name, file)

    def drop(self, names: list[str]) -> None:
        self._api.delete_files(self._repository, delete_patterns=names)
        # Deleting frees no space until the commits are squashed. That is done only where it can cost nothing else.
        if all(age_of(name) is not None or name in _HUB_FURNITURE for name in self.names()):
            self._api.super_squash_history(self._repository)
