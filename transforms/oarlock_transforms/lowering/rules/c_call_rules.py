"""Lowering of calls to the user's C functions."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.ops import foreign, lowered
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.lowering.lowering import Lowering, rule


@rule(foreign.lend)
def _lend(lowering: Lowering, array: Strided, is_packed: Tensor) -> None:
    """It only informs the analyses."""


@rule(foreign.keep)
def _keep(lowering: Lowering, arrays: Strided | Node) -> None:
    lowering.host.emit(lowered.keep_alive, arrays.memory.buffer if isinstance(arrays, Strided) else arrays)


@rule(foreign.c_call)
def _c_call(lowering: Lowering, *given: Strided | Tensor, returns: np.dtype) -> Node:
    lowering.scheduler.before_writing({x for x in lowering.aliases.values() if x.written})
    words: list[Node | Poly] = []
    for x in given:
        words += [x.memory.buffer, x.offset] if isinstance(x, Strided) else [lowering.scheduler.scalar(x)]
    # As ctypes and cffi do, since the function may wait for another thread.
    lowering.host.emit(lowered.release_gil)
    return lowering.host.emit(lowered.call_address, *words, result=returns)
