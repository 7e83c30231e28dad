"""`oarlock run`."""

from __future__ import annotations

import argparse
import ast
import os
import re
import traceback
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import oarlock
from oarlock import CompileError, jit
from oarlock.cli import common, outputs
from oarlock.runtime.dispatch import Dispatcher


def add_options(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    common.add_program(parser, takes_inputs=False)
    parser.add_argument(
        "arguments",
        nargs="*",
        metavar="ARGUMENT",
        help="a .npy file or a Python literal, with NAME= before it for a keyword",
    )
    # By default only `-1` and `-1.5` count as numbers, and `-1e3` as an option.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf$)")
    parser.add_argument(
        "-o",
        "--output",
        type=common.file_name,
        metavar="FILE.npy",
        help="save the result, and do not print it; its parts, if it has any, go to FILE.0.npy and so on",
    )


def execute(options: argparse.Namespace) -> None:
    """Call a function, a saved program or an exported one on .npy files."""
    function, args, kwargs = common.function_named(options.program), [], {}
    for text in options.arguments:
        name, is_keyword, value = text.partition("=")
        if not (is_keyword and name.isidentifier()) or os.path.isfile(text):  # Such as `year=2020/x.npy`.
            args.append(_value(text))
        elif name in kwargs:
            options.parser.error(f"the keyword `{name}` is given twice")
        else:
            kwargs[name] = _value(value)
    result = _call(function if isinstance(function, Dispatcher) else jit.to_static(function), args, kwargs)
    if options.output is not None:
        if not (files := list(_files(options.output.removesuffix(".npy"), result))):
            raise common.CommandError(f"there is nothing to save: the result is {result!r}")
        outputs.create([path for path, _ in files])
        for path, array in files:
            np.save(path, array, allow_pickle=False)
    elif result is not None:
        print(result)


def _call(function: Dispatcher, args: list[Any], kwargs: dict[str, Any]) -> Any:
    try:
        return function(*args, **kwargs)
    except CompileError:
        raise
    except Exception as error:
        ours = os.path.dirname(oarlock.__file__)
        frames = [x for x in traceback.extract_tb(error.__traceback__) if not x.filename.startswith(ours)]
        place = "".join(f"{frame.filename}:{frame.lineno}: " for frame in frames[-1:])
        raise common.CommandError(place + common.named(error)) from None


def _value(text: str) -> Any:
    if text.lower().endswith(".npy"):
        with open(text, "rb") as file:
            try:
                array = np.lib.format.read_array(file, allow_pickle=False)
            except (ValueError, EOFError) as error:
                raise common.CommandError(f"{text} is not a .npy file of numbers: {error}") from None
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    try:
        return float(text) if text in ("nan", "inf", "-inf") else ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError):
        hint = f'; write a string as "{text!r}"' * text.isidentifier()
        raise common.CommandError(f"{text!r} is neither a .npy file nor a Python literal{hint}") from None


def _files(stem: str, result: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(result, dict | tuple | list):
        for key, part in result.items() if isinstance(result, dict) else enumerate(result):
            yield from _files(f"{stem}.{str(key).replace('/', '_')}", part)
    elif result is None:
        return
    elif (array := np.asarray(result)).dtype != object:
        yield f"{stem}.npy", array
    else:
        raise common.CommandError(f"{stem}.npy cannot hold {result!r}")
