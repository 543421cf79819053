"""The services at work, as real processes."""

import json
import os
import signal
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
from cluster import Cluster, eventually
from conftest import digest, error_of, run, write_records
from grpc_health.v1 import health_pb2, health_pb2_grpc

import zoey
from zoey import vsa
from zoey.errors import ServiceError
from zoey.memory import CpuCleanup


@pytest.fixture
def corpus(tmp_path, english):
    (folder := tmp_path / "text").mkdir()
    (folder / "a.txt").write_text("".join(english))
    write_records(folder / "b.jsonl", english)
    return folder


def health(channel, service=""):
    reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service), timeout=10)
    return health_pb2.HealthCheckResponse.ServingStatus.Name(reply.status)


def roles(cluster):
    return [peer.role for peer in cluster.status("trainer").peers]


@pytest.mark.parametrize("decoders", [0, 1, 3])
def test_the_services_make_the_same_organism_as_zoey_train(cluster, corpus, tmp_path, decoders):
    options = ["--size", "1MiB", "--seed", 3, "--swarm-every", 2, "--set", "mutation.window=4"]
    run("train", corpus, "-o", tmp_path / "model.zoey", *options)
    names = ["decoder", "decoder2", "decoder3"][:decoders]
    for name in [*names, "checkpoint"]:
        cluster.start(name)
    cluster.start("trainer", size="1MiB", seed=3, swarm_every=2, set=["mutation.window=4"])
    eventually(lambda: roles(cluster).count("cleaner") == decoders)
    cluster.start("teacher", corpus)
    cluster.finish()
    assert digest(cluster.folder) == digest(tmp_path / "model.zoey")
    status, jobs = cluster.status("trainer"), [cluster.status(name).jobs for name in names]
    assert status.cleanup == ("decoders" if decoders else "in process")
    assert all(jobs)
    assert not decoders or sum(jobs) >= status.step
    assert not status.refused

    cluster.stop("teacher")
    (corpus / "c.txt").write_text("one more")
    cluster.start("teacher")
    cluster.finish()
    assert cluster.status("trainer").tokens_seen == status.tokens_seen + 3


@pytest.fixture(scope="module")
def running(tmp_path_factory, english):
    folder = tmp_path_factory.mktemp("running")
    with Cluster(folder / "run") as cluster:
        cluster.start_all(
            write_records(folder / "text.jsonl", english), metrics_port=cluster.ports["spare"], metrics_every=0
        )
        cluster.finish()
        eventually(lambda: cluster.status("decoder").ready)
        yield cluster


def test_fed_text_is_predicted_and_a_retry_is_not_learnt_again(running):
    feed = {"text": "Quillon, a heron, guards the marsh.", "id": "heron", "repeat": 20, "wait": True}
    first = running.call("teacher", "Feed", **feed)
    predicted = running.call("decoder", "Predict", text="Quillon, a heron, guards the")
    assert predicted.tokens_seen >= first.tokens_seen > 0
    assert predicted.predictions[0].token == " marsh"
    again = running.call("teacher", "Feed", **feed)
    assert (again.record, again.duplicate, again.tokens_seen) == (first.record, True, first.tokens_seen)
    with pytest.raises(ServiceError, match="another text"):
        running.call("teacher", "Feed", text="other", id="heron")


def test_the_decoder_answers_as_the_library_does(running, tmp_path):
    age = running.call("teacher", "Feed", text="Settle.", wait=True).tokens_seen
    run("pull", running.address("checkpoint"), "-o", tmp_path / "pulled.zoey")
    model, text = zoey.Organism.load(tmp_path / "pulled.zoey"), "The value of the value of"
    assert model.tokens_seen == age == running.call("checkpoint", "List").checkpoints[0].tokens_seen
    predictions = running.call("decoder", "Predict", text=text, top=7).predictions
    assert [zoey.Prediction(each.id, each.token, each.probability) for each in predictions] == model.predict(text, 7)
    assert (
        running.call("decoder", "Generate", text=text, temperature=1, seed=4).text
        == model.generate(text, temperature=1, seed=4).text
    )
    assert running.call("decoder", "Score", text=text).perplexity == model.eval([text], probe=False).perplexity
    assert not running.call("decoder", "Score", text="").HasField("bits_per_byte")
    queries = vsa.pack(vsa.encode_token([5, 6]))
    recalls, expected = (
        running.call("decoder", "Cleanup", queries=map(bytes, queries), tokens=[6]).recalls,
        CpuCleanup()(queries, 8, [6]),
    )
    assert [list(each.ids) for each in recalls] == expected.ids.tolist()
    assert [(each.given[0], each.log_sum_exp) for each in recalls] == list(
        zip(expected.given[:, 0], expected.log_sum_exp, strict=True)
    )
    chat = run("chat", "--server", running.address("decoder"), input=text)
    assert chat.stdout == f"{text} |{model.generate(text).text}\n"
    assert "--port + 2" in run("pull", running.address("trainer"), "-o", tmp_path / "no.zoey", status=1).stderr


