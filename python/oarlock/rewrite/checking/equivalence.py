"""Tests a replacement against its pattern in NumPy, at the types and attributes of one match."""

from __future__ import annotations

import functools
import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.rewrite.checking.extremes import extreme_inputs, is_costly
from oarlock.rewrite.checking.reference_ops import compute
from oarlock.rewrite.patterns.binding import Binding
from oarlock.rewrite.patterns.graph import Node
from oarlock.rewrite.patterns.rule import Rule
from oarlock_dialect.ops import arrays
from oarlock_dialect.types import Number, Shape

SEED = 0
EQUAL_SIZES = (3, 2, 5, 1, 0)
"""Open dimensions are tried all equal, since most programs need that, and then each on its own."""
MIXED_TRIALS = 12
SHOWN_ELEMENTS = 12
ROUNDING_EXPONENT = 0.6
"""Results must agree in this share of their digits. Reordered sums do, and approximations do not."""
NOISY_RUNS = 8

_COMPARING = "maximum minimum fmax fmin equal not_equal less less_equal greater greater_equal".split()

Draw = Callable[["np.random.Generator", tuple[int, ...], np.dtype], np.ndarray]


@dataclass(frozen=True)
class Tolerance:
    """`rtol` and `atol` are what a deliberate approximation may add to the rounding that is always allowed."""

    rtol: float = 0.0
    atol: float = 0.0
    special_values: bool = False
    """Whether NaN, each infinity and each zero must be told apart."""


@dataclass(frozen=True)
class _Leeway:
    """Other results of the pattern, which tell how close is close at an extreme input."""

    ordinary: list[np.ndarray]
    noisy: Sequence[list[np.ndarray]] = ()
    """At the same input, with other rounding."""


def counter_example(rule: Rule, binding: Binding, tolerance: Tolerance) -> str | None:
    """How the two sides differ, or why that cannot be told. `None` if every trial agrees."""
    rng, telling = np.random.default_rng(SEED), None
    draws = (*_draws(rule, binding), *_SPECIAL_DRAWS * tolerance.special_values)
    for shapes, draw in _trials(rule, binding, draws, rng):
        inputs = {node: _sample(binding.types[node], shapes[node], draw, rng) for node in rule.inputs}
        expected = _outcome(rule.matched, rule.outputs, inputs, binding)
        got = _outcome(rule.made, rule.results, inputs, binding)
        if (difference := _difference(expected, got, inputs, tolerance)) is not None:
            return f"{difference}, given\n{_listed(inputs)}"
        if telling is None and not isinstance(expected, Exception) and _is_evidence(expected, rule, binding):
            telling = inputs, _Leeway(expected)
    if telling is None:
        return "it could not be tested: in every trial, both sides raised an error or gave only NaN"
    return _at_extremes(rule, binding, tolerance, *telling, rng)


def _at_extremes(
    rule: Rule,
    binding: Binding,
    tolerance: Tolerance,
    ordinary: Mapping[Node, Any],
    leeway: _Leeway,
    rng: np.random.Generator,
) -> str | None:
    """Where the pattern is finite, the replacement must be finite and close. Elsewhere it must not be finite."""
    positive = {
        node: _sample(binding.types[node], np.shape(x), _positive, rng) for node, x in ordinary.items()
    }
    for start in [ordinary] if is_costly(ordinary) else [ordinary, positive]:
        for inputs in extreme_inputs(start, rng):
            expected = _outcome(rule.matched, rule.outputs, inputs, binding)
            got = _outcome(rule.made, rule.results, inputs, binding)
            if _difference(expected, got, inputs, tolerance, leeway) is None:
                continue
            noisy = [_outcome(rule.matched, rule.outputs, inputs, binding, rng) for _ in range(NOISY_RUNS)]
            wider = _Leeway(leeway.ordinary, [run for run in noisy if not isinstance(run, Exception)])
            if (difference := _difference(expected, got, inputs, tolerance, wider)) is not None:
                return f"{difference}, given\n{_listed(inputs)}"
    return None


