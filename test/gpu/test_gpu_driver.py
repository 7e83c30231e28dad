"""Oarlock's use of the driver, against NVIDIA's header, and what it says when the GPU cannot be used."""

import concurrent.futures
import ctypes
import gc
import os
import re
import sys

import gpu_cases
import numpy as np
import pytest
from mlir import ir
from nvidia_tools import driver_header
from simulator import api, blas

import oarlock
from oarlock.cuda import driver
from oarlock.cuda.blas import library_and_handle
from oarlock.cuda.device import the_device
from oarlock.jit import backend
from oarlock.runtime.signatures import Layout
from oarlock_dialect.regions import walk
from oarlock_dialect.registration import mlir_session
from oarlock_transforms.gpu import to_ptx

C_TYPES = {
    "int": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "unsigned long long": ctypes.c_uint64,
    "unsigned short": ctypes.c_ushort,
    "unsigned char": ctypes.c_ubyte,
}


def c_type(spelled):
    """Follow the header's typedefs. Of two, the first is the one for 64-bit systems."""
    spelled = spelled.removeprefix("const ").strip()
    if "*" in spelled:
        return ctypes.c_void_p
    if spelled in C_TYPES:
        return C_TYPES[spelled]
    if found := re.search(rf"typedef (enum|struct) \w+\s*\{{([^}}]*)\}}\s*{spelled};", driver_header()):
        return ctypes.c_int if found[1] == "enum" else structure(found[2])
    return c_type(re.search(rf"typedef ([\w *]+?)\s*\b{spelled};", driver_header())[1])


def structure(body):
    members = re.findall(r"([\w ]+?[ *]+)(\w+)(?:\[(\d+)\])?;", body)
    fields = [(name, c_type(kind) * int(count) if count else c_type(kind)) for kind, name, count in members]
    return type("Structure", (ctypes.Structure,), {"_fields_": fields})


def declared_parameters(symbol):
    name = symbol.removesuffix("_v2")
    # The header renames some functions. Calling one by its old name would get the old, 32-bit behaviour.
    assert {symbol} == set(
        re.findall(rf"#define {name}\s+(?:__CUDA_API_\w+\()?(\w+)", driver_header()) or [name]
    )
    parameters = re.search(rf"CUresult CUDAAPI {name}\(([^)]*)\);", driver_header())[1]
    return [c_type(re.sub(r"\w+$", "", x.strip())) for x in parameters.split(",") if x != "void"]


@pytest.mark.parametrize("symbol", driver.PARAMETERS)
def test_signatures_are_the_headers(symbol):
    ours = [ctypes.c_void_p if x is ctypes.c_char_p else x for x in driver.PARAMETERS[symbol]]
    assert ours == declared_parameters(symbol)


def test_the_host_codes_signatures_are_the_headers():
    specs = [oarlock.static.InputSpec([None, None])] * 2
    signature = oarlock.jit.to_static(lambda a, b: (a @ b).sum(), specs).signature_for_spec()
    with mlir_session():
        text = str(backend.lowered(signature, Layout(timed=True), backend.target_named("host"), "cuda")[0])
    declared = dict(re.findall(r"llvm.func @(cu[A-Zb]\w+)\((.*?)\) -> i32", text))
    assert len(declared) == 6
    for symbol, types in declared.items():
        wanted = blas.GEMM if symbol.startswith("cublas") else declared_parameters(symbol)
        assert types.split(", ") == [f"i{8 * ctypes.sizeof(x)}" for x in wanted], symbol


def test_constants_are_the_headers():
    ours = {name: value for name, value in vars(driver).items() if name.startswith("CU")}
    ours |= {f"CUDA_ERROR_{name}": getattr(api, name) for name in ("INVALID_VALUE", "ILLEGAL_ADDRESS")}
    theirs = {
        "CU_STREAM_LEGACY": int(re.search(r"CU_STREAM_LEGACY +\(\(CUstream\)(\w+)", driver_header())[1], 0)
    }
    for members in re.findall(r"typedef enum \w+\s*\{([^}]*)\}", driver_header()):
        value = -1
        for name, given in re.findall(r"(\w+)\s*(?:=\s*([^,]+))?(?:,|\s*$)", members):
            theirs[name] = value = (
                int(given, 0) if re.fullmatch(r"(0x\w+|\d+)(?<!u)\s*", given) else value + 1
            )
    assert ours.items() <= theirs.items() and len(ours) > 10


def test_the_pools_properties_are_the_headers():
    theirs, ours = c_type("CUmemPoolProps"), driver.PoolProperties
    assert ctypes.sizeof(theirs) == ctypes.sizeof(ours)
    assert [name for name, _ in dict(theirs._fields_)["location"]._fields_] == ["type", "id"]
    assert (theirs.allocType.offset, theirs.handleTypes.offset, theirs.location.offset) == (
        ours.allocation_type.offset,
        ours.handle_types.offset,
        ours.location_type.offset,
    )


