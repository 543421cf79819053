"""What programs hand to the library, and what they do to a model from several threads and processes."""

import gzip
import io
import json
import multiprocessing
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas
import pyarrow
import pytest
from conftest import digest
from gpt2 import encode
from test_learning_once import sentences, tokens

import zoey
from zoey import Organism
from zoey.trinity import Trinity

TEXTS = ["The value of the expression.", "", "Café 的"]


@pytest.mark.parametrize(
    "column",
    [
        pyarrow.array(TEXTS),
        pyarrow.array(TEXTS, pyarrow.large_string()),
        pyarrow.array(TEXTS).dictionary_encode(),
        pyarrow.chunked_array([TEXTS[:1], TEXTS[1:]]),
        list(pyarrow.array(TEXTS)),
        pyarrow.array([encode(text).tolist() for text in TEXTS]),
        pandas.Series(TEXTS, index=[7, 5, 6], dtype=object),
        pandas.Series(TEXTS, dtype="string[pyarrow]"),
        pandas.Series(TEXTS, dtype="category"),
        np.array(TEXTS),
        np.array(TEXTS, object),
        np.array(TEXTS, np.dtypes.StringDType()),
    ],
    ids=lambda column: type(column).__name__,
)
def test_columns_are_read_as_their_texts(trained, column):
    assert trained.score(column) == trained.score(TEXTS)
    assert Organism("256KiB").train(column).tokens == tokens(*TEXTS)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["fine", bytearray(b"text")], "index 1 has type bytearray"),
        ([memoryview(b"text")], "index 0 has type memoryview"),
        (pyarrow.array([b"text"]), "index 0 has type bytes"),
        (np.array([b"text"]), "index 0 has type bytes_"),
        (pyarrow.array(["fine", None]), "index 1 has type NoneType"),
        (pandas.Series(["fine", float("nan")]), "index 1 has type float"),
        ([{"text": "a"}], "index 0 has type dict"),
        ([["a", "b"]], "index 0 has type list"),
        ([[[1], [2, 3]]], "index 0 has type list"),
        (bytearray(b"text"), "lone bytearray"),
        (pandas.DataFrame({"text": TEXTS}), "DataFrame is a table"),
        (pyarrow.table({"text": TEXTS}), "Table is a table"),
        (None, "NoneType is not a list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_refused_by_its_place_and_type(inputs, message):
    model = Organism("256KiB")
    for call in (model.train, model.eval, model.score):
        with pytest.raises(zoey.InputError, match=message):
            call(inputs)
    assert model.tokens_seen == 0


def test_bytes_are_no_context(trained):
    for call in (trained.context, trained.distribution, trained.context().step):
        with pytest.raises(zoey.InputError, match="decode"):
            call(bytearray(b"text"))


def test_options_that_would_spoil_a_file_are_refused(tmp_path, model_file):
    before = model_file.read_bytes()
    for options in ({"swarm_every": 64.0}, {"swarm_every": True}, {"passes": 2.0}, {"threads": 2.0}):
        with Organism.open(model_file) as model, pytest.raises(zoey.OptionError, match="whole number"):
            model.train(["more"], **options)
    for seed in (True, 1.0):
        with pytest.raises(zoey.OptionError, match="whole number"):
            Organism(seed=seed)
    assert model_file.read_bytes() == before
    with Organism.open(tmp_path / "numpy.zoey", "256KiB", seed=np.int64(3)) as model:
        model.train(["more"], swarm_every=np.uint8(2))
    assert Organism.load(tmp_path / "numpy.zoey").info().swarm_every == 2


@pytest.mark.parametrize(("name", "value"), [("seed", True), ("step", -1), ("best_score", float("nan"))])
def test_no_save_writes_what_a_load_would_refuse(model_file, name, value):
    before, model = model_file.read_bytes(), Organism.load(model_file)
    setattr(model.classic, name, value)
    with pytest.raises(zoey.ModelError, match="would not load again"):
        model.save(model_file)
    assert model_file.read_bytes() == before


def test_nor_does_trinitys(tmp_path):
    (model := Trinity()).train("the quick brown fox. " * 50)
    model.metadata = model.metadata._replace(perplexity=float("inf"))
    with pytest.raises(zoey.ModelError, match="would not load again"):
        model.save(tmp_path / "a.trinity")


def test_keys_that_someone_adds_to_a_json_stay(tmp_path):
    Organism(None).save(path := tmp_path / "a.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"notes": {"by": ["me"]}}))
    with Organism.open(path) as model:
        model.train(["more"])
    assert json.loads(path.read_text())["notes"] == {"by": ["me"]}


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("count", [3, 3000])
def test_all_that_an_iterator_gave_before_it_failed_is_saved(tmp_path, error, count):
    def documents():
        yield from sentences(count)
        raise error

    with pytest.raises(error), Organism.open(tmp_path / "a.zoey", "256KiB") as model:
        model.train(documents())
    (expected := Organism("256KiB")).train(sentences(count))
    assert digest(tmp_path / "a.zoey") == expected.info().digest


def test_a_callback_that_fails_loses_nothing_either(tmp_path):
    with pytest.raises(zoey.OptionError, match="within train"), Organism.open(tmp_path / "a.zoey", "256KiB") as model:
        model.train(sentences(3000), on_progress=lambda _: model.train(["more"]))
    assert Organism.load(tmp_path / "a.zoey").tokens_seen == 4096


def test_threads_take_turns_to_train_while_others_read_and_save(tmp_path, english):
    model, done = Organism("256KiB"), threading.Event()

    def read():
        while not done.is_set():
            assert model.distribution("The value of").sum() == pytest.approx(1, abs=1e-3)
            assert model.eval(english[:3], threads=1).perplexity > 1

    def save():
        while not done.wait(0.02):
            model.save(tmp_path / "a.zoey")
            assert Organism.load(tmp_path / "a.zoey").distribution("The").sum() == pytest.approx(1, abs=1e-3)

    with ThreadPoolExecutor(6) as pool:
        others = [pool.submit(read), pool.submit(read), pool.submit(save)]
        try:
            list(pool.map(model.train, [english] * 3))
        finally:
            done.set()
    for other in others:
        other.result()
    expected = Organism("256KiB")
    for _ in range(3):
        expected.train(english)
    assert model.info().digest == expected.info().digest


@pytest.mark.parametrize("size", ["1MiB", "32MiB"])
def test_nothing_done_to_the_file_changes_a_loaded_model(tmp_path, english, size):
    for name, texts in (("m.zoey", english[:9]), ("other.zoey", english[9:20])):
        with Organism.open(tmp_path / name, size) as model:
            model.train(texts)
    script = f"""
import os, shutil, zoey
model, texts = zoey.Organism.load("m.zoey"), {english[:3]!r}
before = model.score(texts)
shutil.copyfile("other.zoey", "m.zoey")
assert model.score(texts) == before != zoey.Organism.load("m.zoey").score(texts)
os.truncate("m.zoey", 0)
assert model.score(texts) == before
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def copies(model):
    """The files in memory that this process has mapped, and its own memory in KiB."""
    model = Organism.load(model) if isinstance(model, Path) else model
    model.info()
    mapped = {line.split()[4] for line in Path("/proc/self/maps").read_text().splitlines() if "/memfd:" in line}
    return mapped, int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_share_one_copy_of_a_large_model(tmp_path):
    Organism("256MiB").save(path := tmp_path / "large.zoey")
    model = Organism.load(path)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        for mapped, own in pool.map(copies, [model, path]):
            assert len(mapped) == 1 and mapped <= copies(model)[0]
            assert own < 250_000


def test_a_model_loads_from_any_binary_stream(model_file):
    data, expected = model_file.read_bytes(), digest(model_file)
    (just_written := io.BytesIO()).write(data)
    with model_file.open("rb") as file, gzip.open(io.BytesIO(gzip.compress(data, 1))) as unzipped:
        for stream in (io.BytesIO(data), just_written, file, unzipped):
            assert Organism.load(stream).info().digest == expected
    for other in (data, io.StringIO("{}")):
        with pytest.raises(zoey.ModelError, match="a binary file"):
            Organism.load(other)


def test_a_pickle_outlives_a_touch_but_not_another_model(model_file, tmp_path, trained):
    sent = pickle.dumps(Organism.load(model_file))
    model_file.chmod(0o600)
    assert pickle.loads(sent).info() == trained.info()
    Organism("1MiB").save(tmp_path / "other.zoey")
    shutil.copyfile(tmp_path / "other.zoey", model_file)
    with pytest.raises(zoey.ModelError, match="replaced"):
        pickle.loads(sent)


def test_a_branch_is_no_earlier_stage(model_file):
    start, branch, trunk = (Organism.load(model_file) for _ in range(3))
    branch.train(["Only here."])
    trunk.train(sentences(50))
    assert trunk.continues(start) and branch.continues(start)
    assert not trunk.continues(branch) and not start.continues(trunk)
    with pytest.raises(zoey.ModelError, match="would count twice"):
        Organism.merge([branch, trunk])
    assert Organism.merge([branch, trunk], allow_overlap=True).tokens_seen == branch.tokens_seen + trunk.tokens_seen


@pytest.mark.parametrize("options", [{}, {"normalize": True}, {"tokenizer": "bytes"}])
def test_a_text_scores_alone_as_it_does_among_others(english, options):
    (model := Organism("1MiB", **options)).train(english[:5])
    texts = ["", " \n", "e\u0301 \ud800 <|endoftext|> ", english[6][:300], english[7][:9000] + " " * 50]
    assert [model.score([text])[0] for text in texts] == model.score(texts)
