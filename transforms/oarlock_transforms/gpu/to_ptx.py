"""From the `gpu` dialect to NVVM, and from there to PTX."""

from __future__ import annotations

import re

from mlir import ir
from mlir.dialects import gpu, llvm

from oarlock_dialect.regions import operations, walk
from oarlock_dialect.schema import Unsupported
from oarlock_transforms.functions import replace_exits
from oarlock_transforms.native.core.to_llvm import run_upstream

CHIP = "sm_80"
"""The driver compiles PTX for this chip for any later one too."""

# In this order: LLVM has no sine for the GPU, so `math` ops go to libdevice wherever that has them.
_CONVERSIONS = "strip-debuginfo,convert-gpu-to-nvvm,convert-math-to-llvm,convert-vector-to-llvm,reconcile-unrealized-casts"


def convert_to_nvvm(module: ir.Module) -> None:
    """Leave only the LLVM and NVVM dialects in the `gpu.module`."""
    run_upstream(module, "gpu.module(convert-scf-to-cf)")
    devices = [operation for operation in operations(module.body) if operation.name == "gpu.module"]
    for device in devices:
        replace_exits(device, lambda leaving: gpu.ReturnOp([]))
    run_upstream(module, f"nvvm-attach-target{{chip={CHIP} O=3}},gpu.module({_CONVERSIONS})")
    for operation in (x for device in devices for x in walk(device)):
        if operation.name == "llvm.call" and operation.attributes["callee"].value == "__nv_sqrtf":
            # libdevice's float32 root is not correctly rounded, and LLVM's is.
            with ir.InsertionPoint(operation):
                operation.result.replace_all_uses_with(llvm.intr_sqrt(operation.operands[0]))
            operation.erase()


def take_ptx(module: ir.Module) -> str:
    """Remove the `gpu.module`, which `convert_to_nvvm` has lowered, and give its PTX."""
    run_upstream(module, "gpu-module-to-binary{format=isa}")
    binary = next(operation for operation in operations(module.body) if operation.name == "gpu.binary")
    ptx = gpu.ObjectAttr(binary.attributes["objects"][0]).object.decode()
    binary.erase()
    # Without libdevice, MLIR leaves its functions undefined in silence, and no driver would load the result.
    if undefined := re.findall(r"^\.extern \.func\s*(?:\(.*?\))?\s*(\w+)", ptx, re.MULTILINE):
        raise Unsupported(
            f"the GPU code needs `{min(undefined)}` from NVIDIA's libdevice, which this platform's MLIR lacks",
            'compile or export for `device="cuda"` on Linux. A file from `jit.save` can be taken there.',
        )
    return ptx.rstrip("\0")
