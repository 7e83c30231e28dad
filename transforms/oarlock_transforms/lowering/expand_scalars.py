"""The `expand-scalars` pass."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir
from mlir.dialects import scf

from oarlock_dialect.builder import build
from oarlock_dialect.lanes import Lanes, branch, constant, seldom, select
from oarlock_dialect.ops import lowered, views
from oarlock_dialect.regions import walk
from oarlock_dialect.types import INT64, UINT64
from oarlock_transforms.functions import ON_GPU, host_functions
from oarlock_transforms.kernel_ir.emitter import call_interpreter, error_site
from oarlock_transforms.kernel_ir.scalars import PURE, SYMBOLIC, compute, constant_of, read_scalar

IS_EXPANDED = "oar.expanded"
"""A module's attribute: this pass has run."""

_EXPANDED = SYMBOLIC | {"oar.check", "oar.check_index", "oar.size"}


def expand_scalars(module: ir.Module) -> None:
    """Turn the scalar ops between kernels into machine code, and each check into a branch that raises.

    Alias classes are dropped. So are unused scalars, such as the tests of checks that other passes have removed.
    """
    if IS_EXPANDED in module.operation.attributes:
        return
    module.operation.attributes[IS_EXPANDED] = ir.UnitAttr.get()
    for function in host_functions(module):
        on_gpu = ON_GPU in function.attributes
        # Backwards, each op still sees its constant operands, and has already lost its dead users.
        for operation in reversed(walk(function)):
            name = operation.name
            if name in PURE and next(iter(operation.result.uses), None) is None:
                operation.erase()
            elif name in ("oar.load", "oar.store") and "alias_class" in operation.attributes:
                del operation.attributes["alias_class"]
            elif name in _EXPANDED:
                with ir.InsertionPoint(operation), operation.location:
                    result = _expand(operation, name, on_gpu)
                if result is not None:
                    operation.result.replace_all_uses_with(result)
                operation.erase()


def _expand(operation: ir.Operation, name: str, on_gpu: bool) -> ir.Value | None:
    if name in SYMBOLIC:
        scalar, operands = read_scalar(operation)
        return compute(scalar, [Lanes(x, dtype, known=constant_of(x, dtype)) for x, dtype in operands]).value
    if name == "oar.size":
        return operation.operands[0]
    if name == "oar.check_index":
        return _checked_position(operation, on_gpu).value
    failed, *values = operation.operands
    _raise_if(failed, operation.attributes["error"].value, operation.attributes["message"].value, values)
    return None


def _checked_position(check: ir.Operation, on_gpu: bool) -> Lanes:
    index, size = (Lanes(operand, INT64) for operand in check.operands)
    axis, wraps = (check.attributes[name].value for name in ("axis", "wraps"))

    def is_outside(position: Lanes) -> Lanes:
        return position.bitcast(UINT64) >= size.bitcast(UINT64)

    def checked() -> Lanes:
        position = select(index < 0, index + size, index) if wraps else index
        if "message" in check.attributes:
            message, values = check.attributes["message"].value, []
        else:
            message, values = views.pick.MESSAGE, [index.value, constant(axis).value, size.value]
        _raise_if(is_outside(position).value, "IndexError", message, values)
        return position

    if on_gpu or not wraps:
        return checked()
    # One test passes the usual index, so that the load does not wait for the wrapping.
    return branch(seldom(is_outside(index)), checked, lambda: index, like=index)


def _raise_if(failed: ir.Value, error: str, message: str, values: Sequence[ir.Value]) -> None:
    with ir.InsertionPoint(scf.IfOp(failed).then_block):
        status = constant(1).value
        call_interpreter(error_site(error, message, len(values)), values)
        build(lowered.exit_, status)
        scf.YieldOp([])
