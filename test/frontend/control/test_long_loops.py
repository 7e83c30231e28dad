"""Loops over text and tables of constants stay loops when they are long."""

import collections

import numpy as np
import pytest

from oracle import check
from programs import agrees

TEXT = "It was the best of times, it was the worst of times. "
WAVE = np.sin(np.arange(120.0))


@agrees(("ACGT" * 50, "GATTACA" * 30))
def test_longest_common_subsequence(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), int)
    for i, letter in enumerate(a):
        for j in range(len(b)):
            table[i + 1, j + 1] = table[i, j] + 1 if letter == b[j] else max(table[i, j + 1], table[i + 1, j])
    return table[-1, -1]


@agrees(TEXT * 100)
def test_text_past_the_limit_of_unrolling(text):
    place = {letter: k for k, letter in enumerate(sorted(set(text.lower())))}
    counts = np.zeros(len(place), int)
    for letter in text:
        if letter.isalpha():
            counts[place[letter.lower()]] += 1
    return counts


@agrees(500)
def test_dict_keyed_by_a_counter(n):
    latest, i = {}, 0
    while True:
        latest[i % 100] = i
        i += 1
        if i > n:
            return latest


@agrees(WAVE)
def test_a_loop_that_must_be_unrolled_after_all(x):
    found = {}
    for i in range(70):
        found[i] = x[i] * 2 + x[i + 1] * 3 + x[i + 2]
        found[f"k{i}"] = i
    return len(found), found[69]


NEIGHBOURS = [[(node * 3 + 1) % 200, (node * 7 + 2) % 200][: 1 + node % 2] for node in range(200)]


@pytest.mark.parametrize("graph", [NEIGHBOURS, dict(enumerate(NEIGHBOURS))], ids=["list", "dict"])
def test_search_of_a_graph_that_is_passed_in(graph):
    def distances(graph, start):
        steps, queue = np.full(201, -1), collections.deque([start])
        while queue:
            node = queue.popleft()
            for other in graph[node]:
                if steps[other] < 0:
                    steps[other] = steps[node] + 1
                    queue.append(other)
        return steps

    check(distances, (graph, 0), (graph, 200))


@agrees(([(k % 50, k * 7 % 50, k % 9 or 0.5) for k in range(400)],))
def test_loop_over_many_tuples(edges):
    distance = np.arange(50.0) * 9
    for _ in range(3):
        for tail, head, weight in edges:
            distance[head] = min(distance[head], distance[tail] + weight)
    return distance


@agrees(np.array([0, 2]), np.array([4, -1]), np.array([1, 3]))
def test_rows_of_different_lengths(at):
    rows = ["ab.", "cde", "f", "", "ghij"]
    return rows[at[0]][at[1]], len(rows[at[0]]), rows[at[0]] < rows[at[1]]
