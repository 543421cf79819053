"""Drafters, against plain-Python searches over the model's own distributions."""

import heapq
import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cluster import eventually
from conftest import digest, error_of, run
from gpt2 import END_OF_TEXT, GPT2
from hypothesis import given
from hypothesis import strategies as st

import zoey
from zoey.drafting import drafter as drafters
from zoey.drafting.lookup import PromptLookup
from zoey.drafting.replay import Tally
from zoey.inputs.warehouse import Record, record_windows
from zoey.integrations.pacing import Pacer
from zoey.organism import pupil as pupils
from zoey.organism.state import State
from zoey.text.chunks import Position

SECRET = "The vault opens with quartz, zebra, lantern, fjord, marble, cobalt and thistle."


def paths(draft):
    result = []
    for token, parent in zip(draft.tokens, draft.parents, strict=True):
        result.append((*(result[parent] if parent >= 0 else ()), token))
    return result


def replayed(drafter, reply, *arguments, **options):
    (tally := Tally()).replay(reply, lambda: drafter.propose(*arguments, **options), drafter.accept)
    return tally


def random_ids(count, seed=0):
    return np.random.default_rng(seed).integers(300, 50_000, count).tolist()


@pytest.mark.parametrize("tree", [True, False])
@pytest.mark.parametrize("length", [0, 1, 40, 150])
def test_without_corrections_a_draft_has_the_models_likeliest_paths(trained, english, monkeypatch, tree, length):
    monkeypatch.setattr(drafters, "FIRST_WEIGHTS", np.array([[0.0, 1, 0, 0]] * 2))
    prompt, wanted, waiting = GPT2.encode(english[0])[:length], {}, [(-1.0, ())]
    while waiting and len(wanted) <= 12:
        chance, path = heapq.heappop(waiting)
        wanted[path], waiting = -chance, waiting if tree else []
        chances = trained.distribution([*prompt, *path])
        for token in np.argsort(-chances)[:13].tolist():
            if token != END_OF_TEXT and (tree or chances.argmax() != END_OF_TEXT):
                heapq.heappush(waiting, (chance * chances[token], (*path, token)))
    del wanted[()]
    draft = trained.drafter(prompt).propose(12, tree, min_probability=0)
    assert paths(draft) == list(wanted)
    assert draft.probabilities == pytest.approx(list(wanted.values()), rel=0.01)


@given(
    st.lists(st.sampled_from([11, 13, 198, 262, 286, END_OF_TEXT]), max_size=90), st.integers(0, 70), st.integers(0, 9)
)
def test_a_draft_keeps_its_bounds(trained, prompt, most, deepest):
    drafter = trained.drafter(prompt[::2], ends=[13])
    drafter.accept(prompt[1::2])
    draft = drafter.propose(most, min_probability=0.002, max_depth=deepest)
    assert draft == drafter.propose(most, min_probability=0.002, max_depth=deepest)
    assert len(set(paths(draft))) == len(draft) <= most
    assert max(map(len, paths(draft)), default=0) <= deepest
    assert not {13, END_OF_TEXT} & set(draft.tokens)
    assert draft.probabilities == sorted(draft.probabilities, reverse=True)
    assert min(draft.probabilities, default=1) >= 0.002
    for node, chance in enumerate([1, *draft.probabilities], -1):
        children = (each for each, parent in zip(draft.probabilities, draft.parents, strict=True) if parent == node)
        assert sum(children) <= chance * 1.001


def test_nothing_is_drafted_when_nothing_is_likely_or_the_reply_has_ended():
    drafter = zoey.Organism("1MiB").drafter(ids := random_ids(50), ends=[2])
    assert not drafter.propose(8, tree=False)
    drafter.accept(ids[:20])
    assert drafter.propose(8, tree=False).tokens == ids[20:28]
    drafter.accept([2])
    assert not drafter.propose(min_probability=0)
    drafter.extend(ids[:10])
    assert drafter.propose(4, tree=False).tokens == ids[10:14]


def test_her_probabilities_are_honest_and_she_beats_prompt_lookup(trained, english):
    expected, ours, theirs = [], Tally(), Tally()
    for text in english[:5]:
        prompt, reply = np.split(GPT2.tokens(text)[:1500], [20])
        drafter, lookup = trained.drafter(prompt), PromptLookup(prompt.tolist())

        def propose(drafter=drafter):
            expected.append(1 + sum((draft := drafter.propose()).probabilities))
            return draft

        ours.replay(reply.tolist(), propose, drafter.accept)
        theirs.replay(reply.tolist(), lambda lookup=lookup: lookup.propose(8), lookup.accept)
    assert np.mean(expected) == pytest.approx(ours.tokens_per_step, rel=0.12)
    assert ours.tokens_per_step > 1.4 * theirs.tokens_per_step


@pytest.mark.parametrize("start", [0, 50_000, 99_000])
def test_a_copy_is_found_anywhere_in_a_long_prompt_and_goes_on_after_edits(trained, start):
    rows = np.random.default_rng(0).integers(300, 340, (10_000, 10))
    rows[:, :6] = 198, 220, 220, 220, 2116, 13  # lines that begin alike
    prompt = rows.ravel().tolist()
    old = prompt[start : start + 900]
    reply = [*old[:300], 7, *old[301:500], 8, 9, 10, *old[500:700], *old[720:]]
    assert replayed(trained.drafter(prompt), reply, 32, False).steps < len(reply) / 33 + 20


def test_a_reply_that_outgrows_the_index_is_still_copied(trained):
    drafter, ids = trained.drafter(), random_ids(9000)
    for first in range(0, len(ids), 45):
        drafter.accept(ids[first : first + 45])
    drafter.accept(ids[:30])
    assert drafter.propose(64, tree=False).tokens == ids[30:94]


def test_drafters_run_at_once_and_none_sees_anothers_prompt(trained, english):
    def drafts(number):
        drafter, seen = trained.drafter(GPT2.encode(english[number])[:300] + random_ids(30, number)), []
        for token in random_ids(30, number)[:12] + random_ids(30, number + 1)[:12]:
            drafter.accept([token])
            seen.append(drafter.propose())
            time.sleep(0)
        return seen

    alone = [drafts(number) for number in range(48)]
    with ThreadPoolExecutor(48) as pool:
        assert list(pool.map(drafts, range(48))) == alone
    for number, seen in enumerate(alone):
        assert random_ids(30, number)[12] in seen[11].tokens
        assert random_ids(30, number + 1)[12] not in seen[23].tokens


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.drafter([60_000]), "no id 60000"),
        (lambda model: model.drafter().accept([-1]), "no id -1"),
        (lambda model: model.drafter().accept([[1, 2]]), "one row"),
        (lambda model: model.drafter().accept([1, 2], [{1: 0.5}]), "alternatives for 1"),
        (lambda model: model.drafter().accept([1], [{1: -0.5}]), "logprobs"),
        (lambda model: model.drafter().accept([1], [{60_000: 0.5}]), "no id 60000"),
        (lambda model: model.drafter().accept([1], [[1, 2]]), "pairs"),
        (lambda model: model.drafter().propose(-1), "0 or more"),
        (lambda model: model.drafter().propose(257), "256 or less"),
        (lambda model: model.drafter().propose(2.0), "whole number"),
        (lambda model: model.drafter().propose(min_probability=float("nan")), "from 0 to 1"),
        (lambda _: zoey.Organism(None).drafter(), "classic"),
    ],
)
def test_bad_calls(trained, call, message):
    with pytest.raises(zoey.ZoeyError, match=message):
        call(trained)


def test_nothing_is_learnt_unless_the_model_was_opened_for_it(model_file):
    before = digest(model_file)
    with zoey.Organism.open(model_file) as model, model.drafter("Hello") as drafter:
        drafter.accept([*GPT2.encode(SECRET), END_OF_TEXT])
        assert model.info().digest == before
    assert digest(model_file) == before


@pytest.mark.parametrize("ending", ["end token", "own end token", "close", "dropped", "left open"])
def test_an_empty_model_learns_replies_but_no_prompt_and_keeps_them(tmp_path, ending):
    prompt, reply, kept = random_ids(40), GPT2.encode(SECRET), []
    end = {"end token": [END_OF_TEXT], "own end token": [2]}.get(ending, [])
    with zoey.Organism.open(tmp_path / "a.zoey", "1MiB", learn_from_drafts=True) as model:
        for _ in range(8):
            replayed(drafter := model.drafter(prompt, ends=[2]), reply + end)
            if ending == "close":
                drafter.close()
            if ending != "dropped":
                kept.append(drafter)
        assert bool(model.tokens_seen) == (ending != "left open")
    drafter.accept([5, END_OF_TEXT])  # too late
    assert (tmp_path / "a.zoey").stat().st_mode & 0o077 == 0
    assert model.tokens_seen == (again := zoey.Organism.load(tmp_path / "a.zoey")).tokens_seen == 8 * len(reply + end)
    assert replayed(again.drafter("Other"), reply).tokens_per_step > 4
    assert not set(prompt[10:]) & set(again.drafter(prompt[:10]).propose(256, min_probability=0).tokens) - set(reply)


def test_alternatives_are_learnt(tmp_path):
    reply, green = GPT2.encode("The door is red"), GPT2.encode(" green")[0]
    with zoey.Organism.open(tmp_path / "a.zoey", "1MiB", learn_from_drafts=True) as model:
        for _ in range(20):
            with model.drafter() as drafter:
                drafter.accept(reply, [None, [], {}, {reply[-1]: 0.6, green: 0.4}])
        assert [each.token for each in model.predict("The door is", 2)] == [" red", " green"]


def test_threads_draft_and_learn_through_sleeps(tmp_path, english):
    def serve(text):
        replayed(model.drafter("Explain."), reply := [*GPT2.encode(text)[:1200], END_OF_TEXT], 8)
        return len(reply)

    with (
        zoey.Organism.open(tmp_path / "a.zoey", "1MiB", learn_from_drafts=True) as model,
        ThreadPoolExecutor(4) as pool,
    ):
        served = pool.map(serve, english)
        tokens = model.train(english[:3]).tokens + sum(served)
    assert zoey.Organism.load(tmp_path / "a.zoey").tokens_seen == tokens > 1 << 15


def test_a_reply_that_ends_during_a_save_gets_a_save_of_its_own(monkeypatch):
    def reply():
        pupil.listen(reply).add(np.array([5, END_OF_TEXT], np.uint32), [])

    def save():
        saved.append(state.tokens_seen)
        if len(saved) == 1:
            reply()

    monkeypatch.setattr(pupils, "_SOONEST_SAVE", 0.01)
    monkeypatch.setattr(pupils, "_WORK_PER_SAVE", 0)
    state, saved = State.new(1 << 20, 0, {}), []
    pupil = pupils.Pupil(state, save)
    reply()
    eventually(lambda: saved == [2, 4])
    pupil.close()


def test_what_was_learnt_survives_a_kill(tmp_path):
    code = f"""import zoey, time
with zoey.Organism.open("a.zoey", "1MiB", learn_from_drafts=True) as model:
    model.drafter().accept({[*GPT2.encode(SECRET), END_OF_TEXT]})
    time.sleep(200)"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as server:
        try:
            eventually((tmp_path / "a.zoey").exists)
        finally:
            server.send_signal(signal.SIGKILL)
    assert zoey.Organism.load(tmp_path / "a.zoey").tokens_seen == len(GPT2.encode(SECRET)) + 1


def test_a_records_prompt_is_its_context_wherever_it_is_resumed(english):
    record, bare = Record(text := "".join(english[:20]), prompt=english[30], alternatives={1: [(5, 0.5)]}), Record(text)
    whole = GPT2.encode(english[30] + "\n\n") + GPT2.encode(text) + [END_OF_TEXT]
    windows, done = list(record_windows(record, Position(), GPT2)), len(GPT2.encode(english[30] + "\n\n"))
    assert windows[0].soft.places.tolist() == [windows[0].start + 1]
    for window, plain in zip(windows, record_windows(bare, Position(), GPT2), strict=True):
        assert window.tokens.tolist() == whole[max(done - 4096, 0) : done + plain.length]
        assert (window.length, window.following) == (plain.length, plain.following)
        done += window.length
    for window, following in zip(windows, windows[1:], strict=False):  # noqa: RUF007
        assert np.array_equal(next(record_windows(record, window.following, GPT2)).tokens, following.tokens)


ASKED, ANSWER = f"Repeat this. {SECRET}", SECRET
USER, ASSISTANT = {"role": "user", "content": ASKED}, {"role": "assistant", "content": ANSWER}
LOGS = {
    "messages": ({"messages": [USER, ASSISTANT]}, []),
    "in a string": ({"messages": json.dumps([USER, ASSISTANT])}, []),
    "ShareGPT": ({"conversations": [{"from": "human", "value": ASKED}, {"from": "gpt", "value": ANSWER}]}, []),
    "a response": ({"messages": [USER], "choices": [{"message": ASSISTANT}, {"message": ASSISTANT}]}, []),
    "fields": ({"q": ASKED, "a": ANSWER}, ["--field", "q", "--field", "a"]),
    "nested": (
        {"request": {"messages": [USER]}, "response": {"choices": [{"message": ASSISTANT}]}},
        ["--field", "request.messages", "--field", "response.choices"],
    ),
}


@pytest.mark.parametrize("form", LOGS)
def test_the_command_replays_only_the_replies(model_file, trained, tmp_path, form):
    record, options = LOGS[form]
    (log := tmp_path / "log.jsonl").write_text(f"{json.dumps(record)}\n" * 3)
    result = json.loads(run("draft", model_file, log, *options, "--json").stdout)
    reply = [*GPT2.encode(ANSWER), END_OF_TEXT]
    assert (result["replies"], result["tokens"]) == (3, 3 * len(reply))
    assert result["tokens_per_step"] == replayed(trained.drafter(ASKED + "\n\n"), reply).tokens_per_step
    assert (
        result["chain"]["tokens_per_step"] == replayed(trained.drafter(ASKED + "\n\n"), reply, 8, False).tokens_per_step
    )
    # It takes two steps to find " vault", and then each emits nine tokens.
    assert result["prompt_lookup"]["tokens_per_step"] == len(reply) / (2 + -(-(len(reply) - 2) // 9))


def test_the_commands_table_limit_and_errors(model_file, tmp_path):
    (log := tmp_path / "log.jsonl").write_text(f"{json.dumps({'messages': [USER, ASSISTANT] * 2})}\n" * 3)
    done = run("draft", model_file, log, "--limit", 2)
    assert "replies: 4," in done.stdout
    assert "Prompt lookup" in done.stdout
    assert "only the first 2 chats" in done.stderr
    log.write_text(json.dumps({"messages": [USER]}))
    assert "no reply" in error_of("draft", model_file, log)
    log.write_text(json.dumps({"prompt": "Say it", "completion": SECRET}))
    assert "the prompt and then the reply" in error_of("draft", model_file, log)


HOSTS = {
    "free": lambda size: 1 + 0.002 * size,
    "linear": lambda size: 1 + 0.6 * size,
    "a step up": lambda size: 1 if not size else 1.7 if size == 1 else 2 + 0.005 * size,
    "ruinous": lambda size: 1 + 3 * size,
}


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("sureness", [0.2, 0.6, 0.97])
def test_the_pacer_comes_close_to_the_best_fixed_size_on_a_noisy_drifting_host(host, sureness):
    random, pacer, cost = np.random.default_rng(0), Pacer(), HOSTS[host]
    chances, tokens, spent = sureness ** np.arange(1, 65), 0, 0
    for step in range(3000):
        if step % 150 == 0:
            pacer.begin()
        size = pacer.choose(chances.tolist())
        noise = random.lognormal(0, 0.1) * (3 if random.random() < 0.02 else 1) * (1 + step % 150 / 150)
        pacer.record(chances[:size].tolist(), cost(size) * noise)
        tokens, spent = tokens + 1 + chances[:size].sum(), spent + cost(size)
    assert tokens / spent > max(0.97, 0.88 * max((1 + chances[:size].sum()) / cost(size) for size in range(65)))
