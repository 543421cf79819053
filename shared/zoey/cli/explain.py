"""`zoey explain`: a text coloured by surprise, and the heads behind each token."""

import html
from pathlib import Path
from typing import Annotated

from typer import Option
lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.segment import Segment, Segments
lazy from rich.style import Style
lazy from rich.text import Text as Styled

import zoey
from zoey.cli import labels
from zoey.cli.options import Json, Model, NoProbe, Text
from zoey.cli.output import printable, to_json, write_report

_MOST_BITS = 16  # about those of a token drawn at random
_SHADES = ((214, 240, 214), (255, 243, 176), (255, 150, 130))  # at none, half and all of those; black reads on each
_HEADS_SHOWN = 3
_STYLE = """body { font: 16px/1.6 system-ui, sans-serif; max-width: 50em; margin: 2em auto; padding: 0 1em; color: #000;
background: #fff } .text { white-space: pre-wrap; overflow-wrap: anywhere; font-size: 1.15em }
.text span { border-right: 1px solid #fff } table { border-collapse: collapse } th { text-align: left }
td, th { padding: 0 .6em; border-bottom: 1px solid #fff } td:first-child { white-space: pre; font-family: monospace }
td:nth-child(2) { text-align: right }"""
_HEAD = f'<!doctype html><meta charset="utf-8"><title>Zoey explains</title><style>{_STYLE}</style>'


def explain(
    model: Model,
    text: Text,
    page: Annotated[
        Path | None, Option("--html", metavar="FILE", help="Write one page, which needs nothing else.")
    ] = None,
    no_probe: NoProbe = False,
    json: Json = False,
) -> None:
    """Colour a text by surprise, and show what predicted each token; or the words behind a label."""
    loaded = zoey.load(model)
    labels.refuse_no_probe(loaded, no_probe)
    if isinstance(loaded, zoey.Classifier):
        return _explain_label(loaded.explain(text), page, json)
    tokens = loaded.explain(text, probe=not no_probe)
    if page:
        write_report(page, _page(tokens).encode())
    if json:
        print(to_json(tokens))
    elif not page:
        _print(tokens)


def _explain_label(reasons: zoey.Reasons, page: Path | None, json: bool) -> None:
    if page:
        spans = (
            f'<span style="background: {_shade(_MOST_BITS / 2 - 4 * word.bits)}" title="{word.bits:.2f} bits">'
            f"{html.escape(printable(word.text))}</span>"
            for word in reasons.words
        )
        heading = (
            f"{reasons.predicted}, with a confidence of {reasons.confidence:.3f}. Green speaks for it, and red for"
        )
        heading, words = html.escape(f"{heading} {reasons.runner_up}."), " ".join(spans)
        body = f'<p>{heading}\n<p class="text">{words}</p>\n'
        write_report(page, f"{_HEAD}\n{body}".encode())
    if json:
        print(to_json(reasons))
    elif not page:
        labels.print_reasons(reasons)


def _print(tokens: list[zoey.Explained]) -> None:
    # A rich table would take forty times as long as explaining does.
    width, styles = max(cell_len("token"), *(cell_len(_label(token)) for token in tokens)), []
    rows = [Segment(f"{'token':<{width}}  {'bits':>5}  predicted by\n", Style(bold=True))]
    for token in tokens:
        styles.append(Style.parse(f"black on {_shade(token.bits)}"))
        rest = f"{'':{width - cell_len(_label(token))}}  {token.bits:5.1f}  {_heads(token)}\n"
        rows += [Segment(_label(token), styles[-1]), Segment(rest)]
    text = Styled.assemble(*zip((printable(token.text, keep="\n") for token in tokens), styles, strict=True))
    Console(highlight=False).print(text, "", Segments(rows), Styled(f"\n{_summary(tokens)}"), sep="\n", soft_wrap=True)


def _page(tokens: list[zoey.Explained]) -> str:
    spans, rows = [], []
    for token in tokens:
        style, shown = f'style="background: {_shade(token.bits)}"', html.escape(printable(token.text, keep="\n\t"))
        spans.append(f'<span {style} title="{token.bits:.1f} bits: {html.escape(_heads(token))}">{shown}</span>')
        rows.append(f"<tr><td {style}>{html.escape(_label(token))}<td>{token.bits:.1f}<td>{html.escape(_heads(token))}")
    legend = " ".join(f'<span style="background: {_shade(bits)}">&ensp;{bits}&ensp;</span>' for bits in range(0, 17, 4))
    return "\n".join(
        [
            _HEAD,
            f"<p>{_summary(tokens)}. Bits of surprise: {legend}",
            f'<p class="text">{"".join(spans)}</p>',
            "<table><tr><th>token<th>bits<th>predicted by",
            *rows,
            "</table>\n",
        ]
    )


def _label(token: zoey.Explained) -> str:
    return printable(token.text) or ("(end)" if token.is_end else "(part)")


def _heads(token: zoey.Explained) -> str:
    leader = "".join(f" ({program} {share:.0%})" for program, share in list(token.swarm.items())[:1])
    shown = list(token.heads.items())[:_HEADS_SHOWN]
    return ", ".join(f"{name} {share:.0%}{leader * (name == 'swarm')}" for name, share in shown)


def _summary(tokens: list[zoey.Explained]) -> str:
    return f"{len(tokens):,} tokens, perplexity {2 ** (sum(token.bits for token in tokens) / len(tokens)):,.1f}"


def _shade(bits: float) -> str:
    """A colour from green, for no surprise, through yellow to red."""
    half, way = divmod(min(max(2 * bits / _MOST_BITS, 0), 1.999), 1)
    pairs = zip(_SHADES[int(half)], _SHADES[int(half) + 1], strict=True)
    return "#" + "".join(f"{round(low + way * (high - low)):02x}" for low, high in pairs)
