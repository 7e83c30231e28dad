"""Decides how an operator on Python ints is computed, if it is more than one checked op.

`a * b` emits such an op, which raises if the product needs more than 64 bits. When a mask, a modulus or a wide int
then takes the product, it is computed again in a way that cannot overflow, and the first op is marked as superseded:
it stays only if something else uses it.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import Any

from mlir import ir

from oarlock.frontend.control import flow
from oarlock.frontend.integers import arithmetic, expressions
from oarlock.frontend.integers.exact import Exact, any_set, truth
from oarlock.frontend.integers.expressions import RING, Term
from oarlock.frontend.integers.words import BITS, Word
from oarlock.frontend.model import values as v
from oarlock.frontend.model.bounds import ONE_WORD, SIGNED_WORD, WIDEST, Bounds, is_long_modulus
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.hints import FixInput, Hints, Widen
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.builder import build
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.python_numbers import PYTHON_OPERATORS, SUPERSEDED, item
from oarlock_dialect.ops.wide_integers import CONGRUENT
from oarlock_dialect.regions import producer, walk
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import INT64

_LARGE_MODULUS = 2**48
_HALF_WORD = 2**31 - 1
"""A smaller mask is more likely to take a number apart than to make it wrap."""


def apply(t: Tracer, function: Any, args: tuple[Any, ...]) -> Any:
    """The operands are ints or bools, and not all constant. Gives `NotImplemented` if the one checked op will do."""
    if (
        function is operator.mod
        and type(args[1]) is int
        and args[1] > _HALF_WORD
        and args[1].bit_count() == 1
    ):
        if (masked := apply(t, operator.and_, (args[0], args[1] - 1))) is not NotImplemented:
            return masked
    if function is operator.and_ and not isinstance(args[0], v.Number | v.Wide):
        args = args[::-1]
    is_users = t.frame.is_users and not t.frame.rules
    if function is operator.and_ and is_users and isinstance(args[0], v.Number) and type(args[1]) is int:
        if 0 <= args[1] <= ONE_WORD.most:
            return _masked(t, args[0], args[1])
    if any(type(x) is v.Wide or v.is_long_integer(x) for x in args):
        return _on_words(t, function, args)
    if not is_users:
        return NotImplemented
    if function in (operator.lshift, operator.pow):
        _fix_large_exponent(t, function, *args)
    if function in RING and t.hints.wants(Widen(t.frame.place)):
        return _on_words(t, function, args)
    reduction = _REDUCTIONS.get(function) if isinstance(args[0], v.Number) else None
    return reduction(t, *args) if reduction else NotImplemented


def _fix_large_exponent(t: Tracer, function: Any, base: Any, exponent: Any) -> None:
    """If `1 << bits` or `2 ** bits` overflows for this call's input, it is a constant modulus to be."""
    given = t.inputs.numbers.get(exponent.value) if isinstance(exponent, v.Number) else None
    if (
        type(base) is int
        and given
        and 0 < given.target <= 2 * BITS
        and v.is_long_integer(function(base, given.target))
    ):
        t.hints.apply(FixInput(given.source))


def _on_words(t: Tracer, function: Any, args: tuple[Any, ...]) -> Any:
    hints = v.hints_of(*args)
    if function in arithmetic.TESTS:  # No int that is whole equals a constant beyond `WIDEST`.
        if any(type(x) is int and not WIDEST.holds(Bounds(x, x)) for x in args):
            for operand in (x for x in args if type(x) is v.Wide):
                Exact.of(t, operand).whole()
            return function(*(x if type(x) is int else 0 for x in args))
        return truth(arithmetic.TESTS[function](*(_exact(t, x) for x in args)), hints)
    if function is operator.pow and not (type(args[1]) is int and 0 < args[1] < BITS):
        return NotImplemented
    sizes = [abs(x) for x in args if type(x) is int]
    if t.budget.can_interpret and any(x > ONE_WORD.most and not is_long_modulus(x) for x in sizes):
        raise Unsupported(
            "arithmetic with a constant of more than 64 bits may outgrow the ints of compiled code",
            USE_OUTSIDE,
        )
    return arithmetic.OPERATIONS[function](*(_exact(t, x) for x in args)).traced(hints)


