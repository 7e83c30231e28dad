"""`scipy.fft`, `scipy.integrate`, `scipy.signal`, `scipy.ndimage` and `scipy.spatial.distance`."""

from samples.sample import lines

_TRANSFORMS = """
    scipy.fft.fft(x), scipy.fft.ifft(v, 2 * len(v), norm="ortho"), scipy.fft.irfft(x, axis=0)
    scipy.fft.fft(v, 2 * len(v) + 1)
    scipy.fft.fft2(x), scipy.fft.ifft2(x, norm="forward"), scipy.fft.irfft2(x)
    scipy.fft.fftn(z, axes=(0, 2)), scipy.fft.ifftn(x, (4, -1)), scipy.fft.irfftn(z, z.shape)
"""
_REAL_TRANSFORMS = """
    scipy.fft.rfft(v), scipy.fft.rfft(x, scipy.fft.next_fast_len(len(x), True), 0), scipy.fft.rfft2(x), scipy.fft.rfftn(z)
    scipy.fft.dct(v), scipy.fft.idct(x, axis=0)
    scipy.fft.dctn(x, norm="ortho"), scipy.fft.idctn(x, norm="ortho")
"""
_FREQUENCIES = """
    scipy.fft.fftshift(x), scipy.fft.ifftshift(x, 1), scipy.fft.fftfreq(len(v), 0.5), scipy.fft.rfftfreq(len(v))
"""
_FILTERS = """
    scipy.signal.convolve(v, np.hanning(9)), scipy.signal.correlate(v, w / np.float64(8))
    scipy.signal.convolve(np.pad(x, 1), np.tri(3, 4), "same")
    scipy.signal.fftconvolve(np.pad(v, 1), np.hanning(300), "same")
    scipy.signal.convolve2d(x, y[:3, :4]), scipy.signal.correlate2d(x, y[:4, :3], "valid")
    scipy.signal.convolve2d(np.pad(x, 1), np.tri(5), "same", "symm")
    scipy.signal.lfilter([0.2, 0.3, 0.1], [2, -0.5, 0.25], v), scipy.signal.lfilter([0.1], [1, -0.9], x, 0, y[:1])
    scipy.signal.lfilter(np.hanning(9), 1, x)
"""
_IMAGES = """
    scipy.ndimage.convolve(x, np.tri(3, 4) / 3), scipy.ndimage.correlate(x, np.ones((3, 3)), mode="wrap")
    scipy.ndimage.convolve1d(v, [0.5, 0.2, 0.1, 0.1]), scipy.ndimage.correlate1d(x, [-1, 0, 1], 0, float, "mirror")
    scipy.ndimage.gaussian_filter(x, 1.5), scipy.ndimage.gaussian_filter1d(v, 2, order=1, mode="nearest")
    scipy.ndimage.uniform_filter(x, 5), scipy.ndimage.uniform_filter1d(v, 4, mode="wrap")
    scipy.ndimage.sobel(x), scipy.ndimage.prewitt(v, mode="constant"), scipy.ndimage.laplace(v)
"""
_DISTANCES = """
    scipy.spatial.distance.cdist(x[:, :3], y[:, :3]), scipy.spatial.distance.cdist(x[:99], y[:99], "cityblock")
    scipy.spatial.distance.cdist(x[:, :32], y[:, :32], "cosine"), scipy.spatial.distance.cdist(x[:, :9], y[:, :9], "chebyshev")
    scipy.spatial.distance.squareform(scipy.spatial.distance.pdist(x[:, :8], "sqeuclidean"))
    scipy.spatial.distance.euclidean(v, w), scipy.spatial.distance.cityblock(v, w)
    scipy.spatial.distance.cosine(v / np.float64(2), w / np.float64(3))
"""
_INTEGRALS = """
    scipy.integrate.trapezoid(x), scipy.integrate.trapezoid(v, w), scipy.integrate.cumulative_trapezoid(x, v, initial=0)
"""
_DESIGNS = """
    scipy.signal.butter(2, 0.2), scipy.signal.bessel(2, [0.2, 0.3], "band"), scipy.signal.cheby1(3, 1, 0.2, output="sos")
    scipy.signal.cheby2(2, 40, 0.2), scipy.signal.ellip(2, 1, 40, 0.2), scipy.signal.iirfilter(2, [0.1, 0.2], output="zpk")
    scipy.signal.iirnotch(50, 30, fs=1000), scipy.signal.iirpeak(0.1, 30), scipy.signal.firwin(9, 0.3)
    scipy.signal.savgol_coeffs(5, 2), scipy.signal.get_window(("kaiser", 4), 8), scipy.ndimage.generate_binary_structure(2, 1)
    scipy.signal.windows.blackman(8), scipy.signal.windows.blackmanharris(8), scipy.signal.windows.flattop(8)
    scipy.signal.windows.gaussian(8, 2), scipy.signal.windows.hamming(8), scipy.signal.windows.hann(8, sym=False)
    scipy.signal.windows.kaiser(8, 4), scipy.signal.windows.tukey(8)
"""

SAMPLES = [
    *lines(_INTEGRALS, "iufc", special_values=False),
    *lines(_DESIGNS, "f"),
    *lines(_TRANSFORMS, special_values=False),
    *lines(_REAL_TRANSFORMS, "biuf", special_values=False),
    *lines(_FREQUENCIES),
    *lines(_FILTERS, special_values=False),
    *lines(_IMAGES, "f"),
    *lines(_DISTANCES, "biuf"),
]
