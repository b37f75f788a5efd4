"""A block of replicates, as the moments and row weights that they are fitted from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hcgpy.design.design import Design
from hcgpy.imputation.em import estimate_cross_products
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.moments import pack_moments, unpack_moments
from hcgpy.sampling.sample import Sample
from hcgpy.sampling.schemes import ResamplingScheme
from hcgpy.structure import exact

# A task takes about this many nanoseconds, which hides Python's overhead, and has at most this many
# resamples, which leaves work for every thread.
_TASK_COST, _MAX_BLOCK_SIZE = 1e8, 250
# A block shares one pass over the data, so it has at least this many resamples, unless their
# covariances or row weights would exceed these numbers of values.
_MIN_BLOCK_SIZE, _MAX_COVARIANCE_VALUES, _MAX_WEIGHT_VALUES = 16, 2**22, 2**24
# The number of row weights that fit the cache.
_CACHED_WEIGHT_VALUES = 2**17
# Approximate nanoseconds in one resample: for a row and mediator under `noise="nongaussian"`, for a
# column and missing-data pattern under `missing="ml"`, and for a mediator in the continuous solver.
_NONGAUSSIAN_COST, _PATTERN_COST, _CONTINUOUS_SOLVER_COST = 200, 200, 3e6


@dataclass(frozen=True)
class Resamples:
    """A batch of weighted copies of one data set."""

    sample: Sample
    data_set: int
    counts: Array  # (batch, units)
    mean: Array  # (batch, d), of the standardized columns
    cov: Array  # (batch, d, d)
    penalized_cov: Array  # the same with any `ModelSpec.penalty` added, for the regressions
    search_cov: Array  # that, after `Design.score_transform`, for the structure search
    smoothed: Array  # (batch,) bool: redrawn with a positive weight on every unit
    converged: Array  # (batch,) bool: whether EM converged for the moments of incomplete rows
    includes_borderline: bool  # whether the equations have `FunctionalForm.borderline` terms

    @cached_property
    def weights(self) -> Array:
        """(batch, n): the weight of each stored row."""
        return self.sample.compute_row_weights(self.counts)


def draw_resamples(design: Design, scheme: ResamplingScheme, block: slice) -> Resamples:
    """Draw a block of replicates.

    A resample that lacks a level, say, cannot estimate its effects. Dropping it would bias the
    others, so it is redrawn as a Bayesian bootstrap.
    """
    smoothed = np.zeros(block.stop - block.start, bool)
    resamples = _draw_block(design, scheme, block, smoothed)
    if resamples.converged.all():
        return resamples
    return _draw_block(design, scheme, block, resamples.smoothed | ~resamples.converged)


def resample_original(design: Design) -> Resamples:
    """Return the first data set itself, as a batch of one."""
    return draw_resamples(design, design.original, slice(0, 1))


def _draw_block(
    design: Design, scheme: ResamplingScheme, block: slice, smoothed: Array
) -> Resamples:
    index = scheme.get_data_set_index(block)
    data, d = design.data_sets[index], design.spec.n_columns
    counts = scheme.draw_counts(block, smoothed)
    moments = unpack_moments(data.compute_moments(counts), d)
    lacks_event = (counts @ data.rare_event_counts == 0).any(axis=1)
    is_degenerate = lacks_event | (moments.collinear_column >= 0)
    if is_degenerate.any():
        smoothed = smoothed | is_degenerate
        counts = scheme.draw_counts(block, smoothed)
        moments = unpack_moments(data.compute_moments(counts), d)
    converged = np.ones(len(counts), bool)
    if design.options.missing == "ml" and not data.is_complete.all():
        products, converged = estimate_cross_products(
            data.standardized, data.missing_patterns, design.sample.compute_row_weights(counts)
        )
        moments = unpack_moments(pack_moments(products), d)
    row_penalty, transform = get_row_penalty(design), design.score_transform
    penalized_cov = moments.cov if row_penalty is None else moments.cov + row_penalty
    return Resamples(
        sample=design.sample,
        data_set=index,
        counts=counts,
        mean=moments.mean,
        cov=moments.cov,
        penalized_cov=penalized_cov,
        search_cov=penalized_cov if transform is None else transform @ penalized_cov @ transform.T,
        smoothed=smoothed,
        converged=converged,
        includes_borderline=scheme.includes_borderline,
    )


def get_row_penalty(design: Design) -> Array | None:
    """Return each row's share (d, d) of `ModelSpec.penalty`."""
    penalty = design.spec.penalty
    return None if penalty is None else penalty / design.sample.n_obs


def choose_block_size(design: Design, refits_rows: bool) -> int:
    """Return the number of resamples in one task. `refits_rows` is whether an equation reads them.

    It depends on the design alone, so that the arithmetic is the same for any number of workers.
    """
    options, s, d = design.options, len(design.spec.mediators), design.spec.n_columns
    n = design.sample.n_stored
    # The exact search visits every subset of the mediators, and the local search makes a few passes.
    cost: float = s * d * d * (2**s / 16 + 4 if exact.is_tractable(s, d) else 10)
    if options.noise == "nongaussian":
        cost += _NONGAUSSIAN_COST * n * s
    if options.missing == "ml":
        cost += _PATTERN_COST * d * len(design.data.missing_patterns)
    min_size = min(_MIN_BLOCK_SIZE, _MAX_COVARIANCE_VALUES // d**2)
    if options.solver == "continuous":
        cost, min_size = cost + _CONTINUOUS_SOLVER_COST * s, 1
    size = int(np.clip(_TASK_COST / cost, min_size, _MAX_BLOCK_SIZE))
    reads_rows = refits_rows or options.noise == "nongaussian" or options.missing == "ml"
    if reads_rows or design.data.unit_moments is None:
        min_size = min(_MIN_BLOCK_SIZE, _MAX_WEIGHT_VALUES // n)
        size = min(size, max(_CACHED_WEIGHT_VALUES // n, min_size))
    return size
