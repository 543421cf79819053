import gzip
import json
import random

import pytest
from gpt2 import GPT2

import zoey
from zoey.inputs import warehouse
from zoey.inputs.warehouse import Reader, Record
from zoey.text.chunks import Position
from zoey_teacher.warehouse import Full, Warehouse


def noise(number):
    return Record(random.Random(number).randbytes(500).hex(), id=str(number))


def read_all(folder, first=0):
    return list(iter(Reader(folder, first).read, None))


def test_records_survive_reopening_and_are_plain_json_lines(tmp_path):
    records = [*map(noise, range(20)), Record("naïve\n\x00<|endoftext|>", repeat=3)]
    with Warehouse(tmp_path, 1 << 20, segment=2000) as store:
        live = Reader(tmp_path, 0)
        for number, record in enumerate(records):
            assert store.append(record) == (number, False)
            assert (live.read(), live.read()) == (record, None)
    with Warehouse(tmp_path, 1 << 20, segment=2000) as again:
        assert (again.label, again.end, again.size) == (store.label, 21, store.size)
        assert again.append(records[17]) == (17, True)
    assert read_all(tmp_path, 7) == records[7:]
    lines = b"".join(gzip.decompress(path.read_bytes()) for path in sorted(tmp_path.glob("*.gz"))).splitlines()
    assert [json.loads(line)["text"] for line in lines] == [record.text for record in records]


@pytest.mark.parametrize("tail", [1, 11, 300, -1, "zeros"])
def test_a_torn_last_record_is_dropped(tmp_path, tail):
    with Warehouse(tmp_path, 1 << 20) as store:
        store.append(noise(0))
    path = warehouse.segment_path(tmp_path, 0)
    path.write_bytes(path.read_bytes() + (bytes(700) if tail == "zeros" else path.read_bytes()[:tail]))
    with Warehouse(tmp_path, 1 << 20) as store:
        assert store.append(noise(1)) == (1, False)
    assert read_all(tmp_path) == [noise(0), noise(1)]


@pytest.mark.parametrize("damage", ["flipped", "missing", "cut"])
def test_damage_is_never_taken_for_the_end(tmp_path, damage):
    with Warehouse(tmp_path, 1 << 20, segment=1000) as store:
        for number in range(8):
            store.append(noise(number))
    path = warehouse.segment_path(tmp_path, 2)
    data = path.read_bytes()
    path.unlink()
    if damage != "missing":
        path.write_bytes(data[:-20] if damage == "cut" else data[:200] + bytes([data[200] ^ 1]) + data[201:])
    with pytest.raises(zoey.InputError, match=r"record [23]"):
        read_all(tmp_path)


def test_it_drops_only_what_is_covered_and_else_refuses(tmp_path):
    with Warehouse(tmp_path, 16_000, segment=1000) as store:
        with pytest.raises(Full):
            for number in range(100):
                store.append(noise(number))
        assert len(read_all(tmp_path)) == store.end == number
        store.append(noise(100), all_saved=True)  # something new to learn, so that another checkpoint can come
        with pytest.raises(Full):
            store.append(noise(101), covered=1)
        assert store.first == 0
        store.append(noise(101), covered=7)
        assert 0 < store.first <= 7
        assert read_all(tmp_path, 7)[0] == noise(7)
        assert sum(path.stat().st_size for path in tmp_path.glob("*.gz")) == store.size <= 16_000


def test_replay_from_any_position_gives_the_same_windows(tmp_path, english):
    with Warehouse(tmp_path, 1 << 20) as store:
        for record in (Record("".join(english[:40])), Record("short"), Record(english[1], repeat=40)):
            store.append(record)

    def replayed(position):
        windows = iter(warehouse.replay(tmp_path, position, GPT2).__next__, None)
        return [(each.following, each.tokens.tolist(), each.start, each.burst.tolist()) for each in windows]

    whole = replayed(Position())
    assert len(whole) > 15
    for place in range(0, len(whole), 3):
        assert [each[1:] for each in replayed(whole[place][0])] == [each[1:] for each in whole[place + 1 :]]
