"""Migrate the screens and graphs that releases of format 2 pickled, or held in R, field by field."""

import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any, Self

import numpy as np
import pandas as pd

from hcgpy.graph.table import to_list
from hcgpy.numerics import splines
from hcgpy.serialization import format_2
from hcgpy.serialization.records import decode_value

# Pickle imports each class of a nonlinear graph, cached values included, before any migration runs.
_REMOVED_CLASSES = {
    "design.layout": "Layout",
    "design.options": "Options",
    "design.sample": "Sample",
    "design.terms": "Curve Evidence Form Term",
    "design.variables": "Variable",
    "engines.engine": "Question Worlds",
    "engines.g_computation": "GComputation MediatorSystems",
    "engines.outcome": "MediatorCurve OutcomeTerms",
    "estimate.equations": "Equations",
    "estimate.replicates": "Fits Replicates",
    "estimate.resampling": "Bootstrap Scheme",
    "families.amount": "Amount",
    "learn.learner": "Tuning",
    "learn.orders": "Orders",
}
# For each pickled class: its kind of record in format 2, and its attributes as `attribute=key`, or
# alone if the key is the same. None stands for all attributes.
_RECORDS = {
    "Options": ("arguments", None),
    "Amount": ("amount", None),
    "Binary": ("two-valued", None),
    "Count": ("count", None),
    "Ordinal": ("ordinal", None),
    "Nominal": ("nominal", "n_levels,has_order=ordered"),
    "Survival": ("time to event", None),
    "Variable": (
        "variable",
        "name,role,low=min,high=max,two_valued=has two values,levels,knots,family,codes",
    ),
    "Curve": ("curve", "name,variable=of,knots,slopes=removed slopes"),
    "Evidence": ("evidence", "kind,variables,words=term,equation=found in,p_value=p,level,factors"),
    "Form": (
        "form",
        "curves,products,spreads=changing spreads,evidence,unmet=not added,limits=notes",
    ),
    "Layout": ("coding", "variables,interactions,form,center=centered,mean=means,sd=sds"),
    "Equations": (
        "equations",
        "slopes,intercepts,shape=further parameters,sd=error sds,penalised,converged",
    ),
    "Marginal": ("marginal", "values,shares,mean"),
    "LearnedModel": (
        "learned model",
        "options=arguments,layout=coding,control,treated,order,equations,mean=column means,"
        "marginals,is_set=at a profile",
    ),
}


class _Placeholder:
    """Receives the pickled attributes of an instance of a removed class."""

    def __new__(cls, *_: Any) -> Self:
        return super().__new__(cls)


for _name, _class_names in _REMOVED_CLASSES.items():
    _module = sys.modules[f"hcgpy.{_name}"] = ModuleType(f"hcgpy.{_name}")
    vars(_module).update({name: type(name, (_Placeholder,), {}) for name in _class_names.split()})
vars(splines)["Pieces"] = _Placeholder


def migrate_learned_model(attributes: Mapping[str, Any]) -> Any:
    """Return the `LearnedModel` that was pickled with these attributes."""
    return decode_value(format_2.migrate_value(_encode_record("LearnedModel", attributes)), {})


def _encode_record(class_name: str, attributes: Mapping[str, Any]) -> dict[str, Any]:
    kind, listed = _RECORDS[class_name]
    pairs = (entry.partition("=") for entry in (listed.split(",") if listed else attributes))
    return {"record": kind} | {
        key or name: _encode_value(attributes[name]) for name, _, key in pairs
    }


def _encode_value(value: Any) -> Any:
    """Return a value as in a header of format 2, but with its arrays inline."""
    if isinstance(value, list | tuple):
        return list(map(_encode_value, value))
    if isinstance(value, dict):
        return {"mapping": value}
    class_name = type(value).__name__
    return _encode_record(class_name, vars(value)) if class_name in _RECORDS else value


def migrate_screen(old: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a screen's `Findings`. R gives a list of one name as the name itself."""
    data = old["given"].iloc[np.asarray(old["rows"], int)]
    data = pd.concat([data, old["added"].set_axis(data.index)], axis=1)
    data.attrs = old["given"].attrs
    roles = {name: to_list(old["arguments"][name]) for name in ("moderators", "covariates")}
    return {
        **{name: old[name] for name in ("table", "fdr", "threshold")},
        **{name: to_list(old[name]) for name in ("notes", "mediators", "factors")},
        "arguments": old["arguments"] | roles,
        "data": data,
        "n_given": len(old["given"]),
        "statistics": old["doubtful"]["statistic"].to_numpy(float),
        "margins": old["doubtful"]["margin"].to_numpy(float),
        "row_scores": old["row_scores"].to_numpy(float),
    }
