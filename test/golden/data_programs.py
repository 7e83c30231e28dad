"""Containers, dataclasses, text and recursion, at sizes that are known only at run time."""

import collections
import copy
import dataclasses

import numpy as np
from golden_programs import golden

Span = collections.namedtuple("Span", "low high")


@dataclasses.dataclass
class Node:
    key: int
    span: Span
    link: object = None


@dataclasses.dataclass(frozen=True)
class Label:
    text: str

    def __repr__(self):
        return f"<{self.text}>"


@dataclasses.dataclass
class Tally:
    total: float
    count: int


MANY = 100
CAPTURED = [[(b"ab"[: n % 3], np.full(n % 2, n), Label(str(n)))] * (n % 3) for n in range(MANY)]


def nodes(count):
    return [Node(n * 7 % 11, Span(n / 2, np.float32(n))) for n in range(count)]


def depth(node):
    return 0 if node is None else 1 + depth(node.link)


@golden((nodes(MANY),), (nodes(MANY + 7),))
def linked_nodes(items):
    for position in range(1, len(items)):
        items[position].link = items[position - 1] if position % 5 else Node(-1, Span(0.5, np.float32(1)))
    items.insert(3, items.pop())
    print(items[1])
    return [depth(node) for node in items[1:]], [node is items[0].link for node in items], items[-1]


def mixed(count):
    return [
        [None, n, n / 2, complex(n, 1), n > 5, 2**63 + n][n % 6] if n % 6 < 5 else "x" for n in range(count)
    ]


def pieces(count):
    return [np.arange(n % 4 + 1.0) for n in range(count)]


@golden((mixed(MANY), pieces(MANY), [3] * MANY), (mixed(MANY + 1), pieces(MANY + 2), [2**62] * (MANY + 3)))
def mixed_rows(items, arrays, numbers):
    kept = [item for item in items if item is not None]
    arrays.append(np.array([piece.sum() for piece in arrays]))
    rows = [piece.tolist() for piece in arrays]
    hashes = [number * 0x9E3779B97F4A7C15 % 2**64 for number in numbers]
    return kept, [np.array(row) for row in rows], hashes, [[] for _ in arrays]


@golden((pieces(MANY),), (pieces(MANY + 3),))
def copied_arrays(arrays):
    copies = copy.deepcopy(arrays + arrays[-1:])
    copies[-1] += 1
    return copies


def collections_of(count):
    return (
        {(n, n % 3): n / 2 for n in range(count)},
        collections.deque(range(count), count),
        collections.defaultdict(list, {n: [n] for n in range(count)}),
        tuple(f"w{n}" for n in range(count)),
    )


@golden(collections_of(MANY), collections_of(MANY + 5))
def changed_collections(table, queue, groups, words):
    for key in list(table):
        if key[1]:
            queue.append(key[0])
            groups[key[0] % 7].append(len(words[key[0]]))
        else:
            del table[key]
    return sum(len(word) for word in words), sum(queue)


@golden((1,), (5,))
def captured_data(row):
    total = 0
    for data, array, label in CAPTURED[row]:
        total += len(data) + array.sum() + len(label.text)
    return total


@golden((Tally(0.5, 1), np.arange(3.0)), (Tally(1.5, 2), np.arange(4.0)), (Tally(2.5, 3), np.arange(1.0)))
def small_dataclasses(tally, x):
    tally.count += 1
    tally.total += x[2].item()
    print([Label("sum")], f"{tally.total}")
    return Tally(tally.total, 0), tally


@golden(("Straße 12 and, 7.5 more " * 20, b"ab c" * 80), ("up Down 3 1.5 down " * 30, b"\xff z" * 90))
def words_and_bytes(text, data):
    counts = {}
    for word in text.lower().split():
        counts[word] = counts.get(word, 0) + 1
    first = min(counts)
    return (
        counts,
        text[3:9].upper() + str(len(text)) + f"{len(text) / 7:.2f}",
        text.find("own"),
        text.title()[:20],
        data.replace(b"z", b"yy")[:9],
        sum(int(word) for word in counts if word.isdigit()),
        first == "and",
    )


@golden(("b,2.5,aa,é,b,10" * 20, 4), ("zz,1e3,q,,7.25,zz," * 30, -2))
def more_text(text, position):
    fields = text.split(",")
    return (
        sorted(fields)[::17],
        [float(field) for field in fields if field[:1].isdigit()],
        (text.rfind("b"), text.count(",b"), text[position], text[:3] * position, text[:40:3]),
        text[:30].translate({98: 99}),
        "".join(sorted(fields[1])),
        fields[1].encode().decode("ascii"),
    )


@golden((5, 77, 3), (2**61 + 1, -(2**62), 2**40))
def congruences(a, b, c):
    return (a * b + c * a - b * c) % 251
