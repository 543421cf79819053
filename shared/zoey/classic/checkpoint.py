"""The classic organism as JSON: the specification's keys, then what exact resuming needs."""

from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from zoey.classic.organism import ACCURACY_STEPS, Classic
from zoey.config import Config, MakeUp
from zoey.hashes import Count
from zoey.memory.dense import CLAMP, SCHEMA, DenseMap
from zoey.swarm import Swarm
from zoey.text.codec import Tokenizer
from zoey.vsa import DIMENSIONS

_WHOLE = Meta(min_length=DIMENSIONS, max_length=DIMENSIONS)
_Accumulator = Annotated[list[Annotated[int, Meta(ge=-CLAMP, le=CLAMP)]], _WHOLE]
_PLAIN = ("step", "best_score", "eval_best_acc", "seed", "config", "edge_steps", "edge_hits")  # saved as they are
_Steps = Annotated[int, Meta(ge=0, le=ACCURACY_STEPS)]


class Checkpoint(Struct, kw_only=True):
    step: Count
    tokens_seen: Count
    best_score: float = 0.0
    eval_best_acc: float = 0.0
    swarm_hv: Annotated[list[Annotated[int, Meta(ge=0, le=2)]], _WHOLE]
    map_acc: Any = None  # another schema's may have any form
    map_ver: int = 0
    bf_programs: list[str]
    dsl_programs: list[str]

    seed: Count = 0
    config: Config = Config()
    scores: list[float | None] = []
    judged: Count = 0
    edge_steps: _Steps = 0
    edge_hits: _Steps = 0


def saved(classic: Classic, tokens_seen: int) -> Checkpoint:
    return Checkpoint(
        **{name: getattr(classic, name) for name in _PLAIN},
        tokens_seen=tokens_seen,
        swarm_hv=classic.swarm_hv.tolist(),
        map_acc=classic.map.acc.tolist(),
        map_ver=SCHEMA,
        bf_programs=classic.swarm.programs("brainfuck"),
        dsl_programs=classic.swarm.programs("dsl"),
        scores=classic.swarm.scores,
        judged=classic.swarm.judged,
    )


def restored(record: Checkpoint, tokenizer: Tokenizer) -> Classic:
    """A map of another schema starts clean. Everything else resumes."""
    config = record.config
    if MakeUp(len(record.bf_programs), len(record.dsl_programs)) != config.swarm:
        raise ValueError(f"it needs {config.swarm.brainfuck} bf_programs and {config.swarm.dsl} dsl_programs")
    try:
        acc = msgspec.convert(record.map_acc, _Accumulator) if record.map_ver == SCHEMA else 0
    except msgspec.ValidationError as error:
        raise ValueError(f"map_acc: {error}") from None
    swarm = Swarm(record.bf_programs, record.dsl_programs, record.scores, record.judged)
    swarm_hv, plain = np.array(record.swarm_hv, np.uint8), {name: getattr(record, name) for name in _PLAIN}
    return Classic(map=DenseMap(config.heads, acc, tokenizer), swarm=swarm, swarm_hv=swarm_hv, **plain)