def _exact(t: Tracer, value: Any) -> Exact:
    if not isinstance(value, v.Number):
        return Exact.of(t, value)
    term = expressions.read(value.value)
    _supersede(t, term)
    return _in_words(t, term)


def _in_words(t: Tracer, term: Term, has_no_negative_leaves: bool = False) -> Exact:
    if term.function:
        operands = (_in_words(t, x, has_no_negative_leaves) for x in term.operands)
        return arithmetic.OPERATIONS[term.function](*operands)
    if term.known is not None:
        return Exact.constant(t, term.known)
    return Exact.number(
        t, term.value, term.bounds.without_negatives() if has_no_negative_leaves else term.bounds
    )


def _checked_ops(terms: Iterable[Term]) -> list[ir.Operation]:
    found = (producer(x.value) for term in terms for x in term.terms() if x.function in RING)
    return [*filter(None, found)]


def _widen(t: Tracer, terms: Iterable[Term]) -> None:
    """Trace again, with wide results for the ops of `terms` from the start."""
    places = (from_location(x.location) for x in _checked_ops(terms))
    t.hints.restart_with(frozenset(Widen(x[-1]) for x in places if x))


def _supersede(t: Tracer, term: Term) -> None:
    """An op that a handler waits for, or whose result is in outside state for a moment, would stay in use."""
    if not term.function:
        return
    if t.catches(OverflowError) or (t.outside.has_pending_changes() and _is_held_outside(t, term)):
        _widen(t, [term])
    for shift in (
        x for x in term.terms() if x.function is operator.lshift and x.operands[1].bounds.is_signed
    ):
        if (operation := producer(shift.value)) is not None and SUPERSEDED not in operation.attributes:
            with ir.InsertionPoint(operation), operation.location:  # A negative count must still raise here.
                build(PYTHON_OPERATORS[operator.rshift], shift.operands[1].value, shift.operands[1].value)
    for operation in _checked_ops([term]):
        operation.attributes[SUPERSEDED] = ir.UnitAttr.get()


def clear_marks(module: ir.Module) -> None:
    """The superseded ops that are left after `remove-dead-code` are in use, and so like any others."""
    for operation in walk(module.operation):
        if SUPERSEDED in operation.attributes:
            del operation.attributes[SUPERSEDED]


def _is_held_outside(t: Tracer, term: Term) -> bool:
    values = {x.value for x in term.terms() if x.function}
    held = v.contained(tuple(x for box, x in t.path.state.items() if box.source is not None))
    return any(isinstance(x, v.Number) and x.value in values for x in held)


def _wrapped(t: Tracer, term: Term) -> ir.Value:
    """Its low 64 bits, as NumPy's int64 gives them."""
    if not term.function:
        return t.emit(ew.cast, term.value, dtype=INT64)
    return t.emit(PYTHON_OPERATORS[term.function].computed_by, *(_wrapped(t, x) for x in term.operands))


def _masked(t: Tracer, number: v.Number, mask: int) -> Any:
    term = expressions.read(number.value)
    merged = (
        expressions.through_merges(term, ("scf.if", "scf.for", "scf.while")) if mask >= _HALF_WORD else []
    )
    if any(x.is_scaled for x in merged):
        _widen(t, merged)
    if mask < SIGNED_WORD.most and not term.is_scaled:
        return NotImplemented
    _supersede(t, term)
    if mask > SIGNED_WORD.most:
        return Exact.fitted(Bounds(0, mask), [Word.of(t, _wrapped(t, term)) & mask]).traced(number.hints)
    low = t.emit(item, _wrapped(t, term))
    return v.Number(t.emit(PYTHON_OPERATORS[operator.and_], low, t.ssa(mask)), number.hints)


