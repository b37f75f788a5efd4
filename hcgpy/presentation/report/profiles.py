"""The effects and edge weights at each profile of the controls, as in `effects` and `graph`."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from hcgpy.estimands.populations import build_profiles
from hcgpy.inference.effects import EffectRequest
from hcgpy.inference.intervals import Interval, Statistics, join_statistics
from hcgpy.inference.many_profiles import summarize_effects
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array
from hcgpy.presentation.report.controls import ModeratorControl, iterate_subsets
from hcgpy.results.learned import LearnedModel, compute_baseline_means


@dataclass(frozen=True)
class ProfileResults:
    """The precomputed results that the page looks up. The first profile is the whole sample."""

    settings: list[dict[int, int]]  # the grid index of each control that is set, by control index
    numbers: Statistics  # each (profiles, comparisons × rows)
    predictors: Array  # (edges,): the linear predictor that each edge leads into
    columns: Array  # (edges,): its source column in the model matrix
    weights: Array  # (profiles, edges), zero where a profile lacks the edge


def evaluate_profiles(
    request: EffectRequest, controls: list[ModeratorControl], interval: Interval
) -> ProfileResults:
    """Evaluate the effects and edge weights at every profile that `controls` can select."""
    study, settings, numbers, means = request.study, [], [], []
    for subset in iterate_subsets(controls):
        # Use the fit's order of moderators, which a user's `at` most likely has too.
        subset = tuple(
            sorted(
                subset, key=lambda k: study.design.spec.variable_index[controls[k].variable.name]
            )
        )
        grid_indices = list(product(*(range(len(controls[k].grid)) for k in subset)))
        coded = np.array(list(product(*(controls[k].grid for k in subset))), float)
        populations = build_profiles(
            study.design, [controls[k].variable for k in subset], coded, "given"
        )
        settings += [dict(zip(subset, each, strict=True)) for each in grid_indices]
        numbers.append(summarize_effects(request, populations, interval))
        means.append(compute_baseline_means(study, populations))
    return ProfileResults(
        settings,
        join_statistics(numbers, axis=0),
        *_compute_edge_weights(study, np.concatenate(means)),
    )


def _compute_edge_weights(study: Study, means: Array) -> tuple[Array, Array, Array]:
    """Return the target, source and weights of the edges that any profile has."""
    model = LearnedModel.from_study(study)
    shown = model.fix_baseline(means[0]).graph_columns
    # A profile has an edge only if the whole graph has it, or an interaction with its source.
    possible = model.coefficients.slopes[0] != 0
    for column, _, source in study.design.spec.interaction_columns:
        possible[:, source] |= possible[:, column]
    predictors, positions = np.nonzero(possible[:, shown])
    columns = shown[positions]
    weights = np.array(
        [model.fix_baseline(x).coefficients.slopes[0, predictors, columns] for x in means]
    )
    kept = weights.any(axis=0)
    return predictors[kept], columns[kept], weights[:, kept]
