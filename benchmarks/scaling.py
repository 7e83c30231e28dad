"""Compile time when a program is ten times as long: once with steps that differ, once with equal layers."""

import os
import tempfile
import time
import types

import numpy as np

from harness import results
from harness.timing import readable


def differing_steps(x, weights):
    for number, weight in enumerate(weights):
        x = np.tanh(x * weight + (number + 0.5))
        x = x - x.mean(axis=number % 2, keepdims=True)
    return x


def equal_layers(x, weights):
    for weight in weights:
        hidden = np.maximum(x @ weight, 0)
        x = (hidden - hidden.mean(axis=-1, keepdims=True)) / (hidden.std(axis=-1, keepdims=True) + 1) + x
    return x


def compile_seconds(source, count):
    """A tuple's loop is unrolled, so the program grows with `count`."""
    from oarlock import jit

    x, *weights = np.random.default_rng(0).standard_normal((count + 1, 64, 64)) / 16
    function = jit.to_static(types.FunctionType(source.__code__, source.__globals__))
    start = time.perf_counter()
    result = function(x, tuple(weights))
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(result, source(x, weights), atol=1e-8)
    return seconds


def table():
    yield "Program", "8 steps", "80 steps", "Growth"
    for name, (short, long) in results.read(results.file_of("scaling")).items():
        yield name, readable(short), readable(long), f"{long / short:.1f}x"


def main():
    with tempfile.TemporaryDirectory() as empty:
        os.environ["OARLOCK_CACHE_DIR"] = empty
        for source in (differing_steps, equal_layers):
            compile_seconds(source, 1)  # Imports and the support library are paid for once.
            times = [compile_seconds(source, count) for count in (8, 80)]
            results.update(results.file_of("scaling"), {source.__name__: times})
    print(results.markdown(table()))


if __name__ == "__main__":
    main()
