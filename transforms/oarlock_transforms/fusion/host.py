"""Emits the code between kernels: scalars, checks, allocations and launches."""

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
from oarlock_dialect.lanes import Lanes, machine_type, seldom
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import Draft, assemble
from oarlock_dialect.schema import Errors, Op
from oarlock_dialect.types import BOOL, INT64, Buffer, to_mlir, type_of
from oarlock_transforms.functions import ON_GPU
from oarlock_transforms.fusion.hoisting import Assumptions
from oarlock_transforms.fusion.memory import Memory, Strided
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.kernel import Kernel, write_kernel
from oarlock_transforms.kernel_ir.nodes import LEAF, Index, Node, Poly
from oarlock_transforms.kernel_ir.scalars import compute


@dataclass(eq=False)
class Scope:
    """A block, the nodes that are computed in it or above, and what to forget on leaving it."""

    block: ir.Block
    computed: ChainMap[Node, Lanes] = field(default_factory=ChainMap)
    in_loop: bool = False
    on_exit: list[Callable[[], None]] = field(default_factory=list)


@dataclass
class Probe:
    """While set, a failed check notes its error in `code` and lets the program go on."""

    errors: Errors
    slot: int
    code: Poly = nodes.ZERO


@dataclass(frozen=True)
class Access:
    """The host's load or store of one element."""

    memory: Memory
    position: Poly
    writes: bool
    value: Node


