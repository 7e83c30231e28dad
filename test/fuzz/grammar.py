"""What generated programs are made of. A hole in braces is filled by the `Builder` method `hole_<name>`.

a, b, c: arrays, of which b and c broadcast with a     w: an array to write to     v: a 1-D array
x, y: axes of a     i, j: integers     s: a number     d: a dtype     k: a subscript of a     p: a condition
"""

import importlib.util

import numpy as np

NAMES = {"np": np}
"""The globals of a generated program."""


def _each(pattern, words):
    return [pattern.replace("#", word) for word in words.split()]


def _lines(text):
    return [line.strip() for line in text.strip().splitlines()]


ELEMENTWISE = [
    *_each("({a} # {b})", "+ + + - - * * * / // % & | ^ < >= == !="),
    *_each("({a} # {s})", "+ - * * / // % > <= =="),
    *_each("({s} # {a})", "+ - * /"),
    *_each("np.#({a}, {b})", "maximum minimum logical_and logical_xor fmax hypot copysign"),
    *_each("np.#({a})", "abs negative square sign floor rint isnan exp tanh sin invert real conj"),
    *_lines("""
        np.where({a} > {s}, {b}, {c})
        np.where({a} < {b}, {s}, {a})
        np.sqrt(np.abs({a}))
        np.log1p(np.abs({a}))
        np.clip({a}, -1, {j})
        ({a} ** 2)
        ({a} ** {s})
        ({a} >> 1)
        ({a} * {d}({j}))
        (~({a} > {b}) | ({c} == 0))
        np.nan_to_num({a}, posinf=9, neginf=-9)
        np.divide({a}, {b}, out=np.zeros({a}.shape), where={b} != 0)
        np.asarray({a}, {d})
        np.ascontiguousarray({a})
        (lambda x, y: x * y - x)({a}, {b})
        {a}.astype({d})
        {a}.astype({d})
        {a}.copy()
        ({a} * {b} + {c})
        ({a} if {p} else {a} + {a})
    """),
]
VIEWS = _lines("""
    {a}.view({d}).view({a}.dtype)
    {a}.astype(np.int16).view(np.uint8)
    np.lib.stride_tricks.as_strided({a}, {a}.shape, {a}.strides)
    {a}[{k}]
    {a}[{k}]
    {a}[{k}]
    {a}[{k}]
    {a}.T
    {a}.T
    {a}[::-1]
    {a}[:, None]
    {a}.swapaxes({x}, {y})
    np.flip({a}, {x})
    np.expand_dims({a}, {x})
    {a}.reshape(-1)
    {a}.ravel()
    {a}.reshape({a}.shape[::-1])
    {a}.reshape(len({a}), -1)
    {a}[: len({a}) // 2 * 2].reshape(-1, 2)
    {a}.diagonal()
    {a}.real
    np.array_split({a}, 2, axis={x})[{j}]
    np.rot90({a})
    ({a}, {a}[::-1])[{i} % 2]
    ({a} if {p} else {a}[1:])
    np.broadcast_to({b}, {a}.shape)
    np.lib.stride_tricks.sliding_window_view({a}, 2, axis={x})
""")
REDUCTIONS = [
    *_each("{a}.#(axis={x})", "sum sum sum max min mean any all argmax argmin prod cumsum var std"),
    *_each("np.#({a}, axis={x})", "nansum nanmax count_nonzero ptp median linalg.norm"),
    *_each("{a}.#(axis={x}, keepdims=True)", "sum max mean"),
    *_each("({a} - {a}.#(axis={x}, keepdims=True))", "sum max min mean"),
    *_lines("""
        ({a} * {b}).sum(axis={x})
        {a}.sum(axis=({x}, {y}))
        {a}.max(axis={x}, initial=0)
        ({a} / (np.abs({a}).sum(axis=-1, keepdims=True) + 1))
        np.maximum.accumulate({a}, axis={x})
        {a}.sum(axis={x}, where={b} > 0)
        (lambda e: e / e.sum(axis={x}, keepdims=True))(np.exp({a} - {a}.max(axis={x}, keepdims=True)))
        (lambda d: d / np.sqrt((d * d).mean(axis=-1, keepdims=True) + 1))({a} - {a}.mean(axis=-1, keepdims=True))
        (({a}[:, None] - {b}[None]) ** 2).sum(axis={x})
        np.lib.stride_tricks.sliding_window_view({a}, (2, 2), axis=(-2, -1))[..., ::2, :, :, :].max(axis=(-2, -1))
    """),
]
PRODUCTS = _lines("""
    ({a} @ {any})
    ({a} @ {any})
    ({any} @ {a})
    ({a} @ {any}.T)
    ({a}.T @ {b})
    ({a} @ {b}.T)
    np.maximum({a} @ {any} + {s}, 0)
    np.dot({a}, {any})
    np.outer({v}, {a})
    np.einsum("ij,ij->i", {a}, {b})
    np.einsum("ij,kj->ik", {a}, {b})
    np.einsum("...i,...i->...", {a}, {b})
    np.tensordot({a}, {b}, axes=(-1, -1))
    ({a} @ {b}.swapaxes(-1, -2))
    ({a}.swapaxes(-1, -2) @ ({b} + {c}) * {s})
    (lambda e: e / e.sum(axis=-1, keepdims=True) @ {b})(np.exp({a} @ {b}.swapaxes(-1, -2) / 64))
    (lambda e: e / e.sum(-1, keepdims=True) @ {c})((lambda z: np.exp(z - z.max(-1, keepdims=True)))({a} @ {b}.swapaxes(-1, -2)))
    np.einsum("...ijkl,kl->...ij", np.lib.stride_tricks.sliding_window_view({a}, (2, 3), axis=(-2, -1)), {any}[:2, :3])
    np.convolve({v}, {a}[:3], "same")
""")
REARRANGEMENTS = _lines("""
    np.concatenate([{a}, {b}], axis={x})
    np.stack([{a}, {b}], axis={x})
    np.roll({a}, {i}, axis={x})
    np.diff({a}, axis={x})
    np.pad({a}, 1)
    np.pad({a}, (1, 2), mode="edge")
    np.tile({a}, 2)
    np.repeat({a}, 2, axis={x})
    np.sort({a}, axis={x})
    np.argsort({a}, axis={x}, kind="stable")
    np.tril({a})
    {a}[{a} > {s}]
    {a}[{v} > 0]
    {a}[np.arange(0, len({a}), 2)]
    {a}[({v} > 0) * 1]
    np.take({a}, [0, -1], axis={x})
    np.flatnonzero({a})
    np.take_along_axis({a}, {b}.argmax(axis={x}, keepdims=True), axis={x})
    {a}[np.arange(len({a})), {b}.argmin(axis=1)]
    {a}[..., [1, 0, {i}]]
    np.bincount(({v} > 0) + 2 * ({v} > 1), minlength=4)
    np.searchsorted(np.sort({v}), {a})
    np.unique({a})
    np.append({a}, {s})
    np.delete({a}, {i}, axis={x})
    {a}.flatten("F")
    np.eye(len({a}), dtype={d})
    np.stack([p - q for p, q in zip({a}, {b}[::-1])])
    sum(n * row for n, row in enumerate({a}))
    ({a}[1:] + {a}[:-1])
    ({a}[1:-1, 2:] + {a}[1:-1, :-2] - {a}[2:, 1:-1])
    np.zeros_like({a})
    np.zeros({a}.shape, {d})
    np.full({a}.shape, {s})
    np.arange({a}.shape[{x}])
    np.array([{s}, {s}])
""")
DRAWS = _each(
    "np.random.default_rng(i + 1).#",
    "random({a}.shape) integers(9,size={a}.shape) normal({a}) permutation({a},axis={x}) choice({a},3)",
)
ARRAYS = ((ELEMENTWISE, 10), (VIEWS, 7), (REDUCTIONS, 4), (PRODUCTS, 5), (REARRANGEMENTS, 3), (DRAWS, 0.7))
if importlib.util.find_spec("scipy"):
    NAMES["special"] = importlib.import_module("scipy.special")
    ELEMENTWISE += [*_each("special.#({a})", "expit erf ndtr"), "special.xlogy({a}, {b})"]

