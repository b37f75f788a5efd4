"""Dataclasses as JSON records, with their arrays held beside the JSON.

A record's kind is the name of its class and its keys are the names of the fields, so renaming either
after a release makes a new format. A field that is absent from a record takes its default.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from hcgpy.arguments.options import Options
from hcgpy.data.dropped import DroppedRows
from hcgpy.design.design import Design
from hcgpy.errors import InputError
from hcgpy.estimators.g_computation import MediatorSystems
from hcgpy.estimators.linear_contrast import ReducedForms
from hcgpy.families import Family
from hcgpy.families.registry import FAMILIES
from hcgpy.fitting.equations import Coefficients
from hcgpy.fitting.replicates import ReplicateFits
from hcgpy.inference.selection import ScreenSelection
from hcgpy.model.spec import ModelSpec
from hcgpy.model.terms import Evidence, FunctionalForm, Spline
from hcgpy.model.variables import Variable
from hcgpy.sampling.audit import DominantRow
from hcgpy.sampling.sample import Sample
from hcgpy.structure.learner import SearchTuning
from hcgpy.structure.orders import PlausibleOrders

# The only classes that a file can make `decode_value` construct, besides the registered families.
RECORD_TYPES: dict[str, type] = {}


def register_record[T: type](record_type: T) -> T:
    """Allow a dataclass to be saved and loaded."""
    RECORD_TYPES[record_type.__name__] = record_type
    return record_type


for _record_type in (
    *(Design, Options, ModelSpec, Variable, FunctionalForm, Spline, Evidence),
    *(Sample, DominantRow, DroppedRows),
    *(SearchTuning, PlausibleOrders, ScreenSelection),
    *(ReplicateFits, Coefficients, ReducedForms, MediatorSystems),
):
    register_record(_record_type)


def encode_value(value: Any, arrays: dict[str, Any], path: str) -> Any:
    """Return the JSON of a value. Its arrays are added to `arrays`, named by their `path` in it."""
    match value:
        case np.ndarray():
            arrays[path] = value
            return {"array": path}
        case list() | tuple():
            return [encode_value(item, arrays, f"{path}.{k}") for k, item in enumerate(value)]
        case dict():
            return {"mapping": value}
        case np.generic():
            return value.item()
        case None | str() | int() | float():
            return value
    entries = {
        field.name: encode_value(getattr(value, field.name), arrays, f"{path}.{field.name}")
        for field in fields(value)
    }
    if isinstance(value, Family):
        return {"family": value.name, "fields": entries}
    return {"record": type(value).__name__, "fields": entries}


def decode_value(value: Any, arrays: Mapping[str, Any]) -> Any:
    """Return the value that `encode_value` described."""
    match value:
        case list():
            return [decode_value(item, arrays) for item in value]
        case {"array": name}:
            return arrays[name]
        case {"mapping": mapping}:
            return mapping
        case {"record": name}:
            record_type = RECORD_TYPES[name]
        case {"family": name} if name in FAMILIES:
            record_type = FAMILIES[name]
        case {"family": name}:
            raise InputError(
                f"This fit uses the family {name!r}, which is not registered.",
                "Import the module that defines it first.",
            )
        case _:
            return value
    return record_type(**{key: decode_value(item, arrays) for key, item in value["fields"].items()})
