"""Compiles a distribution's `_pdf`, `_ppf` and the like from the source of the SciPy that is installed.

The results and the random stream then follow that release. Each function is given globals of its own, which make it
part of the library, and which lead to SciPy's other formulas in the same way.

SciPy calls a formula on flat arrays of the valid points. Compiled code passes operands that have yet to be broadcast,
so that a term of the parameters alone is computed once. Only a formula that works element by element allows that,
and any other is refused when it is called.
"""

from __future__ import annotations

import builtins
import dis
import functools
import numbers
import types
from typing import Any, TypeGuard

import gast
import numpy as np

from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.library.scipy.stats.substitutes import substitute
from oarlock.frontend.model.diagnostics import CALL_OUTSIDE
from oarlock.frontend.model.table import primitive
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.syntax.source import definition_of
from oarlock.runtime.signatures import Source
from oarlock_dialect.schema import Unsupported

_ELEMENTWISE = (
    *(abs, pow, int, np.int64, np.float64, np.iinfo, np.errstate),
    *(np.asarray, np.clip, np.ones_like, np.polyval, np.round, np.where),
)
_OF_SPECIAL = ("zeta", "polygamma", "factorial", "comb")
_OF_ARRAYS = ("astype", "clip", "dtype", "max")
"""What a formula may read of any value. It reads `max` from an `np.iinfo`."""
_NOT_ELEMENTWISE = (gast.Subscript, gast.While, gast.comprehension, gast.Try, gast.BoolOp)


def _refusing(name: str) -> Any:
    def refused(*args: Any, **kwargs: Any) -> None:
        refuse(f"this needs SciPy's `{name}`, which cannot be compiled", CALL_OUTSIDE)

    return refused


def _is_distribution(value: Any) -> bool:
    kind = value if isinstance(value, type) else type(value)
    return any(base.__name__ == "rv_generic" for base in kind.__mro__)


def _is_formula(value: Any) -> TypeGuard[types.FunctionType]:
    return isinstance(value, types.FunctionType) and value.__globals__["__name__"].startswith("scipy.stats.")


def _is_elementwise(value: Any) -> bool:
    if isinstance(value, np.ufunc | numbers.Real) or any(value is known for known in _ELEMENTWISE):
        return True
    if substitute(value):
        return True
    is_special = str(getattr(value, "__module__", "")).startswith("scipy.special")
    return is_special and getattr(value, "__name__", None) in _OF_SPECIAL


class Formulas:
    """`instance` stands for `self` in a family's formulas, or for its class. It gets the methods that are used."""

    def __init__(self, kind: type, a: Any, b: Any, *, is_class: bool = False) -> None:
        self._kind, self._is_class = kind, is_class
        self.instance: Any = type(kind.__name__, (), {"__module__": __name__, "a": a, "b": b})

    def include(self, name: str) -> bool:
        """Whether there is such a method."""
        if name not in vars(self.instance) and _is_formula(found := getattr(self._kind, name, None)):
            setattr(self.instance, name, None)  # A method may name itself.
            function = _borrowed(found, self)
            setattr(self.instance, name, staticmethod(function) if self._is_class else classmethod(function))
        return name in vars(self.instance)


formulas_of: Any = functools.cache(Formulas)


def _borrowed(function: types.FunctionType, owner: Formulas | None = None) -> Any:
    """`function` as part of the library, or else one that refuses."""
    namespace: dict[str, Any] = {"__name__": __name__}
    copy = types.FunctionType(function.__code__, namespace, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    try:
        nodes = [node for statement in definition_of(copy).body for node in _elementwise_nodes(statement)]
    except Unsupported:
        return _refusing(function.__qualname__)
    outer = {**vars(builtins), **function.__globals__}
    names = _global_names(function.__code__)
    if function.__closure__ or not all(_is_allowed(node, names, outer) for node in nodes):
        return _refusing(function.__qualname__)
    for name in names:
        value = outer[name]
        if isinstance(value, types.ModuleType):
            # It gets the members that are used. Only a check can use `all`.
            namespace[name] = type(name, (), {"__module__": __name__, "all": np.all})
        else:
            namespace[name] = _borrowed(value) if _is_formula(value) else substitute(value) or value
    for node in nodes:
        match node:
            case gast.Attribute(value=gast.Name(id="self")):
                if owner is None or not owner.include(node.attr):
                    return _refusing(node.attr)
            case gast.Attribute(value=gast.Name(id=name)) if name in names and _is_distribution(outer[name]):
                namespace[name] = (formulas := _formulas_for(outer[name])).instance
                if not formulas.include(node.attr):
                    return _refusing(node.attr)
            case gast.Attribute(value=gast.Name(id=name)) if name in names:
                member = getattr(outer[name], node.attr)
                setattr(namespace[name], node.attr, substitute(member) or member)
    return copy


def _elementwise_nodes(statement: Any) -> list[Any]:
    """The nodes that must work element by element. A check of all the elements, which can only raise, need not."""
    match statement:
        case gast.If(
            test=gast.UnaryOp(
                op=gast.Not(),
                operand=gast.Call(
                    func=gast.Attribute(value=gast.Name(id="np"), attr="all"), args=[condition], keywords=[]
                ),
            ),
            body=[gast.Raise(exc=gast.Call(func=gast.Name(id="ValueError"), args=[gast.Constant()]))],
            orelse=[],
        ):
            return list(gast.walk(condition))
    return list(gast.walk(statement))


@primitive
def _stand_in_for(t: Tracer, family: Any) -> Any:
    return t.inputs.load(Source.root(family), family)


def _formulas_for(distribution: Any) -> Formulas:
    if isinstance(distribution, type):
        return formulas_of(distribution, None, None, is_class=True)
    formulas = formulas_of(type(distribution), distribution.a, distribution.b)

    def rvs(*args: Any, **kwds: Any) -> Any:
        """A formula may draw from another family by its public method."""
        return _stand_in_for(distribution).rvs(*args, **kwds)

    formulas.instance.rvs = staticmethod(rvs)
    return formulas


def _global_names(code: types.CodeType) -> set[str]:
    inner = (x for x in code.co_consts if isinstance(x, types.CodeType))
    loaded = {x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL"}
    return loaded.union(*map(_global_names, inner))


def _is_allowed(node: Any, names: set[str], outer: dict[str, Any]) -> bool:
    """`names` are the globals that the function reads, and `outer` has their values."""
    match node:
        case gast.If(test=test) | gast.IfExp(test=test):  # It may only ask which moments are wanted.
            return {x.id for x in gast.walk(test) if isinstance(x, gast.Name)} == {"moments"}
        case gast.Call(func=gast.Name(id="int")):  # It may only be a dtype.
            return False
        case gast.For(iter=items):
            return isinstance(items, gast.Name) and items.id == "args"
        case gast.Attribute(value=gast.Name(id=name)) if name in names:
            if isinstance(owner := outer.get(name), types.ModuleType):
                return _is_elementwise(getattr(owner, node.attr, None))
            return _is_distribution(owner)
        case gast.Attribute(value=gast.Name(id="self" | "random_state")):
            return True
        case gast.Attribute():
            return node.attr in _OF_ARRAYS
        case gast.Name(id=name) if name in names:
            value = outer.get(name)
            is_container = isinstance(value, types.ModuleType) or _is_distribution(value)
            return is_container or _is_formula(value) or _is_elementwise(value)
    return not isinstance(node, _NOT_ELEMENTWISE)
