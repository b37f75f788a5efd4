"""A stacked ensemble of three base learners: sparse, ridge and kernel ridge regression.

Each learner is fitted only if a screening test detects its type of signal, so pure noise usually
yields a constant.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from scipy.special import chdtri, softmax

from hcgpy.cate.sparse_regression import SparseModel, fit_sparse_models
from hcgpy.cate.task import RegressionTask
from hcgpy.nuisance.cross_fitting import cross_fit
from hcgpy.numerics.arrays import Array
from hcgpy.sampling.folds import assign_folds

# These folds are nested in those of the DR-learner, and only estimate three weights.
_FOLD_COUNT = 3
# The significance levels of the screening tests: how often noise alone enables each learner.
_RIDGE_SIGNIFICANCE_LEVEL = 0.05
_KERNEL_SIGNIFICANCE_LEVEL = 0.03
# A kernel smoother needs too many rows in more dimensions.
_MAX_KERNEL_FEATURES = 5
# These limits on the rank of the Nyström approximation bound its cost.
_KERNEL_RANK_PER_SQUARED_DIMENSION = 12
_MAX_KERNEL_RANK = 120
# The fit is insensitive to the exact ridge penalty, so its iteration stops early.
_RIDGE_STOPPING_RULE = {"max_iter": 30, "tol": 0.01}
# The standard deviation of the prior on a stacking weight, centered on the learner's posterior
# probability. It stabilizes the weights where cross-validation is noisy.
_WEIGHT_PRIOR_SD = 0.1
# A model with a smaller weight is not worth the time of its predictions.
_MIN_WEIGHT = 1e-3


class _BaseModel(Protocol):
    """A fitted model of the centered target."""

    @property
    def evidence(self) -> float:
        """See `RegressionTask.compute_evidence`."""

    def predict(self, features: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class StackedEnsemble:
    """An intercept plus a weighted sum of models."""

    intercept: float
    members: list[tuple[float, _BaseModel]]

    def predict(self, features: Array) -> Array:
        """Return the predictions (n,) for features (n, p)."""
        intercept = np.full(len(features), self.intercept)
        return sum((weight * model.predict(features) for weight, model in self.members), intercept)


def fit_ensemble(task: RegressionTask, seed: int) -> StackedEnsemble:
    """Stack the base learners by non-negative least squares on their out-of-fold predictions.

    The weights sum to at most 1, so any remainder shrinks the predictions towards the mean.
    """
    from scipy.optimize import nnls

    weights = task.normalized_weights
    mean, by_learner = float(weights @ task.target), _fit_base_learners(task, [True] * 3)
    is_enabled = [bool(models) for models in by_learner]
    if not any(is_enabled) or task.clusters.count < 2 * _FOLD_COUNT:
        return StackedEnsemble(mean, [])
    _, out_of_fold = cross_fit(
        partial(_BaseLearners, is_enabled),
        task.features,
        task.target,
        assign_folds(task.cluster_labels, np.zeros(len(task.target)), _FOLD_COUNT, seed),
        {"sample_weight": task.weights, "cluster_labels": task.cluster_labels},
    )

    evidence = [max((m.evidence for m in models), default=-np.inf) for models in by_learner]
    prior_means = softmax(np.array([*evidence, 0.0]) / 2)[:-1]  # The last is the constant model.
    row_scales = np.sqrt(task.effective_size * weights / task.target_variance)
    stacking_weights = nnls(
        np.vstack([out_of_fold * row_scales[:, None], np.eye(len(by_learner)) / _WEIGHT_PRIOR_SD]),
        np.append(task.centered_target * row_scales, prior_means / _WEIGHT_PRIOR_SD),
    )[0]
    stacking_weights /= max(stacking_weights.sum(), 1.0)
    members = [
        (weight * probability, model)
        for weight, models in zip(stacking_weights, by_learner, strict=True)
        for probability, model in _average_models(models).members
        if weight * probability > _MIN_WEIGHT
    ]
    return StackedEnsemble(mean, members)


class _BaseLearners:
    """A `Learner` that predicts a column for each base learner, which is zero if that is disabled."""

    def __init__(self, is_enabled: list[bool]) -> None:
        self._is_enabled = is_enabled

    def fit(
        self, features: Array, target: Array, sample_weight: Array, cluster_labels: Array
    ) -> None:
        task = RegressionTask(features, target, sample_weight, cluster_labels)
        self._models = list(map(_average_models, _fit_base_learners(task, self._is_enabled)))

    def predict(self, features: Array) -> Array:
        return np.column_stack([model.predict(features) for model in self._models])


def _average_models(models: Sequence[_BaseModel]) -> StackedEnsemble:
    """Weight one learner's models by their posterior probabilities (Bayesian model averaging)."""
    probabilities = softmax([model.evidence / 2 for model in models]) if models else []
    return StackedEnsemble(0.0, list(zip(probabilities, models, strict=True)))


