"""Read the formats that store column types: SPSS, Stata, SAS, R and Parquet."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.data.files.reader import ColumnOptions, Dialect, TableReader
from hcgpy.data.value_labels import COLUMN_LABELS, VALUE_LABELS
from hcgpy.errors import InputError
from hcgpy.graph.table import sort_factor_levels

READSTAT_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_INTEGER64_NA = -(2**63)  # of R's bit64 package


def _add_metadata(frame: pd.DataFrame, labels: Any = (), value_labels: Any = ()) -> pd.DataFrame:
    """Number the rows from 1, and store the variable labels and value labels in `attrs`."""
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    frame.attrs = {COLUMN_LABELS: dict(labels), VALUE_LABELS: dict(value_labels)}
    return frame


def open_readstat(path: Path, selectors: Sequence[str], dialect: Dialect) -> TableReader:
    """Open an SPSS, Stata or SAS file. pyreadstat reads its declared missing values as NaN."""
    import pyreadstat

    read_file = getattr(pyreadstat, READSTAT_READERS[path.suffix.lower()])

    def read_frame(columns: list[str], options: ColumnOptions) -> pd.DataFrame:
        frame, metadata = read_file(str(path), usecols=columns, encoding=dialect.encoding)
        return _add_metadata(frame, metadata.column_names_to_labels, metadata.variable_value_labels)

    metadata = read_file(str(path), metadataonly=True, encoding=dialect.encoding)[1]
    return TableReader(metadata.column_names, read_frame)


def open_parquet(path: Path, selectors: Sequence[str], dialect: Dialect) -> TableReader:
    """Open a Parquet file. Only its pandas metadata identify a factor with numeric levels."""
    from pyarrow import parquet

    file = parquet.ParquetFile(path)
    schema, is_from_polars = file.schema_arrow, file.metadata.created_by.startswith("Polars")

    def is_polars_categorical(name: str) -> bool:
        """Such a column's levels are in order of appearance, which is arbitrary."""
        metadata = str(schema.field(name).metadata).upper()
        return "ENUM" not in metadata and (is_from_polars or "_PL_CATEGORICAL" in metadata)

    def read_frame(columns: list[str], options: ColumnOptions) -> pd.DataFrame:
        frame = file.read(columns).to_pandas(ignore_metadata=True)
        for field in (schema.pandas_metadata or {}).get("columns", ()):
            if field["pandas_type"] == "categorical" and (name := field["field_name"]) in frame:
                frame[name] = pd.Categorical(frame[name], ordered=field["metadata"]["ordered"])
        unsorted = list(filter(is_polars_categorical, frame.select_dtypes("category")))
        return _add_metadata(sort_factor_levels(frame, unsorted))

    return TableReader(schema.names, read_frame)


def open_rds(path: Path, selectors: Sequence[str], dialect: Dialect) -> TableReader:
    """Open an R data frame. Only the requested columns are converted, each with its labels."""
    from rdata import conversion, parser

    parsed = parser.parse_file(path, extension=".rds")
    converter = conversion.SimpleConverter(
        default_encoding=dialect.encoding or parsed.extra.encoding
    )
    frame_attributes = conversion.convert_attrs(parsed.object, converter.convert)
    if "data.frame" not in frame_attributes.get("class", ()):
        raise InputError(f"{str(path)!r} holds an R object that is not a data frame.")
    names = list(map(str, frame_attributes["names"]))

    def read_frame(columns: list[str], options: ColumnOptions) -> pd.DataFrame:
        vectors = dict(zip(names, parsed.object.value, strict=True))
        series, labels, value_labels = {}, {}, {}
        for name in columns:
            with warnings.catch_warnings(action="ignore"):  # rdata warns of each unknown R class.
                attributes = conversion.convert_attrs(vectors[name], converter.convert)
                series[name] = _convert_r_vector(name, converter.convert(vectors[name]), attributes)
            labels[name] = next(iter(attributes.get("label", ())), None)
            if hasattr(codes := attributes.get("labels", ()), "coords"):
                value_labels[name] = dict(
                    zip(codes.values.tolist(), codes.dim_0.values.tolist(), strict=True)
                )
        return _add_metadata(pd.DataFrame(series), labels, value_labels)

    return TableReader(names, read_frame)


def _convert_r_vector(name: str, values: Any, attributes: Any) -> pd.Series:
    classes = set(attributes.get("class", ()))
    if isinstance(values, pd.Categorical):
        return pd.Series(values)
    if isinstance(values, list | dict | pd.DataFrame) or np.size(values) != len(values):
        raise InputError(
            f"{name!r} holds several values in each row, as a matrix, a list or a Surv does.",
            "Save each as a separate column.",
            column=name,
        )
    values = np.ma.ravel(values)
    column = pd.Series(values.data.view(np.int64) if "integer64" in classes else values.data)
    na_values = [_INTEGER64_NA, *attributes.get("na_values", ())]
    is_missing = np.ma.getmaskarray(values) | column.isin(na_values)
    if "na_range" in attributes:
        is_missing |= column.between(*attributes["na_range"])
    if classes & {"Date", "POSIXct"}:
        column = pd.to_datetime(column.mask(is_missing), unit="D" if "Date" in classes else "s")
    column = column.convert_dtypes(convert_floating=False, convert_integer=column.dtype.kind == "i")
    return column.mask(is_missing)
