"""Bootstrap confidence intervals and p-values. Each p-value inverts its interval, so the two agree.

An effect that depends on the order has a lower and an upper bound. Its interval runs from the lower
confidence limit of the first to the upper confidence limit of the second.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from hcgpy.errors import InputError, check_choice
from hcgpy.graph.table import STATISTIC_COLUMNS
from hcgpy.messages import format_arg, format_value
from hcgpy.numerics.arrays import Array

type Statistics = dict[str, Array]

METHODS = ("percentile", "normal", "bca", "simultaneous")
_UNCERTAINTY_COLUMNS = ("std_error", "conf_low", "conf_high", "p_value")
# The series for a t quantile grows as z⁵, so its factor is held constant beyond this z².
_MAX_SQUARED_Z = 10.0
# These keep a rank, and a required number of resamples, from being off by one through rounding.
_RANK_TOLERANCE, _COUNT_TOLERANCE = 1e-9, 1e-6
# These keep the BCa transformation finite at its pole, and where no draw is positive.
_MIN_BCA_DENOMINATOR, _MAX_BCA_PROBABILITY = 1e-9, 1 - 1e-12


class BoundedValues(NamedTuple):
    """Quantities (populations, rows, replicates), with their bounds over plausible orders."""

    estimate: Array
    low: Array
    high: Array

    def map_arrays(self, function: Callable[..., Array], *others: BoundedValues) -> BoundedValues:
        """Apply `function` to each field, or only once if the quantities are their own bounds."""
        if all(values.low is values.high for values in (self, *others)):
            return make_unbounded(function(self.estimate, *(other.estimate for other in others)))
        return BoundedValues(*map(function, self, *others, strict=True))


def make_unbounded(values: Array) -> BoundedValues:
    """Return order-invariant quantities, which are their own bounds."""
    return BoundedValues(values, values, values)


def stack_values(parts: Sequence[BoundedValues], axis: int = 1) -> BoundedValues:
    """Concatenate quantities along populations (axis 0) or rows (axis 1)."""
    return parts[0].map_arrays(lambda *arrays: np.concatenate(arrays, axis), *parts[1:])


class Estimates(NamedTuple):
    """Point estimates, as a single replicate, with their bootstrap and jackknife replicates."""

    point: BoundedValues
    bootstrap: BoundedValues
    jackknife: BoundedValues | None = None
    # (populations, rows): the factor by which `widen_draws` multiplied the draws' standard deviation,
    # or NaN for a quantity whose interval is withheld. None stands for all ones.
    widening: Array | None = None

    @property
    def withheld(self) -> Array:
        """(populations, rows) bool: the quantities that get no interval."""
        if self.widening is None:
            return np.zeros(self.point.low.shape[:2], bool)
        return np.isnan(self.widening)

    def map_values(self, function: Callable[[Array], Array]) -> Estimates:
        """Apply `function` to the point estimates and to all replicates."""
        return self._replace(
            point=self.point.map_arrays(function),
            bootstrap=self.bootstrap.map_arrays(function),
            jackknife=self.jackknife and self.jackknife.map_arrays(function),
        )

    def mask_withheld(self) -> BoundedValues:
        """Return the bootstrap draws, with NaN for the withheld quantities."""
        if self.widening is None:
            return self.bootstrap
        mask = self.withheld[..., None]
        return self.bootstrap.map_arrays(lambda draws: np.where(mask, np.nan, draws))

    def widen_draws(self, inverse_df: Array) -> Estimates:
        """Give the draws the tails of a t distribution on 1/`inverse_df` degrees of freedom.

        Where that is NaN they are set to the estimate, which excludes them from simultaneous inference.
        """
        withheld = np.isnan(inverse_df)
        is_sparse = withheld | (inverse_df > 0)
        if not is_sparse.any():
            return self
        inverse_df = inverse_df[is_sparse][:, None]

        def widen_tails(draws: Array, point: Array) -> Array:
            deviations = draws[is_sparse] - point[is_sparse]
            z = _divide_or_zero(deviations, _compute_sd(deviations)[:, None])
            squares = np.minimum(z**2, _MAX_SQUARED_Z)
            # The first terms of Fisher's expansion of a t quantile over the normal quantile z.
            second_order = (3 + squares * (16 + 5 * squares)) / 96
            factor = 1 + inverse_df * ((squares + 1) / 4 + inverse_df * second_order)
            widened = draws.copy()
            widened[is_sparse] = point[is_sparse] + deviations * np.nan_to_num(factor)
            return widened

        bootstrap = self.bootstrap.map_arrays(widen_tails, self.point)
        widening = np.ones(is_sparse.shape)
        widening[is_sparse] = _divide_or_zero(
            *(_compute_sd(draws.estimate[is_sparse]) for draws in (bootstrap, self.bootstrap))
        )
        return self._replace(bootstrap=bootstrap, widening=np.where(withheld, np.nan, widening))


def join_estimates(parts: list[Estimates], axis: int) -> Estimates:
    """Concatenate estimates along populations (axis 0) or rows (axis 1)."""
    jackknives = [part.jackknife for part in parts if part.jackknife]
    widening = [
        np.ones(part.point.low.shape[:2]) if part.widening is None else part.widening
        for part in parts
    ]
    return Estimates(
        stack_values([part.point for part in parts], axis),
        stack_values([part.bootstrap for part in parts], axis),
        stack_values(jackknives, axis) if jackknives else None,
        np.concatenate(widening, axis),
    )


@dataclass(frozen=True)
class Interval:
    """An interval method and a confidence level that the number of resamples can support."""

    method: str
    level: float
    n_boot: int
    fine_tail: bool = False  # whether to extrapolate p-values below the resolution of the draws

    def __post_init__(self) -> None:
        check_choice("interval", self.method, METHODS)
        if not (isinstance(self.level, Real) and 0 < self.level < 1):
            raise InputError(
                f"{format_arg('level')} must lie between 0 and 1, as 0.95 does, "
                f"not {format_value(self.level)}.",
                argument="level",
            )
        if self.n_boot and self.method != "normal" and self.compute_rank(self.tail) < 1:
            required_count = math.ceil(1 / self.tail - 1 - _COUNT_TOLERANCE)
            raise InputError(
                f"A {format_arg('level')} of {self.level:g} needs at least {required_count:,} "
                f"resamples, and the fit has {self.n_boot:,}.",
                f"Fit again with a larger {format_arg('n_boot')}.",
                argument="level",
            )

    @property
    def tail(self) -> float:
        """The tail probability beyond each limit, or beyond both for simultaneous intervals."""
        return (1 - self.level) / (1 if self.method == "simultaneous" else 2)

    @property
    def needs_jackknife(self) -> bool:
        """Whether `summarize_draws` requires jackknife replicates."""
        return self.method == "bca" and self.n_boot > 0

    def compute_rank(self, tail: float | Array) -> Array:
        """Return the rank, from 1, of the order statistic with tail probability at most `tail`."""
        return np.floor((self.n_boot + 1) * tail + _RANK_TOLERANCE).astype(int)

    def summarize_draws(self, estimates: Estimates) -> Statistics:
        """Return the partial statistics of some of a table's rows, for `finalize_statistics`."""
        estimate, low, high = (values[..., 0] for values in estimates.point)
        statistics = {"estimate": estimate, "bound_low": low, "bound_high": high}
        statistics["withheld"] = estimates.withheld
        if not self.n_boot:
            return statistics | {name: np.full(low.shape, np.nan) for name in _UNCERTAINTY_COLUMNS}
        draws, lows, highs = estimates.bootstrap
        # As in a t interval, widening changes the critical value and not the standard error.
        sd, widening = _compute_sd(draws), estimates.widening
        statistics["std_error"] = sd if widening is None else _divide_or_zero(sd, widening)
        if self.method in ("normal", "simultaneous"):
            low_se, high_se = _compute_sd(lows), _compute_sd(highs)
            t_values = _studentize_draws(estimates, low_se, high_se)
            max_t = t_values.max(axis=(0, 1), keepdims=True, initial=0)
            return statistics | {"low_se": low_se, "high_se": high_se, "max_t": max_t}
        below, above = _count_true(lows <= 0), _count_true(highs >= 0)
        if (jackknife := estimates.jackknife) is None:
            lower, upper = self.compute_percentiles(lows, highs)
            p_value = self.compute_percentile_p(below, above)
        else:
            lower, p_lower = self._compute_bca_limit(np.sort(lows), low, jackknife.low, below)
            upper, p_upper = self._compute_bca_limit(np.sort(-highs), -high, -jackknife.high, above)
            upper, p_value = -upper, np.minimum(2 * np.minimum(p_lower, p_upper), 1)
        if self.fine_tail:
            for is_extreme, values in ((below == 0, lows), (above == 0, -highs)):
                extrapolated = 2 * _extrapolate_tail_probability(values[is_extreme])
                p_value[is_extreme] = np.minimum(p_value[is_extreme], extrapolated)
        return statistics | {"conf_low": lower, "conf_high": upper, "p_value": p_value}

    def compute_percentiles(self, lows: Array, highs: Array) -> tuple[Array, Array]:
        """Return the lower percentile limit of the draws `lows`, and the upper one of `highs`."""
        k = int(self.compute_rank(self.tail))
        return np.partition(lows, k - 1)[..., k - 1].copy(), np.partition(highs, -k)[..., -k].copy()

    def compute_percentile_p(self, below: Array, above: Array) -> Array:
        """Return the p-value, from the counts of draws with lower bound ≤ 0 and upper bound ≥ 0."""
        return np.minimum(2 * (np.minimum(below, above) + 1) / (self.n_boot + 1), 1)

    def finalize_statistics(self, statistics: Statistics) -> Statistics:
        """Return a table's `STATISTIC_COLUMNS`, from the partial statistics of all its rows."""
        statistics = dict(statistics)
        if "max_t" in statistics:
            low, high = statistics["bound_low"], statistics["bound_high"]
            low_se, high_se = statistics["low_se"], statistics["high_se"]
            t_value = _compute_t_value(low, high, low_se, high_se)
            if self.method == "normal":
                critical, statistics["p_value"] = -ndtri(self.tail), 2 * ndtr(-t_value)
            else:
                max_t = np.sort(statistics["max_t"].ravel())
                critical = max_t[-self.compute_rank(self.tail)]
                statistics["p_value"] = 1 - np.searchsorted(max_t, t_value) / (self.n_boot + 1)
            statistics["conf_low"] = low - critical * low_se
            statistics["conf_high"] = high + critical * high_se
        if (withheld := statistics["withheld"]).any():
            for name in _UNCERTAINTY_COLUMNS:
                statistics[name] = np.where(withheld, np.nan, statistics[name])
        return {name: statistics[name] for name in STATISTIC_COLUMNS}

    def _compute_bca_limit(
        self, ordered: Array, estimate: Array, jackknife: Array, below: Array
    ) -> tuple[Array, Array]:
        """Return Efron's BCa lower limit from sorted draws, and the one-sided p-value against zero."""
        estimate = estimate[..., None]
        midrank = (_count_true(ordered < estimate) + _count_true(ordered <= estimate)) / 2 + 0.5
        bias = ndtri(midrank / (self.n_boot + 1))
        influence = jackknife.mean(axis=-1, keepdims=True) - jackknife
        influence = _divide_or_zero(influence, np.sqrt(np.vecdot(influence, influence))[..., None])
        acceleration = np.vecdot(influence * influence, influence) / 6
        z = bias + ndtri(self.tail)
        tail = ndtr(bias + z / np.maximum(1 - acceleration * z, _MIN_BCA_DENOMINATOR))
        rank = np.clip(self.compute_rank(tail), 1, self.n_boot)
        z = ndtri(np.minimum((below + 1) / (self.n_boot + 1), _MAX_BCA_PROBABILITY)) - bias
        p_value = ndtr(z / np.maximum(1 + acceleration * z, _MIN_BCA_DENOMINATOR) - bias)
        # No limit lies beyond the last draw, so zero is excluded whenever no draw reaches it.
        p_value = np.where(below == 0, np.minimum(p_value, 1 / (self.n_boot + 1)), p_value)
        limit = np.take_along_axis(ordered, rank[..., None] - 1, axis=-1)[..., 0]
        return limit, np.where(below == self.n_boot, 1.0, p_value)


