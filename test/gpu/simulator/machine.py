"""The simulator's native half. Each GPU thread is a fiber, which runs until it must wait for others."""

import numpy as np
from mlir import ir

from oarlock_dialect.lanes import constant, select
from oarlock_dialect.registration import mlir_session
from oarlock_dialect.types import FLOAT16, FLOAT32, INT32, INT64
from oarlock_transforms.functions import name_of, programs
from oarlock_transforms.native.core.builder import (
    Pointer,
    Unit,
    Variable,
    for_,
    leave,
    return_if,
    stack,
    when,
    while_,
    word,
)
from oarlock_transforms.native.core.frame import Field, Record
from oarlock_transforms.native.core.to_llvm import convert_to_llvm, object_code
from oarlock_transforms.target import host_target
from simulator import layout
from simulator.layout import DEVICE, SLOT_BITS, SLOT_WORDS, SLOTS, STACK_BYTES, THREADS, WARP

DONE = 0
"""What a thread waits at: nothing, or twice a line's number, plus 1 for a barrier."""
MANY = THREADS
EDGE = 16


class State(Record):
    slots, stacks, kernel, arguments, block, thread, fault, epoch, first_epoch, fibers, free = map(
        Field, range(11)
    )


class Fiber(Record):
    WORDS = 96
    waits_at, turns = Field(0), Field(1)

    def offer(self, turn):
        """Room for what it shows the warp. Turns alternate, as a lane may be one ahead of its readers."""
        return self.words + 2 + (turn & 1) * 12

    @property
    def result(self):
        return self.words + 26

    @property
    def registers(self):
        return (self.words + 32).address


def build():
    with mlir_session():
        module = ir.Module.create()
        define(Unit(module))
        exported = list(map(name_of, programs(module)))
        convert_to_llvm(module)
        return object_code(module, host_target()), exported


