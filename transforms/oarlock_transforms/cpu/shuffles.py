"""Elements that lie a few apart in memory. Whole vectors and shuffles are many times faster than gathers."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock_dialect.lanes import Lanes, constant, shuffle
from oarlock_dialect.types import BOOL
from oarlock_transforms.native.core.builder import Pointer, first_lanes


def _piece_starts(stride: int, width: int) -> list[int]:
    """Vectors that cover `width` elements. The last ends on the last element, to touch nothing beyond it."""
    span = stride * (width - 1) + 1
    return [min(start, span - width) for start in range(0, span, width)]


def load_spaced(first: Pointer, stride: int, width: int, active: Lanes | None) -> Lanes:
    """`width` elements, `stride` apart. Only the first `active` need exist."""
    result = None
    for start in _piece_starts(stride, width):
        mask = None if active is None else first_lanes((active - 1) * stride + (1 - start), width)
        piece = (first + start).load(width, mask)
        places = [lane * stride - start for lane in range(width)]
        picks = [width + place if 0 <= place < width else lane for lane, place in enumerate(places)]
        result = shuffle(piece if result is None else result, piece, picks)
    assert result is not None
    return result


def store_spaced(first: Pointer, stride: int, value: Lanes, active: Lanes | None) -> None:
    """Store the first `active` lanes `stride` apart. What lies between them is not written."""
    width = value.width
    wanted = constant(True, BOOL, width) if active is None else first_lanes(active, width)
    places = range(stride * width)
    mask = shuffle(
        wanted, constant(False, BOOL, width), [width if k % stride else k // stride for k in places]
    )
    first.store(shuffle(value, value, [k // stride for k in places]), mask)


def store_interleaved(first: Pointer, columns: Sequence[Lanes], active: Lanes | None) -> None:
    """Store rows one after another. Each of `columns` has a lane for each row."""
    count, width = len(columns), columns[0].width
    for start in range(0, count * width, width):
        places = [divmod(start + lane, count) for lane in range(width)]
        piece = columns[0]
        for number, column in enumerate(columns):
            picks = [width + row if taken == number else lane for lane, (row, taken) in enumerate(places)]
            piece = shuffle(piece, column, picks)
        (first + start).store(piece, None if active is None else first_lanes(active * count - start, width))


def transposed(square: list[Lanes]) -> list[Lanes]:
    """Interleaving the two halves of the rows, once for each bit of their number, transposes them."""
    count, half = len(square), len(square) // 2
    low = [lane for pair in zip(range(half), range(count, count + half), strict=True) for lane in pair]
    for _ in range(half.bit_length()):
        pairs = zip(square[:half], square[half:], strict=True)
        square = [shuffle(a, b, [lane + shift for lane in low]) for a, b in pairs for shift in (0, half)]
    return square
