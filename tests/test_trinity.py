import json

import numpy as np
import pytest
from conftest import error_of, run
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

import zoey
from zoey import vsa
from zoey.trinity import Plan, Trinity, forward, latent, planes, seeds, sparse_error, variety
from zoey.trinity.weights import Weights

QUICK = Plan(epochs=3, samples=5000)


@njit
def _operate(a, b, c, places, dimensions, results):
    product = 0
    for word in range(a.shape[1]):
        x, y, z = planes.get(a, word), planes.get(b, word), planes.get(c, word)
        planes.put(results[0], word, planes.bind(x, y))
        planes.put(results[1], word, planes.bundle2(x, y))
        planes.put(results[2], word, planes.bundle3(x, y, z))
        product += planes.dot(x, y)
    planes.permute(a, places, dimensions, results[3])
    return product, planes.cosine(a, b)


def operate(vectors, places):
    """bind, bundle2, bundle3 and permute as centred trits, then dot and cosine."""
    a, b, c = vsa.to_planes(vectors)
    results = np.zeros((4, *a.shape), np.uint64)
    numbers = _operate(a, b, c, places, vectors.shape[1], results)
    np.testing.assert_array_equal(vsa.to_planes(trits := vsa.from_planes(results, vectors.shape[1])), results)
    return *vsa.centered(trits), *numbers


def cosine(a, b):
    return a @ b / (np.sqrt((a @ a) * (b @ b)) or 1)


def test_the_authors_vectors(data):
    known = json.loads((data / "conformance/trinity_vectors.json").read_text())

    def spelt(vector):
        return "".join("-0+"[trit + 1] for trit in vector)

    weights = Weights.new(256).extended(entry["symbol"] for entry in known["codebook"])
    assert list(map(spelt, vsa.centered(weights.roles))) == [known[f"random_{seed}"] for seed in range(42, 53)]
    assert list(map(spelt, vsa.centered(weights.codebook))) == [entry["trits"] for entry in known["codebook"]]
    assert [seeds.symbol_seed(each["symbol"], each["order"]) for each in known["codebook"]] == [
        each["seed"] for each in known["codebook"]
    ]
    *vectors, dot, cos = operate(weights.roles[:3], 7)
    assert list(map(spelt, vectors)) == [
        known[name] for name in ("bind_42_43", "bundle2_42_43", "bundle3_42_43_44", "permute_42_by_7")
    ]
    assert (dot, cos) == (known["dot_42_43"], pytest.approx(known["cosine_42_43"]))


dimensions = st.sampled_from([32, 63, 64, 65, 70, 128, 256, 1000])


@given(st.integers(0, 2**32), dimensions, st.integers(0, 7))
def test_operators_equal_numpy(seed, size, places):
    vectors = np.random.default_rng(seed).integers(0, 3, (3, size), np.uint8)
    a, b, c = vectors.astype(int) - 1
    expected = a * b, np.sign(a + b), np.sign(a + b + c), np.roll(a, places), a @ b, cosine(a, b)
    for actual, reference in zip(operate(vectors, places), expected, strict=True):
        np.testing.assert_allclose(actual, reference)


def reference_forward(weights, context):
    """The output, and each head's two positions."""
    codebook, roles = (
        np.vstack([weights.codebook.astype(int) - 1, np.zeros(weights.dimensions, int)]),
        weights.roles.astype(int) - 1,
    )
    x, heads, attended = [np.roll(codebook[symbol], i) for i, symbol in enumerate(context)], [], []
    for q, k, v in roles[:9].reshape(3, 3, -1):
        attended.append(sorted(range(8), key=lambda i: (round(cosine(x[7] * q, x[i] * k), 12), i))[-2:])
        heads.append(np.sign(sum(x[i] * v for i in attended[-1])))
    merged = np.sign(sum(heads))
    return np.sign(merged + merged * roles[9] * roles[10]), attended


def reference_probabilities(weights, output):
    odds = np.exp([15 * cosine(output, row.astype(int) - 1) for row in weights.codebook])
    return odds / odds.sum()


