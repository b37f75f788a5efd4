"""Heteroscedasticity- and cluster-robust covariances, with no small-sample correction (HC0, CR0)."""

from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from hcgpy.numerics.arrays import Array, transpose_matrices


class Clusters:
    """A partition of rows into independent clusters, from each row's cluster label (n,)."""

    def __init__(self, labels: Array) -> None:
        distinct, self.codes = np.unique(labels, return_inverse=True)
        self.count = len(distinct)
        self.are_single_rows = self.count == len(labels)

    def sum_rows(self, values: Array) -> Array:
        """Sum values (n, ...) by cluster. Clusters of single rows stay in the order of the rows."""
        return values if self.are_single_rows else self._indicators @ values

    def sum_products(self, left: Array, right: Array) -> Array:
        """Sum by cluster the product of each row of `left` (a, n) with each of `right` (b, n).

        Returns (a, b, clusters). It is fastest if `right` is the smaller.
        """
        sums = self._build_weighted_indicators(right) @ left.T
        return sums.T.reshape(len(left), len(right), self.count)

    @cached_property
    def _indicators(self) -> Any:
        return self._build_weighted_indicators(np.ones((1, len(self.codes))))

    def _build_weighted_indicators(self, values: Array) -> Any:
        """Return a sparse (b · clusters, n) matrix: the cluster indicators times values (b, n)."""
        from scipy.sparse import csc_array  # Fits without clusters are spared this slow import.

        count, row_count = values.shape
        indices = self.codes[:, None] + self.count * np.arange(count)
        return csc_array(
            (values.T.ravel(), indices.ravel(), count * np.arange(row_count + 1)),
            shape=(count * self.count, row_count),
        )


def compute_sandwich_covariance(
    inverse_information: Array, scores: Array, clusters: Clusters | None = None
) -> Array:
    """Return the covariance (p, p) of estimates whose rows have these weighted scores (n, p)."""
    influence = (scores if clusters is None else clusters.sum_rows(scores)) @ inverse_information
    return influence.T @ influence


def compute_score_covariance(
    columns: Array, residuals: Array, clusters: Clusters | None = None
) -> Array:
    """Return the sandwich's meat for each group of columns and each model.

    A row's score is its columns (groups, width, n) times its weighted residual (models, n). The
    result is (groups, models, width, width). The scores themselves are never held in memory.
    """
    (group_count, width, row_count), model_count = columns.shape, len(residuals)
    if clusters is None or clusters.are_single_rows:
        covariance, squares = np.empty((group_count, model_count, width, width)), residuals**2
        for a, b in combinations_with_replacement(range(width), 2):
            products = columns[:, a] * columns[:, b]
            covariance[:, :, a, b] = covariance[:, :, b, a] = products @ squares.T
        return covariance
    flat = columns.reshape(-1, row_count)
    if len(flat) > model_count:
        sums = clusters.sum_products(flat, residuals)
    else:
        sums = clusters.sum_products(residuals, flat).swapaxes(0, 1)
    sums = sums.reshape(group_count, width, model_count, clusters.count).swapaxes(1, 2)
    return sums @ transpose_matrices(sums)
