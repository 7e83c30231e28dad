"""Sorts, and other work on lists."""

from dataclasses import dataclass

from structure_programs.catalogue import floats, integers, program


@program(lambda rng, n: (floats(rng, n),), 3000)
def merge_sort(items):
    if len(items) <= 1:
        return items
    middle = len(items) // 2
    left, right = merge_sort(items[:middle]), merge_sort(items[middle:])
    merged = []
    i = j = 0
    while i < len(left) and j < len(right):
        if left[i] <= right[j]:
            merged.append(left[i])
            i += 1
        else:
            merged.append(right[j])
            j += 1
    merged.extend(left[i:])
    merged.extend(right[j:])
    return merged


def partition(items, low, high):
    pivot = items[high]
    i = low
    for j in range(low, high):
        if items[j] < pivot:
            items[i], items[j] = items[j], items[i]
            i += 1
    items[i], items[high] = items[high], items[i]
    return i


@program(lambda rng, n: (integers(rng, n, 10**6), 0, n - 1), 3000)
def quick_sort(items, low, high):
    if low < high:
        split = partition(items, low, high)
        quick_sort(items, low, split - 1)
        quick_sort(items, split + 1, high)


def matrices(rng, n):
    return tuple([floats(rng, 30) for _ in range(rows)] for rows in (n, 30))


@program(matrices, 40)
def matrix_product(a, b):
    result = [[0.0] * len(b[0]) for _ in a]
    for i, row in enumerate(a):
        for j in range(len(b[0])):
            for k, value in enumerate(row):
                result[i][j] += value * b[k][j]
    return result


@dataclass
class Particle:
    x: float
    y: float
    vx: float
    vy: float

    def move(self, dt):
        self.vy -= 9.81 * dt
        self.x += self.vx * dt
        self.y += self.vy * dt
        if self.y < 0:
            self.y = -self.y
            self.vy *= -0.9


@program(lambda rng, n: ([Particle(*floats(rng, 4)) for _ in range(n)], 0.05, 10), 2000)
def bounce_particles(particles, dt, steps):
    for _ in range(steps):
        for particle in particles:
            particle.move(dt)


class Entry:
    def __init__(self, key, value):
        self.key = key
        self.value = value
        self.before = None
        self.after = None


class RecentCache:
    def __init__(self, capacity):
        self.capacity = capacity
        self.entries = {}
        self.head = Entry(0, 0)
        self.tail = Entry(0, 0)
        self.head.after = self.tail
        self.tail.before = self.head

    def unlink(self, entry):
        entry.before.after = entry.after
        entry.after.before = entry.before

    def push(self, entry):
        entry.before = self.head
        entry.after = self.head.after
        self.head.after.before = entry
        self.head.after = entry

    def get(self, key):
        if key not in self.entries:
            return None
        entry = self.entries[key]
        self.unlink(entry)
        self.push(entry)
        return entry.value

    def put(self, key, value):
        if len(self.entries) >= self.capacity:
            oldest = self.tail.before
            self.unlink(oldest)
            del self.entries[oldest.key]
        self.entries[key] = Entry(key, value)
        self.push(self.entries[key])


@program(lambda rng, n: (integers(rng, n, n // 10 + 2), n // 20 + 1), 10_000)
def cache_hits(requests, capacity):
    cache = RecentCache(capacity)
    hits = 0
    for key in requests:
        if cache.get(key) is None:
            cache.put(key, key * key)
        else:
            hits += 1
    return hits
