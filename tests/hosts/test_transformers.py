"""transformers with Zoey's drafts, against its own `generate`. `make test-hosts` runs these."""

import itertools
import logging
import re
from threading import Thread

import pytest
import torch
import transformers
from conftest import ROOT, run_code
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache, TextIteratorStreamer
from transformers.generation.candidate_generator import PromptLookupCandidateGenerator
from vocabularies import HUB, from_hub

import zoey
from zoey.drafting.lookup import PromptLookup
from zoey.integrations import transformers as adapter
from zoey.integrations.pacing import SIZES, Pacer
from zoey.integrations.transformers import speculate

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 49_152 + 128}
LLAMA = SMALL | {"intermediate_size": 64, "num_key_value_heads": 2}
LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2}
KINDS = {  # and whether each takes trees
    "llama": (LLAMA, True),
    "gpt2": (SMALL | {"max_position_embeddings": 80}, True),
    "mistral": (LLAMA | {"sliding_window": 12}, False),
    "bloom": (SMALL, False),
    "gpt_neo": (SMALL | {"attention_types": [[["global", "local"], 1]], "window_size": 12}, False),
    "qwen3_5_text": (LLAMA | LINEAR | {"head_dim": 8, "layer_types": ["linear_attention", "full_attention"]}, False),
}
WORDS = [*range(1000, 1005), 49_200]  # the last is of the padding
PROMPT = torch.tensor([[1000, 1001, 1002, 1003, 1004, 1001, 1003, 1000, 1002, 1004] * 2])


@pytest.fixture(scope="module")
def tokenizer():
    from_hub("smollm2")
    return AutoTokenizer.from_pretrained(HUB["smollm2"])


@pytest.fixture(scope="module")
def model():
    return zoey.Organism("2MiB", tokenizer=from_hub("smollm2"))


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    """Every draft is checked, whatever that costs. Returns the drafts."""
    drafts, forward = [], adapter._forward
    monkeypatch.setattr(Pacer, "choose", lambda _, chances: max(size for size in SIZES if size <= len(chances)))
    monkeypatch.setattr(adapter, "_forward", lambda *given: drafts.append(given[-1]) or forward(*given))
    return drafts


