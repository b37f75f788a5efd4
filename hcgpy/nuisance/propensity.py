"""The propensity model: a multinomial logit with cross-validated shrinkage.

It serves for treatment arms and for indicators of being observed alike.
"""

from functools import cached_property, partial

import numpy as np

from hcgpy.families.nominal import Multinomial
from hcgpy.nuisance.cross_fitting import cross_fit
from hcgpy.numerics.arrays import Array
from hcgpy.regression.design_matrix import append_intercept, find_identified_columns
from hcgpy.regression.equation import fit_equation
from hcgpy.regression.likelihood import WarmStart
from hcgpy.sampling.folds import assign_folds

# The folds and the grid only choose one shrinkage factor, which needs little precision.
_FOLD_COUNT = 4
_SHRINKAGE_FACTORS = np.linspace(0, 1, 11)
_FOLD_TOLERANCE = 1e-6
# A probability is truncated at this fraction of its level's marginal rate, so that no inverse
# probability weight exceeds 25 times its value under randomization.
_MIN_RELATIVE_PROBABILITY = 0.04


class _MultinomialLogit:
    """A `Learner` that predicts the log odds (n, levels) of each level against the first."""

    def __init__(self, level_count: int, start: WarmStart | None = None) -> None:
        self._level_count = level_count
        self._start = start

    def fit(self, design_matrix: Array, levels: Array, sample_weight: Array) -> None:
        likelihood = Multinomial(levels, self._level_count)
        self.equation = fit_equation(
            likelihood, design_matrix, sample_weight, start=self._start, tolerance=_FOLD_TOLERANCE
        )

    def predict(self, design_matrix: Array) -> Array:
        log_odds = self.equation.predict_linear(design_matrix)
        return np.vstack([np.zeros(len(design_matrix)), log_odds]).T


class PropensityModel:
    """Each row's probability of each level, given covariates (n, k).

    `levels` (n,) are numbered from 0, and each must occur. The log odds are shrunk towards the
    marginal ones by the factor that maximizes the out-of-fold likelihood, so in a randomized trial
    the scores are almost constant. No fold splits one of the `clusters` (n,).
    """

    def __init__(
        self, covariates: Array, levels: Array, weights: Array, clusters: Array, seed: int
    ) -> None:
        self._levels, self._weights, self._clusters, self._seed = levels, weights, clusters, seed
        self.marginal_rates = (np.bincount(levels, weights) / weights.sum())[:, None]
        self._design_matrix = append_intercept(covariates[:, find_identified_columns(covariates)])
        self._logit = _MultinomialLogit(len(self.marginal_rates))
        self._logit.fit(self._design_matrix, levels, weights)

    @cached_property
    def shrinkage_factor(self) -> float:
        """The cross-validated factor: 0 for the marginal rates, and 1 for maximum likelihood."""
        _, predictions = cross_fit(
            partial(_MultinomialLogit, len(self.marginal_rates), self._logit.equation.warm_start),
            self._design_matrix,
            self._levels,
            assign_folds(self._clusters, self._levels, _FOLD_COUNT, self._seed),
            {"sample_weight": self._weights},
        )
        log_odds = np.ascontiguousarray(predictions.T)
        observed = self._levels, np.arange(len(self._levels))
        log_likelihoods = [
            self._weights @ np.log(self._shrink_probabilities(log_odds, factor)[observed])
            for factor in _SHRINKAGE_FACTORS
        ]
        return float(_SHRINKAGE_FACTORS[np.argmax(log_likelihoods)])

    def estimate_scores(self, shrink: bool = True) -> Array:
        """Return the propensity scores (levels, n).

        Shrinkage never takes a score below both its marginal rate and its value without shrinkage.
        """
        log_odds = self._logit.predict(self._design_matrix).T
        return self._shrink_probabilities(log_odds, self.shrinkage_factor if shrink else 1.0)

    def _shrink_probabilities(self, log_odds: Array, factor: float) -> Array:
        shrunk = (1 - factor) * np.log(self.marginal_rates) + factor * log_odds
        odds = np.exp(shrunk - shrunk.max(axis=0))
        return np.maximum(odds / odds.sum(axis=0), _MIN_RELATIVE_PROBABILITY * self.marginal_rates)
