"""PaddlePaddle's names for the dialect's ops, for their operands and for their attributes."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import oarlock_dialect.ops  # noqa: F401  (fills OPS)
from oarlock.ir.errors import RewriteError
from oarlock_dialect.schema import OPS, Op

IGNORED = ("is_test", "use_mkldnn", "use_cudnn", "infer_flags", "momentum")
"""Attributes that say nothing about what an op computes in inference."""


@dataclass(frozen=True)
class Alias:
    op: Op | None
    slots: tuple[str, ...] = ()
    """The names of the operands, in order."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    implied: Mapping[str, Callable[[int], Any]] = field(default_factory=dict)
    """Attributes that the op lacks, each with the one value that it has, given the first operand's rank."""
    constant: str | None = None
    """An attribute that the op takes as its last operand."""


def _alias(
    op: str, slots: str, implied: Mapping[str, Callable[[int], Any]] | None = None, **renamed: str
) -> Alias:
    return Alias(OPS[op], tuple(slots.split()), renamed, implied or {})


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

ALIASES = {
    **{f"elementwise_{name}": _alias(op, "X Y", {"axis": _always(-1)}) for name, op in _ELEMENTWISE.items()},
    **{
        f"reduce_{name}": _alias(f"reduce_{name}", "X", dim="axes", keep_dim="keepdims")
        for name in ("mean", "sum", "prod", "max", "min")
    },
    "sum": _alias("add_n", "X"),
    "matmul_v2": _alias("matmul", "X Y", {"trans_x": _always(False), "trans_y": _always(False)}),
    "mul": _alias("matmul", "X Y", {"x_num_col_dims": _all_but_last, "y_num_col_dims": _always(1)}),
    "pow": Alias(OPS["power"], ("X",), constant="factor"),
    "unsqueeze2": _alias("expand_dims", "X"),
    "transpose2": _alias("transpose", "X", axis="axes"),
    "reshape2": _alias("reshape", "X"),
    "concat": _alias("concat", "X"),
    "slice": _alias("slice", "Input", {"decrease_axis": _always(())}, strides="steps"),
    "cast": _alias("cast", "X", out_dtype="dtype"),
    "abs": _alias("absolute", "X"),
    "scale": _alias("scale", "X"),
    "relu": _alias("relu", "X"),
    "softmax": _alias("softmax", "X"),
    "conv2d": _alias(
        "conv2d",
        "Input Filter Bias",
        {"data_format": _NCHW},
        strides="stride",
        paddings="padding",
        dilations="dilation",
    ),
    "fc": _alias("fc", "Input W Bias", {"in_num_col_dims": _all_but_last, "activation_type": _always("")}),
    "batch_norm": _alias("batch_norm", "X Mean Variance Scale Bias", {"data_layout": _NCHW}),
    "layer_norm": _alias("layer_norm", "X Scale Bias"),
}


def alias_for(op: Op | None) -> Alias:
    """The names that an op answers to when it was not made under one of them."""
    return next((alias for alias in ALIASES.values() if alias.op is op), Alias(op, ("X", "Y")))


def named_alias(name: str) -> Alias:
    if name in ALIASES:
        return ALIASES[name]
    if name in OPS and len(OPS[name].results) > 1:
        raise RewriteError(f"`{name}` has several results, and a pattern's ops must have one each")
    if name in OPS and not OPS[name].lowered:
        return alias_for(OPS[name])
    close = difflib.get_close_matches(
        name, [*ALIASES, *(op.name for op in OPS.values() if not op.lowered)], 1
    )
    raise RewriteError(f"there is no op called `{name}`" + "".join(f"; did you mean `{x}`?" for x in close))
