"""Expression syntax. Each operator becomes a call of its function in `operator`."""

from __future__ import annotations

import functools
import heapq
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import gast
import numpy as np

from oarlock.frontend.boundary import waiting
from oarlock.frontend.control import flow
from oarlock.frontend.evaluation import names
from oarlock.frontend.model import admission, table
from oarlock.frontend.model import values as v
from oarlock.frontend.objects import instances
from oarlock.frontend.state.path import Leave
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.syntax import set_displays
from oarlock.runtime.hashing import has_portable_hash
from oarlock_dialect.schema import Unsupported

Handlers = dict[type, Callable[..., Any]]

BINARY_OPERATORS = {
    gast.Add: "add",
    gast.Sub: "sub",
    gast.Mult: "mul",
    gast.Div: "truediv",
    gast.FloorDiv: "floordiv",
    gast.Mod: "mod",
    gast.Pow: "pow",
    gast.MatMult: "matmul",
    gast.LShift: "lshift",
    gast.RShift: "rshift",
    gast.BitAnd: "and",
    gast.BitOr: "or",
    gast.BitXor: "xor",
}
_UNARY = {gast.USub: operator.neg, gast.UAdd: operator.pos, gast.Invert: operator.invert}
_SPREADING = (print, zip, max, min, itertools.product, itertools.chain, heapq.merge)
"""These can take a number of arguments that is known only at run time."""

_COMPARISONS = {
    gast.Eq: operator.eq,
    gast.NotEq: operator.ne,
    gast.Lt: operator.lt,
    gast.LtE: operator.le,
    gast.Gt: operator.gt,
    gast.GtE: operator.ge,
    gast.Is: operator.is_,
    gast.IsNot: operator.is_,
    gast.In: operator.contains,
    gast.NotIn: operator.contains,
}


def evaluate(t: Tracer, node: Any) -> Any:
    frame = t.path.frame
    outer = frame.node
    frame.node = node
    try:
        handler = _HANDLERS.get(type(node), _unknown)
        if frame.is_users:
            t.reach()
        if frame.is_users and (test := frame.code.definition.exit_tests.get(node)):
            value = waiting.evaluate_test(t, test, functools.partial(handler, node, t))
        else:
            value = handler(node, t)
    except Leave:
        frame.node = outer
        raise
    frame.node = outer  # A refusal leaves it where it is, for the caret.
    return value


def condition(t: Tracer, node: Any) -> Any:
    """The truth of an expression, without first merging the operands of `and` and `or`."""
    if isinstance(node, gast.BoolOp):
        return _short_circuit(t, node, lambda operand: condition(t, operand))
    value, outer = evaluate(t, node), t.frame.node
    t.frame.node = node
    truth = t.truth(value)
    t.frame.node = outer
    return truth


def on_nodes(handlers: Handlers, *kinds: type) -> Callable[[Callable[..., Any]], Any]:
    """Register a handler for some kinds of syntax."""

    def register(handler: Callable[..., Any]) -> Any:
        handlers.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def _unknown(node: Any, t: Tracer) -> Any:
    raise Unsupported(f"a {type(node).__name__.lower()} expression cannot be compiled")


_HANDLERS: Handlers = {}
on = functools.partial(on_nodes, _HANDLERS)


@on(gast.Constant)
def _constant(node: Any, t: Tracer) -> Any:
    return node.value


@on(gast.Name)
def _name(node: Any, t: Tracer) -> Any:
    return names.load(t, node.id)


@on(gast.NamedExpr)
def _walrus(node: Any, t: Tracer) -> Any:
    names.bind(t, node.target.id, value := evaluate(t, node.value))
    return value


@on(gast.Attribute)
def _attribute(node: Any, t: Tracer) -> Any:
    return t.call(getattr, evaluate(t, node.value), t.frame.code.definition.mangled(node.attr))


@on(gast.Subscript)
def _subscript(node: Any, t: Tracer) -> Any:
    return t.call(operator.getitem, evaluate(t, node.value), evaluate(t, node.slice))


@on(gast.Slice)
def _slice(node: Any, t: Tracer) -> Any:
    return slice(*(part and evaluate(t, part) for part in (node.lower, node.upper, node.step)))


@on(gast.BinOp)
def _binary(node: Any, t: Tracer) -> Any:
    function = getattr(operator, f"__{BINARY_OPERATORS[type(node.op)]}__")
    return names.call_as_written(t, function, evaluate(t, node.left), evaluate(t, node.right))


@on(gast.UnaryOp)
def _unary(node: Any, t: Tracer) -> Any:
    if isinstance(node.op, gast.Not):
        return _negated(t, condition(t, node.operand))
    return names.call_as_written(t, _UNARY[type(node.op)], evaluate(t, node.operand))


