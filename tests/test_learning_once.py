"""Text in files is learnt once, whatever happens to the files between runs."""

import contextlib
import gzip
import json
import os
import random
import shutil

import pyarrow.parquet
import pytest
from conftest import digest, error_of, run, write_records
from gpt2 import encode
from test_training import train

import zoey
from zoey import Files, Organism
from zoey.inputs import files as files_module

WORDS = ["heron", "marsh", "weir", "tea", "ferry", "dawn", "clock", "rain", "sells", "grey", "the", "of", "café", "的"]


def sentences(count, seed=0):
    chance = random.Random(seed)
    return [f"{seed}.{n} " + " ".join(chance.choices(WORDS, k=12)) for n in range(count)]


def tokens(*documents):
    return sum(len(encode(document)) + 1 for document in documents)


class Kind:
    """One way to keep lines in a file, with the tokens that learning some of them takes."""

    def __init__(self, name):
        self.name, self.suffix = name, ".jsonl" if name == "records" else ".log"

    def write(self, path, lines):
        if self.name == "records":
            return write_records(path, lines)
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    def files(self, *paths, **options):
        return Files(*paths, lines=self.name == "lines", **options)

    def tokens(self, lines):
        return tokens("\n".join(lines)) if self.name == "whole" else tokens(*lines)


@pytest.fixture(params=["records", "lines", "whole"])
def kind(request):
    return Kind(request.param)


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.zoey"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "text").mkdir()
    return tmp_path / "text"


@pytest.mark.parametrize("start", [1, 5000])
def test_a_growing_file_costs_only_its_new_lines(kind, model, folder, start):
    lines, path = sentences(start + 4000), folder / f"a{kind.suffix}"
    for before, after in zip([0, start, start + 1, start + 3], [start, start + 1, start + 3, len(lines)], strict=True):
        kind.write(path, lines[:after])
        assert train(model, kind.files(folder)).tokens == kind.tokens(lines[before:after])
        assert train(model, kind.files(folder)).tokens == 0
    assert len(Organism.load(model)._state.ledger.texts) == 1


@pytest.mark.parametrize("place", [0, 1, 2500, 4999])
@pytest.mark.parametrize("edit", ["replaced", "put in", "taken out"])
def test_a_mended_line_is_all_that_is_learnt(kind, model, folder, edit, place):
    lines, path, mended = sentences(5000), folder / f"a{kind.suffix}", ["A mended line."] * (edit != "taken out")
    train(model, kind.files(kind.write(path, lines)))
    lines[place : place + (edit != "put in")] = mended
    kind.write(path, [*lines, "And a new one."])
    assert train(model, kind.files(path)).tokens == kind.tokens([*mended, "And a new one."])
    assert train(model, kind.files(path)).tokens == 0


def test_an_edit_that_keeps_the_size_and_the_time_shows(model, folder):
    path = write_records(folder / "a.jsonl", lines := sentences(5000))
    train(model, folder)
    before, lines[2500] = path.stat(), lines[2500].upper().replace("É", "é")
    write_records(path, lines)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert train(model, folder).tokens == tokens(lines[2500])


def test_a_file_mended_after_an_error_ends_in_the_same_model(tmp_path, model, folder):
    path = write_records(folder / "a.jsonl", sentences(9000))
    train(tmp_path / "clean.zoey", path)
    good = path.read_text()
    path.write_text(good.replace('{"text": "0.7000 ', '{"text: "0.7000 '))
    with pytest.raises(zoey.InputError, match=r"a\.jsonl:7001"):
        train(model, path)
    assert Organism.load(model).tokens_seen > 100_000
    path.unlink()
    (folder / "renamed.jsonl.gz").write_bytes(gzip.compress(good.encode()))
    train(model, folder)
    assert digest(model) == digest(tmp_path / "clean.zoey")


def test_a_skipped_record_is_learnt_once_it_is_mended(model, folder):
    path = write_records(folder / "a.jsonl", lines := sentences(100))
    good = path.read_text()
    path.write_text(good.replace('{"text": "0.70 ', '{"text: "0.70 '))
    train(model, Files(path, skip_bad=True))
    path.write_text(good)
    assert train(model, path).tokens == tokens(lines[70])


