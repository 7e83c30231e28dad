"""Writes expressions and statements of a wanted kind, from the productions and the variables in scope."""

import contextlib
import itertools
import re
import textwrap
from typing import NamedTuple

from objects.generator import Rejected, with_choices_made
from objects.structures.kinds import ARITIES, CLASSES, VARIABLES, Kind, kind, match
from objects.structures.rules import holes, pieces

INT, STATEMENT = kind("int"), kind("do")
COMMON = frozenset({"int", "bool", "float", "list"})
"""Productions that need no other kind are the most numerous, and so each is the least likely."""
TRIES = 12
_KEYS = {"set": "H", "dict": "H", "frozenset": "K", "counter": "K", "groups": "K", "ordered": "K"}
_FIRST_PARTS = {**_KEYS, "opt": "R"}
_STEPS = {"tuple": ("[0]", "[1]"), "pair": (".first", "[1]"), "record": ("['a']", "['b']")}


class Place(NamedTuple):
    text: str
    kind: Kind
    is_assignable: bool = True


class Writer:
    def __init__(self, random, names):
        """`names` are those of the kinds that this program may have."""
        self.random, self.names, self.rules, self.classes = random, names, [], {}
        self.scope, self.numbers = [], itertools.count()

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def has(self, wanted):
        return wanted.is_made_of(*self.names)

    def learn(self, rules):
        self.rules += [rule for rule in rules if rule.needs.issubset(self.names)]

    @contextlib.contextmanager
    def scoped(self, *places, only=False):
        before = self.scope
        self.scope = [*(x for x in before if not only or x.text.isupper()), *places]
        try:
            yield
        finally:
            self.scope = before

    def new_kind(self, depth, variable="T"):
        offered = [x for x in self.names if x != "bool" and (x not in CLASSES or x in self.classes)]
        while True:
            name = self.random.choice([x for x in offered if depth > 0 or x not in ARITIES])
            tests = (_FIRST_PARTS.get(name, "T"), "T")[: ARITIES.get(name, 0)]
            made = Kind(name, tuple(self.new_kind(depth - self.random.choice((1, 1, 2)), x) for x in tests))
            if VARIABLES[variable](made):
                return made

    def some_kind(self, variable="T"):
        """Mostly one that is in use, so that values meet."""
        known = [x for place in self.scope for x in place.kind.walk() if VARIABLES[variable](x)]
        if known and self.chance(0.8):
            return self.random.choice(known)
        if not any(VARIABLES[variable](kind(x)) for x in ("int", "list[int]")):
            if not (known := [x for x in (*self.classes, "str", "bytes") if x in self.names]):
                raise Rejected
            if not VARIABLES[variable](made := kind(self.random.choice(known))):
                raise Rejected
            return made
        return self.new_kind(1, variable)

    def places(self):
        found = list(self.scope)
        for text, held, _ in found:
            if text.count(".") + text.count("[") >= 2:
                continue
            if held.name in self.classes:
                found += [Place(f"{text}.{x}", y) for x, y in self.classes[held.name].fields.items()]
            elif held.name in _STEPS:
                steps = zip(_STEPS[held.name], held.parts, strict=True)
                found += [Place(text + step, x, held.name == "record") for step, x in steps]
            elif held.name == "list" and "[" not in text:
                counter = self.random.choice([x.text for x in self.scope if x.kind == INT] or ["1"])
                found.append(
                    Place(
                        f"{text}[{self.random.choice(('0', '-1', f'{counter} % len({text})'))}]", *held.parts
                    )
                )
        return found

    def _pick(self, candidates):
        """The newest variables are the likeliest, so that a loop's body uses its item."""
        newest = tuple(x.text for x in self.scope[-2:])
        weights = [(4 if x.text.startswith(newest) else 1) * (1 if "[" in x.text else 3) for x in candidates]
        return self.random.choices(candidates, weights)[0]

    def expression(self, wanted, depth):
        places = [x for x in self.places() if x.kind == wanted]
        if places and self.chance(0.85 if depth <= 0 else 0.35):
            return self._pick(places).text
        return self._produce(wanted, depth)

    def statement(self, depth):
        if self.chance(0.2):
            made = self.some_kind() if self.chance(0.6) else self.new_kind(2)
            return self.expand(f"$new(_v={made}) = ${made}", depth + 1)
        return self._produce(STATEMENT, depth)

    def block(self, depth):
        with self.scoped():
            return "\n".join(self.statement(depth) for _ in range(self.random.choice((1, 1, 1, 2))))

    def _produce(self, wanted, depth):
        if wanted == STATEMENT:
            offered = [x for x in self.rules if x.gives == wanted and (depth > 1 or "$do" not in x.text)]
        else:
            offered = [
                x for x in self.rules if x.gives != STATEMENT and match(x.gives, wanted, {}) is not None
            ]
        # The first leaf of a container is the empty one, which ends a chain of instances.
        leaves = [x for x in offered if x.is_leaf][: 1 if depth < -2 else None]
        for attempt in range(TRIES if depth > -6 else 0):
            is_last = leaves and (depth <= 0 or attempt >= TRIES - 2)
            choices = leaves if is_last else offered
            (rule,) = self.random.choices(choices, [1 if x.needs <= COMMON else 4 for x in choices])
            before = self.scope
            try:
                return self.expand(rule.text, depth, match(rule.gives, wanted, {}))
            except Rejected:
                self.scope = before
        raise Rejected

    def expand(self, text, depth, bound=None):
        number = next(self.numbers)
        text = re.sub(r"\b_([a-z])\b", rf"\g<1>{number}", with_choices_made(text, self.random))
        bound, chosen = self._bind(holes(text), bound or {})
        written, made = "", []
        for piece in pieces(text):
            if isinstance(piece, str):
                written += piece
                continue
            given = [Place(name, x.given(bound), piece.pattern.name == "new") for name, x in piece.bindings]
            if piece.mark != "$":
                written += chosen[piece]
            elif piece.pattern.name == "new":
                written, made = written + given[0].text, made + given
            elif piece.pattern == STATEMENT:
                with self.scoped(*given):
                    written += textwrap.indent(self.block(depth - 1), written.rpartition("\n")[2]).lstrip()
            else:
                with self.scoped(*given):
                    written += self.expression(piece.pattern.given(bound), depth - 1)
        self.scope = self.scope + made
        return written

    def _bind(self, found, bound):
        """A kind for each variable of the patterns, and the text of each place."""
        chosen, places = {}, self.places()
        for hole in sorted(found, key=lambda x: x.pattern == INT):
            if hole.mark != "$" and hole not in chosen:
                allowed = [x for x in places if x.is_assignable or hole.mark == "@"]
                if not (fitting := [x for x in allowed if match(hole.pattern, x.kind, bound) is not None]):
                    raise Rejected
                place = self._pick(fitting)
                chosen[hole], bound = place.text, match(hole.pattern, place.kind, bound)
        for pattern in (x for hole in found for x in (hole.pattern, *(x for _, x in hole.bindings))):
            for part in pattern.walk():
                if part.name in VARIABLES and part.name not in bound:
                    bound = {**bound, part.name: self.some_kind(part.name)}
        return bound, chosen
