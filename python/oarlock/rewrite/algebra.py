"""The compiler's own rewrites. The tests check them, so a compilation does not."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from mlir import ir

from oarlock.rewrite.passes import RegisterPass
from oarlock.rewrite.patterns.expressions import derive
from oarlock.rewrite.patterns.pass_desc import PassDesc
from oarlock.rewrite.patterns.rule import Rule
from oarlock_dialect.regions import producer, walk
from oarlock_transforms.functions import host_functions

OP = PassDesc.OP

NARROW_COLUMNS, TALL_ROWS = 16, 256
"""A product computes whole tiles, so two narrower than one tile cost twice what their union does."""
OUTPUTS_PER_WEIGHT = 4
"""Weights may change between calls, so folding scales them on each one. It must save more than that."""


def _composed(inner: tuple[int, ...], outer: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(inner[axis] for axis in outer)


def _cancel(inner: tuple[int, ...], outer: tuple[int, ...]) -> bool:
    return _composed(inner, outer) == tuple(range(len(inner)))


@RegisterPass(check=False)
def merge_transposes() -> Any:
    """Two transposes become one, or none."""
    axes = []

    def undone(x: Any) -> Any:
        outer = OP.transpose(inner := OP.transpose(x))
        derive(_cancel, inner.Attr("axes"), outer.Attr("axes")).EQ(True)
        return outer

    def chained(x: Any) -> Any:
        outer = OP.transpose(inner := OP.transpose(x))
        axes.append(derive(_composed, inner.Attr("axes"), outer.Attr("axes")))
        return outer

    return [(undone, lambda x: x), (chained, lambda x: x.transpose(axes[0]))]


def _swapped(x: Any) -> Any:
    return np.swapaxes(x, -1, -2)


@RegisterPass(check=False)
def fold_transposes_into_products() -> Any:
    """The transpose of a product with a transposed operand is a product, which is written straight out."""

    def matrices(a: Any, b: Any) -> Any:
        a.ndim.GE(2)
        b.ndim.GE(2)
        return a @ b

    return [
        (lambda a, b: _swapped(matrices(_swapped(a), _swapped(b))), lambda a, b: b @ a),
        (lambda a, b: _swapped(matrices(a, _swapped(b))), lambda a, b: b @ _swapped(a)),
        (lambda a, b: _swapped(matrices(_swapped(a), b)), lambda a, b: _swapped(b) @ a),
    ]


@RegisterPass(check=False)
def merge_narrow_products() -> Any:
    """Two narrow products of one tall matrix become one product and two slices."""

    def apart(x: Any, u: Any, v: Any) -> Any:
        for weight in (u, v):
            weight.ndim.EQ(2)
            weight.dtype.EQ(x.dtype)
            weight.shape[0].EQ(x.shape[-1])
            weight.shape[1].GE(2)
        derive(lambda dtype: dtype.name in ("float32", "float64"), x.dtype).EQ(True)
        x.shape[-2].GE(TALL_ROWS)
        (u.shape[1] + v.shape[1]).LE(NARROW_COLUMNS)
        return x @ u, x @ v

    def together(x: Any, u: Any, v: Any) -> Any:
        both = x @ np.concatenate([u, v], axis=1)
        return both[..., : u.shape[1]], both[..., u.shape[1] :]

    return apart, together


def _folding_pays(output: tuple[int | None, ...], weight: tuple[int | None, ...]) -> bool:
    least_outputs = math.prod(1 if size is None else size for size in output)
    return None not in weight and least_outputs >= OUTPUTS_PER_WEIGHT * math.prod(filter(None, weight))


@RegisterPass(check=False)
def fold_batch_norm() -> Any:
    """Batch norm after a convolution becomes part of its weight and bias."""

    def normalised(x: Any, weight: Any, bias: list[Any], *statistics: Any) -> Any:
        convolved = OP.conv2d(x, weight, *bias)
        result = OP.batch_norm(convolved, *statistics)
        for vector in (*bias, *statistics):
            vector.shape.EQ(weight.shape[:1])
        for operand in (weight, *bias, *statistics):
            operand.dtype.EQ(x.dtype)
        derive(lambda dtype: dtype.name in ("float32", "float64"), x.dtype).EQ(True)
        result.Attr("epsilon").GT(0)
        derive(_folding_pays, convolved.shape, weight.shape).EQ(True)
        return result

    def folded(x: Any, weight: Any, offset: Any, variance: Any, scale: Any, shift: Any) -> Any:
        epsilon = OP.constant()
        epsilon.Attr("value").MappedPattern(op="batch_norm", name="epsilon")
        factor = scale / np.sqrt(variance + epsilon)
        result = OP.conv2d(x, weight * factor[:, None, None, None], offset * factor + shift)
        for name in ("stride", "padding", "dilation", "groups"):
            result.Attr(name).MappedPattern(op="conv2d")
        return result

    return [
        (
            lambda x, weight, mean, variance, scale, shift: normalised(
                x, weight, [], mean, variance, scale, shift
            ),
            lambda x, weight, mean, variance, scale, shift: folded(x, weight, -mean, variance, scale, shift),
        ),
        (
            lambda x, weight, bias, mean, variance, scale, shift: normalised(
                x, weight, [bias], mean, variance, scale, shift
            ),
            lambda x, weight, bias, mean, variance, scale, shift: folded(
                x, weight, bias - mean, variance, scale, shift
            ),
        ),
    ]


PASSES = (merge_transposes, fold_transposes_into_products, merge_narrow_products, fold_batch_norm)


def simplify(module: ir.Module, check: bool = False) -> dict[str, int]:
    """Apply the built-in rewrites.

    Returns how many rewrites each of `PASSES` made.
    """
    counts, edges = {}, _edges(module)
    for rewrite in PASSES:
        if any(_could_match(rule, edges) for rule in rewrite.rules):
            counts[rewrite.name] = rewrite.run(module, check)
            edges = _edges(module) if counts[rewrite.name] else edges
    return {name: count for name, count in counts.items() if count}


_WATCHED = {f"oar.{node.name}" for rewrite in PASSES for rule in rewrite.rules for node in rule.matched}


def _edges(module: ir.Module) -> set[tuple[str, str]]:
    """The names of each op and its first operands' producers. `shared` means that two ops have one first operand."""
    edges, seen = set(), set()
    for operation in (operation for function in host_functions(module) for operation in walk(function)):
        if (name := operation.name) in _WATCHED:
            operands = list(operation.operands)
            edges |= {(name, source.name) for source in map(producer, operands) if source is not None}
            edges |= {(name, "shared")} if (name, operands[0]) in seen else set()
            seen.add((name, operands[0]))
    return edges


def _could_match(rule: Rule, edges: set[tuple[str, str]]) -> bool:
    """A quick test that spares most programs the cost of compiling PDL."""
    needed = {(f"oar.{node.name}", f"oar.{x.name}") for node in rule.matched for x in node.operands if x.op}
    return needed <= edges and (len(rule.outputs) == 1 or (f"oar.{rule.root.name}", "shared") in edges)
