"""Times sparse products and two solvers beside SciPy, on the same source, and checks the results."""

import argparse
import re
import statistics

import numpy as np
import scipy.sparse as sp

import oarlock
from harness.timing import best_seconds, readable

COLUMNS = 8


def grid(side):
    """The five-point Laplacian: short rows in a band."""
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.kronsum(line, line, format="csr")


def graph(nodes, degree):
    """Entries in random places."""
    random, count = np.random.default_rng(0), nodes * degree
    places = random.integers(nodes, size=(2, count), dtype=np.int32)
    return sp.csr_array((random.random(count) / degree, tuple(places)), shape=(nodes, nodes))


MATRICES = {
    "grid 30": lambda: grid(30),
    "grid 500": lambda: grid(500),
    "graph 100k x 10": lambda: graph(100_000, 10),
    "graph 10k x 100": lambda: graph(10_000, 100),
}


def page_rank(a, x):
    for _ in range(20):
        x = 0.15 + 0.085 * (a @ x)
    return x


def least_squares(a, x):
    """Landweber's iteration, which multiplies from both sides."""
    guess = np.zeros_like(x)
    for _ in range(10):
        guess += 0.01 * (a.T @ (x - a @ guess))
    return guess


USES = {
    "a @ vector": (lambda a, x: a @ x, lambda n: (n,)),
    "vector @ a": (lambda a, x: x @ a, lambda n: (n,)),
    "a @ matrix": (lambda a, x: a @ x, lambda n: (n, COLUMNS)),
    "matrix @ a": (lambda a, x: x @ a, lambda n: (COLUMNS, n)),
    "page rank": (page_rank, lambda n: (n,)),
    "least squares": (least_squares, lambda n: (n,)),
    "sum(axis=0)": (lambda a, x: a.sum(axis=0), lambda n: (n,)),
    "sum()": (lambda a, x: a.sum(), lambda n: (n,)),
    "diagonal": (lambda a, x: a.diagonal(), lambda n: (n,)),
    "scaled": (lambda a, x: (2 * a).data, lambda n: (n,)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the rows that this regex matches")
    parser.add_argument("--seconds", type=float, default=0.3, help="how long to time each for")
    options, speedups = parser.parse_args(), []
    compiled = {use: oarlock.jit.to_static(function, full_graph=True) for use, (function, _) in USES.items()}
    for name, make in MATRICES.items():
        for a in (matrix := make(), matrix.tocsc()):
            for use, (function, shape) in USES.items():
                if not re.search(options.pattern, row := f"{name:16} {a.format} {use:14}"):
                    continue
                x = np.random.default_rng(1).standard_normal(shape(a.shape[0]))
                np.testing.assert_allclose(compiled[use](a, x), function(a, x), rtol=1e-9, atol=1e-9)
                theirs, ours = (
                    best_seconds(f, a, x, seconds=options.seconds) for f in (function, compiled[use])
                )
                speedups.append(theirs / ours)
                print(
                    f"{row} SciPy {readable(theirs):>8}  Oarlock {readable(ours):>8}  {theirs / ours:5.1f}x"
                )
    print(f"geometric mean {statistics.geometric_mean(speedups):.1f}x, least {min(speedups):.1f}x")


if __name__ == "__main__":
    main()
