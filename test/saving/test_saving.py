"""What can be saved, and that it behaves the same once loaded."""

import collections
import inspect
import os
import pickle
import re

import numpy as np
import pytest

import oarlock
from oarlock import jit
from oarlock.static import InputSpec
from oracle import check, normal, observe
from processes import names_in, run

ROWS = InputSpec([None, 3], "float64")
Point = collections.namedtuple("Point", "x y")
WEIGHTS = normal(3, 2)
counter = 0
log = []


@pytest.fixture
def shipped(tmp_path):
    def ship(function, input_spec=None):
        jit.save(function, tmp_path / "f", input_spec)
        return jit.load(tmp_path / "f")

    return ship


def project(x):
    return np.tanh(x @ WEIGHTS)


class Scaler:
    def __init__(self, factors):
        self.factors = factors

    def plain(self, x):
        return x * self.factors

    @jit.to_static
    def compiled(self, x):
        return x * self.factors

    @jit.to_static(input_spec=[ROWS])
    def specified(self, x):
        return x * self.factors


def countdown(x, n):
    trail = []
    while n > 0:
        if n % 2:
            print(f"odd {n:>3}", x.shape[0])
        trail.append(n * 0.5)
        n -= 1
    return {"trail": trail, "pair": (x.sum(), None if x[0] > 0 else "negative")}


def guarded(x, i):
    try:
        return x[i]
    except IndexError as error:
        raise ValueError(f"no item {i}") from error


def shift(target, source):
    for i in range(len(target)):
        target[i] = source[i] + 1
    return target


def update(state, history):
    state["total"] = state["total"] + state.get("step", 1)
    history.append(state["total"])


def windows(first, second):
    return lambda: ((x := np.arange(8.0))[first], x[second])


@pytest.mark.parametrize(
    ("function", "calls"),
    [
        (countdown, [(np.ones(2), 3), (-np.ones(2), 0), (np.ones(5), 4)]),
        (guarded, [(np.arange(3), 1), (np.arange(3), 7)]),
        (shift, [(np.zeros(4), np.ones(4)), windows(slice(1, 5), slice(0, 4))]),
        (update, [({"total": np.ones(2)}, [])]),
        (lambda x, k: x * k, [(np.float32(2), np.int8(3)), (np.ones(()), True), (1.5, 2)]),
    ],
)
def test_loaded_function_behaves_like_python(shipped, function, calls):
    check(function, *calls, compiled=shipped(check(function, *calls)))


def test_layouts_that_were_never_seen_before_saving(shipped):
    def read_only():
        return np.broadcast_to(0.0, 4), np.ones(4)

    calls = windows(slice(1, 5), slice(0, 4)), windows(slice(None, None, 2), slice(7, 3, -1)), read_only
    check(shift, *calls, compiled=shipped(shift, [InputSpec([None], "float64")] * 2))


def test_signatures_compiled_so_far_are_kept_beside_a_new_spec(shipped):
    compiled = check(project, (normal(3, dtype=np.float32),), (normal(2, 2, 3),))
    calls = (normal(3, dtype=np.float32),), (normal(2, 2, 3),), (normal(9, 3),)
    check(project, *calls, compiled=shipped(compiled, [ROWS]))


def test_name_parameters_and_defaults(shipped):
    def mix(x, /, times=2, flag=True, *, bias=WEIGHTS[0], axes=(0,), kind=float, label="sum"):
        return label, (x[:, :2] * times + bias).sum(axis=axes).astype(kind), not flag

    loaded = shipped(mix, [ROWS, int, bool])
    assert loaded.__name__ == "mix"
    assert str(inspect.signature(loaded)) == str(inspect.signature(mix))
    check(mix, (normal(4, 3),), (normal(1, 3), 5, False), compiled=loaded)
    x = normal(2, 3)
    np.testing.assert_allclose(loaded(x, bias=np.ones(2), times=3)[1], mix(x, bias=np.ones(2), times=3)[1])


def test_a_long_list_of_numbers_may_change_its_length(shipped):
    def total(values):
        return sum(values)

    loaded = shipped(check(total, ([1] * 300,)))
    check(total, ([2] * 7,), ([],), compiled=loaded)
    with pytest.raises(TypeError, match="`values` must hold only items of the type int"):
        loaded([1, 2.5])


def test_specs_nest_and_reach_variadic_parameters(shipped):
    def combine(pair, options, *more):
        return (pair[0] + pair[1]) * options["scale"] + more[0]

    loaded = shipped(combine, [[ROWS, ROWS], {"scale": complex}, normal(3)])
    check(combine, ([normal(2, 3), normal(1, 3)], {"scale": 2j}, np.ones(3)), compiled=loaded)
    with pytest.raises(TypeError, match="input_spec must be a list"):
        shipped(project, ROWS)


