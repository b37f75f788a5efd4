"""The arguments that a screen shares with its fit, and those that the fit adds."""

import inspect
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from hcgpy import api
from hcgpy.arguments.options import Options
from hcgpy.arguments.validation import (
    check_options,
    read_column_names,
    read_families,
    read_missing_codes,
)
from hcgpy.errors import InputError, suggest_name
from hcgpy.messages import format_arg, format_method

FIT_DEFAULTS = {name: p.default for name, p in inspect.signature(api.fit).parameters.items()}
# Substitutes for the mediators while the other arguments are validated.
MEDIATOR_PLACEHOLDER = "(the mediators)"


@dataclass(frozen=True)
class ColumnSettings:
    """The validated arguments that are given by column, which may be a candidate mediator."""

    families: dict[str, str]
    na: dict[str, list[Any]]
    literal: list[str]

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Validate the settings among `arguments`."""
        return cls(
            read_families(arguments.get("families")),
            read_missing_codes(arguments.get("na")),
            read_column_names("literal", arguments.get("literal")),
        )

    def get_arguments(self, columns: Collection[str]) -> dict[str, Any]:
        """Return the settings of `columns`, as arguments of `fit`."""
        families = {name: self.families[name] for name in columns if name in self.families}
        return {
            "families": families or None,
            "na": {name: self.na[name] for name in columns if name in self.na} or None,
            "literal": sorted(set(self.literal).intersection(columns)),
        }


def build_options(roles: Mapping[str, Any], settings: ColumnSettings) -> Options:
    """Return the options of a fit without mediators. `roles` are the arguments that name columns."""
    arguments = {**FIT_DEFAULTS, **roles, "mediators": MEDIATOR_PLACEHOLDER, "seed": 0}
    columns = check_options(arguments).list_columns()
    return replace(check_options(arguments | settings.get_arguments(columns)), mediators=[])


def merge_fit_arguments(
    screen_arguments: Mapping[str, Any], fit_arguments: Mapping[str, Any]
) -> dict[str, Any]:
    """Return every argument of `fit`, from those that a screen sets and those of `Screen.fit`."""
    fixed = {*screen_arguments, "offset"} - {"control", "missing", "families", "literal"}
    for name in fit_arguments:
        if name in fixed:
            raise InputError(
                f"The fit of a screen takes no {format_arg(name)} of its own.",
                f"Its columns and rows are those of {format_method('screen')}.",
                argument=name,
            )
        if name not in FIT_DEFAULTS:
            raise InputError(
                f"Unknown argument {format_arg(name)}.{suggest_name(name, FIT_DEFAULTS)}",
                argument=name,
            )
    first, second = map(ColumnSettings.from_arguments, (screen_arguments, fit_arguments))
    merged = {
        "families": first.families | second.families,
        "literal": first.literal + second.literal,
    }
    return {**FIT_DEFAULTS, **screen_arguments, **fit_arguments, **merged}
