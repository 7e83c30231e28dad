"""The smallest case of each kind of fault that generated programs of structures have found."""

import collections
import copy
import functools
import gc
import weakref

import numpy as np
import pytest
from guard_pages import guarded

import oarlock
from oracle import check


def check_on_heap(function, *calls):
    """Every allocation collects, and the heap is not given up."""
    compiled = check(function, *calls, compiled=guarded(oarlock.jit.to_static(function, full_graph=True)))
    assert compiled._hints.heap.is_on, compiled._hints.heap.refusal


def test_text_from_the_interpreter_keeps_a_recursions_objects_alive():
    def labels(n):
        def descend(depth):
            own = [2 * k for k in range(depth)]
            return own + descend(depth - 1) + [len(f"{depth / 7:.3e}")] + own if depth else own

        return descend(n)

    check_on_heap(labels, (3,), (5,))


class Cell:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Slotted:
    __slots__ = ("mark", "next", "value")

    def __init__(self, **attributes):
        for name, value in attributes.items():
            setattr(self, name, value)


@pytest.mark.parametrize("kind", [Cell, Slotted])
@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy])
def test_a_copy_of_an_outside_instance_has_all_its_attributes_in_order(kind, copier):
    def copies(cells):
        made = [copier(cell) for cell in cells]
        for cell in made:
            cell.value += 1
        return made

    def cells(last):
        return [kind(value=k, next=[k]) for k in range(80)] + [kind(**last)]

    def described(cells):
        return [copy.copy(x).__getstate__() if kind is Slotted else list(vars(x).items()) for x in cells]

    compiled = guarded(oarlock.jit.to_static(copies, full_graph=True))
    for names in ("value next", "value next mark", "value mark next", "next value", "value"):
        last = {name: [0] if name == "next" else 5 for name in names.split()}
        given = cells(last)
        assert described(made := compiled(given)) == described(copies(cells(last)))
        assert (made[0].next is given[0].next) == (copier is copy.copy)
        assert compiled._hints.heap.is_on


def test_a_recursion_may_keep_the_errors_that_it_catches():
    def first_error(values, depth):
        try:
            return [values[depth + 2], *first_error(values, depth - 1)] if depth else []
        finally:
            values.append(depth)

    check_on_heap(first_error, *((list(range(6)), depth) for depth in (1, 3, 4, 9)))


class Link:
    def __init__(self, value, next):
        self.value, self.next = value, next


def test_a_deep_copy_of_linked_objects_inside_a_recursion():
    def copies(count):
        def descend(cell, depth):
            if depth > 0:
                cell = descend(Link(depth, cell), depth - 1)
            return copy.deepcopy(cell)

        return descend(Link(0, None), count).next.value

    check_on_heap(copies, (3,), (6,))


def test_a_deep_copy_keeps_apart_two_views_of_the_same_elements():
    def changed_copies(arrays):
        copies = copy.deepcopy(arrays)
        copies[0] += 1
        return copies

    def views():
        first, other = (base := np.arange(4.0))[1:], base[1:]
        return ([first, other] * 40,)

    check_on_heap(changed_copies, views)


@pytest.mark.parametrize("kind", [collections.OrderedDict, collections.Counter])
@pytest.mark.parametrize("entries", [(), (("a", 1),)])
def test_subclasses_of_dict_whose_keys_are_constants(kind, entries):
    def tables(count):
        return [kind(dict(entries)) if number % 3 else [] for number in range(count)]

    check_on_heap(tables, (70,), (5,))


@pytest.mark.parametrize("small", [[4, 5], [[1.5], {"k": [2]}], {"a": [1], "b": (3, [4])}, Link(1, [2])])
def test_a_deep_copy_of_a_small_structure_that_goes_on_the_heap(small):
    def chain(held, count):
        last = None
        for _ in range(count):
            last = Link(copy.deepcopy(held), last)
        return last.next.value

    check_on_heap(chain, (small, 70), (small, 3))


def test_a_tuple_that_grows_behind_a_branch_of_a_mutual_recursion():
    def grown(depth, stop):
        def longer(depth):
            return () if depth <= 0 else either(depth - 1) + ([depth],)  # noqa: RUF005

        def either(depth):
            inner = longer(depth // 2)
            return inner if depth % 5 != stop else ([0] * depth,)

        return longer(depth)

    check_on_heap(grown, (40, 3), (33, 1))


def test_holes_in_a_dict_whose_keys_are_of_two_integer_types():
    def promote(table, key):
        table[key] = 0
        table.move_to_end(key, last=False)

    check_on_heap(promote, (collections.OrderedDict({np.int64(k): k for k in range(100)}), 400))


def test_an_error_that_leaves_a_recursion_is_not_kept():
    def last(items):
        if len(items) <= 1:
            return items[-1]
        try:
            last(items[1::2])
        except LookupError:
            pass
        return last(items[1::2])

    def call(count, held):
        with pytest.raises(IndexError):
            compiled(count)

    (compiled := oarlock.jit.to_static(lambda count: last([0] * (count % 5))))(3)
    compiled(4)
    reference = weakref.ref(held := Link(0, None))
    call(5, held)
    del held
    gc.collect()
    assert reference() is None


def test_an_empty_ordered_dict_that_a_cache_keeps():
    def made(count):
        @functools.cache
        def fresh(depth):
            return collections.OrderedDict() if depth <= 0 else fresh(depth - 1) or collections.OrderedDict()

        return fresh(count)

    check_on_heap(made, (3,), (40,))
