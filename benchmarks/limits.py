"""What the machine can do at most, and what each program asks of it. It runs in the peers' environment.

The FMA peak comes from a loop of independent multiply-adds in registers, on every core. A memory limit is the
rate at which every core together reads an array of that size again and again.
"""

import ctypes
import os
import time
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

from harness import results
from programs import CASES

ALLOWED = os.sched_getaffinity(0)
CORES = len(ALLOWED)
FEATURES = llvm.get_host_cpu_features()
LANES = 16 if FEATURES.get("avx512f") else 8 if FEATURES.get("avx") else 4
CHAINS = 12
WORD, VECTOR = ir.IntType(64), ir.VectorType(ir.FloatType(), LANES)


def _native_loop(step):
    """`f(address, iterations, mask)`: in each iteration, `step(builder, total, place)` updates each of `CHAINS` totals."""
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [VECTOR.as_pointer(), WORD, WORD]), "loop")
    (data, iterations, mask), (entry, body, end) = (
        function.args,
        (function.append_basic_block() for _ in range(3)),
    )
    builder = ir.IRBuilder(entry)
    starts = [builder.load(builder.gep(data, [WORD(k)]), align=4) for k in range(CHAINS)]
    builder.branch(body)
    builder.position_at_end(body)
    counter, totals = builder.phi(WORD), [builder.phi(VECTOR) for _ in starts]
    row = builder.gep(data, [builder.mul(builder.and_(counter, mask), WORD(CHAINS))])
    after = [step(builder, total, builder.gep(row, [WORD(k)])) for k, total in enumerate(totals)]
    following = builder.add(counter, WORD(1))
    for phi, first, later in zip((counter, *totals), (WORD(0), *starts), (following, *after), strict=True):
        phi.add_incoming(first, entry)
        phi.add_incoming(later, body)
    builder.cbranch(builder.icmp_signed("<", following, iterations), body, end)
    builder.position_at_end(end)
    for k, total in enumerate(after):
        builder.store(total, builder.gep(data, [WORD(k)]), align=4)
    builder.ret_void()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), FEATURES.flatten()
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine)
    loop = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)(engine.get_function_address("loop"))
    loop.engine = engine
    return loop


def _vectors_a_second(loop, rows, iterations, rounds=7):
    """Over all cores, each of which has `rows` rows of its own."""
    arrays = [np.full((rows + 1) * CHAINS * LANES, 0, np.float32) for _ in range(CORES)]

    def on_core(core, array):
        os.sched_setaffinity(0, [core])  # Of this thread alone.
        loop(-(-array.ctypes.data // 64) * 64, iterations, rows - 1)

    def once(pool):
        start = time.perf_counter()
        list(pool.map(on_core, sorted(ALLOWED), arrays))
        return time.perf_counter() - start

    with ThreadPoolExecutor(CORES) as pool:
        return CORES * iterations * CHAINS / min(once(pool) for _ in range(rounds))


def machine_limits():
    def multiply_add(builder, total, place):
        return builder.fadd(builder.fmul(total, total, flags=["contract"]), total, flags=["contract"])

    peak = 2 * LANES * _vectors_a_second(_native_loop(multiply_add), 1, 1 << 23, rounds=100)
    reading = _native_loop(lambda builder, total, place: builder.fadd(total, builder.load(place, align=4)))
    row_bytes = 4 * LANES * CHAINS
    rates = [
        (CORES * row_bytes << power, 4 * LANES * _vectors_a_second(reading, 1 << power, 1 << 20))
        for power in range(4, 20)
    ]
    return {"flops": {"float32": peak, "float64": peak / 2}, "bytes_a_second": rates}


class _Counting(np.ndarray):
    """Adds up NumPy's operations: one for each element of a ufunc, and two for each term of a product."""

    total = 0

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        inputs = [np.asarray(x) if isinstance(x, _Counting) else x for x in inputs]
        if "out" in options:
            options["out"] = tuple(map(np.asarray, options["out"]))
        result = getattr(ufunc, method)(*inputs, **options)
        if ufunc is np.matmul:
            _Counting.total += 2 * result.size * inputs[0].shape[-1]
        else:
            _Counting.total += np.size(inputs[0] if method == "reduce" else result)
        return result.view(_Counting) if isinstance(result, np.ndarray) else result


def demands(case):
    arguments = [x.view(_Counting) if isinstance(x, np.ndarray) else x for x in case.arguments()]
    _Counting.total = 0
    result = case.function(*arguments)
    return {
        "flops": int(_Counting.total),
        "bytes": sum(getattr(x, "nbytes", 0) for x in (*arguments, result)),
    }


def main():
    limits = machine_limits()
    results.update(results.file_of("limits"), limits)
    results.update(
        results.file_of("demands"), {case.name: demands(case) for case in CASES if case.family != "updates"}
    )
    print(f"FMA peak: {limits['flops']['float32'] / 1e9:.0f} GFLOP/s in float32")
    print(*(f"{size >> 10} KiB: {rate / 1e9:.0f} GB/s" for size, rate in limits["bytes_a_second"]), sep="\n")


if __name__ == "__main__":
    main()
