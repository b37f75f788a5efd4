"""The selected edges that a diagram shows, with their raw and standardized weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.arguments.validation import check_boolean
from hcgpy.design.design import Design
from hcgpy.errors import InputError
from hcgpy.graph.table import ProfileInput
from hcgpy.inference.effect_values import BY_MEDIATOR
from hcgpy.inference.effects import EffectRequest
from hcgpy.inference.intervals import Interval
from hcgpy.inference.study import Study
from hcgpy.messages import format_arg
from hcgpy.numerics.arrays import Array
from hcgpy.presentation.labels import Labels
from hcgpy.presentation.plots.selection import (
    NameSelection,
    rank_mediators,
    select_comparisons,
    select_mediators,
    select_profiles,
)
from hcgpy.presentation.summary.description import describe_edge_weights
from hcgpy.results.effects import tabulate_effects
from hcgpy.results.learned import LearnedModel, compute_profile_means

_MAX_PROFILES = 12
# A smaller standardized weight is the rounding error of an interaction at its moderator's mean.
_ZERO_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Subgraph:
    """The whole graph, or the graph at each profile, on a subset of the model matrix's columns."""

    titles: list[str]
    columns: list[int]  # in causal order
    edges: pd.DataFrame  # panel, source and target (column indices), weight, standardized
    notes: list[str]


def iterate_subgraphs(
    study: Study,
    at: ProfileInput,
    mediators: NameSelection,
    covariates: bool,
    max_mediators: int,
    others: str,
    arm: Any = None,
    is_averaged: bool = False,
) -> Iterator[Subgraph]:
    """The graph with up to `max_mediators`, then with one fewer each time, for a caller to fit.

    Mediators that the user names are never dropped. If `is_averaged`, the graph is that at the
    sample's average, with every interaction absorbed into the edges of its factors.
    """
    design, spec, labels = study.design, study.design.spec, Labels(study.design)
    if check_boolean("covariates", covariates) and at is not None:
        raise InputError(
            "The graph at a profile has no covariates.",
            f"Omit {format_arg('at')} or {format_arg('covariates')}.",
            argument="covariates",
        )
    profiles = select_profiles(design, at, _MAX_PROFILES)
    comparisons = select_comparisons(design, arm)
    models = [LearnedModel.from_study(study)]
    if is_averaged or at is not None:
        models = [
            models[0].fix_baseline(compute_profile_means(study, profiles.iloc[[row]], others))
            for row in range(len(profiles))
        ]
    slopes = np.concatenate([model.coefficients.slopes for model in models])
    nodes = np.setdiff1d(models[0].graph_columns, _find_excluded_arm_columns(design, comparisons))
    if is_averaged:
        slopes = _absorb_interactions(design, slopes, models[0].mean)
        nodes = np.setdiff1d(nodes, spec.interaction_columns[:, 0])
    edges = _tabulate_edges(study, slopes)
    default_title = "" if at is None else "Sample average"
    titles = [title or default_title for title in labels.format_profiles(profiles)]

    @cache
    def rank_by_effect() -> list[str]:
        request = EffectRequest(study.drop_resamples(), requested=BY_MEDIATOR)
        table = tabulate_effects(request, profiles, Interval("percentile", 0.95, 0), others)
        comparison = np.arange(len(table)) // len(request.rows) % len(design.comparisons)
        return rank_mediators(table[np.isin(comparison, comparisons)])

    all_mediators = list(design.options.mediators)
    counts = range(min(max_mediators, len(all_mediators)), 0, -1)
    for count in counts if mediators is None else [max_mediators]:
        get_ranking = rank_by_effect if count < len(all_mediators) else all_mediators.copy
        selected, notes = select_mediators(design, mediators, count, get_ranking)
        hidden = set(all_mediators) - set(selected)
        if hidden:
            notes.append("Paths through the others are not drawn.")
        if design.options.covariates and not covariates:
            hidden |= set(design.options.covariates)
            notes.append("Covariates are adjusted for but not drawn.")
        hidden_terms = [k for k, term in enumerate(spec.terms) if hidden & set(term.variables)]
        columns = nodes[~np.isin(spec.column_terms[nodes], hidden_terms)].tolist()
        if len(slopes) > 1 and (slopes[:, :, columns] == slopes[:1, :, columns]).all():
            notes.insert(
                0, "The panels are identical, as no selected edge differs between the profiles."
            )
        yield Subgraph(
            titles,
            _sort_causally(study, columns),
            edges[edges["source"].isin(columns) & edges["target"].isin(columns)],
            notes + describe_edge_weights(design, labels.format_column, hidden),
        )


def _find_excluded_arm_columns(design: Design, comparisons: list[int]) -> Array:
    """The columns of the arms that are not drawn, and of their interactions."""
    spec = design.spec
    arms = np.flatnonzero(spec.roles == "treatment")
    if not spec.treatment.levels or len(comparisons) == len(design.comparisons):
        return arms[:0]
    # An arm is compared with the control, which has a column unless it is the first level.
    kept = [design.control, *(design.comparisons[k].treated for k in comparisons)]
    columns = arms[~np.isin(np.arange(1, len(arms) + 1), kept)].tolist()
    for interaction, left, right in spec.interaction_columns:
        if left in columns or right in columns:
            columns.append(interaction)
    return np.array(columns, int)


def _absorb_interactions(design: Design, slopes: Array, mean: Array) -> Array:
    """Add each interaction's slope to those of its factors, at the `mean` of the other factor."""
    slopes = slopes.copy()
    for interaction, left, right in design.spec.interaction_columns[::-1]:
        slopes[:, :, right] += mean[left] * slopes[:, :, interaction]
        slopes[:, :, left] += mean[right] * slopes[:, :, interaction]
        slopes[:, :, interaction] = 0.0
    return slopes


def _tabulate_edges(study: Study, slopes: Array) -> pd.DataFrame:
    """A row for each nonzero entry of `slopes` (panels, predictors, d)."""
    spec = study.design.spec
    panel, source, predictor = np.nonzero(slopes.swapaxes(1, 2))
    target = spec.node_columns[spec.predictor_nodes[predictor]]
    weight = slopes[panel, predictor, source]
    size = weight * spec.scale[source] / _compute_target_sds(study)[predictor]
    edges = pd.DataFrame(
        {"source": source, "target": target, "weight": weight, "panel": panel, "standardized": size}
    )
    return edges[np.abs(size) > _ZERO_TOLERANCE]


def _sort_causally(study: Study, columns: list[int]) -> list[int]:
    spec = study.design.spec
    rank, first = np.arange(len(spec.terms) + 1), spec.first_mediator_term
    rank[first + study.tuning.order] = first + np.arange(len(study.tuning.order))
    return sorted(columns, key=lambda column: rank[spec.column_terms[column]])


def _compute_target_sds(study: Study) -> Array:
    """(predictors,): each node's SD, or that of its latent response under a non-identity link."""
    design, spec, coefficients = study.design, study.design.spec, study.point.fits.coefficients
    sds = spec.scale[spec.node_columns[spec.predictor_nodes]]
    for predictor in np.flatnonzero(np.isin(spec.predictor_nodes, spec.nonlinear_nodes)):
        linear_predictor = coefficients.slopes[0, predictor] @ design.data.columns[1:]
        variance = np.cov(linear_predictor, aweights=design.sample.weights, ddof=0)
        sds[predictor] = np.sqrt(
            variance + coefficients.sd[0, spec.predictor_nodes[predictor]] ** 2
        )
    return sds
