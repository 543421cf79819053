"""Lanes against NumPy, pinned tuples, and the cache of kernels."""

import operator
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest

import zoey
from zoey.native import lanes as ln
from zoey.native.lanes import view
from zoey.native.pinned import Pinned

TYPES = [np.uint8, np.uint16, np.int32, np.uint32, np.uint64, np.float32, np.float64]
RECORD = np.dtype([("first", "u4", 16), ("rest", "f4", (2, 16))])


def drawn(dtype, shape=32, seed=0):
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return (random.integers(-999, 999, shape) * 2 + 1).astype(dtype) / 8  # their sums are exact
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def through(function, array, dtype=None):
    """What a function makes of the two vectors in an array."""
    compiled, result = numba.njit(function), np.zeros(16, dtype or array.dtype)
    numba.njit(lambda array, result: ln.store(result, 0, compiled(ln.load(array, 0), ln.load(array, 16))))(
        array, result
    )
    return result


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.uint64, np.float32])
def test_arithmetic_and_comparisons(dtype):
    array = drawn(dtype)
    array[3] = array[19]
    left, right = array.reshape(2, 16)
    bitwise = [operator.truediv] if dtype == np.float32 else [operator.and_, operator.or_, operator.xor]
    for sign in (operator.add, operator.sub, operator.mul, *bitwise):
        np.testing.assert_array_equal(through(lambda a, b: sign(a, b), array), sign(left, right))  # noqa: B023
    for sign in (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge):
        chosen = through(lambda a, b: ln.where(sign(a, b), a, 7), array)  # noqa: B023
        np.testing.assert_array_equal(chosen, np.where(sign(left, right), left, 7))


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.uint64])
def test_shifts_keep_the_sign_and_scalars_take_the_lanes_type(dtype):
    array = drawn(dtype)
    found = through(lambda a, b: (a >> 3) ^ (5 - (b << 7)), array)
    np.testing.assert_array_equal(found, (array[:16] >> 3) ^ (5 - (array[16:] << 7)))


@pytest.mark.parametrize(
    "old, new",
    [(np.uint8, np.uint32), (np.int32, np.int64), (np.uint64, np.uint16), (np.float32, np.int32)]
    + [(each, np.float32) for each in (np.int32, np.uint32)],
)
def test_convert(old, new):
    array = drawn(old)
    np.testing.assert_array_equal(through(lambda a, _: ln.convert(a, new), array, new), array[:16].astype(new))


def test_view_push_and_take():
    array = drawn(np.float32)
    np.testing.assert_array_equal(through(lambda a, _: view(a, np.int32), array, np.int32), array[:16].view(np.int32))
    np.testing.assert_array_equal(through(lambda a, _: ln.push(9, a), array), [9, *array[:15]])
    indices = drawn(np.uint32) % 32
    np.testing.assert_array_equal(through(lambda a, _: ln.take(array, a), indices, np.float32), array[indices[:16]])


@pytest.mark.parametrize("dtype", TYPES)
def test_reductions(dtype):
    @numba.njit
    def reduced(array):
        vector = ln.load(array, 5)
        ln.prefetch(array, 1 << 40)
        return ln.total(vector), ln.least(vector), ln.greatest(vector), ln.bits(vector > ln.splat(array[9]))

    array = drawn(dtype)
    some = array[5:21]
    above = sum(1 << lane for lane in range(16) if some[lane] > array[9])
    assert reduced(array) == (some.sum(dtype=dtype), some.min(), some.max(), above)


@pytest.mark.parametrize("dtype", [np.uint32, np.float32])
def test_squares(dtype):
    @numba.njit
    def work(square, sums):
        ln.store(sums, 0, ln.totals(square))
        ln.transpose(square)

    square, sums = drawn(dtype, (16, 16)), np.zeros(16, dtype)
    work(copy := square.copy(), sums)
    np.testing.assert_array_equal(sums, square.sum(axis=1, dtype=dtype))
    np.testing.assert_array_equal(copy, square.T)


