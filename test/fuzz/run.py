"""Runs generated programs, prints each fault, and counts the verdicts."""

import argparse
import collections
import itertools
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
os.environ.setdefault("OARLOCK_NUM_THREADS", "3")

from generator import MACHINES, generate
from judging import FAULTS, Judge
from reducing import reduce


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--reduce", action="store_true", help="shrink each fault's program")
    parser.add_argument("--refusals", action="store_true", help="treat refusals as faults")
    parser.add_argument("--machine", choices=dict(MACHINES), help="take only the programs for this one")
    options = parser.parse_args()
    shown = FAULTS + ("refused",) * options.refusals
    counts, refusals = collections.Counter(), collections.defaultdict(list)
    cases = ((seed, generate(seed)) for seed in itertools.count(options.start))
    wanted = ((seed, case) for seed, case in cases if options.machine in (None, case.machine))
    with Judge() as judge:
        for seed, case in itertools.islice(wanted, options.count):
            verdict = judge(case)
            counts[verdict.kind] += 1
            if verdict.kind in shown:
                if options.reduce:
                    case, verdict = reduce(case, verdict, judge)
                print(
                    f"seed {seed}: {verdict.kind}: {verdict.summary}\n{case}\n{verdict.details}\n", flush=True
                )
            elif verdict.kind == "refused":
                refusals[verdict.summary].append(seed)
            if counts.total() % 100 == 0 or counts.total() == options.count:
                print(f"{counts.total()} programs: {dict(counts)}", flush=True)
    for cause, seeds in refusals.items():
        print(f"seeds {seeds} refused: {cause}")
    return any(counts[kind] for kind in shown)


if __name__ == "__main__":
    sys.exit(main())
