"""Programs on the simulated GPU, against NumPy."""

import re
import threading
import time
import types

import gpu_cases
import numpy as np
import pytest
from gpu_cases import CASES, half, single

import oarlock
from oarlock.cuda.arrays import DeviceArray
from oarlock.cuda.views import View
from oracle import check, normal


def on_gpu(function):
    return oarlock.jit.to_static(function, device="cuda")


def run_case(name):
    function, calls = CASES[name]
    return check(function, *calls, compiled=on_gpu(function))


@pytest.mark.parametrize("name", CASES)
def test_matches_numpy(gpu, name):
    gpu.has_blas = name == "product_for_cublas"
    compiled = run_case(name)
    assert gpu.launches or gpu.has_blas
    assert gpu.calls["cublasGemmStridedBatchedEx"] == 2 * gpu.has_blas
    # Only each program's constants outlive its calls.
    assert gpu.calls["cuMemAllocFromPoolAsync"] - gpu.calls["cuMemFreeAsync"] <= len(compiled._programs)


def test_errors_have_numpys_messages(gpu):
    with pytest.raises(IndexError, match="index 9 is out of bounds for axis 0 with size 4") as raised:
        on_gpu(gpu_cases.errors_in_an_element_loop)(np.array([1, 2, 9, 0]), np.zeros(4))
    assert "visits[at] += 1" in str(raised.traceback[-1].statement)
    with pytest.raises(ValueError, match="2 is on a cycle, after 3 steps"):
        on_gpu(gpu_cases.errors_in_an_element_loop)(np.array([1, 2, 2, 0]), np.zeros(4))


def test_only_the_condition_comes_back_from_a_loop(gpu):
    run_case("conjugate_gradient")
    turns = sum(name.startswith("scalars") for name, _, _ in gpu.launches)
    assert turns > 3 and gpu.copies_out == [8] * (turns + 1) + [37 * 8]


def test_nothing_comes_back_from_a_counted_loop(gpu):
    run_case("carried_scalars")
    assert gpu.copies_out == [301 * 16]


def test_an_element_loop_is_one_launch(gpu):
    run_case("edit_distance")
    assert len(gpu.launches) < 8 and len(gpu.copies_out) < 3


def scattered(x, positions):
    x[positions] = np.arange(len(positions))


def shifted_sums(x, positions):
    for i in range(1, len(x)):
        x[i] += x[i - 1]


def reads_what_it_stored(x, positions):
    total = 0
    for i in range(len(x)):
        x[i] = positions[i]
        total += int(x[i])
    return total


def multiplied_at(x, positions):
    for i in range(len(positions)):
        x[positions[i]] = x[positions[i]] * 2 + 1


@pytest.mark.parametrize(
    ("function", "at_once"),
    [
        (scattered, True),
        (lambda x, positions: x[positions > 300], True),
        (lambda x, positions: np.cumsum(x), True),
        (lambda x, positions: np.add.at(x, positions, 3), True),
        (shifted_sums, False),
        (reads_what_it_stored, False),
        (multiplied_at, False),
    ],
)
def test_iterations_run_at_once_only_where_their_order_does_not_matter(gpu, function, at_once):
    check(function, (gpu_cases.integers(9, 701), gpu_cases.integers(601, 701)), compiled=on_gpu(function))
    assert any(name.startswith("loop") for name, _, _ in gpu.launches) != at_once


def test_a_long_sum_is_shared_among_blocks_and_stays_accurate(gpu):
    x = np.full(300_001, 0.1, np.float32)
    assert on_gpu(lambda x: x.sum())(x) == pytest.approx(x.sum(dtype=np.float64), rel=2e-7)
    assert gpu.launches[0][1] > 16


@pytest.mark.parametrize(("shape", "blocks"), [((33, 65), 2 * 3), ((4, 512), 2)])
def test_a_transposed_operand_is_read_in_tiles_unless_it_is_narrow(gpu, shape, blocks):
    def add(x, y):
        return x + y.T

    check(add, (single(*shape), single(*shape[::-1])), compiled=on_gpu(add))
    assert [grid for _, grid, _ in gpu.launches] == [blocks]


