"""`Tracer`, which every part of the front end is given: the state of one trace, and the services built on it.

Evaluating Python is recursive: closing a branch may build a list, and emitting an op may raise. The abstract
methods are all that a lower layer can ask of an upper one. `frontend.evaluator` supplies them.
"""

from __future__ import annotations

import abc
import functools
import operator
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NoReturn

import numpy as np
from mlir import ir

from oarlock.frontend.limits import (
    MAX_UNROLLED,
)
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Form
from oarlock.frontend.model.hints import GrowList, NumberObjects, ReadItems, RewriteItems
from oarlock.frontend.model.shapes import Shape
from oarlock.frontend.state.budget import Budget
from oarlock.frontend.state.call_context import CallContext
from oarlock.frontend.state.checkpoints import Checkpoints
from oarlock.frontend.state.emitter import Emitter
from oarlock.frontend.state.frames import Frame
from oarlock.frontend.state.inputs import Inputs
from oarlock.frontend.state.labels import RAISE, Label, Outcomes, State
from oarlock.frontend.state.literals import Literals
from oarlock.frontend.state.loop_context import LoopContext
from oarlock.frontend.state.outside import OutsideState
from oarlock.frontend.state.path import Leave, PathState
from oarlock.frontend.state.restarts import AppliedHints
from oarlock.frontend.state.waits import Following, Waits
from oarlock.runtime.encodings import Encoding
from oarlock.runtime.signatures import Input, Source
from oarlock_dialect import types
from oarlock_dialect.builder import Instruction
from oarlock_dialect.ops import arrays, effects
from oarlock_dialect.ops.python_numbers import TOO_LARGE
from oarlock_dialect.regions import producer
from oarlock_dialect.schema import Effect, Errors, Invalid, Op, Unsupported, supported
from oarlock_transforms.kernel_ir.scalars import constant_of


@functools.lru_cache(maxsize=4096)
def _outcome(op: Op, *operands: Any) -> tuple[Any, Errors]:
    """The result type and the possible errors of an op without attributes."""
    return op.infer(*operands), op.raises(*operands)


def _is_ruled_out(error: type[Exception], instruction: Instruction) -> bool:
    """A constant often settles whether a shift or a division can fail, and a probe costs many ops."""
    is_shift = error is ValueError and instruction.op.name in ("py_lshift", "py_rshift")
    is_division = error is ZeroDivisionError and instruction.op.name in (
        "py_floordiv",
        "py_mod",
        "py_truediv",
    )
    return (is_shift or is_division) and (constant_of(instruction.operands[1]) or 0).real > 0


_NOT_FROM_ONE_STEP = (KeyboardInterrupt, OverflowError, MemoryError)
_HARMLESS = (effects.checkpoint, effects.poll, effects.interrupted, effects.probe)


def _is_new(value: ir.Value) -> bool:
    return (made_by := producer(value)) is not None and made_by.name in ("oar.vector_new", "oar.record_new")


