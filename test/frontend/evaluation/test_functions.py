import functools
import itertools
import math
import operator

import numpy as np

import oarlock
from oracle import check
from programs import EMPTY, LABELS, MIXED, RISING, agrees


def affine(x, /, scale=2.0, *more, shift=0, **rest):
    return x * scale + shift + sum(more) + rest.get("extra", 0)


@agrees(RISING)
def test_every_kind_of_parameter(x):
    options = {"shift": x[0], "extra": 3}
    return affine(x), affine(x, 3, *x[:2], **options), functools.partial(affine, shift=1)(x, scale=x)


@agrees(RISING)
def test_wrong_arguments_raise(x):
    print("before")
    return affine(scale=x)


@agrees(MIXED)
def test_closures_share_a_cell(x):
    def make_counter():
        count = 0

        def bump(by=1):
            nonlocal count
            count += by
            return count

        return bump, lambda: count

    (bump, peek), (other, _) = make_counter(), make_counter()
    for value in x:
        bump() if value > 0 else other(10)
    return peek(), other(0)


@agrees(2.0)
def test_lambdas_bind_late_and_defaults_early(x):
    late = [lambda: i * x for i in range(3)]  # noqa: B023
    early = [lambda i=i: i * x for i in range(3)]
    return [f() for f in late + early]


