"""Threshold rules on the moderators, such as "age > 52 and sex = female"."""

from dataclasses import dataclass, field, replace
from itertools import count, pairwise

import numpy as np

from hcgpy.model.variables import Variable, to_plain_label
from hcgpy.numerics.arrays import Array

# Candidate thresholds are about this fraction of the rows apart. Closer ones would give almost the
# same split.
_QUANTILE_STEP = 0.025


@dataclass(frozen=True)
class Condition:
    """A moderator's coded value is among `levels`, or if those are None is in (`low`, `high`]."""

    variable: Variable = field(compare=False)
    variable_index: int
    low: float = -np.inf
    high: float = np.inf
    levels: tuple[float, ...] | None = None

    def match_values(self, coded: Array) -> Array:
        """Return the mask of the coded values that satisfy the condition."""
        if self.levels is not None:
            return np.isin(coded, self.levels)
        return (self.low < coded) & (coded <= self.high)

    def list_splits(self, coded: Array) -> list[tuple[Condition, Condition]]:
        """List the candidate binary splits of the condition, given its rows' coded values."""
        if (levels := self.levels) is None:
            return [
                (replace(self, high=t), replace(self, low=t)) for t in _choose_thresholds(coded)
            ]
        # Each level against the rest and, for ordinal factors, each leading run against the rest.
        subsets: list[tuple[float, ...]] = [
            (level,) for level in (levels if len(levels) > 2 else levels[:-1])
        ]
        subsets += [levels[:k] for k in range(2, len(levels) - 1)]
        complements = [tuple(k for k in levels if k not in subset) for subset in subsets]
        return [
            (replace(self, levels=subset), replace(self, levels=complement))
            for subset, complement in zip(subsets, complements, strict=True)
        ]

    def __str__(self) -> str:
        variable, name = self.variable, self.variable.name
        if self.levels is None:
            low, high = (f"{limit:.15g}" for limit in (self.low, self.high))
            if self.high == np.inf:
                return f"{name} > {low}"
            return f"{name} <= {high}" if self.low == -np.inf else f"{low} < {name} <= {high}"
        included, excluded = (
            [str(to_plain_label(variable.decode_value(k))) for k in levels]
            for levels in (self.levels, sorted(set(_list_levels(variable)) - set(self.levels)))
        )
        if len(included) == 1:
            return f"{name} = {included[0]}"
        if len(excluded) == 1:
            return f"{name} != {excluded[0]}"
        return f"{name} in ({', '.join(included)})"


@dataclass(frozen=True)
class Rule:
    """A conjunction of conditions on different moderators."""

    conditions: tuple[Condition, ...] = ()

    def match_rows(self, values: Array) -> Array:
        """Return the mask (...,) of the coded rows (..., variables) that satisfy the rule."""
        mask = np.ones(values.shape[:-1], bool)
        for condition in self.conditions:
            mask &= condition.match_values(values[..., condition.variable_index])
        return mask

    def get_condition(self, variable: Variable, variable_index: int) -> Condition:
        """Return the rule's condition on a moderator, or one that every value satisfies."""
        default = Condition(variable, variable_index, levels=_list_levels(variable) or None)
        return next((c for c in self.conditions if c.variable_index == variable_index), default)

    def add_condition(self, condition: Condition) -> Rule:
        """Return the rule with `condition`, which replaces any other on the same moderator."""
        by_variable = {c.variable_index: c for c in (*self.conditions, condition)}
        return Rule(tuple(by_variable.values()))

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))


def _list_levels(variable: Variable) -> tuple[float, ...]:
    if variable.levels:
        return tuple(map(float, range(len(variable.levels))))
    return (variable.low, variable.high) if variable.is_binary else ()


def _choose_thresholds(values: Array) -> list[float]:
    """Return a round number between each pair of consecutive quantiles."""
    probabilities = np.arange(0, 1 + _QUANTILE_STEP / 2, _QUANTILE_STEP).clip(0, 1)
    quantiles = np.unique(np.quantile(values, probabilities, method="lower"))
    return [_find_round_number(low, high) for low, high in pairwise(quantiles.tolist())]


def _find_round_number(low: float, high: float) -> float:
    """Return a number in [`low`, `high`) with the fewest significant digits."""
    for digits in count(-int(np.ceil(np.log10(max(abs(low), abs(high)))))):
        for value in (low, (low + high) / 2, high):
            if low <= (rounded := round(value, digits)) < high:
                return rounded + 0.0  # not −0
    raise AssertionError("With enough digits, `low` rounds to itself.")
