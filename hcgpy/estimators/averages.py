"""The means of baseline columns in target populations, for each replicate."""

import numpy as np

from hcgpy.estimands.conditioning import Conditioning
from hcgpy.estimands.populations import Populations
from hcgpy.fitting.replicates import Replicates
from hcgpy.model.spec import INTERCEPT
from hcgpy.numerics.arrays import Array, sum_by_group

# This is added to every unit's count in a regression, so that a subgroup that is absent from a
# resample takes its mean in the sample. A ridge would swamp it, so these regressions have none.
COUNT_FLOOR = 1e-9


class PopulationAverager:
    """Averages linear functions of the baseline columns over some populations.

    *Baseline vectors* (batch, vectors, 1 + n_baseline) are coefficients on ones and on each baseline
    column, as `Estimator.build_substitution` gives them.
    """

    def __init__(
        self, replicates: Replicates, populations: Populations, second_moments: dict[int, Array]
    ) -> None:
        """`second_moments[j]` (batch, 1 + n_baseline) is the sample mean of each column times column j."""
        spec = replicates.design.spec
        self._replicates = replicates
        self._populations = populations
        self._second_moments = second_moments
        multiplier, source = spec.substitute_values(populations.fixed, len(populations))
        columns = np.arange(INTERCEPT, spec.n_baseline)
        self._multiplier = multiplier[:, columns]
        self._source = source[columns] + 1  # the column that each is a multiple of, with ones as 0
        self.is_unfixed = self._source == columns + 1  # whether a column has no fixed factor

    def average_forms(self, vectors: Array, modifier: int | None = None) -> Array:
        """Return each function's mean (populations, vectors, batch), times any `modifier` column."""
        if modifier is not None and self._source[modifier + 1] == 0:
            return self.average_forms(vectors) * self._multiplier[:, modifier + 1, None, None]
        basis, coefficients = self.factorize_means(vectors, modifier)
        means = basis @ coefficients.reshape(len(coefficients), -1)
        return means.reshape(len(basis), *coefficients.shape[1:])

    def factorize_means(self, vectors: Array, modifier: int | None = None) -> tuple[Array, Array]:
        """Return the means as a basis (populations, entries) and factors (entries, vectors, batch)."""
        is_used = vectors.any(axis=(0, 1))
        is_used[0] = True
        is_fixed = (self._source == 0) & (modifier is None)
        fixed, free = np.flatnonzero(is_used & is_fixed), np.flatnonzero(is_used & ~is_fixed)
        bases, parts = [self._multiplier[:, fixed]], [vectors[:, :, fixed].T]
        if len(free):
            regressors = self._populations.build_regressors()
            means = self._regress_columns(self._source[free], modifier)
            # A column with no fixed factor has the multiplier 1, so all those share their entries.
            is_unfixed = self.is_unfixed[free]
            bases.append(regressors)
            parts.append((vectors[:, :, free[is_unfixed]] @ means[:, is_unfixed]).T)
            for k in np.flatnonzero(~is_unfixed):
                bases.append(regressors * self._multiplier[:, free[k], None])
                parts.append((vectors[:, :, free[k], None] * means[:, k, None]).T)
        return np.hstack(bases), np.concatenate(parts)

    def _regress_columns(self, columns: Array, modifier: int | None) -> Array:
        """Return the coefficients (batch, columns, k) of `columns` on the populations' regressors."""
        conditioning = self._populations.conditioning
        if conditioning is not None:
            cache = conditioning.cache.setdefault(self._replicates, {})
            if (key := (columns.tobytes(), modifier)) not in cache:
                cache[key] = _fit_regressions(self._replicates, conditioning, columns, modifier)
            return cache[key]
        if modifier is not None:
            return self._second_moments[modifier][:, columns, None]
        return self._replicates.fits.mean[:, columns - 1, None]


def _fit_regressions(
    replicates: Replicates, conditioning: Conditioning, columns: Array, modifier: int | None
) -> Array:
    """Solve each replicate's normal equations, from the cross products of each sampling unit."""
    sample, parts, current = replicates.design.sample, [], None
    for _, data, counts in replicates.iterate_blocks():
        if data is not current:
            current, regressors = data, conditioning.build_row_regressors(data)
            values = data.columns[columns] * (1 if modifier is None else data.columns[modifier + 1])
            weighted = np.hstack([regressors, values.T]) * sample.weights[:, None]
            products = (weighted * regressor[:, None] for regressor in regressors.T)
            sums = np.hstack([sum_by_group(p, sample.units, sample.n_units) for p in products])
        k = regressors.shape[1]
        totals = ((counts + COUNT_FLOOR) @ sums).reshape(len(counts), k, -1)
        parts.append(np.linalg.solve(totals[:, :, :k], totals[:, :, k:]))
    return np.ascontiguousarray(np.concatenate(parts).mT)
