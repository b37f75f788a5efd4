"""Build the `Design`, and reject invalid input before any fitting."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hcgpy import limits
from hcgpy.arguments.combinations import FitRequest, check_combinations
from hcgpy.arguments.options import Options
from hcgpy.data.columns import require_model_columns
from hcgpy.data.value_labels import add_column_labels
from hcgpy.design.design import Design
from hcgpy.design.frames import read_frames
from hcgpy.design.partitions import Partitions
from hcgpy.design.rank import check_rank
from hcgpy.errors import InputError, build_argument_error
from hcgpy.graph.table import convert_from_polars, to_list
from hcgpy.messages import format_arg, format_type
from hcgpy.model import coding
from hcgpy.model.constraints import build_constraints
from hcgpy.model.spec import ModelSpec
from hcgpy.model.terms import FunctionalForm
from hcgpy.model.variables import TreatmentContrast, warn_of_extrapolation

__all__ = ["Rebuild", "apply_form", "build_design", "check_rank"]

type Rebuild = Callable[[Design, FunctionalForm], Design]


def build_design(data: Any, options: Options, control: Any, treated: Any) -> tuple[Design, Rebuild]:
    """Return the design of the paper's model, and a function that recodes it for another form."""
    frames = _list_frames(data, options)
    options = add_column_labels(options, frames[0])
    contrast = TreatmentContrast(control, [] if treated is None else to_list(treated))
    rebuild: Rebuild = apply_form
    if isinstance(frames[0], pd.DataFrame):
        spec, sample = read_frames(frames, options, contrast)
    else:
        partitions = Partitions(frames[0], options, contrast)
        spec, sample = partitions.reduce_to_moments(FunctionalForm())
        rebuild = partitions.apply_form
    is_default = control is None and not contrast.treated
    design = Design(options, spec, sample, *_encode_contrast(spec, contrast), is_default)
    build_constraints(spec, options)  # Raises if the constraints are contradictory.
    # If effects are linear in the treatment, the default contrast is a slope and extrapolates nothing.
    is_slope = not (spec.nonlinear_nodes or spec.treatment.knots or contrast.treated)
    values = [design.control] if is_slope else [design.control, *design.treated]
    warn_of_extrapolation(spec.treatment, np.array(values), "The contrast")
    return design, rebuild


def apply_form(design: Design, form: FunctionalForm) -> Design:
    """Return the design with another functional form, scaled on its stored rows."""
    spec = coding.build_unscaled_spec(design.spec.variables, design.options, form)
    totals = coding.sum_columns(spec, design.data.values, design.sample.weights)
    return replace(design, spec=coding.scale_spec(spec, totals))


def _list_frames(data: Any, options: Options) -> list[Any]:
    """Validate `data`, and return it as a list: one frame, or each completed data set."""
    is_list = isinstance(data, list | tuple) and len(data) > 0
    columns = options.list_columns()
    frames = [convert_from_polars(frame, columns) for frame in (data if is_list else [data])]
    limits.check_size(len(frames), limits.MAX_DATA_SETS, "completed data sets", "Use fewer.")
    for frame in frames:
        is_dask = hasattr(frame, "map_partitions") and hasattr(frame, "columns") and not is_list
        if not (isinstance(frame, pd.DataFrame) or is_dask):
            raise build_argument_error(
                "data",
                f"must be a pandas, polars or Dask data frame, not {format_type(data)}.",
                "Completed data sets are a list of pandas or polars frames." if is_list else "",
            )
        require_model_columns(frame.columns, options)
    check_combinations(FitRequest(options, completed=len(frames) > 1))
    return frames


def _encode_contrast(spec: ModelSpec, contrast: TreatmentContrast) -> tuple[float, list[float]]:
    """Return the coded control value and treated values."""
    treatment = spec.treatment
    treated = [treatment.encode_value(value, "treated") for value in contrast.treated]
    if treatment.levels:
        control = float(contrast.choose_control(treatment))
    elif contrast.control is not None:
        control = treatment.encode_value(contrast.control, "control")
    else:
        control = spec.get_mean(treatment)
    limits.check_size(
        len(treated), limits.MAX_LEVELS, f"values of {format_arg('treated')}", "Give fewer."
    )
    other_levels = [float(k) for k in range(len(treatment.levels or ())) if k != control]
    if control in treated or len(set(treated)) < len(treated):
        raise InputError(
            f"{format_arg('control')} and {format_arg('treated')} name the same value twice.",
            "They must differ.",
            argument="treated",
        )
    return control, treated or other_levels or [control + 1]
