"""Bit casts, strides, flags, `as_strided` and assignment to `shape`."""

import copy

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import oarlock
from oracle import check, normal

DTYPES = [np.dtype(code) for code in "? u1 i2 f2 u4 f4 i8 f8 c8 c16".split()]
WARNS_OF_SETTING_SHAPE = np.lib.NumpyVersion(np.__version__) >= "2.5.0.dev0"


def strict(function):
    return oarlock.jit.to_static(function, full_graph=True)


def exactly(function, *calls):
    return check(function, *calls, compiled=strict(function))


def refusal(function, *args):
    with pytest.raises(oarlock.CompileError) as raised:
        strict(function)(*args)
    return str(raised.value)


@pytest.mark.parametrize("source", ["u1", "f4", "c16"])
def test_every_dtype_sees_the_same_bytes(source):
    def seen(x):
        return [(x.view(dtype), (x + x).view(dtype)[::-1].copy()) for dtype in DTYPES[1:]]

    x = (np.arange(96).reshape(3, 32) / 8).astype(source)
    for got, want in zip(strict(seen)(x), seen(x), strict=True):
        assert [(a.dtype, a.shape, a.tobytes()) for a in got] == [
            (a.dtype, a.shape, a.tobytes()) for a in want
        ]


def test_scalars_are_cast_inside_a_loop():
    def inverse_roots(x):
        out = np.empty_like(x)
        for k in range(len(x)):
            bits = np.uint32(0x5F3759DF) - (x[k].view(np.uint32) >> 1)
            out[k] = bits.view(np.float32)
        return out, x[0].view(np.int32), np.complex64(x[1]).view(np.int64), np.float16(x[0]).view("u2")

    exactly(inverse_roots, (np.linspace(1, 9, 40, dtype="f4"),))


def test_a_write_shows_under_both_dtypes():
    def shifted(x):
        bits, before = x.view(np.int64), x * 2
        for k in range(1, len(x)):
            bits[k] = bits[k - 1] + 1
            x[k] *= 1.5
        after = bits + 0
        bits[1:] = x[:-1].view(np.int64)
        x.view(np.uint8)[7::8] ^= 128
        mine = x + 1
        kept = mine.view(np.uint32)[::2] + 1
        mine.view(np.complex128)[:] *= 1j
        return before, after, kept, mine, bits

    compiled = exactly(shifted, (normal(300),), (normal(10),))
    x = normal(10)
    bits = compiled(x)[-1]
    assert bits.dtype == np.int64 and np.shares_memory(bits, x)


def test_a_view_may_start_at_any_byte():
    def words(raw, start):
        mine = raw + 1
        raw[start : start + 8].view("u4")[1] += 257
        return mine[start : start + 16].view("u4"), raw[start : start + 8].view("f8") * 1

    exactly(words, *[(np.arange(40, dtype="u1"), start) for start in (0, 3, 4, 33)])


def test_a_view_of_another_size_raises_as_in_numpy():
    def widened(x):
        try:
            return x.view("u4") + 0
        except ValueError as error:
            print(error)

    raw = np.arange(80, dtype="u1").reshape(5, 16)
    exactly(widened, *[lambda x=x: (x,) for x in (raw[1], raw[1, ::2], raw[1, :6], raw[1, :0:2])])
    exactly(lambda x: x.view("u4") + 0, *[lambda x=x: (x,) for x in (raw[:, :8], raw[:, ::2], raw[:, :6])])
    check(lambda x: x[0].view("u1"), (normal(2),))


def test_rows_that_are_not_whole_elements_apart_are_read_but_not_written():
    def cleared(raw):
        raw[:, :4].view("u4")[:] = 0

    raw = np.arange(15, dtype="u1").reshape(3, 5)
    exactly(lambda raw: raw[:, :4].view("u4") + 1, (raw,))
    assert "whole number" in refusal(cleared, raw)
    with pytest.warns():
        check(cleared, (raw,), compiled=oarlock.jit.to_static(cleared, full_graph=False))


def test_strides_and_flags_follow_the_argument():
    def described(x):
        flags = x.flags
        return (
            (x.strides, x.T.strides, x[::-2].strides, x.copy().strides, x[0, 0].strides),
            (flags.c_contiguous, flags["F"], flags.forc, flags.fnc, x[1].flags["C_CONTIGUOUS"]),
            (flags.writeable, np.broadcast_to(x, x.shape).flags["W"]),
        )

    x, locked = normal(6, 4), normal(6, 4)
    locked.flags.writeable = False
    exactly(described, *[lambda x=x: (x,) for x in (x, x.T, x[::2], locked)])


def test_the_strides_of_a_result_whose_order_is_unknown_are_refused():
    for function in (
        lambda x: (x.T * 2).strides,
        lambda x: x * 2 if (x.T * 2).flags.c_contiguous else x,
        lambda x: (x.T * 2).view("u1").sum(),
        lambda x: as_strided((x.T * 2)[:1, :1], (3,), (8,)).sum(),
    ):
        assert "another order" in refusal(function, normal(3, 4))
    assert "cannot leave" in refusal(lambda x: print(x.flags), normal(3))


