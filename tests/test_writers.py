"""What score and filter write, as other libraries read it."""

import datetime
import decimal
import gzip
import json
import subprocess
import sys

import pandas as pd
import pyarrow.ipc
import pyarrow.parquet
import pytest
from conftest import ZOEY, error_of, run, write_records
from forms import FORMS, load, rows_of, save
from test_corpus import GOOD, JUNK, records
from test_readers import A, B, C, write

ALL, SOME = ["--max-perplexity", "inf"], ["--max-perplexity", 2000]


@pytest.fixture
def zoey(model_file, tmp_path, monkeypatch):
    """Runs a command with the model, in the test's folder."""
    monkeypatch.chdir(tmp_path)
    return lambda command, *more, **options: run(command, model_file, *more, **options)


@pytest.fixture
def every_form(tmp_path):
    def fill(texts):
        (tmp_path / "in").mkdir()
        for name in FORMS:
            save(tmp_path / "in" / name, rows_of(texts))
        return rows_of(texts)

    return fill


def test_filtering_with_no_limit_gives_back_equal_data(tmp_path, zoey, every_form):
    rows = every_form([A, B, C, "NA", *(f"Entry {number}." for number in range(2500))])
    write(tmp_path, "in/a.txt", f"\ufeff{A}\r\n\r{C}")
    zoey("filter", "in", *ALL, "-o", "out")
    assert {name: load(tmp_path / "out" / name) == rows for name in FORMS} == dict.fromkeys(FORMS, True)
    for name in ("a.jsonl", "a.csv", "a.tsv", "a.warc.wet", "a.txt"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "in" / name).read_bytes()


def test_every_format_is_split_into_kept_and_rejected(tmp_path, zoey, every_form):
    rows = every_form([GOOD, JUNK, GOOD, " ", GOOD])
    (tmp_path / "in/a.warc.wet").unlink()
    zoey("filter", "in", *SOME, "-o", "kept", "--rejected", "dropped")
    for name in FORMS.keys() - {"a.warc.wet"}:
        assert load(tmp_path / "kept" / name) == rows[::2]
        like = "a.jsonl.gz" if "wet" in name else name
        dropped = load(tmp_path / "dropped" / name.replace("wet", "jsonl"), like)
        assert [(each["url"], each["reason"].split()[0]) for each in dropped] == [
            (rows[1]["url"], "perplexity"),
            (rows[3]["url"], "empty"),
        ]


def test_score_adds_columns(tmp_path, zoey, every_form, trained):
    rows = every_form([A, B, C])
    expected = [
        row | {"tokens": each.tokens, "perplexity": each.perplexity, "bits_per_byte": each.bits_per_byte}
        for row, each in zip(rows, trained.score([A, B, C]), strict=True)
    ]
    zoey("score", "in", "-o", "out")
    for name in FORMS:
        assert "wet" in name or load(tmp_path / "out" / name) == [*map(pytest.approx, expected)]
    assert [each["url"] for each in load(tmp_path / "out/a.warc.jsonl", "a.jsonl")] == [row["url"] for row in rows]
    for name in ("a.csv", "a.parquet"):
        assert "already has a field" in zoey("score", f"out/{name}", status=1).stderr


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.json", "a.csv", "a.tsv", "a.parquet", "a.feather"])
def test_all_formats_convert_to_one_file(tmp_path, zoey, every_form, name):
    rows = every_form([A, B, C])
    zoey("filter", "in", *ALL, "-o", name)
    assert [{key: each[key] for key in rows[0]} for each in load(tmp_path / name)] == rows * len(FORMS)


