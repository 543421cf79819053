"""From options and variables to Settings, for a command and for a service alike."""

import functools
import inspect
import json
import os
import shlex
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import msgspec
from typer import Argument, Option

from zoey.errors import OptionError
from zoey.settings import Settings

_FIELDS = {field.name: field for field in msgspec.structs.fields(Settings)}


def taking(*names: str, variables: Collection[str] = ()) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a Typer command these settings as options. It gets them together, as its parameter `settings`.

    `variables` names the settings that it also reads from the environment, where an option wins.
    """

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def call(**arguments: Any) -> Any:
            options = {name: arguments.pop(name) for name in names}
            given = {name: value for name, value in options.items() if value is not None and value is not False}
            return command(**arguments, settings=_checked(_from_environment(variables) | given))

        own = [each.replace(kind=each.KEYWORD_ONLY) for each in inspect.signature(command).parameters.values()]
        parameters = [*(each for each in own if each.name != "settings"), *map(_parameter, names)]
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        return call

    return decorate


def write_settings(settings: Settings, path: Path) -> None:
    path.write_text(json.dumps(msgspec.structs.asdict(settings)))  # which, unlike msgspec, takes any file's name


def read_settings(path: Path) -> Settings:
    try:
        return _checked(json.loads(path.read_text()))
    except (OSError, ValueError) as error:
        raise OptionError(f"cannot read the settings in {path}: {error}") from None


@functools.cache
def _parameter(name: str) -> inspect.Parameter:
    """Its default is to be left out, so that a variable can be told from an option."""
    field, kind = _FIELDS[name], _plain(_FIELDS[name].type)
    about = get_args(field.type)[-1]
    shown = f"  [default: {field.default}]" if field.default and field.default is not msgspec.NODEFAULT else ""
    words = {"metavar": about.extra["metavar"] or None, "help": about.description + shown, "show_default": False}
    option = Argument(**words) if name == "inputs" else Option(*about.extra["also"], _flag(name), **words)
    annotation = Annotated[kind if kind is bool else kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=False if kind is bool else None, annotation=annotation
    )


def _plain(annotation: Any) -> Any:
    """A type without its notes, and without None."""
    while get_args(annotation) and get_origin(annotation) is not list:
        annotation = get_args(annotation)[0]
    return annotation


def _from_environment(names: Collection[str]) -> dict[str, object]:
    """A variable that is empty counts as not set, and a list's is split like a command."""
    found = {name: value for name in names if (value := os.environ.get(f"ZOEY_{name.upper()}"))}
    try:
        return {n: shlex.split(value) if _plain(_FIELDS[n].type) == list[str] else value for n, value in found.items()}
    except ValueError as error:
        raise OptionError(f"a variable that holds a list cannot be split: {error}") from None


def _checked(values: dict[str, object]) -> Settings:
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).partition(" - at `$.")
        raise OptionError(f"{_flag(name.rstrip('`'))} or its variable: {problem}") from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
