"""The scales on which mean potential outcomes are compared.

A ratio is stored as its logarithm until `transform_statistics`. The null effect is then zero on every
scale, and effects are compared by subtraction.
"""

from dataclasses import dataclass

import numpy as np

from hcgpy.errors import InputError
from hcgpy.messages import format_setting
from hcgpy.numerics.arrays import Array

# These keep a log odds ratio finite where a probability rounds to 1.
_MIN_COMPLEMENT, _MIN_COMPLEMENT_RATIO = 1e-300, 1e-16


@dataclass(frozen=True)
class Scale:
    """An effect measure, which compares two mean potential outcomes."""

    name: str
    measure: str = "mean"  # the `kind` of a family's `Measure`
    is_ratio: bool = False

    def compare_means(self, differences: Array, reference: Array | None) -> Array:
        """Convert `differences` (populations, ..., batch) from `reference` (populations, batch)."""
        if not self.is_ratio or reference is None:
            return differences
        reference = reference.reshape(len(differences), *[1] * (differences.ndim - 2), -1)
        if (reference <= 0).any() or (reference + differences <= 0).any():
            raise InputError(
                f"{format_setting('scale', self.name)} requires every potential outcome to have a "
                "positive mean, in the sample and in every resample.",
                f"Use {format_setting('scale', 'difference')}.",
                argument="scale",
            )
        log_ratio = np.log1p(differences / reference)
        if self.name != "odds":
            return log_ratio
        complement_change = -differences / np.maximum(1 - reference, _MIN_COMPLEMENT)
        return log_ratio - np.log1p(np.maximum(complement_change, _MIN_COMPLEMENT_RATIO - 1))

    def transform_statistics(self, statistics: dict[str, Array]) -> dict[str, Array]:
        """Exponentiate the statistics of a log ratio, with the delta method for its standard error."""
        if not self.is_ratio:
            return statistics
        names = ("estimate", "conf_low", "conf_high", "bound_low", "bound_high")
        statistics = statistics | {k: np.exp(statistics[k]) for k in names if k in statistics}
        if "std_error" in statistics:
            statistics["std_error"] = statistics["std_error"] * statistics["estimate"]
        return statistics


DIFFERENCE = Scale("difference")
SCALES = {
    scale.name: scale
    for scale in (
        DIFFERENCE,
        Scale("ratio", is_ratio=True),
        Scale("odds", is_ratio=True),
        Scale("rmst", "rmst"),
        Scale("hazard", "hazard", is_ratio=True),
    )
}
