"""The distributions of `Generator` whose draws are vectors."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array, joint_shape
from oarlock.frontend.library.primitives import known, warn
from oarlock.frontend.library.random import constraints as must
from oarlock.frontend.library.random.bounded import position_up_to
from oarlock.frontend.library.random.sampling import called, count_in, parameter, shape_for
from oarlock.frontend.library.random.state import drawing

_MOST = 2**63 - 1
_NOT_COVARIANCE = "covariance is not symmetric positive-semidefinite."


def by_rows(fill: Any, size: Any, length: int, dtype: Any) -> Any:
    """Zeros with a last axis of `length`, once `fill(row, number)` has been called for each of their rows."""
    shape = shape_for(() if size is None else size)
    rows = np.zeros((count_in(shape), length), dtype)
    drawing(True)
    for number in range(len(rows)):
        fill(rows[number], number)
    drawing(False)
    return rows.reshape(*shape, length)


def normalise(row: Any) -> None:
    """As NumPy does: the terms are added in order, and multiplied by the sum's reciprocal."""
    total = np.float64(0)
    for term in row:
        total += term
    for k in range(len(row)):
        row[k] *= 1 / total


def dirichlet(bits: Any, alpha: Any, size: Any) -> Any:
    count, weights = len(alpha), parameter(alpha)
    must.reject(weights.ndim != 1, "object too deep for desired array")
    must.reject(weights < 0, "alpha < 0")

    def by_gammas(row: Any, number: int) -> None:
        for k in range(count):
            row[k] = called(bits, "standard_gamma", None, weights[k])
        normalise(row)

    # Small weights give gammas that may all be zero.
    if count > 0 and weights.max() < 0.1:
        tails = np.cumsum(weights[::-1])[::-1]
        return by_rows(functools.partial(_break_stick, bits, weights, tails), size, count, np.float64)
    return by_rows(by_gammas, size, count, np.float64)


def _break_stick(bits: Any, weights: Any, tails: Any, row: Any, number: int) -> None:
    if tails[0] > 0:
        left = 1.0
        for k in range(len(row) - 1):
            share = called(bits, "beta", None, weights[k], tails[k + 1])
            row[k], left = left * share, left * (1 - share)
            if tails[k + 1] == 0:
                break
        row[-1] = left


def share_out(binomial: Any, trials: int, chances: Any, row: Any) -> None:
    """Fill `row` with a multinomial draw, by `binomial(p, n)`."""
    chance_left = np.float64(1)
    for k in range(len(row) - 1):
        row[k] = successes = binomial(float(chances[k] / chance_left), trials)
        trials -= successes
        if trials <= 0:
            return
        chance_left -= chances[k]
    row[-1] = trials


def multinomial(bits: Any, n: Any, pvals: Any, size: Any) -> Any:
    trials, chances = parameter(n, np.int64), parameter(pvals)
    if not is_array(chances) or chances.shape[-1] == 0:
        raise ValueError(
            "pvals must have at least 1 dimension and the last dimension of pvals must be greater than 0."
        )
    must.probability(chances, "pvals")
    length, outer = chances.shape[-1], chances.shape[:-1]
    for row in chances.reshape(count_in(outer), length):
        is_over = must.compensated_sum(row[:-1]) > 1 + 1e-12
        must.reject(is_over, "sum(pvals[:-1]) > 1.0" if chances.ndim == 1 else "sum(pvals[...,:-1]) > 1.0")
    must.non_negative(trials, "n", np.int64)
    shape = joint_shape(np.shape(trials), outer) if size is None else shape_for(size, trials, chances[..., 0])
    all_trials = np.broadcast_to(trials, shape).reshape(-1)
    all_chances = np.broadcast_to(chances, (*shape, length)).reshape(count_in(shape), length)
    binomial = functools.partial(called, bits, "binomial", None)

    def fill(row: Any, number: int) -> None:
        share_out(binomial, int(all_trials[number]), all_chances[number], row)

    return by_rows(fill, shape, length, np.int64)


