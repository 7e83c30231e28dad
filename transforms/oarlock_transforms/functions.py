"""Finding and making the functions of a module."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence

from mlir import ir
from mlir.dialects import func

from oarlock_dialect.builder import definition
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.regions import operations, walk


class Kind(enum.Enum):
    """What a function is for. It declares that by the unit attribute of this name, and a program by being public."""

    PROGRAM = "oar.program"
    """The runtime calls it."""
    CALLEE = "oar.callee"
    """A program or another callee calls it. If it raises, so does its caller."""
    COMPOSITE = "oar.composite"
    """The body of a composite op."""
    KERNEL = "oar.kernel"
    """A fused loop nest, which cannot raise."""


KERNEL = Kind.KERNEL.value

ON_GPU = "oar.gpu"
"""The attribute of a program whose kernels will run on the GPU."""

INLINE = "oar.inline"
"""The attribute of a lowered callee that LLVM is to inline. Every cycle of calls has a callee without it."""

RESULTS = "oar.results"
"""The attribute of a lowered program that says how the runtime makes Python objects of the returned words."""


def kind_of(function: ir.Operation) -> Kind:
    """Saved files leave the kind of a composite's body undeclared, because the first formats had no other."""
    attributes = function.attributes
    if "sym_visibility" not in attributes:
        return Kind.PROGRAM
    return next((kind for kind in (Kind.KERNEL, Kind.CALLEE) if kind.value in attributes), Kind.COMPOSITE)


def declare_kind(function: ir.Operation, kind: Kind) -> None:
    if kind is not Kind.PROGRAM:
        function.attributes["sym_visibility"] = ir.StringAttr.get("private")
        function.attributes[kind.value] = ir.UnitAttr.get()


def _defined(module: ir.Module | ir.Operation, *kinds: Kind) -> list[ir.Operation]:
    functions = (f for f in operations(module.operation.regions[0].blocks[0]) if f.name == "func.func")
    return [f for f in functions if kind_of(f) in kinds and len(f.regions[0].blocks)]


def programs(module: ir.Module | ir.Operation) -> list[ir.Operation]:
    return _defined(module, Kind.PROGRAM)


def kernels(module: ir.Module) -> list[ir.Operation]:
    return _defined(module, Kind.KERNEL)


def callees(module: ir.Module | ir.Operation) -> dict[str, ir.Operation]:
    return {name_of(f): f for f in _defined(module, Kind.CALLEE)}


def composite_bodies(module: ir.Module) -> dict[str, ir.Operation]:
    return {name_of(f): f for f in _defined(module, Kind.COMPOSITE)}


def host_functions(module: ir.Module | ir.Operation) -> list[ir.Operation]:
    """The programs and the callees, which hold the user's own code."""
    return _defined(module, Kind.PROGRAM, Kind.CALLEE)


def calls_in(root: ir.Operation) -> list[ir.Operation]:
    return [operation for operation in walk(root) if operation.name == "func.call"]


def callee_name(call: ir.Operation) -> str:
    return str(call.attributes["callee"].value)


def is_callee_argument(value: ir.Value) -> bool:
    block = value.owner
    return isinstance(block, ir.Block) and Kind.CALLEE.value in block.owner.attributes


def launcher_name(kernel_name: str) -> str:
    """The function that a target emits to run a kernel. It takes the call's frame and then the kernel's arguments."""
    return f"run_{kernel_name}"


def name_of(function: ir.Operation) -> str:
    return str(function.attributes["sym_name"].value)


def body_of(function: ir.Operation) -> ir.Block:
    return function.regions[0].blocks[0]


def returned_by(function: ir.Operation) -> list[ir.Value]:
    return list(body_of(function).operations[-1].operands)


def new_function(
    module: ir.Module | ir.Operation,
    name: str,
    arguments: Sequence[ir.Type] = (),
    private: bool = False,
    kind: Kind = Kind.PROGRAM,
) -> ir.Operation:
    """A function with an empty body. Call `retype` once that is complete."""
    signature = ir.FunctionType.get(list(arguments), [])
    visibility = "private" if private else None
    end = ir.InsertionPoint(module.operation.regions[0].blocks[0])
    function = func.FuncOp(name, signature, visibility=visibility, ip=end)
    declare_kind(function.operation, kind)
    function.add_entry_block()
    return function.operation


def retype(function: ir.Operation) -> None:
    """Make the function's type agree with its arguments and with what it returns."""
    arguments, returned = body_of(function).arguments, returned_by(function)
    signature = ir.FunctionType.get([x.type for x in arguments], [x.type for x in returned])
    function.attributes["function_type"] = ir.TypeAttr.get(signature)


def remove_unused_kernels(module: ir.Module) -> None:
    called = set(map(callee_name, calls_in(module.operation)))
    for kernel in kernels(module):
        if name_of(kernel) not in called:
            kernel.erase()


def remove_unused_functions(module: ir.Module) -> None:
    """Erase the callees and the bodies of composites that no program leads to."""
    unused, reached = callees(module) | composite_bodies(module), programs(module)
    for function in reached:
        for operation in walk(function) if unused else ():
            is_composite = isinstance(definition(operation), Composite)
            if is_composite or operation.name == "func.call":
                name = operation.attributes["body" if is_composite else "callee"].value
                reached += [unused.pop(name)] if name in unused else []
    for function in unused.values():
        function.erase()


def rename_callees(module: ir.Module, prefix: str) -> None:
    """Number the callees after `prefix`, so that they can share a module with those of other programs."""
    if found := callees(module):
        names = {old: f"{prefix}.callee_{position}" for position, old in enumerate(found)}
        for call in calls_in(module.operation):
            call.attributes["callee"] = ir.FlatSymbolRefAttr.get(names[callee_name(call)])
        for old, function in found.items():
            function.attributes["sym_name"] = ir.StringAttr.get(names[old])


def replace_exits(root: ir.Operation, create_return: Callable[[ir.Operation], object]) -> None:
    """Once control flow is unstructured, each `oar.exit` can end its block with a return."""
    for leaving in [operation for operation in walk(root) if operation.name == "oar.exit"]:
        terminator = operations(leaving.block)[-1]
        with ir.InsertionPoint(terminator), leaving.location:
            create_return(leaving)
        terminator.erase()
        leaving.erase()
