"""A quick slice of both grammars with uncompilable statements, and proof that this mode can see faults."""

import ast
import types
from unittest import mock

import generator
import objects.cases
import pytest
from interpreted.dropping import HEADER
from interpreted.mode import compare, generate_arrays, generate_objects
from judging import FAULTS, Judge
from reducing import reduce

import oarlock
from oarlock.runtime.reports import Interpreted, Report

pytestmark = pytest.mark.interpreter

SOURCE = f"""{HEADER}
def program(a, i, t):
    b = a * t
    opaque.note(0, b=b)
    opaque.logger.info('%d %s', 1, i)
    opaque.mutate(2, b)
    warnings.warn('3', opaque.Notice)
    return a + 1
"""
CASES = {
    "arrays": generator.Case(SOURCE, ("(array('float32', (5,)), 1, 0.5)",)),
    "objects": objects.cases.Case(f"import numpy as np\n{SOURCE}", ("call(np.arange(5.0), 1, 0.5)",)),
}
both_grammars = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@pytest.fixture(scope="module")
def judge():
    with Judge(compare) as judge:
        yield judge


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("generate", [generate_arrays, generate_objects])
def test_generated_program_agrees_with_cpython(judge, generate, seed):
    verdict = judge(case := generate(seed))
    assert verdict.kind not in FAULTS, f"{verdict.summary}\n{case}\n{verdict.details}"


def stand_in(old="", new="", steps=()):
    """In place of the decorator, one that runs the function in CPython with `old` replaced by `new`."""

    def to_static(function, *args, **kwargs):
        with open(path := function.__code__.co_filename) as file:
            module = compile(file.read().replace(old, new), path, "exec")
        (code,) = (x for x in module.co_consts if getattr(x, "co_name", None) == "program")
        edited = types.FunctionType(code, function.__globals__)
        edited.report = lambda: Report("program", (), steps)
        return edited

    return mock.patch.object(oarlock.jit, "to_static", to_static)


@both_grammars
@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("", "", "right"),
        ("b=b", "b=a", "wrong"),
        ("opaque.note(0, b=b)", "opaque.note(0, b=b); opaque.note(0, b=b)", "wrong"),
        ("1, i)", "1, float(i))", "wrong"),
        ("opaque.mutate(2, b)", "pass", "wrong"),
        ("    warnings", "\n    warnings", "wrong"),
    ],
)
def test_a_difference_that_only_the_interpreter_sees_is_found(case, old, new, kind):
    with stand_in(old, new), Judge(compare) as judge:
        assert judge(case).kind == kind


def test_the_interpreter_may_see_other_rounding():
    with stand_in("a * t", "a * t * 1.000001"), Judge(compare) as judge:
        assert judge(CASES["arrays"]).kind == "right"


@both_grammars
def test_a_fault_is_reduced(case):
    with stand_in("b=b", "b=a"), Judge(compare) as judge:
        small, _ = reduce(case, judge(case), judge)
    assert ast.unparse(ast.parse(small.source).body[-1].body) == "b = t\nopaque.note(0, b=b)"


@both_grammars
def test_a_refusal_and_a_hidden_fault_of_the_compiler_are_faults(case):
    with stand_in(steps=(Interpreted(1, "a fault in Oarlock", ""),)), Judge(compare) as judge:
        assert judge(case).kind == "broke"
    refusal = oarlock.CompileError("error: no")
    with mock.patch.object(oarlock.jit, "to_static", side_effect=refusal), Judge(compare) as judge:
        assert judge(case).kind == "broke"