@given(st.text("abcdefg?", max_size=12), dimensions)
def test_the_forward_pass_equals_numpy_and_eval_charges_it(text, size):
    model = Trinity(size)
    model.weights = model.weights.extended("abcdefg")
    ids, charged = model.weights.ids(text), []
    for end in range(len(text) + 1):
        expected = reference_probabilities(model.weights, reference_forward(model.weights, ids[end : end + 8])[0])
        np.testing.assert_allclose(list(model.predict(text[:end]).values()), expected)
        charged += [expected[ids[end + 8]]] if text[end : end + 1] not in ("", "?") else []
    if charged:
        result = model.eval(text)
        assert (result.perplexity, result.unknown) == (pytest.approx(np.exp(-np.log(charged).mean())), text.count("?"))


@pytest.mark.parametrize("rate", [1.0, 0.2, 0.02])
def test_sparse_error_is_the_specifications_three_operations(rate):
    weights = Weights.new(8192).extended("abc")
    ids, node = (
        weights.ids("abcabcabc"),
        sparse_error.SparseError(weights.codebook, weights.roles, np.random.default_rng(0)),
    )
    roles, loss = node.learn(*weights.planes(), ids, np.array([16]), rate)
    output, target = reference_forward(weights, ids[8:16])[0], weights.codebook[2].astype(int) - 1
    before, after, error = weights.roles.astype(int) - 1, roles.astype(int) - 1, np.sign(target - output)
    kept = (before != after).any(0)
    np.testing.assert_array_equal(after, np.sign(before + error * kept))
    assert kept[error != 0].mean() == pytest.approx(rate, rel=0.25 if rate < 1 else 0.001)
    assert loss == pytest.approx(1 - cosine(output, target))
    assert [node.rate(epoch, 15) for epoch in (1, 3, 4, 6, 7, 10, 11, 15)] == [
        0.2,
        0.2,
        0.1,
        0.1,
        0.05,
        0.05,
        0.02,
        0.02,
    ]


def test_the_latent_rule_and_its_attention():
    weights = Weights.new(100).extended("abcde")
    latent.Latent.prepare(weights.codebook, weights.roles)
    ids, node = weights.ids("abcdeabcd"), latent.Latent(weights.codebook, weights.roles, None)
    node.learn(*weights.planes(), ids, np.array([16]), 0.03)
    output, attended = reference_forward(weights, ids[8:16])
    assert [sorted(each) for each in attended] == [[6, 7], [6, 7], [5, 7]]
    codebook, errors = weights.codebook.astype(int) - 1, np.eye(5)[3] - reference_probabilities(weights, output)
    expected = 0.3 * codebook + 0.03 * np.outer(errors, output)
    for head, positions in enumerate(attended):
        for i in positions:
            expected[ids[8 + i]] += 0.01 * np.roll(
                errors @ codebook * (weights.roles[3 * head + forward.V].astype(int) - 1), -i
            )
    np.testing.assert_allclose(node._latents, expected, atol=2e-4)


def test_held_out_text_is_never_learnt_and_the_best_epoch_is_kept(english):
    text, (first, second) = english[1][:5000], (Trinity(), Trinity())
    one = first.train(text[:4000] + text[:1000], Plan(epochs=1))
    other = second.train(text[:4000] + text[1000:2000], Plan(epochs=1))
    np.testing.assert_array_equal(first.weights.codebook, second.weights.codebook)
    assert one.test != other.test

    report = first.train(text[:4000] + text[:1000][::-1], Plan(epochs=60, patience=2))
    assert len(report.curve) == report.best.epoch + 2 < 60
    assert first.metadata.perplexity == pytest.approx(min(each.perplexity for each in report.curve))
    ids = first.weights.ids(text[:4000] + text[:1000][::-1])
    assert first.weights.score(ids[4000:4508]).perplexity == report.best.perplexity


@pytest.mark.parametrize("rule", ["latent", "sparse-error"])
def test_any_unicode_text_trains_and_unknown_characters_are_counted(tmp_path, rule):
    model, poem = Trinity(), "床前明月光疑是地上霜举头望明月低头思故乡😀\x00\ud800\n"
    model.train(poem * 100, Plan(rule, epochs=4))
    model.save(tmp_path / "model.trinity")
    result = Trinity.load(tmp_path / "model.trinity").eval(poem + "新字")
    assert (result.characters, result.unknown) == (len(poem) + 2, 3)
    assert rule != "latent" or result.top1 > 0.6
    with pytest.raises(zoey.InputError, match="none of the text's 2"):
        model.eval("新字")
    assert len(list(model.generate("新字"))) == 200
    with pytest.raises(zoey.OptionError, match="seed"):
        model.generate("新字", seed=-1)


