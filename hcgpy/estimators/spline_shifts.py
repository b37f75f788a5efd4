"""The change in a spline's mean when its mediator is shifted, as by an earlier mediator alone.

No regression gives that mean. So the rows are reduced to a few quadrature points, which represent how
the mediator and its shift vary about their means, and the spline is averaged over those.
"""

import numpy as np

from hcgpy.design.design import Design
from hcgpy.estimators.averages import PopulationAverager
from hcgpy.estimators.outcome_terms import MediatorSpline
from hcgpy.numerics.arrays import Array, sum_by_group
from hcgpy.numerics.blas import limit_blas_threads
from hcgpy.regression.least_squares import fit_least_squares

# Strata of the mediator's value, each halved by the size of the treatment's effect on it. A spline
# has few knots, so it is nearly linear within one.
_STRATUM_COUNT = 16
# A subsample of this size locates the points, so that the cost does not grow with the rows.
_MAX_ROW_COUNT = 20_000
# Values closer than this many standard deviations are tied, so that rounding never decides a stratum.
_TIE_TOLERANCE = 1e-9


class SplineShift:
    """One mediator's spline, in some populations under the control."""

    def __init__(
        self,
        design: Design,
        averager: PopulationAverager,
        spline: MediatorSpline,
        slopes: Array,
        reduced_form: Array,
        control: Array,
        change: Array,
    ) -> None:
        """`slopes` (batch, columns) are the spline's, and `reduced_form` (batch, ·) the mediator's."""
        self.spline = spline
        self._slopes = slopes
        self._averager = averager
        self._weights, deviations, self._baseline = _build_quadrature(
            design, spline, averager.is_unfixed, control, change
        )
        means = averager.average_forms((reduced_form @ control)[:, None])[:, 0]
        self._points = means.T[:, :, None] + deviations  # (batch, populations, points)
        self._reference = spline.evaluate_combination(slopes, self._points)

    def compute_difference(self, shift: Array) -> Array:
        """Return the change (populations, batch) in the mean from a baseline vector (batch, ·)."""
        mean = self._averager.average_forms(shift[:, None])[:, 0]
        points = self._points + (mean.T[:, :, None] + (shift @ self._baseline.T)[:, None])
        values = self.spline.evaluate_combination(self._slopes, points)
        return ((values - self._reference) @ self._weights).T


@limit_blas_threads()  # The points must be identical for every caller, whatever its thread count.
def _build_quadrature(
    design: Design, spline: MediatorSpline, is_unfixed: Array, control: Array, change: Array
) -> tuple[Array, Array, Array]:
    """Return each point's weight, and the deviations of its mediator and baseline from their means."""
    spec, rows = design.spec, slice(None, None, design.sample.n_stored // _MAX_ROW_COUNT + 1)
    columns, weights = design.data.columns[:, rows], design.sample.weights[rows]
    weights = weights / weights.sum()
    column, n = spec.mediator_columns[spline.mediator], spec.n_premediator
    mediator = columns[1 + column] - weights @ columns[1 + column]
    standardized = (columns[1 : 1 + n].T - spec.shift[:n]) / spec.scale[:n]
    regressors = np.column_stack([standardized, columns[0]])
    coefficients = fit_least_squares(regressors, mediator, weights)
    slopes = coefficients[:n] / spec.scale[:n]
    baseline = columns[: len(is_unfixed)].T * is_unfixed
    baseline = baseline - weights @ baseline
    under_control = mediator - regressors @ coefficients + baseline @ (slopes @ control[:n])
    effect = baseline @ (slopes @ change[:n])

    tolerance = _TIE_TOLERANCE * spec.scale[column]
    ranks = np.searchsorted(np.sort(under_control), under_control - tolerance)
    points = 2 * (ranks * _STRATUM_COUNT // len(ranks)) + (effect > tolerance)
    table = np.column_stack([np.ones(len(ranks)), under_control, baseline]) * weights[:, None]
    sums = sum_by_group(table, points, 2 * _STRATUM_COUNT)
    sums = sums[sums[:, 0] > 0]
    return sums[:, 0], sums[:, 1] / sums[:, 0], sums[:, 2:] / sums[:, :1]
