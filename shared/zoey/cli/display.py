"""Live status: a bar on a terminal, and a line now and then anywhere else."""

import contextlib
import sys
import time
from typing import Any, Self

lazy from rich.console import Console, Group
lazy from rich.live import Live
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
lazy from rich.text import Text

from zoey.cli.output import printable, say

_BAR_SECONDS = 0.1
_LINE_SECONDS = 10.0


class Display(contextlib.ExitStack):
    def __enter__(self) -> Self:
        self._on_terminal = sys.stderr.isatty()
        self._every = _BAR_SECONDS if self._on_terminal else _LINE_SECONDS
        self._due, self._last = time.monotonic() + self._every, ""
        if self._on_terminal:
            words = TextColumn("{task.description}", markup=False)
            self._bar = Progress(BarColumn(12), TaskProgressColumn(), TimeRemainingColumn(compact=True), words)
            self._task, self._below = (
                self._bar.add_task("starting", total=None),
                Text(style="dim", no_wrap=False, overflow="fold"),
            )
            both, console = Group(self._bar, self._below), Console(stderr=True, soft_wrap=True)
            self.enter_context(Live(both, console=console, transient=True, redirect_stdout=sys.stdout.isatty()))
        return self

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def show(self, fraction: float | None, headline: str, figures: str) -> None:
        if not self.due:
            return
        self._due = time.monotonic() + self._every
        if self._on_terminal:
            total = None if fraction is None else 1
            self._bar.update(self._task, total=total, completed=fraction, description=printable(headline))
            self._below.plain = figures
        elif headline != self._last:
            say("; ".join(filter(None, [headline, figures])))
        self._last = headline


def describe_pace(tokens: int, rate: float, perplexity: float | None) -> str:
    return f"{tokens:,} tokens, {rate:,.0f} tokens/s" + (f", perplexity {perplexity:,.1f}" if perplexity else "")


def describe_figures(step: int, live: Any, blind: float | None) -> str:
    """`live` is a StepReport, or its twin in the trainer's status."""
    return (
        f"classic organism, step {step:,}: map%={live.map_percent:.0f} map_dot={live.map_dot} "
        f"map_sharp={live.map_sharp:d} ppl={live.ppl:.0f} mem={live.mem} best={live.best:.2f} ever={live.ever:.2f}"
    ) + ("" if blind is None else f" blind={blind:.2f}")
