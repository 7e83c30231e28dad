"""`rvs`: the shape of a sample, and the generator that it is drawn from."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import as_tuple, joint_shape
from oarlock.frontend.library.random.shared import global_random_state
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import primitive
from oarlock.frontend.state.tracer import Tracer


def generator_for(random_state: Any) -> Any:
    if random_state is None or random_state is np.random:
        return global_random_state()
    if isinstance(random_state, int | np.integer):
        return np.random.RandomState(random_state)
    if not isinstance(random_state, np.random.RandomState | np.random.Generator):
        raise ValueError("this `random_state` cannot be used to seed a numpy.random.RandomState instance")
    return random_state


@primitive
def is_single(t: Tracer, size: Any) -> Any:
    """Whether SciPy drops an axis. An open size thus leaves the rank open, and is fixed if that leads to a refusal."""
    t.inputs.if_refused |= v.hints_of(size)
    return t.equals(size, 1)


def _without_leading_ones(sample: Any) -> Any:
    return _without_leading_ones(sample[0]) if np.ndim(sample) and is_single(len(sample)) else sample


def _fitted(parameter: Any, rank: int) -> Any:
    """With no more than `rank` axes. Those that it loses have one element."""
    return parameter.reshape(parameter.shape[parameter.ndim - rank :]) if parameter.ndim > rank else parameter


def draw(member: Any, size: Any, random_state: Any) -> Any:
    """Without a `size`, the sample has the shape of the parameters, less any axes of one element at its start."""
    is_discrete = member.scale is None
    scale = np.asarray(1) if is_discrete else member.scale
    joint: Any = ()
    for parameter in (*member.shapes, member.loc, scale):
        joint = joint_shape(joint, parameter.shape)
    shape = joint if size is None else tuple([operator.index(n) for n in as_tuple(size)])
    if joint_shape(joint, shape) != (1,) * (len(joint) - len(shape)) + shape:
        raise ValueError("size does not match the broadcast shape of the parameters.")
    if not np.all(np.broadcast_to(member.has_valid_shapes & (scale >= 0), joint)):
        raise ValueError(
            "Domain error in arguments. The `scale` parameter must be positive for all distributions, "
            "and many distributions have restrictions on shape parameters."
        )
    member.shapes = tuple([_fitted(x, len(shape)) for x in member.shapes])
    loc = _fitted(member.loc, len(shape))
    if 0 in joint or (not is_discrete and np.all(scale == 0)):  # Nothing is drawn.
        sample = loc * np.ones(shape)
    else:
        standard = member.family.draw_standard(member, shape, generator_for(random_state))
        sample = standard * _fitted(scale, len(shape)) + loc
        sample = sample.astype(np.int64) if is_discrete else sample
    sample = _without_leading_ones(sample) if size is None else sample
    return int(sample) if is_discrete and not np.ndim(sample) else sample
