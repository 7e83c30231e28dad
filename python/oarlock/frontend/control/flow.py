"""Run-time branches, and the ways out of a block.

A block ends at one of several labels: it falls through, breaks, returns or raises. Each label keeps
its own state, so a path that has left does not blur the variables of one that goes on. When only some
paths leave, tracing continues inside an `scf.if` that stays open until the enclosing scope ends.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from mlir import ir

from oarlock.frontend.control.exits import Exits
from oarlock.frontend.control.merging import Merger
from oarlock.frontend.limits import MAX_KEY_ORDERS, TooLarge
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import TextIsRead
from oarlock.frontend.model.hints import HashDict
from oarlock.frontend.state.labels import NEXT, Label, Outcomes
from oarlock.frontend.state.path import Arm, Fork, Leave
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.regions import assemble
from oarlock_dialect.schema import Unsupported

Body = Callable[[], Any]


def leave(t: Tracer, label: Label, payload: Any = None) -> NoReturn:
    t.path.set(label, payload)
    raise Leave(Outcomes.only(label, t.path.state))


def try_to_avoid(t: Tracer, refusal: Unsupported) -> None:
    """Trace again, if there is an untried way of taking the inputs under which the refusal may not come."""
    if isinstance(refusal, TextIsRead) and not t.frame.library_part:
        t.hints.turn_heap_on()
    if not isinstance(refusal, TooLarge):
        t.hints.restart_with(frozenset(t.inputs.if_refused))


def end_path() -> NoReturn:
    """No run gets here."""
    raise Leave(Outcomes())


def scope(t: Tracer, body: Body) -> Outcomes:
    """Trace `body` to its end, and close the forks that it left open."""
    depth, outer = len(t.path.forks), t.path.context()
    try:
        body()
        outcomes = Outcomes.only(NEXT, t.path.state)
    except Leave as left:
        outcomes = left.outcomes
    except Unsupported as refusal:
        try_to_avoid(t, refusal)
        raise
    t.path.restore(outer)
    while len(t.path.forks) > depth:
        fork = t.path.close_fork()
        fork.arms[fork.open_arm].outcomes = outcomes
        outcomes = _join(t, fork)
    return outcomes


def branch(t: Tracer, condition: Any, if_true: Body, if_false: Body) -> Any:
    """The value of one of two bodies. `condition` is a Python bool, known or not."""
    if not isinstance(condition, v.Number):
        return if_true() if condition else if_false()
    result, entry, facts = v.Variable(), t.path.state, t.path.facts
    fork = Fork(condition, v.tick(), entry, t.emitter.block, t.emitter.location(), [])
    ends: list[tuple[Any, v.Facts]] = []

    def arm(body: Body, implied: v.Facts) -> None:
        t.path.assume(_both(facts, implied))
        t.assign(result, value := body())
        ends.append((value, t.path.facts))

    for body, holds in ((if_true, True), (if_false, False)):
        t.resume_at(fork.parent, dict(entry))
        draft = t.emitter.open_block()
        fork.arms.append(Arm(draft, scope(t, functools.partial(arm, body, condition.implies[holds]))))
    for going_on, other in ((0, 1), (1, 0)):
        states, others = fork.arms[going_on].outcomes.states, fork.arms[other].outcomes.states
        if [*states] == [NEXT] and others and NEXT not in others:
            fork.open_arm = going_on
            t.resume_at(fork.arms[going_on].draft.block, states[NEXT])
            t.path.open_fork(fork)
            break
    else:
        handle(t, _join(t, fork), {})
    t.path.assume(_either([known for _, known in ends]))
    value = t.path.pop(result)
    if isinstance(value, v.Number) and value.born > fork.since and value.type.python is bool:
        value.implies = _implied(ends, False), _implied(ends, True)
    return value


def _both(a: v.Facts, b: v.Facts) -> v.Facts:
    return {**a, **{tag: a.get(tag, values) & values for tag, values in b.items()}} if b else a


def _either(paths: list[v.Facts]) -> v.Facts:
    if len(paths) != 2 or paths[0] is paths[1]:
        return paths[0] if paths else {}
    return {tag: values | paths[1][tag] for tag, values in paths[0].items() if tag in paths[1]}


def _implied(ends: list[tuple[Any, v.Facts]], outcome: bool) -> v.Facts:
    """What holds if a branch gives `outcome`, given the value and the facts at the end of each arm."""
    return _either(
        [
            _both(facts, value.implies[outcome]) if isinstance(value, v.Number) else facts
            for value, facts in ends
            if value is not (not outcome)
        ]
    )


def narrowed(t: Tracer, value: Any) -> Any:
    """`value`, less the options that the tests on this path have ruled out."""
    if not isinstance(value, v.Choice) or (possible := t.path.facts.get(value.tag)) is None:
        return value
    options = {tag: option for tag, option in value.options.items() if tag in possible} or value.options
    return v.Choice(value.tag, options) if len(options) > 1 else next(iter(options.values()))


def is_option(t: Tracer, choice: v.Choice, tag: int) -> v.Number:
    test = t.equals(choice.tag, tag)
    test.implies = {choice.tag: frozenset(choice.options) - {tag}}, {choice.tag: frozenset([tag])}
    return test


def bound_value(t: Tracer, value: Any, otherwise: Body) -> Any:
    """`value`, or what `otherwise` gives on the paths where there is none."""
    if (value := narrowed(t, value)) is v.UNBOUND:
        return otherwise()
    for tag, option in value.options.items() if isinstance(value, v.Choice) else ():
        if option is v.UNBOUND:
            return branch(t, is_option(t, value, tag), otherwise, lambda: narrowed(t, value))
    return value


def when(t: Tracer, condition: Any, body: Body) -> None:
    if condition is not False:
        branch(t, condition, lambda: (body(), None)[1], lambda: None)


def handle(t: Tracer, outcomes: Outcomes, handlers: Mapping[Label, Body]) -> None:
    """Go on from `NEXT`, and from each label in `handlers` after running its handler. Other labels leave."""
    label = next((label for label in outcomes.states if label in handlers or label is NEXT), None)
    if label is None:
        raise Leave(outcomes)

    def enter() -> None:
        t.path.switch_to(outcomes.states[label])
        if label in handlers:
            handlers[label]()

    others = {other: state for other, state in outcomes.states.items() if other is not label}
    if not others:
        return enter()
    rest = Outcomes(others, outcomes.reached if len(others) > 1 else next(iter(others)).number)
    branch(t, t.equals(outcomes.reached, label.number), enter, lambda: handle(t, rest, handlers))


def catch(t: Tracer, label: Label, body: Body) -> Any:
    """Trace `body`, and go on from where it leaves for `label`, with its payload."""
    outcomes = scope(t, lambda: leave(t, label, body()))
    if len(outcomes.states) == 1 and label in outcomes.states:
        t.path.switch_to(outcomes.states[label])
    else:
        handle(t, outcomes, {label: lambda: None})
    return t.path.pop(label)


def split(t: Tracer, choice: Any, use: Callable[[Any], Any]) -> Any:
    """`use` of whichever option `choice` holds, or of the value itself if it is no `Choice`."""
    if not isinstance(choice := narrowed(t, choice), v.Choice):
        return use(choice)
    (tag, option), *others = choice.options.items()
    if not others:
        return use(option)
    return branch(
        t,
        is_option(t, choice, tag),
        lambda: use(option),
        lambda: split(t, v.Choice(choice.tag, dict(others)), use),
    )


def split_contents(t: Tracer, box: v.Object, body: Body) -> Any:
    """Trace `body` for each set of keys, or each type of list, that the object may have."""
    box = v.holder_of(box)
    if box.site is not None and len(t.path.state[box].options) > MAX_KEY_ORDERS:
        t.hints.apply(HashDict(box.site))

    def holding(contents: Any) -> Any:
        t.path.set(box, contents)
        return body()

    return split(t, t.path.state[box], holding)


def _join(t: Tracer, fork: Fork) -> Outcomes:
    t.emitter.move_to(fork.parent)
    merger = Merger(t, fork.since, hints=fork.condition.hints)
    exits = Exits(t, merger, fork.entry, [arm.outcomes for arm in fork.arms])
    for arm in fork.arms:
        t.emitter.move_to(arm.draft.block)
        with fork.location:
            arm.draft.end(exits.flatten(arm.outcomes))
    t.emitter.move_to(fork.parent)
    with ir.InsertionPoint(t.emitter.block), fork.location:
        results = assemble("scf.if", [fork.condition.value], exits.types(), *(arm.draft for arm in fork.arms))
    return exits.fill(iter(results))
