"""Hashes, generators and number theory, written as they are for CPython."""

import functools
import math
import random

import numpy as np
import pytest

import oarlock
from oracle import check

MASK, MERSENNE = 2**64 - 1, 2**61 - 1
LARGE_PRIME = 2**64 - 59
DATA = np.arange(200, dtype=np.uint8)
WORDS = np.array([0, 1, 2**63 - 1, 2**63, 2**63 + 1025, MASK, 0x9E3779B97F4A7C15], np.uint64)
ZOBRIST = [int(x) for x in np.random.default_rng(0).integers(0, 2**64, 64, np.uint64)]

whole = functools.partial(oarlock.jit.to_static, full_graph=True)


def fnv(data):
    h = 0xCBF29CE484222325
    for byte in data:
        h ^= int(byte)
        h *= 0x100000001B3
        h &= MASK
    return h


def djb2_masked_at_the_end(data):
    h = 5381
    for byte in data:
        h = ((h << 5) + h) + int(byte)
    return h & 0xFFFFFFFF


def rotate(x, places):
    return ((x << places) | (x >> (64 - places))) & MASK


def murmur(words, h):
    for word in words:
        k = int(word) * 0x87C37B91114253D5 % 2**64
        h = (rotate(h ^ rotate(k, 31), 27) * 5 + 0x52DCE729) & MASK
    h = (h ^ h >> 33) * 0xFF51AFD7ED558CCD & MASK
    return h ^ h >> 33


def crc(data):
    rest = MASK
    for byte in data:
        rest ^= int(byte) << 56
        for _ in range(8):
            rest = (rest << 1) ^ 0x42F0E1EBA9EA3693 if rest & 1 << 63 else rest << 1
            rest &= MASK
    return rest


def xorshift_star(x, count):
    out = np.empty(count, np.uint64)
    for i in range(count):
        x ^= x >> 12
        x ^= (x << 25) & MASK
        x ^= x >> 27
        out[i] = (x * 0x2545F4914F6CDD1D) & MASK
    return out, x


def lcg(x, a, c, modulus, count):
    total = 0.0
    for _ in range(count):
        x = (a * x + c) % modulus
        total += x / modulus
    return x, total


def pcg64(seed, count):
    state, drawn = seed, []
    for _ in range(count):
        state = (state * 0x2360ED051FC65DA44385DF649FCCF645 + 0x5851F42D4C957F2D14057B7EF767814F) % 2**128
        mixed, places = (state >> 64 ^ state) & MASK, state >> 122
        drawn.append((mixed >> places | mixed << (-places & 63)) & MASK)
    return drawn, state


def rolling_hashes(data, base, width):
    h, top, seen = 0, pow(base, width, MERSENNE), {}
    for i in range(len(data)):
        h = (h * base + int(data[i]) - (int(data[i - width]) * top if i >= width else 0) % 7) % MERSENNE
        seen[h] = i
    return seen


def is_prime(n):
    if n < 2 or n % 2 == 0:
        return n == 2
    d, twos = n - 1, 0
    while d % 2 == 0:
        d, twos = d // 2, twos + 1
    for witness in (2, 325, 9375, 28178, 450775, 9780504, 1795265022):
        x = pow(witness, d, n)
        if x in (0, 1, n - 1):
            continue
        for _ in range(twos - 1):
            x = x * x % n
            if x == n - 1:
                break
        else:
            return False
    return True


def pollard(n):
    x = y = 2
    d = 1
    while d == 1:
        x = (x * x + 1) % n
        y = ((y * y + 1) % n) ** 2 % n + 1
        d = math.gcd(abs(x - y), n)
    return d


def zobrist(squares):
    key = 0
    for square in squares:
        key ^= ZOBRIST[square]
    return key


