"""Finding and making the functions of a module."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir
from mlir.dialects import func

from oarlock_dialect.regions import operations, walk

KERNEL = "oar.kernel"
"""The attribute that marks a function as a fused kernel."""

ON_GPU = "oar.gpu"
"""The attribute of a program whose kernels will run on the GPU."""


def programs(module: ir.Module) -> list[ir.Operation]:
    """The public functions that have a body."""
    return [f for f in _defined(module) if "sym_visibility" not in f.attributes]


def kernels(module: ir.Module) -> list[ir.Operation]:
    return [f for f in _defined(module) if KERNEL in f.attributes]


def _defined(module: ir.Module) -> list[ir.Operation]:
    return [f for f in operations(module.body) if f.name == "func.func" and len(f.regions[0].blocks)]


def name_of(function: ir.Operation) -> str:
    return str(function.attributes["sym_name"].value)


def body_of(function: ir.Operation) -> ir.Block:
    return function.regions[0].blocks[0]


def new_function(
    module: ir.Module, name: str, arguments: Sequence[ir.Type] = (), private: bool = False
) -> ir.Operation:
    """A function with an empty body. Call `retype` once that is complete."""
    signature = ir.FunctionType.get(list(arguments), [])
    visibility = "private" if private else None
    function = func.FuncOp(name, signature, visibility=visibility, ip=ir.InsertionPoint(module.body))
    function.add_entry_block()
    return function.operation


def retype(function: ir.Operation) -> None:
    """Make the function's type agree with its arguments and with what it returns."""
    body = body_of(function)
    returned = operations(body)[-1].operands
    signature = ir.FunctionType.get([x.type for x in body.arguments], [x.type for x in returned])
    function.attributes["function_type"] = ir.TypeAttr.get(signature)


def remove_unused_kernels(module: ir.Module) -> None:
    called = {x.attributes["callee"].value for x in walk(module.operation) if x.name == "func.call"}
    for kernel in kernels(module):
        if name_of(kernel) not in called:
            kernel.erase()


def replace_exits(root: ir.Operation, create_return: Callable[[ir.Operation], object]) -> None:
    """Once control flow is unstructured, each `oar.exit` can end its block with a return."""
    for leaving in [operation for operation in walk(root) if operation.name == "oar.exit"]:
        terminator = operations(leaving.block)[-1]
        with ir.InsertionPoint(terminator), leaving.location:
            create_return(leaving)
        terminator.erase()
        leaving.erase()
