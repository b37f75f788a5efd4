"""The axes of effects and moderators: their scales, ticks and truncation of extreme values."""

import math

import numpy as np
import pandas as pd

from hcgpy.estimands.scales import Scale
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.presentation.disclosure.policy import DisclosurePolicy
from hcgpy.presentation.plots.figure_spec import Axis

# A moderator's tail starts beyond Tukey's outer fence, and holds at most this fraction of the sample.
# It is truncated if its length exceeds this fraction of the remaining range.
_FENCE_IQRS, _MAX_TAIL_FRACTION, _MAX_TAIL_LENGTH = 3.0, 0.025, 0.25
# This fraction of confidence limits may be clipped, if they extend so many times the others' range.
_MAX_CLIPPED_FRACTION, _MAX_INTERVAL_EXTENT = 0.15, 2.0
_MAX_TICKS = 5
_MAX_LINEAR_TICK_RATIO = 2.5  # Over a narrower range, a log axis is nearly linear.
_PADDING = 0.05


def make_effect_axis(label: str, rows: pd.DataFrame, scale: Scale) -> tuple[Axis, list[str]]:
    """The axis for an effects table, and a note if it clips extremely wide intervals."""

    def get_positions(*columns: str) -> Array:
        values = rows[list(columns)].to_numpy(float).ravel()
        with np.errstate(divide="ignore"):
            values = np.log(values) if scale.is_ratio else values
        return values[np.isfinite(values)]

    required = np.append(get_positions("estimate", "bound_low", "bound_high"), 0.0)
    lows, highs = get_positions("conf_low"), get_positions("conf_high")
    positions = np.concatenate([required, lows, highs])
    if len(lows) and len(highs):
        typical_low = np.quantile(lows, _MAX_CLIPPED_FRACTION, method="nearest")
        typical_high = np.quantile(highs, 1 - _MAX_CLIPPED_FRACTION, method="nearest")
        required = np.append(required, [typical_low, typical_high])
    low, high, span = positions.min(), positions.max(), np.ptp(required)
    if span and low < required.min() - _MAX_INTERVAL_EXTENT * span:
        low = required.min() - span / 2
    if span and high > required.max() + _MAX_INTERVAL_EXTENT * span:
        high = required.max() + span / 2
    is_clipped = (low, high) != (positions.min(), positions.max())
    notes = ["Intervals that reach the edge of a panel are clipped."] if is_clipped else []
    padding = _PADDING * (high - low) or _PADDING
    limits = (float(low - padding), float(high + padding))
    if not scale.is_ratio:
        return Axis(label, limits if is_clipped else None), notes
    limits = (math.exp(limits[0]), math.exp(limits[1]))
    ticks = choose_ratio_ticks(*limits)
    return Axis(label, limits, ticks, [f"{tick:.10g}" for tick in ticks], is_log=True), notes


def choose_ratio_ticks(low: float, high: float) -> list[float]:
    """Up to `_MAX_TICKS` round ratios from `low` to `high`, including 1."""
    for step in (mantissa * 10.0**power for power in range(-9, 0) for mantissa in (1, 2, 5)):
        steps = range(math.ceil((low - 1) / step), math.floor((high - 1) / step) + 1)
        if high / low < _MAX_LINEAR_TICK_RATIO and len(steps) < _MAX_TICKS:
            return [round(1 + k * step, 10) for k in steps]
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    for mantissas in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3)):
        ticks = [mantissa * 10.0**power for power in powers for mantissa in mantissas]
        if len(ticks := [tick for tick in ticks if low <= tick <= high]) <= _MAX_TICKS:
            return ticks
    stride = math.ceil((len(powers) - 1) / (_MAX_TICKS - 1))
    return [10.0**power for power in powers[1:] if power % stride == 0]


def compute_moderator_range(
    policy: DisclosurePolicy, variable: Variable
) -> tuple[float, float, list[str]]:
    """The limits of a continuous moderator's axis, and a note on each long tail that it omits."""
    design, shared = policy.design, policy.compute_range(variable)
    values, weights = design.data.get_coded(variable.name), design.sample.weights
    levels = [_MAX_TAIL_FRACTION, 0.25, 0.75, 1 - _MAX_TAIL_FRACTION]
    low, q1, q3, high = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    fence = _FENCE_IQRS * (q3 - q1)
    inner = np.clip([min(low, q1 - fence), max(high, q3 + fence)], variable.low, variable.high)
    limits, span, notes = [shared.low, shared.high], inner[1] - inner[0], []
    for end, (sign, side) in enumerate([(-1, "below"), (1, "above")]):
        if span and sign * (limits[end] - inner[end]) > _MAX_TAIL_LENGTH * span:
            step = 10.0 ** math.floor(math.log10(span / 5))
            limits[end] = step * (sign * math.ceil(sign * inner[end] / step))
            notes.append(
                f"The axis omits values {side} {limits[end]:.10g}, which at most "
                f"{_MAX_TAIL_FRACTION:.1%} of the sample have."
            )
    return limits[0], limits[1], notes
