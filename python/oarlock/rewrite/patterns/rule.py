"""One pattern and its replacement, traced into graphs and checked for being well formed."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock.frontend.composites.definitions import DEFINITIONS
from oarlock.rewrite.errors import RewriteError
from oarlock.rewrite.patterns import (
    calls,  # noqa: F401  (`calls` fills `values.CALLS`)
    recording,
)
from oarlock.rewrite.patterns.binding import Binding
from oarlock.rewrite.patterns.expressions import attrs_in, derive
from oarlock.rewrite.patterns.graph import Node, Reading, computing, in_order
from oarlock.rewrite.patterns.values import Value
from oarlock.static import InputSpec
from oarlock_dialect.ops import arrays, views
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.schema import ROW_LENGTH
from oarlock_dialect.types import PYTHON_NUMBERS, Array, Number

_DEFAULTS = {"keepdims": 0, "stable": 0}


class Rule:
    """`matched` and `made` list the ops of the two sides, each after its operands."""

    def __init__(
        self, pattern: Callable[..., Any], replace: Callable[..., Any], specs: Mapping[str, Any]
    ) -> None:
        inputs = {name: Node(name) for name in _parameter_names(pattern, "pattern")}
        self.specs = {inputs[name]: _type_of(spec) for name, spec in specs.items() if name in inputs}
        specified = Binding(self.specs, {})
        with recording.start(specified) as first:
            self.outputs = _traced(pattern, list(inputs.values()), "pattern")
        with recording.start(specified, first.created) as second:
            self.results = _traced(replace, _inputs_for(replace, inputs), "replacement")
        self.conditions, self.late_conditions = first.required, second.required

        reached = computing(self.outputs)
        self.inputs = [node for node in inputs.values() if node in reached]
        self.parameters = list(inputs)
        self.matched = [node for node in reached if node.op is not None]
        self.made = [node for node in computing(self.results) if node.op is not None]
        for node in second.created:
            _set_defaults(node)
        read = [x.node for x in attrs_in(self.late_conditions) if isinstance(x, Reading)]
        self.resolved = [node for node in in_order([*self.results, *read]) if node not in reached]
        """`made`, and the ops that only lend their attributes or types to it."""
        self._check_pattern(reached)
        self._check_replacement(first.created)
        consumed = {operand for node in self.matched for operand in node.operands}
        self.root = next(node for node in self.outputs if node not in consumed)
        """The op at which the driver starts to match, and puts the replacement."""

    def _check_pattern(self, reached: list[Node]) -> None:
        if any(node.op in (None, arrays.constant) for node in self.outputs):
            raise RewriteError("the pattern returns an input or a constant, so there is nothing to match")
        if len(set(self.outputs)) != len(self.outputs):
            raise RewriteError("the pattern returns the same value twice")
        if not _is_connected(self.outputs):
            raise RewriteError(
                "the pattern's outputs share no input, so they cannot be found from each other"
            )
        for attr in attrs_in([*self.conditions, *(list(node.attributes.values()) for node in self.matched)]):
            if isinstance(attr, Reading) and attr.node not in reached:
                raise RewriteError(
                    f"the pattern reads {attr}, but its outputs do not depend on `{attr.node.name}`"
                )
        for node in self.matched:
            _check_op(node)

    def _check_replacement(self, pattern_ops: list[Node]) -> None:
        if len(self.results) != len(self.outputs):
            raise RewriteError(
                f"the pattern returns {len(self.outputs)} values, but the replacement returns {len(self.results)}"
            )
        if any(node in self.matched for node in self.made):
            raise RewriteError("the replacement uses an op of the pattern, which the rewrite would erase")
        for node in self.resolved:
            if node.op is None or node in pattern_ops:
                raise RewriteError(f"the replacement needs `{node.name}`, which the pattern does not use")
            if unset := [name for name in node.options if name not in node.attributes]:
                raise RewriteError(
                    f"the replacement's `{node.name}` has no `{unset[0]}`; give it one with `SetAttr` or `MappedPattern`"
                )
            _check_op(node)


def _type_of(spec: Any) -> Array | Number:
    return Array(spec.shape, spec.dtype) if isinstance(spec, InputSpec) else PYTHON_NUMBERS[spec]


def _check_op(node: Node) -> None:
    most = len(DEFINITIONS[node.op].operands) if isinstance(node.op, Composite) else ROW_LENGTH
    if len(node.operands) > (ROW_LENGTH if node.name == "add_n" else most):
        raise RewriteError(f"`{node.name}` cannot take {len(node.operands)} operands")
    for name in node.attributes:
        node.literal(name)


def _parameter_names(function: Callable[..., Any], side: str) -> list[str]:
    if not callable(function):
        raise RewriteError(f"the {side} must be a function, not {function!r}")
    parameters = inspect.signature(function).parameters.values()
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
        raise RewriteError(f"the {side} must name each of its inputs, without `*` or `**`")
    return [p.name for p in parameters if p.default is p.empty]


def _inputs_for(replace: Callable[..., Any], inputs: Mapping[str, Node]) -> list[Node]:
    """By name if the pattern has all of the replacement's names, and otherwise by position."""
    names = _parameter_names(replace, "replacement")
    if all(name in inputs for name in names):
        return [inputs[name] for name in names]
    if len(names) != len(inputs):
        raise RewriteError(
            f"the pattern takes ({', '.join(inputs)}), but the replacement takes ({', '.join(names)})"
        )
    return list(inputs.values())


def _traced(function: Callable[..., Any], inputs: Sequence[Node], side: str) -> list[Node]:
    try:
        returned = function(*map(Value, inputs))
    except RewriteError:
        raise
    except Exception as error:
        raise RewriteError(f"the {side} raised {type(error).__name__}: {error}") from error
    values = list(returned) if isinstance(returned, list | tuple) else [returned]
    if not values or not all(isinstance(value, Value) for value in values):
        raise RewriteError(
            f"the {side} must return arrays that it computes from its inputs, not {returned!r}"
        )
    return [value.node for value in values]


def _set_defaults(node: Node) -> None:
    defaults: dict[str, Any] = {name: value for name, value in _DEFAULTS.items() if name in node.options}
    if isinstance(node.op, Composite):
        defaults = DEFINITIONS[node.op].defaults
    elif node.op is arrays.concat:
        defaults = {"axis": 0}
    elif node.op is views.slice_:
        defaults = {"steps": derive(lambda axes: (1,) * len(axes), Reading(node, "axes"))}
    node.attributes = defaults | node.attributes


def _is_connected(outputs: Sequence[Node]) -> bool:
    joined, *apart = [set(computing([output])) for output in outputs]
    while touching := [group for group in apart if group & joined]:
        joined = joined.union(*touching)
        apart = [group for group in apart if group not in touching]
    return not apart
