"""Which functions call which, and which of them are recursive."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from mlir import ir

from oarlock_dialect.locations import from_location
from oarlock_dialect.schema import Unsupported
from oarlock_transforms.functions import callee_name, callees, calls_in, host_functions, name_of


class Group(NamedTuple):
    """Functions that all lead to one another, or one that is on no cycle: a strongly connected component."""

    functions: tuple[ir.Operation, ...]
    is_recursive: bool


class CallGraph:
    """Of the programs and callees of one module, as they are when it is made."""

    def __init__(self, module: ir.Module | ir.Operation) -> None:
        self.callees = callees(module)
        functions = {name_of(function): function for function in host_functions(module)}
        self.calls_to: dict[str, list[tuple[ir.Operation, ir.Operation]]] = defaultdict(list)
        """By the callee's name, each call and the function that it is in."""
        self.called_by: dict[str, list[str]] = {name: [] for name in functions}
        for name, function in functions.items() if self.callees else ():
            for call in calls_in(function):
                if (called := callee_name(call)) in self.callees:
                    self.calls_to[called].append((call, function))
                    self.called_by[name].append(called)
        self.callers_first: list[Group] = []
        self.group_of: dict[str, Group] = {}
        # Kosaraju's algorithm: a search against the calls, from the function that finished last, finds its group.
        callers = {name: [name_of(caller) for _, caller in self.calls_to[name]] for name in functions}
        grouped: set[str] = set()
        for name in reversed(_finishing_order(reversed(functions), self.called_by, set())):
            if names := _finishing_order([name], callers, grouped):
                group = Group(tuple(functions[x] for x in names), len(names) > 1 or name in callers[name])
                self.callers_first.append(group)
                self.group_of |= dict.fromkeys(names, group)

    def is_recursive(self, name: str) -> bool:
        return name in self.group_of and self.group_of[name].is_recursive

    def reached_from(self, function: ir.Operation) -> list[ir.Operation]:
        """The callees that `function` leads to."""
        called = (name for name in map(callee_name, calls_in(function)) if name in self.callees)
        names = _finishing_order(called, self.called_by, set())
        return [self.callees[name] for name in names]


def _finishing_order(starts: Iterable[str], edges: Mapping[str, list[str]], seen: set[str]) -> list[str]:
    """A depth-first search past what is in `seen`. It keeps its own stack, as a file may hold any chain of calls."""
    finished, path = [], [("", iter(starts))]
    while path:
        if (name := next((x for x in path[-1][1] if x not in seen), None)) is None:
            finished.append(path.pop()[0])
        else:
            seen.add(name)
            path.append((name, iter(edges[name])))
    return finished[:-1]


def refuse_recursion(program: ir.Operation, cause: str, fix: str) -> None:
    """Expects `inline-all-calls`, so that the program itself makes the call."""
    graph = CallGraph(program.parent)
    for call in (x for x in calls_in(program) if graph.is_recursive(callee_name(x))):
        inner = calls_in(graph.callees[callee_name(call)])[0]
        raise Unsupported(cause, fix, from_location(call.location) + from_location(inner.location))
