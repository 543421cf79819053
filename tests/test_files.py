import bz2
import gzip
import json
import lzma
import tarfile

import numpy as np
import pytest
from conftest import write_records
from hypothesis import given
from hypothesis import strategies as st

from zoey import Files, InputError
from zoey.text import files
from zoey.text.tokenizer import END_OF_TEXT
from zoey.text.windows import Chunk, Cursor, windows

TEXTS = ["First café.\nSecond line.", "", "Third 的"]
RECORDS = "".join(json.dumps({"id": 1, "text": text}, ensure_ascii=False) + "\n" for text in TEXTS)
COMPRESS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": files.zstd.compress}


def read(path, data=None, **options):
    if data is not None:
        path.write_bytes(data)
    source = Files(path, **options)
    listing = enumerate(source.listing())
    return ["".join(parts) for n, file in listing for parts in source.documents(file, n, lambda _: None)]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", RECORDS.encode()),
        ("A.JSONL", RECORDS.encode("utf-8-sig")),
        ("a.ndjson", RECORDS.replace("\n", "\r\n\r\n").encode()),
        ("a.json", RECORDS.rstrip().encode()),
        *((f"a.jsonl.{suffix}", compress(RECORDS.encode())) for suffix, compress in COMPRESS.items()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_records_as_people_save_them(tmp_path, name, data):
    assert read(tmp_path / name, data) == TEXTS


def test_text_files_and_their_lines(tmp_path):
    long = "x" * 200_000
    data = f"\ufeffone\r\n\r\n{long}\r\n \ntwo".encode()
    assert read(tmp_path / "a.txt", data) == [f"one\n\n{long}\n \ntwo"]
    assert read(tmp_path / "a.txt", lines=True) == ["one", long, "two"]
    assert read(tmp_path / "a.txt", lines=True, shard=(0, 2)) == ["one", "two"]
    assert read(tmp_path / "a.txt", "é".encode("utf-16"), encoding="utf-16") == ["é"]
    assert read(tmp_path / "a.txt", b'{"body": "b"}', field="body") == ["b"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", "café".encode("latin-1"), "a.txt .*--encoding"),
        ("a.jsonl", b'{"text": "a"}\n\n{"text": "b', "a.jsonl:3: not JSON"),
        ("a.jsonl", b'{"body": "a"}', r"a.jsonl:1: .*\['body'\] with --field"),
        ("a.jsonl", b'{"text": null}', "a.jsonl:1: .*no text"),
        ("a.jsonl", b'{"a":' * 100_000, "a.jsonl:1: not JSON"),
        ("a.json", b'[\n{"text": "a"}]', "JSON array"),
        ("a.txt", "no byte-order mark".encode("utf-16-le"), "NULs.*--encoding"),
        ("a.tar.gz", gzip.compress(tarfile.TarInfo("a.txt").tobuf() + b"text" * 9999), "tar archive"),
        ("a.gz", b"plain", "not .gz"),
        *((f"a.txt.{suffix}", compress(RECORDS.encode())[:-9], "cut off") for suffix, compress in COMPRESS.items()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named_with_the_cause(tmp_path, name, data, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, data)


def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LONGEST_RECORD", 100)
    with pytest.raises(InputError, match="over 100 characters"):
        read(write_records(tmp_path / "a.jsonl", ["x" * 100]))


def test_a_folder_is_listed_in_order_once(tmp_path):
    for name in ("b.txt", "a/z.txt", ".hidden", ".git/x", "log"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "a/up").symlink_to(tmp_path)
    listing = Files(tmp_path / "b.txt", tmp_path, leave_out=[tmp_path / "log"]).listing()
    assert listing == [tmp_path / "a/z.txt", tmp_path / "b.txt"]


def test_shards_share_out_every_document(tmp_path):
    for name in "abc":
        write_records(tmp_path / f"{name}.jsonl", [f"{name}{n}" for n in range(7)])
    shards = [read(tmp_path, shard=(i, 3)) for i in range(3)]
    assert [len(shard) for shard in shards] == [7, 7, 7]
    assert sorted(text for shard in shards for text in shard) == read(tmp_path)


@given(st.lists(st.integers(0, 9000), min_size=1, max_size=5), st.integers(50, 20000))
def test_windows_tile_the_stream_and_carry_history_and_burst(lengths, chunk):
    stream = np.concatenate([[*range(length), END_OF_TEXT] for length in lengths]).astype(np.uint16)
    found = list(windows(Chunk(Cursor(0, i), stream[i : i + chunk]) for i in range(0, len(stream), chunk)))
    assert len(found) == -(-len(stream) // 4096)
    for start, window in zip(range(0, len(stream), 4096), found, strict=True):
        document = max([0, *(np.flatnonzero(stream[:start] == END_OF_TEXT) + 1)])
        assert window.tokens[: window.start].tolist() == stream[max(document, start - 4096) : start].tolist()
        assert window.tokens[window.start :].tolist() == stream[start : start + 4096].tolist()
        if window is found[-1]:
            assert window.following is None
            assert window.burst.tolist() == stream[start:][-4:].tolist()
        else:
            assert window.following.character + window.following.tokens == start + 4096
            assert window.burst.tolist() == stream[start + 4096 : start + 4100].tolist()
