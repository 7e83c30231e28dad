"""Which references may share memory."""

from __future__ import annotations

from dataclasses import dataclass, field

from mlir import ir

from oarlock_dialect.builder import definition
from oarlock_dialect.ops import arrays, effects, views
from oarlock_dialect.regions import flows, walk
from oarlock_dialect.types import Array, List, type_of
from oarlock_transforms.functions import body_of

DISJOINT = "oar.disjoint"
"""A function attribute: the caller has tested that no written argument overlaps another, or itself."""


@dataclass(eq=False)
class AliasClass:
    """References, and lists of them, that may share memory. No two classes do."""

    members: list[ir.Value] = field(default_factory=list)
    written: bool = False
    escapes: bool = False
    """Whether something depends on the references as objects, beyond the elements that they hold."""
    self_overlapping: bool = False
    """Whether two indices into one of the references may name the same element."""


def is_reference(value: ir.Value) -> bool:
    type_ = type_of(value)
    while isinstance(type_, List):
        type_ = type_.item
    return isinstance(type_, Array) and type_.ref


def alias_classes(function: ir.Operation, disjoint: bool | None = None) -> dict[ir.Value, AliasClass]:
    """The class of each reference in `function`. The analysis ignores the order of ops."""
    classes: dict[ir.Value, AliasClass] = {}

    def class_of(value: ir.Value) -> AliasClass:
        if value not in classes:
            classes[value] = AliasClass([value], escapes=isinstance(type_of(value), List))
        return classes[value]

    def unite(*values: ir.Value) -> None:
        largest, *others = sorted({*map(class_of, values)}, key=lambda group: -len(group.members))
        for other in others:
            largest.members += other.members
            largest.written |= other.written
            largest.escapes |= other.escapes
            classes.update(dict.fromkeys(other.members, largest))

    for operation in walk(function):
        op = definition(operation)
        touched = [value for value in (*operation.operands, *operation.results) if is_reference(value)]
        for value in touched:
            group = class_of(value)
            group.written |= op is effects.write
            # The interpreter tells an array of rank 0 from a scalar, and a tensor of rank 0 is a scalar.
            shown = op in (effects.host, effects.raise_) and getattr(type_of(value), "shape", None) == ()
            group.escapes |= (
                shown or operation.name == "func.return" or op in (effects.probe, arrays.is_packed)
            )
        if touched and isinstance(op, views.View | effects.ListAccess):
            unite(*touched)
        for given, taken in flows(operation):
            if is_reference(given):
                unite(given, taken)

    arguments = [argument for argument in body_of(function).arguments if is_reference(argument)]
    for argument in arguments:
        class_of(argument).escapes |= type_of(argument).shape == ()
    some_written = any(classes[argument].written for argument in arguments)
    if some_written and not (DISJOINT in function.attributes if disjoint is None else disjoint):
        unite(*arguments)
    return classes


def written_arguments(function: ir.Operation) -> list[int]:
    """The positions of the arguments through which `function` may write."""
    classes = alias_classes(function, disjoint=True)
    arguments = enumerate(body_of(function).arguments)
    return [position for position, value in arguments if value in classes and classes[value].written]
