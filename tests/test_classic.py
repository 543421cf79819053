"""The classic organism's step, swarm and readout."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gpt2 import END_OF_TEXT, GPT2, encode
from reference import classic as reference

import zoey
from zoey import Organism, vsa
from zoey.classic import cascade
from zoey.config import Gates, Mutation
from zoey.memory import CpuCleanup, DenseMap
from zoey.organism.step import Learner
from zoey.swarm import ProgramError
from zoey.swarm.scoring import Scores, gate, soft_target
from zoey.text.chunks import Chunk, Position
from zoey.text.continuation import Continuation
from zoey.text.windows import Alternative, windows


def steps(model, documents, **options):
    reports = []
    model.train(documents, on_step=reports.append, **options)
    return reports


def short_windows(english, count):
    return list(windows([Chunk(Position(), encode("".join(english[:30]))[: 32 * count])], END_OF_TEXT, 32))


def test_a_step_equals_the_specifications_loop(english):
    model, (_, window, *_) = Organism(None), windows([Chunk(Position(), encode(english[1])[:1000])], END_OF_TEXT, 300)
    model.train(english[2:4])
    classic, before, burst = model.classic, window.tokens.tolist(), window.burst.tolist()
    classic.swarm.replace(9, "out = copy(tgt)")
    acc, swarm_hv = classic.map.acc.copy(), classic.swarm_hv
    report = classic.learn(window, 10_000, CpuCleanup(), blind=True)

    soft = reference.bundle([reference.vector(token) for token in burst], [4, 3, 2, 1])
    residual = reference.residual(acc, before)
    np.testing.assert_array_equal(
        classic.map.acc, reference.write_edge(reference.ingest(acc, before, 300), before, soft)
    )
    folded = reference.fold(before, 10_000 - len(before))
    context = reference.bundle([reference.sti_fold(folded, swarm_hv), folded])

    def judged(target):
        outputs = classic.swarm.run(context, target)
        masses = np.exp(reference.dots(outputs) / 20)
        masses /= masses.sum(1, keepdims=True)
        hit, wrong = masses[:, list(set(burst))].sum(1), np.delete(masses, burst, 1)
        rank = 1 + (wrong >= masses[:, burst].max(1, keepdims=True)).sum(1)
        score = 10 * (outputs == soft).mean(1) + 5 * hit - 5 * wrong.max(1)
        return outputs, score, (hit >= 0.0005) & (wrong.max(1) <= 0.012) & (rank <= 96) & (score >= score.max() - 1)

    outputs, scores, clean = judged(soft)
    np.testing.assert_allclose(report.scores, scores)
    np.testing.assert_allclose(report.blind_scores, judged(residual)[1])
    assert (report.mem, report.best) == ("out", pytest.approx(scores.max()))
    np.testing.assert_array_equal(classic.swarm_hv, reference.sti_fold(swarm_hv, outputs[(scores * clean).argmax()]))
    dots = reference.dots(residual)
    assert report.map_dot == dots[burst[0]]
    assert report.ppl == pytest.approx(np.exp(dots / 20).sum() / np.exp(report.map_dot / 20))


def test_without_a_clean_retrieval_the_target_is_folded(english):
    model, (window, _) = Organism(None, config={"swarm.dsl": 0, "swarm.brainfuck": 0}), short_windows(english, 2)
    assert model.classic.learn(window, 32, CpuCleanup()).mem == "tgt"
    np.testing.assert_array_equal(model.classic.swarm_hv, soft_target(window.burst))


@pytest.mark.parametrize(
    ("changed", "accepted"),
    [
        ({}, 1),
        ({"hit_mass": 0.00049}, None),
        ({"wrong_pressure": 0.0121}, None),
        ({"rank": 97}, None),
        ({"total": 8.9}, None),
    ],
)
def test_each_gate_holds_alone(changed, accepted):
    best_but_unclean = Scores(10.0, 0.9, 0.05, 1)
    on_the_edge = Scores(9.0, 0.0005, 0.012, 96)._replace(**changed)
    assert gate(Scores(*map(np.array, zip(best_but_unclean, on_the_edge, strict=True))), Gates()) == accepted


def test_a_teachers_alternatives_share_the_soft_target_and_force_a_step(english):
    burst = np.uint32([10, 11, 12, 13])
    target = soft_target(burst, [Alternative(0, 10, 0.25), Alternative(0, 20, 0.75)])
    np.testing.assert_array_equal(target, reference.bundle(vsa.encode_token([20, 10, 11, 12, 13]), [3, 1, 3, 2, 1]))
    model, (first, second, third) = Organism("256KiB"), short_windows(english, 3)
    with Learner(model._state, threads=2) as learner:
        for window in (first, second, third._replace(alternatives=(Alternative(0, 20, 0.5),))):
            learner.learn(window)
    assert [report.tokens_seen for report in learner.reports()] == [32, 96]


def test_mutation_raises_the_score_above_a_frozen_swarms(english):
    def run(weak):
        classic = Organism(None, config={"mutation.window": 5, "mutation.weak": weak}).classic
        reports = [classic.learn(window, 32, CpuCleanup()) for window in short_windows(english, 150)]
        assert classic.best_score == max(report.best for report in reports)
        return reports, np.mean([report.scores for report in reports[-20:]])

    (evolving, evolved), (frozen, unchanged) = run(0.5), run(0)
    assert evolved > unchanged + 2
    assert not any(report.mutations for report in frozen)
    assert [report.step for report in evolving if report.mutations] == list(range(5, 151, 5))


def test_only_the_weak_of_each_kind_mutate_after_100_steps():
    swarm = Organism(None).classic.swarm
    assert swarm.kinds == ["malbolge"] * 2 + ["brainfuck"] * 3 + ["dsl"] * 27
    before = swarm.agents()
    assert not any(swarm.judge(np.arange(32.0), Mutation(), [0, step]) for step in range(99))
    changes = swarm.judge(np.arange(32.0), Mutation(), [0, 99])
    assert {each.agent for each in changes} == {2, *range(5, 18)}
    assert all(each.parent in (3, 4, *range(18, 32)) for each in changes)
    for index in (0, 1, 3, 4, *range(18, 32)):
        assert (swarm.agents()[index].program, swarm.scores[index]) == (before[index].program, index)
    with pytest.raises(ProgramError, match="protected"):
        swarm.replace(1, "anything")


def test_eval_best_acc_is_the_best_rate_over_100_steps():
    classic = Organism(None, config={"swarm.dsl": 0, "swarm.brainfuck": 0}).classic
    stream = windows([Chunk(Position(), encode(" red green blue pink black" * 1500))], END_OF_TEXT, 64)
    reports = [classic.learn(next(stream), 64, CpuCleanup()) for _ in range(99)]
    assert classic.eval_best_acc == 0
    reports.append(classic.learn(next(stream), 64, CpuCleanup()))
    assert classic.eval_best_acc == reports[-1].map_percent / 100 > 0.1


def test_a_zoey_model_carries_the_same_organism(english):
    alone, aboard, rarely = Organism(None), Organism("256KiB"), Organism("256KiB")
    expected = steps(alone, english[:26], threads=2)
    assert steps(aboard, english[:26], swarm_every=1, threads=2) == expected
    assert len(expected) == -(-alone.tokens_seen // 4096) > 4
    assert [each.tokens_seen for each in steps(rarely, english[:26], swarm_every=3)] == [
        each.tokens_seen for each in expected[::3]
    ]
    assert rarely.predict("The") == aboard.predict("The")


def learn_and_digest(documents):
    model = Organism(None)
    model.train(documents, threads=2)
    return model.info().digest


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_parallel_kernels_survive_threads_and_forks(english):
    expected = learn_and_digest(english[:8])
    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(learn_and_digest, [english[:8]] * 3)) == {expected}
    with multiprocessing.get_context("fork").Pool(1) as processes:
        assert processes.apply_async(learn_and_digest, [english[:8]]).get(200) == expected


def test_a_phrase_repeated_in_the_window_is_completed(english):
    model = Organism(None)
    model.train(english[:10])
    random, completed = np.random.default_rng(0), 0
    words = sorted({f" {word}" for word in english[1].split() if word.isalpha() and len(encode(f" {word}")) == 1})
    for _ in range(30):
        phrase = random.choice(words, 7, replace=False).tolist()
        completion = model.generate(english[3][:200] + "".join(phrase * 4 + phrase[:2]), max_tokens=3)
        completed += completion.text == "".join(phrase[2:5])
    assert completed >= 18  # for one token in ten, a head that comes before the probe is sharp by chance


A, B, C, JUNK, NEWLINE = *encode(" red green blue").tolist(), 188, 198


@pytest.mark.parametrize(
    ("ids", "dots", "history", "expected"),
    [
        ([A, B], [70, 50], [A], (A, True)),
        ([A, B], [69, 10], [], (A, False)),
        ([A, B], [90, 71], [], (A, False)),
        ([JUNK, B], [300, 50], [], (B, False)),
        ([50260, JUNK], [300, 50], [], (None, False)),
        ([A, B], [90, 80], [A], (B, False)),
        ([A, B], [69, 0], [C, C, C, A, C, C, C], (B, False)),
    ],
)
def test_pick_token(ids, dots, history, expected):
    assert cascade.pick_token(np.array(ids), np.array(dots), Continuation(GPT2, np.uint32(history))) == expected


class Scripted(DenseMap):
    """Each head is sharp on the next of its tokens, and flat when it has none."""

    def __init__(self, **tokens):
        super().__init__()
        self.tokens = tokens

    def recall(self, head, history):
        script = self.tokens.get(head, [])
        return vsa.encode_token([script[len(history)]]) if len(history) < len(script) else vsa.encode_role([99])

    def residual(self, history):
        return self.recall("residual", history)


def complete(memory, swarm_says=(), max_tokens=20):
    tries = []

    def last_try(history, _):
        tries.append(len(history))
        return np.concatenate([vsa.encode_role([99]), vsa.encode_token(list(swarm_says))])

    completion = cascade.complete(memory, last_try, CpuCleanup(), Continuation(GPT2, encode("")), max_tokens)
    return completion.text, completion.stop_reason, tries


def test_the_first_sharp_head_wins():
    order = ["residual", "k3", "skip4", "k2", "skip8", "k1", "surface"]
    for first in range(len(order)):
        memory = Scripted(**{head: [A if head == order[first] else B] for head in order[first:]}, skip16=[C])
        assert complete(memory, max_tokens=1) == (" red", "length", [])


def test_stop_rules():
    assert complete(Scripted(k1=[A, B, A, B, A])) == (" red green red", "cycle", [])
    assert complete(Scripted(k1=[A, B, C, A, B, C])) == (" red green blue red green", "cycle", [])
    assert complete(Scripted(k1=[A, NEWLINE, NEWLINE, B])) == (" red", "blank_line", [])
    assert complete(Scripted(k1=[A, 50256, B])) == (" red", "end_of_text", [])
    assert complete(Scripted(k1=[A, B])) == (" red green", "flat", [2])
    assert complete(Scripted(k1=[A, B]), swarm_says=[C]) == (" red green blue", "flat", [2])
    assert complete(Scripted())[1:] == ("flat", [2])


def test_the_classic_organism_never_samples():
    with pytest.raises(zoey.OptionError, match="never samples"):
        Organism(None).generate("a", temperature=1)
