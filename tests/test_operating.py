"""What an operator sees of a run, and does with it over months."""

import asyncio
import itertools
import re
import subprocess
import time
import urllib.request

import pytest
import yaml
from cluster import SERVICES, Wire, eventually, free_ports
from conftest import ROOT, digest, error_of, run, run_code, tool, write_records
from fake_tgi import WORDS, FakeTgi
from soak import secret_of
from test_services import health
from test_up import up
from test_warehouse import read_all

import zoey
from zoey.config import parse_settings
from zoey.errors import ServiceError
from zoey.memory import CpuCleanup
from zoey.organism.state import State
from zoey.settings import Settings
from zoey.wire.client import Client
from zoey_teacher.watching import Watcher
from zoey_trainer.learning import Learning


def metrics(port):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        lines = [line.rsplit(" ", 1) for line in response.read().decode().splitlines() if line.startswith("zoey")]
    return {name: float(value) for name, value in lines}


def test_the_held_out_curve_is_evals_and_survives_and_keeps_the_best(cluster, english, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    held = write_records(corpus / "held.jsonl", english[:5])
    write_records(corpus / "a.jsonl", english[5:20])
    cluster.start("teacher", corpus, held_out=held)
    cluster.start("trainer", size="1MiB")
    cluster.start("checkpoint", keep_checkpoints=5)
    cluster.finish()
    (alone := zoey.Organism("1MiB")).train(english[5:20])
    assert digest(cluster.folder) == alone.info().digest
    assert eventually(lambda: cluster.status("trainer").held_out_perplexity) == alone.eval(english[:5]).perplexity

    best = cluster.feed("".join(english[:5]), wait=True).tokens_seen
    for number in range(7):
        cluster.feed("".join(secret_of(100 * number + each) for each in range(100)), wait=True)
    curve = cluster.status("trainer").held_out
    assert min(curve, key=lambda each: each.perplexity).tokens_seen == best
    for name in ("trainer", "checkpoint"):
        cluster.kill(name)
        cluster.start(name)
    assert eventually(lambda: cluster.status("trainer").held_out) == curve
    listed = cluster.call("checkpoint", "List").checkpoints
    assert ([each.tokens_seen for each in listed if each.best], len(listed)) == ([best], 5)
    cluster.call("trainer", "Rollback", tokens_seen=best)
    assert cluster.status("trainer").held_out[-1].tokens_seen == best


def test_held_out_text_that_comes_during_a_batch_is_still_a_reason_to_save():
    learning = Learning(State.new(1 << 20, 0, parse_settings([])), CpuCleanup(), 0)

    def record():
        learning.notes += 1  # as the event loop does meanwhile
        return False

    with learning.learner:
        asyncio.run(learning.learn([], record))
    assert learning.notes == 1


def test_a_live_teacher_after_files(cluster, english, tmp_path):
    (tmp_path / "a.txt").write_text("".join(english) * 4)
    script = [[*WORDS, f" {number}"] for number in range(60)]
    cluster.start(
        "teacher",
        tmp_path / "a.txt",
        teacher_url=f"http://{cluster.address('spare')}",
        hold_back=3,
        teacher_requests=1,
        teacher_alternatives=0,
    )
    cluster.start("trainer", size="1MiB", save_every=1)
    cluster.start("checkpoint")
    cluster.finish()
    before = cluster.status("trainer")
    assert (before.HasField("agreement"), len(before.held_out), len(before.programs)) == (False, 0, 16)
    assert 0.3 < before.fullness < 1 and before.sample.prompt in "".join(english) and before.sample.completion

    with FakeTgi(cluster.ports["spare"], script, then=None):
        eventually(lambda: cluster.status("teacher").hose.replies == 60)
        after = eventually(lambda: (status := cluster.status("trainer")).state == "listening" and status)
        assert after.perplexity != before.perplexity and after.tokens_per_second > 0 and after.agreement > 0.5
        curve = eventually(lambda: cluster.status("trainer").held_out)
    held = ["".join(words) for words in script[3:12:4]]
    assert [each.text for each in read_all(cluster.folder / "warehouse")] == [
        text for text in map("".join, script) if text not in held
    ]
    cluster.finish()
    eventually(lambda: cluster.status("trainer").held_out_perplexity == zoey.load(cluster.folder).eval(held).perplexity)
    assert curve[-1].tokens > 20


def test_new_grown_and_mended_files_are_learnt_and_a_stopped_input_shows(cluster, english, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    expected, port = zoey.Organism("1MiB"), cluster.ports["spare"]
    cluster.start_all(corpus, "--allow-empty", "--watch-every=0.1", f"--metrics-port={port}", decoders=0)
    for name, texts in (("b", english[:3]), ("b", english[:6]), ("a", english[6:9])):
        write_records(corpus / f"{name}.jsonl", texts)
        expected.train(corpus)
        eventually(lambda: cluster.status("trainer").tokens_seen == expected.tokens_seen)
    cluster.finish()
    assert digest(cluster.folder) == expected.info().digest

    fault, channel = 'zoey_fault{fault="files",of="teacher"}', cluster.client("teacher").channel
    assert (metrics(port)[fault], health(channel, "sound")) == (0, "SERVING")
    (corpus / "c.jsonl").write_text('{"text": "fine"}\n{"text": broken\n')
    eventually(lambda: metrics(port)[fault] and health(channel, "sound") == "NOT_SERVING")
    assert "c.jsonl" in cluster.status("teacher").faults["files"] and health(channel) == "SERVING"
    write_records(corpus / "c.jsonl", ["fine", "mended"])
    expected.train(corpus)
    eventually(lambda: cluster.status("trainer").tokens_seen == expected.tokens_seen and not metrics(port)[fault])


def test_a_side_file_among_held_out_text_is_not_reported_at_every_look(tmp_path, caplog):
    (held := tmp_path / "held").mkdir()
    write_records(held / "held.jsonl", ["Never learnt."])
    (held / "README.md").write_text("About this data.")
    (corpus := tmp_path / "a.txt").write_text("To be learnt.")
    watcher = Watcher(Settings(inputs=[str(corpus)], held_out=[str(held)]))
    watcher.look(first=True)
    watcher.look()
    assert caplog.text.count("passing over side files") == 1


def test_a_file_that_is_being_copied_in_waits_until_it_is_whole(cluster, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    cluster.start_all(corpus, "--allow-empty", "--watch-every=1", decoders=0)
    cluster.finish()
    with (corpus / "a.txt").open("w", buffering=1) as file:
        for number in range(40):
            file.write(f"Line {number}.\n")
            time.sleep(0.1)
    (expected := zoey.Organism("1MiB")).train(corpus)
    assert eventually(lambda: cluster.status("trainer").tokens_seen) == expected.tokens_seen


def test_the_alert_rules_pass_promtool_and_name_real_metrics(cluster):
    for command in (["check", "rules", "monitoring/alerts.yaml"], ["test", "rules", "tests/alerts.yaml"]):
        subprocess.run([tool("promtool"), *command], cwd=ROOT, check=True, capture_output=True)
    ports = dict(zip(SERVICES, itertools.count(free_ports())))
    with FakeTgi(cluster.ports["spare"], ["ok"] * 4, None) as server:
        for name, port in ports.items():
            cluster.start(
                name, metrics_port=port, peer_timeout=2, **{"teacher_url": server.url} if name == "teacher" else {}
            )
        eventually(lambda: cluster.status("trainer").held_out and cluster.status("decoder").ready)
        found = {name: value for port in ports.values() for name, value in metrics(port).items()}
    rules = yaml.safe_load((ROOT / "monitoring/alerts.yaml").read_text())["groups"][0]["rules"]
    assert {*re.findall(r"zoey_\w+", str([each["expr"] for each in rules]))} <= {
        name.partition("{")[0] for name in found
    }

    cluster.kill("trainer")
    for name in [*SERVICES][1:]:
        eventually(lambda: metrics(ports[name])[f'zoey_fault{{fault="no_trainer",of="{name}"}}'])  # noqa: B023
    cluster.stop("teacher", "checkpoint")
    cluster.start("trainer")
    eventually(lambda: {*cluster.status("trainer").faults} == {"no_teacher", "no_store"})


def test_zoey_up_scales_its_decoders_and_takes_a_resized_model(tmp_path, english):
    (tmp_path / "a.txt").write_text(english[1])
    folder, http = tmp_path / "run", free_ports()
    assert "no zoey up is running" in error_of("scale", folder, "--decoders", 2)
    run(
        "up",
        tmp_path / "a.txt",
        "--dir",
        folder,
        "--size",
        "1MiB",
        "--port",
        free_ports(),
        "--until-done",
        "--history",
        tmp_path / "history",
    )
    run("resize", folder, "--size", "2MiB", "-o", big := tmp_path / "big.zoey")
    with (
        up(folder, "--model", big, "--http", str(http), "--history", tmp_path / "history") as (_, port, _),
        Client("Trainer", f"127.0.0.1:{port}") as trainer,
    ):

        def readers():
            return sum(peer.role == "reader" for peer in trainer.call("Status").peers)

        assert (trainer.call("Status").size, readers()) == (2 << 20, 1)
        for count in (3, 1):
            run("scale", folder, "--decoders", count)
            eventually(lambda: readers() == count)  # noqa: B023
            for _ in range(4):
                urllib.request.urlopen(f"http://127.0.0.1:{http}/v1/score", b'{"text": "a"}').close()
        assert "needs a decoder" in error_of("scale", folder, "--decoders", 0)
    assert digest(folder) == digest(big)
    assert len([*tmp_path.glob("history/*.zoey")]) == 2


def test_the_recipe_for_backup_and_restore(tmp_path, english):
    tool("grpcurl")
    backup, restore = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/operating.md").read_text().split("## Backup")[1], re.DOTALL
    )[:2]
    with up(tmp_path / "run", "--size", "1MiB") as (_, port, _), Client("Teacher", f"127.0.0.1:{port + 1}") as teacher:
        for number in range(2):
            teacher.call("Feed", text=english[number], id=str(number), wait=not number)
        run_code("sh", backup.replace("50051", str(port)), tmp_path)
        teacher.call("Feed", text="Too late for the backup.", wait=True)
    run_code("sh", restore.partition("zoey up --dir restored")[0], tmp_path)
    with up(tmp_path / "restored") as (_, port, _), Client("Teacher", f"127.0.0.1:{port + 1}") as teacher:
        assert teacher.call("Feed", text=english[1], id="1", wait=True).duplicate
        teacher.call("Forget", id="0", wait=True)
        with pytest.raises(ServiceError, match="no such text"):
            teacher.call("Forget", record=2)
    (expected := zoey.Organism("1MiB")).train([english[1]])
    assert digest(tmp_path / "restored") == expected.info().digest


def test_a_connected_client_comes_to_a_new_decoder(cluster):
    cluster.start_all(decoders=2)
    cluster.feed("first", wait=True)
    with (
        Wire(cluster.ports["spare"], cluster.ports["decoder"]) as balancer,
        Client("Decoder", cluster.address("spare")) as client,
    ):
        eventually(lambda: client.call("Status").ready)
        balancer.target = cluster.ports["decoder2"]
        eventually(lambda: cluster.status("decoder2").ready)
        with pytest.raises(ServiceError):
            cluster.call("decoder2", "Predict", top=0)  # by which its Status can be told
        eventually(lambda: client.call("Status").refused, 60)
