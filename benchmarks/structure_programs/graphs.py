"""Searches of graphs that are passed in."""

import heapq
import math
from collections import deque

from structure_programs.catalogue import integers, program


def neighbours(rng, n):
    return [integers(rng, rng.randint(2, 8), n) for _ in range(n)]


def roads(rng, n):
    return [[(other, rng.random()) for other in row] for row in neighbours(rng, n)]


@program(lambda rng, n: (neighbours(rng, n), 0), 5000)
def breadth_first(graph, start):
    distance = [-1] * len(graph)
    distance[start] = 0
    queue = deque([start])
    while queue:
        node = queue.popleft()
        for other in graph[node]:
            if distance[other] < 0:
                distance[other] = distance[node] + 1
                queue.append(other)
    return distance


@program(lambda rng, n: (dict(enumerate(neighbours(rng, n))), 0), 5000)
def depth_first(graph, start):
    seen = set()
    order = []
    stack = [start]
    while stack:
        node = stack.pop()
        if node in seen:
            continue
        seen.add(node)
        order.append(node)
        for other in reversed(graph[node]):
            if other not in seen:
                stack.append(other)
    return order


@program(lambda rng, n: (roads(rng, n), 0), 3000)
def dijkstra(graph, source):
    distance = [math.inf] * len(graph)
    distance[source] = 0.0
    heap = [(0.0, source)]
    while heap:
        d, node = heapq.heappop(heap)
        if d > distance[node]:
            continue
        for other, weight in graph[node]:
            candidate = d + weight
            if candidate < distance[other]:
                distance[other] = candidate
                heapq.heappush(heap, (candidate, other))
    return distance


class DisjointSets:
    def __init__(self, n):
        self.parent = list(range(n))
        self.size = [1] * n

    def find(self, x):
        if self.parent[x] != x:
            self.parent[x] = self.find(self.parent[x])
        return self.parent[x]

    def union(self, a, b):
        a, b = self.find(a), self.find(b)
        if a == b:
            return False
        if self.size[a] < self.size[b]:
            a, b = b, a
        self.parent[b] = a
        self.size[a] += self.size[b]
        return True


@program(lambda rng, n: (n, [tuple(integers(rng, 2, n)) for _ in range(2 * n)]), 5000)
def union_find(n, edges):
    sets = DisjointSets(n)
    components = n
    for a, b in edges:
        if sets.union(a, b):
            components -= 1
    return components, max(sets.size)
