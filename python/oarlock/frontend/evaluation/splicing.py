"""Calls of loaded functions. The saved ops are traced again, so the caller can catch their errors."""

from __future__ import annotations

import collections
import functools
import json
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.boundary import callbacks, formatting
from oarlock.frontend.boundary.decoding import Decoder
from oarlock.frontend.control import flow, loops
from oarlock.frontend.evaluation import float_checks
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects import classes, operands
from oarlock.frontend.provenance import is_library_stand_in
from oarlock.frontend.state.labels import Label
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.containers import MEASURES
from oarlock.runtime.dispatch import Dispatcher, flattened
from oarlock.runtime.encodings import Encoding
from oarlock.runtime.saved_classes import dataclass_identity
from oarlock.runtime.signatures import Guard, Input, Packer, Signature, Source, has_keys, same_constant
from oarlock_dialect import types
from oarlock_dialect.builder import decode
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import arrays, effects, elementwise, text, views
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.regions import blocks, operations, producer
from oarlock_dialect.schema import Unsupported
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import body_of, name_of
from oarlock_transforms.program.inline_calls import inline_all_calls

_ARITHMETIC = (elementwise.Elementwise, arrays.Matmul, arrays.Reduction)


@primitive
def spliced_with_checks(
    t: Tracer, reference: Any, traps: tuple[str, ...], args: Any, kwargs: v.Object
) -> Any:
    return call(t, reference(), args, classes.entries(t, kwargs), traps)


def call(
    t: Tracer,
    function: Dispatcher,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    traps: tuple[str, ...] = (),
) -> Any:
    """Each op is followed by a test for the kinds of floating-point error in `traps`."""
    if any(map(_needs_objects, function.signatures)):
        raise Unsupported(
            f"the program `{function.__name__}` takes or gives dataclasses, or data of run-time size, "
            "so compiled code cannot call it",
            "call it outside the compiled function",
        )
    try:
        bound = function.parameters.bind(*args, **kwargs)
    except TypeError as error:
        t.throw(TypeError(f"{function.__name__}(): {error}"))
    for name, parameter in function.parameters.parameters.items():
        if name not in bound.arguments and parameter.default is not parameter.empty:
            bound.arguments[name] = t.inputs.load(function.default(name), parameter.default)
    bound.apply_defaults()  # It puts the arguments in the order of the parameters.
    arguments, done = flattened(bound), t.new_label("return")

    def attempts() -> None:
        errors: list[Exception] = []
        for signature in function.signatures:
            splice = _Splice(t, signature, arguments, traps)
            errors.append(splice.mismatch() or splice.run_if_sizes_fit(done))
        t.throw(type(errors[0])(f"{function.__name__}(): " + "; or ".join(dict.fromkeys(map(str, errors)))))

    return flow.catch(t, done, attempts)


def _needs_objects(signature: Signature) -> bool:
    classes = (x.key for x in signature.objects if x.step == "root" and isinstance(x.key, type))
    has_dataclasses = any(map(dataclass_identity, classes)) or any(
        x.source.key is dataclass_identity for x in signature.guards
    )
    return bool(signature.shapes) or (has_dataclasses and signature.knows_classes_by_name)