class Host:
    def __init__(self, module: ir.Module, body: ir.Block, kernel_names: dict[Hashable, str]) -> None:
        self.module, self.scope, self.kernel_names = module, Scope(body), kernel_names
        self.on_gpu = ON_GPU in body.owner.attributes
        self.probe: Probe | None = None
        self.assumptions: Assumptions | None = None
        self.only_if: Node | None = None
        """While set, the code may be running in vain, and a failed check counts only if this holds."""
        self.accesses: list[Access] | None = None
        """While set, it collects the loads and stores of elements."""

    def inner_scope(self, draft: Draft, repeats: bool = False) -> Scope:
        return Scope(draft.block, self.scope.computed.new_child(), self.scope.in_loop or repeats)

    @contextlib.contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        with ir.InsertionPoint(scope.block):
            yield
        while scope.on_exit:
            scope.on_exit.pop()()
        self.scope = outer

    @contextlib.contextmanager
    def when(self, condition: Node) -> Iterator[None]:
        tested, body, otherwise = self.value(condition), Draft(), Draft()
        with self.inside(self.inner_scope(body)):
            yield
        body.end([])
        otherwise.end([])
        assemble("scf.if", [tested], [], body, otherwise)

    @contextlib.contextmanager
    def exceptionally(self, condition: Node, node: Node, usually: Node) -> Iterator[None]:
        """As `when`, for a rare `condition` without which `node` equals `usually`. Only that path computes it."""
        tested, body, otherwise = seldom(Lanes(self.value(condition), BOOL)), Draft(), Draft()
        otherwise.end([usual := self.value(usually)])
        with self.inside(self.inner_scope(body)):
            yield
            body.end([self.value(node)])
        (result,) = assemble("scf.if", [tested.value], [usual.type], body, otherwise)
        self.scope.computed[node] = Lanes(result, node.dtype)

    @contextlib.contextmanager
    def for_each(self, count: Poly) -> Iterator[Poly]:
        bounds, body = [self.value(x) for x in (nodes.ZERO, count, nodes.ONE)], Draft()
        with self.inside(self.inner_scope(body)):
            yield Poly.of(nodes.leaf(body.argument(bounds[0].type), INT64, is_size=True))
        body.end([])
        assemble("scf.for", bounds, [], body)

    def value(self, wanted: Node | Poly) -> ir.Value:
        """The SSA value of a node, computed here if it is not at hand."""
        root, computed = nodes.as_node(wanted), self.scope.computed
        for node in nodes.graph(root, into=lambda node: node not in computed):
            if node.op is LEAF:
                computed[node] = Lanes(node.detail, node.dtype)
            elif node not in computed:
                computed[node] = compute(node, [computed[operand] for operand in node.operands])
        return computed[root].value

    def emit(self, op: Op, *operands: Node | Poly, result: Any = None, **attributes: Any) -> Any:
        """Create a lowered op. `result` is a dtype or a `Buffer`, and then the op's leaf is returned."""
        if op not in (lowered.stage, lowered.address):
            self._check_defined(operands[:1] if op is lowered.records_set else operands)
        instruction = Instruction(op, [self.value(operand) for operand in operands], attributes)
        if result is None:
            return instruction.create()
        if isinstance(result, Buffer):
            return nodes.leaf(instruction.create(to_mlir(result)), result.dtype)
        return nodes.leaf(instruction.create(machine_type(result)), result)

    def _check_defined(self, operands: Sequence[Node | Poly]) -> None:
        """No traced program uses a placeholder, but a hand-made file could. LLVM removes most of these."""
        for buffer in (x for x in operands if isinstance(x, Node) and x.may_be_null):
            probe, self.probe = self.probe, None
            self.check(
                Poly.of(self.emit(lowered.address, buffer, result=INT64)).same(0),
                RuntimeError,
                "the program uses an undefined value",
            )
            self.probe = probe

    def allocate(self, shape: Index, dtype: np.dtype) -> Strided:
        count = Poly.product(shape)
        buffer = self.emit(lowered.alloc, count, result=Buffer(dtype))
        buffer.is_allocation = True
        return Strided.packed(Memory(buffer, unclaimed_in=self.scope, count=count), shape)

    def launch(self, kernel: Kernel) -> None:
        if not kernel.axes and not kernel.value.in_kernel:
            self.emit(lowered.store, kernel.buffer, kernel.offset, kernel.value)
            return
        self._check_defined(kernel.parameters())
        if (identity := kernel.identity()) not in self.kernel_names:
            self.kernel_names[identity] = f"kernel_{len(self.kernel_names)}"
            write_kernel(self.module, self.kernel_names[identity], kernel)
        func.CallOp([], self.kernel_names[identity], [self.value(node) for node in kernel.parameters()])

    def note_access(self, memory: Memory, position: Poly, writes: bool, value: Node) -> None:
        if self.accesses is not None:
            self.accesses.append(Access(memory, position, writes, value))

    def rules_out(self, failed: Node, *monotonic_in: Poly) -> bool:
        """Whether the enclosing loop has taken over the test of `failed`. See `Assumptions.rule_out`."""
        return self.assumptions is not None and self.assumptions.rule_out(failed, monotonic_in)

    def check(self, failed: Node, error: type[Exception], message: str, *values: Node | Poly) -> None:
        """Raise `error` if `failed` holds. `values` fill the `{}` fields of `message`."""
        if failed.known is False or self.rules_out(failed):
            return
        numbers = [nodes.as_node(value) for value in values]
        site: dict[str, Any] = {"error": error.__name__, "message": message}
        site["leaves"] = [["number", str(number.dtype)] for number in numbers]
        if self.probe is None:
            with self.when(failed), self.when(self.only_if) if self.only_if else contextlib.nullcontext():
                self.call_interpreter(site, numbers)
                self.fail()
            return
        probe = self.probe
        if error in probe.errors:
            first = nodes.both(failed, probe.code.same(0))
            with self.when(first):
                self.call_interpreter({**site, "slot": probe.slot}, numbers)
            probe.code = nodes.choose(first, probe.errors.index(error) + 1, probe.code)

    def fail(self) -> None:
        """End the call. The interpreter already holds the exception."""
        self.emit(lowered.exit_, nodes.ONE)

    def call_interpreter(self, site: dict[str, Any], values: Sequence[Node]) -> None:
        word = 0
        for value in values:
            self.emit(lowered.stage, value, word=word)
            word += word_count(self.value(value))
        build(lowered.callback, site=json.dumps({**site, "where": from_location(ir.Location.current)}))


def word_count(value: ir.Value) -> int:
    """How many 64-bit words the runtime gives a value. A buffer is its header and its data."""
    type_ = type_of(value)
    return 2 if isinstance(type_, Buffer) or type_.dtype.kind == "c" else 1
