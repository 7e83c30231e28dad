"""The smallest case of each kind of fault that generated programs of structures have found."""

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
            own = [k for k in range(depth)]
            return own + descend(depth - 1) + [len(f"{depth / 7:.3e}")] + own if depth else own

        return descend(n)

    check_on_heap(labels, (3,), (5,))
