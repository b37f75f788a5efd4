"""Storage backends for a table of mediators. Each is read by blocks of columns, never copied whole."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from hcgpy import limits
from hcgpy.data.columns import require_columns
from hcgpy.errors import InputError
from hcgpy.messages import format_arg
from hcgpy.numerics.arrays import Array


class MediatorStore(ABC):
    """A table with a column for each mediator."""

    names: pd.Index
    n_rows: int
    row_labels: pd.Index | None = None

    @abstractmethod
    def read_columns(self, columns: Array) -> Array:
        """Return the columns (n_rows, columns) at ascending indices, with NaN where missing."""

    def get_numeric_mask(self) -> Array:
        """Return whether each column is numeric."""
        return np.ones(len(self.names), bool)


class ArrayStore(MediatorStore):
    """An array, which may be memory-mapped."""

    def __init__(self, values: Any) -> None:
        if values.ndim != 2 or values.dtype.kind not in "biuf":
            raise InputError(
                f"{format_arg('mediators')} must be a matrix of numbers, with a column for each mediator.",
                argument="mediators",
            )
        self.values = values
        self.n_rows, width = values.shape
        check_mediator_count(width)
        self.names = pd.Index([f"M{k}" for k in range(1, width + 1)], dtype=object)

    def read_columns(self, columns: Array) -> Array:
        values = self.values[:, compress_indices(columns)]
        if np.ma.isMaskedArray(values):
            return np.ma.filled(values.astype(float), np.nan)
        return np.asarray(values)


class FrameStore(MediatorStore):
    """A pandas data frame."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = pd.DataFrame(frame, copy=False)  # without `attrs`, which each slice would copy
        self.names = frame.columns.map(str).astype(object)
        self.n_rows = len(frame)
        self.row_labels = frame.index

    def read_columns(self, columns: Array) -> Array:
        return self.frame.iloc[:, compress_indices(columns)].to_numpy(float, na_value=np.nan)

    def get_numeric_mask(self) -> Array:
        return _is_numeric_dtype(self.frame.dtypes)


class DaskStore(MediatorStore):
    """A table whose columns are processed on Dask's workers."""

    @abstractmethod
    def read_lazily(self, columns: Array) -> Any:
        """Return the result of `read_columns` as a Dask array."""

    def read_columns(self, columns: Array) -> Array:
        return np.asarray(self.read_lazily(columns))


class DaskArrayStore(DaskStore, ArrayStore):
    """A Dask array."""

    def __init__(self, values: Any) -> None:
        super().__init__(
            values.copy().compute_chunk_sizes() if np.isnan(values.shape).any() else values
        )

    def read_lazily(self, columns: Array) -> Any:
        return self.values[:, compress_indices(columns)]


