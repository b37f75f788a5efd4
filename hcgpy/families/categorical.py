"""Base classes of the categorical families, whose columns indicate each level but the first."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from hcgpy import limits
from hcgpy.errors import InputError, format_values
from hcgpy.families.family import ErrorSource, Family, Measure, MediatorState, MediatorValues
from hcgpy.families.links import LATENT_SD, compute_density
from hcgpy.families.response import ObservedOutcome, Response, ResponseColumn
from hcgpy.messages import format_arg
from hcgpy.numerics.arrays import Array

# Probabilities are kept this far from 0 and 1, where the normal quantile is infinite.
_MIN_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Categorical(Family):
    """A row's error is one uniform variable, which is the same under every treatment.

    The row's level exceeds k if that variable is below the probability of exceeding k.
    """

    has_levels = True
    scales = ("difference", "ratio", "odds")

    @abstractmethod
    def compute_exceedance_probabilities(self, predictor: Array, auxiliary: Array) -> list[Array]:
        """Return, for each level but the last, each row's probability (batch, n) of a higher one."""

    def compute_probabilities(self, predictor: Array, auxiliary: Array) -> list[Array]:
        """Return each row's probability (batch, n) of each level."""
        above = self.compute_exceedance_probabilities(predictor, auxiliary)
        between = (above[k] - above[k + 1] for k in range(len(above) - 1))
        return [1 - above[0], *between, above[-1]]

    def build_inverse_link(self, auxiliary: Array, measure: Measure) -> Callable[[Array], Array]:
        if measure.level is None:
            return lambda predictor: self.compute_exceedance_probabilities(predictor, auxiliary)[0]
        level = measure.level
        return lambda predictor: self.compute_probabilities(predictor, auxiliary)[level]

    def compute_expected_values(self, predictor: Array, auxiliary: Array) -> MediatorValues:
        return dict(enumerate(self.compute_probabilities(predictor, auxiliary)[1:]))

    def iterate_states(
        self, predictors: Sequence[Array], auxiliary: Array, errors: ErrorSource
    ) -> Iterator[MediatorState]:
        if errors.uniform is not None:
            levels = (self._draw_levels(each, auxiliary, errors.uniform) for each in predictors)
            values = ({k: level == k + 1 for k in range(self.n_states - 1)} for level in levels)
            yield MediatorState(tuple(values), None)
        elif len(predictors) == 1:
            probabilities = self.compute_probabilities(predictors[0], auxiliary)
            for level, probability in enumerate(probabilities):
                yield MediatorState((_encode_level(level),), probability)
        else:
            yield from self._iterate_joint_states(predictors, auxiliary)

    def _iterate_joint_states(
        self, predictors: Sequence[Array], auxiliary: Array
    ) -> Iterator[MediatorState]:
        """Yield each pair of levels. Its probability is the overlap of their uniform intervals."""
        one, zero = np.array(1.0), np.array(0.0)
        first, second = (
            [one, *self.compute_exceedance_probabilities(predictor, auxiliary), zero]
            for predictor in predictors
        )
        for j, k in product(range(self.n_states), repeat=2):
            overlap = np.minimum(first[j], second[k]) - np.maximum(first[j + 1], second[k + 1])
            if overlap.max() > 0:
                yield MediatorState((_encode_level(j), _encode_level(k)), np.maximum(overlap, 0))

    def draw_values(self, predictor: Array, auxiliary: Array, uniform: Array) -> Array:
        return self._draw_levels(predictor, auxiliary, 1 - uniform)[0].astype(float)

    def compute_error_correlation(
        self, predictor: Array, auxiliary: Array, weights: Array
    ) -> Array:
        probabilities = self.compute_exceedance_probabilities(predictor, auxiliary)
        above = np.clip(probabilities, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        covariance = compute_density(ndtri(above), "probit").sum(axis=0)
        second_moment = np.tensordot(2 * np.arange(len(above)) + 1, above, 1)
        variance = second_moment - above.sum(axis=0) ** 2
        total = weights.sum(axis=1)
        return np.vecdot(covariance, weights) / np.sqrt(np.vecdot(variance, weights) * total)

    def list_events(
        self, name: str, levels: Sequence[Any], response: Response
    ) -> list[tuple[str, Array]]:
        return [(f"{name} = {level}", response.values == k) for k, level in enumerate(levels)]

    def compute_event_rate(
        self, response: Response, weights: Array, level: int | None = None
    ) -> Array:
        if level is None:
            level = int(np.bincount(response.values.astype(int)).argmax())
        rate = weights @ (response.values == level)
        return np.minimum(rate, 1 - rate)

    def _draw_levels(self, predictor: Array, auxiliary: Array, uniform: Array) -> Array:
        probabilities = self.compute_exceedance_probabilities(predictor, auxiliary)
        return np.sum([uniform < above for above in probabilities], axis=0)


@dataclass(frozen=True)
class Multicategory(Categorical):
    """Three or more levels. As an outcome, it has effects on the probability of each."""

    difference_label = "differences in the probability of each level"
    n_levels: int

    @classmethod
    def from_column(cls, column: ResponseColumn) -> Self:
        limits.check_size(
            len(column.level_counts),
            limits.MAX_RESPONSE_LEVELS,
            f"levels of {column.name!r}",
            f"Merge levels, or treat it as continuous with 'amount' in {format_arg('families')}.",
        )
        if singletons := [level for level, count in column.level_counts.items() if count == 1]:
            raise InputError(
                f"Level {format_values(singletons, 3)} of {column.name!r} has 1 observation; at "
                "least 2 are required.",
                "Recode or merge it.",
                column=column.name,
            )
        return cls(len(column.level_counts))

    def get_observed_outcome(self, response: Response) -> ObservedOutcome:
        levels = np.arange(self.n_levels)[:, None]
        return ObservedOutcome(1.0 * (np.nan_to_num(response.values) == levels))

    @property
    def n_states(self) -> int:
        return self.n_levels

    @property
    def reported_levels(self) -> Sequence[int | None]:
        return range(self.n_levels)

    def describe_mean(self, name: str, levels: Sequence[Any]) -> str:
        return f"the probability of each level of {name}"

    def get_latent_sd(self, auxiliary: Array) -> float:
        return LATENT_SD["logit"]


def _encode_level(level: int) -> MediatorValues:
    return {level - 1: 1.0} if level else {}
