"""Estimate hidden (latent) factors, such as batch effects, from the mediators' principal components."""

import numpy as np
import pandas as pd
from scipy import linalg

from hcgpy.errors import InputError
from hcgpy.messages import format_arg
from hcgpy.numerics.arrays import Array
from hcgpy.regression.least_squares import fit_least_squares
from hcgpy.screening.blocks import MediatorBlock
from hcgpy.screening.design import ScreenDesign
from hcgpy.screening.mediators import MediatorSet
from hcgpy.screening.scores import ScaledProjection

# With fewer mediators, a common factor may be an effect of the treatment.
_MIN_MEDIATORS = 100
_MAX_DETECTED_FACTORS = 30
_MIN_UNITS_PER_FACTOR, _MIN_MEDIATORS_PER_FACTOR = 8, 10
# A component that loads on fewer mediators is a pathway, and is not adjusted for.
_MIN_LOADING_FRACTION, _MIN_LOADING_COUNT = 0.025, 25
# The factors are estimated from a panel of the mediators, which is held in memory.
_PANEL_VALUE_COUNT, _MIN_PANEL_WIDTH = 2**23, 500
_MIN_RESIDUAL_SD = 1e-4  # below it, a mediator is collinear with the design
_MIN_UNIQUENESS = 1e-3  # bounds the weight of a mediator that the factors explain fully
# Onatski (2010) fits the edge of the noise spectrum to five eigenvalues, in four iterations.
_EDGE_EIGENVALUES, _EDGE_ITERATIONS = 5, 4
# The usual constants: 95% efficiency at the normal distribution, and its median absolute deviation.
_HUBER_TUNING, _BISQUARE_TUNING, _NORMAL_MAD = 1.345, 4.685, 0.6745
_IRLS_ITERATIONS = 6  # with each of the two weight functions
# The treatment affects a mediator whose slope has a larger standardized residual on the loadings.
_OUTLIER_THRESHOLD = 3.5


def add_hidden_factors(
    design: ScreenDesign, mediators: MediatorSet, n_factors: int | None
) -> ScreenDesign:
    """Return the design with `n_factors` factors as covariates. If None, the number is estimated."""
    max_factors = _get_max_factors(design, len(mediators))
    if n_factors is not None and n_factors > max_factors:
        raise InputError(
            f"{format_arg('hidden_factors')} is {n_factors}, but these data identify at most "
            f"{max_factors}.",
            f"Each requires {_MIN_UNITS_PER_FACTOR} rows or clusters, and "
            f"{_MIN_MEDIATORS_PER_FACTOR} mediators.",
            argument="hidden_factors",
        )
    if n_factors == 0 or (n_factors is None and len(mediators) < _MIN_MEDIATORS):
        return design
    # The panel is chosen by name, so that the order of the columns does not matter.
    width = max(_PANEL_VALUE_COUNT // design.n_rows, _MIN_PANEL_WIDTH)
    panel = np.sort(np.argsort(pd.util.hash_array(mediators.names, categorize=False))[:width])
    return design.add_factors(_estimate_factors(design, mediators.read_block(panel), n_factors))


def _get_max_factors(design: ScreenDesign, n_mediators: int) -> int:
    n_units = min(design.n_units, design.residual_df)
    return min(n_units // _MIN_UNITS_PER_FACTOR, n_mediators // _MIN_MEDIATORS_PER_FACTOR)


def _estimate_factors(design: ScreenDesign, panel: MediatorBlock, n_factors: int | None) -> Array:
    """Return standardized factors (n, factors).

    Their part orthogonal to the treatment is in the mediators' residuals. The rest is the regression
    of the mediators' treatment slopes on their loadings (Wang et al., 2017).
    """
    n = design.n_rows
    baseline = ScaledProjection(design.baseline, np.ones(n))
    treatment = linalg.orth(baseline.compute_residuals(design.treatment.T).T)
    projection = ScaledProjection(np.hstack([design.baseline, design.treatment]), np.ones(n))
    values = projection.impute_block(panel)
    slopes, residuals = values @ treatment, projection.compute_residuals(values)
    sd = np.sqrt(np.vecdot(residuals, residuals) / n)
    usable = sd > _MIN_RESIDUAL_SD
    slopes, residuals = slopes[usable] / sd[usable, None], residuals[usable] / sd[usable, None]
    max_factors = _get_max_factors(design, len(residuals))
    if n_factors is None:
        scores = _select_components(residuals, min(max_factors, _MAX_DETECTED_FACTORS))
    else:
        scores = _compute_components(residuals, min(n_factors, max_factors))[1]
    if not scores.shape[1]:
        return scores

    loadings = residuals @ scores
    noise = np.sqrt(np.maximum(n - np.vecdot(loadings, loadings), _MIN_UNIQUENESS * n) / n)[:, None]
    coefficients, is_affected = _fit_robust_regression(loadings / noise, slopes / noise)
    factors = scores + treatment @ coefficients.T
    # Components of residuals overfit noise in every direction but the treatment's, which would make
    # its tests anticonservative. Those of the unaffected mediators' own values do not.
    unaffected = (residuals + slopes @ treatment.T)[~is_affected]
    basis = _compute_components(unaffected, scores.shape[1] + treatment.shape[1])[1]
    factors = basis @ (basis.T @ factors)
    return factors / factors.std(axis=0)


def _compute_components(values: Array, count: int) -> tuple[Array, Array]:
    """Return the leading eigenvalues (count,) of values (mediators, n), and scores (n, count)."""
    n_mediators, n = values.shape
    count = min(count, n_mediators, n)
    if not count:
        return np.empty(0), np.empty((n, 0))
    gram = values.T @ values if n <= n_mediators else values @ values.T
    eigenvalues, vectors = linalg.eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))
    scores = vectors if n <= n_mediators else values.T @ vectors
    scores = scores / np.maximum(np.linalg.norm(scores, axis=0), np.finfo(float).tiny)
    # A component's sign is arbitrary, so its largest score is made positive.
    scores *= np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(count)])
    return eigenvalues[::-1], scores[:, ::-1]


