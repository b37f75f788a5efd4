"""A survival outcome, by Cox regression with Breslow's handling of ties and baseline hazard."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from hcgpy.errors import InputError
from hcgpy.families.family import Family, Measure
from hcgpy.families.registry import register_family
from hcgpy.families.response import ObservedOutcome, Response, ResponseColumn
from hcgpy.messages import format_arg, format_hint, format_setting
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.compiled import kernel
from hcgpy.numerics.exponential import exponential
from hcgpy.numerics.moments import compute_cross_products
from hcgpy.regression.equation import FittedEquation
from hcgpy.regression.likelihood import Likelihood, LogDensity
from hcgpy.regression.score_test import compute_marginal_statistics

# The baseline hazard is stored for this many equal periods up to the horizon, which fixes its size.
PERIOD_COUNT = 64
# The restricted mean is tabulated over these logs of the cumulative hazard by the horizon.
_LOG_HAZARDS = np.linspace(-14, 10, 1201)
# The log relative hazard is capped at this, so that products with it do not overflow.
_MAX_LOG_HAZARD = 300
# The floor of a divisor that is zero if there is no event, or an empty risk set.
_MIN_DIVISOR = 1e-300


@dataclass(frozen=True)
class SurvivalResponse(Response):
    """Follow-up times, with 1 for the event and 0 for censoring."""

    event: Array  # (n,)

    def has_event_by(self, time: float) -> Array:
        """Return the mask (n,) of the rows whose event occurred by `time`."""
        return (self.event == 1) & (self.values <= time)


@register_family
@dataclass(frozen=True)
class Survival(Family):
    """The auxiliary parameters are the cumulative baseline hazard at the horizon, then its period means."""

    name = "survival"
    is_selectable = False
    better = "lower"
    assumption = "proportional hazards"
    adjective = "time-to-event"
    coefficient_scale = "log hazard"
    n_auxiliary = 1 + PERIOD_COUNT
    scales = ("difference", "ratio", "odds", "rmst", "hazard")
    horizon: float
    # Whether events after the horizon count as censored, because hazards are not proportional.
    censors_at_horizon: bool = False

    @classmethod
    def from_column(cls, column: ResponseColumn) -> Self:
        name, times, events = column.name, column.values, column.auxiliary["event"]
        if (times < 0).any():
            raise InputError(
                f"The follow-up time {name!r} has negative values, such as {np.nanmin(times):g}.",
                f"Correct them, or set a code to missing{format_hint('missing')}.",
                column=name,
            )
        if not (events == 1).any():
            event_name = column.auxiliary_names["event"]
            raise InputError(
                f"{format_arg('event')} {event_name!r} has no event in the rows used.",
                argument="event",
                column=event_name,
            )
        first, last = float(np.nanmin(times[events == 1])), float(np.nanmax(times))
        median = float(f"{np.nanmedian(times):.2g}")
        horizon = column.horizon or min(max(median, first), last) or last
        if not first <= horizon <= last:
            reason = (
                f"follow-up ends at {last:g}"
                if horizon > last
                else f"the first event is at {first:g}"
            )
            raise InputError(
                f"{format_setting('horizon', horizon)} cannot be used, as {reason}.",
                f"Give a time from {first:g} to {last:g}, in the units of {name!r}.",
                argument="horizon",
            )
        return cls(horizon)

    def get_arguments(self) -> dict[str, Any]:
        return {"horizon": self.horizon}

    @property
    def difference_label(self) -> str:
        return f"differences in the risk of the event by {self.horizon:g}"

    def describe_model(self, levels: Sequence[Any]) -> str:
        return "Cox model"

    def describe_mean(self, name: str, levels: Sequence[Any]) -> str:
        return f"the risk of the event by {name} = {self.horizon:g}"

    def build_response(self, values: Array, columns: Mapping[str, Array]) -> SurvivalResponse:
        event = columns["event"]
        return SurvivalResponse(
            values, event * (values <= self.horizon) if self.censors_at_horizon else event
        )

    def build_likelihood(self, response: SurvivalResponse) -> Cox:
        return Cox(response.values, response.event, self.horizon)

    def test_assumption(self, equation: FittedEquation, tested_columns: Array) -> Array:
        """Score-test each coefficient for a trend in the rank of time (Grambsch and Therneau, 1994)."""
        cox, design_matrix, weights = equation.likelihood, equation.design_matrix, equation.weights
        assert isinstance(cox, Cox)
        hazards = cox.compute_hazards(equation.predict_linear(design_matrix), weights[None])
        events, means = hazards.events[0], cox.compute_risk_set_means(design_matrix, hazards)
        rank = np.cumsum(events) - events / 2
        rank = (rank - np.average(rank, weights=events)) / events.sum()
        schoenfeld = (design_matrix - means[cox.last_at_risk])[:, tested_columns].T
        multipliers = weights * cox.events * rank[cox.last_at_risk]
        return chdtrc(1, compute_marginal_statistics(schoenfeld, multipliers, equation.clusters))

    def with_assumption(self, is_assumed: bool) -> Family:
        return replace(self, censors_at_horizon=not is_assumed)

    def describe_relaxation(self, name: str) -> str:
        return "censoring at the horizon"

    def get_latent_sd(self, auxiliary: Array) -> float:
        return float(np.pi / np.sqrt(6))

    def build_inverse_link(self, auxiliary: Array, measure: Measure) -> Callable[[Array], Array]:
        if measure.kind == "hazard":
            return _compute_relative_hazard
        if measure.kind == "rmst":
            return self._build_restricted_mean(auxiliary)
        baseline = auxiliary[:, :1]
        return lambda predictor: 1 - exponential(-baseline * _compute_relative_hazard(predictor))

    def _build_restricted_mean(self, auxiliary: Array) -> Callable[[Array], Array]:
        """The restricted mean depends only on the cumulative hazard, so it is interpolated in that."""
        at_horizon = np.maximum(auxiliary[:, :1], _MIN_DIVISOR)
        areas = [
            np.exp(-np.outer(np.exp(_LOG_HAZARDS), fractions)).mean(axis=1)
            for fractions in auxiliary[:, 1:] / at_horizon
        ]
        table = self.horizon * np.stack(areas)
        slopes, step = np.diff(table, append=table[:, -1:]), _LOG_HAZARDS[1] - _LOG_HAZARDS[0]
        starts = len(_LOG_HAZARDS) * np.arange(len(auxiliary))[:, None]

        def compute_restricted_mean(predictor: Array) -> Array:
            position = (predictor[:, 0] + np.log(at_horizon) - _LOG_HAZARDS[0]) / step
            position = np.clip(position, 0, len(_LOG_HAZARDS) - 1)
            index = position.astype(int)
            return table.take(starts + index) + slopes.take(starts + index) * (position - index)

        return compute_restricted_mean

    def draw_values(self, predictor: Array, auxiliary: Array, uniform: Array) -> Array:
        """Draw event times, censored at the horizon."""
        midpoints = (np.arange(PERIOD_COUNT) + 0.5) * self.horizon / PERIOD_COUNT
        cumulative_hazard = -np.log1p(-uniform) / _compute_relative_hazard(predictor)[0]
        baseline = [0, *auxiliary[0, 1:], auxiliary[0, 0]]
        return np.interp(cumulative_hazard, baseline, [0, *midpoints, self.horizon])

    def draw_auxiliary(self, values: Array) -> dict[str, Array]:
        return {"event": 1.0 * (values < self.horizon)}

    def get_observed_outcome(self, response: SurvivalResponse) -> ObservedOutcome:
        has_event = response.has_event_by(self.horizon)
        is_censored = ~has_event & (response.values < self.horizon)
        return ObservedOutcome(1.0 * has_event[None], is_censored=is_censored)

    def compute_limiting_size(self, response: SurvivalResponse) -> int:
        return int(response.event.sum())

    def list_events(
        self, name: str, levels: Sequence[Any], response: SurvivalResponse
    ) -> list[tuple[str, Array]]:
        return [(f"the event occurs by {self.horizon:g}", response.has_event_by(self.horizon))]

    def compute_event_rate(
        self, response: SurvivalResponse, weights: Array, level: int | None = None
    ) -> Array:
        return weights @ response.has_event_by(self.horizon)


def _compute_relative_hazard(predictor: Array) -> Array:
    return exponential(np.minimum(predictor[:, 0], _MAX_LOG_HAZARD))


class Hazards(NamedTuple):
    """The sums of a Cox model by event time (batch, 1 + event times), and its rows' hazards."""

    events: Array  # the total weight of the events
    at_risk: Array  # the total `weighted` hazard of the risk set
    cumulative: Array  # the cumulative baseline hazard
    relative: Array  # (batch, n): each row's relative hazard
    weighted: Array  # (batch, n): that times the row's weight


