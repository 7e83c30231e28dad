"""A thousand shapes or values take a handful of compilations."""

import inspect
import sys
import types

import numpy as np
import pytest

from oarlock.jit import to_static
from oracle import check

RATE = 0.0
SETTINGS = types.SimpleNamespace(steps=0, table=np.ones(1))


def shapes(x, y):
    return (x[..., None] * y).sum(axis=0).reshape(-1)[: len(x)], [row.max() for row in x]


def numbers(x, count, scale, flag):
    total = np.zeros(count % 7)
    for i in range(count % 5):
        total += scale**i
    return total, x[: count % 4] * scale, x**scale if flag else np.roll(x, count), f"{count}"


def outside(x):
    return x * RATE + SETTINGS.steps + SETTINGS.table.sum()


def listed(values):
    return sum(values) / len(values)


def tupled(shape):
    return np.ones(shape).sum(axis=0)


def with_shapes(n):
    return np.ones((1 + n % 11, 1 + n % 13)), np.ones(1 + n % 7)


def with_outside(n):
    global RATE
    RATE, SETTINGS.steps, SETTINGS.table = n / 8, n, np.ones(n)
    return (np.ones(3),)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (shapes, with_shapes),
        (numbers, lambda n: (np.ones(3), n, n / 500, n % 3 == 0)),
        (outside, with_outside),
        (listed, lambda n: ([0.5 * k for k in range(n % 90 + 1)],)),
        (tupled, lambda n: ((n % 31, n // 31),)),
    ],
)
def test_a_thousand_calls_that_all_differ(function, arguments):
    compiled = to_static(function)
    for n in range(1000):
        compiled(*arguments(n))
        assert len(compiled._programs) <= 6, compiled.report()
    check(function, *(lambda n=n: arguments(n) for n in (0, 1, 500, 1234)), compiled=compiled)


def test_hundreds_of_constants_do_not_exhaust_the_recursion_limit():
    compiled, labels = to_static(lambda x, label: x + label.n), [type("", (), {"n": n}) for n in range(300)]
    for label in labels:
        compiled(1, label)
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack()) + 150)
    try:
        assert [compiled(1, label) for label in labels] == list(range(1, 301))
    finally:
        sys.setrecursionlimit(usual)
    assert len(compiled.signatures) == 300
