"""What a pass matches, where it puts the replacement, and what it leaves alone."""

import math
import traceback

import numpy as np
import pytest
from rewriting import OP, floats, make_pass, program_of, rewritten

import oarlock
from oarlock import ir
from oarlock.nn import functional as F
from oarlock.static import InputSpec
from oracle import check, normal

SQUARE = (4, 4)
chain = make_pass(lambda a, b, c: a + b + c, lambda a, b, c: OP.sum(X=[a, b, c]))


def joined(x, u, v):
    both = x @ np.concatenate([u, v], axis=-1)
    return both[..., : u.shape[-1]], both[..., u.shape[-1] :]


products = make_pass(lambda x, u, v: (x @ u, x @ v), joined)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((5,), "int8"), ((2, 1, 3, 2), "float16"), ((0, 3), "complex64")]
)
def test_any_rank_size_and_dtype_matches(shape, dtype):
    args = tuple(normal(*shape, dtype=dtype, seed=seed) for seed in range(3))
    assert rewritten(chain, lambda a, b, c: a + b + c, args)[0] == 1


SAME_OPS = {
    "indexing": lambda a: a[1:, None, ::-1][..., 0] + 1,
    "shapes": lambda a: np.swapaxes(np.expand_dims(a, -1), 0, -1).reshape(2, -1).T + 1,
    "paddle": lambda a: (
        oarlock.slice(oarlock.reshape(oarlock.matmul(a, a, False, True), [0, 2, 2]), [1], [0], [1]) * 1
    ),
    "reductions": lambda a: a.max(-1, keepdims=True) + np.sum(a, (1, 0)) + oarlock.mean(a, [0]),
    "constants": lambda a: np.where(a > 0.5, a**2, np.float32(2)).astype("float64") * 1j,
    "arranging": lambda a: np.moveaxis(np.stack([np.hstack([a, a]), np.vstack([a, a]).mT]), 0, -1) + 1,
    "flat": lambda a: np.squeeze(np.clip(a, 0, 1)[None], 0) + np.dot(a, a).sum(),
    "sizes": lambda a: a.shape[0] * a / a.shape[-1] ** 0.5 + a.sum() / a.size,
    "layers": lambda a: F.gelu(F.layer_norm(F.linear(F.softmax(a), a), [4], epsilon=0.5)),
}


@pytest.mark.parametrize("name", SAME_OPS)
def test_a_pattern_matches_the_code_that_it_is_written_as(name):
    function = SAME_OPS[name]

    def negated(a):
        return -function(a)

    assert rewritten(make_pass(negated, lambda a: function(a) * -1), negated, floats(SQUARE))[0] == 1


EQUIVALENTS = {
    "zeros": (lambda a: (a < a).astype(np.float32), lambda a: np.zeros_like(a)),
    "variance": (lambda a: ((a - a.mean()) ** 2).mean() ** 0.5, lambda a: a.std()),
    "methods of a tensor": (
        lambda a: np.exp(-a).sum(0, keepdims=True),
        lambda a: (1 / a.exp()).sum([0], keepdim=True),
    ),
    "halves": (
        lambda a: np.exp(a[:2]) * a[2:],
        lambda a: (lambda top, rest: rest * np.exp(top))(*np.split(a, 2)),
    ),
    "paddle's pow": (lambda a: a * a, lambda a: OP.pow(X=a, factor=2)),
}


@pytest.mark.parametrize("name", EQUIVALENTS)
def test_calls_that_a_replacement_can_make(name):
    pattern, replace = EQUIVALENTS[name]
    assert rewritten(make_pass(pattern, replace), pattern, floats(SQUARE))[0] == 1


def test_dot_is_a_product_only_at_the_ranks_where_numpys_is():
    def graph(a, b):
        return a @ b * 2

    rewrite = make_pass(graph, lambda a, b: np.dot(a * 2, b))
    assert [rewrite.apply(program_of(graph, floats(s, s))) for s in (SQUARE, (2, 2, 2))] == [1, 0]


def test_sizes_that_a_spec_fixes_are_real_numbers():
    def replace(a):
        _, columns = a.shape
        return a * (1 / math.sqrt(columns)) if len(a) > 3 else a

    rewrite = make_pass(lambda a: a / 2, replace, input_specs={"a": InputSpec(SQUARE)})
    assert rewritten(rewrite, lambda a: a / 2, floats(SQUARE))[0] == 1


def test_declared_python_numbers_keep_pythons_arithmetic():
    specs = {"b": float, "c": float}
    factor = make_pass(lambda a, b, c: a * b + a * c, lambda a, b, c: a * (b + c), input_specs=specs)
    matches, program = rewritten(factor, lambda a: a * 2.0 + a * 3.0, floats(SQUARE))
    assert (matches, program.op_counts()["py_add"]) == (1, 1)


def test_a_constant_matches_by_value_and_type():
    def graph(a):
        return a * 2, a * 2.0, a * 3, a * np.float32(2)

    assert rewritten(make_pass(lambda a: a * 2, lambda a: a + a), graph, floats(SQUARE))[0] == 1


