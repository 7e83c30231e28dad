"""Runs generated programs, prints each fault, and counts the verdicts."""

import argparse
import collections
import contextlib
import itertools
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
os.environ.setdefault("OARLOCK_NUM_THREADS", "3")

import comparing
import generator
import interpreted.mode
import objects.comparing
import objects.generator
import objects.structures.comparing
import objects.structures.generator
from judging import FAULTS, Judge
from reducing import reduce

import call_modes

SHOWN_SEEDS = 5
GRAMMARS = {
    "arrays": (generator.generate, comparing.compare, 5000),
    "objects": (objects.generator.generate, objects.comparing.compare, 2000),
    "structures": (objects.structures.generator.generate, objects.structures.comparing.compare, 2000),
}
"""What writes a program, what compares it with CPython, and how many programs make a full run."""
INTERPRETED = {
    "arrays": (interpreted.mode.generate_arrays, interpreted.mode.compare, 1000),
    "objects": (interpreted.mode.generate_objects, interpreted.mode.compare, 1000),
    "structures": (interpreted.mode.generate_structures, interpreted.mode.compare, 500),
}
"""The same, for programs with statements that cannot be compiled."""


def fuzz(grammar, options):
    """Whether it found a fault."""
    generate, compare, count = (INTERPRETED if options.interpreted else GRAMMARS)[grammar]
    count = options.count or count
    shown = FAULTS + ("refused",) * options.refusals
    counts, remarks = collections.Counter(), collections.defaultdict(list)
    cases = ((seed, generate(seed)) for seed in itertools.count(options.start))
    wanted = ((seed, case) for seed, case in cases if not options.machine or options.machine == case.machine)
    with Judge(compare) as judge:
        for seed, case in itertools.islice(wanted, count):
            verdict = judge(case)
            counts[verdict.kind] += 1
            if verdict.kind in shown:
                if options.reduce:
                    case, verdict = reduce(case, verdict, judge)
                print(
                    f"seed {seed}: {verdict.kind}: {verdict.summary}\n{case}\n{verdict.details}\n", flush=True
                )
            elif verdict.kind == "refused":
                remarks[f"refused: {verdict.summary}"].append(seed)
            for note in verdict.notes:
                remarks[note].append(seed)
            if counts.total() % 100 == 0 or counts.total() == count:
                print(f"{grammar}, {counts.total()} programs: {dict(counts)}", flush=True)
    print(
        f"{counts['right']} of {counts.total()} were compiled{'' if options.interpreted else ' whole'}, and right"
    )
    for remark, seeds in sorted(remarks.items(), key=lambda pair: -len(pair[1])):
        print(f"{len(seeds)} {remark} (seeds {', '.join(map(str, seeds[:SHOWN_SEEDS]))})")
    return any(counts[kind] for kind in shown)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, help="the number of programs from each grammar")
    parser.add_argument("--reduce", action="store_true", help="shrink each fault's program")
    parser.add_argument("--refusals", action="store_true", help="treat refusals as faults")
    parser.add_argument("--grammar", choices=GRAMMARS, help="take only this one")
    parser.add_argument("--interpreted", action="store_true", help="drop in uncompilable statements")
    parser.add_argument("--machine", choices=dict(generator.MACHINES), help="take only array programs for it")
    parser.add_argument("--calls", choices=call_modes.MODES, help="outline every function that can be")
    options = parser.parse_args()
    if options.machine and options.grammar not in (None, "arrays"):
        parser.error("--machine applies only to the array grammar")
    if options.machine == "gpu" and options.interpreted:
        parser.error("--interpreted does not apply to the GPU, which refuses what cannot be compiled")
    offered = INTERPRETED if options.interpreted else GRAMMARS
    chosen = "arrays" if options.machine else options.grammar
    with call_modes.outlining_everything(options.calls) if options.calls else contextlib.nullcontext():
        found = [fuzz(grammar, options) for grammar in offered if chosen in (None, grammar)]
    return any(found)


if __name__ == "__main__":
    sys.exit(main())
