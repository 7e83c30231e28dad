"""Traces a fragment: some statements of a function that the interpreter is running, with its variables as arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from oarlock.frontend.boundary.encoding import Encoder
from oarlock.frontend.evaluation import expressions, inlining, statements
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import KeepVariables
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.syntax.tree import Definition, Dropped, Handover
from oarlock.runtime.signatures import Source
from oarlock.runtime.storage import ABSENT

UNCHANGED = object()
"""What a fragment hands over for a variable that it has not assigned to. For an unbound one, it is `ABSENT`."""

_C_INTERFACES = ("ctypes", "_ctypes", "_cffi_backend", "cffi.api")

CELLS = "_oarlock_cells"
"""The parameter that takes the cells of the variables which the function shares with others."""


@dataclass(frozen=True)
class Fragment:
    definition: Definition
    namespace: dict[str, Any]
    cells: tuple[str, ...]
    """The names of the cells in `CELLS`."""
    may_be_unbound: frozenset[str]
    """The parameters that may be given `ABSENT`."""
    instance: str | None = None
    """The variable that `super()` takes for the instance."""
    has_retries: bool = False
    """Whether it has a `retries.Retry`."""


def run(t: Tracer, fragment: Fragment, arguments: Mapping[str, Any]) -> Any:
    """An argument is loaded at its first use, so one that is only passed along may be anything."""

    def variable(name: str) -> v.Variable:
        if name not in arguments:
            return v.Variable(name, UNCHANGED, born=0)
        source, given = Source.argument(name), arguments[name]
        if name in fragment.may_be_unbound:
            t.outside.guard("same" if given is ABSENT else "distinct", source, Source.root(ABSENT))
        return v.Variable(name, v.UNBOUND if given is ABSENT else v.Unread(source, given), born=0)

    # The statements that the interpreter runs may give C the address of an array that this fragment makes.
    if any(map(_leads_to_c, [*fragment.namespace.values(), *arguments.values()])):
        t.hints.apply(KeepVariables())
    cells = {
        name: t.inputs.cell(name, Source.argument(CELLS).item(position), arguments[CELLS][position])
        for position, name in enumerate(fragment.cells)
    }
    t.checkpoints.note_never_saved()
    definition = fragment.definition
    code = v.Code(definition, fragment.namespace, v.Scope(cells), (), trusted=False)
    scope = v.Scope({name: variable(name) for name in definition.locals}, code.scope)
    frame = inlining.new_frame(t, code, scope, None)
    if (
        fragment.instance
        and (instance := scope.find(fragment.instance))
        and instance.initial is not UNCHANGED
    ):
        frame.arguments = (t.read(instance),)
    return inlining.enter(t, frame, lambda: statements.run(t, definition.body))


def _leads_to_c(value: Any) -> bool:
    """Whether it is an object of ctypes or cffi, such as a library or a function."""
    return any(str(x.__module__) in _C_INTERFACES for x in type(value).__mro__)


@expressions.on(Handover)
def _hand_over(node: Handover, t: Tracer) -> Any:
    return _handed_over(t, node.id)


@expressions.on(Dropped)
def _drop(node: Dropped, t: Tracer) -> Any:
    return _handed_over(t, node.variable) if t.hints.wants(KeepVariables()) else node.value


def _handed_over(t: Tracer, name: str) -> Any:
    variable = t.frame.scope.variables.get(name)
    value = t.path.state.get(variable, UNCHANGED) if variable else UNCHANGED
    Encoder(t)(value)  # What cannot leave compiled code is refused here, where it has a name.
    return value
