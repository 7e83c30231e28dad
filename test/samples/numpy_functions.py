"""Samples of NumPy's ufuncs, functions and methods."""

import re

import numpy as np

from oarlock.frontend.catalogue import numpy_entries
from samples.sample import Sample, lines


def _ufunc_samples(ufunc, name):
    kinds = "".join(sorted({np.dtype(types[0]).kind for types in ufunc.types} & set("biufc")))
    # An element that is chosen twice goes through the function twice, which magnifies a rounding without bound.
    at = "i" if "i" in kinds and ufunc is not np.power else "np.arange(len(v))[::-1]"
    if ufunc.nin == 1:
        return [Sample(f"{name}(x)", kinds), Sample(f"{name}.at(v, {at})", kinds)]
    if ufunc is np.ldexp:
        return [Sample("np.ldexp(x, i), np.ldexp.outer(u, i), np.ldexp.at(v, i, i % 9)", "fi")]
    if ufunc is np.power:  # docs/functions.md says where NumPy's `at` and `reduce` go their own way.
        return [
            Sample("np.power(x, y)", kinds),
            Sample(f"np.power.at(v, {at}, w * (w.real >= 0)); np.power.outer(u, w)", kinds),
            Sample("np.power.reduce(x), np.power.accumulate(x)", "iu"),
        ]
    is_comparison, rows = re.search("equal|less|greater", name), "x[:2]" if ufunc is np.arctan2 else "x"
    return [
        Sample(f"{name}(x, y)", kinds),
        Sample(f"{name}.at(v, {at}, w); {name}.outer(u, w)", kinds),
        Sample(
            f"{name}.reduce({rows}), {name}.accumulate(x)", "b" if is_comparison else kinds.replace("c", "")
        ),
    ]


_UFUNCS = [
    sample
    for name, target in numpy_entries().items()
    if isinstance(target, np.ufunc) and f"{name}.at" in numpy_entries()
    for sample in _ufunc_samples(target, name)
]

