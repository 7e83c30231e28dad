"""A function's source, with each line marked as native or interpreted: for `oarlock check`, and for notebooks."""

from __future__ import annotations

import ast
import contextlib
import functools
import html
import inspect
import linecache
import os
import types
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from oarlock.errors import CompileError, Refusal
from oarlock.jit.specs import Declaration, Spec
from oarlock.jit.tracing import Terms, traced
from oarlock.nn.layer import Layer
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.linking import linker
from oarlock.runtime.reports import Interpreted

NATIVE, INTERPRETED = "native", "interpreted"
_CHEAP = "why: this compiles, but entering native code would cost more than it saves"
_NO_LINES: Mapping[str, set[int]] = types.MappingProxyType({})
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def surveyed(
    function: Any, input_spec: Sequence[Spec] | None = None, imports: bool = False
) -> list[Interpreted]:
    """The lines of a `StaticFunction` that would be left to the interpreter, found without a call.

    The types come from `input_spec`, or else from its own. Without either, every argument is unknown.
    A module that it imports, and that is not loaded yet, is loaded only with `imports`.
    """
    specs = function.input_spec if input_spec is None else input_spec
    found: dict[tuple[str, int], Interpreted] = {}
    for x in _refusals(function.__inlined__, function.parameters, specs, imports):
        found.setdefault((x.file, x.line), Interpreted(x.line, x.cause, x.fix, x.file))
    return list(found.values())


def _refusals(
    function: Any, parameters: inspect.Signature, specs: Sequence[Spec] | None, imports: bool
) -> list[Refusal]:
    from oarlock.frontend.state.restarts import AppliedHints
    from oarlock.frontend.survey import survey
    from oarlock.frontend.survey.unknowns import UNKNOWN
    from oarlock.jit.backend import fused
    from oarlock.jit.splitting.rations import WHOLE_FUNCTION
    from oarlock_dialect.registration import mlir_session

    declared, arguments = Declaration(parameters, specs or ()), None
    if specs is not None or not parameters.parameters:
        arguments = _stand_ins(parameters, declared.stand_ins, UNKNOWN)
    with linker.lock, mlir_session():
        errors = survey(function, parameters, arguments, AppliedHints(), declared.inputs, imports)
        if not errors and arguments is not None and not any(x is UNKNOWN for x in arguments.values()):
            try:  # Only a whole program meets the size limits, the write-back and the back end.
                terms = Terms(WHOLE_FUNCTION.ration(vet=lambda guard: None), judge=lambda *program: None)
                fused(
                    traced(function, parameters, arguments, AppliedHints(), declared.inputs, (), terms=terms)
                )
            except CompileError as error:
                errors = [error]
    return [error.refusals[0] for error in errors]


def _stand_ins(parameters: inspect.Signature, described: Mapping[str, Any], unknown: Any) -> dict[str, Any]:
    """Each argument by name, in order. One that is not described has its default, or else is `unknown`."""
    arguments: dict[str, Any] = {}
    for name, x in parameters.parameters.items():
        if x.kind is x.VAR_POSITIONAL:
            arguments |= {key: value for key, value in described.items() if key[0] == "*"}
        elif x.kind is not x.VAR_KEYWORD:
            arguments[name] = described.get(name, unknown if x.default is x.empty else x.default)
    return arguments


@dataclass(frozen=True)
class _Row:
    """A line of source, or without a `number` a note on the line above."""

    text: str
    number: int | None = None
    mark: str = ""


@dataclass(frozen=True)
class _Section:
    heading: str
    rows: list[_Row]


class Listing:
    """The source of `function`, and of each helper that has an interpreted line.

    `cheap` has, by file, the lines that compile, but that the interpreter runs because that costs less.
    A step at a function's first line stands for all of it, unless the function `has_pieces` that are native.
    """

    def __init__(
        self,
        function: Any,
        steps: Sequence[Interpreted],
        cheap: Mapping[str, set[int]] = _NO_LINES,
        has_pieces: bool = False,
    ) -> None:
        self._sections = list(_sections(_innermost(function), steps, cheap, has_pieces))

    def __str__(self) -> str:
        def text(row: _Row) -> str:
            return f"{row.number or '':>5}  {row.mark:<{len(INTERPRETED)}} | {row.text}".rstrip()

        return _printable("\n\n".join("\n".join([x.heading, *map(text, x.rows)]) for x in self._sections))

    __repr__ = __str__

    def html(self) -> str:
        """The colours are translucent, so that they suit a light page and a dark one."""

        def cell(text: object, style: str) -> str:
            return f'<td style="padding:0 .5em;text-align:left;{style}">{html.escape(str(text))}</td>'

        def row_of(row: _Row) -> str:
            is_note = row.number is None
            colour = "#f903" if is_note or row.mark == INTERPRETED else "#0a52" if row.mark else "none"
            cells = (
                cell(row.number or "", "text-align:right;opacity:.6"),
                cell(row.mark, "opacity:.8"),
                cell(row.text, "white-space:pre-wrap;font-style:italic" if is_note else "white-space:pre"),
            )
            return f'<tr style="background:{colour}">{"".join(cells)}</tr>'

        tables = (
            '<table style="font-family:monospace;border-collapse:collapse">'
            f'<caption style="caption-side:top;text-align:left">{html.escape(section.heading)}</caption>'
            f"{''.join(map(row_of, section.rows))}</table>"
            for section in self._sections
        )
        return _printable("\n".join(tables))

    _repr_html_ = html


def _printable(text: str) -> str:
    """A file's name may not be UTF-8, which `print` would refuse."""
    return text.encode(errors="backslashreplace").decode()


