"""What the tests in this folder compile."""

import numpy as np


def scaled_sum(x, y):
    return 2.5 * x + y


def row_sums(x):
    return x.sum(axis=1)


def dense_layer(x, w):
    return np.maximum(x @ w, 0)


def chase(successors, steps):
    at = 0
    for _ in range(steps):
        at = int(successors[at])
    return at


def chase_aloud(successors, steps):
    at = 0
    for _ in range(steps):
        at = int(successors[at])
        print(at)


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)