_ANY_DTYPE = """
    np.add(x, v, out=y, where=b)
    np.multiply(x, k, dtype=np.complex128), np.equal(x, k, dtype=bool)
    np.add.reduce(z, (0, 2), keepdims=True, initial=1)
    np.maximum.reduce(x, None, initial=1, where=b)
    np.add.at(x, (slice(None), i), u[:, None])
    np.add.at(v, slice(1, None), v[:-1])
    np.where(b, x, v), np.where(b, x, k)
    np.clip(x, 1, 2), x.clip(max=y), np.clip(x, min=v)
    np.round(x), x.round(1)
    np.isclose(x, y, 0.1, equal_nan=True)
    np.allclose(x, x * 1.0000001), np.array_equal(x, y), np.array_equal(x, x, True), np.array_equal(x, v)
    np.nan_to_num(x, posinf=7)
    np.select([b, x == y], [x, v], 1)
    np.polyval((2, 0, 1), x)
    np.real(x), np.imag(x), x.real, x.imag, x.conj(), x.conjugate(), np.iscomplexobj(x)
    np.angle(x)
    x**2, abs(x) ** k, abs(x) ** y, (x + 0j) ** k
    np.sum(x)
    x.sum(0)
    z.sum((0, -1), keepdims=True, initial=2, where=b)
    np.sum(x, 1, out=u)
    np.max(x), np.min(x)
    x.max(1), x.min(0, keepdims=True)
    np.amax(x, 0, initial=1), np.amin(x, initial=1, where=b)
    np.any(x), x.any(0), np.all(x, 1), x.all(where=b)
    np.argmax(x), x.argmin(0)
    x.argmax(1, keepdims=True), np.argmin(v)
    np.count_nonzero(x), np.count_nonzero(x, 1)
    np.ptp(x, 0)
    np.nansum(x, 0)
    np.nanmax(x, 1), np.nanmin(x)
    np.nanargmax(x, 1), np.nanargmin(x)
    np.cumsum(x)
    x.cumsum(0), z.cumsum(-1, np.complex128)
    np.diff(x)
    np.diff(x, 2, 0, prepend=v[None], append=1)
    np.sort(x)
    x.sort(0)
    np.argsort(v, kind="stable"), x.argsort(0, kind="stable")
    np.searchsorted(np.sort(v), w)
    np.sort(v).searchsorted(x, "right"), np.searchsorted(np.sort(v), 1)
    np.digitize(x, [0, 1, 2]), np.digitize(x, (2, 1, -1), True)
    np.isin(x, v), np.isin(x, [1, 2], invert=True)
    np.unique(x)
    np.unique(x, True, True, True)
    np.unique(b[:, :3], return_inverse=True, axis=0), np.lexsort((v, w))
    np.union1d(v, w), np.intersect1d(v, w), np.setdiff1d(v, w[:9])
    np.nonzero(x)
    v.nonzero(), np.flatnonzero(x), np.where(v)
    np.argwhere(x)
    np.putmask(x, b, v)
    np.compress(b[0], x, 1), np.extract(b, x)
    np.take(v, i)
    x.take(i * 3, 1, mode="wrap"), np.take(x, [[0, 9]], mode="clip")
    np.take_along_axis(x, i[None], 1)
    np.put_along_axis(x, np.arange(len(v))[None, ::-1], y, 1)
    x[b]
    x[:, i]
    z[i % 2, :, i]
    z[k - 1, b], z[..., i, None], x[True]
    x[b] = 1; x[:, i] = y; z[i % 2, :, i] = u; None
    x[b] = y[b]; z[:, b] = z[::-1, b]; None
    x[1:] = x[:-1]; x[k::-1, ::k] += x[k::-1, ::k]; x[k, -k]
    x.flat[k], x.flat[i], x.flat[::2], len(x.flat), np.array(x.flat)
    x.flat[::2] = v; x.flat[k] = 1; [item for item in x.flat]
    np.shape(x), x.shape, np.ndim(x), x.ndim, np.size(x, 1), x.size, x.itemsize, x.nbytes, len(x)
    x.dtype == np.result_type(x, 1), np.isscalar(k), np.isscalar(x), 1 in x
    np.array2string(x, precision=2)
    np.array(x), np.asarray(v, float), np.asarray(x, complex), np.asanyarray(x), np.array([v, w], ndmin=3)
    x.astype(np.complex64, "F", "same_kind"), np.astype(x, bool)
    x.copy(), np.copy(x), x.copy("F"), np.array(x, order="C")
    np.ascontiguousarray(x.T), np.asfortranarray(x)
    np.copyto(x, v, where=b); np.copyto(y, True)
    x.fill(1)
    np.zeros(x.shape, x.dtype), np.ones((k, 2), order="F"), np.full((2, len(v)), v)
    np.zeros_like(x), np.ones_like(x, int), np.full_like(x, 3), np.full_like(i, 2.5, order='F')
    np.empty(x.shape).shape, np.empty_like(x).dtype, np.ndarray((k, 2), x.dtype).shape
    np.eye(len(x), len(v), k, x.dtype), np.identity(len(x)), np.tri(len(x), k=k)
    np.meshgrid(u, v)
    np.meshgrid(u, v, indexing="ij", sparse=True), x[np.ix_([0], i)]
    np.r_[v, 1, 0:3], np.c_[v, w], x[np.s_[1:, ::2]]
    np.reshape(x, -1), x.reshape(len(v), -1, order="F")
    np.ravel(x), x.ravel("F"), x.flatten()
    np.transpose(z, (1, 2, 0)), z.transpose(), x.T, z.mT, np.matrix_transpose(z)
    np.swapaxes(z, 0, 2), z.swapaxes(-1, 1), np.moveaxis(z, 0, -1)
    np.expand_dims(x, (0, 2)), np.squeeze(x[None], 0), x[:, None].squeeze(1), np.broadcast_to(v, x.shape)
    np.atleast_1d(k), np.atleast_2d(v, x), np.atleast_3d(v)
    np.flip(x)[:1] = 1; np.flipud(x), np.fliplr(x), np.rot90(x), np.rot90(z, 3, (2, 0))
    np.roll(x, k)
    np.roll(x, (1, k), (0, 1))
    np.concatenate([x, y], 1)
    np.concatenate((x, v), None), np.append(v, 1), np.append(x, y, 0)
    np.stack([x, y], -1)
    np.hstack([x, y]), np.vstack([x, v])
    np.dstack([x, y]), np.column_stack([u, x])
    np.block([[x, y], [v, w]]), np.insert(x, k, u, 1)
    np.delete(x, k, 1), np.delete(v, i)
    np.split(x, 2), np.hsplit(x, [1, k])
    np.array_split(x, 3, 1)[1][:] = 1; np.vsplit(z, 2), np.dsplit(z, (1,))
    np.pad(x, 1)
    np.pad(x, ((1, k), (0, 2)), constant_values=((1, 2), (3, 4)))
    np.pad(x, (3, 4), "reflect"), np.pad(v, 5, "symmetric")
    np.pad(x, 2, "edge"), np.pad(v, 5, "wrap")
    np.repeat(x, 2, 0), v.repeat(k)
    np.repeat(v, i % 3)
    np.resize(v, (3, len(v) + 1)), np.tile(x, 2), np.tile(v, (k, 1))
    np.triu(x, k), np.tril(z)
    np.diag(u, k), np.diag(x, k), np.diagonal(z, 1, 2, 1), x.diagonal()
    np.fill_diagonal(x, v)
    np.trace(x, k), z.trace(0, 1, 2)
    np.lib.stride_tricks.sliding_window_view(x, (2, k)), np.lib.stride_tricks.sliding_window_view(x, 2, -1)
    np.outer(u, v)
    np.apply_along_axis(lambda line: line[::-1] * line, 1, z), np.fromiter((item for item in v), complex)
    [x[index] for index in np.ndindex(x.shape)], [item * row for (row, _), item in np.ndenumerate(x)]
    np.kron(x, y[:2, :1])
    np.partition(x, k)[:, k], np.sort(np.take(v, np.argpartition(v, k)[:k])), v[v.argpartition([0, k])[0]]
    x.partition(k, 0); x.sort(0)
    np.ediff1d(x, w), np.polyder(v, 2), np.diagflat(u, k), np.trim_zeros(v), np.unstack(z), np.rollaxis(z, 2)
    x.view(), [a + a for a in np.broadcast_arrays(x, v)], np.isreal(x), np.iscomplex(x), np.isrealobj(x)
    np.insert(v, i, w), np.insert(x, [k], 1, 1)
    np.piecewise(x, [b, x == y], [lambda a: a * a, 1, 0])
    np.choose(i, [x, v, 1], mode="wrap"), x.compress(b[0], 1)
    np.put(x, i, u); y.put(i * 9, v, "clip"); np.place(z[0], b, v)
    np.unique_counts(i), np.unique_inverse(i), np.setxor1d(v, w), np.intersect1d(v, w, return_indices=True)
    np.cumulative_sum(x, axis=1, include_initial=True), np.nancumsum(x)
    np.packbits(b, 0), np.unpackbits(np.packbits(np.r_[1, i]), count=k, bitorder="little")
    np.cross(v[: len(v) // 3 * 3].reshape(-1, 3), w[: len(v) // 3 * 3].reshape(-1, 3))
"""

