"""Brings a program into the form that patterns are written for.

The front end puts `read`s and `new`s between the ops that the user wrote. These are moved out of the way.
"""

from __future__ import annotations

import itertools

from mlir import ir

from oarlock_dialect.builder import build, decode, definition
from oarlock_dialect.ops import effects, views
from oarlock_dialect.regions import blocks, operations, producer, walk
from oarlock_dialect.schema import Effect
from oarlock_transforms.analysis.aliasing import is_reference
from oarlock_transforms.functions import body_of, host_functions
from oarlock_transforms.program.inline_calls import inline_all_calls

WRITABLE_VIEWS = (views.transpose, views.expand_dims, views.slice_, views.pick)
"""These never copy, and their result can be written to."""
_WHOLE_VIEWS = (views.transpose, views.expand_dims)
"""Reading first is free for these. For a slice, a later write could force a copy of the whole array."""


def normalise(module: ir.Module) -> None:
    inline_all_calls(module)  # A pattern may span the boundary of a helper.
    for function in host_functions(module):
        _skip_whole_slices(function)
        _read_early(body := body_of(function))
        for returned in operations(body)[-1].operands:
            _allocate_late(returned)


def _skip_whole_slices(function: ir.Operation) -> None:
    """A pattern writes `x[:]` as `x`. A program has an op for it, since it is another object if it is returned."""
    for operation in walk(function):
        if definition(operation) is views.slice_ and not decode(operation).attributes["axes"]:
            (whole,), sliced = operation.operands, operation.result
            for use in list(sliced.uses):
                if not is_reference(sliced) or definition(use.owner.operation) is effects.read:
                    use.owner.operands[use.operand_number] = whole
            if not _uses(sliced):
                operation.erase()


def _allocate_late(reference: ir.Value) -> None:
    """Where only a view of a new array is returned, make a new array of the view."""
    view = producer(reference)
    if view is None or definition(view) not in (*WRITABLE_VIEWS, views.reshape) or _uses(reference) != 1:
        return
    if not is_reference(reference):
        return
    _allocate_late(view.operands[0])
    new = producer(view.operands[0])
    if new is not None and definition(new) is effects.new and _uses(new.result) == 1:
        with ir.InsertionPoint(view), view.location:
            reference.replace_all_uses_with(build(effects.new, _view_of(new.operands[0], view)))
        view.erase()
        new.erase()


def _view_of(tensor: ir.Value, view: ir.Operation) -> ir.Value:
    moved = decode(view)
    moved.operands = [tensor]
    with view.location:
        return moved.create()


def _uses(value: ir.Value) -> int:
    """0, 1, or 2 for more."""
    return len(list(itertools.islice(value.uses, 2)))


def _read_early(block: ir.Block) -> None:
    """Read an array once between writes, and before it is transposed or given new axes."""
    current: dict[ir.Value, ir.Value] = {}

    def contents(reference: ir.Value) -> ir.Value:
        if reference not in current:
            if (view := _private_view(reference)) is not None:
                return _view_of(contents(view.operands[0]), view)
            current[reference] = build(effects.read, reference)
        return current[reference]

    for operation in operations(block):
        if (op := definition(operation)) is effects.read:
            reference = operation.operands[0]
            with ir.InsertionPoint(operation), operation.location:
                operation.result.replace_all_uses_with(contents(reference))
            operation.erase()
            while not _uses(reference) and (view := _private_view(reference)) is not None:
                reference = view.operands[0]
                view.erase()
        elif op is None or op.effect is Effect.WRITES:
            current.clear()
            for nested in blocks(operation):
                _read_early(nested)


def _private_view(reference: ir.Value) -> ir.Operation | None:
    view = producer(reference)
    is_whole = view is not None and definition(view) in _WHOLE_VIEWS
    return view if is_whole and _uses(reference) <= 1 else None