@pytest.mark.parametrize("count", [3, 9000])
def test_the_same_text_in_another_form_is_known(model, folder, count):
    path = write_records(folder / "a.jsonl", lines := sentences(count))
    assert train(model, folder).tokens == tokens(*lines)
    assert train(model, Files(folder, field="text")).tokens == 0
    for make in (
        lambda: (folder / "0-link.jsonl").symlink_to(path),
        lambda: (folder / "hard.jsonl").hardlink_to(path),
        lambda: (folder / "a.jsonl.gz").write_bytes(gzip.compress(path.read_bytes())),
        lambda: (folder / "windows.jsonl").write_text(path.read_text(), "utf-16", newline="\r\n"),
        lambda: (folder / "ids.jsonl").write_text("\n".join(json.dumps({"id": 1, "text": each}) for each in lines)),
        lambda: pyarrow.parquet.write_table(pyarrow.table({"text": lines}), folder / "a.parquet"),
    ):
        make()
        assert train(model, folder).tokens == 0
    model.unlink()
    assert train(model, folder).tokens == tokens(*lines)


@pytest.mark.parametrize("count", [5, 3000])
def test_a_rotated_log(kind, model, folder, count):
    days = [["The server has started.", *sentences(count, day)] for day in range(4)]
    log = folder / f"app{kind.suffix}"
    train(model, kind.files(kind.write(log, days[0][:-2]).parent))
    for day in range(1, 4):
        old = kind.write(log, days[day - 1]).read_bytes()
        (folder / f"app{kind.suffix}.{day}.gz").write_bytes(gzip.compress(old))
        kind.write(log, days[day][:-2])
        assert train(model, kind.files(folder)).tokens == kind.tokens(days[day][:-2]) + kind.tokens(days[day - 1][-2:])


def test_files_that_differ_only_in_the_middle_are_two(model, folder):
    for day in ("mon", "tue"):
        (folder / day).mkdir()
        write_records(folder / day / "part.jsonl", lines := [*sentences(2000), day, *sentences(2000, 1)])
        assert train(model, folder / day).tokens == tokens(*lines)


@pytest.mark.parametrize("answer", ["skip", "learn"])
def test_a_file_with_several_edits_stops_it_until_it_is_told(model, folder, answer):
    path = write_records(folder / "b.jsonl", lines := sentences(500))
    train(model, folder)
    lines[100] = lines[300] = "Redacted."
    write_records(path, lines := [*lines, "One more."])
    write_records(folder / "a.jsonl", ["Another file."])
    before = model.read_bytes()
    assert "cannot tell how much of" in (message := error_of("train", folder, "-o", model))
    assert "b.jsonl" in message and "--if-unsure" in message and model.read_bytes() == before
    learnt = tokens("Another file.", *(lines if answer == "learn" else lines[-1:]))
    assert f"learnt {learnt:,} tokens" in run("train", folder, "-o", model, "--if-unsure", answer).stdout
    assert train(model, folder).tokens == 0


def test_an_edit_before_the_place_where_it_stopped(tmp_path, model, folder):
    path = write_records(folder / "a.jsonl", sentences(9000))
    whole = train(tmp_path / "whole.zoey", folder)
    train(model, folder, stop_after=20)
    path.write_text(path.read_text().replace('"0.7 ', '"0.8 '))
    with pytest.raises(zoey.InputError, match="before the place where learning stopped"):
        train(model, folder)
    assert train(model, folder, if_unsure="skip").tokens_seen == whole.tokens


def test_a_log_that_is_rotated_while_half_learnt(model, folder):
    old, new = sentences(6000), sentences(6000, 1)
    train(model, write_records(folder / "a.jsonl", old), stop_after=15)
    (folder / "a.jsonl").rename(folder / "a.jsonl.1")
    write_records(folder / "a.jsonl", new)
    while not (done := train(model, folder, stop_after=9)):
        pass
    assert done.tokens_seen == tokens(*old, *new)


@pytest.mark.parametrize("rotated", [False, True])
def test_a_log_that_changes_before_its_turn_comes(model, folder, rotated):
    def change(progress):
        if progress.tokens == 4096:
            write_records(folder / "z.jsonl.1", lines) if rotated else None
            write_records(log, later if rotated else lines + later)

    log, lines, later, first = folder / "z.jsonl", sentences(20), sentences(30, 1), sentences(20_000, 2)
    train(model, write_records(log, lines[:10]))
    write_records(log, lines)
    write_records(folder / "a.jsonl", first)
    stops = pytest.raises(zoey.InputError, match="rewritten") if rotated else contextlib.nullcontext()
    with Organism.open(model) as learning, stops:
        learning.train(folder, on_progress=change)
    assert train(model, folder).tokens_seen == tokens(*first, *lines, *later)


