"""Corpora as people keep them give the right documents, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import zipfile

import pyarrow.parquet
import pytest
from conftest import ZOEY, run
from forms import FORMS, rows_of, save
from hypothesis import given
from hypothesis import strategies as st
from test_files import read

import zoey
from zoey import Files, InputError
from zoey.inputs import compression, records
from zoey.wire.addresses import free_ports

A, B, C = "The kettle sang all night.", 'A heron, grey; "still".\nIt waited.', "Снег шёл\tдля дел."
JSON_LINES = "".join(json.dumps({"text": text}) + "\n" for text in (A, B, C))
QUOTED = B.replace('"', '""')


def named(cases):
    return pytest.mark.parametrize("case", cases, ids=[f"{number}-{case[0]}" for number, case in enumerate(cases)])


def write(folder, name, data):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


@pytest.mark.parametrize("name", FORMS)
def test_every_format_under_its_own_name_and_under_none(tmp_path, name):
    texts = [A, B, C, *(f"Entry {number} of many." for number in range(5000)), "long " * 40_000]
    path = save(tmp_path / name, rows_of(texts))
    assert read(path) == texts
    assert read(tmp_path / "dump.2026-01-15", data := path.read_bytes()) == texts
    assert path.suffix in compression.BY_SUFFIX or read(tmp_path / "packed", gzip.compress(data)) == texts


@pytest.mark.parametrize("name", ["a.json", "a.csv", "a.warc.wet.gz", "a.parquet", "a.feather", "a.arrow"])
def test_a_pipe_trains_the_same_model_as_json_lines(tmp_path, name):
    (expected := zoey.Organism("256KiB")).train([A, B, C])
    data = save(tmp_path / name, rows_of([A, B, C])).read_bytes()
    subprocess.run([*ZOEY, "train", "-", "-o", tmp_path / "m.zoey", "--size", "256KiB"], input=data, check=True)
    assert zoey.Organism.load(tmp_path / "m.zoey").info().digest == expected.info().digest


@named(
    [
        ("a.jsonl-00000-of-00004", JSON_LINES),
        ("a.txt", JSON_LINES),
        ("a.jsonl.gz", JSON_LINES),  # as a browser leaves a download
        ("a.jsonl.zstd", compression.zstd.compress(JSON_LINES.encode())),
        ("a.json", json.dumps([A, B, C])),
        ("a.json", "".join(json.dumps({"text": text}, indent=1) + "\r\n" for text in (A, B, C))),
        ("a.json", json.dumps([{"text": A}]) + "\n\ufeff" + json.dumps([{"Text": B}, {"text": C}])),
        ("a.csv", f'\ufeffId;Text\r\n1;{A}\r\n;\r\n\r\n2;"{QUOTED}"\r\n3;{C}'),
        ("a.csv", f'Export of the day,\n\nid,text\n1,{A}\n2,"{QUOTED}"\nid,text\n3,{C}\n'.replace("\n", "\r\n")),
        ("a.csv", f'Text\nAs of Monday\nid,text,\n1,{A},\n2,"{QUOTED}"\n3,{C},,\n'),
        ("a.csv", f'sep=|\ntext|id\n{A}|1\n"{QUOTED}"|2\n{C}|3\n'),
        ("a.csv", f'id, text\n1, {A}\n2, "{QUOTED}"\n3, {C}\n'),
        ("a.csv", f'text\r{A}\r"{QUOTED}"\r{C}\r'),
        ("part-0.csv", 'id,text\n1,{}\n2,"{}"\n3,{}\n'.format(A, B.replace('"', '\\"'), C)),
        ("sheet.txt", f'id\ttext\r\n1\t{A}\r\n2\t"{QUOTED}"\r\n3\t"{C}"\r\n'.encode("utf-16")),
    ]
)
def test_other_ways_to_save_the_same_records(tmp_path, case):
    assert read(write(tmp_path, *case)) == [A, B, C]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, compression.zstd.compress])
def test_no_later_stream_is_lost_in_silence(tmp_path, compress):
    whole = compress(JSON_LINES.encode())
    assert read(tmp_path / "a", whole + b"\0" * 4 * (compress is lzma.compress) + whole) == [A, B, C] * 2
    for place in (0, len(whole) // 2):
        with pytest.raises(InputError, match=r"damaged|not JSON"):  # zstd has no checksum by default
            read(tmp_path / "a", whole + whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :] + whole)


def test_zstd_with_a_long_window(tmp_path):
    compressor = compression.zstd.ZstdCompressor(options={compression.zstd.CompressionParameter.window_log: 31})
    data = compressor.compress(JSON_LINES.encode()) + compressor.flush()
    with pytest.raises(compression.zstd.ZstdError):
        compression.zstd.ZstdDecompressor().decompress(data, 1)
    assert read(tmp_path / "a.zst", data) == [A, B, C]


@named(
    [
        (
            "a.csv",
            '"3","One title","One body"\n"2","Two, title","Two body"\n',
            ["2", "3"],
            ["One title\n\nOne body", "Two, title\n\nTwo body"],
        ),
        ("a.csv", "id,Review\n1,Good\n", "2", ["Good"]),
        ("a.csv", "text\nWell, yes\nNo\n", None, ["Well, yes", "No"]),
        ("a.txt", 'ham\t"Go" she said\nspam\t5" nails\n', "2", ['"Go" she said', '5" nails']),
        ("a.tsv", 'id\ttext\n1\t"Open\n2\tshut"\n', None, ['"Open', 'shut"']),
        ("a.tsv", "id\ttext\n" + "1\tx\n" * 99 + '2\t"Late" quote\n3\ty\n', None, [*"x" * 99, '"Late" quote', "y"]),
        ("a.csv", 'id,meta\n1,"{""body"": ""Inner""}"\n', "meta.body", ["Inner"]),
        (
            "a.jsonl",
            '{"q": "Ask", "a": "Say"}\n{"q": "Ask", "in": "", "a": null}\n',
            ["q", "in", "a"],
            ["Ask\n\nSay", "Ask"],
        ),
        (
            "a.jsonl",
            '{"text": ["One", "", "Two"]}\n{"text": "[{\\"content\\": \\"stays\\"}]"}',
            None,
            ["One\n\nTwo", '[{"content": "stays"}]'],
        ),
        ("a.csv", ",text\n0,text\n1,Two words\n", None, ["text", "Two words"]),
        ("a.csv", "Report:,Messages,\nid,text,n\n1,One,2\n", None, ["One"]),
        ("a.csv", 'text\nOne\n""\n\nTwo\n', None, ["One", "", "Two"]),
        (
            "a.csv",
            "id,text\n" + "1,x\n" * 99 + '2,"Late \\"quote\\", yes"\n3,a\\b\n',
            None,
            [*"x" * 99, 'Late "quote", yes', "a\\b"],
        ),
        ("a.jsonl", '[{"role": "user", "content": "A"}, {"role": "ai", "content": "B"}]\n' * 2, None, ["A\n\nB"] * 2),
        ("a.csv", "id,text\n", None, []),
        ("a.csv", "", None, []),
        ("a.json", "[ ]", None, []),
    ]
)
def test_fields_and_columns(tmp_path, case):
    name, data, field, expected = case
    assert read(write(tmp_path, name, data), field=field) == expected


@given(
    st.lists(st.text('ab é,;\t|"\\\n', min_size=1, max_size=8).map("x{}".format), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_cells_that_the_csv_module_writes(tmp_path_factory, texts, delimiter, quoting):
    csv.writer(data := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(
        [("id", "text"), *enumerate(texts)]
    )
    assert read(write(tmp_path_factory.mktemp("csv"), "a.csv", data.getvalue())) == texts


@pytest.mark.parametrize("shift", range(0, 40, 3))
def test_an_arrays_records_wherever_a_piece_ends(tmp_path, shift):
    items = [{"text": "x" * (65_500 + shift)}, *[{"n": -1.5e300, "t": True, "text": "\U0001f600"}] * 3]
    assert read(write(tmp_path, "a.json", json.dumps(items))) == [item["text"] for item in items]


SAID = [{"role": "user", "content": "When?"}, {"role": "assistant", "content": "At six."}]
REPLY = {
    "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "When?\n\nAt six."}}]
}


@pytest.mark.parametrize(
    "record",
    [
        {"messages": json.dumps(SAID)},
        {"messages": list(map(json.dumps, SAID))},
        {"messages": {"role": ["user", "assistant"], "content": ["When?", "At six."]}},
        {"conversation": SAID, "id": "a"},
        {
            "conversations": [
                {"from": "human", "value": "When?"},
                {"from": "function_call", "value": "{}"},
                {"from": "gpt", "value": "At six."},
            ]
        },
        {
            "messages": [
                SAID[0],
                {"role": "assistant", "tool_calls": [{"id": "1"}]},
                {"role": "tool", "content": "At six."},
            ]
        },
        {"messages": [SAID[0], {"role": "assistant", "content": "", "tool_calls": [{"id": "1"}]}, SAID[1]]},
        {
            "messages": [
                {"content": [{"type": "text", "value": "When?"}, {"type": "image", "value": "a.png"}]},
                {"content": [{"type": "text", "value": "At six."}]},
            ]
        },
        {
            "messages": [
                {
                    "content": [
                        {"type": "text", "text": "When?"},
                        {"type": "tool_use", "name": "clock"},
                        {"type": "tool_result", "content": [{"type": "text", "text": "At six."}]},
                    ]
                }
            ]
        },
        {"system": "When?", "text": "", "messages": SAID[1:]},
        {
            "messages": [
                {
                    "content": [
                        {"type": "document", "source": {"type": "text", "data": "When?"}},
                        {"type": "text", "text": "At six."},
                    ]
                }
            ]
        },
        REPLY,
        {"custom_id": "1", "response": {"status_code": 200, "body": REPLY}},
    ],
)
def test_chats(tmp_path, record):
    assert read(write(tmp_path, "a.jsonl", json.dumps(record))) == ["When?\n\nAt six."]
    if "tool_result" not in str(record):  # which has no one type
        assert read(save(tmp_path / "a.parquet", [record])) == ["When?\n\nAt six."]


def test_only_the_columns_of_the_text_are_read(tmp_path):
    table = pyarrow.table({"noise": [b"\x01\x02\x03\x04" * 50] * 2, "text": [A.encode(), C.encode()]})
    pyarrow.parquet.write_table(table, path := tmp_path / "a.parquet.gz", compression="none")
    start = pyarrow.parquet.read_metadata(path).row_group(0).column(0).dictionary_page_offset
    data = path.read_bytes()
    assert read(path, data[: start + 1] + b"\xff" * 20 + data[start + 21 :]) == [A, C]
    with pytest.raises(InputError, match="damaged"):
        read(path, field="noise")


@pytest.mark.parametrize(
    "text",
    [
        "Roses are red,\nViolets are blue,\nSugar is sweet,\n",
        "Well, she came.\nThen, she went.\nSo, that was all.\n",
        "Plain, text\nand more of it\n",
        "[Chapter 1]\nIt began.\n",
        '["Hush," she said.]\nIt began.\n',
        '{"a": 1} is an object.\nAnd this is prose.\nSo is this.\n',
        "{\\rtf1 hello}",
        "1\n00:00:01,000 --> 00:00:02,000\nHello\n",
        "| id | text |\n|---|---|\n| 1 | a |\n",
        "\tx := 1\n\ty := 2\n\treturn x\n",
        "2026-01-15 10:00:00,123 INFO started\n2026-01-15 10:00:01,456 INFO ready\n2026-01-15 10:00:02,789 INFO done\n",
        "# Data\n\nIt looks like this:\n\ntext,label\nhello,1\nbye,0\n\nAnd so on.\n",
        "PAR1 is a receptor.\n",
    ],
)
def test_prose_is_not_taken_for_records(tmp_path, text):
    assert read(write(tmp_path, "a.txt", text)) == read(write(tmp_path, "a", text)) == [text.removesuffix("\n")]


def test_a_format_that_is_named_wins(tmp_path):
    assert read(write(tmp_path, "a.jsonl", JSON_LINES), format="text", lines=True) == JSON_LINES.splitlines()
    assert read(write(tmp_path, "a.txt", "text\nOne\n"), format="csv") == ["One"]
    with pytest.raises(zoey.OptionError, match="takes text, jsonl"):
        Files(tmp_path, format="xml")


def zipped(name):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, "a")
    return data.getvalue()


def warc(kind, length=2):
    return f"WARC/1.1\r\nWARC-Type: {kind}\r\nContent-Length: {length}\r\n\r\nHi\r\n\r\n"


@named(
    [
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
        ("a.warc.gz", gzip.compress((warc("warcinfo") + warc("response")).encode()), "WARC .* HTML"),
        ("a.wet", warc("conversion", 99), "cut off"),
        ("a.xlsx", zipped("[Content_Types].xml"), "workbook"),
        ("a.csv", zipped("a.csv"), "an archive"),
        ("a.json", json.dumps({"version": "1.0 of the set", "rows": [{"text": A}]}), "in the list 'rows'"),
        ("a.json", json.dumps({"text": {"0": A, "1": C}}), "orient='records'"),
        ("a.json", '[{"text": "a"},\n{"text": "b"} {"text": "c"}]', "a.json:2: this is not JSON"),
        ("a.json", '[{"text": "a"},\n{"text": "b', "a.json:2: this is cut off"),
        ("a.jsonl", '{"id": "x", "text": null}', "is null; mend"),
        (
            "a.jsonl",
            json.dumps({"id": "one of many", "conversation": "c1", "page": {"words": A}}),
            r"; try --field page\.words \(",
        ),
        ("a.jsonl", json.dumps({"id": "x", "lang": "en"}), "no field looks like text"),
        ("a.jsonl", json.dumps({"question": A, "choices": [{"text": "a"}, {"text": "b"}]}), "no text in 'text'"),
        ("a.jsonl", json.dumps({"messages": str(SAID)}), "chat in 'messages' cannot be read"),
        ("a.csv", f"id,text\n1,{A}\n2,Well, no\n", "a.csv:3: the row has 3 cells"),
        ("a.csv", f'id,text\n1,"Open\n2,{A}\n', "a.csv:2: its quotes do not pair up by line 3"),
        ("a.csv", f",type,body\n0,text,{A}\n1,image,{A}\n", "try --field body$"),
        ("a.csv", f"sms,text,{A}\nmms,image,{A}\nsms,text,{C}\n", "try --field 3$"),
        ("a.csv", f"Messages,,\nid,body,n\n1,{A},2\n", "no column 'text'"),
        ("a.csv", f"id,text,label\n1,{A},0\n2,The ket", "a.csv:3: .*cut off"),
        ("a.json", json.dumps({"role": "assistant", "content": [{"type": "text", "text": A}]}), "try --field content "),
        ("a.csv", "text,text\na,b\n", "two columns"),
        ("a.csv", f"1,{A}\n2,text\n3,{A}\n", "no column 'text'; try --field 2$"),
        ("a", f"id,words\n1,{A}\n2,{A}\n", "no column 'text'; try --field words, or --format text$"),
        ("a.txt", f"ham\t{A}\nspam\t{A}\nham\t{A}\n", "read as a table"),
    ]
)
def test_what_cannot_be_read_is_named_as_what_it_is(tmp_path, case):
    with pytest.raises(InputError, match=case[2]):
        read(write(tmp_path, *case[:2]))


@pytest.mark.parametrize(
    ("name", "fields"),
    [("a.jsonl", ["url", "texts"]), ("a.jsonl", ["text", "x"]), ("a.csv", ["text", "x"]), ("a.parquet", ["text", "x"])],
)
def test_a_field_that_no_record_has_is_an_error(tmp_path, name, fields):
    with pytest.raises(InputError, match=repr(fields[1])):
        read(save(tmp_path / name, rows_of([A])), field=fields)


@pytest.mark.parametrize("name", ["a.json", "a.csv", "a.warc.wet"])
def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(records, "LONGEST", 100_000)
    monkeypatch.setattr(records, "MOST_VALUES", 1000)
    assert len(read(save(tmp_path / name, rows_of(["x" * 90_000, *[A] * 5000])))) == 5001
    with pytest.raises(InputError, match="over 100,000"):
        read(save(tmp_path / name, rows_of(["x" * 300_000])))


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.warc.wet", "a.arrow"])
def test_a_cut_or_foreign_file_is_reported_and_the_next_is_read(tmp_path, caplog, name):
    texts = [f"Entry {number * 7919 % 10007} of many." for number in range(3000)]
    whole = gzip.compress(save(tmp_path / name, rows_of(texts)).read_bytes())
    write(tmp_path, f"in/{name}.gz", whole[: len(whole) * 3 // 4])
    write(tmp_path, "in/b.zip", zipped("a"))
    write(tmp_path, "in/c.txt", C)
    with pytest.raises(InputError, match="cut off"):
        read(tmp_path / "in")
    *before, last = read(tmp_path / "in", skip_bad=True)
    assert (before, last) == (texts[: max(len(before), 2000)], C)
    assert [f"{name}.gz is cut off" in caplog.messages[0], "b.zip is an archive" in caplog.messages[1]] == [True] * 2

    (model := zoey.Organism("256KiB")).train(Files(tmp_path / "in", skip_bad=True))
    write(tmp_path, f"in/{name}.gz", whole)
    model.train(Files(tmp_path / "in", skip_bad=True))
    assert model.tokens_seen == model.eval([*texts, C]).tokens


def test_side_files(tmp_path, caplog):
    for name in ("_SUCCESS", "_metadata", "_temporary/0/part-1", "README.md", "LICENSE", "load.py", "d/state.json"):
        write(tmp_path / "records", name, "Side.")
    write(tmp_path / "records", "d/part-00000", JSON_LINES)
    assert read(tmp_path / "records") == [A, B, C]
    assert len(caplog.messages) == 1
    assert Files(tmp_path / "records", tmp_path / "records/README.md").listing()[0].relative.name == "README.md"
    for name in ("README.md", "_SUCCESS", "a.txt", "b.py", "c.py"):
        write(tmp_path / "texts", name, name)
    write(tmp_path / "texts", "d.jsonl", JSON_LINES)
    assert read(tmp_path / "texts") == ["README.md", "a.txt", "b.py", "c.py", A, B, C]


def test_lines_and_paragraphs(tmp_path):
    def numbered(data, **options):
        found = Files(write(tmp_path, "a.txt", data), **options).all_documents()
        return [(each.number, "".join(each.parts)) for each in found]

    long = "x" * (65_536 - 1)
    data = f"\ufeffOne\rtwo\x0c\u2028\r\n\ufeffThree\r\n \r\n\r\n{long}\r\n{long}\r\nEnd\n\nLast"
    lines = [(1, "One\rtwo\x0c\u2028"), (2, "Three"), (5, long), (6, long), (7, "End"), (9, "Last")]
    assert numbered(data, lines=True) == lines
    assert numbered(data, paragraphs=True) == [(1, f"{lines[0][1]}\nThree"), (5, f"{long}\n{long}\nEnd"), lines[-1]]
    assert numbered("One\rTwo\r", lines=True) == [(1, "One"), (2, "Two")]
    assert numbered(b"One\n\nTwo\ncaf\xe9\n\nThree", paragraphs=True, skip_bad=True) == [(1, "One"), (6, "Three")]


def test_the_teacher_reads_as_training_does(tmp_path):
    path = write(tmp_path, "in/table", f'title;words\n{A};"{QUOTED}"\n{C};{A}\n')
    options = [path.parent, "--format", "csv", "--field", "title", "--field", "words", "--size", "256KiB"]
    run("up", *options, "--dir", tmp_path / "run", "--until-done", "--port", free_ports(4))
    (expected := zoey.Organism("256KiB")).train([f"{A}\n\n{B}", f"{C}\n\n{A}"])
    assert zoey.Organism.load(tmp_path / "run").info().digest == expected.info().digest
