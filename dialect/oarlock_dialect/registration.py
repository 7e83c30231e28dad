"""Generates the IRDL definition from the op table, and owns the one MLIR context."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from collections.abc import Iterator

import numpy as np
from mlir import ir
from mlir.dialects import irdl

import oarlock_dialect.ops  # noqa: F401  (fills OPS)
from oarlock_dialect.schema import OPS, ROW_LENGTH, Op, Sizes

_BUILTIN_ATTRIBUTES = {
    int: "#builtin.integer",
    str: "#builtin.string",
    np.dtype: "#builtin.string",
    tuple: "#builtin.dense_array",
    Sizes: "#builtin.dense_array",
    np.ndarray: "#builtin.dense_int_or_fp_elements",
    dict: "#builtin.dictionary",
}
RECURSION_LIMIT = 20_000
_lock = threading.RLock()


def irdl_module() -> ir.Module:
    module = ir.Module.create()
    with ir.InsertionPoint(module.body), ir.InsertionPoint(irdl.dialect("oar").body):
        for name in ("ref", "list", "buffer"):
            with ir.InsertionPoint(irdl.type_(name).body):
                irdl.parameters([irdl.any()], ["element"])
        irdl.type_("handle")
        for op in OPS.values():
            with ir.InsertionPoint(irdl.operation_(op.name).body):
                _declare(op)
    return module


def _declare(op: Op) -> None:
    operands = []
    for name in op.operands:
        if name.startswith("*"):
            operands += [(f"{name[1:]}{n}", irdl.any(), irdl.Variadicity.optional) for n in range(ROW_LENGTH)]
        else:
            operands.append((name, irdl.any(), irdl.Variadicity.single))
    if Sizes in op.attributes.values():
        integer = irdl.is_(ir.TypeAttr.get(ir.IntegerType.get_signless(64)))
        operands.append(("open_entries", integer, irdl.Variadicity.variadic))
    if operands:
        names, constraints, variadicities = zip(*operands, strict=True)
        irdl.operands_(list(constraints), list(names), list(variadicities))
    if op.attributes:
        kinds = [_BUILTIN_ATTRIBUTES.get(kind) for kind in op.attributes.values()]
        irdl.attributes_([irdl.base(base_name=k) if k else irdl.any() for k in kinds], list(op.attributes))
    if op.has_result:
        count = len(op.results)
        irdl.results_([irdl.any() for _ in range(count)], list(op.results), [irdl.Variadicity.single] * count)


@functools.cache
def _context() -> ir.Context:
    # The bindings try to import this each time they meet one of our ops or types, until it succeeds.
    sys.modules["mlir.dialects.oar"] = sys.modules[__name__]
    context = ir.Context()
    # MLIR's worker threads would not survive a fork.
    context.enable_multithreading(False)
    with context, ir.Location.unknown():
        irdl.load_dialects(irdl_module())
    return context


@contextlib.contextmanager
def mlir_session() -> Iterator[None]:
    """Enter the context in which all IR lives. One thread at a time holds it."""
    with _lock, _context(), ir.Location.unknown():
        # Tracing and lowering recurse once for each level of the user's nesting and inlining.
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)
