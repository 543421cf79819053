"""`zoey train`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import zoey
from zoey import defaults
from zoey.cli import labels
from zoey.cli.options import Inputs, Label, open_files
from zoey.cli.output import printable, say
from zoey.cli.progress import Monitor
from zoey.settings import MODEL, READING, SHARDING, Settings
from zoey.settings.options import taking
lazy from zoey.config import parse_settings
lazy from zoey.models import is_classifier


@taking(*MODEL, *READING, "if_unsure", *SHARDING, "threads")
def train(
    settings: Settings,
    inputs: Inputs,
    output: Annotated[
        str, Option("-o", "--output", metavar="MODEL", help="NAME.zoey, or NAME.json for the classic one.")
    ],
    label: Label = None,
    description: Annotated[str | None, Option(metavar="TEXT", help="What the model is, for zoey info.")] = None,
    licence: Annotated[
        str | None, Option("--licence", "--license", metavar="NAME", help="The model's licence.")
    ] = None,
    passes: Annotated[int | None, Option(metavar="N", help="Learn the inputs N times, seen before or not.")] = None,
    log: Annotated[Path | None, Option(metavar="FILE", help="Append progress and swarm steps, as JSON Lines.")] = None,
    save_every: Annotated[float, Option(metavar="SECONDS", help="Time between saves.")] = defaults.SAVE_EVERY,
    samples: Annotated[bool, Option("--samples", help="At each save, show her continuing the latest text.")] = False,
) -> None:
    """Learn text, or with --label its labels. Ctrl-C saves, and the same command resumes."""
    if log and log.resolve() in {path.resolve() for path in map(Path, [output, *inputs])}:
        raise zoey.OptionError(f"the log {log} is also the model or an input; choose another name")
    if "-" in inputs and sys.stdin.isatty():
        say("reading what you type; Ctrl-D ends it")
    if label is not None or is_classifier(Path(output)):
        if any((settings.half_life, settings.set, settings.swarm_every, log, samples)):
            raise zoey.OptionError("a classifier takes none of --half-life, --set, --swarm-every, --log and --samples")
        with (
            open_files(inputs, settings, [], label) as files,
            zoey.Classifier.open(output, settings.size) as classifier,
        ):
            _describe(classifier, output, description, licence)
            return labels.train(classifier, files, output, settings, passes, save_every)
    config = parse_settings(settings.set)

    with (
        open_files(inputs, settings, [log]) as files,
        zoey.Organism.open(
            output,
            settings.size,
            seed=settings.seed,
            config=config,
            tokenizer=settings.tokenizer,
            half_life=settings.half_life,
            normalize=settings.normalize,
        ) as model,
        Monitor(log) as monitor,
    ):
        _describe(model, output, description, licence)
        before = model.tokens_seen
        try:
            done = model.train(
                files,
                passes=passes,
                if_unsure=settings.if_unsure,
                swarm_every=settings.swarm_every,
                threads=settings.threads,
                save_every=save_every,
                on_progress=monitor.on_progress,
                on_step=monitor.on_step,
                on_sample=_show_sample if samples else None,
                blind=log is not None,
            )
            monitor.on_end(done)
        except KeyboardInterrupt, SystemExit:
            if model.tokens_seen > before:
                say(f"stopped, and saved {output} at {model.tokens_seen:,} tokens")
            raise
    print(printable(f"{output}: learnt {done.tokens:,} tokens in {done.seconds:.1f} s; {done.tokens_seen:,} in all"))


def _describe(
    model: zoey.Organism | zoey.Classifier, output: str, description: str | None, licence: str | None
) -> None:
    """A model that exists is changed and saved at once, even if it then has nothing to learn, so the user is told."""
    given = {name: text for name, text in (("description", description), ("licence", licence)) if text is not None}
    before = model.info() if given and Path(output).exists() else None
    model.describe(description, licence)
    if before and (changed := [name for name, text in given.items() if text != (getattr(before, name) or "")]):
        say(f"changed the {' and the '.join(changed)} of {output}")


def _show_sample(prompt: str, completion: zoey.Completion) -> None:
    say(f"sample: {prompt} |{completion.text}")
