"""The generators that a whole process shares, and the functions that draw from them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from oarlock.frontend.library.random.pcg import PCG64
from oarlock.frontend.library.random.random_state import RandomState
from oarlock.frontend.library.random.standard import Random
from oarlock.frontend.model.table import implements, intrinsic, primitive
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime import generators
from oarlock.runtime.signatures import Source
from oarlock.tensor import sampling


def _shared(t: Tracer, find: Callable[[None], Any], spelling: str) -> Any:
    return t.inputs.load(Source.constant(None).result_of(find).spelt(spelling), find(None))


def _legacy(t: Tracer) -> Any:
    return _shared(t, generators.global_legacy, "np.random")


def _standard(t: Tracer) -> Any:
    return _shared(t, generators.global_standard, "random")


@intrinsic(sampling.generator)
def _for_tensors(t: Tracer) -> Any:
    return _shared(t, generators.global_for_tensors, "oarlock.seed")


@implements(sampling.seed)
def _seed_for_tensors(seed: Any) -> None:
    sampling.generator().bits.words[:] = PCG64(seed).words  # type: ignore[attr-defined]


global_random_state = primitive(_legacy)
"""The `RandomState` behind the functions of `np.random`."""


@implements("numpy.random.sample", "numpy.random.ranf")
def _random_sample(size: Any = None) -> Any:
    return global_random_state().random_sample(size)


def _call_method(owner: Callable[[Tracer], Any], name: str, t: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    return t.call(t.call(getattr, owner(t), name), *args, **kwargs)


for _module, _kind, _owner in (("numpy.random", RandomState, _legacy), ("random", Random, _standard)):
    for _name in (name for name in vars(_kind) if name.islower() and not name.startswith("_")):
        intrinsic(f"{_module}.{_name}", keeps_choices=True)(functools.partial(_call_method, _owner, _name))
