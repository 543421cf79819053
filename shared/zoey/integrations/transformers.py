"""Speculative decoding in Hugging Face's transformers.

Each token is chosen from the LLM's own logits, by the same processors and in the same order as without a draft. A draft
only decides for which paths those logits are ready. So the output has the LLM's distribution, whatever is drafted.
"""

import functools
import inspect
import logging
from typing import Any

import torch
from transformers import DynamicCache, StoppingCriteriaList, StopStringCriteria
from transformers.cache_utils import DynamicLayer
from transformers.generation import GenerateDecoderOnlyOutput, GenerationMode

from zoey.drafting.drafter import Draft
from zoey.errors import OptionError
from zoey.integrations.pacing import SIZES
from zoey.integrations.speculation import Model, Request, Speculation
from zoey.text.definition import Definition

log = logging.getLogger("zoey")

_OTHER_DECODERS = ("custom_generate", "assistant_model", "synced_gpus")
_USUAL_INPUTS = {"cache", "use_cache", "position_ids", "logits_to_keep"}
_TRIAL = Draft([5, 6, 7], [-1, -1, 1], [])  # a tree in which a wrong mask or position shows


class _Unsuited(Exception):
    """A call that transformers had better decode itself."""


def speculate(llm: Any, model: Model, tokenizer: Any) -> Speculation:
    """From now on `llm.generate` checks Zoey's drafts, wherever it is called from. `llm` may be a pipeline."""
    llm = llm if isinstance(llm, torch.nn.Module) else llm.model
    if llm.config.is_encoder_decoder:
        raise OptionError(f"{type(llm).__name__} has an encoder, and Zoey drafts only for decoders; leave her out")
    if "generate" in vars(llm):
        raise OptionError("this LLM's generate has already been replaced; remove that first")
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise OptionError(f"{type(tokenizer).__name__} has no tokenizer.json; pass the LLM's AutoTokenizer")
    token_bytes = Definition(tokenizer.backend_tokenizer.to_str().encode()).token_bytes()
    rows = llm.get_input_embeddings().num_embeddings
    speculation = Speculation(model, tokenizer.name_or_path or type(tokenizer).__name__, token_bytes[:rows])
    plain, takes_trees, told = llm.generate, _takes_trees(llm), set[str]()

    # transformers hands a custom decoder neither the streamer nor the tokenizer, so they are taken out on the way.
    @functools.wraps(plain)
    def generate(*arguments: Any, **options: Any) -> Any:
        given = inspect.signature(plain).bind(*arguments, **options).arguments
        given |= given.pop("kwargs", {})
        if any(given.get(name) for name in _OTHER_DECODERS):
            return plain(*arguments, **options)
        decode = functools.partial(_decode, speculation, takes_trees, given.pop("streamer", None))
        config = given.get("generation_config") or llm.generation_config
        if strings := given.get("stop_strings", config.stop_strings):
            stop = StopStringCriteria(given.get("tokenizer") or tokenizer, strings)
            given |= {"stopping_criteria": StoppingCriteriaList([stop, *(given.get("stopping_criteria") or ())])}
            given["stop_strings"] = None
        try:
            return plain(**given | {"custom_generate": decode})
        except _Unsuited as cause:
            if str(cause) not in told:
                log.warning("generating without drafts, which do not suit %s", cause)
            told.add(str(cause))
        return plain(*arguments, **options)

    llm.generate, speculation.remove = generate, functools.partial(vars(llm).pop, "generate", None)
    return speculation


def _decode(
    speculation: Speculation,
    takes_trees: bool,
    streamer: Any,
    llm: Any,
    ids: torch.Tensor,
    /,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    **inputs: Any,
) -> Any:
    """The loop that `generate` runs as its `custom_generate`. Each pass of the LLM checks one draft."""
    _refuse_unsuited(llm, ids, config := generation_config, inputs)
    cache = inputs["cache"]
    is_tree, wants_dict = takes_trees and _is_plain(cache), config.return_dict_in_generate
    limit = min(config.max_length, getattr(llm.config.get_text_config(), "max_position_embeddings", None) or 1 << 62)
    scores: Any
    raw: Any
    scores, raw = (() if wants_dict and wanted else None for wanted in (config.output_scores, config.output_logits))
    ends = [] if config.eos_token_id is None else torch.as_tensor(config.eos_token_id).flatten().tolist()
    if streamer:
        streamer.put(ids.cpu())

    with Request(speculation, ids[0].tolist(), ends) as request:
        draft, is_done = Draft([], [], []), False
        logits = _forward(llm, cache, ids[0, int(cache.get_seq_length()) :].tolist(), draft)
        if can_undo := cache.is_croppable:  # some recurrent layers cannot, and only know once they have run
            cache.activate_past_recording(recurrent_states_to_keep=SIZES[-1])
        while True:
            node: int | None = -1
            path = []
            while node is not None and not is_done:
                path.append(node)
                own = logits[None, node + 1].to(copy=True, dtype=torch.float32, device=ids.device)
                score = logits_processor(ids, own)
                chosen = torch.multinomial(score.softmax(-1), 1) if config.do_sample else score.argmax(-1, keepdim=True)
                token, ids = int(chosen), torch.cat([ids, chosen], -1)
                request.checked()
                request.emit(token, score[0].cpu().numpy() if request.wants_logits else None, float(config.do_sample))
                scores, raw = (held if held is None else (*held, new) for held, new in ((scores, score), (raw, own)))
                if streamer:
                    streamer.put(chosen[0].cpu())
                node, is_done = draft.child(node, token), bool(stopping_criteria(ids, scores))
            if can_undo:
                _keep(cache, path[1:], len(draft))
            if is_done:
                break
            draft = request.draft(is_tree, (limit - ids.shape[1] - 1) * can_undo)
            logits = _forward(llm, cache, [token], draft)

    for layer in cache.layers:  # the caller may go on with this cache
        if getattr(layer, "record_past", False):
            layer.record_past = False
    if streamer:
        streamer.end()
    return GenerateDecoderOnlyOutput(sequences=ids, scores=scores, logits=raw, cache=cache) if wants_dict else ids


