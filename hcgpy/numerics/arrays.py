"""The array type, and operations on dataclasses whose arrays share a leading batch axis."""

from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def map_arrays[Batch: Any](function: Callable[..., Any], first: Batch, *others: Batch) -> Batch:
    """Apply `function` recursively to each array field of `first` and the same field of `others`."""
    fields = dict(vars(first))
    for name, value in vars(first).items():
        other_values = [getattr(other, name) for other in others]
        if isinstance(value, np.ndarray):
            fields[name] = function(value, *other_values)
        elif is_dataclass(value):
            fields[name] = map_arrays(function, value, *other_values)
    return type(first)(**fields)


def index_arrays[Batch: Any](batch: Batch, index: Array | slice) -> Batch:
    """Index every array of a dataclass along its first axis."""
    return map_arrays(lambda array: array[index], batch)


def concatenate_arrays[Batch: Any](batches: list[Batch], axis: int = 0) -> Batch:
    """Concatenate the corresponding arrays of several dataclasses along `axis`."""
    if len(batches) == 1:
        return batches[0]
    return map_arrays(lambda *arrays: np.concatenate(arrays, axis), *batches)


def transpose_matrices(matrices: Array) -> Array:
    """Transpose each matrix of a stack."""
    return matrices.mT


def split_range(total: int, size: int, start: int = 0) -> list[slice]:
    """Split `range(start, total)` into consecutive slices of at most `max(size, 1)` items."""
    size = max(size, 1)
    return [slice(first, min(first + size, total)) for first in range(start, total, size)]


def make_slices(widths: list[int]) -> list[slice]:
    """Return consecutive slices with the given widths."""
    stops = np.cumsum(widths).tolist()
    return [slice(stop - width, stop) for width, stop in zip(widths, stops, strict=True)]


def sum_by_group(values: Array, groups: Array, group_count: int) -> Array:
    """Return the sums (group_count, k) of the rows of `values` (n, k) in each group."""
    return np.stack([np.bincount(groups, column, group_count) for column in values.T], axis=1)
