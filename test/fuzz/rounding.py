"""Tells a wrong answer from rounding, which the compiler may do differently and a program may amplify.

The program is run under CPython with each inexact value moved by a few units in the last place. A
difference no larger than those runs show proves nothing.
"""

import ast
import itertools

import numpy as np
from grammar import NAMES

APPROXIMATE = {"exp", "tanh", "sin", "log1p", "hypot", "var", "std", "norm"}
REORDERED = {"sum", "mean", "prod", "cumsum", "dot", "einsum", "square", "outer", "abs", "sign", "sqrt"}
REORDERED |= {"nansum", "tensordot", "convolve", "median"}
RUNS = 6


class _Shaken(ast.NodeTransformer):
    def visit_BinOp(self, node, always=False):
        always |= isinstance(getattr(node, "op", None), ast.Pow)
        arguments = [self.generic_visit(node), ast.Constant(always)]
        return ast.Call(ast.Name("shake", ast.Load()), arguments, [])

    def visit_Call(self, node):
        name = getattr(node.func, "attr", None)
        if name in APPROXIMATE | REORDERED:
            return self.visit_BinOp(node, name in APPROXIMATE)
        return self.generic_visit(node)


def _shake(random, value, always):
    values = np.array(value)
    if values.dtype.kind not in "fc":
        return value
    for part in (values.real, values.imag) if values.dtype.kind == "c" else (values,):
        precision = np.finfo(part.dtype)
        leading = np.ldexp(np.frexp(part.astype(np.float64))[0], precision.nmant * 3 // 4)
        inexact = always | (leading != np.rint(leading)) | (np.abs(part) > 1 / precision.eps)
        moved = part + np.spacing(part) * random.choice([-2, -1, 1, 2], part.shape).astype(part.dtype)
        np.copyto(part, moved, where=inexact & np.isfinite(part) & (part != 0))
        # The sign of a NaN differs between processors, and between NumPy's own routines.
        np.copyto(
            part,
            np.copysign(part, random.choice([-1, 1], part.shape).astype(part.dtype)),
            where=np.isnan(part),
        )
    return values if isinstance(value, np.ndarray) else type(value)(values[()])


def shaken_programs(source):
    code = compile(ast.fix_missing_locations(_Shaken().visit(ast.parse(source))), "<shaken>", "exec")
    for seed in range(RUNS):
        random = np.random.default_rng(seed)
        exec(code, names := {**NAMES, "shake": lambda *given, random=random: _shake(random, *given)})
        yield names["program"]


def distance(got, want):
    """The largest difference between two results, which is infinite if they are not alike."""
    if type(got) is not type(want):
        return np.inf
    if isinstance(want, tuple):
        return max(itertools.starmap(distance, itertools.zip_longest(got, want)), default=0)
    if not isinstance(want, np.ndarray | np.generic | int | float | complex):
        return 0 if got == want else np.inf
    got, want = np.asarray(got, np.complex128), np.asarray(want, np.complex128)
    if got.shape != want.shape:
        return np.inf
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.abs(got - want)[~same], nan=np.inf, posinf=np.inf).max(initial=0)
