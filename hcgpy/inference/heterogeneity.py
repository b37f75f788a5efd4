"""Effect modification: slopes of the effects in the moderators, and Johnson–Neyman regions."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from hcgpy.estimands.populations import Populations
from hcgpy.inference.effects import EffectRequest, build_effects_query
from hcgpy.inference.intervals import (
    Estimates,
    Interval,
    Statistics,
    compute_joint_p_values,
    join_estimates,
)
from hcgpy.inference.queries import iterate_estimates
from hcgpy.model.spec import ModelSpec
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.blas import limit_blas_threads


def list_moderator_steps(spec: ModelSpec, moderator: Variable) -> list[tuple[float, float]]:
    """Return the pairs of coded values between which a moderator's slopes are computed.

    They are the reference and each other level, adjacent knots, or the mean ± one standard
    deviation, which gives the exact slope of a linear model.
    """
    if moderator.levels:
        return [(0.0, float(k)) for k in range(1, len(moderator.levels))]
    if moderator.knots or moderator.is_binary:
        return list(pairwise(moderator.knots or [moderator.low, moderator.high]))
    mean, sd = spec.get_mean(moderator), spec.scale[spec.get_columns(moderator).start]
    half_width = min(sd, mean - moderator.low, moderator.high - mean)
    return [(mean - half_width, mean + half_width)]


def summarize_slopes(request: EffectRequest, interval: Interval) -> Statistics:
    """Return the statistics (steps, rows) of the slopes, and the joint test that all are zero."""
    moderators = request.study.design.spec.get_variables_by_role("moderator")
    slopes = join_estimates([_estimate_slopes(request, x, interval) for x in moderators], axis=0)
    statistics = interval.finalize_statistics(interval.summarize_draws(slopes))
    joint = compute_joint_p_values(slopes, statistics["p_value"])
    statistics["joint_p_value"] = np.tile(joint, (len(slopes.point.low), 1))
    return request.scale.transform_statistics(statistics)


@limit_blas_threads()
def _estimate_slopes(request: EffectRequest, moderator: Variable, interval: Interval) -> Estimates:
    """Estimate the slopes in one moderator, with the others at their marginal distribution."""
    study, request = request.study, replace(request, is_linearized=True)
    start, end = np.array(list_moderator_steps(study.design.spec, moderator)).T[..., None]
    at, versus = Populations([moderator], end), Populations([moderator], start)
    query = build_effects_query(request, at, versus)
    groups = iterate_estimates(study, query, slice(None), interval.needs_jackknife)
    contrasts, lengths = join_estimates(list(groups), axis=1), (end - start)[..., None]
    return contrasts if moderator.levels else contrasts.map_values(lambda values: values / lengths)


def find_sign_regions(grid: Array, low: Array, high: Array) -> list[tuple[float, float, int]]:
    """Split `grid` where a confidence limit crosses zero, and return each region's (start, end, sign).

    The sign is 0 where the interval contains zero or is withheld. Limits are interpolated linearly.
    """
    low, high = np.nan_to_num(low), np.nan_to_num(high)
    cuts = [grid[[0, -1]]]
    for limit in (low, -high):
        k = np.flatnonzero(np.diff(limit > 0))
        cuts.append(grid[k] + (grid[k + 1] - grid[k]) * limit[k] / (limit[k] - limit[k + 1]))
    edges = np.unique(np.concatenate(cuts))
    middles = (edges[:-1] + edges[1:]) / 2
    signs = (np.interp(middles, grid, low) > 0).astype(int) - (np.interp(middles, grid, high) < 0)
    return list(zip(edges[:-1], edges[1:], signs, strict=True))
