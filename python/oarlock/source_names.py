"""The name that a source file has outside this process: its path from the top of its package."""

from __future__ import annotations

import os
import types
from pathlib import PurePath

_portable_names: dict[str, str] = {}
_full_names: dict[str, str] = {}


def record(function: types.FunctionType) -> None:
    """Note the package of a function that is being traced. Only its module knows where that package begins."""
    file = function.__code__.co_filename
    if file not in _portable_names:
        package = getattr(function.__globals__.get("__spec__"), "parent", None)
        folders = tuple(package.split(".")) if isinstance(package, str) else ()
        path = PurePath(file)
        is_inside = path.parent.parts[-len(folders) :] == folders
        _portable_names[file] = "/".join([*folders, path.name]) if is_inside else path.name
    _full_names[_portable_names[file]] = file


def portable_name(file: str) -> str:
    """A file that was never traced here is named by a loaded program. Early releases saved full paths."""
    return _portable_names.get(file, os.path.basename(file) if os.path.isabs(file) else file)


def full_name(name: str) -> str:
    """The file that was last traced under this portable name, so that an error can show its text."""
    return _full_names.get(name, name)
