"""One persistent thread pool, and the GIL.

The caller deals a kernel's tasks out in equal ranges, so that the same thread tends to see the same
data. Each thread works through its own range and then through the others'. The caller never waits for
a helper that has not started, so a sleeping or descheduled one costs nothing.

Every other kernel takes its chunks last first, and so starts on the data that is still in the core's cache.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, constant, greater, lesser, select
from oarlock_dialect.types import INT32
from oarlock_transforms.cpu.native import (
    Pointer,
    Unit,
    Variable,
    atomic_add,
    atomic_load,
    atomic_swap,
    ceiling,
    for_,
    leave,
    return_if,
    stack,
    when,
    while_,
    word,
)
from oarlock_transforms.cpu.support.frame import Field, Frame, Record
from oarlock_transforms.cpu.target import Target

MAX_THREADS = 256
LINE = 16
"""Words that different threads write are this far apart."""
SPIN_NANOSECONDS = 200_000
SIGNAL_NANOSECONDS = 50_000_000
PAUSE_WORK = 1 << 20
HELPER_STACK_BYTES = 4 << 20
CHUNKS_PER_THREAD = 8


class _Pool(Record):
    part, arguments, grain, threads, started, backwards = map(Field, range(6))

    def __init__(self, unit: Unit) -> None:
        super().__init__(unit.state("thread_pool", _POOL_WORDS).address)
        self.busy, self.open, self.epoch, self.working, self.sleeping, self.mutex, self.condition = (
            self.words + LINE * line for line in range(1, 8)
        )

    def share(self, thread: Lanes) -> Pointer:
        """A thread's next task, the end of its range, how many chunks it has ever run, and its mirror."""
        return self.words + (thread + 8) * LINE


_POOL_WORDS = (8 + MAX_THREADS) * LINE


def now(unit: Unit) -> Lanes:
    time = stack(2)
    unit.call("clock_gettime", 0, time.address)  # The one clock with the same number on every system.
    return time[0] * 1_000_000_000 + time[1]


def release_gil(unit: Unit, frame: Frame) -> None:
    with when(frame.thread_state.eq(0)):
        frame.thread_state = unit.call("PyEval_SaveThread")


def acquire_gil(unit: Unit, frame: Frame) -> None:
    with when(frame.thread_state.ne(0)):
        unit.call("PyEval_RestoreThread", frame.thread_state)
        frame.thread_state = 0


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
        return _Pool(unit).share(thread)[2]

    @unit.function
    def work(thread: Lanes) -> None:
        pool = _Pool(unit)
        with for_(thread, thread + pool.threads) as turn:
            share, begin = pool.share(turn % pool.threads), Variable(0)

            def take() -> Lanes:
                begin.set(atomic_add(share, pool.grain))
                return begin.get() < share[1]

            with while_(take):
                first = select(pool.backwards.ne(0), share[3] - begin.get(), begin.get())
                unit.call_address(pool.part, pool.arguments, first, lesser(first + pool.grain, share[1]))
                pool.share(thread)[2] += 1

    @unit.function
    def helper(thread: Lanes) -> None:
        pool, seen = _Pool(unit), Variable(0)

        def idle() -> Lanes:
            return atomic_load(pool.epoch).eq(seen.get())

        with while_(lambda: word(0).eq(0)):
            since = now(unit)
            with while_(lambda: idle() & (abs(now(unit) - since) < SPIN_NANOSECONDS)):
                relax()
            with when(idle()):
                unit.call("pthread_mutex_lock", pool.mutex.address)
                atomic_add(pool.sleeping, 1)
                with while_(idle):
                    unit.call("pthread_cond_wait", pool.condition.address, pool.mutex.address)
                atomic_add(pool.sleeping, -1)
                unit.call("pthread_mutex_unlock", pool.mutex.address)
            seen.set(atomic_load(pool.epoch))
            atomic_add(pool.working, 1)
            with when(atomic_load(pool.open).ne(0)):
                work(thread)
            atomic_add(pool.working, -1)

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
    def parallel(frame: Lanes, part: Lanes, arguments: Lanes, tasks: Lanes, grain: Lanes) -> None:
        """Run `part(arguments, begin, end)` over `range(tasks)`, cut only at multiples of `grain`."""
        pool = _Pool(unit)
        release_gil(unit, Frame(frame))
        alone = Variable(1)
        with when((pool.threads > 1) & (tasks > grain)):
            alone.set(atomic_swap(pool.busy, 1))
        with when(alone.get().ne(0)):
            unit.call_address(part, arguments, 0, tasks)
            leave()
        with when(pool.started.eq(0)):
            start_helpers()
        grains = ceiling(tasks, grain)
        pool.part, pool.arguments = part, arguments
        pool.grain = grain * greater(grains // (pool.threads * CHUNKS_PER_THREAD), 1)
        with for_(0, pool.threads) as thread:
            first, end = (lesser(ceiling(grains * (thread + k), pool.threads) * grain, tasks) for k in (0, 1))
            share, last = pool.share(thread), first + (end - first - 1) // pool.grain * pool.grain
            share[0], share[1], share[3] = first, end, first + last
        pool.backwards ^= 1
        atomic_swap(pool.open, 1)
        atomic_add(pool.epoch, 1)
        with when(atomic_load(pool.sleeping).ne(0)):
            unit.call("pthread_mutex_lock", pool.mutex.address)
            unit.call("pthread_cond_broadcast", pool.condition.address)
            unit.call("pthread_mutex_unlock", pool.mutex.address)
        work(0)
        atomic_swap(pool.open, 0)
        spins = Variable(0)
        with while_(lambda: atomic_load(pool.working).ne(0)):
            relax()
            spins.set(spins.get() + 1)
            with when(spins.get() > 4096):  # The helper may be waiting for this very core.
                unit.call("sched_yield")
        atomic_swap(pool.busy, 0)

    @unit.function
    def pause(frame_address: Lanes) -> None:
        """Let other Python threads run, and now and then signal handlers. Returns 1 if one raised."""
        frame, time = Frame(frame_address), now(unit)
        frame.budget = PAUSE_WORK
        with when(abs(time - frame.last_signal_check) > SIGNAL_NANOSECONDS):
            frame.last_signal_check = time
            acquire_gil(unit, frame)
            return_if(unit.call("PyErr_CheckSignals", returns=INT32).ne(0), 1)
        release_gil(unit, frame)
