"""What the simulator's native and Python halves share."""

# A device address is `DEVICE + (slot << SLOT_BITS) + offset`. No processor maps it, so the host cannot touch it.
DEVICE, SLOT_BITS, SLOTS = 1 << 54, 36, 1 << 18
SLOT_WORDS = 3
"""The memory behind a slot, its size, and for shared memory two stamps for each byte."""

THREADS, WARP = 1024, 32
STACK_BYTES = 1 << 18

FAULTS = (
    None,
    "a kernel touches host memory",
    "a kernel touches memory outside any allocation",
    "a misaligned access",
    "a race on shared memory",
    "a read of shared memory that nothing has written",
    "the lanes of a warp do not reach the same shuffle, matrix op or barrier",
    "the warps of a block do not reach the same barrier",
    "a shuffle that is not of the whole warp",
)
HOST, OUTSIDE, MISALIGNED, RACE, UNWRITTEN, DIVERGENT_WARP, DIVERGENT_BLOCK, PARTIAL_SHUFFLE = range(
    1, len(FAULTS)
)
