"""Strings as data."""

from collections import defaultdict

from structure_programs.catalogue import program, words


def prose(rng, n):
    return " ".join(rng.choice([word, word, word, word.title(), f"{word},"]) for word in words(rng, n))


@program(lambda rng, n: (prose(rng, n),), 10_000)
def word_counts(text):
    counts = {}
    for word in text.lower().split():
        word = word.strip(",.")
        counts[word] = counts.get(word, 0) + 1
    return counts


@program(lambda rng, n: (prose(rng, 40)[:100], prose(rng, n)[:n]), 200)
def edit_distance(a, b):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a) + 1):
        table[i][0] = i
    for j in range(len(b) + 1):
        table[0][j] = j
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + cost)
    return table[-1][-1]


@program(lambda rng, n: (words(rng, n),), 5000)
def anagrams(words):
    groups = defaultdict(list)
    for word in words:
        groups["".join(sorted(word))].append(word)
    return len(groups), max(groups.values(), key=len)


@program(lambda rng, n: ("".join(rng.choice("acgt") * rng.randint(1, 6) for _ in range(n)),), 10_000)
def run_lengths(text):
    encoded = ""
    i = 0
    while i < len(text):
        j = i
        while j < len(text) and text[j] == text[i]:
            j += 1
        encoded += str(j - i) + text[i]
        i = j
    return encoded
