"""Every NumPy and SciPy entry of the function table, beside the real one.

Compiling is the cost, so a round gives each sample one dtype and one program, and the samples share the
dtypes out. `--hypothesis-profile=thorough` runs 28 rounds, which try every dtype with open and fixed sizes.
"""

import warnings
import zlib

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import oarlock
from oarlock.frontend.catalogue import numpy_entries
from oracle import check
from samples import all_samples
from samples.sample import operand

SAMPLES = all_samples()
ROUNDS = range(28 if settings.get_current_profile_name() == "thorough" else 1)
DTYPES = [np.dtype(code) for code in "f8 i8 f4 u1 c16 i4 ? f2 u8 i1 c8 u4 i2 u2".split()]
LAYOUTS = {
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "packed": np.copy,
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, -1)[..., ::2],
    "broadcast": lambda x: np.broadcast_to(x[..., :1].copy(), x.shape),
}
SIZES = st.sampled_from([3, 4, 9, 2, 6, 19, 1, 0])


def special_values(dtype):
    if dtype.kind in "iu":
        return [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1]
    return [np.nan, np.inf, -np.inf, -0.0, 0.0, 1.0] if dtype.kind == "f" else [0, 1]


def arguments(sample, dtype, sizes, layout, seed, special):
    random, made = np.random.default_rng(seed), []
    for letter in sample.letters:
        value = operand(letter, *sizes, dtype, random)
        if special and letter in "xyzuvw":
            chosen = random.random(value.shape) < 0.2
            value[chosen] = random.choice(np.array(special_values(dtype), dtype), chosen.sum())
        # `ufunc.at` writes even to a read-only array in NumPy, and raises in compiled code.
        keeps_values = layout != "broadcast" or not (letter == "s" or ".at(" in sample.code)
        made.append(LAYOUTS[layout](value) if letter != "k" and keeps_values else value)
    return tuple(made)


def test_every_entry_has_a_sample():
    mentioned = set().union(*(sample.mentions for sample in SAMPLES))
    assert set(numpy_entries()) - mentioned == set()


@pytest.mark.parametrize("round_", ROUNDS, ids="round{}.".format)
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.code)
def test_matches_numpy(sample, round_, tmp_path):
    dtypes = [dtype for dtype in DTYPES if dtype.kind in sample.kinds]
    variant = zlib.crc32(sample.code.encode()) + round_
    dtype, is_open = dtypes[variant % len(dtypes)], (variant // len(dtypes) + variant % len(dtypes)) % 2
    function, fixed_sizes = sample.function(tmp_path), (3 + variant % 2, 4 + variant % 7)
    compiled = oarlock.jit.to_static(function, input_spec=sample.specs(dtype) if is_open else None)
    layouts = ["packed"] if variant % 3 == 0 else list(LAYOUTS)

    @settings(
        max_examples=10 + len(ROUNDS), phases=[Phase.explicit, Phase.generate], report_multiple_bugs=False
    )
    # The program for the first call's strides serves all the others.
    @example(sizes=fixed_sizes, layout=layouts[0], seed=0, special=False)
    @given(
        sizes=st.tuples(SIZES, SIZES) if is_open else st.just(fixed_sizes),
        layout=st.sampled_from(layouts),
        seed=st.integers(0, 2**32),
        special=st.booleans() if sample.special_values else st.just(False),
    )
    def compare(sizes, layout, seed, special):
        with warnings.catch_warnings(action="ignore"):
            check(function, lambda: arguments(sample, dtype, sizes, layout, seed, special), compiled=compiled)

    try:
        compare()
    except oarlock.CompileError as refusal:
        if "complex numbers" not in str(refusal).splitlines()[0]:
            raise
        pytest.skip(f"refused for {dtype}")
    except AssertionError as difference:
        difference.add_note(f"dtype={dtype}, open sizes={bool(is_open)}")
        raise


def test_float32_sum_of_many_elements_is_as_accurate_as_numpys():
    x = np.random.default_rng(0).random(10**8, np.float32)
    exact = x.sum(dtype=np.float64)
    error = abs(float(oarlock.jit.to_static(lambda x: x.sum())(x)) - exact)
    assert error <= max(abs(float(x.sum()) - exact), np.spacing(np.float32(exact)))
