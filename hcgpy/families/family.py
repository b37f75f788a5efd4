"""The interface of a family: the distribution of an equation's response given its linear predictor.

A linear predictor has shape (batch, predictors, n); only a nominal family has several. Auxiliary
parameters (batch, n_auxiliary), such as cut points, are passed as `auxiliary`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hcgpy.families.response import ObservedOutcome, Response, ResponseColumn
from hcgpy.numerics.arrays import Array
from hcgpy.regression.equation import FittedEquation
from hcgpy.regression.likelihood import Likelihood

# A mediator's values by the index of a column among its columns: a scalar for all rows, or
# (batch, n). An absent column is zero.
type MediatorValues = dict[int, float | Array]


class MediatorState(NamedTuple):
    """A mediator's potential values under one or two treatments, and their probability in each row."""

    values: tuple[MediatorValues, ...]
    probability: Array | None  # (batch, n), or None for probability 1


class ErrorSource(NamedTuple):
    """The inputs that let a row keep the same error term under every treatment."""

    uniform: Array | None  # (n,): a quasi-random point, or None to sum over all states
    observed: Callable[[], tuple[Array, Array]]  # the observed values (n,) and linear predictor


class Measure(NamedTuple):
    """The summary of the outcome's distribution that effects compare."""

    kind: str = "mean"  # for a survival outcome, also "rmst" or "hazard"
    level: int | None = None  # of an ordinal or nominal outcome, whose probability is the mean
    # The coded treatment, of all rows or of each (n,), for auxiliary parameters that differ by arm.
    treatment: float | Array | None = None


