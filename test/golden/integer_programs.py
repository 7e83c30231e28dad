"""Python ints of more than 64 signed bits."""

from golden_programs import golden


@golden((2**64 - 1, 2**62 + 5, 2**61 - 1), (2**63, -77, 1000003))
def wide_integers(word, a, modulus):
    mixed = word * 0x9E3779B97F4A7C15 % 2**64
    print(mixed)
    return (
        mixed,
        word * a,
        word * word // modulus,
        mixed * mixed % modulus,
        (a * a + a - modulus * 9) % modulus,
    )
