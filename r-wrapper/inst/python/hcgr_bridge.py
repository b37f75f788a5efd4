"""The Python side of hcgr: one entry point, and the encoding of values between R and Python.

reticulate's own conversions lose missing values, names and types. So anything other than a scalar
or a list is encoded as a dict tagged with a `kind`, which R/convert.R and R/columns.R write and read.
"""

import dataclasses
import pkgutil
import traceback
import warnings
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

import hcgpy
from hcgpy.data.value_labels import COLUMN_LABELS, VALUE_LABELS
from hcgpy.formatting import Summary
from hcgpy.graph.graph import Node
from hcgpy.messages import MessageFormatter, use_formatter
from hcgpy.presentation.plots import export
from hcgpy.presentation.report import methods, page
from hcgpy.presentation.summary.summary import FitSummary
from hcgpy.results.learned import LearnedModel
from hcgpy.screening.findings import Findings
from hcgpy.screening.state import unpack_findings
from hcgpy.serialization.pickles import migrate_screen
from hcgpy.serialization.state import State, from_json, from_state, to_json

type Payload = dict[str, Any]
_MAX_R_INTEGER = 2**31 - 1


class RFormatter(MessageFormatter):
    """Formats the names and values in messages with R's syntax."""

    def format_setting(self, name: str, value: Any) -> str:
        return (
            f'{name} = "{value}"'
            if isinstance(value, str)
            else f"{name} = {self.format_value(value)}"
        )

    def format_method(self, name: str) -> str:
        return f"hcg_{name}()"

    def format_value(self, value: Any) -> str:
        match value:
            case None:
                return "NULL"
            case bool() | np.bool_():
                return "TRUE" if value else "FALSE"
            case float() if not np.isfinite(value):
                return "NA" if np.isnan(value) else "Inf" if value > 0 else "-Inf"
            case float():
                return f"{value:.15g}"
            case dict():
                named = (f"`{k}`" if not k.isidentifier() or k[0] == "_" else k for k in value)
                items = zip(named, map(self.format_value, value.values()), strict=True)
                return f"list({', '.join(f'{name} = {item}' for name, item in items)})"
            case [only]:
                return self.format_value(only)
            case list() | tuple():
                return f"c({', '.join(map(self.format_value, value))})"
        return repr(value)

    def format_type(self, value: Any) -> str:
        kinds = {
            str: "text",
            bool: "a logical",
            int: "a number",
            float: "a number",
            dict: "a named list",
        }
        return kinds.get(type(value), "values without names")

    def format_row(self, position: int, label: str) -> str:
        return f"row {position + 1}"


def call_function(name: str, arguments: Payload) -> Payload:
    """Call the function with the dotted `name`. Warnings and errors are returned, for R to raise."""
    with warnings.catch_warnings(record=True) as caught, use_formatter(RFormatter()):
        warnings.simplefilter("always", hcgpy.HcgWarning)
        try:
            function = pkgutil.resolve_name(name) if "." in name else globals()[name]
            reply = {"value": _encode_value(function(**_decode_value(arguments)))}
        except Exception as error:
            reply = {"error": _encode_error(error)}
    return reply | {"warnings": [str(warning.message) for warning in caught]}


def restore_fit(state: Mapping[str, Payload]) -> SimpleNamespace:
    """Restore a fit from the `state` that R holds. The wrapper prevents encoding it again."""
    return SimpleNamespace(python_fit=hcgpy.Fit(from_state(_decode_state(state))))


def estimate_effects(fit: hcgpy.Fit, at: pd.DataFrame | None) -> pd.DataFrame:
    """Return the point estimates of the effects, without computing intervals."""
    return hcgpy.Fit(fit._study.drop_resamples()).effects(at)


def export_figure(fit: hcgpy.Fit, kind: str, **arguments: Any) -> dict[str, Any]:
    """Return a figure of the fit as plain tables, for ggplot2."""
    if kind == "calibration":
        arguments = {"calibration": fit.calibration(**arguments), "level": arguments["level"]}
    return export.export_figure(fit._study, kind, **arguments)


def write_report(fit: hcgpy.Fit, level: float, **arguments: Any) -> None:
    """Write the fit's report, with R's own call and versions."""
    page.write_report(fit.summary(level).overview, **arguments)


def get_fit_arguments(fit: hcgpy.Fit) -> dict[str, Any]:
    """Return the arguments that reproduce the fit."""
    return methods.get_fit_arguments(fit._study.design)


def get_roles(graph: hcgpy.Graph) -> Payload:
    """Return `graph.roles`, a property that `call_function` cannot call."""
    return graph.roles


def _encode_error(error: Exception) -> Payload:
    if isinstance(error, hcgpy.InputError):
        fields = {name: getattr(error, name) for name in ("cause", "mend", "argument", "column")}
        return {"class": "hcg_input_error", "message": str(error), **fields}
    if isinstance(error, OSError):
        message = f"{error.strerror}: {error.filename!r}." if error.filename else str(error)
        return {"class": "hcg_file_error", "message": message}
    return {
        "class": "hcg_python_error",
        "message": f"{type(error).__name__}: {error}",
        "traceback": traceback.format_exc(),
    }


