"""Code that LLVM's own passes have aborted on."""

from mlir import ir

from oarlock_dialect.registration import mlir_session
from oarlock_transforms.native.core.builder import Pointer, Unit, stack
from oarlock_transforms.native.core.to_llvm import convert_to_llvm, optimised
from oarlock_transforms.target import host_target


def test_room_on_the_stack_may_be_filled_backwards_by_vectors():
    with mlir_session():
        unit = Unit(module := ir.Module.create())

        @unit.function
        def swap_halves(address):
            room, given = stack(4), Pointer.at(address)
            (room + 2).store(given.load(2))
            room.store((given + 2).load(2) + 1)
            given.store(room.load(4))

        convert_to_llvm(module)
        result = optimised(module, host_target())
    result.verify()
    assert "alloca" not in str(result)
