"""Perplexity against bytes, from the rows of `quality.py`'s table."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from zoey.sizes import parse_size

LINES = {"Zoey": ("#0b5fa5", "o-"), "Zoey, no probe": ("#0b5fa5", "o:"), "KenLM": ("#c2500f", "s-")}


def draw(rows: list[dict[str, str]], path: Path) -> None:
    corpora = list(dict.fromkeys(row["Corpus"] for row in rows))
    figure = Figure((3.4 * len(corpora), 3.3), layout="constrained")
    panels = figure.subplots(1, len(corpora), sharey=True, squeeze=False)[0]
    for corpus, axes in zip(corpora, panels, strict=True):
        own = [row for row in rows if row["Corpus"] == corpus]
        for name, (colour, style) in LINES.items():
            points = [(parse_size(row["Size"]), float(row[name])) for row in own if row[name][0].isdigit()]
            axes.plot(
                [size for size, _ in points],
                [value for _, value in points],
                style,
                color=colour,
                label=name,
                markersize=4,
            )
        axes.set(title=corpus, xscale="log", yscale="log", xlabel="Size of the file")
        axes.set_xticks([parse_size(row["Size"]) for row in own], [row["Size"] for row in own], fontsize=8)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_minor_locator(NullLocator())
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("Perplexity (lower is better)")
    panels[0].legend(frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):  # the same figures give the same file
        figure.savefig(path, metadata={"Date": None})