def test_a_python_number_is_an_input_only_where_the_replacement_keeps_the_types():
    factor = make_pass(lambda a, b, c: a * b + a * c, lambda a, b, c: a * (b + c))
    assert rewritten(factor, lambda a: a * 2.0 + a * 3.0, floats(SQUARE))[0] == 0
    assert rewritten(chain, lambda a: a + 2.0 + a, floats(SQUARE))[0] == 1


def test_paddles_fc_fusion():
    def pair(with_relu):
        def pattern(x, w, b):
            total = OP.elementwise_add(X=OP.mul(X=x, Y=w), Y=b)
            return OP.relu(X=total) if with_relu else total

        def replace(x, w, b):
            fc = OP.fc(Input=x, W=w, Bias=b)
            fc.Attr("in_num_col_dims").MappedPattern(op="mul", name="x_num_col_dims")
            if with_relu:
                fc.SetAttr("activation_type", "relu")
            return fc.Output("Out")

        return pattern, replace

    @ir.RegisterPass
    def fuse_fc():
        return [pair(True), pair(False)]

    matches, program = rewritten(
        fuse_fc, lambda x, w, b: F.relu(x @ w + b) @ w + b, floats((2, 3, 4), SQUARE, (4,))
    )
    assert (matches, program.op_counts()) == (2, {"fc": 2, "relu": 1, "new": 1})


def test_layer_norm_is_recognised_with_its_epsilon():
    def pattern(x, gamma, beta):
        gamma.Attr("shape").Size().EQ(1)
        gamma.Attr("shape")[0].EQ(x.Attr("shape")[-1])
        beta.Attr("shape").EQ(gamma.Attr("shape"))
        centred = x - OP.reduce_mean(X=x, dim=[-1], keep_dim=True, reduce_all=False)
        variance = OP.scale(X=np.mean(centred * centred, -1, keepdims=True), scale=1)
        return centred / OP.sqrt(X=variance) * gamma + beta

    def replace(x, gamma, beta):
        normalised = OP.layer_norm(X=x, Scale=gamma, Bias=beta, is_test=True)
        normalised.SetAttr("begin_norm_axis", x.Attr("shape").Size() - 1)
        normalised.Attr("epsilon").MappedPattern(op="scale", name="bias")
        return normalised.Output("Y")

    def graph(x, gamma, beta):
        centred = x - x.mean(axis=2, keepdims=True)
        return (
            centred / np.sqrt(oarlock.scale((centred * centred).mean(2, keepdims=True), bias=0.25)) * gamma
            + beta
        )

    matches, program = rewritten(make_pass(pattern, replace), graph, floats((2, 3, 4), (4,), (4,)))
    assert (matches, program.op_counts()) == (1, {"layer_norm": 1, "new": 1})


def test_one_element_of_an_attribute_can_be_mapped():
    def replace(a):
        total = OP.softmax(X=a)
        total.Attr("axis").MappedPattern(op="transpose2", name="axis", element_index=-1)
        return total.transpose(1, 2, 0)

    def graph(a):
        return F.softmax(a.transpose(1, 2, 0))

    assert rewritten(make_pass(graph, replace), graph, floats((2, 3, 4)))[0] == 1


def test_loops_and_branches_are_reached_but_no_match_spans_them():
    def graph(a, b):
        outside = a + b
        for step in range(3):
            a = a + b + b if step % 2 else outside + a
        return a

    assert rewritten(chain, graph, floats(SQUARE, SQUARE))[0] == 1


def test_a_read_keeps_its_place_among_writes():
    def graph(a, b):
        partial = a + b
        a[0] = 7
        return partial + a

    assert rewritten(chain, graph, floats(SQUARE, SQUARE))[0] == 1


def test_arguments_match_although_a_written_one_may_overlap_them():
    def graph(x, u, v, out):
        out[...] = x.T.T @ u + x @ v
        out += x @ u

    def overlapping():
        x, u, v = floats(SQUARE, SQUARE, SQUARE)
        return x, u, v, x

    rewrite = make_pass(lambda x, u, v: x.T.T @ u + x @ v, lambda x, u, v: x @ (u + v))
    assert rewritten(rewrite, graph, floats(*[SQUARE] * 4), overlapping)[0] == 1


def test_a_view_that_is_written_through_or_returned_is_replaced_only_by_a_view():
    def graph(a):
        a.T.T[0] = 1
        return a[1:].T.T

    assert rewritten(make_pass(lambda a: a.T.T, lambda a: a * 1), graph, floats(SQUARE))[0] == 0
    matches, program = rewritten(make_pass(lambda a: a.T.T, lambda a: a), graph, floats(SQUARE))
    assert matches == 2 and np.shares_memory(program(a := floats(SQUARE)[0]), a)


def test_a_returned_view_of_a_computed_array_matches():
    def graph(a, b):
        return (a @ b).T[1:]

    assert rewritten(make_pass(graph, lambda a, b: b.T[1:] @ a.T), graph, floats(SQUARE, SQUARE))[0] == 1


