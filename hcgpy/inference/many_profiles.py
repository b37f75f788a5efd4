"""Percentile intervals at very many profiles, without evaluating every draw at each.

If the outcome's slopes do not depend on x, each draw of an effect is linear in a basis φ(x). Within a
small bounding box of profiles, few draws can then be in a tail or change sign, and only those are
evaluated. The results equal those of `Interval.summarize_draws`, in at most a third of the time at
100,000 profiles.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hcgpy.estimands.populations import Populations
from hcgpy.fitting.replicates import Replicates
from hcgpy.graph.table import STATISTIC_COLUMNS
from hcgpy.inference.effect_values import Effects
from hcgpy.inference.effects import EffectRequest, build_effects_query
from hcgpy.inference.intervals import Interval, Statistics, stack_values
from hcgpy.inference.queries import summarize_query
from hcgpy.inference.reselection import Reselection
from hcgpy.numerics.arrays import Array, make_slices, split_range
from hcgpy.numerics.parallel import run_blocks

# With fewer profiles, or more continuous moderators, boxes are too wide to exclude many draws.
MIN_PROFILES, MAX_CONTINUOUS_MODERATORS = 5_000, 3
# A box has up to this multiple of √profiles, and up to this many. Larger boxes exclude fewer draws,
# and smaller ones spend more time on their bounds.
_BOX_SIZE_FACTOR, _MAX_BOX_SIZE = 3, 1024


def summarize_effects(
    request: EffectRequest, populations: Populations, interval: Interval
) -> Statistics:
    """Return the statistics of the effects table. Duplicate populations are evaluated once."""
    study, (distinct, inverse) = request.study, populations.deduplicate_profiles()
    study.estimator.check_workload(len(distinct))
    is_boxed = np.full(len(distinct), _can_use_boxes(request, distinct, interval))
    if is_boxed.any() and study.needs_widening:  # Widened draws are not linear in φ.
        inverse_df = build_effects_query(request, distinct).compute_inverse_df(slice(None))
        is_boxed = ~inverse_df.any(axis=1)
    if is_boxed.sum() >= MIN_PROFILES:
        statistics = _summarize_in_boxes(request, distinct, is_boxed, interval)
        if not is_boxed.all():
            query = build_effects_query(request, distinct[~is_boxed])
            for name, values in summarize_query(study, query, interval).items():
                statistics[name][~is_boxed] = values
    else:
        statistics = summarize_query(study, build_effects_query(request, distinct), interval)
    return request.scale.transform_statistics(
        {name: statistics.pop(name)[inverse] for name in list(statistics)}
    )


def _can_use_boxes(request: EffectRequest, profiles: Populations, interval: Interval) -> bool:
    study = request.study
    estimand = request.build_estimand(profiles[:1], study.design.comparisons[0])
    return (
        len(profiles) >= MIN_PROFILES
        and sum(not v.is_discrete for v in profiles.variables) <= MAX_CONTINUOUS_MODERATORS
        and not request.scale.is_ratio
        and interval == Interval("percentile", interval.level, interval.n_boot)
        and interval.n_boot > 0
        and len(study.point) == 1
        and study.estimator.estimate_linear_basis(study.point, estimand) is not None
    )


def _build_linear_forms(
    request: EffectRequest, replicates: Replicates, profiles: Populations
) -> tuple[Array, Array]:
    """Return φ (profiles, q), and the coefficients (3, rows, q, replicates) of the effects on it.

    The first axis has the estimate, then the effect under each of the two extreme orders.
    """
    bases, parts = [], []
    for comparison in request.study.design.comparisons:
        estimand = request.build_estimand(profiles, comparison)
        linear = request.study.estimator.estimate_linear_basis(replicates, estimand)
        assert linear is not None
        basis, means = linear
        effects = Effects.from_means(means, request.scale)
        extremes = [effects] * 2
        if effects.plausible is not None:
            extremes = [replace(effects, plausible=effects.plausible[:, :, [k]]) for k in (0, 1)]
        rows = [stack_values(e.list_row_groups(request.names)) for e in (effects, *extremes)]
        bases.append(basis)
        parts.append(np.stack([rows[0].estimate, rows[1].low, rows[2].low]).swapaxes(1, 2))
    # Each comparison has its own basis, so the coefficients are block diagonal.
    phi = np.hstack(bases)
    forms = np.zeros((3, len(parts), len(request.rows), phi.shape[1], len(replicates)))
    for k, columns in enumerate(make_slices([basis.shape[1] for basis in bases])):
        forms[:, k, :, columns] = parts[k]
    return phi, forms.reshape(3, -1, *forms.shape[3:])


def _summarize_in_boxes(
    request: EffectRequest, profiles: Populations, is_boxed: Array, interval: Interval
) -> Statistics:
    """Return the statistics of all profiles, uninitialized except where `is_boxed`."""
    study = request.study
    phi, point = _build_linear_forms(request, study.point, profiles)
    draws, *extremes = _build_linear_forms(request, study.bootstrap, profiles)[1]
    pairs, rank = np.stack(extremes, axis=1), int(interval.compute_rank(interval.tail))
    if study.reselection is not None:
        draws = study.reselection(draws)
    deviations = draws - draws.mean(axis=-1, keepdims=True)
    cov = deviations @ deviations.mT / (interval.n_boot - 1)
    points = profiles.coded / np.maximum(profiles.coded.std(axis=0), np.finfo(float).tiny)
    boxes = list(_split_into_boxes(points, np.flatnonzero(is_boxed)))

    def summarize_box(span: slice) -> Statistics:
        x = phi[boxes[span.start]]
        (low, below), (high, above) = (
            np.dstack([_summarize_tail(sign * pair, x, rank, study.reselection) for pair in pairs])
            for sign in (1, -1)
        )
        estimate, first, second = (x @ form[..., 0].T for form in point)
        return {
            "estimate": estimate,
            "std_error": np.sqrt(np.maximum(np.vecdot(x @ cov, x), 0)).T,
            "conf_low": low,
            "conf_high": 0.0 - high,
            "p_value": interval.compute_percentile_p(below, above),
            "bound_low": np.minimum(first, second),
            "bound_high": np.maximum(first, second),
        }

    statistics = {name: np.empty((len(phi), len(draws))) for name in STATISTIC_COLUMNS}
    spans, label = split_range(len(boxes), 1), study.estimator.get_progress_label("Effects")
    for span, part in run_blocks(summarize_box, spans, study.estimator.n_jobs, label):
        for name, values in part.items():
            statistics[name][boxes[span.start]] = values
    return statistics


def _split_into_boxes(points: Array, members: Array) -> Iterator[Array]:
    """Yield the leaves of a k-d tree of the `members` among `points`."""
    if len(members) <= min(_BOX_SIZE_FACTOR * np.sqrt(len(points)), _MAX_BOX_SIZE):
        yield members
        return
    widest = points[members, np.ptp(points[members], axis=0).argmax()]
    for half in np.array_split(members[np.argsort(widest, kind="stable")], 2):
        yield from _split_into_boxes(points, half)


def _summarize_tail(pair: Array, phi: Array, rank: int, reselection: Reselection | None) -> Array:
    """Return (2, profiles): a row's order statistic of `rank`, and its count of draws ≤ 0.

    A draw is the minimum of a `pair` of linear forms (2, q, draws) of φ (profiles, q).
    """
    if reselection is not None:
        pair, phi = _apply_reselection(pair, phi, reselection)
    return np.stack([_find_order_statistic(pair, phi, rank), _count_nonpositive(pair, phi)])


def _find_order_statistic(pair: Array, phi: Array, rank: int) -> Array:
    # A form that all draws share does not change their ranks, and would only loosen the bounds.
    means = pair.mean(axis=-1)
    common = means[(means @ phi[0]).argmin()]
    pair = pair - common[:, None]
    lower, upper = (bounds.min(axis=0) for bounds in _bound_forms(pair, phi))
    ceiling = np.partition(upper, rank - 1)[rank - 1]  # No profile's order statistic exceeds it.
    tail = np.minimum(*(phi @ pair[..., lower < ceiling]))
    if tail.shape[1] < rank:
        return phi @ common + ceiling
    return phi @ common + np.minimum(np.partition(tail, rank - 1)[:, rank - 1], ceiling)


def _count_nonpositive(pair: Array, phi: Array) -> Array:
    lower, upper = (bounds.min(axis=0) for bounds in _bound_forms(pair, phi))
    undetermined = np.minimum(*(phi @ pair[..., (lower <= 0) & (upper > 0)]))
    return (upper <= 0).sum() + (undetermined <= 0).sum(axis=1)


def _apply_reselection(pair: Array, phi: Array, reselection: Reselection) -> tuple[Array, Array]:
    """Return the forms and φ of the adjusted draws. The regression slopes are appended to φ."""
    lower, upper = _bound_forms(pair[0] - pair[1], phi)
    crosses = (lower < 0) & (upper > 0)  # Which form is the smaller depends on the profile.
    smaller = np.where(upper <= 0, pair[0], pair[1])
    slopes = phi @ (smaller[:, ~crosses] @ reselection.regression[~crosses])
    slopes += np.minimum(*(phi @ pair[..., crosses])) @ reselection.regression[crosses]
    changes = np.stack([reselection.changes] * 2)
    return np.concatenate([pair, changes], axis=1), np.hstack([phi, slopes])


def _bound_forms(forms: Array, phi: Array) -> tuple[Array, Array]:
    """Return the minimum and maximum of linear forms (..., q, draws) over the bounding box of φ.

    The entries of φ are correlated, so the box is far tighter along their principal axes.
    """
    offsets = phi - phi[0]
    axes = np.linalg.eigh(offsets.T @ offsets)[1].T
    coordinates, rotated = axes @ phi.T, axes @ forms
    low, high = coordinates.min(axis=1), coordinates.max(axis=1)
    center, radius = (low + high) / 2 @ rotated, (high - low) / 2 @ np.abs(rotated)
    return center - radius, center + radius
