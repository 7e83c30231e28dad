"""The time of a first call in a new process, after imports and with an empty cache, beside `jax.jit`'s."""

import argparse
import re
import tempfile
import time

from harness import engines, processes, results
from harness.measure import check
from harness.timing import readable
from programs import CASES

ENGINES = ("oarlock", "jax")
SMALL = [case for case in CASES if re.match("(loops|fused)/.*/small/float32", case.name)]


def measure(engine, case):
    """The seconds that decorating takes, and then those of the first call."""
    prepare, arguments = engines.load(engine), case.arguments()
    start = time.perf_counter()
    function, arguments = prepare(case, arguments)
    decorated = time.perf_counter()
    result = function(*arguments)
    called = time.perf_counter()
    check(engine, case, result)
    return decorated - start, called - decorated


def kept():
    """For each program, Oarlock's two times and JAX's."""
    ours, theirs = (results.read(results.file_of(f"first-{engine}")) for engine in ENGINES)
    return {program: (ours[program], theirs[program]) for program in ours if program in theirs}


def table():
    yield "Program", "Oarlock", "JAX", "Ratio", "Oarlock's set-up", "JAX's set-up"
    for program, ((our_set_up, ours), (their_set_up, theirs)) in kept().items():
        times = map(readable, (our_set_up, their_set_up))
        yield program, readable(ours), readable(theirs), f"{theirs / ours:.2f}x", *times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the case's name")
    parser.add_argument("-e", "--engines", nargs="*", choices=ENGINES, default=ENGINES)
    parser.add_argument("--here", choices=ENGINES, help="measure one engine in this process")
    options = parser.parse_args()
    for case in (case for case in SMALL if re.search(options.pattern, case.name)):
        if options.here:
            return results.update(
                results.file_of(f"first-{options.here}"), {case.program: measure(options.here, case)}
            )
        for engine in options.engines:
            with tempfile.TemporaryDirectory() as empty:
                processes.run(
                    "first_call",
                    case.name,
                    "--here",
                    engine,
                    among_peers=engine == "jax",
                    OARLOCK_CACHE_DIR=empty,
                )
    print(results.markdown(table()))


if __name__ == "__main__":
    main()