@pytest.mark.parametrize("codec", ["none", "gzip", "lz4"])
def test_parquet_keeps_its_schema_types_and_codec(tmp_path, zoey, codec):
    columns = {
        "text": pyarrow.array([GOOD, JUNK, GOOD], pyarrow.large_binary()),
        "small": pyarrow.array([1, None, 3], pyarrow.int8()),
        "kind": pyarrow.array([*"aba"]).dictionary_encode(),
        "price": [decimal.Decimal("1.10")] * 3,
        "meta": pyarrow.array(
            [{"at": 1, "took": 2}] * 3,
            pyarrow.struct({"at": pyarrow.timestamp("ns", "UTC"), "took": pyarrow.duration("ns")}),
        ),
        "pairs": pyarrow.array(
            [[("k", datetime.date(2026, 1, 15))]] * 3, pyarrow.map_(pyarrow.string(), pyarrow.date32())
        ),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata={"source": "a test"}), "a.parquet", compression=codec)
    table = pyarrow.parquet.read_table("a.parquet")
    zoey("filter", "a.parquet", *SOME, "-o", "kept.parquet")
    kept = pyarrow.parquet.read_table("kept.parquet")
    assert kept.schema.equals(table.schema, check_metadata=True)
    assert kept.drop("kind").equals(table.drop("kind").take([0, 2]))
    assert (
        len(
            {
                pyarrow.parquet.read_metadata(each).row_group(0).column(0).compression
                for each in ("a.parquet", "kept.parquet")
            }
        )
        == 1
    )
    first, *_ = records(zoey("score", "a.parquet").stdout)
    assert (first["text"], first["meta"]["at"], first["pairs"]) == (
        GOOD,
        "1970-01-01 00:00:00.000000001Z",
        [["k", "2026-01-15"]],
    )


def test_parquet_loses_no_index_partition_or_far_date(tmp_path, zoey):
    (tmp_path / "in/lang=en").mkdir(parents=True)
    frame = pd.DataFrame({"text": [GOOD, JUNK, GOOD]}, pd.RangeIndex(100, 106, 2, name="id"))
    frame.assign(until=pd.Series([datetime.datetime(9999, 12, 31)] * 3, frame.index, "M8[us]")).to_parquet(
        "in/lang=en/a.parquet", use_deprecated_int96_timestamps=True
    )
    zoey("filter", "in", *SOME, "-o", "kept.parquet")
    kept = pyarrow.parquet.read_table("kept.parquet", coerce_int96_timestamp_unit="us").to_pandas()
    assert (list(kept.index), list(kept["lang"]), kept["until"].dt.year.max()) == ([100, 104], ["en"] * 2, 9999)


def test_a_table_keeps_its_titles_header_and_dialect(tmp_path, zoey):
    head = '\ufeffThe day\'s list;\r\n"Text";note\r\n'
    write(tmp_path, "a.csv", f'{head}"{GOOD}";1,5\r\n{JUNK};\r\nx;y;z\r\n{GOOD}\r\n')
    zoey("filter", "a.csv", *SOME, "--skip-bad", "-o", "kept.csv", "--rejected", "dropped.csv")
    assert (tmp_path / "kept.csv").read_bytes().decode() == f'{head}"{GOOD}";1,5\r\n{GOOD}\r\n'
    assert (tmp_path / "dropped.csv").read_bytes().endswith(b"\r\nx;y;z\r\n")
    write(tmp_path, "b.csv", f"note,Text\n2;5,{GOOD}\n")
    zoey("score", "a.csv", "b.csv", "--skip-bad", "-o", "both.csv")
    both = pd.read_csv("both.csv", sep=";", skiprows=1, keep_default_na=False)
    assert (list(both["note"]), both["tokens"].dtype) == (["1,5", "", "", "2;5"], int)
    write(tmp_path, "b.csv", f"id,Text\n2,{GOOD}\n")
    assert "other columns" in zoey("score", "a.csv", "b.csv", "--skip-bad", "-o", "other.csv", status=1).stderr
    assert not (tmp_path / "other.csv").exists()


def test_fields_that_come_late_or_change_their_type_are_not_lost(tmp_path, zoey):
    early = {"text": GOOD * 20, "n": 1, "id": 2**60 + 1, "flag": 1.5, "meta": {"a": None}, "empty": {}}
    late = {"text": C, "n": 0.5, "id": 0.5, "flag": True, "meta": {"a": "x", "b": [1]}, "late": "\ud800"}
    write(tmp_path, "a.jsonl", "\n".join(map(json.dumps, [early] * 3000 + [late])))
    zoey("filter", "a.jsonl", *ALL, "--output-format", "parquet", "-o", "out")
    first, *_, last = load(tmp_path / "out/a.parquet")
    assert first == early | {
        "id": str(2**60 + 1),
        "flag": "1.5",
        "meta": {"a": None, "b": None},
        "empty": "{}",
        "late": None,
    }
    assert last == late | {"id": "0.5", "flag": "true", "empty": None, "late": "\\ud800"}


