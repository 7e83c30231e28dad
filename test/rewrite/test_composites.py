"""Composite ops behave as the inlined calls would, and loaded ones cannot lie about their bodies."""

import re
import traceback

import numpy as np
import pytest
from mlir import ir
from rewriting import floats, program_of

import oarlock
from oarlock.nn import functional as F
from oarlock.static import InputSpec
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.registration import mlir_session
from oarlock_dialect.schema import OPS
from oarlock_transforms.program.check_types import MalformedProgram, check_saved
from oracle import check

IMAGES = floats((2, 3, 4, 4), (3, 3, 3, 3), (3,))


def every_composite(x, w, c):
    y = F.relu(F.batch_norm(F.conv2d(x, w, c, padding=[1, 1]), c, c * c, c))
    z = oarlock.add_n([F.softmax(oarlock.scale(y, 2, 0.5)), F.layer_norm(y, 4), F.linear(y, y[0, 0]), 1])
    return z.mean(), np.mean(z, (-1, 1), keepdims=True)


def test_each_call_is_one_op_and_gives_numpys_result():
    program = program_of(every_composite, IMAGES, [InputSpec([None, 3, None, 4])])
    counts = program.op_counts()
    expected = {op.name: 1 for op in OPS.values() if isinstance(op, Composite)} | {"reduce_mean": 2}
    assert {name: counts[name] for name in expected} == expected
    check(every_composite, IMAGES, (*floats((1, 3, 2, 4)), *IMAGES[1:]), compiled=program)


def test_tensors_stay_tensors():
    def graph(x, w):
        return F.linear(x, w), x.mean(0), F.relu(w), np.mean(x, dtype="float64")

    x, w = floats((2, 2), (2, 2))
    check(graph, lambda: (oarlock.to_tensor(x), w), (x, w))


def test_a_shared_body_fails_at_the_line_that_used_it():
    def graph(x, y, w):
        first = F.conv2d(x, w)
        return first, F.conv2d(y, w)

    x, w, _ = IMAGES
    program = program_of(graph, (x, x, w), [InputSpec([2, None, 4, 4])] * 2)
    assert str(program).count("func.func private") == 1
    with pytest.raises(ValueError, match="does not fit 2 channels") as caught:
        program(x, x[:, :2], w)
    assert traceback.extract_tb(caught.tb)[-1].line == "return first, F.conv2d(y, w)"


def test_calls_that_one_op_cannot_stand_for_are_inlined():
    def guarded(x, w, factor):
        try:
            return F.linear(oarlock.scale(x, factor), w)
        except ValueError:
            return x

    calls = [(*floats((2, size), (3, 3)), 0.5) for size in (3, 2)]
    program = program_of(guarded, calls[0], [InputSpec([2, None])])
    assert not {"fc", "scale"} & set(program.op_counts())
    check(guarded, *calls, compiled=program)
    check(lambda x: x.mean(axis=5), floats((2, 2)))
    check(lambda x: (x.mean(), oarlock.add_n([x])), (np.array(2.0),))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (r'body = "\w+"', 'body = "main"', "no private function"),
        (r'errors = "ValueError"', 'errors = ""', "stated errors"),
        (
            r'"oar.softmax"\(%arg0\)(.*): \(tensor<2x\?xf32>\)',
            r'"oar.softmax"(%arg1)\1: (tensor<2xf32>)',
            "other types",
        ),
        (
            r'"oar.exp"\((%\w+)\)',
            r'"oar.relu"(\1) {body = "main", errors = "", type = tensor<2x?xf32>}',
            "not allowed in the body",
        ),
        (r'"oar.exp"\((%\w+)\)', r'"oar.exp"(\1) {fast}', "`fast` is not allowed"),
        (r"(@main.*) \{\n", r"\1 attributes {oar.disjoint} {\n", "`oar.disjoint` is not allowed"),
    ],
)
def test_a_program_that_misdescribes_itself_is_refused(old, new, cause):
    text = str(program_of(lambda x, y: F.softmax(x), floats((2, 2), (2,)), [InputSpec([2, None])]))
    with mlir_session():
        check_saved(ir.Module.parse(text))
        with pytest.raises(MalformedProgram, match=cause):
            check_saved(ir.Module.parse(re.sub(old, new, text, count=1)))
