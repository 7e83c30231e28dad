"""Bit casts, strides and flags."""

from samples.sample import lines

SAMPLES = lines(
    """
    x.view(np.uint8).sum(axis=1), v.view(np.int8)[::2], x.flags.c_contiguous, len(x.strides)
    np.lib.stride_tricks.as_strided(v, (len(v), 2), (v.strides[0], 0)) * 2, v.copy().setflags(write=False)
    """,
    special_values=False,
)
