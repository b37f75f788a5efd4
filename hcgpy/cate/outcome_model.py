"""The outcome regression, and pseudo-outcomes that correct it for censoring and missing values."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from hcgpy.cate.analysis_sample import AnalysisSample
from hcgpy.families.family import Measure
from hcgpy.families.survival import Cox
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array
from hcgpy.regression.design_matrix import append_intercept, find_identified_columns
from hcgpy.regression.equation import fit_equation

# Weights for censoring and for short exposure are truncated here, so that no row dominates.
_MAX_WEIGHT = 20.0
# With fewer censored rows per coefficient, the censoring model has no covariates.
_MIN_CENSORED_PER_COEFFICIENT = 5


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """The outcome's equation, with the fit's terms and family and coefficients from a subsample."""

    columns: Array  # (k,): indices into the model matrix
    coefficients: Array  # (predictors, k + 1): of the standardized columns, with the intercept last
    auxiliary_parameters: Array  # (1, parameters)

    def predict_means(
        self, sample: AnalysisSample, treatment: float | None = None, at_mean: Collection[str] = ()
    ) -> Array:
        """Return the mean outcomes (reported levels, n) at the observed mediators.

        `treatment` sets the treatment to a coded value, and `at_mean` sets variables to their means.
        """
        spec, family = sample.spec, sample.spec.outcome.family
        matrix = sample.data.columns[1:].copy()
        if treatment is not None:
            block = spec.encode_factor(spec.treatment, np.array([treatment]))
            matrix[spec.get_columns(spec.treatment)] = block.T
        for term in spec.terms:
            if len(term.factors) == 1 and term.variables[0] in at_mean:
                matrix[term.columns] = spec.shift[term.columns, None]
        for interaction, left, right in spec.interaction_columns:
            matrix[interaction] = matrix[left] * matrix[right]
        columns = self.columns
        standardized = (matrix[columns] - spec.shift[columns, None]) / spec.scale[columns, None]
        linear_predictors = self.coefficients[:, :-1] @ standardized + self.coefficients[:, -1:]
        inverse_links = (
            family.build_inverse_link(self.auxiliary_parameters, Measure(level=level))
            for level in family.reported_levels
        )
        return np.vstack([inverse_link(linear_predictors[None]) for inverse_link in inverse_links])


def fit_outcome_model(study: Study, sample: AnalysisSample) -> OutcomeModel:
    """Fit the outcome's equation to the rows of `sample` whose outcome is observed."""
    spec = sample.spec
    sample = sample[sample.mask_observed([spec.outcome])]
    standardized, columns = sample.data.standardized, _select_columns(study)
    columns = columns[find_identified_columns(standardized[:, columns])]
    likelihood = sample.data.build_likelihood(spec.outcome_equation.index)
    equation = fit_equation(likelihood, standardized[:, np.append(columns, -1)], sample.weights)
    return OutcomeModel(columns, equation.coefficients, equation.auxiliary_parameters[None])


def get_selected_terms(study: Study) -> Array:
    """Return the mask (terms,) of the outcome's parents in the learned graph."""
    return study.point.fits.selected[0, study.design.spec.outcome_equation.index]


def _select_columns(study: Study) -> Array:
    """Return the admissible columns, except added baseline × mediator terms that were not selected.

    The functional form adds those on weak evidence, to protect coverage. Here their noise would
    appear as moderation.
    """
    spec = study.design.spec
    is_tentative = [
        term.is_added
        and term.role == "modifier"
        and len(term.variables) > 1
        and spec.treatment.name not in term.variables
        for term in spec.terms
    ]
    is_kept = ~np.array(is_tentative) | get_selected_terms(study)
    widths = study.design.constraints.width[spec.outcome_equation.index]
    return np.flatnonzero(spec.expand_term_widths(widths * is_kept))


@dataclass(frozen=True, eq=False)
class WeightedOutcome:
    """The observed outcome, weighted for censoring, missing values and exposure."""

    values: Array  # (reported levels, n): a value, level indicators, or an event by the horizon
    exposure: Array | float  # (n,)
    weights: Array  # (n,): zero if the outcome is missing or censored

    def compute_pseudo_outcomes(self, means: Array) -> Array:
        """Augment fitted `means` (reported levels, n) with their weighted residuals (AIPW)."""
        return means + self.weights * (self.values - means * self.exposure)


def weight_outcome(sample: AnalysisSample) -> WeightedOutcome:
    """Model the probability that each row's outcome is observed, and weight it by the inverse."""
    equation = sample.spec.outcome_equation
    response = sample.data.get_response(equation)
    values, exposure, is_censored = equation.family.get_observed_outcome(response)
    weights = sample.compute_observation_weights([equation.response])
    if is_censored is not None and is_censored.any():
        weights *= ~is_censored / _estimate_censoring_survival(sample, response.values, is_censored)
    if exposure is None:
        return WeightedOutcome(values, 1.0, weights)
    min_exposure = np.median(exposure) / _MAX_WEIGHT
    return WeightedOutcome(values, exposure, weights / np.maximum(exposure, min_exposure))


def _estimate_censoring_survival(sample: AnalysisSample, times: Array, is_censored: Array) -> Array:
    """Return the probability (n,) of being uncensored up to each row's time, by a Cox model."""
    post_baseline = np.flatnonzero(np.isin(sample.spec.roles, ("treatment", "mediator")))
    columns = np.hstack([sample.baseline, sample.data.standardized[:, post_baseline]])
    columns = append_intercept(columns[:, find_identified_columns(columns)])
    cox, weights = Cox(times, 1.0 * is_censored, times.max()), sample.weights[None]
    linear_predictor = np.zeros(weights.shape)
    if is_censored.sum() >= _MIN_CENSORED_PER_COEFFICIENT * columns.shape[1]:
        linear_predictor = fit_equation(cox, columns, sample.weights).predict_linear(columns)
    time_indices = np.searchsorted(cox.event_times, times, "left")
    baseline_hazards = cox.compute_hazards(linear_predictor, weights)[2][0, time_indices]
    return np.maximum(np.exp(-baseline_hazards * np.exp(linear_predictor[0])), 1 / _MAX_WEIGHT)
