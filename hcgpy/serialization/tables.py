"""Data frames as records, with all that a fit reads of them: types, level order and labels."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd

from hcgpy.data.columns import normalize_dtype
from hcgpy.data.value_labels import COLUMN_LABELS, VALUE_LABELS, get_value_labels, to_plain_label
from hcgpy.numerics.arrays import Array
from hcgpy.serialization.records import register_record


@register_record
@dataclass(frozen=True, eq=False)
class SavedFactor:
    """A categorical column."""

    codes: Array
    levels: list[Any]
    is_ordered: bool


@register_record
@dataclass(frozen=True, eq=False)
class SavedTable:
    """A data frame. Of its `attrs`, only the labels of its own columns are kept."""

    names: list[str]
    columns: list[Array | list[Any] | SavedFactor]
    index: Array | list[Any] | SavedFactor
    column_labels: dict[str, str]
    value_labels: dict[str, list[tuple[Any, str]]]  # pairs, as JSON's keys cannot be numbers

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Convert a frame whose column names are unique."""
        labels, value_labels = frame.attrs.get(COLUMN_LABELS, {}), get_value_labels(frame)
        return cls(
            list(frame.columns),
            [_pack_column(column) for _, column in frame.items()],
            _pack_column(frame.index.to_flat_index().to_series()),
            {name: str(labels[name]) for name in frame if labels.get(name)},
            {name: list(value_labels[name].items()) for name in frame if name in value_labels},
        )

    def to_frame(self) -> pd.DataFrame:
        """Return the data frame."""
        columns = dict(zip(self.names, map(_unpack_column, self.columns), strict=True))
        frame = pd.DataFrame(columns, pd.Index(_unpack_column(self.index)))
        if self.column_labels or self.value_labels:
            value_labels = {name: dict(pairs) for name, pairs in self.value_labels.items()}
            frame.attrs = {COLUMN_LABELS: self.column_labels, VALUE_LABELS: value_labels}
        return frame


def _pack_column(column: pd.Series) -> Array | list[Any] | SavedFactor:
    column = normalize_dtype(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = list(map(to_plain_label, column.cat.categories))
        return SavedFactor(column.cat.codes.to_numpy(), levels, column.cat.ordered)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    return list(map(_to_plain_value, column.to_numpy(object, na_value=None)))


def _to_plain_value(value: Any) -> Any:
    if isinstance(
        value, Decimal
    ):  # An integer may be an identifier with too many digits for a float.
        return int(value) if value == value.to_integral() else float(value)
    return None if value is None else to_plain_label(value)


def _unpack_column(column: Array | list[Any] | SavedFactor) -> Any:
    if isinstance(column, SavedFactor):
        return pd.Categorical.from_codes(column.codes, column.levels, column.is_ordered)
    return column
