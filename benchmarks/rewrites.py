"""How the time to apply a pass, checking included, grows with the program and its matches."""

import time

import numpy as np

import oarlock
from harness import results
from harness.timing import readable
from oarlock import ir

OPS_PER_MATCH, ROUNDS = 10, 15


@ir.RegisterPass
def one_sum():
    """Two additions become one sum"""
    return lambda a, b, c: a + b + c, lambda a, b, c: oarlock.add_n([a, b, c])


@ir.RegisterPass
def one_product():
    """Two products become one"""

    def together(x, u, v):
        return np.split(x @ np.hstack([u, v]), [u.shape[1]], axis=1)

    return lambda x, u, v: (x @ u, x @ v), together


def with_a_sum(x, u, v):
    return np.tanh(np.abs(np.sin(np.cos(x) + u + v) * x) - np.sin(x * u))


def with_two_products(x, u, v):
    return np.tanh(np.abs(np.sin(np.cos(x @ u) * (x @ v))) - np.sin(x * u))


def seconds_to_apply(rewrite, step, matches):
    steps = (step,) * matches

    def long_program(x, u, v):
        for each in steps:
            x = each(x, u, v)
        return x

    compiled = oarlock.jit.to_static(long_program)
    program = compiled.program(*np.ones((3, 8, 8), "float32"))
    assert sum(program.op_counts().values()) >= OPS_PER_MATCH * matches
    best = float("inf")
    for _ in range(ROUNDS):
        with program.module() as original:
            start = time.process_time()
            assert rewrite.apply(program) == matches
            best = min(best, time.process_time() - start)
            program.replace(original)
    return best


def rows():
    yield "Pass", "100 matches in 1,000 ops", "1,000 matches in 10,000 ops", "Ratio"
    for rewrite, step in ((one_sum, with_a_sum), (one_product, with_two_products)):
        small, large = (seconds_to_apply(rewrite, step, matches) for matches in (100, 1000))
        yield rewrite.__doc__, readable(small), readable(large), f"{large / small:.1f}x"


if __name__ == "__main__":
    results.update(results.file_of("shipping"), {"rewrites": (table := list(rows()))})
    print(results.markdown(table))