NUMBERS = [
    *_each("{a}.#()", "sum sum max min mean argmax"),
    *_lines("""
        {a}[{element}]
        {a}[{element}]
        {a}[{element}]
        ({a}[{element}] * {s})
        ({a}[{element}] + {s})
        float({a}[{element}])
        ({a} > {b}).sum()
        ({v} @ {v})
        {a}.shape[{x}]
        ({s} - {i})
        abs({s})
        ({s} * {s})
        ({s} // 2)
        ({s} % 3)
        ({s} / 4)
        ({s} if {p} else {s})
        max({s}, {s})
        min({a}[{element}], {s})
        int({a}[{element}] > 0)
        {a}.flat[{i}]
        {a}.size
    """),
]
CONDITIONS = _lines("""
    {i} > {j}
    {i} % 2
    {s} > 0
    {s} <= {j}
    len({a}) > 4
    ({a} > {b}).any()
    {a}.sum() > 0
    {i} > 0 and {s} < 1
""")
# `np.add.at` writes even to a read-only array, so another write goes first.
WRITES = [
    *_each("{w}[{k}] #= {s}", "+ *"),
    *_each("{w}[{element}] #= {s}", "+ - +"),
    *_each("{w}[...] #= {b}", "+ - *"),
    *_each("{name} #= {b}", "+ + - * / &"),
    *_lines("""
        {name} += {s}
        {w}[{k}] = {s}
        {w}[{element}] = {s}
        {w}[{element}] = {s}
        {w}[...] = {b}
        {w}[...] = {b}
        {w}[{k}] = {b}[{k}]
        {w}[{k}] += {b}[{k}]
        {w}[{k}] = {any}
        {w}[1:] = {w}[:-1]
        {w}[:-1] += {w}[1:]
        {w}[::-1] = {w} + {b}
        {w}[1:-1] = {w}[2:] - {w}[:-2]
        {w}[..., 1:] -= {w}[..., :-1]
        {w}[...] -= {w}[0]
        {w}[...] -= {w}.max(axis={x}, keepdims=True)
        {w}[...] += {w}.T
        {w}[...] = {w} @ {any}
        {w}[0], {w}[-1] = {w}[-1], {w}[0]
        {w}[{w} > {s}] = {j}
        {w}[{b} > 0] += 1
        {w}[[0, -1]] = {w}[[-1, 0]]
        np.add({w}, {b}, out={w})
        np.multiply({b}, {c}, out={w})
        np.copyto({w}, {b} + {w}, where={c} > 0)
        {w}[0] = 1; np.add.at({w}, [0, 0, -1], 1)
        {w}.fill({s})
        {w}.sort(axis={x})
        {w}.flat[{i}] = abs({s})
        {w}[{element}], {w}[0] = {w}.max(), {w}[{element}]
        {w}[:, [0, 0]] += 1
        np.fill_diagonal({w}, {j})
        np.cumsum({w}, axis={x}, out={w})
        np.sum({any}, axis=0, out={w})
        np.matmul({w}, {any}, out={w}[:, :])
        np.negative({w}[::-1], out={w})
    """),
]
SCALAR_WRITES = _lines("""
    {w}[{element}] = {s}
    {w}[{element}] += {s}
    {w}[{element}] = {w}[{other_element}] + {s}
    {w}[{element}] = max({w}[{other_element}], {s})
    {w}[{element}], {w}[{other_element}] = {w}[{other_element}], {w}[{element}]
    {w}[{i}] = {w}[{i} - 1] + {s}
    {w}[{i}] -= {w}[{j}] * {s}
    {w}[..., {i}] += {w}[..., {i} - 1]
    {w}[{i}:] += {w}[{i} - 1]
""")
"""For loops, whose counters fill the holes."""
IDIOMS = [
    "{new} = None\nfor {other} in {a}:\n    {new} = {other} if {new} is None else {new} + {other}",
    "{new} = 0\nfor {other} in {a}:\n    {new} += {other} * {s}",
    "{other} = []\nfor _ in range(i + 2):\n    {other}.append({a})\n    {other}[-1][0] += 1\n{new} = np.stack({other})",
    "{other} = [{a}, {a}[::-1], {a} + {a}]\n{other}[i][...] += {other}[i - 1]\n{new} = {other}[0]",
    "{other} = dict(x={a}, y={a}.copy())\nif {p}:\n    {other}['y'] = {other}['x']\n{other}['y'] += {b}\n{new} = {other}['x']",
    "def {other}(x, y):\n    x[1:] += y[:-1]\n    return x if {p} else x * y\n{new} = {other}({a}, {b})",
    "{new}, {other} = {a}, {a}.copy()\nfor _ in range(i + 2):\n    {other}[1:-1] = {new}[2:] - {new}[:-2]\n"
    "    {new}, {other} = {other}, {new}",
    "{new} = {a}\nwhile len({new}) > 2:\n    {new} = {new}[1::2] + {new}[:-1:2]",
    "{other}, {new} = np.random.default_rng(1), {a} * 1.0\nfor _ in range(i + 2):\n"
    "    {new} = {new} + {other}.random({new}.shape) * {other}.integers(3)",
    "{new} = {a}.astype(np.int32, order='C')\n{other} = {new}.view(np.int16)\n{other}[{k}] += 1\n{new} += {other}[..., ::2]",
    "{new} = {a}.sum(keepdims=True).reshape(())\n{other} = {new}\n{new} += {s}",
]  # fmt: skip
_CELLS = (
    "{new} = {w}\nfor r in range({margin}, len({new}) - {other_margin}):\n"
    "    for s in range({margin}, {new}.shape[1] - {other_margin}):\n        "
)
_NEIGHBOUR = "{new}[r + {shift}, s + {other_shift}]"
IDIOMS += [
    _CELLS + "{new}[r, s] = ({new}[r, s - 1] + " + _NEIGHBOUR + ") / 2",
    _CELLS + "{new}[r, s] += min({new}[r, s - 1], {new}[r - 1, s], " + _NEIGHBOUR + ")",
    _CELLS + "{new}[r + {shift}, s + {other_shift}] = {new}[r, s - 1] - {variable}[r, s]; {new}[r, s] = t",
    "{w}[...] += {b} * {s}\n{other} = {w}[{k}]\n{other} -= {c}[{k}]\n{new} = ({w} * {c}).sum()",
    "{new}, {other} = {a} + {b}, {a} * {c}\n{a}[...] = {other}\n{new} -= {other}[::-1].max()",
]
INTEGERS = ["0", "0", "1", "1", "2", "-1", "3", "-2"]
FLOATS = ["0.5", "-1.5", "2.0", "0.25"]
SLICES = [":", ":", "1:", ":-1", "1:-1", "::2", "1::2", "::-1", "::-2", ":{i}", "{i}:", "{i}:{i} + 2", "-3:"]
DTYPES = {
    "float32": 12, "float64": 12, "int64": 4, "int32": 3, "uint8": 1, "int8": 1, "int16": 0.5, "uint32": 0.3,
    "uint64": 0.3, "bool": 1, "float16": 0.7, "complex64": 0.5, "complex128": 0.5,
}  # fmt: skip
