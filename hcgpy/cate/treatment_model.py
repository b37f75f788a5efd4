"""The model of the treatment given the baseline, which weights residuals in doubly robust scores."""

from dataclasses import dataclass

import numpy as np

from hcgpy.cate.analysis_sample import AnalysisSample
from hcgpy.model.spec import ModelSpec
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.splines import build_natural_splines
from hcgpy.regression.design_matrix import append_intercept, find_identified_columns
from hcgpy.regression.least_squares import fit_least_squares

# Harrell's default quantiles for a restricted cubic spline with four knots.
_KNOT_QUANTILES = [0.05, 0.35, 0.65, 0.95]


@dataclass(frozen=True, eq=False)
class TreatmentModel:
    """The weights for each arm or dose that is compared with the control."""

    basis: Array  # (n, k): the treatment's columns
    basis_contrasts: Array  # (arms, k): the basis in each arm, minus that in the control
    # (arms, n): the Riesz representers. The mean of a response times these is the effect on it.
    representers: Array
    precisions: Array  # (arms, n): proportional to a score's inverse variance given the moderators


def has_nonlinear_effects(spec: ModelSpec) -> bool:
    """Whether the model has a non-identity link, or a spline or an interaction of a mediator."""
    return bool(spec.nonlinear_nodes) or "modifier" in spec.roles


def fit_treatment_model(sample: AnalysisSample, moderators: Array) -> TreatmentModel:
    """Model the treatment given the baseline, without reading any mediator or outcome."""
    if sample.spec.treatment.levels:
        return _fit_categorical_treatment(sample, moderators)
    return _fit_continuous_treatment(sample)


def _fit_categorical_treatment(sample: AnalysisSample, moderators: Array) -> TreatmentModel:
    """Use inverse propensity weights, normalized to a mean of 1 for each arm (Hájek)."""
    design, arms = sample.design, sample.treatment.astype(int)
    control, treated = int(design.control), np.array(design.treated, int)
    indicators = np.eye(len(design.spec.treatment.levels or ()))
    propensities = sample.estimate_propensity_scores(arms, sample.baseline)
    weights = indicators[:, arms] / propensities
    weights /= np.average(weights, axis=1, weights=sample.weights)[:, None]
    # Precisions depend on the moderators alone. Dependence on covariates would change the estimand.
    log_variances = np.log(1 / propensities[treated] + 1 / propensities[control]).T
    columns = append_intercept(moderators, moderators**2)
    smoothed = columns @ fit_least_squares(columns, log_variances, sample.weights)
    return TreatmentModel(
        basis=indicators[arms, 1:],
        basis_contrasts=(indicators[treated] - indicators[control])[:, 1:],
        representers=weights[treated] - weights[control],
        precisions=np.exp(-np.maximum(smoothed, log_variances.min(axis=0))).T,
    )


def _fit_continuous_treatment(sample: AnalysisSample) -> TreatmentModel:
    """Use the weights of a regression on the residualized dose (Frisch–Waugh–Lovell)."""
    design, spec, n = sample.design, sample.spec, len(sample)
    doses = np.concatenate([[design.control], design.treated, sample.treatment])
    if has_nonlinear_effects(spec) and not spec.treatment.knots:
        columns = _build_spline_basis(sample.treatment, doses)
    else:
        columns = spec.treatment.evaluate_basis(doses)
    columns = columns[:, find_identified_columns(columns[-n:])]
    columns = (columns - columns[-n:].mean(axis=0)) / columns[-n:].std(axis=0)
    basis, basis_contrasts = columns[-n:], columns[1:-n] - columns[0]

    def residualize_columns(responses: Array, predictors: Array) -> Array:
        predictors = append_intercept(predictors)
        return responses - predictors @ fit_least_squares(predictors, responses, sample.weights)

    confounders = sample.baseline
    if basis.shape[1] > 1 and confounders.shape[1]:
        expected_dose = basis[:, 0] - residualize_columns(basis[:, 0], confounders)
        confounders = np.hstack([confounders, _build_spline_basis(expected_dose, expected_dose)])
    residuals = residualize_columns(basis, confounders)
    covariance = (residuals.T * sample.weights) @ residuals / sample.weights.sum()
    representers = basis_contrasts @ np.linalg.pinv(covariance, hermitian=True) @ residuals.T
    return TreatmentModel(basis, basis_contrasts, representers, np.ones(representers.shape))


def _build_spline_basis(observed: Array, values: Array) -> Array:
    """Evaluate at `values` a natural spline basis with knots at quantiles of `observed`."""
    knots = np.unique(np.quantile(observed, _KNOT_QUANTILES))
    nonlinear_columns = [build_natural_splines(knots)(values)] if len(knots) > 2 else []
    return np.column_stack([values, *nonlinear_columns])
