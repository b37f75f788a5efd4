"""Tables of path-specific effects, and of sensitivity to unmeasured confounding."""

from typing import Any

import numpy as np
import pandas as pd

from hcgpy import limits
from hcgpy.diagnostics.sparse_cells import warn_if_withheld
from hcgpy.errors import InputError, check_integer
from hcgpy.estimands.populations import read_profiles
from hcgpy.graph.table import STATISTIC_COLUMNS, ProfileInput, build_effect_table, to_list
from hcgpy.inference.confounded_treatment import (
    EFFECTS,
    build_treatment_query,
    find_treatment_rho_zero,
)
from hcgpy.inference.intervals import Interval
from hcgpy.inference.paths import PathCase, build_paths_query, find_largest_chains
from hcgpy.inference.queries import summarize_query
from hcgpy.inference.sensitivity import build_sensitivity_query, find_rho_zero
from hcgpy.inference.study import Study
from hcgpy.messages import format_arg
from hcgpy.numerics.arrays import Array
from hcgpy.results.effects import get_comparison_labels, repeat_by_comparison

DEFAULT_RHO = np.arange(-9, 10) / 10


def tabulate_paths(
    study: Study, at: ProfileInput, max_paths: int, interval: Interval, others: str
) -> pd.DataFrame:
    """Tabulate the path-specific effects, largest first within each profile and comparison."""
    design, names = study.design, study.design.options.mediators
    max_paths = check_integer("max_paths", max_paths, 1, limits.MAX_PATHS)
    frame, populations = read_profiles(design, at, 1, others)
    count = len(populations) * len(design.comparisons) * min(max_paths, 2 ** len(names) - 1)
    limits.check_size(
        count,
        10 * limits.MAX_PATHS,
        "paths",
        f"Ask for fewer profiles, or lower {format_arg('max_paths')}.",
    )
    study.estimator.check_workload(count)
    cases = [
        PathCase(
            population, comparison, find_largest_chains(study, population, comparison, max_paths)
        )
        for population in (populations[row : row + 1] for row in range(len(populations)))
        for comparison in design.comparisons
    ]
    chains = [chain for case in cases for chain in case.chains]
    case = np.repeat(np.arange(len(cases)), [len(case.chains) for case in cases])
    profile, comparison = np.divmod(case, len(design.comparisons))
    numbers = {name: np.empty(0) for name in STATISTIC_COLUMNS}
    if chains:
        numbers = summarize_query(study, build_paths_query(study, cases), interval)
    warn_if_withheld(study, numbers)

    columns: dict[str, Any] = {
        name: pd.Series(values).array.take(comparison)
        for name, values in get_comparison_labels(design).items()
    }
    columns["path"] = pd.array([" -> ".join(names[i] for i in chain) for chain in chains], "str")
    columns |= {name: values.ravel() for name, values in numbers.items()}
    columns["oriented"] = _flag_oriented_paths(study, chains)
    table = build_effect_table(frame.iloc[profile], {}, {}, columns)
    return table.iloc[np.lexsort((-table["estimate"].abs(), case))].reset_index(drop=True)


def _flag_oriented_paths(study: Study, chains: list[tuple[int, ...]]) -> Array:
    """(chains,) bool: whether the chain, and every selected edge at its mediators, is oriented."""
    may_precede, first = study.orders.may_precede, study.design.spec.first_mediator_term
    s = len(may_precede)
    selected = study.point.fits.selected[0, :s, first : first + s]
    has_unoriented_edge = ((selected | selected.T) & may_precede & may_precede.T).any(axis=1)
    return ~np.array(
        [
            may_precede[chain[1:], chain[:-1]].any() or has_unoriented_edge[chain].any()
            for chain in map(list, chains)
        ],
        bool,
    )


def read_rho(rho: Any) -> Array:
    """Validate the argument `rho`, and return its error correlations as an array."""
    if rho is None:
        return DEFAULT_RHO
    rho = np.asarray(pd.to_numeric(to_list(rho), errors="coerce"), float)
    if not (len(rho) and (np.abs(rho) < 1).all()):
        raise InputError(
            f"{format_arg('rho')} must hold correlations strictly between -1 and 1.", argument="rho"
        )
    return rho


def tabulate_treatment_sensitivity(
    study: Study, at: ProfileInput, rho: Any, interval: Interval, others: str
) -> pd.DataFrame:
    """Tabulate HTE and HDE at each correlation `rho` of the treatment's and the outcome's errors."""
    design, rho = study.design, read_rho(rho)
    frame, populations = read_profiles(
        design, at, len(EFFECTS) * len(rho) * len(design.comparisons), others
    )
    study.estimator.check_workload(len(populations) * len(rho))
    numbers = summarize_query(study, build_treatment_query(study, populations, rho), interval)
    warn_if_withheld(study, numbers)
    rho_zero = np.stack(
        [find_treatment_rho_zero(study, populations, c) for c in design.comparisons], axis=1
    )
    numbers["rho_zero"] = np.repeat(rho_zero.ravel(), len(rho))
    labels = {
        "effect": [effect for effect in EFFECTS for _ in rho],
        "rho": rho.tolist() * len(EFFECTS),
    }
    return build_effect_table(frame, repeat_by_comparison(design, labels), numbers).drop(
        columns=["bound_low", "bound_high"]
    )


def tabulate_mediator_sensitivity(
    study: Study, at: ProfileInput, rho: Any, interval: Interval, others: str = "given"
) -> pd.DataFrame:
    """Tabulate HIE and HDM at each correlation `rho` of a mediator's and the outcome's errors."""
    design, names, rho = study.design, study.design.options.mediators, read_rho(rho)
    frame, populations = read_profiles(
        design, at, 2 * len(names) * len(rho) * len(design.comparisons), others
    )
    study.estimator.check_workload(len(populations) * len(names) * len(rho))
    labels = {
        "effect": [effect for effect in ("HIE", "HDM") for _ in range(len(names) * len(rho))],
        "mediator": [name for name in names for _ in rho] * 2,
        "rho": rho.tolist() * 2 * len(names),
    }
    query, rows = build_sensitivity_query(study, populations, rho)
    numbers = {
        name: values[:, rows] for name, values in summarize_query(study, query, interval).items()
    }
    warn_if_withheld(study, numbers)
    rho_zero = np.stack([find_rho_zero(study, populations, c) for c in design.comparisons], axis=2)
    for name, values in zip(("rho_zero", "rho_zero_low", "rho_zero_high"), rho_zero, strict=True):
        numbers[name] = np.repeat(values.ravel(), len(rho))
    return build_effect_table(frame, repeat_by_comparison(design, labels), numbers)
