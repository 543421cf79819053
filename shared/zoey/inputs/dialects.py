"""How a table is laid out: its delimiter, its quoting, and which row is its header."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from zoey.inputs.containers import Content
from zoey.inputs.fields import TEXT_FIELDS, USUAL_NAMES
from zoey.inputs.records import LONGEST

_DELIMITERS = ",;\t|"
_ROWS = 50  # that are looked at
_FEWEST_ROWS = 3  # of one width, by which a table with an unknown header is told from prose
_DECLARED = re.compile(r'"?sep=(.)"?[\r\n]')  # Excel's first line
_LOOKS_DELIMITED = re.compile(r"[,;\t]\S")
_NAME = re.compile(r"[A-Za-z_][\w.-]{0,39}\Z", re.ASCII)

csv.field_size_limit(max(csv.field_size_limit(), LONGEST))  # it is the whole process's, and 128 KiB by default


class Dialect(NamedTuple):
    """The csv module's parameters."""

    delimiter: str
    quoting: int = csv.QUOTE_MINIMAL
    escapechar: str | None = None
    skipinitialspace: bool = False

    def reader(self, lines: Iterator[str]) -> Any:
        return csv.reader(lines, strict=True, **self._asdict())

    @property
    def unquoted(self) -> "Dialect":
        return self._replace(quoting=csv.QUOTE_NONE, escapechar=None)


class Layout(NamedTuple):
    dialect: Dialect
    rows: list[list[str]]  # the first few that are not empty, from the header on
    titles: int  # rows above the header that are not empty
    has_header: bool
    is_sound: bool  # all that was looked at follows the dialect

    @property
    def width(self) -> int:
        return len(self.rows[0]) if self.rows else 0

    @property
    def evenness(self) -> float:
        """The share of its rows that are as wide as the first."""
        return sum(len(row) == self.width for row in self.rows) / (len(self.rows) + (not self.is_sound) or 1)


def key(name: str) -> str:
    """A column's name as it is matched."""
    return name.strip(" \ufeff").casefold()


def layout_of(content: Content, fields: Sequence[str], preferred: str) -> Layout:
    """Of all the ways to read the file's head, the one that makes most of a table."""
    declared = _DECLARED.match(content.start)
    delimiters = declared[1] if declared else dict.fromkeys(preferred + _DELIMITERS)
    layouts = (_layout(content, dialect, fields) for each in delimiters for dialect in _dialects(content, each))
    return max(layouts, key=lambda each: (each.has_header, each.width > 1 and each.evenness > 0.5, each.evenness))


def delimiter_of_table(content: Content, fields: Sequence[str], needs_header: bool) -> str | None:
    """Whether a file is a table though its name does not say so."""
    opening = content.start[:4096].split("\n", 5)[:5]
    names = "|".join(map(re.escape, fields or TEXT_FIELDS))
    if opening[0].rstrip("\r") in ("text", '"text"') and not content.source.relative.suffix:
        return ","
    if not (_LOOKS_DELIMITED.search(opening[0]) or re.search(_header_cell(names), "\n".join(opening))):
        return None
    layout = layout_of(content, fields, ",")
    rows, delimiter = layout.rows, layout.dialect.delimiter
    if layout.width < 2 or (delimiter == "|" and not layout.has_header):
        return None
    # Prose has a space after its commas, and code is indented with tabs.
    if any(cell.startswith(" ") for cell in rows[0]) or layout.dialect.skipinitialspace or not rows[0][-1]:
        return None
    if layout.has_header:
        return delimiter if layout.evenness > 0.5 else None
    is_prose = any(not row[0] or row[-1][:1] in ("", " ") for row in rows[1:]) and not all(
        map(_NAME.match, rows[0][1:])
    )
    enough = len(rows) >= (2 if all(map(_NAME.match, rows[0])) or not content.is_short else _FEWEST_ROWS)
    return delimiter if enough and layout.evenness == 1 and not (is_prose or needs_header) else None


def _header_cell(names: str) -> str:
    return rf'(?im)[,;\t|]"?({names})"?([,;\t|\r]|$)|^"?({names})"?[,;\t|]'


def _dialects(content: Content, delimiter: str) -> Iterator[Dialect]:
    """The first of equals counts."""
    first = content.start.lstrip("\r\n").partition("\n")[0]
    usual = Dialect(delimiter, skipinitialspace=0 < first.count(delimiter) == first.count(f"{delimiter} "))
    if delimiter == "\t" and _is_unquoted(content, usual):
        yield usual.unquoted
    yield usual
    if '\\"' in content.start:  # as Spark writes
        yield usual._replace(escapechar="\\")
    if delimiter == "\t":  # as most programs but spreadsheets write
        yield usual.unquoted


def _is_unquoted(content: Content, dialect: Dialect) -> bool:
    """Each line is a whole row, and stray quotes would join some."""
    if '"' not in content.start:
        return False
    lines, rows = _rows(content, dialect.unquoted)[0], _rows(content, dialect)[0]
    is_even = len({len(line) for line in lines}) == 1 and len(lines[0]) > 1
    return is_even and any("\n" in cell for row in rows for cell in row)


def _rows(content: Content, dialect: Dialect) -> tuple[list[list[str]], bool]:
    """The first rows, with [] for an empty one, and whether they ended without an error."""
    lines = io.StringIO(content.start, "").readlines()
    reader, rows = dialect.reader(iter(lines := lines if content.is_short else lines[:-1] or lines)), []
    try:
        for row in itertools.islice(reader, _ROWS):
            rows.append(row if "".join(row).strip() else [])
    except csv.Error:
        return rows, not content.is_short and reader.line_num == len(lines)
    return rows, True


def _layout(content: Content, dialect: Dialect, fields: Sequence[str]) -> Layout:
    spaced, is_sound = _rows(content, dialect)
    rows = [row for row in spaced if row]
    wanted = {key(name) for field in fields or TEXT_FIELDS for name in (field, field.partition(".")[0])}
    wanted -= {field for field in fields if field.isdecimal()}
    numbers = [int(field) - 1 for field in fields if field.isdecimal()]

    def is_header(row: list[str]) -> bool:
        """Where columns go by their numbers, only a usual name shows that there is one."""
        if not wanted.isdisjoint(map(key, row)):
            return True
        return any(key(cell) in USUAL_NAMES for number in numbers for cell in row[number : number + 1])

    def filled(row: list[str]) -> int:
        return sum(map(bool, row))

    # A title has fewer cells than the header, or an empty row below it.
    found, titles, widest = None, 0, 0
    for above, row in zip([[""], *spaced], spaced, strict=False):
        if row and is_header(row) and (filled(row) > widest or (found is None and not above)):
            found = titles
        titles, widest = titles + bool(row), max(widest, filled(row))
        if found is not None and filled(rows[found]) > 1:
            break
    titles = found if found is not None else int(bool(_DECLARED.match(content.start)))
    return Layout(dialect, rows[titles:], titles, found is not None, is_sound)