_REAL = """
    np.divmod(x, y)
    np.modf(x)
    np.frexp(x)
    np.fix(x), np.isposinf(x), np.isneginf(x)
    np.median(x)
    np.median(z, (0, 2), keepdims=True)
    np.interp(v, np.arange(-2, 3), [1, 4, 2, 2, 0], right=9)
    np.interp(x, np.sort(i), w)
    np.interp(v, [1, 0, 2], [1, 4, 2], period=2.5)
    np.nanmedian(x, 1)
    np.maximum.reduceat(v, i[:9] % 3), np.minimum.reduceat(x, [0, 2, 1])
    np.bincount(np.abs(i)), np.bincount(np.abs(i), v, 3)
    np.histogram(x, [-1, 0, 1, 5], weights=y * 1)
"""

_SUMS_OF_PRODUCTS = """
    np.prod(x, 1), x.prod(0, where=b), np.nanprod(x, 0)
    np.add.reduceat(v, np.arange(0, len(v), 7)), np.multiply.reduceat(x, [0, 1], 1), np.vander(v, 4)
    np.cumprod(x, 1), v.cumprod(), np.cumulative_prod(v), np.nancumprod(x, 0)
    np.linalg.multi_dot([x, y.T, u]), np.linalg.vector_norm(z, axis=(0, 2)), np.linalg.matrix_norm(z, ord=1)
    np.mean(x)
    x.mean(0, keepdims=True, where=b)
    np.var(x), x.var(0, ddof=1)
    np.std(x, 1, correction=1), x.std(where=b)
    np.average(x), np.average(x, 1, np.abs(i) + 1, True)
    np.cov(x)
    np.cov(v, w, bias=True), np.cov(v), np.cov(x, rowvar=False, ddof=0)
    np.trapezoid(x), np.trapezoid(x, i)
    np.convolve(v, w[:5])
    np.convolve(v[:4], w, "same"), np.convolve(v, w[:3], "valid")
    np.correlate(v[:4], w, "same"), np.correlate(v, w[:3], "full")
    np.matmul(x, y.T)
    np.dot(x, v)
    v.dot(w), np.vdot(x, y)
    np.dot(x, z.mT), np.inner(x, y)
    np.vecdot(x, v)
    np.tensordot(z, x), np.tensordot(x, z, (1, 2))
    np.einsum("ij,kj", x, y, dtype=np.result_type(x, np.int8))
    np.einsum("bij,ij,j->bi", z, x, v)
    np.einsum("...ij,kj->k...i", z, x), np.einsum("ii", s), np.einsum("ii->i", s), np.einsum("i,j", u, v)
    np.linalg.matrix_power(s, 3)
    np.linalg.norm(x)
    np.linalg.norm(x, 1), np.linalg.norm(x, np.inf, 1, True), np.linalg.norm(v, 3), np.linalg.norm(v, 0)
"""

