import contextlib
import io
import socket
import subprocess
from types import SimpleNamespace
from unittest import mock

import pytest
from cluster import Cluster, eventually, free_ports
from conftest import digest, tool
from fake_s3 import FakeS3
from huggingface_hub import HfApi

import zoey
from zoey.store.runs import age_of
from zoey_checkpoint.backends import FolderBackend, HubBackend
from zoey_checkpoint.history import History, thinned


def name_of(age, lineage="-0123abcd"):
    return f"zoey-{age:015}{lineage}.zoey"


def add(history, name, data=b""):
    history.add(name, age_of(name), io.BytesIO(data))


@contextlib.contextmanager
def s3_server(folder, address):
    command = [
        tool("rclone"),
        "serve",
        "s3",
        "--addr",
        address,
        "--auth-key",
        "key,secret",
        "--dir-cache-time",
        "0s",
        folder,
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            yield
        finally:
            server.kill()


def test_history_on_s3_outlasts_an_outage_and_a_lost_disk(tmp_path, monkeypatch):
    (backend := tmp_path / "s3/bucket").mkdir(parents=True)
    with Cluster(tmp_path / "run") as cluster:
        variables = {
            "ENDPOINT_URL": f"http://{cluster.address('spare')}",
            "ACCESS_KEY_ID": "key",
            "SECRET_ACCESS_KEY": "secret",
        }
        for name, value in (variables | {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        history = {"history": "s3://bucket/zoey", "history_every": 0.1, "history_keep": 3}
        cluster.start("trainer", size="1MiB")
        cluster.start("teacher")
        with s3_server(backend.parent, cluster.address("spare")):
            cluster.start("checkpoint", **history)
            for number in range(5):
                age = cluster.feed(f"text {number}", wait=True).tokens_seen
                eventually(lambda: cluster.status("checkpoint").uploaded == name_of(age, ""))  # noqa: B023
        assert len(list(backend.glob("zoey/*"))) == 3

        for number in range(5, 8):  # training goes on through the outage
            age = cluster.feed(f"text {number}", wait=True).tokens_seen
        eventually(lambda: cluster.status("checkpoint").history_problem)
        with s3_server(backend.parent, cluster.address("spare")):
            eventually(lambda: cluster.status("checkpoint").uploaded == name_of(age, ""))
        cluster.stop("trainer", "checkpoint")

        cluster.start("trainer")
        cluster.start("checkpoint", dir=tmp_path / "new disk", **history)
        eventually(lambda: "cannot read history" in cluster.status("trainer").reason)
        with s3_server(backend.parent, cluster.address("spare")):
            assert eventually(lambda: cluster.status("trainer").tokens_seen) == age
    assert digest(tmp_path / "new disk") == digest(tmp_path / "run")


def test_a_folder_gets_the_last_checkpoint_and_restores_the_newest_good_one(cluster, tmp_path):
    cluster.start("trainer", size="1MiB")
    cluster.start("teacher")
    cluster.start("checkpoint", history=tmp_path / "history")
    first = cluster.feed("first", wait=True).tokens_seen
    eventually(lambda: cluster.status("checkpoint").uploaded)
    cluster.feed("second", wait=True)
    last = cluster.feed("third", wait=True).tokens_seen
    cluster.stop("trainer", "checkpoint")
    kept = sorted((tmp_path / "history").iterdir())
    assert [zoey.Organism.load(path).tokens_seen for path in kept] == [first, last]

    kept[-1].write_bytes(b"")
    cluster.start("trainer")
    cluster.start("checkpoint", dir=tmp_path / "new disk", history=tmp_path / "history")
    cluster.finish()
    assert digest(tmp_path / "new disk") == digest(cluster.folder)
    assert f"restored {name_of(first, '')}" in cluster.log("checkpoint")


def test_thinning_keeps_the_ends_and_more_of_the_recent():
    kept = []
    for age in range(1, 2001):
        kept.append(name_of(age))
        unwanted = thinned({name: age_of(name) for name in kept}, 20)
        kept = [name for name in kept if name not in unwanted]
    assert (len(kept), kept[0], kept[-1]) == (20, name_of(1), name_of(2000))
    assert 3 <= sum(name < name_of(1000) for name in kept) < 10


def hub(files, private=True, exists=True):
    """A stand-in that has HfApi's real signatures."""
    api = mock.create_autospec(HfApi, instance=True)
    api.repo_exists.return_value, api.repo_info.return_value = exists, SimpleNamespace(private=private)
    api.list_repo_files.return_value = files
    return api


def test_a_public_hub_repository_is_refused_unless_asked_for():
    api = hub([], private=False)
    with pytest.raises(zoey.OptionError, match="--public"):
        add(History(HubBackend("me/zoey", False, api), 2), name_of(1))
    api.upload_file.assert_not_called()
    add(History(HubBackend("me/zoey", True, api), 2), name_of(1))
    api.upload_file.assert_called_once()
    HubBackend("me/zoey", False, api := hub([], exists=False)).names()
    assert api.create_repo.call_args.kwargs["private"]


@pytest.mark.parametrize(("other", "squashed"), [("README.md", True), ("thesis.tex", False)])
def test_the_hub_is_squashed_only_where_nothing_else_lives(other, squashed):
    api = hub([other, name_of(1), name_of(2)])
    add(History(HubBackend("me/zoey", False, api), 2), name_of(3))
    assert api.delete_files.call_args.kwargs["delete_patterns"] == [name_of(2)]
    assert api.super_squash_history.called == squashed


def test_a_history_that_is_further_on_or_another_models_is_left_alone(tmp_path):
    (tmp_path / name_of(9)).touch()
    with pytest.raises(zoey.ModelError, match="further on"):
        add(History(FolderBackend(tmp_path), 2), name_of(3))
    with pytest.raises(zoey.OptionError, match="another model"):
        add(History(FolderBackend(tmp_path), 2), name_of(30, "-ffffffff"))
    assert [path.name for path in tmp_path.iterdir()] == [name_of(9)]


@pytest.fixture
def s3(monkeypatch):
    with FakeS3(free_ports(), "bucket", "runs/zoey/") as server:
        variables = {
            "ENDPOINT_URL": server.url,
            "ACCESS_KEY_ID": "key",
            "SECRET_ACCESS_KEY": "secret",
            "MAX_ATTEMPTS": "1",
        }
        for name, value in (variables | {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        yield server


def on_s3(cluster):
    cluster.start("trainer", size="1MiB")
    cluster.start("teacher")
    cluster.start("checkpoint", history="s3://bucket/runs/zoey", history_every=0.1, history_keep=2)

    def store(text):
        name = name_of(cluster.feed(text, wait=True).tokens_seen, "")
        eventually(lambda: (status := cluster.status("checkpoint")).uploaded == name or status.history_problem)
        return cluster.status("checkpoint").faults.get("history", "")

    return store


def test_s3_needs_no_right_beyond_its_prefix_and_hides_no_failure(cluster, s3):
    store = on_s3(cluster)
    assert [store(text) for text in "abc"] == ["", "", ""]
    assert (len(s3.objects), s3.outside) == (2, [])
    s3.denied = {"delete"}
    assert "Access Denied" in store("d")
    with pytest.raises(zoey.ZoeyError, match="does not allow deleting"):
        cluster.call("teacher", "Forget", id="d")
    s3.denied = set()
    eventually(lambda: not cluster.status("checkpoint").faults)
    s3.denied = {"complete"}
    assert "Access Denied" in store("e")
    eventually(lambda: not s3.uploads)
    s3.denied, s3.versioned = set(), True
    with pytest.raises(zoey.ZoeyError, match="keeps old versions"):
        cluster.call("teacher", "Forget", id="b")
    s3.versioned = False
    cluster.call("teacher", "Forget", id="b")
    assert {age_of(key.rpartition("/")[2]).tokens_seen for key in s3.objects} == {2}


def test_a_stalled_hub_is_reported_and_asked_again(cluster, monkeypatch):
    with socket.create_server(("127.0.0.1", cluster.ports["spare"])) as silent, contextlib.ExitStack() as calls:
        monkeypatch.setenv("HF_ENDPOINT", f"http://{cluster.address('spare')}")
        monkeypatch.setenv("HF_TOKEN", "hf_none")
        cluster.start("checkpoint", history="hf://me/zoey", history_timeout=0.5)
        cluster.start("trainer")
        silent.settimeout(120)
        for _ in range(3):
            calls.enter_context(silent.accept()[0])
        assert "Timeout" in cluster.status("checkpoint").faults["history"]
