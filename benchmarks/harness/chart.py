"""The chart of every program's ratio."""

import matplotlib.pyplot as plt

COLOURS = {"small": "#d55e00", "large": "#0072b2", "decorated": "#009e73", "loaded": "#cc79a7"}


def draw(rows, file):
    rows = [row for row in rows if row.ratio]
    labels = list(dict.fromkeys(f"{row.case.family}: {row.case.program}" for row in rows))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "oarlock", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 0.25 * len(labels) + 1.4), layout="constrained")
    for size, colour in COLOURS.items():
        for dtype, marker in (("float32", "o"), ("float64", "x")):
            cases = [row for row in rows if (row.case.size, row.case.dtype) == (size, dtype)]
            heights = [f"{row.case.family}: {row.case.program}" for row in cases]
            ratios = [row.ratio for row in cases]
            axes.scatter(
                ratios, list(map(labels.index, heights)), 22, colour, marker, label=f"{size}, {dtype}"
            )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.grid(alpha=0.25)
    axes.set_xlabel("Oarlock's speed over the fastest peer's. Left of 1x is a loss.")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(file, metadata={"Date": None, "Creator": None})
