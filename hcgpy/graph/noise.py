"""The error distributions that a graph can be simulated with."""

import numpy as np

from hcgpy.numerics.arrays import Array

ERROR_DISTRIBUTIONS = ("normal", "skewed", "heavy", "unequal")
_HEAVY_TAIL_DF = 5  # the smallest integer at which Student's t has a finite kurtosis


def draw_errors(distribution: str, n: int, rng: np.random.Generator) -> Array:
    """Draw `n` errors with mean 0 and SD 1. For "unequal", the SD is log-uniform from 0.5 to 2."""
    if distribution == "skewed":
        return rng.exponential(size=n) - 1
    if distribution == "heavy":
        return rng.standard_t(_HEAVY_TAIL_DF, size=n) * np.sqrt(
            (_HEAVY_TAIL_DF - 2) / _HEAVY_TAIL_DF
        )
    return rng.standard_normal(n) * (2 ** rng.uniform(-1, 1) if distribution == "unequal" else 1)
