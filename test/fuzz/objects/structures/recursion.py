"""Writes recursive functions, with a statement that calls them.

What makes the calls end, where the functions are defined, what they take and give, and their bodies are chosen apart.
"""

import ast
import textwrap
from typing import NamedTuple

from objects.structures.kinds import kind
from objects.structures.writing import INT, Place

FORMS = ("function", "function", "mutual", "closure", "closure", "method", "generator", "cached")


class Descent(NamedTuple):
    """The parameters that shrink. Each text is a production."""

    parameters: tuple
    first: str
    is_last: str
    smaller: str
    loop: str = ""
    """The head of a loop around the inner call."""


def _over_a_count(writer):
    d = writer.name("d")
    return Descent(
        (Place(d, INT, False),), "<<n | n | @int % 9>>", f"{d} <= 0", f"{d} <<- 1 | - 2 | // 2 | // 3>>"
    )


def _over_slices(writer):
    name, kinds = writer.name("s"), [x.kind for x in writer.places() if x.kind.name in ("list", "seq", "str")]
    held = writer.random.choice(kinds or [kind("list[int]")])
    smaller = f"{name}[<<1: | :len({name}) // 2 | len({name}) // 2: | 1::2>>]"
    return Descent((Place(name, held, False),), f"${held}", f"len({name}) <= 1", smaller)


def _over_links(writer, name):
    """Data may have cycles, so most of these count their depth too."""
    field, held = writer.random.choice(list(writer.classes["Node"].links.items()))
    child, d = writer.name("c"), writer.name("d")
    links = {"opt": f"[{name}.{field}]", "list": f"{name}.{field}", "dict": f"{name}.{field}.values()"}[
        held.name
    ]
    if held.name != "opt":
        loop = f"for {child} in {links}:"
    else:
        loop = f"if ({child} := {name}.{field}) is not None:"
    parameters = (Place(name, kind("Node"), False), Place(d, INT, False))
    return Descent(parameters, "$Node, <<n | 4>>", f"{d} <= 0", f"{child}, {d} <<- 1 | // 2>>", loop)


class Family:
    """The functions that call one another."""

    def __init__(self, writer):
        self.writer, random, has_nodes = writer, writer.random, "Node" in writer.classes
        self.form = random.choice([x for x in FORMS if has_nodes or x != "method"])
        self.is_nested = self.form == "closure" or (self.form != "method" and writer.chance(0.25))
        if self.form == "method" or (has_nodes and writer.chance(0.4)):
            self.descent = _over_links(writer, "self" if self.form == "method" else writer.name("o"))
        else:
            by_count = self.form == "cached" or writer.chance(0.6)
            self.descent = (_over_a_count if by_count else _over_slices)(writer)
        self.is_nested |= self.form == "cached"
        variable = "K" if self.form == "cached" else "T"
        self.others = [
            Place(writer.name("p"), writer.some_kind(variable)) for _ in range(random.choice((0, 1, 1, 2)))
        ]
        self.result = writer.some_kind() if writer.chance(0.7) else writer.new_kind(2)
        self.names = [writer.name("f") for _ in range(1 + (self.form == "mutual"))]

    def _call(self, name, leading, is_inner):
        others = [x.text if is_inner and self.writer.chance(0.6) else f"${x.kind}" for x in self.others]
        if self.form == "method":
            receiver, _, leading = leading.partition(", ")
            name = f"{receiver}.{name}"
        return f"{name}({', '.join([leading, *others])})"

    def _inner_call(self, name):
        call, result = self._call(name, self.descent.smaller, True), self.result
        if self.form == "generator":
            text = self.writer.random.choice(
                [f"yield from {call}"] * 3 + [f"for _e in {call}:\n    yield <<_e | ${result}(_e={result})>>"]
            )
        elif self.descent.loop or self.writer.chance(0.3):
            text = f"_r = {call}\n<<$do(_r={result}) | if $bool(_r={result}): return _r>>"
        else:
            return f"$new(_r={result}) = {call}"
        if self.writer.chance(0.25):
            text = f"try:\n{_indented(text)}\n<<except Failure | except LookupError | finally>>:\n    $do()"
        return f"{self.descent.loop}\n{_indented(text)}" if self.descent.loop else text

    def _body(self, callee):
        writer, gives = self.writer, f"${self.result}"
        is_generator = self.form == "generator"
        steps = [self._inner_call(callee) for _ in range(writer.random.choice((1, 1, 2)))]
        steps += [None] * writer.random.choice((0, 1, 1, 2))
        if writer.chance(0.2):
            steps.append("if $int % 7 == 3:\n    raise <<Failure($int) | KeyError($int)>>")
        if is_generator:
            steps.append(f"yield {gives}")
        writer.random.shuffle(steps)
        last = f"if {self.descent.is_last}:\n    return {'' if is_generator else gives}"
        steps = [last, *steps] + ([] if is_generator else [f"return {gives}"])
        return "\n".join(writer.expand(x, 2) if x else writer.statement(1) for x in steps)

    def _definition(self, name, callee):
        writer, parameters = self.writer, [*self.descent.parameters, *self.others]
        outer = {x.text for x in writer.scope if not x.text.isupper()}
        with writer.scoped(*parameters, only=not self.is_nested):
            body = self._body(callee)
        head = f"def {name}({', '.join(x.text for x in parameters)}):"
        stored = {
            x.id
            for x in ast.walk(ast.parse(body))
            if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)
        }
        if shared := sorted(stored & outer):
            body = f"nonlocal {', '.join(shared)}\n{body}"
        if self.form == "cached":
            head = f"@functools.{writer.random.choice(('cache', 'lru_cache(None)', 'lru_cache(maxsize=4)'))}\n{head}"
        return f"{head}\n{_indented(body)}"

    def _use(self):
        call, result = self._call(self.names[0], self.descent.first, False), self.result
        if self.form == "generator":
            return self.writer.random.choice(
                [
                    f"$new(_v=list[{result}]) = list({call})",
                    f"for _e in {call}:\n    $do(_e={result})\n    <<pass | if $bool(_e={result}): break>>",
                ]
            )
        assignment = f"$new(_v={result}) = {call}"
        return self.writer.random.choice(
            [assignment] * 3
            + [
                f"try:\n    {assignment}\nexcept <<Failure | (Failure, LookupError)>>:\n    _v = ${result}",
                f"$new(_v=list[{result}]) = [{call} for _i in range(n % 4)]",
            ]
        )

    def written(self):
        """The statement, the module's new definitions, and the new methods by their classes."""
        callees = self.names[::-1]
        definitions = [self._definition(*pair) for pair in zip(self.names, callees, strict=True)]
        if self.form == "method":
            overrides = {"SubNode": self._definition(*self.names * 2)} if self.writer.chance(0.5) else {}
            return self.writer.expand(self._use(), 2), [], {"Node": definitions[0], **overrides}
        statement = self.writer.expand(self._use(), 2)
        return (
            ("\n".join([*definitions, statement]), [], {}) if self.is_nested else (statement, definitions, {})
        )


def _indented(text):
    return textwrap.indent(text, "    ")