def hypergeometric(bits: Any, colors: Any, nsample: Any, size: Any, method: Any) -> Any:
    must.reject(
        known(method, "`method`") not in ("count", "marginals"), 'method must be "count" or "marginals".'
    )
    must.reject(not isinstance(nsample, int | np.integer), "nsample must be an integer")
    must.reject(nsample < 0, "nsample must be nonnegative.")
    given, wanted = np.asarray(colors), operator.index(nsample)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu") or (given.astype(np.int64) < 0).any():
        raise ValueError(
            f"colors must be a one-dimensional sequence of nonnegative integers not exceeding {_MOST}."
        )
    counts, total = given.astype(np.int64), 0
    for count in counts:
        must.reject(
            count > _MOST - total,
            f"sum(colors) must not exceed the maximum value of a 64 bit signed integer ({_MOST})",
        )
        total += int(count)
    if method == "marginals":
        must.reject(total >= 10**9, 'When method is "marginals", sum(colors) must be less than 1000000000.')
    must.reject(wanted > total, "nsample > sum(colors)")
    # It is quicker to draw the balls that are left out, if those are fewer.
    is_inverted = wanted > total // 2
    taken = total - wanted if is_inverted else wanted
    if method == "count":
        fill = functools.partial(_draw_balls, bits, np.repeat(np.arange(len(counts)), counts), taken)
    else:
        fill = functools.partial(_draw_colours, bits, counts, total, taken)
    drawn = by_rows(fill, size, len(counts), np.int64)
    if is_inverted:
        drawn[...] = counts - drawn
    return drawn


def _draw_balls(bits: Any, urn: Any, taken: int, row: Any, number: int) -> None:
    for k in range(taken):
        other = k + position_up_to(bits, len(urn) - k - 1, True)
        urn[k], urn[other] = urn[other], urn[k]
        row[urn[k]] += 1


def _draw_colours(bits: Any, counts: Any, total: int, taken: int, row: Any, number: int) -> None:
    for k in range(len(counts) - 1):
        if taken > 0:
            total -= int(counts[k])
            row[k] = called(bits, "hypergeometric", None, counts[k], total, taken)
            taken -= int(row[k])
    if taken > 0:
        row[-1] = taken


def normal(
    standard_normal: Any,
    mean: Any,
    cov: Any,
    size: Any,
    check_valid: Any,
    tol: Any,
    method: Any,
    is_legacy: bool = False,
) -> Any:
    """`RandomState`'s too, whose `method` is "svd" and which takes the right singular vectors."""
    must.reject(
        known(method, "`method`") not in ("eigh", "svd", "cholesky"),
        "method must be one of {'eigh', 'svd', 'cholesky'}",
    )
    centre, spread = np.asarray(mean), np.asarray(cov)
    if centre.dtype.kind == "c" or spread.dtype.kind == "c":
        raise TypeError("mean and cov must not be complex")
    must.reject(centre.ndim != 1, "mean must be 1 dimensional")
    must.reject(
        spread.ndim != 2 or spread.shape[0] != spread.shape[1], "cov must be 2 dimensional and square"
    )
    must.reject(len(centre) != len(spread), "mean and cov must have same length")
    shape = (*shape_for(() if size is None else size), len(centre))
    drawn = standard_normal(shape).reshape(-1, len(centre))
    factor = _factor(spread.astype(np.float64), known(check_valid, "`check_valid`"), tol, method, is_legacy)
    return (centre + drawn @ factor.T).reshape(shape)


def _factor(spread: Any, check_valid: str, tol: Any, method: str, is_legacy: bool) -> Any:
    if method == "cholesky":
        return np.linalg.cholesky(spread)
    if method == "svd":
        vectors, values, vh = np.linalg.svd(spread)
    else:
        values, vectors = np.linalg.eigh(spread)
    if check_valid != "ignore":
        must.reject(
            check_valid not in ("warn", "raise"), "check_valid must equal 'warn', 'raise', or 'ignore'"
        )
        if method == "svd":
            is_valid = np.allclose(vh.T * values @ vh, spread, rtol=tol, atol=tol)
        else:
            is_valid = not np.any(values < -tol)
        if not is_valid:
            must.reject(check_valid == "raise", _NOT_COVARIANCE)
            warn("builtins.RuntimeWarning", _NOT_COVARIANCE)
    return (vh.T if is_legacy else vectors) * np.sqrt(np.abs(values))
