"""`zoey merge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import zoey
from zoey.cli.output import printable, save_over
lazy from zoey.inputs.downloads import local
lazy from zoey.models import is_classifier


def merge(
    models: Annotated[list[str], Argument(metavar="MODEL", help="Of one size and settings.")],
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The merged model.")],
    weights: Annotated[
        str | None, Option(metavar="A,B,...", help="How much each counts.  [default: all alike]")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace another model that is at the output.")] = False,
    allow_overlap: Annotated[
        bool, Option("--allow-overlap", help="Merge models that have learnt the same text, which counts twice.")
    ] = False,
) -> None:
    """Make one model of several, such as shards."""
    if output.exists() and any(model.exists() and model.samefile(output) for model in map(Path, models)):
        raise zoey.OptionError(f"the output {output} is also an input, and would be counted again; choose another name")
    try:
        shares = [float(weight) for weight in weights.split(",")] if weights else None
    except ValueError:
        raise zoey.OptionError(f"{weights!r} is not a list of weights; write one such as 3,1") from None
    kind = zoey.Classifier if is_classifier(local(models[0])) else zoey.Organism
    merged = kind.merge(models, shares, allow_overlap=allow_overlap)
    save_over(merged, output, force)
    learnt = (
        f"{len(merged.labels):,} labels" if isinstance(merged, zoey.Classifier) else f"{merged.tokens_seen:,} tokens"
    )
    print(printable(f"{output}: merged, with {learnt}"))
