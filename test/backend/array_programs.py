"""Random whole programs over arrays: views, writes, broadcasting, reductions, products and loops.

Elements are small integers, also in the float dtypes, so that every order of additions is exact and a
branch goes the same way under NumPy and compiled.
"""

import linecache

import numpy as np

SIZES = (1, 2, 3, 5, 16, 17, 40, 67)
DTYPES = ("float32", "float64", "int32", "int64")


class Writer:
    """Runs each statement as it is written, and keeps it only if NumPy accepts it."""

    def __init__(self, rng, arguments):
        self.rng, self.lines = rng, []
        self.values = {"np": np, "n": 2, **{name: x.copy() for name, x in arguments.items()}}
        self.names = list(arguments)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def index(self, name):
        parts = (":", ":", "1:", ":-1", "::2", "::-1", "0", "-1", "n", "n:", ":n", "None")
        return f"{name}[{', '.join(self.pick(*parts) for _ in range(self.pick(1, 2, 2, 3)))}]"

    def operand(self, depth):
        name = self.pick(*self.names)
        return self.pick(name, name, self.index(name)) if depth == 0 else f"({self.expression(depth - 1)})"

    def expression(self, depth):
        a, b = self.operand(depth), self.operand(self.pick(0, depth))
        axis, keep = self.pick(None, 0, 1, -1, -1, (0, 1)), self.pick(True, False)
        return self.pick(
            f"{a} + {b}",
            f"{a} - {b}",
            f"{a} * {b} % 7",
            f"np.maximum({a}, {b})",
            f"np.where({a} > 1, {b}, n)",
            f"{a}.sum(axis={axis}, keepdims={keep}) % 5",
            f"{a} - {a}.max(axis={axis}, keepdims=True)",
            f"{a}.argmin(axis={self.pick(0, -1)})",
            f"({a} @ {b}) % 5",
            f"({a} @ {a}.T + 1) % 5",
            f"{a}.T",
            f"{a}.copy().reshape(-1)",
            f"{a}.copy().reshape(len({a}), 1, -1)",
            f"np.concatenate([{a}, {b}], axis={self.pick(0, -1)})",
            f"{a}[np.array([0, -1, 0])]",
            f"{a}.astype(np.{self.pick(*DTYPES)})",
            f"np.zeros_like({a})",
            self.index(a),
        )

    def simple(self, fresh):
        value, name = self.expression(self.pick(0, 0, 1, 2)), self.pick(*self.names)
        return self.pick(
            f"{fresh} = {value}",
            f"{fresh} = {value}",
            f"{name} = ({name} + ({value})) % 9",
            f"{self.index(name)} = {value}",
            f"{self.index(name)} -= {self.operand(0)} % 3",
        )

    def statement(self):
        name, other = self.pick(*self.names), self.pick(*self.names)
        inner = [self.simple(self.pick(name, other)) for _ in range(2)]
        return self.pick(
            *[self.simple(f"v{len(self.lines)}")] * 4,
            f"if {name}.sum() % 2 == 0:\n    {inner[0]}\nelse:\n    {inner[1]}",
            f"for _ in range(n):\n    {inner[0]}\n    {name}, {other} = {other}, {name}",
            f"k = 0\nwhile k < 3 and {name}.max() > -5:\n    {inner[0]}\n    k += 1",
        )

    def add(self):
        source = self.statement()
        trial = {k: x.copy() if isinstance(x, np.ndarray) else x for k, x in self.values.items()}
        try:
            exec(source, trial)
        except (ValueError, IndexError, TypeError):
            return
        arrays = {k: x for k, x in trial.items() if k in self.names or k.startswith("v")}
        ranks_hold = all(np.ndim(x) == np.ndim(self.values.get(k, x)) for k, x in arrays.items())
        if ranks_hold and all(isinstance(x, np.ndarray) and 0 < x.size < 50_000 for x in arrays.values()):
            self.values, self.names = trial, list(arrays)
            self.lines.append(source)


def _arguments(rng, sizes, dtypes, layout):
    m, n = sizes
    shapes = {"a": (m, n), "b": (n, m), "c": (n,)}
    arrays = {k: rng.integers(-3, 4, shape).astype(dtypes[k]) for k, shape in shapes.items()}
    if layout == "strided":
        arrays |= {"a": np.asfortranarray(arrays["a"]), "c": np.repeat(arrays["c"], 2)[::-2]}
    if layout == "overlapping" and dtypes["a"] == dtypes["b"] == dtypes["c"]:
        arrays |= {"b": arrays["a"].T, "c": arrays["a"][0]}
    return arrays


def program(seed):
    """A function, and makers of its arguments: at the sizes it was written for, at others, and in odd layouts."""
    rng = np.random.default_rng(seed)
    common = rng.choice(DTYPES)
    dtypes = {name: common if rng.random() < 0.8 else rng.choice(DTYPES) for name in "abc"}
    first, second = rng.choice(SIZES[1:], 2), rng.choice((0, *SIZES), 2)
    writer = Writer(rng, _arguments(rng, first, dtypes, "packed"))
    while len(writer.lines) < 5:
        writer.add()
    body = "\n".join([*writer.lines, f"return {', '.join(writer.names[1:])}"]).replace("\n", "\n    ")
    source, file, namespace = (
        f"def generated(a, b, c, n):\n    {body}\n",
        f"<array program {seed}>",
        {"np": np},
    )
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    exec(compile(source, file, "exec"), namespace)

    def call(sizes, layout, n):
        return lambda: (*_arguments(np.random.default_rng(seed), sizes, dtypes, layout).values(), n)

    calls = [
        call(first, "packed", 2),
        call(second, "packed", 1),
        call(first, rng.choice(["strided", "overlapping"]), 3),
    ]
    return source, namespace["generated"], calls
