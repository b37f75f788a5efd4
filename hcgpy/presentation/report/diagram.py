"""The SVG geometry of the report's graph, which stays fixed while the controls change."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.presentation.graph_layout.label_placement import NO_LABELS, EdgeLabels
from hcgpy.presentation.graph_layout.layered import assign_layers, order_layers
from hcgpy.presentation.graph_layout.search import (
    MAX_LABELED_EDGES,
    SPACINGS,
    GraphLayout,
    compute_compact_layout,
    find_layout,
)
from hcgpy.presentation.text_layout import LINE_SPACING, measure_text, wrap_to_length

# A wider horizontal diagram, in points, is scaled down too far on a screen.
_MAX_HORIZONTAL_WIDTH = 600
_NODE_FONT_SIZE, _NUMBER_FONT_SIZE = 9.0, 8.0  # as in report.css
_NODE_LINE_LENGTH, _NODE_PADDING = 16, (12, 11)
# A screen has more space than a page, so the minimum spacing is larger than in a figure.
_SPACINGS = [(44, 4), *SPACINGS[2:]]
_ARROWHEAD_SIZE, _CIRCLE_RADIUS = 8.0, 3.0


@dataclass(frozen=True)
class Node:
    """A variable, with a line below its label for one of the effects."""

    label: str
    role: str
    effect: int | None  # the row whose estimate it shows
    longest_note: str


@dataclass(frozen=True)
class Arrow:
    """All the edges from one node to another."""

    source: int
    target: int
    oriented: bool
    edges: list[int]
    longest_number: str


def build_diagrams(nodes: list[Node], arrows: list[Arrow]) -> dict[str, dict[str, Any]]:
    """The template's diagrams, keyed by the CSS class of their screens. Nodes are in causal order."""
    edges = np.array([(arrow.source, arrow.target) for arrow in arrows], int).reshape(-1, 2)
    graph = order_layers(assign_layers([node.role for node in nodes], edges), edges)
    node_sizes = np.add(list(map(_measure_node, nodes)), _NODE_PADDING)
    labels = None
    if 0 < len(arrows) <= MAX_LABELED_EDGES:
        sizes = np.array([measure_text(a.longest_number, _NUMBER_FONT_SIZE) for a in arrows])
        labels = EdgeLabels(sizes, np.arange(len(arrows)))

    def build_diagram(is_vertical: bool) -> dict[str, Any]:
        drawing = find_layout(graph, node_sizes, labels, is_vertical, _SPACINGS) if labels else None
        drawing = drawing or compute_compact_layout(
            graph, node_sizes, NO_LABELS, is_vertical, _SPACINGS[0]
        )
        return {
            "width": round(drawing.size[0]),
            "height": round(drawing.size[1]),
            "nodes": [_build_node(drawing, k, node) for k, node in enumerate(nodes)],
            "arrows": [_build_arrow(drawing, k, arrow) for k, arrow in enumerate(arrows)],
        }

    horizontal, vertical = build_diagram(False), build_diagram(True)
    if horizontal["width"] <= vertical["width"]:
        return {"any": horizontal}
    if horizontal["width"] > _MAX_HORIZONTAL_WIDTH:
        return {"any": vertical}
    return {"wide": horizontal, "narrow": vertical}


def _wrap_label(node: Node) -> str:
    return wrap_to_length(node.label, _NODE_LINE_LENGTH)


def _measure_node(node: Node) -> tuple[float, float]:
    label_width, label_height = measure_text(_wrap_label(node), _NODE_FONT_SIZE)
    note_width, note_height = measure_text(node.longest_note, _NUMBER_FONT_SIZE)
    return max(label_width, note_width), label_height + note_height


def _build_node(drawing: GraphLayout, index: int, node: Node) -> dict[str, Any]:
    center, size = _to_svg(drawing, drawing.node_centers[index]), drawing.node_sizes[index]
    lines = _wrap_label(node).splitlines()
    line_count = len(lines) + (node.effect is not None)
    offsets = _NODE_FONT_SIZE * LINE_SPACING * (np.arange(line_count) - (line_count - 1) / 2)
    line_ys = (center[1] + offsets).round(1).tolist()
    return {
        "node": node,
        "corner": (center - size / 2).round(1).tolist(),
        "size": size.round(1).tolist(),
        "x": round(center[0], 1),
        "lines": list(zip(lines, line_ys, strict=False)),
        "note_y": line_ys[-1] if line_ys else 0,
    }


def _build_arrow(drawing: GraphLayout, index: int, arrow: Arrow) -> dict[str, Any]:
    """A polyline, with an arrowhead if the edge is oriented and a circle at each end if not."""
    route, flow = _to_svg(drawing, drawing.routes[index]), np.abs(drawing.flow)
    start, tip, side = route[0], route[-1], flow[::-1] * _ARROWHEAD_SIZE / 2
    base = tip - (_ARROWHEAD_SIZE if arrow.oriented else 2 * _CIRCLE_RADIUS) * flow
    circles = np.array([start + _CIRCLE_RADIUS * flow, tip - _CIRCLE_RADIUS * flow])
    label_centers = _to_svg(drawing, drawing.label_centers).round(1).tolist()
    return {
        "path": _format_points([*route[:-1], base]),
        "head": _format_points([tip, base + side, base - side]) if arrow.oriented else None,
        "circles": [] if arrow.oriented else circles.round(1).tolist(),
        "label_center": label_centers[index] if label_centers else None,
    }


def _to_svg(drawing: GraphLayout, points: Array) -> Array:
    """Coordinates from the top left corner, with y downward."""
    return (points - [drawing.low[0], drawing.high[1]]) * [1, -1]


def _format_points(points: list[Array]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
