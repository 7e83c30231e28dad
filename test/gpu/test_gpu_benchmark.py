"""The benchmark's kernels, and the folder that takes it and the tests to a GPU machine."""

import json
import re
from pathlib import Path

from nvidia_tools import CHIPS, assemble

import processes

HERE = Path(__file__).parent
BENCHMARKS = HERE.parents[1] / "benchmarks"


def test_the_benchmarks_kernels_do_not_spill():
    script = """
        import json
        from gpu_export import gpu_programs, traced
        from oarlock.jit import backend
        from oarlock.runtime.signatures import Layout

        for case in gpu_programs.cases():
            (signature,) = traced(case.function, [gpu_programs.blank_arguments(case)]).signatures
            with backend.mlir_session():
                interface = backend.lowered(signature, Layout(), backend.host_target(), "cuda")[1]
            print(json.dumps([case.name, len(interface["entries"]), interface["ptx"]]))
    """
    cases = list(map(json.loads, processes.run(script, BENCHMARKS).splitlines()))
    assert len(cases) > 10
    for name, kernels, ptx in cases:
        spills = re.findall(r"(\d+) bytes spill stores, (\d+) bytes spill loads", assemble(ptx))
        assert len(spills) >= kernels * len(CHIPS) > 0 and {*spills} == {("0", "0")}, name


def test_the_exported_folder_runs_with_only_numpy_and_llvmlite(gpu, tmp_path):
    """The `gpu` fixture has put the simulator's machine code beside the cache."""
    exporter = f"""
        import platform, sys, types, gpu_export, simulator
        simulator.record_device_code(types.SimpleNamespace(setattr=setattr))
        words = ["-kelements_and_slices", "-kswish", "-kdense/product/gpu/float32"]
        target = "avx2" if platform.machine() == "x86_64" else "neon"
        sys.argv[1:] = [{str(tmp_path / "for gpu")!r}, "--small", "--target", target, *words]
        gpu_export.main()
    """
    assert 0 < float(re.search(r"([\d.]+) MB", processes.run(exporter, BENCHMARKS))[1]) < 40
    runner = f"""
        import runpy, sys, types
        sys.path[:0] = ["for gpu", {str(HERE)!r}]
        absent = "mlir oarlock_dialect oarlock_transforms gast scipy safetensors cloudpickle torch jax cupy"
        sys.modules |= dict.fromkeys(absent.split())
        import oarlock, simulator
        from harness import timing
        assert "for gpu" in oarlock.__file__
        timing.best_seconds.__kwdefaults__["seconds"] = 0.01
        gpu = simulator.Simulator().install(types.SimpleNamespace(setattr=setattr))
        runpy.run_path("for gpu", run_name="__main__")
        assert not gpu.violations
    """
    printed = processes.run(runner, tmp_path)
    assert "simulated GPU, without cuBLAS\n1 tests passed, 0 failed" in printed
    assert re.search(
        r"\| swish, float32 \| [\d.]+ [mu]?s \| - \| - \| - \| - \| [\d.]+x \| copy bandwidth", printed
    )
    assert re.search(r"\| product, float32( \| [\d.]+ [mu]?s){2}", printed)
