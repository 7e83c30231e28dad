"""How a call takes SciPy's CSR and CSC matrices apart, and builds them."""

from __future__ import annotations

import functools
import importlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

NAMES = ("csr_array", "csc_array", "csr_matrix", "csc_matrix")
CLASSES = frozenset(f"scipy.sparse.{name}" for name in NAMES)


def _has_valid_pointers(matrix: Any) -> bool:
    """SciPy's own loops trust `indptr`."""
    indptr, lines = matrix.indptr, matrix.shape[matrix.format == "csc"]
    fits = len(indptr) == lines + 1 and indptr[0] == 0 and indptr[-1] <= len(matrix.indices)
    return bool(fits and (indptr[1:] >= indptr[:-1]).all())


def _is_canonical(matrix: Any) -> bool:
    """Whether each line is sorted and has no duplicates. A malformed matrix passes, so that the program raises."""
    if (known := getattr(matrix, "_has_canonical_format", None)) is not None:
        return bool(known)
    return matrix.ndim != 2 or not _has_valid_pointers(matrix) or bool(matrix.has_canonical_format)


PARTS: dict[str, Callable[[Any], Any]] = {
    **{f"sparse{name}": operator.attrgetter(name[1:]) for name in ("_data", "_indices", "_indptr")},
    "sparse_shape": operator.attrgetter("_shape"),
    "sparse_is_canonical": _is_canonical,
}


def _built(name: str, _data: Any, _indices: Any, _indptr: Any, _shape: Any) -> Any:
    """The indices are tested, since even printing a malformed matrix can crash SciPy."""
    kind = getattr(importlib.import_module("scipy.sparse"), name)
    matrix = kind((_data, _indices, _indptr), shape=_shape)
    unsigned, size = matrix.indices.view(f"u{matrix.indices.itemsize}"), matrix.shape[matrix.format == "csr"]
    if not _has_valid_pointers(matrix) or (len(unsigned) and unsigned.max() >= size):
        raise ValueError("the `indices` or the `indptr` of this sparse matrix are not valid for its shape")
    return matrix


BUILDERS: dict[str, Callable[..., Any]] = {
    **{f"scipy.sparse.{name}": functools.partial(_built, name) for name in NAMES},
    "numpy.matrix": lambda _array: np.asarray(_array).view(np.matrix),
}