def _refuse_unsuited(llm: Any, ids: torch.Tensor, config: Any, inputs: dict[str, Any]) -> None:
    text, cache, positions = llm.config.get_text_config(), inputs.get("cache"), inputs.get("position_ids")
    rope = getattr(text, "rope_parameters", None) or {}
    others = sorted(name for name, value in inputs.items() if value is not None and name not in _USUAL_INPUTS)
    if len(ids) > 1 or config.get_generation_mode() not in (GenerationMode.GREEDY_SEARCH, GenerationMode.SAMPLE):
        raise _Unsuited("batches, beams or other ways of decoding")
    if others or config.prefill_chunk_size or config.token_healing:
        raise _Unsuited(f"padding, media or special handling of the prompt ({', '.join(others) or 'in the config'})")
    if cache is None or type(cache) is not DynamicCache or cache.offloading or not config.use_cache:
        raise _Unsuited("any cache but a DynamicCache")
    is_whole = getattr(config, "_mask_length", ids.shape[1]) == ids.shape[1] > cache.get_seq_length()
    if not is_whole or not (positions is None or positions.flatten().tolist() == [*range(ids.shape[1])]):
        raise _Unsuited("a prompt that is not given whole, from position 0")
    if rope.get("rope_type") in ("dynamic", "longrope") and config.max_length > rope.get(
        "original_max_position_embeddings", text.max_position_embeddings
    ):
        raise _Unsuited("rotary embeddings that change with the length")


def _forward(llm: Any, cache: Any, tokens: list[int], draft: Draft) -> torch.Tensor:
    """The logits after the last of the tokens, and after each of the draft's. A tree follows one token."""
    inputs, past, takes = {}, int(cache.get_seq_length()), _parameters(type(llm).forward)
    positions = torch.arange(len(tokens) + len(draft))
    if draft.parents != [*range(-1, len(draft) - 1)]:
        sees = torch.eye(len(draft) + 1, dtype=torch.bool).numpy()
        for row, parent in enumerate(draft.parents, 1):
            sees[row] |= sees[parent + 1]
        mask = torch.zeros(1, 1, len(sees), past + len(sees), dtype=llm.dtype, device=llm.device)
        mask[..., past:].masked_fill_(torch.from_numpy(~sees).to(llm.device), torch.finfo(llm.dtype).min)
        inputs["attention_mask"], positions = mask, torch.from_numpy(sees.sum(axis=1) - 1)
    if "position_ids" in takes:
        inputs["position_ids"] = (past + positions[None]).to(llm.device)
    if "logits_to_keep" in takes:
        inputs["logits_to_keep"] = len(draft) + 1
    ids = torch.tensor([tokens + draft.tokens], device=llm.device)
    return llm(input_ids=ids, cache=cache, use_cache=True, return_dict=True, **inputs).logits[0, -len(draft) - 1 :]


def _keep(cache: Any, path: list[int], drafted: int) -> None:
    """Of the last `drafted` tokens in the cache, keep those on a path."""
    if path != [*range(len(path))]:
        places = torch.tensor(path) - drafted
        for layer in cache.layers:
            for states in (layer.keys, layer.values) if layer.is_initialized else ():
                states[..., -drafted:, :][..., : len(path), :] = states[..., places.to(states.device), :]
    cache.crop(len(path) - drafted)


@torch.no_grad()
def _takes_trees(llm: Any) -> bool:
    """Tried out, since many models pass over a mask or positions that they cannot use."""
    text = llm.config.get_text_config()
    tree, chain = DynamicCache(config=text), DynamicCache(config=text)
    if not _is_plain(tree) or hasattr(text, "window_size") or getattr(text, "alibi", False):
        return False
    if llm.config._attn_implementation not in ("eager", "sdpa") or "position_ids" not in _parameters(type(llm).forward):
        return False
    try:
        ours, wanted = _forward(llm, tree, [4], _TRIAL), _forward(llm, chain, [4], Draft([6, 7], [-1, 0], []))
    except RuntimeError, ValueError, TypeError, IndexError:
        return False
    error, scale = (ours[2:] - wanted[1:]).abs().max(), wanted.abs().max()
    return bool(error <= scale * max(8 * torch.finfo(llm.dtype).eps, 1e-4))


def _is_plain(cache: Any) -> bool:
    """It holds every token's keys and values, and nothing else."""
    return bool(cache.layers) and all(type(layer) is DynamicLayer for layer in cache.layers)


@functools.cache
def _parameters(forward: Any) -> set[str]:
    return set(inspect.signature(forward).parameters)
