"""The sources of the golden files. Run as plain Python, they are the oracle for the loaded programs.

A function whose file has been released must keep its meaning. For a new op, add a new function.
"""

import collections
import math
import sys

import numpy as np
import scipy.special

import oarlock
from oarlock.nn import functional

Pair = collections.namedtuple("Pair", "first second")
GAINS = np.array([1 + 2j, 3 - 1j])
BIAS = oarlock.to_tensor(np.arange(3.0), name="bias")
CALLS = {}


def golden(*calls):
    def register(function):
        CALLS[function] = calls
        return function

    return register


def ramp(*shape):
    return np.linspace(0.1, 0.9, math.prod(shape)).reshape(shape)


def ufuncs(names):
    return tuple(getattr(np, name) for name in names.split())


ON_ONE_FLOAT = ufuncs(
    """negative positive absolute fabs sign square reciprocal sqrt floor ceil trunc rint isnan isinf isfinite
    signbit exp exp2 expm1 tanh sinh cosh log log2 log10 log1p arcsinh arccosh arctanh cbrt sin cos tan arctan
    arcsin arccos deg2rad radians rad2deg degrees spacing logical_not"""
)
ON_TWO_FLOATS = ufuncs(
    """add subtract multiply divide floor_divide remainder fmod copysign maximum minimum fmax fmin equal
    not_equal less less_equal greater greater_equal logaddexp logaddexp2 power float_power hypot arctan2
    nextafter heaviside logical_and logical_or logical_xor"""
)
ON_TWO_INTEGERS = ufuncs("bitwise_and bitwise_or bitwise_xor left_shift right_shift gcd lcm")


@golden((np.array([-0.5, 0.25, 1.5]), np.array([2.0, 0.25, -3.0])))
def floats(x, y):
    special = (
        scipy.special.erf(x),
        scipy.special.expit(x),
        np.where(x > 0, x, y),
        x.astype(np.float16),
        np.frexp(x),
    )
    return [f(x) for f in ON_ONE_FLOAT], [f(x, y) for f in ON_TWO_FLOATS], special


@golden((np.array([12, -7, 0], np.int32), np.array([3, 2, 5], np.uint8)))
def integers(a, b):
    return [f(a, b) for f in ON_TWO_INTEGERS], ~a, np.bitwise_count(a), np.ldexp(a, b)


@golden((7, 2, 0.5), (-3, 0, 2.0), (np.int16(3), 1, 0.0))
def numbers(a, b, x):
    arithmetic = a + b, a - b, a * x, a / b, a // b, a % b, x**x, -a, +a, abs(a)
    return (
        arithmetic,
        (~a, a & b, a | b, a ^ b, a << b, a >> b),
        (a == b, a != b, a < x, a <= b, a > b, a >= b),
    )


@golden((np.array([1 + 1j, -2j]),))
def complex_numbers(z):
    w = z * GAINS
    return (
        np.conj(w),
        w.real,
        w.imag,
        z.real,
        np.conj(np.conj(z)),
        complex(float(z[0].real), 2.0),
        np.angle(w),
    )


@golden((ramp(3, 3), np.array([2, 0])), (ramp(2, 3), np.array([1])))
def arrays(x, indices):
    views = x.T, x[None], x[::2, 1:], x[1], x.reshape(-1), np.broadcast_to(x, (2, *x.shape)), np.diagonal(x)
    windows = np.lib.stride_tricks.sliding_window_view(x, 2, axis=1)
    folds = x.sum(0), x.prod(), x.max(1), x.min(), x.mean(), x @ x.T, x.any(0), x.all()
    blank = np.empty(len(x))
    blank[:] = np.arange(len(x))
    longer = np.concatenate([x, x]) if x[0, 1] > 0.22 else np.ones((1, 3))
    return (
        views,
        windows,
        folds,
        blank,
        np.zeros_like(x),
        longer,
        x[indices],
        np.take(x, indices, 0, mode="clip"),
        x[:, ::2].ravel(),
        x[0, 0].item(),
    )


@golden((np.array([[4.0, 1.0], [1.0, 3.0]]), np.array([2.0, 1.0])))
def routines(a, b):
    linear = (
        np.linalg.solve(a, b),
        np.linalg.cholesky(a),
        np.linalg.det(a),
        np.linalg.eigh(a)[0],
        np.linalg.eigvalsh(a),
    )
    return np.sort(b), np.argsort(b, kind="stable"), linear


