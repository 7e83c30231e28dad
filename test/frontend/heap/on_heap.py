"""Makes tests of programs that must run on the heap."""

import numpy as np

from oracle import check


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).tolist()


def ints(bound, *shape, seed=0):
    return np.random.default_rng(seed).integers(0, bound, shape).tolist()


def check_on_heap(function, *calls, programs=3):
    """A trace that gives the heap up may still agree with CPython, by unrolling."""
    compiled = check(function, *calls)
    assert compiled._hints.heap.is_on, compiled._hints.heap.refusal
    assert len(compiled.signatures) <= programs, compiled.report()
    return compiled


def agrees_on_heap(*calls):
    return lambda function: lambda: check_on_heap(function, *calls) and None
