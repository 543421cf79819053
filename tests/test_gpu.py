"""The torch back end: on the CPU, in Triton's interpreter, and on a GPU where there is one."""

import os
import subprocess
import sys

import numpy as np
import pytest
from cluster import eventually
from conftest import digest
from vocabularies import Shuffled

import zoey
from zoey import vsa
from zoey.memory import CpuCleanup, backends
from zoey.wire import jobs

torch = pytest.importorskip("torch")
from zoey.memory.gpu.backend import TorchCleanup, can_fuse  # noqa: E402

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")
DEVICES = ["torch-cpu", pytest.param("cuda", marks=needs_gpu)]


@pytest.mark.parametrize(("capability", "fused"), [((7, 5), False), ((8, 0), True)])
def test_a_card_before_ampere_gets_no_fused_kernel(monkeypatch, capability, fused):
    monkeypatch.setattr(torch.version, "hip", None)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert can_fuse("cuda:0") == fused


def tied_queries(count):
    """With few trits that are not neutral, thousands of rows share each dot."""
    random = np.random.default_rng(count)
    queries = random.integers(0, 3, (count, 1000), np.uint8)
    queries[random.random((count, 1000)) > np.geomspace(0.001, 1, count)[:, None]] = 1
    return vsa.pack(queries), random.integers(50263, size=(count, 3))


@pytest.mark.parametrize("device", DEVICES)
def test_the_same_integers_as_the_cpu_ties_included(device):
    cleanup, _ = backends.open_cleanup(device, 1, 256 << 20)
    for count, top in ((0, 8), (1, 0), (7, 200), (65, 1), (300, 64)):
        queries, tokens = tied_queries(count)
        for actual, expected in zip(
            cleanup(queries, top, tokens, True), CpuCleanup()(queries, top, tokens, True), strict=True
        ):
            np.testing.assert_array_equal(actual, expected)
        np.testing.assert_allclose(cleanup(queries, top).log_sum_exp, CpuCleanup()(queries, top).log_sum_exp, 0, 1e-4)


def test_the_fused_kernel_in_tritons_interpreter():
    pytest.importorskip("triton", "3.7")  # 3.6's interpreter fails beside NumPy 2.5
    script = "from zoey.memory.backends import check; from zoey.memory.gpu.backend import TorchCleanup as T; "
    script += "check(T('cpu', 256 << 20, fused=True), [6]); "
    script += "from zoey.text.builtin import BYTES as B; check(T('cpu', 256 << 20, True, B), [6], B)"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"TRITON_INTERPRET": "1"}, check=True, timeout=900)


@pytest.mark.parametrize("device", DEVICES)
def test_a_large_vocabulary(device):
    cleanup, _ = backends.open_cleanup(device, 1, 2 << 30, Shuffled(70_000))  # which checks it against the CPU
    assert cleanup(vsa.pack(vsa.encode_token([69_999, 65_536])), 1).ids.tolist() == [[69_999], [65_536]]


def test_the_check_catches_a_wrong_tie():
    def last_id_first(queries, top, tokens, histogram):
        recall = CpuCleanup()(queries, top, tokens, histogram)
        recall.ids[0] = recall.ids[0, ::-1].copy()
        return recall

    with pytest.raises(zoey.OptionError, match="differ"):
        backends.check(last_id_first)


def test_choosing_a_device():
    assert backends.open_cleanup("auto", 1, 1 << 30)[1].startswith("cuda" if torch.cuda.is_available() else "cpu")
    for device, memory, message in (
        ("cuda:63", 1 << 30, "no GPU"),
        ("tpu", 1 << 30, "no device"),
        ("torch-cpu", 1 << 20, "raise"),
    ):
        with pytest.raises(zoey.OptionError, match=message):
            backends.open_cleanup(device, 1, memory)


@needs_gpu
def test_it_stays_within_its_memory():
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before, cleanup = torch.cuda.memory_reserved(), TorchCleanup("cuda", 128 << 20)
    for count, histogram in ((30_000, False), (9000, True), (33, True), (5000, False)):
        queries, tokens = tied_queries(count)
        cleanup(queries, 64, tokens, histogram)
    assert torch.cuda.max_memory_reserved() - before <= 128 << 20


def test_jobs_that_ask_alike_are_answered_in_one_call():
    calls = []

    def counting(queries, *options):
        calls.append(len(queries))
        return CpuCleanup()(queries, *options)

    batch = [jobs.make_job(tied_queries(count)[0], 2, [5, 6], count == 4) for count in (1, 2, 3, 4, 5)]
    assert jobs.answer(batch, counting) == [jobs.answer([job], CpuCleanup())[0] for job in batch]
    assert calls == [6, 4, 5]


@pytest.mark.parametrize("device", DEVICES)
def test_a_decoder_on_torch_gives_the_same_model(cluster, english, device):
    """With bytes for tokens. With GPT-2's, a job on a busy CPU can outlast the trainer's patience."""
    cluster.start("decoder", device=device)
    cluster.start_all(decoders=0, swarm_every=1, metrics_every=0, tokenizer="bytes")
    eventually(lambda: cluster.status("trainer").cleanup == "decoders")
    cluster.feed(text := "".join(english)[:50_000], wait=True)
    expected = zoey.Organism("1MiB", tokenizer="bytes")
    expected.train([text], swarm_every=1)
    assert digest(cluster.folder) == expected.info().digest
    assert cluster.status("decoder").device.startswith(device)
    assert cluster.status("decoder").jobs >= expected.info().step
    assert 10 < eventually(lambda: cluster.status("trainer").classic.vsa_ppl) < 1000
