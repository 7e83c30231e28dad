"""Times random numbers: loops of single draws and two examples beside Numba, and bulk draws beside NumPy.

Numba runs in the peers' environment. Every result is compared with NumPy's.
"""

import argparse
import importlib
import json
import re
import statistics
import sys
import tempfile
import types
from pathlib import Path

import numpy as np

from harness import processes
from harness.results import ROOT
from harness.timing import best_seconds, readable

sys.path += [str(ROOT / "test"), str(ROOT / "examples")]
from samples.draws import DRAWS, DRAWS_THROUGH_PRODUCTS, calls_in, function_of
from samples.legacy_draws import LEGACY_DRAWS, LEGACY_DRAWS_THROUGH_PRODUCTS

SINGLE_DRAWS = """
    rng.random()
    rng.uniform(-1.0, 2.0)
    rng.standard_normal()
    rng.normal(1.0, 2.0)
    rng.integers(0, 10)
    rng.integers(0, k + 1)
    rng.exponential(2.0)
    rng.poisson(3.0)
    rng.gamma(2.0, 1.0)
    np.random.rand()
    np.random.uniform(-1.0, 2.0)
    np.random.randn()
    np.random.normal(1.0, 2.0)
    np.random.randint(0, 10)
    np.random.randint(0, k + 1)
    random.random()
    random.randrange(10)
"""
LOOP = """def sample(rng, n):
    np.random.seed(1)
    random.seed(1)
    total = 0.0
    for k in range(n):
        total += {}
    return total"""
CHECKED, TIMED, SMALL = 1000, 1_000_000, 96
EXAMPLES = {"metropolis": ("metropolis", 200_000), "epidemic": ("outbreaks", 500)}


def bulk_calls():
    legacy = calls_in(LEGACY_DRAWS) + calls_in(LEGACY_DRAWS_THROUGH_PRODUCTS)
    functions = [call.replace("rng.", "np.random.") for call in legacy if "tomaxint" not in call]
    return calls_in(DRAWS) + calls_in(DRAWS_THROUGH_PRODUCTS) + functions


def assert_agree(compiled, plain, make_arguments):
    got, want = compiled(*make_arguments()), plain(*make_arguments())
    for pair in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]:
        np.testing.assert_allclose(*pair, rtol=1e-9)


def beside_numba(compile_, pattern, folder):
    """The seconds for each loop and example, where `compile_` takes a function and its helpers."""
    seconds = {}
    for call in filter(pattern.search, calls_in(SINGLE_DRAWS)):
        compiled = compile_(plain := function_of(LOOP.format(call), folder))
        if not call.startswith("random."):  # Numba seeds its own `random` in another way.
            assert_agree(compiled, plain, lambda: (np.random.default_rng(1), CHECKED))
        seconds[call] = best_seconds(compiled, np.random.default_rng(1), TIMED) / TIMED
    for name in filter(pattern.search, EXAMPLES):
        module, (entry, size) = importlib.import_module(name), EXAMPLES[name]
        compiled = compile_(plain := getattr(module, entry))
        assert_agree(compiled, plain, lambda module=module: module.arguments(20))
        seconds[f"examples/{name}.py"] = best_seconds(compiled, *module.arguments(size))
    return seconds


def in_numba(function):
    """Numba needs each helper to be compiled too."""
    import numba

    namespace = dict(function.__globals__)
    for name, helper in function.__globals__.items():
        if isinstance(helper, types.FunctionType):
            namespace[name] = numba.njit(types.FunctionType(helper.__code__, namespace))
    return namespace[function.__name__]


def report_loops(compile_, pattern, folder):
    processes.run("draws", pattern.pattern, "--numba", folder / "numba.json", among_peers=True)
    theirs = json.loads((folder / "numba.json").read_text())
    print("| Single draws | Oarlock | Numba | Ratio |\n| --- | --- | --- | --- |")
    for name, ours in beside_numba(compile_, pattern, folder).items():
        print(f"| `{name}` | {readable(ours)} | {readable(theirs[name])} | {theirs[name] / ours:.2f}x |")


def report_bulk(compile_, pattern, folder):
    print(f"\n| Bulk draws | Oarlock | NumPy | Ratio | For {SMALL} |\n| --- | --- | --- | --- | --- |")
    ratios = []
    for call in filter(pattern.search, bulk_calls()):
        plain = function_of(f"def sample(rng, n):\n    np.random.seed(1)\n    return {call}", folder)
        assert_agree(compile_(plain), plain, lambda: (np.random.default_rng(1), CHECKED))
        plain = function_of(f"def sample(rng, n):\n    return {call}", folder)
        (ours, small), (theirs, their_small) = (
            [best_seconds(run, np.random.default_rng(1), n, seconds=0.1, rounds=4) for n in (TIMED, SMALL)]
            for run in (compile_(plain), plain)
        )
        ratios.append(theirs / ours)
        times = f"{readable(ours)} | {readable(theirs)} | {ratios[-1]:.2f}x | {their_small / small:.2f}x"
        print(f"| `{call}` | {times} |", flush=True)
    if ratios:
        print(
            f"\n{len(ratios)} calls: geometric mean {statistics.geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", type=re.compile, help="only the calls that it matches"
    )
    parser.add_argument("--numba", type=Path, help="time only Numba, and write its seconds to this file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.numba:
            options.numba.write_text(json.dumps(beside_numba(in_numba, options.pattern, Path(folder))))
            return
        from oarlock import jit

        for report in (report_loops, report_bulk):
            report(lambda function: jit.to_static(function, full_graph=True), options.pattern, Path(folder))


if __name__ == "__main__":
    main()
