"""Convert the columns of a data frame to numeric arrays or factors, and validate them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from hcgpy import limits
from hcgpy.arguments.options import Options
from hcgpy.data.missing_codes import (
    MISSING_MARKERS,
    SOFTWARE_MARKERS,
    find_missing_codes,
    mask_missing_codes,
    reject_missing_codes,
    reject_missing_markers,
)
from hcgpy.data.number_text import is_numeric_text, parse_numbers
from hcgpy.errors import InputError, format_values, suggest_name, warn
from hcgpy.messages import format_arg, format_hint, format_row, format_setting
from hcgpy.numerics.arrays import Array

# Floats with NaN where missing, or a factor.
type Column = Array | pd.Categorical

_NUMBER_SYMBOL = re.compile(r"[<>$€£%()]")
_UNIT_SUFFIX = re.compile(r"[^\d\s]{1,12}\s*$")
_INVISIBLE_CHARACTER = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_CENSORED_TIME = re.compile(r"\s*[\d.]+\+\s*")
# Up to this many distinct values may be the levels of an experiment, such as doses of "10 mg".
_MAX_DESIGN_LEVELS = 12
# The labels validated at each end of the sorted levels, where any text among numbers falls.
_LABEL_SAMPLE_SIZE = 5 * limits.MAX_LEVELS
# The range in which some programs read the zero of a SAS transport file.
_SAS_ZERO_RANGE = (5.39e-79, 5.41e-79)
# Results of `pandas.api.types.infer_dtype`.
_NUMERIC_TYPES = {"integer", "floating", "mixed-integer-float", "decimal"}
_TEXT_TYPES = {"string", "mixed-integer", "mixed"}
_FACTOR_TYPES = {"boolean", "categorical", *_TEXT_TYPES}


def require_model_columns(available: Any, options: Options) -> None:
    """Raise unless each column of the model occurs exactly once in `available`."""
    require_columns(available, options.list_columns())


def require_columns(available: Any, names: Iterable[str]) -> None:
    """Raise unless each of `names` occurs exactly once in `available`."""
    counts = Counter(available)
    for name in names:
        if name not in counts:
            raise InputError(
                f"The data have no column {name!r}.{suggest_name(name, counts)}",
                f"Their columns are {format_values(counts, 12)}.",
                column=name,
            )
        if counts[name] > 1:
            raise InputError(
                f"The data have {counts[name]} columns named {name!r}.",
                "Rename or drop one.",
                column=name,
            )


def read_columns(
    frame: pd.DataFrame, options: Options, validate_labels: bool = True
) -> dict[str, Column]:
    """Convert the model's columns. With `validate_labels`, ambiguous text raises an error."""
    columns: dict[str, Column] = {}
    for name in options.list_columns():
        series = normalize_dtype(frame[name])
        value_type = _infer_value_type(name, series)
        is_grouping = name in (options.cluster, options.strata)
        is_text = value_type in _TEXT_TYPES and not is_grouping
        column = _to_factor(series) if is_grouping else _convert_column(name, series, value_type)
        if name in options.na:
            column = mask_missing_codes(column, options.na[name])
            column = _parse_if_numeric(column) if is_text else column
        if validate_labels and isinstance(column, pd.Categorical):
            column = _validate_text_factor(name, column, options) if is_text else column
            if name not in options.literal and not types.is_numeric_dtype(column.categories):
                markers = MISSING_MARKERS if is_text else SOFTWARE_MARKERS
                reject_missing_markers(name, column.remove_unused_categories().categories, markers)
        columns[name] = column
    if options.weights is not None:
        weights = columns[options.weights]
        if isinstance(weights, pd.Categorical) or (weights < 0).any():
            raise InputError(
                f"The weights {options.weights!r} must be non-negative numbers.",
                argument="weights",
                column=options.weights,
            )
    return columns


def select_columns_to_check(columns: dict[str, Column], options: Options) -> dict[str, Array]:
    """The columns to search for missing-value codes: the numeric ones that are not `literal`."""
    return {
        name: column
        for name, column in columns.items()
        if isinstance(column, np.ndarray) and name not in options.literal
    }


def check_missing_codes(columns: dict[str, Column], options: Options, index: pd.Index) -> None:
    """Raise if a numeric column has undeclared missing-value codes, naming the first such row."""
    for name, values in select_columns_to_check(columns, options).items():
        if codes := find_missing_codes(values):
            first, *others = np.flatnonzero(np.isin(values[: len(index)], codes)).tolist() or [0]
            suffix = f" and {len(others):,} more" if others else ""
            reject_missing_codes(
                name, codes, f", in {format_row(first, str(index[first]))}{suffix}"
            )


