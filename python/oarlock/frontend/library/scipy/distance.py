"""Distances between vectors, and between the rows of matrices, from `scipy.spatial.distance`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import into, require_real
from oarlock.frontend.library.primitives import is_packed, known, refuse
from oarlock.frontend.library.scipy import linalg  # noqa: F401  (fills the table)
from oarlock.frontend.library.scipy.compile_time import unsupported_if
from oarlock.frontend.model.table import TABLE, implements

_norm = TABLE["scipy.linalg.norm"].function

_SPELLINGS = {
    "braycurtis": ((), ("w",)),
    "canberra": ((), ("w",)),
    "chebyshev": (("chebychev", "cheby", "cheb", "ch"), ("w",)),
    "cityblock": (("cblock", "cb", "c"), ("w",)),
    "correlation": (("co",), ()),
    "cosine": (("cos",), ()),
    "euclidean": (("euclid", "eu", "e"), ("w",)),
    "hamming": (("matching", "hamm", "ha", "h"), ()),
    "jaccard": (("jacc", "ja", "j"), ()),
    "mahalanobis": (("mahal", "mah"), ("VI",)),
    "minkowski": (("mi", "m", "pnorm"), ("p", "w")),
    "seuclidean": (("se", "s"), ("V",)),
    "sqeuclidean": (("sqe", "sqeuclid"), ("w",)),
}
_METRICS = {
    alias: (name, options) for name, (aliases, options) in _SPELLINGS.items() for alias in (name, *aliases)
}
"""For each spelling, the metric's name and the options of it that compile."""


def _total(terms: Any, w: Any) -> Any:
    return (terms if w is None else terms * w).sum(-1)


def _distances(name: str, u: Any, v: Any, w: Any, p: Any) -> Any:
    """Between the vectors along the last axes of `u` and `v`, which `_prepared` has made. The other axes broadcast."""
    gaps = u - v
    if name == "sqeuclidean":
        return _total(gaps * gaps, w)
    if name == "euclidean" or (name == "minkowski" and p == 2):
        return np.sqrt(_total(gaps * gaps, w))
    if name == "cityblock" or (name == "minkowski" and p == 1):
        return _total(abs(gaps), w)
    if name == "chebyshev" or (name == "minkowski" and abs(p) == np.inf):
        is_counted = abs(gaps) > 0 if w is None else (abs(gaps) > 0) & (w > 0)  # A NaN is passed over.
        return np.where(is_counted, abs(gaps), 0.0).max(-1, initial=0.0)
    if name == "minkowski":
        return _total(abs(gaps) ** p, w) ** (1 / np.float64(p))
    if name == "seuclidean":
        return np.sqrt((gaps * gaps / w).sum(-1))
    if name == "mahalanobis":
        return np.sqrt(((gaps @ w.T) * gaps).sum(-1))
    if name in ("cosine", "correlation"):
        return 1 - np.clip(_products(u, v) / (_lengths(u) * _lengths(v)), -1, 1)
    if name == "hamming":
        return (u != v).sum(-1, np.float64) / u.shape[-1]
    if name == "jaccard":
        return ((u != 0) != (v != 0)).sum(-1, np.float64) / np.maximum(
            ((u != 0) | (v != 0)).sum(-1, np.float64), 1
        )
    if name == "canberra":
        sizes = abs(u) + abs(v)
        return _total(abs(gaps) / (sizes + (sizes == 0)), w)
    return _total(abs(gaps), w) / _total(abs(u + v), w)


def _products(u: Any, v: Any) -> Any:
    return (u[:, 0] if u.ndim == 3 else u) @ v.T


def _lengths(x: Any) -> Any:
    return np.sqrt((x * x).sum(-1))


def _weights(name: str, points: tuple[Any, ...], options: Any) -> Any:
    """What the metric weighs the coordinates by: `w`, the variances `V` or the inverse covariance `VI`."""
    key, columns = {"seuclidean": "V", "mahalanobis": "VI"}.get(name, "w"), points[0].shape[1]
    if options.get(key) is None:
        if name == "mahalanobis":
            if sum(len(x) for x in points) <= columns:
                raise ValueError(
                    "The number of observations is too small; the covariance matrix is singular."
                )
            return np.linalg.inv(np.atleast_2d(np.cov(np.vstack(points).T))).T
        return np.vstack(points).var(0, ddof=1) if name == "seuclidean" else None
    require_real(np.asarray(options[key]), key)
    w = np.asarray(options[key], np.float64)
    if name == "mahalanobis":
        unsupported_if(w.shape != (columns, columns), "a `VI` without a row and a column for each coordinate")
    elif w.shape != (columns,):
        raise ValueError(f"`{key}` must be a vector with one element for each coordinate")
    elif key == "w" and (w < 0).any():
        raise ValueError("Input weights should be all non-negative")
    return w


def _prepared(metric: Any, points: tuple[Any, ...], options: Any) -> tuple[Any, ...]:
    """The matrices as the metric takes them, and the function that `_distances` is for it."""
    if known(metric, "`metric`").lower() not in _METRICS:
        refuse(f"the metric {metric!r} is not supported")
    name, allowed = _METRICS[metric.lower()]
    for key in options:
        if key not in allowed:
            refuse(f"the metric {metric!r} is not supported with `{key}`")
    for x in points:
        require_real(x, name)
        if name == "jaccard" and x.dtype != bool:  # Releases of SciPy differ on other values.
            refuse("the metric 'jaccard' supports only arrays of bool", "compare the arrays with 0 first")
    points = tuple(np.asarray(x, np.float64) for x in points)
    if name == "correlation":
        points = tuple(x - x.mean(1, keepdims=True) for x in points)
    w, p = _weights(name, points, options), options.get("p", 2.0)
    return *points, lambda u, v: _distances(name, u, v, w, p)