def test_as_strided_reads_and_writes_the_array():
    def windows(x, width):
        (step,) = x.strides
        rolling = as_strided(x, (len(x) - width + 1, width), (step, step))
        toeplitz = as_strided(x[width - 1 :], shape=[width, width], strides=[-step, step], writeable=False)
        means = rolling.mean(axis=1)
        rolling += 1
        return means, toeplitz * 1, toeplitz.flags.writeable, as_strided(x[:6].copy(), (2, 3))

    exactly(windows, (normal(50), 4), lambda: (normal(41)[::-2], 7))


def test_as_strided_never_leaves_its_array():
    compiled = strict(lambda x, start, shape, strides: as_strided(x[start:], shape, strides).sum())
    x, random = np.arange(20), np.random.default_rng(0)
    steps = [*range(-48, 56, 8), 2**62, -(2**63), 2**63 - 8, 3]
    for _ in range(400):
        start, shape = int(random.integers(21)), tuple(random.integers(0, 6, 2).tolist())
        strides = tuple(steps[k] for k in random.integers(len(steps), size=2))
        places = [start * 8 + i * strides[0] + j * strides[1] for i, j in np.ndindex(shape)]
        if 3 not in strides and all(0 <= place < 160 for place in places):
            assert compiled(x, start, shape, strides) == sum(places) // 8
        else:
            with pytest.raises((ValueError, oarlock.CompileError), match=r"outside the memory|multiples"):
                compiled(x, start, shape, strides)


def test_a_new_shape_shows_under_every_name():
    def fold(a, rows):
        a.shape = rows, -1

    def folded(x, rows):
        a = x * 2
        names, flat = {"a": np.asarray(a)}, a[:]
        fold(a, rows)
        a[0] = 0
        turned = a.T
        turned.shape = (*turned.shape, 1)
        return a, names["a"].shape, flat, turned

    def flattened(x):
        turned = x.T
        turned.shape = -1
        return turned

    def chosen(x, n):
        a = np.linspace(0, 1, n) if x[0] > 0 else np.array([k / 2 for k in range(n)])
        print(a)
        a.shape = 2, -1
        return a

    if WARNS_OF_SETTING_SHAPE:
        assert "warns of an assignment to `shape`" in refusal(folded, normal(12), 3)
        return
    exactly(chosen, (np.ones(1), 6), (-np.ones(1), 4))
    exactly(folded, (normal(12), 3), (normal(12), 5))
    exactly(flattened, (normal(3, 4),), (normal(1, 4),))


def test_writeable_is_cleared_under_every_name():
    def frozen(x, write):
        a = x + 1
        a.setflags(write=True)
        other, earlier, flags = a, a[1:], a.flags
        a.flags.writeable = False
        earlier[0] = 5
        if write:
            other[0] = 0
        return a, a.flags.writeable, flags.writeable

    assert not exactly(frozen, (normal(3), False), (normal(3), True))(normal(3), False)[0].flags.writeable


def test_an_array_that_others_may_refer_to_keeps_its_shape_and_flags():
    def argument(x):
        x.shape = 2, 2

    def merged(x):
        a = x + 1
        b = a if x[0] > 0 else x
        a.shape = 2, 2
        return b

    def twice(x):
        if x[0] > 0:
            a = b = x + 1
        else:
            a, b = x * 2, x * 3
        a.shape = 2, 2
        return b

    def in_a_branch(x):
        a = x + 1
        if x[0] > 0:
            a.setflags(write=False)
        return a

    def listed(x):
        a = x + 1
        many = [a for _ in range(int(x[0]))]
        a.shape = 2, 2
        return many

    for function in (argument, merged, twice, in_a_branch, listed):
        warns = WARNS_OF_SETTING_SHAPE and function is not in_a_branch
        assert ("NumPy warns" if warns else "for all that refer to it") in refusal(function, np.ones(4))


def test_coordinates_do_not_show_that_they_have_no_gaps():
    def written(x):
        rows, _ = np.nonzero(x)
        rows.ravel()[0] = 9
        return rows

    for function in (
        lambda x: np.nonzero(x)[0].strides,
        lambda x: np.where(x)[1][1:].flags.c_contiguous,
        lambda x: np.unravel_index(x.argsort(), (2, 3))[0].view("u1").sum(),
        written,
    ):
        assert "another order" in refusal(function, normal(3, 4))
    exactly(lambda x: (np.nonzero(x[0])[0].strides, np.nonzero(x)[0].copy().strides), (normal(3, 4),))


def test_real_eigenvalues_lie_as_numpys_do():
    def strides(x):
        return [part.strides for part in np.linalg.eig(x)]

    exactly(strides, (np.diag([1.0, 2.0]),))


def test_the_strides_of_a_convolved_matrix_are_refused():
    signal = pytest.importorskip("scipy.signal")
    assert "another order" in refusal(lambda x: signal.lfilter([1.0, 2.0], 1, x).strides, normal(3, 4))


def test_flags_are_not_copied():
    assert "cannot be copied" in refusal(lambda x: copy.copy(x.flags).writeable, normal(3))