def test_halves():
    array = np.arange(40, dtype=np.float32)
    numba.njit(lambda array: ln.store_halves(array, 30, 1, ln.load_halves(array, 10, 20)))(array)
    assert array.tolist() == [0, *range(20, 28), *range(9, 30), *range(10, 18), 38, 39]


def test_words_and_their_bits():
    found = numba.njit(
        lambda data: [(word, ln.lowest_bit(word), ln.popcount(np.int64(word))) for word in ln.words_of(data)]
    )
    assert found(np.uint32([12, 1 << 31]).tobytes() + b"x") == [(12, 2, 2), (1 << 31, 31, 1)]


def test_the_stack_holds_arrays_and_records():
    @numba.njit
    def work():
        table, records = ln.stack((3, 16), np.int32), ln.stack((2,), RECORD)
        ln.store(table[2], 0, 4)
        ln.store(records[1].rest[1], 0, 0.5)
        ln.store(records[0].first, 0, 3)
        return table.shape, table[2, 15] + records[1].rest[1, 15] + records[0].first[0], table.ctypes.data % 64

    assert work() == ((3, 16), 7.5, 0)


def test_bounds_are_checked_on_request():
    load = numba.njit(lambda array, index: ln.total(ln.load(array, index)), boundscheck=True)
    assert load(np.ones(20, np.int32), 4) == 16
    with pytest.raises(IndexError):
        load(np.ones(20, np.int32), 5)


class Inner(NamedTuple):
    table: np.ndarray
    records: np.ndarray


class Outer(NamedTuple):
    number: int
    inner: Inner
    numbers: tuple


def test_a_pinned_tuple_reaches_a_kernel_whole():
    @numba.njit
    def work(outer):
        outer.inner.records[1].first[2] = 77
        return outer.number, outer.inner.table.shape, outer.inner.table[1, 2, 3], outer.numbers

    fields = Outer(-5, Inner(drawn(np.uint16, (2, 3, 4)), np.zeros(2, RECORD)), (7, 8))
    assert work(Pinned(fields)) == (-5, (2, 3, 4), fields.inner.table[1, 2, 3], (7, 8))
    assert fields.inner.records["first"][1, 2] == 77
    with pytest.raises(TypeError):
        Pinned(fields._replace(inner=fields.inner._replace(table=fields.inner.table.T)))


@pytest.mark.parametrize(
    "between",
    ["import zoey.text.far\nVALUE = zoey.text.far.VALUE\n", "from zoey.text import (\n    FAR as VALUE,\n)\n"],
    ids=["plain import", "behind a package"],
)
def test_no_edit_leaves_a_stale_kernel(tmp_path, between):
    """Not even of a constant that comes through another module."""
    shutil.copytree(Path(zoey.__file__).parent, root := tmp_path / "zoey", ignore=shutil.ignore_patterns("__pycache__"))
    (root / "sparse/between.py").write_text(between)
    with (root / "text/__init__.py").open("a") as package:
        package.write("from zoey.text.far import VALUE as FAR\n")
    source = (
        "from zoey.native.jit import kernel\nfrom . import between\n@kernel\ndef value():\n    return between.VALUE\n"
    )
    (root / "sparse/near.py").write_text(source)

    def result(value):
        (root / "text/far.py").write_text(f"VALUE = {value}\n")
        command = [sys.executable, "-B", "-c", "from zoey.sparse.near import value; print(value())"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
        return int(done.stdout), "compiling" in done.stderr

    assert [result(1), result(1), result(2)] == [(1, True), (1, False), (2, True)]


def test_the_packages_that_the_cache_passes_over_have_no_kernels():
    from zoey.native.cache import _ABOVE_KERNELS

    sources = [path for name in _ABOVE_KERNELS for path in (Path(zoey.__file__).parent / name).glob("*.py")]
    assert sources
    assert [path for path in sources if "zoey.native" in path.read_text()] == []
