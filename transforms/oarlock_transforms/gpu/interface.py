"""What the runtime needs to know of a program for the GPU, beyond what it does for any."""

from __future__ import annotations

from typing import Any

from mlir import ir

from oarlock_dialect.regions import operations
from oarlock_transforms.functions import body_of, name_of
from oarlock_transforms.gpu.lower_host import LITERALS
from oarlock_transforms.gpu.to_ptx import take_ptx


def take_device_code(module: ir.Module) -> dict[str, Any]:
    """Leave only the host's code in a module that has passed `convert-to-nvvm`."""
    (device,) = (operation for operation in operations(module.body) if operation.name == "gpu.module")
    names = [name_of(x) for x in operations(body_of(device)) if "nvvm.kernel" in x.attributes]
    declared = [
        name_of(x) for x in operations(module.body) if x.name == "func.func" and not x.regions[0].blocks
    ]
    literals = module.operation.attributes[LITERALS].value
    del module.operation.attributes[LITERALS]
    return {"entries": names, "imports": declared, "literals": literals, "ptx": take_ptx(module)}
