"""Test both paths of every mediator, in a few passes over the mediators."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from hcgpy.errors import InputError, format_values
from hcgpy.numerics.arrays import Array, concatenate_arrays
from hcgpy.screening.blocks import MediatorBlock
from hcgpy.screening.design import ScreenDesign
from hcgpy.screening.mediators import MediatorSet
from hcgpy.screening.outcome import (
    MIN_PROXY_CORRELATION,
    OutcomeModel,
    OutcomeRegression,
    select_predictors,
    test_predictor,
)
from hcgpy.screening.scores import PathTest, ScaledProjection

# A mediator whose first path is significant at this level enters the outcome's equation more easily.
_FIRST_PATH_LEVEL = 0.01
# The entry thresholds are Bonferroni-adjusted, for these expected numbers of false entries.
_FALSE_ENTRIES_WITH_FIRST_PATH, _FALSE_ENTRIES_WITHOUT_FIRST_PATH = 0.5, 0.1
_MAX_ENTRY_THRESHOLD = 0.05
# Stepwise selection holds its candidates in memory: this many with a first path and this many
# without, and the nearest neighbors of each predictor.
_CANDIDATE_COUNT, _NEIGHBOR_COUNT = 100, 5
_MAX_ITERATIONS = 4  # of selection, each of which takes a pass


@dataclass(frozen=True)
class PathEstimates:
    """One path of each mediator."""

    slope: Array  # of the standardized mediator
    p_value: Array


@dataclass(frozen=True)
class _MarginalPass:
    first: PathEstimates
    second: PathEstimates
    sd: Array
    n_missing: Array


@dataclass(frozen=True)
class _ConditionalPass:
    second: PathEstimates
    nearest_predictor: Array  # an index among the predictors
    correlation: Array  # the absolute partial correlation with that predictor


@dataclass(frozen=True)
class PathResults:
    """The tests of every mediator. The mappings' keys, and the proxies, are indices of mediators."""

    first: PathEstimates
    second: PathEstimates
    sd: Array
    n_missing: Array
    proxies: dict[int, int]
    predictor_scores: dict[int, Array]  # the row scores of each mediator in the outcome's equation
    regression: OutcomeRegression
    is_truncated: bool  # whether the equation was full while a further mediator met its threshold

    @property
    def is_untested(self) -> Array:
        """(mediators,): whether either path lacks a p-value."""
        return np.isnan(self.first.p_value + self.second.p_value)


class FirstPathRegression:
    """The regression of mediators on the treatment, its interactions and the baseline."""

    def __init__(self, design: ScreenDesign) -> None:
        null = ScaledProjection(design.baseline, design.weights)
        directions, n_arms = design.treatment * null.sqrt_weights[:, None], len(design.treatment_sd)
        self.test = PathTest(null, directions, n_arms, design.clusters)
        columns = np.hstack([design.treatment, design.baseline])
        self.projection = ScaledProjection(columns, design.weights)
        self._slope_weights = self.projection.pseudoinverse[:n_arms].T / design.treatment_sd

    def estimate_paths(self, block: MediatorBlock) -> PathEstimates:
        """Estimate and test the first paths. Of several arms, the largest slope is returned."""
        slopes = self.projection.impute_block(block) @ self._slope_weights
        largest = slopes[np.arange(len(slopes)), np.abs(slopes).argmax(axis=1)]
        residuals = self.test.projection.residualize_block(block)
        return PathEstimates(largest, self.test(residuals).p_value)


