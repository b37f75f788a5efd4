"""A continuous response: a linear equation with an additive error of any distribution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from scipy.special import ndtri

from hcgpy.families.family import Family, Measure
from hcgpy.families.registry import register_family
from hcgpy.families.response import Response
from hcgpy.numerics.arrays import Array
from hcgpy.regression.likelihood import Likelihood
from hcgpy.regression.normal import NormalLikelihood


@register_family
@dataclass(frozen=True)
class Gaussian(Family):
    """Fitted by least squares from moments. A row keeps its residual under every treatment."""

    name = "amount"
    is_linear = True
    adjective = "numeric"
    coefficient_scale = "identity"

    def describe_model(self, levels: Sequence[Any]) -> str:
        return "linear model"

    def build_likelihood(self, response: Response) -> Likelihood:
        return NormalLikelihood(response.values)

    def compute_limiting_size(self, response: Response) -> int:
        return len(response.values)

    def get_latent_sd(self, auxiliary: Array) -> float:
        return 1.0

    def draw_values(self, predictor: Array, auxiliary: Array, uniform: Array) -> Array:
        return predictor[0, 0] + ndtri(uniform)

    def build_inverse_link(self, auxiliary: Array, measure: Measure) -> Callable[[Array], Array]:
        return lambda predictor: predictor[:, 0]
