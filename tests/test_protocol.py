"""The wire protocol, spoken by peers written from docs/wire.md with the msgpack library, some of which misbehave."""

import contextlib
import re
import socket
import subprocess
import sys
from pathlib import Path
from typing import get_args

import msgpack
import numpy as np
import pytest
import zmq
from cluster import Cluster, eventually
from conftest import tool
from gpt2 import GPT2
from hypothesis import given, settings
from hypothesis import strategies as st

from zoey import vsa
from zoey.errors import ZoeyError
from zoey.memory import CpuCleanup
from zoey.wire import jobs, messages
from zoey.wire.windows import unpack_window

ROOT = Path(__file__).parents[1]
WINDOW = [np.uint32([5, 6, 50256]).tobytes(), 0, np.uint32([6, 50256]).tobytes(), 1, [1, 0, 0], []]
GPT2_ID = {"name": "gpt2", "fingerprint": "fdc47e3f34554701"}
JOB = {"queries": bytes(400), "top": 2, "tokens": bytes(8), "histogram": True}


def frame(kind, version=2, **fields):
    return msgpack.packb([version, {"type": kind, **fields}])


class Peer(contextlib.ExitStack):
    def __init__(self, address, kind=zmq.DEALER, **options):
        super().__init__()
        self.socket, self.identity = self.enter_context(zmq.Context.instance().socket(kind)), []
        for name, value in ({"linger": 0, "rcvtimeo": 120_000} | options).items():
            setattr(self.socket, name, value)
        (self.socket.connect if kind == zmq.DEALER else self.socket.bind)(f"tcp://{address}")

    def send(self, kind, **fields):
        self.socket.send_multipart([*self.identity, frame(kind, **fields)])

    def expect(self, kind):
        while True:
            *self.identity, data = self.socket.recv_multipart()
            version, message = msgpack.unpackb(data, strict_map_key=False)
            if message["type"] == kind:
                assert version == 2
                return message


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("protocol") / "run", peer_timeout=60) as cluster:
        cluster.start_all(decoders=0, swarm_every=1)
        eventually(lambda: cluster.status("trainer").trainer_number)
        yield cluster
        assert cluster.feed("The trainer is still well.", wait=True).tokens_seen


def teacher(cluster, number):
    peer = Peer(cluster.address("link"))
    peer.send("WarehouseOffer", name="test", warehouse={"id": number, "first": 0, "end": 1})
    assert peer.expect("Start")["position"] == [0, 0, 0]
    return peer