def join_statistics(parts: Sequence[Statistics], axis: int) -> Statistics:
    """Concatenate statistics along populations (axis 0) or rows (axis 1)."""
    joined = {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}
    if "max_t" in joined:
        joined["max_t"] = joined["max_t"].max(axis=axis, keepdims=True)
    return joined


def compute_joint_p_values(estimates: Estimates, p_values: Array) -> Array:
    """Return the p-values (rows,) of the max-t test that a row is zero in every population.

    A row that is testable in only one population keeps its entry of `p_values` (populations, rows).
    """
    point, bootstrap = estimates.point, estimates.bootstrap
    n_boot = bootstrap.low.shape[-1]
    if not n_boot:
        return np.full(p_values.shape[1], np.nan)
    errors = _compute_sd(bootstrap.low), _compute_sd(bootstrap.high)
    tested = (np.maximum(*errors) > 0) & ~np.isnan(p_values)
    t_values = _compute_t_value(point.low[..., 0], point.high[..., 0], *errors)
    max_t = (_studentize_draws(estimates, *errors) * tested[..., None]).max(axis=0)
    joint = (1 + _count_true(max_t >= (t_values * tested).max(axis=0)[:, None])) / (n_boot + 1)
    joint = np.where(tested.sum(axis=0) == 1, np.where(tested, p_values, 0).sum(axis=0), joint)
    return np.where(~tested.any(axis=0) & np.isnan(p_values).any(axis=0), np.nan, joint)


