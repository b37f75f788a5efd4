"""The encoding of variables as the learners' features."""

import numpy as np

from hcgpy.model.spec import ModelSpec
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array

# Values are winsorized at this many standard deviations from the mean, to bound their leverage.
_WINSORIZING_LIMIT = 4.0


class FeatureEncoder:
    """A standardized feature for each numeric or binary variable, and for each level of a factor.

    The range, mean and standard deviation are those of the coded `values` (n, variables).
    """

    def __init__(self, spec: ModelSpec, variables: list[Variable], values: Array) -> None:
        pairs = []
        for variable in variables:
            level_count = len(variable.levels or ())
            levels = range(level_count) if level_count > 2 else [np.nan]
            pairs += [(spec.variable_index[variable.name], level) for level in levels]
        # (p,) each: a feature's variable, and the level that it indicates or NaN.
        indices, self._levels = np.array(pairs, float).reshape(-1, 2).T
        self.variable_indices = indices.astype(int)
        raw = self._expand_factors(values)
        low, high = raw.min(axis=0), raw.max(axis=0)
        is_binary = ((raw == low) | (raw == high)).all(axis=0)
        limit = np.where(is_binary, np.inf, _WINSORIZING_LIMIT * raw.std(axis=0))
        self._low = np.maximum(low, raw.mean(axis=0) - limit)
        self._high = np.minimum(high, raw.mean(axis=0) + limit)
        clipped = np.clip(raw, self._low, self._high)
        self._mean = clipped.mean(axis=0)
        self._sd = np.where(self._high > self._low, clipped.std(axis=0), 1.0)

    def encode_values(self, values: Array) -> Array:
        """Return the features (n, p) of coded values, which are clipped to the training range."""
        clipped = np.clip(self._expand_factors(values), self._low, self._high)
        return (clipped - self._mean) / self._sd

    def _expand_factors(self, values: Array) -> Array:
        columns = values[:, self.variable_indices]
        return np.where(np.isnan(self._levels), columns, columns == self._levels)
