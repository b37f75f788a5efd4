"""The edge penalty: the decrease in deviance (−2 log-likelihood) that an edge needs to be selected."""

import math

import numpy as np

from hcgpy.numerics.arrays import Array

# The penalty for each additional column of a factor or spline, which keeps the false selection
# rate of a term about the same for any width.
PENALTY_PER_COLUMN = 2.0
# The adaptive penalty is at least this multiple of log n, so that false edges stay rare.
_MIN_LOG_N_MULTIPLE = 0.75
# The window of z that estimates the density of true edges: from this fraction of the strict
# threshold, to this much above it.
_WINDOW_LOW_FRACTION, _WINDOW_HIGH_OFFSET = 0.75, 1
# Neighboring edges' statistics are correlated, so the count in that window must exceed its null
# expectation by this many Poisson standard deviations, plus this constant.
_NULL_COUNT_SDS, _NULL_COUNT_OFFSET = 2, 2.5
_CANCELLATION_LOG_PROBABILITY = -5  # A cancellation less probable than e⁻⁵, or 0.7%, is ruled out.
_MIN_MARGIN_EDGES = 1.25  # An order with one extra edge is always plausible.


def compute_strict_penalty(n: float, edge_count: int) -> float:
    """Return twice the BIC penalty plus a term for multiplicity, so that a false edge is rare."""
    return 2 * math.log(n) + math.log(max(edge_count, 1)) / 2


def compute_adaptive_penalty(statistics: Array, n: float) -> float:
    """Return the strict penalty, or a lower one if many true edges are weak.

    `statistics` has each admissible edge's likelihood-ratio statistic, z². The count of z near the
    strict threshold, minus its null expectation, estimates the density of true edges. The penalty
    is the z² at which null edges are equally dense, which minimizes the expected number of errors.
    """
    strict, z = compute_strict_penalty(n, len(statistics)), np.sqrt(np.maximum(statistics, 0))
    low, high = _WINDOW_LOW_FRACTION * math.sqrt(strict), math.sqrt(strict) + _WINDOW_HIGH_OFFSET
    null_count = (statistics < strict).sum()
    expected = null_count * math.erfc(low / math.sqrt(2))
    excess = ((low < z) & (z < high)).sum() - expected
    density = (excess - _NULL_COUNT_SDS * math.sqrt(expected) - _NULL_COUNT_OFFSET) / (high - low)
    if density <= 0 or not null_count:
        return strict
    balanced = 2 * math.log(null_count * math.sqrt(2 / math.pi) / density)
    return min(strict, max(balanced, _MIN_LOG_N_MULTIPLE * math.log(n)))


def compute_margin_in_edges(statistics: Array, penalty: float) -> float:
    """Return how far, in edge penalties, a plausible order's score may exceed the best order's.

    A wrong order scores best when some of its edges cancel by sampling error. Each does so with
    probability about 1/z, where z² is the median statistic of the selected edges. The margin is the
    largest number of edges whose joint cancellation is not ruled out.
    """
    median = np.median(np.append(statistics[statistics > penalty], penalty))
    log_z = math.log(max(median, math.e)) / 2
    return max(-_CANCELLATION_LOG_PROBABILITY / log_z, _MIN_MARGIN_EDGES)


def estimate_design_effects(rows: Array, weights: Array, units: Array, responses: Array) -> Array:
    """Return the design effect (responses, d) of clustering on the test of each column.

    This is the Rao–Scott correction: the variance of a score summed by cluster, over its variance
    summed by row. Each column is first residualized on all the others.
    """
    from scipy.sparse import csr_array

    centered = rows - np.average(rows, axis=0, weights=weights)
    residuals = centered @ np.linalg.inv((centered.T * weights) @ centered)
    membership = csr_array((np.ones(len(rows)), (units, np.arange(len(rows)))))
    effects = []
    for response in responses:
        score = residuals * residuals[:, [response]]
        score = (score - np.average(score, axis=0, weights=weights)) * weights[:, None]
        row_variance = np.square(score).sum(axis=0) + np.finfo(float).tiny
        effects.append(np.square(membership @ score).sum(axis=0) / row_variance)
    return np.maximum(effects, 1.0)
