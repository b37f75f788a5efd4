"""The effective degrees of freedom of a contrast, from its effective rows, clusters and events.

A bootstrap misses the variance of a cell with one row, and underestimates that of a cell with few.
Leverage detects this: a contrast of the pre-mediator columns is a weighted sum of rows, and if a few
units contribute most of its variance, it has few degrees of freedom (Bell and McCaffrey, 2002).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hcgpy.design.design import Design
from hcgpy.numerics.arrays import Array, split_range
from hcgpy.sampling.schemes import CLUSTERS_LEFT_OUT

# A contrast with fewer effective units or events gets no interval.
MIN_EFFECTIVE_UNITS, MIN_EVENTS = 3.5, 4.0
# With this many degrees of freedom, the bootstrap interval needs no correction. Clusters within
# strata need more, as each stratum costs a degree of freedom that its resampling does not restore.
LARGE_SAMPLE_DF = 30.0
_LARGE_STRATIFIED_DF = 10 * LARGE_SAMPLE_DF
# One degree of freedom goes to the mean, and most of another to the bootstrap's bias in variance.
_LOST_DF = 1.75
# A unit with less leverage has a negligible effect on any contrast's degrees of freedom.
_MIN_LEVERAGE = 1 / 500
# Random pools of rows have nearly equal leverage, so only the excess over this many medians counts.
_POOL_LEVERAGE_MEDIANS = 1.5
# The number of (contrast, row) pairs in a block, which bounds memory.
_BLOCK_VALUES = 2**21
# This keeps the effective counts finite for a contrast that involves no influential row.
_MIN_SUM_OF_SQUARES = 1e-300


class _Influence(NamedTuple):
    """The influence of rows on the coefficients, under independent errors of variance 1."""

    cov: Array  # (k, k): of the coefficients
    rows: Array  # (rows, k): the influence of each row of the influential units
    unit_starts: Array | None  # each unit's first row, or None if the units are rows


class EffectiveDf:
    """The effective degrees of freedom of contrasts of one design's pre-mediator columns."""

    def __init__(self, design: Design) -> None:
        self._design = design
        spec, strata = design.spec, design.sample.stratum_sizes
        self._columns = np.append(np.arange(spec.n_premediator), spec.n_columns)  # with the ones
        self._counts_events = bool(spec.nonlinear_nodes)
        self._design_df = np.inf if strata is None else float((strata - 1).sum())

    @cached_property
    def is_large_sample(self) -> bool:
        """Whether no contrast can need a small-sample correction."""
        has_few_df = self._design_df < _LARGE_STRATIFIED_DF
        return not (self._counts_events or has_few_df or len(self._influence.rows))

    def compute_inverse_df(self, contrasts: Array, level: int | None = None) -> Array:
        """Return 1/df (count, endogenous) beyond what the bootstrap reflects, or NaN for no interval.

        The contrasts (count, n_premediator) are of coefficients in the data's units. Column j is for
        quantities that involve equation j and the outcome's equation.
        """
        sample = self._design.sample
        units, events = self._count_units_and_events(contrasts, level)
        df, reflected_df = np.minimum(units - _LOST_DF, 2 * events), LARGE_SAMPLE_DF
        if sample.stratum_sizes is not None:
            df = np.minimum(df, np.minimum(units / sample.n_units, 1) * self._design_df)
            reflected_df = _LARGE_STRATIFIED_DF if sample.n_clusters else LARGE_SAMPLE_DF
        elif sample.n_clusters > CLUSTERS_LEFT_OUT:
            reflected_df = min(reflected_df, sample.n_clusters - 1.0)
        inverse_df = np.maximum(1 / np.maximum(df, 1) - 1 / reflected_df, 0)
        return np.where((units < MIN_EFFECTIVE_UNITS) | (events < MIN_EVENTS), np.nan, inverse_df)

    def _count_units_and_events(self, contrasts: Array, level: int | None) -> tuple[Array, Array]:
        """Return the effective numbers of units (count, 1) and of events (count, endogenous)."""
        spec, data, tiny = self._design.spec, self._design.data, np.finfo(float).tiny
        cov, rows, starts = self._influence
        contrasts = np.pad(contrasts / spec.scale[: spec.n_premediator], ((0, 0), (0, 1)))
        units = np.full(len(contrasts), np.inf)
        events = np.full((len(contrasts), len(spec.endogenous)), np.inf)
        for block in split_range(len(contrasts), _BLOCK_VALUES // len(rows)) if len(rows) else ():
            variance = np.vecdot(contrasts[block] @ cov, contrasts[block])[:, None] + tiny
            weights = np.abs(contrasts[block] @ rows.T)
            by_row = weights**2 / variance  # each row's fraction of the variance
            by_unit = by_row if starts is None else np.add.reduceat(by_row, starts, axis=1)
            units[block] = 1 / _sum_squares(by_unit)
            for equation in spec.nonlinear_equations:
                rate = equation.family.compute_event_rate(
                    data.get_response(equation)[self._unit_order],
                    weights / (weights.sum(axis=1, keepdims=True) + tiny),
                    level if equation.role == "outcome" else None,
                )
                if rate is not None:
                    events[block, equation.index] = rate / _sum_squares(by_row)
        events[~contrasts.any(axis=1)] = np.inf
        return units[:, None], np.minimum(events, events[:, [spec.outcome_equation.index]])

    @cached_property
    def _unit_order(self) -> Array:
        return np.argsort(self._design.sample.units, kind="stable")

    @cached_property
    def _influence(self) -> _Influence:
        sample = self._design.sample
        if not sample.has_all_rows:
            return self._compute_pooled_influence()
        data, order = self._design.data, self._unit_order
        rows = self._design.spec.build_standardized_matrix(data.values[order])[:, self._columns]
        weighted = rows * sample.weights[order, None]
        influence = weighted @ np.linalg.inv(weighted.T @ rows)
        cov = influence.T @ influence
        units = sample.units[order] if sample.n_clusters else np.arange(len(order))
        if not self._counts_events:
            leverage = np.bincount(units, np.vecdot(influence @ np.linalg.inv(cov), influence))
            kept = _is_influential(leverage)[units]
            influence, units = influence[kept], units[kept]
        starts = np.flatnonzero(np.diff(units, prepend=-1))
        return _Influence(cov, influence, starts if sample.n_clusters else None)

    def _compute_pooled_influence(self) -> _Influence:
        """Use the units' moments, where not all rows are stored. A unit's rows are their square root."""
        moments, columns = self._design.data.unit_moments, self._columns
        assert moments is not None
        first, second = np.maximum.outer(columns, columns), np.minimum.outer(columns, columns)
        packed_indices = first * (first + 1) // 2 + second
        cov = np.linalg.inv(moments.sum(axis=0)[packed_indices])
        leverage = moments @ np.bincount(packed_indices.ravel(), cov.ravel(), moments.shape[1])
        if not self._design.sample.n_clusters:
            leverage = leverage - _POOL_LEVERAGE_MEDIANS * np.median(leverage)
        values, vectors = np.linalg.eigh(moments[_is_influential(leverage)][:, packed_indices])
        roots = np.sqrt(np.maximum(values, 0))[:, :, None] * vectors.mT
        starts = len(columns) * np.arange(len(roots))
        return _Influence(cov, roots.reshape(-1, len(columns)) @ cov, starts)


def _is_influential(leverage: Array) -> Array:
    """Flag the units that matter. None does if no leverage can bring df below `LARGE_SAMPLE_DF`."""
    return (leverage > _MIN_LEVERAGE) & (leverage.max() > 1 / (LARGE_SAMPLE_DF + 1))


def _sum_squares(fractions: Array) -> Array:
    return np.maximum(np.vecdot(fractions, fractions), _MIN_SUM_OF_SQUARES)
