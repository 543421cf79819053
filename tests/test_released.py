"""Files that releases have made must open, whole, for ever. Never change those files, or what is expected of them."""

import json
import shutil
import struct
import zlib
from importlib.metadata import version

import numpy as np
import pytest
from cluster import Cluster, eventually, free_ports
from conftest import ROOT, error_of, run
from fake_tgi import FakeTgi
from released.make import MODELS, remembered, scores, start

import zoey
from zoey.inputs import warehouse
from zoey.store import archive
from zoey.store.versions import FORMAT
from zoey.trinity import file as trinity_file

RELEASES = sorted(path.parent for path in (ROOT / "tests/released").glob("*/expected.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


def expected(release, name):
    return json.loads((release / "expected.json").read_text()).get(name) or pytest.skip("that release had none")


def test_some_release_has_todays_formats():
    if ".dev" in version("zoey-vsa"):
        pytest.skip("formats may change until the version is released")

    def formats(folder):
        model, label = (json.loads((folder / name).read_text()) for name in ("model.json", "run/warehouse/.warehouse"))
        return model["format"], label["format"], tuple((folder / "model.trinity").read_bytes()[4:6])

    assert (FORMAT, warehouse.FORMAT, trinity_file.VERSION) in map(formats, RELEASES)


@pytest.mark.parametrize("name", MODELS)
def test_it_scores_as_it_did(release, name):
    close = {
        key: pytest.approx(value, rel=1e-4) if isinstance(value, float) else value  # CPUs round differently
        for key, value in expected(release, name).items()
    }
    assert scores(release / name) == close


@pytest.mark.parametrize("name", ["model.zoey", "model.json"])
def test_it_knows_what_it_has_read_and_goes_on_learning(release, name):
    before = zoey.Organism.load(release / name)
    (release / "new.txt").write_text("one more")
    assert "already learnt" in run("train", "learnt.txt", "new.txt", "-o", name, cwd=release).stderr
    after = zoey.Organism.load(release / name)
    assert after.tokens_seen == before.tokens_seen + 3
    assert after.continues(before)


@pytest.mark.parametrize("name", ["model.zoey", "model.json"])
def test_once_it_has_seen_its_files_again_it_knows_them_by_their_text(release, name):
    assert "learnt 0 tokens" in run("train", "learnt.txt", "-o", name, cwd=release).stdout
    (release / "grown.txt").write_bytes((release / "learnt.txt").read_bytes() + b"one more\n")
    assert "learnt 3 tokens" in run("train", "grown.txt", "-o", name, cwd=release).stdout


@pytest.mark.parametrize("name", ["model.zoey", "model.json"])
def test_a_file_that_has_grown_since_costs_only_its_new_lines(release, name):
    with (release / "learnt.txt").open("a") as file:
        file.write("one more\n")
    for tokens in (3, 0):
        assert f"learnt {tokens} tokens" in run("train", "learnt.txt", "-o", name, cwd=release).stdout


def test_trinity_goes_on_learning(release):
    run("trinity", "train", "learnt.txt", "-o", "model.trinity", "--epochs", 1, cwd=release)
    assert scores(release / "model.trinity")["epochs"] == expected(release, "model.trinity")["epochs"] + 1


def test_a_run_resumes_with_its_warehouse_and_its_history(release):
    run("up", "learnt.txt", "--dir", "run", "--history", "history", "--port", free_ports(), "--until-done", cwd=release)
    tokens_seen = zoey.Organism.load(release / "run").tokens_seen
    assert tokens_seen == expected(release, "run")["tokens_seen"] + 4  # the one reply that waited
    assert zoey.Organism.load(max((release / "history").iterdir())).tokens_seen == tokens_seen


def test_a_run_keeps_its_pins_its_curve_and_what_its_teacher_is_asked(release):
    before = expected(release, "services")
    with Cluster(release / "operated") as cluster, FakeTgi(cluster.ports["spare"]) as teacher:
        start(cluster, teacher)
        assert remembered(cluster) == before
        assert cluster.feed("one more", wait=True).tokens_seen == expected(release, "operated")["tokens_seen"] + 3


def test_a_classifier_goes_on_learning(release):
    before = expected(release, "classifier.zoey")
    (release / "new.jsonl").write_text('{"text": "one more", "page": "new"}')
    run("train", "new.jsonl", "-o", "classifier.zoey", cwd=release)
    assert scores(release / "classifier.zoey")["labels"] == before["labels"] | {"new": 1}


def make_newer(path):
    """With nothing left that today's reader would understand, but for the version and the checksum."""
    record = json.dumps({"format": FORMAT + 1, "tokenizer": {"name": "another"}, "step": []}).encode()
    if path.suffix == ".zoey":
        with path.open("wb+") as file:
            archive.write(file, {"matrix": np.zeros((3, 3))}, record)
    elif path.suffix == ".trinity":
        body = b"TRN\x01\x02\x00" + bytes(99)
        path.write_bytes(body + struct.pack("<I", zlib.crc32(body)))
    else:
        path.write_bytes(record)
    return path.read_bytes()


@pytest.mark.parametrize("name", ["model.zoey", "model.json", "model.trinity"])
def test_a_newer_model_is_refused_as_such_and_kept(release, name):
    newer, command = make_newer(release / name), ["trinity"] * name.endswith("trinity")
    for arguments in (["info", name], ["train", "learnt.txt", "-o", name]):
        assert "from a newer version of Zoey" in error_of(*command, *arguments, cwd=release)
    assert (release / name).read_bytes() == newer


def test_a_newer_warehouse_is_refused_as_such(release):
    make_newer(release / "run/warehouse/.warehouse")
    for command in (["train", "run/warehouse", "-o", "new.zoey"], ["up", "--dir", "run", "--port", free_ports()]):
        assert "from a newer version of Zoey" in error_of(*command, cwd=release)


def test_a_newer_checkpoint_stops_the_run_and_is_not_set_aside(release, cluster):
    checkpoints = shutil.copytree(release / "run/checkpoints", cluster.folder / "checkpoints")
    newer = make_newer(path := checkpoints / f"zoey-{10**6:015}.zoey")
    cluster.start("checkpoint")
    cluster.start("trainer")
    eventually(lambda: "from a newer version of Zoey" in cluster.status("trainer").reason)
    assert path.read_bytes() == newer


def test_a_map_of_format_1_learns_on_in_its_own_layout(tmp_path, english):
    model = zoey.Organism.load(ROOT / "tests/released/0.1.0/model.zoey")
    layout, before = model._state.sparse.layout, model.eval(english[:5]).perplexity
    model.train(english[5:])
    model.save(tmp_path / "later.zoey")
    later = zoey.Organism.load(tmp_path / "later.zoey")
    assert (later._state.sparse.layout, later.info().digest) == (layout, model.info().digest)
    assert later.eval(english[:5]).perplexity < before / 3
