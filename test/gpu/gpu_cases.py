"""Programs that must behave on a GPU, simulated or real, as they do under NumPy.

No size is a multiple of the block. A second call of other sizes makes those sizes open.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oracle import normal

CASES = {}
"""By name: the function, and a maker of arguments for each call."""


def case(*calls):
    def register(function):
        CASES[function.__name__] = function, calls
        return function

    return register


def single(*shape, seed=0):
    return normal(*shape, dtype=np.float32, seed=seed)


def half(*shape):
    return normal(*shape, dtype=np.float16)


def integers(limit, *shape, dtype=np.int64):
    return np.random.default_rng(shape).integers(0, limit, shape).astype(dtype)


def complexes(*shape, dtype=np.complex128):
    return (normal(*shape) + 1j * normal(*shape, seed=1)).astype(dtype)


# Elementwise.


@case(*(lambda n=n: (2.5, single(n), single(n, seed=1)) for n in (2052, 1031, 3, 0)))
def scaled_sum(a, x, y):
    return a * x + y


@case(
    lambda: (single(7, 37), single(37), single(7, 1)),
    lambda: (single(41, 13).T, single(82)[::-2], single(13, 1)),
    lambda: (single(5, 45)[:, 1:], single(1), single(5, 1)),
)
def broadcast_and_strides(x, row, column):
    return np.where(x > row, x * column, -row)


@case(lambda: (np.append(single(300), np.float32([0, -0.0, np.inf, np.nan, 1e-40, 3e7])), normal(70) * 1e20))
def math_functions(x, huge):
    return np.tanh(x) + np.exp(-x * x), np.sqrt(abs(x)) / 3, np.sin(x), np.log1p(x), x % 0.3, np.cos(huge)


@case(lambda: (integers(256, 301, dtype=np.uint8), half(301), complexes(301, dtype=np.complex64), True))
def narrow_and_complex_dtypes(pixels, h, z, flag):
    return pixels // 3 + pixels, (pixels > 100) ^ flag, h * h + 1, z * z + 1j, pixels.astype(np.int16) - 200


_PARTS = (0.0, -0.0, 1.0, -2.5, 100.0, -200.0, np.inf, -np.inf, np.nan)


@case(lambda: (np.array([complex(a, b) for a in _PARTS for b in _PARTS]),))
def complex_exponential(z):
    """Each part is brought to a size at which its error shows."""
    w = np.exp(z)
    return np.arcsinh(w.real * 1e90), np.arcsinh(w.imag * 1e90)


@case(*(lambda m=m, n=n: (single(2, m, n), half(2, n, m)) for m, n in [(45, 70), (33, 97), (3, 40)]))
def transposed_operands(x, h):
    return x + h.transpose(0, 2, 1), h[0].T.copy()


@case(lambda: (single(35, 47),))
def stencil_in_place(u):
    u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    u[::2] *= 2


def _overlapping():
    x = normal(301)
    return x[1:], x[:-1]


@case(_overlapping, lambda: (normal(9, 4)[:, 1], normal(9)))
def overlapping_arguments(target, source):
    target += source
    return target[::2], source


# Reductions.


@case(*(lambda s=s: (single(*s),) for s in [(37, 1003), (300, 5), (3, 4099), (2, 40_001), (0, 4)]))
def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@case(lambda: (normal(19, 77), normal(77)))
def layer_norm(x, gain):
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) * gain


def _rows():
    short, long = single(70, 21), single(3, 2052)
    short[1, 20], short[2, 0], short[3] = np.nan, -np.inf, -(short[3] ** 2) - 1
    return short, long, half(5, 300), integers(9, 7, 130)


@case(_rows)
def rows_in_registers(short, long, h, counts):
    long -= long.mean(axis=1, keepdims=True)
    return softmax(short), h - h.min(axis=1, keepdims=True), counts % counts.sum(axis=1, keepdims=True)


@case(*(lambda s=s: (normal(*s),) for s in [(301, 45), (9001, 3), (2, 300)]))
def column_reductions(x):
    return x.sum(axis=0), x.min(axis=0)


@case(*(lambda n=n: (single(n) + 3,) for n in (70_001, 1, 1027)))
def whole_reductions(x):
    return x.sum(), x.argmax()


@case(lambda: (integers(100, 5, 67, dtype=np.int8), complexes(3, 300), half(3, 1501)))
def reductions_of_other_dtypes(small, z, h):
    return small.max(axis=1), (small > 97).any(axis=1), z.sum(axis=1), h.mean(axis=1)


def _with_special_values():
    x = single(5, 71)
    x[0, 70], x[1, 3], x[2, 9], x[3, :] = np.nan, np.inf, -np.inf, 1e30
    x[3, 0] = 0
    return (x,)


@case(_with_special_values)
def reductions_of_special_values(x):
    return x.max(axis=1), x.sum(axis=1), x[3].prod()


@case(lambda: (normal(5, 23, 41),))
def nested_reductions(x):
    return x.sum(axis=(0, 2)), x.max(axis=2).sum(axis=1), (x - x.mean(axis=(1, 2), keepdims=True)).max(axis=2)


# Products.


@case(
    *(
        lambda m=m, k=k, n=n: (single(m, k), single(k, n), single(n))
        for m, k, n in [(70, 33, 131), (5, 0, 9), (66, 20, 8)]
    )
)
def dense_layer(x, w, bias):
    return np.maximum(x @ w + bias, 0)


@case(lambda: (normal(3, 19, 67), normal(3, 35, 19)))
def batch_of_transposed_products(a, b):
    return a.transpose(0, 2, 1) @ b.transpose(0, 2, 1)


@case(lambda: (single(1283, 9), single(9, 1155)))
def product_in_large_tiles(a, b):
    return a @ b


@case(lambda: (half(131, 43), half(43, 72)), lambda: (half(40, 70).T, half(133, 40).T))
def product_on_tensor_cores(a, b):
    return a @ b + 1


@case(lambda: (single(515, 517), single(517, 519)))
def product_for_cublas(a, b):
    return a @ b, np.tanh(a.T @ a / 500)


@case(lambda: (normal(45, 301), normal(301), integers(9, 21, 35)))
def products_that_are_reductions(a, x, counts):
    return a @ x, a[:, 0] @ a, counts @ counts.T


@case(lambda: (single(2, 3, 13, 11), single(9, 3, 3, 3)))
def convolution(images, filters):
    windows = sliding_window_view(np.pad(images, ((0, 0), (0, 0), (1, 1), (1, 1))), (3, 3), axis=(2, 3))
    return np.einsum("nchwij,fcij->nfhw", windows, filters, optimize=True)


# Indexing.


@case(lambda: (single(21, 37), integers(21, 301) - 10), lambda: (single(21, 37), integers(23, 301)))
def gather(table, rows):
    return table[rows] * 2, table[rows, 3]


@case(
    lambda: (normal(50), integers(50, 701), normal(701)), lambda: (normal(50), integers(52, 701), normal(701))
)
def scatter(x, positions, values):
    x[positions] = values
    np.add.at(x, positions, 1.0)


@case(lambda: (single(9, 37), integers(9, 14), single(14, 37)))
def scatter_of_rows(x, rows, values):
    x[rows] = values


@case(lambda: (normal(703),))
def masks_and_running_totals(x):
    return x[x > 0.5], np.cumsum(x), np.cumsum(x > 0)


@case(lambda: (integers(30, 1001),), lambda: (integers(30, 9),))
def counting(labels):
    return np.bincount(labels, minlength=30)


@case(*(lambda n=n: (normal(1001), normal(n), 3) for n in (1001, 700)))
def independent_turns(x, y, total):
    for i in range(len(x)):
        x[i] = x[i] * total + y[i]
        total += i


@case(lambda: (np.where(normal(3, 301) > 1, np.nan, normal(3, 301).round(1)),), lambda: (normal(2, 1),))
def sorting(x):
    return np.sort(x), np.argsort(x, axis=0, kind="stable"), np.argsort(x[0], kind="stable")


@case(*(lambda i=i: (normal(7, 33), i) for i in (2, -7, 7)))
def elements_and_slices(x, i):
    x[0, 0] = x[1, 1] * x[2, 2]
    x[i, 1:] = x[i, :-1] + np.arange(32) * np.array([1.5, 2.5])[i % 2]
    return x[i, 5]


# Control flow.


def _system():
    root = normal(37, 37)
    return root @ root.T + 200 * np.eye(37), normal(37)


@case(_system)
def conjugate_gradient(a, b):
    x, r, p = np.zeros_like(b), b, b
    error = r @ r
    while error > 1e-24:
        ap = a @ p
        step = error / (p @ ap)
        x, r = x + step * p, r - step * ap
        previous, error = error, r @ r
        p = r + error / previous * p
    return x


@case(lambda: (normal(301), complexes(5), 4))
def carried_scalars(x, z, turns):
    scale, turn = np.float64(1), z[0]
    for k in range(turns):
        scale = np.abs(x).max() + scale if k % 2 else scale * 0.5
        x, turn = x / scale, turn * z[k]
        if x[0] > 0:
            pass
    return x * turn


@case(lambda: (integers(4, 23), integers(4, 31)))
def edit_distance(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    table[:, 0], table[0, :] = np.arange(len(a) + 1), np.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            table[i, j] = min(
                table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + (a[i - 1] != b[j - 1])
            )
    return table[-1, -1]


@case(
    *(
        lambda chain=chain: (np.array(chain), np.zeros(4))
        for chain in ([1, 2, 3, 0], [1, 2, 9, 0], [1, 2, 2, 0])
    )
)
def errors_in_an_element_loop(successors, visits):
    at, steps = successors[0], 0
    while at != 0:
        visits[at] += 1
        if visits[at] > 2:
            raise ValueError(f"{at} is on a cycle, after {steps} steps")
        at, steps = successors[at], steps + 1
    return steps


@case(lambda: (single(3, 5), 3))
def printing_and_lists(x, turns):
    kept = []
    for turn in range(turns):
        x = x * 2
        print(turn, x.sum() > 0, x > 1)
        kept.append(x[turn])
        if len(kept) > 2:
            kept.pop(0)
    return kept, f"{x[0]}"
