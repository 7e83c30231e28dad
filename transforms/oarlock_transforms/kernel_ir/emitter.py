"""Writes nodes and kernels into a function's body. Lowering and the loop passes share it."""

from __future__ import annotations

import contextlib
import json
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import func

from oarlock_dialect.builder import Instruction, build
from oarlock_dialect.lanes import machine_type
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import Draft, assemble
from oarlock_dialect.schema import Op
from oarlock_dialect.types import INT64, Buffer, to_mlir
from oarlock_transforms.functions import kernels, name_of
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.kernel import Kernel, write_kernel
from oarlock_transforms.kernel_ir.nodes import LEAF, Node, Poly
from oarlock_transforms.kernel_ir.scalars import word_count, write_scalar


@dataclass(eq=False)
class Scope:
    """A block, the nodes that are computed in it or above, and what to forget on leaving it."""

    block: ir.Block
    computed: ChainMap[Node, ir.Value] = field(default_factory=ChainMap)
    on_exit: list[Callable[[], None]] = field(default_factory=list)


class Emitter:
    """Emits at the current insertion point, which is in `block` at first."""

    def __init__(self, block: ir.Block) -> None:
        self.scopes = [Scope(block)]

    @property
    def scope(self) -> Scope:
        return self.scopes[-1]

    def inner_scope(self, block: ir.Block) -> Scope:
        return Scope(block, self.scope.computed.new_child())

    @contextlib.contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        self.scopes.append(scope)
        with ir.InsertionPoint(scope.block):
            yield
        while scope.on_exit:
            scope.on_exit.pop()()
        self.scopes.pop()

    @contextlib.contextmanager
    def when(self, condition: Node) -> Iterator[None]:
        tested, body, otherwise = self.value(condition), Draft(), Draft()
        with self.inside(self.inner_scope(body.block)):
            yield
        body.end([])
        otherwise.end([])
        assemble("scf.if", [tested], [], body, otherwise)

    @contextlib.contextmanager
    def for_each(self, count: Poly) -> Iterator[Poly]:
        bounds, body = [self.value(x) for x in (nodes.ZERO, count, nodes.ONE)], Draft()
        with self.inside(self.inner_scope(body.block)):
            yield Poly.of(nodes.leaf(body.argument(bounds[0].type), INT64, is_size=True))
        body.end([])
        assemble("scf.for", bounds, [], body)

    def value(self, wanted: Node | Poly) -> ir.Value:
        """The SSA value of a node, computed here if it is not at hand."""
        root, computed = nodes.as_node(wanted), self.scope.computed
        with contextlib.suppress(KeyError):
            return computed[root]
        for node in nodes.graph(root, into=lambda node: node not in computed):
            if node not in computed:
                operands = [computed[operand] for operand in node.operands]
                computed[node] = node.detail if node.op is LEAF else write_scalar(node, operands)
        return computed[root]

    def emit(self, op: Op, *operands: Node | Poly, result: Any = None, **attributes: Any) -> Any:
        """Create a lowered op. `result` is a dtype or a `Buffer`, and then the op's leaf is returned."""
        instruction = Instruction(op, [self.value(operand) for operand in operands], attributes)
        if result is None:
            return instruction.create()
        if isinstance(result, Buffer):
            return nodes.leaf(instruction.create(to_mlir(result)), result.dtype)
        return nodes.leaf(instruction.create(machine_type(result)), result)

    def new_buffer(self, count: Poly, dtype: np.dtype) -> Node:
        buffer = self.emit(lowered.alloc, count, result=Buffer(dtype))
        buffer.is_allocation = True
        return buffer


class KernelEmitter(Emitter):
    """Can also launch kernels. `kernel_names` has those that the pass has written, so that equal ones are shared."""

    def __init__(
        self, module: ir.Module, block: ir.Block, kernel_names: dict[Hashable, str], first_number: int = 0
    ) -> None:
        super().__init__(block)
        self.module, self.kernel_names, self.first_number = module, kernel_names, first_number

    def launch(self, kernel: Kernel) -> None:
        if (identity := kernel.identity()) not in self.kernel_names:
            self.kernel_names[identity] = f"kernel_{self.first_number + len(self.kernel_names)}"
            write_kernel(self.module, self.kernel_names[identity], kernel)
        func.CallOp([], self.kernel_names[identity], [self.value(node) for node in kernel.parameters()])


def unused_kernel_number(module: ir.Module) -> int:
    """A number above those in the names of all the module's kernels."""
    numbers = (name_of(kernel).removeprefix("kernel_") for kernel in kernels(module))
    return 1 + max((int(number) for number in numbers if number.isdecimal()), default=-1)


def error_site(error: str, message: str, fields: int) -> dict[str, Any]:
    """The callback that raises the exception named `error`. It takes an int for each field of `message`."""
    return {"error": error, "message": message, "leaves": [["number", "int64"]] * fields}


def call_interpreter(site: dict[str, Any], values: Sequence[ir.Value]) -> None:
    word = 0
    for value in values:
        build(lowered.stage, value, word=word)
        word += word_count(value)
    build(lowered.callback, site=json.dumps({**site, "where": from_location(ir.Location.current)}))
