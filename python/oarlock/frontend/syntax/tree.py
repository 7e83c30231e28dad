"""A function's syntax tree, and what each of its names is."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import gast

from oarlock.frontend.limits import SMALL_LIST
from oarlock.frontend.syntax.exit_tests import exit_tests
from oarlock.frontend.syntax.liveness import Liveness, assigned_names, own_nodes

_Kind = inspect.Parameter
_YIELDS = (gast.Yield, gast.YieldFrom)


Path = tuple[tuple[Any, ...], ...]
"""A point in a trace: the kind and the position of the node in each of the user's frames, outermost first."""


def path_of(nodes: Iterable[Any]) -> Path:
    return tuple((type(x).__name__, x.lineno, x.col_offset, x.end_lineno, x.end_col_offset) for x in nodes)


class Handover(gast.Name):
    """In a fragment: a variable's value as the interpreter is to get it back, even if it has none."""


class Dropped(gast.Constant):
    """In a fragment: what the interpreter is to get in place of `variable`, which will not be read again."""

    variable: str


class Definition:
    """A `def` or a `lambda`, analysed."""

    def __init__(self, node: Any, file: str, class_name: str = "", code: Any = None) -> None:
        self.node, self.file, self.class_name = node, file, class_name
        self.code = code
        """What CPython has compiled it to, or the function around it."""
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
        self.discarded = {inner.value for inner in nodes if isinstance(inner, gast.Expr)}
        """The expressions whose values are not used."""
        failing = (x for x in nodes if isinstance(x, gast.Raise) or getattr(x, "msg", None))
        self.in_messages = {inner for x in failing for inner in gast.walk(getattr(x, "msg", x))}
        """The syntax that runs only to make an error."""
        self.is_lazy = self.yields and not self.name.endswith("comp>")
        self.unrolls_up_to = 0
        """Its loops are unrolled if they are known to have no more iterations than this."""
        self.exit_tests = exit_tests(nodes)
        self.liveness = Liveness(self.body, nodes)
        self._nested: dict[Any, Definition] = {}
        self._bindings: dict[tuple[Any, ...], dict[str, Any]] = {}

    def nested(self, node: Any) -> Definition:
        if node not in self._nested:
            is_comprehension = hasattr(node, "generators")
            inner = Definition(
                _as_generator(node) if is_comprehension else node, self.file, self.class_name, self.code
            )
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


def runs_every_iteration(node: Any) -> bool:
    """Whether it is a `for` statement that has no way of its own to end early."""
    exits = (gast.Break, gast.Return, gast.Raise, *_YIELDS)
    return isinstance(node, gast.For) and not any(isinstance(inner, exits) for inner in own_nodes(node))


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
