"""Writes a program of structures, and the calls to make of it, from a seed.

A program has a few kinds of value. Each statement is tried under CPython as it is written, and is kept if it is quick
and seldom if it raises. Later calls have other data, on which it may fail half way.
"""

import ast
import contextlib
import random
import re
import textwrap
import tracemalloc
import warnings
from dataclasses import replace

from objects.cases import Case, Session
from objects.generator import Endless, Rejected, bounded, declare_globals
from objects.structures import basics, classes, sequences, tables, texts
from objects.structures.kinds import CLASSES, kind
from objects.structures.recursion import Family
from objects.structures.samples import INTS
from objects.structures.writing import INT, Place, Writer
from oracle import observe

HEADER = """
import bisect
import collections
import copy
import dataclasses
import functools
import heapq
import numpy as np
from objects.structures.samples import sample
"""
ALWAYS = ("int", "bool", "list", "list")
TOPICS = (
    *["Node opt"] * 4,
    *("Node Item opt", "tuple", "tuple float", "pair", "seq", "opt", "wide", "wide", "either float", "deque"),
    *["array float"] * 2,
    *("dict", "dict", "dict tuple", "dict Key", "record", "counter", "groups", "ordered"),
    *("set", "set", "set frozenset", "str", "str", "str", "bytes", "str bytes"),
)
"""The kinds that come together. A program has one to three of these."""
RULES = basics.RULES + sequences.RULES + tables.RULES + texts.RULES + classes.RULES
LARGE, SMALL = (33, 40, 48, 70), (0, 1, 2, 5, 9)
TRIES, MOST_LINES, MOST_BYTES = 12, 4000, 200_000


class StructureCase(Case):
    def simpler(self):
        yield from super().simpler()
        for size in (0, 1, 2, 5, 17):
            steps = tuple(
                re.sub(r"size=(\d+)", lambda x, size=size: f"size={min(size, int(x[1]))}", x)
                for x in self.steps
            )
            yield replace(self, steps=steps)
        yield replace(self, steps=tuple(re.sub(r", ints='\w+'", "", x) for x in self.steps))

    def with_source(self, source):
        """Annotations name the classes that `sample` makes."""
        named = re.findall("Node|Item|Key|pair", "".join(re.findall(r": '[\w\[\],]+'", source)))
        wanted = " or ".join(["0", *(x for name in named for x in (name.title(), f"Sub{name}"))])
        return replace(Case.with_source(replace(self, steps=(*self.steps, wanted)), source), steps=self.steps)


def _errors(source, steps):
    """What each call raises under CPython. Memory is bounded too, since one line may double a list."""
    errors = []
    try:
        session = Session(source)
        for step in steps:
            arguments = eval(step, session.names, {"call": lambda *args: args})
            tracemalloc.start()
            with (
                session.imported(),
                bounded(MOST_LINES, lambda: tracemalloc.get_traced_memory()[0] > MOST_BYTES),
            ):
                errors.append(observe(session.function, arguments)[1])
            tracemalloc.stop()
    except (Exception, Endless):
        tracemalloc.stop()
        raise Rejected from None
    if any(isinstance(x, NameError | RecursionError | StopIteration) for x in errors):
        raise Rejected
    return errors


