"""`oarlock export`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from oarlock import jit
from oarlock.cli import common


def add_options(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    common.add_program(parser)
    common.add_target(parser)
    common.add_device(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=common.file_name,
        metavar="PATH",
        help="default: the function's name, with .oarx",
    )


def execute(options: argparse.Namespace) -> None:
    """Compile ahead of time into one file, which runs with only NumPy and llvmlite."""
    program = common.with_ir(common.program_of(options))
    print(
        jit.export(program, options.output or program.__name__, target=options.target, device=options.device)
    )
