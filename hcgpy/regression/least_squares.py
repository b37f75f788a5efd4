"""Weighted least squares, from rows or from a Gram matrix.

The columns must be of comparable scale, as standardized columns are. They may be collinear, and
then get the minimum-norm coefficients.
"""

import numpy as np

from hcgpy.numerics.arrays import Array

# The ridge, as a fraction of the Gram matrix's trace. It is far above rounding error, which keeps a
# singular system solvable, and changes a well-conditioned solution by about 1e-10.
_RELATIVE_RIDGE = 1e-11


def solve_normal_equations(gram: Array, cross_products: Array) -> Array:
    """Return the coefficients (k, ...) from XᵀWX (k, k) and XᵀWy (k, ...)."""
    return np.linalg.solve(_add_ridge(gram), cross_products)


def fit_least_squares(
    design_matrix: Array, responses: Array, weights: Array | float = 1.0
) -> Array:
    """Return the coefficients (k, ...) of responses (n, ...) on a design matrix (n, k)."""
    weighted = design_matrix.T * weights
    return solve_normal_equations(weighted @ design_matrix, weighted @ responses)


class Projection:
    """The weighted least-squares projection on a design matrix (n, k), factorized for reuse."""

    def __init__(self, design_matrix: Array, weights: Array | None = None) -> None:
        weighted = design_matrix.T if weights is None else design_matrix.T * weights
        self._whitening = np.linalg.inv(np.linalg.cholesky(_add_ridge(weighted @ design_matrix)))
        # (n, k): orthonormal under the weights, except that a collinear column is zero.
        self.basis = (self._whitening @ design_matrix.T).T
        self._weighted_basis = self.basis if weights is None else self.basis * weights[:, None]

    @property
    def pseudoinverse(self) -> Array:
        """(k, n): the linear map from a response to its coefficients."""
        return self._whitening.T @ self._weighted_basis.T

    @property
    def leverage(self) -> Array:
        """(n,): the diagonal of the hat matrix."""
        return np.vecdot(self.basis, self._weighted_basis)

    def compute_coefficients(self, responses: Array) -> Array:
        """Return the coefficients (..., k) of responses (..., n)."""
        return responses @ self._weighted_basis @ self._whitening

    def compute_residuals(self, responses: Array) -> Array:
        """Return the residuals of responses (..., n)."""
        flat = responses.reshape(-1, responses.shape[-1])
        fitted = (flat @ self._weighted_basis) @ self.basis.T
        return np.subtract(flat, fitted, out=fitted).reshape(responses.shape)


def _add_ridge(gram: Array) -> Array:
    return gram + (_RELATIVE_RIDGE * np.trace(gram) + np.finfo(float).tiny) * np.eye(len(gram))
