"""A count, with a log link. Its variance is μ + αμ², so overdispersion is allowed for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from hcgpy.errors import InputError
from hcgpy.families.family import Family, Measure
from hcgpy.families.registry import register_family
from hcgpy.families.response import ObservedOutcome, Response, ResponseColumn
from hcgpy.messages import format_hint
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.exponential import exponential
from hcgpy.regression.likelihood import Likelihood, LogDensity

# The negative binomial's size is 1 / α, so an estimated α of zero is raised to this.
_MIN_ALPHA = 1e-6
# A linear predictor beyond this is an extrapolation, whose mean must not overflow.
_MAX_LOG_MEAN = 100.0
# NumPy's Poisson sampler rejects means near the largest 64-bit integer.
_MAX_SIMULATED_MEAN = 1e12


@dataclass(frozen=True)
class CountResponse(Response):
    """Counts, with the log of each row's exposure."""

    log_exposure: Array  # (n,)

    @property
    def offset(self) -> Array:
        return self.log_exposure


@register_family
@dataclass(frozen=True)
class Count(Family):
    """Fitted by Poisson regression, which is consistent under any variance function.

    The auxiliary parameters are α and the standard deviation of the log count. A mediator keeps its
    Pearson residual under every treatment. With an offset, the mean is a rate per unit of exposure.
    """

    name = "count"
    n_auxiliary = 2
    coefficient_scale = "log"

    has_offset: bool = False

    @classmethod
    def from_column(cls, column: ResponseColumn) -> Self:
        values = column.values[~np.isnan(column.values)]
        for is_invalid, kind in (
            (values < 0, "negative"),
            (values != np.round(values), "fractional"),
        ):
            if is_invalid.any():
                raise InputError(
                    f"The count {column.name!r} has {kind} values, such as {values[is_invalid][0]:g}.",
                    f"Correct them, set a code to missing{format_hint('missing')}, or model it as "
                    "continuous.",
                    column=column.name,
                )
        return cls("offset" in column.auxiliary)

    @property
    def difference_label(self) -> str:
        return "differences in the rate" if self.has_offset else "differences in the mean count"

    def describe_model(self, levels: Sequence[Any]) -> str:
        return "log-linear model for a count"

    def describe_mean(self, name: str, levels: Sequence[Any]) -> str:
        return f"the rate of {name}" if self.has_offset else name

    def build_response(self, values: Array, columns: Mapping[str, Array]) -> CountResponse:
        return CountResponse(values, columns.get("offset", np.zeros(len(values))))

    def build_likelihood(self, response: CountResponse) -> Likelihood:
        return Poisson(response.values, response.log_exposure)

    def get_latent_sd(self, auxiliary: Array) -> Array:
        return auxiliary[:, 1]

    def build_inverse_link(self, auxiliary: Array, measure: Measure) -> Callable[[Array], Array]:
        return _compute_mean

    def compute_sd(self, mean: Array, auxiliary: Array) -> Array:
        return np.sqrt(mean * (1 + auxiliary[:, :1] * mean))

    def draw_values(self, predictor: Array, auxiliary: Array, uniform: Array) -> Array:
        # A generator seeded by `uniform` is far faster than the negative binomial's quantiles.
        rng = np.random.default_rng(uniform.view(np.uint64)[:4])
        size = 1 / max(auxiliary[0, 0], _MIN_ALPHA)
        means = np.minimum(_compute_mean(predictor)[0], _MAX_SIMULATED_MEAN)
        return rng.poisson(rng.gamma(size, means / size, len(uniform))).astype(float)

    def draw_auxiliary(self, values: Array) -> dict[str, Array]:
        return {"offset": np.zeros(len(values))} if self.has_offset else {}

    def get_observed_outcome(self, response: CountResponse) -> ObservedOutcome:
        exposure = np.exp(response.log_exposure) if self.has_offset else None
        return ObservedOutcome(np.nan_to_num(response.values)[None], exposure)

    def list_events(
        self, name: str, levels: Sequence[Any], response: Response
    ) -> list[tuple[str, Array]]:
        return [(f"{name} is above 0", response.values > 0)]

    def compute_event_rate(
        self, response: Response, weights: Array, level: int | None = None
    ) -> Array:
        return weights @ (response.values > 0)


def _compute_mean(predictor: Array) -> Array:
    return exponential(np.clip(predictor[:, 0], -_MAX_LOG_MEAN, _MAX_LOG_MEAN))


class Poisson(Likelihood):
    """The likelihood of counts (n,) with log exposures (n,)."""

    def __init__(self, counts: Array, offset: Array) -> None:
        self.counts = counts
        self.offset = offset

    def get_initial_parameters(self, column_count: int) -> Array:
        max_offset = self.offset.max()  # Subtracted, so that the exposures do not overflow.
        rate = (self.counts.sum() + 0.5) / np.exp(self.offset - max_offset).sum()
        return np.append(np.zeros(column_count - 1), np.log(rate) - max_offset)

    def compute_row_scores(self, predictor: Array, rows: slice) -> Array:
        predictor += self.offset[rows]
        return np.subtract(self.counts[rows], exponential(predictor), out=predictor)

    def compute_row_derivatives(self, predictor: Array, rows: slice) -> tuple[Array, Array, Array]:
        predictor = predictor + self.offset[rows]
        mean = exponential(predictor)
        return self.counts[rows] * predictor - mean, self.counts[rows] - mean, mean

    def compute_log_likelihood(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> Array:
        kernel = super().compute_log_likelihood(design_matrix, weights, parameters)
        return kernel - weights @ gammaln(self.counts + 1)

    def estimate_dispersion(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        """Return the ratio of the robust to the Poisson variance, averaged over the columns."""
        mean = self._predict_means(design_matrix, parameters)
        squared_norms = np.vecdot(design_matrix, design_matrix)
        robust = (weights * (self.counts - mean) ** 2) @ squared_norms
        return robust / ((weights * mean) @ squared_norms)

    def compute_auxiliary_parameters(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> Array:
        mean = self._predict_means(design_matrix, parameters)
        excess = np.vecdot(weights, (self.counts - mean) ** 2 - mean)
        alpha = np.maximum(excess / np.vecdot(weights, mean**2), 0)
        log_variance = np.log1p(alpha + weights.sum(axis=1) / np.vecdot(weights, mean))
        return np.column_stack([alpha, np.sqrt(log_variance)])

    def build_log_density(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> LogDensity:
        """Build the log density of the negative binomial with the estimated α."""
        alpha = self.compute_auxiliary_parameters(design_matrix, weights, parameters)[0, 0]
        size = 1 / max(alpha, _MIN_ALPHA)

        def compute_log_density(predictor: Array, rows: Array) -> Array:
            counts, log_mean = self.counts[rows], predictor[:, 0] + self.offset[rows]
            return counts * log_mean - (counts + size) * np.logaddexp(np.log(size), log_mean)

        return compute_log_density

    def _predict_means(self, design_matrix: Array, parameters: Array) -> Array:
        return _compute_mean((parameters @ design_matrix.T + self.offset)[:, None])
