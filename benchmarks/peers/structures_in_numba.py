"""The programs of `structure_programs` as Numba accepts them: the same algorithms, arguments and results.

Python's containers cross as arrays where they can, which is several times faster than filling typed lists.
`expression_tree` is missing, since a jitclass has no subclasses.
"""

import heapq
from itertools import chain

import numpy as np
from numba import int64, njit, typed, types
from numba.experimental import jitclass

from structure_programs import graphs, sequences


def as_array(items, dtype=np.int64):
    return np.fromiter(items, dtype, len(items))


def compressed(rows, dtype=np.int64):
    """Where each row starts, and all their items."""
    starts = np.zeros(len(rows) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, rows), np.int64, len(rows)), out=starts[1:])
    return starts, np.fromiter(chain.from_iterable(rows), dtype, starts[-1])


@njit
def _look_up(table, key):
    """The int at `key`, or -1. The sum is a plain int, and what `get` gives is an optional one."""
    return table.get(key, -1) + 0


@njit
def _merge_sort(items):
    if len(items) <= 1:
        return items
    middle = len(items) // 2
    left, right = _merge_sort(items[:middle]), _merge_sort(items[middle:])
    merged = np.empty(len(items))
    i = j = 0
    while i < len(left) and j < len(right):
        if left[i] <= right[j]:
            merged[i + j] = left[i]
            i += 1
        else:
            merged[i + j] = right[j]
            j += 1
    merged[i + j : len(left) + j] = left[i:]
    merged[len(left) + j :] = right[j:]
    return merged


def merge_sort(items):
    return _merge_sort(as_array(items, np.float64)).tolist()


_partition = njit(sequences.partition)


@njit
def _quick_sort(items, low, high):
    if low < high:
        split = _partition(items, low, high)
        _quick_sort(items, low, split - 1)
        _quick_sort(items, split + 1, high)


def quick_sort(items, low, high):
    _quick_sort(array := as_array(items), low, high)
    items[:] = array.tolist()


@njit
def _matrix_product(a, b):
    result = np.zeros((len(a), b.shape[1]))
    for i, row in enumerate(a):
        for j in range(b.shape[1]):
            for k, value in enumerate(row):
                result[i, j] += value * b[k, j]
    return result


def matrix_product(a, b):
    return _matrix_product(np.array(a), np.array(b)).tolist()


@njit
def _bounce_particles(particles, dt, steps):
    for _ in range(steps):
        for p in particles:
            p.vy -= 9.81 * dt
            p.x += p.vx * dt
            p.y += p.vy * dt
            if p.y < 0:
                p.y = -p.y
                p.vy *= -0.9


def bounce_particles(particles, dt, steps):
    fields = [(name, np.float64) for name in ("x", "y", "vx", "vy")]
    _bounce_particles(records := as_array([(p.x, p.y, p.vx, p.vy) for p in particles], fields), dt, steps)
    for p, row in zip(particles, records.tolist(), strict=True):
        p.x, p.y, p.vx, p.vy = row


@njit
def _cache_hits(requests, capacity):
    """Entries are rows, since Numba would never free a cycle of instances. The first two are the head and the tail."""
    keys, values, before, after = [np.zeros(capacity + 2, np.int64) for _ in range(4)]
    after[0], hits = 1, 0
    entries = typed.Dict.empty(int64, int64)
    for key in requests:
        entry, is_linked = _look_up(entries, key), True
        if entry >= 0:
            hits += 1
        else:
            is_linked = len(entries) >= capacity
            if is_linked:
                entry = before[1]
                del entries[keys[entry]]
            else:
                entry = len(entries) + 2
            entries[key], keys[entry], values[entry] = entry, key, key * key
        if is_linked:
            after[before[entry]], before[after[entry]] = after[entry], before[entry]
        before[entry], after[entry] = 0, after[0]
        before[after[0]] = entry
        after[0] = entry
    return hits


def cache_hits(requests, capacity):
    return _cache_hits(as_array(requests), capacity)


