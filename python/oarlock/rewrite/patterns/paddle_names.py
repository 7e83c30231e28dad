"""PaddlePaddle's names for the dialect's ops, for their operands and for their attributes."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import oarlock_dialect.ops  # noqa: F401  (fills OPS)
from oarlock.rewrite.errors import RewriteError
from oarlock_dialect.schema import OPS, Op

IGNORED = ("is_test", "use_mkldnn", "use_cudnn", "infer_flags", "momentum")
"""Attributes that say nothing about what an op computes in inference."""


@dataclass(frozen=True)
class PaddleOp:
    op: Op | None
    slots: tuple[str, ...] = ()
    """The names of the operands, in order."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    implied: Mapping[str, Callable[[int], Any]] = field(default_factory=dict)
    """Attributes that the op lacks, each with the one value that it has, given the first operand's rank."""
    constant: str | None = None
    """An attribute that the op takes as its last operand."""


def _paddle_op(
    op: str, slots: str, implied: Mapping[str, Callable[[int], Any]] | None = None, **renamed: str
) -> PaddleOp:
    return PaddleOp(OPS[op], tuple(slots.split()), renamed, implied or {})


def _always(value: Any) -> Callable[[int], Any]:
    def implied_value(rank: int) -> Any:
        return value

    return implied_value


def _all_but_last(rank: int) -> int:
    return rank - 1


_ELEMENTWISE = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "max": "maximum",
    "min": "minimum",
    "pow": "power",
    "mod": "remainder",
    "floordiv": "floor_divide",
}
_NCHW = _always("NCHW")

PADDLE_OPS = {
    **{
        f"elementwise_{name}": _paddle_op(op, "X Y", {"axis": _always(-1)})
        for name, op in _ELEMENTWISE.items()
    },
    **{
        f"reduce_{name}": _paddle_op(f"reduce_{name}", "X", dim="axes", keep_dim="keepdims")
        for name in ("mean", "sum", "prod", "max", "min")
    },
    "sum": _paddle_op("add_n", "X"),
    "matmul_v2": _paddle_op("matmul", "X Y", {"trans_x": _always(False), "trans_y": _always(False)}),
    "mul": _paddle_op("matmul", "X Y", {"x_num_col_dims": _all_but_last, "y_num_col_dims": _always(1)}),
    "pow": PaddleOp(OPS["power"], ("X",), constant="factor"),
    "unsqueeze2": _paddle_op("expand_dims", "X"),
    "transpose2": _paddle_op("transpose", "X", axis="axes"),
    "reshape2": _paddle_op("reshape", "X"),
    "concat": _paddle_op("concat", "X"),
    "slice": _paddle_op("slice", "Input", {"decrease_axis": _always(())}, strides="steps"),
    "cast": _paddle_op("cast", "X", out_dtype="dtype"),
    "abs": _paddle_op("absolute", "X"),
    "scale": _paddle_op("scale", "X"),
    "relu": _paddle_op("relu", "X"),
    "softmax": _paddle_op("softmax", "X"),
    "conv2d": _paddle_op(
        "conv2d",
        "Input Filter Bias",
        {"data_format": _NCHW},
        strides="stride",
        paddings="padding",
        dilations="dilation",
    ),
    "fc": _paddle_op(
        "fc", "Input W Bias", {"in_num_col_dims": _all_but_last, "activation_type": _always("")}
    ),
    "batch_norm": _paddle_op("batch_norm", "X Mean Variance Scale Bias", {"data_layout": _NCHW}),
    "layer_norm": _paddle_op("layer_norm", "X Scale Bias"),
}


def paddle_op_for(op: Op | None) -> PaddleOp:
    """The names that an op answers to when it was not made under one of them."""
    return next(
        (paddle_op for paddle_op in PADDLE_OPS.values() if paddle_op.op is op), PaddleOp(op, ("X", "Y"))
    )


def paddle_op_named(name: str) -> PaddleOp:
    if name in PADDLE_OPS:
        return PADDLE_OPS[name]
    if name in OPS and len(OPS[name].results) > 1:
        raise RewriteError(f"`{name}` has several results, and a pattern's ops must have one each")
    if name in OPS and not OPS[name].lowered:
        return paddle_op_for(OPS[name])
    close = difflib.get_close_matches(
        name, [*PADDLE_OPS, *(op.name for op in OPS.values() if not op.lowered)], 1
    )
    raise RewriteError(f"there is no op called `{name}`" + "".join(f"; did you mean `{x}`?" for x in close))
