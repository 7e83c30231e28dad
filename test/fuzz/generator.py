"""Writes a whole program, and calls to it, from a seed.

Each piece is tried on two sets of sample values as it is written, and kept only if NumPy accepts it.
The real calls have other sizes, so some of them raise, and that is compared too.
"""

import contextlib
import itertools
import math
import random
import textwrap
import warnings
from dataclasses import dataclass, replace

import grammar
import numpy as np
from arguments import LAYOUTS, array

SAMPLE_SIZES = ({"n": 5, "m": 6, "k": 4}, {"n": 10, "m": 12, "k": 8})
SIZES = (1, 2, 3, 3, 4, 5, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 63, 64, 65, 129)
SHAPES = ("n", "m", "m", "nm", "nm", "nm", "nm", "nn", "mk", "mn", "n1", "1m", "knm", "n3")
SMALL_ELEMENTS, LARGE_ELEMENTS = 20_000, 400_000
PROGRAM_SIZES = (((1, 0), 2), ((2, 0), 4), ((3, 0), 2), ((1, 1), 3), ((2, 1), 3), ((2, 2), 2), ((5, 2), 0.5))
"""The number of statements and their depth of nesting, with a weight. Small programs find more in a second."""
MACHINES = (("host", 5), ("avx2", 3), ("neon", 2), ("gpu", 1))
LONG_SIZES = (513, 600, 1025, 2049, 2500)
"""Past the blocks into which products and sums are cut."""
TRIES = 6


@dataclass(frozen=True)
class Case:
    source: str
    calls: tuple[str, ...]
    """Each is the text of a tuple of arguments."""
    open_shapes: tuple[tuple[int | None, ...], ...] | None = None
    """For `input_spec`. Without it, the compiler opens sizes as they vary."""
    saved: bool = False
    stack_buffers: bool = True
    assumes_sizes: bool = True
    """Whether builds may rely on the open sizes that calls have shown. One general build is quicker."""
    machine: str = "host"

    def __str__(self):
        settings = f"# open_shapes={self.open_shapes} saved={self.saved} stack_buffers={self.stack_buffers}"
        settings += f" assumes_sizes={self.assumes_sizes} machine={self.machine}"
        return "\n".join([self.source, *(f"# {call}" for call in self.calls), settings])

    def simpler(self):
        """For the reducer: cases with the same source, and less around it."""
        if len(self.calls) > 1:
            yield from (replace(self, calls=(call,)) for call in self.calls)
        if self.saved:
            yield replace(self, saved=False)
        if self.machine != "host":
            yield replace(self, machine="host")
        if self.open_shapes:
            yield replace(self, open_shapes=None)

    def with_source(self, source):
        return replace(self, source=source)


def arguments_of(call):
    return eval(call, {"array": array, "np": np})


def _is_value(x):
    return np.isscalar(x) or (isinstance(x, np.ndarray) and x.ndim > 0)


class Rejected(Exception):
    pass


class _Holes(dict):
    """Fills each hole of one template once. `a` or `w`, the subject, is what the others must fit."""

    def __init__(self, builder, depth):
        self.builder, self.depth, self.subject = builder, depth, None

    def __missing__(self, hole):
        self[hole] = getattr(self.builder, f"hole_{hole}")(self)
        return self[hole]


class Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        # Each program favours a few families, so that their members meet each other more often.
        self.families = [
            (family, weight * self.random.choice([1, 1, 12])) for family, weight in grammar.ARRAYS
        ]
        self.samples, self.counters, self.known = [], [], {}
        self.names = (f"v{number}" for number in itertools.count())
        self.degree, self.loop_degree, self.loops = 1, 0, 0
        """No array, with the loops around it, grows faster than the sizes to the power `degree`."""

    def chance(self, probability):
        return self.random.random() < probability

    def weighted(self, pairs):
        return self.random.choices(*zip(*pairs, strict=True))[0]

    def values(self, text):
        if text not in self.known:
            self.known[text] = self.run(compile(text, "<piece>", "eval"))
        return self.known[text]

    def run(self, code):
        try:
            return [eval(code, sample) for sample in self.samples]
        except (ValueError, TypeError, IndexError, ArithmeticError, AttributeError, NameError, Warning):
            raise Rejected from None

    def perform(self, statement):
        self.known = {}
        self.run(compile(statement, "<piece>", "exec"))
        return statement

    def variables(self, wanted):
        small, large = self.samples
        alike = [
            name
            for name, x in small.items()
            if name not in ("_", "r", "s") and _is_value(x) and type(large.get(name)) is type(x)
        ]
        return [name for name in alike if wanted(small[name])]

    def first_of(self, make, fits=lambda text: True, tries=TRIES):
        for _ in range(tries):
            with contextlib.suppress(Rejected):
                if fits(text := make()):
                    return text
        raise Rejected

    def filled(self, templates, depth, fits):
        """One template gets several tries, or those that seldom fit would seldom be seen."""
        template = self.random.choice(templates)

        def make():
            holes = _Holes(self, depth - 1)
            for subject in ("a", "w", "name"):
                if f"{{{subject}}}" in template:
                    holes.subject = holes[subject]
            return template.format_map(holes)

        return self.first_of(make, fits, 3)

    def is_array(self, text):
        small, large = self.values(text)
        if not (isinstance(small, np.ndarray) and 1 <= small.ndim <= 4 and 0 < large.size < 3000):
            return False
        self.degree = max(self.degree, self.loop_degree + round(math.log2(large.size / max(small.size, 1))))
        return True

    def array(self, depth, families=None):
        if depth > 0 and self.chance(0.8):
            with contextlib.suppress(Rejected):
                return self.filled(self.weighted(families or self.families), depth, self.is_array)
        names = self.variables(lambda x: isinstance(x, np.ndarray))
        return self.random.choice(names + names[-2:])

    def number(self, depth):
        if depth >= 0 and self.chance(0.6 if self.counters else 0.3):
            with contextlib.suppress(Rejected):
                return self.filled(grammar.NUMBERS, depth, lambda text: np.isscalar(self.values(text)[0]))
        return self.random.choice([*self.variables(np.isscalar), *grammar.FLOATS, "1", "2", "3", "-1"])

    def hole_a(self, holes):
        return self.array(holes.depth)

    hole_any = hole_a

    def hole_b(self, holes):
        def fits(text):
            for pair in zip(self.values(holes.subject), self.values(text), strict=True):
                sizes = zip(*(x.shape[::-1] for x in pair), strict=False)
                if any(1 not in both and both[0] != both[1] for both in sizes):
                    return False
            return True

        return self.first_of(lambda: self.array(holes.depth), fits)

    hole_c = hole_b

    def hole_v(self, holes):
        return self.first_of(lambda: self.array(holes.depth), lambda text: self.values(text)[0].ndim == 1)

    def hole_name(self, holes):
        return self.array(0)

    hole_variable = hole_name

    def hole_w(self, holes):
        return self.array(self.chance(0.3), [(grammar.VIEWS, 1)])

    def hole_x(self, holes):
        rank = self.values(holes.subject)[0].ndim
        return self.random.randrange(-1, rank)

    hole_y = hole_x

    def hole_i(self, holes):
        if self.counters and self.chance(0.7):
            return self.random.choice(self.counters) + self.random.choice(["", "", "", " - 1"])
        return self.random.choice(["i", "i", "i", *grammar.INTEGERS])

    def hole_j(self, holes):
        return self.random.choice(grammar.INTEGERS)

    def hole_s(self, holes):
        return self.number(holes.depth)

    def hole_d(self, holes):
        return f"np.{self.weighted(grammar.DTYPES.items())}"

    def hole_p(self, holes):
        return self.filled(grammar.CONDITIONS, 1, lambda text: self.values(f"bool({text})"))

    def hole_element(self, holes):
        return ", ".join(self.hole_i(holes) for _ in self.values(holes.subject)[0].shape)

    hole_other_element = hole_element

    def hole_margin(self, holes):
        return self.random.choice([0, 1, 1, 2, 2])

    def hole_shift(self, holes):
        return self.random.choice([-2, -1, -1, 0, 0, 1, 1, 2])

    hole_other_margin, hole_other_shift = hole_margin, hole_shift

    def hole_new(self, holes):
        return next(self.names)

    hole_other = hole_new

    def hole_k(self, holes):
        parts = [
            self.random.choice(["{i}"] * (12 if self.counters else 4) + grammar.SLICES).format(
                i=self.hole_i(holes)
            )
            for _ in range(self.random.randint(1, self.values(holes.subject)[0].ndim))
        ]
        return ", ".join(["..."] * self.chance(0.2) + parts + ["None"] * self.chance(0.05))

    def define(self, depth):
        value = self.array(self.random.choice([1, 2, 2, 3])) if self.chance(0.85) else self.number(2)
        return self.perform(f"{next(self.names)} = {value}")

    def rebind(self, depth):
        name = self.random.choice(
            [x for x in self.variables(lambda x: True) if x not in (*self.counters, "i")]
        )
        old = self.samples[0][name]
        if np.isscalar(old):
            return self.perform(f"{name} {self.random.choice(['+=', '-=', '+=', '='])} {self.number(1)}")

        def fits(text):
            new = self.values(text)[0]
            # An array that grows on each turn of a loop soon fills the memory.
            return (new.dtype, new.ndim) == (old.dtype, old.ndim) and (
                not self.loops or new.shape == old.shape
            )

        value = self.first_of(lambda: self.array(self.random.randint(0, 2)), lambda x: x != name and fits(x))
        swap = value.isidentifier() and self.chance(0.5)
        return self.perform(f"{name}, {value} = {value}, {name}" if swap else f"{name} = {value}")

    def write(self, depth):
        templates = grammar.SCALAR_WRITES if self.counters and self.chance(0.6) else grammar.WRITES
        return self.filled(templates, self.random.choice([1, 2, 2]), self.perform)

    def idiom(self, depth):
        with self.scope():  # One that fails halfway must leave no names behind.
            text = self.filled(grammar.IDIOMS, 2, self.perform)
        self.degree = max(self.degree, self.loop_degree + text.count("for "))
        return self.perform(text)

    def show(self, depth):
        return f"print({self.random.choice([f'{self.array(1)}.shape', self.hole_p(None), self.number(1)])})"

    def leave(self, depth):
        jumps = ["raise ValueError(i)", f"return {self.array(1)}"] + ["break", "continue"] * 2 * bool(
            self.loops
        )
        return f"if {self.hole_p(None)}:\n    {self.random.choice(jumps)}"

    def branch(self, depth):
        text = f"if {self.hole_p(None)}:\n{self.nested(depth)}"
        return f"{text}\nelse:\n{self.nested(depth)}" if self.chance(0.5) else text

    def attempt(self, depth):
        return f"try:\n{self.nested(depth)}\nexcept (IndexError, ValueError):\n{self.nested(0)}"

    def loop(self, depth):
        name, walked = next(self.names), self.array(self.chance(0.2))
        size = f"{walked}.shape[{self.random.randrange(self.values(walked)[0].ndim)}]"
        heading, first, grows = self.random.choice([
            (f"for {name} in range({size}):", "1", 1),
            (f"for {name} in range({size}):", "1", 1),
            (f"for {name} in range(1, {size} - 1):", "1", 1),
            (f"for {name} in range({size} - 1, -1, -2):", "1", 1),
            (f"for {name} in {walked}:", f"{walked}[0]", 1),
            (f"for {name} in range(i):", "1", 0),
            (f"for {name} in range(3):", "1", 0),
            (f"{name} = 0\nwhile {name} < 3 and ({self.hole_p(None)}):\n    {name} += 1", "1", 0),
        ])  # fmt: skip
        with self.scope():
            self.perform(f"{name} = {first}")
            self.counters = self.counters + [name] * (first == "1")
            self.loop_degree, self.loops = self.loop_degree + grows, self.loops + 1
            self.degree = max(self.degree, self.loop_degree + 1)
            return f"{heading}\n{self.nested(depth)}"

    def collect(self, depth):
        name, counter, walked = next(self.names), next(self.names), self.array(0)
        with self.scope():
            self.perform(f"{counter} = 1")
            self.counters, self.loop_degree = [*self.counters, counter], self.loop_degree + 1
            item = self.array(2) if self.chance(0.6) else self.number(1)
        return self.perform(f"{name} = np.array([{item} for {counter} in range(len({walked}))])")

    @contextlib.contextmanager
    def scope(self):
        outer = self.samples, self.counters, self.loop_degree, self.loops
        self.samples = [dict(sample) for sample in self.samples]
        try:
            yield
        finally:
            (self.samples, self.counters, self.loop_degree, self.loops), self.known = outer, {}

    def nested(self, depth):
        with self.scope():
            return self.block(self.random.choice([1, 1, 1, 2, 2, 3]), depth - 1, inside=True)

    def block(self, count, depth, inside=False):
        kinds = [(self.define, 3 if inside else 10), (self.write, 7), (self.rebind, 5 if inside else 1)]
        kinds += [(self.idiom, 2.5), (self.show, 0.4), (self.leave, 1 if self.loops else 0.3)]
        if depth > 0:
            kinds += [(self.branch, 0.7 * depth), (self.loop, 3), (self.attempt, 0.4), (self.collect, 0.3)]
        statements = [self.first_of(lambda: self.weighted(kinds)(depth), tries=50) for _ in range(count)]
        return textwrap.indent("\n".join(statements), "    ")

    def call(self, parameters, sizes, layouts, overlap, seed):
        texts = [
            f"array({dtype!r}, {tuple(int(sizes.get(axis, axis)) for axis in shape)}, "
            f"{layout!r}, {seed + number})"
            for number, ((dtype, shape), layout) in enumerate(zip(parameters, layouts, strict=True))
        ]
        if overlap:
            texts[:2] = (part.format(f"(whole := {texts[0]})") for part in overlap)
        return f"({', '.join(texts)}, {self.random.choice([0, 1, 1, 2, 2, -1, 3])}, {self.random.choice(grammar.FLOATS)})"

    def sizes(self, large):
        """Sizes around the vector widths, or enough for threads."""
        limit = int((LARGE_ELEMENTS if large else SMALL_ELEMENTS) ** (1 / self.degree))
        if large and self.chance(0.5):  # Tall or wide.
            limit = max(limit, self.random.choice(LONG_SIZES))
            return dict(
                zip("nmk", self.random.sample([limit, *self.random.choices(SIZES[:12], k=2)], 3), strict=True)
            )
        if large:
            return {axis: self.random.randint(limit * 2 // 3, limit) for axis in "nmk"}
        choices = [size for size in SIZES if size <= limit]
        return {axis: 0 if self.chance(0.03) else self.random.choice(choices) for axis in "nmk"}

    def case(self):
        common = self.weighted(grammar.DTYPES.items())
        parameters = [
            (
                common if self.chance(0.7) else self.weighted(grammar.DTYPES.items()),
                self.random.choice(SHAPES),
            )
            for _ in range(self.random.randint(1, 3))
        ]
        overlaps = [None]
        if len(parameters) > 1 and self.chance(0.25):
            parameters[1] = parameters[0]
            overlaps = self.random.choice([
                [("{}", "whole")], [("{}", "whole"), None], [("{}", "whole[::-1]")],
                [("{}[1:]", "whole[:-1]"), ("{}[:-1]", "whole[1:]")],
            ])  # fmt: skip
        names = [*"abc"[: len(parameters)], "i", "t"]
        for sizes in SAMPLE_SIZES:
            values = arguments_of(self.call(parameters, sizes, "C" * len(parameters), None, 0))
            self.samples.append({**grammar.NAMES, **dict(zip(names, values, strict=True)), "i": 1})
        self.degree = max(sum(axis in "nmk" for axis in shape) for _, shape in parameters)
        body = self.block(*self.weighted(PROGRAM_SIZES))
        made = [name for name in self.variables(lambda x: True) if name not in names]
        results = (
            [name for name in made[:-1] if self.chance(0.4)]
            + made[-1:]
            + [self.array(self.random.choice([0, 0, 1] if made else [1, 2]))]
        )
        source = f"def program({', '.join(names)}):\n{body}\n    return {', '.join(results)}\n"

        if any(sign in source for sign in ("for ", "None", "lambda")):  # Work that no sample's size shows.
            self.degree = max(self.degree, 3 if "lambda" in source else 2)

        # An open program serves many calls, but each new size or layout of any other is compiled anew.
        is_open = self.chance(0.5)
        layouts = [self.random.choice(LAYOUTS) if self.chance(0.25) else "C" for _ in parameters]
        if overlaps != [None]:
            layouts[0] = "C"
        machine = self.weighted(MACHINES)
        large = 0 if machine == "gpu" else 0.15 if is_open else 0.25  # The simulator is slow.
        shapes = [self.sizes(self.chance(large)) for _ in range(5 if is_open else 2)]
        if not is_open and self.chance(0.85):
            shapes[1] = shapes[0]
        calls = [
            self.call(parameters, sizes, layouts, self.random.choice(overlaps), self.random.randrange(100))
            for sizes in shapes
        ]
        fixed = {"1": 1 if self.chance(0.5) else None, "3": 3}
        open_shapes = tuple(
            tuple(None if overlaps != [None] else fixed.get(axis) for axis in shape)
            for _, shape in parameters
        )
        return Case(
            source,
            tuple(calls),
            open_shapes if is_open else None,
            self.chance(0.1),
            self.chance(0.5),
            self.chance(0.4),
            machine,
        )


def generate(seed):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error")
        return Builder(seed).case()
