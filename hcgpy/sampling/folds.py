"""Stratified assignment of rows, or whole clusters, to folds."""

import numpy as np
import pandas as pd

from hcgpy.numerics.arrays import Array


def generate_random_keys(count: int, seed: int) -> Array:
    """Return random 64-bit keys (count,). They are hashes, since a generator's stream may change."""
    return pd.util.hash_array(np.arange(count, dtype=np.int64) + (seed << 32))


def assign_folds(clusters: Array, stratifier: Array, n_folds: int, seed: int) -> Array:
    """Return each row's fold (n,). No cluster is split, and the folds are balanced on `stratifier`."""
    _, codes, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    means = np.bincount(codes, stratifier) / sizes
    # Blocked randomization: each block of neighbors in `stratifier` gives one cluster to each fold.
    blocks = np.argsort(np.lexsort((generate_random_keys(len(sizes), seed), means))) // n_folds
    ranks = np.argsort(np.lexsort((generate_random_keys(len(sizes), seed + 1), blocks)))
    return (ranks % n_folds)[codes]
