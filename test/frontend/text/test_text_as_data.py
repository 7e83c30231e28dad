"""Which strings are data and which are specialised on, and strings in loops, containers and recursions."""

import collections
import math

import numpy as np
import pytest

import oarlock
from oracle import check

WORDS = "the quick brown Fox jumps över the lazy dog".split()
TEXTS = [(" ".join(WORDS[k:] * k),) for k in range(1, 9)] + [("",)]


def whole(function, *calls):
    return check(function, *calls, compiled=oarlock.jit.to_static(function, full_graph=True))


def counted(text):
    counts = {}
    for word in text.lower().split():
        counts[word] = counts.get(word, 0) + 1
    counts["the"] = counts.get("the", 0) + 100  # A constant finds the entry of a run-time key.
    return counts, collections.Counter(text).most_common(2)


def run_lengths(text):
    coded, start = "", 0
    for end in range(1, len(text) + 1):
        if end == len(text) or text[end] != text[start]:
            coded, start = coded + f"{end - start}{text[start]}", end
    return coded


def longest(text):
    best = None
    for word in text.split():
        if best is None or len(word) > len(best):
            best = word if word != "jumps" else "leaps"
    return best


VALUES = {"a": 1, "e": 5, "o": 10, "ö": 50}


def scored(text):
    total = 0
    for word in text.split():
        match word:
            case "the" | "dog":
                total += {"the": 1, "dog": 2, "cat": 3}[word]
            case _:
                total += sum(VALUES.get(letter, 0) for letter in word)
    return total


def orders(text):
    def permuted(rest):
        return [rest[k] + x for k in range(len(rest)) for x in permuted(rest[:k] + rest[k + 1 :])] or [""]

    return permuted(text[:4])


@pytest.mark.parametrize("function", [counted, run_lengths, longest, scored, orders])
def test_text_that_is_read_needs_no_program_for_each_value(function):
    assert len(whole(function, *TEXTS[::-1]).signatures) <= 3


class Page:
    def __init__(self):
        self.text = ""


def test_an_attribute_grows_and_is_written_back():
    def typed(page, text):
        for word in text.split():
            page.text += word[0]
        return 1 // len(text)

    page, expected, compiled = Page(), Page(), oarlock.jit.to_static(typed, full_graph=True)
    for (text,) in TEXTS[:-1] * 2:
        assert (compiled(page, text), page.text) == (typed(expected, text), expected.text)
    assert len(compiled.signatures) <= 3


def test_a_mode_is_specialised_on_while_it_has_few_values():
    def scaled(x, mode):
        return x * 2 if mode == "fast" else x

    compiled = whole(scaled, *((1.0, mode) for mode in ("fast", "slow", "safe")))
    assert len(compiled.signatures) == 3
    assert not compiled._hints.heap.is_on
    check(scaled, *((1.0, f"mode{k}") for k in range(30)), (1.0, "fast"), compiled=compiled)
    assert len(compiled.signatures) <= 9


def test_text_that_must_be_known_is_specialised_on():
    def reduced(x, pattern, name):
        return getattr(np, name)(np.einsum(pattern, x, x))

    calls = [(np.arange(3.0), *x) for x in (("i,i", "sum"), ("i,j", "max"), ("i,i->i", "sum"))]
    assert not whole(reduced, *calls)._hints.heap.is_on
    whole(
        lambda x, name: getattr(np, name.strip())(x),
        (np.arange(3.0), " sum" + " " * 70),
        (np.ones(2), "max "),
    )


def test_a_function_of_numbers_does_not_read_a_numeral():
    with pytest.raises(TypeError, match="real number"):
        oarlock.jit.to_static(lambda text: math.sqrt(text[:1]), full_graph=True)("4" * 70)


def test_earlier_strings_stay_as_they_were_through_collections():
    def stages(count):
        kept, front, back = [], "", ""
        for k in range(count):
            front, back = str(k % 10) + front[-300:], back[-300:] + str(k % 7)
            if k % 5000 == 0:
                kept.append((front, back, back + "!"))
        return kept

    whole(stages, (100_000,))


def reordered(text):
    def joined_by_another(word, sorted):
        return "".join(sorted(word))

    return [
        ("".join(sorted(word)), "-".join(sorted(word)), "".join(reversed(word)), "".join(word), list(word))
        for word in (*text.partition(" "), "Ωmega" * len(text))
    ], joined_by_another(text, str.split)


def test_joining_reordered_characters():
    whole(reordered, *TEXTS)
