"""Finds the boxes of a program's picture, and what flows between them."""

from __future__ import annotations

import collections
import json
import os
import textwrap

from mlir import ir

from oarlock.drawing.picture import Box
from oarlock.runtime.signatures import Signature
from oarlock_dialect.builder import decode, definition
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import blocks, flows, operations, walk
from oarlock_transforms.functions import body_of, callee_name, callees, kernels, name_of, programs

_CONTROL = {"scf.for": ("loop", "for"), "scf.while": ("loop", "while"), "scf.if": ("branch", "if")}


class Graph:
    """Reads a module whose kernels are formed. Scalar arithmetic only passes its sources on."""

    def __init__(self, module: ir.Module) -> None:
        self._module, self._kernels = module, {name_of(kernel): kernel for kernel in kernels(module)}
        self._makers: dict[ir.Value, list[Box]] = collections.defaultdict(list)
        self._callees = callees(module)
        self._unshown: set[Box] = set()

    def whole(self, signature: Signature) -> Box:
        (function,) = programs(self._module)
        body, position = body_of(function), 0
        for given in signature.inputs:
            sizes = ",".join("?" if size is None else str(size) for size in given.shape)
            type_ = f"{given.dtype}[{sizes}]" if given.kind == "array" else given.python_type.__name__
            self._unshown.add(box := Box("value", [str(given.source), type_]))
            self._makers[body.arguments[position]] = [box]
            position += 1 + 2 * len(given.shape)  # The buffer, the sizes and the strides.
        rows = self._rows(body)
        for callee in self._callees.values():  # Only recursive ones are left, and each is drawn once.
            rows.append([Box("loop", [f"def {_users_name(callee)}"], rows=self._rows(body_of(callee)))])
        return Box("part", [], rows=rows)

    def _sources(self, operation: ir.Operation, count: int | None = None) -> list[Box]:
        values = list(operation.operands)[:count]
        return list(dict.fromkeys(box for value in values for box in self._makers[value]))

    def _rows(self, block: ir.Block) -> list[list[Box]]:
        """One step a row, in the order that they run. An input stands above the step that first reads it."""
        rows: list[list[Box]] = []
        for operation in operations(block):
            if (box := self._box(operation)) is None:
                continue
            if block.owner.operation.name == "func.func":
                read = dict.fromkeys(x for part in box.all() for x in part.sources if x in self._unshown)
                self._unshown -= read.keys()
                rows += [list(read)[start : start + 6] for start in range(0, len(read), 6)]
            rows.append([box])
        return rows

    def _box(self, operation: ir.Operation) -> Box | None:
        op = definition(operation)
        if operation.name in _CONTROL:
            return self._control(operation)
        if operation.name == "func.call" and operation.attributes["callee"].value in self._kernels:
            return self._kernel(operation)
        if operation.name == "func.call":
            called = _users_name(self._callees[callee_name(operation)])
            box = Box("effect", [f"call {called}", *_line(operation)], self._sources(operation))
            self._makers.update({result: [box] for result in operation.results})
            return box
        if operation.name == "func.return":
            return Box("value", ["return"], self._sources(operation))
        if op is lowered.callback:
            site = json.loads(decode(operation).attributes["site"])
            staged = [x for x in operations(operation.block) if definition(x) is lowered.stage]
            sources = [box for x in staged if x.is_before_in_block(operation) for box in self._sources(x)]
            name = site["action"][0] if "action" in site else "raise" if "raise" in site else None
            return Box("effect", [name, *_line(operation)], sources) if name else None
        if op is lowered.store:
            self._makers[operation.operands[0]] = self._sources(operation)
        if op is not None and "routine" in op.attributes:
            box = Box(
                "kernel",
                [decode(operation).attributes["routine"], *_line(operation)],
                self._sources(operation),
            )
            self._makers.update({value: [box] for value in (*operation.operands, *operation.results)})
            return box
        for result in operation.results:
            self._makers[result] = self._sources(operation) if op is not lowered.alloc else []
        return None

    def _kernel(self, call: ir.Operation) -> Box:
        kernel = self._kernels[call.attributes["callee"].value]
        names, written = collections.Counter[str](), []
        for operation in operations(body_of(kernel)):
            op = definition(operation)
            if op is lowered.output:
                written.append(call.operands[ir.BlockArgument(operation.operands[0]).arg_number])
            elif op is lowered.fold:
                names[decode(operation).attributes["reduction"]] += 1
            elif op is lowered.product or (op is not None and not op.lowered and op.name != "constant"):
                names["matmul" if op is lowered.product else op.name] += 1
        listed = ", ".join(name if count == 1 else f"{name}*{count}" for name, count in names.items())
        lines = [" ".join([name_of(kernel), *_line(call)]), *textwrap.wrap(listed or "copy", 44)]
        box = Box("kernel", lines, self._sources(call))
        self._makers.update({value: [box] for value in written})
        return box

    def _control(self, operation: ir.Operation) -> Box | None:
        kind, word = _CONTROL[operation.name]
        sources, parts = self._sources(operation, {"for": 3, "if": 1, "while": 0}[word]), []
        for block in blocks(operation):
            self._hand_on(operation)
            parts.append(self._rows(block))
        self._hand_on(operation)
        if word == "if" and not any(parts):  # NumPy's own checks, and choices between scalars.
            for result in operation.results:
                self._makers[result] = list(dict.fromkeys([*self._makers[result], *sources]))
            return None
        if word == "if":
            rows = [
                [
                    Box("part", [x], rows=part)
                    for x, part in zip(("then", "else"), parts, strict=False)
                    if part
                ]
            ]
        else:
            rows = [row for part in parts for row in part]
        box = Box(kind, [" ".join([word, *_line(operation)])], sources, rows)
        if not rows:  # A loop of scalars.
            used = (source for inner in walk(operation) for source in self._sources(inner))
            box.sources = list(dict.fromkeys(used))
            self._makers.update({result: [box] for result in operation.results})
        return box

    def _hand_on(self, operation: ir.Operation) -> None:
        for given, taken in flows(operation):
            self._makers[taken] = list(dict.fromkeys([*self._makers[taken], *self._makers[given]]))


def _users_name(callee: ir.Operation) -> str:
    places = (place for operation in walk(callee)[1:] for place in from_location(operation.location))
    return next((place.function for place in places), name_of(callee))


def _line(operation: ir.Operation) -> list[str]:
    return [f"({os.path.basename(x.file)}:{x.line})" for x in from_location(operation.location)[-1:]]
