"""Calls to the C library's math functions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mlir import ir
from mlir.dialects import llvm

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.regions import blocks, operations

_NO_MEMORY = (
    "#llvm.memory_effects<other = none, argMem = none, inaccessibleMem = none, errnoMem = none, "
    "targetMem0 = none, targetMem1 = none>"
)


def call(name: str, result: ir.Type, arguments: Sequence[ir.Value]) -> ir.Value:
    module = ir.InsertionPoint.current.block.owner.operation
    while module.parent is not None:
        module = module.parent
    (body,) = blocks(module)
    if not any(x.name == "llvm.func" and x.attributes["sym_name"].value == name for x in operations(body)):
        signature = ir.Type.parse(f"!llvm.func<{result} ({', '.join(str(x.type) for x in arguments)})>")
        function = llvm.LLVMFuncOp(name, ir.TypeAttr.get(signature), ip=ir.InsertionPoint(body))
        # LLVM would turn `pow(2, x)` into `exp2(x)`, which rounds differently. Nothing reads `errno`.
        function.passthrough = ir.ArrayAttr.get([ir.StringAttr.get("nobuiltin")])
        function.no_unwind = function.will_return = True
        function.memory_effects = ir.Attribute.parse(_NO_MEMORY)
    return llvm.CallOp(result, list(arguments), [], [], callee=name).result


@dataclass(frozen=True)
class RealFunction:
    """For scalars of float32 or float64."""

    name: str

    def emit(self, *operands: Lanes) -> Lanes:
        first = operands[0]
        name = self.name + "f" * (first.bits == 32)
        return Lanes(call(name, first.value.type, [x.value for x in operands]), first.dtype)


REAL_FUNCTIONS = {
    name: RealFunction(name.replace("arc", "a").replace("power", "pow"))
    for name in (
        "exp exp2 expm1 log log2 log10 log1p power cbrt erf "
        "sin cos tan sinh cosh tanh arcsin arccos arctan arctan2 arcsinh arccosh arctanh"
    ).split()
}
"""By the name of the op that each can stand in for."""
