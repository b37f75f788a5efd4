"""Missing-value codes: mask those that `na` declares, and detect undeclared ones such as -99."""

import re
from collections.abc import Collection, Iterable, Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.data.number_text import parse_numbers
from hcgpy.errors import InputError, format_values
from hcgpy.messages import format_setting
from hcgpy.numerics.arrays import Array

# Text that spreadsheets, Stata and SAS write for a missing value, in lower case. Unlike the other
# `MISSING_MARKERS`, none is a plausible level of a factor.
SOFTWARE_MARKERS = frozenset(
    {"#n/a", "#null!", "#value!", "#div/0!", "#ref!", "#name?", "#num!", "._"}
    | {f".{letter}" for letter in ascii_lowercase}
)
MISSING_MARKERS = SOFTWARE_MARKERS | {"na", "n/a", "<na>", "nan", "null", "."}

# 7, 8 and 9; -1 to -9; 96 to 99 with leading nines or trailing decimals; 66, 77, 888 and similar.
_SURVEY_CODE = re.compile(
    r"[789]|-[1-9]|-?(9+[6-9]|9{2,}\.9*[7-9]|9\.9{2,}|6{2,}|7{2,}|8{2,}|9{3,}[0-5])"
)
_INTEGER_BOUNDS = {-(2**63), -(2**31), 1 - 2**31, 2**31 - 1, -32768, 32767}
_STATA_MISSING_VALUES = {32741, 2147483621, 2**127}  # as other programs read them
_SENTINELS = _INTEGER_BOUNDS | _STATA_MISSING_VALUES
# A code of one digit may well be a real value, so it needs more evidence than a longer one.
MAX_SINGLE_DIGIT_CODE = 9

# The number of distinct values examined at each end of a column.
_TAIL_SIZE = 16
# In fewer rows, a real value is too often far from the others.
_MIN_ROW_COUNT = 20
# An integer scale ends abruptly, unlike a count, if the frequency of its last value times the number
# of unused integers after it reaches this.
_MIN_SCALE_END_EVIDENCE = 20
# The ratio of an outlier's distance to the spacing of the nearest regular values. Doses that double
# and long tails stay below it.
_MIN_SPACING_RATIO = 4
# The same for the magnitude of a column's only other value, which makes it binary if the code is real.
_MIN_BINARY_RATIO = 20


def normalize_label(value: Any) -> str:
    """A comparison key for a number or label that ignores case, padding and a trailing ".0"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value).strip().casefold()


def mask_missing_codes(column: Any, codes: Sequence[Any]) -> Any:
    """A copy of a numeric or categorical column in which each of `codes` is missing."""
    numbers = parse_numbers([str(code).replace(",", ".") for code in codes])
    if isinstance(column, np.ndarray):
        # A code such as 99.9 may have been stored in single precision.
        return np.where(np.isin(column, [*numbers, *numbers.astype(np.float32)]), np.nan, column)
    keys = column.categories.map(normalize_label)
    matches_text = keys.isin(list(map(normalize_label, codes)))
    is_zero_padded = keys.astype(str).str.match(r"0\d")  # 007 is not 7
    matches_number = np.isin(parse_numbers(keys), numbers) & ~is_zero_padded
    return column.remove_categories(column.categories[matches_text | matches_number])


def reject_missing_markers(name: str, labels: Iterable[Any], markers: Collection[str]) -> None:
    """Raise if any of the `labels` of the column `name` is one of `markers`."""
    if matches := [label for label in labels if normalize_label(label) in markers]:
        raise make_ambiguity_error(name, matches, "which may be a label or a missing value")


def make_ambiguity_error(name: str, values: list[Any], reason: str) -> InputError:
    """The error for `values` that the user must declare as either missing or valid."""
    # Larger values are clearer in exponent notation.
    values = [int(v) if isinstance(v, float) and v.is_integer() and v < 1e19 else v for v in values]
    return InputError(
        f"{name!r} holds {format_values(values)}, {reason}.",
        f"If it means missing, pass {format_setting('na', {name: values})}. If it is valid, pass "
        f"{format_setting('literal', [name])}.",
        argument="na",
        column=name,
    )


def is_conventional_code(value: float) -> bool:
    """Whether surveys or software commonly use `value` for a missing value."""
    text = f"{value:.15g}" if float(value).is_integer() else f"{value:.7g}"
    return value in _SENTINELS or bool(_SURVEY_CODE.fullmatch(text))


def count_tail_values(values: Array) -> pd.Series:
    """The frequencies of the lowest and highest distinct `values`, indexed by ascending value."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return _select_tails(pd.Series(counts, distinct))


