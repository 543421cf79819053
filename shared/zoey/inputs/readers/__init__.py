"""One reader a format."""

from zoey.inputs.documents import Reader
from zoey.inputs.readers.arrow import ArrowReader, ParquetReader
from zoey.inputs.readers.csv import CsvReader
from zoey.inputs.readers.json import JsonLinesReader, JsonReader
from zoey.inputs.readers.text import LineReader, ParagraphReader, TextReader
from zoey.inputs.readers.wet import WetReader

READERS: dict[str, type[Reader]] = {
    "text": TextReader,
    "lines": LineReader,
    "paragraphs": ParagraphReader,
    "jsonl": JsonLinesReader,
    "json": JsonReader,
    "csv": CsvReader,
    "tsv": CsvReader,
    "wet": WetReader,
    "parquet": ParquetReader,
    "arrow": ArrowReader,
}
