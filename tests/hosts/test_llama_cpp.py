"""llama-cpp-python with Zoey as its draft model, against the same without. `make test-hosts` runs these."""

import itertools
import json

import gguf
import numpy as np
import pytest
from llama_cpp import Llama
from vocabularies import from_hub

import zoey
from zoey.integrations.llama_cpp import speculate
from zoey.integrations.pacing import SIZES, Pacer

WIDTH, IDS = 32, 49_152 + 64
PROMPT = [1000, 1001, 1002, 1003, 1004, 1001, 1003, 1000, 1002, 1004] * 2


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """A Llama with random weights and a padded vocabulary, which uses only a few words."""
    random, words = np.random.default_rng(0), json.loads(from_hub("smollm2").read_text())["model"]
    writer = gguf.GGUFWriter(path := tmp_path_factory.mktemp("llama") / "tiny.gguf", "llama")
    writer.add_name("Tiny")
    numbers = {"block_count": 1, "context_length": 256, "embedding_length": WIDTH, "feed_forward_length": WIDTH}
    for name, number in (numbers | {"attention.head_count": 2}).items():
        writer.add_uint32(f"llama.{name}", number)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([*sorted(words["vocab"], key=words["vocab"].get), *(f"[PAD{n}]" for n in range(64))])
    writer.add_token_types([3] * 17 + [1] * (IDS - 17 - 64) + [5] * 64)
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in words["merges"]])
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(False)

    def add(name, values):
        writer.add_tensor(f"{name}.weight", values.astype(np.float32))

    for name in ("blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"):
        add(name, np.ones(WIDTH))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        add(f"blk.0.{name}", random.normal(0, 0.25, (WIDTH, WIDTH)))
    add("token_embd", random.normal(0, 1, (IDS, WIDTH)))
    output, vectors = np.zeros((IDS, WIDTH)), random.normal(0, 4, (3, WIDTH))
    output[[*range(1000, 1005), IDS - 1]] = [*vectors, *-vectors]
    add("output", output)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(path)


@pytest.fixture
def llm(weights, monkeypatch):
    monkeypatch.setattr(Pacer, "choose", lambda _, chances: max(size for size in SIZES if size <= len(chances)))
    return Llama(weights, n_ctx=256, n_batch=32, n_threads=1, n_threads_batch=1, type_k=0, type_v=0, verbose=False)


@pytest.fixture(scope="module")
def model():
    return zoey.Organism("2MiB", tokenizer=from_hub("smollm2"))


def test_completions_are_those_without_drafts(llm, model):
    def results():
        for options in ({"temperature": 0}, {"temperature": 5, "seed": 1}, {"temperature": 0, "repeat_penalty": 3}):
            for most in (1, 7, 100, None):  # the last fills the context
                yield llm(PROMPT, max_tokens=most, **options)["choices"]
        yield [each["choices"] for each in llm(PROMPT, max_tokens=50, temperature=0, stream=True)]

        def penalty(ids, logits):
            return logits - 50 * (np.arange(IDS) == ids[-1])

        yield llm(PROMPT, max_tokens=50, temperature=0, logits_processor=[penalty])["choices"]
        for length in range(20, 30):  # which stop within a draft
            yield (tokens := list(itertools.islice(llm.generate(PROMPT, temp=0), length)))
            yield llm.n_tokens
            yield list(itertools.islice(llm.generate(tokens[-1:], temp=0, reset=False), 9))

    wanted = list(results())
    with speculate(llm, model) as speculation:
        assert list(results()) == wanted
    assert speculation.tokens_per_step > 1.1
    assert llm.draft_model is None
    assert list(results()) == wanted


def test_she_learns_every_reply_whole_and_no_prompt(llm, tmp_path):
    with zoey.Organism.open(tmp_path / "a.zoey", tokenizer=from_hub("smollm2"), learn_from_drafts=True) as model:
        speculate(llm, model)
        replies = [list(itertools.islice(llm.generate([7000 + n, *PROMPT], temp=0), 40)) for n in range(6)]
    model = zoey.Organism.load(tmp_path / "a.zoey")
    assert model.tokens_seen == sum(token < 49_152 for reply in replies for token in reply)
    chances = model.context(probe=False).distribution()
    assert chances[7000:7006].max() < 1e-4 < chances[[token for token in replies[0] if token < 49_152]].min()


def test_another_tokenizer_is_refused_with_both_names(llm):
    with pytest.raises(zoey.OptionError, match=r"gpt2.*Tiny"):
        speculate(llm, zoey.Organism())
    assert llm.draft_model is None