@njit
def _breadth_first(starts, others, start):
    distance = np.full(len(starts) - 1, -1)
    distance[start] = 0
    queue, head = [start], 0
    while head < len(queue):
        node = queue[head]
        head += 1
        for other in others[starts[node] : starts[node + 1]]:
            if distance[other] < 0:
                distance[other] = distance[node] + 1
                queue.append(other)
    return distance


def breadth_first(graph, start):
    return _breadth_first(*compressed(graph), start).tolist()


@njit
def _depth_first(nodes, starts, others, start):
    rows = {node: row for row, node in enumerate(nodes)}
    seen, order, stack = set(), [], [start]
    while stack:
        node = stack.pop()
        if node in seen:
            continue
        seen.add(node)
        order.append(node)
        row = rows[node]
        for other in others[starts[row] : starts[row + 1]][::-1]:
            if other not in seen:
                stack.append(other)
    return order


def depth_first(graph, start):
    return _depth_first(as_array(graph), *compressed(graph.values()), start)


@njit
def _dijkstra(starts, roads, source):
    distance = np.full(len(starts) - 1, np.inf)
    distance[source] = 0.0
    heap = [(0.0, source)]
    while heap:
        d, node = heapq.heappop(heap)
        if d > distance[node]:
            continue
        for road in roads[starts[node] : starts[node + 1]]:
            candidate = d + road.weight
            if candidate < distance[road.other]:
                distance[road.other] = candidate
                heapq.heappush(heap, (candidate, road.other))
    return distance


def dijkstra(graph, source):
    return _dijkstra(*compressed(graph, [("other", np.int64), ("weight", np.float64)]), source).tolist()


@njit
def _find(parent, x):
    if parent[x] != x:
        parent[x] = _find(parent, parent[x])
    return parent[x]


@jitclass([("parent", int64[::1]), ("size", int64[::1])])
class _DisjointSets:
    def __init__(self, n):
        self.parent = np.arange(n)
        self.size = np.ones(n, np.int64)

    def find(self, x):
        return _find(self.parent, x)

    union = graphs.DisjointSets.union


@njit
def _union_find(n, edges):
    sets = _DisjointSets(n)
    components = n
    for k in range(0, len(edges), 2):
        if sets.union(edges[k], edges[k + 1]):
            components -= 1
    return components, sets.size.max()


def union_find(n, edges):
    return _union_find(n, np.fromiter(chain.from_iterable(edges), np.int64, 2 * len(edges)))


@njit
def _insert(nodes, node, key):
    """A node is a row of a key and two links, as Numba cannot assign through a jitclass's link. Row 0 counts them."""
    if node == 0:
        nodes[0, 0] += 1
        nodes[nodes[0, 0], 0] = key
        return nodes[0, 0]
    if key < nodes[node, 0]:
        nodes[node, 1] = _insert(nodes, nodes[node, 1], key)
    elif key > nodes[node, 0]:
        nodes[node, 2] = _insert(nodes, nodes[node, 2], key)
    return node


@njit
def _in_order(nodes, node, keys):
    if node != 0:
        _in_order(nodes, nodes[node, 1], keys)
        keys.append(nodes[node, 0])
        _in_order(nodes, nodes[node, 2], keys)


@njit
def _search_tree(keys):
    nodes, root = np.zeros((len(keys) + 1, 3), np.int64), int64(0)
    for key in keys:
        root = _insert(nodes, root, key)
    ordered = [0 for _ in range(0)]
    _in_order(nodes, root, ordered)
    return ordered


def search_tree(keys):
    return _search_tree(as_array(keys))


def _code_points(strings):
    """Each string is followed by a zero."""
    return np.frombuffer(("\0".join(strings) + "\0").encode("utf-32-le"), np.uint32)


