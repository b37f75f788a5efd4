"""Infer the types of text cells from a delimited file or a sheet: numeric, Boolean or categorical."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hcgpy.data.columns import normalize_text
from hcgpy.data.files.reader import ColumnOptions
from hcgpy.data.missing_codes import MISSING_MARKERS, normalize_label, reject_missing_markers
from hcgpy.data.number_text import OTHER_DECIMAL_MARK, is_numeric_text, parse_numbers
from hcgpy.errors import InputError
from hcgpy.numerics.arrays import Array

_TOTALS_LABEL = re.compile(r"\s*((grand )?totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)
# Survey exports put up to this many rows of question text or units below the header.
_MAX_SUBHEADER_ROWS = 3


def infer_decimal_mark(cells: Collection[str]) -> str | None:
    """The decimal mark with which more cells parse, or None for a tie. "1,234" parses with both."""
    failures = {mark: np.isnan(parse_numbers(cells, mark)).sum() for mark in ".,"}
    return None if failures["."] == failures[","] else min(failures, key=failures.__getitem__)


def convert_cells(
    table: pa.Table,
    first_row_number: int,
    options: ColumnOptions,
    decimal_mark: str | None,
    is_mark_explicit: bool,
) -> pd.DataFrame:
    """Convert `table` to a typed data frame, indexed by the file's row numbers.

    Its first column is the file's first, which only serves to detect empty rows and a row of totals.
    """
    row_numbers = pd.RangeIndex(first_row_number, first_row_number + len(table))
    if (is_empty := _find_empty_rows(table)).any():
        table, row_numbers = table.filter(~is_empty), row_numbers[~is_empty]
    first_column, *other_columns = table.columns
    last_label = str(first_column[-1]) if len(first_column) else ""
    if _TOTALS_LABEL.fullmatch(last_label) and first_column.to_pylist().count(last_label) == 1:
        raise InputError(
            f"The last row starts with {last_label!r}, like a row of totals.", "Remove it."
        )
    columns = dict(zip(table.column_names[1:], other_columns, strict=True))
    for name, column in columns.items():
        if column.type == pa.string() or pa.types.is_temporal(column.type):
            text = _TextColumn(name, column.cast(pa.string()).fill_null(""), row_numbers)
            columns[name] = text.convert_values(options, decimal_mark, is_mark_explicit)
    return pa.table(columns).to_pandas(split_blocks=True).set_axis(row_numbers)


def _find_empty_rows(table: pa.Table) -> Array:
    is_empty = np.ones(len(table), bool)
    for column in sorted(table.columns, key=lambda c: c.type == pa.string()):  # Text is slower.
        is_text = column.type == pa.string()
        is_blank = pc.equal(pc.utf8_trim_whitespace(column), "") if is_text else column.is_null()
        is_empty &= is_blank.to_numpy()
        if not is_empty.any():
            break
    return is_empty


class _TextColumn:
    """A dictionary-encoded column of text, so that each distinct cell is parsed once."""

    def __init__(self, name: str, text: pa.ChunkedArray, row_numbers: pd.Index) -> None:
        encoded = text.dictionary_encode().combine_chunks()
        self.name, self.row_numbers, self.codes = name, row_numbers, encoded.indices.to_numpy()
        cells = encoded.dictionary.to_pandas().astype("string")
        needs_normalizing = cells.str.contains(r"[^ -~]|^ | $|  ")
        self.cells = cells.mask(needs_normalizing, cells[needs_normalizing].map(normalize_text))

    def convert_values(
        self, options: ColumnOptions, mark: str | None, is_explicit: bool
    ) -> pa.Array:
        """The column as numbers, Booleans or labels, given the file's decimal `mark`."""
        name, lowercase = self.name, self.cells.str.casefold()
        labels = self.cells.mask(
            lowercase.isin(["", *map(normalize_label, options.na.get(name, ()))])
        )
        keeps_markers = name in options.literal and options.is_categorical(name)
        values = labels if keeps_markers else labels.mask(lowercase.isin(MISSING_MARKERS))
        is_number = is_numeric_text(values)
        is_text = values.notna().to_numpy() & ~is_number
        if not is_text.any():
            # As floats, the labels 007 and 7 would merge, and so would two long identifiers.
            stays_text = name in options.groups or (
                name in options.factors and values.str.fullmatch(r"0\d.*|\d{16,}").any()
            )
            converted = values if stays_text else self._parse_numbers(values, mark, is_explicit)
        elif lowercase[values.notna()].isin(["true", "false"]).all():
            converted = values.str.lower() == "true"
        else:
            if is_number.any() and not options.is_categorical(name):
                self._reject_text_among_numbers(is_text, is_number)
            if name not in options.literal and name not in options.levels:
                reject_missing_markers(name, labels.dropna(), MISSING_MARKERS | {"none"})
            converted = labels
        return pa.array(converted, from_pandas=True).take(self.codes)

    def _parse_numbers(self, values: pd.Series, mark: str | None, is_explicit: bool) -> Array:
        is_present, mark = values.notna().to_numpy(), mark or infer_decimal_mark(values)
        numbers = parse_numbers(values, mark or ".")
        alternative = parse_numbers(values, OTHER_DECIMAL_MARK[mark or "."])
        self._reject_cells(
            is_present & np.isnan(numbers),
            f"which is not a number with the decimal mark {mark or '.'!r}",
            "Use one decimal mark, and pass it as --decimal.",
        )
        # Without --decimal, only this column's own cells can establish a thousands separator.
        if not is_explicit and not np.isnan(alternative[is_present]).any():
            self._reject_cells(
                abs(numbers) > abs(alternative) if mark else is_present & (numbers != alternative),
                "which has either a decimal mark or a thousands separator",
                "Pass the decimal mark, as --decimal . or --decimal ,",
            )
        return numbers

    def _reject_text_among_numbers(self, is_text: Array, is_number: Array) -> None:
        text_rows = np.flatnonzero(is_text[self.codes])
        if len(text_rows) < is_number[self.codes].sum():
            remedy = "Correct it, or use --na if it means missing, or --factors for a factor."
            if (skip := text_rows[-1] + 1) <= _MAX_SUBHEADER_ROWS:
                remedy += f" If rows of questions or units follow the header, pass --skip {skip}."
            self._reject_cells(is_text, "among numbers", remedy)

    def _reject_cells(self, is_invalid: Array, reason: str, remedy: str) -> None:
        """Raise for the first row whose cell is invalid. `is_invalid` is by distinct cell."""
        if is_invalid.any():
            first = is_invalid[self.codes].argmax()
            cell, row_number = self.cells[self.codes[first]], self.row_numbers[first]
            cause = f"{self.name!r} has {cell!r} in row {row_number}, {reason}."
            raise InputError(cause, remedy, column=self.name)
