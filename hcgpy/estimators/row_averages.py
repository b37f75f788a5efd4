"""The weighted means of a g-computation statistic over the rows, for each replicate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from math import ceil

import numpy as np

from hcgpy.estimands.populations import Populations
from hcgpy.estimators.averages import COUNT_FLOOR
from hcgpy.estimators.base import Estimator
from hcgpy.estimators.heteroscedasticity import HeteroscedasticErrors
from hcgpy.estimators.mediators import RowBlock
from hcgpy.estimators.simulation import Simulation, SimulationModel
from hcgpy.fitting.replicates import ReplicateFits, Replicates
from hcgpy.numerics.arrays import Array, index_arrays, split_range
from hcgpy.numerics.moments import compute_cross_products
from hcgpy.numerics.parallel import run_blocks
from hcgpy.sampling.sample import DataSet

# A tile has about this many values (replicates × rows), and at most this many rows, to fit the cache.
_TILE_VALUES, _MAX_TILE_ROWS = 2**16, 4096
# The row weights that one task holds, which bounds its memory. If its replicates share one fit, tiles
# do not limit their number, so the bound is lower.
_MAX_WEIGHT_VALUES, _MAX_SHARED_FIT_WEIGHT_VALUES = 2**24, 2**20
# The subsample of a first-order approximation must represent the distribution of every column.
_SUBSAMPLE_ROWS_PER_COLUMN, _MIN_SUBSAMPLE_ROWS = 20, 400

# Returns weighted sums over a simulation's rows, given the indices of its replicates.
type Statistic = Callable[[Simulation, Array], Array]


@dataclass(frozen=True)
class RowAverager:
    """Averages one statistic over some populations. Each result is (populations, ..., replicates)."""

    estimator: Estimator
    populations: Populations
    treatments: tuple[float, float]  # the coded control and treated values
    build_model: Callable[[ReplicateFits], SimulationModel]
    statistic: Statistic
    order: int = 0  # Replicates are batched together if they agree on the order with this index.

    def compute_means(self, replicates: Replicates) -> Array:
        """Return the means in each replicate, to first order if there is an `expansion_point`.

        A replicate differs from the sample in its coefficients and in its row weights. To first
        order the two effects add up: the first needs only a subsample of the rows, and the second
        no new prediction.
        """
        point, rows = replicates.expansion_point, self._subsample
        if point is None or rows is None:
            return self._average_all_rows(replicates, None)
        at_point = self._average_subsample(point, rows)
        at_point = at_point[..., replicates.scheme.get_data_set_indices()]
        coefficient_effect = self._average_subsample(replicates, rows) - at_point
        return self._average_all_rows(replicates, point) + coefficient_effect

    def _average_all_rows(self, replicates: Replicates, point: Replicates | None) -> Array:
        """Use each replicate's weights, with its own coefficients or those of `point`."""
        sample = self.estimator.design.sample

        def average_block(block: slice) -> Array:
            data = replicates.get_data_set(block)
            weights = sample.compute_row_weights(replicates.draw_counts(block))
            if point is None:
                return self._average_by_order(replicates, block, slice(None), weights)
            indices = np.array([replicates.scheme.get_data_set_index(block)])
            return self._average_batch(point, indices, data, slice(None), weights)

        n = sample.n_stored
        if point is None:
            size = min(_TILE_VALUES // _choose_tile_rows(n), _MAX_WEIGHT_VALUES // n)
        else:
            size = _MAX_SHARED_FIT_WEIGHT_VALUES // n
        return self._run_blocks(average_block, replicates, size)

    def _average_subsample(self, replicates: Replicates, rows: Array) -> Array:
        """Use each replicate's coefficients, with the sample's weights."""
        sample_weights = self.estimator.design.sample.weights[rows]

        def average_block(block: slice) -> Array:
            weights = np.tile(sample_weights, (block.stop - block.start, 1))
            return self._average_by_order(replicates, block, rows, weights)

        size = _TILE_VALUES // _choose_tile_rows(len(rows))
        return self._run_blocks(average_block, replicates, size)

    def _run_blocks(
        self, task: Callable[[slice], Array], replicates: Replicates, size: int
    ) -> Array:
        label = self.estimator.get_progress_label("G-computation")
        parts = run_blocks(task, replicates.scheme.split_blocks(size), self.estimator.n_jobs, label)
        return np.concatenate([part for _, part in parts], axis=-1)

    def _average_by_order(
        self, replicates: Replicates, block: slice, rows: slice | Array, weights: Array
    ) -> Array:
        """Average a block of replicates, in one batch for each causal order among them."""
        orders = replicates.fits.estimator_state.orders[block, self.order]
        groups, data = [np.arange(len(orders))], replicates.get_data_set(block)
        if self.estimator.design.spec.nonlinear_mediators and (orders != orders[0]).any():
            labels = np.unique(orders, axis=0, return_inverse=True)[1].ravel()
            groups = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        parts = [
            self._average_batch(replicates, block.start + group, data, rows, weights[group])
            for group in groups
        ]
        return np.concatenate(parts, axis=-1)[..., np.argsort(np.concatenate(groups))]

    def _average_batch(
        self,
        replicates: Replicates,
        indices: Array,
        data: DataSet,
        rows: slice | Array,
        weights: Array,
    ) -> Array:
        """Use the fits at `indices`: one for each vector of `weights` (batch, rows), or one for all."""
        fits = index_arrays(replicates.fits, indices)
        model, columns = self.build_model(fits), data.columns[:, rows]
        errors = HeteroscedasticErrors(data, fits.coefficients, weights, self.treatments)
        regressors = None if self._get_regressors is None else self._get_regressors(data)[rows]
        population_weights = _PopulationWeights(
            self.populations, regressors, weights, data.sample.weights[rows]
        )
        total, n = 0.0, weights.shape[1]
        for tile in split_range(n, _choose_tile_rows(n)):
            is_exact = model.get_equations(0).is_exact
            ranks = None if is_exact else self.estimator.design.ranks[rows][tile]
            sums = []
            for k, pair in enumerate(self._substitutions):
                block = RowBlock(columns[:, tile], pair, errors.compute_changes(tile, pair), ranks)
                simulation = Simulation(model, block, population_weights.compute_weights(k, tile))
                sums.append(self.statistic(simulation, indices))
            total = total + np.stack(sums)
        return np.asarray(total)

    @cached_property
    def _get_regressors(self) -> Callable[[DataSet], Array] | None:
        conditioning = self.populations.conditioning
        return None if conditioning is None else cache(conditioning.build_row_regressors)

    @cached_property
    def _substitutions(self) -> list[list[Array]]:
        """The substitution matrix of each population under each treatment condition."""
        return [
            [self.estimator.build_substitution(treatment, fixed) for treatment in self.treatments]
            for fixed in (self.populations[k : k + 1].fixed for k in range(len(self.populations)))
        ]

    @cached_property
    def _subsample(self) -> Array | None:
        """A systematic sample of rows for the first-order approximation, if it is fast and accurate."""
        design = self.estimator.design
        size = max(_SUBSAMPLE_ROWS_PER_COLUMN * design.spec.n_columns, _MIN_SUBSAMPLE_ROWS)
        step = int(design.sample.effective_size // size)
        # A heteroscedastic error depends on the weights of all the other rows.
        if step < 2 or design.spec.form.heteroscedastic or self.populations.groups is not None:
            return None
        rows = np.flatnonzero(design.ranks % step == step // 2)
        if self._get_regressors is not None:
            regressors = self._get_regressors(design.data)[rows]
            if np.linalg.matrix_rank(regressors) < regressors.shape[1]:
                return None
        return rows


def _choose_tile_rows(row_count: int) -> int:
    """Return the length that splits the rows into the fewest tiles, of nearly equal size."""
    return ceil(row_count / ceil(row_count / _MAX_TILE_ROWS))


class _PopulationWeights:
    """The replicates' row weights, calibrated to each population as `Conditioning` describes."""

    def __init__(
        self,
        populations: Populations,
        regressors: Array | None,
        weights: Array,
        sample_weights: Array,
    ) -> None:
        self._regressors = regressors
        self._weights = weights / weights.sum(axis=1, keepdims=True)
        if regressors is not None:
            self._weights += COUNT_FLOOR * sample_weights / len(regressors)
            gram = compute_cross_products(regressors, self._weights)
            self._coefficients = np.linalg.solve(gram, populations.build_regressors().T[None])

    def compute_weights(self, population: int, rows: slice) -> Array:
        """Return the weights (batch, rows) in one population. Over all rows they sum to 1."""
        if self._regressors is None:
            return self._weights[:, rows]
        calibration = self._coefficients[:, :, population] @ self._regressors[rows].T
        return calibration * self._weights[:, rows]
