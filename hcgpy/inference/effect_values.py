"""The six effects, from mean potential outcomes."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from hcgpy.estimands.scales import Scale
from hcgpy.estimators.base import PotentialOutcomeMeans
from hcgpy.inference.intervals import BoundedValues, make_unbounded
from hcgpy.numerics.arrays import Array

OVERALL = ("HTE", "HDE", "HIE", "interaction")
BY_MEDIATOR = ("HDM", "HTM", "HIM")
# An interaction below this fraction of the effects is rounding error, and must not be tested.
_RELATIVE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Effects:
    """The effects in some populations, with HTM under several orders of the mediators."""

    overall: Array  # (populations, 4, batch): HTE, HDE, HIE, and the interaction HTE − HDE − HIE
    hdm: Array  # (populations, mediators or sets of them, batch)
    # (populations, mediators, orders, batch): HTM under the tied best orders, and all plausible ones.
    tied: Array | None
    plausible: Array | None

    @classmethod
    def from_means(cls, means: PotentialOutcomeMeans, scale: Scale) -> Effects:
        """Compare each mean potential outcome with the reference mean, on `scale`."""
        overall, hdm, tied, plausible = (
            None if values is None else scale.compare_means(values, means.reference)
            for values in (means.overall, means.by_mediator_set, means.tied, means.plausible)
        )
        assert overall is not None and hdm is not None
        interaction = overall[:, 0] - (overall[:, 1] + overall[:, 2])
        interaction[np.abs(interaction) <= _RELATIVE_TOLERANCE * np.abs(overall).max(axis=1)] = 0.0
        return cls(np.concatenate([overall, interaction[:, None]], axis=1), hdm, tied, plausible)

    def compute_htm(self) -> BoundedValues:
        """Return HTM: its midrange over tied orders, bounded by its range over plausible ones."""
        assert self.tied is not None and self.plausible is not None
        tied, plausible = np.moveaxis(self.tied, 2, 0), np.moveaxis(self.plausible, 2, 0)
        middle = tied[0]
        if len(tied) > 1:
            middle = (reduce(np.minimum, tied) + reduce(np.maximum, tied)) / 2
        return BoundedValues(middle, reduce(np.minimum, plausible), reduce(np.maximum, plausible))

    def list_row_groups(self, names: tuple[str, ...]) -> list[BoundedValues]:
        """Return the rows of the effects `names`, in groups and in the table's order."""
        overall = [k for k, name in enumerate(OVERALL) if name in names]
        groups = [make_unbounded(self.overall[:, overall])] if overall else []
        if "HDM" in names:
            groups.append(make_unbounded(self.hdm))
        if self.tied is not None:
            htm = self.compute_htm()
            if "HTM" in names:
                groups.append(htm)
            if "HIM" in names:
                groups.append(
                    htm.map_arrays(lambda values: values - self.hdm[:, : values.shape[1]])
                )
        return groups
