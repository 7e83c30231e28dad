"""Times every NumPy and SciPy entry of the function table beside the real one, and checks the results.

`python benchmarks/functions.py [PATTERN]` runs the samples whose code matches.
"""

import copy
import math
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import oarlock
from timing import best_seconds, readable

sys.path.append(str(Path(__file__).parents[1] / "test"))
from numpy_samples import SAMPLES, operand
from oracle import check

SMALL, LARGE = 100, 1_000_000
TARGET = 0.8
SECONDS = {SMALL: 0.004, LARGE: 0.04}


def arguments(sample, count):
    """The largest operand has about `count` elements."""
    dtype = np.dtype(next(code for code in ("f8", "i8", "?") if np.dtype(code).kind in sample.kinds))
    is_vectors = set(sample.letters) <= set("vwik")
    rows = 1 if is_vectors else math.isqrt(count)
    random = np.random.default_rng(0)
    made = {letter: operand(letter, rows, count // rows, dtype, random) for letter in sample.letters}
    for letter in made.keys() & set("xyzuvw") if dtype.kind == "f" else ():
        made[letter] += random.random(made[letter].shape) / 8  # Real data has few ties.
    return tuple({**made, "k": 2}[letter] for letter in sample.letters)


def measure(sample, function, count):
    """NumPy's time and the compiled function's."""
    args = arguments(sample, count)
    compiled = check(function, args)
    return [
        best_seconds(f, *copy.deepcopy(args), seconds=SECONDS[count], rounds=3) for f in (function, compiled)
    ]


def main(pattern=""):
    slow, wrong, ratios, start = [], [], {SMALL: [], LARGE: []}, time.perf_counter()
    print(f"{'100 elements':^29} {'1,000,000 elements':^29}")
    print(f"{'NumPy':>10}{'Oarlock':>10}{'speed-up':>10}" * 2)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for sample in (sample for sample in SAMPLES if re.search(pattern, sample.code)):
            function = sample.function(Path(folder))
            try:
                times = {count: measure(sample, function, count) for count in ratios}
            except (AssertionError, oarlock.CompileError) as error:
                wrong.append(f"{sample.code}: {' '.join(str(error).split())[:200]}")
                continue
            for count, (theirs, ours) in times.items():
                ratios[count].append(theirs / ours)
                print(f"{readable(theirs):>10}{readable(ours):>10}{theirs / ours:>9.2f}x", end="")
            print(" ", sample.code, flush=True)
            if ratios[LARGE][-1] < TARGET:
                slow.append((ratios[LARGE][-1], *map(readable, times[LARGE]), sample.code))
    print(f"\n{len(ratios[LARGE])} samples in {time.perf_counter() - start:.0f} s")
    for count, found in ratios.items():
        print(f"Geometric mean at {count:,} elements: {np.exp(np.mean(np.log(found))):.2f}x")
    print(f"\n{len(slow)} below {TARGET}x at {LARGE:,} elements")
    for ratio, theirs, ours, code in sorted(slow):
        print(f"{theirs:>10}{ours:>10}{ratio:>9.2f}x  {code}")
    for line in wrong:
        print("FAILED", line)
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
