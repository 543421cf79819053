"""`zoey plot`: a training log as a picture."""

import array
import io
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import zoey
from zoey.cli.output import write_report
from zoey.cli.progress import is_log
from zoey.errors import needs

_PANELS = {
    "Running perplexity": ["perplexity"],
    "Swarm's score": ["best agent", "mean of the agents", "best agent, blind"],
    "Dense map's top-1 so far in each 100 steps, %": ["map%"],
}
_MOST_POINTS = 2000  # on a line; a long log is averaged down to these


def plot(
    log: Annotated[Path, Argument(metavar="LOG", help="From zoey train --log.")],
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="A .png, .svg or .pdf file.")],
) -> None:
    """Draw a training log."""
    if output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise zoey.OptionError(f"{output} does not end in .png, .svg or .pdf")
    try:
        import numpy as np
        from matplotlib.figure import Figure
        from matplotlib.ticker import EngFormatter, LogFormatter
    except ImportError:
        raise zoey.OptionError(needs("plotting", "matplotlib")) from None

    series = _read(log)
    panels = {title: names for title, names in _PANELS.items() if series[names[0]]}
    figure = Figure((8, 2.6 * len(panels)), layout="constrained")
    for axes, (title, names) in zip(
        figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0], panels.items(), strict=True
    ):
        for name in filter(series.get, names):
            parts = np.array_split(np.reshape(series[name], (-1, 2)), min(len(series[name]) // 2, _MOST_POINTS))
            axes.plot(
                *np.transpose([part.mean(axis=0) for part in parts]),
                "o-" if len(parts) < 20 else "-",
                lw=1.2,
                label=name,
            )
        axes.set_title(title, loc="left")
        axes.grid(alpha=0.3, which="both")
        if len(names) > 1:
            axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3, frameon=False, fontsize="small")
        if names == ["perplexity"]:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=False, minor_thresholds=(2, 0.5)))
    axes.set_xlabel("tokens seen")
    axes.xaxis.set_major_formatter(EngFormatter())
    figure.savefig(picture := io.BytesIO(), format=output.suffix[1:].lower(), dpi=120)
    write_report(output, picture.getvalue())


def _read(log: Path) -> defaultdict[str, array.array[float]]:
    """Each line's points, as x, y, x, y, ..."""
    nothing = f"{log} has nothing to draw; make a log with zoey train --log"
    if log.is_file() and not is_log(log):
        raise zoey.InputError(nothing)
    series: defaultdict[str, array.array[float]] = defaultdict(lambda: array.array("d"))
    lines = zoey.Files(log, field="event", format="jsonl", skip_bad=True)  # a crash can leave half a line
    for document in lines.all_documents():
        event = document.fields or {}
        try:
            values = {"perplexity": event.get("perplexity")}
            if event["event"] == "step":
                values = {"best agent": event["best"], "mean of the agents": statistics.fmean(event["scores"])}
                values |= {"best agent, blind": max(event["blind_scores"] or [None]), "map%": event["map_percent"]}
            for name, value in values.items():
                if value is not None:
                    series[name].extend([event["tokens_seen"], value])
        except KeyError, TypeError, ValueError, OverflowError:
            raise zoey.InputError(f"{document.place} is not a line of a training log") from None
    if not series:
        raise zoey.InputError(nothing)
    return series
