"""CSV and TSV. A row's `raw` is its text and its cells."""

import csv
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from zoey.inputs import dialects, records
from zoey.inputs.containers import BOM, UNDECODABLE, BadFile, Content, undecoded
from zoey.inputs.documents import Document, Reader, Task
from zoey.inputs.fields import SYSTEM, TEXT_FIELDS, advice, matching
from zoey.inputs.formats import named
from zoey.inputs.records import BadRecord


class CsvReader(Reader):
    names: list[str]

    def __init__(self, content: Content, format: str, task: Task) -> None:
        super().__init__(content, format, task)
        self.layout = dialects.layout_of(content, task.fields, "\t" if format == "tsv" else ",")
        self.dialect = self.layout.dialect
        self._rows, self._has_begun = self._split(), False
        self.titles = self.header = ""  # as they stand
        self.names = [str(number) for number in range(1, self.layout.width + 1)]
        for _ in range(self.layout.titles):
            self.titles += next(self._rows)[1]
        self._header_cells = None
        if self.layout.has_header:
            _, self.header, self._header_cells = next(self._rows)
            if undecoded(self.titles + self.header):
                raise BadFile(f"{self.file}:1: {UNDECODABLE}")
            self._name_columns(self.layout.rows[0])
        self._needed = self._find_needed() if self.layout.rows or content.start.strip(',;\t"\r\n ') else {}

    @property
    def line_end(self) -> str:
        first = self.header or self.content.start.partition("\n")[0] + "\n"
        return "\r\n" if first.endswith("\r\n") else "\n"

    def read(self) -> Iterator[Document]:
        dealer, text_of, needed = self.dealer, self.fields.text_of, self._needed.items()
        width, fewest = len(self.names), max(self._needed.values(), default=0) + 1
        self._has_begun = True
        for number, raw, cells in self._rows:
            if cells == self._header_cells and width > 1:  # files that were joined
                continue
            try:
                if isinstance(cells, BadRecord):
                    raise cells
                if undecoded(raw):
                    raise BadRecord(UNDECODABLE)
                if len(cells) < width and raw[-1] not in "\r\n":
                    raise BadRecord("the last row is short and has no end, so the file is cut off; copy it again")
                if len(cells) != width and (len(cells) < fewest or any(cells[width:])):
                    raise BadRecord(
                        f"the row has {len(cells)} cells, and the first has {width}; "
                        f"put a cell in quotes if it holds {self.dialect.delimiter!r} or a line break"
                    )
                text = text_of({name: cells[column] for name, column in needed})
            except BadRecord as error:
                if dealer.takes(""):
                    yield from self.bad(error, number, (raw, None))
            else:
                text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
                if dealer.takes(text):
                    yield Document([text], self, number, None, (raw, cells), dealer.shard)

    def record(self, document: Document) -> dict[str, Any]:
        return dict.fromkeys(self.names, "") | dict(zip(self.names, document.raw[1], strict=False))

    def value(self, document: Document, name: str) -> Any:
        return super().value(document, self.names[int(name) - 1] if self._is_column_number(name) else name)

    def rewritten(self, document: Document, text: str) -> Document:
        (raw, cells), needed = document.raw, self._needed
        column = needed[str(self.fields.path_in({name: cells[column] for name, column in needed.items()})[0])]
        cell = text.replace("\n", "\r\n") if "\r\n" in cells[column] else text
        return replace(
            document, parts=[text], raw=(raw, records.with_value(cells, [column], cell)), edited=self.names[column]
        )

    def as_it_came(self, document: Document) -> Iterable[str]:
        return document.raw[:1]

    def _is_column_number(self, name: str) -> bool:
        """Columns count from 1. The length is checked since int() refuses thousands of digits."""
        return name.isdecimal() and len(name) < 10 and 1 <= int(name) <= len(self.names)

    def _name_columns(self, cells: list[str]) -> None:
        """One with no name, or with an earlier one's, goes by its number."""
        taken = set[str]()
        for column, cell in enumerate(cells):
            if name := cell.strip(" " + BOM):
                self.names[column] = f"{name}.{column + 1}" if name in taken else name
                taken.add(name)

    def _find_needed(self) -> dict[str, int]:
        """The columns that hold the text, under the names that it is looked for by."""
        needed, rows, asked = {}, self.layout.rows, self.task.fields
        names = [cell.strip(" " + BOM) for cell in rows[0]] if self.layout.has_header else []
        for field in asked or TEXT_FIELDS:
            if self._is_column_number(field):
                needed[field] = int(field) - 1
            elif found := matching(names, name := field) or matching(names, name := field.partition(".")[0]):
                if len(found) > 1 or names.count(found[0]) > 1:
                    raise BadFile(f"{self.file} has two columns named {name!r}; choose one by number, as in --field 2")
                needed[name] = names.index(found[0])
            elif asked:
                raise self._lacking(field)
        if not needed:
            raise self._lacking("text")
        return needed if asked else needed | {name: names.index(name) for name in matching(names, SYSTEM)}

    def _lacking(self, field: str) -> BadFile:
        first, *others = self.layout.rows or [[]]
        if field.isdecimal():
            return BadFile(f"{self.file} has no column {field}; its {len(first)} count from 1")
        is_header = bool(others) and all(len(cell.split()) < 3 and not cell.strip().isdecimal() for cell in first)
        names = [cell.strip() for cell in first] if is_header else [str(number + 1) for number in range(len(first))]
        sample = [dict(zip(names, row, strict=False)) for row in (others if is_header else self.layout.rows)]
        is_guess = "--format" not in (fix := advice(sample)) and not named(self.content.source.relative)
        return BadFile(
            f"{self.file} is read as a table, and has no column {field!r}; {fix}{', or --format text' * is_guess}"
        )

    def _split(self) -> Iterator[tuple[int, str, Any]]:
        """The line, the text and the cells of each row that is not empty. A bad one has the cause for its cells."""
        source = iter(functools.partial(self.content.text("").readline, records.LONGEST + 1), "")
        held, again, number, length = list[str](), list[str](), 1, 0

        def lines() -> Iterator[str]:
            nonlocal length
            while line := again.pop() if again else next(source, ""):
                held.append(line := line if held else line.removeprefix(BOM))
                if (length := length + len(line)) > records.MOST_VALUES:  # a shorter row is within both limits
                    self._refuse_excess(line, length, number)
                yield line

        reader, is_retry = self.dialect.reader(lines()), False
        while True:
            held.clear()
            length = 0
            try:
                if (cells := next(reader, None)) is None:
                    return
            except csv.Error as error:
                if not is_retry and (other := self._other_dialect(held[0])):
                    again.extend(reversed(held))
                    reader, is_retry = other.reader(lines()), True
                    continue
                cells = BadRecord(
                    f"its quotes do not pair up by line {number + len(held) - 1} ({error}); "
                    "within quotes, write each quote twice"
                )
            if is_retry:
                reader, is_retry = self.dialect.reader(lines()), False
            if isinstance(cells, BadRecord) or any(map(str.strip, cells)) or (self._has_begun and cells == [""]):
                yield number, "".join(held), cells
            number += len(held)

    def _other_dialect(self, line: str) -> dialects.Dialect | None:
        """For a row whose quotes do not pair up. A file's first quote may come long after its head."""
        if self.dialect.delimiter == "\t":
            self.dialect = self.dialect.unquoted  # they are text, here and from here on
            return self.dialect
        return self.dialect._replace(escapechar="\\") if '\\"' in line else None

    def _refuse_excess(self, line: str, length: int, number: int) -> None:
        cells = sum(part.count(self.dialect.delimiter) for part in line.split('"', records.MOST_VALUES)[::2])
        if length > records.LONGEST or cells > records.MOST_VALUES:
            excess = f"{records.LONGEST:,} characters" if length > records.LONGEST else f"{records.MOST_VALUES:,} cells"
            raise BadFile(f"{self.file}:{number}: {records.too_large(excess)}")
