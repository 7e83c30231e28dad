"""Hints: changes to how a function is traced. A trace that finds that it needs one begins again with it.

A `site` names one point of the function, the same in each trace.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

from oarlock.runtime.signatures import Source


@dataclass(frozen=True)
class Hint:
    changes_forms: ClassVar[bool] = False
    """Whether values take other forms under it, so that what is known of the items of lists no longer holds."""
    is_for_copies: ClassVar[bool] = False
    """Whether it serves run-time lists and the copies of objects in them, which the heap does without."""


Hints = frozenset[Hint]
"""On a run-time value: those that might turn it into a constant."""


@dataclass(frozen=True)
class FixInput(Hint):
    """Make a number, or the sizes of an array or a list, constant."""

    source: Source


@dataclass(frozen=True)
class FixText(Hint):
    """Make a string constant, since the program does more than pass it along."""

    source: Source


@dataclass(frozen=True)
class SelectMode(Hint):
    """Make a string constant while it is one short word and has had at `most` so many values."""

    source: Source
    most: int


@dataclass(frozen=True)
class ReadOldValue(Hint):
    """Take in what a location holds at first, since it is read after only some paths have overwritten it."""

    source: Source


@dataclass(frozen=True)
class ReadItems(Hint):
    """Take in all that an outside container holds, since it cannot be left in place after all."""

    source: Source


@dataclass(frozen=True)
class RewriteItems(Hint):
    """Take in an outside list and write all of it back, since its changes cannot be kept as edits."""

    source: Source


@dataclass(frozen=True)
class LeaveInPlace(Hint):
    """Fetch only the parts of an outside container that the program reads, whatever its length."""

    source: Source


@dataclass(frozen=True)
class AppendOnly(Hint):
    """Take an outside list for one that is only appended to."""

    source: Source


@dataclass(frozen=True)
class HoldSteady(Hint):
    """Keep a waiting loop from reading an outside number again."""

    source: Source


@dataclass(frozen=True)
class UnrollLoop(Hint):
    """Unroll a loop, so that its index is known."""

    site: Hashable


@dataclass(frozen=True)
class GrowText(Hint):
    """Let strings grow in a loop, by joining them at run time."""

    site: Hashable


@dataclass(frozen=True)
class ShareObjects(Hint):
    """Let the objects of a class have two names in a loop."""

    site: Hashable
    kind: type
    is_for_copies = True


@dataclass(frozen=True)
class GrowList(Hint):
    """Make a list a run-time one from the start."""

    site: Hashable
    is_for_copies = True


@dataclass(frozen=True)
class OpenTuple(Hint):
    """Give the tuple that is joined or sliced here a length that is known only at run time."""

    node: Hashable
    changes_forms = True


@dataclass(frozen=True)
class ResizeInLoop(Hint):
    """Read the length of a list on the heap in each iteration of a loop over it, as the body may change it."""

    site: Hashable


@dataclass(frozen=True)
class HashDict(Hint):
    """Make a dict a hash table, which can have run-time keys."""

    site: Hashable
    changes_forms = True


@dataclass(frozen=True)
class ShareEntry(Hint):
    """Keep an entry or an attribute in a `Cell`, which the copies of its object share."""

    kind: type
    key: Hashable
    changes_forms = is_for_copies = True


@dataclass(frozen=True)
class NumberObjects(Hint):
    """Give each object of a class a serial number, by which its copies are known."""

    kind: type
    changes_forms = is_for_copies = True


@dataclass(frozen=True)
class NumberErrors(Hint):
    """Give each caught error a number, so that it outlasts the next one from the same op."""

    changes_forms = True


@dataclass(frozen=True)
class ResumeIterator(Hint):
    """Let an iterator be used again after a loop has left it."""

    site: Hashable


@dataclass(frozen=True)
class ConvertList(Hint):
    """Make an array of a list before NumPy's function gets it as an argument."""

    site: Hashable
    position: int


@dataclass(frozen=True)
class FindRepeats(Hint):
    """Have a deep copy look for objects that it meets twice."""

    site: Hashable


@dataclass(frozen=True)
class InlineHelper(Hint):
    """Inline every call of a function, because it could not be traced apart from its caller."""

    definition: Hashable


@dataclass(frozen=True)
class KeepVariables(Hint):
    """Keep the variables that are not read again, since C may have the address of an array that one holds."""


@dataclass(frozen=True)
class Widen(Hint):
    """Give the arithmetic on ints at one place in the source a wide result, which cannot overflow."""

    place: Hashable


@dataclass(frozen=True)
class InterpretText(Hint):
    """Leave the formatting of a class's instances to the interpreter."""

    kind: type
