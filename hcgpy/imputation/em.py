"""Maximum likelihood moments by the EM algorithm, when mediators or the outcome are missing at random."""

from typing import NamedTuple

import numpy as np

from hcgpy.numerics.arrays import Array, transpose_matrices
from hcgpy.numerics.compiled import kernel, subroutine
from hcgpy.numerics.moments import compute_cross_products

# EM converges linearly, at the rate of the fraction of missing information.
_MAX_ITERATIONS, _TOLERANCE = 1_000, 1e-9
# With too few complete rows the likelihood is unbounded, and a precision grows past this.
_MAX_PRECISION = 1e10


class _IncompleteRows(NamedTuple):
    """Rows with zeros for their missing values, sorted by missingness pattern."""

    rows: Array  # (batch or 1, n, k)
    weights: Array  # (batch, n)
    starts: Array  # (patterns + 1,)
    missing: Array  # (patterns, k) bool


def estimate_cross_products(
    rows: Array, patterns: list[Array], weights: Array
) -> tuple[Array, Array]:
    """Return the expected cross-products (batch, k, k) of rows (n, k) with NaN, and which converged.

    `patterns` lists the row indices of each missingness pattern, the complete rows first. The
    incomplete columns are taken as jointly normal given the others.
    """
    k, total = rows.shape[1], weights.sum(axis=1)[:, None]
    weights = weights / total
    missing, filled = np.isnan(rows[[group[0] for group in patterns]]), np.nan_to_num(rows)
    sizes = np.array([len(group) for group in patterns])
    complete = compute_cross_products(filled[patterns[0]], weights[:, patterns[0]])
    observed, parts = complete, []
    # The rows of a common pattern enter only through their cross-products. A square root of those
    # replaces them, so that the cost of an iteration does not grow with n.
    if len(common := 1 + np.flatnonzero(sizes[1:] > 2 * k)):
        products = [
            compute_cross_products(filled[patterns[p]], weights[:, patterns[p]]) for p in common
        ]
        observed = observed + sum(products)
        roots = np.concatenate([_compute_square_root(each) for each in products], axis=1)
        starts = k * np.arange(len(common) + 1)
        parts.append(_IncompleteRows(roots, np.ones(roots.shape[:2]), starts, missing[common]))
    if len(rare := 1 + np.flatnonzero(sizes[1:] <= 2 * k)):
        indices = np.concatenate([patterns[p] for p in rare])
        rare_weights = np.ascontiguousarray(weights[:, indices])
        observed = observed + compute_cross_products(filled[indices], rare_weights)
        starts = np.append(0, np.cumsum(sizes[rare]))
        parts.append(_IncompleteRows(filled[indices][None], rare_weights, starts, missing[rare]))

    moments = complete / complete[:, -1:, -1:]
    converged, active = np.zeros(len(weights), bool), np.arange(len(weights))
    buffers = np.empty(k, np.int64), np.empty((k, k)), np.empty(k), np.empty(k)
    for _ in range(_MAX_ITERATIONS):
        precision = np.linalg.inv(moments[active])
        half = np.zeros(precision.shape)
        for part in parts:
            _add_missing_moments(precision, active, part, half, *buffers)
        updated = observed[active] + half + transpose_matrices(half)
        converged[active] = np.abs(updated - moments[active]).max(axis=(1, 2)) < _TOLERANCE
        moments[active] = updated
        is_degenerate = np.abs(precision).max(axis=(1, 2)) > _MAX_PRECISION
        active = active[~(converged[active] | is_degenerate)]
        if not len(active):
            break
    return moments * total[:, None], converged


def _compute_square_root(products: Array) -> Array:
    """Return rows (batch, k, k) that have these cross-products."""
    values, vectors = np.linalg.eigh(products)
    roots = np.sqrt(np.maximum(values, 0))[:, :, None] * transpose_matrices(vectors)
    return np.ascontiguousarray(roots * products.any(axis=1)[:, None])


@subroutine
def _invert_in_place(matrix: Array, size: int) -> None:
    """Invert the leading block of a positive definite matrix in place."""
    for k in range(size):
        pivot = 1.0 / matrix[k, k]
        matrix[k, k] = 1.0
        for j in range(size):
            matrix[k, j] *= pivot
        for i in range(size):
            if i != k:
                factor = matrix[i, k]
                matrix[i, k] = 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[k, j]


@kernel
def _add_missing_moments(
    precisions: Array,
    active: Array,
    data: _IncompleteRows,
    halves: Array,
    missing_columns: Array,
    conditional: Array,
    projected: Array,
    imputed: Array,
) -> None:
    """The E step: add H to `halves`, where H + Hᵀ is the missing values' expected part of the moments."""
    for b in range(len(active)):
        precision, half = precisions[b], halves[b]
        rows, weights = data.rows[active[b] % len(data.rows)], data.weights[active[b]]
        for pattern in range(len(data.missing)):
            m = 0
            for j in range(len(precision)):
                missing_columns[m] = j
                m += data.missing[pattern, j]
            for a in range(m):
                for c in range(m):
                    conditional[a, c] = precision[missing_columns[a], missing_columns[c]]
            _invert_in_place(conditional, m)
            for i in range(data.starts[pattern], data.starts[pattern + 1]):
                row, weight = rows[i], weights[i]
                if weight == 0:
                    continue
                for a in range(m):
                    total, precision_row = 0.0, precision[missing_columns[a]]
                    for j in range(len(row)):
                        total += precision_row[j] * row[j]
                    projected[a] = total
                for a in range(m):
                    imputed[a] = 0.0
                    for c in range(m):
                        imputed[a] -= conditional[a, c] * projected[c]
                for a in range(m):
                    target, factor = half[missing_columns[a]], weight * imputed[a]
                    for j in range(len(row)):
                        target[j] += factor * row[j]
                    for c in range(m):
                        covariance = weight * row[-1] ** 2 * conditional[a, c]
                        target[missing_columns[c]] += (factor * imputed[c] + covariance) / 2
