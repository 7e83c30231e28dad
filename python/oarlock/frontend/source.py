"""Finds the syntax tree of a function, and what each of its names is."""

from __future__ import annotations

import ast
import bisect
import dis
import functools
import inspect
import itertools
import linecache
import types
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gast

from oarlock.frontend.limits import SMALL_LIST
from oarlock.frontend.liveness import Liveness, assigned_names, own_nodes
from oarlock_dialect.schema import Unsupported

_Kind = inspect.Parameter
_YIELDS = (gast.Yield, gast.YieldFrom)
_NOT_COMPARED = {"PUSH_NULL", "EXTENDED_ARG", "NOP", "RESUME"}


class Definition:
    """A `def` or a `lambda`, analysed."""

    def __init__(self, node: Any, file: str, class_name: str = "") -> None:
        self.node, self.file, self.class_name = node, file, class_name
        self.name: str = getattr(node, "name", "<lambda>")
        self.body = (
            node.body
            if isinstance(node.body, list)
            else [gast.copy_location(gast.Return(node.body), node.body)]
        )
        self.signature, self.defaults = _parameters(node.args)
        nodes = own_nodes(*self.body)
        self.globals = {name for inner in nodes if isinstance(inner, gast.Global) for name in inner.names}
        outer = {name for inner in nodes if isinstance(inner, gast.Nonlocal) for name in inner.names}
        self.locals = sorted(({*self.signature.parameters} | assigned_names(nodes)) - self.globals - outer)
        self.yields = any(isinstance(inner, _YIELDS) for inner in nodes)
        self.is_lazy = self.yields and not self.name.endswith("comp>")
        self.unrolls_up_to = 0
        """Its loops are unrolled if they are known to have no more turns than this."""
        self.liveness = Liveness(self.body, nodes)
        self._nested: dict[Any, Definition] = {}
        self._bindings: dict[tuple[Any, ...], dict[str, Any]] = {}

    def nested(self, node: Any) -> Definition:
        if node not in self._nested:
            is_comprehension = hasattr(node, "generators")
            inner = Definition(_as_generator(node) if is_comprehension else node, self.file, self.class_name)
            inner.unrolls_up_to, self._nested[node] = SMALL_LIST * is_comprehension, inner
        return self._nested[node]

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """As `signature.bind_partial`, which is too slow to run for each inlined call."""
        if (shape := (len(args), *kwargs)) not in self._bindings:
            places = self.signature.bind_partial(*range(len(args)), **{name: name for name in kwargs})
            self._bindings[shape] = places.arguments
        bound = {}
        for name, place in self._bindings[shape].items():
            match place:
                case int():
                    bound[name] = args[place]
                case str():
                    bound[name] = kwargs[place]
                case tuple():
                    bound[name] = tuple(args[place[0] :])
                case _:
                    bound[name] = {key: kwargs[key] for key in place}
        return bound

    def mangled(self, name: str) -> str:
        private = self.class_name and name.startswith("__") and not name.endswith("__")
        return f"_{self.class_name.lstrip('_')}{name}" if private else name


def holds_yield(node: Any) -> bool:
    return any(isinstance(inner, _YIELDS) for inner in own_nodes(node))


def _as_generator(node: Any) -> Any:
    """A comprehension as a generator function.

    It takes the first argument of the function around it, for `super()`, and the first iterable.
    """

    def at(place: Any, made: Any) -> Any:
        return gast.copy_location(made, place)

    def name(text: str, use: Any) -> Any:
        return at(node.generators[0].iter, gast.Name(text, use, None, None))

    item = at(node, gast.Tuple([node.key, node.value], gast.Load())) if hasattr(node, "key") else node.elt
    body = at(item, gast.Expr(at(item, gast.Yield(item))))
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = at(test, gast.If(test, [body], []))
        items = name("_oarlock_items", gast.Load()) if clause is node.generators[0] else clause.iter
        body = at(clause.iter, gast.For(clause.target, items, [body], [], None))
    outer = [inner.target.id for inner in own_nodes(body) if isinstance(inner, gast.NamedExpr)]
    parameters = gast.arguments(
        [name("_oarlock_first", gast.Param()), name("_oarlock_items", gast.Param())],
        [],
        None,
        [],
        [],
        None,
        [],
    )
    title = "<genexpr>" if isinstance(node, gast.GeneratorExp) else f"<{type(node).__name__.lower()}>"
    return at(
        node, gast.FunctionDef(title, parameters, [at(node, gast.Nonlocal(outer)), body], [], None, None, [])
    )


