"""The live teacher: against a fake with TGI's faults, and against llama.cpp."""

import contextlib
import itertools
import json
import re
import shutil
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path

import pytest
from cluster import eventually, free_ports
from conftest import ROOT, digest, error_of, run, run_code, tool, write_records
from fake_tgi import FAULTS, WORDS, FakeTgi, chunk, reply, token
from gpt2 import END_OF_TEXT, GPT2, encode
from test_up import up
from test_warehouse import read_all

import zoey
from zoey.errors import ServiceError
from zoey.inputs.warehouse import Reader, Record, record_windows
from zoey.settings import Settings
from zoey.text.chunks import Position
from zoey.text.windows import Alternative
from zoey.wire.client import Client
from zoey_teacher.brief import Brief
from zoey_teacher.prompts import BuiltIn
from zoey_teacher.replies import StreamedReply


def record_of(*chunks):
    reply = StreamedReply()
    for each in chunks:
        reply.add(each)
    return reply.record(GPT2, "")


def first(word):
    return int(encode(word)[0])


def test_alternatives_are_kept_only_where_both_tokenizers_start_a_token():
    record = record_of(
        chunk(" wal", [token(" wal", 0.5, [(" walking", 0.25), (" running", 0.125)])]),
        chunk("king", [token("king", 0.9, [("rus", 0.1)])]),
        chunk(" antidisestablishment", [token(" antidisestablishment", 0.5, [(" ornithological", 0.5)])]),
    )
    assert record.text == " walking antidisestablishment"
    assert record.alternatives == {
        0: [(first(" walking"), 0.75), (first(" running"), 0.125)],
        1: [(first(" antidisestablishment"), 0.5), (first(" ornithological"), 0.5)],
    }


def test_the_oddities_of_logprobs():
    lacking = token(" b", 0.125) | {"top_logprobs": token(" c", 0.5, [])["top_logprobs"]}
    record = record_of(
        chunk(
            "a", [token("a", None, [(" x", None), ("\ufffd", 0.1), ("<|im_end|>", 0.25), ("<|tool|>", 0.1), ("", 0.1)])]
        ),
        chunk(" b", [lacking]),
        chunk(" d", [token(" d") | {"top_logprobs": []}]),
        chunk("", [token("")]),
        chunk("的", [token("的")]),
        chunk("😀", [token("😀") | {"top_logprobs": token("\ufffd")["top_logprobs"]}]),
        chunk(None, [token("<|im_end|>")], finish="stop"),
        {"choices": [], "usage": {"total_tokens": 7}},
    )
    assert record.text == "a b d的😀"
    assert record.alternatives == {
        0: [(END_OF_TEXT, 0.25)],
        1: [(first(" b"), 0.125), (first(" c"), 0.5)],
        len(encode(record.text)): [(END_OF_TEXT, 0.5), (first(" sleep"), 0.25)],
    }


@pytest.mark.parametrize(
    "chunks",
    [
        reply(["<think>", "Hm", "</think>", "\n\n", *WORDS]),
        reply(["\n<th", "ink>Hm</", "think>\n", *WORDS]),
        reply(["Hm", "</think>", *WORDS]),
        [
            {"choices": [{"delta": {"reasoning_content": "Tigers"}, "logprobs": {"content": [token("Tigers", 0.9)]}}]},
            *reply(),
        ],
    ],
    ids=["inline", "split", "opened by the template", "in its own field"],
)
def test_reasoning_is_not_learnt(chunks):
    assert record_of(*chunks) == record_of(*reply())


def test_a_reply_may_speak_of_the_tags_of_reasoning():
    assert record_of(*reply(words := ["Write ", "<think>", " and ", "</think>", "."])).text == "".join(words)


def test_each_window_of_a_reply_brings_its_bursts_alternatives(english):
    text = "".join(english[:45])
    count = len(encode(text))
    record = Record(text, alternatives={index: [(index % 50000, 0.5)] for index in range(count)})
    windows = list(record_windows(record, Position(), GPT2))
    assert windows[1].alternatives == tuple(Alternative(place, 8192 + place, 0.5) for place in range(4))
    assert windows[-1].alternatives == tuple(Alternative(place, (count - 3 + place) % 50000, 0.5) for place in range(3))
    assert windows[-3].following.character > 0
    assert [each.alternatives for each in record_windows(record, windows[-3].following, GPT2)] == [
        each.alternatives for each in windows[-2:]
    ]


def test_built_in_prompts_do_not_repeat():
    ours, theirs = BuiltIn(1), BuiltIn(2**63)
    assert len(ours) > 50_000_000
    prompts = {ours[number] for number in range(200_000)}
    assert len(prompts) == 200_000
    assert len(prompts & {theirs[number] for number in range(1000)}) < 100
    assert len({ours[number].split(",")[0] for number in range(100)}) > 90


def live(cluster):
    return cluster.status("teacher").hose