def get_required_columns(options: Options) -> list[str]:
    """The columns in which a missing value drops the row."""
    may_be_missing = {
        "ml": [*options.mediators, options.outcome],
        "impute": [name for name, _ in options.list_roles()],
    }.get(options.missing, [])
    return [name for name in options.list_columns() if name not in may_be_missing]


def find_usable_rows(columns: dict[str, Column], options: Options) -> tuple[Array, Counter[str]]:
    """A mask of the rows that the model can use, and the count of missing values by column."""
    is_missing = {name: np.asarray(pd.isna(column)) for name, column in columns.items()}
    counts = Counter({name: int(mask.sum()) for name, mask in is_missing.items() if mask.any()})
    keep = np.ones(len(columns[options.outcome]), bool)
    for name in get_required_columns(options):
        keep &= ~is_missing[name]
    if options.weights is not None:
        keep &= columns[options.weights] > 0
    return keep, counts


def warn_if_row_identifier(columns: dict[str, Column], options: Options) -> None:
    """Warn if a covariate or moderator is a permutation of consecutive numbers."""
    for name in options.moderators + options.covariates:
        values = columns[name]
        if not isinstance(values, np.ndarray) or len(values) <= _MAX_DESIGN_LEVELS:
            continue
        if np.ptp(values) == len(values) - 1 and (np.diff(np.sort(values)) == 1).all():
            warn(
                f"{name!r} numbers the rows, like an identifier, and is fitted as a continuous "
                "variable. Remove it unless that is intended."
            )


