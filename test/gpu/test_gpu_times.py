"""Times on the GPU, where they are integers, and records, which have no lowering there."""

import numpy as np
import pytest

import oarlock
from oracle import check


def test_times(gpu):
    def ages(born, now):
        born += np.timedelta64(1, "h")
        return (now - born) / np.timedelta64(1, "D"), born.astype("M8[M]"), born.max(), born[1:]

    born = np.array(["2001-02-03", "NaT", "1960-12-31T23"], "M8[h]")
    check(ages, (born, np.datetime64("2024-05-06")), compiled=oarlock.jit.to_static(ages, device="cuda"))


def test_a_field_is_refused_at_its_line(gpu):
    with pytest.raises(oarlock.CompileError, match=r"test_gpu_times.py:\d+:\d+: error: .* no GPU lowering"):
        oarlock.jit.to_static(lambda p: p["f0"] * 2, device="cuda")(np.ones(3, "f8,i4"))
