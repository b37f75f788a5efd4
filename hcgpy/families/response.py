"""The observed data of one equation's response."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from hcgpy.numerics.arrays import Array, index_arrays


@dataclass(frozen=True)
class Response:
    """A response's coded values. A family that reads auxiliary columns has a subclass with those."""

    values: Array  # (n,)

    def __getitem__(self, rows: Array | slice) -> Self:
        return index_arrays(self, rows)

    @property
    def offset(self) -> Array | None:
        """(n,): the known part of the linear predictor, if there is one."""
        return None


class ResponseColumn(NamedTuple):
    """A mediator's or the outcome's column, with the arguments that determine its family."""

    name: str
    values: Array  # (n,), coded, with NaN where missing
    level_counts: Mapping[Any, int]  # the row count of each level; empty for a numeric column
    is_binary: bool
    is_ordered: bool
    auxiliary: Mapping[str, Array]  # the outcome's auxiliary columns, by role
    auxiliary_names: Mapping[str, str]
    link: str | None
    horizon: float | None


class ObservedOutcome(NamedTuple):
    """Each row's outcome on the scale of the effects."""

    values: Array  # (reported levels, n)
    exposure: Array | None = None  # (n,), if the outcome's mean is a rate
    is_censored: Array | None = None  # (n,) bool: follow-up ended before the outcome was known
