"""A skeleton keeps the meaning of the syntax and the scopes that differ between releases of Python."""

import runpy
import sys
import textwrap
import traceback
import warnings

import pytest
from split_checks import MARKS, check_split, pieces

import oarlock
from oracle import normal

pytestmark = MARKS

HEAD = "import typing\nimport numpy as np\nfrom split_checks import unseen\n"
LOOP = "for i in range(len(x) * 200): k += x[i % 3] * i"
CASES = {
    "comprehension_variables": (
        11,
        """
        def make(j):
            def f(x):
                k, i = 0.0, unseen(7)
                first = [unseen(k) for k in range(2)], [j for j in (i, i)], {np: 1 for np in "ab"}
                LOOP
                k += j
                late = [lambda: i for i in range(3)]
                return first, [g() for g in late], [k + n for n in range(2)], i, j, np.sum(x)
            return f
        f = make(5)
        """,
    ),
    "assignment_in_a_comprehension": (
        11,
        """
        def f(x):
            k = 0.0
            seen = [last := unseen(n) + k for n in range(3)]
            LOOP
            return seen, last + k, [k := k + n for n in range(3)], k
        """,
    ),
    "classes": (
        11,
        """
        def f(x):
            k = 0.0
            class Inner:
                "Its text."
                size: int = 3
                def fill(self):
                    self.a = self.__b = 1
            LOOP
            names = "__qualname__ __doc__ __static_attributes__ __firstlineno__".split()
            facts = [str(getattr(Inner, name, None)) for name in names]
            return k, facts, Inner.fill.__qualname__, str(Inner.__annotations__), sorted(vars(Inner))
        """,
    ),
    "annotations": (
        11,
        """
        def f(x):
            k = 0.0
            def g(a: k) -> k: pass
            class Inner:
                field: k
            unread: missing = 1
            LOOP
            return g.__annotations__, Inner.__annotations__, unread
        """,
    ),
    "formatted_strings": (
        12,
        """
        def f(x):
            k, width = 0.0, unseen(12)
            LOOP
            return f"{k = :>{width}.{2}f} {f"{unseen("a")!r:^{width}}"} {{}} {"\\n".join("ab")}"
        """,
    ),
    "type_parameters": (
        12,
        """
        class Outer[U]:
            def f[T: int, *Ts, **P](self, x: T) -> T:
                k = 0.0
                def g[V: k](a: V): pass
                class Inner[W: k]: pass
                LOOP
                names = [y.__qualname__ for y in (g, Inner, __class__, super().__thisclass__)]
                return str((T, U, Ts, P)), names, [y.__type_params__[0].__bound__ for y in (g, Inner)]
        f = Outer().f
        """,
    ),
    "type_aliases": (
        12,
        """
        def f(x):
            k = 0.0
            type Late = k
            type Pair[T] = tuple[T, T]
            LOOP
            return Late.__value__, str(Pair[int]), Late.__module__
        """,
    ),
    "defaults_of_type_parameters": (
        13,
        """
        def f(x):
            k = 0.0
            def g[T = k](): pass
            LOOP
            return g.__type_params__[0].__default__
        """,
    ),
    "template_strings": (
        14,
        """
        def f(x):
            k = 0.0
            LOOP
            made = t"a {k + 1!r:>{len(x)}} b {unseen(k) = }"
            try:
                int(made.strings[0])
            except KeyError, ValueError:
                k += 1
            parts = [(y.value, y.expression, y.conversion, y.format_spec) for y in made.interpolations]
            return k, made.strings, parts
        """,
    ),
}


def defined(text, folder):
    (path := folder / "case.py").write_text(HEAD + textwrap.dedent(text).replace("LOOP", LOOP))
    with warnings.catch_warnings(action="ignore"):
        return runpy.run_path(str(path))["f"]


@pytest.mark.parametrize("name", CASES)
def test_the_meaning_is_cpythons(name, tmp_path):
    release, text = CASES[name]
    if sys.version_info < (3, release):
        pytest.skip(f"this came with Python 3.{release}")
    function = defined(text, tmp_path)
    assert pieces(check_split(function, (normal(3),), (normal(4),)))


@pytest.mark.filterwarnings("error::SyntaxWarning", "error::DeprecationWarning")
def test_what_python_warned_of_at_import_is_not_repeated(tmp_path):
    text = """
        def f(x):
            k = 0.0
            try:
                same = unseen(None) is 1
            finally:
                LOOP
                return k, same
        """
    assert pieces(check_split(defined(text, tmp_path), (normal(3),)))


@pytest.mark.parametrize("step", ["pass", "unseen()"])
def test_a_comprehension_has_a_frame_only_where_cpython_gives_it_one(step, tmp_path):
    text = f"""
        def f(x, n):
            k = 0.0
            {step}
            LOOP
            return k, [
                x[i]
                for i in range(n)
            ]
        """

    def frames(function):
        with pytest.raises(IndexError) as raised:
            function(normal(3), 9)
        return [(x.name, x.lineno) for x in traceback.extract_tb(raised.tb) if "case.py" in x.filename]

    compiled = oarlock.jit.to_static(function := defined(text, tmp_path))
    assert frames(compiled) == frames(compiled) == frames(function)
