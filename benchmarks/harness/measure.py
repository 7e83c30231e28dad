"""Measures one engine in this process: `run.py` starts it with the engine, a results file and the cases."""

import argparse
import time
from pathlib import Path

import numpy as np

from harness import engines, results
from harness.memory import peak_bytes
from harness.timing import best_seconds
from programs import CASES

TOLERANCES = {"float32": 1e-3, "float64": 1e-6, "int64": 0}
"""The largest error allowed, as a share of the result's largest element. Solvers stop at 1e-5."""


def check(engine, case, result):
    expected, result = np.asarray(case.function(*case.arguments())), np.asarray(result)
    assert result.shape == expected.shape, f"the shape is {result.shape}, not {expected.shape}"
    assert engine != "oarlock" or result.dtype == expected.dtype, f"the dtype is {result.dtype}"
    error, allowed = np.abs(result - expected).max(), TOLERANCES[case.dtype] * np.abs(expected).max()
    assert error <= allowed, f"the result is off by {error:.3g}, and {allowed:.3g} is allowed"


def measure(engine, prepare, case, seconds):
    arguments = case.arguments()
    start = time.perf_counter()
    prepared = prepare(case, arguments)
    if prepared is None:
        return None
    function, arguments = prepared
    result = function(*arguments)
    figures = {"first_call": time.perf_counter() - start}
    if seconds:
        figures["seconds"] = best_seconds(function, *arguments, seconds=seconds)
        if engine in ("oarlock", "numpy") and case.size == "large":
            figures["peak_bytes"] = peak_bytes(function, *arguments)
    check(engine, case, result)
    return figures


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("engine")
    parser.add_argument("results", type=Path)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--seconds", type=float, required=True)
    options = parser.parse_args()
    prepare = engines.load(options.engine)
    for case in CASES:
        if case.name in options.cases:
            try:
                figures = measure(options.engine, prepare, case, options.seconds)
            except Exception as error:
                figures = {"error": f"{type(error).__name__}: {error}"}
            results.update(options.results, {case.name: figures})


if __name__ == "__main__":
    main()
