"""`datetime64` and `timedelta64`, beside NumPy."""

import collections
import copy
import datetime
import warnings

import numpy as np
import pytest

import oarlock
from oracle import check

NAT = -(2**63)
DAY, EPOCH = np.timedelta64(1, "D"), np.datetime64("2020-01-01")
HOLIDAYS = np.array(["2020-01-01", "2020-12-25", "NaT"], "M8[D]")


def times(dtype, *shape, seed=0, reach=10**5, missing=0.2):
    random = np.random.default_rng([seed, *shape])
    counts = random.integers(-reach, reach, shape) // random.choice([1, reach // 3], shape)
    return np.where(random.random(shape) < missing, NAT, counts).view(dtype)


def same(function, *calls, compiled=None):
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return check(function, *calls, compiled=compiled)


def arithmetic(t, u, d, e, n, x):
    return (
        *(t - u, t + d, e + t, t - e, d + e, d - e, d * n, x * d, d * 3, d / n, d / x, d // n, d // 2.5),
        *(
            d / e,
            np.int64(d // e),
            d % e,
            divmod(d, e)[1],
            -d,
            +d,
            abs(d),
            np.sign(d),
            np.isnat(t),
            np.isfinite(d),
        ),
        *(t < u, t <= u, t > u, t >= u, t == u, t != u, d < e, np.maximum(t, u), np.minimum(d, e)),
        *(np.fmax(t, u), np.fmin(d, e), (t - EPOCH) / DAY),
    )


def operands(n):
    dates = times("M8[D]", n), times("M8[h]", n, seed=1), times("m8[m]", n, seed=2), times("m8[h]", n, seed=3)
    return *dates, np.arange(n) % 7 - 3, np.resize([0.0, -1.5, np.nan, 1e300, 0.3], n)


def test_arithmetic_on_arrays():
    same(arithmetic, operands(70))


def test_arithmetic_on_scalars_is_one_program():
    compiled = same(arithmetic, *zip(*operands(70), strict=True))
    assert len(compiled.signatures) == 1


UNITS = ["Y", "3M", "M", "W", "2D", "D", "h", "15m", "s", "us"]


@pytest.mark.parametrize("source", ["M8[Y]", "M8[M]", "M8[W]", "M8[D]", "M8[7s]", "m8[M]", "m8[h]"])
def test_changes_of_unit(source):
    dtypes = tuple(f"{source[:2]}[{unit}]" for unit in UNITS)
    reach = 10**11 if "s" in source else 10**5
    same(lambda x: [x.astype(dtype) for dtype in dtypes], (times(source, 2000, reach=reach),))


def test_every_day_of_a_whole_calendar_cycle():
    days = np.arange(-80000, 80000).view("M8[D]")
    same(lambda x: (x.astype("M8[M]"), x.astype("M8[M]").astype(x.dtype)), (days,))


def test_overflow_wraps_or_raises_as_this_numpy_does():
    def edge(d, e, n, which):
        if which == 0:
            return d + e, d - e
        if which == 1:
            return d * n, n * d
        if which == 2:
            return d.sum(), d.cumsum()
        return d.astype("m8[ms]") if which == 3 else d.astype("m8[m]")

    most = 2**63 - 1
    pairs = [
        (most, 0),
        (most, 1),
        (-most, 1),
        (-most, -1),
        (2**62, -2),
        (2**62, 2),
        (NAT, -5),
        (most // 1000, 1),
    ]
    pairs += [(most // 1000 + 1, 1), (-(most // 1000), 1), (-most + 58, 0), (-most + 59, 0), (most // 3, 3)]
    calls = [
        (np.array(pair).view("m8[s]"), np.timedelta64(pair[1], "s"), pair[1], which)
        for pair in pairs
        for which in range(5)
    ]
    same(edge, *calls)


def test_conversions_with_numbers():
    def convert(t, d, n, x):
        return (
            *(t.astype(np.int64), d.astype(float), d.astype(bool), n.astype("M8[D]"), x.astype("m8[s]")),
            *(
                np.timedelta64(len(n), "h"),
                np.timedelta64(n[1], "D"),
                np.datetime64(t[1], "M"),
                t[1].astype(int),
            ),
            *(
                np.datetime64("2021-03-04T05"),
                np.array(["2001-01", "NaT"], "M8[M]"),
                np.asarray(t, "datetime64"),
            ),
            *(
                np.array([t[0], EPOCH]),
                np.array([abs(d[0] * 0), DAY], "m8[m]"),
                bool(d[1]),
                t.dtype,
                type(t[0]) is np.datetime64,
            ),
            *(isinstance(t, np.ndarray), isinstance(d[0], np.timedelta64), t.shape, t.size, t.nbytes, len(t)),
        )

    t, _, d, _, n, x = operands(9)
    same(convert, (t, d, n, np.nan_to_num(x, posinf=0) % 100))


def test_reductions():
    def reduce(t, d):
        return (
            *(t.min(), t.max(axis=0), np.argmin(t, 1), t.argmax(), np.ptp(t, axis=1), np.diff(t), d.sum()),
            *(
                d.sum(axis=0, keepdims=True),
                d.mean(),
                d.mean(axis=1),
                np.cumsum(d, 1),
                d.cumsum(),
                np.median(d),
            ),
        )

    same(reduce, *((times("M8[s]", 5, 4, missing=p), times("m8[D]", 5, 4, missing=p)) for p in (0, 0.1, 1)))


def test_ordering():
    def order(t, u):
        s = np.sort(t)
        t[::2].sort()
        found = np.searchsorted(s, u), s.searchsorted(u, "right"), np.searchsorted(s, EPOCH)
        return (
            s,
            found,
            np.argsort(u, kind="stable"),
            np.unique(t, return_counts=True),
            np.isin(t, u),
            EPOCH in t,
        )

    same(order, *((times("M8[D]", 40, missing=p), times("M8[h]", 30, missing=p)) for p in (0, 0.2, 1)))


def test_moving_and_making():
    def move(t, d, n):
        grid = t.reshape(3, -1)
        return (
            *(
                grid.T,
                grid[1],
                grid[:, [0, 2]],
                t[t > EPOCH - 50 * 365 * DAY],
                np.roll(t, 2),
                np.repeat(d, 2),
            ),
            *(
                np.where(d > DAY, t, EPOCH),
                np.concatenate([t, HOLIDAYS]),
                np.append(t, EPOCH),
                np.stack([d, d]),
            ),
            *(
                np.zeros(n, "m8[s]"),
                np.full(2, EPOCH),
                np.full(n, "NaT", "M8[s]"),
                np.ones_like(d),
                copy.copy(t),
            ),
            *(np.clip(d, -DAY, DAY), np.zeros_like(t, dtype=float), np.flip(grid, 1), np.insert(t, 1, EPOCH)),
        )

    same(move, (times("M8[h]", 12), times("m8[m]", 12), 3))


def test_functions_that_are_made_of_others():
    def compose(t, d):
        np.copyto(d[:2], DAY)
        return (
            *(
                np.diff(t, prepend=t[0]),
                np.lexsort((d, t)),
                np.array_equal(t, t),
                np.split(t, 2),
                np.hstack([t, t[0]]),
            ),
            *(
                np.maximum.accumulate(t),
                np.minimum.accumulate(d),
                np.nanmax(t),
                np.nanmin(d),
                np.subtract.outer(t, t),
            ),
            *(
                np.fromiter((x + DAY for x in t), "M8[s]"),
                np.ascontiguousarray(t[::2]),
                np.ascontiguousarray(d, float),
            ),
        )

    same(compose, (times("M8[h]", 12), times("m8[m]", 12)))


Event = collections.namedtuple("Event", "when number")


@pytest.mark.parametrize(
    "function",
    [
        lambda t: sorted(t),
        lambda t: sorted([Event(x, k) for k, x in enumerate(t)], reverse=True),
        lambda t: sorted([(k % 2, (float((x - EPOCH) / DAY), k)) for k, x in enumerate(t)]),
    ],
)
def test_sorted_does_not_guess_where_nat_goes(function):
    compiled = same(function, (times("M8[h]", 12, missing=0),))
    with pytest.raises(NotImplementedError):
        compiled(times("M8[h]", 12, missing=0.5))


def test_a_time_is_not_taken_for_its_count():
    def uses(d, t):
        return np.where(d, 1, 0), np.where(d[0], t, EPOCH), np.clip(d, None, None)

    def is_small(d, t):
        return d[0] in range(9)

    calls = [(np.array([first, 0, NAT]).view("m8[ns]"), times("M8[D]", 3)) for first in (5, 0, NAT)]
    same(uses, *calls)
    if np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0":
        same(is_small, *calls)
    else:
        with pytest.raises(oarlock.CompileError, match=r"'generic' unit .* is deprecated"):
            oarlock.jit.to_static(is_small, full_graph=True)(*calls[0])


def test_ranges():
    def ranges(start, stop, step):
        return (
            *(np.arange(start, stop), np.arange(start, stop, step), np.arange(step * 3, -step, -step)),
            np.arange("2020-01", "2020-03", dtype="datetime64[D]"),
            np.arange(start, stop, dtype="M8[W]"),
        )

    steps = [np.timedelta64(k, "h") for k in (30, -7, 0, "NaT")]
    same(ranges, *((EPOCH, EPOCH + 19 * DAY, step) for step in steps), (EPOCH, EPOCH - DAY, steps[1]))


def test_writes_and_views():
    def write(t, d):
        t[0], t[1:3], t[-1] = EPOCH, t[4], "NaT"
        t += d
        t[np.isnat(t)] = "1999-12-31"
        t[[5, 6]] -= DAY
        t.view("i8")[7] = 5
        np.multiply(d, 2, out=d)
        return t, t[1:], t.view(np.int64).view("m8[h]")

    compiled = same(write, (times("M8[h]", 9), times("m8[D]", 9)))
    t = times("M8[h]", 9)
    whole, part, cast = compiled(t, times("m8[D]", 9))
    assert whole is t and np.shares_memory(part, t) and np.shares_memory(cast, t)


def test_loops_and_text_with_sizes_that_vary():
    def sessions(t, gap):
        starts, total, last, longest = [], np.timedelta64(0, "s"), None, gap
        for now in t:
            if last is None or now - last > gap:
                starts.append(now)
            else:
                total += now - last
                longest = max(longest, total)
            last = now
        print(total, f"{last} {t[:2]!r}", "%s" % gap)  # noqa: UP031
        return starts, np.array(starts), total, longest

    calls = [(np.sort(times("M8[s]", n, missing=0)), np.timedelta64(n, "m")) for n in (9, 30, 0, 1, 50, 7)]
    assert len(same(sessions, *calls).signatures) <= 2


def test_an_argument_that_a_branch_chooses_comes_back_as_itself():
    compiled = oarlock.jit.to_static(lambda a, b, k: (a if k > 0 else b, a is b, a[:]))
    a, b = times("M8[s]", 3), times("M8[s]", 3)
    assert compiled(a, b, 1)[0] is a and compiled(a, b, -1)[0] is b and compiled(a, b, 1)[2] is not a
    assert (compiled(a, b, 1)[1], compiled(a, a, 1)[1]) == (False, True)


def test_errors_are_numpys(tmp_path):
    def wrong(t, d, k):
        if k == 4:
            d /= d
        return t + t if k == 0 else t * 2 if k == 1 else d + np.timedelta64(1, "M") if k == 2 else t.sum()

    compiled = oarlock.jit.to_static(wrong)
    given = times("M8[s]", 3), times("m8[s]", 3)
    same(wrong, *((*given, k) for k in range(5)), compiled=compiled)
    oarlock.jit.save(compiled, tmp_path / "wrong")
    same(wrong, *((*given, k) for k in range(5)), compiled=oarlock.jit.load(tmp_path / "wrong"))


@pytest.mark.parametrize(
    "function",
    [
        lambda t: np.datetime64("now"),
        lambda t: np.array(["Today"], "M8[D]"),
        lambda t: t[0].item(),
        lambda t: int(t[0] - t[1]),
        lambda t: t == "2020-01-01",
        lambda t: t == 3,
        lambda t: t[0] + datetime.timedelta(1),
        lambda t: np.std([t[0] - t[1], DAY]),
        lambda t: np.linspace(0, 9, 3, dtype="m8[s]"),
        lambda t: np.is_busday(t),
        lambda t: t.astype(str),
        lambda t: hash(t[0]),
        lambda t: t[0].fill(EPOCH),
        lambda t: np.lexsort(t),
        lambda t: np.unique(np.arange(3), DAY),
        lambda t: np.array([t[0], t[1]], np.int64),
    ],
)
def test_what_is_not_modelled_is_refused(function):
    with pytest.raises(oarlock.CompileError) as refusal:
        oarlock.jit.to_static(function, full_graph=True)(times("M8[D]", 3))
    assert "fault" not in str(refusal.value)
