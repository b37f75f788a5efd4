"""Convert the parsed options of `hcgpy screen`, `args`, to the arguments of `screen` and its fit."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from hcgpy.arguments.validation import check_options
from hcgpy.cli.fit_arguments import (
    expand_roles,
    expand_settings,
    get_base_arguments,
    get_column_options,
    get_dialect,
)
from hcgpy.cli.parser import FIT_DEFAULTS, SCREEN_DEFAULTS
from hcgpy.data.files.formats import open_table
from hcgpy.data.files.reader import ColumnOptions, Dialect, TableReader
from hcgpy.errors import InputError
from hcgpy.screening.arguments import MEDIATOR_PLACEHOLDER
from hcgpy.screening.mediators import PARQUET_SUFFIXES
from hcgpy.screening.result import Screen
from hcgpy.screening.stores import ParquetStore


def read_screen_input(path: Path, args: Mapping[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The data and the arguments of `screen`. The options of the later fit are validated first."""
    id_column, mediator_paths = args.get("id"), args.get("mediator_file")
    selectors = _get_non_mediators(args) + args.get("mediators", [])
    reader = open_table(path, selectors + ([id_column] if id_column else []), get_dialect(args))
    roles = expand_roles(args, reader.names)
    columns = _get_non_mediators({**args, **roles}) + roles.get("mediators", [])
    table = _open_mediators(mediator_paths, id_column) if mediator_paths else None
    mediators = [] if table is None else [n for n in table.names if n not in (*columns, id_column)]
    column_options = get_column_options(args, columns + mediators)
    arguments = {name: value for name, value in args.items() if name in SCREEN_DEFAULTS} | roles
    arguments |= {"na": column_options.na, "literal": column_options.literal}
    arguments["families"] = expand_settings(args, columns + mediators, [])["families"]
    if isinstance(table, TableReader):
        arguments["mediators"] = _read_frame(table, mediators, id_column, column_options)
    elif table is not None:
        arguments["mediators"] = table
    return _read_frame(reader, columns, id_column, column_options), arguments


def get_refit_arguments(args: Mapping[str, Any], screen: Screen) -> dict[str, Any]:
    """The arguments of `Screen.fit`: those of `fit` that the screen has not already fixed."""
    findings = screen._findings
    columns = [name for name in findings.data if name not in findings.factors]
    arguments = get_base_arguments(args) | expand_settings(args, columns, findings.mediators)
    return {k: v for k, v in arguments.items() if k not in SCREEN_DEFAULTS or k == "n_jobs"}


def _get_non_mediators(args: Mapping[str, Any]) -> list[str]:
    options = check_options(
        FIT_DEFAULTS | get_base_arguments(args) | {"mediators": MEDIATOR_PLACEHOLDER}
    )
    return [name for name in options.list_columns() if name != MEDIATOR_PLACEHOLDER]


def _open_mediators(paths: list[Path], id_column: str | None) -> ParquetStore | TableReader:
    if all(path.suffix.lower() in PARQUET_SUFFIXES for path in paths):
        return ParquetStore(paths, id_column)
    if len(paths) > 1:
        raise InputError("--mediator-file takes several files only if all are Parquet.")
    return open_table(paths[0], [id_column or "*"], Dialect())


def _read_frame(
    reader: TableReader, columns: list[str], id_column: str | None, options: ColumnOptions
) -> pd.DataFrame:
    """Read `columns`, indexed by `id_column` if there is one."""
    requested = dict.fromkeys([*columns, id_column] if id_column else columns)
    factors = [name for name in options.factors if name in requested]
    levels = {name: levels for name, levels in options.levels.items() if name in requested}
    frame = reader.read(list(requested), replace(options, factors=factors, levels=levels))
    return frame.set_axis(pd.Index(frame[id_column].to_numpy()))[columns] if id_column else frame
