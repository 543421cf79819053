"""Whatever dies or is damaged, nothing is lost and nothing is learnt twice."""

import random
import resource
import shutil
import signal
import sys
import time

import pytest
import soak
from cluster import Cluster, Wire, eventually
from conftest import digest
from test_services import health

import zoey
from zoey.errors import ServiceError


@pytest.mark.parametrize("kind", soak.KINDS)
def test_a_few_faults(tmp_path, kind):
    faults = [
        ("kill", "trainer"),
        ("cut", ""),
        ("kill", "teacher"),
        ("freeze", "trainer"),
        ("kill", "checkpoint"),
        ("stall", ""),
    ]
    assert soak.soak(tmp_path, faults, random.Random(soak.KINDS.index(kind)), kind) >= 4


def checkpoints(cluster):
    return sorted((cluster.folder / "checkpoints").glob("*.zoey"))


def three_checkpoints(cluster, english):
    cluster.start_all(decoders=0)
    for text in english[:3]:
        cluster.feed(text, wait=True)
    cluster.stop("teacher", "trainer", "checkpoint")
    return digest(cluster.folder)


@pytest.mark.parametrize("damage", ["empty", "flipped"])
def test_a_damaged_newest_checkpoint_is_set_aside_and_its_text_replayed(cluster, english, damage):
    expected, newest = three_checkpoints(cluster, english), checkpoints(cluster)[-1]
    data = newest.read_bytes()
    newest.write_bytes(b"" if damage == "empty" else data[:9000] + bytes([data[9000] ^ 1]) + data[9001:])
    for name in ("checkpoint", "trainer", "teacher"):
        cluster.start(name)
    cluster.finish()
    assert digest(cluster.folder) == expected
    (aside,) = cluster.status("checkpoint").damaged
    assert aside.startswith(newest.name)
    assert any('"error"' in line and aside in line for line in cluster.log("checkpoint").splitlines())


def test_the_trainer_never_starts_afresh_over_checkpoints(cluster, english):
    three_checkpoints(cluster, english)
    good = {path: path.read_bytes() for path in checkpoints(cluster)}
    expected = digest(max(good))
    for path in good:
        path.write_bytes(b"")
    cluster.start("trainer")
    cluster.start("teacher")
    eventually(lambda: cluster.status("trainer").state == "waiting" and cluster.status("trainer").peers)
    assert (health(cluster.client("trainer").channel), health(cluster.client("trainer").channel, "liveness")) == (
        "NOT_SERVING",
        "SERVING",
    )
    cluster.start("checkpoint")
    eventually(lambda: "none is good" in cluster.status("trainer").reason)
    assert (cluster.status("trainer").state, checkpoints(cluster)) == ("waiting", list(good))

    oldest = min(good)
    oldest.write_bytes(good[oldest])
    cluster.finish()
    assert digest(max(good)) == expected


def test_a_replaced_trainer_cannot_save_over_its_successor(tmp_path):
    with Cluster(tmp_path / "run", peer_timeout=2) as cluster:
        old = cluster.start("trainer", size="1MiB")
        cluster.start("checkpoint")
        cluster.start("teacher")
        cluster.feed("first", wait=True)
        cluster.stop("checkpoint")
        cluster.feed("The old trainer learns much, and saves none of it.", repeat=100)
        eventually(lambda: cluster.status("trainer").tokens_seen > 1000)

        cluster.start("trainer2", link_port=cluster.ports["link2"])
        cluster.start("checkpoint", trainer=f"tcp://{cluster.address('link2')}")
        eventually(lambda: cluster.status("trainer2").trainer_number == 2)
        cluster.stop("checkpoint")
        before = checkpoints(cluster)
        cluster.start("checkpoint", trainer=f"tcp://{cluster.address('link')}")
        assert old.wait(180) == 1
        assert "trainer 2 has replaced this one" in cluster.log("trainer")
        assert checkpoints(cluster) == before


