"""What a generated program runs on. Vectors of other widths, and the GPU, take other paths through the compiler."""

import contextlib
import functools
import sys
from dataclasses import astuple, replace
from pathlib import Path

import pytest

from oarlock.jit import backend
from oarlock_transforms.target import NAMED_TARGETS, Target, host_target

sys.path.append(str(Path(__file__).parents[1] / "gpu"))


class _LikeNeon(Target):
    """NEON's widths and tiles, in instructions that an x86 processor has."""

    vector_bytes, vector_registers = 16, 32


TARGETS = {"avx2": NAMED_TARGETS["avx2"], "neon": _LikeNeon(*astuple(NAMED_TARGETS["avx2"]))}


@functools.cache
def _simulator():
    from simulator import Simulator

    return Simulator()


@contextlib.contextmanager
def running_on(machine):
    """Gives the device to compile for. The host stands in for a machine that it cannot imitate."""
    with pytest.MonkeyPatch.context() as patch:
        if machine == "gpu" and sys.platform == "linux":
            from simulator import record_device_code

            (gpu := _simulator().install(patch)).reset()
            record_device_code(patch)
            yield "cuda"
            assert not gpu.violations, gpu.violations
            return
        if machine in TARGETS and "+avx2" in host_target().features.split(","):
            patch.setattr(
                backend, "host_target", lambda: replace(TARGETS[machine], triple=host_target().triple)
            )
        yield "cpu"
