"""A sample call of an entry in the function table, for the tests and the benchmark.

A sample is a line of Python whose last statement gives the result. Its operands are named by a letter:

    x, y  (rows, columns)    v, w  (columns,)    u  (rows,)    z  (2, rows, columns)
    s     (columns, columns), positive definite  b  bool, (rows, columns)
    i     (columns,), int64 from -columns to columns - 1       k  a small Python int
"""

import ast
import functools
import importlib.util
import re
import zlib
from dataclasses import dataclass, replace

import numpy as np

from oarlock.static import InputSpec

LETTERS = "xyzuvwsbik"


@dataclass(frozen=True)
class Sample:
    code: str
    kinds: str = "biufc"
    """The kinds of dtype that are worth trying."""
    special_values: bool = True
    """Off where the order of additions decides whether an infinity or a NaN spreads."""

    @functools.cached_property
    def nodes(self):
        return list(ast.walk(ast.parse(self.code)))

    @property
    def letters(self):
        used = {node.id for node in self.nodes if isinstance(node, ast.Name)}
        return [letter for letter in LETTERS if letter in used]

    @property
    def mentions(self):
        """The names, as the catalogue spells them, of the entries that it uses."""
        paths = [ast.unparse(node) for node in self.nodes if isinstance(node, ast.Attribute)]
        return {
            path
            if path.startswith(("np.", "scipy.")) and "(" not in path
            else f"ndarray.{path.rpartition('.')[2]}"
            for path in paths
        }

    @property
    def parts(self):
        """A sample for each statement, and for each item of a result that is a tuple. Variables keep it whole."""
        if any(
            isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store) and x.id not in LETTERS
            for x in self.nodes
        ):
            return [self]
        *steps, last = ast.parse(self.code).body
        items = last.value.elts if isinstance(last.value, ast.Tuple) else [last.value]
        lines = [ast.unparse(step) + "; None" * (not isinstance(step, ast.Expr)) for step in steps]
        return [replace(self, code=line) for line in (*lines, *map(ast.unparse, items)) if line != "None"]

    def specs(self, dtype):
        """The `input_spec` that leaves every size open."""
        return [
            None
            if letter == "k"
            else InputSpec([None] * len(shape_of(letter, 0, 0)), dtype_of(letter, dtype))
            for letter in self.letters
        ]

    def function(self, folder):
        """The sample as a function, in a file of its own, since the compiler reads source."""
        *steps, result = self.code.split("; ")
        body = "".join(f"    {line}\n" for line in (*steps, f"return {result}"))
        path = folder / f"sample_{zlib.crc32(self.code.encode())}.py"
        imports = "".join(f"import {name}\n" for name in sorted({*re.findall(r"\bscipy\.\w+", self.code)}))
        path.write_text(f"import numpy as np\n{imports}\n\ndef sample({', '.join(self.letters)}):\n{body}")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.sample


def shape_of(letter, rows, columns):
    shapes = {
        "xyb": (rows, columns),
        "z": (2, rows, columns),
        "u": (rows,),
        "vwi": (columns,),
        "s": (columns, columns),
    }
    return next(shape for letters, shape in shapes.items() if letter in letters)


def dtype_of(letter, dtype):
    return np.dtype({"b": bool, "i": np.int64}.get(letter, dtype))


def operand(letter, rows, columns, dtype, random):
    """Ordinary values. Floats are multiples of 1/8, so that some are equal and sums are exact."""
    if letter == "k":
        return int(random.integers(-2, 4))
    shape, dtype = shape_of(letter, rows, columns), dtype_of(letter, dtype)
    if letter == "i":
        return random.integers(-columns, max(columns, 1), shape)
    whole = random.integers(0 if dtype.kind == "u" else -20, 21, (2, *shape))
    if dtype.kind == "b":
        return whole[0] > 0
    values = {"f": whole[0] / 8, "c": (whole[0] + 1j * whole[1]) / 8}.get(dtype.kind, whole[0])
    if letter == "s":
        values = values + values.conj().T + 40 * columns * np.eye(columns)
    return values.astype(dtype)


def lines(text, kinds="biufc", special_values=True):
    return [Sample(line.strip(), kinds, special_values) for line in text.strip().splitlines()]