def _signed(rng: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return 2 * rng.standard_normal(shape)


def _positive(rng: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Inside the domain of nearly every function, and as integers valid indices."""
    return rng.integers(0, 2, shape) if dtype.kind in "iu" else rng.uniform(0.05, 1, shape)


def _whole(rng: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """With zeros and ties, which tell `<` from `<=`."""
    return rng.integers(0 if dtype.kind == "u" else -4, 5, shape)


def _special(
    values: tuple[float, ...],
    is_lone: bool,
    rng: np.random.Generator,
    shape: tuple[int, ...],
    dtype: np.dtype,
) -> np.ndarray:
    if dtype.kind in "iu":
        return _whole(rng, shape, dtype)
    if not is_lone:
        return rng.choice(values, shape)
    drawn = np.array(_signed(rng, shape, dtype))
    if drawn.size:
        drawn.flat[rng.integers(drawn.size)] = rng.choice(values)
    return drawn


_SPECIAL_DRAWS: tuple[Draw, ...] = (
    *[functools.partial(_special, (math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0), False)] * 4,
    functools.partial(_special, (0.0, -0.0), False),
    # Among many of them, every sum and product would be NaN on both sides.
    *(functools.partial(_special, (value,), True) for value in (math.nan, math.inf, -math.inf)),
)


def _draws(rule: Rule, binding: Binding) -> tuple[Draw, ...]:
    """A constant that values are compared with may lie where the usual draws never get, so it has its own."""
    compared = [x for node in (*rule.matched, *rule.made) if node.name in _COMPARING for x in node.operands]
    limits = [np.ravel(binding.read(x, "value")) for x in compared if x.op is arrays.constant]
    far = [float(n) for x in limits if x.dtype.kind in "iuf" for n in x[:4] if 2 < abs(float(n)) < math.inf]

    def around_limits(rng: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        return rng.choice(np.outer(far, (-2, 0.5, 1, 1, 1.5, 2)).ravel(), shape)

    return (_signed, _positive, _whole, *[around_limits] * bool(far))


def _sample(type_: Any, shape: tuple[int, ...], draw: Draw, rng: np.random.Generator) -> Any:
    dtype = type_.dtype
    values: Any
    if dtype.kind == "b":
        values = rng.random(shape) < 0.5
    elif isinstance(type_, Number) and dtype.kind == "i" and draw is _signed:
        values = _whole(rng, shape, dtype)  # Python's own ints never wrap, so large ones show nothing.
    elif dtype.kind == "c":
        values = np.empty(shape, dtype)
        values.real, values.imag = draw(rng, shape, dtype), draw(rng, shape, dtype)
    else:
        values = draw(rng, shape, dtype)
    with np.errstate(all="ignore"):
        array = np.asarray(values).astype(dtype)
    return array.item() if isinstance(type_, Number) else array


def _trials(
    rule: Rule, binding: Binding, draws: tuple[Draw, ...], rng: np.random.Generator
) -> Iterator[tuple[dict[Node, tuple[int, ...]], Draw]]:
    shapes: dict[Node, Shape] = {node: binding.types[node].shape for node in rule.inputs}

    def closed(sizes: Iterator[int]) -> dict[Node, tuple[int, ...]]:
        return {node: tuple(next(sizes) if n is None else n for n in shape) for node, shape in shapes.items()}

    if not any(None in shape for shape in shapes.values()):
        fixed = closed(iter(()))
        # A few elements may all happen to be positive, so small inputs get more trials.
        fewest = min((math.prod(shape) for shape in fixed.values()), default=1)
        most = max((math.prod(shape) for shape in fixed.values()), default=1)
        repeats = 4 if fewest < 16 and most < 4096 else 1
        yield from ((fixed, draw) for draw in draws * repeats)
        return
    # An open size may have to equal a fixed one, or fill a reshape.
    all_shapes = [type_.shape for type_ in binding.types.values()]
    fixed_sizes = {size for shape in all_shapes for size in shape if size is not None}
    totals = {math.prod(shape) for shape in all_shapes if None not in shape}
    shares = {
        total // max(math.prod(filter(None, shape)), 1) for total in totals for shape in shapes.values()
    }
    needed = sorted((fixed_sizes | shares) - {*EQUAL_SIZES})
    for size in (*EQUAL_SIZES, *needed):
        trial = closed(itertools.repeat(size))
        if size in EQUAL_SIZES or max(map(math.prod, trial.values())) <= max([2**20, *totals]):
            yield from ((trial, draw) for draw in draws)
    for draw in itertools.islice(itertools.cycle(draws), MIXED_TRIALS):
        # Sizes that differ by axis but agree between the inputs, and then sizes with no relation.
        by_axis = rng.permutation(max(map(len, shapes.values()))) + 2
        aligned = (by_axis[axis - len(s)] for s in shapes.values() for axis, n in enumerate(s) if n is None)
        yield closed(map(int, aligned)), draw
        yield closed(int(rng.integers(1, 4)) for _ in itertools.count()), draw


def _outcome(
    nodes: Sequence[Node],
    outputs: Sequence[Node],
    inputs: Mapping[Node, Any],
    binding: Binding,
    noise: np.random.Generator | None = None,
) -> list[np.ndarray] | Exception:
    """With `noise`, each op rounds a little differently."""
    values = dict(inputs)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for node in nodes:
            assert node.op is not None
            try:
                values[node] = compute(node.op, [values[x] for x in node.operands], binding.attributes[node])
            except (ValueError, IndexError, ArithmeticError) as error:
                return error
            if noise is not None and node.op is not arrays.constant:
                values[node] = _rounded_otherwise(values[node], noise)
    return [np.asarray(values[output]) for output in outputs]


def _rounded_otherwise(value: Any, rng: np.random.Generator) -> Any:
    x = np.asarray(value)
    if x.dtype.kind not in "fc":
        return value
    moved = np.asarray(x * (1 + np.finfo(x.dtype).eps * rng.choice((-2, -1, 1, 2), x.shape)), x.dtype)
    return moved if isinstance(value, np.ndarray | np.generic) else moved.item()


def _is_evidence(expected: list[np.ndarray], rule: Rule, binding: Binding) -> bool:
    if all(0 in binding.types[output].shape for output in rule.outputs):
        return True
    return not all(np.isnan(output).all() for output in expected)


def _difference(
    expected: list[np.ndarray] | Exception,
    got: list[np.ndarray] | Exception,
    inputs: Mapping[Node, Any],
    tolerance: Tolerance,
    leeway: _Leeway | None = None,
) -> str | None:
    if isinstance(expected, Exception) or isinstance(got, Exception):
        if type(expected) is type(got):
            return None
        first, second = (
            f"raises {x!r}" if isinstance(x, Exception) else "has a result" for x in (expected, got)
        )
        return f"the pattern {first}, but the replacement {second}"
    for position, (want, have) in enumerate(zip(expected, got, strict=True)):
        output = f"output {position}" if len(expected) > 1 else "the result"
        for aspect in ("shape", "dtype"):
            if getattr(want, aspect) != getattr(have, aspect):
                return (
                    f"{output} has the {aspect} {getattr(have, aspect)} in place of {getattr(want, aspect)}"
                )
        dtypes = [want.dtype, *(x.dtype for x in inputs.values() if isinstance(x, np.ndarray))]
        wrong = ~_agreeing(want, have, dtypes, tolerance)
        if leeway is not None:
            wrong &= ~_excused(want, have, leeway.ordinary[position], [run[position] for run in leeway.noisy])
        elif tolerance.special_values and want.dtype.kind == "f":
            wrong |= (want == 0) & (have == 0) & (np.signbit(want) != np.signbit(have))
        if wrong.any():
            at = np.unravel_index(wrong.argmax(), wrong.shape)
            where = f" at {[int(k) for k in at]}" if at else ""
            alike = [
                f"{node.name} is {x[at]!s}" for node, x in inputs.items() if at and np.shape(x) == want.shape
            ]
            where += f" (where {', '.join(alike)})" if alike else ""
            return f"{output} has the value {have[at]!s} in place of {want[at]!s}{where}"
    return None


def _agreeing(want: np.ndarray, have: np.ndarray, dtypes: list[np.dtype], tolerance: Tolerance) -> np.ndarray:
    with np.errstate(all="ignore"):
        same = np.asarray((want == have) | (np.isnan(want) & np.isnan(have)))
        if same.all() or (want.dtype.kind in "biu" and not (tolerance.rtol or tolerance.atol)):
            return same
        wide = want.astype(np.result_type(want.dtype, np.float64))
        size, finite = np.abs(wide), np.isfinite(wide)
        allowed = tolerance.atol + tolerance.rtol * size
        if want.dtype.kind in "fc" and finite.any():
            allowed += _rounding(size, finite, max(float(np.finfo(x).eps) for x in dtypes if x.kind in "fc"))
        return same | (finite & (np.abs(have - wide) <= allowed))


def _excused(want: np.ndarray, have: np.ndarray, ordinary: np.ndarray, noisy: list[np.ndarray]) -> np.ndarray:
    """Where neither is finite, or the error is rounding: of an ordinary result, or of the pattern's own steps."""
    if want.dtype.kind not in "fc":
        return np.any([have == other for other in (want, *noisy)], axis=0)
    with np.errstate(all="ignore"):
        runs = np.array([want, *noisy], np.result_type(want.dtype, np.float64))
        finite = np.isfinite(runs)
        spread = np.where(finite & finite[0], np.abs(runs - runs[0]), 0).max(axis=0)
        floor = _rounding(np.abs(ordinary), np.isfinite(ordinary), float(np.finfo(want.dtype).eps))
        is_near = (np.abs(have - runs) <= 4 * spread + np.nan_to_num(floor, posinf=0)).any(axis=0)
        return np.where(np.isfinite(have), is_near, ~finite.all(axis=0))


def _rounding(size: np.ndarray, finite: np.ndarray, epsilon: float) -> np.ndarray:
    """Cancellation leaves an error that goes by the other elements' sizes, however small this one is."""
    others = size[finite & (size > 0)]
    typical, largest = (np.median(others), others.max()) if others.size else (0, 0)
    return epsilon**ROUNDING_EXPONENT * (size + typical) + 8 * epsilon * largest


def _listed(inputs: Mapping[Node, Any]) -> str:
    lines = []
    for node, value in inputs.items():
        shown = repr(value)
        if isinstance(value, np.ndarray):
            first = ", ".join(str(x) for x in value.flat[:SHOWN_ELEMENTS]) + ", ..." * (
                value.size > SHOWN_ELEMENTS
            )
            shown = f"[{first}], of shape {value.shape} and dtype {value.dtype}"
        lines.append(f"    {node.name} = {shown}")
    return "\n".join(lines)
