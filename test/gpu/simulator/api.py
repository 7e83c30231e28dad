"""The driver's functions. Work is queued, and is done only when something must wait for it."""

import collections
import ctypes
import functools
import gc
import hashlib
import itertools
import re
import threading
import traceback
import types
from ctypes import c_char_p, c_int, c_uint64, c_void_p

import numpy as np

from oarlock.cuda import device, driver
from oarlock.runtime.linking import cache
from simulator import blas, kernels
from simulator.layout import DEVICE, FAULTS
from simulator.memory import Memory, Violation, require

INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, ILLEGAL_ADDRESS = 1, 2, 100, 700
ERRORS = {
    INVALID_VALUE: (b"CUDA_ERROR_INVALID_VALUE", b"invalid argument"),
    ILLEGAL_ADDRESS: (b"CUDA_ERROR_ILLEGAL_ADDRESS", b"an illegal memory access was encountered"),
}
MAJOR, MINOR, HAS_POOLS = 75, 76, 115
CONTEXT, POOL = 0xC0, 0xB0
BEFORE_INIT = {"cuInit", "cuDriverGetVersion", "cuGetErrorName", "cuGetErrorString"}
WITHOUT_CONTEXT = BEFORE_INIT | {
    "cuDeviceGet",
    "cuDeviceGetName",
    "cuDeviceGetAttribute",
    "cuDevicePrimaryCtxRetain",
    "cuCtxPushCurrent_v2",
}
MAX_GRID, MAX_THREADS, MAX_PARAMETER_BYTES, MAX_SHARED_BYTES = (2**31 - 1, 65535, 65535), 1024, 4096, 48 << 10


def _ir_path(ptx):
    return cache.folder() / f"{hashlib.sha256(ptx.encode()).hexdigest()}.ll"


def record_device_code(patch):
    """Have the compiler leave the IR of each PTX module beside its cache, where the simulator finds it."""
    from mlir.dialects.llvm import translate_module_to_llvmir

    from oarlock_transforms.gpu import interface, to_ptx

    def take_ptx(module):
        (holder,) = (x.operation for x in module.body.operations if x.operation.name == "gpu.module")
        text, ptx = translate_module_to_llvmir(holder), to_ptx.take_ptx(module)
        cache.folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        _ir_path(ptx).write_text(text)
        return ptx

    patch.setattr(interface, "take_ptx", take_ptx)


def _put(address, type_, value):
    type_.from_address(address).value = value


