"""exp and the logistic function, in a form that the compiler can vectorize (SIMD).

Without AVX-512, NumPy and SciPy use scalar code, which is three to four times as slow. That would
be half the time of a fit with a logit link, and up to a third of one with a survival outcome.
"""

import math
from collections.abc import Callable

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.compiled import kernel, subroutine

# log 2 in two parts, so that the product of the high part and an integer is exact.
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR_COEFFICIENTS = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_MAX_ARGUMENT = 700.0  # exp overflows near 709.8


def exponential(values: Array) -> Array:
    """Return exp(values), to within rounding error. `values` are clipped to ±700."""
    return _apply_elementwise(_fill_exponential, values)


def logistic(values: Array) -> Array:
    """Return 1 / (1 + exp(−values)), to within rounding error."""
    return _apply_elementwise(_fill_logistic, values)


def _apply_elementwise(fill: Callable[[Array, Array], None], values: Array) -> Array:
    results = np.empty(values.shape)
    fill(np.require(values, float, ["C", "W"]).reshape(-1), results.reshape(-1))
    return results


@subroutine
def _exp(value: float) -> float:
    """Range reduction: exp(t) = 2ᵏ·exp(r), with r small enough for a short Taylor series."""
    t = min(max(value, -_MAX_ARGUMENT), _MAX_ARGUMENT)
    k = np.floor(t * (1 / _LOG_2_HIGH) + 0.5)
    r, series = t - k * _LOG_2_HIGH - k * _LOG_2_LOW, 0.0
    for coefficient in _TAYLOR_COEFFICIENTS:
        series = series * r + coefficient
    power_of_two = np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)
    return series * power_of_two


@kernel
def _fill_exponential(values: Array, results: Array) -> None:
    for i in range(len(values)):
        results[i] = _exp(values[i])


@kernel
def _fill_logistic(values: Array, probabilities: Array) -> None:
    for i in range(len(values)):
        probabilities[i] = 1 / (1 + _exp(-values[i]))