def test_the_baselines():
    model = Trinity()
    model.weights = model.weights.extended("abc")
    found = model.eval("ab?", counted="abab").baselines
    unigram = np.array([2.5, 2.5, 0.5]) / 5.5
    assert (found["chance"].perplexity, found["unigram"].perplexity) == (3, pytest.approx(1 / unigram[0]))
    assert found["bigram"].perplexity == pytest.approx(((1 + unigram[0]) / 2 * (2 + unigram[1]) / 3) ** -0.5)
    assert (found["unigram"].top1, found["bigram"].top1) == (1 / 3, 2 / 3)
    assert model.eval("aaaabbbb").baselines["unigram"].top1 == 0  # each half knows only the other


def test_variety():
    assert variety("abcdefghij") == zoey.trinity.Variety(0, [1, 1, 1, 1])
    assert variety("ab" * 9).repetition == pytest.approx(9 / 11)


@pytest.fixture(scope="module")
def shakespeare(data):
    text = (data / "corpora/shakespeare/input.txt").read_text()
    return text[: len(text) * 9 // 10], text[len(text) * 9 // 10 :][:30_000]


def test_shakespeare_beats_a_bigram_from_the_saved_file(tmp_path, shakespeare):
    (model := Trinity()).train(shakespeare[0])
    model.save(path := tmp_path / "model.trinity")
    result = Trinity.load(path).eval(shakespeare[1], counted=shakespeare[0])
    assert path.stat().st_size <= 4427
    assert result.perplexity <= 11 < result.baselines["bigram"].perplexity
    assert result.top1 >= 0.3 > result.baselines["bigram"].top1


def test_three_faulty_nodes_of_ten_cost_under_a_tenth_and_six_win(shakespeare):
    def perplexity(**plan):
        (model := Trinity()).train(shakespeare[0], Plan(nodes=10, **plan))
        return model.eval(shakespeare[1]).perplexity

    honest = perplexity()
    assert honest < 12
    assert max(perplexity(faulty=3, fault="negate"), perplexity(faulty=3, fault="noise")) < 1.1 * honest
    assert perplexity(faulty=6, epochs=3) > 2 * honest


def test_the_commands(tmp_path, english):
    (text := tmp_path / "text.txt").write_text(english[1] + "\x1b" * 50)
    path, quick = tmp_path / "model.trinity", ["--epochs", 3, "--samples", 5000]
    assert len(run("trinity", "train", text, "-o", path, *quick).stdout.splitlines()) == 5
    (model := Trinity()).train(zoey.Files(text), QUICK)
    np.testing.assert_array_equal(Trinity.load(path).weights.codebook, model.weights.codebook)

    def result(*arguments):
        return json.loads(run("trinity", *arguments, "--json").stdout)

    scores = result("eval", path, text)
    assert (scores["top1"], list(scores["baselines"])) == (
        model.eval(zoey.Files(text)).top1,
        ["chance", "unigram", "bigram"],
    )
    assert "bigram" in run("trinity", "eval", path, text, "--train", text).stdout
    assert result("generate", path, "The", "--temperature", 1, "--seed", 1)["text"] == "".join(
        model.generate("The", 200, 1, 1)
    )
    streamed = run("trinity", "generate", path, "--temperature", 100, "--length", 2000)
    assert "\x1b" not in streamed.stdout and r"\x1b" in streamed.stdout and "distinct" in streamed.stderr
    before = result("info", path)
    assert len(result("swarm", text, "-o", path, "--faulty", 3, *quick)["curve"]) == 3
    assert result("info", path)["samples"] > before["samples"] == model.metadata.samples
    assert "256 dimensions" in error_of("trinity", "train", text, "-o", path, "--dimensions", 512)
    assert "sparse-error" in error_of("trinity", "train", text, "-o", path, "--rule", "adam")
    assert "another kind of file" in error_of("trinity", "train", text, "-o", text)
    assert "zoey trinity" in error_of("info", path)
