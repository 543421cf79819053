import contextlib
import io
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zoey
from zoey.errors import NewerFormat
from zoey.trinity import Plan, Trinity, file

ALPHABET = bytes(range(40, 110)).decode()


@pytest.fixture(scope="module")
def model():
    (model := Trinity()).train(ALPHABET * 20, Plan(epochs=2))
    return model


@pytest.fixture(scope="module")
def good(model):
    return file.to_bytes(model.weights, model.metadata)


def sealed(data):
    return bytes(data[:-4]) + struct.pack("<I", zlib.crc32(data[:-4]))


def test_the_specifications_layout(tmp_path, model):
    model.save(path := tmp_path / "model.trinity")
    data = path.read_bytes()
    assert len(data) == 4427
    assert struct.unpack("<4sBBHHHIIIII", data[:32]) == (b"TRN\x01", 1, 0, 256, 70, 11, 3, 8, 32, 3812, 4395)

    def packed(vector):
        return bytes(
            sum(int(trit) * 3**place for place, trit in enumerate(vector[i : i + 5])) for i in range(0, 256, 5)
        )

    assert data[32:3812] == b"".join(
        b"\1" + c.encode() + packed(v) for c, v in zip(ALPHABET, model.weights.codebook, strict=True)
    )
    assert data[3812:4395] == b"".join(
        bytes([number]) + packed(role) for number, role in enumerate(model.weights.roles)
    )
    assert struct.unpack("<IfffIQ", data[4395:4423]) == model.metadata
    assert data == sealed(data)
    assert all(Trinity.load(path).predict(ALPHABET[:end]) == model.predict(ALPHABET[:end]) for end in range(70))


def test_every_flipped_bit_and_every_truncation_is_refused(good):
    for place in range(len(good)):
        for bad in (
            good[:place],
            *(good[:place] + bytes([good[place] ^ 1 << bit]) + good[place + 1 :] for bit in range(8)),
        ):
            with pytest.raises(ValueError, match=r"it"):
                file.read(io.BytesIO(bad), "a")


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (40, 243, "242"),
        (3820, 255, "242"),
        (4, 0, "no version"),
        (9, 255, "cannot hold"),
        (33, 41, "repeated"),
        (33, 200, "utf-8"),
        (3812, 5, "roles"),
    ],
)
def test_a_good_checksum_does_not_excuse_nonsense(tmp_path, good, place, value, message):
    (path := tmp_path / "model.trinity").write_bytes(bad := sealed(good[:place] + bytes([value]) + good[place + 1 :]))
    for action in (Trinity.load, (model := Trinity()).save):
        model.weights = model.weights.extended("a")
        with pytest.raises(zoey.ModelError, match=message):
            action(path)
    assert path.read_bytes() == bad


def test_unused_digits_are_ignored(good, model):
    weights, _ = file.read(io.BytesIO(sealed(good[:85] + bytes([good[85] + 3 * 80]) + good[86:])), "a")
    np.testing.assert_array_equal(weights.codebook, model.weights.codebook)


@settings(max_examples=1000)
@given(st.dictionaries(st.integers(0, 40) | st.integers(0, 4422), st.integers(0, 255), min_size=1, max_size=4))
def test_fuzzed_files_are_refused_or_sound_and_allocate_little(good, changes):
    data = sealed(bytes(changes.get(place, byte) for place, byte in enumerate(good)))
    tracemalloc.start()
    try:
        with contextlib.suppress(ValueError, NewerFormat):
            weights, _ = file.read(io.BytesIO(data), "a")
            assert weights.codebook.shape == (len(weights.symbols), weights.dimensions)
            assert max(weights.codebook.max(), weights.roles.max()) <= 2
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
