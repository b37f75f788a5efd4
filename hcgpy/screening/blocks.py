"""A block of mediators, validated and standardized for the score tests."""

from dataclasses import dataclass

import numpy as np

from hcgpy import limits
from hcgpy.errors import InputError
from hcgpy.messages import format_hint
from hcgpy.numerics.arrays import Array

# A mediator with a larger fraction of missing values is not tested.
MAX_MISSING_FRACTION = 0.2
# A standard deviation below this fraction of the mean is rounding error.
_CONSTANT_TOLERANCE = 1e-14


@dataclass(frozen=True)
class MediatorBlock:
    """One mediator a row, with mean 0 and variance 1. Missing values and untestable mediators are 0."""

    values: Array  # (mediators, n)
    is_missing: Array  # (mediators, n)
    sd: Array  # (mediators,), in the original units; 0 if untestable
    n_missing: Array  # (mediators,)


def standardize_block(columns: Array, names: Array) -> MediatorBlock:
    """Standardize columns (n, mediators) in place, and return them as a block."""
    values = columns.T
    is_missing = np.isnan(values)
    np.copyto(values, 0.0, where=is_missing)
    _check_magnitudes(values, names)
    n_missing = np.count_nonzero(is_missing, axis=1)
    n_observed = np.maximum(len(columns) - n_missing, 1)
    mean = values.sum(axis=1) / n_observed
    values -= mean[:, None]
    np.copyto(values, 0.0, where=is_missing)
    sd = np.sqrt(np.vecdot(values, values) / n_observed)
    is_constant = sd <= _CONSTANT_TOLERANCE * np.abs(mean)
    is_untestable = is_constant | (n_missing > MAX_MISSING_FRACTION * len(columns))
    sd[is_untestable] = 0.0
    is_missing[is_untestable] = False
    values *= np.divide(1, sd, out=np.zeros(len(sd)), where=~is_untestable)[:, None]
    return MediatorBlock(values, is_missing, sd, n_missing)


def _check_magnitudes(values: Array, names: Array) -> None:
    magnitudes, limit = np.maximum(values.max(axis=1), -values.min(axis=1)), limits.MAX_MAGNITUDE
    is_extreme = (magnitudes >= limit) | ((magnitudes > 0) & (magnitudes <= 1 / limit))
    if is_extreme.any():
        name, magnitude = str(names[is_extreme.argmax()]), magnitudes[is_extreme.argmax()]
        if np.isinf(magnitude):
            cause, remedy = f"{name!r} holds infinite values.", "Correct them, or set them"
        else:
            cause = f"{name!r} holds values of magnitude {magnitude:.3g}, which is too extreme."
            remedy = "Rescale it, or set a missing-value code"
        raise InputError(cause, f"{remedy} to missing{format_hint('missing')}.", column=name)
