"""CPython calls a compiled function or method directly, and that changes nothing else."""

import gc
import sys
import weakref

import numpy as np

from oarlock import jit


def counter():
    class Counter:
        total = 0.0

        @jit.to_static(full_graph=True)
        def add(self, amount, times=1):
            self.total += amount * times
            return self.total

    return Counter()


def test_each_way_of_calling_a_method():
    made = counter()
    bound = made.add
    for _ in range(100):  # The interpreter specialises each of these.
        made.total = 0.0
        totals = made.add(1.0), made.add(1.0, times=2), bound(*[1.0]), type(made).add(made, amount=1.0)
        assert totals == (1.0, 3.0, 4.0, 5.0)
    assert bound.__self__ is made and bound.signatures


def test_a_method_runs_no_python():
    made, names = counter(), []
    for k in range(5):
        made.add(float(k))
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        made.add(1.0)
    finally:
        sys.setprofile(None)
    assert names == []


def test_plans_that_were_overtaken_still_serve():
    def accumulate(totals, x):
        totals["sum"] += x[0]

    compiled, totals = jit.to_static(accumulate, full_graph=True), {"sum": 0}
    for dtype in [np.int64, np.int64, np.float64, np.float64, np.float32] * 2:
        compiled(totals, np.ones(2, dtype))
    compiled(first := {"sum": 0}, np.ones(2, np.int64))
    assert (totals["sum"], first["sum"]) == (10, 1)


def test_a_dropped_function_is_collected():
    made = counter()
    for k in range(5):
        made.add(float(k))
    function = weakref.ref(type(made).add)
    del made
    gc.collect()
    assert function() is None
