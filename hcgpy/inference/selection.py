"""Selective inference: adjust a fit's intervals for the screen that selected its mediators.

The statistic of a path that barely passed its test is biased away from zero (the winner's curse).
Conditional on selection it is a truncated normal variable, whose inversion gives confidence limits
that extend further towards zero. Each resample's statistic is shifted to match, and any other quantity
follows its regression on the statistics. A path far above the threshold needs no adjustment.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from hcgpy.fitting.replicates import Replicates
from hcgpy.inference.reselection import Reselection
from hcgpy.numerics.arrays import Array

# A path that exceeds its threshold by fewer standard errors is *borderline*, and is adjusted.
CLEAR_MARGIN = 4.0
# The regression on the statistics needs this many resamples for each borderline path.
MIN_DRAWS_PER_PATH = 3
# Draws this many standard errors below the estimate are shifted fully, and those as far above are not
# shifted, so that an interval always reaches the estimate.
_FULL_SHIFT_Z = 1.5
# The regression on the statistics ignores directions with a smaller relative singular value.
_RANK_TOLERANCE = 1e-6
# Bisection for a conditional limit starts at this many standard errors, and ends within about 1e-11.
_LOWEST_LIMIT, _BISECTION_STEPS = -10.0, 40


@dataclass(frozen=True)
class ScreenSelection:
    """The results of a screen that the fit to its selected mediators requires."""

    n_screened: int
    n_given: int  # the number of rows given to the screen
    fdr: float
    factors: list[str]  # the covariates that are hidden factors
    companions: list[str]  # the mediators that are not discoveries
    statistics: Array  # (borderline paths,): the absolute z statistics
    margins: Array  # (borderline paths,): their excess over the threshold
    deviations: Array  # (draws, borderline paths): their change in each resample

    def extend_reselection(self, earlier: Reselection | None) -> Reselection | None:
        """Return the adjustment of the draws for the screen, added to an `earlier` one."""
        if not self.deviations.size:
            return earlier
        conditional = compute_conditional_limits(
            self.statistics, self.statistics - self.margins, self.deviations
        )
        fraction = np.clip((1 - self.deviations / _FULL_SHIFT_Z) / 2, 0, 1)
        changes = fraction * np.minimum(conditional - self.statistics - self.deviations, 0)
        regression = np.linalg.pinv(self.deviations, _RANK_TOLERANCE).T
        if earlier is None:
            return Reselection(regression, changes.T)
        return Reselection(
            np.hstack([earlier.regression, regression]), np.vstack([earlier.changes, changes.T])
        )


def resample_statistics(bootstrap: Replicates, unit_scores: Array) -> Array:
    """Return each resample's standardized sums (draws, paths) of `unit_scores` (units, paths)."""
    if not len(bootstrap):
        return np.empty((0, unit_scores.shape[1]))
    centered = unit_scores - unit_scores.mean(axis=0)
    sums = np.vstack([counts @ centered for _, _, counts in bootstrap.iterate_blocks()])
    return (sums - sums.mean(axis=0)) / (sums.std(axis=0) + np.finfo(float).tiny)


def compute_conditional_limits(statistics: Array, thresholds: Array, deviations: Array) -> Array:
    """Return the confidence limits of a normal mean, conditional on |statistic| > threshold.

    Without a threshold, the limit at a deviation is the statistic plus that deviation.
    """
    log_target = log_ndtr(deviations)
    low, high = np.full(deviations.shape, _LOWEST_LIMIT), statistics + np.abs(deviations) + 1
    for _ in range(_BISECTION_STEPS):
        mean = (low + high) / 2
        log_selected = np.logaddexp(log_ndtr(mean - thresholds), log_ndtr(-mean - thresholds))
        too_low = log_ndtr(mean - statistics) - log_selected < log_target
        low, high = np.where(too_low, mean, low), np.where(too_low, high, mean)
    return (low + high) / 2
