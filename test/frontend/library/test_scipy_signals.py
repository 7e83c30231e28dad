"""SciPy's transforms, filters and distances, in the cases that the table of samples does not reach."""

import numpy as np
import pytest
from scipy import fft, ndimage, signal
from scipy.spatial.distance import cdist, pdist, squareform

import oarlock
from oarlock.static import InputSpec
from oracle import assert_same, check, normal

MODES = "reflect", "constant", "nearest", "mirror", "wrap"


def strict(function, *dtypes_and_ranks):
    """Compiled whole, and with open sizes if their dtypes and ranks are given."""
    specs = [InputSpec([None] * rank, dtype) for dtype, rank in dtypes_and_ranks]
    return oarlock.jit.to_static(function, full_graph=True, input_spec=specs or None)


def agree(function, *calls, specs=()):
    check(function, *calls, compiled=strict(function, *specs))


def with_nan(x):
    x.flat[x.size // 3] = np.nan
    return x


def test_fast_lengths_at_run_time():
    def lengths(targets):
        return [(fft.next_fast_len(n), fft.next_fast_len(n, True)) for n in targets]

    agree(lengths, (np.array([*range(300), 10**6 + 1, 3**30 + 1, 2**59 + 1]),), (np.full(303, -1),))


def test_transforms_keep_single_precision_and_fit_their_input():
    def transforms(x):
        return (
            *(fft.fft(x, 7, 0), fft.ifft2(x, (3, 8), norm="ortho"), fft.irfft(x, 5, norm="forward")),
            *(fft.dct(x, n=5, norm="forward"), fft.dct(x, 3, axis=0, norm="ortho", orthogonalize=False)),
        )

    shapes = (1, 1), (2, 9), (8, 4), (5, 2), (0, 3)
    agree(transforms, *((normal(*shape, dtype="f4"),) for shape in shapes), specs=[("f4", 2)])


@pytest.mark.parametrize(
    "call",
    [
        lambda x: fft.fft(x, axis=2),
        lambda x: fft.fft(x, 0),
        lambda x: fft.rfft(x * 1j),
        lambda x: fft.fft(x, norm="both"),
        lambda x: fft.fft2(x[0]),
        lambda x: fft.fftn(x, axes=(0, -2)),
        lambda x: signal.convolve(x, x[0]),
        lambda x: signal.convolve2d(x, x.T, "valid"),
        lambda x: signal.convolve2d(x, x, boundary="reflect"),
        lambda x: signal.convolve2d(x > 0, x > 1),
        lambda x: signal.convolve2d(x.astype("u1"), x.astype("u1"), fillvalue=-1),
        lambda x: signal.lfilter([1], [1, 2], x.astype(int)),
        lambda x: signal.lfilter([1], [0, 2], x),
        lambda x: signal.lfilter([1], [1, 2], x, zi=x),
        lambda x: ndimage.convolve(x, x[0]),
        lambda x: ndimage.convolve(x, x, origin=2),
        lambda x: ndimage.convolve(x, x, mode="edge"),
        lambda x: ndimage.gaussian_filter(x, (1, 2, 3)),
        lambda x: ndimage.gaussian_filter(x.astype("f2"), 1),
        lambda x: ndimage.gaussian_filter1d(x, 0),
        lambda x: ndimage.sobel(x, output=x.T),
        lambda x: cdist(x, x.T),
        lambda x: cdist(x, x, w=-abs(x[0])),
        lambda x: squareform(x.reshape(-1)[:4]),
        lambda x: squareform(x[:, :2]),
    ],
)
def test_bad_calls_raise_what_scipy_raises(call):
    with pytest.raises(Exception) as expected:
        call(normal(2, 3))
    with pytest.raises(expected.type):
        strict(call)(normal(2, 3))


@pytest.mark.parametrize("mode", ["same", "valid"])
def test_convolutions_of_any_two_sizes(mode):
    def convolutions(x, y):
        return signal.convolve(x, y, mode), signal.correlate2d(x, y, mode, "wrap")

    shapes = ((6, 7), (2, 3)), ((2, 3), (6, 8)), ((4, 1), (4, 4)), ((1, 5), (3, 2)), ((70, 80), (60, 51))
    calls = [tuple((normal(*shape) * 50).astype("i2") for shape in pair) for pair in shapes]
    agree(convolutions, *calls, specs=[("i2", 2)] * 2)


def test_a_nan_spreads_as_far_as_scipys_method_takes_it():
    def smooth(x, kernel):
        return signal.convolve(x, kernel, "same")

    pairs = ((5, 5), (2, 2)), ((60, 60), (3, 3)), ((90, 90), (1, 5))
    with pytest.warns(RuntimeWarning, match="fft convolution"):
        agree(smooth, *((with_nan(normal(*a)), normal(*b)) for a, b in pairs), specs=[("f8", 2)] * 2)


def test_fftconvolve_broadcasts_along_the_other_axes():
    def convolutions(x, y):
        return signal.fftconvolve(x, y, "valid", axes=1), signal.fftconvolve(y * 1j, x, "same")

    agree(convolutions, (normal(3, 9), normal(1, 4)))


def test_lfilter_carries_its_state_between_blocks():
    def in_blocks(b, a, x):
        state, blocks = np.zeros((max(len(a), len(b)) - 1, 1)) + 0.5, []
        for start in range(0, len(x), 7):
            y, state = signal.lfilter(b, a, x[start : start + 7], 0, state)
            blocks.append(y)
        return np.concatenate(blocks), state

    orders = (1, 2), (2, 2), (5, 3), (2, 4), (9, 1), (1, 1)
    calls = [(normal(m), 0.1 * normal(n) + np.eye(n)[0] * 2, with_nan(normal(20, 2))) for m, n in orders]
    agree(in_blocks, *calls, specs=[("f8", 1), ("f8", 1), ("f8", 2)])


def test_integer_images_are_truncated_exactly_as_by_scipy():
    def filtered(image, kernel):
        return ndimage.convolve(image, kernel, origin=(0, -1)), ndimage.gaussian_filter(image, (1.3, 0.8))

    compiled, random = strict(filtered), np.random.default_rng(0)
    for _ in range(50):
        flat_regions = random.integers(0, 256, (4, 4), "u1").repeat(12, 0).repeat(12, 1)
        kernel = random.dirichlet(np.ones(12)).reshape(3, 4) * random.choice([1, 1, -1, 3])
        assert_same(compiled(flat_regions, kernel), filtered(flat_regions, kernel))


def test_boundary_modes():
    def filtered(x, kernel):
        return [ndimage.correlate(x, kernel, mode=mode, cval=7.5) for mode in MODES]

    agree(filtered, (normal(3), normal(8)))


def test_filters_that_are_even_odd_or_longer_than_the_line():
    def filtered(x, weights):
        return ndimage.convolve1d(x, weights, 0, mode="mirror")

    filters = [0.1, 0.3, 0.2, 0.3, 0.1], [-0.3, 0.1, 0.3], [0.2] * 2 + [0.1] * 6, [1.0]
    images = [70 + np.eye(*shape, dtype="i4") for shape in ((1, 2), (9, 3), (40, 60))]
    calls = [(x, np.array(weights)) for x in images for weights in filters]
    agree(filtered, *calls, specs=[("i4", 2), ("f8", 1)])


def test_a_zero_weight_hides_a_nan_and_the_output_may_be_the_input():
    def relax(grid):
        ndimage.convolve(grid, np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / 4, grid)

    agree(relax, (with_nan(normal(6, 7)),))


def test_gaussian_of_a_width_that_depends_on_the_data():
    def blurred(x, widths):
        return ndimage.gaussian_filter(x, (widths[0], widths[1]), order=(0, 3), truncate=3)

    agree(blurred, *((normal(8, 9), np.array(widths)) for widths in ([0.7, 2], [0, 1.0], [0.0, 0])))
    with pytest.raises(oarlock.CompileError, match="for a result of integers"):
        strict(blurred)(np.ones((8, 9), int), np.ones(2))


def test_the_slope_of_a_flat_region_is_exactly_zero():
    assert not strict(lambda x: ndimage.gaussian_filter1d(x, 2, order=1))(np.full(30, 0.7)).any()


def test_metrics():
    def distances(a, b, w, p):
        return (
            *(cdist(a, b, "minkowski", p=p, w=w), cdist(a, b, "Chebyshev"), cdist(a, b, "correlation")),
            *(cdist(a, b, "canberra"), cdist(a, b, "braycurtis", w=w), cdist(a, b, "hamming")),
            *(cdist(a > 0, b > 0, "jaccard"), cdist(a, b, "seuclidean", V=w + 1), pdist(b, "cosine")),
            *(pdist(b, "mahalanobis"), cdist(a, b, lambda u, v, k: (u * v).max() + k, k=2)),
        )

    a, b, w = normal(4, 3).round(), normal(9, 3).round(), np.array([0.0, 1.5, 2])
    agree(distances, *((x, b, w, p) for x in (a, with_nan(a.copy())) for p in (1.0, 2.0, 3.0, np.inf)))


def test_squareform_goes_both_ways():
    def there_and_back(x):
        matrix = squareform(x)
        return matrix, squareform(matrix)

    agree(there_and_back, *((np.arange(n),) for n in (0, 1, 2, 3, 10, 11, 45)), specs=[("i8", 1)])


def test_long_transforms_are_split_by_any_factor():
    def transforms(x, n):
        spectrum = fft.rfft(x, n)
        return spectrum, fft.irfft(spectrum + 1j, n, norm="ortho"), fft.ifft(x * 1j, n)

    x = normal(66_000)
    calls = [(x, n) for n in (66_000, 2**16, 3 * 21_851, 127 * 521, 126 * 521, 65_537, 9)]
    spec = [InputSpec([None], "f8"), int]
    check(transforms, *calls, compiled=oarlock.jit.to_static(transforms, full_graph=True, input_spec=spec))


def test_overwrite_x_leaves_the_result_where_scipy_does():
    def transforms(z, x):
        made = fft.fft(z[0], overwrite_x=True), fft.ifft(z[1], 3, overwrite_x=True)
        padded = fft.fft(z[2], 9, overwrite_x=True), fft.fft(x, overwrite_x=True)
        made[0][0] = 7
        return made, padded, fft.dctn(x, overwrite_x=True)

    agree(transforms, (normal(3, 4) * 1j, normal(2, 3)))


def test_an_fft_warns_when_it_spreads_a_nan():
    with pytest.warns(RuntimeWarning, match="fft convolution"):
        strict(lambda x: signal.convolve(x, x, method="fft"))(with_nan(normal(5)))


def test_the_uniform_filter_truncates_integers_exactly():
    def filtered(image):
        return ndimage.uniform_filter(image, (3, 6), origin=(1, -2), mode=("mirror", "constant"), cval=0.1)

    images = [np.random.default_rng(0).integers(0, 256, shape, "u1") for shape in ((40, 50), (1, 2), (0, 3))]
    agree(filtered, *((image,) for image in images), specs=[("u1", 2)])


def test_a_design_is_made_while_compiling_and_is_new_in_each_call():
    def low_pass(x, cutoff):
        b, a = signal.butter(2, cutoff / 50)
        b *= 2
        return signal.lfilter(b, a, x), b

    agree(low_pass, *((normal(9), cutoff) for cutoff in (10.0, 10.0, 20.0, 60.0)))
    with pytest.raises(oarlock.CompileError, match="known at compile time"):
        strict(lambda x: signal.butter(2, x[0]))(np.full(1, 0.2))
    with pytest.raises(oarlock.CompileError, match="warns"):
        strict(lambda: signal.get_window(("chebwin", 10), 8))()


def test_an_empty_operand_is_refused():
    def convolve(x, y):
        return signal.convolve(x, y)

    with pytest.raises(oarlock.CompileError, match="empty operand"):
        strict(convolve)(np.ones((0, 2)), np.ones((2, 2)))


def test_a_pipeline_saves_and_loads(tmp_path):
    def features(image):
        spectrum = abs(fft.rfft(signal.lfilter([0.5], [1, -0.5], ndimage.gaussian_filter1d(image, 1.0))))
        return cdist(spectrum, spectrum[:2])

    oarlock.jit.save(strict(features, ("f8", 2)), tmp_path / "features")
    assert_same(oarlock.jit.load(tmp_path / "features")(normal(5, 12)), features(normal(5, 12)))
