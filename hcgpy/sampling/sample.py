"""The rows in use, and the sampling units by which they are resampled."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hcgpy.data.dropped import DroppedRows
from hcgpy.families.response import Response
from hcgpy.model.coding import BLOCK_VALUES
from hcgpy.model.equations import EquationSpec
from hcgpy.model.spec import ModelSpec
from hcgpy.model.variables import AUXILIARY_ROLES
from hcgpy.numerics.arrays import Array, split_range
from hcgpy.numerics.moments import (
    Moments,
    accumulate_unit_moments,
    compute_cross_products,
    get_packed_size,
    pack_moments,
    unpack_moments,
)
from hcgpy.regression.likelihood import Likelihood
from hcgpy.sampling.audit import CellCounts, DominantRow

# More rows or clusters than this are pooled at random, and the pools are resampled whole. They are
# independent and identically distributed, so the bootstrap stays valid at a fixed cost.
MAX_UNITS = 4096
# A wide model gets fewer pools, down to this many, so that their moments fit in the budget below.
_MIN_POOLS = 256
# The budget for the moments of all units, in values: 256 MB.
_MOST_HELD = 2**25
# A fit that needs only moments keeps about this many rows, for diagnostics, subgroups and plots.
SUBSAMPLE_SIZE = 50_000
# Beyond that budget, moments by unit still pay off with at least this many rows in each unit.
_MIN_ROWS_PER_UNIT = 4
# Moments of more values than this do not stay in the cache.
_MAX_CACHED_VALUES = 2**21
# A resample lacks an event that this many units have with probability exp(−50), which is negligible.
_COMMON_EVENT_UNITS = 50


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows used. A large closed-form fit stores a subsample, and the moments of all rows."""

    values: Array  # (data sets, n, variables), coded. Only imputation gives several data sets.
    weights: Array  # (n,), with mean 1
    units: Array  # (n,): the sampling unit of each row, which is the row, its cluster or its pool
    n_units: int
    n_obs: int
    n_given: int  # before any row was dropped
    n_clusters: int  # 0 without clusters
    effective_size: float  # Kish's, of the complete rows
    missing_counts: dict[str, int]  # the number of missing values, by column
    # Of a treatment with arms, the rows given and the rows used in each, by its label as text.
    arm_sizes: dict[str, list[int]] = field(default_factory=dict)
    dominant_rows: list[DominantRow] = field(default_factory=list)
    pooled_moments: Array | None = None  # (units, packed): of all rows, if only some are stored
    clusters: Array | None = None  # (n,): each row's cluster, which is its unit unless pooled
    stratum_sizes: Array | None = None  # each stratum's number of units, which are consecutive
    missing_mask: Array | None = None  # (n, variables) bool: the values that are imputed
    dropped: DroppedRows | None = None  # format 1 has no such list
    cell_counts: CellCounts | None = None  # of all rows, if only some are stored

    @property
    def n_stored(self) -> int:
        """The number of rows stored."""
        return len(self.weights)

    @property
    def has_all_rows(self) -> bool:
        """Whether every row used is stored, and not a subsample."""
        return self.n_stored == self.n_obs

    def take_rows(self, rows: Array) -> Sample:
        """Return the same sample with only `rows` stored."""
        return replace(
            self,
            values=self.values[:, rows],
            weights=self.weights[rows],
            units=self.units[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
            missing_mask=None if self.missing_mask is None else self.missing_mask[rows],
        )

    def compute_row_weights(self, counts: Array, rows: slice = slice(None)) -> Array:
        """Return the weights (batch, rows) when the units are drawn `counts` (batch, units) times."""
        weights = counts.take(self.units[rows], axis=1)
        weights *= self.weights[rows]
        return weights


class DataSet:
    """One data set of a sample, with cached arrays derived from it."""

    def __init__(self, spec: ModelSpec, sample: Sample, index: int) -> None:
        self.spec = spec
        self.sample = sample
        self.values = sample.values[index]

    def get_coded(self, name: str) -> Array:
        """Return the coded values (n,) of a variable."""
        return self.values[:, self.spec.variable_index[name]]

    @cached_property
    def columns(self) -> Array:
        """(d + 1, n): ones, then D in the user's units."""
        return np.vstack([np.ones(len(self.values)), self.spec.build_matrix(self.values).T])

    @cached_property
    def standardized(self) -> Array:
        """(n, d + 1): the standardized columns, then ones."""
        return self.spec.build_standardized_matrix(self.values)

    @cached_property
    def is_complete(self) -> Array:
        """(n,): the rows without a missing value. Only missing="ml" keeps others."""
        return ~np.isnan(self.values).any(axis=1)

    @cached_property
    def missing_patterns(self) -> list[Array]:
        """The row indices of each missing-data pattern. The complete rows come first."""
        patterns = pd.DataFrame(np.packbits(np.isnan(self.values), axis=1))
        groups = patterns.groupby(list(patterns.columns)).indices
        return [groups[pattern] for pattern in sorted(groups)]

    def get_response(self, equation: EquationSpec) -> Response:
        """Return an equation's response. Only the outcome has auxiliary columns."""
        variables = self.spec.variables if equation.role == "outcome" else []
        auxiliary = {v.role: self.get_coded(v.name) for v in variables if v.role in AUXILIARY_ROLES}
        values = np.ascontiguousarray(self.get_coded(equation.response.name))
        return equation.family.build_response(values, auxiliary)

    def list_events(self, equation: EquationSpec) -> list[tuple[str, Array]]:
        """List the equation's events that may be too rare: see `Family.list_events`."""
        levels = equation.response.levels or []
        return equation.family.list_events(equation.name, levels, self.get_response(equation))

    @cached_property
    def rare_event_counts(self) -> Array:
        """(units, events): the rows in each unit with each event that a resample might lack."""
        counts = (
            np.bincount(self.sample.units, has_event, self.sample.n_units)
            for equation in self.spec.nonlinear_equations
            for _, has_event in self.list_events(equation)
        )
        rare = [count for count in counts if np.count_nonzero(count) < _COMMON_EVENT_UNITS]
        return np.array(rare).reshape(-1, self.sample.n_units).T

    def build_likelihood(self, node: int) -> Likelihood:
        """Build the likelihood of the equation with the index `node`."""
        equation = self.spec.equations[node]
        return equation.family.build_likelihood(self.get_response(equation))

    @cached_property
    def unit_moments(self) -> Array | None:
        """(units, packed): the moments of each unit's complete rows, or None if they are too large."""
        sample = self.sample
        if sample.pooled_moments is not None:
            return sample.pooled_moments
        value_count = len(sample.values) * sample.n_units * get_packed_size(self.spec.n_columns)
        if value_count > _MOST_HELD and sample.n_stored < _MIN_ROWS_PER_UNIT * sample.n_units:
            return None
        return sum_by_unit(self.spec, self.values, sample.weights, sample.units, sample.n_units)

    def compute_moments(self, counts: Array) -> Array:
        """Return the moments (batch, packed) of the complete rows in each resample."""
        if self.unit_moments is not None:
            return counts @ self.unit_moments
        kept = slice(None) if self.is_complete.all() else self.is_complete
        weights = self.sample.compute_row_weights(counts)[:, kept]
        return pack_moments(compute_cross_products(self.standardized[kept], weights))

    def compute_sample_moments(self) -> Moments:
        """Return the unpacked moments of the sample itself, as a batch of one."""
        packed = self.compute_moments(np.ones((1, self.sample.n_units)))
        return unpack_moments(packed, self.spec.n_columns)


def sum_by_unit(
    spec: ModelSpec, values: Array, weights: Array, units: Array, n_units: int
) -> Array:
    """Return the moments (units, packed) of the complete rows, which are coded block by block."""
    packed = np.zeros((n_units, get_packed_size(spec.n_columns)))
    # If the moments exceed the cache, the rows are visited unit by unit.
    order = np.argsort(units, kind="stable") if packed.size > _MAX_CACHED_VALUES else None
    for block in split_range(len(values), BLOCK_VALUES // spec.n_columns):
        rows = block if order is None else order[block]
        matrix, block_weights = (
            spec.build_standardized_matrix(values[rows]),
            np.array(weights[rows]),
        )
        is_incomplete = np.isnan(matrix.sum(axis=1))
        matrix[is_incomplete] = block_weights[is_incomplete] = 0.0
        accumulate_unit_moments(matrix, block_weights, np.array(units[rows], np.int64), packed)
    return packed


def count_units(total: int, column_count: int) -> int:
    """Return the number of sampling units for `total` rows or clusters."""
    if total <= MAX_UNITS:
        return total
    return int(np.clip(_MOST_HELD // get_packed_size(column_count), _MIN_POOLS, MAX_UNITS))


def assign_pools(indices: Array, total: int, n_units: int) -> Array:
    """Return the unit of each row or cluster, from its index among `total`."""
    if total == n_units:
        return indices.astype(np.int32)
    return (pd.util.hash_array(indices.astype(np.int64)) % n_units).astype(np.int32)


def is_in_subsample(indices: Array, total: int, size: int | None = None) -> Array:
    """Whether each row, by its index among `total`, is in a subsample of about `size` rows."""
    return pd.util.hash_array(indices.astype(np.int64)) <= 2**64 * (size or SUBSAMPLE_SIZE) / total
