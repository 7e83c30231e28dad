"""Views that overlap themselves, and sizes and numbers that overflow, on the simulated GPU."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import oarlock
from oarlock_transforms.target import Target
from oracle import check


def test_a_window_that_overlaps_itself_is_updated_once(gpu):
    def bump(a, v):
        a += v
        a[v == 4] = -1

    def window():
        return sliding_window_view(np.zeros(6), 3, writeable=True), np.arange(12.0).reshape(4, 3)

    check(bump, window, compiled=oarlock.jit.to_static(bump, device="cuda"))


def test_a_size_past_64_bits_raises(gpu):
    def grid(x, n):
        return (np.broadcast_to(x, (n, 1)) + np.broadcast_to(x, n)).sum()

    check(grid, (np.ones(1), 3), (np.ones(1), 2**32), compiled=oarlock.jit.to_static(grid, device="cuda"))


def test_a_complex_product_overflows_to_an_infinity(gpu):
    def sizes(z):
        return (z * z).real, np.stack([z, z]).prod(axis=0).real

    check(sizes, (np.full(3, -1e172 + 6e172j),), compiled=oarlock.jit.to_static(sizes, device="cuda"))


def test_casts_saturate_if_the_hosts_do(gpu, monkeypatch, tmp_path):
    monkeypatch.setattr(Target, "saturates_casts", True)
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    cast = oarlock.jit.to_static(lambda x: (x.astype(np.int32), (x[0] + 1).astype(np.uint32)), device="cuda")
    array, scalar = cast(np.array([1e30, np.nan, -2.5]))
    assert array.tolist() == [2**31 - 1, 0, -2] and scalar == 2**32 - 1


def test_ints_past_64_bits_are_exact(gpu):
    def hashes(x, seed, modulus):
        words, rests, h = np.empty(len(x), np.uint64), np.empty_like(x), seed
        for i in range(len(x)):
            rests[i] = (int(x[i]) * int(x[i]) + 1) % modulus
        for i in range(len(x)):
            words[i] = h = (h ^ int(x[i])) * 0x100000001B3 % 2**64
        return words, rests, h, h * h % modulus

    call = np.arange(-20, 20) * 2**57, 2**64 - 1, 2**61 - 1
    check(hashes, call, compiled=oarlock.jit.to_static(hashes, device="cuda", full_graph=True))
