"""Natural cubic splines, stored as piecewise polynomials so that they combine linearly in batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.compiled import kernel


@dataclass(frozen=True, eq=False)
class PiecewiseCubic:
    """Piecewise cubic functions with shared breakpoints. The first and last pieces are unbounded."""

    origins: Array  # (pieces,): each piece is a polynomial in x − origin
    coefficients: Array  # (functions, pieces, 4): in increasing degree

    def __call__(self, x: Array) -> Array:
        """Evaluate every function at `x`, with shape (*x.shape, functions)."""
        return self._evaluate_rows(self.coefficients, x.reshape(1, -1)).T.reshape(*x.shape, -1)

    def evaluate_combination(self, weights: Array, x: Array) -> Array:
        """Evaluate the linear combinations with `weights` (batch, functions) at `x` (batch, ...)."""
        coefficients = np.tensordot(weights, self.coefficients, 1)
        return self._evaluate_rows(coefficients, x.reshape(len(x), -1)).reshape(x.shape)

    def subtract_lines(self, intercepts: Array, slopes: Array) -> PiecewiseCubic:
        """Subtract the line `intercepts[j] + slopes[j] * x` from each function j."""
        coefficients = self.coefficients.copy()
        coefficients[..., 0] -= intercepts[:, None] + slopes[:, None] * self.origins
        coefficients[..., 1] -= slopes[:, None]
        return PiecewiseCubic(self.origins, coefficients)

    def _evaluate_rows(self, coefficients: Array, x: Array) -> Array:
        """Evaluate each function at its own row of `x`, or all of them at a single row."""
        values = np.zeros((len(coefficients), x.shape[1]))
        _add_values(self.origins, coefficients, np.require(x, float, ["C", "W"]), values)
        return values


def build_natural_splines(knots: Sequence[float] | Array) -> PiecewiseCubic:
    """Build the cardinal natural cubic splines: each is 1 at one interior knot, 0 at the others."""
    return _build_cached_basis(tuple(knots))


@lru_cache(256)  # The functional-form search requests the same knots repeatedly.
def _build_cached_basis(knot_tuple: tuple[float, ...]) -> PiecewiseCubic:
    knots = np.array(knot_tuple)
    h = np.diff(knots)
    values = np.eye(len(knots))[:, 1:-1]
    secants = np.diff(values, axis=0) / h[:, None]
    # Second derivatives: zero at the boundary knots, and such that the slopes are continuous.
    tridiagonal = np.diag(2 * (h[:-1] + h[1:])) + np.diag(h[1:-1], 1) + np.diag(h[1:-1], -1)
    curvatures = np.zeros(values.shape)
    curvatures[1:-1] = np.linalg.solve(tridiagonal, 6 * np.diff(secants, axis=0))
    pieces = np.zeros((len(knots) + 1, values.shape[1], 4))
    pieces[1:-1, :, 0] = values[:-1]
    pieces[1:-1, :, 1] = secants - h[:, None] * (2 * curvatures[:-1] + curvatures[1:]) / 6
    pieces[1:-1, :, 2] = curvatures[:-1] / 2
    pieces[1:-1, :, 3] = np.diff(curvatures, axis=0) / (6 * h[:, None])
    # Linear extrapolation beyond the boundary knots.
    pieces[0, :, 1] = pieces[1, :, 1]
    pieces[-1, :, 1] = secants[-1] + h[-1] * curvatures[-2] / 6
    return PiecewiseCubic(np.append(knots[0], knots), np.ascontiguousarray(pieces.swapaxes(0, 1)))


@kernel
def _add_values(origins: Array, coefficients: Array, x: Array, values: Array) -> None:
    for j in range(len(coefficients)):
        points, pieces, result = x[j % len(x)], coefficients[j], values[j]
        for i in range(len(points)):
            piece = 0
            for k in range(1, len(origins)):
                piece += points[i] >= origins[k]
            t = points[i] - origins[piece]
            high_degree = pieces[piece, 2] + t * pieces[piece, 3]
            result[i] += pieces[piece, 0] + t * (pieces[piece, 1] + t * high_degree)
