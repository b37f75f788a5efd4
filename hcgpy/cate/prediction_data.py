"""The rows to predict for: the study's own, or those of a data frame."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.arguments.options import Options
from hcgpy.cate.analysis_sample import get_completed_values
from hcgpy.data.columns import Column, read_columns
from hcgpy.data.missing_codes import find_missing_codes, reject_missing_codes
from hcgpy.design.design import Design
from hcgpy.errors import InputError, suggest_name
from hcgpy.graph.table import convert_from_polars
from hcgpy.messages import format_arg, format_type
from hcgpy.model.family_selection import convert_by_role
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array

# The study index, and the fold, of a row that is not in the study.
OUT_OF_SAMPLE = -1


@dataclass(frozen=True, eq=False)
class PredictionData:
    """Coded rows to predict for. A row with a missing moderator gets no prediction."""

    index: pd.Index
    is_complete: Array  # (rows,) bool: whether every moderator is observed
    values: Array  # (complete rows, variables), coded; variables other than moderators may be NaN
    study_indices: Array  # (complete rows,): the matching row of the study, or `OUT_OF_SAMPLE`

    def build_table(self, columns: dict[str, Any]) -> pd.DataFrame:
        """Expand columns for the complete rows to all rows, with missing values in the others."""
        table = pd.DataFrame(columns, index=np.flatnonzero(self.is_complete))
        return table.reindex(range(len(self.is_complete))).set_axis(self.index)


def read_prediction_data(design: Design, data: Any) -> PredictionData:
    """Encode the rows of `data`, or if it is None take the rows that the fit used."""
    if data is None:
        if not design.sample.has_all_rows:
            raise InputError(
                "A fit this large keeps only a subsample of its rows.",
                "Give the rows to predict for.",
                argument="data",
            )
        n, values = design.sample.n_stored, get_completed_values(design)
        return PredictionData(pd.RangeIndex(n), np.ones(n, bool), values, np.arange(n))
    frame, spec, options = convert_from_polars(data), design.spec, design.options
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"{format_arg('data')} must be a pandas or polars data frame, not {format_type(data)}.",
            argument="data",
        )
    moderators = spec.get_variables_by_role("moderator")
    others = [*spec.get_variables_by_role("covariate"), spec.treatment, *spec.endogenous]
    values = np.full((len(frame), len(spec.variables)), np.nan)
    for variable in moderators:
        values[:, spec.variable_index[variable.name]] = _encode_column(frame, variable, options)
    for variable in others:
        with suppress(InputError):  # These are optional: they only identify the study's own rows.
            values[:, spec.variable_index[variable.name]] = _encode_column(frame, variable, options)
    is_complete = ~np.isnan(values[:, : len(moderators)]).any(axis=1)
    values = values[is_complete]
    columns = [spec.variable_index[variable.name] for variable in (*moderators, *others)]
    study_indices = _find_study_rows(design.sample.values[:, :, columns], values[:, columns])
    return PredictionData(frame.index, is_complete, values, study_indices)


def _encode_column(frame: pd.DataFrame, variable: Variable, options: Options) -> Array:
    """Return a variable's coded values (rows,), with NaN where they are missing."""
    name, count = variable.name, list(frame.columns).count(variable.name)
    if count != 1:
        raise InputError(
            f"The data have {count} columns named {name!r}."
            if count
            else f"The data lack the moderator {name!r}.{suggest_name(name, frame.columns)}",
            "Give one column for each moderator.",
            argument="data",
            column=name,
        )
    column = _read_column(frame, name, options)
    if isinstance(column, np.ndarray) and variable.levels is None:
        if name not in options.literal:
            low, high = variable.low, variable.high
            if codes := [code for code in find_missing_codes(column) if not low <= code <= high]:
                reject_missing_codes(name, codes)
        return column
    labels = pd.Categorical(column).remove_unused_categories()
    coded = [variable.encode_value(label, "data") for label in labels.categories]
    return np.array([*coded, np.nan])[labels.codes]


def _read_column(frame: pd.DataFrame, name: str, options: Options) -> Column:
    """Read one column with the fit's `na` codes, and as continuous if `families` said so."""
    single = replace(
        options,
        treatment=name,
        outcome=name,
        mediators=[],
        moderators=[],
        covariates=[],
        families={name: "amount"} if options.families.get(name) == "amount" else {},
        offset=None,
        event=None,
        weights=None,
        cluster=None,
        strata=None,
    )
    return convert_by_role(read_columns(frame, single, validate_labels=False), single)[name]


def _find_study_rows(study_values: Array, values: Array) -> Array:
    """Match `values` (rows, columns) to `study_values` (imputations, n, columns).

    Complete rows are matched to study rows without imputed values. The others are matched on the
    columns that they all have.
    """
    indices = np.full(len(values), OUT_OF_SAMPLE)
    is_complete = ~np.isnan(values).any(axis=1)
    if is_complete.any():
        observed = np.flatnonzero((study_values == study_values[0]).all(axis=(0, 2)))
        matches = _match_rows(study_values[0, observed], values[is_complete], allow_duplicates=True)
        indices[is_complete] = np.append(observed, OUT_OF_SAMPLE)[matches]
    incomplete = values[~is_complete]
    shared = ~np.isnan(incomplete).any(axis=0)
    if len(incomplete) and shared.any():
        indices[~is_complete] = _match_rows(
            study_values[0][:, shared], incomplete[:, shared], allow_duplicates=False
        )
    return indices


def _match_rows(reference: Array, queries: Array, allow_duplicates: bool) -> Array:
    """Return the index of the reference row that equals each query, or `OUT_OF_SAMPLE`.

    Duplicate reference rows are matched round-robin if `allow_duplicates`, and otherwise never.
    """
    reference_hashes, query_hashes = (
        pd.util.hash_pandas_object(pd.DataFrame(rows + 0.0), index=False)  # −0 hashes as 0.
        for rows in (reference, queries)
    )
    order = np.argsort(reference_hashes.to_numpy(), kind="stable")
    sorted_hashes = reference_hashes.to_numpy()[order]
    start, stop = (np.searchsorted(sorted_hashes, query_hashes, side) for side in ("left", "right"))
    offset = query_hashes.groupby(query_hashes).cumcount().to_numpy() % np.maximum(stop - start, 1)
    is_matched = stop > start if allow_duplicates else stop == start + 1
    return np.append(order, OUT_OF_SAMPLE)[np.where(is_matched, start + offset, OUT_OF_SAMPLE)]
