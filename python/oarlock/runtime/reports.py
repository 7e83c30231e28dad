"""What a compiled function tells of itself. Each record prints as text for a person."""

from __future__ import annotations

import linecache
import os
import textwrap
from dataclasses import dataclass, replace
from typing import Any

from oarlock.runtime.signatures import Layout, Signature


@dataclass(frozen=True)
class Kernel:
    """One place where the program runs a fused loop nest, a sort or a LAPACK routine."""

    name: str
    lines: tuple[tuple[str, int], ...]
    """The file and line of all that was fused into it."""
    runs: int = 0
    seconds: float = 0.0

    def __str__(self) -> str:
        shown = (
            f"\n  {os.path.basename(file)}:{line}  {linecache.getline(file, line).strip()}".rstrip()
            for file, line in self.lines
        )
        # A file's name may not be UTF-8, which `print` would refuse.
        return self.name + "".join(shown).encode(errors="backslashreplace").decode()


@dataclass(frozen=True)
class Build:
    """Machine code for one signature and one layout of its arrays."""

    layout: str
    kernels: tuple[Kernel, ...]

    def __str__(self) -> str:
        return _section(f"built for {self.layout}", *self.kernels)


@dataclass(frozen=True)
class Version:
    """A signature: the calls that one trace serves."""

    takes: tuple[str, ...]
    """Each input with its type, and each constant with its value."""
    reason: str | None
    """Why the signature before it would not do."""
    builds: tuple[Build, ...]


@dataclass(frozen=True)
class Interpreted:
    """A step that the interpreter runs in place of compiled code."""

    line: int
    reason: str
    fix: str
    file: str = ""
    seconds: float = 0.0
    """The time spent in it. A step that takes only microseconds is timed for its first runs alone."""
    is_numerical: bool = True
    """False for a log line, a clock, a progress bar and the like."""

    def __str__(self) -> str:
        place = _place(self.file, self.line)
        return f"interpreted at {place}, {self.seconds * 1e3:.3f} ms: {self.reason}\n  help: {self.fix}"


@dataclass(frozen=True)
class Piece:
    """A part of a split function, or of a helper, that runs as native code."""

    file: str
    first_line: int
    last_line: int
    signatures: tuple[Version, ...]


@dataclass(frozen=True)
class Report:
    name: str
    signatures: tuple[Version, ...]
    interpreted: tuple[Interpreted, ...] = ()
    pieces: tuple[Piece, ...] = ()

    def __str__(self) -> str:
        parts = [(self.name, self.signatures)]
        parts += [(f"{_place(x.file, x.first_line)} to {x.last_line}", x.signatures) for x in self.pieces]
        sections = [
            _section(
                f"{name}, signature {number}",
                *[f"recompiled because in signature {number - 1} {version.reason}"] * bool(version.reason),
                *version.takes,
                *version.builds,
            )
            for name, signatures in parts
            for number, version in enumerate(signatures)
        ]
        return "\n".join([*sections, *map(str, self.interpreted)]) or f"{self.name} has not been compiled"

    __repr__ = __str__


@dataclass(frozen=True)
class Profile:
    result: Any
    seconds: float
    kernels: tuple[Kernel, ...]
    """Those that ran, the slowest first."""

    def __str__(self) -> str:
        def row(seconds: float, runs: object, what: object) -> str:
            figures = f"{seconds * 1e3:10.3f} {seconds / self.seconds:6.1%} {runs:>8}  "
            return figures + str(what).replace("\n", "\n" + " " * len(figures))

        rest = self.seconds - sum(kernel.seconds for kernel in self.kernels)
        rows = [row(kernel.seconds, kernel.runs, kernel) for kernel in self.kernels]
        heading = f"{'ms':>10} {'share':>6} {'runs':>8}"
        return "\n".join([heading, *rows, row(rest, "", "scalar code, allocation and the call")])

    __repr__ = __str__


def _place(file: str, line: int) -> str:
    return f"{os.path.basename(file)}:{line}".encode(errors="backslashreplace").decode()


def _section(heading: str, *items: object) -> str:
    return "\n".join([heading, *(textwrap.indent(str(item), "  ") for item in items)])


def kernels_of(interface: dict[str, Any]) -> tuple[Kernel, ...]:
    return tuple(Kernel(name, tuple(map(tuple, lines))) for name, lines in interface["kernels"])


def timed_kernels(interface: dict[str, Any], counters: list[list[int]]) -> tuple[Kernel, ...]:
    """`counters` has the runs and the nanoseconds of each kernel."""
    pairs = zip(kernels_of(interface), counters, strict=True)
    ran = [replace(kernel, runs=runs, seconds=time / 1e9) for kernel, (runs, time) in pairs if runs]
    return tuple(sorted(ran, key=lambda kernel: -kernel.seconds))


def taken_by(signature: Signature) -> tuple[str, ...]:
    inputs = [f"{str(given.source) or 'globals'}: {signature.spelt(given)}" for given in signature.inputs]
    return (*inputs, *(f"{x.source} == {x.expected!r}" for x in signature.guards if x.test == "equal"))


def layout_text(signature: Signature, layout: Layout) -> str:
    traits = [
        f"{trait} `{signature.inputs[number].source}`"
        for trait, numbers in (
            ("strided", layout.strided),
            ("unaligned", layout.unaligned),
            ("read-only", layout.read_only),
        )
        for number in numbers
    ]
    arrays = ", ".join(traits + ["overlapping arrays"] * layout.overlapping) or "contiguous arrays"

    def spelt(number: int, field: int) -> str:
        given = signature.inputs[number]
        kind, axis = divmod(field, len(given.shape))
        return f"step {axis} of {given.source}" if kind else f"{given.source}.shape[{axis}]"

    assumed = [f"{spelt(*field)} is {value}" for field, value in layout.known]
    assumed += [f"{spelt(*field)} is {spelt(*other)}" for field, other in layout.equal]
    return f"{arrays}, where {' and '.join(assumed)}" if assumed else arrays
