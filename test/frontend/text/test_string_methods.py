"""The operators and methods of run-time strings, against CPython on random text."""

import random
import sys

import numpy as np
import pytest

import oarlock

ALPHABETS = (
    "ab",
    "aAbZ z,1\t",
    "ab \n\r\x1c\x85\u2028\xa0\u3000",
    "aIıİΣσςßŉǅǆΐﬁÿµ' ",  # noqa: RUF001
    "1٣²½Ⅷ_aé中\x00\x7f",
    "a\U0001f600\U00010400\U00010428\ud800\udc00\u6100",
)
SIZES = (0, 0, 1, 1, 2, 3, 5, 8, 9, 17, 32, 64, 150)


def outcome(function, args):
    try:
        return repr(function(*args))
    except oarlock.CompileError:
        raise
    except Exception as error:
        return type(error), str(error)


def agree(function, calls, most_programs=3):
    compiled = oarlock.jit.to_static(function, full_graph=True)
    for args in calls:
        assert outcome(compiled, args) == outcome(function, args), args
    assert len(compiled.signatures) <= most_programs


def random_calls(kind, count=600):
    """Two texts, of which the second is often part of the first, and two small ints. The first call's are long."""
    rng = random.Random(0)

    def of_kind(text):
        return text if kind is str else text.encode("latin-1", "replace")

    yield of_kind("a" * 70), of_kind("b" * 70), 1, 2
    for _ in range(count):
        alphabet = rng.choice(ALPHABETS)
        a, b = ("".join(rng.choices(alphabet, k=rng.choice(sizes))) for sizes in (SIZES, SIZES[:6]))
        b = rng.choice([b, b, a, a[(start := rng.randint(0, len(a))) : start + rng.choice(SIZES)]])
        yield of_kind(a), of_kind(b), rng.randint(-11, 11), rng.choice([rng.randint(-11, 11), 200, -200])


def slicing(a, b, i, j):
    return (
        a[i:j],
        a[i:],
        a[:j],
        a[::-1],
        a[i::2],
        a[i:j:-3],
        a[j :: i or 1],
        a[: 2**70],
        len(a),
        bool(b),
        a[i],
    )


def comparing(a, b, i, j):
    firsts = [(x == y, x < y, x != b) for x, y in zip(a[:4], b, strict=False)]
    return a == b, a != b, a < b, a <= b, a > b, a >= b, a == "ab", "a" != b, a == 1, firsts, hash(a)


def building(a, b, i, j):
    grown = front = a
    for k in range(abs(i)):
        earlier, grown, front = grown, grown + b, b[:k] + front
        other = earlier + a[:1]
    return a + b, a * i, i * b, grown, front, b + front, a, b.join([a, b, a[1:]]), other if i else None


def searching(a, b, i, j):
    found = a.find(b), a.rfind(b), a.count(b), b in a, a.find(b, i), a.rfind(b, i, j), a.count(b, i, j)
    ends = (
        a.startswith(b),
        a.endswith(b, i, j),
        a.startswith((b, a[1:]), i),
        a.removeprefix(b),
        a.removesuffix(b),
    )
    return found, ends, a.replace(b, a[:2]), a.replace(b, a[-1:], i)


def locating(a, b, i, j):
    return a.index(b), a.rindex(b, i)


def splitting(a, b, i, j):
    stripped = a.strip(), a.lstrip(b), a.rstrip(b)
    fields = a.split("a" if isinstance(a, str) else b"a")
    return stripped, fields, a.split(), a.rsplit(None, i), a.splitlines(), a.splitlines(True)


def cutting(a, b, i, j):
    return a.split(b, maxsplit=i), a.rsplit(b, j), a.partition(b), a.rpartition(b)


def ordering(a, b, i, j):
    pieces = [a[k : k + 9] for k in range(len(a))] + [b, b + b[:1]]
    return (
        sorted(a),
        sorted(b, reverse=i > 0),
        sorted(pieces),
        sorted(pieces, key=lambda x: x[2:], reverse=True),
    )


def padding(a, b, i, j):
    fill = (b + a).ljust(1)[:1]
    return a.ljust(i), a.rjust(j, fill), a.center(i), a.center(j, fill), a.zfill(i), a.expandtabs(i)