def _by_columns(points: Any) -> Any:
    """Points tend to have few coordinates. In this order, vectors run across the points."""
    columns = np.empty(points.shape[::-1])
    columns[...] = points.T
    return columns.T


def _require_plain_function(metric: Any) -> None:
    if not callable(metric):
        raise TypeError("2nd argument metric must be a string identifier or a function.")
    if metric.__name__ in _METRICS:  # SciPy then converts the arrays, and adds that metric's options.
        refuse(
            f"a function named `{metric.__name__}` is not supported as a metric", "pass the name as a string"
        )


@implements("scipy.spatial.distance.cdist")
def _cdist(XA: Any, XB: Any, metric: Any = "euclidean", *, out: Any = None, **kwargs: Any) -> Any:
    a, b = np.asarray(XA), np.asarray(XB)
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError("XA and XB must be 2-dimensional arrays.")
    if a.shape[1] != b.shape[1]:
        raise ValueError("XA and XB must have the same number of columns (i.e. feature dimension.)")
    if out is not None and (out.shape != (len(a), len(b)) or out.dtype != np.float64 or not is_packed(out)):
        raise ValueError("Output array must be C-contiguous, of float64, and of the result's shape.")
    if isinstance(metric, str):
        a, b, distances = _prepared(metric, (a, b), kwargs)
        return into(out, distances(a[:, None], _by_columns(b)).copy())
    _require_plain_function(metric)
    result = np.empty((len(a), len(b))) if out is None else out
    for i in range(len(a)):
        for j in range(len(b)):
            result[i, j] = metric(a[i], b[j], **kwargs)
    return result


@implements("scipy.spatial.distance.pdist")
def _pdist(X: Any, metric: Any = "euclidean", **kwargs: Any) -> Any:
    x = np.asarray(X)
    if x.ndim != 2:
        raise ValueError("A 2-dimensional array must be passed.")
    result = np.empty(len(x) * (len(x) - 1) // 2)
    if isinstance(metric, str):
        x, distances = _prepared(metric, (x,), kwargs)
        others = _by_columns(x)
    else:
        _require_plain_function(metric)
    for i in range(len(x) - 1):
        row = _row_of(result, i, len(x))
        if isinstance(metric, str):
            row[:] = distances(x[i], others[i + 1 :])
        else:
            for j in range(len(row)):
                row[j] = metric(x[i], x[i + 1 + j], **kwargs)
    return result


def _row_of(condensed: Any, i: int, count: int) -> Any:
    """The distances from point `i` to the later ones, of `count` points."""
    start = i * (2 * count - i - 1) // 2
    return condensed[start : start + count - i - 1]


def _vectors(u: Any, v: Any) -> tuple[Any, Any]:
    x, y = np.asarray(u), np.asarray(v)
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError("Input vector should be 1-D.")
    return x, y


@implements("scipy.spatial.distance.euclidean")
def _euclidean(u: Any, v: Any) -> Any:
    return _norm(np.subtract(*_vectors(u, v)), 2)


@implements("scipy.spatial.distance.cityblock")
def _cityblock(u: Any, v: Any) -> Any:
    return abs(np.subtract(*_vectors(u, v))).sum()


@implements("scipy.spatial.distance.cosine")
def _cosine(u: Any, v: Any) -> Any:
    x, y = _vectors(u, v)
    if "c" in (x.dtype.kind, y.dtype.kind):
        raise TypeError("`u` and `v` must be real.")
    return np.clip(1.0 - np.dot(x, y) / math.sqrt(np.dot(x, x) * np.dot(y, y)), 0.0, 2.0)


@implements("scipy.spatial.distance.squareform")
def _squareform(X: Any, force: Any = "no", checks: Any = True) -> Any:
    x = np.atleast_1d(X)
    if x.ndim > 2 or x.ndim != {"tomatrix": 1, "tovector": 2}.get(known(force, "`force`").lower(), x.ndim):
        raise ValueError("X must be a distance vector or a distance matrix, as `force` says.")
    if x.ndim == 1:
        count = int(math.sqrt(2 * len(x))) + 1
        if count * (count - 1) != 2 * len(x):
            raise ValueError("Incompatible vector size. It must be n choose 2 for some integer n >= 2.")
        matrix = np.zeros((count, count), x.dtype)
        for i in range(count):
            matrix[i, i + 1 :] = matrix[i + 1 :, i] = _row_of(x, i, count)
        return matrix
    if x.shape[0] != x.shape[1]:
        raise ValueError("The matrix argument must be square.")
    if checks and ((x != x.T).any() or x.diagonal().any()):
        raise ValueError("Distance matrix 'X' must be symmetric, and its diagonal must be zero.")
    vector = np.empty(len(x) * (len(x) - 1) // 2, x.dtype)
    for i in range(len(x)):
        _row_of(vector, i, len(x))[:] = x[i, i + 1 :]
    return vector
