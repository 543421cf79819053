"""Errors that a user can act on. Each message is one line that names the cause and the fix."""

import operator
from typing import Any

MISCONFIGURED = 2  # a service's exit status when starting again would not help


class ZoeyError(Exception):
    """The base of every error that Zoey raises on purpose."""


class InputError(ZoeyError):
    """Text, ids or a file of them cannot be read."""


class ModelError(ZoeyError):
    """A model file cannot be opened or saved."""


class OptionError(ZoeyError, ValueError):
    """An option is out of range, or contradicts the model."""


class UnsoundModel(ModelError):
    """A file's contents are damaged, or are not a model."""


class NewerFormat(ModelError):
    """A sound file that only a later release can read."""

    @classmethod
    def of(cls, name: object, found: object, known: object) -> NewerFormat:
        return cls(
            f"{name} is from a newer version of Zoey (format {found}, where this one reads {known}); upgrade Zoey"
        )


class ServiceError(ZoeyError):
    """A service cannot be reached, or has refused a call. `code` is the name of its gRPC status."""

    def __init__(self, message: str, code: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.code = code


def whole_number(value: Any, what: str) -> int:
    """An option as a plain int. 64.0 and True would pass every comparison, and then be saved as they are."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise OptionError(f"{what} must be a whole number, not {value!r}")
    return operator.index(value)


def brief(error: BaseException) -> str:
    """Another library's error as a part of one line."""
    kind = "" if isinstance(error, ZoeyError) else f"{type(error).__name__}: "
    return kind + " ".join(str(error).split())[:400]


def first_error[Error: Exception](errors: ExceptionGroup[Error]) -> Error:
    first = errors.exceptions[0]
    return first_error(first) if isinstance(first, ExceptionGroup) else first


def needs(what: str, package: str) -> str:
    """The message for an optional package that is missing.

    It names the package and not our extra, since `pip install zoey` would fetch another project.
    """
    return f"{what} needs {package}; install it with pip install {package}"