def test_an_unchanged_folder_is_not_read(model, folder, monkeypatch):
    for number in range(300):
        write_records(folder / f"{number}.jsonl", sentences(2, number))
    train(model, folder)
    monkeypatch.setattr(files_module.Files, "reader", lambda *_, **__: pytest.fail("a file was read"))
    assert train(model, folder).skipped_files == 300


def many(folder, count, first=0):
    folder.mkdir(exist_ok=True)
    for number in range(first, first + count):
        (folder / f"{number:05}.txt").write_text("\n".join(sentences(3, number)) + "\n")
    return folder


def test_ten_thousand_files(tmp_path, model, folder):
    def again(inputs=folder):
        return train(model, inputs, size="4MiB").tokens

    assert again(many(folder, 10_000)) > 0
    assert Organism.load(model)._state.ledger.overflow.count > 9000
    (folder / "00007.txt").unlink()
    assert again() == 0
    for number in range(100, 150):
        (folder / f"{number:05}.txt").unlink()
    with (folder / "00200.txt").open("a") as file:
        file.write("A new line.\n")
    (folder / "00300.txt").write_text("\n".join([*sentences(3, 300)[:1], "Mended.", *sentences(3, 300)[2:]]))
    (folder / "00400.txt.gz").write_bytes(gzip.compress((folder / "00400.txt").read_bytes()))
    (folder / "00500-new.txt").write_text("A new file.")
    assert again() == tokens("A new line.", "Mended.\n", "A new file.")
    assert again(shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)) == 0


def test_what_a_full_ledger_cannot_tell_stops_it(model, folder):
    train(model, many(folder, 2000))
    for path in sorted(folder.iterdir())[::2]:
        path.unlink()
    with pytest.raises(zoey.InputError, match="more files than it has room"):
        train(model, folder)
    assert train(model, folder, if_unsure="skip").tokens == 0
    assert train(model, folder).tokens == 0


def test_two_large_folders_in_turn_and_interrupted(tmp_path, model):
    first, second = many(tmp_path / "a", 400), many(tmp_path / "b", 400, 400)
    expected = train(model, first).tokens + Organism("256KiB").train(second).tokens
    while not train(model, second, stop_after=2, if_unsure="learn"):
        pass
    for folder in (first, second):
        os.utime(min(folder.iterdir()))
        assert train(model, folder).tokens_seen == expected


def test_an_interruption_never_makes_a_full_ledger_take_old_files_for_new(tmp_path, model, folder):
    paths = sorted(many(folder, 1500).iterdir())
    train(model, Files(*paths[-400::4]))
    train(model, folder, stop_after=12, if_unsure="learn")
    with pytest.raises(zoey.InputError, match="cannot tell"):
        train(model, folder)


def test_a_forgotten_place_is_never_taken_for_a_new_file(model, folder):
    paths = [write_records(folder / f"{n}.jsonl", sentences(500, n)) for n in range(17)]
    for path in paths:
        train(model, path, stop_after=1)
    with pytest.raises(zoey.InputError, match="cannot tell"):
        train(model, paths[0])
    assert train(model, paths[1]).tokens == tokens(*sentences(500, 1)) - 4096


@pytest.mark.parametrize("seed", range(6))
def test_whatever_happens_each_record_is_learnt_once(tmp_path, model, folder, seed):
    """With more files than the ledger has entries for, on odd seeds."""
    chance, fresh, held = random.Random(seed), iter(sentences(40_000, seed)), {}

    def put(name, lines):
        data = "".join(json.dumps({"text": line}) + "\n" for line in lines).encode()
        (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        held[name] = lines
        written.update(lines)

    def new_lines():
        return [next(fresh) for _ in range(chance.choice([2, 5, 400]))]

    written = set()
    for number in range(80 if seed % 2 else 4):
        put(f"{number}.jsonl", new_lines()[: 400 if number < 4 else 3])
    for turn in range(12):
        while not (done := train(model, folder, stop_after=chance.choice([1, 2, None]))):
            pass
        assert done.tokens_seen == tokens(*written), turn
        name = chance.choice(sorted(held))
        action, lines, other = chance.randrange(6), list(held[name]), f"{chance.random()}.jsonl.gz"
        if action in (0, 1):  # renamed and packed, and perhaps grown; a new file may take its name
            (folder / name).unlink()
            del held[name]
            put(other, lines + new_lines() * chance.randrange(2))
            if action:
                put(name, new_lines())
        elif action == 2:
            lines[chance.randrange(len(lines))] = next(fresh)
            put(name, lines)
        else:
            put(*[(name, lines + new_lines()), (other, lines + new_lines()), (other, new_lines())][action - 3])