def define(unit):
    def state():
        return State(unit.state("state", 11).address)

    def fiber(number):
        return Fiber(unit.state("fibers", (THREADS + 1) * Fiber.WORDS).address + number * (Fiber.WORDS * 8))

    def me():
        return fiber(state().thread)

    def scheduler():
        return fiber(word(THREADS))

    def low(x):
        """The kernels pass 32-bit integers."""
        return x.astype(INT32).astype(INT64)

    @unit.function
    def switch(source, target):
        with when(unit.call("_setjmp", source, returns=INT32).eq(0)):
            unit.call("_longjmp", target, 1)

    @unit.function
    def wait(at):
        me().waits_at = at
        switch(me().registers, scheduler().registers)

    def fault_if(condition, fault):
        with when(condition):
            state().fault = fault
            wait(DONE)

    @unit.function
    def fiber_main():
        with while_(lambda: constant(True, np.dtype(bool))):
            wait(DONE)
            unit.call_address(state().kernel, state().arguments)

    @unit.function
    def start_fiber(number):
        context = unit.state("context", 1024)
        unit.call("getcontext", context.address)
        context[1], context[2], context[4] = 0, state().stacks + number * STACK_BYTES, STACK_BYTES
        unit.call("makecontext", context.address, unit.address_of("oar_fiber_main"), 0)
        state().thread = number
        with when(unit.call("_setjmp", scheduler().registers, returns=INT32).eq(0)):
            unit.call("setcontext", context.address)

    @unit.function
    def run_warp(first, last):
        """Until all its lanes wait at one barrier, or are done."""
        with while_(lambda: state().fault.eq(0)):
            with for_(first, last) as thread, when(state().fault.eq(0)):
                state().thread = thread
                switch(scheduler().registers, fiber(thread).registers)
            at = fiber(first).waits_at
            with for_(first, last) as thread, when(fiber(thread).waits_at.ne(at) & state().fault.eq(0)):
                state().fault = layout.DIVERGENT_WARP
            return_if(at.eq(DONE) | (at & 1).eq(1))

    @unit.function
    def run_block(threads):
        state().first_epoch = state().epoch + 1
        with while_(lambda: state().fault.eq(0)):
            state().epoch += 1
            with for_(0, threads, WARP) as first:
                run_warp(first, select(first + WARP < threads, first + WARP, threads))
                with when(fiber(first).waits_at.ne(fiber(word(0)).waits_at) & state().fault.eq(0)):
                    state().fault = layout.DIVERGENT_BLOCK
            return_if(fiber(word(0)).waits_at.eq(DONE))

    @unit.function
    def set_up(slots, stacks, free):
        state().slots, state().stacks, state().free = slots, stacks, free

    @unit.function
    def launch(kernel, arguments, blocks, threads):
        """Returns the fault, if any. The last block runs first, since no order is promised."""
        with for_(state().fibers, threads) as number:
            start_fiber(number)
            state().fibers = number + 1
        state().kernel, state().arguments, state().fault = kernel, arguments, 0
        with for_(0, blocks) as number:
            state().block = blocks - 1 - number
            run_block(threads)
            with when(state().fault.ne(0)):
                state().fibers = 0
                leave(state().fault)

    @unit.function
    def thread_number():
        return state().thread

    @unit.function
    def block_number():
        return state().block

    @unit.function
    def access(address, size, alignment, is_store):
        """The host's address for a load or a store of a kernel."""
        number, offset = (address - DEVICE) >> SLOT_BITS, address & (1 << SLOT_BITS) - 1
        fault_if((number < 0) | (number >= SLOTS), layout.HOST)
        slot = Pointer.at(state().slots) + number * SLOT_WORDS
        fault_if(offset + size > slot[1], layout.OUTSIDE)
        fault_if((address & alignment - 1).ne(0), layout.MISALIGNED)
        return_if(slot[2].eq(0), slot[0] + offset)
        epoch = state().epoch
        mine = epoch * 2 * THREADS + state().thread

        def is_anothers(stamp):
            return (stamp // (2 * THREADS)).eq(epoch) & stamp.ne(mine)

        with for_(offset, offset + size) as byte:
            stamps = Pointer.at(slot[2]) + byte * 2
            written, read = stamps[0], stamps[1]
            fault_if(is_anothers(written) | (is_store.ne(0) & is_anothers(read)), layout.RACE)
            with when(is_store.ne(0)):
                stamps[0] = mine
            with when(is_store.eq(0)):
                fault_if(written // (2 * THREADS) < state().first_epoch, layout.UNWRITTEN)
                stamps[1] = select(is_anothers(read), epoch * 2 * THREADS + MANY, mine)
        return slot[0] + offset

    @unit.function
    def offer():
        return me().offer(me().turns).address

    def meet(line):
        """Wait for the warp. Gives a function from a lane to what that has offered."""
        turn = me().turns
        me().turns = turn + 1
        wait(line * 2)
        return lambda lane: fiber((state().thread & -WARP) + lane).offer(turn)

    @unit.function
    def butterfly(line, members, value, distance, clamp):
        fault_if(low(members).ne(-1) | low(clamp).ne(WARP - 1), layout.PARTIAL_SHUFFLE)
        Pointer.at(offer())[0] = value
        return meet(line)((state().thread ^ low(distance)) & WARP - 1)[0]

    def check_matrix(line, address, stride, item_size):
        fault_if((address & 31).ne(0) | (stride * item_size & 31).ne(0), layout.MISALIGNED)
        place = Pointer.at(offer())
        place[0], place[1] = address, stride
        first = meet(line)(word(0))
        fault_if(first[0].ne(address) | first[1].ne(stride), layout.DIVERGENT_WARP)

    # The layout of a fragment is the hardware's secret. Here a lane has a row of A or a column of B,
    # backwards if that came from a column-major matrix, and half a row of the sums.
    def in_fragment(k, is_column_major):
        return select(is_column_major.ne(0), EDGE - 1 - k, k)

    @unit.function
    def load_fragment(line, is_b, is_column_major, address, stride):
        check_matrix(line, address, low(stride), 2)
        own, along_depth = state().thread % EDGE, is_b.eq(is_column_major)
        with for_(0, EDGE) as k:
            offset = select(along_depth, own * low(stride) + k, k * low(stride) + own)
            element = Pointer.at(access(address + offset * 2, 2, 2, 0), FLOAT16).load()
            me().result.to(FLOAT16)[in_fragment(k, is_column_major)] = element
        return me().result.address

    @unit.function
    def multiply_fragments(line, a_is_column_major, b_is_column_major):
        lane, offers = state().thread % WARP, meet(line)
        with for_(0, 8) as j:
            total = me().result.to(FLOAT32) + j
            total.store((offers(lane) + 8).to(FLOAT32)[j])
            with for_(0, EDGE) as k:
                a = offers(lane // 2).to(FLOAT16)[in_fragment(k, a_is_column_major)]
                b = (offers(lane % 2 * 8 + j) + 4).to(FLOAT16)[in_fragment(k, b_is_column_major)]
                total.store(total.load() + a.astype(FLOAT32) * b.astype(FLOAT32))
        return me().result.address

    @unit.function
    def store_fragment(line, address, stride):
        """The sums come in the fiber's result."""
        check_matrix(line, address, low(stride), 4)
        lane = state().thread % WARP
        place = Pointer.at(access(address + (lane // 2 * low(stride) + lane % 2 * 8) * 4, 32, 4, 1), FLOAT32)
        with for_(0, 8) as j:
            place[j] = me().result.to(FLOAT32)[j]

    @unit.function
    def result():
        return me().result.address

    @unit.function
    def free(address, stream):
        """A call that fails frees its memory with the exception set, which Python code must not see."""
        held, error = Variable(unit.call("PyGILState_Ensure")), stack(3)
        unit.call("PyErr_Fetch", *((error + k).address for k in range(3)))
        status = unit.call_address(state().free, address, stream)
        unit.call("PyErr_Restore", error[0], error[1], error[2])
        unit.call("PyGILState_Release", held.get())
        return status
