import bz2
import functools
import gzip
import http.server
import json
import lzma
import tarfile
import threading

import fsspec
import numpy as np
import pyarrow.parquet
import pytest
from conftest import write_records
from gpt2 import END_OF_TEXT
from hypothesis import given
from hypothesis import strategies as st

from zoey import Files, InputError, Organism
from zoey.inputs import compression, records
from zoey.text.chunks import Chunk, Position
from zoey.text.windows import windows

TEXTS = ["First café.\nSecond line.", "", "Third 的"]
RECORDS = "".join(json.dumps({"id": 1, "text": text}, ensure_ascii=False) + "\n" for text in TEXTS)
COMPRESS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": compression.zstd.compress}


def read(path, data=None, **options):
    if data is not None:
        path.write_bytes(data)
    return ["".join(document.parts) for document in Files(path, **options).all_documents()]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", RECORDS.encode()),
        ("A.JSONL", RECORDS.encode("utf-8-sig")),
        ("a.ndjson", RECORDS.replace("\n", "\r\n\r\n").encode()),
        ("a.json", RECORDS.rstrip().encode()),
        ("a.jsonl", RECORDS.encode("utf-16")),
        ("a.jsonl", b"\xfe\xff" + RECORDS.encode("utf-16-be")),
        ("nameless", gzip.compress(b"\n { " + RECORDS.encode()[1:])),
        ("a.jsonl.1", RECORDS.encode()),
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
    assert read(tmp_path / "b.txt", data + b"\r\n") == read(tmp_path / "a.txt")
    assert read(tmp_path / "b.txt", b"a NUL\0 and\n\n") == ["a NUL\0 and\n"]
    assert read(tmp_path / "a.txt", lines=True) == ["one", long, "two"]
    assert sorted(read(tmp_path / "a.txt", lines=True, shard=(i, 2)) for i in range(2)) == [["one", "two"], [long]]
    assert read(tmp_path / "a.txt", "é".encode("utf-16"), encoding="utf-16") == ["é"]
    assert read(tmp_path / "a.txt", b'{"body": "b"}', field="body") == ["b"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", "a\nb\ncafé".encode("latin-1"), "a.txt:3: .*--encoding"),
        ("a.jsonl", b'{"text": "a"}\n\n{"text": "b', "a.jsonl:3: not JSON"),
        ("a.jsonl", b'{"body": "a"}', "a.jsonl:1: .*--field body"),
        ("a.jsonl", b'{"text": null}', "a.jsonl:1: .*no text"),
        ("a.jsonl", b'{"a":' * 100_000, "a.jsonl:1: not JSON"),
        ("a.txt", "no byte-order mark".encode("utf-16-le"), "binary.*--encoding"),
        ("a.tar.gz", gzip.compress(tarfile.TarInfo("a.txt").tobuf() + b"text" * 9999), "archive"),
        ("a.zip", b"PK\x03\x04 and so on", "archive"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR and so on", "binary"),
        ("a.gz", b"plain", "not .gz"),
        *((f"a.txt.{suffix}", compress(RECORDS.encode())[:-9], "cut off") for suffix, compress in COMPRESS.items()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named_with_the_cause(tmp_path, name, data, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, data)


def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "LONGEST", 100_000)
    with pytest.raises(InputError, match="over 100,000 characters"):
        read(write_records(tmp_path / "a.jsonl", ["x" * 100_000]))


def test_a_folder_is_listed_in_order_once(tmp_path):
    for name in ("b.txt", "a/z.txt", ".hidden", ".git/x", "log"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "a/up").symlink_to(tmp_path)
    listing = Files(tmp_path / "b.txt", tmp_path, leave_out=[tmp_path / "log"]).listing()
    assert [str(each.relative) for each in listing] == ["a/z.txt", "b.txt"]


def test_shards_share_out_every_document(tmp_path):
    for name in "abc":
        write_records(tmp_path / f"{name}.jsonl", [f"{name}{n}" for n in range(7)])
    shards = [read(tmp_path, shard=(i, 3)) for i in range(3)]
    assert all(6 <= len(shard) <= 9 for shard in shards)
    assert sorted(text for shard in shards for text in shard) == read(tmp_path)


@given(st.lists(st.integers(0, 9000), min_size=1, max_size=5), st.integers(50, 20000))
def test_windows_tile_the_stream_and_carry_history_and_burst(lengths, chunk):
    stream = np.concatenate([[*range(length), END_OF_TEXT] for length in lengths]).astype(np.uint32)
    found = list(
        windows((Chunk(Position(0, i), stream[i : i + chunk]) for i in range(0, len(stream), chunk)), END_OF_TEXT)
    )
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


def test_nested_fields_and_chats(tmp_path):
    chat = [
        {"role": "user", "content": "Hi"},
        {"role": "tool", "content": None},
        {"role": "ai", "content": [{"text": "Yes"}]},
    ]
    path = tmp_path / "a.jsonl"
    assert read(path, json.dumps({"text": None, "messages": chat, "a": {"b": ["c"]}, "d.e": "f"}).encode()) == [
        "Hi\n\nYes"
    ]
    assert [read(path, field=field) for field in ("a.b.0", "d.e", "messages.0.content")] == [["c"], ["f"], ["Hi"]]


def test_parquet(tmp_path):
    pyarrow.parquet.write_table(
        pyarrow.table({"text": TEXTS, "meta": [{"title": t} for t in "abc"]}), path := tmp_path / "A.PARQUET"
    )
    assert (read(path), read(path, field="meta.title")) == (TEXTS, [*"abc"])
    assert sorted(read(path, shard=(i, 2)) for i in range(2)) == [TEXTS[1:2], TEXTS[::2]]
    with pytest.raises(InputError, match="cut off"):
        read(path, path.read_bytes()[:-20])


def test_a_row_of_too_many_values_is_a_bad_one(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MOST_VALUES", 50)
    pairs = pyarrow.array([[("k", n)] * n for n in (1, 1, 30, 1)], pyarrow.map_(pyarrow.string(), pyarrow.int8()))
    table = pyarrow.table({"text": [*"abcd"], "x": [[{"y": [1] * n}] for n in (30, 60, 1, 30)], "z": pairs})
    pyarrow.parquet.write_table(table, path := tmp_path / "a.parquet")
    assert read(path) == [*"abcd"]
    fields = ["text", "x.9", "z.99"]
    assert read(path, field=fields, skip_bad=True) == ["a", "d"]
    with pytest.raises(InputError, match=r"a\.parquet:2: a record has over 50 names"):
        read(path, field=fields)


def test_globs(tmp_path):
    for name in ("a.txt", "b.md", "x/c.txt", "x/.d.txt", "[1].txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    assert (read(tmp_path / "**/?.txt"), read(tmp_path / "[1].txt")) == (["a.txt", "x/c.txt"], ["[1].txt"])
    with pytest.raises(InputError, match="matches no files"):
        read(tmp_path / "*.pdf")


def test_urls_are_read_and_recognised_and_their_secrets_never_shown(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(RECORDS.encode()))
    (tmp_path / "big.txt").write_text("word " * 50_000)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, model = f"http://127.0.0.1:{server.server_port}", Organism("256KiB")
        assert read(f"{url}/a.jsonl.gz?sig=secret") == TEXTS
        assert [model.train(Files(f"{url}/big.txt?sig={n}")).tokens for n in range(2)] == [50_002, 0]
        with pytest.raises(InputError, match=r"missing\.txt") as caught:
            read(f"{url}/missing.txt?sig=secret")
        server.shutdown()
    assert "secret" not in str(caught.value)
    fsspec.filesystem("memory").pipe({"/in/a.txt": b"one", "/in/deep/b.txt": b"two", "/in/.hidden": b"no"})
    assert (read("memory://in"), read("memory://in/*.txt"), read(f"file://{tmp_path}/*.gz")) == (
        ["one", "two"],
        ["one"],
        TEXTS,
    )


def test_urls_that_differ_only_in_their_query_are_refused():
    one, two = (f"memory://in/get?id=secret{number}" for number in (1, 2))
    with pytest.raises(InputError, match="cannot be told apart") as caught:
        Files(one, two)
    assert "secret" not in str(caught.value)
    assert Files(one, one).paths == [one, one]


def test_bad_records_can_be_counted_and_passed_over(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(b'{"text": "a"}\n{"text": "caf\xe9"}\n[1]\n{"text": "b"}\n{"te')
    files = Files(path, skip_bad=True)
    assert ([each.parts for each in files.all_documents()], files.skipped) == ([["a"], ["b"]], 3)
