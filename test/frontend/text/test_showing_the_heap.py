"""Printing and formatting objects on the heap."""

import collections
import dataclasses
import enum

import pytest

import oarlock
from oracle import check


def check_whole(function, *calls):
    compiled = check(function, *calls, compiled=oarlock.jit.to_static(function, full_graph=True))
    assert compiled._hints.heap.is_on


def rows(count):
    return [[k, k + 1] for k in range(count)]


def test_text_shows_the_moment_at_which_it_was_made():
    def logged(table):
        log = []
        for row in table:
            before = f"{row} of {table[:2]}"
            row.append(len(log))
            log.append(before)
            print(row, table[0], "%s" % (row,), "{}".format({"row": row}))  # noqa: UP031
        table[0].clear()
        return log, str(table)

    check_whole(logged, (rows(50),))


def test_a_message_shows_the_moment_at_which_it_was_raised():
    def failing(table):
        try:
            for row in table:
                if row[0] > 3:
                    raise ValueError(f"bad row {row}")
        except ValueError as error:
            for row in table:
                row.clear()
            return str(error)

    check_whole(failing, (rows(50),))


def test_collections_and_cycles():
    def shown(table):
        index = collections.defaultdict(list)
        for a, b in table:
            index[a % 3].append((b, f"#{b}"))
        loop = []
        for _ in table[:2]:
            loop.append(loop)
        print(index, collections.deque(table[:3], 5), collections.Counter(len(x) for x in table), loop)
        return repr({a % 5 for a, _ in table})

    check_whole(shown, (rows(40),))


class Tree:
    def __init__(self, key):
        self.key, self.children, self.times = key, [], 0

    def __repr__(self):
        self.times += 1
        return f"Tree({self.key}, {self.times}, {self.children})"


class Suit(enum.Enum):
    HEARTS, SPADES = 1, 2

    def __repr__(self):
        return self.name[0]


@dataclasses.dataclass
class Card:
    suit: Suit
    name: str
    beats: list
    hidden: int = dataclasses.field(default=0, repr=False)


def grown(count):
    nodes = [Tree(0)]
    for key in range(1, count):
        nodes.append(Tree(key))
        nodes[key // 3].children.append(nodes[-1])
    return nodes


def test_a_recursive_repr_runs_each_time():
    def shown(count):
        nodes = grown(count)
        nodes[-1].children.append(nodes[0])  # The list of children cuts the cycle short.
        print([nodes[0], 2])
        return f"{nodes[2]!s:>40}", str(nodes[-2:]), [node.times for node in nodes]

    check_whole(shown, (100,))


@pytest.mark.parametrize(
    "collected",
    [
        lambda cards: {card.name: card for card in cards},
        lambda cards: collections.deque(cards, 3),
        lambda cards: collections.OrderedDict((card.name, (card, 1)) for card in cards),
        tuple,
    ],
)
def test_dataclasses_from_outside_in_collections(collected):
    def shown(cards):
        for card in cards[:2]:
            card.name += "!"
            card.beats.append(cards[0])
        return repr(collected(cards))

    cards = lambda: [Card(Suit(k % 2 + 1), f"n{k}", []) for k in range(70)]  # noqa: E731
    assert oarlock.jit.to_static(shown, full_graph=True)(cards()) == shown(cards())


class Noisy:
    def __init__(self, number):
        self.number = number

    def __str__(self):
        print("<", end="")
        return f"{self.number}>"


def test_each_spread_argument_is_printed_before_the_next_is_formatted():
    def shown(items):
        for item in items:
            item.number += 1
        print(*items, sep=";", end="!")

    check_whole(shown, ([Noisy(k) for k in range(80)],))


class Brittle:
    def __init__(self, number):
        self.number = number

    def __repr__(self):
        return str(12 // self.number)


def test_an_error_in_a_repr_leaves_no_object_cut_short():
    def shown(items):
        try:
            first = repr(items)
        except ZeroDivisionError:
            first = "failed"
        for item in items:
            item.number += 1
        return first, repr(items)

    check_whole(shown, ([Brittle(k) for k in range(80)],))
