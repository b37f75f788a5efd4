"""Helpers that build design matrices, whose last column is the intercept."""

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.moments import find_independent_columns

# A column is dropped if the earlier ones leave less than this fraction of its variance. Such a
# column would only make the iterative fits ill-conditioned.
_COLLINEARITY_TOLERANCE = 1e-6


def append_intercept(*blocks: Array) -> Array:
    """Stack blocks of columns side by side, followed by a column of ones."""
    return np.column_stack([*blocks, np.ones(len(blocks[0]))])


def find_identified_columns(columns: Array) -> Array:
    """Return the indices of the columns that are not collinear with a constant and earlier columns."""
    varying = np.flatnonzero(np.ptp(columns, axis=0) > 0)
    centered = columns[:, varying] - columns[:, varying].mean(axis=0)
    return varying[find_independent_columns(centered.T @ centered, _COLLINEARITY_TOLERANCE)]