class Builder:
    def __init__(self, seed, topics):
        self.random = random.Random(seed)
        chosen = self.random.choices(topics, k=self.random.choice((1, 2, 2, 3)))
        self.writer = writer = Writer(self.random, [*ALWAYS, *" ".join(chosen).split()])
        writer.learn(RULES)
        self.definitions, self.statements = [], []
        for name in (x for x in reversed(CLASSES) if x in writer.names):
            self._add_class(name)
        if writer.chance(0.2):
            self._add_global()
        self.parameters = [
            Place(writer.name("a"), self._data_kind()) for _ in range(self.random.choice((0, 1, 1, 1, 2, 2)))
        ]
        if self.parameters and writer.chance(0.35):  # It may be a part of the first, or share parts with it.
            parts = [x for x in self.parameters[0].kind.walk() if x.parts or x.name in ("array", *CLASSES)]
            self.parameters[1:] = [
                Place(writer.name("a"), x) for x in self.random.sample(parts, len(parts[:1]))
            ]
        self.parameters.append(Place("n", INT, False))
        writer.scope = writer.scope + self.parameters

    def _add_class(self, name):
        writer = self.writer
        writer.classes[name] = made = classes.Class(writer, name)
        writer.learn(made.rules())
        for owner, text in zip(
            made.methods, ("self.v + k", "<<self.v - k | super().weight(k) * 2>>"), strict=True
        ):
            made.methods[owner].append(writer.expand(f"def weight(self, k):\n    return {text}", 0))

    def _add_global(self):
        held = self.writer.new_kind(1)
        with contextlib.suppress(Rejected):
            self.definitions.append(f"STATE = {self.writer.expression(held, 0)}")
            self.writer.scope = [Place("STATE", held)]

    def _data_kind(self):
        """Preferably one with a topic that no variable has yet."""
        known = {x.name for place in self.writer.scope for x in place.kind.walk()}
        offered = [self.writer.new_kind(2) for _ in range(3)]
        held = max(offered, key=lambda x: not x.is_made_of(*known, *ALWAYS))
        is_small = held.name in (
            "int",
            "wide",
            "float",
            "Key",
            "Item",
            "tuple",
            "pair",
            "record",
            "either",
            "array",
        )
        return kind(f"list[{held}]") if is_small and (held == INT or self.writer.chance(0.8)) else held

    def source(self):
        parameters = ", ".join(f"{x.text}: '{x.kind}'" for x in self.parameters)
        results = [x.text for x in self.writer.scope if x not in self.parameters and not x.text.isupper()]
        body = "\n".join([*self.statements, f"return {', '.join(results or ['n'])},"])
        program = f"def program({parameters}):\n{textwrap.indent(body, '    ')}"
        parts = [
            HEADER,
            classes.FIXED,
            *(x.source() for x in self.writer.classes.values()),
            *self.definitions,
        ]
        return ast.unparse(declare_globals(ast.parse("\n".join([*parts, program])))) + "\n"

    def call(self, sizes, ints="int"):
        given = f"size={self.random.choice(sizes)}, seed={self.random.randrange(100)}"
        return f"call(*sample(program, {given}{f', {ints=}' if ints != 'int' else ''}))"

    def _add_statement(self, write, trial):
        writer, may_raise = self.writer, self.writer.chance(0.05)
        methods = {name: x for owner in writer.classes.values() for name, x in owner.methods.items()}
        for _ in range(TRIES):
            before, added = (writer.scope, self.statements, self.definitions), {}
            with contextlib.suppress(Rejected, SyntaxError):
                statement, definitions, added = write()
                self.statements, self.definitions = (
                    [*self.statements, statement],
                    self.definitions + definitions,
                )
                for owner, method in added.items():
                    methods[owner].append(method)
                if _errors(self.source(), [trial]) == [None] or may_raise:
                    return
            writer.scope, self.statements, self.definitions = before
            for owner in added:
                methods[owner].pop()

    def _variable(self):
        made = self._data_kind()
        return self.writer.expand(f"$new(_v={made}) = ${made}", 3), [], {}

    def case(self):
        writer, first = self.writer, self.call(LARGE)
        plan = [lambda: (writer.statement(2), [], {})] * self.random.choice((1, 1, 2, 2, 3))
        if writer.chance(0.45):
            plan[self.random.randrange(len(plan))] = lambda: Family(writer).written()
        for write in [self._variable] * (len(self.parameters) == 1 or writer.chance(0.4)) + plan:
            self._add_statement(write, first)
        others = [self.call(LARGE), self.call(SMALL)]
        if len(self.parameters) > 1 and writer.chance(0.35):
            others.append(self.call(LARGE, self.random.choice(list(INTS))))
        steps, source = [first], self.source()
        for step in others:
            with contextlib.suppress(Rejected):
                _errors(source, [*steps, step])
                steps.insert(len(steps) if writer.chance(0.85) else 0, step)
        return StructureCase("", tuple(steps), 2 if writer.chance(0.15) else 0).with_source(source)


def generate(seed, topics=TOPICS):
    with warnings.catch_warnings(action="ignore"):
        return Builder(seed, topics).case()