class Tracer(abc.ABC):
    """Each part of its state is read directly, and changed only through that part's methods."""

    def __init__(
        self,
        entry: ir.Block,
        hints: AppliedHints,
        declared: Mapping[Source, Input],
        following: Following | None = None,
        step_limit: int | None = None,
    ) -> None:
        self.hints, self.budget = hints, Budget(step_limit)
        self.lasting_changes = 0
        """How many writes, prints and the like have been traced."""
        self.visible_changes = 0
        """Those of them that are not errors, writes to new objects or a container's own bookkeeping."""
        self.path, self.loops, self.calls = PathState(), LoopContext(), CallContext()
        self.emitter = Emitter(entry, self.path)
        self.outside = OutsideState(self.path, self.loops)
        self.inputs = Inputs(
            entry, declared, hints, self.path, self.outside, self.open_container, self.take_onto_heap
        )
        self.checkpoints, self.literals = Checkpoints(), Literals(entry)
        self.waits = Waits(following or Following())
        self._labels = RAISE.number
        hints.heap.begin_trace()

    # What the upper layers supply.

    @abc.abstractmethod
    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Trace a call, and give its result."""

    @abc.abstractmethod
    def each(self, iterable: Any, body: Callable[[Any], Any], unroll_up_to: int = 0) -> Any:
        """Trace `body(item)` for every item, and give what a generator returns."""

    @abc.abstractmethod
    def items(self, iterable: Any) -> list[Any]:
        """The items of something whose length must be known at compile time."""

    @abc.abstractmethod
    def throw(self, error: BaseException | v.Raised) -> NoReturn:
        """End this path by raising `error` in the program."""

    @abc.abstractmethod
    def probe(self, instruction: Instruction, errors: Errors) -> None:
        """Run the checks of an op before it, and throw whichever of its `errors` they find."""

    @abc.abstractmethod
    def new_slot(self, op: Op) -> int:
        """A number under which the interpreter can keep the exception of the op at this point."""

    @abc.abstractmethod
    def throw_kept(self, error: type[BaseException], slot: int) -> NoReturn:
        """As `throw`, for that exception."""

    @abc.abstractmethod
    def make_text(self, value: Any) -> v.String:
        """A run-time string for text that was to be formatted later."""

    @abc.abstractmethod
    def grown(self, items: v.Items, key: tuple[Hashable, Form] | None = None) -> v.Growing:
        """A run-time list with the same items."""

    @abc.abstractmethod
    def share_changes(self, box: v.Object, before: Any, after: Any) -> NoReturn:
        """An object with copies has changed. Trace again so that the copies change with it, or refuse."""

    @abc.abstractmethod
    def open_container(self, source: Source, target: Any) -> v.Object | None:
        """The box for an outside container if its length is left open, or else `None`."""

    @abc.abstractmethod
    def take_onto_heap(self, source: Source, target: Any, kind: type | None = None) -> v.Object | None:
        """The box for an outside object if it is on the heap, or else `None`."""

    @abc.abstractmethod
    def allocate(self, site: Hashable, kind: type, contents: Any) -> v.Object:
        """A new object on the heap."""

    @abc.abstractmethod
    def move_to_heap(self, box: v.Box, *contents: Any) -> None:
        """Have the next trace make it there. `contents` is what it holds on each path, if not just this one."""

    @abc.abstractmethod
    def unify(self, a: Shape, b: Shape) -> None:
        """Make one shape of two."""

    @abc.abstractmethod
    def seal(self, box: v.Object) -> None:
        """Something else is about to refer to an object on the heap."""

    @abc.abstractmethod
    def read_heap(self, box: v.Box) -> Any:
        """As `read`, for a box that is on the heap."""

    @abc.abstractmethod
    def assign_heap(self, box: v.Box, value: Any) -> None:
        """As `assign`, for such a box."""

    @abc.abstractmethod
    def follow_outside_state(self) -> None:
        """At the head of a run-time loop: if the loop waits on outside state, read that again."""

    @abc.abstractmethod
    def fits_checkpoint(self) -> bool:
        """Whether the runtime can be told this path's changes, so that it writes them back if the call fails."""

    @abc.abstractmethod
    def set_checkpoint(self) -> None:
        """Tell it them. They must fit."""

    # What a survey, or a fragment with retries, does in its own way.

    may_outline = True

    def execute(self, handler: Callable[[Any, Tracer], None], statement: Any) -> None:
        handler(statement, self)

    def reach(self) -> None:  # noqa: B027
        """An expression of the user's is about to be evaluated."""

    def meet_empty_slot(self) -> NoReturn:
        """Nothing is ever stored in a slot on the heap, so no run gets to where it is read."""
        raise Leave(Outcomes())

    def note_lasting_change(self) -> None:
        """An object has changed in a way that no op shows, and that an earlier state would not undo."""
        self.lasting_changes += 1
        self.visible_changes += 1

    def call_with_fallback(self, function: Any, /, *args: Any) -> Any:
        """As `call`, for a caller that has another way if this one is refused."""
        return self.call(function, *args)

    # Where the trace is.

    @property
    def frame(self) -> Frame:
        return self.path.frame

    def site(self) -> Hashable:
        return self.path.frame.site

    def resume_at(self, block: ir.Block, state: State) -> None:
        self.emitter.move_to(block)
        self.path.switch_to(state)

    def new_label(self, name: str) -> Label:
        self._labels += 1
        return Label(name, number=self._labels)

    # Boxes.

    def read(self, box: v.Box) -> Any:
        box = v.holder_of(box)
        if box.is_on_heap:
            return self.read_heap(box)
        if box.initial is v.UNSEEN:
            self.hints.apply(ReadItems(box.source))
        value = self.inputs.resolved(self.path.state.get(box, box.initial))
        if box.source is not None:
            self.outside.note_contents(box, value)
        return value

    def assign(self, box: v.Box, value: Any) -> None:
        box = v.holder_of(box)
        if box.is_on_heap:
            return self.assign_heap(box, value)
        # The columns of a run-time list change in place, so all its boxes see the change.
        if isinstance(box, v.Object) and box.copied and value is not self.path.state.get(box):
            self.share_changes(box, self.read(box), value)
        if box.source is not None:
            if isinstance(box, v.Object) and box.edits:
                self.hints.apply(RewriteItems(box.source))
            self.outside.note_assignment(box, value)
        self.path.set(box, value)

    def new_object(self, kind: type, contents: Any, serial: v.Number | None = None) -> v.Object:
        site = contents.key if type(contents) is v.Items else self.site()
        if (site, kind) in self.hints.heap.sites and type(contents) in (v.Items, v.Entries):
            return self.allocate(site, kind, contents)
        self.path.set(made := v.Object(kind=kind, made_at=site), contents)
        if self.hints.wants(NumberObjects(kind)):
            made.serial = v.Box()
            self.path.set(made.serial, serial or v.Number(self.emit(effects.serial)))
        return made

    def new_list(self, items: Any = (), part: Hashable = None) -> v.Object:
        """`part` tells apart the lists that are made at one site."""
        held = v.Items(self.site() if part is None else (self.site(), part), tuple(items))
        grows = self.hints.wants(GrowList(held.key)) and not self.hints.heap.is_on
        return self.new_object(list, self.grown(held) if grows else held)

    def new_dict(self, entries: Mapping[Any, Any]) -> v.Object:
        return self.new_object(dict, v.Entries.of(dict(entries)))

    def adopt(self, value: Any) -> Any:
        """What stands for an object that was computed at compile time."""
        if type(value) is list:
            return self.new_list(map(self.adopt, value))
        if type(value) is dict:
            return self.new_dict({key: self.adopt(item) for key, item in value.items()})
        if type(value) is tuple:
            return tuple(map(self.adopt, value))
        if isinstance(value, np.ndarray):
            if encoding := Encoding.of(value):
                return v.Encoded.around(self.adopt(encoding(value)), encoding)
            tensor = self.emit(
                arrays.constant, value=value, type=types.Array(value.shape, supported(value.dtype))
            )
            return v.Array(self.emit(effects.new, tensor))
        return value

    # Ops.

    def emit(self, op: Op, /, *operands: ir.Value, **attributes: Any) -> Any:
        """Add an op. One that always fails raises instead, and one that may fail inside a `try` is probed."""
        self.budget.spend_on_op()
        if op.effect is Effect.WRITES and op not in _HARMLESS:
            self.lasting_changes += 1
            self.visible_changes += op is not effects.raise_ and not any(map(_is_new, operands[:1]))
        instruction = Instruction(op, operands, attributes)
        try:
            result, errors = (
                (instruction.infer(), instruction.raises())
                if attributes
                else _outcome(op, *map(types.type_of, operands))
            )
        except Invalid as invalid:
            self.throw(invalid.error)
        if any(self.catches(error) and not _is_ruled_out(error, instruction) for error in errors):
            self.probe(instruction, errors)
        elif any(error not in self.calls.impossible for error in errors):
            self.update_checkpoint()
        return self.emitter.add(instruction, result)

    def catches(self, error: type[BaseException]) -> bool:
        """Whether `error` must travel as a value: to a handler, or past changes that fit no checkpoint."""
        if error in self.calls.impossible or (self.calls.is_one_step and error in _NOT_FROM_ONE_STEP):
            return False
        return issubclass(error, self.path.handlers) or not self.fits_checkpoint()

    def update_checkpoint(self) -> None:
        """As `set_checkpoint`, unless the last one is known to hold all the changes."""
        if self.outside.has_pending_changes():
            if not self.checkpoints.is_current(self.emitter.block, moment := self.outside.moment()):
                self.set_checkpoint()
                self.checkpoints.note_made(self.emitter.block, moment)

    def ssa(self, value: Any) -> ir.Value:
        """The SSA value of a run-time value, or of a constant number."""
        if isinstance(value, v.Runtime):
            return value.value
        if isinstance(value, np.generic):
            return self.emit(
                arrays.constant, value=np.asarray(value), type=types.Array((), supported(value.dtype))
            )
        if not isinstance(value, int):
            number = types.PYTHON_NUMBERS[type(value)]
            return self.emit(arrays.constant, value=np.asarray(value, number.dtype), type=number)
        if v.is_long_integer(value):
            raise Unsupported(
                f"{value}: {TOO_LARGE}", "do the arithmetic that needs it outside the compiled function"
            )
        return self.emitter.integer(value)

    def truth(self, value: Any) -> Any:
        return value if type(value) is bool else self.call(bool, value)

    def equals(self, number: Any, constant: int) -> Any:
        return number == constant if type(number) is int else self.call(operator.eq, number, constant)

    # Values that must be known now.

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
        self.hints.restart_with(v.hints_of(value))
        limit = f"; a loop is unrolled, to make its index known, for at most {MAX_UNROLLED} iterations"
        raise Unsupported(cause + limit * self.loops.in_long_loop, fix)

    def unroll_for(self, value: Any) -> None:
        """Trace again, if unrolling a loop might make `value` a constant."""
        self.hints.unroll_by_choice(v.hints_of(value))

    def count_optional_iteration(self) -> None:
        """Note an iteration that need not have been unrolled. If they grow costly, trace again without them."""
        self.budget.count_optional_iteration()
        if self.budget.is_unrolling_costly(len(self.path.forks)) and not self.frame.is_in_recursion:
            self.hints.roll()
