"""Models with other tokenizers than GPT-2's, against the `tokenizers` library on uncut text."""

import json
import math
import pickle
import re
import shutil

import numpy as np
import pytest
import tokenizers
from cluster import eventually
from conftest import digest, error_of, run, write_records
from fake_tgi import FakeTgi
from hypothesis import given, settings
from hypothesis import strategies as st
from vocabularies import HUB, from_hub, like_llama

import zoey
from zoey import vsa
from zoey.inputs import warehouse
from zoey.text import chunks, codec
from zoey.text.tokenizer import open_tokenizer

BITS = [
    "a",
    "the",
    " in",
    "'s",
    ".",
    " ",
    "  ",
    "\n",
    "\n\n",
    "\t",
    "\x04",
    "123",
    "的",
    "é",
    "e\u0301",
    "ﬁ",
    "😀",
    "Да",
]
texts = st.one_of(st.text(), st.lists(st.sampled_from(BITS), max_size=40).map("".join))


@pytest.fixture(scope="module")
def llamalike(tmp_path_factory):
    return like_llama(tmp_path_factory.mktemp("tokenizer"))


@pytest.fixture(scope="module", params=["openai-community/gpt2", "smollm2", "xlm-r", "bytes", "llamalike"])
def pair(request, llamalike, english):
    """A model, and its tokenizer's own way to encode."""
    if request.param == "bytes":
        named, own = "bytes", lambda text: [*text.encode()]
    else:
        named = llamalike if request.param == "llamalike" else from_hub(request.param)
        library = tokenizers.Tokenizer.from_file(str(named))
        library = library.compile() if hasattr(library, "compile") else library

        def own(text):
            return library.encode(text, add_special_tokens=False).ids

    model = zoey.Organism("8MiB", tokenizer=named)
    model.train(
        [*english[5:40], *["Съешь же ещё этих мягких булок.", "Otters juggle smooth pebbles by the weir."] * 30]
    )
    return model, own


@given(text=texts)
def test_ids_and_counts_are_the_tokenizers_own_and_probabilities_sum_to_one(pair, text):
    model, own = pair
    assert model.tokenizer.encode(text) == own(text)
    result = model.eval([text])
    assert (result.tokens, result.bytes) == (len(own(text)) + 1, len(text.encode()))
    for probe in (False, True):
        distribution = model.context(text, probe=probe).distribution()
        assert distribution.shape == (model.tokenizer.size,)
        assert distribution.min() > 0
        assert distribution.sum() == pytest.approx(1, abs=1e-5)


@settings(max_examples=25)
@given(
    runs=st.lists(st.tuples(st.lists(st.sampled_from(BITS), min_size=1, max_size=5), st.integers(1, 1500)), max_size=3)
)
def test_cutting_never_changes_the_tokens(pair, runs):
    (model, own), text = pair, "".join("".join(unit) * times for unit, times in runs)
    with pytest.MonkeyPatch.context() as patch:
        for module in (codec, chunks):
            patch.setattr(module, "PIECE", 1501)
        assert model.tokenizer.encode(text) == own(text)
        found = chunks.chunks(
            chunks.passages([["a"], [text]] * 2, chunks.Position(), model.tokenizer), model.tokenizer, 1
        )
        end = model.tokenizer.end
        assert np.concatenate([each.tokens for each in found]).tolist() == [*own("a"), end, *own(text), end] * 2


def test_special_spellings_stay_text(pair):
    tokenizer, text = pair[0].tokenizer, "a <|endoftext|> </s> <s> <|im_end|> <pad> b"
    assert all(tokenizer.token_bytes[token] for token in tokenizer.encode(text))
    assert tokenizer.decode(tokenizer.encode(text)) == text
    assert pair[0].eval([text]).documents == 1


def test_it_predicts_generates_explains_and_travels(pair, tmp_path):
    model = pair[0]
    assert model.generate("Otters juggle", max_tokens=30).text.startswith(" smooth pebbles by")
    assert " мягких".encode().startswith(model.tokenizer.token_bytes[model.predict("Съешь же ещё этих")[0].id])
    explained = model.explain("the value")
    assert "".join(each.text for each in explained).strip() == "the value"
    assert [each.is_end for each in explained] == [False] * (len(explained) - 1) + [True]
    model.save(path := tmp_path / "model.zoey")
    assert path.stat().st_size <= 8 << 20
    for copy in (zoey.Organism.load(path), pickle.loads(pickle.dumps(model))):
        assert (copy.info(), copy.score(["the value"])) == (model.info(), model.score(["the value"]))
    with pytest.raises(zoey.InputError, match=f"0 to {model.tokenizer.size - 1}"):
        model.eval([[model.tokenizer.size]])


