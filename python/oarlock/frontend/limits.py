"""How much the tracer will unroll and inline. docs/language.md states the limits that lead to a refusal."""

from oarlock_dialect.schema import Unsupported


class TooLarge(Unsupported):
    """The trace has used up its steps."""


MAX_STEPS = 200_000
"""The statements and ops of one trace, unrolled loops and inlined calls included."""

RATIONED_RECURSIVE_CALLS = 64
"""In place of `MAX_RECURSIVE_CALLS`, where the interpreter can take over."""

STEPS_FOR_UNROLLED_DATA = 1500
"""What is left for tracing without the heap, once that has been refused for large data that the interpreter can take."""

ENTRIES_PER_STEP = 256
"""Each change to a dict copies its entries, and this many take as long as a step."""

MAX_RESTARTS = 200
"""How often a trace may begin again with what it has learnt."""

FREE_FALLBACKS, MAX_FALLBACK_STEPS = 3, 12_000
"""Once a trace with the heap has been refused, more traces than that may begin again only within these steps."""

MAX_RECURSIVE_CALLS = 4096
"""In all. A recursion that branches is refused long before it has used up the steps."""

MAX_NESTED_GENERATORS = 16
"""Of a recursive generator that is inlined inside a branch or a loop. Each level traces all the loops around it again."""

MAX_CALL_DEPTH = 200
DEEP_CALLS = 48
"""Calls that are nested this deep are taken for a recursion that needs its arguments to end."""

OUTLINE_AFTER_STEPS, SMALL_HELPER_STEPS = 400, 40
"""A helper becomes a callee once inlining it has taken this many steps for one set of types, unless it is small."""

MAX_UNROLLED = 1024
"""The iterations of a range or an array that are unrolled because the body needs its index."""

MANY_ITERATIONS, MANY_OPS, MANY_STEPS = 64, 500, 50_000
"""Loops that are unrolled only to keep keys or strings constant may take that many iterations, and then stay
loops if they have made that many ops or steps."""

MAX_ITEMS = 4096
"""The items of a list or a tuple that are each a value of their own."""

MAX_OPTIONS = 256
"""The types, strings or objects that one variable may have at one point."""

MAX_NESTING = 16
"""The containers that may lie one inside another in an item of a run-time list."""

MAX_INLINE_DEPTH = 6
"""The tuples that may lie one inside another in a slot on the heap."""

MOST_TUPLE_LENGTHS = 3
"""Tuples with more lengths than this, in one slot or variable, are objects of their own."""

MANY_PARTS = 64
"""A nested container with more numbers, objects and containers in it than this is data, and goes on the heap."""

FEW_OBJECTS = 4
"""A variable that may be any of more objects of one class than this refers to the heap."""

INLINED_RECURSIVE_CALLS, INLINED_RECURSION_DEPTH = 32, 2
"""A recursion gets real calls past this many in all, or past this depth if the data decide how deep it goes."""

MANY_HINTS = 12
"""It also does once the traces have learnt more things than this."""

MAX_LIBRARY_NESTING = 5
"""A function of the library's that is inlined inside itself more often than this gets real calls."""

MAX_PROBES = 32
"""An error that may come from more ops than this gets a number, so that each is no longer an option of its own."""

MAX_UNROLLED_NUMBERS = 32
"""A longer list or tuple of numbers of one type is looped over at run time."""

SMALL_LIST = 16
"""Up to this many items, a comprehension or `list(...)` is unrolled, so that the length stays known."""

LONG_TEXT, LONG_KEPT_TEXT = 64, 1024
"""A longer string is data even before it has varied: as an argument, and as a global or an attribute."""

FEW_LETTERS = 4
"""With the heap on, a loop over a longer constant string is unrolled only if its body needs that."""

MANY_MODES, FEW_MODES = 8, 2
"""A string that has had more values is data: if the program compares it with constants, and if it may go on to."""

MAX_KEY_ORDERS = 8
"""A dict that may have more sets of keys than this becomes a hash table."""

MAX_SPECIALISATIONS = 4
"""After this many programs for one function, inputs are made constant only where they have to be."""
