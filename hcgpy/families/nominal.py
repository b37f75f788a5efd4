"""A nominal response, by the multinomial logit: a linear predictor for each level but the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations_with_replacement
from typing import Any

import numpy as np

from hcgpy.families.categorical import Multicategory
from hcgpy.families.registry import register_family
from hcgpy.families.response import Response
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.exponential import exponential
from hcgpy.numerics.moments import compute_cross_products
from hcgpy.regression.likelihood import Likelihood, LogDensity

# Log odds are capped at this, so that the sum of the odds does not overflow.
_MAX_LOG_ODDS = 300


@register_family
@dataclass(frozen=True)
class Nominal(Multicategory):
    """Each predictor is the log odds of its level against the first."""

    name = "nominal"
    coefficient_scale = "multinomial logit"

    @property
    def n_predictors(self) -> int:
        return self.n_levels - 1

    def describe_model(self, levels: Sequence[Any]) -> str:
        return f"multinomial logit model, with {levels[0]} as the reference level"

    def build_likelihood(self, response: Response) -> Likelihood:
        return Multinomial(response.values.astype(int), self.n_levels)

    def compute_exceedance_probabilities(self, predictor: Array, auxiliary: Array) -> list[Array]:
        return list(accumulate(_compute_softmax(predictor).swapaxes(0, 1)[::-1]))[::-1]


def _compute_softmax(predictor: Array) -> Array:
    """Return the probability (batch, levels − 1, n) of each level but the first."""
    odds = exponential(np.minimum(predictor, _MAX_LOG_ODDS))
    odds /= 1 + odds.sum(axis=1, keepdims=True)
    return odds


def _compute_log_normalizer(predictor: Array) -> Array:
    """Return log(1 + the sum of the odds) (batch, n), without overflow."""
    maximum = predictor.max(axis=1, initial=0)
    return maximum + np.log(np.exp(-maximum) + np.exp(predictor - maximum[:, None]).sum(axis=1))


class Multinomial(Likelihood):
    """The likelihood of levels (n,), numbered from 0."""

    def __init__(self, levels: Array, n_levels: int) -> None:
        self.n_predictors = n_levels - 1
        self.indicators = 1.0 * (levels == np.arange(1, n_levels)[:, None])

    def compute_gradient(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        probabilities = _compute_softmax(self.compute_linear_predictors(design_matrix, parameters))
        scores = (self.indicators - probabilities) * weights[:, None]
        return (scores.reshape(-1, len(design_matrix)) @ design_matrix).reshape(len(parameters), -1)

    def compute_derivatives(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> tuple[Array, Array, Array]:
        (batch, size), k = parameters.shape, design_matrix.shape[1]
        predictor = self.compute_linear_predictors(design_matrix, parameters)
        probabilities = _compute_softmax(predictor)
        log_density = (self.indicators * predictor).sum(axis=1) - _compute_log_normalizer(predictor)
        information = np.empty((batch, self.n_predictors, k, self.n_predictors, k))
        for a, b in combinations_with_replacement(range(self.n_predictors), 2):
            curvature = probabilities[:, a] * ((a == b) - probabilities[:, b])
            information[:, a, :, b] = information[:, b, :, a] = compute_cross_products(
                design_matrix, weights * curvature
            )
        gradient = self.compute_gradient(design_matrix, weights, parameters)
        return np.vecdot(weights, log_density), gradient, information.reshape(batch, size, size)

    def compute_score_residuals(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> tuple[Array, Array]:
        predictor = self.compute_linear_predictors(design_matrix, parameters)
        probabilities = _compute_softmax(predictor)[0]
        return self.indicators - probabilities, probabilities * (1 - probabilities)

    def build_log_density(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> LogDensity:
        def compute_log_density(predictor: Array, rows: Array) -> Array:
            predictor = np.minimum(predictor, _MAX_LOG_ODDS)
            log_odds = (self.indicators[:, rows] * predictor).sum(axis=1)
            return log_odds - _compute_log_normalizer(predictor)

        return compute_log_density
