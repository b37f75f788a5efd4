"""Stepwise regression on linear terms, two-way interactions and the nodes of a regression tree."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from hcgpy.cate.task import RegressionTask
from hcgpy.numerics.arrays import Array
from hcgpy.regression.design_matrix import append_intercept
from hcgpy.regression.least_squares import fit_least_squares, solve_normal_equations
from hcgpy.regression.stepwise import exchange_terms, select_forward

# The family-wise error rate for each type of term. The entry threshold is Bonferroni-adjusted for
# the number of candidates of the term's type.
_SIGNIFICANCE_LEVEL = 0.02
# The test of whether to grow a tree is lenient, since its nodes must still pass the entry test.
_TREE_SIGNIFICANCE_LEVEL = 0.1
# Neighboring thresholds are correlated, so those of one feature count as this many tests.
_EFFECTIVE_THRESHOLD_COUNT = 30
# These limits bound the time of the search. Dense signal is left to the ridge learners.
_MAX_TERMS = 24
_MAX_LINEAR_CANDIDATES = 40
_MAX_INTERACTION_CANDIDATES = 6
_MAX_TREE_FEATURES = 6
# The tree only proposes candidates, so it is shallow. Its leaves grow in number and size with √n.
_MAX_TREE_DEPTH = 4
_LEAF_COUNT_DIVISOR, _LEAF_COUNT_RANGE = 6, (4, 16)
_MIN_LEAF_SIZE = 10
# The scale of a logistic distribution, as a multiple of its mean absolute deviation: 1 / (2 ln 2).
_LOGISTIC_SCALE_RATIO = 0.7
# A candidate is redundant if the selected terms leave less than this fraction of its variance.
_COLLINEARITY_TOLERANCE = 1e-6


@dataclass(frozen=True)
class _Monomial:
    """One feature, or the product of two."""

    features: tuple[int, ...]

    def __call__(self, features: Array) -> Array:
        return features[:, self.features].prod(axis=1)

    def count_candidates(self, p: int) -> float:
        """Return the Bonferroni factor of this type of term among p features."""
        return p if len(self.features) == 1 else p * (p + 1)


class _Step(NamedTuple):
    """The indicator of one side of a threshold, or a logistic sigmoid if `scale` is positive."""

    feature: int
    threshold: float
    is_above: bool
    scale: float = 0.0

    def __call__(self, features: Array) -> Array:
        distance = features[:, self.feature] - self.threshold
        above = expit(distance / self.scale) if self.scale else 1.0 * (distance > 0)
        return above if self.is_above else 1 - above


@dataclass(frozen=True)
class _TreeNode:
    """The indicator of a tree's node: the product of the steps on its path."""

    steps: tuple[_Step, ...]

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(step.feature for step in self.steps)

    def __call__(self, features: Array) -> Array:
        return math.prod((step(features) for step in self.steps), start=np.ones(len(features)))

    def count_candidates(self, p: int) -> float:
        """Return the Bonferroni factor of this type of term among p features."""
        return float(p * _EFFECTIVE_THRESHOLD_COUNT) ** len(self.steps)


type BasisFunction = _Monomial | _TreeNode


@dataclass(frozen=True, eq=False)
class SparseModel:
    """A least-squares regression of the centered target on selected terms."""

    terms: list[BasisFunction]
    coefficients: Array  # with the intercept last
    evidence: float = 0.0  # see `RegressionTask.compute_evidence`

    def predict(self, features: Array) -> Array:
        """Return the predictions (n,) for features (n, p)."""
        return append_intercept(evaluate_terms(self.terms, features)) @ self.coefficients


def evaluate_terms(terms: list[BasisFunction], features: Array) -> Array:
    """Return the terms' columns (n, terms)."""
    return np.array([term(features) for term in terms]).reshape(len(terms), len(features)).T


def fit_sparse_models(task: RegressionTask) -> list[SparseModel]:
    """Return the distinct non-empty models that stepwise selection finds, the best first."""
    strongest = np.argsort(-task.linear_statistics)[:_MAX_LINEAR_CANDIDATES].tolist()
    candidates = [*(_Monomial((j,)) for j in strongest), *_screen_interactions(task)]
    statistics = task.nonlinear_statistics
    if statistics.max() > task.compute_critical_value(_TREE_SIGNIFICANCE_LEVEL / len(statistics)):
        candidates += _list_tree_nodes(task, np.argsort(-statistics)[:_MAX_TREE_FEATURES])
    selector = _StepwiseSelector(task, candidates)
    # A tree node that enters first can mask simpler terms, so each nested set is searched separately.
    depths = np.array([min(len(t.steps), 2) if isinstance(t, _TreeNode) else 0 for t in candidates])
    selections = {tuple(sorted(selector.select_terms(depths <= d))) for d in np.unique(depths)}
    models = []
    for selected in map(list, sorted(selections - {()})):
        terms = [candidates[k] for k in selected]
        for k, term in enumerate(terms):
            if isinstance(term, _TreeNode):
                terms[k] = _smooth_steps(task, term, _fit_terms(task, terms), k)
        evidence = selector.compute_evidence(selected)
        models.append(replace(_fit_terms(task, terms), evidence=evidence))
    return sorted(models, key=lambda model: -model.evidence)


def _fit_terms(task: RegressionTask, terms: list[BasisFunction]) -> SparseModel:
    columns = append_intercept(evaluate_terms(terms, task.features))
    return SparseModel(list(terms), fit_least_squares(columns, task.centered_target, task.weights))


