"""`oarlock opt`."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oarlock import jit
from oarlock.cli import common, outputs
from oarlock.cli.common import CommandError
from oarlock.jit.loading import description_of
from oarlock.saving.file_format import MAGIC, check_seal, has_seal

if TYPE_CHECKING:
    from mlir import ir

    from oarlock_transforms.pipeline import Pass

_LEVELS = {
    "program": "a program, whose module has no `oar.level` yet",
    "kernels": "kernels, as --form-kernels leaves them",
    "loops": "loops, as --plan-buffers and then --emit-cpu-kernels leave them",
    "native": "native functions, as --lower-host leaves them",
    "llvm": "the LLVM dialect",
}


def add_options(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    from oarlock.jit import backend

    parser.add_argument(
        "file", nargs="?", default="-", help="MLIR text or bytecode (default: standard input)"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="default: standard output; FILE.mlirbc is a saved program",
    )
    common.add_target(parser)
    parser.add_argument(
        "--print-after-all", action="store_true", help="print the IR after each pass, to standard error"
    )
    parser.add_argument("--timing", action="store_true", help="print each pass's time, to standard error")
    parser.add_argument(
        "--load-passes", action="append", metavar="FILE.py", help="offer the file's rewrite passes as --NAME"
    )
    parser.add_argument("--print-pdl", metavar="NAME", help="print a rewrite pass's PDL, and read no input")
    group = parser.add_argument_group("passes, which run in the order given")
    for flag, device in (("--pipeline", "cpu"), ("--gpu-pipeline", "cuda")):
        group.add_argument(
            flag,
            dest="passes",
            action="append_const",
            const=[step.name for step in backend.passes(device)],
            help=f'The passes that the decorator runs with device="{device}", down to the LLVM dialect.',
        )
    rewrites = _rewrites(parser, arguments)
    summaries = {name: step.summary for name, step in _compiler_passes().items()}
    for name, summary in (summaries | dict.fromkeys(rewrites, "A rewrite pass.")).items():
        flags = dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"])
        try:
            group.add_argument(
                *flags, dest="passes", action="append_const", const=[name], help=summary.replace("%", "%%")
            )
        except argparse.ArgumentError:
            raise CommandError(f"the pass `{name}` needs another name, as --{name} is taken") from None
    parser.set_defaults(rewrites=rewrites)


def _compiler_passes() -> dict[str, Pass]:
    from oarlock.jit import backend
    from oarlock_transforms.pipeline import CHECK_TYPES

    return {step.name: step for step in (CHECK_TYPES, *backend.passes("cpu"), *backend.passes("cuda"))}


def _rewrites(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> dict[str, Any]:
    """The built-in rewrite passes, and those of `--load-passes`, which decide what options there are."""
    from oarlock.ir import load_passes
    from oarlock.rewrite import algebra

    early = argparse.ArgumentParser(parser.prog, add_help=False, allow_abbrev=False)
    early.add_argument("--load-passes", action="append", default=[])
    rewrites = {rewrite.name: rewrite for rewrite in algebra.PASSES}
    for path in early.parse_known_args(arguments)[0].load_passes:
        with common.running(Path(path)):
            rewrites |= load_passes(path)
    return rewrites


def execute(options: argparse.Namespace) -> None:
    """Run passes on MLIR text or bytecode."""
    from mlir import ir

    from oarlock.ir import RewriteError
    from oarlock_dialect.registration import mlir_session
    from oarlock_dialect.schema import Unsupported
    from oarlock_transforms.program.check_types import MalformedProgram

    try:
        if options.print_pdl:
            outputs.write_text(_rewrite_named(options.print_pdl, options.rewrites).pdl, options.output)
            return
        with mlir_session():
            module = ir.Module.parse(_read(options.file))
            _run_passes(module, [name for names in options.passes or () for name in names], options)
            if (options.output or "").endswith(".mlirbc"):
                _save(module, options.file, options.output)
            else:
                outputs.write_text(str(module), options.output)
    except (ir.MLIRError, MalformedProgram, RewriteError, Unsupported) as error:
        raise CommandError(str(error).replace('"-":', f"{options.file}:")) from None


def _save(module: ir.Module, source: str, path: str) -> None:
    from oarlock.jit.backend import sealed_bytecode

    if not source.endswith(".mlirbc") or _level(module) != "program":
        raise CommandError(
            f"to write {path}, the input must be a .mlirbc file, and the passes must stop before --form-kernels"
        )
    bytecode = sealed_bytecode(module)
    outputs.save(jit.LoadedFunction(bytecode, description_of(bytecode), jit.load(source).arrays), path)


def _rewrite_named(name: str, rewrites: dict[str, Any]) -> Any:
    if (found := rewrites.get(name) or rewrites.get(name.replace("-", "_"))) is None:
        raise CommandError(f"there is no rewrite pass `{name}`; there are {', '.join(rewrites)}")
    return found


def _read(file: str) -> bytes | str:
    if file == "-":
        outputs.add_input("/dev/stdin")  # It may be redirected from a file.
    contents = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    if not contents.strip():
        raise CommandError(f"{'standard input' if file == '-' else file} is empty")
    if file.endswith(".mlirbc") or (contents.startswith(MAGIC) and has_seal(contents)):
        check_seal(contents, Path(file))
    if contents.startswith(MAGIC):
        return contents
    try:
        return contents.decode("utf-8-sig")
    except UnicodeError:
        raise CommandError(f"{file} is neither MLIR text nor MLIR bytecode") from None


def _run_passes(module: ir.Module, names: list[str], options: argparse.Namespace) -> None:
    from oarlock.jit.backend import target_named
    from oarlock_transforms.program.check_types import check_types

    passes = _compiler_passes()
    for position, name in enumerate(names):
        rewrite = options.rewrites.get(name)
        level = "program" if rewrite else passes[name].takes
        if level != "program" and name in names[:position]:
            raise CommandError(f"--{name} can run only once")
        if level != (found := _level(module)):
            raise CommandError(f"--{name} expects {_LEVELS[level]}, but got {_LEVELS[found]}")
        if level == "program" and position == 0:  # Each pass leaves a valid program.
            check_types(module)
        start = time.perf_counter()
        if rewrite:
            rewrite.apply_to_module(module)
        else:
            passes[name].run(module, target_named(options.target))
        seconds = time.perf_counter() - start
        module.operation.verify()
        if options.print_after_all:
            print(f"// IR after {name}\n{module}", file=sys.stderr)
        if options.timing:
            print(f"{seconds * 1000:9.2f} ms  {name}", file=sys.stderr)


def _level(module: ir.Module) -> str:
    from oarlock_transforms.levels import LEVEL, level_of

    try:
        return level_of(module)
    except (TypeError, ValueError):
        raise CommandError(f"the module's `{LEVEL}` must be one of {', '.join(_LEVELS)}") from None