def _masked_at_run_time(t: Tracer, number: v.Number, mask: Any) -> Any:
    """A negative mask keeps the upper bits, so then they must not be needed."""
    if not isinstance(mask, v.Number):
        return NotImplemented
    terms = [expressions.read(x.value) for x in (number, mask)]
    if terms[0].is_scaled == terms[1].is_scaled:
        return NotImplemented
    return _on_ordinary(t, operator.and_, number, mask)


def _on_ordinary(t: Tracer, function: Any, *args: Any) -> Any:
    """The result is an ordinary int like the operands, so that what follows is as fast as it can be."""
    result = arithmetic.OPERATIONS[function](*(_exact(t, x) for x in args))
    return result.checked(SIGNED_WORD).traced(v.hints_of(*args))


def _high_part(t: Tracer, number: v.Number, count: Any) -> Any:
    is_high = type(count) is int and count >= BITS // 2 and expressions.read(number.value).is_scaled
    return _on_ordinary(t, operator.rshift, number, count) if is_high else NotImplemented


def _high_quotient(t: Tracer, number: v.Number, divisor: Any) -> Any:
    is_shift = type(divisor) is int and divisor > 0 and divisor.bit_count() == 1
    return _high_part(t, number, divisor.bit_length() - 1) if is_shift else NotImplemented


def _modulo(t: Tracer, number: v.Number, modulus: Any) -> Any:
    """While nothing overflows, this takes the same instructions as the checked ops."""
    term, size = expressions.read(number.value), abs(modulus) if type(modulus) is int else 0
    if not 0 < size < _HALF_WORD // 2:  # As in `if odd: result *= base`, and then `result %= modulus`.
        _widen(t, (x for x in expressions.through_merges(term, ("scf.if",)) if x.has_unknown_factors))
    if not (term.is_scaled or (term.function and size > SIGNED_WORD.most // 2)):
        return NotImplemented
    if not all(_is_congruent(x) for x in term.terms() if x.function):
        return _on_ordinary(t, operator.mod, number, modulus)
    _supersede(t, term)
    by_congruence = functools.partial(_by_congruence, t, term, modulus, v.hints_of(number, modulus))
    if type(modulus) is not int or modulus < _LARGE_MODULUS or not term.is_scaled:
        return by_congruence()
    # Products will overflow most of the time, and are much quicker without signs.
    leaves = [
        Word.of(t, x.value) for x in term.terms() if not x.function and x.bounds.is_signed and not x.known
    ]
    is_negative = truth(any_set([Word(t, 0), *leaves]) >> BITS - 1, number.hints)

    def in_words() -> Any:
        return arithmetic.remainder(_in_words(t, term, True), Exact.constant(t, modulus)).traced(number.hints)

    return flow.branch(t, is_negative, by_congruence, in_words)


def _by_congruence(t: Tracer, term: Term, modulus: Any, hints: Hints) -> v.Number:
    small = t.emit(item, _congruent(t, term, t.emit(ew.cast, t.ssa(modulus), dtype=INT64)))
    return v.Number(t.emit(PYTHON_OPERATORS[operator.mod], small, t.ssa(modulus)), hints)


def _is_congruent(term: Term) -> bool:
    if term.function is operator.lshift:
        return Bounds(0, BITS - 2).holds(term.operands[1].bounds)
    return term.function in RING


def _congruent(t: Tracer, term: Term, modulus: ir.Value) -> ir.Value:
    if not term.function:
        return _wrapped(t, term)
    first, *others = (_congruent(t, x, modulus) for x in term.operands)
    function, one = term.function, t.ssa(INT64.type(1))
    if function is operator.neg:
        return t.emit(CONGRUENT[operator.sub], t.ssa(INT64.type(0)), first, modulus)
    if function is operator.lshift:
        function, others = operator.mul, [t.emit(ew.left_shift, one, *others)]
    elif function is operator.pow:
        function, others = operator.mul, [first] * (term.operands[1].bounds.most - 1)
    for other in others:
        first = t.emit(CONGRUENT[function], first, other, modulus)
    return first


_REDUCTIONS: dict[Any, Any] = {
    operator.and_: _masked_at_run_time,
    operator.mod: _modulo,
    operator.rshift: _high_part,
    operator.floordiv: _high_quotient,
}
