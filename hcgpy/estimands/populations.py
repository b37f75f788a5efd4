"""Target populations, over which an effect is averaged.

Each is the sample's rows, reweighted, and with some moderators set to fixed values. The whole
sample, a profile and a subgroup differ only in their weights and fixed values.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hcgpy.design.design import Design
from hcgpy.errors import InputError, check_choice
from hcgpy.estimands.conditioning import Conditioning
from hcgpy.graph.table import ProfileInput, build_profile_frame
from hcgpy.messages import format_arg
from hcgpy.model.variables import Variable, warn_of_extrapolation
from hcgpy.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Populations:
    """Target populations that fix the same variables."""

    variables: list[Variable]
    coded: Array  # (populations, variables)
    conditioning: Conditioning | None = None  # None if the rows are not reweighted
    groups: Array | None = None  # (populations,): the subgroup of each, if `conditioning` has any

    def __len__(self) -> int:
        return len(self.coded)

    def __getitem__(self, index: slice | Array) -> Populations:
        groups = None if self.groups is None else self.groups[index]
        return Populations(self.variables, self.coded[index], self.conditioning, groups)

    @property
    def fixed(self) -> dict[str, Array]:
        """The coded values (populations,) of each fixed variable, by name."""
        return {v.name: values for v, values in zip(self.variables, self.coded.T, strict=True)}

    def build_regressors(self) -> Array:
        """Return the values (populations, k) of the regressors of `conditioning`."""
        if self.conditioning is None:
            return np.ones((len(self), 1))
        return self.conditioning.build_regressors(self.coded, self.groups)

    def deduplicate_profiles(self) -> tuple[Populations, Array]:
        """Return the distinct populations, and the index of each population among them."""
        if len(self) == 1 or self.groups is not None:
            return self, np.arange(len(self))
        _, first, inverse = np.unique(self.coded, axis=0, return_index=True, return_inverse=True)
        return self[first], inverse.ravel()


WHOLE_SAMPLE = Populations([], np.empty((1, 0)))


def build_profiles(
    design: Design, variables: list[Variable], coded: Array, others: str
) -> Populations:
    """Return the populations with `variables` fixed at `coded`.

    The other baseline variables have their conditional distribution if `others` is "given", and their
    marginal distribution if it is "sample".
    """
    if check_choice("others", others, ("given", "sample")) == "sample" or not variables:
        return Populations(variables, coded)
    key = tuple(variable.name for variable in variables)
    conditioning = design.conditionings.setdefault(key, Conditioning(design, variables))
    return Populations(variables, coded, conditioning)


def read_profiles(
    design: Design, at: ProfileInput, rows_per_profile: int, others: str, name: str = "at"
) -> tuple[pd.DataFrame, Populations]:
    """Validate the profiles of the argument `name`, and return them as a frame and as populations."""
    moderators = {v.name: v for v in design.spec.get_variables_by_role("moderator")}
    frame = build_profile_frame(at, list(moderators), rows_per_profile)
    variables = [moderators[column] for column in frame]
    coded = np.empty(frame.shape)
    for k, variable in enumerate(variables):
        values = frame[variable.name]
        if values.isna().any():
            raise InputError(
                f"{format_arg(name)} has missing values of {variable.name!r}.",
                "Drop those rows.",
                argument=name,
                column=variable.name,
            )
        inverse, distinct = pd.factorize(values)
        is_numeric = distinct.dtype.kind in "if" and np.isfinite(distinct).all()
        if variable.levels is not None or not is_numeric:
            distinct = [variable.encode_value(value, name) for value in distinct]
        coded[:, k] = np.asarray(distinct, float)[inverse]
        warn_of_extrapolation(variable, coded[:, k], format_arg(name))
    return frame, build_profiles(design, variables, coded, others)
