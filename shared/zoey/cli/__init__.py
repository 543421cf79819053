"""The command line. Results go to stdout; progress and errors go to stderr."""

import logging
import os
import signal
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from zoey.cli import chat, corpus, cutoffs, draft, explain, merge, plot, read, resize, services, train, trinity
from zoey.cli.output import Notices, say
from zoey.errors import ZoeyError
from zoey.settings.command import App
from zoey.startup import tune_process

_HINTS = {
    "No such option": "put -- before a text that starts with a dash, or ",
    "Got unexpected extra": "put a text of several words in quotes, or ",
}

app = App(help="Zoey learns text into a file that never grows, then scores, classifies, predicts and completes it.")
app.command()(train.train)
app.command("eval")(read.evaluate)
app.command()(corpus.score)
app.command()(corpus.classify)
app.command("filter")(corpus.keep)
app.command()(cutoffs.cutoffs)
app.command()(read.predict)
app.command()(read.generate)
app.command()(chat.chat)
app.command()(explain.explain)
app.command()(draft.draft)
app.command()(plot.plot)
app.command()(read.info)
app.command()(merge.merge)
app.command()(resize.resize)
app.command()(services.up)
app.command()(services.scale)
app.command()(services.pull)
app.add_typer(trinity.app, name="trinity")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"zoey {version('zoey-vsa')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    tune_process()
    logging.getLogger("zoey").addHandler(Notices())
    logging.getLogger("zoey").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="zoey", standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as head does
        os._exit(1)
    except typer.TyperException as error:
        message = error.format_message().rstrip(".")
        hint = next((hint for start, hint in _HINTS.items() if message.startswith(start)), "")
        say(f"error: {message}; {hint}see --help")
        status = 2
    except ZoeyError as error:
        say(f"error: {error}")
        status = 1
    except OSError as error:
        say(f"error: cannot write {error.filename or 'the output'}: {error.strerror}")
        status = 1
    except MemoryError:
        say("error: out of memory; a model in training takes as much as its size")
        status = 1
    sys.exit(status)
