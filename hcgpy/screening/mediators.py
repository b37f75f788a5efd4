"""The mediators of a screen: their columns in a store, and the parallel map over blocks of them."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.arguments.validation import read_column_names
from hcgpy.data.missing_codes import find_missing_codes, mask_missing_codes, reject_missing_codes
from hcgpy.errors import InputError, suggest_name
from hcgpy.graph.table import convert_from_polars
from hcgpy.messages import format_arg, format_type
from hcgpy.numerics.arrays import Array, split_range
from hcgpy.numerics.parallel import run_blocks
from hcgpy.screening.blocks import MediatorBlock, standardize_block
from hcgpy.screening.stores import (
    ArrayStore,
    DaskArrayStore,
    DaskFrameStore,
    DaskStore,
    FrameStore,
    MediatorStore,
    ParquetStore,
    check_mediator_count,
    check_row_labels,
    compress_indices,
)

_VALUES_PER_BLOCK = 2**18  # so that a block stays in the CPU cache
_MIN_BLOCK_WIDTH = 16  # with fewer mediators, the overhead of a block dominates
_VALUES_PER_DASK_TASK = 2**23  # 64 MB, so that scheduling costs little
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
# Missing-value codes are sought in a sample of the mediators. A rarer one may be a true outlier.
_CODE_SAMPLE_SIZE, _MAX_CODE_FRACTION = 300, 0.01


@dataclass(frozen=True, eq=False)
class MediatorSet:
    """The `columns` of a store that are screened, in its order, and the `rows` that are used."""

    store: MediatorStore
    columns: Array
    rows: Array
    na: Mapping[str, list[Any]]  # missing-value codes, by column

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def names(self) -> Array:
        """(mediators,)"""
        return self.store.names.to_numpy()[self.columns]

    def read_values(self, indices: Array | slice) -> Array:
        """Return a copy (n, mediators) of the mediators at ascending `indices`, in their own units."""
        columns = self.columns[indices]
        if not len(columns):
            return np.empty((len(self.rows), 0))
        values = self.store.read_columns(columns)[compress_indices(self.rows)]
        return _copy_with_missing_values(values, self.names[indices], self.na)

    def check_missing_codes(self, literal: Sequence[str]) -> None:
        """Raise if an undeclared missing-value code occurs in many mediators that are not `literal`."""
        sample = np.flatnonzero(~pd.Index(self.names).isin(literal))[:_CODE_SAMPLE_SIZE]
        codes = list(map(find_missing_codes, self.read_values(sample).T))
        for code, count in Counter(chain(*codes)).most_common(1):
            if count > _MAX_CODE_FRACTION * len(sample):
                first = next(k for k, found in zip(sample, codes, strict=True) if code in found)
                suffix = f", as do {count - 1:,} more mediators" if count > 1 else ""
                reject_missing_codes(self.names[first], [code], suffix)

    def read_block(self, indices: Array | slice) -> MediatorBlock:
        """Return the mediators at ascending `indices`, standardized."""
        return standardize_block(self.read_values(indices), self.names[indices])

    def map_blocks[Result](
        self,
        task: Callable[[MediatorBlock], Result],
        memory_factor: int,
        n_jobs: int | None,
        label: str,
    ) -> list[Result]:
        """Return the task's result for each block. A larger `memory_factor` makes blocks narrower."""
        width = max(_VALUES_PER_BLOCK // (len(self.rows) * memory_factor), _MIN_BLOCK_WIDTH)
        if isinstance(self.store, DaskStore):
            return self._map_on_dask(self.store, task, width)
        # Sending a matrix to other processes would take longer than testing it.
        distribute = isinstance(self.store, ParquetStore)
        blocks = run_blocks(
            partial(_run_on_block, self, task),
            split_range(len(self), width),
            n_jobs,
            label,
            distribute,
        )
        return [result for _, result in blocks]

    def _map_on_dask[Result](
        self, store: DaskStore, task: Callable[[MediatorBlock], Result], width: int
    ) -> list[Result]:
        """Run the task on Dask's workers, so that only its results are transferred."""
        import dask

        delayed = []
        for span in split_range(len(self), _VALUES_PER_DASK_TASK // store.n_rows):
            na = {name: self.na[name] for name in self.names[span] if name in self.na}
            run = partial(_run_on_values, task, self.rows, self.names[span], na, width)
            delayed.append(dask.delayed(run)(store.read_lazily(self.columns[span])))
        return [result for results in dask.compute(*delayed) for result in results]


def _run_on_block[Result](
    mediators: MediatorSet, task: Callable[[MediatorBlock], Result], span: slice
) -> Result:
    return task(mediators.read_block(span))


def _run_on_values[Result](
    task: Callable[[MediatorBlock], Result],
    rows: Array,
    names: Array,
    na: Mapping[str, list[Any]],
    width: int,
    values: Array,
) -> list[Result]:
    values = _copy_with_missing_values(values[rows], names, na)
    return [
        task(standardize_block(values[:, part], names[part]))
        for part in split_range(len(names), width)
    ]


def _copy_with_missing_values(values: Array, names: Array, na: Mapping[str, list[Any]]) -> Array:
    """Copy columns as doubles, with a quiet NaN for each missing-value code and R's signaling NA."""
    columns = np.array(values.T, float, order="C")
    np.copyto(columns, np.nan, where=np.isnan(columns))
    for k, name in enumerate(names if na else ()):
        if name in na:
            columns[k] = mask_missing_codes(columns[k], na[name])
    return columns.T


def open_mediators(
    mediators: Any, data: pd.DataFrame, reserved: Sequence[str]
) -> tuple[MediatorStore, Array]:
    """Return the store and the indices of the columns to screen. `reserved` columns have another role."""
    store = _open_store(convert_from_polars(mediators), data)
    if store is None:
        store = FrameStore(data)
        columns = _find_columns(store.names, read_column_names("mediators", mediators), reserved)
    else:
        _check_rows(store, data)
        columns = np.flatnonzero(~store.names.isin(reserved))
    check_mediator_count(len(columns))
    if not len(columns):
        raise InputError(
            f"{format_arg('mediators')} is empty.", "Name at least one.", argument="mediators"
        )
    names = store.names[columns]
    if not names.is_unique:
        name = names[names.duplicated()][0]
        raise InputError(
            f"Several mediators are named {name!r}.", "Rename or drop all but one.", column=name
        )
    if not (is_numeric := store.get_numeric_mask()[columns]).all():
        name = names[is_numeric.argmin()]
        raise InputError(
            f"The mediator {name!r} is not numeric, and only numeric columns can be screened.",
            "Convert it, or leave it out.",
            column=name,
        )
    return store, columns


def _open_store(mediators: Any, data: pd.DataFrame) -> MediatorStore | None:
    """Return the store of a separate table, or None if `mediators` names columns of `data`."""
    if isinstance(mediators, MediatorStore):
        return mediators
    if isinstance(mediators, pd.DataFrame):
        return FrameStore(mediators)
    if hasattr(mediators, "map_partitions") and hasattr(mediators, "columns"):
        return DaskFrameStore(mediators)
    if hasattr(mediators, "toarray"):
        raise InputError(
            f"{format_arg('mediators')} cannot be a sparse matrix ({format_type(mediators)}).",
            "Make it dense, or write it to Parquet.",
            argument="mediators",
        )
    if getattr(mediators, "ndim", 1) > 1:
        return DaskArrayStore(mediators) if hasattr(mediators, "dask") else ArrayStore(mediators)
    paths = list(mediators) if isinstance(mediators, list | tuple) else [mediators]
    if paths and all(_is_path(path, data) for path in paths):
        return ParquetStore(paths)
    return None


def _is_path(value: Any, data: pd.DataFrame) -> bool:
    if isinstance(value, str):
        return value.lower().endswith(PARQUET_SUFFIXES) and value not in data.columns
    return isinstance(value, os.PathLike)


def _find_columns(available: pd.Index, names: list[str], reserved: Sequence[str]) -> Array:
    requested = pd.Index(names, dtype=object)
    if (is_absent := ~requested.isin(available)).any():
        name = names[is_absent.argmax()]
        raise InputError(
            f"The data have no column {name!r}.{suggest_name(name, available[:10_000])}",
            column=name,
        )
    if (is_repeated := requested.duplicated() | requested.isin(reserved)).any():
        name = names[is_repeated.argmax()]
        raise InputError(
            f"{name!r} is listed as a mediator and also a second time.",
            "Give each column one role, once.",
            column=name,
        )
    return np.flatnonzero(available.isin(requested))


def _check_rows(store: MediatorStore, data: pd.DataFrame) -> None:
    if store.n_rows != len(data):
        is_transposed = len(store.names) == len(data)
        raise InputError(
            f"{format_arg('mediators')} has {store.n_rows:,} rows, "
            f"and {format_arg('data')} has {len(data):,}.",
            "Transpose it, so that each mediator is a column."
            if is_transposed
            else "Give both the same rows, in the same order.",
            argument="mediators",
        )
    if store.row_labels is not None:
        check_row_labels(data.index, store.row_labels)
