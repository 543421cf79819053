"""`zoey resize`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import zoey
from zoey.cli.options import Model
from zoey.cli.output import printable, save_over


def resize(
    model: Model,
    size: Annotated[str, Option("--size", metavar="SIZE", help="The new size, 256KiB to 4GiB.")],
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The resized model.")],
    force: Annotated[
        bool, Option("--force", help="Replace another model that is at the output, or MODEL itself.")
    ] = False,
) -> None:
    """Make a model larger or smaller, without its text."""
    resized = zoey.Organism.load(model).resized(size)
    save_over(resized, output, force)
    print(printable(f"{output}: resized to {size}, with {resized.tokens_seen:,} tokens"))