def classes_of(a):
    return (
        a.isalpha(),
        a.isalnum(),
        a.isdigit(),
        a.isspace(),
        a.islower(),
        a.isupper(),
        a.isascii(),
        a.istitle(),
    )


def casing(a, b, i, j):
    return a.lower(), a.upper(), a.title(), a.capitalize(), a.swapcase(), classes_of(a), classes_of(b)


@pytest.mark.parametrize("kind", [str, bytes])
@pytest.mark.parametrize(
    "function",
    [slicing, comparing, building, searching, locating, splitting, cutting, ordering, padding, casing],
)
def test_methods_agree_with_cpython(function, kind):
    agree(function, random_calls(kind))


def test_single_characters_agree_with_cpython():
    def described(a, b, i, j):
        return [
            (classes_of(c), c.upper(), c.casefold(), ord(c), c in "a, 1", "aZb".find(c), c in b)
            for c in a[:9]
        ]

    agree(described, random_calls(str, 200))


def test_every_code_point_has_cpythons_case_and_classes():
    def cases(low, high):
        return "".join(chr(code).lower() + chr(code).upper() for code in range(low, high))

    def classes(low, high):
        found = np.zeros((high - low, 10), bool)
        for code in range(low, high):
            c = chr(code)
            tests = (
                c.isalpha(),
                c.isdecimal(),
                c.isdigit(),
                c.isnumeric(),
                c.isspace(),
                c.islower(),
                c.isupper(),
            )
            found[code - low] = (*tests, c.isprintable(), not c.split(), len((c + "a").splitlines()) > 1)
        return found

    assert oarlock.jit.to_static(cases, full_graph=True)(0, 0x20000) == cases(0, 0x20000)
    assert (oarlock.jit.to_static(classes, full_graph=True)(0, 0x20000) == classes(0, 0x20000)).all()
    agree(
        lambda code: chr(code), [(x,) for x in (0, 255, 256, sys.maxunicode, sys.maxunicode + 1, -1, 2**40)]
    )


def test_a_search_that_nearly_matches_everywhere():
    def found(text, sought):
        return text.find(sought), text.count(sought)

    half = "a" * 20_000
    wide = "\u6100" * 40_001  # Its bytes match those of `half` from inside a character.
    agree(found, [(half * 20 + end, half + "b" + half) for end in ("", "b" + half, wide + "b" + half)])


NUMERALS = (
    "0 -0 +7 007 1_000 1__0 - . .5 5. 1e3 1E-3 1e 1e400 1e-400 4.9e-324 nan -inf 0x1f ١٢ 1.5.2 --1 1e+22 1e23"
)


def numerals():
    rng = random.Random(1)
    yield from (
        " " * 70 + "1",
        "",
        " 12\n",
        "\t3",
        "1 2",
        "1\0",
        *NUMERALS.split(),
        str(2**63 - 1),
        str(-(2**63)),
    )
    for _ in range(500):
        yield str(rng.randint(-(10 ** rng.randint(0, 18)), 10**6))
        yield format(rng.uniform(-1, 1) * 10 ** rng.randint(-25, 25), rng.choice(["", ".3f", ".15e", ".20g"]))


def test_numerals_are_read_as_cpython_reads_them():
    def read(text):
        try:
            whole = int(text) if len(text.strip()) < 19 else None
        except ValueError as error:
            whole = str(error)
        return whole, float(text)

    agree(read, [(x,) for x in numerals()])
    texts = (
        "0" * 70,
        "0b11",
        "0o7",
        "zZ",
        "-101",
        "+Ff",
        "1_0",
        "@",
        "`",
        "{",
        "é",
        "",
        "1" * 12,
        "-" + "1" * 11,
    )
    agree(
        lambda text, base: int(text, base),
        [(x, base) for x in texts for base in (2, 0, 1, 8, 12, 16, 36, 37)],
    )
    agree(
        lambda text: int(text.strip(), 16),
        [(x,) for x in (" " * 70 + "ff", "0x1F", "g", "-7fffffffffffffff")],
    )


