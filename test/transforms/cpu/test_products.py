"""Matrix products: every tile, way of packing and blocking, at known and at open sizes."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import oarlock
from oarlock.nn import functional as F
from oarlock.static import InputSpec
from oarlock_transforms.target import host_target
from oracle import check, normal

DTYPES = (np.float32, np.float64)


def kernel_count(compiled):
    return len(compiled.report().signatures[-1].builds[-1].kernels)


def plain(a, b):
    return a @ b + 1


def by_transposed(a, b):
    return a @ b.T + 1


def of_transposed(a, b):
    return a.T @ b


def operands(function, rows, depth, columns, dtype):
    left = (depth, rows) if function is of_transposed else (rows, depth)
    right = (columns, depth) if function is by_transposed else (depth, columns)
    return normal(*left, dtype=dtype), normal(*right, dtype=dtype, seed=1)


@pytest.mark.parametrize("function", [plain, by_transposed, of_transposed])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((7, 130, 70), np.float32),
        ((101, 530, 83), np.float64),
        ((530, 145, 3), np.float32),
        ((3, 4100, 18), np.float64),
    ],
)
def test_known_sizes(function, shape, dtype):
    check(function, operands(function, *shape, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("function", [plain, by_transposed, of_transposed])
def test_open_sizes(function, dtype):
    compiled = oarlock.jit.to_static(function, input_spec=[InputSpec([None, None], np.dtype(dtype).name)] * 2)
    rng = np.random.default_rng(0)
    sizes = [0, 1, 2, 3, 5, 7, 8, 13, 16, 17, 33, 41, 64, 65, 130, 530]
    shapes = [*rng.choice(sizes, (120, 3)), (5, 4100, 9), (40, 2100, 3), (1100, 20, 70)]
    check(function, *(operands(function, *map(int, shape), dtype) for shape in shapes), compiled=compiled)


def test_any_strides():
    a, b = normal(90, 140), normal(140, 150, seed=1)
    lefts = a, np.asfortranarray(a), a[::-1], a[:9], np.broadcast_to(a[0], a.shape), normal(90, 280)[:, ::2]
    rights = b, np.asfortranarray(b), b[:, ::-1], b[:, ::3], np.broadcast_to(b[:, :1], b.shape)
    check(plain, *(lambda x=x, y=y: (x, y) for x in lefts for y in rights))


def test_special_values_stay_in_their_rows_and_columns():
    for function in (plain, by_transposed):
        a, b = operands(function, 9, 100, 21, np.float32)
        a[-1, -1], b[-1, -1] = np.inf, np.nan
        check(function, (a, b))


def merged_heads(weights, values):
    return np.tanh(weights @ values).transpose(1, 0, 2).copy()


def turned(a, b):
    return (a @ b).T + a[:, 0]


def split(a, b):
    return (a @ b).reshape(4, 10, 7, 11) * normal_column


def sliced(a, b):
    return (a @ b)[3::2, 70:5:-1] + 1


normal_column = normal(7, 1)


@pytest.mark.parametrize("function", [turned, split, sliced])
def test_the_epilogue_fuses_through_a_view(function):
    assert kernel_count(check(function, (normal(40, 30), normal(30, 77)))) == 1


def test_the_epilogue_fuses_through_a_moved_batch_axis():
    assert kernel_count(check(merged_heads, (normal(3, 40, 30) / 9, normal(3, 30, 20)))) == 1


def symmetrised(a, b):
    product = a @ b
    return product + product.T


def broadcast_batches(a, b):
    return a[:, None] @ b[None] - 1


def updated(a, b):
    a += a @ b
    b[:] = a @ b


def test_products_that_are_read_twice_broadcast_or_overwritten():
    for function in (symmetrised, updated):
        check(function, (normal(70, 70), normal(70, 70, seed=1)))
    check(broadcast_batches, (normal(3, 13, 20), normal(5, 20, 19)))


def channels_first(images, filters):
    windows = sliding_window_view(images, filters.shape[2:], axis=(2, 3))
    return np.maximum(np.einsum("nchwij,fcij->nfhw", windows, filters), 0)


def channels_last(images, filters):
    windows = sliding_window_view(images, filters.shape[1:3], axis=(1, 2)).transpose(0, 1, 2, 4, 5, 3)
    return np.tensordot(windows, filters, ((3, 4, 5), (1, 2, 3))) + 1


def test_a_convolution_is_one_kernel_that_stores_no_windows():
    for function, shapes in (
        (channels_first, [((2, 5, 12, 9), (11, 5, 3, 2)), ((3, 70, 9, 30), (20, 70, 3, 3))]),
        (channels_last, [((2, 12, 9, 5), (11, 3, 2, 5)), ((1, 9, 30, 70), (20, 3, 3, 70))]),
    ):
        calls = [tuple(normal(*shape, dtype=np.float32) for shape in pair) for pair in shapes]
        assert kernel_count(check(function, calls[0])) == 1
        check(function, *calls)


@pytest.mark.parametrize(("stride", "dilation", "groups"), [(1, 1, 1), (2, 1, 1), (3, 2, 2), (5, 1, 1)])
def test_strided_convolutions(stride, dilation, groups):
    def convolve(x, weight):
        return F.conv2d(x, weight, None, stride, 1, dilation, groups)

    check(convolve, (normal(2, 6, 23, 41, dtype=np.float32), normal(10, 6 // groups, 3, 3, dtype=np.float32)))


def written_between(x, w):
    rows = x[:, :, :5].copy().reshape(len(x), -1)
    x[:] = 0
    return rows @ w


def test_an_operand_that_is_read_in_place_does_not_see_a_later_write():
    check(written_between, (normal(20, 6, 9), normal(30, 25)))


def gram(x, y):
    return np.sqrt(np.abs(x.T @ y))


def test_a_long_sum_with_a_small_result():
    check(gram, *((normal(rows, 2), normal(rows, 3, seed=1)) for rows in (40_001, 2049, 5, 0, 70_000)))


def test_a_matrix_times_its_transpose_is_exactly_symmetric():
    compiled = oarlock.jit.to_static(lambda x: x.T @ x)
    for shape in ((700, 37), (3000, 3), (90, 130)):
        result = compiled(normal(*shape, dtype=np.float32))
        np.testing.assert_array_equal(result, result.T)


def padded_windows(images, filters):
    windows = sliding_window_view(np.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0))), (3, 3), axis=(1, 2))
    return windows.reshape(-1, len(filters)) @ filters


def written_through_a_reshape(x, w):
    rows = x.reshape(-1, len(w))
    x += 1
    return rows @ w


def test_windows_of_an_array_that_was_written_are_not_stored_either():
    images, filters = normal(2, 40, 50, 8), normal(72, 10)
    assert kernel_count(check(padded_windows, (images, filters))) == 1 + kernel_count(
        check(lambda x: np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))), (images,))
    )
    check(
        written_through_a_reshape,
        (normal(4, 9, 30), normal(30, 20)),
        lambda: (normal(9, 4, 30).swapaxes(0, 1), normal(30, 20)),
    )


@pytest.mark.parametrize("function", [plain, by_transposed])
def test_complex_products(function):
    def pair(shape, dtype):
        return tuple((x + 1j * x[::-1]).astype(dtype) for x in operands(function, *shape, np.float64))

    check(
        function, *(pair(shape, np.complex64) for shape in ((33, 50, 41), (1, 70, 3), (4, 0, 2), (60, 9, 1)))
    )
    check(function, (pair((20, 30, 25), np.complex128)[0], operands(function, 20, 30, 25, np.float32)[1]))


@pytest.mark.skipif("+avx2" not in host_target().features.split(","), reason="needs AVX2")
def test_the_tiles_of_narrower_vectors(tmp_path):
    def three_kinds(images, filters, a, b):
        return channels_first(images, filters), a @ b.T, a[:2] @ b.T

    arguments = (
        normal(1, 9, 8, 12, dtype=np.float32),
        normal(19, 9, 3, 3, dtype=np.float32),
        normal(45, 70),
        normal(21, 70),
    )
    specs = [InputSpec(x.shape, x.dtype.name) for x in arguments]
    oarlock.jit.export(three_kinds, tmp_path / "kinds", specs, target="avx2")
    check(three_kinds, arguments, compiled=oarlock.jit.load_exported(tmp_path / "kinds"))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.complex128, np.int32, bool])
def test_narrow_products_with_an_epilogue(dtype):
    def turned(points, matrix):
        return points @ matrix.T + matrix[:, 0], (points * points) @ matrix.T

    check(
        turned,
        *(((normal(3, n, 3) * 3).astype(dtype), (normal(2, 3) * 3).astype(dtype)) for n in (301, 0, 70)),
    )
