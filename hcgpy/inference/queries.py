"""Evaluate a table's quantities in every replicate, in blocks of populations, and summarize them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from hcgpy.design.design import Comparison
from hcgpy.errors import InputError
from hcgpy.estimands.populations import Populations
from hcgpy.estimators.averages import PopulationAverager
from hcgpy.fitting.replicates import Replicates
from hcgpy.inference.intervals import (
    BoundedValues,
    Estimates,
    Interval,
    Statistics,
    join_statistics,
)
from hcgpy.inference.study import Study
from hcgpy.messages import format_setting
from hcgpy.numerics.arrays import Array, split_range
from hcgpy.numerics.parallel import run_blocks

# The number of draws in a block of populations, which bounds each thread's memory.
_BLOCK_VALUES = 2**20

# For each row of a table, the mediators whose equations it depends on, besides the outcome's.
type RowMediators = Sequence[tuple[int, ...]]


@dataclass(frozen=True)
class Query:
    """The rows of a table, for each of `count` populations."""

    count: int
    rows_per_population: int
    # Yields consecutive groups of rows, given replicates and a span of the populations.
    evaluate_rows: Callable[[Replicates, slice], Iterable[BoundedValues]]
    # Returns each row's `EffectiveDf.compute_inverse_df`, with shape (span, rows_per_population).
    compute_inverse_df: Callable[[slice], Array]


def build_query(
    study: Study,
    populations: Populations,
    row_mediators: RowMediators,
    evaluate_comparison: Callable[[Replicates, Populations, Comparison], Iterable[BoundedValues]],
) -> Query:
    """Return the query that has the rows of `evaluate_comparison` for each comparison in turn."""
    comparisons = study.design.comparisons

    def evaluate_rows(replicates: Replicates, span: slice) -> Iterator[BoundedValues]:
        for comparison in comparisons:
            yield from evaluate_comparison(replicates, populations[span], comparison)

    def compute_inverse_df(span: slice) -> Array:
        block = populations[span]
        return np.hstack(
            [compute_row_inverse_df(study, block, c, row_mediators) for c in comparisons]
        )

    row_count = len(row_mediators) * len(comparisons)
    return Query(len(populations), row_count, evaluate_rows, compute_inverse_df)


def iterate_estimates(
    study: Study, query: Query, span: slice, with_jackknife: bool = False
) -> Iterator[Estimates]:
    """Yield each group of rows, pooled over imputations and adjusted for selection and sparse data."""
    n_boot = len(study.bootstrap)
    if with_jackknife and study.selection is not None:
        raise InputError(
            f"{format_setting('interval', 'bca')} would undo the adjustment for the screen's selection.",
            f"Use {format_setting('interval', 'percentile')}.",
            argument="interval",
        )
    inverse_df = query.compute_inverse_df(span) if n_boot and study.needs_widening else None
    points = query.evaluate_rows(study.point, span)
    bootstraps = query.evaluate_rows(study.bootstrap, span) if n_boot else repeat(None)
    jackknives = query.evaluate_rows(study.jackknife, span) if with_jackknife else repeat(None)
    rows = slice(0, 0)
    for by_data_set, bootstrap, jackknife in zip(points, bootstraps, jackknives, strict=False):
        point = by_data_set.map_arrays(lambda values: values.mean(axis=-1, keepdims=True))
        if bootstrap is None:
            bootstrap = point.map_arrays(lambda values: values[..., :0])
        elif study.reselection is not None:
            bootstrap = bootstrap.map_arrays(study.reselection)
        if n_boot and len(study.point) > 1:
            bootstrap = _apply_rubins_rules(study, by_data_set, point, bootstrap)
        estimates = Estimates(point, bootstrap, jackknife)
        rows = slice(rows.stop, rows.stop + point.estimate.shape[1])
        yield estimates if inverse_df is None else estimates.widen_draws(inverse_df[:, rows])


def _apply_rubins_rules(
    study: Study, by_data_set: BoundedValues, point: BoundedValues, bootstrap: BoundedValues
) -> BoundedValues:
    """Shift the draws of the m imputations apart, so that their variance is W + (1 + 1/m)·B."""
    m, indices = len(study.point), study.bootstrap.scheme.get_data_set_indices()
    inflation = np.sqrt((m + 1) / (m - 1)) - 1
    return bootstrap.map_arrays(
        lambda draws, own, mean: draws + inflation * (own - mean)[..., indices], by_data_set, point
    )


def summarize_query(
    study: Study,
    query: Query,
    interval: Interval,
    transform: Callable[[Array], Array] | None = None,
) -> Statistics:
    """Return each statistic (count, rows_per_population) of a query.

    `transform` is applied to each group of rows, after the adjustments of `iterate_estimates`.
    """
    if interval.needs_jackknife:
        len(study.jackknife)  # Fit it once, before the threads start.

    def summarize_block(span: slice) -> Statistics:
        groups = iterate_estimates(study, query, span, interval.needs_jackknife)
        if transform is not None:
            groups = (group.map_values(transform) for group in groups)
        return join_statistics([interval.summarize_draws(group) for group in groups], axis=1)

    estimator, draw_count = study.estimator, query.rows_per_population * (len(study.bootstrap) + 1)
    blocks = split_range(query.count, _BLOCK_VALUES // max(draw_count, 1))
    thread_count = 1 if estimator.is_multithreaded else estimator.n_jobs
    label = estimator.get_progress_label("Effects") if len(blocks) > 1 else ""
    parts = [part for _, part in run_blocks(summarize_block, blocks, thread_count, label)]
    return interval.finalize_statistics(join_statistics(parts, axis=0))


def compute_column_contrast(
    study: Study, populations: Populations, comparison: Comparison
) -> Array:
    """Return the treatment contrast's effect on the column means (populations, n_premediator)."""
    substitute = study.estimator.build_substitution
    change = (substitute(comparison.treated) - substitute(study.design.control))[:-1]
    forms = np.broadcast_to(change, (len(study.point), *change.shape))
    return PopulationAverager(study.point, populations, {}).average_forms(forms)[..., 0]


def compute_row_inverse_df(
    study: Study,
    populations: Populations,
    comparison: Comparison,
    row_mediators: RowMediators,
    versus: Populations | None = None,
) -> Array:
    """Return the inverse degrees of freedom (populations, rows), of differences from any `versus`.

    A row that sums over mediators has the largest of their degrees of freedom.
    """
    contrasts = compute_column_contrast(study, populations, comparison)
    if versus is not None:
        contrasts = contrasts - compute_column_contrast(study, versus, comparison)
    by_equation = study.effective_df.compute_inverse_df(contrasts, comparison.level)
    outcome = [study.design.spec.outcome_equation.index]
    if not study.design.spec.nonlinear_mediators:
        return np.repeat(by_equation[:, outcome], len(row_mediators), axis=1)
    by_mediators = {
        mediators: np.fmin.reduce(by_equation[:, list(mediators) or outcome], axis=1)
        for mediators in set(row_mediators)
    }
    columns = np.array([by_mediators[mediators] for mediators in row_mediators])
    return columns.reshape(len(row_mediators), len(contrasts)).T