def test_an_int_too_long_for_a_word_is_an_error():
    with pytest.raises(OverflowError, match="64 bits"):
        oarlock.jit.to_static(lambda text: int(text), full_graph=True)("9" * 70)


def test_formats_agree_with_cpython():
    def formats(text, n, x):
        plain = f"{n}|{n:05d}|{n:*<7x}|{n:b}|{x}|{x!r:>9}|{x:08.2f}|{x:.3e}|{x:g}|{n:.1f}|{text:>4}|{text:3}"
        percent = "%d %5s %-6.2f %03d %x %s" % (n, text, x, n, n, x), "%d%% %r" % (n, text)  # noqa: UP031
        others = (
            f"{n:+,}|{x:^12.1%}|{text!a:.3}|{text!r}|{n > 0}|{x:{len(text) % 9}.2f}",
            "{}-{:3}".format(text, n),  # noqa: UP032
        )
        return (
            len(text),
            plain,
            percent,
            others,
            bin(n),
            oct(n),
            hex(n),
            str(np.int32(n % 99)),
            str(np.float64(x)),
        )

    rng = random.Random(2)
    ints = [0, -1, 2**63 - 1, -(2**63), *(rng.randint(-(10**k), 10**k) for k in range(18))]
    floats = [0.0, -0.0, 1e16, 1e-5, 2.5, 1e300, float("nan"), -float("inf"), 0.1 + 0.2, -123.456]
    texts = [call[1] for call in random_calls(str, 200)]
    agree(formats, [(text, rng.choice(ints), rng.choice(floats)) for text in texts])


def test_codecs_agree_with_cpython():
    def encoded(a, b, i, j):
        try:
            narrow = a.encode("latin-1")
        except UnicodeError as error:
            narrow = str(error)
        return (
            narrow,
            a.encode("ascii", "replace"),
            a.encode().decode(),
            bytes(b, "utf-16"),
            str(b.encode(), "utf8"),
        )

    def decoded(a, b, i, j):
        return (
            a.decode("latin-1"),
            a.hex(),
            bytes(x ^ 1 for x in a),
            bytes(abs(i)),
            97 in a,
            a.decode(),
            bytes([j]),
        )

    agree(encoded, random_calls(str, 200))
    agree(decoded, random_calls(bytes, 200))


def test_translation_agrees_with_cpython():
    mixed = {ord("a"): "xy", ord("b"): None, ord("ß"): 0x1F600}

    def translated(a, b, i, j):
        return a.translate(str.maketrans("abÿ", "b中a")), b.translate(mixed)

    agree(translated, random_calls(str, 100))


def test_ints_and_arrays_of_bytes():
    def converted(a, b, i, j):
        numbers = int.from_bytes(a[:7], "little"), int.from_bytes(b[:8], signed=True), int.from_bytes(b"ab")
        array = np.frombuffer(a, np.uint8)
        return (
            numbers,
            int(array.sum()),
            bytes.fromhex(a.hex()),
            (i * j).to_bytes(len(b), "big", signed=i > 0),
        )

    agree(converted, random_calls(bytes, 200))


def test_a_bytearray_agrees_with_cpython():
    def edited(a, b, i, j):
        made = bytearray(a)
        before = bytes(made)
        made[i:j] = b
        made[::2] = bytearray(len(made[::2]))
        made += b
        made.extend(x >> 1 for x in b)
        made.append(j & 255)
        made[-1] ^= 1
        del made[0]
        read = made.count(0), made.find(b), made == a, b + made, sum(made), f"{made[:3]}"
        return before, read, made.upper(), made * 2, made[i], made.pop(), [made, made]

    agree(edited, random_calls(bytes, 200))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda s: s.strip().find(3),
        lambda s: s.strip() < 3,
        lambda s: s[1.5],
        lambda s: s[:: len(s) - 70],
        lambda s: ord(s[:2]),
        lambda s: s.strip().split(b","),
        lambda s: "-".join([s[:1], len(s)]),
        lambda s: s.center(80, s[:2]),
        lambda s: f"{s[1:]:d}",
    ],
)
def test_misuse_raises_cpythons_error(misuse):
    agree(misuse, [("a" * 70,)])
