"""Honest subgroup analysis: rules are searched in one half of the rows, and estimated in the other."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.cate.analysis_sample import (
    assign_study_folds,
    build_analysis_sample,
    get_completed_values,
)
from hcgpy.cate.prediction_data import PredictionData
from hcgpy.cate.refit import refit_study
from hcgpy.cate.result import PrintableResult, describe_outcome_mean, format_estimates
from hcgpy.cate.rules import Rule
from hcgpy.cate.subgroup_search import SubgroupSearch
from hcgpy.design.design import Design
from hcgpy.errors import InputError, check_integer
from hcgpy.formatting import Section, Summary, format_count
from hcgpy.graph.graph import Graph
from hcgpy.graph.table import STATISTIC_COLUMNS
from hcgpy.inference.effect_values import OVERALL
from hcgpy.inference.effects import EffectRequest
from hcgpy.inference.intervals import Interval
from hcgpy.inference.study import Study
from hcgpy.messages import format_arg, format_value
from hcgpy.numerics.blas import limit_blas_threads
from hcgpy.results.effects import get_comparison_labels, tabulate_effects
from hcgpy.results.learned import build_learned_graph

# Each subgroup costs a full fit.
_MAX_GROUPS = 8
# A subgroup needs this many rows in each half, so that its equations can be fitted.
_MIN_ROW_COUNT = 50
_MIN_ROWS_PER_COLUMN = 3
# If a fit fails, the next search requires this multiple of the smallest subgroup's size.
_RETRY_SIZE_FACTOR = 1.5


@dataclass(frozen=True, eq=False, repr=False)
class Subgroups(PrintableResult):
    """Data-driven subgroups with honest estimates, as :meth:`Fit.subgroups` returns them.

    If none was found, the table and both mappings are empty.

    Attributes
    ----------
    table
        Each ``subgroup``'s rule; its ``n`` rows in the study; the ``n_held_out`` that its estimates
        come from; and then the columns of :meth:`Fit.effects`.
    graphs
        Each subgroup's :class:`Graph` on the treatment, the mediators and the outcome, by rule.
    fits
        The :class:`Fit` to each subgroup's held-out rows, by rule, for figures and other estimands.
    members
        The ``subgroup`` of each row of `data`, with its index. It is ``None`` if no data are given
        and the fit keeps only a subsample of its rows.
    """

    table: pd.DataFrame
    graphs: dict[str, Graph]
    fits: dict[str, Any]
    members: pd.DataFrame | None


def find_subgroups(
    study: Study,
    data: PredictionData | None,
    max_groups: int,
    min_share: float,
    interval: Interval,
    make_fit: Callable[[Study], Any],
) -> Subgroups:
    """Search for subgroups and fit each. If a fit fails, search again with a larger minimum size."""
    design = study.design
    max_groups = check_integer("max_groups", max_groups, 2, _MAX_GROUPS)
    if not (isinstance(min_share, numbers.Real) and 0 < min_share < 0.5):
        raise InputError(
            f"{format_arg('min_share')} must lie between 0 and 0.5, not {format_value(min_share)}.",
            argument="min_share",
        )
    with limit_blas_threads():
        sample = build_analysis_sample(design)
        is_held_out = assign_study_folds(sample, 2) == 1
        training = sample[~is_held_out[sample.indices]]
        search = SubgroupSearch(study, training)
    column_count = training.baseline.shape[1] + len(design.spec.mediator_columns)
    min_size = max(min_share * len(training), _MIN_ROW_COUNT, _MIN_ROWS_PER_COLUMN * column_count)

    def fit_subgroup(rule: Rule) -> Study:
        is_member = rule.match_rows(design.sample.values).all(axis=0)  # in every imputation
        return refit_study(study, np.flatnonzero(is_held_out & is_member))

    while True:
        rules = search.partition_rows(max_groups, min_size)
        try:
            groups = {rule: fit_subgroup(rule) for rule in rules}
            break
        except InputError:
            min_size = _RETRY_SIZE_FACTOR * min(r.match_rows(training.values).sum() for r in rules)

    table = _tabulate_subgroups(design, groups, interval)
    smallest_share = min_size / len(training) if search.find_split(Rule(), min_size) else None
    members = None
    if data is not None:
        labels = np.full(len(data.values), None)
        for rule in rules:
            labels[rule.match_rows(data.values)] = str(rule)
        members = data.build_table({"subgroup": pd.Categorical(labels, list(map(str, rules)))})
    return Subgroups(
        _summarize_subgroups(design, table, len(training), smallest_share, interval.level),
        table,
        {str(rule): build_learned_graph(group, {}) for rule, group in groups.items()},
        {str(rule): make_fit(group) for rule, group in groups.items()},
        members,
    )


def _tabulate_subgroups(
    design: Design, groups: dict[Rule, Study], interval: Interval
) -> pd.DataFrame:
    values, tables = get_completed_values(design), []
    for rule, group in groups.items():
        effects = tabulate_effects(EffectRequest(group), None, interval)
        labels = {
            "subgroup": str(rule),
            "n": round(design.sample.n_obs * rule.match_rows(values).mean()),
            "n_held_out": group.design.sample.n_obs,
        }
        tables.append(pd.DataFrame(labels, effects.index).join(effects))
    if tables:
        return pd.concat(tables, ignore_index=True)
    dtypes = {"subgroup": str, "n": int, "n_held_out": int}
    dtypes |= dict.fromkeys([*get_comparison_labels(design), "effect", "mediator"], str)
    dtypes |= dict.fromkeys(STATISTIC_COLUMNS, float)
    return pd.DataFrame(columns=list(dtypes)).astype(dtypes)


def _summarize_subgroups(
    design: Design, table: pd.DataFrame, row_count: int, smallest_share: float | None, level: float
) -> Summary:
    """Summarize a search of `row_count` rows. `smallest_share` is None if no split was testable."""
    rows = format_count(row_count, "row")
    if smallest_share is None:
        line = (
            f"No split could be tested. No rule divides the {rows} of the training half into two "
            "subgroups that each have enough rows in every arm, and enough of any clusters and events."
        )
    elif table.empty:
        line = (
            f"None was found. In the {rows} searched, no split gave a significant difference in "
            f"effects. Subgroups under {smallest_share:.0%} of the rows were not tested, and small "
            "differences may have been missed."
        )
    else:
        line = (
            f"{table['subgroup'].nunique()} were found in {rows}. Their effects on "
            f"{describe_outcome_mean(design)} are estimated in the held-out half of the data."
        )
    sections = [Section("Subgroups", [line])]
    effects = [*OVERALL, "HDM"] if len(design.options.mediators) > 1 else OVERALL
    for rule, group in table[table["effect"].isin(effects)].groupby("subgroup", sort=False):
        labels = (group["effect"] + " " + group["mediator"].fillna("")).str.strip()
        cells = format_estimates(group.assign(effect=labels), ["treated", "level", "effect"], level)
        size, held_out_size = group[["n", "n_held_out"]].iloc[0]
        title = f"{rule} ({format_count(size, 'row')}, {held_out_size:,} held out)"
        sections.append(Section(title, [], cells))
    return Summary(sections)
