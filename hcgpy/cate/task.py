"""A weighted regression problem with clustered rows, and robust tests of its features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from hcgpy.numerics.arrays import Array
from hcgpy.regression.sandwich import Clusters
from hcgpy.regression.score_test import compute_marginal_statistics

# With fewer rows, the robust tests are unreliable and the target is modeled as a constant.
_MIN_ROW_COUNT = 30
# Step functions are screened near the quartiles of a standardized normal feature.
_STEP_THRESHOLDS = (-0.7, 0.0, 0.7)


@dataclass(frozen=True, eq=False)
class RegressionTask:
    """Training data for a learner."""

    features: Array  # (n, p), standardized
    target: Array  # (n,)
    weights: Array  # (n,)
    cluster_labels: Array  # (n,)

    def __getitem__(self, rows: Array) -> RegressionTask:
        return RegressionTask(
            self.features[rows], self.target[rows], self.weights[rows], self.cluster_labels[rows]
        )

    @cached_property
    def clusters(self) -> Clusters:
        """The partition of the rows into clusters."""
        return Clusters(self.cluster_labels)

    @cached_property
    def normalized_weights(self) -> Array:
        """(n,): the weights, scaled to sum to 1."""
        return self.weights / self.weights.sum()

    @cached_property
    def centered_target(self) -> Array:
        """(n,): the target minus its weighted mean."""
        return self.target - self.normalized_weights @ self.target

    @cached_property
    def target_variance(self) -> float:
        """The weighted variance of the target."""
        return float(self.normalized_weights @ self.centered_target**2)

    @cached_property
    def effective_size(self) -> float:
        """Kish's effective sample size."""
        return float(1 / np.square(self.normalized_weights).sum())

    @property
    def is_learnable(self) -> bool:
        """Whether there are features, enough rows, and a target that varies beyond rounding error."""
        n, p = self.features.shape
        if p == 0 or n < _MIN_ROW_COUNT:
            return False
        return self.centered_target.std() > 1e-9 * np.abs(self.target).max()

    @cached_property
    def linear_statistics(self) -> Array:
        """(p,): the squared t statistic of each feature's marginal slope."""
        return self.compute_squared_t(self.features, self.centered_target)

    @cached_property
    def nonlinear_statistics(self) -> Array:
        """(p,): the largest squared t statistic among each feature, its square and its steps."""
        transforms = [self.features**2, *(self.features > cut for cut in _STEP_THRESHOLDS)]
        statistics = [self.compute_squared_t(each, self.centered_target) for each in transforms]
        return np.max([self.linear_statistics, *statistics], axis=0)

    def compute_squared_t(self, columns: Array, residuals: Array) -> Array:
        """Return the squared cluster-robust t statistic (k,) of each column against residuals."""
        weights = self.normalized_weights
        centered = (columns - weights @ columns).T
        statistics = compute_marginal_statistics(centered, weights * residuals, self.clusters)
        # Centering the scores' variance turns a score statistic into a squared t statistic.
        return statistics / np.maximum(1 - statistics / self.clusters.count, 1e-12)

    def compute_critical_value(self, significance_level: float | Array) -> Array:
        """Return the critical value of a squared t statistic."""
        return stdtrit(max(self.clusters.count - 1, 1), np.divide(significance_level, 2)) ** 2

    def compute_evidence(self, explained_variance: float, penalty: float) -> float:
        """Approximate twice a model's log Bayes factor against a constant.

        It is the likelihood-ratio statistic minus a complexity `penalty`, as in BIC.
        """
        unexplained_fraction = 1 - explained_variance / self.target_variance
        return float(-self.effective_size * np.log(max(unexplained_fraction, 1e-12)) - penalty)