class Simulator:
    """There can be one in a process. A broken rule fails the call that broke it, and is kept in `violations`."""

    def __init__(self):
        self.allocations, self.modules, self.functions, self.queue = {}, {}, {}, collections.deque()
        self.is_ready = self.is_retained = False
        self.memory, self._handles = Memory(), itertools.count(0x1000, 16)
        self._threads, self._lock = threading.local(), threading.RLock()
        functions = {
            name: self.callback(getattr(self, name), given) for name, given in driver.PARAMETERS.items()
        }
        self._free = functions["cuMemFreeAsync"]
        self.memory.set_up(ctypes.cast(self._free, c_void_p).value)
        self.library = types.SimpleNamespace(
            **functions | {"cuMemFreeAsync": self.memory.machine["oar_free"]}
        )
        self.blas = blas.library(self)
        self.reset()

    def reset(self):
        """A healthy GPU without cuBLAS, and empty records. Tests change these."""
        self.version, self.devices, self.capacity, self.has_blas = 12090, 1, 1 << 35, False
        self.attributes = {MAJOR: 8, MINOR: 0, HAS_POOLS: 1}
        self.edit_ir, self.is_broken = str, False
        self.violations, self.copies_out, self.launches, self.loaded = [], [], [], []
        self.calls = collections.Counter()

    def install(self, patch):
        def open_library(name):
            if name == driver.LIBRARY or (self.has_blas and "libcublas" in name):
                return self.library if name == driver.LIBRARY else self.blas
            raise OSError(f"{name}: cannot open shared object file")

        patch.setattr(driver, "open_library", open_library)
        patch.setattr(device, "_opened", None)
        return self

    @property
    def contexts(self):
        return vars(self._threads).setdefault("stack", [])

    def callback(self, function, parameters):
        def checked(*arguments):
            name = function.__name__
            with self._lock:
                self.calls[name] += 1
                try:
                    require(self.is_ready or name in BEFORE_INIT, "cuInit must come first")
                    require(self.contexts or name in WITHOUT_CONTEXT, "no context is current in this thread")
                    return function(*(x or 0 for x in arguments)) or 0
                except Violation as violation:
                    self.violations.append(f"{name}: {violation}")
                except Exception:
                    self.violations.append(traceback.format_exc())
                return INVALID_VALUE

        return ctypes.CFUNCTYPE(c_int, *parameters)(checked)

    def enqueue(self, stream, work):
        require(stream == 1, "only the legacy default stream exists")
        self.queue.append(work)

    def drain(self):
        # A finalizer that called the driver from here would run later work ahead of this.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            while self.queue:
                self.queue.popleft()()
        finally:
            if was_collecting:
                gc.enable()
        return ILLEGAL_ADDRESS if self.is_broken else 0

    def cuInit(self, flags):
        require(flags == 0, "the flags must be 0")
        self.is_ready |= self.devices > 0
        return 0 if self.devices else NO_DEVICE

    def cuDriverGetVersion(self, result):
        _put(result, c_int, self.version)

    def cuGetErrorName(self, status, result):
        _put(result, c_char_p, ERRORS[status][0])

    def cuGetErrorString(self, status, result):
        _put(result, c_char_p, ERRORS[status][1])

    def cuDeviceGet(self, result, ordinal):
        require(0 <= ordinal < self.devices, "there is no such device")
        _put(result, c_int, ordinal)

    def cuDeviceGetName(self, result, size, handle):
        _put(result, ctypes.c_char * size, b"simulated GPU")

    def cuDeviceGetAttribute(self, result, attribute, handle):
        _put(result, c_int, self.attributes[attribute])

    def cuDevicePrimaryCtxRetain(self, result, handle):
        self.is_retained = True
        _put(result, c_void_p, CONTEXT)

    def cuCtxPushCurrent_v2(self, context):
        require(context == CONTEXT and self.is_retained, "the context must have been retained")
        self.contexts.append(context)

    def cuCtxPopCurrent_v2(self, result):
        _put(result, c_void_p, self.contexts.pop())

    def cuCtxSynchronize(self):
        return self.drain()

    def cuStreamSynchronize(self, stream):
        self.enqueue(stream, lambda: None)
        return self.drain()

    def cuMemPoolCreate(self, result, properties):
        kind, handles, location, *rest = (c_int * 22).from_address(properties)
        require(
            (kind, handles, location) == (1, 0, 1) and not any(rest), "the pool must be pinned, on device 0"
        )
        _put(result, c_void_p, POOL)

    def cuMemPoolSetAttribute(self, pool, attribute, value):
        require((pool, attribute) == (POOL, 4), "only the release threshold is simulated")
        self.release_threshold = c_uint64.from_address(value).value

    def cuMemAllocFromPoolAsync(self, result, size, pool, stream):
        require(pool == POOL and size > 0, "it needs a pool and a size")
        if sum(self.allocations.values()) + size > self.capacity:
            return OUT_OF_MEMORY
        self.enqueue(stream, lambda: None)
        self.allocations[address := self.memory.allocate(size)] = size
        _put(result, c_uint64, address)

    def cuMemFreeAsync(self, address, stream):
        require(self.allocations.pop(address, None), "the address is not that of a live allocation")
        self.enqueue(stream, lambda: self.memory.free(address))

    def _copy(self, host, address, size):
        require(0 < host < DEVICE, "the host's side of a copy must be host memory")
        return self.drain(), self.memory.bytes_at(address, size).ctypes.data

    def cuMemcpyHtoD_v2(self, address, source, size):
        status, target = self._copy(source, address, size)
        ctypes.memmove(target, source, size)
        return status

    def cuMemcpyDtoH_v2(self, target, address, size):
        status, source = self._copy(target, address, size)
        ctypes.memmove(target, source, size)
        self.copies_out.append(size)
        return status

    def cuMemcpyDtoD_v2(self, target, source, size):
        self.enqueue(
            1, functools.partial(np.copyto, *(self.memory.bytes_at(x, size) for x in (target, source)))
        )

    def cuModuleLoadData(self, result, image):
        ptx, shared = image.decode(), []
        self.loaded.append(ptx)

        def shared_address(size):
            shared.append(self.memory.allocate(size, is_shared=True))
            return shared[-1]

        code = kernels.link(self.edit_ir(_ir_path(ptx).read_text()), self.memory.machine, shared_address)
        self.modules[handle := next(self._handles)] = ptx, code, shared
        _put(result, c_void_p, handle)

    def cuModuleGetFunction(self, result, module, name):
        ptx, code, _ = self.modules[module]
        entry = re.search(rf"\.entry {name.decode()}\((.*?)\)\s*\.maxntid (\d+)(.*?)^\}}", ptx, re.S | re.M)
        require(entry, "the PTX has no such kernel")
        sizes = re.findall(r"\.param \.[a-z](\d+)", entry[1])
        require({*sizes} == {"64"} and 8 * len(sizes) <= MAX_PARAMETER_BYTES, "the parameters are too large")
        shared = re.findall(r"\.shared .*\[(\d+)\]", entry[3])
        require(sum(map(int, shared)) <= MAX_SHARED_BYTES, "too much static shared memory")
        address = code[f"run_{name.decode()}"]
        self.functions[handle := next(self._handles)] = (
            module,
            name.decode(),
            address,
            len(sizes),
            int(entry[2]),
        )
        _put(result, c_void_p, handle)

    def cuModuleUnload(self, module):
        status = self.drain()
        for address in self.modules.pop(module)[2]:
            self.memory.free(address)
        return status

    def cuLaunchKernel(self, function, *rest):
        grid, block, (shared_bytes, stream, parameters, extra) = rest[:3], rest[3:6], rest[6:]
        module, name, address, count, most_threads = self.functions[function]
        require(module in self.modules, "the kernel's module has been unloaded")
        require(
            all(1 <= size <= most for size, most in zip(grid, MAX_GRID, strict=True)), f"a grid of {grid}"
        )
        require(1 <= block[0] <= min(most_threads, MAX_THREADS), f"a block of {block}")
        require(
            (*grid[1:], *block[1:], shared_bytes, extra) == (1, 1, 1, 1, 0, 0),
            "only one dimension is simulated",
        )
        places = (c_uint64 * count).from_address(parameters)
        words = (c_uint64 * count)(*(c_uint64.from_address(place).value for place in places))
        self.launches.append((name, grid[0], block[0]))

        def run():
            if not self.is_broken and (
                fault := self.memory.call("launch", address, ctypes.addressof(words), grid[0], block[0])
            ):
                self.is_broken = True
                self.violations.append(f"{name}: {FAULTS[fault]}")

        self.enqueue(stream, run)
        return ILLEGAL_ADDRESS if self.is_broken else 0
