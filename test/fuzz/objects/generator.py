"""Writes a module, and the steps to take with it, from a seed.

Each statement is tried under CPython as it is written, and is seldom kept if it raises. Between two calls
only one thing changes, since any change that is noticed compiles again and hides one that is not.
"""

import ast
import contextlib
import itertools
import random
import re
import sys
import textwrap
import warnings

from objects.cases import Case, Session, names_defined, names_in
from objects.topics import CORE, TOPICS

TOPIC_COUNTS, STATEMENT_COUNTS, CALL_COUNTS = (1, 1, 2, 2, 3), (1, 2, 3, 3, 4, 5), (4, 5, 6)
DATA = (
    "[1.5, -2.0, 0.0, 3.0]",
    "[-1.0, 0.5, 2.0, -0.25]",
    "[2.0, 2.0, 1.0, 4.0]",
    "[-3.0, -1.5, -0.0, -1.0]",
)
"""For `x`. The first two take opposite branches."""
TRIES, MOST_LINES = 8, 3000
_CHOICE = re.compile(r"<<(?!<)((?:(?!<<).)*?)>>")
_HOLE = re.compile(r"^( *)\$block\((.*)\)$|\$new\((\w+)\)|\$([a-z]+)(\d?)", re.MULTILINE)


class Rejected(Exception):
    pass


class Endless(BaseException):
    """Generated code catches no such exception."""


@contextlib.contextmanager
def bounded(most_lines=MOST_LINES, is_too_large=lambda: False):
    """Ends a loop over a list that it extends. Lines are counted and not timed, so a seed has one program."""
    lines = itertools.count()

    def count(frame, event, argument):
        if next(lines) > most_lines or is_too_large():
            raise Endless
        return count

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: count if frame.f_code.co_filename == "<generated>" else None)
    try:
        yield
    finally:
        sys.settrace(before)


def _outcomes(case):
    try:
        with bounded():
            calls = list(Session(case.source).calls(case.steps))
    except (Exception, Endless):
        raise Rejected from None
    if any(type(error) in (NameError, RecursionError) for _, error, _ in calls):
        raise Rejected
    return [seen for _, _, seen in calls]


def declare_globals(module):
    for function in ast.walk(module):
        if isinstance(function, ast.FunctionDef):
            names = [x for x in ast.walk(function) if isinstance(x, ast.Name) and x.id.isupper()]
            if assigned := sorted({x.id for x in names if not isinstance(x.ctx, ast.Load)}):
                function.body.insert(0, ast.Global(assigned))
    return module


def with_choices_made(production, random):
    while match := _CHOICE.search(production):
        choice = random.choice(re.split(r" \|(?: |$)", match[1]))
        production = production[: match.start()] + choice + production[match.end() :]
    return production


class Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.is_saved = self.chance(0.1)
        offered = [topic for topic in TOPICS if topic.portable or not self.is_saved]
        weights = [topic.weight for topic in offered]
        self.chosen = self.random.choices(offered, weights, k=self.random.choice(TOPIC_COUNTS))
        self.topics = list(dict.fromkeys(x for topic in self.chosen for x in (*topic.needs, topic)))
        self.names = (f"v{number}" for number in itertools.count())
        self.variables = []
        """Those in scope, each with its kind."""
        self.definitions = self.merged(self.random.choice(x.definitions) for x in (CORE, *self.topics))
        # Parameters with defaults follow those without, and `**` is last.
        takers = sorted(
            (topic for topic in self.topics if topic.parameters),
            key=lambda topic: ("**" in topic.parameters, "=" in topic.parameters),
        )
        self.parameters = ", ".join(["x", "n", *(topic.parameters for topic in takers)])
        self.families = [[self.expand(x, 0) for x in self.random.choice(topic.families)] for topic in takers]
        self.arguments = [self.random.choice(family) for family in self.families]

    def chance(self, probability):
        return self.random.random() < probability

    def merged(self, texts):
        statements, classes = [], {}
        for statement in ast.parse("\n".join(self.expand(text, 0) for text in texts)).body:
            if isinstance(statement, ast.ClassDef) and statement.name in classes:
                classes[statement.name].body += statement.body
                continue
            if isinstance(statement, ast.ClassDef):
                classes[statement.name] = statement
            statements.append(statement)
        return ast.unparse(declare_globals(ast.Module(statements, [])))

    def expand(self, production, depth):
        production = with_choices_made(production, self.random)
        same, made = {}, {}

        def fill(hole):
            indent, bound, new, kind, number = hole.groups()
            if new:
                return made[new] if new in made else made.setdefault(new, next(self.names))
            if not kind:
                return textwrap.indent(self.block(re.findall(r"(\w+)=(\w+)", bound), depth - 1), indent)
            if not number or hole[0] not in same:
                same[hole[0]] = self.piece(kind, depth - 1)
            return same[hole[0]]

        text = _HOLE.sub(fill, production)
        self.variables += made.items()
        return text

    def piece(self, kind, depth):
        named = [name for its_kind, name in self.variables if kind in (its_kind, "any")]
        if named and self.chance(0.4):
            return self.random.choice(named[-3:])

        def offers(topics):
            found = [
                [x for x in topic.productions.get(kind, ()) if depth > 0 or self.is_leaf(x)]
                for topic in topics
            ]
            return [x for x in found if x]

        special, common = offers(self.topics), offers([CORE])
        if not (choices := special if special and (not common or self.chance(0.65)) else common):
            if depth < -2:
                raise Rejected
            return self.piece(kind, 1)
        return self.expand(self.random.choice(self.random.choice(choices)), depth)

    def is_leaf(self, production):
        return not re.search(r"\$(?![cik]\d?\b)", production)

    def block(self, bound, depth):
        before = list(self.variables)
        self.variables += bound
        kinds = [
            "flow" if depth > 1 and self.chance(0.15) else "do" for _ in range(self.random.choice([1, 1, 2]))
        ]
        text = "\n".join(self.piece(kind, max(depth, 2)) for kind in kinds)
        self.variables = before
        return text

    def statement(self, topic):
        """One that shows the topic."""
        if self.chance(0.25):
            return self.piece("flow", 3)
        own = [(kind, x) for kind, group in topic.productions.items() if kind != "change" for x in group]
        kind, production = self.random.choice(own)
        return self.expand(
            production if kind in ("do", "flow") else f"$new({kind}) = {production}",
            self.random.choice([2, 2, 3]),
        )

    def source(self, statements):
        results = ", ".join(name for _, name in self.variables)
        body = "\n".join([*statements, f"return {results},"])
        program = ast.parse(f"def program({self.parameters}):\n{textwrap.indent(body, '    ')}")
        return f"{self.definitions}\n{ast.unparse(declare_globals(program))}\n"

    def call(self, data, n):
        return f"call({', '.join(filter(None, [f'np.array({data})', str(n), *self.arguments]))})"

    def program(self):
        statements = [self.expand("$new(n) = <<0 | 0.0 | x[0]>>", 0)]
        trials = (self.call(DATA[0], 2), self.call(DATA[1], 3))
        count = max(self.random.choice(STATEMENT_COUNTS), len(self.chosen))
        for topic in itertools.islice(itertools.cycle(self.chosen), count):
            may_raise = self.chance(0.1)
            for _ in range(TRIES):
                before = list(self.variables)
                with contextlib.suppress(Rejected, SyntaxError):
                    longer = [*statements, self.statement(topic)]
                    errors = [x["error"] != "NoneType" for x in _outcomes(Case(self.source(longer), trials))]
                    if not (all(errors) if may_raise or "raise" in "".join(longer) else any(errors)):
                        statements = longer
                        break
                self.variables = before
        return self.source(statements)

    def next_steps(self, source, steps):
        """A call, perhaps after a change. One is preferred whose difference from the last call shows."""
        data = self.random.choice(DATA), self.random.choice([0, 1, 2, 3, 3])
        plain = (self.call(*data),)
        unchanged = _outcomes(Case(source, steps + plain))[-1]
        used = set().union(*map(names_defined, ast.parse(Case("", ()).with_source(source).source).body))
        changes = [x for topic in self.topics for x in topic.productions.get("change", ())]
        before, best = self.arguments, (plain, self.arguments)
        for _ in range(TRIES * 2 if changes or self.families else 0):
            self.arguments, change = list(before), ()
            if self.families and (not changes or self.chance(0.5)):
                position = self.random.randrange(len(self.families))
                self.arguments[position] = self.random.choice(self.families[position])
                if self.arguments == before:
                    continue
            else:
                change = (self.expand(self.random.choice(changes), 0),)
                if not names_in(ast.parse(change[0])) & used:
                    continue
            with contextlib.suppress(Rejected):
                seen = _outcomes(Case(source, steps + (more := (*change, self.call(*data)))))[-1]
                best = more, self.arguments
                if _answer(seen) != _answer(unchanged):
                    break
        more, self.arguments = best
        return more

    def case(self):
        source = self.program()
        self.variables = []
        steps, count = (self.call(DATA[0], 2),), self.random.choice(CALL_COUNTS)
        with contextlib.suppress(Rejected):
            for _ in range(count - 1):
                steps += self.next_steps(source, steps)
        return Case("", steps, self.random.choice([1, 1, 2]) if self.is_saved else 0).with_source(source)


def _answer(seen):
    return {path: text for path, text in seen.items() if path.startswith(("error", "printed", "result"))}


def generate(seed):
    with warnings.catch_warnings(action="ignore"):
        return Builder(seed).case()
