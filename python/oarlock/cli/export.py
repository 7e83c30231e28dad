"""`oarlock export`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from oarlock import jit
from oarlock.cli import common, outputs
from oarlock.saving.file_format import export_path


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
    outputs.refuse_inputs([path := export_path(options.output or program.__name__)])
    jit.export(program, path, target=options.target, device=options.device)
    sys.stdout.flush()
    sys.stdout.buffer.write(os.fsencode(path) + b"\n")  # The name may not be text in the stream's encoding.
