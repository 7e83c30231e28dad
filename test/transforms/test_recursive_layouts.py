"""Random recursions over arrays, whose views, aliases and results differ from one level to the next."""

import random
import runpy

import pytest

import oarlock
from oracle import check, normal

VIEWS = [
    "{}",
    "{}",
    "{}[1:]",
    "{}[:-1]",
    "{}[::-1]",
    "{}[::2]",
    "{}[n:]",
    "{}.copy()",
    "({} * 0.5)",
    "np.ones(5)",
]
OF_MATRICES = ["{}", "{}[1:]", "{}[:, 1:]", "{}[::-1]", "{}.T", "{}.copy()", "np.ones((3, 3))"]
STEPS = [
    "{a}[...] += 1.0",
    "{a}[n % 3] = t",
    "t += float({a}.sum())",
    "t += float({a}[-1].sum())",
    "t += len({a})",
    "c = {a} + 1.0",
    "c = {view}",
    "{a}[:1] = {b}[-1:]",
    "for k in range(min(len({a}), len({b}))): {a}[k] += {b}[k - 1]",
    "print(n, {a}.shape)",
]


def source(seed):
    chance = random.Random(seed)
    names, views = ["f", "g"][: chance.randint(1, 2)], OF_MATRICES if seed % 4 == 3 else VIEWS

    def view():
        return chance.choice(views).format(chance.choice("abc"))

    def steps():
        chosen = chance.choices(STEPS, k=chance.randint(0, 2))
        return [x.format(a=chance.choice("abc"), b=chance.choice("abc"), view=view()) for x in chosen]

    def call():
        header = chance.choice(["if True:", "if True:", "if n % 2:", "for _ in range(n % 3):"])
        return f"{header} c, t = {chance.choice(names)}({view()}, {view()}, t, n - 1)"

    lines = ["import numpy as np"]
    for name in names:
        body = ["c = a", *steps(), f"if n == 0: return {view()}, t", *steps(), call(), *steps()]
        body += [call(), *steps()] * chance.randint(0, 1)
        lines += [f"def {name}(a, b, t, n):", *(f"    {x}" for x in (*body, f"return {view()}, t"))]
    return "\n".join(
        [*lines, "def main(a, b, n):", "    c, t = f(a, b, 0.0, n)", "    c += 1.0", "    return c, t\n"]
    )


def run(seed, folder):
    (path := folder / f"recursion_{seed}.py").write_text(source(seed))
    main, shape = runpy.run_path(str(path))["main"], (7, 7) if seed % 4 == 3 else (24,)
    spec = oarlock.static.InputSpec([None] * len(shape), "float64")

    def overlapping():
        return (x := normal(*shape)), x, 3

    calls = [(normal(*shape), normal(*shape, seed=1), n) for n in range(5)]
    compiled = oarlock.jit.to_static(main, [spec, spec, int], full_graph=True)
    check(main, *calls, *[overlapping] * (seed % 3 == 0), compiled=compiled)


@pytest.mark.parametrize("seed", range(6))
def test_a_random_recursion_behaves_as_in_cpython(seed, tmp_path):
    run(seed, tmp_path)
