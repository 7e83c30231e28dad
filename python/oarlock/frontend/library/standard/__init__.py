"""Python's dicts and sets, and parts of its standard library."""

from oarlock.frontend.library.standard import (  # noqa: F401
    caches,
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