def normalize_text(text: str) -> str:
    """Collapse whitespace, remove invisible characters and apply Unicode normalization form C."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE_CHARACTER.sub("", text)).split())


def normalize_dtype(series: pd.Series) -> pd.Series:
    """Convert Arrow dictionaries, Arrow string views and `StataMissingValue`s to pandas types."""
    if isinstance(series.dtype, pd.ArrowDtype):
        import pyarrow as pa

        arrow_type = series.dtype.pyarrow_dtype
        if pa.types.is_dictionary(arrow_type):
            array = pa.table([pa.array(series)], ["values"])["values"].combine_chunks()
            codes = array.indices.cast(pa.int64()).fill_null(-1).to_numpy()
            levels = array.dictionary.to_pylist()  # `astype` would sort them.
            return pd.Series(pd.Categorical.from_codes(codes, levels, arrow_type.ordered))
        if pa.types.is_string_view(arrow_type):
            return pd.Series(pa.array(series).to_pylist())
    is_factor = series.dtype == "category"
    values = series.cat.categories if is_factor else series
    if values.dtype == object and types.infer_dtype(values).startswith("mixed"):
        from pandas.io.stata import StataMissingValue

        is_missing = np.array([isinstance(value, StataMissingValue) for value in values], bool)
        if is_factor:
            return series.cat.remove_categories(values[is_missing])
        return series.mask(is_missing)
    return series


def _infer_value_type(name: str, series: pd.Series) -> str:
    """The type of the values, as `infer_dtype` names it. Nested values raise an error."""
    arrow_type = str(series.dtype) if isinstance(series.dtype, pd.ArrowDtype) else ""
    value_type = types.infer_dtype(series, skipna=True)
    is_mixed = series.dtype == object and value_type in _TEXT_TYPES - {"string"}
    if arrow_type.startswith(("list", "large_list", "fixed_size_list", "struct")) or (
        is_mixed and not series.dropna().map(types.is_scalar).all()
    ):
        raise InputError(
            f"{name!r} holds several values in each cell, as a list does.",
            "Use a column with one scalar value in each row.",
            column=name,
        )
    is_supported = value_type in _NUMERIC_TYPES or value_type in _FACTOR_TYPES
    return "empty" if not is_supported and series.isna().all() else value_type


def _convert_column(name: str, series: pd.Series, value_type: str) -> Column:
    if value_type == "empty":
        return np.full(len(series), np.nan)
    if value_type in _FACTOR_TYPES:
        return _to_factor(series)
    if value_type not in _NUMERIC_TYPES:
        raise InputError(
            f"{name!r} holds {value_type} values, which are not supported.",
            f"Convert it to numbers (a date to days, say) or to a factor{format_hint('factor')}.",
            column=name,
        )
    values = series.to_numpy(float, na_value=np.nan)
    if (is_zero := (values > _SAS_ZERO_RANGE[0]) & (values < _SAS_ZERO_RANGE[1])).any():
        values = np.where(is_zero, 0.0, values)
    if np.isfinite(values).all():
        return values
    if np.isinf(values).any():
        raise InputError(
            f"{name!r} holds {np.isinf(values).sum()} infinite values.",
            f"Correct them, or set them to missing{format_hint('missing')}.",
            column=name,
        )
    # R's NA is a signalling NaN, on which NumPy's arithmetic would warn.
    return np.where(np.isnan(values), np.nan, values)


def _to_factor(series: pd.Series) -> pd.Categorical:
    """Convert to a factor in which blank labels are missing."""
    factor = pd.Categorical(series)
    if types.is_numeric_dtype(factor.categories):
        return factor
    blank = factor.categories[factor.categories.astype(str).str.strip() == ""]
    return factor.remove_categories(blank) if len(blank) else factor


def _parse_if_numeric(column: Column) -> Column:
    """Convert a text column to floats if every label is a number without a comma."""
    factor = pd.Categorical(column)
    labels = factor.categories.astype(str)
    numbers = parse_numbers(labels)
    if np.isnan(numbers).any() or labels.str.contains(",").any():
        return column
    return np.append(numbers, np.nan)[factor.codes]


def _validate_text_factor(name: str, factor: pd.Categorical, options: Options) -> pd.Categorical:
    """Validate a factor made from text, and return it with two numeric labels in numeric order."""
    levels, size = factor.categories, _LABEL_SAMPLE_SIZE
    labels = [str(level) for level in (*levels[:size], *levels[size:][-size:])]
    if name == options.outcome:
        _reject_censored_times(name, labels)
    _reject_numeric_text(name, labels)
    _reject_inconsistent_spelling(name, labels)
    if name not in options.literal:
        _check_singleton_levels(name, factor, is_treatment=name == options.treatment)
    if len(labels) == 2 and not np.isnan(numbers := parse_numbers(labels)).any():
        # As text, "10" sorts before "5", which would reverse the sign of the contrast.
        return factor.reorder_categories(levels[numbers.argsort()])
    return factor


def _reject_censored_times(name: str, labels: list[str]) -> None:
    censored = list(filter(_CENSORED_TIME.fullmatch, labels))
    if censored and len(labels) > _MAX_DESIGN_LEVELS:
        raise InputError(
            f"{name!r} seems to hold censored times, such as {format_values(censored, 3)}.",
            f"Pass the times as numbers, and the event indicator as {format_arg('event')}.",
            column=name,
        )


def _reject_numeric_text(name: str, labels: list[str]) -> None:
    """Raise if at least half of the labels are numbers, apart from symbols and units."""
    if len(labels) <= 2:
        return
    stripped = [_NUMBER_SYMBOL.sub("", label) for label in labels]
    is_text = ~is_numeric_text(stripped)
    text_count = is_text.sum()
    if text_count > _MAX_DESIGN_LEVELS:
        without_units = [_UNIT_SUFFIX.sub("", label) for label in compress(stripped, is_text)]
        if (quantity_count := is_numeric_text(without_units).sum()) > _MAX_DESIGN_LEVELS:
            text_count -= quantity_count
    if text_count <= len(labels) / 2:
        is_example = is_text if is_text.any() else np.isnan(parse_numbers(labels))
        examples = list(compress(labels, is_example)) or labels
        raise InputError(
            f"{name!r} seems to hold numbers stored as text, such as {format_values(examples, 3)}.",
            f"Convert it to numbers, and list any text that means missing in {format_arg('na')}. If "
            f"these are labels, make it a factor{format_hint('factor')}.",
            column=name,
        )


def _reject_inconsistent_spelling(name: str, labels: list[str]) -> None:
    """Raise if two labels differ only in case, whitespace, Unicode form or a final period."""
    first_by_key: dict[str, str] = {}
    for label in labels:
        key = unicodedata.normalize("NFKC", normalize_text(label)).casefold().rstrip(".")
        if (first := first_by_key.setdefault(key, label)) != label:
            quote = ascii if normalize_text(first) == normalize_text(label) else repr
            raise InputError(
                f"{name!r} holds both {quote(first)} and {quote(label)}.",
                f"Use one spelling, or make the column a factor{format_hint('factor')} if they are "
                "different levels.",
                column=name,
            )


def _check_singleton_levels(name: str, factor: pd.Categorical, is_treatment: bool) -> None:
    """Warn of levels with one observation, or raise if they are arms of a multi-arm treatment."""
    levels = factor.categories
    if len(levels) > min(limits.MAX_LEVELS, len(factor) / 2):
        return  # It is rejected later, as an identifier.
    counts = np.bincount(factor.codes + 1, minlength=len(levels) + 1)[1:]
    singletons = list(levels[counts == 1])
    if singletons and is_treatment and len(levels) > 2:
        raise InputError(
            f"{name!r} has the label {format_values(singletons, 3)} in one row only; a treatment arm "
            "requires at least 2.",
            f"Recode it, or pass {format_setting('na', {name: singletons})}.",
            column=name,
        )
    if singletons:
        warn(
            f"{name!r} has {format_values(singletons, 3)} in one row only, which is fitted as a level. "
            "Recode it if it is a data-entry error, or merge it with another level."
        )