class _Splice:
    """One saved signature, applied to traced arguments."""

    def __init__(
        self, t: Tracer, signature: Signature, arguments: Mapping[str, Any], traps: tuple[str, ...]
    ) -> None:
        self.t, self.signature, self.arguments, self.traps = t, signature, arguments, traps
        self.values: dict[ir.Value, v.Runtime] = {}
        self.slots: dict[int, int] = collections.defaultdict(lambda: t.new_label("probe").number)
        self.infos: list[v.TensorInfo] = []
        self.functions: dict[str, ir.Operation] = {}

    def fetch(self, source: Source) -> Any:
        t = self.t
        for part in source.path:
            if part.operand is not None or (part.step == "result_of" and part.key in MEASURES.values()):
                raise Unsupported(
                    "this loaded program leaves a container in place, so compiled code cannot call it",
                    "call it outside the compiled function",
                )
        if source.origin.step == "root":
            return t.inputs.load(source, source.fetch({}))
        if source.parent is None:
            return self.arguments[source.key]
        parent = self.fetch(source.parent)
        if isinstance(source.key, Encoding):
            return self._storage_of(parent, source.key)
        if isinstance(source.key, Packer):
            return t.call(_packed, parent, source.key.kind, str(source))
        if isinstance(parent, v.Object) and is_library_stand_in(parent.kind):
            return self._part_of(parent, source)
        if source.step == "result_of":
            return source.key(parent)
        return t.call(operator.getitem if source.step == "item" else getattr, parent, source.key)

    def _storage_of(self, value: Any, encoding: Encoding) -> Any:
        if self.traps and re.search("[mM]8", encoding.text):
            raise Unsupported("NumPy's floating-point errors cannot be raised for times", USE_OUTSIDE)
        if isinstance(value, v.Choice):
            return value
        is_alike = type(value) in v.ENCODED_TYPES and v.encoded(value).key == encoding
        return v.encoded(value).storage if is_alike else None

    def _part_of(self, library_object: v.Object, source: Source) -> Any:
        if (whole := self.t.inputs.origins.get(library_object)) is None:
            raise Unsupported(
                f"a loaded program cannot take a {v.public_type(library_object).__name__} "
                "that is made in compiled code",
                "make it outside the compiled function, and pass it in",
            )
        part = whole.result_of(source.key)
        return self.t.inputs.load(part.source, part.target)

    def mismatch(self) -> Exception | None:
        """What is wrong with the arguments, apart from sizes that are known only at run time."""
        if self.signature.arguments != tuple(self.arguments):
            return TypeError(f"it was saved for the arguments {list(self.signature.arguments)}")
        for guard in self.signature.guards:
            if not self._holds(guard):
                kind = TypeError if guard.test == "has_type" else ValueError
                return kind(f"`{guard.source}` is not as it was when the function was saved")
        for given in self.signature.inputs:
            value = self.fetch(given.source)
            if isinstance(value, v.Choice):
                raise Unsupported(f"the type of `{given.source}` must not depend on the data")
            if (error := given.mismatch(_example(value, given))) is not None:
                return error
        return None

    def _holds(self, guard: Guard) -> bool:
        t, found, expected = self.t, self.fetch(guard.source), guard.expected
        known = functools.partial(t.constant, what=f"`{guard.source}`")
        match guard.test:
            case "has_type":
                return v.public_type(found) is expected
            case "has_length":
                return known(t.call(len, found)) == expected
            case "has_keys":
                return has_keys(expected, known(tuple(t.items(found))))
            case "lacks":
                return not known(t.call(operator.contains, found, expected))
            case "same" | "distinct":
                return known(t.call(operator.is_, found, self.fetch(expected))) == (guard.test == "same")
        return v.python_type(found) is type(expected) and same_constant(known(found), expected)

    def run_if_sizes_fit(self, done: Label) -> Exception:
        """Leave for `done` with the result. The error is for the paths that do not."""
        t, fits, wanted = self.t, True, []
        for given in self.signature.inputs:
            value = self.fetch(given.source)
            for axis, size in enumerate(given.shape):
                if size is not None and value.shape[axis] is None:
                    actual = t.call(getattr, value, "shape")[axis]
                    fits = t.call(operator.and_, fits, t.equals(actual, size))
                    wanted.append(f"`{given.source}` must be {given}")
        flow.when(t, fits, lambda: flow.leave(t, done, self._run()))
        return ValueError(", and ".join(dict.fromkeys(wanted)))

    def _run(self) -> Any:
        inline_all_calls(module := ir.Module.parse(self.signature.bytecode))
        self.functions = {name_of(function): function for function in operations(module.body)}
        if CallGraph(module).reached_from(self.functions[self.signature.function]):
            raise Unsupported("compiled code cannot call a loaded program that is recursive", USE_OUTSIDE)
        body = body_of(self.functions[self.signature.function])
        given = [
            self.t.call(np.uint64 if x.is_unsigned else operator.index, value)
            if x.python_type is int
            else value
            for x, value in ((x, self.fetch(x.source)) for x in self.signature.inputs)
        ]
        self.infos = [getattr(value, "tensor_info", v.TensorInfo()) for value in given]
        entering = [self._converted(*pair) for pair in zip(given, body.arguments, strict=True)]
        return self._decoder(self._block(body, entering))(self.signature.result)

    def _converted(self, value: Any, argument: ir.Value) -> v.Runtime:
        """`value`, under exactly the type that the saved ops expect."""
        t, wanted = self.t, types.type_of(argument)
        if isinstance(wanted, types.Number):
            return v.Runtime(t.ssa(value))
        array = operands.array(t, value)
        if any(new is not None and old is None for old, new in zip(array.shape, wanted.shape, strict=True)):
            sizes = zip(t.call(getattr, array, "shape"), wanted.shape, strict=True)
            shape = tuple(operands.entry(t, old if new is None else new) for old, new in sizes)
            array = operands.view(t, views.reshape, array, shape=shape)
        held = array.value if wanted.ref else operands.tensor(t, array)
        opened = tuple(axis for axis, size in enumerate(wanted.shape) if size != array.shape[axis])
        # Even with no axis to open, this marks an array as one that may come back under another name.
        return v.Runtime(t.emit(views.relax, held, axes=opened) if opened or wanted.ref else held)

    def _decoder(self, leaves: Sequence[v.Runtime]) -> Decoder:
        def live(number: int) -> Any:
            return self.fetch(self.signature.objects[number])

        return Decoder(self.t, leaves, self.infos, live, self.slots)

    def _block(self, block: ir.Block, arguments: Sequence[v.Runtime] = ()) -> tuple[v.Runtime, ...]:
        """Trace the block's ops, and give the operands of its terminator."""
        self.values.update(zip(block.arguments, arguments, strict=True))
        *body, last = operations(block)
        for operation in body:
            given = [self.values[operand] for operand in operation.operands]
            results = self._op(operation) if operation.name[:4] == "oar." else self._control(operation, given)
            self.values.update(zip(operation.results, results, strict=True))
        return tuple(self.values[operand] for operand in last.operands)

    def _op(self, operation: ir.Operation) -> Sequence[v.Runtime]:
        t, instruction = self.t, decode(operation)
        op, given = instruction.op, [self.values[operand] for operand in instruction.operands]
        attributes = {name: self._attribute(value) for name, value in instruction.attributes.items()}
        if isinstance(op, Composite):
            return self._block(body_of(self.functions[attributes["body"]]), given)
        if op is text.interpret:
            raise Unsupported("compiled code cannot call a loaded program that makes text", USE_OUTSIDE)
        if op is effects.raise_:
            self._decoder(given)(["raise", json.loads(attributes["error"])])
        if op is effects.host:
            action, *parts = json.loads(attributes["action"])
            values = [*map(self._decoder(given), parts)]
            if action == "print":
                values[0] = formatting.printed(t, values[0], None)
            if action == "keep":
                values[:2] = self.slots[values[0]], self.slots[values[1]]
            callbacks.send(t, op, lambda encode: [action, *map(encode, values)])
            return ()
        if op is effects.checkpoint:
            raise Unsupported(
                "this program changes outside objects", "call the function that it was made from"
            )
        if op is effects.poll:  # The loop that is made of this one has its own.
            return ()
        if "slot" in attributes:
            attributes["slot"] = self.slots[attributes["slot"]]
        with t.emitter.inside(from_location(operation.location)):
            result = t.emit(op, *(value.value for value in given), **attributes)
            if self.traps and (isinstance(op, _ARITHMETIC) or op is elementwise.cast):
                numbers = [
                    (v.Number if isinstance(x.type, types.Number) else v.Array)(x.value) for x in given
                ]
                t.call(float_checks.check, op.name, v.Array(result), tuple(numbers), self.traps)
        return [*map(v.Runtime, result if isinstance(result, tuple) else () if result is None else [result])]

    def _attribute(self, value: Any) -> Any:
        if not isinstance(value, tuple):
            return value
        return tuple(self.values[entry].value if isinstance(entry, ir.Value) else entry for entry in value)

    def _control(self, operation: ir.Operation, given: list[v.Runtime]) -> Sequence[v.Runtime]:
        t, regions, carried = self.t, blocks(operation), v.Variable()
        if operation.name == "scf.if":
            arms = [functools.partial(self._block, region) for region in regions]
            return flow.branch(t, _number(given[0]), arms[0], arms[1] if arms[1:] else tuple)
        if operation.name == "scf.for":
            start, stop, step = map(_number, given[:3])
            t.path.set(carried, tuple(given[3:]))

            def counted(index: v.Number) -> None:
                t.path.set(carried, self._block(regions[0], [index, *t.path.state[carried]]))

            t.each(v.Range(None, (start, stop, 1 if _is_one(operation.operands[2]) else step)), counted)
            return t.path.pop(carried)
        done = t.new_label("done")
        t.path.set(carried, tuple(given))

        def iteration() -> None:
            again, *passed = self._block(regions[0], t.path.pop(carried))
            flow.branch(t, _number(again), lambda: None, lambda: flow.leave(t, done, tuple(passed)))
            t.path.set(carried, self._block(regions[1], passed))

        return flow.catch(t, done, lambda: loops.repeat(t, iteration))


def _packed(items: list[Any], kind: type, name: str) -> Any:
    for item in items:
        if type(item) is not kind:
            raise TypeError(f"`{name}` must hold only items of the type {kind.__name__}")
    return np.array(items, kind)


def _number(value: v.Runtime) -> v.Number:
    return v.Number(value.value, born=value.born)


def _is_one(value: ir.Value) -> bool:
    source = producer(value)
    return source is not None and source.name == "oar.constant" and decode(source).attributes["value"] == 1


def _example(value: Any, wanted: Input) -> Any:
    """A real object of the traced value's type. Its open sizes are those that are `wanted`."""
    if isinstance(value, v.Array) and value.type.ref:
        sizes = wanted.shape if len(wanted.shape) == value.rank else (1,) * value.rank
        shape = [
            (other or 1) if size is None else size for size, other in zip(value.shape, sizes, strict=True)
        ]
        return np.broadcast_to(np.zeros((), value.dtype), shape)
    if isinstance(value, v.Runtime | v.Wide):
        return (value.dtype.type if isinstance(value, v.Array) else v.python_type(value))(0)
    return value if v.is_constant(value) else type(v.public_type(value).__name__, (), {})()
