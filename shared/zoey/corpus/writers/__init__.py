"""One writer a format. It copies documents of its own format as they came, and converts any other."""

from zoey.corpus.writers.arrow import ArrowWriter, InferringWriter
from zoey.corpus.writers.base import Form, Kind, Writer
from zoey.corpus.writers.csv import CsvWriter, GatheringWriter
from zoey.corpus.writers.json import JsonLinesWriter, JsonWriter
from zoey.corpus.writers.text import LineWriter, TextWriter
from zoey.corpus.writers.wet import WetWriter
from zoey.inputs.formats import COLUMNAR

__all__ = ["Form", "Kind", "Writer", "writer_of"]

_WRITERS: dict[str, type[Writer]] = {
    "text": TextWriter,
    "lines": LineWriter,
    "paragraphs": LineWriter,
    "jsonl": JsonLinesWriter,
    "json": JsonWriter,
    "wet": WetWriter,
}


def writer_of(form: Form) -> type[Writer]:
    if form.format in COLUMNAR:
        return ArrowWriter if form.sources <= {*COLUMNAR} else InferringWriter
    return _WRITERS.get(form.format) or (CsvWriter if form.sources == {form.format} else GatheringWriter)