_FLOATS = """
    np.nanmean(x, 0)
    np.nanvar(x, 1, ddof=1), np.nanstd(x)
    np.sinc(x)
    np.unwrap(x, period=3)
    scipy.special.erf(x)
    scipy.special.expit(x)
    scipy.special.softmax(x, 1)
    scipy.special.log_softmax(x)
    scipy.special.logsumexp(x, 1)
    scipy.special.logsumexp(np.pad(z, 1), keepdims=True)
"""

_FINITE_NUMBERS = """
    np.quantile(x, 0.3)
    np.percentile(x, [10, 50, 100], 1, keepdims=True)
    np.quantile(x, (0.3, 0.5), 0, method="nearest"), np.percentile(v, 40, method="midpoint")
    np.nanquantile(x, 0.3), np.nanpercentile(np.where(b, x, np.nan), 40, 1)
    np.histogram2d(v, w, (2, 4)), np.histogram_bin_edges(x, 4)
    np.corrcoef(x)
    np.cov(x, fweights=np.abs(i) + 1, aweights=np.abs(v) + 1)
    np.histogram(x, 8)
    np.histogram(x, 4, (-1, 3), True)
    np.gradient(x)
    np.gradient(x + np.arange(x.shape[1]), np.arange(x.shape[1]) ** 2, axis=1, edge_order=2), np.gradient(v, 0.5, edge_order=2)
    np.linalg.solve(s, v)
    np.linalg.inv(s)
    np.linalg.cholesky(s)
    np.linalg.det(s / len(s) / 40), tuple(np.linalg.slogdet(s))
    np.abs(np.linalg.eigh(s)[0])
    np.linalg.eigvalsh(s), np.linalg.norm(x, 2)
    np.linalg.svdvals(z), np.linalg.svd(x, compute_uv=False), np.linalg.norm(x, "nuc"), np.linalg.norm(s, -2)
    np.abs(np.linalg.svd(s)[1]), np.linalg.cond(s), np.linalg.matrix_rank(x)
    tuple(np.linalg.qr(s)), np.linalg.qr(s, "r")
    np.linalg.lstsq(s, v), np.linalg.pinv(s + 0.0)
    np.polyfit(np.arange(len(v) + 3), np.r_[v, 1, 2, 3], 2)
"""

_TRANSFORMS = """
    np.fft.fft(v), np.fft.ifft(x, norm="ortho"), np.fft.fft(x, len(x) + k, 0)
    np.fft.rfft(v.real), np.fft.irfft(x), np.fft.irfft(v, len(v) + k, norm="forward")
    np.fft.fft2(x), np.fft.ifft2(z), np.fft.fftn(z, (2, 3), (0, 2)), np.fft.ifftn(x)
    np.fft.rfft2(x.real), np.fft.irfft2(x), np.fft.rfftn(z.real), np.fft.irfftn(z, x.shape, (1, 2))
    np.fft.fftshift(x), np.fft.ifftshift(z, 1), np.fft.fftfreq(len(v), 0.5), np.fft.rfftfreq(len(v))
"""

_FROM_SIZES = """
    np.arange(stop=len(v)), np.arange(k, len(v), 0.5)
    np.linspace(k, 2.5, len(v))
    np.linspace(u, 2, k, False, True, axis=1), np.linspace(-3, 3, len(u), dtype=int), np.logspace(0, 1, len(u))
    np.mgrid[k : len(x), 0:1:3j], np.ogrid[: len(x), 1:4:2], np.mgrid[0:k]
    np.indices(x.shape), np.fromfunction(lambda row, column: row - column, x.shape)
    np.hanning(len(v)), np.hamming(len(v)), np.blackman(len(v)), np.bartlett(len(v)), np.geomspace(1, 9, len(v))
    np.triu_indices_from(x, k), np.tril_indices_from(x), np.diag_indices_from(s)
    np.triu_indices(len(x), k), np.tril_indices(len(x)), np.diag_indices(len(x))
    np.unravel_index(np.abs(i), (2, len(i))), np.ravel_multi_index((i, 1), (len(i), 2), 'wrap')
"""

SAMPLES = [
    *_UFUNCS,
    *lines(_ANY_DTYPE),
    *lines("x.item(k), v.tolist()", "bifc"),  # A Python int cannot hold every uint64.
    *lines("np.around(x, -1)", special_values=False),  # The largest integer rounds to one that does not fit.
    *lines(_REAL, "biuf"),
    *lines(_SUMS_OF_PRODUCTS, special_values=False),
    *lines(_TRANSFORMS, special_values=False),
    *lines(_FLOATS, "f"),
    *lines(_FINITE_NUMBERS, "if", special_values=False),
    *lines(_FROM_SIZES, "f", special_values=False),
    *lines("np.matvec(x, v), np.vecmat(u, x)", special_values=False) * hasattr(np, "matvec"),
]
