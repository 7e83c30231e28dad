"""`oarlock check`."""

from __future__ import annotations

import argparse
import sys
import types
from collections.abc import Sequence
from typing import Any

from oarlock.cli import common
from oarlock.jit.function import StaticFunction
from oarlock.jit.listing import Listing, surveyed


def add_options(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    common.add_program(parser, described="FILE.py:function")
    parser.add_argument("--full-graph", action="store_true", help="exit with 1 if a line is interpreted")


def execute(options: argparse.Namespace) -> None:
    """Show which lines of a function are native and which are interpreted, without calling it."""
    if not (common.names_source(options.program) or common.is_python(options.program)):
        raise common.CommandError(f"check needs source, as in FILE.py:function, but got {options.program}")
    function = common.function_named(options.program)
    compiled, specs = StaticFunction(function), options.input or _input_spec(function)
    with common.giving_inputs():
        steps = surveyed(compiled, specs, imports=True)
    count = f"{len(steps)} {'line is' if len(steps) == 1 else 'lines are'} left to the interpreter"
    lines = [str(Listing(function, steps)), "", count if steps else "no line is left to the interpreter"]
    parameters = compiled.parameters.parameters.values()
    required = [
        x for x in parameters if x.default is x.empty and x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)
    ]
    if (specs is None and parameters) or len(specs or ()) < len(required):
        lines.append("the arguments' types may add more: give one --input for each")
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))
    if steps and options.full_graph:
        sys.stdout.flush()
        raise common.CommandError(f"--full-graph is given, but {count}")


def _input_spec(function: Any) -> Any:
    called = getattr(function, "forward", function)
    return getattr(called.__func__ if isinstance(called, types.MethodType) else called, "input_spec", None)
