"""Smoothed marginal distributions to simulate from. They store no row of the data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from hcgpy.design.design import Design
from hcgpy.estimands.subgroups import MAX_DISTINCT_VALUES
from hcgpy.fitting.equations import Coefficients
from hcgpy.numerics.arrays import Array
from hcgpy.serialization.records import register_record

# The probabilities of a continuous distribution's stored quantiles.
_PROBABILITIES = np.array([1, 2.5, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 97.5, 99]) / 100
_MAX_NORMAL_SCORE = 8.0  # No draw reaches it.
_MEAN_GRID_SIZE = 2**14  # the points of the midpoint rule for a distribution's mean
_MAX_ROWS = 20_000  # Quantiles are estimated from at most this many rows, which bounds the cost.


@register_record
@dataclass(frozen=True)
class Marginal:
    """A discrete distribution, or the quantiles and the mean of a continuous one."""

    values: list[float]
    shares: list[float]  # the cumulative probability at each value
    mean: float | None  # None if it is discrete

    @classmethod
    def from_values(cls, values: Array, weights: Array, is_discrete: bool = False) -> Marginal:
        """Estimate the distribution of weighted values."""
        distinct, inverse = np.unique(values, return_inverse=True)
        mass = np.bincount(inverse, weights) / weights.sum()
        if is_discrete or len(distinct) <= MAX_DISTINCT_VALUES:
            return cls(distinct.tolist(), np.cumsum(mass).tolist(), None)
        quantiles = np.interp(_PROBABILITIES, np.cumsum(mass) - mass / 2, distinct)
        return cls(quantiles.tolist(), _PROBABILITIES.tolist(), float(mass @ distinct))

    def compute_quantiles(self, probabilities: Array) -> Array:
        """Evaluate the inverse distribution function."""
        if self.mean is None:
            return np.array(self.values)[np.searchsorted(self.shares[:-1], probabilities)]
        return self._interpolate_quantiles(probabilities) + self._mean_shift

    @cached_property
    def _mean_shift(self) -> float:
        """The shift that gives the interpolated distribution the stored mean."""
        grid = (np.arange(_MEAN_GRID_SIZE) + 0.5) / _MEAN_GRID_SIZE
        return float((self.mean or 0.0) - self._interpolate_quantiles(grid).mean())

    def _interpolate_quantiles(self, probabilities: Array) -> Array:
        """Interpolate and extrapolate the stored quantiles linearly in the normal score."""
        scores, values = ndtri(self.shares), np.array(self.values)
        slopes = np.diff(values) / np.diff(scores)
        low, high = -_MAX_NORMAL_SCORE, _MAX_NORMAL_SCORE
        ends = values[[0, -1]] + slopes[[0, -1]] * ([low, high] - scores[[0, -1]])
        return np.interp(ndtri(probabilities), [low, *scores, high], [ends[0], *values, ends[1]])


def estimate_marginals(design: Design, coefficients: Coefficients) -> list[Marginal | None]:
    """Return the distribution of each exogenous variable, and of each linear equation's residuals.

    The list follows `spec.variables`, with None for a response with a non-identity link.
    """
    spec, data = design.spec, design.data
    rows = np.flatnonzero(data.is_complete)[:: design.sample.n_stored // _MAX_ROWS + 1]
    values, weights = data.values[rows], design.sample.weights[rows]
    columns = spec.build_matrix(values)
    responses = {equation.response.name for equation in spec.equations}
    marginals: list[Marginal | None] = []
    for variable, coded in zip(spec.variables, values.T, strict=True):
        if variable.name not in responses:
            marginals.append(Marginal.from_values(coded, weights, variable.is_discrete))
        elif variable.family.is_linear:
            equation = spec.get_equation(variable.name)
            k = equation.predictors.start
            fitted = columns @ coefficients.slopes[0, k] + coefficients.intercepts[0, k]
            marginals.append(Marginal.from_values(columns[:, equation.column] - fitted, weights))
        else:
            marginals.append(None)
    return marginals
