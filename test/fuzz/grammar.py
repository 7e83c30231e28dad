"""What generated programs are made of. A hole in braces is filled by the `Builder` method `hole_<name>`.

a, b, c: arrays, of which b and c broadcast with a     w: an array to write to     v: a 1-D array
x, y: axes of a     i, j: integers     s: a number     d: a dtype     k: a subscript of a     p: a condition
"""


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
        ({a} >> 1)
        {a}.astype({d})
        {a}.astype({d})
        {a}.copy()
        ({a} * {b} + {c})
        ({a} if {p} else {a} + {a})
    """),
]
VIEWS = _lines("""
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
    np.broadcast_to({b}, {a}.shape)
    np.lib.stride_tricks.sliding_window_view({a}, 2, axis={x})
""")
REDUCTIONS = [
    *_each("{a}.#(axis={x})", "sum sum sum max min mean any all argmax argmin prod cumsum var"),
    *_each("{a}.#(axis={x}, keepdims=True)", "sum max mean"),
    *_each("({a} - {a}.#(axis={x}, keepdims=True))", "sum max min mean"),
    *_lines("""
        ({a} * {b}).sum(axis={x})
        {a}.sum(axis=({x}, {y}))
        {a}.max(axis={x}, initial=0)
        ({a} / (np.abs({a}).sum(axis=-1, keepdims=True) + 1))
        np.maximum.accumulate({a}, axis={x})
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
    ({a}[1:] + {a}[:-1])
    ({a}[1:-1, 2:] + {a}[1:-1, :-2] - {a}[2:, 1:-1])
    np.zeros_like({a})
    np.zeros({a}.shape, {d})
    np.full({a}.shape, {s})
    np.arange({a}.shape[{x}])
    np.array([{s}, {s}])
""")
ARRAYS = ((ELEMENTWISE, 10), (VIEWS, 7), (REDUCTIONS, 4), (PRODUCTS, 2), (REARRANGEMENTS, 3))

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
    """),
]
INTEGERS = ["0", "0", "1", "1", "2", "-1", "3", "-2"]
FLOATS = ["0.5", "-1.5", "2.0", "0.25"]
SLICES = [":", ":", "1:", ":-1", "1:-1", "::2", "1::2", "::-1", "::-2", ":{i}", "{i}:", "{i}:{i} + 2", "-3:"]
DTYPES = {
    "float32": 12, "float64": 12, "int64": 4, "int32": 3, "uint8": 1, "int8": 1, "int16": 0.5, "uint32": 0.3,
    "uint64": 0.3, "bool": 1, "float16": 0.7, "complex64": 0.5, "complex128": 0.5,
}  # fmt: skip
