"""Weighted cross-products, and the means and covariances that follow from them.

*Packed* moments are the row-major lower triangle of Σ w·zzᵀ, where z is a data row with a 1 appended.
They are additive, so one matrix product turns those of sampling units into those of resamples.
"""

from dataclasses import dataclass

import numpy as np

from hcgpy.numerics.arrays import Array, split_range
from hcgpy.numerics.compiled import kernel

# A column is collinear if its residual variance, given the earlier columns, is below this fraction
# of its mean square.
COLLINEARITY_TOLERANCE = 1e-11
_CHUNK_VALUES = 2**17  # 1 MiB of floats, so that a temporary array stays in the CPU cache
_MIN_PAIRWISE_BATCH = 4  # A smaller batch does not repay the cost of forming pairwise products.


@dataclass(frozen=True)
class Moments:
    """The first two moments of a batch of weighted samples."""

    mean: Array  # (batch, d)
    cov: Array  # (batch, d, d)
    collinear_column: Array  # (batch,): the first column that is collinear with earlier ones, or −1


def get_packed_size(d: int) -> int:
    """Return the length of the packed moments of `d` columns."""
    return (d + 1) * (d + 2) // 2


def pack_moments(products: Array) -> Array:
    """Pack square cross-products (batch, d + 1, d + 1)."""
    rows, columns = np.tril_indices(products.shape[-1])
    return np.ascontiguousarray(products[:, rows, columns])


def compute_cross_products(rows: Array, weights: Array) -> Array:
    """Return Σ w·zzᵀ (batch, k, k) over `rows` (n, k), for each vector of `weights` (batch, n)."""
    k = rows.shape[1]
    if len(weights) < max(k // 2, _MIN_PAIRWISE_BATCH):
        chunks = split_range(len(rows), _CHUNK_VALUES // k)
        return np.stack([sum((rows[c].T * w[c]) @ rows[c] for c in chunks) for w in weights])
    # For a large batch it is faster to form the pairwise products of the columns once.
    first, second = np.tril_indices(k)
    packed, products = np.zeros((len(weights), len(first))), np.empty((len(weights), k, k))
    for chunk in split_range(len(rows), _CHUNK_VALUES // len(first)):
        columns = np.ascontiguousarray(rows[chunk].T)
        packed += weights[:, chunk] @ (columns[first] * columns[second]).T
    products[:, first, second] = products[:, second, first] = packed
    return products


@kernel
def accumulate_unit_moments(rows: Array, weights: Array, units: Array, packed: Array) -> None:
    """Add each of the weighted `rows` (n, d + 1) to the `packed` moments of its sampling unit."""
    for i in range(len(rows)):
        row, start = rows[i], 0
        for a in range(len(row)):
            factor, total = weights[i] * row[a], packed[units[i], start:]
            for b in range(a + 1):
                total[b] += factor * row[b]
            start += a + 1


def unpack_moments(packed: Array, d: int) -> Moments:
    """Return the means and covariances of `d` columns from a batch of `packed` moments."""
    batch = len(packed)
    moments = Moments(np.empty((batch, d)), np.empty((batch, d, d)), np.empty(batch, np.int64))
    _fill_moments(packed, moments.mean, moments.cov, moments.collinear_column, np.empty((d, d)))
    return moments


@kernel
def _fill_moments(packed: Array, means: Array, covs: Array, collinear: Array, work: Array) -> None:
    d = len(work)
    for r in range(len(packed)):
        sums, mean, cov = packed[r], means[r], covs[r]
        scale, start = 1.0 / sums[-1], 0
        for a in range(d):
            mean[a] = sums[len(sums) - d - 1 + a] * scale
            for b in range(a + 1):
                cov[a, b] = cov[b, a] = work[b, a] = sums[start + b] * scale - mean[a] * mean[b]
            start += a + 1
        # Gaussian elimination: each pivot is a residual variance given the earlier columns.
        collinear[r] = -1
        for a in range(d):
            if not work[a, a] > COLLINEARITY_TOLERANCE * (cov[a, a] + mean[a] ** 2):
                collinear[r] = a
                break
            for b in range(a + 1, d):
                factor, row, pivot_row = work[a, b] / work[a, a], work[b, b:], work[a, b:]
                for c in range(len(row)):
                    row[c] -= factor * pivot_row[c]


def find_independent_columns(gram: Array, tolerance: float = 1e-9) -> Array:
    """Return the indices of the columns of a Gram matrix that are not collinear with earlier ones."""
    residual, independent = gram.astype(float), []
    for k in range(len(gram)):
        if residual[k, k] > tolerance * gram[k, k]:
            independent.append(k)
            residual[k:, k:] -= np.outer(residual[k, k:], residual[k, k:] / residual[k, k])
    return np.array(independent, int)


def compute_residual_covariance(cov: Array, responses: Array, predictors: Array) -> Array:
    """Return the covariance of the columns `responses` after regression on `predictors`."""
    cross = cov[..., predictors[:, None], responses]
    slopes = np.linalg.solve(cov[..., predictors[:, None], predictors], cross)
    return cov[..., responses[:, None], responses] - cross.mT @ slopes