def uses(words):
    found, counts = [], {}
    for word in words:
        x = int(word)
        signed = x - 2**64 if x >= 2**63 else x
        print(x, f"{x:016x} {signed:,} {x + 1}", "%d" % x)  # noqa: UP031
        found.append((x / 2**64, float(x), x % 10, x // 3, x.bit_length(), x.bit_count(), signed, bool(word)))
        counts[x | 1] = counts.get(x | 1, 0) + (x == 2.0**63) + (x < 1e19) + math.isqrt(x)
    numbers = [word.item() for word in words]
    return found, counts, sorted(numbers), max(numbers), sum(numbers), np.array(numbers, np.uint64)


def with_numpy(words, x):
    full = np.full(3, x, np.uint64)
    return words ^ x, words == x, np.ones(2, np.float32) * x, full, np.uint64(x), np.float32(x), DATA[x >> 60]


def caught(a, b, modulus):
    try:
        return a * b % modulus
    except ArithmeticError:
        return -1


class SplitMix:
    def __init__(self, state):
        self.state, self.mask = state, MASK

    def next(self):
        self.state += 0x9E3779B97F4A7C15
        self.state &= self.mask
        z = (self.state ^ self.state >> 30) * 0xBF58476D1CE4E5B9 & self.mask
        z = (z ^ z >> 27) * 0x94D049BB133111EB & self.mask
        return z ^ z >> 31


def draws(generator, count):
    return [generator.next() for _ in range(count)]


def step_in_place(generator, a, modulus):
    generator.state *= a
    generator.state %= modulus


def power_by_squaring(base, exponent, modulus):
    result = 1
    while exponent:
        if exponent & 1:
            result *= base
        result, base, exponent = result % modulus, base * base % modulus, exponent >> 1
    return result


def with_given_width(x, bits):
    return (x * 25214903917 + 11) % 2**bits, x * x * x & (1 << bits) - 1


def xoshiro(state, count):
    drawn = []
    for _ in range(count):
        drawn.append(rotate(state[0] + state[3] & MASK, 23))
        shifted = state[1] << 17 & MASK
        state[2] ^= state[0]
        state[3] ^= state[1]
        state[0] ^= state[3]
        state[2] ^= shifted
    return drawn


def keys(words):
    table = {}
    for word in words.tolist():
        table[word << word % 5 * 20 if word % 3 else -word] = word
    found = [key in table for key in (2.0**123, np.uint64(2**63 + 1025), 2**123)]
    return table, found, hex(word), oct(-word), bin(word)


def random_words(seed):
    generator = random.Random(seed)
    return [generator.getrandbits(64) for _ in range(40)], generator.getrandbits(100)


def hash_from(data, start):
    return (
        2**63 + 5 if start == len(data) else (hash_from(data, start + 1) ^ int(data[start])) * MERSENNE & MASK
    )


def advance_all(generators):
    return [[generator.next(), -generator.state] for generator in generators]


def grow_rows(rows):
    for row in rows:
        row[0] *= row[0]
        row[1] -= MASK


PROGRAMS = [
    (power_by_squaring, [(3, 10**18, MERSENNE)]),
    (with_given_width, [(2**40 + 1, 64), (2**40 + 1, 48)]),
    (xoshiro, [([1, 2, 3, 4], 20), ([MASK, 2**63, 3, 4], 20)]),
    (keys, [(WORDS,)]),
    (random_words, [(MASK,)]),
    (hash_from, [(DATA, 0)]),
    (advance_all, [([SplitMix(MASK - k) for k in range(300)],), ([SplitMix(k) for k in range(300)],)]),
    (grow_rows, [([[MASK - k, k] for k in range(300)],)]),
    (fnv, [(DATA,)]),
    (djb2_masked_at_the_end, [(DATA,)]),
    (murmur, [(WORDS, 7), (WORDS, -7), (WORDS, MASK)]),
    (rotate, [(MASK - 5, places) for places in (0, 1, 63, 64, 65, -1)] + [(12345, 60)]),
    (crc, [(DATA,)]),
    (xorshift_star, [(88172645463325252, 50), (MASK, 50)]),
    (lcg, [(1, 6364136223846793005, 1442695040888963407, m, 50) for m in (MERSENNE, 2**48, -97, 0, 2**64)]),
    (lcg, [(1, MASK - 2, 3, LARGE_PRIME, 50)]),
    (pcg64, [(42, 20)]),
    (is_prime, [(n,) for n in (1, 97, MERSENNE, 3825123056546413051, LARGE_PRIME, LARGE_PRIME - 2)]),
    (pollard, [(1000003 * 998244353,), (1000003 * 18446688733643,)]),
    (zobrist, [(np.arange(60) * 7 % 64,)]),
    (uses, [(WORDS,)]),
    (with_numpy, [(WORDS, MASK), (WORDS, 2**63 + 1025)]),
    (caught, [(2**62, 2**61 + 1, 1000003), (1, 1, 0)]),
    (draws, [(SplitMix(state), 9) for state in (0, 1, MASK, 5)]),
    (step_in_place, [(SplitMix(2**60 + k), 2**59 + 7, MERSENNE) for k in range(3)]),
]


@pytest.mark.parametrize(("function", "calls"), PROGRAMS, ids=[x.__name__ for x, _ in PROGRAMS])
def test_a_program_agrees_with_cpython(function, calls):
    check(function, *calls, compiled=whole(function))


def test_an_item_that_outgrows_its_words_raises():
    with pytest.raises(OverflowError, match="192 bits"):
        whole(grow_rows)([[2**100 + k, k] for k in range(300)])


def test_a_loaded_program_takes_and_gives_wide_ints(tmp_path):
    check(murmur, (WORDS, MASK), compiled=(compiled := whole(murmur)))
    oarlock.jit.save(compiled, tmp_path / "murmur")
    loaded = oarlock.jit.load(tmp_path / "murmur")
    assert (
        whole(lambda words: loaded(words, loaded(words, 5)) + 1)(WORDS) == murmur(WORDS, murmur(WORDS, 5)) + 1
    )
    with pytest.raises(OverflowError):
        loaded(WORDS, 2**64)


def test_a_generator_compiles_for_few_of_its_states():
    compiled, ours, theirs = whole(draws), SplitMix(1), SplitMix(1)
    assert [compiled(ours, 3) for _ in range(30)] == [draws(theirs, 3) for _ in range(30)]
    assert len(compiled.signatures) <= 3


def test_a_modulus_of_many_words_is_refused():
    with pytest.raises(oarlock.CompileError, match="must be a power of two"):
        whole(lambda x: x * x % (2**127 - 1))(5)


@pytest.mark.filterwarnings("ignore::oarlock.InterpreterWarning")
def test_a_split_function_leaves_huge_constants_to_the_interpreter():
    def grown(count):
        x = 10**30
        for i in range(count):
            x = x * 3 + i
        return x

    check(grown, (100,), compiled=oarlock.jit.to_static(grown, full_graph=False))
