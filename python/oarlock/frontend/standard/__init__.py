"""Parts of Python's standard library, in plain Python that is compiled like a user's code."""

from oarlock.frontend.standard import (  # noqa: F401
    copying,
    dict_subclasses,
    hash_tables,
    iterators,
    managers,
    mappings,
    ordering,
    queues,
    records,
    sets,
)
