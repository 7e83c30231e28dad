"""Times the working tree against a commit, and fails if a family, a model or first calls are over 5% slower."""

import argparse
import itertools
import re
import sys
import tempfile
import time
from pathlib import Path

from comparison import versions
from comparison.sampling import Sampler
from comparison.subjects import SUBJECTS
from comparison.verdict import BASE, TREE, Measurements
from harness.results import ROOT

FULL_ROUNDS, MOST_ROUNDS = 3, 9


def measure(folder: Path, names: list[str], deadline: float) -> Measurements:
    """Everything in the first rounds, and then, until the deadline, whatever is in doubt."""
    measurements = Measurements()
    sampler = Sampler(folder, measurements)
    for number in range(MOST_ROUNDS):
        if number < FULL_ROUNDS:
            chosen = [name for name in names if name not in measurements.failures]
            subjects = map(SUBJECTS.get, chosen)
        else:
            chosen = measurements.doubtful() if time.monotonic() < deadline else []
            subjects = itertools.takewhile(lambda _: time.monotonic() < deadline, map(SUBJECTS.get, chosen))
        if not chosen:
            break
        print(f"Round {number + 1}: {len(chosen)} of {len(names)} cases", flush=True)
        sampler.run_round(subjects, number)
    return measurements


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", help="the commit to compare with")
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the names of the cases to time")
    parser.add_argument(
        "--minutes", type=float, default=10, help="when to stop measuring doubtful cases again (default: 10)"
    )
    options, start = parser.parse_args(), time.monotonic()
    if (commit := versions.commit_named(ROOT, options.base)) is None:
        parser.error(f"{options.base!r} is not a commit of this repository")
    try:
        names = list(filter(re.compile(options.pattern).search, SUBJECTS))
    except re.error as error:
        parser.error(f"{options.pattern!r} is not a regex: {error}")
    if not names:
        parser.error(f"no case matches {options.pattern!r}; they are:\n" + "\n".join(SUBJECTS))
    with tempfile.TemporaryDirectory(prefix="oarlock-compare-") as scratch:
        folder = Path(scratch).resolve()
        versions.install(versions.extract(ROOT, commit, folder / "checkout"), folder / BASE)
        versions.install(ROOT, folder / TREE)
        measurements = measure(folder, names, start + 60 * options.minutes)
    print(*measurements.table(), sep="\n")
    print(f"\nCompared with {commit} in {time.monotonic() - start:.0f} s", flush=True)
    sys.exit("\n".join(f"error: {problem}" for problem in measurements.problems()) or None)


if __name__ == "__main__":
    main()