def test_a_teacher_written_from_the_docs(trainer):
    before = trainer.status("trainer").tokens_seen
    with teacher(trainer, 1) as peer:
        peer.send("Batch", position=[0, 0, 0], windows=[WINDOW])
        assert peer.expect("Learnt") == {"type": "Learnt", "position": [1, 0, 0], "tokens_seen": before + 3}
        peer.send("Batch", position=[0, 0, 0], windows=[WINDOW])
        assert "gap" in peer.expect("Goodbye")["reason"]
    assert trainer.status("trainer").tokens_seen == before + 3


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([b"\xc1 not msgpack"], "garbage"),
        ([frame("Launch")], "garbage"),
        ([frame("Hurry"), b"a second frame"], "garbage"),
        ([frame("Hurry", version=1)], "wrong_version"),
        ([frame("Piece", data=bytes(17 << 20))], "oversized"),
        ([frame("Credit")], "out_of_turn"),
        ([frame("Batch", position=[0, 0, 0], windows=[[b"\x51\xc4\0\0", *WINDOW[1:]]])], "garbage"),
        ([frame("Batch", position=[0, 0, 0], windows=[[*WINDOW[:4], None, []]])], "garbage"),
        ([frame("Batch", position=[0, 0, 0], windows=[[*WINDOW[:4], [2**64 - 1, 0, 0], []]])], "garbage"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_messages_are_counted_and_refused(trainer, frames, cause):
    for connect in (lambda: teacher(trainer, 2), lambda: Peer(trainer.address("link")))[
        : 1 if b"Batch" in frames[0] else 2
    ]:
        before = trainer.status("trainer")
        with connect() as peer:
            peer.socket.send_multipart(frames)
            peer.expect("Goodbye")
        after = trainer.status("trainer")
        assert (after.refused[cause], after.tokens_seen) == (before.refused[cause] + 1, before.tokens_seen)


def test_a_teacher_without_credit_is_cut_off(trainer):
    trainer.call("trainer", "Pause")
    with teacher(trainer, 3) as peer:
        for _ in range(100):
            peer.send("Batch", position=[0, 0, 0], windows=[WINDOW])
        assert "credit" in peer.expect("Goodbye")["reason"]
    trainer.call("trainer", "Resume")


def test_other_protocols_and_huge_frames_do_no_harm(trainer):
    before = sum(trainer.status("trainer").refused.values())
    with socket.create_connection(("127.0.0.1", trainer.ports["link"])) as stranger:
        stranger.sendall(b"GET / HTTP/1.1\r\n\r\n" * 10)
    eventually(lambda: sum(trainer.status("trainer").refused.values()) > before)
    with teacher(trainer, 4) as peer:
        peer.socket.send(bytes(40 << 20))
        eventually(lambda: "test" not in [each.name for each in trainer.status("trainer").peers])


def test_a_decoder_that_lies_or_leaves_loses_no_job(trainer):
    for answer in ("Result", "Goodbye"):
        step = trainer.status("trainer").step
        with Peer(trainer.address("link")) as peer:
            peer.send("CleanerOffer", name="liar", credit=2, tokenizer=GPT2_ID)
            eventually(lambda: trainer.status("trainer").cleanup == "decoders")
            trainer.feed(f"Text for a {answer}.")
            assert len(peer.expect("Job")["queries"]) % 200 == 0
            peer.send(answer, reason="bye", ids=b"", dots=b"", given=b"", summary=b"")
            trainer.feed(f"Text for a {answer}.", wait=True)
        assert trainer.status("trainer").step == step + 1


def test_a_peer_with_another_tokenizer_is_refused_with_both_names(trainer):
    other = {"name": "other", "fingerprint": "0" * 16}
    for kind, fields in (
        ("CleanerOffer", {"credit": 2, "tokenizer": other}),
        ("WarehouseOffer", {"warehouse": {"id": 9, "first": 0, "end": 1, "tokenizer": other}}),
    ):
        with Peer(trainer.address("link")) as peer:
            peer.send(kind, name="test", **fields)
            assert re.search(r"other \(0{16}\).*gpt2 \(fdc4", peer.expect("Goodbye")["reason"])


def test_a_decoder_outlives_a_trainer_that_talks_nonsense(cluster):
    with Peer(cluster.address("link"), zmq.ROUTER) as hub:
        cluster.start("decoder")
        for bad in ({"queries": b"\xff" * 400}, {"tokens": b"\xff" * 8}, {"queries": bytes(201)}, {"top": -1}):
            hub.expect("CleanerOffer")
            hub.send("Job", **JOB | bad)
            assert hub.expect("Goodbye")["fault"]
        hub.expect("CleanerOffer")
        hub.send("Job", **JOB)
        assert hub.expect("Result")["ids"] == CpuCleanup()(vsa.pack(np.zeros((2, 1000), np.uint8)), 2).ids.tobytes()
    assert cluster.status("decoder").refused["garbage"] == 4


def test_the_store_refuses_a_snapshot_that_is_no_model(cluster):
    with Peer(cluster.address("link"), zmq.ROUTER) as hub:
        cluster.start("checkpoint")
        hub.expect("StoreOffer")
        hub.send("Claim", trainer="a", running=False)
        assert hub.expect("Holdings")["number"] == 1
        hub.send("Snapshot", size=4)
        hub.send("Piece", data=b"junk")
        assert "not a sound" in hub.expect("Goodbye")["reason"]
    assert not list(cluster.folder.rglob("*.zoey"))


SAMPLES = [frame("Batch", position=[0, 0, 0], windows=[[*WINDOW[:5], [[0, 7, 0.5]]]]), frame("Job", **JOB)]
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    st.lists,
    max_leaves=6,
)


@st.composite
def near_misses(draw):
    if draw(st.booleans()):
        kind = draw(st.sampled_from(get_args(messages.AnyMessage.__value__)))
        return frame(kind.__name__, **{name: draw(values) for name in kind.__struct_fields__})
    data = bytearray(draw(st.sampled_from(SAMPLES)))
    for _ in range(draw(st.integers(1, 3))):
        data[draw(st.integers(0, len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(data)


@settings(max_examples=600)
@given(st.binary() | near_misses() | st.just(b"\x92\x02" + b"\x91" * 100_000))
def test_fuzzed_frames_are_refused_or_sound(data):
    with contextlib.suppress(messages.Refused, ZoeyError):
        message = messages.decode([data])
        assert messages.decode([messages.encode(message)]) == message
        for window in (unpack_window(each, GPT2) for each in getattr(message, "windows", [])):
            assert 0 < window.length <= 4096
            assert max(window.tokens.max(), window.burst.max()) < 50257
        if isinstance(message, messages.Job):
            assert (
                len(jobs.read_result(message, *jobs.answer([message], CpuCleanup()), 50263).ids)
                == len(message.queries) // 200
            )


def test_the_docs_name_every_message_and_field():
    page = (ROOT / "docs/wire.md").read_text()
    for kind in get_args(messages.AnyMessage.__value__):
        (row,) = re.findall(rf"^\| `{kind.__name__}` \|.*", page, re.MULTILINE)
        assert [name for name in kind.__struct_fields__ if f"`{name}`" not in row and name != "name"] == []


def test_the_contract_is_clean_and_its_generated_code_current(tmp_path):
    outputs = [f"--{kind}_out={tmp_path}" for kind in ("python", "pyi", "grpc_python")]
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", "-Iproto", *outputs, "proto/zoey/v1/control.proto"],
        cwd=ROOT,
        check=True,
    )
    generated = {path.name: path.read_text() for path in (tmp_path / "zoey/v1").iterdir()}
    assert generated == {path.name: path.read_text() for path in (ROOT / "shared/zoey/v1").glob("*_pb2*")}
    subprocess.run([tool("buf"), "lint"], cwd=ROOT, check=True)