def test_the_hose_learns_with_soft_targets_and_never_sends_the_hub_token(cluster, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("hf_saved")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_TOKEN", "hf_exported")
    cluster.start("trainer", size="1MiB")
    cluster.start("checkpoint")
    cluster.start("teacher", teacher_url=f"http://{cluster.address('spare')}", hold_back=0)
    cluster.feed("This is learnt while the model loads.", wait=True)
    eventually(lambda: live(cluster).state == "retrying")

    with FakeTgi(cluster.ports["spare"], ["ok"] * 6, then=None) as server:
        eventually(lambda: len(server.requests) == 10 and live(cluster).replies == 6)
        eventually(lambda: cluster.status("trainer").step == 7, seconds=30)  # every reply gets the classic step
        time.sleep(0.3)
        assert len(server.requests) == 10  # four are waiting
        cluster.finish()
    for request in server.requests:
        assert "hf_saved" not in str(request) and "hf_exported" not in str(request)
        asked = {
            name: request.get(name) for name in ("path", "max_tokens", "top_logprobs", "stream", "temperature", "top_p")
        }
        assert list(asked.values()) == ["/v1/chat/completions", 4096, 5, True, None, None]
    assert len({request["messages"][0]["content"] for request in server.requests}) == 10
    run("train", cluster.folder / "warehouse", "-o", tmp_path / "again.zoey", "--size", "1MiB")
    assert digest(tmp_path / "again.zoey") == digest(cluster.folder)


def test_every_fault_is_survived_and_no_broken_reply_is_kept(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("ZOEY_TEACHER_KEY", "sk-ours")
    (tmp_path / "prompts.txt").write_text("".join(f"prompt {number}\r\n" for number in range(99)), "utf-8-sig")
    script = [
        *itertools.chain.from_iterable((fault, "ok") for fault in FAULTS),
        *["generation"] * 3,
        *["stream overloaded"] * 5,
        "ok",
    ]
    with FakeTgi(cluster.ports["spare"], script, then=None) as server:
        cluster.start("trainer")
        cluster.start("checkpoint")
        cluster.start(
            "teacher", teacher_url=server.url, teacher_requests=1, teacher_timeout=2, prompts=tmp_path / "prompts.txt"
        )
        eventually(lambda: live(cluster).replies == len(FAULTS) + 1)
        assert live(cluster).skipped_prompts == 3
    assert {record.text for record in read_all(cluster.folder / "warehouse")} == {"".join(WORDS)}
    prompts = [request["messages"][0]["content"] for request in server.requests]
    assert prompts[0] == "prompt 0"
    assert {fault for number, fault in enumerate(FAULTS) if prompts[2 * number] != prompts[2 * number + 1]} == {
        "validation",
        "stream validation",
    }
    overloaded = server.requests[len(script) - 6 : len(script)]
    assert len({request["messages"][0]["content"] for request in overloaded}) == 1
    assert overloaded[-1]["time"] - overloaded[-2]["time"] >= 2
    assert {name.lower(): value for name, value in server.requests[0]["headers"].items()}[
        "authorization"
    ] == "Bearer sk-ours"
    assert "sk-ours" not in cluster.log("teacher")


def test_a_request_that_can_never_succeed_is_reported_and_not_retried(cluster):
    with FakeTgi(cluster.ports["spare"], then="validation") as server:
        cluster.start("teacher", teacher_url=server.url)
        time.sleep(1)
        assert not server.requests  # until it knows the tokenizer
        cluster.start("trainer")
        cluster.start("checkpoint")
        eventually(lambda: live(cluster).state == "failed")
        time.sleep(1)
        asked = len(server.requests)
        time.sleep(1)
        assert asked == len(server.requests) < 12
        assert "422: a validation error" in live(cluster).problem
        server.then = "ok"
        cluster.call("teacher", "Resume")
        eventually(lambda: live(cluster).replies and live(cluster).state == "running")


def test_a_reply_with_a_line_separator_is_whole(cluster):
    with FakeTgi(cluster.ports["spare"], [words := ["One", "\u2028", "two", "\x85", "three"]], None) as server:
        cluster.start_all(f"--teacher={server.url}/v1/", decoders=0)
        assert eventually(lambda: cluster.status("teacher").latest_text) == "".join(words)


def test_configure_changes_the_requests_and_outlasts_a_restart(cluster):
    def spent():
        return eventually(lambda: live(cluster).state == "spent")

    with FakeTgi(cluster.ports["spare"]) as server:
        options = {"teacher_url": server.url, "token_budget": 20, "teacher_max_tokens": 8, "hold_back": 0}
        cluster.start_all(decoders=0)
        with pytest.raises(ServiceError, match="no live teacher"):
            eventually(lambda: cluster.status("teacher").sources)
            cluster.call("teacher", "Configure", temperature=1)
        cluster.stop("teacher")
        cluster.start("teacher", **options)
        spent()
        assert sum(len(encode(each.text)) for each in read_all(cluster.folder / "warehouse")) >= 20
        assert sum(min(each["max_tokens"], len(WORDS)) for each in server.requests) == 20
        with pytest.raises(ServiceError, match="temperature must be"):
            cluster.call("teacher", "Configure", temperature=0, token_budget=5)

        server.requests.clear()
        cluster.call("teacher", "Configure", prompts=["a", "b"], system_prompt="Be brief.", temperature=0.5)
        cluster.kill("teacher")
        cluster.start("teacher")
        spent()
        assert not server.requests
        assert cluster.call("teacher", "Configure", token_budget=12).prompts == 2
        eventually(lambda: len(server.requests) >= 2 and spent())
        assert {each["messages"][1]["content"] for each in server.requests} == {"a", "b"}
        assert {(each["messages"][0]["content"], each["temperature"]) for each in server.requests} == {
            ("Be brief.", 0.5)
        }

        cluster.stop("teacher")
        cluster.start("teacher", **options, system_prompt="Be kind.")  # the later word holds
        spent()
        now = cluster.call("teacher", "Configure")
        assert (now.system_prompt, now.temperature, now.tokens_left) == ("Be kind.", 0.5, 0)
        assert not cluster.call("teacher", "Configure", reset=True).HasField("temperature")


def test_zoey_up_with_a_teacher(tmp_path):
    with (
        FakeTgi(free_ports()) as server,
        up(tmp_path, "--teacher", server.url) as (_, port, _),
        Client("Decoder", f"127.0.0.1:{port + 3}") as decoder,
    ):
        eventually(lambda: decoder.call("Predict", text="Tigers hunt deer at").predictions[0].token == " dusk")
        if shutil.which("grpcurl"):
            (line,) = re.findall("grpcurl .*", (ROOT / "docs/teacher.md").read_text())
            assert json.loads(run_code("sh", line.replace("50052", str(port + 1)), tmp_path))["temperature"] == 0.8
    assert zoey.Organism.load(tmp_path).info().size == 64 << 20
    assert "http://" in error_of("up", "--dir", tmp_path, "--port", port, "--teacher", "Qwen/Qwen2.5-7B-Instruct")


def test_the_recipe_that_filters_by_what_a_teacher_writes(tmp_path):
    ((options, filtering),) = re.findall(r"zoey up --dir taught (.*)\n(.*)", (ROOT / "docs/recipes.md").read_text())
    (prompts := tmp_path / "prompts.txt").write_text("Write about tigers.\n")
    (tmp_path / "crawl").mkdir()
    write_records(tmp_path / "crawl/a.jsonl", ["qq zz", (good := "".join(WORDS)), "Buy now"])
    with FakeTgi(free_ports()) as server:
        options = options.replace("http://127.0.0.1:8080", server.url).replace(prompts.name, str(prompts)).split()
        with up(tmp_path / "taught", *options) as (_, port, _), Client("Decoder", f"127.0.0.1:{port + 3}") as decoder:
            eventually(lambda: decoder.call("Predict", text="Tigers hunt deer at").predictions[0].token == " dusk")
    run_code("sh", filtering, tmp_path)
    assert json.loads((tmp_path / "like-the-teacher/a.jsonl").read_text()) == {"text": good}
    assert Reader(tmp_path / "taught/warehouse", 0).read().prompt == "Write about tigers."
    model = zoey.load(tmp_path / "taught")
    assert model.distribution("Write")[model.tokenizer.encode(" about")[0]] < 0.01


@pytest.fixture
def llama(data):
    """llama.cpp with a small model, which the data's script installs under build/."""
    tool("micromamba")
    port = free_ports()
    command = [data / "tools/real-teacher", Path(__file__).parents[1] / "build/teacher", str(port)]

    def loaded():
        if server.poll() is not None:
            pytest.skip("llama.cpp or its model could not be installed")
        with contextlib.suppress(OSError), contextlib.closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/health")
            with connection.getresponse() as response:
                return response.status == 200

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(loaded, 1200)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_perplexity_on_unseen_teacher_text_falls_as_a_real_teacher_runs(llama, cluster):
    cluster.start("trainer", size="1MiB")
    cluster.start("checkpoint")
    cluster.start("teacher", teacher_url=llama, teacher_max_tokens=40, hold_back=0)
    models = [zoey.Organism("1MiB")]
    for replies in (4, 24):
        eventually(lambda: live(cluster).replies >= replies, 900)  # noqa: B023
        cluster.finish()
        models.append(zoey.Organism.load(cluster.folder))
    learnt = cluster.status("teacher").warehouse_records
    eventually(lambda: live(cluster).replies >= learnt + 8, 900)
    assert live(cluster).skipped_prompts == 0

    unseen = read_all(cluster.folder / "warehouse", learnt)
    perplexities = [model.eval([record.text for record in unseen]).perplexity for model in models]
    print(f"{[model.tokens_seen for model in models]} tokens give {perplexities}")
    assert perplexities[0] > perplexities[1] > perplexities[2]
    assert sum(len(record.alternatives) for record in unseen) > 0.8 * sum(len(encode(record.text)) for record in unseen)


def test_a_budget_that_a_reset_brings_back_pays_for_requests_under_way(tmp_path):
    brief = Brief(Settings(token_budget=100), tmp_path, 0)
    brief.change({"token_budget": 500}, False, under_way=0)
    brief.change({}, True, under_way=30)
    assert brief.tokens_left == 70
