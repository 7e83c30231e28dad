"""SciPy's filters, distances and densities on the simulated GPU."""

import pytest
from scipy import fft, ndimage, signal, stats
from scipy.spatial.distance import cdist

import oarlock
from oracle import assert_same, normal


@pytest.mark.parametrize(
    "function",
    [
        lambda x: stats.norm.logpdf(cdist(x, x), 1, 2),
        lambda x: signal.convolve2d(ndimage.gaussian_filter1d(x, 0.7), x[:2, :2], "same"),
        lambda x: signal.lfilter([0.5], [1, -0.5], ndimage.sobel((x[0] * 9).astype(int))),
    ],
)
def test_matches_scipy(gpu, function):
    assert_same(oarlock.jit.to_static(function, device="cuda")(normal(5, 4)), function(normal(5, 4)))


@pytest.mark.parametrize("function", [lambda x: fft.rfft(x), lambda x: stats.gamma.ppf(x, 2)])
def test_a_routine_of_the_host_is_refused_at_its_line(gpu, function):
    with pytest.raises(oarlock.CompileError, match=r"test_gpu_scipy\.py:\d+"):
        oarlock.jit.to_static(function, device="cuda")(normal(4))
