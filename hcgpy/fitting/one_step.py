"""One-step resamples of an equation with a non-identity link, whose cost is independent of the rows.

A resample's parameters are one Newton step from the sample's: the inverse information times the
resample's sum of the sampling units' scores (Kline and Santos, 2012). A few pilot resamples take a
second step, which measures the error of the first and gives its systematic part.
"""

from dataclasses import dataclass, replace

import numpy as np

from hcgpy.numerics.arrays import Array, split_range, sum_by_group
from hcgpy.regression.equation import FittedEquation
from hcgpy.regression.least_squares import solve_normal_equations
from hcgpy.sampling.sample import Sample
from hcgpy.sampling.schemes import Bootstrap

# The pilot resamples estimate a root mean square error to about 20%.
PILOT_COUNT = 32
# The largest root mean square error of any parameter, in standard errors. An error that is all
# skewness, as in a cell with few events, moves a 95% limit by half that fraction of the interval's
# width. Any other moves it far less.
MAX_STEP_ERROR = 0.1
# A rarer level or event could get a negative probability from a linear step.
MIN_EVENT_COUNT = 30
# The number of row weights held at once, which bounds memory.
_MAX_WEIGHT_VALUES = 2**21


@dataclass(frozen=True)
class ScoreExpansion:
    """An equation's parameters as a function of the sampling units' counts."""

    parameters: Array  # (p,): the sample's
    information: Array  # (p, p)
    dispersion: float  # see `Likelihood.estimate_dispersion`
    unit_influence: Array  # (units, p): the inverse information times each unit's sum of scores
    unit_shares: Array  # (units,): each unit's fraction of the total weight
    # (p,): the second step, per unit of the first step's squared length in the information's metric.
    # It keeps the mean of a nonlinear inverse link centered.
    curvature: Array
    step_error: float  # see `MAX_STEP_ERROR`; infinite if a pilot resample's parameters are invalid

    def compute_parameters(self, counts: Array) -> Array:
        """Return the parameters (batch, p) of the resamples with `counts` (batch, units)."""
        step = self.compute_step(counts)
        return self.parameters + step + self.measure_step(step)[:, None] * self.curvature

    def compute_step(self, counts: Array) -> Array:
        """Return the first step (batch, p), which is exactly zero if all counts are 1."""
        return (counts - 1) @ self.unit_influence / (counts @ self.unit_shares)[:, None]

    def measure_step(self, step: Array) -> Array:
        """Return the squared length (batch,) of steps (batch, p) in the information's metric."""
        return np.vecdot(step @ self.information, step)


def expand_scores(equation: FittedEquation, sample: Sample) -> ScoreExpansion:
    """Return the expansion of an equation that was fitted to all the rows of `sample`."""
    likelihood, design_matrix = equation.likelihood, equation.design_matrix
    is_free = likelihood.mask_free_parameters(np.ones((1, design_matrix.shape[1]), bool))[0]
    free, inverse = np.ix_(is_free, is_free), np.zeros(equation.information.shape)
    inverse[free] = solve_normal_equations(equation.information[free], np.eye(is_free.sum()))
    sample_fit = design_matrix, sample.weights[None], equation.parameters[None]
    linear = ScoreExpansion(
        parameters=equation.parameters,
        information=equation.information,
        dispersion=float(likelihood.estimate_dispersion(*sample_fit)[0]),
        unit_influence=sum_by_group(equation.scores, sample.units, sample.n_units) @ inverse,
        unit_shares=np.bincount(sample.units, sample.weights, sample.n_units) / sample.n_obs,
        curvature=np.zeros(len(inverse)),
        step_error=np.inf,
    )
    counts = Bootstrap(sample, PILOT_COUNT, seed=0).draw_counts(slice(0, PILOT_COUNT))
    with np.errstate(all="ignore"):  # A step on sparse data may overflow, and then fails the check.
        counts /= (counts @ linear.unit_shares)[:, None]
        first = linear.compute_step(counts)
        gradients = [
            likelihood.compute_gradient(
                design_matrix,
                sample.compute_row_weights(counts[block]),
                equation.parameters + first[block],
            )
            for block in split_range(PILOT_COUNT, _MAX_WEIGHT_VALUES // sample.n_stored)
        ]
        second, lengths = np.vstack(gradients) @ inverse, linear.measure_step(first)
        curvature = lengths @ second / (lengths @ lengths)
        errors = second - lengths[:, None] * curvature
        ratios = np.square(errors).sum(axis=0)[is_free] / np.square(first).sum(axis=0)[is_free]
    if not np.isfinite(ratios).all():
        return linear
    return replace(linear, curvature=curvature, step_error=float(np.sqrt(ratios.max(initial=0))))