def test_prints_between_two_outputs_stay_in_order():
    def graph(x, u, v):
        print("first", (x @ u).sum() > 0)
        print("second")
        return x @ np.exp(v)

    assert rewritten(products, graph, floats(SQUARE, SQUARE, SQUARE))[0] == 1


def test_an_output_is_not_delayed_past_an_effect_that_an_input_needs():
    def graph(x, u, v):
        v[...] = x @ u
        return x @ v

    assert rewritten(products, graph, floats(SQUARE, SQUARE, SQUARE))[0] == 0


def test_an_output_that_a_loop_uses_is_ready_before_it():
    def graph(x, u, v):
        first = x @ u
        for _ in range(3):
            first = first * 0.5
        return first, x @ np.exp(v), x @ np.sin(v)

    matches, program = rewritten(products, graph, floats(SQUARE, SQUARE, SQUARE))
    assert (matches, program.op_counts()["matmul"]) == (2, 1)


def test_an_error_does_not_change_places_with_a_print():
    def graph(a, b, c):
        partial = a + b
        print("reached")
        return partial + c, a + c + (b * c)

    calls = floats((3,), (3,), (3,)), floats((3,), (2,), (3,))
    assert rewritten(chain, graph, *calls, specs=[InputSpec([None])] * 3)[0] == 1


def test_a_replacement_fails_at_the_users_line():
    def graph(a, b):
        return a + b + b

    _, program = rewritten(chain, graph, floats((3,), (3,)), specs=[InputSpec([None])] * 2)
    with pytest.raises(ValueError, match="broadcast") as caught:
        program(*floats((3,), (2,)))
    assert traceback.extract_tb(caught.tb)[-1].line == "return a + b + b"


def test_an_attribute_that_needs_an_open_size_skips_the_match():
    def graph(x, u, v):
        return x @ u, x @ v

    args = floats(SQUARE, SQUARE, SQUARE)
    assert (
        rewritten(products, graph, args, floats((7, 4), SQUARE, SQUARE), specs=[InputSpec([None, 4])])[0] == 1
    )
    program = program_of(graph, args, [None, InputSpec([4, None]), InputSpec([4, None])])
    assert products.apply(program) == 0
    assert "known only at run time" in products.explain(program)


def test_explain_gives_the_reason_for_each_near_match():
    def pattern(a):
        a.shape[0].Mod(2).EQ(0)
        return np.exp(a.transpose(1, 0, 2))

    def graph(even, odd, wide):
        shared = even.transpose(1, 0, 2)
        return (
            np.exp(even * 2),
            np.exp(even.transpose(2, 1, 0)),
            np.exp(odd.transpose(1, 0, 2)),
            np.exp(wide.transpose(1, 0, 2)),
            np.exp(shared) + shared,
            np.exp(even.transpose(1, 0, 2)),
        )

    rewrite = make_pass(
        pattern, lambda a: np.exp(a).transpose(1, 0, 2), input_specs={"a": InputSpec([None, 2, 2])}
    )
    lines = rewrite.explain(program_of(graph, floats((2, 2, 2), (3, 2, 2), (2, 2, 5)))).splitlines()
    reasons = [
        "there is `multiply`",
        "axes = (2, 1, 0)",
        "% 2) == 0",
        "input_specs",
        "outside",
        "exp: matches",
    ]
    for line, reason in zip(lines, reasons, strict=True):
        assert line.startswith(__file__) and reason in line


def test_a_program_that_has_run_is_compiled_again_after_a_rewrite(tmp_path):
    def double(a):
        return a * 2

    (a,) = args = floats(SQUARE)
    program = program_of(double, args)
    program(a)
    make_pass(double, lambda a: oarlock.scale(a, 3.0), check=False).apply(program)
    oarlock.jit.save(program, tmp_path / "tripled")
    for function in (program, oarlock.jit.load(tmp_path / "tripled")):
        np.testing.assert_array_equal(function(a), a * 3)


def test_a_program_serves_only_its_own_types():
    compiled = oarlock.jit.to_static(lambda a: a * 2)
    check(lambda a: a * 2, floats((2,)), floats((3,)), compiled=compiled)
    with pytest.raises(ValueError, match=r"shape \(5,\)"):
        compiled.program(*floats((5,)))(*floats((6,)))


def test_the_decorators_passes_survive_saving_with_a_spec(tmp_path):
    def double(a):
        return a * 2

    compiled = oarlock.jit.to_static(
        double, passes=[make_pass(double, lambda a: a * 3, check=False)], device="cpu"
    )
    oarlock.jit.save(compiled, tmp_path / "tripled", input_spec=[InputSpec([None])])
    assert oarlock.jit.load(tmp_path / "tripled")(np.ones(2, np.float32)).tolist() == [3, 3]


def test_bad_decorator_options():
    with pytest.raises(ir.RewriteError, match="did you mean `merge_transposes`"):
        oarlock.jit.to_static(abs, passes=["merge_transpose"])
    with pytest.raises(TypeError, match="must be a list"):
        oarlock.jit.to_static(abs, passes="merge_transposes")
    with pytest.raises(ValueError, match="`device` must be"):
        oarlock.jit.to_static(abs, device="gpu")