@dataclass(frozen=True)
class Family(ABC):
    """The distribution of a mediator or the outcome. The defaults suit a numeric response.

    The dataclass fields of a subclass are saved with a fit, so they must be numbers or text.
    """

    # The key in the registry, in saved fits and, if `is_selectable`, in the argument `families`.
    name: ClassVar[str]
    is_selectable: ClassVar[bool] = True
    # Whether the link is the identity, so that moments suffice to fit the equation.
    is_linear: ClassVar[bool] = False
    # Whether the response is read as the levels of a factor, and whether those have an order.
    has_levels: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = False
    # Whether the argument `link` applies.
    accepts_link: ClassVar[bool] = False
    # The scales on which an outcome's effects can be given.
    scales: ClassVar[tuple[str, ...]] = ("difference", "ratio")
    # The default of `better` in `Fit.policy`.
    better: ClassVar[str] = "higher"
    # The assumption that `test_assumption` tests and `with_assumption` relaxes, if there is one.
    assumption: ClassVar[str | None] = None

    @classmethod
    def from_column(cls, column: ResponseColumn) -> Self:
        """Return the family for a column, or raise `InputError` if it cannot have those values."""
        return cls()

    def get_arguments(self) -> dict[str, Any]:
        """Return the arguments of `fit` whose defaults `from_column` resolved from the data."""
        return {}

    # Dimensions

    @property
    def n_predictors(self) -> int:
        """The number of linear predictors."""
        return 1

    @property
    def n_auxiliary(self) -> int:
        """The number of auxiliary parameters."""
        return 0

    @property
    def n_states(self) -> int:
        """The number of values that a row's potential mediator can take, given the observed data."""
        return 1

    @property
    def reported_levels(self) -> Sequence[int | None]:
        """The levels of an outcome that each get rows of effects."""
        return [None]

    # Labels

    @property
    def adjective(self) -> str:
        """The family's name in messages, as in "the binary outcome"."""
        return self.name

    @property
    @abstractmethod
    def coefficient_scale(self) -> str:
        """The scale of the equation's coefficients."""

    @property
    def difference_label(self) -> str:
        """The label of an outcome's effects on the default scale."""
        return "differences in the mean"

    @abstractmethod
    def describe_model(self, levels: Sequence[Any]) -> str:
        """Describe the model for the summary."""

    def describe_mean(self, name: str, levels: Sequence[Any]) -> str:
        """Describe the mean of an outcome of this name."""
        return name

    # Fitting

    def build_response(self, values: Array, columns: Mapping[str, Array]) -> Response:
        """Build the response from coded values (n,) and the outcome's auxiliary columns, by role."""
        return Response(values)

    @abstractmethod
    def build_likelihood(self, response: Any) -> Likelihood:
        """Build the likelihood of a response that `build_response` returned."""

    @abstractmethod
    def get_latent_sd(self, auxiliary: Array) -> Array | float:
        """Return the standard deviation of the error, on the scale of the linear predictor."""

    def test_assumption(self, equation: FittedEquation, tested_columns: Array) -> Array:
        """Return a p-value against the `assumption` for each tested column."""
        return np.ones(len(tested_columns))

    def with_assumption(self, is_assumed: bool) -> Family:
        """Return this family with its `assumption` imposed or relaxed."""
        return self

    def describe_relaxation(self, name: str) -> str:
        """Describe the model of the variable `name` once the `assumption` is relaxed."""
        return name

    # Prediction and simulation

    @abstractmethod
    def build_inverse_link(self, auxiliary: Array, measure: Measure) -> Callable[[Array], Array]:
        """Return the inverse link, from a linear predictor to each row's mean (batch, n)."""

    def compute_sd(self, mean: Array, auxiliary: Array) -> Array | float:
        """Return the standard deviation of the response at means (batch, n), up to a factor."""
        return 1.0

    def compute_expected_values(self, predictor: Array, auxiliary: Array) -> MediatorValues:
        """Return the mean of each of a mediator's columns."""
        return {0: self.build_inverse_link(auxiliary, Measure())(predictor)}

    def iterate_states(
        self, predictors: Sequence[Array], auxiliary: Array, errors: ErrorSource
    ) -> Iterator[MediatorState]:
        """Yield a mediator's joint potential values under these linear predictors.

        By default each row keeps its Pearson residual.
        """
        compute_mean = self.build_inverse_link(auxiliary, Measure())
        values, observed_predictor = errors.observed()
        fitted = compute_mean(observed_predictor)
        residual = (values - fitted) / self.compute_sd(fitted, auxiliary)
        means = map(compute_mean, predictors)
        potential = ({0: mean + self.compute_sd(mean, auxiliary) * residual} for mean in means)
        yield MediatorState(tuple(potential), None)

    @abstractmethod
    def draw_values(self, predictor: Array, auxiliary: Array, uniform: Array) -> Array:
        """Draw coded values (n,) with one uniform variate a row, from a batch of one."""

    def draw_auxiliary(self, values: Array) -> dict[str, Array]:
        """Return the auxiliary columns, by role, that go with values from `draw_values`."""
        return {}

    def get_observed_outcome(self, response: Any) -> ObservedOutcome:
        """Return each row's observed outcome on the scale of the effects."""
        return ObservedOutcome(np.nan_to_num(response.values)[None])

    def compute_error_correlation(
        self, predictor: Array, auxiliary: Array, weights: Array
    ) -> Array:
        """Return the correlation (batch,) of a mediator's residual with its normal score."""
        return np.ones(len(predictor))

    # Sparse data

    def list_events(
        self, name: str, levels: Sequence[Any], response: Any
    ) -> list[tuple[str, Array]]:
        """List the events that may be too rare, each with a label and a mask of its rows."""
        return []

    def compute_event_rate(
        self, response: Any, weights: Array, level: int | None = None
    ) -> Array | None:
        """Return the rate of the rarer event under `weights` (count, n) that sum to 1, if any."""
        return None

    def compute_limiting_size(self, response: Any) -> int | None:
        """Return the limiting sample size, which bounds the predictors of an outcome in a screen.

        With None, a screen rejects an outcome of this family.
        """
        return None
