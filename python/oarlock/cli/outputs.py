"""Where a command may write: never over a file that it has read, and never twice to one file."""

from __future__ import annotations

import contextlib
import functools
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from oarlock import jit
from oarlock.cli.common import CommandError
from oarlock.saving.file_format import PARAMETERS_SUFFIX, Files

_inputs: set[str] | None = None
"""The files that the running command has opened for reading."""


@contextlib.contextmanager
def recording_inputs() -> Iterator[None]:
    """The command line does not name every input: the user's module may import others, and load its weights."""
    global _inputs
    _install_hook()
    _inputs = set()
    try:
        yield
    finally:
        _inputs = None


@functools.cache
def _install_hook() -> None:
    """Once, because an audit hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
            if arguments[2] & os.O_ACCMODE != os.O_WRONLY:
                add_input(os.fsdecode(arguments[0]))

    sys.addaudithook(hook)


def add_input(path: str) -> None:
    if _inputs is not None:
        _inputs.add(path if os.path.isabs(path) else os.path.join(os.getcwd(), path))


def _identity(path: str | Path) -> tuple[int, int] | None:
    """The same for every name of a regular file. A device, such as /dev/null, has no contents to lose."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def refuse_inputs(paths: Sequence[str | Path]) -> None:
    # Resolved, because `new/../x.npy` leads to no file until its folder has been made.
    if not (
        existing := {identity: path for path in paths if (identity := _identity(os.path.realpath(path)))}
    ):
        return
    # A module that comes from its cached bytecode is never opened.
    modules = [vars(x).get("__file__") for x in list(sys.modules.values()) if type(x) is type(sys)]
    for given in [*(_inputs or ()), *modules]:
        if isinstance(given, str) and (identity := _identity(given)) in existing:
            raise CommandError(f"{existing[identity]} is an input of this command: choose another output")


def create(paths: Sequence[str]) -> None:
    """Make sure that each path is a file of its own that may be written, before any is."""
    refuse_inputs(paths)
    seen: dict[tuple[int, int], str] = {}
    with contextlib.ExitStack() as undo:
        for path in paths:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            if not os.path.exists(path):
                # Only the file system knows which names are one file: it may ignore case.
                Path(path).touch()
                undo.callback(os.unlink, os.path.realpath(path))
            elif any(name.endswith(PARAMETERS_SUFFIX) for name in (path, os.path.realpath(path))):
                raise CommandError(f"writing {path} would overwrite weights: choose another output")
            if (identity := _identity(path)) in seen:
                names = " and ".join(dict.fromkeys([seen[identity], path]))
                raise CommandError(f"two parts of the result would be written to one file, {names}")
            if identity:
                seen[identity] = path
        undo.pop_all()


def save(program: jit.LoadedFunction, path: str) -> None:
    """`jit.save` itself looks after the parameters' file."""
    refuse_inputs([Files.at(path).program])
    jit.save(program, path)


def write_text(text: str, path: str | None) -> None:
    text = text.rstrip("\n") + "\n"
    if path is None or path == "-":
        sys.stdout.write(text)
    else:
        create([path])
        Path(path).write_text(text, encoding="utf-8")