class Cox(Likelihood):
    """The partial likelihood of follow-up times (n,) and event indicators (n,)."""

    has_intercept = False

    def __init__(self, times: Array, events: Array, horizon: float) -> None:
        self.events = np.ascontiguousarray(events, float)
        self.event_times = np.unique(times[events == 1])
        # The last event time, counted from 1, at which each row is at risk.
        self.last_at_risk = np.searchsorted(self.event_times, times, "right").astype(np.int64)
        self.horizon = horizon

    def compute_hazards(self, predictor: Array, weights: Array) -> Hazards:
        """Return the hazards at a linear predictor (batch, n)."""
        events, at_risk, cumulative = np.zeros((3, len(predictor), len(self.event_times) + 1))
        relative, weights = exponential(predictor), np.require(weights, float, ["C", "W"])
        weighted = weights * relative
        _accumulate_risk_sets(
            weighted, weights, self.events, self.last_at_risk, events, at_risk, cumulative
        )
        return Hazards(events, at_risk, cumulative, relative, weighted)

    def compute_gradient(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        residuals = self.compute_score_residuals(design_matrix, weights, parameters)[0]
        return (weights * residuals) @ design_matrix

    def compute_score_residuals(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> tuple[Array, Array]:
        """Return the martingale residuals, and each row's expected number of events."""
        hazards = self.compute_hazards(parameters @ design_matrix.T, weights)
        expected = hazards.cumulative.take(self.last_at_risk, axis=1) * hazards.relative
        return self.events - expected, expected

    def compute_derivatives(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> tuple[Array, Array, Array]:
        predictor = parameters @ design_matrix.T
        hazards = self.compute_hazards(predictor, weights)
        expected = hazards.weighted * hazards.cumulative.take(self.last_at_risk, axis=1)
        log_at_risk = np.log(np.where(hazards.events > 0, hazards.at_risk, 1))
        value = (weights * predictor) @ self.events - np.vecdot(hazards.events, log_at_risk)
        information = compute_cross_products(design_matrix, expected)
        for index, events in enumerate(hazards.events):
            means = self.compute_risk_set_means(design_matrix, hazards, index)
            information[index] -= (means.T * events) @ means
        return value, (weights * self.events - expected) @ design_matrix, information

    def compute_parameter_scores(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> Array:
        """Return the score residuals of Lin and Wei (1989), which include each row's risk sets."""
        hazards = self.compute_hazards(parameters @ design_matrix.T, weights)
        means, last = self.compute_risk_set_means(design_matrix, hazards), self.last_at_risk
        cumulative = hazards.cumulative[0]
        integrated_means = np.cumsum(np.diff(cumulative, prepend=0)[:, None] * means, axis=0)
        compensator = design_matrix * cumulative[last, None] - integrated_means[last]
        schoenfeld = self.events[:, None] * (design_matrix - means[last])
        return schoenfeld - hazards.relative.T * compensator

    def compute_risk_set_means(
        self, design_matrix: Array, hazards: Hazards, index: int = 0
    ) -> Array:
        """Return the hazard-weighted means (1 + event times, k) of the risk sets of fit `index`."""
        sums = np.zeros((len(self.event_times) + 1, design_matrix.shape[1]))
        rows = np.require(design_matrix, float, ["C", "W"])
        _accumulate_rows(rows, hazards.weighted[index], self.last_at_risk, sums)
        return sums / np.maximum(hazards.at_risk[index], _MIN_DIVISOR)[:, None]

    def compute_auxiliary_parameters(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> Array:
        cumulative = self.compute_hazards(parameters @ design_matrix.T, weights).cumulative
        starts = np.append(0, self.event_times)
        ends = np.linspace(0, self.horizon, PERIOD_COUNT + 1)
        # The integral of the cumulative hazard up to each event time, then to each period's end.
        areas = np.pad(np.cumsum(cumulative[:, :-1] * np.diff(starts), axis=1), ((0, 0), (1, 0)))
        step = np.searchsorted(self.event_times, ends, "right")
        areas = areas[:, step] + cumulative[:, step] * (ends - starts[step])
        return np.hstack([cumulative[:, step[-1:]], np.diff(areas) * PERIOD_COUNT / self.horizon])

    def build_log_density(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> LogDensity:
        hazards = self.compute_hazards(parameters @ design_matrix.T, weights)
        at_exit = hazards.cumulative[0, self.last_at_risk]
        return lambda predictor, rows: (
            self.events[rows] * predictor[:, 0]
            - at_exit[rows] * _compute_relative_hazard(predictor)
        )


@kernel
def _accumulate_risk_sets(
    hazards: Array,
    weights: Array,
    has_event: Array,
    last_at_risk: Array,
    events: Array,
    at_risk: Array,
    cumulative: Array,
) -> None:
    for b in range(len(hazards)):
        for i in range(len(last_at_risk)):
            at_risk[b, last_at_risk[i]] += hazards[b, i]
            events[b, last_at_risk[i]] += weights[b, i] * has_event[i]
        for t in range(events.shape[1] - 2, -1, -1):
            at_risk[b, t] += at_risk[b, t + 1]
        for t in range(1, events.shape[1]):
            jump = events[b, t] / at_risk[b, t] if events[b, t] > 0 else 0.0
            cumulative[b, t] = cumulative[b, t - 1] + jump


@kernel
def _accumulate_rows(rows: Array, hazards: Array, last_at_risk: Array, sums: Array) -> None:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            sums[last_at_risk[i], j] += hazards[i] * rows[i, j]
    for t in range(len(sums) - 2, -1, -1):
        for j in range(rows.shape[1]):
            sums[t, j] += sums[t + 1, j]
