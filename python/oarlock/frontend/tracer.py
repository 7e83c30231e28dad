"""The state of one trace, and the services that every part of the front end uses."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from mlir import ir

from oarlock.frontend import (
    calls,
    columns,
    flow,
    forms,
    instances,
    iteration,
    table,
    tabulation,
    templates,
    waiting,
)
from oarlock.frontend import values as v
from oarlock.frontend.accesses import WHOLE
from oarlock.frontend.flow import Fork, Leave
from oarlock.frontend.forms import Form
from oarlock.frontend.frames import Frame
from oarlock.frontend.hints import Hints, Restart
from oarlock.frontend.inputs import Inputs
from oarlock.frontend.limits import (
    MANY_OPS,
    MANY_STEPS,
    MANY_TURNS,
    MAX_NESTING,
    MAX_STEPS,
    MAX_UNROLLED,
    TooLarge,
)
from oarlock.frontend.outcomes import RAISE, Label, Outcomes, State
from oarlock.runtime.signatures import Input, Source
from oarlock_dialect import types
from oarlock_dialect.builder import Instruction, build
from oarlock_dialect.locations import Place, to_location
from oarlock_dialect.ops import arrays, effects, elementwise
from oarlock_dialect.ops.python_numbers import TOO_LARGE, item
from oarlock_dialect.regions import Draft
from oarlock_dialect.schema import Errors, Invalid, Op, Unsupported, supported

_SHELF = 0
"""The slot under which numbered exceptions are kept. No probe has it."""


@functools.lru_cache(maxsize=4096)
def _outcome(op: Op, *operands: Any) -> tuple[Any, Errors]:
    """The result type and the possible errors of an op without attributes."""
    return op.infer(*operands), op.raises(*operands)


class Tracer:
    def __init__(self, entry: ir.Block, hints: Hints, declared: Mapping[Source, Input]) -> None:
        self.block, self.hints = entry, hints
        self.inputs = Inputs(self, entry, declared)
        self.callees: dict[int, calls.Callee] = {}
        self.none_is_one_option = False
        """Whether the call being traced got `None` from a value that is something else on other paths."""
        self.state: State = {}
        self.frame: Frame = Frame.outermost()
        self.forks: list[Fork] = []
        self.facts: v.Facts = {}
        self.handlers: tuple[type[BaseException], ...] = ()
        """The exceptions that an enclosing `try` has something to do about."""
        self.loop_variables: dict[Hashable, dict[Hashable, Form]] = {}
        self.loops_with_exits: set[Hashable] = set()
        self.latest_loop: object = None
        self.enclosing_loops: tuple[tuple[Any, int], ...] = ()
        """The site of each run-time loop around this point, and when it was entered. The outermost comes first."""
        self.loop_hints: v.Hints = frozenset()
        """What might unroll the enclosing loops."""
        self.array_likes: Mapping[v.Object, v.Hints] = {}
        """The lists given to the NumPy function that is being inlined, and how to have each converted first."""
        self.recursive_calls = 0
        self.in_long_loop = False
        """Whether an enclosing loop has a known length, but is too long to unroll."""
        self.text_grows = False
        """Whether an enclosing loop builds a string, so that `+` on strings must wait for run time."""
        self.changed_outside: set[v.Box] = set()
        """The outside boxes that some path has assigned to."""
        self.outside_version = 0
        """How many assignments to them have been traced."""
        self.repeated_kinds: set[type] = set()
        """The classes of which run-time lists and loops may hold one object more than once."""
        self.waits: dict[Hashable, waiting.Wait] = {}
        self.following = waiting.Following()
        self.followed_since: int | None = None
        self._integers: dict[tuple[type, int], ir.Value] = {}
        """Integer constants are made once, at the start of the program."""
        self._errors_kept = v.Variable(initial=0, born=0)
        self._inner_places: Sequence[Place] = ()
        self._numbers, self.steps = RAISE.number, 0
        self._optional_turns = self._ops = 0
        self.step_limit = MAX_STEPS

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return calls.call(self, function, args, kwargs)

    def truth(self, value: Any) -> Any:
        return value if type(value) is bool else self.call(bool, value)

    def each(self, iterable: Any, turn: Callable[[Any], Any], unroll_up_to: int = 0) -> Any:
        return iteration.each(self, iterable, turn, unroll_up_to)

    # Places.

    def calls(self) -> list[Place]:
        """The user's lines that led here, outermost first."""
        return [*(frame.place for frame in self.frame.users_frames()), *self._inner_places]

    @contextlib.contextmanager
    def inside(self, places: Sequence[Place]) -> Iterator[None]:
        """Ops that are emitted meanwhile come from these lines of a loaded program."""
        self._inner_places = places
        try:
            yield
        finally:
            self._inner_places = ()

    def location(self) -> ir.Location:
        found = to_location(self.calls()) if self._inner_places else self.frame.location()
        return ir.Location.unknown() if found is None else found

    def site(self) -> Hashable:
        return self.frame.site

    def step(self, count: int = 1) -> None:
        self.steps += count
        if self.steps > self.step_limit:
            raise TooLarge(
                f"the program has more than {MAX_STEPS} steps once its calls are inlined and its loops unrolled",
                "replace recursion, or a loop over a long Python list, by a loop over a range or an array",
            )

    # Boxes.

    def read(self, box: v.Box) -> Any:
        box = v.holder_of(box)
        if box.initial is v.UNSEEN:
            self.apply(("read", box.source))
        value = self.inputs.resolved(self.state.get(box, box.initial))
        if box.source is not None:
            self.inputs.note_contents(box, value)
        return value

    def assign(self, box: v.Box, value: Any) -> None:
        box = v.holder_of(box)
        # The columns of a run-time list change in place, so all its boxes see the change.
        if isinstance(box, v.Object) and box.copied and value is not self.state.get(box):
            columns.share_changes(self, box, self.read(box), value)
        if box.source is not None:
            self.changed_outside.add(box)
            self.outside_version += 1
            self.inputs.accesses.note_write(box, WHOLE, value)
        self.state[box] = value

    def has_pending_changes(self) -> bool:
        """Whether this path has changed something outside, which is still to be written back."""
        return not self.state.keys().isdisjoint(self.changed_outside)

    def new_object(self, kind: type, contents: Any, serial: v.Number | None = None) -> v.Object:
        self.state[made := v.Object(kind=kind)] = contents
        if self.hints.wants(("identify", kind)):
            made.serial = v.Box()
            self.state[made.serial] = serial or v.Number(self.emit(effects.serial))
        return made

    def new_list(self, items: Any = (), part: Hashable = None) -> v.Object:
        """`part` tells apart the lists that are made at one site."""
        held = v.Items(self.site() if part is None else (self.site(), part), tuple(items))
        return self.new_object(
            list, columns.grown(self, held) if self.hints.wants(("grow", held.key)) else held
        )

    def new_mapping(self) -> v.Object:
        """An empty dict of the user's, which may get run-time keys."""
        if self.hints.wants(("hash", self.site())):
            return instances.instantiate(self, table.STAND_INS[dict], (), {})
        made = self.new_dict({})
        made.site = self.site()
        return made

    def new_iteration(self, kind: Any, parts: tuple[Any, ...], strict: bool = False) -> v.Iteration:
        if isinstance(kind, type) and self.hints.wants(("resume", self.site())):
            return iteration.in_python(self, kind, parts, strict)
        return v.Iteration(v.Walk(kind, self.block, self.site(), strict), parts)

    def new_dict(self, entries: Mapping[Any, Any]) -> v.Object:
        return self.new_object(dict, v.Entries.of(dict(entries)))

    def new_label(self, name: str) -> Label:
        self._numbers += 1
        return Label(name, number=self._numbers)

    # Ops.

    def open_block(self) -> Draft:
        with ir.InsertionPoint(self.block):
            draft = Draft()
        self.block = draft.block
        return draft

    def emit(self, op: Op, /, *operands: ir.Value, **attributes: Any) -> Any:
        """Add an op. One that always fails raises instead, and one that may fail inside a `try` is probed."""
        self.step()
        self._ops += 1
        instruction = Instruction(op, operands, attributes)
        try:
            result, errors = (
                (instruction.infer(), instruction.raises())
                if attributes
                else _outcome(op, *map(types.type_of, operands))
            )
        except Invalid as invalid:
            self.throw(invalid.error)
        if any(map(self.catches, errors)):
            given, arguments = instruction.encode()
            slot = self.new_label("probe").number
            code = v.Number(self.emit(effects.probe, *given, op=op.name, arguments=arguments, slot=slot))
            for number, error in enumerate(errors, 1):
                flow.when(self, self.equals(code, number), functools.partial(self._throw_probed, error, slot))
        with ir.InsertionPoint(self.block), self.location():
            return instruction.create(None if result is None else types.to_mlir(result))

    def ssa(self, value: Any) -> ir.Value:
        """The SSA value of a run-time value, or of a constant number."""
        if isinstance(value, v.Runtime):
            return value.value
        if isinstance(value, np.generic):
            return self.emit(
                arrays.constant, value=np.asarray(value), type=types.Array((), supported(value.dtype))
            )
        number = types.PYTHON_NUMBERS[type(value)]
        if not isinstance(value, int):
            return self.emit(arrays.constant, value=np.asarray(value, number.dtype), type=number)
        if (key := (type(value), value)) not in self._integers:
            if v.is_long_integer(value):
                raise Unsupported(
                    f"{value}: {TOO_LARGE}", "do the arithmetic that needs it outside the compiled function"
                )
            with ir.InsertionPoint.at_block_begin(self.inputs.entry), self.location():
                self._integers[key] = build(
                    arrays.constant, value=np.asarray(value, number.dtype), type=number
                )
        return self._integers[key]

    def equals(self, number: Any, constant: int) -> Any:
        return number == constant if type(number) is int else self.call(operator.eq, number, constant)

    def translate(self, tag: v.Number, mapping: Mapping[int, int]) -> Any:
        """`mapping[tag]`, without a branch, since it is used while a block is being closed."""
        if all(old == new for old, new in mapping.items()):
            return tag
        if len(mapping) > tabulation.FEW:
            return tabulation.entry(self, [mapping.get(old, 0) for old in range(max(mapping) + 1)], tag)
        total = self.ssa(np.int64(0))
        for old, new in mapping.items():
            total = self.emit(elementwise.where, self.ssa(self.equals(tag, old)), self.ssa(new), total)
        return v.Number(self.emit(item, total))

    # Errors.

    def catches(self, error: type[BaseException]) -> bool:
        """Whether `error` must travel as a value: to a handler, or past changes that are still to be written back."""
        return issubclass(error, self.handlers) or self.has_pending_changes()

    def _throw_probed(self, error: type[BaseException], slot: int) -> NoReturn:
        """The interpreter holds each probe's latest exception. One that must outlast the next gets a number."""
        if not self.hints.wants(forms.KEEP_ERRORS):
            self.throw(v.Raised((error, (), slot), ((), False, None)))
        self.state[self._errors_kept] = number = self.call(operator.add, self.read(self._errors_kept), 1)
        templates.send(self, effects.host, lambda encode: ["keep", slot, _SHELF, encode(number)])
        self.throw(v.Raised((error, (), _SHELF), ((number,), False, None)))

    def throw(self, error: BaseException | v.Raised) -> NoReturn:
        if isinstance(error, BaseException):
            arguments = (
                error.args
                if v.is_constant(error.args) and type(error).__module__ == "builtins"
                else (str(error),)
            )
            kind = next(base for base in type(error).__mro__ if not base.__name__.startswith(("_", "UFunc")))
            error = v.Raised((kind, tuple(self.calls()), None), (arguments, False, None))
        if issubclass(error.key[0], StopIteration) and self._would_end_generator():
            self.throw(RuntimeError("generator raised StopIteration"))
        if self.catches(error.key[0]):
            flow.leave(self, RAISE, error)
        templates.send(self, effects.raise_, lambda encode: encode(error))
        raise Leave(Outcomes())

    def _would_end_generator(self) -> bool:
        lazy = [frame for frame in self.frame.users_frames() if frame.code.definition.is_lazy]
        return bool(lazy) and not issubclass(StopIteration, self.handlers[lazy[-1].outer_handlers :])

    # Values that must be known now.

    def apply(self, hint: v.Hint) -> None:
        self.restart_with(frozenset([hint]))

    def unroll_for(self, value: Any) -> None:
        """Trace again, if unrolling a loop might make `value` a constant."""
        self.hints.unroll_by_choice(v.hints_of(value))

    def count_optional_turn(self) -> None:
        """Note a turn that need not have been unrolled. If they grow costly, trace again without them."""
        if not self._optional_turns:
            self._ops = 0
        self._optional_turns += 1
        is_costly = self._ops > MANY_OPS or self.steps > MANY_STEPS or len(self.forks) > MANY_TURNS
        if self._optional_turns > MANY_TURNS and is_costly and not self.frame.is_in_recursion:
            self.hints.roll()

    def restart_with(self, hints: v.Hints) -> None:
        """Trace again, if some of `hints` are still untried."""
        self.hints.restart_with(hints)

    def constant(self, value: Any, what: str) -> Any:
        """`value`, which `what` needs at compile time."""
        if isinstance(value, v.Object) and v.public_type(value) in (list, tuple):
            value = tuple(self.items(value))
        if not v.is_constant(value):
            self.refuse_unknown(
                value,
                f"{what} must be known at compile time, but this depends on the data",
                "compute it outside the compiled function, and pass it as an argument",
            )
        return value

    def refuse_unknown(self, value: Any, cause: str, fix: str) -> NoReturn:
        """Refuse because `value` is not a constant, unless another trace might make it one."""
        self.restart_with(v.hints_of(value))
        limit = f"; a loop is unrolled, to make its index known, for at most {MAX_UNROLLED} turns"
        raise Unsupported(cause + limit * self.in_long_loop, fix)

    def items(self, iterable: Any) -> list[Any]:
        """The items of something whose length must be known at compile time."""
        return iteration.fixed_items(self, iterable)

    def widen_items(self, site: Hashable, form: Form) -> NoReturn:
        if forms.depth_of(form) > MAX_NESTING:
            self.restart_with(self.loop_hints)
            raise Unsupported(
                "the items of this list are nested more deeply on each turn, as the nodes of a tree are",
                "keep the nodes in a flat list, and link them by position",
            )
        self.hints.item_forms[site] = form
        raise Restart

    def adopt(self, value: Any) -> Any:
        """What stands for an object that was computed at compile time."""
        if type(value) is list:
            return self.new_list(map(self.adopt, value))
        if type(value) is dict:
            return self.new_dict({key: self.adopt(item) for key, item in value.items()})
        if type(value) is tuple:
            return tuple(map(self.adopt, value))
        if isinstance(value, np.ndarray):
            tensor = self.emit(
                arrays.constant, value=value, type=types.Array(value.shape, supported(value.dtype))
            )
            return v.Array(self.emit(effects.new, tensor))
        return value