def scaled_sum():
    return oarlock.jit.to_static(gpu_cases.scaled_sum, device="cuda")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda gpu, patch: patch.setattr(driver, "open_library", lambda _: ctypes.CDLL("absent.so")),
            "not installed",
        ),
        (lambda gpu, _: setattr(gpu, "devices", 0), "the driver finds none"),
        (lambda gpu, _: setattr(gpu, "version", 11000), "supports CUDA 11.0, and 11.2 is needed"),
        (
            lambda gpu, _: gpu.attributes.update({api.MAJOR: 7, api.MINOR: 5}),
            "capability 7.5, and 8.0 is needed",
        ),
        (lambda gpu, _: gpu.attributes.update({api.HAS_POOLS: 0}), "no memory pools"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_a_clear_error(gpu, monkeypatch, spoil, message):
    spoil(gpu, monkeypatch)
    for attempt in (lambda: scaled_sum()(2.0, np.ones(3), np.ones(3)), oarlock.ones([3]).cuda):
        with pytest.raises(oarlock.DeviceError, match=message):
            attempt()


def test_memory_is_pooled_and_running_out_is_a_memory_error(gpu):
    def hoard(x, count):
        return [x + k for k in range(count)][-1]

    compiled, x = oarlock.jit.to_static(hoard, device="cuda"), np.ones(1000)
    compiled(x, 2), compiled(x, 3), gc.collect()
    held = dict(gpu.allocations)
    gpu.capacity = sum(held.values()) + 10 * x.nbytes
    for arguments in [(x, 20), (np.ones(20_000), 1)]:
        with pytest.raises(MemoryError, match="the GPU has no memory left"):
            compiled(*arguments)
    gc.collect()
    assert gpu.allocations == held and gpu.release_threshold == 2**64 - 1
    assert compiled(x, 5)[0] == 5


def test_a_loop_frees_as_it_goes(gpu):
    def window(x, turns):
        kept = []
        for _ in range(turns):
            kept.append(x := x + 1)
            if len(kept) > 2:
                kept.pop(0)
        return kept[0]

    gpu.capacity = sum(gpu.allocations.values()) + 6 * 8000
    assert oarlock.jit.to_static(window, device="cuda")(np.zeros(1000), 40)[0] == 39


def test_dropping_a_function_unloads_its_module(gpu):
    gc.collect()
    before = dict(gpu.modules), dict(gpu.allocations)
    scaled_sum()(2.0, np.ones(3), np.ones(3))
    gc.collect()
    assert (gpu.modules, gpu.allocations) == before


def test_each_thread_makes_the_context_current(gpu):
    compiled, x = scaled_sum(), np.arange(700.0)
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda a: compiled(float(a), x, x), range(12)))
    np.testing.assert_array_equal(results, np.arange(1, 13)[:, None] * x)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_told_why_it_has_no_gpu(gpu):
    tensor = oarlock.ones([3]).cuda()
    if (child := os.fork()) == 0:
        try:
            tensor.numpy()
        except oarlock.DeviceError as error:
            os._exit(7 * ("forked" in str(error)))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_a_profile_waits_for_each_kernel(gpu):
    profile = scaled_sum().profile(2.0, np.ones(3), np.ones(3))
    assert profile.result.tolist() == [3, 3, 3] and [kernel.runs for kernel in profile.kernels] == [1]
    assert gpu.calls["cuStreamSynchronize"] == 2


def test_cublas_comes_from_the_wheel_that_other_libraries_will_ask_for(gpu, monkeypatch, tmp_path):
    (wheel := tmp_path / "nvidia/cublas/lib/libcublas.so.12").parent.mkdir(parents=True)
    wheel.touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "nvidia", raising=False)
    opened = []
    with the_device() as device:
        monkeypatch.setattr(driver, "open_library", lambda name: opened.append(name) or gpu.blas)
        assert library_and_handle(device)[1] == blas.HANDLE
    assert opened == [str(wheel)]


def test_ptx_without_libdevice_is_refused(monkeypatch, tmp_path):
    run_upstream = to_ptx.run_upstream

    def without_libdevice(module, passes):
        """Under other names, its functions stay undefined, as they do where MLIR has none of them."""
        for operation in walk(module.operation) if "to-binary" in passes else ():
            for key, kind in (("sym_name", ir.StringAttr), ("callee", ir.FlatSymbolRefAttr)):
                if key in operation.attributes and operation.attributes[key].value.startswith("__nv_"):
                    operation.attributes[key] = kind.get(f"{operation.attributes[key].value}_absent")
        run_upstream(module, passes)

    monkeypatch.setattr(to_ptx, "run_upstream", without_libdevice)
    spec = [oarlock.static.InputSpec([None])]
    with pytest.raises(oarlock.CompileError, match=r"needs `__nv_\w+` from NVIDIA's libdevice"):
        oarlock.jit.export(lambda x: np.sin(x), tmp_path / "f", spec, device="cuda")
    assert not list(tmp_path.iterdir())
    assert oarlock.jit.export(lambda x: x + 1, tmp_path / "f", spec, device="cuda").exists()
