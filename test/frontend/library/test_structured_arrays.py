"""Structured arrays and their records, beside NumPy."""

import copy
import operator

import numpy as np
import pytest

import oarlock
from oracle import check

FIELDS = [
    ("ok", "?"),
    ("x", "f8"),
    ("v", "f4"),
    ("pos", "f8", (3,)),
    ("id", "i2"),
    ("z", "c16"),
    ("t", "M8[D]"),
]
FIELDS += [("inner", [("a", "u1"), ("b", "i4", (2,))]), ("name", "U3")]
PACKED, ALIGNED = np.dtype(FIELDS), np.dtype(FIELDS, align=True)
PAIR = np.dtype([("x", "f8"), ("n", "i4")])


def records(dtype, *shape, seed=0):
    """The numbers are small and whole, so that some are equal and all sums are exact."""
    made, random = np.zeros(shape, dtype), np.random.default_rng([seed, *shape])

    def fill(target):
        for name in target.dtype.names:
            if (field := target[name]).dtype.names:
                fill(field)
            else:
                field[...] = random.integers(0, 4, field.shape)

    fill(made)
    return made


def views_of_fields(p, dt):
    x, pos = p["x"], p["pos"]
    p["x"] += dt * p["v"]
    pos *= x[:, None]
    x[1:] = x[:-1]
    p["v"] = pos.sum(axis=1)
    p["ok"][::2] = x[::2] > 2
    p["z"].imag[:] += p["id"]
    p["inner"]["b"][p["ok"]] = 7
    p["t"] += np.timedelta64(2, "D")
    either = x if dt > 0 else np.zeros(len(p))
    either[-1:] = 9
    return (
        x,
        pos @ np.ones((3, 9)),
        np.sort(p["v"]),
        either,
        pos.reshape(-1),
        p["inner"],
        p["t"].max(),
        x.strides,
    )


@pytest.mark.parametrize("dtype", [PACKED, ALIGNED], ids=["packed", "aligned"])
def test_fields_are_views(dtype):
    compiled = check(views_of_fields, (records(dtype, 37), 0.5), (records(dtype, 37), -1.0))
    p = records(dtype, 37)
    x, *_ = compiled(p, 0.5)
    x[3] = 77
    assert p["x"][3] == 77


def test_a_loop_over_records_takes_any_size_and_layout():
    def step(particles, dt):
        best = particles[0]
        for i in range(len(particles)):
            p = particles[i]
            p["x"] += p["v"] * dt
            p["pos"] += p["x"]
            p["inner"]["b"][1] = i
            if p["x"] > best["x"]:
                best = p
        for p in particles:
            p["id"] = p[2] + p["ok"]
        return best

    def read_only():
        (made := records(PACKED, 5)).flags.writeable = False
        return made, 1.0

    calls = [(records(PACKED, n), 0.5) for n in (4, 9, 0, 1, 50, 20)]
    compiled = check(step, *calls, lambda: (records(PACKED, 9)[::-2], 2.0), read_only)
    assert len(compiled.signatures) <= 2
    p = records(PACKED, 4)
    compiled(p, 1.0)["x"] = -5
    assert -5 in p["x"]


def test_a_packed_field_can_be_an_argument(tmp_path):
    def advance(x, pos, t):
        x += pos.sum(axis=1)
        for k in range(len(x)):
            pos[k, 1] = x[k]
        return x, pos.T, np.sort(x), t.max()

    def fields(dtype, count):
        return lambda: operator.itemgetter("x", "pos", "t")(records(dtype, count))

    compiled = check(advance, fields(PACKED, 9), fields(ALIGNED, 9), fields(PACKED, 30), fields(PACKED, 1))
    x, pos, t = fields(PACKED, 9)()
    assert compiled(x, pos, t)[0] is x
    oarlock.jit.export(compiled, tmp_path / "advance")
    with pytest.raises(ValueError, match="`x` is not aligned"):
        oarlock.jit.load_exported(tmp_path / "advance")(x, pos, t)


