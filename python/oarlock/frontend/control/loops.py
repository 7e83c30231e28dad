"""Run-time loops. The body is traced again until the forms of the variables that it changes settle."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from mlir import ir

from oarlock.frontend.control import columns, flow
from oarlock.frontend.control.exits import Exits
from oarlock.frontend.control.flattening import Flattener
from oarlock.frontend.control.merging import Merger, is_kept_on_heap
from oarlock.frontend.integers.forms import is_wide_form, prefer_unsigned
from oarlock.frontend.limits import MAX_OPTIONS
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Form, Hole, Same, hole_types, list_site
from oarlock.frontend.model.hints import GrowText, Hints
from oarlock.frontend.state.labels import NEXT, Outcomes, State
from oarlock.frontend.state.loop_context import Enclosing
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import effects
from oarlock_dialect.regions import Draft, assemble
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import PY_INT, to_mlir

Iteration = Callable[[Any], Any]

LONG = 32
"""A loop with fewer iterations is not worth two versions."""

MAX_ATTEMPTS = 16
TEXT_ATTEMPTS = 4
"""A string that still takes new values after so many attempts is being built up."""


class _Loop:
    def __init__(self, t: Tracer, hints: Hints) -> None:
        self.t, self.entry, self.parent, self.site = t, t.path.state, t.emitter.block, t.site()
        self.merger = Merger(t, v.tick(), copies=True, hints=hints)
        self.flattener = Flattener(self.merger)
        self.forms: dict[v.Box, Form] = {}
        self.changes: dict[v.Object, tuple[Any, Any]] = {}
        """What each object that the loop changes holds at the start and at the end of an iteration."""
        self.is_checkpoint_current = t.checkpoints.is_current(self.parent, t.outside.moment())
        self.keeps_checkpoint = False
        """Whether the checkpoint holds all changes as each iteration begins."""
        self.changes_outside = False
        # An inner loop is traced anew for each attempt at the outer one. It need not learn all this again.
        learnt = t.loops.known_forms(self.site)
        for box, value in self.entry.items() if learnt else ():
            if (form := learnt.get(_lasting_name(box, value))) is not None:
                if type(wider := self.merger.unite(Same(value), form)) is type(form):
                    self.forms[box] = wider

    def settle(
        self, iteration: Callable[[Draft], Callable[[], Any]], may_exit: bool
    ) -> tuple[Draft, Outcomes] | None:
        """Trace iterations until the forms hold. Gives up if the body has a way out and may not."""
        t = self.t
        text_grows = t.hints.wants(GrowText(self.site))
        with t.loops.entered(Enclosing(self.site, self.merger.since), self.merger.hints, text_grows):
            return self._settle(iteration, may_exit)

    def _settle(
        self, iteration: Callable[[Draft], Callable[[], Any]], may_exit: bool
    ) -> tuple[Draft, Outcomes] | None:
        t = self.t
        for attempt in range(MAX_ATTEMPTS):
            carried = self.types()
            t.emitter.move_to(self.parent)
            draft = t.emitter.open_block()
            t.path.switch_to(dict(self.entry))
            body = iteration(draft)
            with t.emitter.location():
                self.fill(iter([draft.argument(type_) for type_ in carried]))
            head = dict(t.path.state)
            outcomes = self._iterate(body)
            widened = self._widen(head, outcomes.states.get(NEXT, {}))
            gives_up = not may_exit and [*outcomes.states] != [NEXT]
            if not widened and not gives_up:
                return draft, outcomes
            draft.discard()
            if gives_up:
                t.resume_at(self.parent, self.entry)
                return None
            held = (part for box in widened for part in v.contained(outcomes.states[NEXT][box]))
            if attempt >= TEXT_ATTEMPTS and any(isinstance(part, str | v.Text) for part in held):
                t.hints.turn_heap_on()
                t.hints.apply(GrowText(self.site))
            if attempt >= 2 and len(carried) > MAX_OPTIONS // 2 and len(self.types()) > 1.5 * len(carried):
                break  # It grows as a tree does, and each further attempt would cost more.
        t.hints.restart_with(self.merger.hints)  # Unrolled, it has no types to settle.
        if any(isinstance(x, tuple) for box in widened for x in v.options_of(outcomes.states[NEXT][box])):
            t.hints.allow_tuple_trees()
        t.hints.turn_heap_on()
        names = ", ".join(f"`{box.name}`" for box in widened if box.name) or "a value"
        raise Unsupported(
            f"the type of {names} keeps changing from one iteration of this loop to the next",
            "keep the same rank and structure; to collect values, append them to a list",
        )

    def _iterate(self, body: Callable[[], Any]) -> Outcomes:
        t = self.t
        before = t.outside.moment()
        self.keeps_checkpoint = t.outside.has_pending_changes() and t.fits_checkpoint()
        with t.checkpoints.in_iteration(before if self.keeps_checkpoint else None):
            outcomes = flow.scope(t, body)
        self.changes_outside = t.outside.version != before.version
        return outcomes

    def set_checkpoint(self, carried: Sequence[ir.Value]) -> None:
        """For the iteration that begins with these values. It may be interrupted before its first statement."""
        if self.keeps_checkpoint:
            self.t.path.switch_to(dict(self.entry))
            with self.t.emitter.location():
                self.fill(iter(carried))
            self.t.set_checkpoint()

    def _widen(self, head: State, end: State) -> list[v.Box]:
        self.t.path.switch_to(end)
        widened = []
        for box, value in list(end.items()):
            if box.born < self.merger.since and (
                value is not head.get(box, box.initial) or box not in head or box in self.forms
            ):
                if is_kept_on_heap(self.t, box, self.entry.get(box, box.initial), value):
                    widened += [box] * bool(self.forms.pop(box, None))
                    continue
                known = self.forms.get(box) or Same(self.entry.get(box, box.initial))
                wider = self.merger.unite(known, self.merger.describe(value))
                if wider != known or (box.source is not None and box not in head):
                    widened.append(box)
                if box in self.forms or box in widened:
                    self.forms[box] = wider
                    if isinstance(box, v.Object) and box.source is None:
                        self.changes[box] = head.get(box), value
                if is_wide_form(wider):
                    prefer_unsigned(self.t, self.entry.get(box, box.initial), wider)
                is_list = isinstance(getattr(wider, "model", None), v.Growing)
                name = _lasting_name(box, self.entry.get(box))
                if name is not None and (is_list or isinstance(wider, Hole) or is_wide_form(wider)):
                    self.t.loops.note_form(self.site, name, wider)
        return widened

    def types(self) -> list[ir.Type]:
        return [to_mlir(type_) for form in self.forms.values() for type_ in hole_types(form)]

    def flatten(self, state: State | None) -> list[ir.Value]:
        self.t.path.switch_to(state or {})
        flattener = self.flattener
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
            self.t.path.set(box, self.flattener.fill(form, given))

    def close(
        self, name: str, bounds: list[Any], results: list[ir.Type], *drafts: Draft
    ) -> Iterator[ir.Value]:
        t = self.t
        t.emitter.move_to(self.parent)
        operands = [*map(t.ssa, bounds), *self.flatten(self.entry)]
        for box, (before, after) in self.changes.items():
            # A copy that is made after a change, or before the loop, would miss the next iteration's.
            if box.copied and not isinstance(first := self.entry.get(box, box.initial), v.Growing):
                columns.share_changes(t, box, before if isinstance(before, v.Entries) else first, after)
        if self.changes_outside or not self.is_checkpoint_current:
            self.set_checkpoint(operands[len(bounds) :])
        t.checkpoints.forget()
        with ir.InsertionPoint(t.emitter.block), t.emitter.location():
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
    t.follow_outside_state()
    if is_caught := t.catches(KeyboardInterrupt):
        check_for_interrupt(t)
    return is_caught


def check_for_interrupt(t: Tracer) -> None:
    flow.when(t, v.Number(t.emit(effects.interrupted)), lambda: t.throw(KeyboardInterrupt()))


def repeat(t: Tracer, iteration: Callable[[], Any], hints: Hints = frozenset()) -> None:
    """Run `iteration` for ever: it ends the loop by leaving for a label."""
    loop, has_polled = _Loop(t, hints), False

    def interruptible() -> None:
        nonlocal has_polled
        has_polled = _begin_iteration(t)
        iteration()

    settled = loop.settle(lambda draft: interruptible, may_exit=True)
    assert settled is not None
    before, outcomes = settled
    going_on = outcomes.states.get(NEXT)
    leaving = {label: state for label, state in outcomes.states.items() if label is not NEXT}
    again = (
        t.equals(outcomes.reached, NEXT.number) if going_on is not None and leaving else going_on is not None
    )
    ends = Outcomes(leaving, outcomes.reached)
    exits = Exits(t, Merger(t, loop.merger.since, hints=loop.merger.hints), loop.entry, [ends])
    with t.emitter.location():
        before.end([t.ssa(again), *loop.flatten(going_on), *exits.flatten(ends)], "scf.condition")
        t.emitter.move_to(loop.parent)
        carried = len(loop.types())
        after, passed = t.emitter.open_block(), loop.types() + exits.types()
        handed_on = [after.argument(type_) for type_ in passed][:carried]
        if loop.changes_outside:
            loop.set_checkpoint(handed_on)
        if not (has_polled or t.calls.is_one_step):
            t.emit(effects.poll)
        after.end(handed_on)
    results = list(loop.close("scf.while", [], passed, before, after))
    flow.handle(t, exits.fill(iter(results[carried:])), {})


def count(
    t: Tracer,
    start: Any,
    stop: Any,
    iteration: Iteration,
    hints: Hints,
    has_exit: bool = False,
    may_wait: bool = True,
) -> None:
    """Run `iteration(index)` for each index in `range(start, stop)`."""
    if has_exit or t.site() in t.loops.with_exits or t.calls.is_one_step:  # Lowering gives each `for` a poll.
        return _count_with_exits(t, start, stop, iteration, hints)
    loop, is_short = _Loop(t, hints), isinstance(start, int) and isinstance(stop, int) and stop - start < LONG

    def counted(draft: Draft) -> Callable[[], Any]:
        with t.emitter.location():
            index = v.Number(draft.argument(to_mlir(PY_INT)), hints)

        def body() -> None:
            with t.loops.indexed_by(index.value):
                _begin_iteration(t)
                iteration(index)

        return body

    earlier_loops = t.loops.begun
    if (settled := loop.settle(counted, may_exit=False)) is None:
        t.loops.note_exit(loop.site)
        return _count_with_exits(t, start, stop, iteration, hints)
    body, outcomes = settled
    end = outcomes.states[NEXT]
    is_innermost = t.loops.begun == earlier_loops + 1
    if (
        may_wait
        and is_innermost
        and not is_short
        and (untyped := [box for box in loop.forms if _is_waiting(loop, box, end)])
    ):
        body.discard()
        t.resume_at(loop.parent, loop.entry)
        return _count_with_exits(t, start, stop, iteration, hints, untyped)
    with t.emitter.location():
        handed_on = loop.flatten(end)
        if loop.changes_outside:
            loop.set_checkpoint(handed_on)
        body.end(handed_on)
    results = loop.close("scf.for", [start, stop, 1], loop.types(), body)
    t.path.switch_to(dict(loop.entry))
    loop.fill(results)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, v.Array) and not value.type.ref


def _is_waiting(loop: _Loop, box: v.Box, end: State) -> bool:
    """Whether a variable holds a Python number until some iteration gives it a NumPy scalar, as `best = 0.0` does."""
    first, last = loop.entry.get(box), end[box]
    if v.python_type(first) not in (int, float) or not isinstance(last, v.Choice):
        return False
    return len(last.options) == 2 and any(map(_is_scalar, last.options.values()))


def _count_with_exits(
    t: Tracer, start: Any, stop: Any, iteration: Iteration, hints: Hints, untyped: Sequence[v.Box] = ()
) -> None:
    """Once all the `untyped` variables hold NumPy scalars, the remaining iterations run in a loop that needs no tags."""
    done, steady, counter = (
        t.new_label("done"),
        t.new_label("steady"),
        v.Variable("<index>", call_site=t.site()),
    )

    def leave_if_steady(boxes: Sequence[v.Box]) -> None:
        def holding(option: Any) -> None:
            if _is_scalar(option):
                t.path.set(boxes[0], option)
                leave_if_steady(boxes[1:]) if boxes[1:] else flow.leave(t, steady)

        flow.split(t, t.read(boxes[0]), holding)

    def tested() -> None:
        index = t.path.pop(counter)
        flow.when(t, t.call(operator.ge, index, stop), lambda: flow.leave(t, done))
        iteration(index)
        t.path.set(counter, t.call(operator.add, index, 1))
        if untyped:
            leave_if_steady(untyped)

    def iterations() -> None:
        flow.catch(t, steady, lambda: repeat(t, tested, hints))
        count(t, t.path.pop(counter), stop, iteration, hints, may_wait=False)

    t.path.set(counter, v.Number(t.ssa(start), hints))
    flow.catch(t, done, iterations)
