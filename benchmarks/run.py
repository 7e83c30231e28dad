"""Times the programs under each engine, checks every result against NumPy's, and prints the ratios.

Results are kept in build/bench, so an engine that is left out is compared as it was last measured.
"""

import argparse
import re
import sys

from harness import processes, results
from harness.engines import TITLES, takes_part
from harness.ratios import FAMILIES, rows_of, summary
from harness.timing import readable
from programs import CASES


def show(rows):
    def cell(seconds):
        return f"{readable(seconds) if seconds else '-':>9}"

    print(f"{'':42}", *(f"{engine:>9}" for engine in TITLES), "  ratio", "1st call")
    for row in rows:
        ratio = f"{row.ratio:6.2f}x" if row.ratio else f"{'-':>7}"
        times = (cell(row.get(engine)) for engine in TITLES)
        print(f"{row.case.name:42}", *times, ratio, cell(row.get("oarlock", "first_call")))
    for families in (*zip(FAMILIES, strict=True), FAMILIES, ("updates",)):
        if found := summary(rows, *families):
            print(f"{' + '.join(families)}: geometric mean {found[0]:.2f}x, least {found[1]:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for family/program/size/dtype")
    parser.add_argument("-e", "--engines", nargs="*", choices=TITLES, default=list(TITLES))
    parser.add_argument("-s", "--seconds", type=float, default=0.2, help="time for each case; 0 only checks")
    options = parser.parse_args()
    cases = [case for case in CASES if re.search(options.pattern, case.name)]
    for engine in options.engines:
        if names := [case.name for case in cases if takes_part(engine, case)]:
            print(f"{TITLES[engine]}: {len(names)} cases", flush=True)
            processes.run(
                "harness.measure",
                engine,
                results.file_of(engine),
                *names,
                "--seconds",
                options.seconds,
                among_peers=engine != "oarlock",
            )
    rows = rows_of(cases)
    show(rows)
    errors = [
        f"{row.case.name} under {engine}: {error}"
        for row in rows
        for engine in options.engines
        if (error := row.get(engine, "error"))
    ]
    sys.exit("\n".join(errors) or None)


if __name__ == "__main__":
    main()
