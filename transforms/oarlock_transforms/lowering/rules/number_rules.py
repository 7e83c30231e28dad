"""Lowering of elementwise ops, conversions and Python's arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from oarlock_dialect import c_library
from oarlock_dialect.ops import arrays, lowered, python_numbers
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.complex_numbers import fused_multiply
from oarlock_dialect.ops.math_functions.powers import is_multiplied, power
from oarlock_dialect.ops.python_numbers import TOO_LARGE, PythonArithmetic
from oarlock_dialect.types import BOOL, FLOAT32, FLOAT64, INT64, UINT64, Array, Number
from oarlock_transforms.fusion.shapes import stretch
from oarlock_transforms.fusion.tensors import Cost, Reader, Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Index, Node, Poly
from oarlock_transforms.lowering.lowering import Lowering, rule
from oarlock_transforms.lowering.rules.array_rules import reduced


def _is_costly(op: ew.Elementwise, operands: list[Tensor]) -> bool:
    if op is power:
        return operands[1].scalar is None or operands[1].scalar.known not in (1, 2, 3, 4)
    return op.costly


def _converted(lowering: Lowering, operand: Tensor, type_: Array | Number, dtype: np.dtype) -> Tensor:
    """`operand` as `dtype`. A Python number must fit, where an array would wrap."""
    if operand.scalar is None or not ew.may_overflow(type_, dtype):
        return operand.converted(dtype)
    number, check, limits = operand.scalar, lowering.host.check, np.iinfo(dtype)
    if number.dtype == FLOAT64:
        size = nodes.apply(ew.absolute, number)
        too_large = nodes.negate(nodes.apply(ew.less, size, nodes.constant(2.0**63, FLOAT64)))
        with lowering.host.when(too_large):  # So that a number that fits meets one test.
            check(nodes.apply(ew.isnan, number), ValueError, "cannot convert float NaN to integer")
            check(nodes.apply(ew.isinf, number), OverflowError, "cannot convert float infinity to integer")
            check(too_large, OverflowError, TOO_LARGE)
    whole = Poly.of(nodes.cast(number, INT64))
    if dtype != INT64:
        outside = nodes.either(whole.below(int(limits.min)), Poly.of(min(limits.max, 2**63 - 1)).below(whole))
        check(outside, OverflowError, f"Python integer {{}} out of bounds for {dtype}", whole)
    return Tensor.of_scalar(nodes.cast(whole.node, dtype))


@rule(ew.cast)
def _cast(lowering: Lowering, x: Tensor, dtype: np.dtype) -> Tensor:
    lowering.shapes.limits.check_array(x.shape, dtype)
    return _converted(lowering, x, lowering.operand_types[0], dtype)


@rule(ew.Elementwise)
def _elementwise(lowering: Lowering, *given: Tensor) -> Tensor:
    op, types = lowering.instruction.op, lowering.operand_types
    assert isinstance(op, ew.Elementwise)
    *dtypes, dtype = op.loop(*types)
    operands = [_converted(lowering, *triple) for triple in zip(given, types, dtypes, strict=True)]
    shape = lowering.shapes.broadcast(*(operand.shape for operand in operands))
    lowering.shapes.limits.check_array(shape, dtype, *(operand.shape for operand in operands))
    if op is power and dtypes[1].kind == "i":
        lowering.host.check(
            _any_negative(lowering, *operands),
            ValueError,
            "Integers to negative integer powers are not allowed.",
        )
    if not shape:
        return Tensor.of_scalar(_scalar(lowering, op, [lowering.scheduler.scalar(x) for x in operands]))
    views = [stretch(operand.shape, shape) for operand in operands]

    may_be_root = op is power and dtype.kind == "f" and not operands[1].shape

    def element(reader: Reader, index: Index) -> Node:
        elements = [reader.at(x, view.source(index)) for x, view in zip(operands, views, strict=True)]
        if dtype.kind == "c" and op.name in ("multiply", "square"):
            return nodes.make(fused_multiply, (elements[0], elements[-1]), dtype)
        return _power_of_array(*elements) if may_be_root else nodes.apply(op, *elements)

    return Tensor(
        shape, dtype, element, Cost.COSTLY if _is_costly(op, operands) else Cost.CHEAP, tuple(operands)
    )


def _power_of_array(base: Node, exponent: Node) -> Node:
    """For one exponent of 0.5 NumPy takes square roots, which differ from powers at -0.0 and -inf."""
    powered = nodes.apply(power, base, exponent)
    if exponent.known is not None:
        return nodes.apply(ew.sqrt, base) if exponent.known == 0.5 else powered

    def equals(x: Node, number: float) -> Node:
        return nodes.apply(ew.equal, x, nodes.constant(number, x.dtype))

    differs = nodes.both(equals(exponent, 0.5), nodes.either(equals(base, 0), equals(base, -np.inf)))
    root = nodes.apply(ew.multiply, base, nodes.constant(0, base.dtype))
    return nodes.apply(ew.where, differs, root, powered)


def _scalar(lowering: Lowering, op: ew.Elementwise, operands: Sequence[Node]) -> Node:
    """The C library takes what the interpreter would give it: Python's numbers, and powers of any scalars.

    That gives the same bits, which a chaotic recurrence needs, and is quicker for one number. A ufunc of a NumPy
    scalar must agree with that of an array, so it keeps the op's own code.
    """
    dtype, function = operands[0].dtype, c_library.REAL_FUNCTIONS.get(op.name)
    if function is None or dtype not in (FLOAT32, FLOAT64) or lowering.host.on_gpu:
        return nodes.apply(op, *operands)
    are_pythons = all(isinstance(type_, Number) for type_ in lowering.operand_types)
    in_library = not is_multiplied(operands[1].known) if op is power else are_pythons
    return nodes.make(function, operands, dtype) if in_library else nodes.apply(op, *operands)


def _any_negative(lowering: Lowering, base: Tensor, exponent: Tensor) -> Node:
    least = lowering.scheduler.scalar(reduced(exponent, arrays.reduce_min) if exponent.shape else exponent)
    return nodes.both(Poly.of(nodes.cast(least, INT64)).below(0), Poly.product(base.shape).differs(0))


@rule(PythonArithmetic)
def _python_arithmetic(lowering: Lowering, *given: Tensor) -> Node:
    op, types = lowering.instruction.op, lowering.operand_types
    assert isinstance(op, PythonArithmetic)
    dtype = op.working_dtype(*types)
    operands = [nodes.cast(lowering.scheduler.scalar(operand), dtype) for operand in given]
    result = _scalar(lowering, op.computed_by, operands)
    for test, failure in enumerate(op.failures(*types)):
        failed = nodes.make(lowered.fails, operands + [result] * failure.takes_result, BOOL, (op, test))
        lowering.host.check(failed, failure.error, failure.message)
    if dtype == INT64 and op.function in (operator.add, operator.sub, operator.mul, operator.neg):
        # Sizes that users compute stay polynomials, so that they can be proved equal to others.
        polynomial = op.function(*map(Poly.of, operands))
        if len(polynomial.terms) <= 8 and all(len(factors) <= 4 for factors, _ in polynomial.terms):
            return polynomial.node
    return result


@rule(python_numbers.PythonComparison)
def _python_comparison(lowering: Lowering, *given: Tensor) -> Node:
    op, rounded = lowering.instruction.op, _python_arithmetic(lowering, *given)
    assert isinstance(op, PythonArithmetic)
    operands, dtype = [lowering.scheduler.scalar(x) for x in given], op.working_dtype(*lowering.operand_types)
    may_round = any(x.dtype == INT64 and (x.known is None or abs(x.known) > 2**53) for x in operands)
    if dtype == INT64 or not may_round:
        return rounded
    # If the int rounds to the float, the float is whole, and they compare as ints. Only 2**63 is too large for that.
    a, b = (nodes.cast(x, dtype) for x in operands)
    is_beyond = nodes.apply(ew.equal, a, nodes.constant(2.0**63, dtype))
    wholes = [nodes.apply(ew.where, is_beyond, int(x.dtype != INT64), nodes.cast(x, INT64)) for x in operands]
    return nodes.apply(ew.where, nodes.apply(ew.equal, a, b), nodes.apply(op.computed_by, *wholes), rounded)


@rule(python_numbers.item)
def _item(lowering: Lowering, x: Tensor | None) -> Node | None:
    if x is None:  # A checkpoint lists every option of a choice, those that are undefined too.
        return None
    number = nodes.cast(lowering.scheduler.scalar(x), lowering.result_type.dtype)
    if x.dtype == UINT64:
        lowering.host.check(Poly.of(number).below(0), OverflowError, TOO_LARGE)
    return number
