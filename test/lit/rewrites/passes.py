"""The passes that the tests in this folder load."""

import numpy as np

import oarlock
from oarlock.ir import PassDesc, RegisterPass
from oarlock.static import InputSpec

OP = PassDesc.OP


@RegisterPass
def mixed_spellings():
    return lambda a, b, c: OP.elementwise_add(X=a + b, Y=c).Output("Out"), lambda a, b, c: OP.sum(X=[a, b, c])


@RegisterPass
def any_transpose():
    def replace(x):
        return OP.reduce_max(X=x, reduce_all=True)

    return lambda x: OP.transpose2(X=x).max(), replace


@RegisterPass
def double_negation():
    return lambda x: np.negative(-x), lambda x: x


@RegisterPass(input_specs={"x": InputSpec([2, 2, 2])})
def two_swaps():
    return lambda x: oarlock.transpose(x.transpose(0, 2, 1), [0, 2, 1]), lambda x: x


def two_products(x, u, v):
    return x @ u, x @ v


@RegisterPass(input_specs={"u": InputSpec([4, 2]), "v": InputSpec([4, 3])})
def fixed_products():
    def replace(x, u, v):
        both = x @ np.concatenate([u, v], axis=1)
        return both[:, 0:2], both[:, 2:5]

    return two_products, replace


@RegisterPass
def add_first():
    def pattern(a, b):
        a.Attr("shape")[0].Mod(2).EQ(0)
        (a.Attr("shape").Size() - 1).EQ(2)
        first, second = OP.transpose2(X=a), OP.transpose2(X=b)
        second.Attr("axis").EQ(first.Attr("axis"))
        return first + second

    def replace(a, b):
        moved = OP.transpose2(X=a + b)
        moved.Attr("axis").MappedPattern(op="transpose2", index=1, name="axis")
        return moved

    return pattern, replace


@RegisterPass
def products_in_numpy():
    def replace(x, u, v):
        both, cut = x @ np.concatenate([u, v], axis=1), u.shape[1]
        return both[:, :cut], both[:, cut : cut + v.shape[1]]

    return two_products, replace


@RegisterPass
def products_in_ops():
    def replace(x, u, v):
        both, cut = OP.matmul_v2(X=x, Y=OP.concat(X=[u, v], axis=1)), u.Attr("shape")[1]
        bounds = (0, cut), (cut, cut + v.Attr("shape")[1])
        return [OP.slice(Input=both, axes=[1], starts=[start], ends=[end]) for start, end in bounds]

    return two_products, replace
