"""Search for the most compact layout of a graph that has space for its edge labels."""

from dataclasses import dataclass

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.presentation.graph_layout.label_placement import EdgeLabels, find_label_centers
from hcgpy.presentation.graph_layout.layered import GraphDrawing, LayeredGraph, assign_coordinates

# With more edges than this, labels of their weights would hide the lines.
MAX_LABELED_EDGES = 20
# The spacings between layers and within them, most compact first.
SPACINGS = [(32, 0), (44, 0), (56, 5), (56, 10), (68, 10), (68, 16), (82, 22), (100, 30)]
_BORDER = 4.0
# The rows are the (x, y) directions along and across the flow.
_HORIZONTAL, _VERTICAL = np.array([[1, 0], [0, -1]]), np.array([[0, -1], [1, 0]])


@dataclass(frozen=True)
class GraphLayout(GraphDrawing):
    """A drawing with its edge labels, in (x, y) with y upward."""

    label_centers: Array  # (labels, 2)
    flow: Array  # the unit vector from the treatment to the outcome
    low: Array  # the corners of the bounding box
    high: Array

    @property
    def size(self) -> Array:
        """The width and height of the bounding box."""
        return self.high - self.low


def find_layout(
    graph: LayeredGraph,
    node_sizes: Array,
    labels: EdgeLabels,
    is_vertical: bool,
    spacings: list[tuple[int, int]] = SPACINGS,
) -> GraphLayout | None:
    """The layout at the first of `spacings` in which no label overlaps anything, if there is one."""
    layouts = (
        _compute_layout(graph, node_sizes, labels, is_vertical, spacing, allow_overlap=False)
        for spacing in spacings
    )
    return next(filter(None, layouts), None)


def compute_compact_layout(
    graph: LayeredGraph,
    node_sizes: Array,
    labels: EdgeLabels,
    is_vertical: bool,
    spacing: tuple[int, int] = SPACINGS[0],
) -> GraphLayout:
    """The layout at a fixed `spacing`, by default the minimum, in which labels may overlap."""
    compact = _compute_layout(graph, node_sizes, labels, is_vertical, spacing, allow_overlap=True)
    assert compact is not None
    return compact


def _compute_layout(
    graph: LayeredGraph,
    node_sizes: Array,
    labels: EdgeLabels,
    is_vertical: bool,
    spacing: tuple[int, int],
    allow_overlap: bool,
) -> GraphLayout | None:
    axes = _VERTICAL if is_vertical else _HORIZONTAL
    in_flow = assign_coordinates(graph, node_sizes @ abs(axes), *spacing)
    centers, sizes = in_flow.node_centers @ axes, in_flow.node_sizes @ abs(axes)
    routes = [route @ axes for route in in_flow.routes]
    label_centers = find_label_centers(GraphDrawing(centers, sizes, routes), labels, allow_overlap)
    if label_centers is None:
        return None
    boxes = (centers, sizes), (label_centers, labels.sizes)
    corners = [center + sign * size / 2 for center, size in boxes for sign in (-1, 1)]
    points = np.concatenate([*corners, *routes])
    low, high = points.min(axis=0) - _BORDER, points.max(axis=0) + _BORDER
    return GraphLayout(centers, sizes, routes, label_centers, axes[0], low, high)