@njit
def _trie(letters, prefix_letters):
    """Nodes are numbers, since a jitclass cannot hold a dict of its own instances."""
    children, count, node = typed.Dict.empty(int64, int64), [0], 0
    for letter in letters:
        if letter == 0:
            node = 0
            continue
        edge = node << 21 | letter
        node = _look_up(children, edge)
        if node < 0:
            node = children[edge] = len(count)
            count.append(0)
        count[node] += 1
    counts = []
    for letter in prefix_letters:
        if letter == 0:
            counts.append(0 if node < 0 else count[node])
            node = 0
        elif node >= 0:
            node = _look_up(children, node << 21 | letter)
    return counts


def trie(words, prefixes):
    return _trie(_code_points(words), _code_points(prefixes))


@njit
def _place(row, n, columns, rising, falling):
    if row == n:
        return 1
    count = 0
    for column in range(n):
        if column in columns or row + column in rising or row - column in falling:
            continue
        columns.add(column)
        rising.add(row + column)
        falling.add(row - column)
        count += _place(row + 1, n, columns, rising, falling)
        columns.remove(column)
        rising.remove(row + column)
        falling.remove(row - column)
    return count


@njit
def queens(n):
    return _place(0, n, set(range(0)), set(range(0)), set(range(0)))


@njit
def _best(i, room, weights, values, known):
    if (i, room) in known:
        return known[i, room]
    if i == len(weights):
        return 0
    found = _best(i + 1, room, weights, values, known)
    if weights[i] <= room:
        found = max(found, values[i] + _best(i + 1, room - weights[i], weights, values, known))
    known[i, room] = found
    return found


@njit
def _memoised_knapsack(weights, values, capacity):
    return _best(int64(0), capacity, weights, values, {(len(weights), 0): 0})


def memoised_knapsack(weights, values, capacity):
    return _memoised_knapsack(as_array(weights), as_array(values), capacity)


@njit(int64(int64, types.DictType(int64, int64)))
def _chain_length(n, lengths):
    if n not in lengths:
        lengths[n] = 1 + _chain_length(n // 2 if n % 2 == 0 else 3 * n + 1, lengths)
    return lengths[n]


@njit
def longest_collatz(limit):
    lengths, best, longest = typed.Dict.empty(int64, int64), 1, 0
    lengths[1] = 1
    for n in range(1, limit):
        length = _chain_length(n, lengths)
        if length > longest:
            best, longest = n, length
    return best


@njit
def fnv_hash(data):
    h = np.uint64(0xCBF29CE484222325)
    for byte in data:
        h = (h ^ np.uint64(byte)) * np.uint64(0x100000001B3)
    return h


@njit
def _word_counts(text):
    counts = typed.Dict.empty(types.unicode_type, int64)
    for word in text.lower().split():
        word = word.strip(",.")
        counts[word] = counts.get(word, 0) + 1
    return list(counts.items())


def word_counts(text):
    return dict(_word_counts(text))


@njit
def _edit_distance(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    table[:, 0] = np.arange(len(a) + 1)
    table[0] = np.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost)
    return table[-1, -1]


def edit_distance(a, b):
    return _edit_distance(_code_points([a])[:-1], _code_points([b])[:-1])


@njit
def _anagrams(joined):
    places, groups = typed.Dict.empty(types.unicode_type, int64), [[""] for _ in range(0)]
    for word in joined.split("\0"):
        key = "".join(sorted([letter for letter in word]))  # noqa: C416  Numba sorts only lists.
        place = _look_up(places, key)
        if place < 0:
            places[key] = len(groups)
            groups.append([word])
        else:
            groups[place].append(word)
    return len(groups), groups[np.array([len(group) for group in groups]).argmax()]


def anagrams(words):
    return _anagrams("\0".join(words))


@njit
def run_lengths(text):
    """It joins a list, since Numba's `+=` copies the string."""
    parts, i = [], 0
    while i < len(text):
        j = i
        while j < len(text) and text[j] == text[i]:
            j += 1
        parts.append(str(j - i) + text[i])
        i = j
    return "".join(parts)
