"""cuBLAS's functions, by NumPy."""

import types
from ctypes import c_double, c_float, c_int, c_longlong, c_void_p

import numpy as np

from oarlock.cuda.blas import PARAMETERS
from simulator.memory import require

HANDLE = 0xB1A5
DATA_TYPES = {0: np.float32, 1: np.float64, 2: np.float16}
SCALE_TYPES = {68: c_float, 70: c_double}
COMBINATIONS = {(68, 0, 0), (70, 1, 1), (68, 2, 2), (68, 2, 0)}
"""Of the compute type, the operands' type and the result's."""

_MATRIX = (c_void_p, c_int, c_int, c_longlong)
GEMM = (c_void_p, *[c_int] * 5, c_void_p, *_MATRIX, *_MATRIX, c_void_p, *_MATRIX, *[c_int] * 3)


def library(simulator):
    def cublasCreate_v2(result):
        c_void_p.from_address(result).value = HANDLE

    def cublasSetMathMode(handle, mode):
        require((handle, mode) == (HANDLE, 16), "the mode must keep the full precision")

    def cublasGemmStridedBatchedEx(handle, a_transposed, b_transposed, m, n, k, alpha, *rest):
        a, b, beta, c, (count, compute, algorithm) = rest[:4], rest[4:8], rest[8], rest[9:13], rest[13:]
        require(handle == HANDLE and algorithm == -1, "a wrong handle or algorithm")
        require(a[1] == b[1] and (compute, a[1], c[1]) in COMBINATIONS, "types that do not go together")
        require([SCALE_TYPES[compute].from_address(x).value for x in (alpha, beta)] == [1, 0], "wrong scales")

        def matrices(address, type_, leading, step, rows, columns, transposed):
            require(transposed in (0, 1), "a wrong operation")
            rows, columns = (columns, rows) if transposed else (rows, columns)
            require(leading >= max(rows, 1), "a leading dimension is less than the rows")
            size = np.dtype(DATA_TYPES[type_]).itemsize
            data = simulator.memory.bytes_at(
                address, size * ((count - 1) * step + (columns - 1) * leading + rows)
            )
            found = np.ndarray(
                (count, rows, columns), DATA_TYPES[type_], data, 0, (step * size, size, leading * size)
            )
            return found.mT if transposed else found

        left, right, result = (
            matrices(*a, m, k, a_transposed),
            matrices(*b, k, n, b_transposed),
            matrices(*c, m, n, 0),
        )
        simulator.enqueue(1, lambda: np.copyto(result, np.matmul(left, right, dtype=SCALE_TYPES[compute])))

    parameters = PARAMETERS | {"cublasGemmStridedBatchedEx": GEMM}
    functions = (cublasCreate_v2, cublasSetMathMode, cublasGemmStridedBatchedEx)
    return types.SimpleNamespace(
        **{f.__name__: simulator.callback(f, parameters[f.__name__]) for f in functions}
    )
