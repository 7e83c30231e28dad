"""One persistent thread pool.

The caller deals a kernel's tasks out in equal ranges, so that the same thread sees the same data each
time. Moving a cache line between cores can take over 100 ns, so a helper gets its range, and says that it
is done, in one line of its own. The caller takes back a range whose helper has not started, so a sleeping
or descheduled one costs nothing. Threads take chunks from each other only in long kernels, where an even
finish matters more than whose cache holds the data.

Every other kernel takes its chunks last first, and so starts on the data that is still in the core's cache.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, constant, lesser, select
from oarlock_dialect.types import INT32
from oarlock_transforms.native.core.builder import (
    Unit,
    Variable,
    atomic_add,
    atomic_load,
    atomic_swap,
    ceiling,
    for_,
    leave,
    publish,
    return_if,
    stack,
    when,
    while_,
    word,
)
from oarlock_transforms.native.core.clock import now
from oarlock_transforms.native.core.frame import Field, Record
from oarlock_transforms.target import Target

MAX_THREADS = 256
LINE = 16
"""Words that different threads write are this far apart."""
SPIN_NANOSECONDS = 200_000
HELPER_STACK_BYTES = 4 << 20
CHUNKS_PER_THREAD = 8
STEAL_NANOSECONDS = 100_000
"""A thread whose own share took longer helps with the others'."""


class _Share(Record):
    """One thread's part of a kernel. The first eight fields, a cache line, are its mailbox."""

    epoch, ticket, done = map(Field, range(3))
    """Whoever swaps the ticket for 0 runs the share."""
    part, arguments, first, end, grain = map(Field, range(3, 8))
    """A negative grain takes the chunks backwards."""
    chunks_left, chunks_run = Field(LINE), Field(LINE + 1)

    @property
    def chunks(self) -> Lanes:
        return ceiling(self.end - self.first, abs(self.grain))


class _Pool(Record):
    threads, started, epoch = Field(0), Field(LINE), Field(LINE + 1)

    def __init__(self, unit: Unit) -> None:
        super().__init__(unit.state("thread_pool", _POOL_WORDS).address)
        self.busy, self.sleeping, self.mutex, self.condition = (
            self.words + LINE * line for line in range(2, 6)
        )

    def share(self, thread: Lanes) -> _Share:
        return _Share((self.words + (thread * 2 + 6) * LINE).address)


_POOL_WORDS = (6 + 2 * MAX_THREADS) * LINE


