"""Convert the parsed command-line options, `args`, to the data and the arguments of `fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from hcgpy.arguments.validation import check_in_model, check_options
from hcgpy.cli.parser import FIT_DEFAULTS
from hcgpy.cli.patterns import expand_selectors
from hcgpy.data.files.formats import open_table
from hcgpy.data.files.reader import ColumnOptions, Dialect

_SINGLE_COLUMN_ROLES = ("treatment", "outcome", "offset", "event", "weights", "cluster", "strata")
_MULTI_COLUMN_ROLES = ("mediators", "moderators", "covariates")
# These can be validated only after ranges and patterns are expanded.
_DEFERRED_ARGUMENTS = ("order", "splines", "families", "na", "literal")


def read_fit_input(path: Path, args: Mapping[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The model's columns and the arguments of `fit`. Options are validated before rows are parsed."""
    arguments = get_base_arguments(args)
    selectors = check_options(FIT_DEFAULTS | arguments).list_columns()
    reader = open_table(path, selectors, get_dialect(args))
    arguments |= expand_roles(args, reader.names)
    columns = check_options(FIT_DEFAULTS | arguments).list_columns()
    column_options = get_column_options(args, columns)
    arguments |= {"na": column_options.na, "literal": column_options.literal}
    arguments |= expand_settings(args, columns, arguments["mediators"])
    check_options(FIT_DEFAULTS | arguments)
    return reader.read(columns, column_options), arguments


def get_base_arguments(args: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `fit` that can be validated before the file is opened."""
    return {k: v for k, v in args.items() if k in FIT_DEFAULTS and k not in _DEFERRED_ARGUMENTS}


def expand_settings(
    args: Mapping[str, Any], columns: Sequence[str], mediators: list[str]
) -> dict[str, Any]:
    """The arguments `splines`, `families` and `order`, with their selectors expanded."""
    settings = {name: _expand_keys(args.get(name, {}), columns) for name in ("splines", "families")}
    return settings | {"order": _expand_order(args.get("order", ()), mediators)}


def get_dialect(args: Mapping[str, Any]) -> Dialect:
    """The options that describe the file's format."""
    return Dialect(**{f.name: args[f.name] for f in fields(Dialect) if f.name in args})


def expand_roles(args: Mapping[str, Any], names: Sequence[str]) -> dict[str, list[str]]:
    """The columns of each multi-column role. Ranges and patterns skip explicitly named columns."""
    roles = {role: args[role] for role in _MULTI_COLUMN_ROLES if role in args}
    explicit = {args[role] for role in _SINGLE_COLUMN_ROLES if role in args}.union(*roles.values())
    return {role: expand_selectors(roles[role], names, explicit) for role in roles}


def get_column_options(args: Mapping[str, Any], columns: Sequence[str]) -> ColumnOptions:
    """The options for `columns`. A code without a selector applies to all that are not literal."""
    factors = expand_selectors(args.get("factors", ()), columns)
    literal = expand_selectors(args.get("literal", ()), columns)
    levels = _expand_keys(args.get("levels", {}), columns)
    na: dict[str, list[str]] = {}
    for selector, codes in args.get("na", ()):
        if selector:
            selected = expand_selectors([selector], columns)
        else:
            selected = [name for name in columns if name not in literal]
        for name in selected:
            na.setdefault(name, []).extend(codes)
    options: dict[str, Any] = {"factors": factors, "literal": literal, "levels": levels, "na": na}
    for option, names in options.items():
        check_in_model(option, names, dict.fromkeys(columns))
    groups = [args[role] for role in ("cluster", "strata") if role in args]
    return ColumnOptions(groups=groups, **options)


def convert_contrast(args: Mapping[str, Any], treatment: pd.Series) -> dict[str, Any]:
    """The arguments `control` and `treated`, as floats if `treatment` is numeric."""
    values = treatment.cat.categories if treatment.dtype == "category" else treatment

    def convert_value(text: str) -> Any:
        try:
            return float(text) if pd.api.types.is_numeric_dtype(values) else text
        except ValueError:
            return text

    return {
        "control": convert_value(args["control"]) if "control" in args else None,
        "treated": [convert_value(text) for text in args.get("treated", ())],
    }


def _expand_keys(values: Mapping[str, Any], columns: Sequence[str]) -> dict[str, Any]:
    return {name: values[key] for key in values for name in expand_selectors([key], columns)}


def _expand_order(selectors: Sequence[str], mediators: list[str]) -> list[list[str]]:
    """The tiers of `--order`. Commas join one tier; a range or pattern gives consecutive tiers."""
    tiers = []
    for selector in selectors:
        if selector in mediators or "," not in selector:
            tiers += [[name] for name in expand_selectors([selector], mediators)]
        else:
            tiers.append(expand_selectors(selector.split(","), mediators))
    return tiers
