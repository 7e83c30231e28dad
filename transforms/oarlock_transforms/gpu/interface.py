"""The `serialise-device-code` pass."""

from __future__ import annotations

import json

from mlir import ir

from oarlock_dialect.regions import operations
from oarlock_transforms.functions import body_of, name_of, programs
from oarlock_transforms.gpu.lower_host import LITERALS
from oarlock_transforms.gpu.to_ptx import take_ptx
from oarlock_transforms.host.lower_host import INTERFACE


def serialise_device_code(module: ir.Module) -> None:
    """Replace the `gpu.module` by its PTX, in the interface that the runtime reads."""
    for device in [operation for operation in operations(module.body) if operation.name == "gpu.module"]:
        names = [name_of(x) for x in operations(body_of(device)) if "nvvm.kernel" in x.attributes]
        declared = [
            name_of(x) for x in operations(module.body) if x.name == "func.func" and not x.regions[0].blocks
        ]
        literals = module.operation.attributes[LITERALS].value
        del module.operation.attributes[LITERALS]
        code = {"entries": names, "imports": declared, "literals": literals, "ptx": take_ptx(module)}
        for function in programs(module):
            if INTERFACE in function.attributes:
                interface = json.loads(function.attributes[INTERFACE].value)
                function.attributes[INTERFACE] = ir.StringAttr.get(json.dumps(interface | code))
