"""Sensitivity of the indirect effects to unmeasured mediator–outcome confounding.

ρ is the correlation of the two errors, given the other mediators. It adds σ_Y/σ_M · ρ/√(1 − ρ²) to
the mediator's fitted slope, where σ_Y and σ_M are the residual standard deviations. With one
mediator this is the analysis of Imai, Keele and Yamamoto (2010). A categorical mediator's error is
latent; if its residual has correlation r with that error, rρ replaces ρ.

HDM_i is reduced by that bias times the change in M_i. The slopes of M_i's parents have the opposite
bias, so HIE is reduced by it times the direct change in M_i, which depends on the order.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from hcgpy.design.design import Comparison
from hcgpy.estimands.estimand import Estimand, MediatorConfounding
from hcgpy.estimands.populations import Populations
from hcgpy.estimators.base import compute_implied_covariance
from hcgpy.fitting.replicates import Replicates
from hcgpy.inference.intervals import BoundedValues, make_unbounded
from hcgpy.inference.queries import Query, build_query
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array, split_range
from hcgpy.numerics.moments import compute_residual_covariance, unpack_moments

# The grids on which the root in ρ is bracketed. Three points suffice if an effect is linear in the
# bias. Otherwise they are evenly spaced in arcsin ρ, and refined by spline interpolation.
_LINEAR_GRID = np.array([-1 + 1e-9, 0, 1 - 1e-9])
_NONLINEAR_GRID, _GRID_REFINEMENT = np.sin(np.linspace(-1.56, 1.56, 41)), 10
# The number of draws in a chunk of ρ values, which bounds memory.
_CHUNK_VALUES = 2**21
# r is estimated from at most this many rows, which bounds the cost.
_MAX_CORRELATION_ROWS = 10_000


class _BiasTerms(NamedTuple):
    """The quantities in the bias formula, for a set of replicates."""

    sd_ratio: Array  # (batch, s): σ_Y over each mediator's standard deviation given all others
    correlation: Array  # (batch, s): r
    # (batch, cases, c): the direct change in each of `PlausibleOrders.pairs`, then each mediator.
    directions: Array


def build_sensitivity_query(
    study: Study, populations: Populations, rho: Array
) -> tuple[Query, Array]:
    """Return the query of the bias-adjusted HIE and HDM, and the permutation that sorts its rows.

    ρ is evaluated in chunks. The permutation orders the rows by comparison, effect, mediator and ρ.
    """
    s = len(study.orders.best)
    chunks = split_rho(study, rho, len(study.orders.pairs[0]) + s)
    get_bias_terms = cache(partial(_compute_bias_terms, study))

    def evaluate_effects(
        replicates: Replicates, block: Populations, comparison: Comparison
    ) -> Iterator[BoundedValues]:
        terms, shape = get_bias_terms(replicates), (len(block), -1, len(replicates))
        for chunk in chunks:
            hie, hdm = _adjust_effects(study, replicates, terms, block, comparison, rho[chunk])
            bounded = BoundedValues(hie[:, :, 0], hie.min(axis=2), hie.max(axis=2))
            yield bounded.map_arrays(lambda values: values.reshape(shape))
            yield make_unbounded(hdm.reshape(shape))

    row_mediators = [(i,) for chunk in chunks for i in [*range(s)] * 2 for _ in rho[chunk]]
    query = build_query(study, populations, row_mediators, evaluate_effects)
    rows = np.arange(query.rows_per_population).reshape(-1, 2 * s, len(rho))
    evaluated = np.concatenate([group[:, chunk].ravel() for group in rows for chunk in chunks])
    return query, np.argsort(evaluated)


def split_rho(study: Study, rho: Array, case_count: int) -> list[slice]:
    """Split `rho` into chunks of bounded memory, where each value has `case_count` sets of draws."""
    return split_range(len(rho), _CHUNK_VALUES // (case_count * (len(study.bootstrap) + 1)))


def find_rho_zero(study: Study, populations: Populations, comparison: Comparison) -> Array:
    """Return the ρ (3, populations, 2, s) at which HIE and each HDM is zero, or NaN if there is none.

    The first axis has the root nearest 0, the minimum and the maximum over plausible orders.
    """
    rho, terms = choose_search_grid(study), _compute_bias_terms(study, study.point)
    hie, hdm = _adjust_effects(study, study.point, terms, populations, comparison, rho)
    values = np.stack([hie, np.broadcast_to(hdm[:, :, None], hie.shape)], axis=1).mean(axis=-1)
    by_order = find_nearest_root(values, rho, terms.correlation.mean(axis=0)[:, None])
    nearest = _take_nearest_zero(np.nan_to_num(by_order, nan=np.inf))
    nearest[np.isinf(nearest)] = np.nan
    return np.stack([nearest, np.fmin.reduce(by_order, axis=-1), np.fmax.reduce(by_order, axis=-1)])


def choose_search_grid(study: Study) -> Array:
    """Return the values of ρ at which `find_nearest_root` requires the effects."""
    return _LINEAR_GRID if study.design.spec.is_linear_in_errors else _NONLINEAR_GRID


def find_nearest_root(values: Array, rho: Array, correlation: Array) -> Array:
    """Return the ρ nearest 0 at which effects (..., ρ) are zero, or NaN. `correlation` (...) is r."""
    if len(rho) == len(_NONLINEAR_GRID):
        from scipy.interpolate import CubicSpline

        angles = np.linspace(-1, 1, _GRID_REFINEMENT * (len(rho) - 1) + 1) * np.arcsin(rho[-1])
        values, rho = CubicSpline(np.arcsin(rho), values, axis=-1)(angles), np.sin(angles)
    biases = np.broadcast_to(compute_bias_factor(correlation[..., None] * rho), values.shape)
    # Interpolating in the bias, and from the endpoint nearer zero, is exact for a linear outcome.
    k = np.arange(len(rho) - 1)
    near, far = np.where(rho[:-1] < 0, [k + 1, k], [k, k + 1])
    start, end = values[..., near], values[..., far]
    has_root = (start * end <= 0) & (start != end)
    fraction = start / np.where(has_root, start - end, 1.0)
    roots = biases[..., near] + (biases[..., far] - biases[..., near]) * fraction
    root = _take_nearest_zero(np.where(has_root, roots, np.inf))
    return np.where(np.isfinite(root), np.sin(np.arctan(root)) / correlation, np.nan)


def _take_nearest_zero(values: Array) -> Array:
    return np.take_along_axis(values, np.abs(values).argmin(axis=-1)[..., None], axis=-1)[..., 0]


def compute_bias_factor(rho: Array) -> Array:
    """Return a slope's bias at error correlation `rho`, over the ratio of the errors' SDs."""
    return rho / np.sqrt(1 - rho**2)


def _adjust_effects(
    study: Study,
    replicates: Replicates,
    terms: _BiasTerms,
    populations: Populations,
    comparison: Comparison,
    rho: Array,
) -> tuple[Array, Array]:
    """Return HIE (populations, s, slots, ρ, batch) and HDM (populations, s, ρ, batch), minus bias."""
    (mediators, _, pair_indices), s = study.orders.pairs, len(study.orders.best)
    biases = terms.sd_ratio[..., None] * compute_bias_factor(terms.correlation[..., None] * rho)
    targets = [*[None] * len(mediators), *range(s)]
    confounding = MediatorConfounding(terms.directions, biases[:, [*mediators, *range(s)]], targets)
    estimand = Estimand(comparison, confounding, populations)
    effects = study.estimator.estimate_differences(replicates, estimand)
    return effects[:, pair_indices], effects[:, len(mediators) :]


def _compute_bias_terms(study: Study, replicates: Replicates) -> _BiasTerms:
    spec, coefficients = study.design.spec, replicates.fits.coefficients
    s, columns = len(spec.mediators), spec.mediator_columns
    # A categorical mediator is scored by the index of its level.
    scores = np.zeros((s, len(columns)))
    for i, span in enumerate(spec.mediator_slices):
        scores[i, span] = 1 + np.arange(span.stop - span.start)
    if spec.nonlinear_mediators:
        cov, correlation = _compute_residual_moments(replicates)
        cov = scores @ cov @ scores.T
    else:
        cov = compute_implied_covariance(coefficients, columns)
        correlation = np.ones((len(replicates), s))
    outcome_sd = coefficients.sd[:, [spec.outcome_equation.index]]
    sd_ratio = outcome_sd * np.sqrt(np.linalg.inv(cov).diagonal(axis1=1, axis2=2))

    mediators, orders, _ = study.orders.pairs
    direct = np.tile(np.eye(s)[mediators], (len(cov), 1, 1))
    predecessors = study.orders.get_predecessors(mediators, orders)
    for k, i in enumerate(mediators):
        if orders[k] == 0 and not spec.nonlinear_mediators:
            direct[:, k] -= coefficients.slopes[:, i, columns]
            continue
        parents = np.flatnonzero(predecessors[k] & ~study.design.constraints.forbidden_pairs[:, i])
        slopes = np.linalg.solve(cov[:, parents[:, None], parents], cov[:, parents, i, None])
        direct[:, k, parents] = -slopes[..., 0]
    directions = np.concatenate([direct, np.broadcast_to(np.eye(s), cov.shape)], axis=1) @ scores
    return _BiasTerms(sd_ratio, correlation, directions)


def _compute_residual_moments(replicates: Replicates) -> tuple[Array, Array]:
    """Return the mediator columns' covariance given the pre-mediator columns, and each mediator's r."""
    spec, coefficients = replicates.design.spec, replicates.fits.coefficients
    columns, covs = spec.mediator_columns, []
    correlation = np.ones((len(replicates), len(spec.mediators)))
    for block, data, counts in replicates.iterate_blocks():
        cov = unpack_moments(data.compute_moments(counts), spec.n_columns).cov
        covs.append(compute_residual_covariance(cov, columns, np.arange(spec.n_premediator)))
        rows = slice(None, None, data.sample.n_stored // _MAX_CORRELATION_ROWS + 1)
        for equation in (spec.equations[node] for node in spec.nonlinear_mediators):
            fitted = coefficients.slopes[block, equation.predictors] @ data.columns[1:, rows]
            correlation[block, equation.index] = equation.family.compute_error_correlation(
                fitted + coefficients.intercepts[block, equation.predictors, None],
                coefficients.auxiliary[block, equation.auxiliary],
                data.sample.compute_row_weights(counts, rows),
            )
    return np.concatenate(covs) * np.outer(spec.scale[columns], spec.scale[columns]), correlation
