"""The split functions under one decorated function: itself, and the helpers that its skeleton calls."""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
import traceback
import types
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import gast

from oarlock.errors import Refusal
from oarlock.frontend.model.diagnostics import installed_package
from oarlock.frontend.provenance import is_library, is_ours
from oarlock.frontend.syntax.liveness import assigned_names, own_nodes
from oarlock.frontend.syntax.source import definition_of
from oarlock.frontend.syntax.tree import Definition
from oarlock.jit.splitting.outline import Outline
from oarlock.jit.splitting.rations import Account
from oarlock.jit.splitting.sites import culprit_of
from oarlock.jit.splitting.split import Split
from oarlock.jit.splitting.steps import Steps
from oarlock.jit.splitting.watches import CallHook
from oarlock.nn.layer import Layer
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.linking import linker
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.rewrite.passes import RewritePass

NEAREST_CALLERS = 32


class SplitProgram:
    """A decorated function and its callees, split for the calls that were refused for one reason."""

    def __init__(
        self,
        decorated: Callable[..., Any],
        original: Callable[..., Any],
        steps: Steps,
        passes: Sequence[RewritePass],
        account: Account,
        has_pieces: bool = True,
    ) -> None:
        self.account, self.has_pieces = account, has_pieces
        self.decorated, self._original, self.steps, self.passes = decorated, original, steps, passes
        self.splits: dict[tuple[int, int, bool], Split | None] = {}
        """By the `id` of a function's code and of its globals, and whether it stands for a class."""
        self._functions: list[tuple[types.CodeType, dict[str, Any]]] = []
        self._root: Split | None = None
        self._package: str | None = None
        self._is_recursive = False

    def entry(self) -> Callable[..., Any]:
        """What to call in place of the decorated function."""
        return self.stand_in(self._original, None) or self._original

    def stand_in(self, callee: Any, hook: CallHook | None) -> Any:
        """The callee with its function replaced by a skeleton, or as it is. `None` if it is nothing of the user's."""
        kind = type(callee)
        if kind is types.FunctionType:
            return self._skeleton(callee, hook)
        if issubclass(kind, type) and kind.__call__ is type.__call__:
            return self._constructor(callee, hook)
        if kind is types.MethodType:
            found = self.stand_in(callee.__func__, hook)
            return found and (
                callee if found is callee.__func__ else types.MethodType(found, callee.__self__)
            )
        if callee is self.decorated:
            return self.entry()
        if issubclass(kind, Dispatcher):
            return getattr(callee, "skeleton_for_recursion", lambda: None)() or callee
        if kind is functools.partial:
            found = self.stand_in(callee.func, hook)
            return found and (
                callee if found is callee.func else kind(found, *callee.args, **callee.keywords)
            )
        method = next((vars(base)["__call__"] for base in kind.__mro__ if "__call__" in vars(base)), None)
        if method is Layer.__call__:
            return self.stand_in(callee.forward, hook)
        if type(method) is not types.FunctionType:
            return None
        found = self.stand_in(method, hook)
        return found and (callee if found is method else types.MethodType(found, callee))

    def _skeleton(self, function: types.FunctionType, hook: CallHook | None, constructs: bool = False) -> Any:
        key = id(function.__code__), id(function.__globals__), constructs
        split = self.splits[key] if key in self.splits else self._new_split(key, function, hook is None)
        if split is None:
            return None
        if hook is not None:
            hook.callees.add(split)
            split.count_entry()
            hook.kept = split.kept if split.is_settled and not constructs else None
        return split.skeleton_of(function) if split.is_wanted or hook is None else function

    def _constructor(self, kind: Any, hook: CallHook | None) -> Any:
        """A skeleton of `__init__` that returns a new instance, if making that early has no effect."""
        initialise = next(vars(base)["__init__"] for base in kind.__mro__ if "__init__" in vars(base))
        is_plain = kind.__new__ is object.__new__ and not (
            inspect.isabstract(kind) or hasattr(kind, "__del__")
        )
        if hook is None or not is_plain or type(initialise) is not types.FunctionType:
            return None
        found = self._skeleton(initialise, hook, constructs=True)
        return found and (kind if found is initialise else types.MethodType(found, object.__new__(kind)))

    def _new_split(
        self, key: tuple[int, int, bool], function: types.FunctionType, is_root: bool
    ) -> Split | None:
        package = installed_package(function.__code__.co_filename)
        if is_root:
            self._package = package
        split = None
        with linker.lock:
            if not (is_ours(function) or is_library(function)) and package in (None, self._package):
                try:
                    split = self._split(function, constructs=key[2])
                except RecursionError:  # The stack is nearly full just now.
                    return None
            self._functions.append((function.__code__, function.__globals__))
            self.splits[key] = split
        if is_root and split is not None:
            self._root, split.is_root = split, True
        return split

    def _split(self, function: types.FunctionType, constructs: bool) -> Split | None:
        code = function.__code__
        try:
            definition = (
                _returning_instance(definition_of(function)) if constructs else definition_of(function)
            )
            if definition is None:
                return None
            outline = Outline(definition, code, function.__globals__)
            if outline.shows_its_frame or outline.has_mangled_names:
                raise Unsupported(
                    f"`{code.co_name}` is interpreted whole, since it may look at its own frame"
                    if outline.shows_its_frame
                    else f"`{code.co_name}` is interpreted whole, since it has a variable with a mangled name",
                    "move its loops into a helper",
                )
            return Split(self, outline, function.__globals__)
        except Unsupported as why:
            self.steps.explain_split(Refusal(code.co_filename, code.co_firstlineno, why.cause, why.fix))
        except (AssertionError, AttributeError, LookupError, SyntaxError, TypeError, ValueError) as fault:
            cause = f"`{code.co_name}` cannot be split, because of a fault in Oarlock ({fault!r})"
            self.steps.add(Refusal(code.co_filename, code.co_firstlineno, cause, "report this"))
        return None

    def is_in_recursion(self) -> bool:
        """Whether its skeleton has ever been among the nearest callers of a call of it."""
        if not self._is_recursive and self._root is not None:
            code = self._root.outline.code
            callers = (
                frame.f_code for frame, _ in itertools.islice(traceback.walk_stack(None), NEAREST_CALLERS)
            )
            self._is_recursive = any(
                (x.co_qualname, x.co_filename) == (code.co_qualname, code.co_filename) for x in callers
            )
        return self._is_recursive

    def blame(self, refusal: Refusal) -> None:
        """What the whole function was refused for need not be found again by its first piece."""
        if (root := self._root) and not refusal.variable:
            culprit = culprit_of(refusal, root.outline, root.outline.statements)
            if culprit and (culprit.is_loop or not refusal.is_too_large):
                root.leave(culprit, refusal)

    def note_news(self) -> None:
        """Have the decorated function's skeleton call `note_return`."""
        if self._root is not None:
            self._root.hooks.is_stale = True

    def note_return(self, split: Split) -> None:
        if split is self._root:
            self.account.milliseconds = 0
            self.steps.warn()

    @property
    def is_split(self) -> bool:
        return self._root is not None


def _returning_instance(initialise: Definition) -> Definition | None:
    """`None` unless it always runs to its end, with its first parameter as it came."""
    nodes, arguments = own_nodes(*initialise.body), initialise.node.args
    first = next((x.id for x in (*arguments.posonlyargs, *arguments.args)), None)
    if first in (None, *assigned_names(nodes)) or initialise.yields or gast.Return in map(type, nodes):
        return None
    end, node = gast.Return(instance := gast.Name(first, gast.Load(), None, None)), copy.copy(initialise.node)
    for part in (end, instance):  # It takes up no room, so that no refusal is taken to be in it.
        part.lineno = part.end_lineno = node.end_lineno
        part.col_offset = part.end_col_offset = node.end_col_offset
    node.body = [*node.body, end]
    return Definition(node, initialise.file, initialise.class_name, initialise.code)
