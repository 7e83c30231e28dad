"""Emits a program's code between kernels: scalars, checks, loads, stores, allocations and launches."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from mlir import ir

from oarlock_dialect.ops import lowered, views
from oarlock_dialect.schema import Errors, Op
from oarlock_dialect.types import INT64
from oarlock_transforms.analysis.aliasing import AliasClass
from oarlock_transforms.functions import ON_GPU
from oarlock_transforms.fusion.memory import Memory, Strided
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.emitter import KernelEmitter, call_interpreter, error_site
from oarlock_transforms.kernel_ir.kernel import Kernel
from oarlock_transforms.kernel_ir.nodes import Index, Node, Poly


class HostEmitter(KernelEmitter):
    is_probe = False
    """Whether only the checks are wanted, so that a rule may stop after them."""

    def __init__(self, module: ir.Module, body: ir.Block, kernel_names: dict[Hashable, str]) -> None:
        super().__init__(module, body, kernel_names)
        self.on_gpu = ON_GPU in body.owner.attributes
        self._class_numbers: dict[AliasClass | None, int] = {None: lowered.UNWRITTEN}

    def emit(self, op: Op, *operands: Node | Poly, result: Any = None, **attributes: Any) -> Any:
        if op not in (lowered.address, lowered.keep_alive):
            self.check_defined(operands[:1] if op is lowered.records_set else operands)
        return super().emit(op, *operands, result=result, **attributes)

    def check_defined(self, operands: Sequence[Node | Poly]) -> None:
        """No traced program uses a placeholder, but a hand-made file could. LLVM removes most of these."""
        for buffer in (x for x in operands if isinstance(x, Node) and x.may_be_null):
            is_null = Poly.of(self.emit(lowered.address, buffer, result=INT64)).same(0)
            self._raise_if(is_null, RuntimeError, "the program uses an undefined value")

    def allocate(self, shape: Index, dtype: np.dtype) -> Strided:
        buffer = self.new_buffer(count := Poly.product(shape), dtype)
        return Strided.packed(Memory(buffer, unclaimed_in=self.scope, count=count), shape)

    def load(self, memory: Memory, position: Poly, element: np.dtype | None = None) -> Node:
        """`element` is that of a `Strided`."""
        buffer, number = memory.buffer, self._class_number(memory.aliases)
        typed = {"result": buffer.dtype} if element is None else {"result": element, "element": element}
        return self.emit(lowered.load, buffer, position, alias_class=number, **typed)

    def store(self, memory: Memory, position: Poly, value: Node, element: np.dtype | None = None) -> None:
        # Memory that no reference can reach yet may join any class later.
        known = {} if memory.aliases is None else {"alias_class": self._class_number(memory.aliases)}
        typed = {} if element is None else {"element": element}
        self.emit(lowered.store, memory.buffer, position, value, **known, **typed)

    def _class_number(self, aliases: AliasClass | None) -> int:
        return self._class_numbers.setdefault(aliases, len(self._class_numbers))

    def launch(self, kernel: Kernel) -> None:
        self.check_defined(kernel.parameters())
        super().launch(kernel)

    def note_size(self, size: Poly) -> None:
        """Record in the program that `size` is the length of an axis, for the range analysis."""
        if size.known is None:
            self.scope.computed[size.node] = self.emit(lowered.size, size, result=INT64).detail

    def check(self, failed: Node, error: type[Exception], message: str, *values: Node | Poly) -> None:
        """Raise `error` if `failed` holds. `values` are ints, which fill the `{}` fields of `message`."""
        if failed.known is not False:
            self._raise_if(failed, error, message, *values)

    def _raise_if(self, failed: Node, error: type[Exception], message: str, *values: Node | Poly) -> None:
        fields = [self.value(value) for value in values]
        self.emit(lowered.check, failed, error=error.__name__, message=message, values=fields)

    def checked_position(self, index: Poly, axis: int, size: Poly) -> Poly:
        """The position that `index` names along an axis of `size`, which it is checked against."""
        position = nodes.from_either_end(index, size)
        if index.known is not None or self.is_probe:
            outside = nodes.beyond(position, size)
            self.check(outside, IndexError, views.pick.MESSAGE, index, Poly.of(axis), size)
            return position
        wraps = int(position != index)
        checked = self.emit(lowered.check_index, index, size, result=INT64, axis=axis, wraps=wraps)
        if wraps:  # The position stays an expression, so that two accesses to it are seen to be equal.
            self.scope.computed[position.node] = checked.detail
        return position

    def call_interpreter(self, site: dict[str, Any], values: Sequence[Node | Poly]) -> None:
        call_interpreter(site, [self.value(value) for value in values])

    def fail(self) -> None:
        """End the call. The interpreter already holds the exception."""
        self.emit(lowered.exit_, nodes.ONE)


class ProbeEmitter(HostEmitter):
    """Emits one `oar.probe` where `outer` is. The first failed check sets `code`, and the program goes on."""

    is_probe = True

    def __init__(self, outer: HostEmitter, errors: Errors, slot: int) -> None:
        super().__init__(outer.module, outer.scopes[0].block, outer.kernel_names)
        self.scopes, self._class_numbers = outer.scopes, outer._class_numbers
        self.errors, self.slot, self.code = errors, slot, nodes.ZERO

    def check(self, failed: Node, error: type[Exception], message: str, *values: Node | Poly) -> None:
        if failed.known is False or error not in self.errors:
            return
        with self.when(first := nodes.both(failed, self.code.same(0))):
            site = error_site(error.__name__, message, len(values))
            self.call_interpreter({**site, "slot": self.slot}, values)
        self.code = nodes.choose(first, self.errors.index(error) + 1, self.code)