def test_the_classic_organism_takes_it_too(pair, tmp_path):
    model = zoey.Organism(None, tokenizer=pair[0].tokenizer)
    last = model.tokenizer.size - 1
    model.train([[last, last - 1, last - 2] * 1000])
    model.save(tmp_path / "model.json")
    loaded = zoey.Organism.load(tmp_path / "model.json")
    assert loaded.info() == model.info()
    distribution = loaded.distribution([last, last - 1, last - 2] * 5)
    assert distribution.sum() == pytest.approx(1)
    assert distribution[last] > 10 / model.tokenizer.size
    assert loaded.generate("the", max_tokens=3).stop_reason


def test_gpt2s_own_file_is_the_built_in_tokenizer():
    assert zoey.Organism("256KiB", tokenizer=from_hub("openai-community/gpt2")).tokenizer.id.name == "gpt2"


@pytest.mark.parametrize("normalizer", ["NFC", "NFKC", "Lowercase"])
def test_the_same_tokens_under_a_normaliser_are_another_tokenizer(tmp_path, normalizer):
    definition = json.loads(from_hub("openai-community/gpt2").read_text()) | {"normalizer": {"type": normalizer}}
    (tmp_path / "t.json").write_text(json.dumps(definition, indent=2), "utf-8-sig")
    assert not open_tokenizer(tmp_path / "t.json").id.matches(open_tokenizer("gpt2").id)


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google-bert/bert-base-uncased"])
def test_text_that_the_tokenizer_cannot_spell_does_not_pass_for_good(english, trained, name):
    foreign = ["😀🙃" * 20, "ᚠᚢᚦ" * 100_000]
    (model := zoey.Organism("2MiB", tokenizer=from_hub(name))).train([*english[5:30], *foreign[:1] * 50])
    good, *others = model.score(["The value of the expression is a class.", *foreign], against=trained)
    assert all(10 * good.perplexity < each.perplexity < math.inf for each in others)
    assert others[0].bits_per_byte > 3.9
    assert model.eval(foreign[:1], probe=False).perplexity == pytest.approx(others[0].perplexity)
    assert "\ufffd" in [each.text for each in model.explain("a 😀")]


def test_priors_come_from_the_tokens_and_not_from_their_ids(tmp_path):
    definition = json.loads(from_hub("smollm2").read_text())
    size, model = len(definition["model"]["vocab"]), definition["model"]
    model["vocab"] = {piece: size - 1 - token for piece, token in model["vocab"].items()}
    definition["added_tokens"] = [each | {"id": size - 1 - each["id"]} for each in definition["added_tokens"][::-1]]
    (tmp_path / "backwards.json").write_text(json.dumps(definition))
    usual, backwards = (zoey.Organism(tokenizer=each) for each in (from_hub("smollm2"), tmp_path / "backwards.json"))
    np.testing.assert_allclose(backwards.distribution("")[::-1], usual.distribution(""), rtol=1e-4)


def test_too_small_a_size_names_the_least_that_fits(tmp_path):
    from_hub("smollm2")
    with pytest.raises(zoey.OptionError, match="least size") as refusal:
        zoey.Organism("256KiB", tokenizer=HUB["smollm2"])
    least = int(re.search(r"(\d+)KiB$", str(refusal.value))[1])
    with pytest.raises(zoey.OptionError):
        zoey.Organism(f"{least - 1}KiB", tokenizer=HUB["smollm2"])
    with zoey.Organism.open(tmp_path / "m.zoey", f"{least}KiB", tokenizer=HUB["smollm2"]) as model:
        model.train(["some text"])
    assert (tmp_path / "m.zoey").stat().st_size <= least << 10


@pytest.mark.parametrize(
    "content, cause",
    [
        ("", "cannot use"),
        ("[]", "cannot use"),
        ('{"hello": 0}', "not laid out"),
        ('{"model": {"vocab": {"a": 0}}}', "1 ids"),
        ('{"model": {"vocab": {"a": 999999}}}', "1,000,000 ids"),
        ('{"model": {"type": "Odd", "vocab": {"a": 300}}}', "cannot load"),
    ],
)
def test_a_file_that_is_no_tokenizer_is_refused(tmp_path, content, cause):
    (tmp_path / "t.json").write_text(content)
    with pytest.raises(zoey.ZoeyError, match=cause):
        zoey.Organism(tokenizer=tmp_path / "t.json")


