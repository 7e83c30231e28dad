"""Run-time loops. The body is traced again until the forms of the variables that it changes settle."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from mlir import ir

from oarlock.frontend import columns, flow, waiting
from oarlock.frontend import values as v
from oarlock.frontend.flattening import Flattener
from oarlock.frontend.forms import Form, Hole, Merger, Same, hole_types, list_site
from oarlock.frontend.limits import MAX_OPTIONS
from oarlock.frontend.outcomes import NEXT, Exits, Outcomes, State
from oarlock_dialect.ops import effects
from oarlock_dialect.regions import Draft, assemble
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import PY_INT, to_mlir

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

Turn = Callable[[Any], Any]

LONG = 32
"""A loop with fewer turns is not worth two versions."""

MAX_ATTEMPTS = 16
TEXT_ATTEMPTS = 4
"""A string that still takes new values after so many attempts is being built up."""


class _Loop:
    def __init__(self, t: Tracer, hints: v.Hints) -> None:
        self.t, self.entry, self.parent, self.site = t, t.state, t.block, t.site()
        self.merger = Merger(t, v.tick(), copies=True, hints=hints)
        self.flattener = Flattener(self.merger)
        t.latest_loop = self
        self.forms: dict[v.Box, Form] = {}
        self.changes: dict[v.Object, tuple[Any, Any]] = {}
        """What each object that the loop changes holds at the start and at the end of a turn."""
        # An inner loop is traced anew for each attempt at the outer one. It need not learn all this again.
        learnt = t.loop_variables.setdefault(self.site, {})
        for box, value in self.entry.items() if learnt else ():
            if (form := learnt.get(_lasting_name(box, value))) is not None:
                if type(wider := self.merger.unite(Same(value), form)) is type(form):
                    self.forms[box] = wider

    def settle(
        self, turn: Callable[[Draft], Callable[[], Any]], may_exit: bool
    ) -> tuple[Draft, Outcomes] | None:
        """Trace turns until the forms hold. Gives up if the body has a way out and may not."""
        t = self.t
        text_grew, t.text_grows = t.text_grows, t.text_grows or t.hints.wants(("text", self.site))
        outer_loops, t.enclosing_loops = (
            t.enclosing_loops,
            (*t.enclosing_loops, (self.site, self.merger.since)),
        )
        outer_hints, t.loop_hints = t.loop_hints, t.loop_hints | self.merger.hints
        try:
            return self._settle(turn, may_exit)
        finally:
            t.text_grows, t.loop_hints, t.enclosing_loops = text_grew, outer_hints, outer_loops

    def _settle(
        self, turn: Callable[[Draft], Callable[[], Any]], may_exit: bool
    ) -> tuple[Draft, Outcomes] | None:
        t = self.t
        for attempt in range(MAX_ATTEMPTS):
            carried = self.types()
            t.block = self.parent
            draft = t.open_block()
            t.state = dict(self.entry)
            body = turn(draft)
            with t.location():
                self.fill(iter([draft.argument(type_) for type_ in carried]))
            head = dict(t.state)
            outcomes = flow.scope(t, body)
            widened = self._widen(head, outcomes.states.get(NEXT, {}))
            gives_up = not may_exit and [*outcomes.states] != [NEXT]
            if not widened and not gives_up:
                return draft, outcomes
            draft.discard()
            if gives_up:
                t.block, t.state = self.parent, self.entry
                return None
            held = (part for box in widened for part in v.contained(outcomes.states[NEXT][box]))
            if attempt >= TEXT_ATTEMPTS and any(isinstance(part, str | v.Text) for part in held):
                t.apply(("text", self.site))
            if attempt >= 2 and len(carried) > MAX_OPTIONS // 2 and len(self.types()) > 1.5 * len(carried):
                break  # It grows as a tree does, and each further attempt would cost more.
        t.restart_with(self.merger.hints)  # Unrolled, it has no types to settle.
        names = ", ".join(f"`{box.name}`" for box in widened if box.name) or "a value"
        raise Unsupported(
            f"the type of {names} keeps changing from one turn of this loop to the next",
            "keep the same rank and structure; to collect values, append them to a list",
        )

    def _widen(self, head: State, end: State) -> list[v.Box]:
        self.t.state, widened = end, []
        for box, value in list(end.items()):
            if box.born < self.merger.since and (
                value is not head.get(box, box.initial) or box not in head or box in self.forms
            ):
                known = self.forms.get(box) or Same(self.entry.get(box, box.initial))
                wider = self.merger.unite(known, self.merger.describe(value))
                if wider != known or (box.source is not None and box not in head):
                    widened.append(box)
                if box in self.forms or box in widened:
                    self.forms[box] = wider
                    if isinstance(box, v.Object) and box.source is None:
                        self.changes[box] = head.get(box), value
                is_list = isinstance(getattr(wider, "model", None), v.Growing)
                name = _lasting_name(box, self.entry.get(box))
                if name is not None and (is_list or isinstance(wider, Hole)):
                    self.t.loop_variables[self.site][name] = wider
        return widened

    def types(self) -> list[ir.Type]:
        return [to_mlir(type_) for form in self.forms.values() for type_ in hole_types(form)]

    def flatten(self, state: State | None) -> list[ir.Value]:
        flattener, self.t.state = self.flattener, state or {}
        flattener.copied.clear()
        if state is None:
            return [x for form in self.forms.values() for x in flattener.filler(form)]
        return [
            x
            for box, form in self.forms.items()
            for x in flattener.flatten(state.get(box, box.initial), form)
        ]

    def fill(self, given: Iterator[ir.Value]) -> None:
        for box, form in self.forms.items():
            self.t.state[box] = self.flattener.fill(form, given)

    def close(
        self, name: str, bounds: list[Any], results: list[ir.Type], *drafts: Draft
    ) -> Iterator[ir.Value]:
        t = self.t
        t.block = self.parent
        operands = [*map(t.ssa, bounds), *self.flatten(self.entry)]
        for box, (before, after) in self.changes.items():
            # A copy that is made after a change, or before the loop, would miss the next turn's.
            if box.copied and not isinstance(first := self.entry.get(box, box.initial), v.Growing):
                columns.share_changes(t, box, before if isinstance(before, v.Entries) else first, after)
        with ir.InsertionPoint(t.block), t.location():
            return iter(assemble(name, operands, results, *drafts))


def _lasting_name(box: v.Box, contents: Any) -> Hashable:
    """What a variable or a list is known by when the code around a loop is traced again."""
    if box.source is not None:
        return None
    if isinstance(box, v.Variable):
        return (box.name, box.call_site) if box.name else None
    return list_site(contents) if isinstance(contents, v.Items | v.Growing) else None


def _begin_iteration(t: Tracer) -> bool:
    """Where Ctrl-C must reach a handler, or must not lose changes, it is an error like any other. Says if it is."""
    waiting.keep_up(t)
    if is_caught := t.catches(KeyboardInterrupt):
        flow.when(t, v.Number(t.emit(effects.interrupted)), lambda: t.throw(KeyboardInterrupt()))
    return is_caught


def repeat(t: Tracer, turn: Callable[[], Any], hints: v.Hints = frozenset()) -> None:
    """Run `turn` for ever: it ends the loop by leaving for a label."""
    loop, has_polled = _Loop(t, hints), False

    def interruptible_turn() -> None:
        nonlocal has_polled
        has_polled = _begin_iteration(t)
        turn()

    settled = loop.settle(lambda draft: interruptible_turn, may_exit=True)
    assert settled is not None
    before, outcomes = settled
    going_on = outcomes.states.get(NEXT)
    leaving = {label: state for label, state in outcomes.states.items() if label is not NEXT}
    again = (
        t.equals(outcomes.reached, NEXT.number) if going_on is not None and leaving else going_on is not None
    )
    ends = Outcomes(leaving, outcomes.reached)
    exits = Exits(t, Merger(t, loop.merger.since, hints=loop.merger.hints), loop.entry, [ends])
    with t.location():
        before.end([t.ssa(again), *loop.flatten(going_on), *exits.flatten(ends)], "scf.condition")
        t.block, carried = loop.parent, len(loop.types())
        after, passed = t.open_block(), loop.types() + exits.types()
        if not has_polled:
            t.emit(effects.poll)
        after.end([after.argument(type_) for type_ in passed][:carried])
    results = list(loop.close("scf.while", [], passed, before, after))
    flow.handle(t, exits.fill(iter(results[carried:])), {})


def count(
    t: Tracer,
    start: Any,
    stop: Any,
    turn: Turn,
    hints: v.Hints,
    has_exit: bool = False,
    may_wait: bool = True,
) -> None:
    """Run `turn(index)` for each index in `range(start, stop)`."""
    if has_exit or t.site() in t.loops_with_exits:
        return _count_with_exits(t, start, stop, turn, hints)
    loop, is_short = _Loop(t, hints), isinstance(start, int) and isinstance(stop, int) and stop - start < LONG

    def counted(draft: Draft) -> Callable[[], Any]:
        with t.location():
            index = v.Number(draft.argument(to_mlir(PY_INT)), hints)
        return lambda: (_begin_iteration(t), turn(index))

    if (settled := loop.settle(counted, may_exit=False)) is None:
        t.loops_with_exits.add(loop.site)
        return _count_with_exits(t, start, stop, turn, hints)
    body, outcomes = settled
    end = outcomes.states[NEXT]
    is_innermost = t.latest_loop is loop
    if (
        may_wait
        and is_innermost
        and not is_short
        and (untyped := [box for box in loop.forms if _is_waiting(loop, box, end)])
    ):
        body.discard()
        t.block, t.state = loop.parent, loop.entry
        return _count_with_exits(t, start, stop, turn, hints, untyped)
    with t.location():
        body.end(loop.flatten(end))
    results = loop.close("scf.for", [start, stop, 1], loop.types(), body)
    t.state = dict(loop.entry)
    loop.fill(results)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, v.Array) and not value.type.ref


def _is_waiting(loop: _Loop, box: v.Box, end: State) -> bool:
    """Whether a variable holds a Python number until some turn gives it a NumPy scalar, as `best = 0.0` does."""
    first, last = loop.entry.get(box), end[box]
    if v.python_type(first) not in (int, float) or not isinstance(last, v.Choice):
        return False
    return len(last.options) == 2 and any(map(_is_scalar, last.options.values()))


def _count_with_exits(
    t: Tracer, start: Any, stop: Any, turn: Turn, hints: v.Hints, untyped: Sequence[v.Box] = ()
) -> None:
    """Once all the `untyped` variables hold NumPy scalars, the remaining turns run in a loop that needs no tags."""
    done, steady, counter = (
        t.new_label("done"),
        t.new_label("steady"),
        v.Variable("<index>", call_site=t.site()),
    )

    def leave_if_steady(boxes: Sequence[v.Box]) -> None:
        def holding(option: Any) -> None:
            if _is_scalar(option):
                t.state[boxes[0]] = option
                leave_if_steady(boxes[1:]) if boxes[1:] else flow.leave(t, steady)

        flow.split(t, t.read(boxes[0]), holding)

    def tested() -> None:
        index = t.state.pop(counter)
        flow.when(t, t.call(operator.ge, index, stop), lambda: flow.leave(t, done))
        turn(index)
        t.state[counter] = t.call(operator.add, index, 1)
        if untyped:
            leave_if_steady(untyped)

    def turns() -> None:
        flow.catch(t, steady, lambda: repeat(t, tested, hints))
        count(t, t.state.pop(counter), stop, turn, hints, may_wait=False)

    t.state[counter] = v.Number(t.ssa(start), hints)
    flow.catch(t, done, turns)
