"""Element and row updates in loops, which Numba takes as they are. They show that an update copies nothing."""

import math

import numpy as np

from programs.cases import register


def gauss_seidel(start, sweeps):
    u = start.copy()
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
    return u


def _dominant(given, n):
    return (given.normal(n, n) + n * np.eye(n),)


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


def knapsack(weights, values, capacity):
    best = np.zeros((len(weights) + 1, capacity + 1))
    for i in range(len(weights)):
        for room in range(capacity + 1):
            fits = weights[i] <= room
            best[i + 1, room] = (
                max(best[i, room], best[i, room - weights[i]] + values[i]) if fits else best[i, room]
            )
    return best[-1, -1]


def sparse_product(starts, columns, entries, x):
    y = np.zeros(len(starts) - 1)
    for row in range(len(y)):
        for k in range(starts[row], starts[row + 1]):
            y[row] += entries[k] * x[columns[k]]
    return y


def _sparse(given, n):
    return np.arange(n + 1) * 10, given.integers(n, n * 10), given.normal(n * 10), given.normal(n)


def insertion_sort(items):
    x = items.copy()
    for i in range(1, len(x)):
        item, j = x[i], i
        while j > 0 and x[j - 1] > item:
            x[j] = x[j - 1]
            j -= 1
        x[j] = item
    return x


def metropolis(steps, chances):
    x, visited = 0.0, np.empty_like(steps)
    for i in range(len(steps)):
        proposed = x + steps[i]
        if chances[i] < math.exp(0.5 * (x * x - proposed * proposed)):
            x = proposed
        visited[i] = x
    return visited


register(gauss_seidel, lambda g, n: (g.normal(n, n), 5), ("float64",), small=(30,), large=(300,))
register(lu_by_rows, _dominant, ("float64",), small=(20,), large=(200,))
register(lu_by_elements, _dominant, ("float64",), small=(20,), large=(130,))
register(
    edit_distance,
    lambda g, n: (g.integers(4, n), g.integers(4, n + 3)),
    ("int64",),
    small=(40,),
    large=(500,),
)
register(knapsack, lambda g, n: (g.integers(30, n) + 1, g.uniform(n), 8 * n), ("float64",), large=(100,))
register(sparse_product, _sparse, ("float64",), large=(5000,))
register(insertion_sort, lambda g, n: (g.normal(n),), ("float64",), large=(500,))
register(metropolis, lambda g, n: (g.normal(n), g.uniform(n)), ("float64",), large=(5000,))
