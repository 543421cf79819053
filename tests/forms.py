"""Each format of records, written and read by other libraries than Zoey's own code."""

import io
import json

import pandas as pd
import pyarrow.feather
import pyarrow.ipc
import pyarrow.parquet
from warcio.archiveiterator import ArchiveIterator
from warcio.warcwriter import WARCWriter


def _write_wet(path, rows):
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=path.suffix == ".gz")
        writer.write_record(writer.create_warcinfo_record(path.name, {"software": "a test"}))
        for row in rows:
            writer.write_record(
                writer.create_warc_record(row["url"], "conversion", io.BytesIO(data := row["text"].encode()), len(data))
            )


def _read_wet(path):
    with path.open("rb") as file:
        pages = (each for each in ArchiveIterator(file, check_digests="raise") if each.rec_type == "conversion")
        return [
            {"url": each.rec_headers["WARC-Target-URI"], "text": each.content_stream().read().decode()}
            for each in pages
        ]


def _write_stream(path, rows):
    table = pyarrow.Table.from_pylist(rows)
    with pyarrow.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, 1000)


def _read_stream(path):
    with pyarrow.ipc.open_stream(path.read_bytes()) as reader:
        return reader.read_all().to_pylist()


def _table(**options):
    return (
        lambda path, rows: pd.DataFrame(rows).to_csv(path, index=False, **options),
        lambda path: pd.read_csv(path, keep_default_na=False, **options).to_dict("records"),
    )


_LINES = (
    lambda path, rows: pd.DataFrame(rows).to_json(path, orient="records", lines=True),
    lambda path: pd.read_json(path, lines=True, precise_float=True).to_dict("records"),
)
# By a file's name: how to write rows there, and how to read them.
FORMS = {
    "a.jsonl": _LINES,
    "a.jsonl.gz": _LINES,
    "a.jsonl.xz": _LINES,
    "a.json": (
        lambda path, rows: pd.DataFrame(rows).to_json(path, orient="records", indent=2),
        lambda path: json.loads(path.read_bytes()),
    ),
    "a.csv": _table(),
    "a.csv.bz2": _table(sep=";", encoding="utf-8-sig"),
    "a.tsv": _table(sep="\t"),
    "a.warc.wet": (_write_wet, _read_wet),
    "a.warc.wet.gz": (_write_wet, _read_wet),
    "a.parquet": (
        lambda path, rows: pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path),
        lambda path: pyarrow.parquet.read_table(path).to_pylist(),
    ),
    "a.feather": (
        lambda path, rows: pd.DataFrame(rows).to_feather(path, chunksize=1000),
        lambda path: pd.read_feather(path).to_dict("records"),
    ),
    "a.arrow": (_write_stream, _read_stream),
}


def rows_of(texts):
    return [{"url": f"http://example.org/{number}", "text": text} for number, text in enumerate(texts)]


def save(path, rows, like=None):
    FORMS[like or path.name][0](path, rows)
    return path


def load(path, like=None):
    return FORMS[like or path.name][1](path)
