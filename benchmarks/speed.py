"""Learning, scoring and predicting at the default size, beside KenLM's best model of that size."""

import json
import statistics
import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import gigatoken
import kenlm
import kenlm_tools
import numpy as np
from measure import ZOEY, arguments, ids_of, part, print_table, run, side_by_side, texts_of

import zoey
from zoey.defaults import SIZE
from zoey.text.builtin import GPT2, RANKS

PROMPTS, PEER_PROMPTS, PROMPT_TOKENS, TOP = 2000, 10, 8, 5
ROUNDS, SENTENCE_TOKENS = 7, 30


class Contest:
    """Each method gives the seconds that Zoey took and those that KenLM took, for the same work."""

    def __init__(self, corpus: Path, scratch: Path) -> None:
        self.train, self.valid = ids_of(part(corpus, "train")), ids_of(part(corpus, "valid"))
        trials = kenlm_tools.trials(self.train, self.valid)
        self.setting = (kenlm_tools.best(trials, SIZE) or min(trials, key=lambda each: each.size)).setting
        self.scratch, self.ours, self.trie = scratch, scratch / "model.zoey", scratch / "model.trie"
        self.texts = list(texts_of(part(corpus, "train")))

    def learn_ids(self) -> list[float]:
        def learn() -> None:
            self.ours.unlink(missing_ok=True)
            with zoey.Organism.open(self.ours) as model:
                model.train([self.train])

        kenlm_tools.write_ids(self.train, ids := self.scratch / "ids")
        return side_by_side(learn, lambda: kenlm_tools.build(ids, self.setting, self.trie))

    def learn_text(self) -> list[float]:
        def ours() -> None:
            self.ours.unlink()
            run(*ZOEY, "train", text, "-o", self.ours)

        def theirs() -> None:
            run(*kenlm_tools.pipeline("ids", text, ids))
            kenlm_tools.build(ids, self.setting, self.trie)

        text, ids = self._records(self.texts), self.scratch / "ids"
        return side_by_side(ours, theirs, rounds=3)

    def score_ids(self, probe: bool, table: bool) -> list[float]:
        model, peer = zoey.Organism.load(self.ours), kenlm_tools.probing(self.trie) if table else self.trie
        rounds = [
            (
                *side_by_side(lambda: model.eval([self.valid], probe=probe, threads=1), rounds=1),
                kenlm_tools.query_seconds(peer, self.valid),
            )
            for _ in range(ROUNDS)
        ]
        return [statistics.median(each) for each in zip(*rounds, strict=True)]

    def score_sentence(self) -> list[float]:
        def theirs(text: str) -> float:
            ids = encode(text).tolist()
            return 10 ** (-peer.score(" ".join([names[token] for token in ids])) / (len(ids) + 1))

        model, peer, names = zoey.Organism.load(self.ours), kenlm.Model(str(self.trie)), [*map(str, range(GPT2.size))]
        encode, texts = gigatoken.Tokenizer.from_tiktoken(RANKS, "gpt2").encode, self._pieces(SENTENCE_TOKENS)
        jobs = lambda: deque((model.score([text]) for text in texts), 1), lambda: deque(map(theirs, texts), 1)
        return [each / PROMPTS for each in side_by_side(*jobs)]

    def predict(self) -> list[float]:
        def loop(prompt: str) -> object:
            state, after = kenlm.State(), kenlm.State()
            peer.BeginSentenceWrite(state)
            for token in GPT2.encode(prompt):
                score(state, names[token], after)
                state, after = after, state
            return np.argpartition([score(state, name, after) for name in names], -TOP)[-TOP:]

        model, peer = zoey.Organism.load(self.ours), kenlm.Model(str(self.trie))
        names, score = [str(token) for token in range(GPT2.size)], peer.BaseScore
        prompts = self._pieces(PROMPT_TOKENS)
        ours, theirs = side_by_side(
            lambda: deque((model.predict(prompt, TOP) for prompt in prompts), 1),
            lambda: deque(map(loop, prompts[:: PROMPTS // PEER_PROMPTS]), 1),
        )
        return [ours / PROMPTS, theirs / PEER_PROMPTS]

    def _pieces(self, tokens: int) -> list[str]:
        starts = np.linspace(0, len(self.valid) - tokens, PROMPTS, dtype=int)
        return [GPT2.decode(self.valid[start : start + tokens]) for start in starts]

    def _records(self, texts: list[str]) -> Path:
        (path := self.scratch / "text.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        return path


def cells(contest: Contest) -> Iterator[tuple[str, str]]:
    def rates(tokens: int, seconds: list[float]) -> str:
        return f"{tokens / seconds[0] / 1e6:.2f} / {tokens / seconds[1] / 1e6:.2f} = **{seconds[1] / seconds[0]:.2f}**"

    learnt, scored = len(contest.train), len(contest.valid)
    yield "Train / held-out tokens", f"{learnt:,} / {scored:,}"
    yield "Learn from ids", rates(learnt, contest.learn_ids())
    yield "`zoey train` from text", rates(learnt, contest.learn_text())
    yield "Score ids, no probe; KenLM's trie", rates(scored, contest.score_ids(probe=False, table=False))
    yield "Score ids, no probe; KenLM's probing table", rates(scored, contest.score_ids(probe=False, table=True))
    yield "Score ids, with the probe; KenLM's trie", rates(scored, contest.score_ids(probe=True, table=False))
    ours, theirs = contest.score_sentence()
    yield "Score one short text", f"{ours * 1e6:.1f} µs / {theirs * 1e6:.1f} µs = **{theirs / ours:.2f}**"
    ours, theirs = contest.predict()
    yield "Top 5 next tokens", f"{ours * 1e6:.1f} µs / {theirs * 1e3:.1f} ms = **{theirs / ours:,.0f}**"


def main() -> None:
    corpora, columns = arguments(__doc__).parse_args().corpora, []
    for corpus in corpora:
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(dict(cells(Contest(corpus, Path(scratch)))))
    print_table(
        ["Work", *(each.name for each in corpora)], [[work, *(each[work] for each in columns)] for work in columns[0]]
    )


if __name__ == "__main__":
    main()