def _negated(t: Tracer, truth: Any) -> Any:
    opposite = t.call(operator.xor, truth, True)
    if isinstance(truth, v.Number):
        opposite.implies = truth.implies[::-1]
    return opposite


@on(gast.BoolOp)
def _boolean(node: Any, t: Tracer) -> Any:
    return _short_circuit(t, node, lambda operand: evaluate(t, operand))


def _short_circuit(t: Tracer, node: Any, operand: Callable[[Any], Any], position: int = 0) -> Any:
    value = operand(node.values[position])
    if position == len(node.values) - 1:
        return value
    rest = functools.partial(_short_circuit, t, node, operand, position + 1)
    is_and = isinstance(node.op, gast.And)
    arms = (rest, lambda: _known_to_be(value, not is_and))
    return flow.branch(t, t.truth(value), *(arms if is_and else arms[::-1]))


def _known_to_be(value: Any, truth: bool) -> Any:
    """A bool on a path that has tested it is a constant, so `x and False` rules its branch out."""
    kind = v.python_type(value)
    return (
        kind(truth)
        if kind in (bool, np.bool_) and not getattr(value, "tensor_info", v.TensorInfo()).either
        else value
    )


@on(gast.Compare)
def _compare(node: Any, t: Tracer) -> Any:
    def from_position(position: int, left: Any) -> Any:
        kind, right = type(node.ops[position]), evaluate(t, node.comparators[position])
        result = names.call_as_written(
            t, _COMPARISONS[kind], *((right, left) if kind in (gast.In, gast.NotIn) else (left, right))
        )
        result = _negated(t, result) if kind in (gast.IsNot, gast.NotIn) else result
        if position == len(node.ops) - 1:
            return result
        return flow.branch(
            t,
            t.truth(result),
            lambda: from_position(position + 1, right),
            lambda: _known_to_be(result, False),
        )

    return from_position(0, evaluate(t, node.left))


@on(gast.IfExp)
def _conditional(node: Any, t: Tracer) -> Any:
    return flow.branch(
        t, condition(t, node.test), lambda: evaluate(t, node.body), lambda: evaluate(t, node.orelse)
    )


def _spread(t: Tracer, nodes: Sequence[Any]) -> list[Any]:
    values = []
    for node in nodes:
        values += t.items(evaluate(t, node.value)) if isinstance(node, gast.Starred) else [evaluate(t, node)]
    return values


def _spread_mapping(t: Tracer, node: Any) -> dict[Any, Any]:
    mapping = evaluate(t, node)
    if not issubclass(v.public_type(mapping), dict):
        raise Unsupported(
            "`**` needs a dict whose keys are known at compile time", "pass the arguments by name"
        )
    return {t.constant(key, "a keyword"): value for key, value in t.items(t.call(dict.items, mapping))}


@on(gast.Tuple)
def _tuple(node: Any, t: Tracer) -> Any:
    if any(isinstance(part, gast.Starred) for part in node.elts):
        return t.call(tuple, _spread_into_list(t, node.elts))
    parts = tuple([evaluate(t, part) for part in node.elts])
    if t.hints.heap.has_tuple_trees and t.frame.is_users and not v.is_constant(parts):
        if any(v.public_type(x) is tuple for part in parts for x in v.options_of(part)):
            return instances.instantiate(t, table.STAND_INS[tuple], [t.new_list(parts)], {})
    return parts


@on(gast.List)
def _list(node: Any, t: Tracer) -> Any:
    return _spread_into_list(t, node.elts)


def _spread_into_list(t: Tracer, nodes: Sequence[Any]) -> v.Object:
    made = t.new_list()
    for part in nodes:
        if isinstance(part, gast.Starred):  # `list` unrolls a short loop, so that the length stays known.
            items = evaluate(t, part.value)
            t.call(list.extend, made, items if v.is_on_heap(items) else t.call(list, items))
        else:
            t.call(list.append, made, evaluate(t, part))
    return made


@on(gast.Set)
def _set(node: Any, t: Tracer) -> Any:
    definition = t.frame.code.definition
    count = next((k for k, x in enumerate(node.elts) if isinstance(x, gast.Starred)), len(node.elts))
    items = tuple([evaluate(t, part) for part in node.elts[:count]])
    if node.elts[count:]:
        made = t.call(set, items)
        for part in node.elts[count:]:
            is_spread = isinstance(part, gast.Starred)
            method = t.call(getattr, made, "update" if is_spread else "add")
            t.call(method, evaluate(t, part.value if is_spread else part))
        return made
    is_constant = v.is_constant(items) and admission.is_constant_key(items)
    if set_displays.is_only_searched(definition, node):
        return t.call(set if is_constant else table.TABLE["constant_sets.searched"].function, items)
    if (folded := set_displays.folded(definition, node, items) if is_constant else None) is None:
        return t.call(set, items)
    if folded.is_copied:
        return t.call(set, folded.members)
    if has_portable_hash(folded.members):
        return folded.members
    return t.call(table.TABLE["constant_sets.as_table"].function, folded.members)


