"""Moderator profiles, and the format of every table of effects: profile, labels, statistics."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hcgpy import limits
from hcgpy.errors import InputError, format_values, suggest_name
from hcgpy.messages import format_arg, format_type
from hcgpy.numerics.arrays import Array

type ProfileInput = Mapping[str, Any] | pd.DataFrame | None

EFFECT_DESCRIPTIONS = {
    "HTE": "total effect",
    "HDE": "direct effect",
    "HIE": "indirect effect",
    "interaction": "total minus direct and indirect",
    "HDM": "direct mediation",
    "HTM": "total mediation",
    "HIM": "indirect mediation",
}
STATISTIC_COLUMNS = (
    "estimate",
    "std_error",
    "conf_low",
    "conf_high",
    "p_value",
    "bound_low",
    "bound_high",
)


def to_list(values: Any) -> list[Any]:
    """Return the items of a collection. A scalar or a string becomes a list of one item."""
    return list(values) if pd.api.types.is_list_like(values) else [values]


def convert_from_polars(data: Any, columns: Sequence[str] | None = None) -> Any:
    """Convert a polars frame to pandas, and return any other object unchanged.

    If it has all the `columns`, only they are converted. If it lacks one, the result has its
    column names and no rows.
    """
    if type(data).__module__.partition(".")[0] != "polars":
        return data
    if not hasattr(data, "lazy"):
        return data.to_pandas()
    import polars as pl

    lazy = data.lazy()
    if columns is not None:
        names = lazy.collect_schema().names()
        if not set(columns) <= set(names):
            return pd.DataFrame(columns=names)
        lazy = lazy.select(pl.nth([k for k, name in enumerate(names) if name in columns]))
    frame = lazy.collect()
    int128_casts = {
        name: pl.Decimal(38, 0) for name, t in frame.schema.items() if "Int128" in str(t)
    }
    converted = frame.cast(int128_casts).to_pandas()
    # Unlike an Enum, a Categorical has no defined order: its levels are in order of appearance.
    unordered = [name for name, kind in frame.schema.items() if kind == pl.Categorical]
    return sort_factor_levels(converted, unordered)


def sort_factor_levels(frame: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """Sort the levels of the columns `factors` in place, as those of string columns are sorted."""
    for name in factors:
        frame[name] = frame[name].cat.reorder_categories(sorted(frame[name].cat.categories), False)
    return frame


def build_profile_frame(
    at: ProfileInput, moderators: Sequence[str], rows_per_profile: int
) -> pd.DataFrame:
    """Return the profiles that `at` requests: one per row, with a column for each fixed moderator.

    A dict gives the Cartesian product of its values. A data frame gives its rows; if it has every
    moderator, its other columns are ignored.
    """
    has_all = moderators and set(moderators) <= set(getattr(at, "columns", ()))
    at = convert_from_polars({} if at is None else at, moderators if has_all else None)
    if isinstance(at, pd.DataFrame):
        names = [name for name in at.columns if not has_all or name in moderators]
        count = len(at)
    elif isinstance(at, Mapping):
        at = {name: to_list(values) for name, values in at.items()}
        names, count = list(at), math.prod(len(values) for values in at.values())
    else:
        raise InputError(
            f"{format_arg('at')} must give values by moderator name, or be a data frame, "
            f"not {format_type(at)}.",
            argument="at",
        )
    for name in names:
        if name not in moderators:
            raise InputError(
                f"{format_arg('at')} names {name!r}, which is not a moderator."
                f"{suggest_name(name, moderators)}",
                f"Effects can be conditioned only on moderators: {format_values(moderators)}.",
                argument="at",
            )
        if names.count(name) > 1:
            raise InputError(
                f"{format_arg('at')} has more than one column named {name!r}.",
                "Keep one.",
                argument="at",
            )
    if not count:
        raise InputError(
            f"{format_arg('at')} holds no profile.",
            "Give at least one value for each name in it.",
            argument="at",
        )
    limits.check_size(
        count * rows_per_profile, limits.MAX_TABLE_ROWS, "table rows", "Ask for fewer profiles."
    )
    if isinstance(at, pd.DataFrame):
        return at[names].reset_index(drop=True)
    grid = np.indices([len(at[name]) for name in names]).reshape(len(names), count)
    columns = {name: pd.Series(at[name]).array[i] for name, i in zip(names, grid, strict=True)}
    return pd.DataFrame(columns, index=range(count))


def build_effect_labels(mediators: Sequence[str]) -> dict[str, list[Any]]:
    """Return the `effect` and `mediator` labels of the rows for one profile of a linear graph."""
    return {
        "effect": ["HTE", "HDE", "HIE"]
        + [name for name in ("HDM", "HTM", "HIM") for _ in mediators],
        "mediator": [None] * 3 + list(mediators) * 3,
    }


def build_effect_table(
    profiles: pd.DataFrame,
    labels: Mapping[str, Any],
    statistics: Mapping[str, Array],
    attributes: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Return a long table with one row for each combination of a profile and a row of `labels`.

    Each of the `statistics` has shape (profiles, rows), and each of the `attributes` (profiles,). A
    moderator whose name collides with another column gets the prefix `at_`.
    """
    rows, attributes = len(next(iter(labels.values()), [None])), attributes or {}
    profile_index, label_index = np.divmod(np.arange(len(profiles) * rows), rows)
    columns = {}
    for name, values in profiles.items():
        column = name
        while column in {*labels, *statistics, *attributes} or (
            column != name and column in profiles
        ):
            column = f"at_{column}"
        columns[column] = values.array.take(profile_index)
    columns |= {name: values.take(profile_index) for name, values in attributes.items()}
    columns |= {name: pd.Series(values).array.take(label_index) for name, values in labels.items()}
    columns |= {name: values.reshape(-1) for name, values in statistics.items()}
    return pd.DataFrame(columns, copy=False)
