"""Completions and scores token by token, as gRPC messages."""

import math
from collections.abc import Callable

from zoey import defaults
from zoey.arrays import F64
from zoey.errors import OptionError
from zoey.organism.model import Organism
from zoey.organism.prediction import Prediction, likeliest_of
from zoey.v1 import control_pb2 as pb
from zoey.wire.calls import Call, bounded, optional

MOST_TOKENS = 1024
MOST_LOGPROBS = 20
MOST_STOPS, LONGEST_STOP = 16, 1000


def generate(
    model: Organism, request: pb.GenerateRequest, call: Call, send: Callable[[pb.GenerateResponse], object]
) -> None:
    """A token is sent once all of its characters have been, so none is that a stop has cut off."""
    most, top = (
        bounded(request, "max_tokens", defaults.MAX_TOKENS, 1, MOST_TOKENS),
        bounded(request, "logprobs", 0, 0, MOST_LOGPROBS),
    )
    if len(request.stop) > MOST_STOPS or any(len(stop) > LONGEST_STOP for stop in request.stop):
        raise OptionError(f"stop may have {MOST_STOPS} texts of {LONGEST_STOP:,} characters")
    waiting, spelt, taken = list[tuple[int, pb.Token]](), "", 0  # each token with the characters before it

    def on_token(token: int, distribution: F64, start: int) -> None:
        nonlocal taken
        call.check()
        taken += 1
        if request.HasField("logprobs"):
            others = listed(likeliest_of(distribution, top, model.tokenizer))
            waiting.append((start, pb.Token(logprob=math.log(distribution[token]), likeliest=others)))

    def on_text(text: str) -> None:
        nonlocal spelt
        spelt += text
        send(pb.GenerateResponse(text=text, tokens=whole_tokens(False), tokens_seen=model.tokens_seen))

    def whole_tokens(is_last: bool) -> list[pb.Token]:
        tokens, told = [], len(spelt)
        while waiting and waiting[0][0] < told and (is_last or (waiting[1:] and waiting[1][0] <= told)):
            start, token = waiting.pop(0)
            token.text = spelt[start : waiting[0][0] if waiting else None]
            tokens.append(token)
        return tokens

    done = model.generate(
        request.text,
        max_tokens=most,
        temperature=request.temperature,
        seed=optional(request, "seed"),
        top_p=request.top_p if request.HasField("top_p") else 1,
        stop=request.stop,
        on_text=on_text,
        on_token=on_token,
    )
    send(
        pb.GenerateResponse(
            stop_reason=done.stop_reason,
            tokens=whole_tokens(True),
            tokens_seen=model.tokens_seen,
            prompt_tokens=len(model.tokenizer.tokens(request.text)),
            completion_tokens=taken,
        )
    )


def scored(model: Organism, request: pb.ScoreRequest, call: Call) -> list[pb.Token]:
    top, context = bounded(request, "logprobs", 0, 0, MOST_LOGPROBS), model.context(probe=request.probe)
    tokens = []
    for each in model.explain(request.text, probe=request.probe):
        tokens.append(pb.Token(text=each.text, logprob=math.log(each.probability)))
        if top:
            call.check()
            tokens[-1].likeliest.extend(listed(likeliest_of(context.distribution(), top, model.tokenizer)))
            context = context.step(each.id)
    return tokens


def listed(predictions: list[Prediction]) -> list[pb.Prediction]:
    return [pb.Prediction(id=each.id, token=each.token, probability=each.probability) for each in predictions]