def test_a_gap_in_the_spec_of_positional_parameters(shipped):
    def affine(x, scale=2.0, offset=0.0, /):
        return x * scale + offset

    check(affine, (normal(2, 3), 2.0, 5.0), compiled=shipped(affine, [ROWS, None, float]))
    with pytest.raises(TypeError, match="must describe `x`"):
        shipped(affine, [None, float])


def test_variadic_parameters(shipped):
    compiled = jit.to_static(lambda *parts, **scales: sum(parts) * scales["by"])
    compiled(1, 2, by=0.5)
    assert shipped(compiled)(3, 4, by=2.0) == 14.0


def test_named_tuples_go_in_and_come_out(shipped):
    compiled = jit.to_static(lambda point: [Point(point.y, point.x + 1)])
    compiled(Point(np.ones(2), 2.0))
    loaded = shipped(shipped(compiled))
    (result,) = loaded(Point(np.zeros(2), 2.0))
    assert (type(result).__name__, result._fields, result.x, list(result.y)) == (
        "Point",
        ("x", "y"),
        2,
        [1, 1],
    )
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    with pytest.raises(TypeError, match=r"`point` must be a named tuple Point.*but it is a tuple"):
        loaded((np.zeros(2), 2.0))


@pytest.mark.parametrize(
    ("method", "spec", "called"),
    [
        ("plain", [ROWS], False),
        ("compiled", [ROWS], False),
        ("compiled", None, True),
        ("specified", None, False),
    ],
)
def test_methods_take_their_instance_along(shipped, method, spec, called):
    mine, other, x = Scaler(normal(3)), Scaler(np.ones(3, np.float32)), normal(2, 3)
    if called:
        getattr(other, method)(x), getattr(mine, method)(x)
    loaded = shipped(getattr(mine, method), spec)
    assert list(loaded.arrays) == ["factors"]
    np.testing.assert_allclose(loaded(x=x), x * mine.factors)


@pytest.mark.parametrize("wrap", [lambda layer: layer, jit.to_static])
def test_a_layer_is_saved_under_its_state_dict_names(shipped, wrap):
    layer = oarlock.nn.Sequential(oarlock.nn.Linear(3, 4), oarlock.nn.ReLU(), oarlock.nn.Linear(4, 2))
    loaded, x = shipped(wrap(layer), [InputSpec([None, 3])]), oarlock.rand([5, 3])
    assert sorted(loaded.arrays) == sorted(layer.state_dict())
    assert (type(loaded(x)), type(loaded(x.numpy()))) == (type(layer(x)), type(layer(x.numpy())))
    np.testing.assert_allclose(loaded(x).numpy(), layer(x).numpy(), atol=1e-5)


def test_arrays_and_tensors_keep_their_own_traces(shipped):
    compiled = jit.to_static(lambda x: isinstance(x, oarlock.Tensor))
    calls = np.ones(2), oarlock.to_tensor(np.ones(2))
    assert [compiled(x) for x in calls] == [False, True]
    assert [*map(shipped(compiled), calls)] == [False, True]


def test_a_program_and_a_loaded_program(shipped):
    first = shipped(jit.to_static(project).program(normal(2, 3)))
    check(project, (normal(2, 3, seed=1),), compiled=shipped(first))
    assert first.program().op_counts()["matmul"] == 1
    check(project, (normal(2, 3),), compiled=shipped(first.program(normal(2, 3))))
    with pytest.raises(ValueError, match="`input_spec` must be None"):
        shipped(first, [ROWS])


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "c8", "c16"])
def test_parameters_of_any_dtype_and_layout(shipped, dtype):
    parts = [np.array(3).astype(dtype), np.zeros((0, 2), dtype), np.arange(6).astype(dtype).reshape(2, 3).T]

    def doubled():
        return [part + part for part in parts]

    check(doubled, (), compiled=shipped(doubled, []))


def test_parameters_are_those_at_the_time_of_saving(shipped):
    scaler = Scaler(np.ones(3))
    scaler.compiled(normal(1, 3))
    scaler.factors[:] = 2
    loaded = shipped(scaler.compiled)
    scaler.factors[:] = 5
    np.testing.assert_array_equal(loaded(np.ones((1, 3))), [[2, 2, 2]])


