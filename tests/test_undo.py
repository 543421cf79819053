"""Rolling back, forgetting and resizing a run. Each result must be the very model that never made the mistake."""

import gzip
import shutil

import pytest
from cluster import eventually
from conftest import digest
from soak import holds, secret_of

import zoey
from zoey.errors import ServiceError
from zoey.store import runs

SECRET = secret_of(0)


def digest_of(*inputs):
    model = zoey.Organism("1MiB")
    for each in inputs:
        model.train([each] if isinstance(each, str) else each)
    return model.info().digest


def refused(cluster, code, words, *call, **fields):
    before = {path: path.read_bytes() for path in cluster.folder.glob("*/[z0]*")}
    with pytest.raises(ServiceError, match=words) as caught:
        cluster.call(*call, **fields)
    assert caught.value.code == code
    assert before == {path: path.read_bytes() for path in cluster.folder.glob("*/[z0]*")}


def with_history(cluster, folder, *inputs):
    cluster.start("trainer", size="1MiB")
    cluster.start("teacher", *inputs)
    cluster.start("decoder")
    cluster.start("checkpoint", history=folder, history_every=0.1)
    eventually(lambda: cluster.status("decoder").ready)


def uploaded(cluster):
    eventually(lambda: (status := cluster.status("checkpoint")).uploaded == status.latest)


def test_a_rollback_leaves_text_behind_for_good_and_can_be_undone(cluster, english, tmp_path):
    with_history(cluster, tmp_path / "history")
    good = cluster.feed(english[1], wait=True).tokens_seen
    cluster.feed(SECRET, repeat=10, wait=True)
    uploaded(cluster)
    refused(cluster, "NOT_FOUND", "no such checkpoint", "trainer", "Rollback", tokens_seen=good + 1)
    refused(cluster, "INVALID_ARGUMENT", "name a checkpoint", "trainer", "Rollback")
    assert cluster.call("decoder", "Score", text=SECRET).perplexity < 100

    back = cluster.call("trainer", "Rollback", tokens_seen=good)
    assert back.tokens_seen == good == cluster.status("decoder").tokens_seen
    assert cluster.call("decoder", "Score", text=SECRET).perplexity > 1000
    assert [each.name for each in cluster.call("checkpoint", "List").checkpoints if each.left] == [back.left]
    cluster.call("trainer", "Rollback", name=back.left)
    assert digest(cluster.folder) == digest_of(english[1], [SECRET] * 10)

    cluster.call("trainer", "Rollback", tokens_seen=good)
    for name in ("trainer", "teacher", "checkpoint"):
        cluster.kill(name)
        cluster.start(name)
    cluster.feed("And so on.", wait=True)
    assert digest(cluster.folder) == (expected := digest_of(english[1], "And so on."))

    uploaded(cluster)
    cluster.stop("trainer", "checkpoint")
    cluster.start("trainer")
    cluster.start("checkpoint", dir=tmp_path / "new disk", history=tmp_path / "history", history_every=0.1)
    assert eventually(lambda: cluster.status("trainer").era) == 3
    assert digest(tmp_path / "new disk") == expected
    cluster.feed("More.", wait=True)
    uploaded(cluster)