@pytest.mark.parametrize(
    ("service", "call", "fields", "cause"),
    [
        ("teacher", "Feed", {}, "empty"),
        ("teacher", "Feed", {"text": "a", "repeat": 0}, "repeat"),
        ("teacher", "Feed", {"text": "a" * 100_000, "repeat": 10_000}, "times repeat"),
        ("teacher", "Feed", {"text": "a", "id": "x" * 201}, "id"),
        ("teacher", "Feed", {"text": "é" * (3 << 20)}, "bytes"),
        ("decoder", "Predict", {"top": -1}, "top"),
        ("decoder", "Generate", {"temperature": float("nan")}, "temperature"),
        ("decoder", "Generate", {"max_tokens": 10**6}, "max_tokens"),
        ("decoder", "Cleanup", {"queries": [b"short"]}, "200 bytes"),
        ("decoder", "Cleanup", {"queries": [b"\xff" * 200]}, "242"),
        ("decoder", "Cleanup", {"queries": [bytes(200)], "tokens": [-1]}, "rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_named_and_counted(running, service, call, fields, cause):
    before = running.status(service).refused["bad_argument"]
    with pytest.raises(ServiceError, match=cause) as caught:
        running.call(service, call, **fields)
    assert caught.value.code == "INVALID_ARGUMENT"
    assert running.status(service).refused["bad_argument"] == before + 1


def test_random_bytes_as_a_request_get_a_clear_status(running):
    random = np.random.default_rng(0)
    for call in ("Predict", "Generate", "Score", "Cleanup"):
        method = running.client("decoder").channel.unary_unary(f"/zoey.v1.Decoder/{call}")
        for length in range(1, 60):
            try:
                method(random.bytes(length), timeout=60)
            except grpc.RpcError as error:
                assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert running.status("decoder").refused["bad_argument"] > 100


def test_calls_whose_requests_come_late_hold_up_no_others(running):
    def late():
        release.wait()
        yield b""

    release, channel = threading.Event(), running.client("decoder").channel
    try:
        waiting = [channel.stream_unary("/zoey.v1.Decoder/Predict").future(late()) for _ in range(200)]
        time.sleep(1)
        assert health(channel, "liveness") == "SERVING"
        assert running.call("decoder", "Predict", text="The", timeout=10).predictions
        assert not any(each.done() for each in waiting)
    finally:
        release.set()
    assert all(each.result(60) for each in waiting)


@pytest.mark.skipif(not Path("/proc").exists(), reason="reads /proc")
def test_cleanup_stops_at_its_deadline_and_many_take_little_memory(running):
    def cleanup(timeout):
        try:
            return len(running.call("decoder", "Cleanup", queries=[bytes(200)] * 4096, top=64, timeout=timeout).recalls)
        except ServiceError as error:
            return error.code

    def seconds_of_work():
        return sum(map(int, (process / "stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    process, before = Path(f"/proc/{running.processes['decoder'].pid}"), resident(running.processes["decoder"])
    (process / "clear_refs").write_text("5")  # resets its peak
    with ThreadPoolExecutor(12) as pool:
        start = seconds_of_work()
        assert list(pool.map(cleanup, [180] * 12)) == [4096] * 12
        whole = seconds_of_work() - start
        assert set(pool.map(cleanup, [0.1] * 12)) == {"DEADLINE_EXCEEDED"}
    assert cleanup(180) == 4096  # its turn comes after any that are still at work
    assert seconds_of_work() - start - whole < whole / 3
    assert int((process / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1000 < before + 200


def test_status_watch_metrics_and_logs(running, english):
    def sampled():
        tokens = running.status("trainer").classic.vsa_ppl_tokens
        running.call("teacher", "Feed", text=english[1], wait=True)
        time.sleep(1)
        return running.status("trainer").classic.vsa_ppl_tokens > tokens

    for _ in range(2):  # the first sample may be of an earlier test's text
        eventually(sampled)
    watch = running.client("trainer").stream("Watch", seconds=0.1)
    status, _ = next(watch), next(watch)
    assert sorted(peer.role for peer in status.peers) == ["cleaner", "files", "reader", "store", "warehouse"]
    assert status.classic.ever >= status.classic.best > 0
    assert status.classic.blind > 0
    assert status.perplexity < 1000 < status.classic.vsa_ppl
    assert status.HasField("seconds_since_window") and status.HasField("seconds_since_checkpoint")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{running.address('spare')}/metrics") as reply:
        metrics = dict(line.rsplit(" ", 1) for line in reply.read().decode().splitlines() if not line.startswith("#"))
    assert float(metrics["zoey_trainer_tokens_seen"]) >= status.tokens_seen
    assert float(metrics['zoey_trainer_call_seconds_count{call="Status"}']) > 0
    for name in ("trainer", "teacher", "checkpoint", "decoder"):
        assert health(running.client(name).channel) == "SERVING"
        assert {json.loads(line)["service"] for line in running.log(name).splitlines()} == {name}


def test_a_warehouse_rebuilds_the_model_at_any_size(cluster, tmp_path, english):
    cluster.start("teacher")  # alone: text is taken before there is a trainer
    for number, text in enumerate(english[:8]):
        cluster.feed(text, repeat=1 + number % 3)
    cluster.start("checkpoint")
    cluster.start("trainer", size="1MiB")
    cluster.finish()
    for size in ("1MiB", "256KiB"):
        run("train", cluster.folder / "warehouse", "-o", tmp_path / f"{size}.zoey", "--size", size)
    assert digest(tmp_path / "1MiB.zoey") == digest(cluster.folder)
    cluster.feed("one more")
    assert "learnt 3 tokens" in run("train", cluster.folder / "warehouse", "-o", tmp_path / "256KiB.zoey").stdout


def test_two_teachers_share_a_trainer_but_never_a_source(cluster, corpus, tmp_path):
    expected = zoey.Organism("256KiB").train(corpus).tokens + 2 * 3
    cluster.start_all(corpus, decoders=0)
    cluster.start("teacher2", corpus, dir=tmp_path / "other")
    for name in ("teacher", "teacher2"):
        eventually(lambda: cluster.call(name, "Feed", text="one more", id="1", wait=True))  # noqa: B023
    eventually(lambda: all(cluster.status(name).sources[0].saved for name in ("teacher", "teacher2")))
    assert cluster.status("trainer").tokens_seen == expected


def resident(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1000


@pytest.mark.skipif(not Path("/proc").exists(), reason="reads /proc")
def test_a_paused_trainer_stalls_the_teacher_with_flat_memory(cluster, tmp_path, english):
    (tmp_path / "long.txt").write_text("".join(english) * 150)
    cluster.start_all(tmp_path / "long.txt", decoders=0)
    eventually(lambda: cluster.status("trainer").tokens_seen)
    paused_at = cluster.call("trainer", "Pause").tokens_seen
    time.sleep(1.5)
    read, memory = cluster.status("teacher").sources[0].fraction, resident(cluster.processes["teacher"])
    time.sleep(2)
    assert cluster.status("teacher").sources[0].fraction == read < 0.5
    assert resident(cluster.processes["teacher"]) < memory + 2
    status = cluster.status("trainer")
    assert (status.tokens_seen, status.state, status.bottleneck) == (paused_at, "paused", "pause")

    cluster.call("teacher", "Pause")
    cluster.call("trainer", "Resume")
    eventually(lambda: cluster.status("trainer").state == "idle" and cluster.status("trainer").tokens_seen > paused_at)
    assert cluster.status("trainer").tokens_seen - paused_at <= 4 * 16 * 4096
    cluster.call("teacher", "Resume")
    eventually(lambda: cluster.status("teacher").sources[0].fraction > read)


def test_decoders_join_and_leave_under_load(tmp_path, english):
    done, fed = threading.Event(), []

    def feed():
        while not done.is_set():
            cluster.feed(text := f"{len(fed)} {english[1]}")
            fed.append(text)
            eventually(lambda: cluster.status("teacher").sources[0].learnt)

    with Cluster(tmp_path / "run", peer_timeout=3) as cluster, ThreadPoolExecutor() as pool:
        cluster.callback(done.set)
        cluster.start_all(swarm_every=1, publish_every=3600)
        feeding = pool.submit(feed)
        try:
            eventually(lambda: cluster.status("decoder").jobs > 3)
            age = cluster.status("trainer").tokens_seen
            cluster.start("decoder2")
            assert eventually(lambda: cluster.status("decoder2").tokens_seen) >= age
            cluster.processes["decoder"].send_signal(signal.SIGSTOP)
            eventually(lambda: roles(cluster).count("cleaner") == 1)
            cluster.kill("decoder2")
            eventually(lambda: cluster.status("trainer").cleanup == "in process")
        finally:
            done.set()
        feeding.result()
        cluster.finish()
    expected = zoey.Organism("1MiB")
    for text in fed:
        expected.train([text], swarm_every=1)
    assert digest(cluster.folder) == expected.info().digest


def test_pull_replaces_only_an_earlier_stage_of_the_same_model(running, model_file, tmp_path):
    before, pull = model_file.read_bytes(), ["pull", running.address("checkpoint"), "-o"]
    assert "another model" in error_of(*pull, model_file)
    assert model_file.read_bytes() == before
    run(*pull, model_file, "--force")
    age = running.call("teacher", "Feed", text="Later.", wait=True).tokens_seen
    run(*pull, model_file)
    assert zoey.Organism.load(model_file).tokens_seen == age
    newest = running.folder / "checkpoints" / running.status("checkpoint").latest
    assert "only its services" in error_of("train", "-", "-o", newest, input="text")
