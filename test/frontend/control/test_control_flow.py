import math

import numpy as np

from programs import EMPTY, LABELS, MIXED, RISING, agrees


@agrees(-2.0, 0.0, 0.5, 7.0, math.nan)
def test_elif_chain_with_chained_comparisons(x):
    if x < 0:
        kind = "negative"
    elif 0 < x <= 1 < 2:
        kind = "small"
    elif not x:
        kind = None
    else:
        kind = x
    return kind, x if x > 1 else 0


@agrees((0, 2.5), (3, 0.0), (0, 0.0))
def test_and_or_give_their_operands(n, x):
    return n and x, n or x, (n and 1 / n) or None, not (n or x)


@agrees(MIXED, RISING, EMPTY)
def test_loop_else_and_unbound_index(x):
    for i, value in enumerate(x):  # noqa: B007
        if value < 0:
            break
    else:
        print("no negatives")
    return i


@agrees(1, 2, 30, 49)
def test_nested_else_continues_the_outer_loop(n):
    primes = []
    for candidate in range(2, n):
        for p in primes:
            if candidate % p == 0:
                break
        else:
            primes.append(candidate)
            continue
        if candidate > 40:
            return primes, candidate
    return primes


@agrees((10, 0, -3), (0, 10, 4), (3, 3, 1), (1, 5, 0))
def test_ranges_with_run_time_steps(start, stop, step):
    steps = range(start, stop, step)
    return list(reversed(steps)), len(steps), 4 in steps


@agrees(2.0, 1e6)
def test_walrus_in_a_while(a):
    x, iterations = a, 0
    while abs(step := (x * x - a) / (2 * x)) > 1e-9:
        x -= step
        iterations += 1
    return x, iterations, step < 1e-9


@agrees(MIXED.astype(np.float32), EMPTY.astype(np.float32))
def test_accumulators_change_type(x):
    total, best, count = 0, None, False
    for value in x:
        total += value
        count += value > 0
        if best is None or value > best:
            best = value
    return total, best, count


@agrees(np.arange(12.0).reshape(3, 4))
def test_rows_are_views(grid):
    for row, (i, scale) in zip(grid, enumerate(reversed(range(3)), 1), strict=True):
        row *= scale + i
    for column in grid.T:
        column -= column.mean()


@agrees((RISING, 0), (RISING, 3))
def test_swapped_buffers_alias_the_argument(u, steps):
    new = np.empty_like(u)
    for _ in range(steps):
        new[0], new[-1] = u[0], u[-1]
        new[1:-1] = 0.5 * (u[:-2] + u[2:])
        u, new = new, u
    u[0] = -1
    return u


@agrees((RISING, True), (RISING, False))
def test_rank_and_dtype_depend_on_a_branch(x, flat):
    y = x.astype(np.int32) if flat else x.reshape(2, 2)
    return y * 2, y.shape, y.ndim


@agrees((RISING, 4.0), (RISING, 5.0), (EMPTY, 1.0))
def test_binary_search(x, wanted):
    low, high = 0, len(x) - 1
    while True:
        if low > high:
            return None
        middle = (low + high) // 2
        if x[middle] == wanted:
            return middle
        low, high = (middle + 1, high) if x[middle] < wanted else (low, middle - 1)


@agrees(LABELS)
def test_state_machine_over_strings(x):
    state, changes = "idle", 0
    for value in x:
        if state == "idle" and value > 2:
            state = "busy"
        elif state in ("busy", "stuck"):
            state = "stuck" if value == 1 else "idle"
            changes += 1
        print(state.upper(), len(state))
    return state, changes


@agrees(3)
def test_deep_nest(n):
    total = 0
    for a in range(n):
        for b in range(a, n):
            for c in range(b, n):
                for d in range(c, n):
                    for e in range(d, n):
                        if a + e == 3:
                            continue
                        total += (a + b + c) / (1 + d + e)
    return total


@agrees(RISING, RISING[:1], EMPTY)
def test_truth_of_an_array(x):
    return 1 if x > 0 else 2


@agrees(MIXED, -RISING)
def test_optional_index_is_used_after_its_test(x):
    found = None
    for i in range(len(x)):
        if x[i] > 1:
            found = i
    if found is None:
        return -1, x
    kept = []
    for _ in range(found):
        kept.append(found)
    return np.array(kept), x[:found]


@agrees(0, 1, 2, 7)
def test_match_on_numbers_and_sequences(n):
    match n:
        case 0:
            point = None
        case 1 | 2 if n > 1:
            point = (n, 0, 5)
        case other:
            point = [other, 1]
    match point:
        case None:
            return "none"
        case (x, 0, *rest):
            return x, rest
        case [int() as x, _] if x > 3:
            return {"x": x}
    return "unmatched"


@agrees(RISING)
def test_is_on_arrays(x):
    same, fresh, view = x, x + 0, x[:]
    return same is x, fresh is x, view is not x, np.asarray(x) is x, fresh is None


@agrees(MIXED[:4].reshape(2, 2), np.zeros((0, 2)))
def test_a_test_rules_out_a_type(rows):
    joined = last = None
    for row in rows:
        joined = row if joined is None else np.hstack([joined, row])
        if not (last is None or row[0] < 0):
            print(np.array([last, row]))
        last = row
    return np.mean(joined) if isinstance(joined, np.ndarray) else joined


@agrees(np.full((2, 2, 2), 9.0), np.zeros((2, 2, 2)))
def test_rank_depends_on_the_data(x):
    while x.ndim > 1 and x.max() > 1:
        x = np.mean(x, axis=0)
    return x


@agrees(MIXED, -RISING)
def test_none_is_ruled_out_by_another_variable(x):
    previous, best, found, steps = None, None, False, []
    for i, value in enumerate(x):
        if i > 0:
            steps.append(np.maximum(previous, value))
        if value > 0:
            best, found = x * value, True
        previous = value
    print(steps, np.concatenate([best, x]) if found else "nothing")
    return np.sqrt(best * best)


@agrees(0.3 + 0.6j)
def test_a_complex_constant_starts_a_loop(c):
    z, iterations = 0j, 0
    while iterations < 50 and z.real**2 + z.imag**2 < 4:
        z, iterations = z * z + c, iterations + 1
    return iterations, (3).real, (2.5).imag


def halved(x, axis):
    for _ in range(len(x)):
        axis += 1
    return x / axis


@agrees(np.ones((2000, 2)))
def test_a_helpers_loop_leaves_the_callers_variable_of_the_same_name_constant(x):
    axis, total = 1, 0
    for row in x:
        total += halved(row, 1)[0] + x[:1].sum(axis=axis)[0]
    return total


@agrees(*(np.resize(x, 40) for x in (MIXED, -RISING, RISING / 9, MIXED.astype(np.float32))))
def test_a_python_number_becomes_a_numpy_scalar_on_some_turn(x):
    best, total, last = 0.0, 0, 0
    for i, value in enumerate(x):
        best = max(best, value)
        if value > 1:
            total += value
        last = 0 if i % 7 == 4 else last + value
    return best, total, last, i
