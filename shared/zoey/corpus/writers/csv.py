"""CSV and TSV."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence

from zoey.corpus.writers.base import SpoolingWriter, Writer, encoded, verbatim
from zoey.errors import InputError
from zoey.inputs import records
from zoey.inputs.dialects import Dialect
from zoey.inputs.documents import Document
from zoey.inputs.readers.csv import CsvReader


class CsvWriter(Writer):
    """With the first input's header and dialect. Its rows are copied as they stand, and added to."""

    first: CsvReader

    def begin(self) -> None:
        first = self.first
        self._line_end, self._checked, self._is_alike = first.line_end, first, True
        self._are_numbers = all(kind in (int, float) for kind in self.added.values())
        self._gap = first.dialect.delimiter + " " * first.dialect.skipinitialspace
        self.file.write(codecs.BOM_UTF8 * first.content.has_bom + encoded(first.titles))
        if first.header:
            self.refuse_clash(first.names, first.file)
            self._put(first.header, _row(self.added, Dialect(first.dialect.delimiter)) if self.added else "")

    def write(self, document: Document, values: Sequence[object]) -> None:
        (text, cells), columns = document.raw, self.first.names
        if not self._fits(document.reader) or document.edited or (self.added and len(cells) != len(columns)):
            record = document.reader.record(document)
            try:
                text = _row([record[name] for name in columns], self.first.dialect)
            except csv.Error:
                raise self._unlike(document.reader) from None
        if self._are_numbers:
            return self._put(text, self._gap.join(["" if value is None else str(value) for value in values]))
        try:
            self._put(text, _row(map(_cell, values), self.first.dialect))
        except csv.Error:
            raise records.BadRecord("its table has no quotes, which the added fields need") from None

    def write_bad(self, document: Document) -> None:
        self.file.write(verbatim(document.raw[0].rstrip("\r\n") + self._line_end))

    def _put(self, text: str, more: str) -> None:
        self.file.write(encoded(text.rstrip("\r\n") + (more and self._gap + more) + self._line_end))

    def _fits(self, reader: CsvReader) -> bool:
        """Whether its rows can be copied. If only the order or the dialect differs, they can be written anew."""
        if reader is not self._checked:
            if sorted(reader.names) != sorted(self.first.names):
                raise self._unlike(reader)
            self._checked, self._is_alike = reader, reader.names == self.first.names
        return self._is_alike and reader.dialect == self.first.dialect

    def _unlike(self, reader: CsvReader) -> InputError:
        return InputError(
            f"{reader.file} has other columns or quoting than {self.first.file}, so they cannot share a table; "
            "name a folder after -o, or use --output-format jsonl"
        )


class GatheringWriter(SpoolingWriter):
    """From another format, with a column for every field. A list or an object is written as JSON."""

    def end(self) -> None:
        names, dialect = self.names, Dialect("\t" if self.form.format == "tsv" else ",")
        self.file.write(encoded(_table([names], dialect)))
        for rows in self.batches():
            self.file.write(encoded(_table(([_cell(row.get(name)) for name in names] for row in rows), dialect)))


def _cell(value: object) -> object:
    return value if value is None or type(value) is str else records.to_json(value)


def _table(rows: Iterable[Iterable[object]], dialect: Dialect) -> str:
    quote = None if dialect.quoting == csv.QUOTE_NONE else '"'
    csv.writer(text := io.StringIO(), quotechar=quote, **dialect._asdict()).writerows(rows)
    return text.getvalue()


def _row(cells: Iterable[object], dialect: Dialect) -> str:
    return _table([cells], dialect).removesuffix("\r\n")
