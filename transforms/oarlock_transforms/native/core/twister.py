"""The step of the Mersenne Twister that comes once in 624 draws, and is too long to repeat at each."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.ops.random import TWISTER_WORDS, UINT32
from oarlock_transforms.native.core.builder import Integer, Pointer, Unit, for_
from oarlock_transforms.target import Target

_MIDDLE, _MATRIX, _UPPER_BIT = 397, 0x9908B0DF, 0x80000000
_WIDTH = 8


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def twist(address: Lanes) -> None:
        key = Pointer.at(address, UINT32)

        def renew(at: Integer, following: int, middle: int, width: int) -> None:
            place = key + at
            joined = place.load(width) & _UPPER_BIT | (place + following).load(width) & _UPPER_BIT - 1
            place.store((place + middle).load(width) ^ joined >> 1 ^ (joined & 1) * _MATRIX)

        wraps, last = TWISTER_WORDS - _MIDDLE, TWISTER_WORDS - 1
        for start, stop, middle in ((0, wraps, _MIDDLE), (wraps, last, -wraps)):
            rest = stop - (stop - start) % _WIDTH
            with for_(start, rest, _WIDTH) as at:
                renew(at, 1, middle, _WIDTH)
            with for_(rest, stop) as at:
                renew(at, 1, middle, 1)
        renew(last, -last, -wraps, 1)