def power(x, n):
    return 1 if n == 0 else power(x * x, n // 2) * (x if n % 2 else 1)


@agrees((RISING, 5), (RISING, 2))
def test_recursion_on_an_argument(x, n):
    return power(x, n)


@agrees((RISING, 1), (RISING, -1))
def test_function_chosen_at_run_time(x, sign):
    f = np.sqrt if sign > 0 else lambda y: -y
    for _ in range(2):
        x = f(x)
    return x


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        print("calling", function.__name__)
        return 2 * function(*args, **kwargs)

    return wrapper


@doubled
@doubled
def norm(x):
    return np.sqrt(x @ x)


@agrees(RISING)
def test_decorators(x):
    @doubled
    def inner(y):
        return y + 1

    return norm(x), inner(x), inner.__name__, doubled(np.sum)(x)


@oarlock.jit.to_static
def compiled_helper(x, by=1):
    return x + by


@agrees(RISING)
def test_other_compiled_functions(x):
    return compiled_helper(compiled_helper(x), by=x)


def windows(x, width):
    for start in range(len(x) - width + 1):
        print("window", start)
        yield x[start : start + width]
    yield from ()


@agrees(MIXED, RISING[:1])
def test_generators_are_lazy(x):
    for i, window in enumerate(windows(x, 2)):
        if window.sum() > 2:
            return i
    return any(value > 0 for value in x), next((value for value in x if value > 9), None)


@agrees(MIXED, RISING)
def test_generator_used_in_either_branch(x):
    squares = (value * value for value in x)
    return sum(squares) if x[1] > 0 else max(squares)


@agrees(MIXED, RISING[:1], EMPTY)
def test_iterators_keep_their_place(x):
    items = iter(x)
    previous, steps = next(items), []
    for value in items:
        steps.append(value - previous)
        previous = next(items, 0.0)
    return steps, list(items)


@agrees(MIXED)
def test_zip_with_a_generator(x):
    return list(zip(windows(x, 2), range(2))), list(zip(x[:2], windows(x, 1), "abc"))  # noqa: B905


@agrees(LABELS)
def test_comprehensions(x):
    i = "kept"
    pairs = [(i, j) for i in range(len(x)) for j in range(i) if x[i] == x[j]]
    return pairs, {name: f(x) for name, f in [("low", min), ("high", max)]}, [y := k * 2 for k in x], y, i


@agrees(MIXED)
def test_higher_order_builtins(x):
    order = sorted(range(len(x)), key=lambda i: -abs(x[i]))
    best = max(enumerate(x), key=operator.itemgetter(1))
    return order, best, list(map(abs, filter(lambda y: y < 0, x))), functools.reduce(operator.mul, x, 1)


@agrees(RISING)
def test_itertools(x):
    found = [b - a for a, b in itertools.pairwise(x)] + list(itertools.accumulate(x))
    for i, j in itertools.product(range(2), range(len(x))):
        found.append(x[i] * x[j])
    found.extend(a * b for a, b in itertools.combinations(x, 2))
    for n in itertools.count(1):
        if n * n > x[-1]:
            break
    return found, n, list(itertools.islice(itertools.chain(x, itertools.repeat(x[0])), 2, 7))


@agrees((7, 2.5), (-7, 0.5), (0, -3.5))
def test_numeric_builtins(n, x):
    whole = divmod(n, 2), n % -3, abs(n), pow(n, 2), n << 2, ~n, round(x), int(x), n**2, n.bit_length()
    return whole, x // 2, round(x / 3, 2), min(n, x), max(n, x, 1), float(n), bool(n), round(n * 13, -1)


@agrees(2.5, 0.0, -1.0, 800.0)
def test_math(x):
    print(math.floor(x), math.ceil(x), math.isclose(x, 2.5), math.copysign(1, x), math.lcm(int(x), 4))
    found = math.hypot(x, 1), math.atan2(x, 2), math.dist((x, 0), (1, 1)), math.fsum([x, 1e100, 1, -1e100])
    return found, math.modf(x), math.sqrt(x), math.log(x), math.exp(x)


@agrees(2.0)
def test_import_inside(x):
    import math as m
    from math import pi

    return m.cos(pi * x)


def staircase(x):
    total = 0
    yield -1
    for value in x:
        if value < 0:
            continue
        total += 1
        yield total
        print("resumed after", value)
    else:
        yield from (7, 8)
    while total:
        yield (total := total - 1)


@agrees((MIXED, 2), (MIXED, 20), (RISING[:0], 1))
def test_a_generator_goes_on_where_it_stopped(x, n):
    steps = staircase(x)
    found = [next(steps), *(next(steps, None) for _ in range(n))]
    for step in steps:
        if step == 8:
            break
    return found, list(steps), list(steps)


@agrees(MIXED, RISING[:1])
def test_builtin_iterators_go_on_where_they_stopped(x):
    numbered, backwards = enumerate(x), reversed(list(x))
    return next(numbered), next(backwards), list(zip(numbered, map(abs, backwards), strict=True))


@agrees(MIXED)
def test_more_iterators(x):
    longest = list(itertools.zip_longest(x[:3], itertools.dropwhile(lambda y: y < 1, x[1:4]), fillvalue=0))
    return longest, list(itertools.compress(x, x > 0)), list(np.ndenumerate(x[:4].reshape(2, 2)))


@agrees(MIXED, -RISING)
def test_run_time_count_of_arguments_to_max(x):
    return max(*x[x > 0], 0.0, -1.0)


@agrees(MIXED, EMPTY)
def test_an_int_past_64_bits_as_a_sentinel(x):
    least = 10**30
    for value in x:
        least = min(least, int(value))
    return least


def matrix_power(m, n):
    if n == 0:
        return np.eye(len(m))
    half = matrix_power(m, n // 2)
    return half @ half @ m if n % 2 else half @ half


def test_recursion_fixes_its_count_but_no_other_number():
    compiled = check(lambda x, n: matrix_power(np.eye(2) * x, n), (0.5, 5), (1.5, 5))
    assert len(compiled.signatures) == 1


@agrees(MIXED)
def test_yield_from_gives_what_the_generator_returns(x):
    def inner():
        yield x[0]
        return x[1]

    def outer():
        yield (yield from inner())

    return list(outer())


@agrees(MIXED)
def test_an_iterator_that_has_ended_stays_so(x):
    items = [x[0]]
    rest = iter(items)
    first = list(rest)
    items.append(x[1])
    return first, list(rest)


@agrees(MIXED)
def test_cycle_takes_items_as_it_needs_them(x):
    return list(itertools.islice(itertools.cycle(print(item) for item in x), 2))


@agrees(LABELS)
def test_more_of_itertools(x):
    return list(itertools.combinations_with_replacement(x[:3], 2)), list(itertools.filterfalse(None, x))
