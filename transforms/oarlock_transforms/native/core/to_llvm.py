"""From upstream dialects to the LLVM dialect, and from there to machine code."""

from __future__ import annotations

import functools

import llvmlite.binding as llvm
from mlir import ir
from mlir.dialects import func, ub
from mlir.passmanager import PassManager

from oarlock_dialect.regions import operations, walk
from oarlock_transforms.functions import replace_exits
from oarlock_transforms.native.core.llvm_text import llvm_text
from oarlock_transforms.target import Target

_CONVERSIONS = (
    "convert-math-to-llvm,convert-arith-to-llvm,convert-func-to-llvm,"
    "convert-cf-to-llvm,convert-ub-to-llvm,reconcile-unrealized-casts"
)


def run_upstream(module: ir.Module, passes: str, verify: bool = True) -> None:
    manager = PassManager.parse(f"builtin.module({passes})")
    manager.enable_verifier(verify)
    manager.run(module.operation)


def _convert_vectors(module: ir.Module) -> None:
    """Only in the functions that have any. The pass also merges equal blocks, and in host code that may never end."""
    manager = PassManager.parse("func.func(strip-debuginfo,convert-vector-to-llvm)")
    manager.enable_verifier(False)
    for function in operations(module.body):
        if any(operation.name.startswith("vector.") for operation in walk(function)):
            manager.run(function)


def _return(leaving: ir.Operation) -> None:
    """A failure gives its status alone."""
    others = leaving.parent.attributes["function_type"].value.results[len(leaving.operands) :]
    func.ReturnOp([*leaving.operands, *map(ub.poison, others)])


def convert_to_llvm(module: ir.Module) -> None:
    """Leave only the LLVM dialect."""
    run_upstream(module, "convert-scf-to-cf")
    replace_exits(module.operation, _return)
    _convert_vectors(module)
    run_upstream(module, f"strip-debuginfo,{_CONVERSIONS}", verify=False)  # Our own IR was verified above.


@functools.cache
def _machine(target: Target) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # LLVM would otherwise split 512-bit vectors on the processors that slow down for them.
    features = target.features + ",-prefer-256-bit" * target.is_x86
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=features, opt=2, reloc="pic", codemodel="small"
    )


def optimised(module: ir.Module, target: Target) -> llvm.ModuleRef:
    """The LLVM module for `module`, which holds only the LLVM dialect."""
    machine = _machine(target)
    parsed = llvm.parse_assembly(llvm_text(module), llvm.create_context())
    parsed.triple, parsed.data_layout = target.triple, str(machine.target_data)
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    # Kernels arrive vectorised and unrolled. The loop vectoriser is for the user's own scalar loops.
    options.loop_vectorization, options.slp_vectorization, options.loop_unrolling = True, False, False
    builder = llvm.create_pass_builder(machine, options)
    passes = builder.getModulePassManager()
    # Widened to the loop around it, the vectoriser's overlap test fails for any two rows of one matrix.
    llvm.set_option("", "-hoist-runtime-checks=false")
    passes.run(parsed, builder)
    llvm.set_option("", "-hoist-runtime-checks=true")  # Other users of llvmlite share the option.
    # llvmlite's own clean-up never reaches this method, which leaks the whole pipeline.
    llvm.newpassmanagers.NewPassManager._dispose(passes)
    passes.detach()
    return parsed


def object_code(module: ir.Module, target: Target) -> bytes:
    return bytes(_machine(target).emit_object(optimised(module, target)))


def assembly(module: ir.Module, target: Target) -> str:
    return str(_machine(target).emit_assembly(optimised(module, target)))
