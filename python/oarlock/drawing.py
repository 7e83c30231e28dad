"""Draws a program as SVG: its fused kernels, the loops and branches around them, and what flows between."""

from __future__ import annotations

import collections
import json
import os
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree

from mlir import ir

from oarlock.jit.backend import fused
from oarlock.runtime import linker
from oarlock.runtime.signatures import Signature
from oarlock_dialect.builder import decode, definition
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import blocks, flows, operations, walk
from oarlock_dialect.registration import mlir_session
from oarlock_transforms.functions import body_of, kernels, name_of, programs

CHARACTER, LINE, PADDING, GAP = 7.3, 16, 10, 26
_COLOURS = {
    "value": "#f1f3f5",
    "kernel": "#d0ebff",
    "effect": "#ffe8cc",
    "loop": "#ebfbee",
    "branch": "#fff9db",
    "part": "none",
}
_CONTROL = {"scf.for": ("loop", "for"), "scf.while": ("loop", "while"), "scf.if": ("branch", "if")}


@dataclass(eq=False)
class Box:
    kind: str
    lines: list[str]
    sources: list[Box] = field(default_factory=list)
    rows: list[list[Box]] = field(default_factory=list)
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0

    def all(self) -> Iterator[Box]:
        yield self
        for row in self.rows:
            for box in row:
                yield from box.all()

    def measure(self) -> None:
        for row in self.rows:
            for box in row:
                box.measure()
        widths = [CHARACTER * len(line) for line in self.lines] + [_row_width(row) for row in self.rows]
        self.width = max(widths, default=0) + 2 * PADDING
        heights = [max(box.height for box in row) + GAP for row in self.rows]
        self.height = LINE * len(self.lines) + sum(heights) + (0 if self.rows else PADDING)

    def place(self, x: float, y: float) -> None:
        self.x, self.y, top = x, y, y + LINE * len(self.lines) + PADDING
        for row in self.rows:
            left = x + (self.width - _row_width(row)) / 2
            for box in row:
                box.place(left, top)
                left += box.width + GAP
            top += max(box.height for box in row) + GAP


def _row_width(row: list[Box]) -> float:
    return sum(box.width + GAP for box in row) - GAP


def svg(signature: Signature) -> str:
    with linker.lock, mlir_session():
        whole = _Graph(fused(signature)).whole(signature)
    whole.measure()
    whole.place(0, 0)
    return _picture(whole)


class _Graph:
    """Reads a module whose kernels are formed. Scalar arithmetic only passes its sources on."""

    def __init__(self, module: ir.Module) -> None:
        self._module, self._kernels = module, {name_of(kernel): kernel for kernel in kernels(module)}
        self._makers: dict[ir.Value, list[Box]] = collections.defaultdict(list)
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
        return Box("part", [], rows=self._rows(body))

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


def _line(operation: ir.Operation) -> list[str]:
    return [f"({os.path.basename(x.file)}:{x.line})" for x in from_location(operation.location)[-1:]]


def _element(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    spelled = {
        name.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }
    return ElementTree.SubElement(parent, tag, spelled)


def _edge(source: Box, target: Box) -> str:
    """Straight down to a neighbour, and otherwise in a bow that clears what lies between."""
    start, end = source.y + source.height, target.y
    if end - start < 2.5 * GAP:
        x, to = source.x + source.width / 2, target.x + target.width / 2
        return f"M{x:.0f},{start:.0f} C{x:.0f},{start + 14:.0f} {to:.0f},{end - 18:.0f} {to:.0f},{end:.0f}"
    x, y = source.x + source.width, source.y + source.height / 2
    to, end = target.x + target.width, target.y + min(target.height / 2, LINE)
    bow = max(x, to) + min(40 + (end - y) / 5, 140)
    return f"M{x:.0f},{y:.0f} C{bow:.0f},{y:.0f} {bow:.0f},{end:.0f} {to:.0f},{end:.0f}"


def _picture(whole: Box) -> str:
    width, height = f"{whole.width + 120:.0f}", f"{whole.height:.0f}"
    root = ElementTree.Element(
        "svg", xmlns="http://www.w3.org/2000/svg", width=width, height=height, viewBox=f"0 0 {width} {height}"
    )
    marker = _element(
        root, "marker", id="oar-arrow", markerWidth=7, markerHeight=6, refX=7, refY=3, orient="auto"
    )
    _element(marker, "path", d="M0,0 L7,3 L0,6 z", fill="#495057")
    _element(root, "rect", width=width, height=height, fill="white")
    frames = _element(root, "g")
    edges = _element(root, "g", fill="none", stroke="#495057")
    steps = _element(root, "g")
    for box in list(whole.all())[1:]:
        group = _element(frames if box.rows else steps, "g", font_family="monospace", font_size=12)
        group.set("class", box.kind)
        size = {"width": box.width, "height": box.height}
        _element(group, "rect", x=box.x, y=box.y, rx=6, fill=_COLOURS[box.kind], stroke="#adb5bd", **size)
        for number, line in enumerate(box.lines, 1):
            text = _element(group, "text", x=box.x + PADDING, y=box.y + LINE * number + 1, fill="#212529")
            # XML has no way to write most control characters.
            text.text = "".join(character if character.isprintable() else "\ufffd" for character in line)
        for source in box.sources:
            _element(edges, "path", d=_edge(source, box), marker_end="url(#oar-arrow)")
    return ElementTree.tostring(root, encoding="unicode")
