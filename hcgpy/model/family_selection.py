"""Choose the family of each mediator and of the outcome, and convert their columns to suit it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from hcgpy.arguments.options import Options
from hcgpy.data.columns import Column
from hcgpy.data.value_labels import to_plain_label
from hcgpy.errors import InputError, build_argument_error, format_values
from hcgpy.families.registry import FAMILIES, select_family
from hcgpy.families.response import ResponseColumn
from hcgpy.messages import format_hint
from hcgpy.model.variables import Variable, convert_to_binary_factor
from hcgpy.numerics.arrays import Array

# The accepted labels of an event indicator, with that of censoring first.
_EVENT_LABELS = (("0", "1"), ("false", "true"), ("no", "yes"), ("censored", "event"))


def convert_by_role(columns: Mapping[str, Column], options: Options) -> dict[str, Column]:
    """Convert columns to the numbers or levels that their roles and `families` require."""
    columns = dict(columns)
    for name, family in options.families.items():
        convert = _convert_to_levels if FAMILIES[family].has_levels else _convert_to_numbers
        columns[name] = convert(name, columns[name], family)
    if options.event is not None:
        columns[options.event] = _convert_to_indicator(options.event, columns[options.event])
    for name in [options.outcome] if options.event else options.get_auxiliary_columns().values():
        if isinstance(columns[name], pd.Categorical):
            expected = "follow-up times" if options.event else "the log of each row's exposure"
            raise InputError(f"{name!r} holds labels, but must hold {expected}.", column=name)
    return columns


def _convert_to_numbers(name: str, column: Column, family: str) -> Array:
    if isinstance(column, np.ndarray):
        return column
    if pd.api.types.is_numeric_dtype(column.categories):
        return np.asarray(column, float)
    if not FAMILIES[family].is_linear or not (column.ordered or len(column.categories) == 2):
        raise build_argument_error(
            "families",
            f"makes {name!r} {family!r}, "
            f"but it holds the labels {format_values(column.categories, 4)}.",
            "Give it numeric scores.",
            column=name,
        )
    return np.where(column.codes < 0, np.nan, column.codes + 1.0)


def _convert_to_levels(name: str, column: Column, family: str) -> pd.Categorical:
    column = pd.Categorical(column)
    labels = column.categories
    is_sorted_text = not pd.api.types.is_numeric_dtype(labels) and labels.is_monotonic_increasing
    if FAMILIES[family].is_ordered and len(labels) > 2 and is_sorted_text and not column.ordered:
        raise build_argument_error(
            "families",
            f"makes {name!r} ordinal, but nothing gives the order of {format_values(labels, 4)}.",
            f"Make it an ordered factor{format_hint('order')}, or number its levels.",
            column=name,
        )
    return column.as_ordered() if FAMILIES[family].is_ordered else column.as_unordered()


def _convert_to_indicator(name: str, column: Column) -> Array:
    """Return 1 for an event and 0 for censoring. As in R's `Surv`, the codes may be 1 and 2."""
    labels = pd.Categorical(column).remove_unused_categories()
    texts = [str(to_plain_label(label)).strip().casefold() for label in labels.categories]
    for pair in (*_EVENT_LABELS, ("1", "2")):
        if set(texts) <= set(pair):
            return np.array([*map(pair.index, texts), np.nan], float)[labels.codes]
    raise build_argument_error(
        "event",
        f"{name!r} holds {format_values(map(to_plain_label, labels.categories), 4)}.",
        "Code it 1 for the event and 0 for a censored time.",
        column=name,
    )


def assign_family(variable: Variable, columns: Mapping[str, Column], options: Options) -> Variable:
    """Return a mediator or the outcome with its family."""
    name, column = variable.name, columns[variable.name]
    values = variable.encode_column(column)
    codes = values[~np.isnan(values)].astype(int) if variable.levels else np.empty(0, int)
    auxiliary_names = options.get_auxiliary_columns() if variable.role == "outcome" else {}
    response_column = ResponseColumn(
        name=name,
        values=values,
        level_counts=dict(zip(variable.levels or (), np.bincount(codes).tolist(), strict=True)),
        is_binary=variable.is_binary,
        is_ordered=isinstance(column, pd.Categorical) and column.ordered,
        auxiliary={role: np.asarray(columns[other]) for role, other in auxiliary_names.items()},
        auxiliary_names=auxiliary_names,
        link=options.link,
        horizon=options.horizon,
    )
    family = select_family(response_column, options.families.get(name))
    if family.is_linear:
        return replace(variable, family=family)
    if variable.is_binary and family.has_levels:
        return replace(convert_to_binary_factor(variable), family=family)
    return replace(variable, family=family, is_binary=False)
