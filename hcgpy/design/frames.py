"""Code the rows of a data frame in memory, or of several completed copies of one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.arguments.options import Options
from hcgpy.data.columns import (
    Column,
    check_missing_codes,
    find_usable_rows,
    read_columns,
    warn_if_row_identifier,
)
from hcgpy.data.dropped import find_dropped_rows
from hcgpy.data.value_labels import (
    ValueLabels,
    add_labeled_na_codes,
    apply_value_labels,
    get_value_labels,
)
from hcgpy.errors import InputError
from hcgpy.model import coding
from hcgpy.model.family_selection import convert_by_role
from hcgpy.model.spec import ModelSpec
from hcgpy.model.terms import FunctionalForm
from hcgpy.model.variables import TreatmentContrast, Variable
from hcgpy.numerics.arrays import Array
from hcgpy.sampling.audit import count_arms, find_dominant_rows, sum_squares
from hcgpy.sampling.sample import Sample
from hcgpy.sampling.units import assign_sampling_units

# In the effective sample size, an imputed row is taken to have half a complete row's information.
_IMPUTED_ROW_DISCOUNT = 0.5


def read_frames(
    frames: list[pd.DataFrame], options: Options, contrast: TreatmentContrast
) -> tuple[ModelSpec, Sample]:
    """Return the paper's `ModelSpec` and the `Sample`. Values to be imputed get starting values."""
    frame_count, n_given = len(frames), len(frames[0])
    value_labels = get_value_labels(frames[0])
    stacked = read_columns(
        _stack_frames(frames, options), add_labeled_na_codes(options, value_labels)
    )
    check_missing_codes(stacked, options, frames[0].index)
    stacked = convert_by_role(apply_value_labels(stacked, value_labels, options), options)
    columns = {name: column[:n_given] for name, column in stacked.items()}
    warn_if_row_identifier(columns, options)
    _check_same_sampling(stacked, options, frame_count)
    is_used, missing = find_usable_rows(stacked, options)
    is_used = is_used.reshape(frame_count, n_given).all(axis=0)
    missing = Counter({name: -(-count // frame_count) for name, count in missing.items()})
    n = int(is_used.sum())
    coding.report_dropped_rows(options, n_given, n, missing)
    dropped = find_dropped_rows(stacked, is_used, frames[0].index, options)
    if n < n_given:
        stacked = {name: column[np.tile(is_used, frame_count)] for name, column in stacked.items()}
    contrast = translate_contrast_codes(
        contrast, stacked[options.treatment], value_labels.get(options.treatment, {})
    )
    variables = coding.make_variables(stacked, options, contrast)
    variables = [attach_level_codes(variable, value_labels) for variable in variables]
    values, weights = coding.encode_columns(stacked, variables, options)
    values, weights = values.reshape(frame_count, n, -1), weights[:n] / weights[:n].mean()
    is_missing = None
    if options.missing == "impute" and np.isnan(values).any():
        is_missing = _initialize_missing_values(values[0], variables, options)

    spec = coding.build_unscaled_spec(variables, options, FunctionalForm())
    totals = coding.sum_columns(spec, values[0], weights)
    spec = coding.scale_spec(spec, totals)
    units = assign_sampling_units(columns, is_used, options, spec.n_columns)
    imputed = (values != values[0]).any(axis=(0, 2)) if frame_count > 1 else np.zeros(n, bool)
    imputed = imputed if is_missing is None else is_missing.any(axis=1)
    positions = np.flatnonzero(is_used)
    squares = sum_squares(
        spec, n, values[0], weights, options.weights, positions, frames[0].index[positions]
    )
    sample = Sample(
        values=values,
        weights=weights,
        n_obs=n,
        n_given=n_given,
        effective_size=float(totals.effective_size * (1 - _IMPUTED_ROW_DISCOUNT * imputed.mean())),
        missing_counts=dict(missing),
        arm_sizes=count_arms(columns[options.treatment], is_used) if spec.treatment.levels else {},
        dominant_rows=find_dominant_rows([squares]),
        missing_mask=is_missing,
        dropped=dropped,
        **units,
    )
    return spec, sample


def _stack_frames(frames: list[pd.DataFrame], options: Options) -> pd.DataFrame:
    """Concatenate the completed data sets, so that they get the same coding."""
    if len(frames) == 1:
        return frames[0]
    parts = [frame[options.list_columns()] for frame in frames]
    for number, part in enumerate(parts[1:], 2):
        if len(part) != len(parts[0]):
            raise InputError(
                f"Completed data set {number} has {len(part):,} rows, and the first has {len(parts[0]):,}.",
                "Give each the same rows, in the same order.",
                argument="data",
            )
        for name in part:
            if not _is_same_type(parts[0][name].dtype, part[name].dtype):
                raise InputError(
                    f"{name!r} has another type or other levels in completed data set {number} "
                    "than in the first.",
                    argument="data",
                    column=name,
                )
    return pd.concat(parts, ignore_index=True)


def _is_same_type(first: Any, other: Any) -> bool:
    if "category" in (first, other):
        return first == other
    return (first.kind in "iuf") == (other.kind in "iuf")


def _check_same_sampling(stacked: dict[str, Column], options: Options, frame_count: int) -> None:
    for name in options.get_sampling_columns().values() if frame_count > 1 else ():
        codes = pd.factorize(stacked[name])[0].reshape(frame_count, -1)
        if (codes != codes[0]).any():
            raise InputError(
                f"{name!r} differs between the completed data sets.",
                "Give each the same rows, in the same order.",
                argument="data",
                column=name,
            )


def _initialize_missing_values(values: Array, variables: list[Variable], options: Options) -> Array:
    """Fill NaN in coded values (n, variables) with observed ones, and return the mask to impute.

    A row that lacks its follow-up time or event indicator is censored at time 0. A count whose
    exposure is missing is imputed too.
    """
    indices = {variable.name: k for k, variable in enumerate(variables)}
    is_missing = np.isnan(values)
    outcome = indices[options.outcome]
    if options.event is not None:
        survival_columns = [outcome, indices[options.event]]
        values[np.ix_(is_missing[:, survival_columns].any(axis=1), survival_columns)] = 0.0
        is_missing[:, survival_columns] = False
    rng = np.random.default_rng([options.seed, 0])
    for column, mask in zip(values.T, is_missing.T, strict=True):
        if mask.any():
            column[mask] = rng.choice(column[~mask], mask.sum())
    if options.offset is not None:
        is_missing[:, outcome] |= is_missing[:, indices[options.offset]]
        is_missing[:, indices[options.offset]] = False
    return is_missing


def translate_contrast_codes(
    contrast: TreatmentContrast, treatment: Column, labels: Mapping[Any, str]
) -> TreatmentContrast:
    """Translate a treatment contrast that is given as codes to the levels of a labelled factor."""
    if not (labels and isinstance(treatment, pd.Categorical)):
        return contrast

    def get_level(value: Any) -> Any:
        is_code = pd.api.types.is_hashable(value) and value not in treatment.categories
        return labels.get(value, value) if is_code else value

    return TreatmentContrast(get_level(contrast.control), list(map(get_level, contrast.treated)))


def attach_level_codes(variable: Variable, value_labels: ValueLabels) -> Variable:
    """Record the code of each level of a labelled factor, so that new data may use either."""
    if not (variable.levels and variable.name in value_labels):
        return variable
    codes = {label: code for code, label in value_labels[variable.name].items()}
    return replace(variable, codes=[codes.get(level, level) for level in variable.levels])
