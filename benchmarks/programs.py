"""Plain NumPy programs of the kinds that people bring, each with a maker of its arguments."""

import numpy as np

rng = np.random.default_rng(0)


def normal(*shape, dtype=np.float64):
    return rng.standard_normal(shape).astype(dtype)


def gauss_seidel(u, sweeps):
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
    return u


def lu_by_rows(matrix):
    a = matrix.copy()
    for k in range(len(a)):
        for i in range(k + 1, len(a)):
            a[i, k] /= a[k, k]
            a[i, k + 1 :] -= a[i, k] * a[k, k + 1 :]
    return a


def lu_by_elements(matrix):
    a = matrix.copy()
    for k in range(len(a)):
        for i in range(k + 1, len(a)):
            a[i, k] /= a[k, k]
            for j in range(k + 1, len(a)):
                a[i, j] -= a[i, k] * a[k, j]
    return a


def edit_distance(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    table[:, 0], table[0, :] = np.arange(len(a) + 1), np.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost)
    return table[-1, -1]


def jacobi(u, tolerance):
    change = 1.0
    while change > tolerance:
        new = u.copy()
        new[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        change, u = np.abs(new - u).max(), new
    return u


def heat_in_place(start, steps):
    u, v = start.copy(), start.copy()
    for _ in range(steps):
        v[1:-1] = u[1:-1] + 0.2 * (u[:-2] - 2 * u[1:-1] + u[2:])
        u, v = v, u
    return u


def k_means(points, start, rounds):
    centres = start.copy()
    for _ in range(rounds):
        labels = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2).argmin(axis=1)
        for k in range(len(centres)):
            members = (labels == k).astype(points.dtype)
            centres[k] = members @ points / members.sum()
    return centres


def gravity(position, velocity, steps):
    for _ in range(steps):
        apart = position[None, :, :] - position[:, None, :]
        pull = ((apart**2).sum(axis=2) + 0.1) ** -1.5
        velocity = velocity + 0.01 * (apart * pull[:, :, None]).sum(axis=1)
        position = position + 0.01 * velocity
    return position


def recurrent(inputs, w, u):
    h = np.zeros(len(w), inputs.dtype)
    for x in inputs:
        h = np.tanh(w @ h + x @ u)
        if np.abs(h).max() < 1e-6:
            break
    return h


def layer_norm(x, gain, bias):
    centred = x - x.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5) * gain + bias


def standardise_columns(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


def cross_entropy(logits, targets):
    shifted = logits - logits.max(axis=1, keepdims=True)
    return -(targets * (shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))).sum(axis=1).mean()


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))


def distances(a, b):
    return np.sqrt(((a[:, None] - b[None]) ** 2).sum(axis=-1))


def haversine(a, b):
    half = np.sin((a - b) / 2) ** 2 + np.cos(a) * np.cos(b) * np.sin(a * b / 2) ** 2
    return 2 * np.arctan2(np.sqrt(np.abs(half)), np.sqrt(np.abs(1 - half)))


def perceptron(x, w1, b1, w2, b2):
    return np.maximum(x @ w1 + b1, 0) @ w2 + b2


def attention(q, k, v):
    scores = q @ k.transpose(0, 2, 1) * q.shape[-1] ** -0.5
    e = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True) @ v


def _single(*shapes):
    return [normal(*shape, dtype=np.float32) for shape in shapes]


def _dominant(n):
    return (normal(n, n) + n * np.eye(n),)


UPDATES = {
    gauss_seidel: [lambda n=n: (normal(n, n), 5) for n in (30, 300)],
    lu_by_rows: [lambda n=n: _dominant(n) for n in (20, 200)],
    lu_by_elements: [lambda n=n: _dominant(n) for n in (20, 200)],
    edit_distance: [lambda n=n: (rng.integers(0, 4, n), rng.integers(0, 4, n + 3)) for n in (40, 900)],
}
"""Element and row updates. Numba takes these as they are."""

WHOLE_ARRAYS = {
    jacobi: [lambda n=n: (normal(n, n), 0.01) for n in (30, 500)],
    heat_in_place: [lambda n=n: (normal(n), 100) for n in (101, 100_001)],
    k_means: [lambda n=n: (normal(n, 3), normal(8, 3) / 2, 5) for n in (300, 50_000)],
    gravity: [lambda n=n: (normal(n, 3), normal(n, 3), 3) for n in (20, 500)],
    recurrent: [lambda n=n: [x / n**0.5 for x in _single((50, n), (n, n), (n, n))] for n in (24, 500)],
    layer_norm: [lambda n=n, d=d: _single((n, d), (d,), (d,)) for n, d in ((8, 50), (2000, 768))],
    standardise_columns: [
        lambda n=n, d=d: (normal(n, d),) for n, d in ((100, 5), (200_000, 5), (2000, 1000))
    ],
    cross_entropy: [
        lambda n=n, d=d: _single((n, d), (n, d)) for n, d in ((32, 10), (20_000, 10), (1000, 1000))
    ],
    gelu: [lambda n=n: _single((n,)) for n in (1000, 2_000_001)],
    distances: [lambda n=n, d=d: (normal(n, d), normal(n, d)) for n, d in ((30, 3), (1000, 3), (500, 64))],
    haversine: [lambda n=n: (normal(n), normal(n)) for n in (100, 500_000)],
    perceptron: [
        lambda n=n, d=d: _single((n, d), (d, 2 * d), (2 * d,), (2 * d, 10), (10,))
        for n, d in ((4, 30), (1, 784), (256, 784))
    ],
    attention: [lambda s=s: _single(s, s, s) for s in ((2, 16, 16), (8, 500, 64))],
}
