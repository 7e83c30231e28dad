"""A module with a function `program`, the steps that are taken with it, and what each call shows."""

import ast
import contextlib
import functools
import sys
import types
from dataclasses import dataclass, replace

from interpreted.events import recording

from objects.snapshots import MODULE, Observer, without_addresses
from oracle import observe


@dataclass(frozen=True)
class Case:
    source: str
    """What is compiled is its `entry`, or without one its `program`."""
    steps: tuple[str, ...]
    """Each is `call(...)`, or a statement that changes the module between two calls."""
    saved_after: int = 0
    """If not 0, the program is saved after that many calls, and the loaded one is given them all."""

    def __str__(self):
        return "\n".join(
            [self.source, *(f"# {step}" for step in self.steps), f"# saved_after={self.saved_after}"]
        )

    def simpler(self):
        """For the reducer: cases with less around the program."""
        if self.saved_after:
            yield replace(self, saved_after=self.saved_after - 1)
        if len(self.steps) > 1:
            choices = [(step,) for step in self.steps if is_call(step)]
            choices += [self.steps[:n] + self.steps[n + 1 :] for n in reversed(range(len(self.steps)))]
            yield from (replace(self, steps=steps).with_source(self.source) for steps in choices)

    def with_source(self, source):
        """Without the definitions that neither the program nor a step leads to."""
        statements = ast.parse(source).body
        wanted = {"program", "entry"} | names_in(ast.parse("\n".join(self.steps)))
        kept, uses = [], {statement: names_in(statement) for statement in statements}
        while more := [x for x in statements if x not in kept and names_defined(x) & wanted]:
            kept += more
            wanted = wanted.union(*(uses[x] for x in more))
        return replace(self, source="".join(ast.unparse(x) + "\n" for x in statements if x in kept))


def names_in(tree):
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def names_defined(statement):
    """Or changed, as `Mode` is by `Mode.scale = 2`."""
    match statement:
        case ast.FunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.Import(aliases) | ast.ImportFrom(_, aliases):
            return {alias.asname or alias.name for alias in aliases}
        case ast.Assign(targets):
            return set().union(*map(names_in, targets))
    return names_in(statement)


def is_call(step):
    return step.startswith("call(")


@functools.lru_cache(maxsize=16)
def _code(source, path):
    return compile(source, path, "exec")


class Session:
    """One copy of a case's module. `wrap` turns its entry into the function that is called."""

    new_observer = Observer

    def __init__(self, source, path="<generated>", wrap=lambda function: function):
        self.module, self.observer = types.ModuleType(MODULE), self.new_observer()
        self.names = vars(self.module)
        with self.imported():
            exec(_code(source, str(path)), self.names)
        self.function = wrap(self.names.get("entry", self.names["program"]))

    @contextlib.contextmanager
    def imported(self):
        sys.modules[MODULE] = self.module
        try:
            yield
        finally:
            del sys.modules[MODULE]

    def take(self, step):
        """For a call, its exception and a snapshot of all that the caller can see afterwards."""
        with self.imported():
            if not is_call(step):
                return exec(step, self.names)
            args, kwargs = eval(step, self.names, {"call": lambda *args, **kwargs: (args, kwargs)})
            self.observer.snapshot(self.names, arguments=(args, kwargs))
            with recording(self._described) as log:
                result, error, printed, _ = observe(lambda: self.function(*args, **kwargs), ())
        raised = error if type(error).__module__ == MODULE else None  # Python's own wording may differ.
        seen = self.observer.snapshot(self.names, arguments=(args, kwargs), result=result, raised=raised)
        outcome = {"error": type(error).__name__, "printed": without_addresses(printed)}
        return error, {**outcome, **log.aspects(), **seen}

    def _described(self, values):
        return self.observer.snapshot(self.names, **{f"local {name}": x for name, x in values.items()})

    def calls(self, steps):
        """Takes the steps, and yields each call with what it shows."""
        for step in steps:
            if outcome := self.take(step):
                yield step, *outcome
