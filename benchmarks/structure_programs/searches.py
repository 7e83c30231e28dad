"""Backtracking, memoised recursion and wide integers."""

from functools import cache

from structure_programs.catalogue import integers, program


@program(lambda rng, n: (n,), 7, 9)
def queens(n):
    columns, rising, falling = set(), set(), set()

    def place(row):
        if row == n:
            return 1
        count = 0
        for column in range(n):
            if column in columns or row + column in rising or row - column in falling:
                continue
            columns.add(column)
            rising.add(row + column)
            falling.add(row - column)
            count += place(row + 1)
            columns.remove(column)
            rising.remove(row + column)
            falling.remove(row - column)
        return count

    return place(0)


def goods(rng, capacity):
    return [1 + x for x in integers(rng, 40, capacity // 8 + 1)], integers(rng, 40, 100), capacity


@program(goods, 300)
def memoised_knapsack(weights, values, capacity):
    @cache
    def best(i, room):
        if i == len(weights):
            return 0
        without = best(i + 1, room)
        if weights[i] > room:
            return without
        return max(without, values[i] + best(i + 1, room - weights[i]))

    return best(0, capacity)


def chain_length(n, lengths):
    if n not in lengths:
        lengths[n] = 1 + chain_length(n // 2 if n % 2 == 0 else 3 * n + 1, lengths)
    return lengths[n]


@program(lambda rng, n: (n,), 10_000)
def longest_collatz(limit):
    lengths = {1: 1}
    return max(range(1, limit), key=lambda n: chain_length(n, lengths))


@program(lambda rng, n: (rng.randbytes(n),), 30_000)
def fnv_hash(data):
    h = 0xCBF29CE484222325
    for byte in data:
        h ^= byte
        h = (h * 0x100000001B3) & 0xFFFFFFFFFFFFFFFF
    return h