def test_a_signature_that_a_changed_global_has_outdated_is_left_out(shipped, monkeypatch):
    compiled = jit.to_static(lambda x: x + counter)
    compiled(1)
    monkeypatch.setitem(globals(), "counter", 10)
    with pytest.raises(ValueError, match="have changed"):
        shipped(compiled)
    compiled(1)
    assert shipped(compiled)(1) == 11


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (
            (normal(2, 4), {"k": 1.0}, "a"),
            ValueError,
            "`x` must be a float64 array of shape (2, 3), but it is",
        ),
        ((np.ones((2, 3), "i4"), {"k": 1.0}, "a"), TypeError, "int32 array of shape (2, 3)"),
        (
            ([1.0], {"k": 1.0}, "a"),
            TypeError,
            "`x` must be a float64 array of shape (2, 3), but it is a list",
        ),
        ((normal(2, 3), (1.0,), "a"), TypeError, "`options` must be a dict, but it is a tuple"),
        ((normal(2, 3), {}, "a"), ValueError, "`options['k']` is needed, but `options` lacks it"),
        ((normal(2, 3), {"k": 1.0, "z": 1}, "a"), ValueError, "`options` must not have the key 'z'"),
        (
            (normal(2, 3), {"k": 1.0}, "b"),
            ValueError,
            "`mode` must be 'a', as it was when saved, but it is 'b'",
        ),
        ((normal(2, 3),), TypeError, "missing a required argument: 'options'"),
    ],
)
def test_a_wrong_argument_is_named(shipped, arguments, error, message):
    compiled = jit.to_static(lambda x, options, mode: x * options["k"] + options.get("z", 0) * (mode == "a"))
    compiled(normal(2, 3), {"k": 1.0}, "a")
    with pytest.raises(error, match=re.escape(message)):
        shipped(compiled)(*arguments)


def test_an_exception_points_at_the_original_line(shipped):
    error = observe(shipped(guarded, [InputSpec([None]), int]), (np.ones(1, "f4"), 3))[1]
    traceback = error.__traceback__
    while traceback.tb_next:
        traceback = traceback.tb_next
    assert traceback.tb_lineno == guarded.__code__.co_firstlineno + 4
    assert isinstance(error.__cause__, IndexError)


class Trouble(Exception):
    pass


def count(x):
    global counter
    counter = 0
    return x


def remember(x):
    log.append(1)


def overwrite(x):
    WEIGHTS[0, 0] = x[0, 0]


def complain(x):
    if x.sum() > 0:
        raise Trouble("positive")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (count, "writes to `counter`"),
        (remember, "writes to `log`"),
        (overwrite, "writes to the captured array `WEIGHTS`"),
        (complain, "live Python object"),
        (lambda x: Scaler(x), "live Python object"),
        (lambda x, act=project: act(x), "live Python object"),
    ],
)
def test_what_needs_this_process_is_refused(tmp_path, function, message):
    with pytest.raises(oarlock.CompileError, match=f"(?s){message}.*help: "):
        jit.save(function, tmp_path / "new" / "f", [ROWS])
    assert names_in(tmp_path) == []


def test_wrong_arguments_to_save(tmp_path):
    with pytest.raises(TypeError, match=r"`function` must be .* but it is a str"):
        jit.save("f", tmp_path / "f")
    with pytest.raises(TypeError, match="`path` must be a str or a Path, but it is a function"):
        jit.save(project, project, [ROWS])
    with pytest.raises(ValueError, match="`path` must end in a name"):
        jit.save(project, f"{tmp_path}/", [ROWS])


def test_both_files_follow_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        jit.save(project, tmp_path / "f.v1", [ROWS])
    finally:
        os.umask(before)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {"f.v1.mlirbc": 0o640, "f.v1.safetensors": 0o640}


@pytest.mark.skipif(not os.path.exists("/proc/self/clear_refs"), reason="reads Linux's peak memory")
def test_saving_and_loading_make_no_spare_copy_of_the_weights(tmp_path):
    (tmp_path / "large.py").write_text(
        "import numpy as np\nweights = np.ones((4096, 4096), 'f4')\ndef f(x):\n    return weights @ x\n"
    )
    script = """
        import pathlib, re, oarlock, large
        def added(work):
            def peak():
                return int(re.search(r"VmHWM:\\s+(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
            pathlib.Path("/proc/self/clear_refs").write_text("5")
            before = peak()
            work()
            return (peak() - before) * 1024 / large.weights.nbytes
        compiled = oarlock.jit.to_static(large.f)
        compiled(x := large.weights[0])
        print(added(lambda: oarlock.jit.save(compiled, "f")), added(lambda: oarlock.jit.load("f")(x)))
    """
    saving, loading = map(float, run(script, tmp_path).split())
    assert saving < 0.5
    assert loading < 1.5