def _select_components(residuals: Array, max_count: int) -> Array:
    """Return the scores of the components that exceed the noise and load on many mediators."""
    if len(residuals) < _MIN_MEDIATORS or not max_count:
        return np.empty((residuals.shape[1], 0))
    eigenvalues, scores = _compute_components(residuals, max_count + _EDGE_EIGENVALUES)
    scores = scores[:, : _estimate_factor_count(eigenvalues, max_count)]
    squares = (residuals @ scores) ** 2
    # The participation ratio, which is k for k equal loadings. Noise adds about 1 to each square.
    counts = (squares.sum(axis=0) - len(squares)) ** 2 / np.vecdot(squares.T, squares.T)
    return scores[:, counts >= max(_MIN_LOADING_FRACTION * len(residuals), _MIN_LOADING_COUNT)]


def _estimate_factor_count(eigenvalues: Array, max_count: int) -> int:
    """Return Onatski's (2010) edge-distribution estimate, which allows for correlated noise."""
    count = max_count
    for _ in range(_EDGE_ITERATIONS):
        edge = np.arange(count, count + _EDGE_EIGENVALUES)
        slope = np.polyfit(edge ** (2 / 3), eigenvalues[edge], 1)[0]
        is_eigengap = (
            -np.diff(eigenvalues[: max_count + 1]) >= 2 * abs(slope) + 1e-9 * eigenvalues[0]
        )
        count = int(np.flatnonzero(is_eigengap).max(initial=-1)) + 1
    return count


def _fit_robust_regression(loadings: Array, slopes: Array) -> tuple[Array, Array]:
    """Return M-estimates (factors, q) of slopes (mediators, q) on loadings, and a mask of outliers."""
    weights = np.ones(len(slopes))
    for iteration in range(2 * _IRLS_ITERATIONS):
        coefficients = fit_least_squares(loadings, slopes, weights)
        errors = np.abs(slopes - loadings @ coefficients)
        scale = np.maximum(np.median(errors, axis=0) / _NORMAL_MAD, 1e-9)
        distance = (errors / scale).max(axis=1)
        # Huber's convex loss gives the starting point that the redescending bisquare needs.
        if iteration < _IRLS_ITERATIONS:
            weights = _HUBER_TUNING / np.maximum(distance, _HUBER_TUNING)
        else:
            weights = np.maximum(1 - (distance / _BISQUARE_TUNING) ** 2, 0) ** 2
    return coefficients, distance > _OUTLIER_THRESHOLD
