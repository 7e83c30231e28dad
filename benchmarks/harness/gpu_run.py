"""Runs the tests and then the benchmark that `gpu_export.py` has put in this folder."""

import argparse
import contextlib
import importlib
import json
import sys
import traceback
from pathlib import Path
from unittest import mock

import gpu_cases
import numpy as np

import oarlock
from harness.timing import best_seconds, readable
from oarlock.cuda import blas
from oarlock.cuda.device import Allocation, the_device
from oracle import check
from peers.on_gpu import PEERS
from programs import gpu as gpu_programs

FOLDER = Path(__file__).parent
CONTENTS = json.loads((FOLDER / "contents.json").read_text())
YARDSTICKS = {"fused": "copy bandwidth", "loops": "the fastest peer", "dense": "cuBLAS"}


def loaded(name):
    return oarlock.jit.load_exported(FOLDER / "exported" / name)


@contextlib.contextmanager
def without_cublas():
    """For the programs that are first called inside."""
    with mock.patch.object(blas, "library_and_handle", lambda device: (None, 0)):
        yield


def check_case(name):
    function, calls = gpu_cases.CASES[name]
    check(function, *calls, compiled=loaded(f"tests/{name}"))
    if "cublas" in name:
        with without_cublas():
            check(function, *calls, compiled=loaded(f"tests/{name}"))


def check_dlpack(library):
    """On a stream that waits for no other, so that only the protocol orders the work."""
    stream = library.cuda.Stream() if library.__name__ == "torch" else library.cuda.Stream(non_blocking=True)
    with library.cuda.stream(stream) if library.__name__ == "torch" else stream:
        x = library.from_dlpack(oarlock.to_tensor(np.zeros(1 << 24, np.float32), place="cuda"))
        for _ in range(100):
            x += 1
        result = library.from_dlpack(loaded("tests/scaled_sum")(2.0, x, x))
        assert float(result.min()) == float(result.max()) == 300


def run_tests():
    tests = {name: (check_case, name) for name in gpu_cases.CASES if f"tests/{name}" in CONTENTS["names"]}
    for name in ("torch", "cupy") if "scaled_sum" in tests else ():
        try:
            tests[f"DLPack with {name}"] = check_dlpack, importlib.import_module(name)
        except ImportError:
            print(f"skipped DLPack with {name}, which is not installed")
    failures = 0
    for name, (test, subject) in tests.items():
        try:
            test(subject)
        except Exception:
            failures += 1
            print(f"FAILED {name}\n{traceback.format_exc()}")
    print(f"{len(tests) - failures} tests passed, {failures} failed")
    return failures


def copy_bandwidth(size):
    """In bytes read and written each second."""
    with the_device() as device:
        source, target = Allocation(device, size), Allocation(device, size)

        def copy():
            device.driver.call("cuMemcpyDtoD_v2", target.address, source.address, size)
            device.finish()

        return 2 * size / best_seconds(copy)


def on_host(result):
    for method in ("cpu", "get", "numpy"):
        result = getattr(result, method, lambda result=result: result)()
    return np.asarray(result)


def checked_seconds(function, arguments, expected, dtype):
    tolerance = (1e-2 if dtype == "float16" else 2e-3) * np.abs(expected).max()
    np.testing.assert_allclose(on_host(function(*arguments)), expected, rtol=0, atol=tolerance)
    return best_seconds(function, *arguments)


def measure(case):
    """The seconds that each engine takes, with its arrays on the GPU, and the bytes that the case must move."""
    arguments = case.arguments()
    # NumPy takes minutes over a large float16 product.
    exact = [x.astype(np.float32) if getattr(x, "dtype", None) == np.float16 else x for x in arguments]
    expected = case.function(*exact)
    tensors = [oarlock.to_tensor(x, place="cuda") if isinstance(x, np.ndarray) else x for x in arguments]
    seconds = {"Oarlock": checked_seconds(loaded(case.name), tensors, expected, case.dtype)}
    if case.family == "dense":
        with without_cublas():
            seconds["Own tiles"] = checked_seconds(loaded(case.name), tensors, expected, case.dtype)
    for name, prepare in PEERS.items():
        try:
            seconds[name] = checked_seconds(*prepare(case, arguments), expected, case.dtype)
        except ImportError:
            pass
        except Exception as error:
            print(f"{name} failed on {case.name}: {error!r:.200}", file=sys.stderr)
    elements = np.size(expected) + sum(x.size for x in arguments if isinstance(x, np.ndarray))
    return seconds, elements * np.dtype(case.dtype).itemsize


def run_benchmark():
    bandwidth, engines = (
        copy_bandwidth(1 << (12 if CONTENTS["small"] else 29)),
        ["Oarlock", "Own tiles", *PEERS],
    )
    print(f"\nCopy bandwidth: {bandwidth / 1e9:.4g} GB/s\n")
    print(f"| Case | {' | '.join(engines)} | Ratio | To |\n{'| --- ' * (len(engines) + 3)}|")
    for case in gpu_programs.cases(CONTENTS["small"]):
        if case.name in CONTENTS["names"]:
            (seconds, moved), yardstick = measure(case), YARDSTICKS[case.family]
            # The peers' products are cuBLAS's.
            best_peer = min((seconds[name] for name in PEERS if name in seconds), default=None)
            reference = moved / bandwidth if case.family == "fused" else best_peer
            times = " | ".join(readable(seconds[name]) if name in seconds else "-" for name in engines)
            ratio = f"{reference / seconds['Oarlock']:.2f}x" if reference else "-"
            print(f"| {case.program}, {case.dtype} | {times} | {ratio} | {yardstick} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-benchmark", action="store_true")
    options = parser.parse_args()
    try:
        with the_device() as device:
            print(f"{device.name}, {'with' if blas.library_and_handle(device)[1] else 'without'} cuBLAS")
    except oarlock.DeviceError as error:
        sys.exit(f"error: {error}")
    if run_tests():
        sys.exit(1)
    if not options.no_benchmark:
        run_benchmark()


if __name__ == "__main__":
    main()