def test_indexing():
    def pick(p, grid, order):
        return (
            *(p[1], p[-2:], p[order], p[p["x"] > 1], p[["v", "x"]], p[2][["id"]], p[None, ...], p[1, ...]),
            *(
                grid[1],
                grid[:, 1],
                grid[1, 2],
                grid[grid["n"] > 1],
                grid[[0, 1], [2, 0]],
                grid.T,
                grid.reshape(-1, 2),
            ),
            *(
                grid.ravel(),
                np.roll(p, 1),
                np.concatenate([p, p[:1]]),
                np.append(grid, grid[0, 0]),
                np.flip(p),
            ),
            *(
                np.where(p["ok"], p, p[0]),
                np.delete(p, 1),
                p[1]["name"],
                p["name"],
                p[0]["pos"],
                p[0]["inner"],
            ),
        )

    check(pick, (records(PACKED, 5), records(PAIR, 2, 3), np.array([4, -1, 0])))


def test_lists_of_run_time_length_hold_views():
    def collect(p):
        rows, kept = [np.zeros(3)], []
        for row in p[p["ok"].argmax() :]:
            rows.append(row["pos"])
            kept.append(row)
        rows[0][1], rows[-1][2], kept[-1]["id"] = 5, 6, 7
        return rows, np.array(rows), kept, np.array(kept)

    check(collect, (records(PACKED, 6),), (records(PACKED, 9),))


def test_a_function_of_numbas_reads_fields_as_attributes():
    numba = pytest.importorskip("numba")

    @numba.njit
    def grow(p, t):
        for row in p:
            row.x += row.n
        return p.x.sum(), t[1] - t[0]

    check(lambda p, t: grow(p, t), (records(PAIR, 4), np.arange(2).view("M8[D]")))


def test_assignment():
    def assign(p, q, other):
        q[0], q[1] = (1.5, 2), q[4]
        q[2], q[3] = q[3], q[2]  # The first is a view, so this is no swap.
        q[5:7], q[7], q[[8, 9]] = (0.5, 3), 4, [(1, 2), (3, 4)]
        q[q["n"] == 1] = other[0]
        q[10:] = q[9:-1]
        p[0] = (True, 1, 2, [3, 4, 5], 6, 7j, "2020-01-01", (8, 9), "abcd")
        p[1], p[2]["name"], p[3]["inner"] = p[0], "x", (1, [2, 3])
        p[["x", "v"]] = p[["v", "x"]]
        p[["x", "id"]][3:] = (8, 8)
        other[:] = np.arange(len(other))

    check(assign, (records(PACKED, 6), records(PAIR, 14), records([("a", "i2"), ("b", "f4")], 3)))


def test_making():
    def make(p, n, x):
        rows = [(x * k, k) for k in range(n)]
        blank = np.empty(n, [("a", np.int8), ("b", float, (2,))])
        blank["a"], blank["b"] = 1, x
        kept = p[0].copy()
        p["x"] = -1
        return (
            *(
                np.zeros(n, PACKED),
                np.zeros((2, n), "f4,i8"),
                np.ones(2, PAIR),
                np.zeros_like(p),
                blank,
                kept,
            ),
            *(
                np.array(rows, PAIR),
                np.array([(1, 2), (3, 4)], PAIR),
                np.array((x, n), PAIR),
                np.full(2, p[0]),
            ),
            *(
                p.copy(),
                p[::2].astype([("u", "i8"), ("w", "f4")]),
                np.array([p[1], p[0]]),
                copy.deepcopy([p, p]),
            ),
            np.zeros(1, np.dtype({"names": ["a", "b"], "formats": ["i1", "f8"]}, align=True)),
        )

    check(make, (records(PAIR, 3), 4, 0.5), (records(PAIR, 3), 0, 1.5))


def test_what_a_program_can_ask():
    def ask(p, r):
        x, n = r
        totals = {name: p[name].sum() for name in p.dtype.names}
        print(p, r, f"{p[0]} {p['x']} {p!r}", p.dtype)
        r["n"] += 1
        return (
            *(
                x,
                n,
                totals,
                len(p),
                len(r),
                p.shape,
                p.ndim,
                p.itemsize,
                p.dtype,
                p.dtype["n"],
                r.item(),
                p.tolist(),
            ),
            *(type(p) is np.ndarray, isinstance(r, np.void), isinstance(p, np.recarray), np.asarray(p) is p),
            *(p == p[::-1], p[0] != r, hasattr(p, "x"), p.strides),
        )

    check(ask, lambda: (records(PAIR, 3), records(PAIR, 2)[1]))


