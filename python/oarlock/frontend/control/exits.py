"""The forms in which the states at the labels that a block may reach leave that block."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

from mlir import ir

from oarlock.frontend.control.flattening import Flattener
from oarlock.frontend.control.merging import Merger, is_kept_on_heap
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Form, Same, hole_types
from oarlock.frontend.state.labels import NEXT, Label, Outcomes, State
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.types import to_mlir


class Exits:
    """The forms in which the outcomes of some blocks leave them. The blocks began in the state `entry`."""

    def __init__(self, t: Tracer, merger: Merger, entry: State, ends: list[Outcomes]) -> None:
        self.t, self.merger, self.flattener = t, merger, Flattener(merger)
        self.forms: dict[Label, dict[v.Box, Form]] = {}
        self.unchanged: dict[Label, State] = {}
        labels = dict.fromkeys(label for outcomes in ends for label in outcomes.states)
        for label in labels:
            states = [x.states[label] for x in ends if label in x.states]
            changed = _changed(entry, states)
            self.unchanged[label] = kept = dict(states[0])
            for box in changed:
                kept.pop(box, None)
            self.forms[label] = self._state_forms(states, changed)
        self.reached: Form = Same(next(iter(labels), NEXT).number)
        if len(labels) > 1:
            self.reached = self._common([(x.reached, {}) for x in ends if x.states])

    def _common(self, held: list[tuple[Any, State]]) -> Form:
        forms = []
        for value, state in held:
            self.t.path.switch_to(state)
            forms.append(self.merger.describe(value))
        if len(forms) == 1:
            return forms[0]
        # Making a run-time list looks into the objects among the items, which only one path may have.
        self.t.path.switch_to(collections.ChainMap(*(state for _, state in held)))  # type: ignore[arg-type]
        return self.merger.unite(*forms)

    def _state_forms(self, states: list[State], changed: State) -> dict[v.Box, Form]:
        forms = {}
        for box in _reachable(states, changed, self.merger.since):
            held = [(state.get(box, box.initial), state) for state in states if self._has(state, box)]
            self.t.path.switch_to(collections.ChainMap(*states))  # type: ignore[arg-type]
            if is_kept_on_heap(self.t, box, *(value for value, _ in held)):
                continue
            unchanged = len(held) == 2 and held[0][0] is held[1][0]
            forms[box] = Same(held[0][0]) if unchanged else self._common(held)
        return forms

    def _has(self, state: State, box: v.Box) -> bool:
        """Whether the box exists on this path. A variable or an outside object always does."""
        return (
            box in state
            or box.source is not None
            or (isinstance(box, v.Variable) and box.born < self.merger.since)
        )

    def types(self) -> list[ir.Type]:
        forms = [self.reached, *(form for forms in self.forms.values() for form in forms.values())]
        return [to_mlir(type_) for form in forms for type_ in hole_types(form)]

    def flatten(self, outcomes: Outcomes) -> list[ir.Value]:
        flattener = self.flattener
        flat = (
            flattener.flatten(outcomes.reached, self.reached)
            if outcomes.states
            else flattener.filler(self.reached)
        )
        for label, forms in self.forms.items():
            self.t.path.switch_to(state := outcomes.states.get(label, {}))
            for box, form in forms.items():
                present = label in outcomes.states and self._has(state, box)
                flat += (
                    flattener.flatten(state.get(box, box.initial), form)
                    if present
                    else flattener.filler(form)
                )
        return flat

    def fill(self, results: Iterator[ir.Value]) -> Outcomes:
        reached = self.flattener.fill(self.reached, results)
        states = {
            label: self.unchanged[label]
            | {box: self.flattener.fill(form, results) for box, form in forms.items()}
            for label, forms in self.forms.items()
        }
        return Outcomes(states, reached)


def _changed(entry: State, states: list[State]) -> State:
    """The boxes that do not hold, in all of `states`, what they held on entry."""
    absent, changed = object(), State()
    for state, other in zip(states, reversed(states), strict=True):
        changed |= {box: x for box, x in state.items() if x is not entry.get(box, absent) or box not in other}
    return changed


def _reachable(states: list[State], present: State, since: int) -> list[v.Box]:
    """The boxes among those `present` that are older than the block, or that an older one leads to."""
    pending = [box for box in present if box.born < since]
    reached = set(pending)
    while pending and len(reached) < len(present):
        box = pending.pop()
        for found in (found for state in states for found in _boxes_in(state.get(box))):
            if found in present and found not in reached:
                reached.add(found)
                pending.append(found)
    return [box for box in present if box in reached]


def _boxes_in(value: Any) -> Iterator[v.Box]:
    for part in v.contained(value):
        if isinstance(part, v.Box):
            yield (box := v.holder_of(part))
            if isinstance(box, v.Object) and box.serial:
                yield box.serial
        key = getattr(part, "key", None)
        enclosing = getattr(key.kind if isinstance(key, v.Walk) else key, "scope", None)
        while enclosing is not None:
            yield from enclosing.variables.values()
            enclosing = enclosing.parent
