"""A text's lines or paragraphs, and the text without some of them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from zoey.errors import OptionError


class Span(NamedTuple):
    """In characters. It is never blank, and has no line end of its own."""

    start: int
    end: int


def checked(by: str | None) -> str | None:
    if by not in (None, "line", "paragraph"):
        raise OptionError(f"--by takes line or paragraph, not {by!r}")
    return by


def spans_of(text: str, by: str) -> list[Span]:
    """Blank lines end a paragraph."""
    spans, start, is_open = list[Span](), 0, False
    for line in text.split("\n"):
        if is_blank := not line or line.isspace():
            pass
        elif is_open:
            spans[-1] = Span(spans[-1].start, start + len(line.rstrip("\r")))
        else:
            spans.append(Span(start, start + len(line.rstrip("\r"))))
        start, is_open = start + len(line) + 1, by == "paragraph" and not is_blank
    return spans


def only(text: str, spans: Sequence[Span], kept: Sequence[bool]) -> str:
    """Between two spans that stay stands the widest of the gaps that were there, so paragraphs stay apart.

    >>> only(text := "Menu\\nOne.\\nAd\\n\\nTwo.\\n", spans_of(text, "line"), [False, True, False, True])
    'One.\\n\\nTwo.\\n'
    """
    gaps = [text[before.end : after.start] for before, after in itertools.pairwise(spans)]
    parts, last = [text[: spans[0].start]], None
    for number in itertools.compress(range(len(spans)), kept):
        parts += [] if last is None else [max(gaps[last:number], key=lambda gap: gap.count("\n"))]
        parts.append(text[spans[number].start : spans[number].end])
        last = number
    return "".join([*parts, text[spans[-1].end :]])
