"""The `oarlock` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from mlir import ir

from oarlock_dialect.registration import mlir_session
from oarlock_dialect.schema import Unsupported
from oarlock_transforms.check_types import MalformedProgram, check_types
from oarlock_transforms.cpu.target import NAMED_TARGETS, host_target
from oarlock_transforms.passes import PASSES, PIPELINE


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="oarlock", description="Work with Oarlock's programs and IR.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    opt = commands.add_parser(
        "opt", help="run passes on MLIR text", description="Run passes, in the order given."
    )
    opt.set_defaults(run=_opt)
    opt.add_argument("file", help="MLIR text, or - for standard input")
    opt.add_argument(
        "--target", choices=NAMED_TARGETS, help="the processor to generate for (default: this one)"
    )
    for step in PIPELINE:
        opt.add_argument(
            f"--{step.name}", dest="passes", action="append_const", const=step.name, help=step.summary
        )
    return parser


def _opt(options: argparse.Namespace) -> None:
    text = sys.stdin.read() if options.file == "-" else Path(options.file).read_text(encoding="utf-8-sig")
    target = NAMED_TARGETS[options.target] if options.target else host_target()
    with mlir_session():
        module = ir.Module.parse(text)
        for name in options.passes or ():
            if PASSES[name].level == "program":
                check_types(module)
            PASSES[name].run(module, target)
        print(module)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except (OSError, UnicodeError, ir.MLIRError, MalformedProgram, Unsupported) as error:
        print(f"oarlock: error: {error}", file=sys.stderr)
        return 1
    return 0