class DaskFrameStore(DaskStore):
    """A Dask data frame. Only the requested columns are computed."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.names = frame.columns.map(str).astype(object)
        self.lengths = tuple(frame[list(frame.columns[:1])].map_partitions(len).compute())
        self.n_rows = sum(self.lengths)

    def read_lazily(self, columns: Array) -> Any:
        part = self.frame[list(self.frame.columns[columns])]
        return part.astype(float).to_dask_array(self.lengths)

    def get_numeric_mask(self) -> Array:
        return _is_numeric_dtype(self.frame.dtypes)


class ParquetStore(MediatorStore):
    """Parquet files of the same rows, split by column. Each worker opens them itself.

    `id_column` labels the rows. By default that is the index, if pandas wrote one.
    """

    def __init__(
        self, paths: Sequence[str | os.PathLike[str]], id_column: str | None = None
    ) -> None:
        from pyarrow import types as arrow

        self.paths = [os.path.abspath(os.path.expanduser(path)) for path in paths]
        self._lock = threading.Lock()
        sizes = [file.metadata.num_rows for file in self._files]
        if len(set(sizes)) > 1:
            raise InputError(
                f"The files of {format_arg('mediators')} have from {min(sizes):,} to {max(sizes):,} rows.",
                "Each must hold some columns for all of the rows.",
                argument="mediators",
            )
        self.n_rows = sizes[0]
        predicates = (arrow.is_floating, arrow.is_integer, arrow.is_boolean, arrow.is_null)
        names, is_numeric, widths, indexes = [], [], [], []
        for file in self._files:
            schema = file.schema_arrow
            index = _get_index_columns(schema, id_column)
            fields = [field for field in schema if field.name not in index]
            names += [field.name for field in fields]
            is_numeric += [
                any(predicate(field.type) for predicate in predicates) for field in fields
            ]
            widths.append(len(fields))
            if len(index) == 1:
                indexes.append(pd.Index(file.read(index).column(0).to_pandas()))
        for other in indexes[1:]:
            check_row_labels(indexes[0], other)
        self.row_labels = indexes[0] if indexes else None
        self.names, self._is_numeric = pd.Index(names, dtype=object), np.array(is_numeric, bool)
        self._file_indices = np.repeat(np.arange(len(widths)), widths)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("_files", "_lock")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    @cached_property
    def _files(self) -> list[Any]:
        return [_open_parquet(path) for path in self.paths]

    def read_columns(self, columns: Array) -> Array:
        parts = []
        for index in np.unique(self._file_indices[columns]):
            names = list(self.names[columns[self._file_indices[columns] == index]])
            with self._lock:
                table = self._files[index].read(names, use_threads=False)
            parts += [np.asarray(table[name].to_numpy(), float) for name in names]
        return np.array(parts).T

    def get_numeric_mask(self) -> Array:
        return self._is_numeric


def _get_index_columns(schema: Any, id_column: str | None) -> list[str]:
    if id_column is not None:
        require_columns(schema.names, [id_column])
        return [id_column]
    written = (schema.pandas_metadata or {}).get("index_columns", [])
    return [column for column in written if isinstance(column, str)]


def _open_parquet(path: str) -> Any:
    import pyarrow.parquet

    if os.path.isdir(path):
        raise InputError(
            f"{path!r} is a directory.",
            "List its files if each holds some of the columns. "
            "If each holds some of the rows, read it with Dask.",
            argument="mediators",
        )
    try:
        # The metadata of a very wide file exceed the default limits.
        return pyarrow.parquet.ParquetFile(
            path,
            thrift_string_size_limit=2**31 - 1,
            thrift_container_size_limit=2 * limits.MAX_SCREENED_MEDIATORS,
        )
    except pyarrow.ArrowInvalid as error:
        raise InputError(
            f"{path!r} cannot be read as Parquet: {error}", argument="mediators"
        ) from None


def check_mediator_count(count: int) -> None:
    """Raise if `count` exceeds the limit on screened mediators."""
    limits.check_size(
        count, limits.MAX_SCREENED_MEDIATORS, "mediators", "Leave out those of low variance."
    )


def check_row_labels(first: pd.Index, second: pd.Index) -> None:
    """Raise if row labels contradict matching by position. A default index matches any other labels."""
    if first.equals(second):
        return
    default = pd.RangeIndex(len(first))
    reordered = first.to_flat_index().isin(second.to_flat_index()).all()
    if reordered or not (first.equals(default) or second.equals(default)):
        raise InputError(
            f"The rows of {format_arg('mediators')} are labelled "
            f"{'in another order than' if reordered else 'differently from'} those of the other table.",
            "Rows are matched by position, so give them the same labels in the same order.",
            argument="mediators",
        )


def _is_numeric_dtype(dtypes: pd.Series) -> Array:
    codes, unique = pd.factorize(dtypes)
    is_real = [types.is_numeric_dtype(d) and not types.is_complex_dtype(d) for d in unique]
    return np.array(is_real, bool)[codes]


def compress_indices(indices: Array) -> Array | slice:
    """Return ascending indices as a slice if they are consecutive, which avoids a copy."""
    if indices[-1] - indices[0] + 1 == len(indices):
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices
