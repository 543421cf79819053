"""A teacher's alternatives teach the sparse map, from saved responses and from a warehouse alike."""

import json
import math

import numpy as np
import pytest
from conftest import digest, run
from gpt2 import GPT2, encode
from test_training import train

import zoey
from zoey.inputs.warehouse import Record, record_windows
from zoey.text.alignment import Logprob, Reply, aligned
from zoey.text.chunks import Position
from zoey.wire.addresses import free_ports
from zoey.wire.messages import Refused
from zoey.wire.windows import pack_window, unpack_window

OTHERS = {" red": [(" green", 0.3), (" blue", 0.1)], " value": [(" result", 0.2)]}


def response(words, others=OTHERS):
    def listed(word, chance):
        return {"token": word, "logprob": math.log(chance)}

    content = [
        listed(word, 0.5)
        | {"top_logprobs": [listed(word, 0.5), *(listed(*each) for each in others.get(word, [(" a", 0.01)]))]}
        for word in words
    ]
    return {"choices": [{"message": {"content": "".join(words)}, "logprobs": {"content": content}}]}


def words_of(text):
    return [GPT2.decode([token]) for token in encode(text.encode("ascii", "ignore").decode())]


def save(path, responses):
    path.write_text("".join(json.dumps(each) + "\n" for each in responses))
    return path


def test_she_learns_what_the_teacher_might_have_said(tmp_path):
    def sampled(colour):
        (said := response(["The", " door", " is", " red", "."]))["choices"][0]["message"]["content"] = (
            f"The door is{colour}."
        )
        said["choices"][0]["logprobs"]["content"][3] |= {"token": colour, "logprob": None}
        return said

    model, colours = zoey.Organism("1MiB"), np.random.default_rng(0).choice([" red", " green"], 1000, p=[0.6, 0.4])
    model.train(save(tmp_path / "a.jsonl", [sampled(colour) for colour in colours]))
    chances = {each.token: each.probability for each in model.predict("The door is", 3)}
    assert list(chances) == [" red", " green", " blue"]
    assert chances[" green"] / chances[" red"] == pytest.approx(0.6, abs=0.15)


def test_a_response_beside_its_request_is_read_after_it(tmp_path):
    record = response(["The", " door", " is", " red", "."]) | {"messages": [{"role": "user", "content": "Colour?"}]}
    (document,) = zoey.Files(path := save(tmp_path / "a.jsonl", [record])).all_documents()
    assert document.parts == ["Colour?\n\nThe door is red."]
    (model := zoey.Organism("1MiB")).train(save(path, [record] * 50))
    assert [each.token for each in model.predict("Colour?\n\nThe door is", 2)] == [" red", " green"]


def test_any_thread_count_stop_or_service_gives_the_same_model(tmp_path, english):
    path = save(tmp_path / "a.jsonl", [response(words_of(text)) for text in english[:30]])
    whole = train(tmp_path / "whole.zoey", path, threads=1)

    def stop(progress):
        if progress.tokens > 9000:
            raise KeyboardInterrupt

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt), zoey.Organism.open(tmp_path / "parts.zoey", "256KiB") as model:
            model.train(path, threads=3, on_progress=stop, swarm_every=64)
    assert train(tmp_path / "parts.zoey", path).tokens_seen == whole.tokens > 30_000
    run("up", path, "--dir", tmp_path / "run", "--size", "256KiB", "--until-done", "--port", free_ports(4))
    assert digest(tmp_path / "whole.zoey") == digest(tmp_path / "parts.zoey") == digest(tmp_path / "run")


def test_a_reply_that_is_added_to_a_file_teaches_too(tmp_path):
    first, later = response(words_of("Nothing much.")), response(words_of("The door is red today."))
    train(model := tmp_path / "a.zoey", save(tmp_path / "a.jsonl", [first]))
    train(model, save(tmp_path / "a.jsonl", [first, *[later] * 50]))
    assert " green" in [each.token for each in zoey.Organism.load(model).predict("The door is", 3)]


def test_with_the_teachers_own_tokenizer_no_alternative_is_lost():
    def spelt(data, *others):
        return Logprob("\ufffd", -1, list(data), [Logprob("\ufffd", -1, list(each)) for each in (data, *others)])

    # The first word is not in its usual tokens, and the last character is in two.
    words = [b" wal", b"king", b" on", b" the", b" ice", b" in", b" the", b" cold", b" \xe2\x80", b"\x9c"]
    reply = Reply.of([(b"".join(words).decode(), [spelt(word, b" w", b"\xe2\x80") for word in words])])
    ids, alternatives = aligned(reply, GPT2.tokens(reply), GPT2)
    assert [GPT2.token_bytes[token] for token in ids] == words
    assert [[GPT2.token_bytes[token] for token, _ in alternatives[place]] for place in range(10)] == [
        [word, b" w", b"\xe2\x80"] for word in words
    ]
    (window,) = record_windows(Record(str(reply), alternatives=alternatives, ids=ids.tolist()), Position(), GPT2)
    assert (window.tokens[:-1].tolist(), len(window.soft.places)) == (ids.tolist(), 30)


def test_a_warehouses_windows_bring_every_alternative_over_the_wire(english):
    count = len(encode(text := "".join(english[:45])))
    record = Record(text, alternatives={index: [(index % 50000, 0.5)] for index in range(count)})
    windows = [unpack_window(pack_window(each), GPT2) for each in record_windows(record, Position(), GPT2)]
    assert np.concatenate([each.soft.tokens for each in windows]).tolist() == [index % 50000 for index in range(count)]
    assert windows[2].soft.places.tolist() == [*range(windows[2].start, len(windows[2].tokens))]
    resumed = next(record_windows(record, windows[-3].following, GPT2))
    assert resumed.soft.tokens.tolist() == windows[-2].soft.tokens.tolist()
    soft = windows[1].soft
    for forged in (
        {"places": soft.places + 1},
        {"tokens": soft.tokens + 50257},
        {"probabilities": soft.probabilities * np.nan},
    ):
        with pytest.raises(Refused, match="soft targets"):
            unpack_window(pack_window(windows[1]._replace(soft=soft._replace(**forged))), GPT2)


def test_logprobs_of_another_shape_make_a_bad_record(tmp_path):
    (broken := response(["a"]))["choices"][0]["logprobs"]["content"][0]["logprob"] = "low"
    with pytest.raises(zoey.InputError, match=r"a\.jsonl:1: its logprobs"):
        zoey.Organism("256KiB").train(save(tmp_path / "a.jsonl", [broken]))
