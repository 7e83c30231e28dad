"""Programs on containers, instances and text under the bare decorator, beside CPython and Numba.

A call's time includes converting its arguments and results. Each program has a new process and an empty cache.
"""

import argparse
import contextlib
import gc
import subprocess
import sys
import tempfile
import time
from statistics import geometric_mean

from harness import processes, results
from harness.timing import readable
from structure_programs import PROGRAMS

ENGINES = ("oarlock", "numba")
LEAST_ROUNDS, MOST_ROUNDS, SECONDS = 4, 15, 0.4
"""Rounds go on for so many seconds at each size."""


def seconds_of(function, arguments):
    """The collector runs, as it does in a program, but not over what making the arguments has left."""
    gc.collect()
    gc.freeze()
    start = time.perf_counter()
    result = function(*arguments)
    seconds = time.perf_counter() - start
    del result
    gc.unfreeze()
    return seconds


def best_times(program, size, *functions):
    """The functions take turns, so that a busy moment costs them alike. A call may change its arguments."""
    rounds, end = [], time.perf_counter() + SECONDS
    while len(rounds) < LEAST_ROUNDS or (len(rounds) < MOST_ROUNDS and time.perf_counter() < end):
        rounds.append([seconds_of(function, program.arguments(size)) for function in functions])
    return [min(times) for times in zip(*rounds, strict=True)]


def check(program, function, size):
    is_right = program.outcome(function, size) == program.outcome(program.function, size)
    assert is_right, f"the outcome at size {size} is not CPython's"


def check_native(function):
    for step in function.report().interpreted:
        raise AssertionError(f"line {step.line} is interpreted: {step.reason}")


def measure_oarlock(program):
    import oarlock

    oarlock.jit.to_static(lambda x: x + 1)(1)  # It generates the support library, once on a machine.
    function = oarlock.jit.to_static(program.function)
    first_call, times = seconds_of(function, program.arguments(program.sizes[0])), []
    for size in program.sizes:
        check(program, function, size)
        check_native(function)
        times.append(best_times(program, size, program.function, function))
    check_native(function)
    cpython, seconds = zip(*times, strict=True)
    compilations = sum(len(signature.builds) for signature in function.report().signatures)
    return {"cpython": cpython, "seconds": seconds, "first_call": first_call, "compilations": compilations}


def measure_numba(program):
    from peers import structures_in_numba

    if (function := getattr(structures_in_numba, program.function.__name__, None)) is None:
        return {}
    for size in program.sizes:
        check(program, function, size)
    return {"seconds": [best_times(program, size, function)[0] for size in program.sizes]}


def file_of(engine):
    return results.file_of(f"structures-{engine}")


def measure_here(engine, names):
    for name in names:
        try:
            figures = {"oarlock": measure_oarlock, "numba": measure_numba}[engine](PROGRAMS[name])
        except Exception as error:
            figures = {"error": f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"}
        results.update(file_of(engine), {name: figures})


def measure_apart(engine, names):
    results.update(file_of(engine), {name: {"error": "the process died"} for name in names})
    among_peers = engine == "numba" and processes.PEERS_PYTHON.exists()
    with tempfile.TemporaryDirectory() as empty, contextlib.suppress(subprocess.CalledProcessError):
        processes.run(
            "structures", *names, "--here", engine, among_peers=among_peers, OARLOCK_CACHE_DIR=empty
        )


def kept(names):
    """For each program that has been measured, Oarlock's figures and Numba's."""
    ours, numba = (results.read(file_of(engine)) for engine in ENGINES)
    return {name: (ours[name], numba.get(name, {})) for name in names if name in ours}


def table(names=PROGRAMS):
    """A pair of figures is for the small size and the large one."""

    def shown(ratios):
        return ", ".join(f"{ratio:.3g}x" for ratio in ratios) or "-"

    def over(theirs, ours):
        return [their / our for their, our in zip(theirs, ours, strict=False)]

    titles = "CPython", "Oarlock", "Over CPython", "Over Numba", "Growth", "CPython's growth"
    yield "Program", *titles, "First call", "Compilations"
    over_cpython, over_numba = [], []
    for name, (ours, numba) in kept(names).items():
        if "error" in ours:
            yield name, f"failed: {ours['error']}", *["-"] * 7
            continue
        times = ours["cpython"], ours["seconds"]
        ratios = over(*times), over(numba.get("seconds", ()), ours["seconds"])
        over_cpython += ratios[0]
        over_numba += ratios[1]
        yield (
            name,
            *(", ".join(map(readable, pair)) for pair in times),
            shown(ratios[0]),
            f"failed: {numba['error']}" if "error" in numba else shown(ratios[1]),
            *(shown([large / small]) for small, large in reversed(times)),
            readable(ours["first_call"]),
            str(ours["compilations"]),
        )
    for title, summary in (("**Geometric mean**", geometric_mean), ("**Least**", min)):
        yield title, "", "", *(shown(x and [summary(x)]) for x in (over_cpython, over_numba)), *[""] * 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"all by default: {', '.join(PROGRAMS)}")
    parser.add_argument("-e", "--engines", nargs="*", choices=ENGINES, default=ENGINES)
    parser.add_argument("--here", choices=ENGINES, help="measure one engine in this process")
    options = parser.parse_args()
    names = options.names or list(PROGRAMS)
    if unknown := [name for name in names if name not in PROGRAMS]:
        parser.error(f"there is no program named {unknown[0]}: choose from {', '.join(PROGRAMS)}")
    if options.here:
        return measure_here(options.here, names)
    for name in names if "oarlock" in options.engines else ():
        measure_apart("oarlock", [name])
    if "numba" in options.engines:
        measure_apart("numba", names)
    print(results.markdown(table(names)))
    return any("error" in figures for pair in kept(names).values() for figures in pair)


if __name__ == "__main__":
    sys.exit(main())