@on(gast.Dict)
def _dict(node: Any, t: Tracer) -> Any:
    made = instances.new_mapping(t)
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            t.call(dict.update, made, evaluate(t, value))
        else:
            t.call(operator.setitem, made, evaluate(t, key), evaluate(t, value))
    return made


@on(gast.Call)
def _call(node: Any, t: Tracer) -> Any:
    function = evaluate(t, node.func)
    is_spread = any(isinstance(x, gast.Starred) for x in node.args)
    unbound, *receiver = function.parts if isinstance(function, v.Method) else [function]
    if is_spread and any(function is x for x in _SPREADING):
        function, args = (
            table.TABLE[f"spread.{function.__name__}"].function,
            [_spread_into_list(t, node.args)],
        )
    elif is_spread and (entry := table.lookup(("spread", id(unbound)))):
        function, args = entry.function, [_spread_into_list(t, node.args), *receiver]
    elif (characters := _reordered_for_join(t, node)) is not None:
        args = [characters]
    else:
        args = _spread(t, node.args)
    kwargs: dict[str, Any] = {}
    for keyword in node.keywords:
        given = (
            _spread_mapping(t, keyword.value)
            if keyword.arg is None
            else {keyword.arg: evaluate(t, keyword.value)}
        )
        for name in given.keys() & kwargs.keys():
            t.throw(TypeError(f"got multiple values for keyword argument '{name}'"))
        kwargs |= given
    if function is super and not args:
        args = [names.load(t, "__class__"), t.frame.first_argument]
    return names.call_as_written(t, function, *args, **kwargs)


def _reordered_for_join(t: Tracer, node: Any) -> Any:
    """What `"".join(sorted(word))` or its like for `reversed` joins, as a string, so that no list is made."""
    match node.func, node.args:
        case gast.Attribute(value=gast.Constant(value=str()), attr="join"), [
            gast.Call(func=gast.Name() as function, args=[gast.Name() as name], keywords=[])
        ]:
            reorder = evaluate(t, function)
            if reorder is sorted or reorder is reversed:
                if isinstance(text := evaluate(t, name), v.String) and text.key is str:
                    return t.call(table.TABLE[f"text.{reorder.__name__}"].function, text)
    return None


@on(gast.Lambda)
def _lambda(node: Any, t: Tracer) -> Any:
    return closure(t, node)


def closure(t: Tracer, node: Any) -> v.Function:
    outer = t.frame.code
    definition = outer.definition.nested(node)
    code = v.Code(definition, outer.namespace, t.frame.scope, tuple(definition.defaults), outer.trusted)
    code.born = v.tick()
    return v.Function(code, tuple([evaluate(t, default) for default in definition.defaults.values()]))


@on(gast.JoinedStr)
def _formatted_string(node: Any, t: Tracer) -> Any:
    return t.call(str.join, "", tuple(evaluate(t, part) for part in node.values))


@on(gast.FormattedValue)
def _formatted_value(node: Any, t: Tracer) -> Any:
    value = evaluate(t, node.value)
    if node.conversion != -1:
        value = t.call({"s": str, "r": repr, "a": ascii}[chr(node.conversion)], value)
    return t.call(format, value, evaluate(t, node.format_spec) if node.format_spec else "")


@on(gast.Yield, gast.YieldFrom)
def _yield(node: Any, t: Tracer) -> Any:
    """The loop that uses the generator has its body traced here."""
    value = node.value and evaluate(t, node.value)
    if isinstance(node, gast.Yield):
        t.frame.on_yield(value)
        return None
    return t.each(kept_iterator(t, node, value), t.frame.on_yield)


def kept_iterator(t: Tracer, node: Any, iterable: Any) -> Any:
    """What to loop over at `node`. A resumable generator must be able to go on from any item."""
    if node in t.frame.iterators:
        t.path.set(t.frame.iterators[node], iterable := t.call(iter, iterable))
    return iterable


_COLLECTED = {gast.ListComp: list, gast.DictComp: dict, gast.SetComp: set}


@on(gast.GeneratorExp, *_COLLECTED)
def _comprehension(node: Any, t: Tracer) -> Any:
    items = t.call(closure(t, node), t.frame.first_argument, evaluate(t, node.generators[0].iter))
    return t.call(_COLLECTED[type(node)], items) if type(node) in _COLLECTED else items