def _decode_value(value: Any) -> Any:
    match value:
        case list():
            return [_decode_value(item) for item in value]
        case {"kind": "mapping", "names": names, "values": values}:
            return dict(zip(names, _decode_value(values), strict=True))
        case {"kind": "table", "names": names, "columns": columns, "rows": rows}:
            # The columns are numbered at first, so that a repeated name reaches the core's check.
            numbered = dict(enumerate(map(_decode_column, columns)))
            table = pd.DataFrame(numbered, index=range(rows), copy=False)
            table.columns = names
            table.attrs = _decode_labels(dict(zip(names, columns, strict=True)))
            return table
        case {"kind": "graph", "nodes": nodes, "weights": weights, "linear": linear}:
            nodes = tuple(map(_decode_node, _decode_value(nodes).to_dict("records")))
            model = None if linear else from_json(value["mechanism"])
            return hcgpy.Graph(nodes, np.array(weights, float, order="C"), model)
        case {"kind": "screen", "state": state}:
            return hcgpy.Screen(unpack_findings(_decode_state(state)))
        case {"kind": "screen", "fields": fields}:
            return hcgpy.Screen(Findings(**migrate_screen(_decode_value(fields))))
    return value


def _decode_state(state: Mapping[str, Payload]) -> State:
    return {
        name: a["bytes"].view(a["dtype"]).reshape(a["shape"], order=a["order"])
        for name, a in state.items()
    }


def _decode_labels(columns: Mapping[str, Payload]) -> Payload:
    column_labels = {
        name: column["label"] for name, column in columns.items() if column.get("label")
    }
    value_labels = {
        name: dict(zip(column["codes"], column["code_labels"], strict=True))
        for name, column in columns.items()
        if column.get("codes")
    }
    return (
        {COLUMN_LABELS: column_labels, VALUE_LABELS: value_labels}
        if column_labels or value_labels
        else {}
    )


def _decode_node(row: Payload) -> Node:
    factors = tuple(filter(pd.notna, (row.pop("left"), row.pop("right"))))
    return Node(**row, factors=factors)


def _decode_column(column: Payload) -> Any:
    kind, values = column["kind"], column["values"]
    if kind == "double":
        return values
    if kind == "time":
        return pd.to_datetime(values, unit="s")
    if kind == "integer64":
        values = values.view(np.int64)
    is_missing = values == np.iinfo(values.dtype).min  # R's NA
    if kind in ("integer", "integer64"):
        return pd.arrays.IntegerArray(values, is_missing) if is_missing.any() else values
    if kind == "logical":
        return pd.arrays.BooleanArray(values == 1, is_missing)
    codes = np.maximum(values, 0) - 1
    if kind == "factor":
        return pd.Categorical.from_codes(codes, column["labels"], column["ordered"])
    return pd.Series(column["labels"]).array.take(codes, allow_fill=True)


def _encode_value(value: Any) -> Any:
    match value:
        case hcgpy.Fit():
            return _encode_fit(value)
        case hcgpy.Screen():
            table = _encode_value(value.table())
            return {"kind": "screen", "table": table, "state": _encode_state(value)}
        case hcgpy.Graph():
            nodes = pd.DataFrame([vars(node) for node in value.nodes])
            nodes[["left", "right"]] = [pair or (None, None) for pair in nodes.pop("factors")]
            model = value.mechanism
            equations = to_json(model) if isinstance(model, LearnedModel) else None
            parts = {
                "nodes": _encode_value(nodes),
                "weights": value.weights,
                "mechanism": equations,
            }
            return {"kind": "graph", **parts}
        case FitSummary():
            return _encode_value({"text": repr(value), **value.tables})
        case Summary():
            return repr(value)
        case pd.DataFrame():
            columns = [_encode_column(column) for _, column in value.items()]
            return {"kind": "table", "names": list(value), "columns": columns, "rows": len(value)}
        case Mapping() | pd.Series():
            items = dict(value)
            return {
                "kind": "mapping",
                "names": list(items),
                "values": _encode_value([*items.values()]),
            }
        case list() | tuple():
            return [_encode_value(item) for item in value]
        case np.generic():
            return value.item()
    return _encode_value(vars(value)) if dataclasses.is_dataclass(value) else value


def _encode_fit(fit: hcgpy.Fit) -> Payload:
    properties = {name: getattr(fit, name) for name in ("n_obs", "n_boot", "seed", "converged")}
    options = fit._study.design.options
    roles = ("treatment", "outcome", "mediators", "moderators", "covariates")
    return {
        "kind": "fit",
        "roles": {role: getattr(options, role) for role in roles},
        "properties": properties,
        "state": _encode_state(fit),
        "python_fit": fit,
    }


def _encode_state(result: hcgpy.Fit | hcgpy.Screen) -> Payload:
    return {name: _encode_array(array) for name, array in result.__getstate__().items()}


def _encode_array(array: np.ndarray) -> Payload:
    """Encode the bytes in their memory order, so that a restored fit has identical rounding."""
    order = "F" if array.flags.f_contiguous else "C"
    data = array.ravel(order).view("V1")  # reticulate converts this to a raw vector in one copy
    return {"dtype": array.dtype.str, "shape": list(array.shape), "order": order, "bytes": data}


def _encode_column(column: pd.Series) -> Payload:
    """Encode a column as doubles, with NaN where missing: its values, or 1-based label indices."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = [str(label) for label in column.cat.categories]
        ordered = bool(column.cat.ordered)
        return {"kind": "factor", **_encode_codes(column.cat.codes, labels), "ordered": ordered}
    inferred_type = pd.api.types.infer_dtype(column, skipna=True)
    if inferred_type not in ("boolean", "integer", "floating", "mixed-integer-float"):
        codes, labels = pd.factorize(column)
        return {"kind": "text", **_encode_codes(codes, [str(label) for label in labels])}
    values = column.to_numpy(float, na_value=np.nan)
    is_r_integer = inferred_type == "integer" and not (np.abs(values) > _MAX_R_INTEGER).any()
    kind = "logical" if inferred_type == "boolean" else "integer" if is_r_integer else "double"
    return {"kind": kind, "values": values}


def _encode_codes(codes: Any, labels: list[str]) -> Payload:
    return {"values": np.where(codes < 0, np.nan, codes + 1.0), "labels": labels}