def _smooth_steps(
    task: RegressionTask, node: _TreeNode, model: SparseModel, term_index: int
) -> _TreeNode:
    """Replace each step with a sigmoid that approximates the posterior CDF of its threshold."""
    coefficient, weights = model.coefficients[term_index], task.normalized_weights
    residuals = task.centered_target - model.predict(task.features)
    variance = np.square(weights * residuals).sum() + 1e-12 * coefficient**2
    # Each row's gain in log likelihood from being inside the node, times `variance`.
    gains = weights * coefficient * (residuals + coefficient * (node(task.features) - 0.5))
    steps = list(node.steps)
    for k, step in enumerate(node.steps):
        other_steps = _TreeNode((*steps[:k], *steps[k + 1 :]))(task.features)
        values, codes = np.unique(task.features[:, step.feature], return_inverse=True)
        gain_below = np.cumsum(np.bincount(codes, gains * other_steps))[:-1] / variance
        posterior = softmax(-gain_below if step.is_above else gain_below)
        thresholds = (values[1:] + values[:-1]) / 2
        mean = float(posterior @ thresholds)
        scale = float(_LOGISTIC_SCALE_RATIO * posterior @ np.abs(thresholds - mean))
        steps[k] = step._replace(threshold=mean, scale=scale if scale > 1e-9 else 0.0)
    return _TreeNode(tuple(steps))


def _screen_interactions(task: RegressionTask) -> list[BasisFunction]:
    """Return the squares and two-way interactions with the largest marginal score statistics."""
    features, scores = task.features, task.normalized_weights * task.centered_target
    squares = features**2
    variances = (squares.T * scores**2) @ squares + np.finfo(float).tiny
    first, second = np.triu_indices(features.shape[1])
    statistics = (((features.T * scores) @ features) ** 2 / variances)[first, second]
    strongest = np.argsort(-statistics)[:_MAX_INTERACTION_CANDIDATES]
    return [_Monomial((int(first[k]), int(second[k]))) for k in strongest]


def _list_tree_nodes(task: RegressionTask, feature_indices: Array) -> list[BasisFunction]:
    """Grow a regression tree, and return each of its splits alone, then its deeper nodes."""
    from sklearn.tree import DecisionTreeRegressor

    root_n = np.sqrt(len(task.target))
    regressor = DecisionTreeRegressor(
        max_depth=_MAX_TREE_DEPTH,
        max_leaf_nodes=int(np.clip(root_n / _LEAF_COUNT_DIVISOR, *_LEAF_COUNT_RANGE)),
        min_samples_leaf=max(int(root_n), _MIN_LEAF_SIZE),
        random_state=0,
    )
    target = task.centered_target / task.centered_target.std()
    tree = regressor.fit(task.features[:, feature_indices], target, task.weights).tree_
    paths: dict[int, tuple[_Step, ...]] = {0: ()}
    stumps = []
    for node in np.flatnonzero(tree.children_left >= 0).tolist():
        above = _Step(int(feature_indices[tree.feature[node]]), float(tree.threshold[node]), True)
        stumps.append(_TreeNode((above,)))
        paths[tree.children_left[node]] = (*paths[node], above._replace(is_above=False))
        paths[tree.children_right[node]] = (*paths[node], above)
    return [*stumps, *(_TreeNode(path) for path in paths.values() if len(path) > 1)]


class _StepwiseSelector:
    """A term enters if its classical and its robust statistic both exceed its critical value."""

    def __init__(self, task: RegressionTask, candidates: list[BasisFunction]) -> None:
        self._task = task
        weights = task.normalized_weights
        columns = np.column_stack([evaluate_terms(candidates, task.features), task.centered_target])
        self._columns = columns - weights @ columns  # with the target last
        self._covariance = (self._columns.T * weights) @ self._columns
        counts = np.array([term.count_candidates(task.features.shape[1]) for term in candidates])
        self._critical_values = task.compute_critical_value(_SIGNIFICANCE_LEVEL / counts)

    def select_terms(self, is_eligible: Array) -> list[int]:
        """Return the indices of the terms selected among the eligible candidates."""
        rank_candidates = partial(self._rank_candidates, is_eligible)
        selected = select_forward(rank_candidates, max_terms=_MAX_TERMS)
        return exchange_terms(selected, rank_candidates)

    def compute_evidence(self, selected: list[int]) -> float:
        """Return a selection's evidence, with each term's critical value as its penalty."""
        explained = self._covariance[-1, selected] @ self._regress_columns(selected)[:, -1]
        return self._task.compute_evidence(explained, self._critical_values[selected].sum())

    def _regress_columns(self, selected: list[int]) -> Array:
        gram = self._covariance[np.ix_(selected, selected)]
        return solve_normal_equations(gram, self._covariance[selected])

    def _rank_candidates(self, is_eligible: Array, selected: list[int]) -> list[int]:
        """Return the candidates that pass the entry test given `selected`, the strongest first."""
        slopes = self._regress_columns(selected)
        residual_covariance = self._covariance - self._covariance[:, selected] @ slopes
        variances = residual_covariance.diagonal()
        is_new = variances > _COLLINEARITY_TOLERANCE * self._covariance.diagonal() + 1e-300
        if not is_new[-1]:  # The target is fitted exactly.
            return []
        explained = residual_covariance[-1] ** 2 / np.where(is_new, variances, np.inf)
        partial_r_squared = explained[:-1] / variances[-1]
        excess = self._task.effective_size * partial_r_squared - self._critical_values
        shortlist = np.flatnonzero(is_eligible & (excess > 0))
        if not len(shortlist):
            return []
        tested = [*shortlist, -1]
        residuals = self._columns[:, tested] - self._columns[:, selected] @ slopes[:, tested]
        statistics = self._task.compute_squared_t(residuals[:, :-1], residuals[:, -1])
        passed = shortlist[statistics > self._critical_values[shortlist]]
        return sorted(passed.tolist(), key=lambda term: -excess[term])
