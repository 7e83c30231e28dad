"""The `form-kernels` pass."""

from __future__ import annotations

import json
from collections.abc import Hashable

from mlir import ir
from mlir.dialects import func

from oarlock_dialect.lanes import machine_type
from oarlock_dialect.types import INT64, Array, Buffer, to_mlir, type_of
from oarlock_transforms.aliasing import AliasClass
from oarlock_transforms.functions import ON_GPU, body_of, name_of, new_function, programs, retype
from oarlock_transforms.fusion import array_rules, control_rules, nodes, number_rules, routine_rules  # noqa: F401  (rules)
from oarlock_transforms.fusion.carrying import is_scalar
from oarlock_transforms.fusion.effect_rules import all_words, describe
from oarlock_transforms.fusion.host import Host
from oarlock_transforms.fusion.lowering import Lowered, Lowering
from oarlock_transforms.fusion.memory import Memory, Strided, packed_strides
from oarlock_transforms.fusion.nodes import ZERO, Poly
from oarlock_transforms.fusion.tensors import Tensor

STRIDED, READ_ONLY = "oar.strided", "oar.read_only"
"""Function attributes that list arguments. Any other array is taken to be C-ordered and writable."""

RESULTS = "oar.results"
"""A function attribute: how the runtime makes Python objects of the returned words."""


def form_kernels(module: ir.Module) -> None:
    """Replace tensors and references by flat buffers and calls to fused kernels.

    Afterwards an array argument is its buffer, sizes and strides, and an array result is its buffer,
    offset, whether it is writable, sizes and strides. Every check that NumPy makes is explicit.
    """
    kernel_names: dict[Hashable, str] = {}
    for source in programs(module):
        with source.location:
            function = new_function(module, name_of(source))
            if ON_GPU in source.attributes:
                function.attributes[ON_GPU] = ir.UnitAttr.get()
            with ir.InsertionPoint(body_of(function)):
                _lower_function(source, function, Host(module, body_of(function), kernel_names))
        retype(function)
        source.erase()


def _lower_function(source: ir.Operation, function: ir.Operation, host: Host) -> None:
    lowering, arguments = Lowering(source, host), list(body_of(source).arguments)
    strided, read_only = (
        list(source.attributes[key]) if key in source.attributes else [] for key in (STRIDED, READ_ONLY)
    )
    given = [
        _argument(body_of(function), lowering, argument, position in strided, position in read_only)
        for position, argument in enumerate(arguments)
    ]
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


def _argument(
    body: ir.Block, lowering: Lowering, argument: ir.Value, strided: bool, read_only: bool
) -> Lowered:
    def parameter(mlir_type: ir.Type) -> ir.Value:
        return body.add_argument(mlir_type, ir.Location.current)

    def integer(is_size: bool) -> Poly:
        return Poly.of(nodes.leaf(parameter(machine_type(INT64)), INT64, is_size))

    type_: Array = type_of(argument)
    if is_scalar(type_):
        return nodes.leaf(parameter(machine_type(type_.dtype)), type_.dtype)
    memory = Memory(
        nodes.leaf(parameter(to_mlir(Buffer(type_.dtype))), type_.dtype), lowering.aliases.get(argument)
    )
    sizes, strides = ([integer(is_size) for _ in type_.shape] for is_size in (True, False))
    shape = tuple(
        given if size is None else Poly.of(size) for given, size in zip(sizes, type_.shape, strict=True)
    )
    return Strided(
        memory,
        ZERO,
        shape,
        tuple(strides) if strided else packed_strides(shape),
        Poly.of(int(not read_only)),
        strided,
    )
