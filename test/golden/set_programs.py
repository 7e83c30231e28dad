"""Sets that are taken, captured, changed and returned, and hashes that the running process gives."""

from golden_programs import golden

SPARSE = set(range(0, 4000, 32))
SPARSE -= set(range(640, 960))


@golden(({*range(0, 400, 8)}, ["é", "ab"] * 40))
def sets(numbers, words):
    numbers.discard(numbers.pop() + 16)
    numbers.update(SPARSE & {8 * k for k in range(len(words))})
    return list(numbers), frozenset(numbers), list(set(words)), hash((None, len(words)))
