"""The grid of each moderator's slider or menu, and which of them can be set jointly.

Every profile is precomputed, so their number is limited. Each moderator can be set alone. As many of
the most significant as that limit allows can also be set in any combination.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from hcgpy import limits
from hcgpy.design.design import Design
from hcgpy.errors import InputError
from hcgpy.estimands.populations import read_profiles
from hcgpy.estimands.subgroups import MAX_DISTINCT_VALUES
from hcgpy.formatting import format_level
from hcgpy.messages import format_arg, format_type
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.presentation.disclosure.policy import DisclosurePolicy

# The candidate limits on a slider's grid size. The last is the fallback for a slow fit.
_GRID_SIZES = (11, 7, 5, 3)
# Each subset of the jointly settable moderators needs a regression in every resample.
_MAX_JOINT_CONTROLS = 5
# A coarser grid is preferred if it lets up to this many controls be set jointly.
_TARGET_JOINT_CONTROLS = 3
# The most profiles that `at` may request; more would make the page too large to open quickly.
_MAX_REQUESTED_PROFILES = 20_000
# At least this share of rows lies beyond each end of a slider, where the intervals are widest.
_TAIL_SHARE = 0.025


@dataclass(frozen=True)
class ModeratorControl:
    """One moderator's slider or menu."""

    variable: Variable
    grid: list[float]  # coded values
    is_joint: bool = False  # whether it can be set along with the other joint controls

    @property
    def tick_labels(self) -> list[str]:
        """The grid values, formatted."""
        return [format_level(self.variable.decode_value(code)) for code in self.grid]


def choose_controls(
    policy: DisclosurePolicy,
    ranked: list[str],
    requested: list[ModeratorControl],
    max_profiles: int,
) -> list[ModeratorControl]:
    """Choose a control for each `ranked` moderator. Any `requested` come first, and only they are joint."""
    spec, named = policy.design.spec, {control.variable.name for control in requested}
    others = [spec.variables[spec.variable_index[name]] for name in ranked if name not in named]
    plans = []
    for max_size in _GRID_SIZES:
        controls = [ModeratorControl(x, _choose_grid(policy, x, max_size)) for x in others]
        plans.append(
            requested + controls if requested else _mark_joint_controls(controls, max_profiles)
        )
    if requested:
        max_profiles += count_profiles(requested)
    feasible = [plan for plan in plans[:-1] if count_profiles(plan) <= max_profiles]
    return max(feasible, key=_score_plan, default=plans[-1])


def _score_plan(controls: list[ModeratorControl]) -> tuple[bool, int]:
    """Rank a plan by whether all its controls are joint, then by how many are."""
    is_joint = [control.is_joint for control in controls if control.grid]
    return all(is_joint), min(sum(is_joint), _TARGET_JOINT_CONTROLS)


def iterate_subsets(controls: list[ModeratorControl]) -> Iterator[tuple[int, ...]]:
    """Yield the indices of each subset of `controls` that can be set at once."""
    joint = [k for k, control in enumerate(controls) if control.is_joint]
    yield ()
    yield from ((k,) for k, control in enumerate(controls) if control.grid)
    for size in range(2, len(joint) + 1):
        yield from combinations(joint, size)


def count_profiles(controls: list[ModeratorControl]) -> int:
    """Count the profiles that `controls` can select."""
    alone = sum(len(control.grid) for control in controls if not control.is_joint)
    return alone + math.prod(len(control.grid) + 1 for control in controls if control.is_joint)


def _mark_joint_controls(
    controls: list[ModeratorControl], max_profiles: int
) -> list[ModeratorControl]:
    """Make each control in turn joint, if the profiles then stay within `max_profiles`."""
    for k, control in enumerate(controls):
        candidate = [*controls[:k], replace(control, is_joint=True), *controls[k + 1 :]]
        is_within_limit = sum(each.is_joint for each in candidate) <= _MAX_JOINT_CONTROLS
        if control.grid and is_within_limit and count_profiles(candidate) <= max_profiles:
            controls = candidate
    return controls


def read_controls(design: Design, at: Any) -> list[ModeratorControl]:
    """Validate the argument `at`, and return the controls that it requests."""
    if not isinstance(at, Mapping | None):
        raise InputError(
            f"{format_arg('at')} must give each control's values by moderator name, not {format_type(at)}.",
            argument="at",
        )
    controls, policy = [], DisclosurePolicy(design)
    for name, values in (at or {}).items():
        frame, profiles = read_profiles(design, {name: values}, 1, "sample")
        policy.check_profiles(frame)
        controls.append(
            ModeratorControl(profiles.variables[0], np.unique(profiles.coded).tolist(), True)
        )
    limits.check_size(
        count_profiles(controls),
        _MAX_REQUESTED_PROFILES,
        "settings of the controls",
        f"Give fewer moderators or values in {format_arg('at')}.",
    )
    return controls


def _choose_grid(policy: DisclosurePolicy, variable: Variable, max_size: int) -> list[float]:
    """Return the shared levels or common values, or up to `max_size` round numbers in the range."""
    if variable.is_discrete:
        return policy.list_shared_levels(variable)
    if variable.name in policy.protected_variables:
        return []
    values = np.sort(policy.design.data.get_coded(variable.name))
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= MAX_DISTINCT_VALUES:
        return distinct[counts >= policy.min_cell_size].tolist()
    trimmed = max(policy.min_cell_size - 1, int(_TAIL_SHARE * len(values)))
    return _choose_round_numbers(values[trimmed : len(values) - trimmed], max_size)


def _choose_round_numbers(ordered: Array, max_size: int) -> list[float]:
    """Return up to `max_size` multiples of 1, 2 or 5 times a power of ten, in the range of `ordered`."""
    low, high = float(ordered[0]), float(ordered[-1])
    if low == high:
        return [low]
    power = math.floor(math.log10((high - low) / max_size))
    if (ordered == ordered.round()).all():
        power = max(power, 0)
    for factor in (1, 2, 5, 10, 20):
        step = factor * 10.0**power
        multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
        if len(multiples) <= max_size:
            break
    return [float(f"{k * factor}e{power}") for k in multiples]
