"""What several commands share: naming a function, its inputs, a target and an output."""

from __future__ import annotations

import argparse
import importlib.util
import re
import sys
import traceback
from pathlib import Path
from typing import Any

import numpy as np

from oarlock import jit
from oarlock.errors import CompileError
from oarlock.jit.file_format import EXPORT_SUFFIX
from oarlock.jit.freezing import Snapshot
from oarlock.jit.grammar import DTYPES
from oarlock.runtime.signatures import Input
from oarlock.static import InputSpec

_SHORT_NAMES = {
    name: name if name == "bool" else f"{np.dtype(name).kind}{8 * np.dtype(name).itemsize}" for name in DTYPES
}
_DTYPES = {spelling: name for name, short in _SHORT_NAMES.items() for spelling in (name, short)}
_NUMBERS = {"bool": bool, "int": int, "float": float}


class CommandError(Exception):
    """The command cannot do what it was asked. The message says it all."""


def add_program(parser: argparse.ArgumentParser, takes_inputs: bool = True) -> None:
    parser.add_argument("program", metavar="PROGRAM", help="FILE.py:function, or the path of a saved program")
    if takes_inputs:
        parser.add_argument(
            "--input",
            action="append",
            type=parse_input,
            metavar="TYPE",
            help="the next argument's type: an array such as 'f32[?,6]', or int, float or bool",
        )


def add_target(parser: argparse.ArgumentParser) -> None:
    from oarlock_transforms.cpu.target import NAMED_TARGETS

    parser.add_argument(
        "--target",
        choices=["host", *NAMED_TARGETS],
        default="host",
        help="the processor to generate code for (default: host, which is this one)",
    )


def parse_input(text: str) -> InputSpec | type:
    if text in _NUMBERS:
        return _NUMBERS[text]
    found = re.fullmatch(r"(\w+)\[((?:(?:\?|-1|[0-9]{1,18})(?:,(?!\])|(?=\])))*)\]", text.replace(" ", ""))
    if not found or found[1] not in _DTYPES:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a type: write int, float, bool, or a dtype and a shape such as 'f32[?,6]'; "
            f"the dtypes are {', '.join(sorted(_SHORT_NAMES.values()))}"
        )
    sizes = [None if size == "?" else int(size) for size in found[2].split(",") if size]
    return InputSpec(sizes, _DTYPES[found[1]])


def spelled(given: Input) -> str:
    """The inverse of `parse_input`."""
    if given.kind != "array":
        return given.python_type.__name__ if given.kind == "number" else f"numpy.{given.dtype}"
    sizes = ",".join("?" if size is None else str(size) for size in given.shape)
    return f"{_SHORT_NAMES[given.dtype.name]}[{sizes}]"


def function_named(program: str) -> Any:
    """What `FILE.py:name` names, or a saved or exported program."""
    file, _, name = program.rpartition(":")
    if program.endswith(".py") or (file.endswith(".py") and not name):
        raise CommandError(f"name the function too, as in {program.rstrip(':')}:function")
    if not file.endswith(".py"):
        return jit.load_exported(program) if program.endswith(EXPORT_SUFFIX) else jit.load(program)
    found = _imported(Path(file))
    for part in name.split("."):
        if not hasattr(found, part):
            raise CommandError(f"{file} does not define `{name}`")
        found = getattr(found, part)
    if not callable(found) or isinstance(found, type):
        raise CommandError(f"`{name}` must be a function or a layer, but it is a {type(found).__name__}")
    return found


def _imported(file: Path) -> Any:
    if not file.is_file():
        raise CommandError(f"{file}: No such file")
    name = file.stem if file.stem not in sys.modules else f"{file.stem}_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(file.resolve().parent))
    try:
        spec.loader.exec_module(module)
    except CompileError:
        raise
    except Exception as error:
        lines = [x.lineno for x in traceback.extract_tb(error.__traceback__) if x.filename == spec.origin]
        place = f"{file}:{lines[-1]}" if lines else file
        raise CommandError(f"{place}: {type(error).__name__}: {error}") from None
    return module


def program_of(options: argparse.Namespace) -> jit.LoadedFunction:
    """The program that the command line names, with the types that it gives."""
    function, inputs = function_named(options.program), options.input
    if isinstance(function, jit.LoadedFunction):
        if inputs:
            raise CommandError("--input is for FILE.py:function; a saved program's types are fixed")
        return function
    compiled = getattr(function, "forward", function)
    if inputs is None and not (
        getattr(compiled, "input_spec", None) or getattr(compiled, "signatures", None)
    ):
        inputs = []
    try:
        return Snapshot(function, inputs).loaded()
    except (TypeError, ValueError) as error:
        raise CommandError(
            f"{str(error).replace('input_spec', '--input')}; give one --input for each argument"
        ) from None


def with_ir(program: jit.LoadedFunction) -> jit.LoadedFunction:
    if isinstance(program, jit.ExportedFunction):
        raise CommandError("an exported program holds only machine code; name its source or a saved program")
    return program


def write_text(text: str, path: str | None) -> None:
    text = text.rstrip("\n") + "\n"
    if path in (None, "-"):
        sys.stdout.write(text)
    else:
        Path(str(path)).write_text(text, encoding="utf-8")