@pytest.mark.skipif(sys.platform != "linux", reason="changes another process's limits")
def test_a_full_disk_pauses_training_until_there_is_room(cluster):
    cluster.start_all(decoders=0)
    saved = cluster.feed("first", wait=True).tokens_seen
    store, unlimited = cluster.processes["checkpoint"].pid, resource.RLIM_INFINITY
    resource.prlimit(store, resource.RLIMIT_FSIZE, (500_000, unlimited))  # writes fail midway, as on a full disk
    cluster.feed("second")
    eventually(lambda: cluster.status("trainer").tokens_seen > saved)
    with pytest.raises(ServiceError, match="File too large"):
        cluster.call("trainer", "Checkpoint")
    cluster.feed("third")
    time.sleep(1.5)
    status = cluster.status("trainer")
    assert (status.state, status.bottleneck, status.tokens_seen, status.tokens_saved) == (
        "paused",
        "checkpoint",
        4,
        saved,
    )
    assert "cannot write" in status.reason
    assert zoey.Organism.load(cluster.folder).tokens_seen == saved

    resource.prlimit(store, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert cluster.feed("third", wait=True).tokens_seen == 6


def test_learning_pauses_when_it_has_been_unsaved_for_too_long(cluster):
    cluster.start_all(decoders=0, unsaved_limit=1)
    cluster.feed("first", wait=True)
    cluster.kill("checkpoint")
    cluster.feed("second")
    eventually(lambda: "nothing has been saved" in cluster.status("trainer").reason)
    cluster.start("checkpoint")
    assert cluster.feed("third", wait=True).tokens_seen == 6


def test_sigterm_to_all_at_once_saves_everything(cluster, english):
    cluster.start_all()
    cluster.feed(english[1])
    learnt = eventually(lambda: cluster.status("teacher").sources[0].learnt and cluster.status("trainer").tokens_seen)
    assert checkpoints(cluster) == []
    cluster.stop("checkpoint", "trainer", "teacher", "decoder")
    assert zoey.Organism.load(cluster.folder).tokens_seen == learnt


def test_the_store_keeps_the_first_the_newest_the_record_and_pins_and_saves_by_steps(cluster, english):
    cluster.start_all(decoders=0, swarm_every=1, save_every=3600, set=["swarm.dsl=3"])
    cluster.kill("checkpoint")
    cluster.start("checkpoint", keep_checkpoints=5)
    scores = {}
    for number in range(12):
        age = cluster.feed(f"{number} {english[1][:500]}", wait=True).tokens_seen
        scores[age] = cluster.call("checkpoint", "List").checkpoints[0].best_score
        if number == 3:
            assert cluster.call("checkpoint", "Pin").name == f"zoey-{(pinned := age):015}.zoey"
    record, listed = max(scores, key=scores.get), cluster.call("checkpoint", "List").checkpoints
    assert {each.tokens_seen for each in listed} >= {min(scores), *sorted(scores)[-2:], record, pinned}
    assert ([each.tokens_seen for each in listed if each.pinned], len(listed)) == ([pinned], 5 + 1)
    assert [each.tokens_seen for each in listed if each.record] == [record]
    assert [path.name for path in checkpoints(cluster)] == sorted(each.name for each in listed)
    assert (cluster.folder / "checkpoints/LATEST.txt").read_text() == f"{listed[0].name}\n"
    cluster.feed("".join(english), repeat=4)
    eventually(lambda: cluster.status("checkpoint").tokens_seen > age)
    assert cluster.call("checkpoint", "List").checkpoints[0].step >= 112


def test_a_gap_is_an_error(cluster, tmp_path):
    cluster.start_all(decoders=0)
    cluster.feed("first", wait=True)
    shutil.copytree(cluster.folder / "warehouse", tmp_path / "backup/warehouse")
    cluster.feed("second", wait=True)
    cluster.stop("teacher")
    cluster.start("teacher", dir=tmp_path / "backup")
    eventually(lambda: any("gap" in each.problem for each in cluster.status("teacher").sources))
    with pytest.raises(ServiceError, match="gap"):
        cluster.call("teacher", "Feed", text="It would take the second's number, and never be learnt.")


def test_a_frozen_teacher_gives_way_and_a_silent_link_is_replaced(tmp_path):
    with (
        Cluster(tmp_path / "run", peer_timeout=2) as cluster,
        Wire(cluster.ports["link2"], cluster.ports["link"]) as wire,
    ):
        cluster.start("trainer", size="1MiB")
        cluster.start("checkpoint")
        cluster.start("teacher", trainer=f"tcp://{cluster.address('link2')}")
        cluster.feed("first", wait=True)
        wire.stalled = True
        cluster.feed("second")
        eventually(lambda: not cluster.status("teacher").sources[0].connected)
        wire.stalled = False
        assert cluster.feed("third", wait=True).tokens_seen == 6
        cluster.processes["teacher"].send_signal(signal.SIGSTOP)
        eventually(lambda: [peer.role for peer in cluster.status("trainer").peers] == ["store"])
