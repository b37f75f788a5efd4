"""The variable labels and value labels of SPSS, Stata and SAS files, and of R's haven.

They are stored in a data frame's `attrs`, so that the command line and R share one interpretation.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.arguments.options import Options
from hcgpy.data.columns import Column
from hcgpy.data.missing_codes import (
    MAX_SINGLE_DIGIT_CODE,
    is_conventional_code,
    make_ambiguity_error,
    normalize_label,
)
from hcgpy.errors import InputError, format_values
from hcgpy.messages import format_setting
from hcgpy.numerics.arrays import Array

COLUMN_LABELS = "column_names_to_labels"  # the key that `pandas.read_spss` also sets
VALUE_LABELS = "hcgpy_value_labels"

# If at most one value in this many has no label, the column is more likely a factor with an
# omission than a scale with labelled endpoints.
_VALUES_PER_UNLABELED_VALUE = 3

# Column name -> code -> label.
type ValueLabels = Mapping[str, Mapping[Any, str]]


def add_column_labels(options: Options, frame: Any) -> Options:
    """Add the frame's variable label for each model column that has none in `options.labels`."""
    stored = frame.attrs.get(COLUMN_LABELS, {}) if isinstance(frame, pd.DataFrame) else {}
    labels = {name: options.labels.get(name) or stored.get(name) for name in options.list_columns()}
    return replace(options, labels={name: str(label) for name, label in labels.items() if label})


def get_value_labels(frame: pd.DataFrame) -> ValueLabels:
    """The frame's value labels. A label that several codes share is suffixed with each code."""
    value_labels = {}
    for name, labels in frame.attrs.get(VALUE_LABELS, {}).items():
        counts = Counter(labels.values())
        value_labels[name] = {
            to_plain_label(code): label
            if counts[label] == 1
            else f"{label} ({to_plain_label(code)})"
            for code, label in labels.items()
            if label.strip() and not pd.isna(code)
        }
    return value_labels


def add_labeled_na_codes(options: Options, value_labels: ValueLabels) -> Options:
    """Add to `options.na` the code of each value label that it lists."""
    na = {}
    for name, codes in options.na.items():
        keys, labels = set(map(normalize_label, codes)), value_labels.get(name, {})
        na[name] = codes + [
            code for code, label in labels.items() if normalize_label(label) in keys
        ]
    return replace(options, na=na)


def apply_value_labels(
    columns: Mapping[str, Column], value_labels: ValueLabels, options: Options
) -> dict[str, Column]:
    """Convert labelled categorical columns to factors of their labels, ordered by code."""
    columns = dict(columns)
    for name, role in options.list_roles():
        labels, column = value_labels.get(name), columns[name]
        is_numeric = role == "offset" or (role == "outcome" and (options.event or options.offset))
        if not labels or is_numeric:
            continue
        if isinstance(column, pd.Categorical) or _is_categorical(name, column, labels, options):
            factor = pd.Categorical(column)
            levels = [
                labels.get(code, str(code)) for code in map(to_plain_label, factor.categories)
            ]
            if len(set(levels)) == len(levels):
                factor = factor.rename_categories(levels)
            is_ordinal = options.families.get(name) == "ordinal"
            columns[name] = factor.as_ordered() if is_ordinal else factor
    return columns


def _is_categorical(name: str, values: Array, labels: Mapping[Any, str], options: Options) -> bool:
    """Whether every value has a label. A scale labels only its endpoints or its missing codes."""
    distinct = pd.unique(values[~np.isnan(values)]).tolist()
    unlabeled = sorted(to_plain_label(value) for value in distinct if value not in labels)
    codes = sorted(
        value
        for value in distinct
        if value in labels and abs(value) > MAX_SINGLE_DIGIT_CODE and is_conventional_code(value)
    )
    if unlabeled and codes and name not in options.literal:
        raise make_ambiguity_error(name, codes, f"labelled {format_values(map(labels.get, codes))}")
    if name == options.event:  # Unless it is coded 0 and 1, only the labels identify the event.
        return not set(distinct) <= {0, 1}
    if name in options.families or name in options.splines:
        return options.families.get(name) in ("ordinal", "nominal")
    is_mostly_labeled = _VALUES_PER_UNLABELED_VALUE * len(unlabeled) <= len(distinct)
    if unlabeled and is_mostly_labeled and name not in options.literal:
        raise InputError(
            f"{name!r} has a label for most of its values, but none for {format_values(unlabeled)}.",
            f"Label them, or pass {format_setting('na', {name: unlabeled})} if they mean missing, or "
            f"{format_setting('families', {name: 'amount'})} if it is continuous.",
            column=name,
        )
    return not unlabeled


def to_plain_label(label: Any) -> Any:
    """A label as text, a truth value or a number, which any file can hold."""
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, float) and label.is_integer() and abs(label) < 2**31:
        return int(label)
    return label if isinstance(label, str | int | float) else str(label)
