"""Golden programs that draw random numbers."""

import random

import numpy as np
from golden_programs import golden


@golden((np.random.default_rng(1), np.random.RandomState(2), random.Random(3), 5))
def draws(rng, legacy, standard, seed):
    own = np.random.default_rng(seed)
    unseeded = np.random.default_rng().random() < 1
    return (
        rng.normal(size=3),
        rng.poisson(2.0),
        (legacy.randint(seed), legacy.rand(seed)),
        standard.random(),
        unseeded,
        own.spawn(1),
    )
