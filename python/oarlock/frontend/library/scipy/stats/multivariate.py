"""`scipy.stats.multivariate_normal`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import require_real
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.library.scipy.stats.parts import parts, require_unpatched, unreadable
from oarlock.frontend.library.scipy.stats.sampling import generator_for, is_single
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import stands_in
from oarlock.runtime import distributions

_NEGLIGIBLE = 1e6 * float(np.finfo(np.float64).eps)
"""An eigenvalue that is smaller than this share of the largest counts as zero."""


def _floats(given: Any) -> Any:
    require_real(np.asarray(given), "multivariate_normal")
    return np.asarray(given, np.float64)


@stands_in(distributions.COVARIANCE)
class _Covariance:
    """`whitening` takes a deviation to independent ones of variance 1, and `null_space` to the part of it that no
    sample can have."""

    matrix: Any
    whitening: Any
    null_space: Any
    tolerance: Any
    log_determinant: Any
    dimensions: Any

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        return parts(
            found,
            matrix="_covariance",
            whitening="_LP",
            null_space="_psd.V",
            tolerance="_psd.eps",
            log_determinant="_log_pdet",
            dimensions="_rank",
        )

    def log_density(self, deviations: Any) -> Any:
        distances = np.square(deviations @ self.whitening).sum(-1)
        density = -0.5 * (self.dimensions * math.log(2 * math.pi) + self.log_determinant + distances)
        if self.dimensions < len(self.matrix):
            is_possible = np.linalg.norm(deviations @ self.null_space, axis=-1) < self.tolerance
            density = np.where(is_possible, density, -np.inf)[()]
        return density


def _factored(matrix: Any, allow_singular: Any) -> Any:
    if not np.isfinite(matrix).all():
        raise ValueError("array must not contain infs or NaNs")
    values, vectors = np.linalg.eigh(matrix)
    least = _NEGLIGIBLE * abs(values).max()
    if values.min() < -least:
        raise ValueError("The input matrix must be symmetric positive semidefinite.")
    is_kept, made = values > least, object.__new__(_Covariance)
    made.matrix, made.tolerance, made.dimensions = matrix, 1e3 * least, int(is_kept.sum())
    if made.dimensions < len(values) and not allow_singular:
        raise np.linalg.LinAlgError(
            "When `allow_singular is False`, the input matrix must be symmetric positive definite."
        )
    made.whitening = vectors * np.where(is_kept, 1 / np.sqrt(values), 0.0)
    made.null_space, made.log_determinant = vectors * ~is_kept, np.where(is_kept, np.log(values), 0.0).sum()
    return made


def _parameters(mean: Any, cov: Any, allow_singular: Any) -> tuple[Any, Any]:
    """The mean as a vector, and the covariance. That may be given as a number, a diagonal or a matrix."""
    if isinstance(cov, _Covariance.__stands_for__):  # type: ignore[attr-defined]
        refuse("a `Covariance` is not supported as `cov`", "pass its matrix")
    matrix = _floats(1.0 if cov is None else cov)
    centre = np.zeros(len(matrix) if matrix.ndim > 1 else 1) if mean is None else _floats(mean)
    count = centre.size
    if count != 1 and centre.ndim != 1:
        raise ValueError(f"Array 'mean' must be a vector of length {count}.")
    if matrix.ndim == 0:
        matrix = matrix * np.eye(count)
    elif matrix.ndim == 1:
        matrix = np.diag(matrix)
    elif matrix.ndim > 2:
        if count != 1:
            raise ValueError(f"Array 'cov' must be at most two-dimensional, but cov.ndim = {matrix.ndim}")
        matrix = matrix.reshape(1, 1)
    if matrix.shape != (count, count):
        raise ValueError(f"Dimension mismatch: 'cov' does not suit a 'mean' of length {count}.")
    return centre if centre.ndim == 1 else centre.reshape(1), _factored(matrix, allow_singular)


def _squeezed(x: Any, axis: int = 0) -> Any:
    if axis == np.ndim(x):
        return x[()]
    return _squeezed(x.squeeze(axis), axis) if is_single(x.shape[axis]) else _squeezed(x, axis + 1)


def _log_density(x: Any, mean: Any, covariance: Any) -> Any:
    """A vector is one point, unless the points have only one coordinate."""
    points = _floats(x)
    if points.ndim == 1 and len(mean) == 1:
        points = points[:, None]
    return _squeezed(covariance.log_density(points - mean))


def _sample(mean: Any, covariance: Any, size: Any, random_state: Any) -> Any:
    return _squeezed(generator_for(random_state).multivariate_normal(mean, covariance.matrix, size))


@stands_in(distributions.NORMAL)
class _Normal:
    generator: Any

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        return parts(found) | {"generator": found.result_of(distributions.own_generator)}

    def __call__(self, mean: Any = None, cov: Any = 1, allow_singular: Any = False, seed: Any = None) -> Any:
        frozen = object.__new__(_FrozenNormal)
        frozen.generator, frozen.is_patched = None if seed is None else generator_for(seed), False
        frozen.mean, frozen.covariance = _parameters(mean, cov, allow_singular)
        return frozen

    def logpdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: Any = False) -> Any:
        require_unpatched(self)
        return _log_density(x, *_parameters(mean, cov, allow_singular))

    def pdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: Any = False) -> Any:
        return np.exp(self.logpdf(x, mean, cov, allow_singular))

    def rvs(self, mean: Any = None, cov: Any = 1, size: Any = 1, random_state: Any = None) -> Any:
        require_unpatched(self)
        return _sample(
            *_parameters(mean, cov, True), size, self.generator if random_state is None else random_state
        )


@stands_in(distributions.FROZEN_NORMAL)
class _FrozenNormal:
    __instance_attributes__ = tuple("mean dim cov_object allow_singular maxpts abseps releps".split())
    cov_object, allow_singular, maxpts, abseps, releps = unreadable(*__instance_attributes__[2:])
    generator: Any
    mean: Any
    covariance: Any
    is_patched: bool

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        generator = found.result_of(distributions.ATTRIBUTES["_dist"]).result_of(distributions.own_generator)
        return parts(found, mean="mean", covariance="cov_object") | {"generator": generator}

    @property
    def dim(self) -> int:
        return len(self.mean)

    @property
    def cov(self) -> Any:
        return self.covariance.matrix

    def logpdf(self, x: Any) -> Any:
        require_unpatched(self)
        return _log_density(x, self.mean, self.covariance)

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))

    def rvs(self, size: Any = 1, random_state: Any = None) -> Any:
        require_unpatched(self)
        chosen = self.generator if random_state is None else random_state
        return _sample(self.mean, self.covariance, size, chosen)
