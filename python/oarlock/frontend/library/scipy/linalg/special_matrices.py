"""Matrices that are built from vectors or from blocks."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import conjugated
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.model.table import implements


def _vector(given: Any) -> Any:
    if np.ndim(given) > 1:
        refuse(
            "`scipy.linalg` does not support a stack of vectors here", "flatten it, or loop over the stack"
        )
    return np.atleast_1d(given)


@implements("scipy.linalg.toeplitz")
def _toeplitz(c: Any, r: Any = None) -> Any:
    column = _vector(c)
    row = conjugated(column) if r is None else _vector(r)
    # The spare elements give even an empty matrix a window.
    line = np.concatenate((column[::-1], row[1:], np.zeros(2, np.result_type(column, row))))
    return np.lib.stride_tricks.sliding_window_view(line, len(row))[: len(column)][::-1].copy()


@implements("scipy.linalg.circulant")
def _circulant(c: Any) -> Any:
    column = _vector(c)
    return _toeplitz(column, np.roll(column[::-1], 1))


@implements("scipy.linalg.block_diag")
def _block_diag(*arrs: Any) -> Any:
    blocks = [np.atleast_2d(x) for x in arrs] if arrs else [np.zeros((1, 0))]
    if any(x.ndim > 2 for x in blocks):
        refuse("`scipy.linalg.block_diag` does not support stacks of matrices", "loop over the stack")
    whole = np.zeros(
        (sum([len(x) for x in blocks]), sum([x.shape[1] for x in blocks])), np.result_type(*blocks)
    )
    row = column = 0
    for block in blocks:
        whole[row : row + len(block), column : column + block.shape[1]] = block
        row, column = row + len(block), column + block.shape[1]
    return whole
