import numpy as np
import pytest
from gpt2 import END_OF_TEXT, encode
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import classic as reference

import zoey
from zoey import vsa
from zoey.memory import CpuCleanup, DenseMap, blend_ctx, fold_tokens_at, next_token_probe

seeds = st.integers(0, 2**32)


def text(seed, length):
    """Random ids with repeats, and a few ends of documents."""
    random = np.random.default_rng(seed)
    tokens = random.choice(random.integers(END_OF_TEXT, size=300), length)
    tokens[random.random(length) < min(0.05, 1.5 / (length + 1))] = END_OF_TEXT
    return tokens.tolist()


def noise(seed, scale=32767):
    return np.random.default_rng(seed).integers(-scale, scale + 1, 1000)


@pytest.mark.parametrize(("length", "start"), [(1, 0), (40, 0), (300, 100), (4200, 104)])
def test_ingest_fade_clamp_and_soft_edge(length, start):
    tokens, soft, memory = text(length, length), vsa.encode_token(7), DenseMap(acc=noise(length))
    memory.ingest(tokens, start)
    expected = reference.ingest(noise(length), tokens, start)
    np.testing.assert_array_equal(memory.acc, expected)
    memory.write_edge(tokens, soft)
    np.testing.assert_array_equal(memory.acc, reference.write_edge(expected, tokens, soft))


def test_heads_follow_the_configuration():
    reach = reference.REACH | {"k3": 0, "unigram": 5, "skip8": 20}
    memory = DenseMap(zoey.Config().changed({f"heads.{name}": count for name, count in reach.items()}).heads)
    memory.ingest(text(0, 100))
    np.testing.assert_array_equal(memory.acc, reference.ingest(np.zeros(1000), text(0, 100), 0, reach))


@settings(max_examples=15)
@given(seeds, st.one_of(st.integers(0, 20), st.integers(250, 700)), st.sampled_from([3, 500]))
def test_reads_at_many_positions_at_once(seed, length, scale):
    tokens, memory, last = text(seed, length), DenseMap(acc=noise(seed, scale)), min(length + 1, 4)
    beginnings = [tokens[:end] for end in range(length + 1 - last, length + 1)]
    np.testing.assert_array_equal(next_token_probe(tokens, last), [reference.probe(each) for each in beginnings])
    np.testing.assert_array_equal(
        memory.residual(tokens, last), [reference.residual(memory.acc, t) for t in beginnings]
    )
    for head in reference.ROLES:
        np.testing.assert_array_equal(memory.recall(head, tokens)[0], reference.read(memory.acc, head, tokens))


@pytest.mark.parametrize("length", [0, 1, 600, 2048, 2049, 4096])
def test_the_fold_and_the_blend(length):
    tokens, swarm_hv = text(length, length), vsa.encode_role(99)
    context = fold_tokens_at(tokens, 2**40)
    np.testing.assert_array_equal(context, reference.fold(tokens, 2**40))
    expected = reference.bundle([reference.sti_fold(context, swarm_hv), context])
    np.testing.assert_array_equal(blend_ctx(context, swarm_hv), expected)


def test_the_folds_clock_is_the_stream():
    tokens = text(1, 3000)
    assert vsa.similarity(fold_tokens_at(tokens, 5), fold_tokens_at(tokens, 1005)) < 0.85


@pytest.mark.parametrize("threads", [1, 2])
def test_cleanup_equals_a_matrix_product(threads):
    random = np.random.default_rng(0)
    queries = random.integers(0, 3, (70, 1000), np.uint8)
    queries[:3] = np.arange(3)[:, None]  # the neutral query ties every row
    queries[3:6] = vsa.encode_token([0, 50262, 777])
    queries[6], queries[7, 5:] = 2 - queries[5], 1
    tokens, dots, cleanup = random.integers(50263, size=(70, 3)), reference.dots(queries), CpuCleanup(threads)
    recall = cleanup(vsa.pack(queries), 8, tokens, histogram=True)
    np.testing.assert_array_equal(cleanup.dots(vsa.pack(queries)), dots)
    np.testing.assert_array_equal(recall.ids, np.argsort(-dots, kind="stable")[:, :8])
    np.testing.assert_array_equal(recall.dots, -np.sort(-dots)[:, :8])
    np.testing.assert_array_equal(recall.given, np.take_along_axis(dots, tokens, 1))
    np.testing.assert_array_equal(recall.histogram, [np.bincount(row + 1000, minlength=2001) for row in dots])
    np.testing.assert_allclose(cleanup(vsa.pack(queries), 0).log_sum_exp, np.logaddexp.reduce(dots / 20, 1), rtol=1e-9)


def test_a_few_associations_read_back_sharp():
    keys, values, memory = vsa.encode_role(100 + np.arange(4)), np.arange(1000, 1004), DenseMap()
    memory.write(keys, vsa.encode_token(values))
    recall = CpuCleanup()(vsa.pack(memory.read(keys)), top=2)
    np.testing.assert_array_equal(recall.ids[:, 0], values)
    assert (recall.dots[:, 0] >= np.maximum(70, recall.dots[:, 1] + 20)).all()


def test_vsa_perplexity_is_the_softmax_of_the_residual(english):
    model, ids = zoey.Organism(None), [*encode(english[3])[:270].tolist(), END_OF_TEXT]
    model.train(english[10:12])
    residuals = [reference.residual(model.classic.map.acc, ids[:end]) for end in range(len(ids))]
    logits = reference.dots(residuals)[:, :50257] / 20
    logs = logits - np.logaddexp.reduce(logits, 1, keepdims=True)
    assert model.eval([ids]).perplexity == pytest.approx(np.exp(-logs[np.arange(len(ids)), ids].mean()), rel=1e-9)
    predictions = model.predict("", top=50257)
    assert sum(each.probability for each in predictions) == pytest.approx(1)
    assert predictions[0].probability == pytest.approx(np.exp(logs[0].max()))


@pytest.mark.parametrize(
    "call",
    [
        lambda: DenseMap().ingest([60000]),
        lambda: fold_tokens_at([-1], 0),
        lambda: DenseMap().residual([1, 2], last=9),
        lambda: next_token_probe([1, 2], last=9),
        lambda: CpuCleanup()(vsa.pack(vsa.encode_token([1])), tokens=[50263]),
        lambda: CpuCleanup()(vsa.encode_token([1])),
    ],
)
def test_arguments_that_a_kernel_would_trust_are_checked(call):
    with pytest.raises(zoey.ZoeyError):
        call()
