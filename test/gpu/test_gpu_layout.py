"""Bit casts on the simulated GPU, and what it refuses of strides and sparse matrices."""

import numpy as np
import pytest
import scipy.sparse

import oarlock
from oracle import check, normal

MATRIX = scipy.sparse.csr_array(np.eye(4))


def on_gpu(function):
    return oarlock.jit.to_static(function, device="cuda", full_graph=True)


def test_bit_casts_run(gpu):
    def bits(x):
        x.view(np.uint64)[::2] ^= 1 << 63
        return (x * 2).view(np.int64) >> 52, x.view(np.uint16)[3::4] + 1, x[1].view(np.int64)

    check(bits, (normal(40),), compiled=on_gpu(bits))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * x.strides[0],
        lambda x: x.view(np.complex128) * 2,
        lambda x: np.lib.stride_tricks.as_strided(x, (2,), (16,)) * 2,
        lambda x: MATRIX @ x,
    ],
)
def test_what_has_no_lowering_is_refused_at_its_line(gpu, function):
    with pytest.raises(oarlock.CompileError, match=r"test_gpu_layout.py:\d+:\d+: error: .* no GPU lowering"):
        on_gpu(function)(normal(4))
