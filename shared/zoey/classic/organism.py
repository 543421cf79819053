"""The classic organism's state, and its training step."""

from dataclasses import dataclass, field

import numpy as np

from zoey.arrays import Tokens, Trits
from zoey.classic import cascade
from zoey.config import Config
from zoey.memory import Cleanup, DenseMap, Recall, blend_ctx, fold_tokens_at
from zoey.memory.cleanup import BOLTZMANN, partition
from zoey.swarm import Mutated, Swarm
from zoey.swarm.scoring import gate, score_outputs, soft_target
from zoey.text.codec import Tokenizer
from zoey.text.continuation import Completion, Continuation
from zoey.text.windows import WINDOW, Window
from zoey.vsa import DIMENSIONS, pack, sti_fold
from zoey.vsa.algebra import NEUTRAL

ACCURACY_STEPS = 100


@dataclass(frozen=True)
class StepReport:
    """A step's live figures. The map's are read at the window's edge, before the window is written."""

    step: int
    tokens_seen: int
    map_percent: float  # map%: how often the residual's best token was right, in this run of 100 steps
    map_dot: int  # the residual's dot with the true next token
    map_sharp: bool  # the residual's best token stands out, right or not
    ppl: float  # 1 / the true token's probability
    mem: str  # what was folded into swarm_hv: an agent's output ("out") or the target ("tgt")
    best: float
    ever: float
    scores: list[float]  # by agent
    blind_scores: list[float] | None  # with the residual in the target's place, if asked for
    mutations: list[Mutated]


@dataclass
class Classic:
    config: Config
    seed: int
    map: DenseMap
    swarm: Swarm
    swarm_hv: Trits = field(default_factory=lambda: np.full(DIMENSIONS, NEUTRAL, np.uint8))
    step: int = 0
    best_score: float = 0.0
    eval_best_acc: float = 0.0
    edge_steps: int = 0
    edge_hits: int = 0

    @classmethod
    def new(cls, config: Config, seed: int, tokenizer: Tokenizer) -> Classic:
        swarm = Swarm.spawn(config.swarm, np.random.default_rng([seed, 0]))
        return cls(config, seed, DenseMap(config.heads, tokenizer=tokenizer), swarm)

    def learn(
        self, window: Window, tokens_seen: int, cleanup: Cleanup, threads: int = 1, blind: bool = False
    ) -> StepReport:
        """One step of the specification's loop. `tokens_seen` includes the window."""
        self.step += 1
        before, wanted = window.tokens[: window.edge], np.unique(window.burst)
        target = soft_target(window.burst, window.alternatives)

        residual = self.map.residual(before)
        self.map.ingest(window.tokens, window.start)
        self.map.write_edge(before, target)

        context = self.context(before, tokens_seen - (len(window.tokens) - window.edge))
        outputs = self.swarm.run(context, target, threads)
        if blind:
            outputs = np.concatenate([outputs, self.swarm.run(context, residual[0], threads)])

        queries = np.concatenate([outputs, residual])
        recall = cleanup(pack(queries), tokens=wanted, histogram=True)
        scores, agents = score_outputs(queries, target, wanted, recall), len(self.swarm.kinds)
        accepted = gate(scores.first(agents), self.config.gates)
        self.swarm_hv = sti_fold(self.swarm_hv, target if accepted is None else outputs[accepted])
        mutations = self.swarm.judge(scores.total[:agents], self.config.mutation, [self.seed, self.step])

        best = float(scores.total[:agents].max())
        self.best_score = max(self.best_score, best)
        map_percent, map_dot, ppl = self._edge_figures(recall, wanted, window.burst[0])
        return StepReport(
            *(self.step, tokens_seen, map_percent, map_dot, cascade.is_sharp(recall.dots[-1]), ppl),
            mem="tgt" if accepted is None else "out",
            best=best,
            ever=self.best_score,
            scores=scores.total[:agents].tolist(),
            blind_scores=scores.total[agents:-1].tolist() if blind else None,
            mutations=mutations,
        )

    def generate(self, continuation: Continuation, tokens_seen: int, cleanup: Cleanup, max_tokens: int) -> Completion:
        """Continue a prompt, as though it came next in the stream."""

        def last_try(history: Tokens, residual: Trits) -> Trits:
            return self.swarm.run(self.context(history, tokens_seen + len(history)), residual)

        return cascade.complete(self.map, last_try, cleanup, continuation, max_tokens)

    def context(self, tokens: Tokens, clock: int) -> Trits:
        """What the swarm sees of the tokens that end at the stream's position `clock`."""
        tokens = tokens[-WINDOW:]
        return blend_ctx(fold_tokens_at(tokens, max(clock - len(tokens), 0), self.map.tokenizer), self.swarm_hv)

    def _edge_figures(self, recall: Recall, wanted: Tokens, true: int) -> tuple[float, int, float]:
        """map%, map_dot and ppl, from the last query. It also keeps `eval_best_acc`."""
        assert recall.histogram is not None
        self.edge_steps, self.edge_hits = self.edge_steps + 1, self.edge_hits + int(recall.ids[-1, 0] == true)
        accuracy = self.edge_hits / self.edge_steps
        if self.edge_steps >= ACCURACY_STEPS:
            self.eval_best_acc, self.edge_steps, self.edge_hits = max(self.eval_best_acc, accuracy), 0, 0
        dot = int(recall.given[-1, wanted.tolist().index(true)])
        perplexity = float(partition(recall.histogram[-1]) / BOLTZMANN[dot + DIMENSIONS])
        return 100 * accuracy, dot, perplexity
