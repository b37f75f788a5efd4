"""The fits to a set of replicates, from which any estimand can be evaluated."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from hcgpy.design.design import Design
from hcgpy.fitting.equations import Coefficients
from hcgpy.numerics.arrays import Array, index_arrays
from hcgpy.sampling.sample import DataSet
from hcgpy.sampling.schemes import ResamplingScheme, SchemeBlock

# The counts (replicates × units) that `iterate_blocks` draws at once, so that they fit the cache.
_BLOCK_VALUES = 2**18


@dataclass(frozen=True)
class ReplicateFits:
    """The stored results of a batch of fits."""

    coefficients: Coefficients
    order: Array  # (batch, s): the order that each learned
    selected: Array  # (batch, nodes, terms) bool: the parents that each learned
    h1: Array  # (batch,): the continuous solver's acyclicity violation, before thresholding
    smoothed: Array  # (batch,) bool: redrawn as a Bayesian bootstrap
    mean: Array  # (batch, d), measured from the origins
    estimator_state: Any  # from `Estimator.build_state`
    one_step_nodes: list[int] = field(default_factory=list)  # see `ModelFitter`


@dataclass(frozen=True, eq=False)
class Replicates:
    """Fits, and the resampling scheme that reproduces each one's data set and weights."""

    design: Design
    scheme: ResamplingScheme
    fits: ReplicateFits
    # The sample's own fits, if estimates may be linearized about them.
    expansion_point: Replicates | None = None
    cache: dict[Any, Any] = field(default_factory=dict)  # of the estimator's costly results

    def __len__(self) -> int:
        return len(self.fits.order)

    def take_block(self, block: slice) -> Replicates:
        """Return the replicates of one of the scheme's blocks."""
        scheme = SchemeBlock(self.design.sample, self.scheme, block)
        return Replicates(self.design, scheme, index_arrays(self.fits, block))

    def get_data_set(self, block: slice) -> DataSet:
        """Return the data set of a block."""
        return self.design.data_sets[self.scheme.get_data_set_index(block)]

    def draw_counts(self, block: slice) -> Array:
        """Return the count (batch, units) of each sampling unit in each replicate of a block."""
        return self.scheme.draw_counts(block, self.fits.smoothed[block])

    def iterate_blocks(self) -> Iterator[tuple[slice, DataSet, Array]]:
        """Yield each block, with its data set and counts."""
        for block in self.scheme.split_blocks(_BLOCK_VALUES // self.design.sample.n_units):
            yield block, self.get_data_set(block), self.draw_counts(block)
