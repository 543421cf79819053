"""A command line in which no option is passed over."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption


class Command(TyperCommand):
    """Of an option that is given twice, typer would take the last value in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                ctx.fail(f"{option.opts[-1]} is given {count} times, and takes one value")
        return super().parse_args(ctx, args)


class App(typer.Typer):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            **options,
            add_completion=False,
            rich_markup_mode=None,  # importing rich would triple the time that --help takes
            pretty_exceptions_enable=False,
            context_settings={"help_option_names": ["-h", "--help"]},
        )

    def command[Function: Callable[..., Any]](self, *arguments: Any, **options: Any) -> Callable[[Function], Function]:
        return super().command(*arguments, cls=Command, **options)
