"""The `form-kernels` pass."""

from __future__ import annotations

import json
from collections.abc import Hashable, Mapping

from mlir import ir
from mlir.dialects import func

from oarlock_dialect.lanes import machine_type
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import INT64, UINT8, Array, Buffer, to_mlir, type_of
from oarlock_transforms.analysis.aliasing import DISJOINT, AliasClass
from oarlock_transforms.analysis.call_graph import refuse_recursion
from oarlock_transforms.functions import (
    ON_GPU,
    RESULTS,
    body_of,
    name_of,
    new_function,
    programs,
    remove_unused_functions,
    remove_unused_kernels,
    retype,
)
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Memory, Strided
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.access import packed_strides
from oarlock_transforms.kernel_ir.nodes import ZERO, Poly
from oarlock_transforms.lowering.carrying import is_scalar
from oarlock_transforms.lowering.lowering import Lowered, Lowering
from oarlock_transforms.lowering.rules import (  # noqa: F401  (These register their rules.)
    array_rules,
    c_call_rules,
    control_rules,
    eigen_rules,
    field_rules,
    fourier_rules,
    heap_rules,
    lapack_rules,
    layout_rules,
    number_rules,
    random_rules,
    solver_rules,
    sort_rules,
    sparse_rules,
    text_rules,
)
from oarlock_transforms.lowering.rules.call_rules import Callees, LoweringWithCalls
from oarlock_transforms.lowering.rules.effect_rules import all_words, describe
from oarlock_transforms.program.memory_order import refuse_unknown_orders

STRIDED, READ_ONLY = "oar.strided", "oar.read_only"
"""Function attributes that list arguments. Any other array is taken to be C-ordered and writable."""

UNALIGNED = "oar.unaligned"
"""A function attribute: those of the strided arguments that come as bytes, with their strides in bytes."""

KNOWN, EQUAL = "oar.known", "oar.equal"
"""Function attributes: triples that give a field its value, and quadruples that make two fields equal.

A field is an argument's position, and a position among its sizes and then its strides.
"""

_RUN_ON_CPU = 'write it as a loop, or compile the function without `device="cuda"`'

Field = tuple[int, int]


def assume_fields(function: ir.Operation, known: Mapping[Field, int], equal: Mapping[Field, Field]) -> None:
    """Let `form_kernels` rely on what the caller has tested. Each of `equal` maps to an earlier field."""
    function.attributes[KNOWN] = ir.DenseI64ArrayAttr.get(
        [n for x, size in known.items() for n in (*x, size)]
    )
    function.attributes[EQUAL] = ir.DenseI64ArrayAttr.get(
        [n for x, other in equal.items() for n in x + other]
    )


def form_kernels(module: ir.Module) -> None:
    """Replace tensors and references by flat buffers and calls to fused kernels.

    Afterwards an array argument is its buffer, sizes and strides, and an array result is its buffer,
    offset, whether it is writable, sizes and strides. Every check that NumPy makes is explicit.
    """
    kernel_names: dict[Hashable, str] = {}
    called = Callees(module)
    for source in programs(module):
        with source.location:
            function = new_function(module, name_of(source))
            if ON_GPU in source.attributes:
                refuse_recursion(source, "the GPU cannot run a recursive function", _RUN_ON_CPU)
                if called.sources:
                    raise Unsupported("a program for the GPU cannot make calls: run --inline-all-calls first")
                function.attributes[ON_GPU] = ir.UnitAttr.get()
            with ir.InsertionPoint(body_of(function)):
                host = HostEmitter(module, body_of(function), kernel_names)
                _lower_function(source, function, LoweringWithCalls(source, host, called))
        retype(function)
        source.erase()
    for source in called.sources.values():
        source.erase()
    # A function loses its call when a kernel is merged into another, or when a loop or a callee is lowered again.
    remove_unused_functions(module)
    remove_unused_kernels(module)


def _lower_function(source: ir.Operation, function: ir.Operation, lowering: Lowering) -> None:
    host, arguments = lowering.host, list(body_of(source).arguments)
    declared = _Arguments(source, body_of(function), lowering)
    refuse_unknown_orders(source, declared.strided)
    for position in () if DISJOINT in source.attributes else declared.strided:
        if aliases := lowering.aliases.get(arguments[position]):
            aliases.self_overlapping = True
    given = [declared.add(position, argument) for position, argument in enumerate(arguments)]
    lowering.bind_all(arguments, given)
    results = lowering.lower_block(body_of(source))
    for result in results:
        # A tensor has no identity, so the caller gets an array that shares memory with nothing.
        if isinstance(tensor := lowering.values[result], Tensor) and tensor.shape:
            lowering.values[result] = lowering.scheduler.fresh(tensor, AliasClass())
    func.ReturnOp([host.value(word) for word in all_words(lowering, results)])
    function.attributes[RESULTS] = ir.StringAttr.get(
        json.dumps([describe(type_of(result)) for result in results])
    )


class _Arguments:
    """Gives the new function its parameters."""

    def __init__(self, source: ir.Operation, body: ir.Block, lowering: Lowering) -> None:
        self.body, self.lowering = body, lowering
        self.strided, self.read_only, self.unaligned, known, equal = (
            list(source.attributes[key]) if key in source.attributes else []
            for key in (STRIDED, READ_ONLY, UNALIGNED, KNOWN, EQUAL)
        )
        self.fields = {(known[k], known[k + 1]): Poly.of(known[k + 2]) for k in range(0, len(known) - 2, 3)}
        self.equal = {
            (equal[k], equal[k + 1]): (equal[k + 2], equal[k + 3]) for k in range(0, len(equal) - 3, 4)
        }

    def add(self, position: int, argument: ir.Value) -> Lowered:
        type_: Array = type_of(argument)
        if is_scalar(type_):
            return nodes.leaf(self._parameter(machine_type(type_.dtype)), type_.dtype)
        unit, element = (UINT8, type_.dtype) if position in self.unaligned else (type_.dtype, None)
        buffer = nodes.leaf(self._parameter(to_mlir(Buffer(unit))), unit)
        sizes = [self._field((position, axis), is_size=True) for axis in range(type_.rank)]
        strides = [self._field((position, type_.rank + axis), is_size=False) for axis in range(type_.rank)]
        shape = tuple(
            given if size is None else Poly.of(size) for given, size in zip(sizes, type_.shape, strict=True)
        )
        return Strided(
            Memory(buffer, self.lowering.aliases.get(argument)),
            ZERO,
            shape,
            tuple(strides) if position in self.strided else packed_strides(shape),
            Poly.of(int(position not in self.read_only)),
            element,
        )

    def _parameter(self, mlir_type: ir.Type) -> ir.Value:
        return self.body.add_argument(mlir_type, ir.Location.current)

    def _field(self, field: Field, is_size: bool) -> Poly:
        given = Poly.of(nodes.leaf(self._parameter(machine_type(INT64)), INT64, is_size))
        return self.fields.setdefault(field, self.fields.get(self.equal.get(field, field), given))