def test_text_fields_can_be_compared():
    def compare(p):
        return (
            p["name"] == "1",
            p[0]["name"] != "2",
            [row["name"] for row in p if row["name"] == "3"],
            p == p[0],
        )

    check(compare, (records(PACKED, 12),))


def test_columns_become_records():
    def table(p):
        named = np.rec.fromarrays([p["x"], p["t"]], names="price,day")
        typed = np.rec.fromarrays((p["pos"], p["id"]), [("a", "f4", 3), ("b", "i8")])
        return (
            named,
            typed,
            np.fromiter(((x, 2) for x in p["x"]), PAIR),
            np.insert(p, 1, p[3]),
            np.array_split(p, 3),
        )

    check(table, (records(PACKED, 5),))


def test_recarrays():
    def dotted(r, plain):
        r.x += 1
        r[0].id = 5
        r.v = r.x
        for row in r:
            row.pos[0] = row.inner.a
        return (
            r,
            r[r.x > 2],
            r[1],
            r.inner,
            r.copy(),
            np.zeros_like(r),
            np.asarray(r),
            plain.view(np.recarray).n,
        )

    check(dotted, lambda: (records(PACKED, 6).view(np.recarray), records(PAIR, 3)))


def test_views_with_other_dtypes():
    def cast(xy, flat):
        flat.view(xy.dtype)["y"] = 5
        return xy.view(np.float64), xy.view((np.float64, 2)), xy.view(np.complex128), xy.view("f4,f4"), flat

    def arguments(step):
        return lambda: (records([("x", "f8"), ("y", "f8")], 3 * step)[::step], np.zeros((2, 4)))

    check(cast, arguments(1), arguments(2))


def test_sorting():
    def ordered(p):
        results = (
            np.sort(p, order="x"),
            np.sort(p, order=["name", "t"]),
            np.argsort(p, order="id", kind="stable"),
        )
        p.sort(order="v")
        p[["name", "x", "id", "z"]].sort(kind="stable")
        return results, np.sort(p[["inner", "ok"]])

    distinct = records(PACKED, 40)
    distinct["x"] = np.arange(40.0) * 7 % 40
    check(ordered, (records(PACKED, 40),), (distinct,))


def test_indices_that_are_not_plain_integers():
    check(lambda p, i: (p[0][True], p[i]), (records(PAIR, 3), np.array([2**64 - 1, 1], np.uint64)))


def test_errors_are_numpys():
    def wrong(p, k):
        if k == 0:
            p[0] = (1, 2, 3)
        elif k == 1:
            p[0]["n"] = 2**40 * k
        elif k == 2:
            p[1] = (7.0, np.nan)
        return p["y"] if k == 3 else p[0][2] if k == 4 else p[0, 0] if k == 5 else p[k]

    check(wrong, *((records(PAIR, 3), k) for k in range(7)))


def test_a_helper_that_is_called_takes_a_field():
    def smooth(x):
        for _ in range(3):
            for k in range(1, len(x) - 1):
                for shift in (-1, 1, 0, 1, -1, 0, 1, -1):
                    x[k] = (x[k] + x[k + shift]) / 2 + abs(x[0]) / 4

    def many(p, y):
        for x in (p["x"], y, p["x"], y, p["x"], y):
            smooth(x)

    check(many, (records(PAIR, 9), np.arange(9.0)))


@pytest.mark.parametrize(
    "function",
    [
        lambda p: p + 1,
        lambda p: p["name"][0].upper(),
        lambda p: np.array(p[0]),
        lambda p: p["name"][0].itemsize,
        lambda p: np.array([p["name"][0], p["name"][1]]),
        lambda p: np.unique(p),
        lambda p: p[["x"]].astype(float),
        lambda p: np.zeros(3, [("a", object)]),
        lambda p: setattr(p, "shape", (1, 3)),
        lambda p: p.view(np.recarray) == p,
        lambda p: np.concatenate([p.view(np.recarray)] * 2),
        lambda p: np.array([row for row in p.view(np.recarray) if row.x > 0]),
    ],
)
def test_what_is_not_modelled_is_refused(function):
    with pytest.raises(oarlock.CompileError) as refusal:
        oarlock.jit.to_static(function, full_graph=True)(records(PACKED, 3))
    assert "fault" not in str(refusal.value)
