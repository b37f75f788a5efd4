"""Tables of the potential-outcome means, the decomposition of the total effect, and E-values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.design.design import Design
from hcgpy.diagnostics.sparse_cells import warn_if_withheld
from hcgpy.errors import InputError, warn
from hcgpy.estimands.populations import read_profiles
from hcgpy.estimands.scales import SCALES
from hcgpy.graph.table import ProfileInput, build_effect_table
from hcgpy.inference.decomposition import (
    COMPONENTS,
    POTENTIAL_OUTCOMES,
    build_means_query,
    summarize_components,
)
from hcgpy.inference.effects import EffectRequest
from hcgpy.inference.intervals import Interval
from hcgpy.inference.many_profiles import summarize_effects
from hcgpy.inference.queries import summarize_query
from hcgpy.inference.study import Study
from hcgpy.messages import format_arg
from hcgpy.model.variables import warn_of_extrapolation
from hcgpy.numerics.arrays import Array
from hcgpy.results.effects import check_mediator_names, read_scale, repeat_by_comparison

_STATISTICS = ("estimate", "std_error", "conf_low", "conf_high")
# The approximate log risk ratio per standard deviation of the outcome (VanderWeele and Ding, 2017).
_LOG_RISK_RATIO_PER_SD = 0.91


def tabulate_potential_outcome_means(
    study: Study, at: ProfileInput, interval: Interval, others: str, scale: str
) -> pd.DataFrame:
    """Tabulate the means of the four potential outcomes Y(a, M(a'))."""
    design = study.design
    frame, populations = read_profiles(
        design, at, len(POTENTIAL_OUTCOMES) * len(design.comparisons), others
    )
    study.estimator.check_workload(len(populations))
    query = build_means_query(study, populations, read_scale(design, scale))
    numbers = summarize_query(study, query, interval)
    warn_if_withheld(study, numbers)
    return build_effect_table(
        frame,
        repeat_by_comparison(design, {"world": list(POTENTIAL_OUTCOMES)}),
        {name: numbers[name] for name in _STATISTICS},
    )


def tabulate_decomposition(
    study: Study,
    at: ProfileInput,
    hold: Mapping[str, Any] | None,
    interval: Interval,
    others: str,
    scale: str,
) -> pd.DataFrame:
    """Tabulate the natural and controlled effects, and the proportion mediated."""
    design, effect_scale = study.design, read_scale(study.design, scale)
    frame, populations = read_profiles(
        design, at, len(COMPONENTS) * len(design.comparisons), others
    )
    study.estimator.check_workload(2 * len(populations))
    numbers = summarize_components(
        study, populations, effect_scale, _read_held_values(design, hold), interval
    )
    warn_if_withheld(study, numbers)
    is_total, is_proportion = (
        np.tile([part == name for part in COMPONENTS], len(design.comparisons))
        for name in ("TE", "PM")
    )
    may_be_zero = (numbers["conf_low"][:, is_total] <= 0) & (numbers["conf_high"][:, is_total] >= 0)
    if may_be_zero.any():
        warn("The proportion mediated has no interval where the total effect may be zero.")
        for name in ("std_error", "conf_low", "conf_high", "p_value"):
            numbers[name][:, is_proportion] = np.where(
                may_be_zero, np.nan, numbers[name][:, is_proportion]
            )
    effects = effect_scale.transform_statistics(
        {name: values * ~is_proportion for name, values in numbers.items()}
    )
    numbers = {
        name: np.where(is_proportion, numbers[name], effects[name])
        for name in (*_STATISTICS, "p_value")
    }
    return build_effect_table(
        frame,
        repeat_by_comparison(
            design, {"effect": list(COMPONENTS), "meaning": list(COMPONENTS.values())}
        ),
        numbers,
    )


def _read_held_values(design: Design, hold: Mapping[str, Any] | None) -> Array:
    """Return the mediators' columns at the values in `hold`, else at their means or first levels."""
    spec = design.spec
    if not isinstance(hold, Mapping | None):
        raise InputError(
            f"{format_arg('hold')} must give values by mediator name.", argument="hold"
        )
    hold = hold or {}
    check_mediator_names(design, "hold", hold)
    columns = []
    for variable, span in zip(spec.mediators, spec.mediator_slices, strict=True):
        if variable.name in hold:
            coded = variable.encode_value(hold[variable.name], "hold")
            warn_of_extrapolation(variable, np.array([coded]), format_arg("hold"))
        else:
            coded = 0.0 if variable.levels else spec.get_mean(variable)
        columns.append(spec.encode_factor(variable, np.array(coded))[: span.stop - span.start])
    return np.concatenate(columns)


def tabulate_evalues(
    study: Study, at: ProfileInput, interval: Interval, others: str
) -> pd.DataFrame:
    """Tabulate HTE, HDE and HIE as risk ratios, with E-values for the estimate and the interval."""
    design, spec = study.design, study.design.spec
    is_continuous = spec.outcome.family.is_linear and not spec.outcome.is_binary
    request = EffectRequest(study, requested=("HTE", "HDE", "HIE"))
    if not is_continuous:
        request = replace(request, scale=SCALES["ratio"])
    frame, populations = read_profiles(design, at, request.rows_per_population, others)
    numbers = summarize_effects(request, populations, interval)
    warn_if_withheld(study, numbers)
    ratio, low, high = (numbers[name] for name in ("estimate", "conf_low", "conf_high"))
    if is_continuous:
        sd = spec.scale[spec.outcome_equation.column]
        ratio, low, high = (np.exp(_LOG_RISK_RATIO_PER_SD * x / sd) for x in (ratio, low, high))
    limit_nearest_null = np.clip(1.0, low, high)
    numbers = {
        "ratio": ratio,
        "conf_low": low,
        "conf_high": high,
        "e_value": _compute_e_value(ratio),
        "e_value_limit": _compute_e_value(limit_nearest_null),
    }
    return build_effect_table(
        frame, repeat_by_comparison(design, {"effect": list(request.names)}), numbers
    )


def _compute_e_value(ratio: Array) -> Array:
    ratio = np.maximum(ratio, 1 / ratio)
    return ratio + np.sqrt(ratio * (ratio - 1))
