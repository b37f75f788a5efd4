"""A binary response, with a logit or probit link."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hcgpy.families.categorical import Categorical
from hcgpy.families.links import LATENT_SD, compute_cdf, compute_density
from hcgpy.families.registry import register_family
from hcgpy.families.response import Response, ResponseColumn
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.moments import compute_cross_products
from hcgpy.regression.likelihood import Likelihood, LogDensity

# The probit's linear predictor is clipped to this, so that its tail probability does not underflow.
_MAX_PROBIT_PREDICTOR = 30


@register_family
@dataclass(frozen=True)
class Binary(Categorical):
    """A model of the probability of the second level."""

    name = "binary"
    is_selectable = False
    accepts_link = True
    n_states = 2
    difference_label = "risk differences"
    link: str = "logit"

    @classmethod
    def from_column(cls, column: ResponseColumn) -> Self:
        return cls(column.link or "logit")

    @property
    def coefficient_scale(self) -> str:
        return self.link

    def describe_model(self, levels: Sequence[Any]) -> str:
        return f"{self.link} model for the probability of {levels[1]}"

    def describe_mean(self, name: str, levels: Sequence[Any]) -> str:
        return f"the probability that {name} = {levels[1]}"

    def build_likelihood(self, response: Response) -> Likelihood:
        return Bernoulli(response.values[None], self.link)

    def compute_limiting_size(self, response: Response) -> int:
        return int(np.bincount(response.values.astype(int)).min())

    def get_latent_sd(self, auxiliary: Array) -> float:
        return LATENT_SD[self.link]

    def compute_exceedance_probabilities(self, predictor: Array, auxiliary: Array) -> list[Array]:
        return [compute_cdf(predictor[:, 0], self.link)]


class Bernoulli(Likelihood):
    """The likelihood of outcomes (1 or batch, n), which under a prior lie between 0 and 1."""

    def __init__(self, outcomes: Array, link: str) -> None:
        self.outcomes = outcomes
        self.link = link

    def compute_row_scores(self, predictor: Array, rows: slice) -> Array:
        if self.link == "probit":
            ratio_1, ratio_0 = _compute_probit_terms(predictor)[3:]
            return self.outcomes[:, rows] * (ratio_1 + ratio_0) - ratio_0
        probability = compute_cdf(predictor, "logit")
        return np.subtract(self.outcomes[:, rows], probability, out=probability)

    def compute_row_derivatives(
        self, predictor: Array, rows: Array | slice
    ) -> tuple[Array, Array, Array]:
        y = self.outcomes[:, rows]
        if self.link == "logit":
            value = y * predictor - np.maximum(predictor, 0) - np.log1p(np.exp(-np.abs(predictor)))
            return value, y - compute_cdf(predictor, "logit"), compute_density(predictor, "logit")
        predictor, probability, complement, ratio_1, ratio_0 = _compute_probit_terms(predictor)
        value = y * np.log(probability) + (1 - y) * np.log(complement)
        curvature = y * ratio_1 * (ratio_1 + predictor) + (1 - y) * ratio_0 * (ratio_0 - predictor)
        return value, y * ratio_1 - (1 - y) * ratio_0, curvature

    def compute_information(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        if self.link == "probit":
            return super().compute_information(design_matrix, weights, parameters)
        probability = compute_cdf(parameters @ design_matrix.T, "logit")
        return compute_cross_products(design_matrix, weights * probability * (1 - probability))

    def add_prior(self, design_matrix: Array, weights: Array, column_counts: Array) -> Likelihood:
        """Add the prior of Clogg et al. (1991), which is invariant to the coding of the columns.

        It is one pseudo-observation for each coefficient, distributed over the observed rows, with
        the overall rate as its outcome.
        """
        total, added = weights.sum(axis=1, keepdims=True), column_counts[:, None]
        rate = weights @ self.outcomes.T / total
        return Bernoulli((total * self.outcomes + added * rate) / (total + added), self.link)

    def build_log_density(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> LogDensity:
        return lambda predictor, rows: self.compute_row_derivatives(predictor[:, 0], rows)[0]

    def subset_batch(self, indices: Array) -> Likelihood:
        return self if len(self.outcomes) == 1 else Bernoulli(self.outcomes[indices], self.link)


def _compute_probit_terms(predictor: Array) -> tuple[Array, ...]:
    """Return the clipped predictor, the probabilities of 1 and 0, and their inverse Mills ratios."""
    predictor = np.clip(predictor, -_MAX_PROBIT_PREDICTOR, _MAX_PROBIT_PREDICTOR)
    tail, density = compute_cdf(-np.abs(predictor), "probit"), compute_density(predictor, "probit")
    probability = np.where(predictor > 0, 1 - tail, tail)
    complement = np.where(predictor > 0, tail, 1 - tail)
    return predictor, probability, complement, density / probability, density / complement
