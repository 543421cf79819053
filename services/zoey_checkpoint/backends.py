"""The places where history can be: a folder, S3, or the Hugging Face Hub."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import fsspec
lazy import huggingface_hub
lazy from huggingface_hub import HfApi

from zoey.errors import OptionError, needs
from zoey.store.atomic import Writer, sync_folder
from zoey.store.permissions import OWNER_ALONE, PRIVATE_FOLDER
from zoey.store.runs import age_of

_HUB = "hf://"
_HUB_FURNITURE = {".gitattributes", "README.md"}
_PART = 16 << 20  # bytes of an upload to S3


class Backend(Protocol):
    def names(self) -> list[str]: ...
    def put(self, name: str, file: BinaryIO) -> None: ...
    def get(self, name: str, file: BinaryIO) -> None: ...
    def drop(self, names: list[str]) -> None: ...

    def obstacle(self, names: list[str]) -> str:
        """Why `erase` would leave a way back to some of these, if so."""

    def erase(self, names: list[str]) -> None:
        """Drop them, and any trace of others that were dropped or half written."""


def backend_at(location: str, public: bool, timeout: float) -> Backend:
    """`timeout` is the seconds of silence that end a call."""
    if location.startswith(_HUB):
        _limit_hub_calls(timeout)
        return HubBackend(location.removeprefix(_HUB).strip("/"), public)
    if location.startswith("s3://"):
        return S3Backend(location, timeout)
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

    def obstacle(self, names: list[str]) -> str:
        return "" if os.access(self._folder, os.W_OK) else f"{self._folder} cannot be written"

    def erase(self, names: list[str]) -> None:
        self.drop([*names, *(path.name for path in self._folder.glob(".zoey-*.zoey.tmp"))])
        sync_folder(self._folder)


class S3Backend:
    """Credentials and the endpoint come from the usual AWS variables and files. No call reaches outside the prefix."""

    def __init__(self, url: str, timeout: float) -> None:
        options = {"read_timeout": timeout, "connect_timeout": timeout}
        try:
            self._s3, path = fsspec.url_to_fs(url.rstrip("/"), use_listings_cache=False, config_kwargs=options)
        except ImportError:
            raise OptionError(needs("history on S3", "s3fs")) from None
        self._bucket, _, self._prefix = f"{path}/".partition("/")

    def _call(self, method: str, **arguments: object) -> Any:
        return self._s3.call_s3(method, Bucket=self._bucket, **arguments)

    def names(self) -> list[str]:
        """A missing bucket is an error, and a missing prefix is not."""
        names, following = list[str](), dict[str, str]()
        while True:
            page = self._call("list_objects_v2", Prefix=self._prefix, Delimiter="/", **following)
            names += [each["Key"].removeprefix(self._prefix) for each in page.get("Contents", ())]
            if not page.get("IsTruncated"):
                return names
            following = {"ContinuationToken": page["NextContinuationToken"]}

    def put(self, name: str, file: BinaryIO) -> None:
        """The object appears only once it is whole. The parts of one that failed would be paid for, unseen."""
        upload = {
            "Key": (key := self._prefix + name),
            "UploadId": self._call("create_multipart_upload", Key=key)["UploadId"],
        }
        try:
            parts = [
                {
                    "PartNumber": number,
                    "ETag": self._call("upload_part", **upload, PartNumber=number, Body=data)["ETag"],
                }
                for number, data in enumerate(iter(lambda: file.read(_PART), b""), 1)
            ]
            self._call("complete_multipart_upload", **upload, MultipartUpload={"Parts": parts})
        except Exception:
            with contextlib.suppress(Exception):  # the first error says more
                self._call("abort_multipart_upload", **upload)
            raise

    def get(self, name: str, file: BinaryIO) -> None:
        with self._s3.open(f"{self._bucket}/{self._prefix}{name}") as source:
            shutil.copyfileobj(source, file)

    def drop(self, names: list[str]) -> None:
        for name in names:  # one by one, since a bulk delete succeeds even if every key is refused
            self._call("delete_object", Key=self._prefix + name)

    def obstacle(self, names: list[str]) -> str:
        versions = (self._call("head_object", Key=self._prefix + name).get("VersionId") for name in names)
        if any(version not in (None, "", "null") for version in versions):
            return f"the bucket {self._bucket} keeps old versions of what is deleted"
        try:
            self.drop(["zoey-none"])
        except PermissionError:
            return f"the bucket {self._bucket} does not allow deleting"
        return ""

    def erase(self, names: list[str]) -> None:
        self.drop(names)


def _limit_hub_calls(timeout: float) -> None:
    """The Hub's client has no limit of its own, and many of its calls ask for none."""

    def limit(request: Any) -> None:
        request.extensions["timeout"] = dict.fromkeys(("connect", "read", "write", "pool"), timeout)

    kind, hooks = type(usual := huggingface_hub.get_session()), usual.event_hooks["request"]
    huggingface_hub.set_client_factory(lambda: kind(event_hooks={"request": [*hooks, limit]}, follow_redirects=True))


class HubBackend:
    """A model repository. It is created private, and a public one is refused unless that was asked for."""

    def __init__(self, repository: str, public: bool, api: Any = None) -> None:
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
        if names:
            self._api.delete_files(self._repository, delete_patterns=names)
        if not self.obstacle(names):  # deleting frees no space until the commits are squashed
            self._api.super_squash_history(self._repository)

    def obstacle(self, names: list[str]) -> str:
        if all(age_of(name) or name in _HUB_FURNITURE for name in self.names()):
            return ""
        return f"{_HUB}{self._repository} holds other files too, whose commits would be lost with the checkpoints'"

    def erase(self, names: list[str]) -> None:
        self.drop(names)
