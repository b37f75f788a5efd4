"""Greedy placement of labels on the edges of a drawing."""

from typing import NamedTuple

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.presentation.graph_layout.layered import STUB_LENGTH, GraphDrawing

_CANDIDATE_SPACING = 2.0  # between the positions tried along an edge
# Added to a box's size, to keep a label clear of nodes, other labels and other edges.
_NODE_CLEARANCE, _LABEL_CLEARANCE, _EDGE_CLEARANCE = 4, 2, 1
# The squares kept free at the ends of an edge, for its circle or arrowhead.
_TAIL_SIZE, _HEAD_SIZE = 1.4 * STUB_LENGTH, 2 * STUB_LENGTH


class EdgeLabels(NamedTuple):
    """The labels to position. One of zero width takes no space."""

    sizes: Array  # (labels, 2)
    edges: Array  # (labels,): the index of each label's edge


NO_LABELS = EdgeLabels(np.empty((0, 2)), np.empty(0, int))


def find_label_centers(
    drawing: GraphDrawing, labels: EdgeLabels, allow_overlap: bool
) -> Array | None:
    """(labels, 2): the center of each label, or None if one has no free position.

    A label is as near the midpoint of its edge as it can be without overlapping a node, an arrowhead,
    another label or another edge. With `allow_overlap`, one that has no such position may cover other
    edges, and failing that is at the midpoint.
    """
    sizes, edges = labels
    if not len(edges):
        return np.empty((0, 2))
    edge_points = [_resample_route(route) for route in drawing.routes]
    edge_of_point = np.repeat(np.arange(len(edge_points)), list(map(len, edge_points)))
    all_points = np.concatenate(edge_points)
    tails, heads = (np.array([route[end] for route in drawing.routes]) for end in (0, -1))
    obstacle_centers = np.concatenate([drawing.node_centers, tails, heads])
    end_sizes = [np.full(tails.shape, size) for size in (_TAIL_SIZE, _HEAD_SIZE)]
    obstacle_sizes = np.concatenate([drawing.node_sizes + _NODE_CLEARANCE, *end_sizes])
    # For each label: the positions clear of obstacles, and those also clear of other edges.
    fallbacks, preferred = [], []
    for edge, size in zip(edges, sizes, strict=True):
        points = edge_points[edge]
        points = points[~detect_overlaps(points, size, obstacle_centers, obstacle_sizes)]
        other_points = all_points[edge_of_point != edge]
        fallbacks.append(points)
        preferred.append(points[~_contains_points(points, size + _EDGE_CLEARANCE, other_points)])
        if size[0] and not (allow_overlap or len(preferred[-1])):
            return None
    centers = np.array([edge_points[edge][len(edge_points[edge]) // 2] for edge in edges])
    done: list[int] = []
    # The most constrained labels go first.
    for k in sorted(np.flatnonzero(sizes[:, 0]).tolist(), key=lambda k: len(preferred[k])):
        for points in [preferred[k], fallbacks[k]] if allow_overlap else [preferred[k]]:
            blocked = detect_overlaps(
                points, sizes[k], centers[done], sizes[done] + _LABEL_CLEARANCE
            )
            if len(free := points[~blocked]):
                centers[k] = free[np.linalg.norm(free - centers[k], axis=1).argmin()]
                break
        if not (allow_overlap or len(free)):
            return None
        done.append(k)
    return centers


def detect_overlaps(points: Array, size: Array, centers: Array, sizes: Array) -> Array:
    """Whether a box of `size` at each of `points` overlaps any box with `centers` and `sizes`."""
    return (np.abs(points[:, None] - centers) < (size + sizes) / 2).all(axis=2).any(axis=1)


def _resample_route(route: Array) -> Array:
    """Points at equal arc lengths along a polyline."""
    distances = np.append(0, np.linalg.norm(np.diff(route, axis=0), axis=1).cumsum())
    steps = np.arange(0, distances[-1], _CANDIDATE_SPACING)
    return np.column_stack([np.interp(steps, distances, coordinate) for coordinate in route.T])


def _contains_points(centers: Array, size: Array, points: Array) -> Array:
    """Whether a box of `size` at each of `centers` contains any of many `points`."""
    from scipy.spatial import KDTree

    return KDTree(points / size).query(centers / size, p=np.inf, distance_upper_bound=0.5)[0] < 0.5
