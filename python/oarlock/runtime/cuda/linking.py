"""Loads a program's PTX, and gives its host code the driver's functions."""

from __future__ import annotations

import base64
import ctypes
import weakref
from ctypes import c_void_p
from typing import Any

import numpy as np

from oarlock.cuda import blas
from oarlock.cuda.device import Allocation, Device, the_device
from oarlock.cuda.driver import PARAMETERS
from oarlock.runtime.linking import linker
from oarlock.runtime.linking.linker import Program

BOX_FUNCTION = "oar_box_on_device"


def link_program(code: bytes, interface: dict[str, Any], support: linker.Support) -> Program:
    """`oarlock_transforms.gpu.driver_calls.Table` defines the table."""
    with the_device() as device:
        driver, contents = device.driver, base64.b64decode(interface["literals"])
        literals = Allocation(device, len(contents))
        device.copy_in(literals.address, contents, len(contents))
        imports = {name: driver.address(name) for name in interface["imports"] if name in PARAMETERS}
        handle = 0
        for name in (name for name in interface["imports"] if name.startswith("cublas")):
            library, handle = blas.library_and_handle(device)
            imports[name] = blas.address(library, name) if handle else 0
        kernels = _load_kernels(device, interface, owner=literals)

    def report(name_address: int, status: int) -> None:
        name = ctypes.string_at(name_address).decode()
        raise (driver.error if name in PARAMETERS else blas.error)(name, status)

    words = [id(report), device.pool, literals.address, handle, *kernels]
    table = (ctypes.c_uint64 * len(words))(*words)
    counters = np.zeros((len(interface["kernels"]), 2), np.int64)
    imports |= {"oar_cuda_table": ctypes.addressof(table), "oar_kernel_counters": counters.ctypes.data}
    linked = linker.link(code, [interface["symbol"], BOX_FUNCTION], [support.core.library], imports)
    return Program(linked, interface | {"kept": (table, report, literals)}, counters)


def _load_kernels(device: Device, interface: dict[str, Any], owner: object) -> list[int]:
    if not interface["entries"]:
        return []
    driver = device.driver
    module = driver.get(c_void_p, "cuModuleLoadData", interface["ptx"].encode())
    weakref.finalize(owner, device.release, "cuModuleUnload", module).atexit = False
    return [
        driver.get(c_void_p, "cuModuleGetFunction", module, name.encode()) for name in interface["entries"]
    ]