def _innermost(function: Any) -> Any:
    """The function that the user wrote, under decorators, layers, methods and partials."""
    seen: dict[int, Any] = {}
    while id(function) not in seen:
        seen[id(function)] = function
        if isinstance(function, Dispatcher):
            function = getattr(function, "__inlined__", function)
        elif isinstance(function, types.MethodType):
            function = function.__func__
        elif isinstance(function, functools.partial):
            function = function.func
        elif type(function).__call__ is Layer.__call__:
            function = function.forward
        elif isinstance(type(function).__call__, types.FunctionType):
            function = type(function).__call__
        else:
            function = getattr(function, "__wrapped__", function)
    return function


def _sections(
    function: Any, steps: Sequence[Interpreted], cheap: Mapping[str, set[int]], has_pieces: bool
) -> Iterator[_Section]:
    """The function comes first. Steps whose source cannot be found come last."""
    code, source_of = getattr(function, "__code__", None), functools.cache(_SourceFile)
    own_file = code.co_filename if code else ""
    notes: dict[tuple[str, int], list[str]] = {}
    for step in steps:
        at_line = notes.setdefault((step.file or own_file, step.line), [])
        if f"why: {step.reason}" not in at_line:
            at_line += [f"why: {step.reason}", f"help: {step.fix}"]
    for file, lines in cheap.items():
        notes |= {(file, line): [_CHEAP] for line in sorted(lines) if (file, line) not in notes}

    own = code and source_of(own_file).function_of(code)
    shown = {own: own_file} if own else {}
    unplaced = [_Row("its source is not available")] * (not own)
    for (file, line), at_line in notes.items():
        if own and file == own_file and line in _lines_of(own):
            continue
        if (helper := source_of(file).function_around(line)) is not None:
            shown[helper] = file
        else:
            place = [_Row(os.path.basename(file), line, INTERPRETED)] if line else []
            unplaced += [*place, *map(_Row, at_line)]
    for node, file in shown.items():
        here = {line: at_line for (other, line), at_line in notes.items() if other == file}
        is_whole = here.get(_lines_of(node)[0], [_CHEAP]) != [_CHEAP] and not (has_pieces and node is own)
        rows = source_of(file).rows(node, here, INTERPRETED if is_whole else NATIVE)
        yield _Section(f"{file}: {getattr(node, 'name', '<lambda>')}", list(rows))
    if unplaced:
        name = getattr(function, "__name__", type(function).__name__)
        yield _Section("without source" if own else name, unplaced)


class _SourceFile:
    def __init__(self, file: str) -> None:
        self._lines, tree = linecache.getlines(file), ast.Module([], [])
        # The file may have been edited since it was imported.
        with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            tree = ast.parse("".join(self._lines))
        self._nodes: list[Any] = list(ast.walk(tree))
        """Each comes after those that hold it."""

    def function_of(self, code: types.CodeType) -> Any:
        functions = (x for x in self._nodes if isinstance(x, (*_FUNCTIONS, ast.Lambda)))
        named = (x for x in functions if getattr(x, "name", "<lambda>") == code.co_name)
        return next((x for x in named if _lines_of(x)[0] == code.co_firstlineno), None)

    def function_around(self, line: int) -> Any:
        """The outermost `def`, so that none is shown inside another. Failing that, a lambda."""
        for kinds in (_FUNCTIONS, ast.Lambda):
            for node in self._nodes:
                if isinstance(node, kinds) and line in _lines_of(node):
                    return node
        return None

    def rows(self, function: Any, notes: Mapping[int, list[str]], usual_mark: str) -> Iterator[_Row]:
        lines = _lines_of(function)
        spans = [lines] if isinstance(function, ast.Lambda) else [*_spans(function)]
        marks = dict.fromkeys(filter(self._is_code, lines), usual_mark)
        if not isinstance(function, ast.Lambda):
            work = function.body[ast.get_docstring(function) is not None :]
            begins = _lines_of(work[0])[0] if work else lines.stop
            marks = {line: mark for line, mark in marks.items() if line >= begins}
        under: dict[int, list[str]] = {}
        for line in sorted(notes.keys() & lines):
            marked = {
                line,
                *(other for span in spans if line in span for other in span if self._is_code(other)),
            }
            marks |= dict.fromkeys(marked, INTERPRETED)
            under.setdefault(max(marked), []).extend(notes[line])
        for line in lines:
            text = self._lines[line - 1].rstrip().expandtabs(4)
            yield _Row(text, line, marks.get(line, ""))
            indent = " " * (len(text) - len(text.lstrip()) + 2)
            reasons = [note for note in under.get(line, ()) if note != _CHEAP]
            # A run of cheap lines has one note, at its end.
            if line in under and not reasons and (line == lines[-1] or notes.get(line + 1) != [_CHEAP]):
                reasons = [_CHEAP]
            yield from (_Row(indent + note) for note in reasons)

    def _is_code(self, line: int) -> bool:
        return self._lines[line - 1].strip()[:1] not in ("", "#")


def _lines_of(node: Any) -> range:
    """Decorators included."""
    first = min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
    return range(first, node.end_lineno + 1)


def _spans(function: Any) -> Iterator[range]:
    """The lines that are marked together: a whole simple statement, or the header of a compound one."""
    for node in ast.walk(function):
        if isinstance(node, ast.match_case):
            yield range(node.pattern.lineno, max(node.pattern.lineno + 1, _lines_of(node.body[0])[0]))
        elif isinstance(node, ast.Match):
            yield range(node.lineno, node.cases[0].pattern.lineno)
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            lines, body = _lines_of(node), getattr(node, "body", None)
            yield range(lines[0], max(node.lineno + 1, _lines_of(body[0])[0])) if body else lines
