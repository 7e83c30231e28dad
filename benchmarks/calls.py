"""The cost of a call on tiny arrays: decorated, and saved and loaded, beside one NumPy ufunc call."""

import tempfile
import timeit
from pathlib import Path

import numpy as np

import oarlock

SCALE, BIAS = 0.5, np.ones(6, np.float32)


def one_array(x):
    return np.tanh(x)


def three_arrays(x, y, z):
    return np.maximum(x * y, z)


def scalars(x, factor, count):
    return x * factor + count


def from_globals(x):
    return np.abs(x) * SCALE + BIAS


def with_default(x, factor=2.0):
    return x * factor


def two_results(x, y):
    return x + y, x.sum()


def in_place(x, y):
    x += y


def best_nanoseconds(functions, arguments):
    """The calls are spelt out and alternate, so that neither the timer nor a drifting clock counts."""
    timers = []
    for function, given in zip(functions, arguments, strict=True):
        names = {f"a{position}": value for position, value in enumerate(given)}
        timers.append(timeit.Timer(f"f({', '.join(names)})", globals={"f": function, **names}))
    return np.min([[timer.timeit(2000) for timer in timers] for _ in range(30)], axis=0) / 2000 * 1e9


def main():
    x, y, z = np.random.default_rng(0).standard_normal((3, 3, 6)).astype(np.float32)
    cases = {
        one_array: (x,),
        three_arrays: (x, y, z),
        scalars: (x, 0.5, 3),
        from_globals: (x,),
        with_default: (x,),
        two_results: (x, y),
        in_place: (x.copy(), np.zeros_like(x)),
    }
    print(
        "| Function | Decorated, ns | Loaded, ns | Undecorated, ns | `np.tanh(x)`, ns | `np.add(x, y)`, ns |"
    )
    print("| --- |" + " ---: |" * 5)
    for function, given in cases.items():
        compiled = oarlock.jit.to_static(function)
        compiled(*given)
        with tempfile.TemporaryDirectory() as folder:
            oarlock.jit.save(compiled, Path(folder, "saved"))
            loaded = oarlock.jit.load(Path(folder, "saved"))
        for version in (compiled, loaded):
            results = (f(*given) if function is not in_place else given[0] for f in (version, function))
            for got, want in zip(*results, strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-5)
        times = best_nanoseconds([compiled, loaded, function, np.tanh, np.add], [given] * 3 + [(x,), (x, y)])
        print(f"| `{function.__name__}` | {' | '.join(f'{time:.0f}' for time in times)} |")


if __name__ == "__main__":
    main()
