"""The order in which to multiply several operands, two at a time. This runs while tracing."""

from __future__ import annotations

import functools
import itertools
import math
import random
from collections.abc import Iterator, Mapping
from typing import Any

Labels = tuple[str, ...]
Order = Any
"""The position of an operand, or a pair of orders."""

MOST_REARRANGED = 6
"""With more operands, only neighbours are multiplied, so that the search stays short."""
TRIAL_SIZES, MOST_TRIALS = (200, 4, 10_000), 27
"""Open sizes are given these values in turn."""
MOST_ORDERS, TOLERATED = 3, 3
"""Each order is compiled, so another is added only if one trial would otherwise take this many times too long."""


def orders(
    inputs: tuple[Labels, ...], output: Labels, sizes: Mapping[str, int | None], is_chain: bool
) -> tuple[tuple[Order, tuple[Labels, ...]], ...]:
    """The orders that are worth having, each with the labels that each of its products runs over."""

    @functools.cache
    def labels_of(group: tuple[int, ...]) -> frozenset[str]:
        """Those that are left once the group has been multiplied out."""
        outside = [labels for k, labels in enumerate(inputs) if k not in group]
        return frozenset().union(*(inputs[k] for k in group)) & frozenset(output).union(*outside)

    def products(order: Order) -> tuple[Labels, ...]:
        if isinstance(order, int):
            return ()
        first, second = (labels_of(tuple(sorted(members(part)))) for part in order)
        return *products(order[0]), *products(order[1]), tuple(sorted(first | second))

    def cost(order: Order, trial: Mapping[str, int]) -> int:
        return sum(math.prod(trial[label] for label in labels) for labels in products(order))

    def cheapest(trial: Mapping[str, int]) -> Order:
        @functools.cache
        def best(group: tuple[int, ...]) -> tuple[int, Order]:
            if len(group) == 1:
                return 0, group[0]
            options = (
                (
                    best(a)[0] + best(b)[0] + math.prod(trial[x] for x in labels_of(a) | labels_of(b)),
                    (best(a)[1], best(b)[1]),
                )
                for a, b in _halves(group, is_chain or len(inputs) > MOST_REARRANGED)
            )
            return min(options, key=lambda option: option[0])

        return best(tuple(range(len(inputs))))[1]

    trials = _trials(sizes)
    candidates = [*map(cheapest, trials)]
    least = [max(cost(order, trial), 1) for order, trial in zip(candidates, trials, strict=True)]
    excess = {x: [cost(x, trial) / low for trial, low in zip(trials, least, strict=True)] for x in candidates}

    def worst(chosen: list[Order]) -> float:
        return max(map(min, zip(*(excess[order] for order in chosen), strict=True)))

    chosen = candidates[:1]
    while len(chosen) < MOST_ORDERS and worst(chosen) > TOLERATED:
        chosen.append(min((x for x in excess if x not in chosen), key=lambda x: worst([*chosen, x])))
    return tuple((order, products(order)) for order in chosen)


def members(order: Order) -> tuple[int, ...]:
    return (order,) if isinstance(order, int) else members(order[0]) + members(order[1])


def _halves(
    group: tuple[int, ...], keeps_sequence: bool
) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each way to part a group in two. The one that multiplies from the left comes first, and so wins a tie."""
    for count in reversed(range(1, len(group))):
        others = [group[1:count]] if keeps_sequence else itertools.combinations(group[1:], count - 1)
        for rest in others:
            yield (group[0], *rest), tuple(k for k in group[1:] if k not in rest)


def _trials(sizes: Mapping[str, int | None]) -> list[dict[str, int]]:
    """Values for all the sizes. In the first trial, the open ones are equal."""
    known = {label: size for label, size in sizes.items() if size is not None}
    unknown = [label for label in sizes if label not in known]
    if len(TRIAL_SIZES) ** len(unknown) <= MOST_TRIALS:
        values = list(itertools.product(TRIAL_SIZES, repeat=len(unknown)))
    else:
        draw = random.Random(0).choices
        values = [TRIAL_SIZES[:1] * len(unknown)]
        values += [tuple(draw(TRIAL_SIZES, k=len(unknown))) for _ in range(MOST_TRIALS - 1)]
    return [known | dict(zip(unknown, chosen, strict=True)) for chosen in values]
