"""`zoey train`."""

import contextlib
import re
from pathlib import Path
from typing import Annotated

from typer import Option

import zoey
from zoey import defaults
from zoey.cli.options import Encoding, Field, Inputs, Lines, Threads
from zoey.cli.output import printable, say
from zoey.cli.progress import progress_bar, training_log


def train(
    inputs: Inputs,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The model to create, or to go on with.")],
    size: Annotated[
        str | None,
        Option("--size", metavar="SIZE", help=f"The file's size for life, 256KiB to 4GiB. [{defaults.SIZE}]"),
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The model's seed for life. [0]")] = None,
    passes: Annotated[int | None, Option(metavar="N", help="Learn the inputs N times, seen before or not.")] = None,
    shard: Annotated[str, Option(metavar="I/N", help="Learn every Nth document, with I from 0.")] = "0/1",
    log: Annotated[Path | None, Option(metavar="FILE", help="Append progress to this file, as JSON Lines.")] = None,
    save_every: Annotated[float, Option(metavar="SECONDS", help="Time between saves.")] = defaults.SAVE_EVERY,
    lines: Lines = False,
    field: Field = None,
    encoding: Encoding = defaults.ENCODING,
    threads: Threads = None,
) -> None:
    """Learn text. Ctrl-C saves, and the same command resumes."""
    if not (numbers := re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard)):
        raise zoey.OptionError(f"{shard!r} is not a shard; write one such as 0/4")
    if log and log.resolve() in {path.resolve() for path in (output, *map(Path, inputs))}:
        raise zoey.OptionError(f"the log {log} is also the model or an input; choose another name")
    part, own = (int(numbers[1]), int(numbers[2])), [log] if log else []
    files = zoey.Files(*inputs, lines=lines, field=field, encoding=encoding, shard=part, leave_out=own)

    with zoey.Organism.open(output, size, seed=seed) as model, contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(progress_bar()), *(stack.enter_context(training_log(path)) for path in own)]
        before = model.tokens_seen

        def on_progress(progress: zoey.Progress) -> None:
            for listener in listeners:
                listener(progress)

        try:
            done = model.train(files, passes=passes, threads=threads, save_every=save_every, on_progress=on_progress)
        except (KeyboardInterrupt, SystemExit):
            if model.tokens_seen > before:
                say(f"stopped, and saved {output} at {model.tokens_seen:,} tokens")
            raise
    print(printable(f"{output}: learnt {done.tokens:,} tokens in {done.seconds:.1f} s; {done.tokens_seen:,} in all"))
