"""Writes the kept results into docs/performance.md, between its markers, and draws the chart.

It runs in the peers' environment, whose versions it names.
"""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

import first_call
import models
import scaling
import structures
from harness import chart, results
from harness.engines import PEERS, TITLES
from harness.ratios import FAMILIES, rows_of, summary
from harness.timing import readable
from programs import CASES

PAGE = results.ROOT / "docs" / "performance.md"
LIMITS, DEMANDS = (results.read(results.file_of(name)) for name in ("limits", "demands"))
NAMES = {"loops": "Loops", "fused": "Fused", "dense": "Dense", "calls": "Call"}
BASIC_CASES = (
    "fused/softmax/large/float32",
    "loops/conjugate_gradient/small/float64",
    "dense/product/large/float32",
    "calls/tanh/decorated/float32",
)


def times(ratio):
    return f"{ratio:.2f}x" if ratio else "-"


def duration(row, engine, figure="seconds"):
    if row.get(engine, "error"):
        return "failed"
    return readable(row.get(engine, figure)) if row.get(engine, figure) else "-"


def label(row):
    case = row.case
    sizes = ", ".join(map(str, case.dimensions))
    return f"{case.program}({sizes}){f' {case.size}' * (case.family == 'calls')}, {case.dtype}"


def share_of_limit(row):
    """The least time that the machine allows, over Oarlock's, and which limit sets it."""
    if not row.get("oarlock"):
        return "-"
    demand, rates = DEMANDS[row.case.name], LIMITS["bytes_a_second"]
    rate = max(rate for size, rate in rates if size >= min(demand["bytes"], rates[-1][0]))
    bounds = (demand["flops"] / LIMITS["flops"][row.case.dtype], "FMA"), (demand["bytes"] / rate, "memory")
    seconds, limit = max(bounds)
    return f"{seconds / row.get('oarlock'):.0%} {limit}"


def hardware():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ("numpy", "jax", "numba", "torch", "paddlepaddle", "onnxruntime")
    rates = LIMITS["bytes_a_second"][2::3]
    yield "Item", "Value"
    yield (
        "Processor",
        f"{processor[1] if processor else platform.machine()}, {len(os.sched_getaffinity(0))} cores",
    )
    yield (
        "FMA peak",
        ", ".join(f"{rate / 1e9:.0f} GFLOP/s in {dtype}" for dtype, rate in LIMITS["flops"].items()),
    )
    yield "Reading", ", ".join(f"{rate / 1e9:.0f} GB/s at {size / 2**20:.3g} MiB" for size, rate in rates)
    yield (
        "Software",
        ", ".join([f"Python {platform.python_version()}", *(f"{x} {version(x)}" for x in packages)]),
    )


def overview(rows):
    def line(name, ratios):
        return name, times(geometric_mean(ratios)), times(min(ratios))

    yield "Family", "Geometric mean", "Least"
    for family in FAMILIES:
        yield NAMES[family], *map(times, summary(rows, family))
    yield "**These four together**", *map(times, summary(rows, *FAMILIES))
    onnx, _, ours = models.kept()
    yield line("Models, over ONNX Runtime", [onnx[name]["seconds"] / ours[name]["seconds"] for name in ours])
    yield line("First call, over JAX", [theirs[1] / ours[1] for ours, theirs in first_call.kept().values()])


def family_table(rows, family):
    further = ["by_hand"] * (family == "loops")
    engines = [*PEERS, "oarlock"]
    yield "Program", *map(TITLES.get, engines), "Ratio", "Share of limit", *map(TITLES.get, further)
    for row in rows:
        if row.case.family == family:
            cells = [duration(row, engine) for engine in engines]
            beside = (f"{duration(row, engine)} ({times(row.over(engine))})" for engine in further)
            yield label(row), *cells, f"**{times(row.ratio)}**", share_of_limit(row), *beside


def updates(rows):
    yield "Program", "Numba", "Oarlock", "Ratio"
    for row in rows:
        if row.case.family == "updates":
            yield label(row), duration(row, "numba"), duration(row, "oarlock"), times(row.ratio)


def over_numpy(rows):
    yield "Program", "Over NumPy", "Over JAX"
    for row in rows:
        if row.case.name in BASIC_CASES:
            yield label(row), times(row.over("numpy")), times(row.over("jax"))


def memory(rows):
    yield "Program", "NumPy, MiB", "Oarlock, MiB"
    for row in rows:
        peaks = [row.get(engine, "peak_bytes") for engine in ("numpy", "oarlock")]
        if None not in peaks and row.case.dtype == "float64":
            yield label(row), *(f"{peak / 2**20:.1f}" for peak in peaks)


def main():
    rows, page = rows_of(CASES), PAGE.read_text()
    tables = {
        "hardware": hardware(),
        "overview": overview(rows),
        **{family: family_table(rows, family) for family in FAMILIES},
        "models": models.table(),
        "updates": updates(rows),
        "structures": structures.table(),
        "over-numpy": over_numpy(rows),
        "memory": memory(rows),
        "first-call": first_call.table(),
        "scaling": scaling.table(),
        **results.read(results.file_of("shipping")),
    }
    for name, table in tables.items():
        before, opening, rest = page.partition(f"<!-- {name} -->")
        page = f"{before}{opening}\n{results.markdown(table)}\n{rest[rest.index('<!-- end -->') :]}"
    PAGE.write_text(page)
    chart.draw([row for row in rows if row.case.family in FAMILIES], PAGE.with_suffix(".svg"))
    print(results.markdown(overview(rows)))


if __name__ == "__main__":
    main()
