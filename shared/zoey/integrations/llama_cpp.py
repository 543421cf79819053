"""Speculative decoding in llama-cpp-python, which takes chains."""

import contextlib
import ctypes
import functools
import inspect
from collections.abc import Generator, Sequence
from typing import Any

import llama_cpp
import numpy as np
from llama_cpp.llama_speculative import LlamaDraftModel
from numpy.typing import NDArray

from zoey.errors import OptionError
from zoey.integrations.speculation import Model, Request, Speculation

_LONGEST_TOKEN = 1024  # bytes


def speculate(llm: Any, model: Model) -> Speculation:
    """Make Zoey the `draft_model` of a `Llama`, which need not have `logits_all`."""
    if llm.draft_model is not None:
        raise OptionError("this Llama already has a draft_model; remove that first")
    if llama_cpp.llama_model_is_recurrent(llm.model) or llama_cpp.llama_model_is_hybrid(llm.model):
        raise OptionError("llama-cpp-python cannot take a wrong draft back from a recurrent model; leave Zoey out")
    vocabulary, buffer = llama_cpp.llama_model_get_vocab(llm.model), ctypes.create_string_buffer(_LONGEST_TOKEN)
    ids = range(llm.n_vocab())
    token_bytes = [
        buffer[: llama_cpp.llama_token_to_piece(vocabulary, each, buffer, len(buffer), 0, False)] for each in ids
    ]
    speculation = Speculation(model, llm.metadata.get("general.name") or llm.model_path, token_bytes)  # type: ignore[arg-type]
    llm.draft_model = DraftModel(
        llm, speculation, [each for each in ids if llama_cpp.llama_vocab_is_eog(vocabulary, each)]
    )
    speculation.remove = llm.draft_model.remove
    return speculation


class DraftModel(LlamaDraftModel):
    """A draft model is told neither where a prompt ends nor what was accepted, so this one watches `generate` too."""

    def __init__(self, llm: Any, speculation: Speculation, ends: list[int]) -> None:
        self._llm, self._speculation, self._ends = llm, speculation, ends
        self._request: Request | None = None
        self._steps: object = None  # of the latest request
        self._is_checking = False
        self._plain, self._set_batch = llm.generate, llm._batch.set_batch
        llm.generate = functools.update_wrapper(functools.partial(self._generate), self._plain)
        # The library's own way to get a draft's logits, `logits_all`, computes and keeps those of every prompt too.
        llm._batch.set_batch = lambda batch, n_past, logits_all: self._set_batch(
            batch, n_past, logits_all or self._is_checking
        )

    def remove(self) -> None:
        if self._llm.draft_model is self:
            self._llm.draft_model = None
            del self._llm.generate, self._llm._batch.set_batch

    def __call__(self, input_ids: NDArray[np.intc], /, **_: Any) -> NDArray[np.intc]:
        room = min(self._llm.n_ctx() - len(input_ids), self._llm.n_batch - 1)  # only one batch's logits are kept
        tokens = self._request.draft(False, room).tokens if self._request else []
        self._is_checking = bool(tokens)
        return np.array(tokens, np.intc)

    def _generate(self, tokens: Sequence[int], *arguments: Any, **options: Any) -> Generator[int, Any]:
        llm, given = self._llm, inspect.signature(self._plain).bind(tokens, *arguments, **options)
        given.apply_defaults()
        steps = self._steps = self._plain(tokens, *arguments, **options)
        # A logits processor would be shown the draft as if it had been emitted.
        if given.arguments["logits_processor"] or not given.arguments["reset"]:
            return (yield from steps)
        with Request(self._speculation, tokens, self._ends) as request:
            read, sent = len(tokens) - 1, None  # the tokens that the LLM has read, and not only checked
            try:
                while not sent:
                    read += 1
                    if (token := self._next(steps, request)) is None:
                        return None
                    request.checked()
                    logits = self._logits(read - 1 - llm.n_tokens) if request.wants_logits else None
                    request.emit(token, logits, max(given.arguments["temp"], 0))
                    sent = yield token
            finally:
                # What is left of a draft must not pass for context, unless another request has begun meanwhile.
                if self._steps is steps and llm.n_tokens > read:
                    llm.n_tokens, llm._requires_eval = read, True
        with contextlib.suppress(StopIteration):  # the caller has sent tokens of its own, which ends the drafting
            while True:
                sent = yield steps.send(sent)
        return None

    def _next(self, steps: Generator[int, Any], request: Request) -> int | None:
        """Only within this is the draft model asked on behalf of the request."""
        self._request = request
        try:
            return next(steps, None)
        finally:
            self._request, self._is_checking = None, False

    def _logits(self, row: int) -> NDArray[np.float32]:
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(self._llm.ctx, row), (self._llm.n_vocab(),))
