"""A common precision for the numbers of a column, so that their digits align."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hcgpy.formatting import MIN_FIXED_P_VALUE

WITHHELD_INTERVAL = "too few data"
# The significant digits of a column's largest number, and of its smallest.
_MAX_DIGITS, _MIN_DIGITS = 4, 2
# Numbers in the same units get at most this many more decimals to show a small one.
_MAX_EXTRA_DECIMALS = 1
# With more digits than this, scientific notation is easier to read.
_MAX_FIXED_DIGITS = 9


@dataclass(frozen=True)
class NumberFormat:
    """A fixed number of decimals, or scientific notation if `decimals` is None."""

    decimals: int | None

    @classmethod
    def from_array(
        cls, rows: ArrayLike, same_units: bool = True, digits: int = _MAX_DIGITS
    ) -> Self:
        """Choose the format of `rows` (count, k), each a group such as an estimate and its limits."""
        sizes = np.nan_to_num(np.abs(np.asarray(rows, float)), posinf=0.0).max(axis=1, initial=0.0)
        sizes = sizes[sizes > 0]
        if not len(sizes):
            return cls(0)
        largest, smallest = (math.floor(math.log10(size)) for size in (sizes.max(), sizes.min()))
        for_largest, for_smallest = digits - 1 - largest, _MIN_DIGITS - 1 - smallest
        if same_units:
            for_smallest = min(for_smallest, for_largest + _MAX_EXTRA_DECIMALS)
        decimals = max(for_largest, for_smallest, 0)
        return cls(decimals if max(largest, 0) + 1 + decimals <= _MAX_FIXED_DIGITS else None)

    @classmethod
    def from_effects(
        cls, rows: Iterable[Mapping[str, float]], same_units: bool = True, digits: int = _MAX_DIGITS
    ) -> Self:
        """Choose the format of the estimates and confidence limits in `rows`."""
        numbers = [(row["estimate"], row["conf_low"], row["conf_high"]) for row in rows]
        return cls.from_array(np.reshape(numbers, (-1, 3)), same_units, digits)

    def format_number(self, value: float) -> str:
        """Format `value`; NaN is the empty string."""
        if math.isnan(value):
            return ""
        return f"{value:z.3e}" if self.decimals is None else f"{value:z,.{self.decimals}f}"

    def format_interval(self, low: float, high: float) -> str:
        """Format confidence limits, or say that they are withheld."""
        if math.isnan(low):
            return WITHHELD_INTERVAL
        return f"{self.format_number(low)} to {self.format_number(high)}"

    def format_bounds(self, low: float, high: float) -> str:
        """Format an estimate's range over the mediators' orders; a single point is left empty."""
        return self.format_interval(low, high) if low < high else ""


def format_interval_name(level: float) -> str:
    """Name the interval of a confidence `level`, as in ``95% interval``."""
    return f"{100 * level:g}% interval"


def format_p_cell(p_value: float) -> str:
    """Format a p-value for a table, to three decimals."""
    if math.isnan(p_value):
        return ""
    return f"{p_value:.3f}" if p_value >= MIN_FIXED_P_VALUE else "<0.001"


def format_p_phrase(p_value: float) -> str:
    """Format a p-value for a sentence, as in ``p = 0.012`` or ``p < 0.001``."""
    return f"p = {format_p_cell(p_value)}".replace("= <", "< ")
