"""Whole programs under the bare decorator, beside CPython, and then the cost of single interpreted steps."""

import argparse
import gc
import re
import sys
import time
import timeit
import warnings
from statistics import geometric_mean

import numpy as np

import oarlock
from harness.timing import readable, wait_for_idle_threads
from whole_programs import small_costs
from whole_programs.catalogue import PROGRAMS, Program, assert_agree

WARM_UPS, ROUNDS, BATCH_SECONDS = 3, 11, 0.01
"""CPython 3.11 specialises a function with a `while` loop only at its eighth call, so the rounds go well past that."""


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def heading(*titles):
    print(f"\n| {' | '.join(titles)} |\n| --- |{' ---: |' * (len(titles) - 1)}")


def program_row(name):
    """The first run includes compiling. Later runs may compile too, so each is checked."""
    plain, ours = Program(name, "full"), Program(name, "full", oarlock.jit.to_static)
    want, times = plain.run(), []
    for _ in range(1 + ROUNDS):
        wait_for_idle_threads()
        seconds, got = timed(ours.run)
        assert_agree(got, want)
        wait_for_idle_threads()
        times.append((timed(plain.run)[0], seconds))
    theirs, best = np.min(times[1:], axis=0)
    ratio = theirs / best
    return ratio, [
        readable(theirs),
        readable(best),
        f"{ratio:.2f}x",
        readable(times[0][1]),
        len(ours.interpreted()),
    ]


def best_of_batches(timers):
    """The time of one call for each. Batches alternate, so that a busy moment costs them all alike."""
    counts = [max(1, min(5000, int(BATCH_SECONDS / timer.timeit(1)))) for timer in timers]
    batches = [[t.timeit(n) / n for t, n in zip(timers, counts, strict=True)] for _ in range(4 * ROUNDS)]
    return np.min(batches, axis=0)


def checked_timers(function, make_arguments):
    """For CPython and for Oarlock. The calls are spelt out, so that unpacking arguments is not timed.

    The collector runs, as it does in a program.
    """
    versions = [(f, make_arguments()) for f in (function, oarlock.jit.to_static(function))]
    for _ in range(WARM_UPS):
        want, got = (f(*given) for f, given in versions)
        assert_agree(got, want)
    timers = []
    for f, given in versions:
        names = {f"a{position}": value for position, value in enumerate(given)}
        timers.append(timeit.Timer(f"f({', '.join(names)})", gc.enable, globals={"f": f, **names}))
    return timers


def step_row(name):
    function, step = small_costs.STEPS[name]
    timers = [
        *checked_timers(function, lambda: (np.arange(4.0),)),
        timeit.Timer(step, globals=vars(small_costs)),
    ]
    theirs, ours, alone = best_of_batches(timers)
    return theirs / ours, [f"{1e6 * x:.2f}" for x in (theirs, ours, alone, ours - alone)]


def other_row(name):
    theirs, ours = best_of_batches(checked_timers(*small_costs.OTHERS[name]))
    return theirs / ours, [readable(theirs), readable(ours), f"{theirs / ours:.3g}x"]


def table(names, pattern, measure, *titles):
    """Prints a row for each name that matches, and gives the ratios, with `None` for a failure."""
    ratios = {}
    for name in filter(re.compile(pattern).search, names):
        if not ratios:
            heading(*titles)
        try:
            ratios[name], cells = measure(name)
        except Exception as error:
            ratios[name], cells = (
                None,
                [f"FAILED, {type(error).__name__}: {' '.join(str(error).split())[:200]}"],
            )
        print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("regex", nargs="?", default="", help="take only the rows whose names match")
    pattern = parser.parse_args().regex
    warnings.simplefilter("ignore", oarlock.InterpreterWarning)
    titles = ("Program", "CPython", "Oarlock", "Ratio", "First run", "Interpreted steps")
    programs = table(PROGRAMS, pattern, program_row, *titles)
    if right := {name: ratio for name, ratio in programs.items() if ratio}:
        least = min(right, key=right.get)
        print(f"\n{len(right)} of {len(programs)} are right.", end=" ")
        print(f"Geometric mean: {geometric_mean(right.values()):.2f}x. Least: {right[least]:.2f}x, {least}.")
    titles = ("A call with", "CPython, us", "Oarlock, us", "The step alone, us", "Beyond the step, us")
    steps = table(small_costs.STEPS, pattern, step_row, *titles)
    others = table(small_costs.OTHERS, pattern, other_row, "Function", "CPython", "Oarlock", "Ratio")
    return None in (programs | steps | others).values()


if __name__ == "__main__":
    sys.exit(main())