def _fit_base_learners(task: RegressionTask, is_enabled: list[bool]) -> list[Sequence[_BaseModel]]:
    """Return the sparse, the ridge and the kernel ridge models. A disabled learner has none."""
    if not task.is_learnable:
        return [[] for _ in is_enabled]
    sparse_models = fit_sparse_models(task)
    return [
        sparse_models if is_enabled[0] else [],
        _fit_linear_ridge(task) if is_enabled[1] else [],
        _fit_kernel_ridge(task, sparse_models) if is_enabled[2] else [],
    ]


def _fit_linear_ridge(task: RegressionTask) -> list[_BaseModel]:
    """Fit a ridge regression on all features, if they are jointly significant."""
    statistics = task.linear_statistics
    if statistics.sum() < chdtri(len(statistics), _RIDGE_SIGNIFICANCE_LEVEL):
        return []
    return [_RidgeModel(task, lambda features: features, selection_penalty=0.0)]


def _fit_kernel_ridge(task: RegressionTask, sparse_models: list[SparseModel]) -> list[_BaseModel]:
    """Fit a Gaussian-kernel ridge regression on the strongest of the significant features."""
    from sklearn.kernel_approximation import Nystroem

    (n, p), statistics = task.features.shape, task.nonlinear_statistics
    # The Bonferroni adjustment counts three shapes for each feature: linear, quadratic and step.
    is_relevant = statistics > task.compute_critical_value(_KERNEL_SIGNIFICANCE_LEVEL / (3 * p))
    for term in sparse_models[0].terms if sparse_models else ():
        is_relevant[list(term.features)] = True
    selected = [j for j in np.argsort(-statistics) if is_relevant[j]][:_MAX_KERNEL_FEATURES]
    if not selected:
        return []
    dimension = len(selected)
    rank = int(min(np.sqrt(n), _KERNEL_RANK_PER_SQUARED_DIMENSION * dimension**2, _MAX_KERNEL_RANK))
    kernel = Nystroem(gamma=0.5 / np.sqrt(dimension), n_components=rank, random_state=0)
    kernel.fit(task.features[:, selected])
    penalty = 2 * dimension * np.log(p)  # the risk inflation criterion
    return [_RidgeModel(task, lambda features: kernel.transform(features[:, selected]), penalty)]


class _RidgeModel:
    """A ridge regression on transformed features, with an empirical Bayes penalty."""

    def __init__(
        self, task: RegressionTask, transform: Callable[[Array], Array], selection_penalty: float
    ) -> None:
        from sklearn.linear_model import BayesianRidge

        columns, weights = transform(task.features), task.normalized_weights
        target, sd = task.centered_target, task.centered_target.std()
        self._transform, self._means = transform, weights @ columns
        columns = columns - self._means
        row_scales = np.sqrt(len(columns) * weights)
        ridge = BayesianRidge(fit_intercept=False, **_RIDGE_STOPPING_RULE)
        ridge.fit(columns * row_scales[:, None], target * row_scales / sd)
        self._slopes = ridge.coef_ * sd
        explained_variance = (weights * target) @ columns @ self._slopes
        occam_penalty = -np.linalg.slogdet(ridge.lambda_ * ridge.sigma_)[1]
        self.evidence = task.compute_evidence(explained_variance, selection_penalty + occam_penalty)

    def predict(self, features: Array) -> Array:
        return (self._transform(features) - self._means) @ self._slopes
