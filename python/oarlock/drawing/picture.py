"""Lays out nested boxes and the arrows between them, as SVG."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree

CHARACTER, LINE, PADDING, GAP = 7.3, 16, 10, 26
_COLOURS = {
    "value": "#f1f3f5",
    "kernel": "#d0ebff",
    "effect": "#ffe8cc",
    "loop": "#ebfbee",
    "branch": "#fff9db",
    "part": "none",
}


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


def picture(whole: Box) -> str:
    whole.measure()
    whole.place(0, 0)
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
