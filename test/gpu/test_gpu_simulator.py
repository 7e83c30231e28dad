"""The simulator notices what would go wrong on a GPU, so the other tests mean something."""

import ctypes
import gc
import re
import signal
import weakref

import numpy as np
import pytest
from gpu_cases import half, single

import oarlock
import processes
from oarlock.cuda.device import Allocation, the_device

BARRIER = "  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n"


def fault_of(gpu, edit, function, *args):
    gpu.edit_ir = edit
    with pytest.raises(oarlock.DeviceError, match="CUDA_ERROR_ILLEGAL_ADDRESS"):
        oarlock.jit.to_static(function, device="cuda")(*args)
    (fault,) = gpu.violations
    gpu.violations.clear()
    return fault


def centred_twice(x):
    return (x - x.max(axis=1, keepdims=True)) / x.sum(axis=1, keepdims=True)


def product(a, b):
    return a @ b


def doubled(x):
    return x * 2


@pytest.mark.parametrize(
    ("function", "arguments", "barrier"),
    [
        *((centred_twice, (single(3, 4099),), barrier) for barrier in range(3)),
        *((product, (half(131, 70), half(70, 9)), barrier) for barrier in range(4)),
    ],
)
def test_removing_a_barrier_is_caught(gpu, function, arguments, barrier):
    def edit(text):
        parts = text.split(BARRIER)
        assert len(parts) == 5
        return BARRIER.join(parts[: barrier + 1]) + BARRIER.join(parts[barrier + 1 :])

    assert "shared memory" in fault_of(gpu, edit, function, *arguments)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (r"icmp slt (i64 %\d+), 251", r"icmp slt \1, 256", "outside any allocation"),
        (r"(and i64 %\d+), 15", r"\1, 3", "misaligned"),
        (r"getelementptr float, ptr %\d+", "getelementptr float, ptr null", "host memory"),
    ],
)
def test_wrong_accesses_are_caught(gpu, old, new, expected):
    x = oarlock.to_tensor(single(1005), place="cuda")[1:]
    assert expected in fault_of(gpu, lambda text: re.sub(old, new, text), doubled, x)


@pytest.mark.parametrize(("threads", "expected"), [(5, "lanes of a warp"), (64, "warps of a block")])
def test_a_divergent_barrier_is_caught(gpu, threads, expected):
    def edit(text):
        branch = rf"\1\n%few = icmp ult i32 \2, {threads}\nbr i1 %few, label %wait, label %on\nwait:\n{BARRIER}br label %on\non:"
        return re.sub(r"((%\d+) = call .*sreg.tid.x\(\))", branch, text)

    assert expected in fault_of(gpu, edit, doubled, single(1004))


def test_the_rules_of_the_driver_are_kept(gpu):
    device, word = the_device(), ctypes.c_int64()
    with device:
        memory = Allocation(device, 8)
        for name, *arguments in [
            ("cuMemcpyDtoH_v2", ctypes.byref(word), memory.address + 4, 8),
            ("cuMemcpyHtoD_v2", ctypes.addressof(word), ctypes.byref(word), 8),
            ("cuMemFreeAsync", memory.address + 4, 1),
        ]:
            assert device.driver.status(name, *arguments)
    assert device.driver.status("cuStreamSynchronize", 1)
    rules = ["passes the end", "not in device memory", "live allocation", "no context"]
    assert all(rule in said for rule, said in zip(rules, gpu.violations, strict=True))
    gpu.violations.clear()


def test_the_host_cannot_touch_device_memory(gpu, tmp_path):
    address = oarlock.to_tensor(np.ones(3), place="cuda")._array.memory.address
    reader = processes.start(f"import ctypes; ctypes.c_int8.from_address({address}).value", tmp_path)
    reader.communicate(timeout=60)
    assert reader.returncode == -signal.SIGSEGV


def test_a_collection_does_not_reorder_queued_work(gpu):
    done = []

    def first():
        def cycle():
            pass

        cycle.itself = cycle
        weakref.finalize(cycle, gpu.drain)  # As a dropped function's module does when it is unloaded.
        del cycle
        _ = [[] for _ in range(10 * gc.get_threshold()[0])]  # Enough to start a collection.
        done.append("first")

    gpu.queue.extend([first, lambda: done.append("second")])
    gpu.drain()
    assert done == ["first", "second"]
