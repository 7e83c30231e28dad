"""Times every NumPy and SciPy entry of the function table beside the real one, and checks the results.

Each call in the samples of test/samples is compiled once, with open sizes, and timed by itself.
"""

import argparse
import math
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

import oarlock
from harness.timing import best_seconds, readable

sys.path.append(str(Path(__file__).parents[1] / "test"))
from oracle import TOLERANCES, check
from samples import all_samples
from samples.sample import operand

TOLERANCES[8] = 1e-6  # `tan.at` and its like feed on their own results, and so amplify a last bit.
SMALL, LARGE = 100, 1_000_000
SECONDS = {SMALL: 0.001, LARGE: 0.008}
SLOW, CLOSE_CALL = 0.8, 1.1
TOUCHES_DATA = 20e-6
"""A call that NumPy finishes sooner at the large size, such as a view, costs the same at any size."""


class Timing(NamedTuple):
    code: str
    numpy: dict[int, float]
    oarlock: dict[int, float]

    def speed_up(self, count):
        return self.numpy[count] / self.oarlock[count]

    def __str__(self):
        columns = (
            f"{readable(self.numpy[count]):>9}{readable(self.oarlock[count]):>9}{self.speed_up(count):>8.2f}x"
            for count in SECONDS
        )
        return f"{''.join(columns)}  {self.code}"


def dtype_for(sample):
    return np.dtype(next(code for code in ("f8", "i8", "?") if np.dtype(code).kind in sample.kinds))


OPERANDS = {}


def arguments(sample, count):
    """Fresh operands, the largest of about `count` elements."""
    rows, dtype = 1 if set(sample.letters) <= set("vwik") else math.isqrt(count), dtype_for(sample)
    for letter in sample.letters:
        if (key := (letter, rows, count, dtype)) not in OPERANDS:
            random = np.random.default_rng(ord(letter))
            OPERANDS[key] = 2 if letter == "k" else operand(letter, rows, count // rows, dtype, random)
            if letter in "xyzuvw" and dtype.kind == "f":
                OPERANDS[key] += random.random(OPERANDS[key].shape) / 8  # Real data has few ties.
    shared = (OPERANDS[letter, rows, count, dtype] for letter in sample.letters)
    return tuple(x if isinstance(x, int) else x.copy() for x in shared)


def prepare(sample, folder):
    """The sample's function, plain and compiled, once they agree."""
    function = sample.function(folder)
    compiled = oarlock.jit.to_static(function, input_spec=sample.specs(dtype_for(sample)))
    # A chain of a thousand powers keeps no digits to compare.
    counts = [SMALL] if re.search(r"power\.(reduce|accumulate)", sample.code) else SECONDS
    check(function, *(lambda count=count: arguments(sample, count) for count in counts), compiled=compiled)
    return function, compiled


def measure(sample, *functions):
    """Briefly. Where that is a close call, both are timed again for longer, and that result stands."""
    for rounds in (2, 12):
        times = [
            {
                n: best_seconds(run, *arguments(sample, n), seconds=SECONDS[n] * rounds / 2, rounds=rounds)
                for n in SECONDS
            }
            for run in functions
        ]
        if (timing := Timing(sample.code, *times)).speed_up(LARGE) > CLOSE_CALL:
            break
    return timing


def run_share(samples, all_compiled, timing_lock):
    """The processes compile side by side, and then time their calls one process at a time."""
    ready, failures = {}, []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for sample in samples:
            try:
                ready[sample] = prepare(sample, Path(folder))
            except Exception as error:
                failures.append(f"{sample.code}: {' '.join(str(error).split())[:200]}")
        all_compiled.wait()
        with timing_lock:
            return [measure(sample, *functions) for sample, functions in ready.items()], failures


def report(timings, everything):
    on_data = [timing for timing in timings if timing.numpy[LARGE] >= TOUCHES_DATA]
    for title, group in (
        ("on the data", on_data),
        ("of constant cost", [x for x in timings if x not in on_data]),
    ):
        if group:
            means = (
                f"{statistics.geometric_mean(x.speed_up(n) for x in group):.2f}x at {n:,}" for n in SECONDS
            )
            slow = sum(timing.speed_up(LARGE) < SLOW for timing in group)
            print(f"{len(group)} calls {title}: geometric mean {', '.join(means)}; {slow} below {SLOW}x")
    print(f"\n{'100 elements':^27}{'1,000,000 elements':^27}")
    print(f"{'NumPy':>9}{'Oarlock':>9}{'speed-up':>9}" * 2)
    for timing in sorted(timings, key=lambda timing: (timing not in on_data, timing.speed_up(LARGE))):
        if everything or timing.speed_up(LARGE) < SLOW:
            print(timing)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the calls that this regex matches")
    parser.add_argument("--all", action="store_true", help=f"list every call, not only those below {SLOW}x")
    parser.add_argument("--libraries", action="store_true", help="leave out NumPy's basic functions")
    options, start = parser.parse_args(), time.perf_counter()
    samples = all_samples(["numpy_functions"] * options.libraries)
    calls = {part.code: part for sample in samples for part in sample.parts}
    chosen = [call for code, call in calls.items() if re.search(options.pattern, code)]
    count, context = min(os.cpu_count(), 8), multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(count) as pool:
        signals = manager.Barrier(count), manager.Lock()
        shares = pool.starmap(run_share, [(chosen[k::count], *signals) for k in range(count)], chunksize=1)
    timings, failures = ([item for share in column for item in share] for column in zip(*shares, strict=True))
    report(timings, options.all or bool(options.pattern))
    print(*(f"FAILED {line}" for line in failures), f"Took {time.perf_counter() - start:.0f} s", sep="\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
