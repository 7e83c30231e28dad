import bisect
import collections
import heapq

import numpy as np

from oracle import check
from programs import EMPTY, LABELS, MIXED, RISING, agrees


@agrees((RISING, 3), (RISING, 0))
def test_grown_lists_become_arrays(x, n):
    rows, pieces = [x], []
    for i in range(n):
        rows.append(rows[-1] * 2)
        pieces += [x[:i]]
    print(np.array([row[0] for row in rows]))
    return np.stack(rows), np.concatenate(pieces)


@agrees(MIXED, RISING)
def test_list_methods_at_run_time(x):
    items = [float(value) for value in x if value != 3]
    items.insert(1, 9.0)
    items.remove(2.0)
    items[1:3] = [7.0]
    items.reverse()
    first, *rest = items
    del items[0]
    items.sort(reverse=True)
    return items, first, rest[::-1], items.index(7.0, -9), items.count(0.5), items.pop(0), items == rest


@agrees(RISING)
def test_an_appended_array_is_not_copied(x):
    states = []
    for _ in range(len(x)):
        x += 1
        states.append(x)
    states[0][0] = 0
    return states


@agrees(MIXED)
def test_records_in_a_list(x):
    log = []
    for step, value in enumerate(x):
        if value > 0:
            log.append({"step": step, "loss": value, "note": "big" if value > 1 else None})
    return log, min(log, key=lambda entry: entry["loss"])["step"]


@agrees(MIXED, EMPTY)
def test_unzip(x):
    pairs = [(i, value) for i, value in enumerate(x) if value > 0]
    positions, values = zip(*pairs)  # noqa: B905
    return np.array(positions), sum(values)


@agrees((LABELS, LABELS[::-1].copy()), (LABELS[:2], LABELS[:0]))
def test_table_of_lists(a, b):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a)):
        for j in range(len(b)):
            table[i + 1][j + 1] = table[i][j] + 1 if a[i] == b[j] else max(table[i][j + 1], table[i + 1][j])
    return table[-1][-1], table


@agrees(MIXED, RISING)
def test_ragged_runs(x):
    runs, current = [], []
    for value in x:
        if value > 0:
            if not current:
                runs.append(current)
            current.append(value)
        else:
            current = []
    return runs, [len(run) for run in runs]


@agrees((LABELS, 8), (LABELS, 20))
def test_buckets(labels, n):
    buckets = [[] for _ in range(n)]
    for i, label in enumerate(labels):
        buckets[label].append(i)
    return buckets


@agrees(({"w": RISING, "b": 1.0}, 1.0), ({"w": RISING, "b": 1.0}, -1.0))
def test_dict_argument_keeps_the_order_of_its_keys(state, x):
    state["w"] = state.pop("w") * 2
    if x > 0:
        state["extra"] = x
    state.setdefault("n", 0)
    state["n"] += 1
    return list(state), {**state, "b": 0}, state == {"b": 1.0}


@agrees({"a": 1})
def test_dict_views_are_live(d):
    keys, values = d.keys(), d.values()
    d["b"] = 5
    print(keys, d.items())
    return list(keys), sum(values), len(keys), "b" in keys


@agrees({"a": 1, "b": 2})
def test_dict_changed_during_iteration(d):
    for key, value in d.items():
        d["b"] += value
        print(key, value)
    for key in d:
        d[key + "x"] = 0


@agrees(lambda: (collections.OrderedDict(w=RISING, b=MIXED), collections.defaultdict(list)))
def test_ordered_and_default_dicts(weights, log):
    for name, w in weights.items():
        weights[name] = w * 2
        log[name].append(w.sum())
    weights.move_to_end("w")
    totals = collections.defaultdict(float)
    totals["w"] += weights["w"][0]
    print(weights, totals)
    return collections.OrderedDict(weights), totals, isinstance(weights, dict)


@agrees(LABELS, LABELS * 0)
def test_dict_with_run_time_keys(labels):
    counts, where = {}, collections.defaultdict(list)
    for i, label in enumerate(labels):
        counts[int(label)] = counts.get(int(label), 0) + 1
        where[label % 2, label > 1].append(i)
    counts.pop(0, None)
    print(counts, 7 in counts, len(where))
    return counts, where, collections.Counter(labels).most_common(2), max(counts, key=counts.get)


@agrees(6, 200)
def test_sets(n):
    seen = set()
    while n not in seen:
        seen.add(n)
        n = (n * n + 1) % 101
    seen.discard(5)
    return sorted(seen), n in {1, 2, 26}, max(seen), sorted({1, 2} ^ {2, 3} - {4})


@agrees(MIXED)
def test_deque(x):
    window, means = collections.deque(maxlen=3), []
    for value in x:
        window.append(value)
        means.append(sum(window) / len(window))
    window.appendleft(window.pop())
    print(window)
    return means, window.popleft(), window[0], window


@agrees(MIXED)
def test_heap_and_bisect(x):
    heap, ordered = [], []
    for i, value in enumerate(x):
        heapq.heappush(heap, (value, i))
        bisect.insort(ordered, value)
    return heapq.heappop(heap), heap, ordered, bisect.bisect_left(ordered, 0.5)