def test_paths(
    design: ScreenDesign, mediators: MediatorSet, n_jobs: int | None, progress: bool
) -> PathResults:
    """Test the first paths, select the outcome's equation, and test the second paths given it."""
    # Working memory grows with the treatment's columns, of which a block's size allows for four.
    memory_factor = -(-design.treatment.shape[1] // 4)
    first_regression = FirstPathRegression(design)
    null = OutcomeRegression(design, np.empty((design.n_rows, 0)))
    task = partial(_run_marginal_pass, first_regression, null)
    marginal = concatenate_arrays(
        mediators.map_blocks(task, memory_factor, n_jobs, "First paths" if progress else "")
    )
    second, has_first_path = marginal.second, marginal.first.p_value < _FIRST_PATH_LEVEL
    thresholds = np.where(
        has_first_path,
        _FALSE_ENTRIES_WITH_FIRST_PATH / max(int(has_first_path.sum()), 1),
        _FALSE_ENTRIES_WITHOUT_FIRST_PATH / len(mediators),
    ).clip(max=_MAX_ENTRY_THRESHOLD)

    def build_model(candidates: Array, terms: dict[int, bool]) -> OutcomeModel:
        block, projection = mediators.read_block(candidates), first_regression.projection
        values = projection.impute_block(block) / projection.sqrt_weights
        by_candidate = {int(np.searchsorted(candidates, k)): flag for k, flag in terms.items()}
        return OutcomeModel(design, block, values, by_candidate)

    candidates = _select_candidates(second, has_first_path)
    terms: dict[int, bool] = {}  # as `OutcomeModel.terms`, but by index among all mediators
    for _ in range(_MAX_ITERATIONS):
        start = build_model(candidates, terms)
        model = select_predictors(start, thresholds[candidates])
        if model.terms == start.terms:
            break
        terms = {int(candidates[k]): is_moderated for k, is_moderated in model.terms.items()}
        retest = partial(_run_conditional_pass, model.regression, _residualize_predictors(model))
        conditional = concatenate_arrays(
            mediators.map_blocks(retest, memory_factor, n_jobs, "Second paths" if progress else "")
        )
        second, neighbors = conditional.second, _select_neighbors(conditional)
        candidates = np.unique([*terms, *_select_candidates(second, has_first_path), *neighbors])
    else:
        model = build_model(candidates, terms)

    if model.regression.is_perfect_fit:
        names = format_values(mediators.names[list(terms)], 3)
        raise InputError(
            f"The outcome is an exact function of mediators, among them {names}.",
            "Leave out any copy of the outcome, and the columns that it was computed from.",
            argument="mediators",
        )
    proxies, predictor_scores = {}, {}
    for k in model.terms:
        result, index = test_predictor(model, k, has_first_path[candidates]), int(candidates[k])
        second.slope[index], second.p_value[index] = result.slope, result.p_value
        predictor_scores[index] = result.row_scores
        if result.proxy is not None:
            proxies[index] = int(candidates[result.proxy])
    is_eligible = np.delete(second.p_value < thresholds, list(terms))
    return PathResults(
        first=marginal.first,
        second=second,
        sd=marginal.sd,
        n_missing=marginal.n_missing,
        proxies=proxies,
        predictor_scores=predictor_scores,
        regression=model.regression,
        is_truncated=model.is_full and bool(is_eligible.any()),
    )


def _run_marginal_pass(
    first_regression: FirstPathRegression, null: OutcomeRegression, block: MediatorBlock
) -> _MarginalPass:
    residuals = null.projection.residualize_block(block)
    second = PathEstimates(null.estimate_slopes(residuals), null.test(residuals).p_value)
    return _MarginalPass(first_regression.estimate_paths(block), second, block.sd, block.n_missing)


def _run_conditional_pass(
    regression: OutcomeRegression, predictor_residuals: Array, block: MediatorBlock
) -> _ConditionalPass:
    values = regression.projection.impute_block(block)
    residuals = regression.projection.compute_residuals(values)
    coordinates = np.abs(values @ predictor_residuals)
    largest = coordinates.max(axis=1)
    correlation = largest / np.sqrt(largest**2 + np.vecdot(residuals, residuals) + 1e-100)
    p_value = regression.test(residuals).p_value
    second = PathEstimates(regression.estimate_slopes(residuals), p_value)
    return _ConditionalPass(second, coordinates.argmax(axis=1), correlation)


def _residualize_predictors(model: OutcomeModel) -> Array:
    """Return each predictor's residuals (n, predictors) on the other columns, with unit norm."""
    if not model.terms:
        return np.zeros((model.design.n_rows, 1))
    residuals = model.regression.projection.pseudoinverse[: len(model.terms)].T
    return residuals / np.linalg.norm(residuals, axis=0)


def _select_candidates(second: PathEstimates, has_first_path: Array) -> Array:
    """Return the most significant second paths, among mediators with and without a first path."""
    order = np.argsort(second.p_value, kind="stable")
    mask = has_first_path[order]
    return np.union1d(order[mask][:_CANDIDATE_COUNT], order[~mask][:_CANDIDATE_COUNT])


def _select_neighbors(conditional: _ConditionalPass) -> Array:
    """Return each predictor, and the mediators that are most correlated with it."""
    correlated = np.flatnonzero(conditional.correlation > MIN_PROXY_CORRELATION)
    ranked = pd.Series(correlated[np.argsort(-conditional.correlation[correlated], kind="stable")])
    by_predictor = ranked.groupby(conditional.nearest_predictor[ranked])
    return by_predictor.head(_NEIGHBOR_COUNT + 1).to_numpy()
