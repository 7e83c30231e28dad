"""What several commands share: naming a function, its inputs, a target and an output."""

from __future__ import annotations

import argparse
import contextlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from oarlock import jit
from oarlock.errors import CompileError
from oarlock.jit.freezing import Snapshot, signatures_of
from oarlock.runtime.signatures import Input, Signature
from oarlock.saving.file_format import EXPORT_SUFFIX
from oarlock.saving.grammar import DTYPES
from oarlock.static import InputSpec

_SHORT_NAMES = {
    name: name if name == "bool" else f"{np.dtype(name).kind}{8 * np.dtype(name).itemsize}" for name in DTYPES
}
_DTYPES = {spelling: name for name, short in _SHORT_NAMES.items() for spelling in (name, short)}
_NUMBERS = {"bool": bool, "int": int, "float": float, "complex": complex}


class CommandError(Exception):
    """The command cannot do what it was asked. The message says it all."""


def add_program(
    parser: argparse.ArgumentParser,
    takes_inputs: bool = True,
    described: str = "FILE.py:function, or the path of a saved program",
    **options: Any,
) -> None:
    parser.add_argument("program", **options, metavar="PROGRAM", help=described)
    if takes_inputs:
        parser.add_argument(
            "--input",
            action="append",
            type=parse_input,
            metavar="TYPE",
            help="the next argument's type: an array such as 'f32[?,6]', or int, float, complex or bool",
        )


def add_target(parser: argparse.ArgumentParser) -> None:
    from oarlock_transforms.target import NAMED_TARGETS

    parser.add_argument(
        "--target",
        choices=["host", *NAMED_TARGETS],
        default="host",
        help="the processor to generate code for (default: host, which is this one)",
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], help="where the program runs (default: its own, or cpu)"
    )


def parse_input(text: str) -> InputSpec | type:
    if text in _NUMBERS:
        return _NUMBERS[text]
    found = re.fullmatch(r"(\w+)\[((?:(?:\?|-1|[0-9]{1,18})(?:,(?!\])|(?=\])))*)\]", text.replace(" ", ""))
    if not found or found[1] not in _DTYPES:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a type: write int, float, complex, bool, or a dtype and a shape such as 'f32[?,6]'; "
            f"the dtypes are {', '.join(sorted(_SHORT_NAMES.values()))}"
        )
    sizes = [None if size == "?" else int(size) for size in found[2].split(",") if size]
    return InputSpec(sizes, _DTYPES[found[1]])


def file_name(text: str) -> str:
    """For an output that cannot be a stream, and to whose name a suffix may be added."""
    if text == "-" or os.path.basename(text) in ("", ".", ".."):
        raise argparse.ArgumentTypeError(f"{text!r} does not end in a name for the file")
    return text


def spelled(given: Input) -> str:
    """The inverse of `parse_input`."""
    if given.kind != "array":
        return given.python_type.__name__ if given.kind == "number" else f"numpy.{given.dtype}"
    sizes = ",".join("?" if size is None else str(size) for size in given.shape)
    return f"{_SHORT_NAMES[given.dtype.name]}[{sizes}]"


def names_source(program: str) -> bool:
    """Whether it has the form `FILE.py:name`."""
    return is_python(program.rpartition(":")[0])


def is_python(file: str) -> bool:
    return file.lower().endswith(".py")


def function_named(program: str) -> Any:
    """What `FILE.py:name` names, or a saved or exported program."""
    file, _, name = program.rpartition(":")
    if is_python(program) or (names_source(program) and not name):
        raise CommandError(f"name the function too, as in {program.rstrip(':')}:function")
    if not names_source(program):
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
    name = file.stem if file.stem not in sys.modules else f"{file.stem}_{len(sys.modules)}"
    loader = importlib.machinery.SourceFileLoader(name, path := str(file.absolute()))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with running(file):
        # As for a script, no bytecode is cached: `a.py` and `a.PY` would share theirs.
        exec(loader.source_to_code(loader.get_data(path), path), vars(module))
    return module


@contextlib.contextmanager
def running(file: Path) -> Iterator[None]:
    """While a file of the user's runs, it can import its neighbours, and an error is shown at its line."""
    if not file.is_file():
        raise CommandError(f"{file}: No such file")
    sys.path.insert(0, str(file.resolve().parent))
    try:
        yield
    except CompileError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename).resolve() == file.resolve()]
        raise CommandError(f"{file}{f':{lines[-1]}' if lines else ''}: {named(error)}") from None


def named(error: BaseException) -> str:
    """Oarlock's own errors say it all."""
    return str(error) if type(error).__module__ == "oarlock" else f"{type(error).__name__}: {error}"


def program_of(options: argparse.Namespace) -> jit.LoadedFunction:
    """The program that the command line names, as it would be saved, with the types that it gives."""
    function = function_named(options.program)
    with _inputs_for(function, options.input) as inputs:
        program = (
            function if isinstance(function, jit.LoadedFunction) else Snapshot(function, inputs).loaded()
        )
    if inputs:
        _require_a_result(program.signatures[-1])
    return program


def signatures_with_ir(options: argparse.Namespace) -> list[Signature]:
    """As `program_of`, for a stage or a picture, which even a function that cannot be saved has."""
    from oarlock.jit.backend import with_portable_paths

    function = with_ir(function_named(options.program))
    with _inputs_for(function, options.input) as inputs:
        signatures = signatures_of(function, inputs)
    if inputs:
        _require_a_result(signatures[-1])
    return [with_portable_paths(signature) for signature in signatures]


@contextlib.contextmanager
def _inputs_for(function: Any, inputs: list[Any] | None) -> Iterator[list[Any] | None]:
    if inputs and isinstance(function, jit.LoadedFunction):
        raise CommandError("--input is for FILE.py:function; a saved program's types are fixed")
    compiled = getattr(function, "forward", function)
    has_types = getattr(compiled, "input_spec", None) or getattr(compiled, "signatures", None)
    with giving_inputs():
        yield inputs or (None if has_types else [])


@contextlib.contextmanager
def giving_inputs() -> Iterator[None]:
    """What is wrong with an `input_spec` meanwhile is wrong with the command's `--input`."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise CommandError(
            f"{str(error).replace('input_spec', '--input')}; give one --input for each argument"
        ) from None


def _require_a_result(signature: Signature) -> None:
    from oarlock.jit.backend import certain_error

    if (error := certain_error(signature)) is not None:
        raise CommandError(f"with these inputs, every call fails at {error}")


def with_ir(program: jit.LoadedFunction) -> jit.LoadedFunction:
    if isinstance(program, jit.ExportedFunction):
        raise CommandError("an exported program holds only machine code; name its source or a saved program")
    return program
