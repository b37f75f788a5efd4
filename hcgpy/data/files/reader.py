"""The options that every file reader takes, and the reader that it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd


@dataclass(frozen=True)
class Dialect:
    """The options that describe a file's format."""

    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip: int = 0  # rows between the header and the data


@dataclass(frozen=True)
class ColumnOptions:
    """The options that describe a file's columns."""

    factors: Sequence[str] = ()
    groups: Sequence[str] = ()  # the columns that identify clusters or strata
    literal: Sequence[str] = ()
    levels: Mapping[str, list[str]] = field(default_factory=dict)
    na: Mapping[str, list[str]] = field(default_factory=dict)

    def is_categorical(self, name: str) -> bool:
        """Whether the column `name` is categorical, even if its values are numbers."""
        return name in self.factors or name in self.groups or name in self.levels


class TableReader(NamedTuple):
    """An open file: its column names, and a function that reads a subset, indexed by row number."""

    names: list[str]
    read: Callable[[list[str], ColumnOptions], pd.DataFrame]