def merge_tail_counts(partitions: Iterable[pd.Series]) -> pd.Series:
    """The tail frequencies of a column, from those of its partitions."""
    return _select_tails(pd.concat(partitions).groupby(level=0).sum())


def _select_tails(counts: pd.Series) -> pd.Series:
    if len(counts) <= 2 * _TAIL_SIZE:
        return counts
    return counts.iloc[np.r_[:_TAIL_SIZE, -_TAIL_SIZE:0]]


def find_missing_codes(values: Array) -> list[float]:
    """See `find_codes_in_tails`. The minimum and maximum rule most columns out without a sort."""
    extremes = (np.fmin.reduce(values), np.fmax.reduce(values)) if len(values) else ()
    return (
        find_codes_in_tails(count_tail_values(values))
        if any(map(is_conventional_code, extremes))
        else []
    )


def find_codes_in_tails(tails: pd.Series) -> list[float]:
    """The conventional missing-value codes that are outliers, given a column's tail frequencies."""
    values, counts = tails.index.to_numpy(float), tails.to_numpy()
    if counts.sum() < _MIN_ROW_COUNT:
        return []
    # Extend the range of regular values outwards until the next value at each end is an outlier.
    non_codes = np.flatnonzero([not is_conventional_code(value) for value in values])
    start, last = non_codes[[0, -1]] if len(non_codes) else [counts.argmax()] * 2
    stop = last + 1
    while True:
        regular = values[start:stop]
        if stop < len(values) and not _is_outlier(values[stop], regular, counts[stop - 1]):
            stop += 1
        elif start > 0 and not _is_outlier(values[start - 1], regular, counts[start]):
            start -= 1
        else:
            return [*values[:start].tolist(), *values[stop:].tolist()]


def _is_outlier(code: float, regular: Array, nearest_count: int) -> bool:
    """Whether `code` is far from the sorted `regular` values; the nearest has `nearest_count` rows."""
    distance = max(code - regular[-1], regular[0] - code)
    is_long_code = abs(code) > MAX_SINGLE_DIGIT_CODE
    if len(regular) == 1:
        return bool(is_long_code and distance > _MIN_BINARY_RATIO * max(abs(regular[0]), 1))
    spacings = np.diff(regular)
    is_integer_scale = regular[0] <= 1 and (spacings == 1).all()
    if is_integer_scale and nearest_count * (distance - 1) >= _MIN_SCALE_END_EVIDENCE:
        return True
    if code < 0 <= regular[0]:
        return bool(is_long_code or distance > _MIN_SPACING_RATIO * spacings[:5].max())
    if not is_long_code and (regular == regular.round()).all():
        # Counts have sparse tails and doses double, so only a binary column is evidence.
        return bool(len(regular) == 2 and distance > _MIN_SPACING_RATIO * spacings[0])
    tail_spacings = spacings[-3:] if code > regular[-1] else spacings[:3]
    return bool(distance > max(regular[-1] - regular[0], _MIN_SPACING_RATIO * tail_spacings.max()))


def reject_missing_codes(name: str, codes: list[float], suffix: str = "") -> None:
    """Raise if any `codes` were detected in the column `name`. `suffix` says where they occur."""
    if codes:
        finding = (
            "looks like a code for a missing value"
            if len(codes) == 1
            else "look like codes for missing values"
        )
        raise make_ambiguity_error(
            name, codes, f"which {finding}, far from the other values{suffix}"
        )
