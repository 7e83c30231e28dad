"""Random programs of nested control flow, with prints, agree with CPython.

Set PROGRAM_COUNT for a wider search.
"""

import os
import textwrap

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from oracle import check
from programs import module_from

NAMES = st.sampled_from("abc")
SMALL = st.integers(-2, 4).map(str)


def filled(pattern, *parts):
    return st.builds(pattern.format, *parts)


def nested(heading, body):
    return st.builds(lambda first, rest: f"{first}:\n{textwrap.indent(rest, '    ')}", heading, body)


def lines(*parts):
    return st.tuples(*parts).map(lambda found: "\n".join(filter(None, found)))


def optional(part):
    return st.just("") | part


ATOMS = st.one_of(NAMES, NAMES, SMALL, st.sampled_from(["len(seen)", "int(x[1])", "state['n']"]))
NUMBERS = st.one_of(
    ATOMS,
    filled("({} {} {}) % 11", NAMES, st.sampled_from(["+", "-", "*", "//"]), ATOMS),
    filled("({} if {} > {} else {})", ATOMS, NAMES, ATOMS, ATOMS),
    filled("({} {} {})", NAMES, st.sampled_from(["and", "or"]), ATOMS),
    filled("int(x[{}])", NAMES),
    filled("noisy({})", ATOMS),
)
COMPARISONS = st.one_of(
    filled("{} {} {}", NAMES, st.sampled_from(["<", ">=", "==", "!="]), NUMBERS),
    filled("{} % 2", NAMES),
    filled("{} < {} <= {}", ATOMS, NAMES, NUMBERS),
    filled("({} := {}) > 1", NAMES, NUMBERS),
    st.sampled_from(["seen", "maybe is None"]),
)
TESTS = COMPARISONS | filled("{} {} {}", COMPARISONS, st.sampled_from(["and", "or", "and not"]), COMPARISONS)
ACTIONS = st.one_of(
    filled("{} = {}", NAMES, NUMBERS),
    filled("print({}, {}, maybe, seen)", NAMES, NUMBERS),
    filled("{} += {}", NAMES, SMALL),
    filled("seen.append({})", NUMBERS),
    filled("{} = seen.pop()", NAMES),
    filled("maybe = {}", NUMBERS | st.sampled_from(["None", "x[0] / 2"])),
    filled("x[{} % 3] += 1", NAMES),
    filled("state['n'] = {}", NUMBERS),
    filled("late = {}", NUMBERS),
    st.sampled_from(["print(f'{late:3d}', x)", "a, b = b, a", "x = x[::-1]", "x = (x + a) % 5"]),
)


def block(depth, in_loop):
    jumps = ["return a, maybe", "raise ValueError(f'b is {b}')"] + ["break", "continue"] * 2 * in_loop
    statements = ACTIONS | nested(filled("if {}", TESTS), st.sampled_from(jumps))
    if depth:
        inner, body = block(depth - 1, in_loop), block(depth - 1, True)
        otherwise = optional(nested(st.just("else"), inner))
        walked = st.sampled_from(["range(b % 4)", "range(3, a % 3, -1)", "(2, 0)", "map(int, x)", "seen[:2]"])
        caught = st.sampled_from(["ValueError", "(IndexError, ZeroDivisionError)", "Exception"])
        statements = st.one_of(
            lines(nested(filled("for {} in {}", NAMES, walked), body), otherwise),
            lines(nested(filled("if {}", TESTS), inner), otherwise),
            lines(nested(filled("while (fuel := fuel - 1) > 0 and ({})", TESTS), body), otherwise),
            lines(
                nested(st.just("try"), inner),
                nested(filled("except {}", caught), block(0, in_loop)),
                optional(nested(st.just("finally"), block(0, in_loop))),
            ),
            ACTIONS,
        )
    return st.lists(statements, min_size=1, max_size=2).map("\n".join)


PROGRAM = """
def noisy(n):
    print("noisy", n)
    return n + 1

def program(a, b, x, state):
    c, fuel, maybe, seen = 1, 7, None, []
    if a > 0:
        late = 0
{}
    print(a, b, c, maybe)
    return seen, x
"""
CALLS = [(a, b, np.array([2, 0, 1]), {"n": 2}) for a, b in [(0, 0), (1, 3), (2, 1), (-1, 2), (5, -3), (3, 7)]]


@settings(max_examples=int(os.environ.get("PROGRAM_COUNT", 15)), phases=[Phase.generate])
@given(block(3, in_loop=False))
def test_program_agrees_with_cpython(tmp_path_factory, body):
    source = PROGRAM.format(textwrap.indent(body, "    "))
    check(module_from(tmp_path_factory.mktemp("program"), source).program, *CALLS)
