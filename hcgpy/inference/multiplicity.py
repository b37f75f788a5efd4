"""P-values adjusted for testing many mediators."""

import numpy as np

from hcgpy.inference.effects import EffectRequest
from hcgpy.numerics.arrays import Array

# This is subtracted from the number of two-path discoveries. Under the global null the false discovery
# rate would otherwise be at its limit, with no margin for error in the tests' far tails. With many
# discoveries it is negligible.
_DISCOVERY_OFFSET = 1 / 3


def adjust_holm(p_values: Array) -> Array:
    """Return Holm's step-down adjusted p-values along the last axis, ignoring NaN."""
    order, ordered, test_count = _sort_p_values(p_values)
    steps = np.fmax.accumulate(ordered * (test_count - np.arange(ordered.shape[-1])), axis=-1)
    return _restore_order(np.where(np.isnan(ordered), np.nan, steps), order)


def adjust_benjamini_hochberg(p_values: Array) -> Array:
    """Return Benjamini and Hochberg's q-values along the last axis, ignoring NaN."""
    order, ordered, test_count = _sort_p_values(p_values)
    scaled = ordered * test_count / np.arange(1, ordered.shape[-1] + 1)
    return _restore_order(np.fmin.accumulate(scaled[..., ::-1], axis=-1)[..., ::-1], order)


METHODS = {"fdr": adjust_benjamini_hochberg, "holm": adjust_holm}


def compute_two_path_q_values(first: Array, second: Array) -> Array:
    """Return q-values (mediators,) for the joint significance of two independent tests, ignoring NaN.

    A false discovery at threshold t has a type I error on a null path, and also passes the other test.
    So their expected number is about t times the number of mediators that pass either test
    (Bogomolov and Heller, 2018), and not t times the number of all mediators.
    """
    order, larger, _ = _sort_p_values(np.maximum(first, second))
    passed_either = np.searchsorted(np.sort(np.minimum(first, second)), larger, side="right")
    rates = larger * passed_either / (np.arange(1, len(larger) + 1) - _DISCOVERY_OFFSET)
    return _restore_order(np.fmin.accumulate(rates[::-1])[::-1], order)


def compute_two_path_threshold(first: Array, second: Array, fdr: float) -> float:
    """Return the p-value threshold of a two-path discovery at `fdr`, given the other mediators."""
    is_discovery = compute_two_path_q_values(first, second) <= fdr
    if not is_discovery.any():
        return 0.0
    either = np.sort(np.minimum(first, second))
    either = either[~np.isnan(either)]
    # From each of these p-values up to the next, the same mediators pass either test.
    allowed = fdr * (is_discovery.sum() - _DISCOVERY_OFFSET) / np.arange(1, len(either) + 1)
    return float(np.minimum(allowed, np.append(either[1:], 1.0))[allowed >= either].max())


def adjust_p_values(request: EffectRequest, p_values: Array, method: str) -> Array:
    """Adjust a table's p-values (populations, rows) across the mediators of each effect.

    Groups of mediators are a separate family of tests. An overall effect is a family of one.
    """
    p_values = p_values.reshape(len(p_values), -1, len(request.rows))
    result = np.empty(p_values.shape)
    families = [(effect, name in request.groups) for effect, name, _ in request.rows]
    for family in set(families):
        rows = [k for k, other in enumerate(families) if other == family]
        result[..., rows] = METHODS[method](p_values[..., rows])
    return result.reshape(len(result), -1)


def _sort_p_values(p_values: Array) -> tuple[Array, Array, Array]:
    order = np.argsort(p_values, axis=-1)
    test_count = (~np.isnan(p_values)).sum(axis=-1, keepdims=True)
    return order, np.take_along_axis(p_values, order, axis=-1), test_count


def _restore_order(ordered: Array, order: Array) -> Array:
    values = np.empty(ordered.shape)
    np.put_along_axis(values, order, np.minimum(ordered, 1), axis=-1)
    return values
