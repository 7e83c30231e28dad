"""Drops statements that cannot be compiled into a module, at places chosen by a seed."""

import ast
import itertools
import random
import textwrap

from interpreted.places import names, places

HEADER = "import time\nimport warnings\nfrom interpreted import opaque\nDIAL = 0\n"
COUNTS = (1, 1, 2, 2, 3, 4)
UNREACHED_WEIGHT = 0.01


def _indented(text):
    return textwrap.indent(text, "    ")


def _parsed(text, place):
    """The new statements take the line of their place, so that they count as reached if it is."""
    statements = ast.parse(text).body
    for node in itertools.chain.from_iterable(map(ast.walk, statements)):
        ast.copy_location(node, place.statement)
    return statements


def _is_loop(place):
    return isinstance(place.statement, ast.For)


class Dropper:
    """A kind of statement gives its text for a place. A kind of edit changes the module."""

    def __init__(self, module, seed, reached):
        self.module, self.random, self.reached = module, random.Random(f"interpreted {seed}"), reached
        self.sites = itertools.count()
        self.globals = sorted(names(x for x in module.body if isinstance(x, ast.Assign)))

    def chance(self, probability):
        return self.random.random() < probability

    def weighted(self, *pairs):
        return self.random.choices(*zip(*pairs, strict=True))[0]

    def place(self, fits=lambda place: True):
        """Deep places are favoured, as there are few of them. `None` if no place fits."""
        found = [place for place in places(self.module.body) if fits(place)]
        weights = [
            (1 + place.depth) * (1 if self.reached(place.statement.lineno) else UNREACHED_WEIGHT)
            for place in found
        ]
        return self.random.choices(found, weights)[0] if found else None

    def some(self, variables, most):
        return self.random.sample(sorted(variables), min(len(variables), self.random.randint(1, most)))

    def call(self, function, *arguments):
        return f"opaque.{function}({', '.join(map(str, [next(self.sites), *arguments]))})"

    def period(self):
        return self.random.choice([1, 1, 2, 3])

    def note(self, place):
        chosen = sorted(place.bound) if self.chance(0.4) else self.some(place.bound, 3)
        return self.call("note", *(f"{name}={name}" for name in chosen))

    def note_unbound(self, place):
        notes = self.call("note", *(f"{name}={name}" for name in self.some(place.own - place.bound, 1)))
        return f"try:\n    {notes}\nexcept NameError:\n    {self.call('note')}"

    def note_locals(self, place):
        return self.call("note_locals", "locals()")

    def mutate(self, place):
        return self.call("mutate", *self.some(place.bound, 3))

    def rebind(self, place):
        for name in self.some(place.bound & place.own, 1):
            arguments = ("same",) if self.chance(0.5) else ("retyped", self.period())
            return f"{name} = {self.call(*arguments, name)}"
        return self.note(place)

    def change_global(self, place):
        if self.globals and self.chance(0.7):
            return self.call("change_global", repr(self.random.choice(self.globals)))
        first, second = (self.call("assign_global", "'DIAL'", x) for x in self.random.sample([1, 2, 0.5], 2))
        return f"{first}\ndial = DIAL * 2\n{second}\ndial += DIAL\n{self.call('note', 'dial=dial')}"

    def log(self, place):
        values = self.some(place.bound, 2)
        arguments = ", ".join([repr("%d" + " %s" * len(values)), str(next(self.sites)), *values])
        return f"opaque.logger.{self.random.choice(['info', 'info', 'debug'])}({arguments})"

    def warn(self, place):
        return f"warnings.warn('{next(self.sites)}', opaque.Notice)"

    def clock(self, place):
        return f"started = time.perf_counter()\n{self.call('note', 'later=time.perf_counter() >= started')}"

    def define_class(self, place):
        held = ", ".join(self.some(place.bound, 2))
        members = f"held = ({held})\ndef get(self):\n    return self.held"
        return f"class Local:\n{_indented(members)}\n{self.call('note', 'held=Local().get()')}"

    def give_lambda(self, place):
        return self.call("call", f"lambda: ({', '.join(self.some(place.bound, 3))})")

    def in_closure(self, place):
        shared = self.some(place.bound & place.own, 1)
        lines = [f"nonlocal {x}\n{x} = {self.call('same', x)}" for x in shared if self.chance(0.4)]
        body = "\n".join([*lines, self.random.choice([self.note, self.mutate])(place)])
        name = f"inner{next(self.sites)}"
        return f"def {name}():\n{_indented(body)}\n{name}()"

    def sometimes(self, place):
        return f"if {self.call('due', 2)}:\n{_indented(self.statement(place))}"

    def statement(self, place):
        return self.weighted(
            (self.note, 6), (self.note_unbound, 2), (self.note_locals, 0.7), (self.mutate, 5), (self.rebind, 5),
            (self.change_global, 2), (self.log, 2), (self.warn, 1), (self.clock, 1), (self.define_class, 0.7),
            (self.give_lambda, 1.5), (self.in_closure, 1.5), (self.sometimes, 1),
        )(place)  # fmt: skip

    def failure(self):
        kind = self.random.choice(["ValueError", "ValueError", "IndexError", "KeyError"])
        return self.call("fail", self.period(), kind)

    def put(self, text, place):
        place.block[place.position : place.position] = _parsed(text, place)

    def insert(self):
        place = self.place()
        self.put(self.statement(place), place)
        return True

    def insert_failure(self):
        """Seldom outside a `try`, where it hides the rest of the program."""
        anywhere = self.chance(0.3)
        if place := self.place(lambda place: anywhere or place.is_tried):
            self.put(self.failure(), place)
        return place

    def insert_rare(self):
        if not (place := self.place(_is_loop)):
            return None
        loop = place.statement
        if ast.unparse(loop.iter).startswith("range(") and isinstance(loop.target, ast.Name):
            counter = loop.target.id
        else:
            counter = f"tick{next(self.sites)}"
            loop.target = ast.Tuple([ast.Name(counter, ast.Store()), loop.target], ast.Store())
            loop.iter = ast.Call(ast.Name("enumerate", ast.Load()), [loop.iter], [])
        place = self.place(lambda place: place.block is loop.body)
        period = self.random.choice([2, 2, 3, 7, 50])
        self.put(f"if {counter} % {period} == 0:\n{_indented(self.statement(place))}", place)
        return True

    def hide_test(self):
        if place := self.place(lambda place: isinstance(place.statement, ast.If | ast.While)):
            (new,) = _parsed(self.call("truth", f"({ast.unparse(place.statement.test)})"), place)
            place.statement.test = new.value
        return place

    def hide_iterable(self):
        if place := self.place(_is_loop):
            (new,) = _parsed(self.call("each", f"({ast.unparse(place.statement.iter)})"), place)
            place.statement.iter = new.value
        return place

    def iterate_by_generator(self):
        if place := self.place(lambda place: _is_loop(place) and place.position < len(place.block)):
            name, loop = f"walk{next(self.sites)}", place.statement
            body = "\n".join(self.random.sample([self.note(place), "yield item"], 2))
            self.put(f"def {name}(items):\n    for item in items:\n{_indented(_indented(body))}", place)
            loop.iter = ast.Call(ast.Name(name, ast.Load()), [loop.iter], [])
        return place

    def enclose(self):
        """Puts a few statements in a foreign `with`, or in a `try` that has a dropped statement in a clause."""
        place = self.place(lambda place: place.position < len(place.block))
        span = slice(place.position, place.position + self.random.randint(1, 3))
        heading, catches = self.weighted(
            ((f"with {self.call('managed', False)}: pass", False), 2),
            ((f"with {self.call('managed', True)}: pass", True), 2),
            ((f"try: pass\nfinally:\n{_indented(self.statement(place))}", False), 1),
            ((f"try: pass\nexcept (LookupError, ValueError):\n{_indented(self.statement(place))}", True), 2),
        )
        (outer,) = _parsed(heading, place)
        outer.body = body = place.block[span]
        if catches and self.chance(0.8):
            # What the failure skips must bind no new variable, or the program would end in a `NameError`.
            starts = [n for n in range(len(body) + 1) if names(body[n:]) <= place.bound]
            body.insert(self.random.choice(starts), *_parsed(self.failure(), place))
        place.block[span] = [outer]
        return True

    def drop(self):
        edits = (
            (self.insert, 10), (self.insert_failure, 2), (self.insert_rare, 5), (self.hide_test, 2),
            (self.hide_iterable, 3), (self.iterate_by_generator, 1), (self.enclose, 4),
        )  # fmt: skip
        while not self.weighted(*edits)():
            pass


def with_dropped_statements(source, seed, reached=lambda line: True):
    """`reached` tells whether a call runs that line of `source`."""
    # A dropped statement could see an array before the program has filled it.
    module = ast.parse(source.replace("np.empty", "np.zeros"))
    dropper = Dropper(module, seed, reached)
    for _ in range(dropper.random.choice(COUNTS)):
        dropper.drop()
    return f"{HEADER}{ast.unparse(module)}\n"
