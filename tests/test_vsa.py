import hashlib
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoey import InputError, vsa
from zoey.vsa import encoders

vectors = st.integers(0, 2**32).map(lambda seed: np.random.default_rng(seed).integers(0, 3, 1000, np.uint8))


def generate(number, mul, add):
    state, trits = (number * mul + add) % 2**64, []
    while len(trits) < 1000:
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        if state >> 62 < 3:
            trits.append(state >> 62)
    return trits


@given(st.integers(0, 2**64 - 1))
def test_encoders_follow_the_specified_generator(number):
    assert vsa.encode_token(number).tolist() == generate(number, 0x9E3779B97F4A7C15, 0x6C62272E07BB0142)
    assert vsa.encode_position(number).tolist() == generate(number, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
    assert vsa.encode_role(number).tolist() == generate(number, *encoders.ROLE)


def test_surface_is_the_bundle_of_bytes_and_pairs():
    data = "né!".encode()
    parts = [generate(byte, *encoders.SURFACE_BYTE) for byte in data]
    parts += [generate(256 * a + b, *encoders.SURFACE_BIGRAM) for a, b in itertools.pairwise(data)]
    assert (vsa.encode_surface("né!") == vsa.bundle(parts)).all()
    assert (vsa.encode_surface("") == 1).all()


@pytest.mark.parametrize(
    ("encoder", "given", "golden"),
    [
        (vsa.encode_token, [0, 1, 15496, 50256, 50262], "caff5866ac0fb42f"),
        (vsa.encode_position, [0, 1, 4096, 2**40], "791a7a2c75401b0b"),
        (vsa.encode_role, list(range(32)), "53af4d7815d2fa16"),
        (vsa.encode_surface, " running", "40e1f427e67d4193"),
    ],
)
def test_golden_vectors(encoder, given, golden):
    assert hashlib.sha256(encoder(given).tobytes()).hexdigest()[:16] == golden


def test_encoded_vectors_are_nearly_orthogonal():
    numbers = np.arange(300)
    tokens, positions = vsa.encode_token(numbers), vsa.encode_position(numbers)
    for dots in (
        vsa.dot(tokens, positions),
        vsa.dot(tokens[1:], tokens[:-1]),
        vsa.dot(tokens, vsa.encode_role(numbers)),
    ):
        assert abs(dots.mean()) < 5
        assert 17 < dots.std() < 25


@given(vectors, vectors, vectors)
def test_bind_add_is_a_commutative_group(a, b, c):
    assert (vsa.bind_add(a, b) == vsa.bind_add(b, a)).all()
    assert (vsa.bind_add(vsa.bind_add(a, b), c) == vsa.bind_add(a, vsa.bind_add(b, c))).all()
    assert (vsa.bind_add(a, np.zeros_like(a)) == a).all()
    assert (vsa.unbind_add(vsa.bind_add(a, b), b) == a).all()
    assert vsa.similarity(vsa.bind_add(a, c), vsa.bind_add(b, c)) == vsa.similarity(a, b)


@given(vectors, vectors)
def test_operators_trit_by_trit(a, b):
    pairs = list(zip(a.tolist(), b.tolist(), strict=True))
    assert vsa.bind(a, b).tolist() == [[[1, 0, 0], [1, 0, 2], [2, 2, 1]][x][y] for x, y in pairs]
    assert vsa.dot(a, b) == sum((x - 1) * (y - 1) for x, y in pairs)
    assert vsa.similarity(a, b) == sum(x == y for x, y in pairs) / 1000
    assert vsa.sti_fold(a, b).tolist() == [1 + np.sign(pairs[i - 1][0] + pairs[i][1] - 2) for i in range(1000)]


@given(st.lists(st.tuples(vectors, st.integers(1, 3)), min_size=1, max_size=6))
def test_bundle_is_a_plurality_with_ties_to_one(weighted):
    repeated = np.array([vector for vector, weight in weighted for _ in range(weight)])
    votes = [np.bincount(column, minlength=3) for column in repeated.T]
    expected = [each.argmax() if (each == each.max()).sum() == 1 else 1 for each in votes]
    assert vsa.bundle(*zip(*weighted, strict=True)).tolist() == expected
    assert vsa.bundle(repeated[::-1]).tolist() == expected


@given(vectors, vectors, st.integers(-2000, 2000))
def test_rotation_keeps_dots_and_distributes(a, b, places):
    assert (vsa.rotate(vsa.rotate(a, places), -places) == a).all()
    assert vsa.dot(vsa.rotate(a, places), vsa.rotate(b, places)) == vsa.dot(a, b)
    assert (vsa.rotate(vsa.bind(a, b), places) == vsa.bind(vsa.rotate(a, places), vsa.rotate(b, places))).all()


@given(vectors, vectors, st.integers(1, 1000))
def test_packed_forms_round_trip(a, b, dimensions):
    trits = np.stack([a, b])[:, :dimensions]
    packed = vsa.pack(trits)
    assert packed[0].tolist() == [int("".join(map(str, trits[0, i : i + 5][::-1])), 3) for i in range(0, dimensions, 5)]
    assert (vsa.unpack(packed, dimensions) == trits).all()
    assert (vsa.from_planes(vsa.to_planes(trits), dimensions) == trits).all()


def test_unpack_refuses_what_pack_cannot_give():
    with pytest.raises(InputError, match="243"):
        vsa.unpack(np.full(200, 243, np.uint8))
    with pytest.raises(InputError, match="199 bytes"):
        vsa.unpack(np.zeros(199, np.uint8))