def tiny(kind="llama", **options):
    """With random weights, and only a few words, so that drafts are often right and often wrong."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind, **KINDS[kind][0], initializer_range=0.2, bos_token_id=1, eos_token_id=2
    )
    llm = AutoModelForCausalLM.from_config(config, **options).eval()
    bias = torch.full([config.vocab_size], -100.0).index_fill(0, torch.tensor(WORDS), 0)
    llm.get_output_embeddings().register_forward_hook(lambda _, __, logits: logits + bias)
    llm.generation_config.update(max_new_tokens=60, pad_token_id=2)
    return llm


def seeded(llm, *arguments, **options):
    torch.manual_seed(1)
    return llm.generate(*arguments, **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options", [{}, {"do_sample": True, "temperature": 0.7, "top_p": 0.9}, {"no_repeat_ngram_size": 4}]
)
def test_the_tokens_and_scores_are_those_of_plain_generate(model, tokenizer, eager, kind, options):
    llm, options = tiny(kind), options | {"return_dict_in_generate": True, "output_scores": True, "output_logits": True}
    wanted = seeded(llm, PROMPT, **options)
    with speculate(llm, model, tokenizer) as speculation:
        eager.clear()
        got = seeded(llm, PROMPT, **options)
    assert "generate" not in vars(llm)
    assert got.sequences.tolist() == wanted.sequences.tolist()
    torch.testing.assert_close((got.scores, got.logits), (wanted.scores, wanted.logits), atol=1e-3, rtol=1e-3)
    assert got.cache.get_seq_length() == wanted.cache.get_seq_length()
    assert speculation.tally.drafted > 10
    assert speculation.tokens_per_step > 1
    assert any(len(set(each.parents)) < len(each) for each in eager) == KINDS[kind][1]


def test_eager_attention_takes_trees(model, tokenizer, eager):
    wanted = (llm := tiny(attn_implementation="eager")).generate(PROMPT)
    speculate(llm, model, tokenizer)
    assert llm.generate(PROMPT).tolist() == wanted.tolist()
    assert sum(len(set(each.parents)) < len(each) for each in eager) > 3


@pytest.mark.parametrize("kind", ["llama", "mistral"])
def test_stop_rules_streamers_and_a_reused_cache(model, tokenizer, kind):
    def results():
        cache, streamer = DynamicCache(config=llm.config), TextIteratorStreamer(tokenizer, timeout=60)
        (thread := Thread(target=llm.generate, args=[PROMPT], kwargs={"streamer": streamer})).start()
        yield "".join(streamer)
        thread.join()
        first = llm.generate(PROMPT, cache=cache, max_new_tokens=17)
        yield llm.generate(torch.cat([first, PROMPT], 1), cache=cache).tolist()
        for length in range(1, 14):
            yield llm.generate(PROMPT, max_new_tokens=length).tolist()
        for word in WORDS[:5]:
            yield llm.generate(PROMPT, eos_token_id=[2, word], min_new_tokens=9).tolist()
        for first, second in itertools.combinations(WORDS[:3], 2):
            yield llm.generate(PROMPT, stop_strings=[tokenizer.decode([first, second])], tokenizer=tokenizer).tolist()
        yield llm.generate(PROMPT, stopping_criteria=[lambda ids, _: torch.tensor([ids.shape[1] == 33])]).tolist()

    llm = tiny(kind)
    wanted = list(results())
    with speculate(llm, model, tokenizer) as speculation:
        assert list(results()) == wanted
    assert speculation.tokens_per_step > 1.1


@pytest.mark.parametrize(
    "options",
    [
        {"num_beams": 2},
        {"do_sample": True, "num_return_sequences": 2},
        {"attention_mask": (torch.arange(20) > 2).long()[None]},
        {"use_cache": False},
        {"prompt_lookup_num_tokens": 3},
    ],
)
def test_other_calls_are_left_to_transformers(model, tokenizer, caplog, options):
    wanted = seeded(llm := tiny(), PROMPT, **options)
    with speculate(llm, model, tokenizer) as speculation, caplog.at_level(logging.WARNING, "zoey"):
        assert seeded(llm, PROMPT, **options).tolist() == wanted.tolist()
    assert not speculation.tally.steps
    assert "without drafts" in caplog.text


def test_a_pipeline(model, tokenizer):
    pipeline = transformers.pipeline("text-generation", tiny(), tokenizer=tokenizer)
    wanted = pipeline(text := tokenizer.decode(PROMPT[0]), do_sample=False)
    with speculate(pipeline, model, tokenizer) as speculation:
        assert pipeline(text, do_sample=False) == wanted
    assert speculation.tally.drafted


def test_another_tokenizer_is_refused_with_both_names(tokenizer):
    with pytest.raises(zoey.OptionError, match=r"gpt2.*SmolLM2-135M-Instruct"):
        speculate(llm := tiny(), zoey.Organism(), tokenizer)
    assert "generate" not in vars(llm)


def test_she_learns_the_llms_alternatives_from_nothing(tmp_path, tokenizer):
    llm = tiny()
    with zoey.Organism.open(tmp_path / "a.zoey", tokenizer=from_hub("smollm2"), learn_from_drafts=True) as model:
        speculate(llm, model, tokenizer)
        with torch.no_grad():
            chances = (llm(PROMPT).logits[0, -1, :49_152] / 0.5).softmax(-1)
        for _ in range(30):
            llm.generate(PROMPT, max_new_tokens=1)
    learnt = zoey.Organism.load(tmp_path / "a.zoey").context(PROMPT[0], probe=False).distribution()
    assert (-learnt).argsort()[:2].tolist() == chances.topk(2).indices.tolist()


def test_the_yardstick_is_transformers_prompt_lookup():
    ids, theirs = torch.randint(5, (1, 80), generator=torch.manual_seed(0)), PromptLookupCandidateGenerator
    generator = theirs(torch.tensor([9]), num_output_tokens=8, max_matching_ngram_size=3, max_length=999)
    for end in range(2, 80):
        wanted = generator.get_candidates(ids[:, :end])[0][0, end:].tolist()
        assert PromptLookup(ids[0, :end].tolist()).propose(8).tokens == wanted


def test_the_manuals_example_with_a_real_llm(tmp_path, tokenizer, model):
    model.save(tmp_path / "drafter.zoey")
    (code,) = re.findall(r"```python\n(from transformers.*?)```", (ROOT / "docs/drafting.md").read_text(), re.DOTALL)
    *drafted, speed = run_code("python", code, tmp_path).splitlines()
    plain = re.sub(r".*speculation.*\n", "", code)
    assert drafted == run_code("python", plain, tmp_path).splitlines()
    assert float(speed) >= 1
