"""The outcome's equation: stepwise selection of its mediators, and their conditional tests."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hcgpy.numerics.arrays import Array, index_arrays
from hcgpy.regression.equation import fit_equation
from hcgpy.regression.stepwise import eliminate_backward, select_forward
from hcgpy.screening.blocks import MediatorBlock
from hcgpy.screening.design import ScreenDesign
from hcgpy.screening.scores import PathTest, ScaledProjection

_MAX_PREDICTORS = (
    200  # columns of mediators and their interactions, which bounds the cost of a pass
)
_MIN_EVENTS_PER_PREDICTOR = 4  # in units of the limiting sample size
# A proxy (the column `rival`) has at least this partial correlation with a mediator, and a p-value
# at most a ratio times the mediator's. One without a first path would be a coincidence, so it must
# fit much better.
MIN_PROXY_CORRELATION = 0.3
_P_RATIO_WITH_FIRST_PATH, _P_RATIO_WITHOUT_FIRST_PATH = 50.0, 0.1
_MAX_PROXIES = 3  # for each mediator, as each takes a refit
_MIN_WORKING_WEIGHT = 1e-12  # residuals are divided by its root
_PERFECT_FIT_TOLERANCE = 1e-13  # a smaller residual variance of the outcome is rounding error


class OutcomeRegression:
    """The outcome's regression on `predictors` (n, k), the treatment and the baseline."""

    def __init__(self, design: ScreenDesign, predictors: Array) -> None:
        columns = np.hstack([predictors, design.treatment, design.baseline])
        weights = design.weights
        if design.likelihood is None:
            self.projection = ScaledProjection(columns, weights)
            scaled = design.outcome * self.projection.sqrt_weights
            self.residuals = self.projection.compute_residuals(scaled)
            self.is_perfect_fit = np.mean(self.residuals**2) < _PERFECT_FIT_TOLERANCE
        else:
            equation = fit_equation(design.likelihood, columns, weights)
            self.coefficients = equation.coefficients[0]
            scores, working_weights = equation.score_residuals
            working_weights = np.maximum(working_weights[0], _MIN_WORKING_WEIGHT)
            self.projection = ScaledProjection(columns, weights * working_weights)
            self.residuals = weights * scores[0] / self.projection.sqrt_weights
            self.is_perfect_fit = np.False_
        modifiers = np.column_stack([np.ones(design.n_rows), design.moderators])
        directions = modifiers * self.residuals[:, None]
        self.test = PathTest(self.projection, directions, 1, design.clusters, winsorize=True)

    def estimate_slopes(self, residuals: Array) -> Array:
        """Return each mediator's slope if it were added: a one-step estimate, exact if linear."""
        return residuals @ self.residuals / (np.vecdot(residuals, residuals) + np.finfo(float).tiny)


@dataclass(frozen=True)
class ConditionalTest:
    """The second path of a mediator in the outcome's equation, given the others."""

    p_value: float
    slope: float
    row_scores: Array  # (n,)
    proxy: int | None  # the candidate whose adjustment gave `p_value`


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """The outcome's equation, with a subset of some candidate mediators."""

    design: ScreenDesign
    candidates: MediatorBlock
    values: Array  # (candidates, n), with missing values imputed
    terms: dict[int, bool]  # by candidate included: whether it interacts with the moderators

    @cached_property
    def regression(self) -> OutcomeRegression:
        """The fitted equation, whose first columns are the mediators in `terms`."""
        moderated = [k for k, is_moderated in self.terms.items() if is_moderated]
        interactions = [self.values[k][:, None] * self.design.moderators for k in moderated]
        predictors = np.hstack([self.values[list(self.terms)].T, *interactions])
        return OutcomeRegression(self.design, predictors)

    @property
    def is_full(self) -> bool:
        """Whether the sample size allows no further mediator."""
        design = self.design
        n_predictors = len(self.terms) + sum(self.terms.values()) * design.moderators.shape[1]
        sample_size = min(design.residual_df, design.limiting_size)
        return n_predictors >= min(sample_size // _MIN_EVENTS_PER_PREDICTOR, _MAX_PREDICTORS)

    def compute_p_value(self, candidate: int) -> float:
        """Test a candidate that is not in `terms`. The p-value is 1 if it is collinear with them."""
        block = index_arrays(self.candidates, np.array([candidate]))
        result = self.regression.test(self.regression.projection.residualize_block(block))
        return float(np.nan_to_num(result.p_value[0], nan=1.0))


def select_predictors(start: OutcomeModel, thresholds: Array) -> OutcomeModel:
    """Run forward selection and backward elimination, with a p-value threshold for each candidate."""

    def rank_candidates(terms: list[tuple[int, bool]]) -> list[tuple[int, bool]]:
        model = replace(start, terms=dict(terms))
        if model.is_full:
            return []
        regression = model.regression
        result = regression.test(regression.projection.residualize_block(model.candidates))
        eligible = np.setdiff1d(np.flatnonzero(result.p_value < thresholds), list(model.terms))
        ranked = eligible[np.argsort(result.p_value[eligible], kind="stable")]
        return [(int(k), bool(result.is_moderated[k])) for k in ranked]

    def compute_removal_ratio(term: tuple[int, bool], others: list[tuple[int, bool]]) -> float:
        return replace(start, terms=dict(others)).compute_p_value(term[0]) / thresholds[term[0]]

    initial = list(start.terms.items())
    terms = select_forward(rank_candidates, initial)
    return replace(start, terms=dict(eliminate_backward(terms, compute_removal_ratio, initial)))


def test_predictor(model: OutcomeModel, candidate: int, has_first_path: Array) -> ConditionalTest:
    """Test a mediator of `model` given the others, then given each proxy too. The largest p counts.

    A proxy is a correlated candidate that would fit about as well instead, so that sampling error
    alone would decide between the two. `has_first_path` has shape (candidates,).
    """
    reduced = replace(model, terms={k: flag for k, flag in model.terms.items() if k != candidate})
    regression = reduced.regression
    residuals = regression.projection.residualize_block(model.candidates)
    norms = np.linalg.norm(residuals, axis=1) + 1e-100
    correlations = np.abs(residuals @ residuals[candidate]) / (norms * norms[candidate])
    correlations[list(model.terms)] = 0.0
    neighbors = np.flatnonzero(correlations > MIN_PROXY_CORRELATION)
    tested, neighbor_tests = residuals[[candidate]], regression.test(residuals[neighbors])
    p_value, proxy = regression.test(tested).p_value[0], None
    ratios = np.where(has_first_path, _P_RATIO_WITH_FIRST_PATH, _P_RATIO_WITHOUT_FIRST_PATH)
    eligible = np.flatnonzero(neighbor_tests.p_value <= ratios[neighbors] * p_value)
    for k in eligible[np.argsort(-correlations[neighbors[eligible]])][:_MAX_PROXIES]:
        terms = reduced.terms | {int(neighbors[k]): bool(neighbor_tests.is_moderated[k])}
        if (adjusted := replace(model, terms=terms).compute_p_value(candidate)) > p_value:
            p_value, proxy = adjusted, int(neighbors[k])
    if model.design.likelihood is None:
        slope = regression.estimate_slopes(tested)[0]
    else:
        slope = model.regression.coefficients[list(model.terms).index(candidate)]
    return ConditionalTest(p_value, slope, regression.test.compute_row_scores(tested)[0], proxy)
