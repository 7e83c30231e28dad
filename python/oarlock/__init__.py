"""Oarlock compiles ordinary Python and NumPy. `oarlock.jit.to_static` is the way in."""

import importlib
from typing import Any

# fmt: off
# isort: off
import oarlock.interpreter_check  # noqa: F401  (first, so that its error comes before that of any dependency)
from numpy import float16, float32, float64, int8, int16, int32, int64, uint8, complex64, complex128, bool
from oarlock import jit, nn, static
from oarlock.errors import CompileError, DeviceError, InterpreterWarning, LoadError
from oarlock.jit.substitutes import implements
from oarlock.tensor.arithmetic import (
    abs, neg, sign, square, sqrt, reciprocal, floor, ceil, trunc, exp, expm1, log, log2, log10, log1p, sin,
    cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh, isnan, isinf, isfinite, logical_not,
    bitwise_not, add, subtract, multiply, divide, floor_divide, remainder, mod, pow, maximum, minimum, fmax,
    fmin, atan2, hypot, logaddexp, equal, not_equal, less_than, less_equal, greater_than, greater_equal,
    logical_and, logical_or, logical_xor, bitwise_and, bitwise_or, bitwise_xor, round, rsqrt, sigmoid,
    scale, add_n, clip, where, cast, isclose, allclose, matmul, mm, bmm, dot, outer, einsum,
)
from oarlock.tensor.creation import (
    full, zeros, ones, empty, full_like, zeros_like, ones_like, empty_like, arange, linspace, eye, clone,
)
from oarlock.tensor.manipulation import (
    reshape, transpose, t, moveaxis, flatten, squeeze, unsqueeze, expand, broadcast_to, expand_as, tile,
    flip, roll, tril, triu, concat, stack, slice, strided_slice, split, chunk, unbind, gather, index_select,
    take_along_axis, masked_select, masked_fill, nonzero,
)
from oarlock.tensor.reductions import (
    sum, prod, mean, max, min, all, any, var, std, argmax, argmin, logsumexp, cumsum, cumprod, sort,
    argsort, topk,
)
from oarlock.tensor.sampling import (
    seed, rand, uniform, randn, standard_normal, normal, randint, randperm, rand_like, randn_like, randint_like,
    bernoulli, poisson, multinomial,
)
from oarlock.nn.layer import ParamAttr, create_parameter
from oarlock.places import CPUPlace, CUDAPlace
from oarlock.cuda.arrays import DeviceArray
from oarlock.tensor.core import Tensor, erf, from_dlpack, to_tensor, to_variable

__all__ = [  # noqa: RUF022
    "CPUPlace", "CUDAPlace", "DeviceArray", "DeviceError",
    "CompileError", "InterpreterWarning", "LoadError", "ParamAttr", "Tensor", "abs", "acos", "acosh", "add", "add_n", "all",
    "allclose", "any", "arange", "argmax", "argmin", "argsort", "asin", "asinh", "atan", "atan2", "atanh",
    "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "bmm", "bool", "broadcast_to", "cast",
    "ceil", "chunk", "clip", "clone", "complex128", "complex64", "concat", "cos", "cosh",
    "create_parameter", "cumprod", "cumsum", "divide", "dot", "einsum", "empty", "empty_like", "equal",
    "erf", "exp", "expand", "expand_as", "expm1", "eye", "flatten", "flip", "float16", "float32", "float64",
    "floor", "floor_divide", "fmax", "fmin", "from_dlpack", "full", "full_like", "gather", "greater_equal",
    "greater_than", "hypot", "implements", "index_select", "int16", "int32", "int64", "int8", "isclose", "isfinite",
    "isinf", "isnan", "jit", "less_equal", "less_than", "linspace", "log", "log10", "log1p", "log2",
    "logaddexp", "logical_and", "logical_not", "logical_or", "logical_xor", "logsumexp", "masked_fill",
    "masked_select", "matmul", "max", "maximum", "mean", "min", "minimum", "mm", "mod", "moveaxis",
    "multiply", "neg", "nn", "nonzero", "normal", "not_equal", "ones", "ones_like", "outer", "pow", "prod",
    "rand", "randint", "randn", "randperm", "reciprocal", "remainder", "reshape", "roll", "round", "rsqrt",
    "scale", "seed", "sigmoid", "sign", "sin", "sinh", "slice", "sort", "split", "sqrt", "square",
    "squeeze", "stack", "static", "std", "strided_slice", "subtract", "sum", "t", "take_along_axis", "tan",
    "tanh", "tile", "to_tensor", "to_variable", "topk", "transpose", "tril", "triu", "trunc", "uint8",
    "unbind", "uniform", "unsqueeze", "var", "where", "zeros", "zeros_like",
    "bernoulli", "multinomial", "poisson", "rand_like", "randint_like", "randn_like", "standard_normal",
]
# fmt: on


def __getattr__(name: str) -> Any:
    if name == "ir":  # It imports MLIR, which takes longer than all the rest.
        return importlib.import_module("oarlock.ir")
    if name == "RewriteError":  # Tracebacks and pickles give it this name.
        return importlib.import_module("oarlock.ir").RewriteError
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("oarlock")
    raise AttributeError(f"module 'oarlock' has no attribute '{name}'")