def define(unit: Unit, target: Target) -> None:
    def relax() -> None:
        if target.is_x86:
            unit.call("llvm.x86.sse2.pause", returns=None)
        else:
            unit.call("llvm.aarch64.hint", constant(1, INT32), returns=None)

    @unit.function
    def reset_threads(count: Lanes) -> None:
        """Before the first call, and after a fork, which leaves no helpers."""
        pool = _Pool(unit)
        unit.call("memset", pool.address, 0, _POOL_WORDS * 8)
        unit.call("pthread_mutex_init", pool.mutex.address, 0)
        unit.call("pthread_cond_init", pool.condition.address, 0)
        pool.threads = lesser(count, MAX_THREADS)

    @unit.function
    def thread_count() -> Lanes:
        return _Pool(unit).threads

    @unit.function
    def chunks_run(thread: Lanes) -> Lanes:
        return _Pool(unit).share(thread).chunks_run

    @unit.function
    def drain(thread: Lanes, owner: Lanes) -> None:
        """Run chunks of `owner`'s share while there are any. One that is not begun has none."""
        pool, left = _Pool(unit), Variable(0)
        share = pool.share(owner)

        def take() -> Lanes:
            left.set(atomic_add(share.place("chunks_left"), -1))
            return left.get() > 0

        with while_(take):
            grain = abs(share.grain)
            first = share.first + select(share.grain < 0, left.get() - 1, share.chunks - left.get()) * grain
            unit.call_address(share.part, share.arguments, first, lesser(first + grain, share.end))
            pool.share(thread).chunks_run += 1

    @unit.function
    def work(thread: Lanes, owner: Lanes) -> None:
        """Run `owner`'s share, unless another thread has its ticket."""
        pool = _Pool(unit)
        share = pool.share(owner)
        return_if(atomic_load(share.place("ticket")).eq(0))
        return_if(atomic_swap(share.place("ticket"), 0).eq(0))
        since = now(unit)
        publish(share.place("chunks_left"), share.chunks)
        drain(thread, owner)
        with when(abs(now(unit) - since) > STEAL_NANOSECONDS), for_(1, pool.threads) as distance:
            drain(thread, (owner + distance) % pool.threads)
        publish(share.place("done"), 1)

    @unit.function
    def helper(thread: Lanes) -> None:
        pool, seen = _Pool(unit), Variable(0)
        epoch = pool.share(thread).place("epoch")

        def idle() -> Lanes:
            return atomic_load(epoch).eq(seen.get())

        with while_(lambda: word(0).eq(0)):
            since = now(unit)
            with while_(lambda: (abs(now(unit) - since) < SPIN_NANOSECONDS) & idle()):
                relax()
            with when(idle()):
                unit.call("pthread_mutex_lock", pool.mutex.address)
                atomic_add(pool.sleeping, 1)
                with while_(idle):
                    unit.call("pthread_cond_wait", pool.condition.address, pool.mutex.address)
                atomic_add(pool.sleeping, -1)
                unit.call("pthread_mutex_unlock", pool.mutex.address)
            seen.set(atomic_load(epoch))
            work(thread, thread)

    @unit.function
    def start_helpers() -> None:
        pool, settings = _Pool(unit), stack(LINE)
        unit.call("pthread_attr_init", settings.address)
        unit.call("pthread_attr_setstacksize", settings.address, HELPER_STACK_BYTES)
        with for_(1, pool.threads) as thread:
            # If this fails, the other threads take the missing one's range.
            unit.call(
                "pthread_create", stack(1).address, settings.address, unit.address_of("oar_helper"), thread
            )
        unit.call("pthread_attr_destroy", settings.address)
        pool.started = 1

    @unit.function
    def parallel(
        frame: Lanes, part: Lanes, arguments: Lanes, tasks: Lanes, grain: Lanes, wanted: Lanes
    ) -> None:
        """Run `part(arguments, begin, end)` over `range(tasks)` on up to `wanted` threads, cut at multiples of `grain`.

        A negative grain keeps every thread's chunks in order, for tasks that each fetch the next one's data.
        """
        pool, keeps_order, grain = _Pool(unit), grain < 0, abs(grain)
        unit.call("oar_begin_blocking", frame)
        grains, alone = ceiling(tasks, grain), Variable(1)
        sharers = lesser(lesser(pool.threads, wanted), grains)
        with when(sharers > 1):
            alone.set(atomic_swap(pool.busy, 1))
        with when(alone.get().ne(0)):
            unit.call_address(part, arguments, 0, tasks)
            unit.call("oar_end_blocking", frame)
            leave()
        with when(pool.started.eq(0)):
            start_helpers()
        pool.epoch += 1
        chunk = grain * ceiling(grains, sharers * CHUNKS_PER_THREAD)
        with for_(0, sharers) as thread:
            share = pool.share(thread)
            share.first, share.end = (
                lesser(ceiling(grains * (thread + k), sharers) * grain, tasks) for k in (0, 1)
            )
            share.part, share.arguments, share.done = part, arguments, 0
            share.grain = select((pool.epoch & 1).ne(0) | keeps_order, chunk, -chunk)
            publish(share.place("ticket"), 1)
            publish(share.place("epoch"), pool.epoch)
        with when(atomic_add(pool.sleeping, 0).ne(0)):  # Unlike a load, this cannot pass the stores above.
            unit.call("pthread_mutex_lock", pool.mutex.address)
            unit.call("pthread_cond_broadcast", pool.condition.address)
            unit.call("pthread_mutex_unlock", pool.mutex.address)
        with for_(0, sharers) as owner:
            work(0, owner)
        spins = Variable(0)
        with for_(1, sharers) as thread, while_(lambda: atomic_load(pool.share(thread).place("done")).eq(0)):
            relax()
            spins.set(spins.get() + 1)
            with when(spins.get() > 4096):  # The helper may be waiting for this very core.
                unit.call("sched_yield")
        atomic_swap(pool.busy, 0)
        unit.call("oar_end_blocking", frame)