def _parameters(arguments: Any) -> tuple[inspect.Signature, dict[str, Any]]:
    """A signature without defaults, and the expression that gives each default."""
    groups = {
        _Kind.POSITIONAL_ONLY: arguments.posonlyargs,
        _Kind.POSITIONAL_OR_KEYWORD: arguments.args,
        _Kind.VAR_POSITIONAL: [arguments.vararg],
        _Kind.KEYWORD_ONLY: arguments.kwonlyargs,
        _Kind.VAR_KEYWORD: [arguments.kwarg],
    }
    positional = [*arguments.posonlyargs, *arguments.args]
    defaulted = [*positional[len(positional) - len(arguments.defaults) :], *arguments.kwonlyargs]
    defaults = zip(defaulted, [*arguments.defaults, *arguments.kw_defaults], strict=True)
    signature = inspect.Signature([_Kind(x.id, kind) for kind, group in groups.items() for x in group if x])
    return signature, {x.id: default for x, default in defaults if default}


def definition_of(function: types.FunctionType) -> Definition:
    code = function.__code__
    linecache.lazycache(code.co_filename, function.__globals__)  # It may come from a zip file.
    try:
        return _definition(code, code.co_filename, is_ours(function))
    except Unsupported:
        linecache.checkcache(code.co_filename)  # The module may have been edited and reloaded.
        return _definition(code, code.co_filename, is_ours(function))


def is_ours(function: Any) -> bool:
    return str(function.__globals__.get("__name__")).partition(".")[0] == "oarlock"


@functools.lru_cache(maxsize=4096)
def _definition(code: types.CodeType, file: str, trusted: bool) -> Definition:
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise Unsupported(f"`{code.co_name}` is async, and cannot be compiled")
    if not (text := "".join(linecache.getlines(file))):
        raise Unsupported(
            f"the source of `{code.co_name}` is not available, because it was defined in {file}",
            "define it in a file, or in IPython or Jupyter",
        )
    if (node := _find(code, text)) is None or not (trusted or _was_compiled_from(code, text)):
        raise Unsupported(
            f"{file} has changed since `{code.co_name}` was imported from it",
            "reload the module, or restart Python",
        )
    owners = [
        name
        for name, after in itertools.pairwise(code.co_qualname.split("."))
        if "<locals>" not in (name, after)
    ]
    return Definition(gast.ast_to_gast(node), file, owners[-1] if owners else "")


@functools.lru_cache(maxsize=64)
def _parsed(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError):  # It has been edited since it was imported.
        return ast.Module([], [])


def _functions_at(node: Any, line: int) -> Iterator[Any]:
    """The functions that begin on `line`, decorators included."""
    for child in ast.iter_child_nodes(node):
        if getattr(child, "end_lineno", line) >= line:
            first = min(getattr(x, "lineno", line) for x in (child, *getattr(child, "decorator_list", ())))
            if first == line and isinstance(child, ast.FunctionDef | ast.Lambda):
                yield child
            if first <= line:
                yield from _functions_at(child, line)


def _find(code: types.CodeType, text: str) -> Any:
    """Of the lambdas on one line, it is the innermost whose body holds all of the code's instructions."""
    on_line = _functions_at(_parsed(text), code.co_firstlineno)
    candidates = [node for node in on_line if getattr(node, "name", "<lambda>") == code.co_name]
    if len(candidates) < 2:
        return next(iter(candidates), None)
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if a and (c or d)]

    def holds_all(node: Any) -> bool:
        start, end = (
            (node.body.lineno, node.body.col_offset),
            (node.body.end_lineno, node.body.end_col_offset),
        )
        return bool(spans) and all(start <= first and last <= end for first, last in spans)

    return max(filter(holds_all, candidates), key=lambda node: node.col_offset, default=None)


@functools.lru_cache(maxsize=64)
def _compiled(text: str) -> list[types.CodeType]:
    def nested(code: types.CodeType) -> Iterator[types.CodeType]:
        yield code
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                yield from nested(constant)

    with warnings.catch_warnings(action="ignore"):
        return list(nested(compile(text, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)))


def _was_compiled_from(code: types.CodeType, text: str) -> bool:
    if any(name.startswith("@py") for name in code.co_names):  # pytest has rewritten its assertions.
        return True
    twins = [
        c for c in _compiled(text) if (c.co_name, c.co_firstlineno) == (code.co_name, code.co_firstlineno)
    ]
    return code in twins or _meaning(code) in map(_meaning, twins)


def _meaning(code: types.CodeType) -> list[Any]:
    """The instructions, less what depends on the rest of the file, which a notebook compiles apart."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _NOT_COMPARED]
    number = functools.partial(bisect.bisect_left, [step.offset for step in steps])

    def operand(step: dis.Instruction) -> Any:
        if step.opcode in dis.hasjrel or step.opcode in dis.hasjabs:
            return number(step.argval)
        return _meaning(step.argval) if isinstance(step.argval, types.CodeType) else repr(step.argval)

    tries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return [
        inspect.getargs(code),
        (code.co_posonlyargcount, code.co_kwonlyargcount),
        [(step.opname.replace("METHOD", "ATTR"), operand(step)) for step in steps],
        [(number(entry.start), number(entry.end), number(entry.target)) for entry in tries],
    ]
