"""`zoey score`, `zoey filter` and `zoey cutoffs`."""

import math
from typing import Annotated

from typer import Option

import zoey
from zoey.cli.options import Inputs, Json, Model, open_files
from zoey.cli.output import say, to_json
from zoey.settings import READING, SHARDING, Settings
from zoey.settings.options import taking

Against = Annotated[
    str | None,
    Option(metavar="MODEL", help="Compare with this model, in bits a token; with another tokenizer, a byte."),
]
Output = Annotated[
    str | None,
    Option("-o", "--output", metavar="PATH", help="A file, such as out.jsonl.gz; or a folder, for one an input."),
]
OutputFormat = Annotated[str | None, Option(metavar="KIND", help="Convert to this; the kinds are those of --format.")]
Prefix = Annotated[str, Option(metavar="TEXT", help="Put this before the names of the fields that are added.")]


@taking(*READING, *SHARDING, "threads")
def score(
    settings: Settings,
    model: Model,
    inputs: Inputs,
    repetition: Annotated[bool, Option("--repetition", help="Also say how much each document repeats itself.")] = False,
    against: Against = None,
    output: Output = None,
    output_format: OutputFormat = None,
    prefix: Prefix = "",
) -> None:
    """Write each document as it came, with its scores added."""
    from zoey.corpus import Judge, Scoring, run

    with open_files(inputs, settings, [model, against, output]) as files:
        run(Scoring(Judge.of(model, against, repetition, settings.threads), prefix), files, output, None, output_format)
    if output and files.offered:
        say(f"scored {files.offered - files.skipped:,} documents into {output}")


@taking(*READING, *SHARDING, "threads")
def keep(
    settings: Settings,
    model: Model,
    inputs: Inputs,
    max_perplexity: Annotated[float | None, Option(metavar="X", help="Drop a document above this.")] = None,
    max_repetition: Annotated[float | None, Option(metavar="X", help="Drop a document above this.")] = None,
    against: Against = None,
    max_difference: Annotated[
        float | None, Option(metavar="X", help="With --against, drop one above this.  [default: 0]")
    ] = None,
    output: Output = None,
    rejected: Annotated[str | None, Option(metavar="PATH", help="Keep what is dropped here, with the reason.")] = None,
    output_format: OutputFormat = None,
    prefix: Prefix = "",
) -> None:
    """Write the documents that pass, as they came."""
    from zoey.corpus import Filtering, Judge, run

    if max_difference is not None and not against:
        raise zoey.OptionError("--max-difference needs --against")
    asked = {
        "perplexity": max_perplexity,
        "repetition": max_repetition,
        "difference": (max_difference or 0) if against else None,
    }
    limits = {name: limit for name, limit in asked.items() if limit is not None}
    if not limits or any(map(math.isnan, limits.values())):
        raise zoey.OptionError("give --against, or a number for --max-perplexity or --max-repetition; see zoey cutoffs")
    with open_files(inputs, settings, [model, against, output, rejected]) as files:
        job = Filtering(Judge.of(model, against, "repetition" in limits, settings.threads), prefix, limits)
        run(job, files, output, rejected, output_format)
    if job.seen or not output:
        say(f"kept {job.kept:,} of {job.seen:,} documents")
    if against and job.seen and not job.kept:
        say(f"if {against} has learnt these documents, it favours them all; train it on others of their kind")


@taking(*READING, "threads")
def cutoffs(
    settings: Settings,
    model: Model,
    inputs: Inputs,
    against: Against = None,
    sample: Annotated[int, Option(metavar="N", min=1, max=10**7, help="Documents, drawn evenly from all.")] = 10_000,
    json: Json = False,
) -> None:
    """Show percentiles of the scores, to choose filter's limits."""
    from zoey.corpus import Judge, percentiles

    with open_files(inputs, settings, [model, against]) as files:
        table = percentiles(Judge.of(model, against, True, settings.threads), files, sample)
    if json:
        return print(to_json(table))
    print("percentile" + "".join(f"{name:>12}" for name in table))
    for percent in table["perplexity"]:
        print(f"{percent:10}" + "".join(f"{column[percent]:12.3f}" for column in table.values()))
