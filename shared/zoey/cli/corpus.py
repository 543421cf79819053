"""`zoey score`, `zoey classify` and `zoey filter`."""

from typing import Annotated

from typer import Option

import zoey
from zoey.cli.options import Against, By, Inputs, Model, open_files
from zoey.cli.output import say
from zoey.settings import READING, SHARDING, Settings
from zoey.settings.options import taking
lazy from zoey.corpus import jobs, outputs, shares
lazy from zoey.corpus.jobs import Tally
lazy from zoey.corpus.judge import Judge
lazy from zoey.corpus.rules import Rules

Output = Annotated[
    str | None,
    Option("-o", "--output", metavar="PATH", help="A file, such as out.jsonl.gz; or a folder, with a file per input."),
]
OutputFormat = Annotated[str | None, Option(metavar="KIND", help="Convert to this; the kinds are those of --format.")]
Prefix = Annotated[str, Option(metavar="TEXT", help="Put this before the names of the fields that are added.")]
Most = Annotated[float | None, Option(metavar="X", help="Drop a text above this.")]


@taking(*READING, *SHARDING, "threads")
def score(
    settings: Settings,
    model: Model,
    inputs: Inputs,
    repetition: Annotated[bool, Option("--repetition", help="Also say how much each document repeats itself.")] = False,
    against: Against = None,
    buckets: Annotated[bool, Option("--buckets", help="Also say which third it is in: head, middle or tail.")] = False,
    by: By = None,
    output: Output = None,
    output_format: OutputFormat = None,
    prefix: Prefix = "",
) -> None:
    """Write each document as it came, with its scores added."""
    if (judge := Judge(model, against, repetition, settings.threads, by)).classifies:
        raise zoey.ModelError(f"{model} is a classifier, which gives no perplexity; use zoey classify")
    _add_fields(judge, settings, inputs, buckets, output, output_format, prefix)


@taking(*READING, *SHARDING, "threads")
def classify(
    settings: Settings,
    model: Model,
    inputs: Inputs,
    by: By = None,
    output: Output = None,
    output_format: OutputFormat = None,
    prefix: Prefix = "",
) -> None:
    """Write each document as it came, with its predicted label and the confidence in that."""
    if not (judge := Judge(model, threads=settings.threads, by=by)).classifies:
        raise zoey.ModelError(f"{model} predicts text, and has no labels; make a classifier with zoey train --label")
    _add_fields(judge, settings, inputs, False, output, output_format, prefix)


def _add_fields(
    judge: Judge,
    settings: Settings,
    inputs: list[str],
    buckets: bool,
    output: str | None,
    format: str | None,
    prefix: str,
) -> None:
    with open_files(inputs, settings, [*judge.paths, output]) as files:
        cutoffs = shares.cutoffs(judge, files, Rules(), [1 / 3, 2 / 3]) if buckets else None
        outputs.run(jobs.Scoring(judge, prefix, cutoffs), files, output, None, format)
    if output and files.offered:
        verb = "classified" if judge.classifies else "scored"
        say(f"{verb} {files.offered - files.skipped:,} documents into {output}")


@taking(*READING, *SHARDING, "threads")
def keep(
    settings: Settings,
    model: Model,
    inputs: Inputs,
    share: Annotated[
        str | None, Option("--keep", metavar="SHARE", help="Keep the best of all inputs: 30%, 10-40%, or head,middle.")
    ] = None,
    max_perplexity: Most = None,
    max_repetition: Most = None,
    min_tokens: Annotated[int | None, Option(metavar="N", min=0, help="Drop a text with fewer.")] = None,
    against: Against = None,
    max_difference: Annotated[
        float | None, Option(metavar="X", help="With --against, drop a text above this.  [default: 0, without --keep]")
    ] = None,
    keep_label: Annotated[
        list[str] | None, Option(metavar="NAME", help="With a classifier, keep this label. It may be repeated.")
    ] = None,
    min_confidence: Annotated[
        float | None, Option(metavar="X", help="With a classifier, drop a text below this.")
    ] = None,
    by: By = None,
    output: Output = None,
    rejected: Annotated[str | None, Option(metavar="PATH", help="Keep what is dropped here, with the reason.")] = None,
    output_format: OutputFormat = None,
    prefix: Prefix = "",
) -> None:
    """Write the documents that pass, as they came; or with --by, without their parts that do not."""
    if max_difference is not None and not against:
        raise zoey.OptionError("--max-difference needs --against")
    bounds = None if share is None else shares.parse_share(share)
    wanted = [*map(zoey.Classifier.name_of, keep_label or ())]
    max_difference = 0 if against and max_difference is None and not bounds else max_difference
    rules = Rules(
        max_perplexity, max_repetition, max_difference, min_tokens, () if bounds else tuple(wanted), min_confidence
    )
    if rules == Rules() and not bounds:
        raise zoey.OptionError("say what to keep: --keep 30%, --against, --keep-label, or a limit from zoey cutoffs")
    judge = Judge(model, against, max_repetition is not None, settings.threads, by, wanted)
    rules.refuse_unfit(judge.classifies)
    if bounds and judge.classifies and not wanted:
        raise zoey.OptionError("a classifier's share is of the texts likeliest to have a label; add --keep-label")
    with open_files(inputs, settings, [*judge.paths, output, rejected]) as files:
        cutoffs = shares.cutoffs(judge, files, Rules() if bounds[0] else rules, bounds) if bounds else None
        job = jobs.Filtering(judge, prefix, rules, bounds, cutoffs)
        outputs.run(job, files, output, rejected, output_format)
    if job.spans.seen:
        say(_summary(job.spans, f"{by}s"))
    if job.documents.seen or not output:
        say(_summary(job.documents, "documents"))
    if against and job.documents.seen and not job.documents.kept and not bounds:
        say(f"if {against} has learnt these documents, it favours them all; train it on others of their kind")


def _summary(tally: Tally, what: str) -> str:
    dropped = ", ".join(f"{rule} {count:,}" for rule, count in tally.dropped.most_common())
    return f"kept {tally.kept:,} of {tally.seen:,} {what}" + (dropped and f"; dropped, by reason: {dropped}")