def test_text_stays_utf8_and_lines_carry_their_number(tmp_path, zoey):
    write(tmp_path, "a.txt", data := f"{C}\r\n\r\n{A}\r\n{A}\r\n")
    printed = zoey("score", "a.txt", "--lines").stdout
    assert ("Снег" in printed, [each["line"] for each in records(printed)]) == (True, [1, 3, 4])
    assert "Снег" in zoey("score", save(tmp_path / "a.parquet", rows_of([C]))).stdout
    zoey("filter", "a.txt", "--paragraphs", *ALL, "-o", "kept.txt")
    assert (tmp_path / "kept.txt").read_bytes().decode() == data
    write(tmp_path, "b.txt", A)
    assert [each["file"] for each in records(zoey("score", "a.txt", "b.txt", "--paragraphs").stdout)] == [
        "a.txt",
        "a.txt",
        "b.txt",
    ]
    assert (
        "several lines"
        in zoey("filter", write_records(tmp_path / "b.jsonl", [B]), *ALL, "-o", "c.txt", status=1).stderr
    )


def test_a_text_file_that_is_dropped_leaves_no_output(tmp_path, zoey):
    write(tmp_path, "in/a.txt", GOOD)
    write(tmp_path, "in/b.txt.gz", gzip.compress(JUNK.encode()))
    zoey(*(command := ["filter", "in", *SOME, "-o", "out"]))
    assert [path.name for path in tmp_path.glob("out/[!.]*")] == ["a.txt"]
    assert "skipped 2 of 2" in zoey(*command).stderr
    write(tmp_path, "in/a.txt", JUNK)
    write(tmp_path, "in/b.txt.gz", gzip.compress(GOOD.encode()))
    zoey(*command)
    assert [gzip.decompress(path.read_bytes()).decode() for path in tmp_path.glob("out/[!.]*")] == [GOOD]


def test_one_output_file_follows_its_inputs_and_replaces_nothing_else(tmp_path, zoey, model_file):
    write(tmp_path, "in/a.jsonl", json.dumps({"text": A}))
    write(tmp_path, "other/a.jsonl", json.dumps({"text": C}))
    zoey(*(command := ["score", "in", "-o", "in/all.jsonl.gz"]))
    assert "skipped 1 of 1" in zoey(*command).stderr
    write(tmp_path, "in/b.csv", f"text\n{GOOD}\n")
    zoey(*command)
    assert "holds the results of" in zoey("score", "other", "-o", "in/all.jsonl.gz", status=1).stderr
    assert [each["text"] for each in load(tmp_path / "in/all.jsonl.gz", "a.jsonl.gz")] == [A, GOOD]
    assert "was not made with" in error_of("score", model_file, "other", "-o", "in/a.jsonl")
    assert "--output-format says" in error_of("score", model_file, "other", "-o", "x.csv", "--output-format", "parquet")
    zoey("score", "other", "-o", "x.csv/")
    assert (tmp_path / "x.csv/a.jsonl").is_file()


def test_stdout_takes_the_format_of_the_file_that_it_is_sent_to(tmp_path, model_file):
    path = save(tmp_path / "a.parquet", rows := rows_of([A, B]))
    command = f"cat {path} | {ZOEY[0]} filter {model_file} - --max-perplexity inf"
    subprocess.run(f"{command} > b.parquet; {command} --output-format parquet | cat > c", shell=True, cwd=tmp_path)
    assert load(tmp_path / "b.parquet", "a.parquet") == load(tmp_path / "c", "a.parquet") == rows


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.json", "a.csv", "a.warc.wet", "a.parquet", "a.feather", "a.arrow"])
def test_memory_is_flat_at_ten_times_the_size(tmp_path, model_file, english, name):
    script = (
        "import atexit, zoey.cli; atexit.register(lambda: print(open('/proc/self/status').read())); zoey.cli.main()"
    )
    text, peaks = " ".join(english), []
    for count in (8_000, 80_000):
        path = save(tmp_path / name, rows_of(text[start : start + 1000] for start in range(0, 4 * count, 4)))
        arguments = map(str, ["filter", model_file, path, *ALL, "--threads", 2, "-o", tmp_path / str(count)])
        done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
        peaks.append(int(done.stdout.partition("VmHWM:")[2].split()[0]))
    assert peaks[1] - peaks[0] < 36_000  # KiB, which is half of the text that was added