def test_a_rollback_leaves_files_behind_too(cluster, english, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    cluster.start_all(corpus, "--allow-empty", "--watch-every=0.1", decoders=0)
    good = cluster.feed("first", wait=True).tokens_seen
    (corpus / "bad.txt").write_text(english[1])
    eventually(lambda: cluster.status("trainer").tokens_seen > good)
    cluster.finish()
    cluster.call("trainer", "Rollback", tokens_seen=good)
    cluster.feed("second", wait=True)
    cluster.finish()
    assert digest(cluster.folder) == digest_of("first", "second")
    refused(cluster, "FAILED_PRECONDITION", "left files behind", "teacher", "Forget", id="first")
    cluster.call("teacher", "Forget", id="second", wait=True)
    cluster.finish()
    assert digest(cluster.folder) == digest_of("first")


@pytest.mark.parametrize("before", [[], ["Earlier text."]], ids=["the first text", "a later one"])
def test_nothing_holds_a_forgotten_text(cluster, english, tmp_path, before):
    with_history(cluster, tmp_path / "history")
    for text in [*before, SECRET, english[1]]:
        cluster.feed(text, repeat=10 if text is SECRET else 1, wait=True)
        uploaded(cluster)
    everywhere = [cluster.folder / "checkpoints", tmp_path / "history"]
    shutil.copy(runs.checkpoints(cluster.folder)[0], everywhere[0] / "zoey-1.zoey.damaged-1")
    assert all(any(holds(zoey.load(path), SECRET) for path in each.glob("*.zoey")) for each in everywhere)

    cluster.call("teacher", "Forget", id=SECRET[:100])
    assert cluster.call("decoder", "Score", text=SECRET).perplexity > 1000
    assert not any(holds(zoey.load(path), SECRET) for each in everywhere for path in each.glob("zoey-*"))
    stored = gzip.decompress((cluster.folder / "warehouse/000000000000.jsonl.gz").read_bytes())
    assert SECRET[:100].encode() in stored and SECRET[100:].encode() not in stored  # its id stays
    assert (
        cluster.call("teacher", "Forget", id=SECRET[:100], wait=True).tokens_seen
        == cluster.status("decoder").tokens_seen
    )
    assert digest(cluster.folder) == digest_of(*before, english[1]) == digest_of(cluster.folder / "warehouse")
    uploaded(cluster)

    assert not cluster.call("teacher", "Feed", text="Mended.", id=SECRET[:100], wait=True).duplicate
    cluster.call("teacher", "Forget", record=cluster.status("teacher").latest_record, wait=True)
    assert cluster.status("teacher").latest_text == english[1][:1000]
    assert digest(cluster.folder) == digest_of(*before, english[1])


def test_a_text_that_is_forgotten_before_it_is_learnt(cluster):
    cluster.start_all(decoders=0)
    eventually(lambda: cluster.status("teacher").sources[0].learnt if cluster.status("teacher").sources else False)
    cluster.call("teacher", "Pause")
    cluster.call("teacher", "Feed", text=SECRET, id="a")
    cluster.call("teacher", "Forget", id="a")
    cluster.call("teacher", "Resume")
    cluster.feed("next", wait=True)
    assert (digest(cluster.folder), cluster.status("trainer").era) == (digest_of("next"), 0)


def test_what_cannot_be_forgotten_changes_nothing(cluster, english, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    cluster.start_all(corpus, "--allow-empty", "--watch-every=0.1", decoders=0)
    cluster.feed("first", wait=True)
    age = cluster.feed("second", wait=True).tokens_seen
    forget = "teacher", "Forget"
    refused(cluster, "NOT_FOUND", "no such text", *forget, id="third")
    refused(cluster, "INVALID_ARGUMENT", "one of the two", *forget)
    cluster.call("checkpoint", "Pin")
    refused(cluster, "FAILED_PRECONDITION", "pinned checkpoint", *forget, id="second")
    cluster.call("checkpoint", "Pin", unpin=True)

    (corpus / "a.txt").write_text(english[1])
    eventually(lambda: cluster.status("trainer").tokens_seen > age)
    cluster.start("teacher2", dir=tmp_path / "other")
    eventually(lambda: cluster.call("teacher2", "Feed", text="other", id="other", wait=True))
    cluster.stop("teacher2", "teacher")
    (corpus / "a.txt").rename(tmp_path / "a.txt")
    cluster.start("teacher")
    cluster.finish()
    refused(cluster, "FAILED_PRECONDITION", "warehouse .* is not connected", *forget, id="second")
    cluster.start("teacher2")
    eventually(lambda: any(each.learnt for each in cluster.status("teacher2").sources))
    refused(cluster, "FAILED_PRECONDITION", "files are gone", *forget, id="second")

    (tmp_path / "a.txt").rename(corpus / "a.txt")
    eventually(lambda: sum(each.learnt for each in cluster.status("teacher").sources) == 2)
    seen = cluster.status("trainer").tokens_seen
    cluster.call(*forget, id="second", wait=True)
    eventually(lambda: cluster.status("trainer").tokens_seen == seen - 2 and cluster.status("trainer").era == 1)


def test_a_run_that_began_with_a_model_is_never_rebuilt_from_nothing(cluster, trained):
    (cluster.folder / "checkpoints").mkdir()
    trained.save(first := cluster.folder / "checkpoints" / runs.Age(0, trained.tokens_seen).name)
    cluster.start_all(decoders=0)
    cluster.feed("first", wait=True)
    cluster.stop("checkpoint")
    first.unlink()
    cluster.start("checkpoint")
    eventually(lambda: cluster.status("checkpoint").connected)
    refused(cluster, "FAILED_PRECONDITION", "no checkpoint from before", "teacher", "Forget", id="first")


def test_a_run_is_resized_only_on_request_and_its_history_goes_on(cluster, english, tmp_path):
    with_history(cluster, tmp_path / "history")
    cluster.feed(english[1], wait=True)
    uploaded(cluster)
    expected = zoey.Organism.load(cluster.folder).resized("2MiB")
    cluster.stop("trainer")
    assert cluster.start("trainer", size="2MiB").wait(180) == 2
    assert "--resize" in cluster.log("trainer")
    cluster.kill("trainer")
    cluster.start("trainer", size="2MiB", resize=True)
    cluster.feed("More.", wait=True)
    expected.train(["More."])
    assert digest(cluster.folder) == expected.info().digest
    uploaded(cluster)
    assert cluster.call("trainer", "Rollback", name=runs.checkpoints(cluster.folder)[-1].name).tokens_seen
    assert cluster.status("trainer").size == 2 << 20
