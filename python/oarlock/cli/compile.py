"""`oarlock compile`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from oarlock.cli import common, outputs
from oarlock.runtime.signatures import Layout, Signature


def add_options(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    common.add_program(parser)
    parser.add_argument(
        "--emit",
        choices=["oar", "kernels", "llvm", "asm", "gpu", "ptx", "bytecode"],
        help="the traced program (default), its fused kernels, LLVM IR, assembly, the `gpu` dialect, PTX, or a saved program",
    )
    common.add_target(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        help="default: standard output, or for bytecode the function's name in this folder",
    )


def execute(options: argparse.Namespace) -> None:
    """Compile a function, and show one stage or save it."""
    names_a_program = (options.output or "").endswith(".mlirbc")
    emit = options.emit or ("bytecode" if names_a_program else "oar")
    if emit != "bytecode":
        if names_a_program:
            options.parser.error(f"--emit={emit} gives text, but {options.output} names a saved program")
        stages = [_stage(signature, emit, options.target) for signature in common.signatures_with_ir(options)]
        outputs.write_text("\n".join(stages), options.output)
    elif options.output == "-":
        raise common.CommandError("a saved program can be two files, so -o needs a path")
    else:
        program = common.with_ir(common.program_of(options))
        outputs.save(program, options.output or program.__name__)


def _stage(signature: Signature, stage: str, target_name: str) -> str:
    from oarlock.jit import backend
    from oarlock_dialect.registration import mlir_session
    from oarlock_transforms.native.core.to_llvm import assembly, optimised

    target = backend.target_named(target_name)
    with mlir_session():
        if stage in ("oar", "kernels", "gpu"):
            return str(
                backend.module_of(signature) if stage == "oar" else backend.fused(signature, stage == "gpu")
            )
        if stage == "ptx":
            return backend.lowered(signature, Layout(), target, "cuda")[1]["ptx"]
        module, _ = backend.lowered(signature, Layout(), target)
        return str(optimised(module, target)) if stage == "llvm" else assembly(module, target)