def test_the_commands_go_on_without_the_original(tmp_path, llamalike, english):
    shutil.copy(llamalike, original := tmp_path / "llamalike.json")
    text, path = write_records(tmp_path / "a.jsonl", english[:9]), tmp_path / "m.zoey"
    run("train", text, "-o", path, "--size", "1MiB", "--tokenizer", original)
    original.unlink()
    run("train", write_records(tmp_path / "b.jsonl", english[9:12]), "-o", path, "--tokenizer", original)
    named = str(open_tokenizer(llamalike).id)
    assert named in run("info", path).stdout
    assert run("generate", path, "the value").stdout.strip()
    assert named in (refusal := error_of("train", text, "-o", path, "--tokenizer", "gpt2"))
    assert "gpt2 (" in refusal
    run(
        "train",
        write_records(tmp_path / "c.jsonl", english[20:22]),
        "-o",
        other := tmp_path / "o.zoey",
        "--size",
        "1MiB",
    )
    assert all(each in error_of("merge", path, other, "-o", tmp_path / "both.zoey") for each in (named, "gpt2 ("))
    assert "cannot read the tokenizer" in error_of("train", text, "-o", tmp_path / "new.zoey", "--tokenizer", original)

    scores = [json.loads(line) for line in run("score", path, text, "--against", other).stdout.splitlines()]
    theirs = zoey.Organism.load(other).score(english[:9])
    differences = [ours["bits_per_byte"] - each.bits_per_byte for ours, each in zip(scores, theirs, strict=True)]
    assert [each["difference"] for each in scores] == pytest.approx(differences, abs=1e-4)


def test_against_another_tokenizer_takes_documents_of_any_length(trained, english):
    other = zoey.Organism("1MiB", tokenizer="bytes")
    other.train(english[:5])
    documents = ["", "a", "".join(english), *["short one"] * 20_000]
    ours, theirs = trained.score(documents, repetition=True), other.score(documents)
    both = trained.score(iter(documents), repetition=True, against=other)
    assert [each.repetition for each in both] == [each.repetition for each in ours]
    differences = [one.bits_per_byte - two.bits_per_byte for one, two in zip(ours[1:], theirs[1:], strict=True)]
    assert [each.difference for each in both[1:]] == pytest.approx(differences)
    assert math.isfinite(both[0].difference)
    with pytest.raises(zoey.InputError, match="give text"):
        trained.score([[1, 2]], against=other)


def test_resuming_within_a_document_gives_the_same_model(tmp_path, llamalike, english):
    (text := tmp_path / "long.txt").write_text("".join(english)[:300_000])

    def stop(progress):
        if progress.tokens > 100_000:
            raise KeyboardInterrupt

    (whole := zoey.Organism("1MiB", tokenizer=llamalike)).train(text)
    with (
        zoey.Organism.open(tmp_path / "m.zoey", "1MiB", tokenizer=llamalike) as model,
        pytest.raises(KeyboardInterrupt),
    ):
        model.train(text, on_progress=stop)
    with zoey.Organism.open(tmp_path / "m.zoey") as model:
        assert 0 < model.train(text).tokens < whole.tokens_seen
    assert digest(tmp_path / "m.zoey") == whole.info().digest


def test_the_services_take_the_trainers_tokenizer(cluster, tmp_path, english):
    path, text = from_hub("xlm-r"), write_records(tmp_path / "a.jsonl", english[:20])
    cluster.start_all(text, size="8MiB", tokenizer=path, swarm_every=1)
    cluster.finish()
    (expected := zoey.Organism("8MiB", tokenizer=path)).train(text, swarm_every=1)
    assert digest(cluster.folder) == expected.info().digest
    eventually(lambda: cluster.status("trainer").cleanup == "decoders")
    cluster.feed("Зоя любит триты.", repeat=20, wait=True)
    expected.train(["Зоя любит триты."] * 20)
    assert cluster.status("decoder").jobs
    assert digest(cluster.folder) == expected.info().digest
    assert cluster.call("decoder", "Predict", text="Зоя").predictions[0].token == " любит"
    (recall,) = cluster.call("decoder", "Cleanup", queries=[vsa.pack(vsa.encode_token(250_001)).tobytes()]).recalls
    assert recall.ids[0] == 250_001
    assert warehouse.read_label(cluster.folder / "warehouse").tokenizer == expected.tokenizer.id

    cluster.stop("trainer", "checkpoint")
    cluster.start("checkpoint")
    assert cluster.start("trainer", tokenizer="bytes").wait(120) == 2
    assert re.search(rf"{expected.tokenizer.id.fingerprint}.*bytes \(", cluster.log("trainer"))
    cluster.kill("trainer")
    cluster.stop("checkpoint")
    shutil.rmtree(cluster.folder / "checkpoints")
    cluster.start("checkpoint")
    cluster.start("trainer")
    problem = eventually(lambda: cluster.status("teacher").sources[-1].problem)
    assert re.search(rf"{expected.tokenizer.id.fingerprint}.*bytes \(", problem)


def test_a_live_teachers_alternatives_are_kept_as_the_models_ids(cluster, llamalike):
    with FakeTgi(cluster.ports["spare"]) as server:
        cluster.start("teacher", teacher_url=server.url)
        cluster.start("checkpoint")
        cluster.start("trainer", size="1MiB", tokenizer=llamalike)
        eventually(lambda: cluster.status("trainer").tokens_seen)
    record, tokenizer = warehouse.Reader(cluster.folder / "warehouse", 0).read(), open_tokenizer(llamalike)
    ids = tokenizer.encode(record.text)
    assert len(record.alternatives) > 3
    assert all(ids[place] in dict(choices) for place, choices in record.alternatives.items())
