"""Builds programs on the heap op by op, as a hand-made file could."""

import dataclasses

import numpy as np
from mlir import ir
from mlir.dialects import func

import oarlock
from oarlock_dialect.builder import build
from oarlock_dialect.ops import arrays
from oarlock_dialect.regions import Draft, assemble, operations
from oarlock_dialect.schema import OPS
from oarlock_dialect.types import HANDLE, PY_INT, PYTHON_NUMBERS, Array, to_mlir, type_of
from oarlock_transforms.functions import Kind, body_of, new_function, programs, retype
from oarlock_transforms.program.check_types import check_types


def value(x):
    """An SSA value, or the constant for a Python number or a NumPy value."""
    if isinstance(x, ir.Value):
        return x
    type_ = PYTHON_NUMBERS.get(type(x)) or Array(x.shape, x.dtype)
    return build(arrays.constant, value=np.array(x), type=type_)


def op(name, *operands, **attributes):
    return build(OPS[name], *map(value, operands), **attributes)


def null():
    return build(arrays.undefined, type=HANDLE)


def loop(count, body, *state):
    """`body(counter, *state)` gives the next state."""
    draft, state = Draft(), [*map(value, state)]
    counter, carried = draft.argument(to_mlir(PY_INT)), [draft.argument(x.type) for x in state]
    with ir.InsertionPoint(draft.block):
        draft.end([*map(value, body(counter, *carried) or ())])
    return assemble("scf.for", [*map(value, (0, count, 1)), *state], [x.type for x in state], draft)


def when(condition, body):
    then, otherwise = Draft(), Draft()
    with ir.InsertionPoint(then.block):
        body()
    for draft in (then, otherwise):
        draft.end([])
    assemble("scf.if", [condition], [], then, otherwise)


def item(array, *index):
    return op("item", op("read", pick(array, *index)))


def pick(array, *index):
    return op("pick", array, axes=tuple(range(len(index))), indices=index)


def filled(length, number):
    """A new array."""
    return op("new", op("broadcast_to", np.float64(number), shape=(value(length),)))


def callee(name, emit, *types):
    """Adds a function to the module of the program that is being built. The result emits a call of it."""
    module = ir.InsertionPoint.current.block.owner.operation.parent
    function = new_function(module, name, [*map(to_mlir, types)], kind=Kind.CALLEE)
    with ir.InsertionPoint(body_of(function)):
        results = [*map(value, emit(*body_of(function).arguments) or ())]
        func.ReturnOp(results)
    retype(function)
    return lambda *operands: func.CallOp([x.type for x in results], name, [*map(value, operands)]).results


class Objects:
    """The ops on the records or the vectors of one layout, such as `rows.get(vector, 0, offset=8)`."""

    def __init__(self, kind, handles, size):
        self.kind, self.layout = kind, {"handles": handles, "size": size}

    def __getattr__(self, name):
        return lambda *operands, **more: op(f"{self.kind}_{name}", *operands, **self.layout, **more)

    def get(self, *operands, offset=0, type=None):
        type = type or (HANDLE if offset < 8 * self.layout["handles"] else PY_INT)
        return op(f"{self.kind}_get", *operands, **self.layout, offset=offset, type=type)

    def set(self, *operands, offset=0):
        op(f"{self.kind}_set", *operands, **self.layout, offset=offset)

    def append(self, vector, item):
        self.insert(vector, end := self.length(vector), 1)
        self.set(vector, end, item)


def program(stub, *arguments):
    """Decorator: `stub` gives the program its arguments and the types of its results, and the function its body."""

    def rebuilt(emit):
        made = oarlock.jit.to_static(stub).program(*arguments)
        with made.module() as module:
            (function,) = programs(module)
            for operation in reversed(operations(body := body_of(function))):
                operation.erase()
            for argument in (x for x in body.arguments if type_of(x).shape):
                argument.set_type(to_mlir(dataclasses.replace(type_of(argument), ref=True)))
            with ir.InsertionPoint(body), ir.Location.file(__file__, 1, 1):
                results = emit(*body.arguments)
                func.ReturnOp([*map(value, results if isinstance(results, tuple | list) else [results])])
            retype(function)
            module.operation.verify()
            check_types(module)
            made.replace(module)
        return made

    return rebuilt