@agrees(lambda: (shared := [1.0], shared), lambda: ([1.0], [1.0]))
def test_two_arguments_may_be_one_list(a, b):
    a.append(2.0)
    return len(b), a is b


@agrees(((1, 2.5), [RISING, None], 1), ((1, 2.5), [RISING, None], 2))
def test_nested_arguments_and_run_time_indices(pair, items, i):
    (_, b), [x, nothing] = pair, items
    return {"picked": pair[i], "rest": (x * b, [nothing], pair[::-1] + (i,))}  # noqa: RUF005


def test_list_of_numbers_compiles_for_any_length():
    def total(values):
        values.append(0.5)
        return sum(value * i for i, value in enumerate(values))

    lists = [[0.5 * k for k in range(n)] for n in (1, 2, 3, 4, 5, 6, 5000)]
    assert len(check(total, *((values,) for values in lists)).signatures) <= 3
    check(total, ([1] * 50,), ([1.0] * 50,), ([1] * 49 + [2.5],), ([2**70] * 0,))


def test_appending_to_a_history_does_not_compile_again():
    def record(history, x):
        history.append((x.sum(), x * 2))

    assert len(check(record, *(([None] * n, RISING) for n in range(8))).signatures) <= 3


@agrees(RISING, MIXED)
def test_dicts_in_a_run_time_list_are_changed(x):
    groups = []
    for value in x:
        if groups and abs(value - groups[-1]["mean"]) < 3:
            groups[-1]["n"] += 1
            groups[-1]["mean"] += (value - groups[-1]["mean"]) / groups[-1]["n"]
        else:
            groups.append({"mean": value, "n": 1})
    return groups


@agrees(MIXED)
def test_string_keys_come_in_an_order_that_depends_on_the_data(x):
    counts = {}
    for value in x:
        counts.setdefault("big" if value > 1 else "negative" if value < 0 else "small", value)
    return counts


@agrees(RISING)
def test_membership_tests_identity_first(x):
    return x in [x, x * 2], [x].index(x), (x, 1) == (x, 1)


@agrees(MIXED)
def test_list_shrinks_while_it_is_reversed(x):
    items = x.tolist()
    for value in reversed(items):
        print(value)
        del items[-2:]


@agrees((MIXED, 0.0), (MIXED, 9.0))
def test_numpy_takes_a_run_time_list_of_arrays(x, floor):
    rows = [x * value for value in x if value > floor]
    return (
        np.sum(rows, axis=0),
        np.diff(rows, axis=0),
        np.delete(x, [i for i in range(len(x)) if x[i] > floor]),
    )


@agrees(RISING)
def test_an_appended_object_goes_on_changing(x):
    position, counts, path, log = [0.0], {"n": 0}, [], [first := {"last": 0.0}]
    for value in x:
        position[0] += value
        counts["n"] += 1
        first["last"] = value
        path.append((position, counts))
        log.append({"last": -1.0})
    return path, log


@agrees((LABELS, False), (LABELS, True))
def test_sorting_keeps_ties_in_order(labels, reverse):
    positions = [i for i in range(len(labels)) if labels[i] < 7]
    by_number = sorted(positions, key=lambda i: labels[i], reverse=reverse)
    return by_number, sorted(positions, key=lambda i: (labels[i] % 2, i > 3), reverse=reverse)


def test_a_tuple_of_any_length_does_not_compile_each_time():
    assert len(check(lambda n: tuple(range(n)), *((n,) for n in range(9))).signatures) <= 5


@agrees(())
def test_sets_change_in_place():
    kept = alias = {1, 2, 3, 4}
    kept -= {1}
    kept &= {2, 3, 9}
    kept ^= {3, 5}
    return alias, kept < {2, 5}, kept > {2}


@agrees(())
def test_counter_arithmetic():
    counts = collections.Counter("abca")
    counts.subtract("cc")
    counts += collections.Counter("d")
    other = collections.Counter("bbe")
    return counts + other, counts - other, counts | other, list(counts.elements())


@agrees(())
def test_joined_dicts_keep_their_class():
    counts = collections.defaultdict(int, {1: 2})
    return {0: 1, 1: 0} | counts, counts | {1: 3}, {0: 1} | collections.Counter("a")


@agrees(LABELS)
def test_deque_takes_a_generator_item_by_item(labels):
    queue = collections.deque([0])
    queue.extend(int(n) for n in labels if n not in queue)
    queue.extendleft([8, 9])
    queue += [4]
    return queue


@agrees(())
def test_a_dict_that_grows_under_its_iterator():
    table = {1: 1}
    for key in iter(table):
        table[2] = key


@agrees(np.random.default_rng(0).integers(0, 60, 900))
def test_keys_come_and_go(keys):
    held, sizes = {}, 0
    for key in keys:
        if key in held:
            del held[key]
        else:
            held[key] = sizes
        if key == 7:
            held.clear()
        sizes += len(held)
    return held, sizes
