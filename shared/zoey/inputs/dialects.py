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
_MOST_TITLES = 2  # above a table that has no name of one
_DECLARED = re.compile(r'"?sep=(.)"?[\r\n]')  # Excel's first line
_LOOKS_DELIMITED = re.compile(r"[,;\t]\S")
_MILLISECONDS = re.compile(r"(?<=:\d\d),(?=\d{3}\s)")  # in a log's time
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
    def unquoted(self) -> Dialect:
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

    @property
    def is_split(self) -> bool:
        """The delimiter does part its cells, and is not just in some of them."""
        return self.width > 1 and (self.has_header or self.evenness > 0.5)


def _key(name: str) -> str:
    """A column's name as it is matched."""
    return name.strip(" \ufeff").casefold()


def layout_of(content: Content, fields: Sequence[str], preferred: str) -> Layout:
    """Of all the ways to read the file's head, the one that makes most of a table."""
    declared = _DECLARED.match(content.start)
    delimiters = declared[1] if declared else dict.fromkeys(preferred + _DELIMITERS)
    layouts = (_layout(content, dialect, fields) for each in delimiters for dialect in _dialects(content, each))
    return max(layouts, key=lambda each: (each.has_header, each.is_split, each.evenness))


def delimiter_of_table(content: Content, fields: Sequence[str], needs_header: bool) -> str | None:
    """Whether a file is a table though its name does not say so."""
    opening = content.start[:4096].split("\n", 5)[:5]
    names = "|".join(map(re.escape, fields or TEXT_FIELDS))
    if opening[0].rstrip("\r") in ("text", '"text"') and not content.source.relative.suffix:
        return ","
    if not (
        _LOOKS_DELIMITED.search(_MILLISECONDS.sub("", opening[0])) or re.search(_header_cell(names), "\n".join(opening))
    ):
        return None
    layout = layout_of(content, fields, ",")
    rows, delimiter = layout.rows, layout.dialect.delimiter
    if layout.width < 2 or (delimiter == "|" and not layout.has_header):
        return None
    # Prose has a space after its commas, and code is indented with tabs.
    if any(cell.startswith(" ") for cell in rows[0]) or layout.dialect.skipinitialspace or not rows[0][-1]:
        return None
    if layout.has_header:
        is_plain = not layout.titles and delimiter != "|"  # prose may well show a small table
        return delimiter if layout.titles <= _MOST_TITLES and layout.evenness > (0.5 if is_plain else 0.9) else None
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
    rows, widest, found = [row for row in spaced if row], 0, None
    after_gap = [not above for above, row in zip([[""], *spaced], spaced, strict=False) if row]
    for number, row in enumerate(rows):
        # A title has fewer cells than the header, or an empty row below it.
        may_follow = _filled(row) > widest or (after_gap[number] and found is None)
        if may_follow and _is_header(row, rows[number + 1 :], fields):
            found = number
            if _filled(row) > 1:  # or it may yet be a title
                break
        widest = max(widest, _filled(row))
    titles = found if found is not None else int(bool(_DECLARED.match(content.start)))
    return Layout(dialect, rows[titles:], titles, found is not None, is_sound)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _is_header(row: list[str], later: list[list[str]], fields: Sequence[str]) -> bool:
    """It names the column of the text. But a cell of data may well be the word "text" too."""
    wanted = {_key(name) for field in fields if not field.isdecimal() for name in (field, field.partition(".")[0])}
    for column, name in enumerate(map(_key, row)):
        below = [each[column] for each in later if len(each) > column and each != row]
        is_chat = name in TEXT_FIELDS and all(cell[:1] in "[" for cell in below[:1])
        is_usual = name in USUAL_NAMES and str(column + 1) in fields  # where columns go by their numbers
        if name in wanted or is_usual or (not fields and (name == "text" or is_chat)):
            is_data = row[0].isdecimal() or (row[column] in below and any(" " in cell.strip() for cell in row))
            return not is_data
    return False