def _extrapolate_tail_probability(draws: Array) -> Array:
    """Return P(draw ≤ 0) for positive draws, from the normal Q–Q line of their lowest quarter.

    Student's t replaces the normal, because the line's error grows with the extrapolation.
    """
    n_boot = draws.shape[-1]
    lowest = np.sort(draws)[:, : n_boot // 4]
    scores = ndtri((np.arange(1, n_boot // 4 + 1) - 0.375) / (n_boot + 0.25))  # Blom's
    centered = scores - scores.mean()
    slopes = lowest @ centered / (centered @ centered)
    return stdtr(len(scores), scores.mean() - _divide_or_zero(lowest.mean(axis=-1), slopes))


def _compute_sd(draws: Array) -> Array:
    """Return the standard deviation along the last axis, without a temporary array."""
    n_boot = draws.shape[-1]
    squares = np.vecdot(draws, draws) - np.vecdot(draws, np.ones(n_boot)) ** 2 / n_boot
    return np.sqrt(np.maximum(squares, 0) / (n_boot - 1))


def _count_true(mask: Array) -> Array:
    return np.bitwise_count(np.packbits(mask, axis=-1)).sum(axis=-1, dtype=np.int64)


def _divide_or_zero(values: Array, scale: Array) -> Array:
    return values * np.divide(1, scale, out=np.zeros(scale.shape), where=scale > 0)


def _studentize_draws(estimates: Estimates, low_se: Array, high_se: Array) -> Array:
    """Return the larger absolute deviation of each draw's two bounds, in standard errors."""
    point, bootstrap = estimates.point, estimates.bootstrap
    low = _divide_or_zero(np.abs(bootstrap.low - point.low), low_se[..., None])
    high = _divide_or_zero(np.abs(bootstrap.high - point.high), high_se[..., None])
    return np.maximum(low, high)


def _compute_t_value(low: Array, high: Array, low_se: Array, high_se: Array) -> Array:
    """Return the distance of zero from [`low`, `high`], in standard errors."""
    return np.maximum(np.maximum(_divide_or_zero(low, low_se), _divide_or_zero(-high, high_se)), 0)