@golden((oarlock.to_tensor(ramp(1, 2, 3, 3) - 0.5, name="image"), ramp(2, 2, 1, 1), ramp(2), ramp(3, 3)))
def layers(image, kernel, channels, weight):
    oarlock.static.Print(image, message="input", summarize=2)
    x = functional.batch_norm(
        functional.conv2d(image, kernel, channels), channels, channels, channels, channels
    )
    x = functional.layer_norm(functional.linear(functional.relu(x), weight, BIAS), 3)
    return oarlock.add_n([functional.softmax(x), oarlock.scale(x, 2.0, 1.0)])


@golden((np.arange(3.0), 4), (np.arange(3.0), 1), (np.arange(3.0), -1))
def effects(x, n):
    if n < 0:
        raise ValueError(f"negative: {n}")
    items, found = [], None
    while len(items) < n:
        items.append(len(items) * 2)
    items[0] = items[-1] + 1
    items.pop()
    for i in range(n):
        try:
            x[i] += 1
            found = x[i:]
        except IndexError as error:
            print(repr(error))
    print("{:>4}".format(n), "%d items" % len(items), "-" * n, f"{n!s} {x!a}", file=sys.stdout)  # noqa: UP031, UP032
    return items, found


@golden((np.ones(2), 4), (np.ones(2), 1))
def records(x, n):
    rows = []
    for i in range(n):
        rows.append({"note": ""})
        try:
            rows[0]["note"] = np.array2string(x[:1] * x[i], precision=1)
        except IndexError as error:
            rows[-1]["note"] = str(error)
    return rows


@golden(([0] * 300, [0.5] * 300, 2), ([], [1.5], -1))
def logs(history, samples, n):
    history.append(sum(samples))
    if n < 0:
        raise ValueError("negative")
    return collections.deque([n, 1]), collections.OrderedDict(a=n)


@golden(({"total": 1.0, "old": 0}, [1, "a"], Pair(1, 2.0), slice(0, 2)))
def containers(state, history, pair, part, /, scale=2, *, kind=float, label="sum"):
    state["total"] += pair.second * scale
    del state["old"]
    history[0] = pair.first
    twice = [kind(pair.first)]
    constants = 1j, np.dtype("int8"), np.float32, np.float32(2), np.add, KeyError, range(3), part
    return {label: Pair(twice, twice), "constants": constants, "state": state}


@golden((np.array([[4.0, 1.0], [1.0, 3.0], [0.5, -2.0]]), np.array([2.0, 1.0, -1.0])))
def spectra(a, b):
    u, values, vh = np.linalg.svd(a, full_matrices=False)
    q, r = np.linalg.qr(a)
    transforms = np.fft.fft(b), np.fft.ifft(b), np.fft.rfft(a), np.fft.irfft(a, 5)
    return values, u @ vh, q @ r, np.linalg.lstsq(a, b), transforms


@golden((np.arange(3.0), 4))
def until_interrupted(x, turns):
    try:
        for _ in range(turns):
            x = x * 2
    except KeyboardInterrupt:
        print("stopped")
    return x


@golden((np.array([1.0, -2.0, 3.0]),))
def shared_rows(x):
    everything, positive = [], []
    for value in x:
        everything.append(row := [value, 0])
        if value > 0:
            positive.append(row)
    return everything, positive


@golden((np.array([[4.0, 1.0], [1.0, 3.0], [0.5, -2.0]]), np.array([2.0, 1.0, -1.0])))
def factors(a, b):
    u, values, vh = np.linalg.svd(a, full_matrices=False)
    q, r = np.linalg.qr(a)
    eigenvalues, vectors = np.linalg.eigh(a.T @ a)
    return values, u @ vh, q @ r, np.linalg.lstsq(a, b), vectors * eigenvalues @ vectors.T


def smooth(x, limit):
    out, largest = np.zeros(len(x)), 0.0
    for i in range(len(x)):
        for k in range(3):
            for weight in (0.5, 0.25, 0.125, 0.125):
                out[i] += weight * x[(i + k) % len(x)]
        x[i] *= 0.5
        largest = max(largest, float(out[i]))
    if largest > limit:
        raise ValueError("too large")
    return out, largest


@golden((np.arange(70.0), 1e6), (np.arange(70.0), 500.0))
def calls(x, limit):
    x, _ = smooth(x, limit)
    x, _ = smooth(x, limit)
    x, _ = smooth(x, limit)
    x, _ = smooth(x, limit)
    x, _ = smooth(x, limit)
    return smooth(x, limit)


@golden(*(([0.5 * k for k in range(n)], dict.fromkeys(range(n), 1), n // 2, n - 1) for n in (300, 400, 500)))
def in_place(history, counts, position, key):
    history[position + 1] = history[position] + history[-1]
    history.append(history.pop() * 2)
    if key in counts:
        counts[key] += counts.get(key - 1, 0)
    return len(history)
