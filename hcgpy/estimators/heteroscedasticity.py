"""The errors of linear mediators whose variance or distribution depends on the treatment.

Such an error is a scale times a standardized error, and the log scale is linear in the pre-mediator
columns. If the treatment is categorical, the standardized error has its own distribution in each
arm, and a row keeps its rank (quantile mapping).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hcgpy.families.family import MediatorValues
from hcgpy.fitting.equations import Coefficients
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.compiled import kernel
from hcgpy.numerics.exponential import exponential
from hcgpy.numerics.moments import compute_cross_products
from hcgpy.sampling.sample import DataSet

# A fixed number of Fisher scoring steps makes every resample cost the same.
_SCORING_STEPS = 3
# The cap on |residual| / scale, which keeps one outlier from setting the scale of similar rows.
_MAX_RESIDUAL_RATIO = 8.0
# An arm with fewer rows cannot estimate a distribution of its own.
_MIN_ARM_ROWS = 20


class _ErrorModel(NamedTuple):
    column: int  # among the mediators' columns
    residuals: Array  # (batch, n)
    coefficients: Array  # (batch, n_premediator + 1) of the log scale, the intercept last
    limits: tuple[Array, Array]  # (batch, 1): the range of the log scale in the data
    standardized: list[Array]  # (batch, n) under each condition


class HeteroscedasticErrors:
    """The change in the errors of heteroscedastic mediators under each treatment condition."""

    def __init__(
        self, data: DataSet, fitted: Coefficients, weights: Array, treatments: Sequence[float]
    ) -> None:
        self._data = data
        self._models: list[_ErrorModel] = []
        spec = data.spec
        equations = [e for e in spec.mediator_equations if e.name in spec.form.heteroscedastic]
        if not equations:
            return
        premediator = slice(spec.n_premediator)
        design_matrix = data.standardized[:, [*range(spec.n_premediator), -1]]
        inverse_gram = np.linalg.inv(compute_cross_products(design_matrix, weights))
        arms = data.get_coded(spec.treatment.name).astype(int)
        maps_quantiles = spec.treatment.levels and np.bincount(arms).min() >= _MIN_ARM_ROWS
        for equation in equations:
            own = equation.predictors.start
            vectors = -np.hstack([fitted.intercepts[:, [own]], fitted.slopes[:, own]])
            vectors[:, 1 + equation.column] = 1.0
            residuals = vectors @ data.columns
            coefficients = _fit_log_scale(np.abs(residuals), design_matrix, weights, inverse_gram)
            log_scale = coefficients @ design_matrix.T
            standardized = residuals * exponential(-log_scale)
            errors = [standardized] * 2
            if maps_quantiles:
                errors = _map_to_arms(standardized, weights, arms, treatments)
            errors = [e - (np.vecdot(e, weights) / weights.sum(axis=1))[:, None] for e in errors]
            coefficients[:, :-1] /= spec.scale[premediator]
            coefficients[:, -1] -= coefficients[:, :-1] @ spec.shift[premediator]
            limits = log_scale.min(axis=1, keepdims=True), log_scale.max(axis=1, keepdims=True)
            column = spec.mediator_slices[equation.index].start
            self._models.append(_ErrorModel(column, residuals, coefficients, limits, errors))

    def compute_changes(self, rows: slice, substitutions: Sequence[Array]) -> list[MediatorValues]:
        """Return the errors of `rows` under each condition's substitution, less their residuals."""
        changes: list[MediatorValues] = [{}, {}]
        for condition, substitution in enumerate(substitutions):
            baseline = self._data.columns[: substitution.shape[1], rows]
            for model in self._models:
                log_scale = np.clip(model.coefficients @ substitution @ baseline, *model.limits)
                errors = exponential(log_scale) * model.standardized[condition][:, rows]
                changes[condition][model.column] = errors - model.residuals[:, rows]
        return changes


def _fit_log_scale(
    magnitudes: Array, design_matrix: Array, weights: Array, inverse_gram: Array
) -> Array:
    """Return the coefficients (batch, k) of a log-linear regression of the absolute residuals."""
    coefficients = np.zeros((len(magnitudes), design_matrix.shape[1]))
    coefficients[:, -1] = np.log(np.vecdot(magnitudes, weights) / weights.sum(axis=1))
    for _ in range(_SCORING_STEPS):
        ratios = magnitudes * exponential(-coefficients @ design_matrix.T)
        scores = ((np.minimum(ratios, _MAX_RESIDUAL_RATIO) - 1) * weights) @ design_matrix
        coefficients += np.matvec(inverse_gram, scores)
    return coefficients


def _map_to_arms(
    errors: Array, weights: Array, arms: Array, targets: Sequence[float]
) -> list[Array]:
    """Return each row's error (batch, n) at its own quantile in each of the `targets` arms."""
    arm_rows = [np.flatnonzero(arms == arm) for arm in range(arms.max() + 1)]
    sorted_rows = [rows[np.argsort(errors[:, rows], axis=1)] for rows in arm_rows]
    results = [errors.copy() for _ in targets]
    for mapped, target in zip(results, map(int, targets), strict=True):
        for arm, source in enumerate(sorted_rows):
            if arm != target:
                _map_quantiles(errors, weights, source, sorted_rows[target], mapped)
    return results


@kernel
def _map_quantiles(
    errors: Array, weights: Array, source: Array, target: Array, mapped: Array
) -> None:
    """Give each `source` row the mean error of the `target` rows over the same range of quantiles."""
    for b in range(len(errors)):
        error, weight = errors[b], weights[b]
        source_total = target_total = 0.0
        for i in source[b]:
            source_total += weight[i]
        for j in target[b]:
            target_total += weight[j]
        k, last = 0, target.shape[1] - 1
        available = weight[target[b, 0]]
        for i in source[b]:
            mass = needed = weight[i] * target_total / source_total
            total = 0.0
            while needed > available and k < last:
                total += available * error[target[b, k]]
                needed -= available
                k += 1
                available = weight[target[b, k]]
            total += needed * error[target[b, k]]
            available -= needed
            mapped[b, i] = total / mass if mass > 0 else 0.0
