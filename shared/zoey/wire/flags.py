"""A service's settings from its flags and variables, and back into flags."""

import argparse
import os
import shlex
from typing import Any, NoReturn, TypeVar, get_args, get_origin

import msgspec

from zoey.errors import OptionError
from zoey.wire.settings import Common

Settings = TypeVar("Settings", bound=Common)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OptionError(f"{message}; see --help")


class _Once(argparse.Action):
    """Of a flag that is given twice, argparse would take the last value in silence."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if hasattr(namespace, self.dest):
            parser.error(f"{_flag(self.dest)} is given twice, and takes one value")
        setattr(namespace, self.dest, values)


def parse(kind: type[Settings], program: str, arguments: list[str]) -> Settings:
    """Flags win over variables. A variable that is empty counts as not set, and a list's is split like a command."""
    description = "Each flag is also a variable: --peer-timeout is ZOEY_PEER_TIMEOUT."
    parser = _Parser(program, description=description, argument_default=argparse.SUPPRESS, allow_abbrev=False)
    values: dict[str, object] = {}
    for field in msgspec.structs.fields(kind):
        inner, *notes = get_args(field.type)
        default = f" [{field.default}]" if field.default and field.default is not msgspec.NODEFAULT else ""
        flag, text, is_list = _flag(field.name), notes[-1].description + default, get_origin(inner) is list
        if field.name == "inputs":
            parser.add_argument(field.name, nargs="*", help=text)
        else:
            parser.add_argument(
                flag, action="store_true" if inner is bool else "append" if is_list else _Once, help=text
            )
        if variable := os.environ.get(f"ZOEY_{field.name.upper()}"):
            values[field.name] = shlex.split(variable) if is_list else variable
    try:
        return msgspec.convert(values | vars(parser.parse_args(arguments)), kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).partition(" - at `$.")
        raise OptionError(f"{_flag(name.rstrip('`'))} or its variable: {problem}") from None


def flags(**values: object) -> list[str]:
    """The arguments that `parse` reads as these values. None and False are left out."""
    result = []
    for name, value in values.items():
        for each in value if isinstance(value, list) else [value]:
            if each is not None and each is not False:
                result.append(_flag(name) if each is True else f"{_flag(name)}={each}")
    return result


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
