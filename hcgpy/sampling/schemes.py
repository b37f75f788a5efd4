"""Replicates: which data set each one reads, and how often it counts each sampling unit.

A bootstrap resample reads a fixed segment of the raw PCG64 stream, which NumPy keeps the same across
versions. So it does not depend on the workers or on the other resamples, and can be regenerated.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hcgpy.numerics.arrays import Array, split_range
from hcgpy.sampling.sample import Sample

# More units than this are grouped, which bounds the jackknife's cost.
_MAX_JACKKNIFE_GROUPS = 500
# One cluster fewer removes the bootstrap's downward bias in variance (Rao and Wu, 1988). Two more
# give the draws the variance of a t distribution, as so few clusters call for.
CLUSTERS_LEFT_OUT = 3
# Smoothing adds this to every count of a stratified resample. Exponential weights would vary too
# little in a stratum of two units.
_STRATIFIED_PSEUDO_COUNT = 0.01


@dataclass(frozen=True, eq=False)
class ResamplingScheme:
    """A generator of replicates of a sample. In this base class, they are its data sets."""

    sample: Sample
    label = ""  # for a progress bar

    def __len__(self) -> int:
        return len(self.sample.values)

    @property
    def includes_borderline(self) -> bool:
        """Whether the replicates' equations have the terms of `FunctionalForm.borderline`."""
        return False

    def get_data_set_indices(self) -> Array:
        """Return each replicate's data set. The data sets get equal, consecutive ranges."""
        return np.arange(len(self)) * len(self.sample.values) // max(len(self), 1)

    def split_blocks(self, size: int) -> list[slice]:
        """Split the replicates into blocks of at most `size`, each within one data set."""
        indices = self.get_data_set_indices()
        bounds = np.searchsorted(indices, np.arange(len(self.sample.values) + 1)).tolist()
        return [
            block for start, stop in pairwise(bounds) for block in split_range(stop, size, start)
        ]

    def get_data_set_index(self, block: slice) -> int:
        """Return the data set of a block."""
        return block.start * len(self.sample.values) // len(self)

    def draw_counts(self, block: slice, smoothed: Array | None = None) -> Array:
        """Return the units' counts (batch, units). They are all positive where `smoothed` (batch,)."""
        return np.ones((block.stop - block.start, self.sample.n_units))


@dataclass(frozen=True, eq=False)
class Bootstrap(ResamplingScheme):
    """Units drawn with replacement, or given exponential weights where smoothed.

    A stratum of k units draws k − 1 of its own, and is scaled back to its size (Rao and Wu, 1988).
    """

    count: int
    seed: int
    label = "Bootstrap"

    def __len__(self) -> int:
        return self.count

    @property
    def includes_borderline(self) -> bool:
        return True

    def draw_counts(self, block: slice, smoothed: Array | None = None) -> Array:
        sample, seed = self.sample, self.seed
        n_units, batch = sample.n_units, block.stop - block.start
        # For each draw, the first of the units that it is drawn from, and how many there are.
        first, sizes = np.zeros(1, int), np.array([n_units])
        draw_count = n_units - CLUSTERS_LEFT_OUT if sample.n_clusters else n_units
        if (strata := sample.stratum_sizes) is not None:
            first, sizes = (
                np.repeat(each, strata - 1) for each in (np.cumsum(strata) - strata, strata)
            )
            draw_count = len(first)
        draws = _draw_raw_bits(seed, block, draw_count)
        # Multiply and shift, which maps 32 random bits to an index below each size.
        draws >>= np.uint64(32)
        draws *= sizes.astype(np.uint64)
        draws >>= np.uint64(32)
        cells = draws.view(np.int64)
        cells += first + n_units * np.arange(batch)[:, None]
        frequencies = np.bincount(cells.ravel(), minlength=batch * n_units)
        counts = frequencies.reshape(batch, n_units).astype(float)
        if strata is not None:
            counts *= np.repeat(strata / (strata - 1), strata)
            if smoothed is not None:
                counts += _STRATIFIED_PSEUDO_COUNT * smoothed[:, None]
        elif smoothed is not None and smoothed.any():
            bits = _draw_raw_bits(seed + 2**32, block, n_units)[smoothed] >> np.uint64(12)
            counts[smoothed] = -np.log((bits + 0.5) / 2**52)
        return counts


class Jackknife(ResamplingScheme):
    """One group of units at half weight, which unlike deletion keeps every level."""

    label = "Jackknife"

    def __len__(self) -> int:
        return min(self.sample.n_units, _MAX_JACKKNIFE_GROUPS)

    def get_data_set_indices(self) -> Array:
        return np.zeros(len(self), int)

    def get_data_set_index(self, block: slice) -> int:
        return 0

    def draw_counts(self, block: slice, smoothed: Array | None = None) -> Array:
        groups = np.arange(self.sample.n_units) % len(self)
        return 1 - 0.5 * (groups == np.arange(block.start, block.stop)[:, None])


@dataclass(frozen=True, eq=False)
class SchemeBlock(ResamplingScheme):
    """One block of another scheme's replicates."""

    parent: ResamplingScheme
    block: slice

    def __len__(self) -> int:
        return self.block.stop - self.block.start

    def get_data_set_indices(self) -> Array:
        return self.parent.get_data_set_indices()[self.block]

    def get_data_set_index(self, block: slice) -> int:
        return self.parent.get_data_set_index(self.block)

    def draw_counts(self, block: slice, smoothed: Array | None = None) -> Array:
        first = self.block.start
        return self.parent.draw_counts(slice(first + block.start, first + block.stop), smoothed)


def _draw_raw_bits(seed: int, block: slice, count: int) -> Array:
    """Return random 64-bit integers (batch, count). The stream's first segment is not used."""
    shape = (block.stop - block.start, count)
    return np.random.PCG64(seed).advance((block.start + 1) * count).random_raw(shape)