def test_rounding_is_ieee(gpu):
    """The simulator computes as the CPU does, so only the PTX can show that the GPU will too."""
    on_gpu(lambda x, y: np.sqrt(x * y + x) / np.floor(y) + np.exp(x))(single(9), single(9))
    instructions = set(re.findall(r"\b(?:add|sub|mul|fma|div|sqrt|rcp|ex2)\.\S*f32", gpu.loaded[0]))
    assert {"sqrt.rn.f32", "div.rn.f32", "mul.rn.f32", "add.rn.f32"} <= instructions
    assert all(re.fullmatch(r"\w+\.rn\.f32", instruction) for instruction in instructions)


def test_offsets_beyond_32_bits(gpu):
    address = gpu.memory.allocate(size := 5 << 30)
    stride = (size - 100) // 4
    gpu.memory.bytes_at(address, size)[::stride] = 1, 2, 3, 4, 5
    sparse = DeviceArray(View(address, np.dtype(np.uint8), (5,), (stride,), True), None)

    def doubled_in_place(x):
        x *= 2
        return x.sum()

    assert on_gpu(doubled_in_place)(sparse) == 30
    assert gpu.memory.bytes_at(address, size)[::stride].tolist() == [2, 4, 6, 8, 10]
    gpu.memory.free(address)


def _batched():
    return normal(2, 400, 410)[:, :, :405], normal(420, 405).T


@pytest.mark.parametrize(
    ("arguments", "by_cublas"),
    [
        (_batched, True),
        (lambda: (half(512, 513), half(513, 512)), True),
        (lambda: (single(70, 33), single(33, 20)), False),
    ],
)
def test_cublas_takes_large_products(gpu, arguments, by_cublas):
    gpu.has_blas = True
    check(product := gpu_cases.product_in_large_tiles, arguments, compiled=on_gpu(product))
    assert (gpu.calls["cublasGemmStridedBatchedEx"], len(gpu.launches)) == (by_cublas, not by_cublas)


@pytest.mark.parametrize(("has_blas", "step"), [(False, 1), (True, 2)])
def test_tiles_take_what_cublas_cannot(gpu, monkeypatch, has_blas, step):
    monkeypatch.setattr("oarlock_transforms.gpu.blas.LEAST_WORK", 1000)
    gpu.has_blas = has_blas

    def product(a, b):
        return a @ b

    check(product, lambda: (single(31, 43 * step)[:, ::step], single(43, 29)), compiled=on_gpu(product))
    assert gpu.launches and not gpu.calls["cublasGemmStridedBatchedEx"]
    assert gpu.calls["cublasCreate_v2"] == has_blas


def test_an_op_without_a_lowering_is_refused_at_its_line(gpu):
    def solved(a):
        return np.linalg.solve(a, a)

    with pytest.raises(
        oarlock.CompileError, match=r"(?s)test_gpu_programs.py:\d+:\d+: error: .* no GPU lowering.*solve"
    ):
        on_gpu(solved)(np.eye(3))
    with pytest.raises(
        oarlock.CompileError, match=r"(?s)`log` of complex numbers has no GPU lowering.*np.log"
    ):
        on_gpu(lambda z: np.log(z))(np.ones(3, complex))


def test_a_loop_follows_its_flag(gpu):
    state = types.SimpleNamespace(stop=False, steps=0)

    def run(x):
        while not state.stop:
            x = x + 1
            x[0] -= 1
            state.steps += 1
        return x

    def stop_once_it_runs():
        deadline = time.monotonic() + 60
        while not state.steps and time.monotonic() < deadline:
            time.sleep(0.01)
        state.stop = True

    threading.Thread(target=stop_once_it_runs).start()
    assert oarlock.jit.to_static(run, device="cuda")(np.zeros(2)).tolist() == [0, state.steps] != [0, 0]


def test_an_error_leaves_the_changes_to_outside_objects(gpu):
    def step(state, x, order):
        state.calls += 1
        state.doubled = x * 2
        for i in range(len(order)):
            state.total += x[order[i]]

    def arguments(*order):
        return types.SimpleNamespace(calls=0, doubled=None, total=0.0), np.arange(4.0), np.array(order)

    compiled = check(step, arguments(1, 2, 3), arguments(3, 1, 9), arguments(9, 1, 2), compiled=on_gpu(step))
    assert gpu.calls["cuMemAllocFromPoolAsync"] - gpu.calls["cuMemFreeAsync"] <= len(compiled._programs)
