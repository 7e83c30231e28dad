"""How far a module has been lowered, which the module itself records."""

from __future__ import annotations

import enum

from mlir import ir

LEVEL = "oar.level"
"""A module's attribute. A module without it is a program, which is the only level that is ever saved."""


class Level(enum.StrEnum):
    PROGRAM = "program"
    """Tensors, references and objects, as the front end leaves them."""
    KERNELS = "kernels"
    """Host code over flat buffers, which calls fused kernels."""
    LOOPS = "loops"
    """Each kernel has its loop nests, for one device."""
    NATIVE = "native"
    """Upstream dialects, in functions that the runtime can call."""
    LLVM = "llvm"


def level_of(module: ir.Module) -> Level:
    """Raises `ValueError` if the attribute names no level."""
    attributes = module.operation.attributes
    return Level(ir.StringAttr(attributes[LEVEL]).value) if LEVEL in attributes else Level.PROGRAM


def set_level(module: ir.Module, level: Level) -> None:
    module.operation.attributes[LEVEL] = ir.StringAttr.get(level)
