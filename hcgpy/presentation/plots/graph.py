"""The figure of the graph: one layout, drawn once for each profile."""

import math
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.arguments.validation import check_boolean
from hcgpy.diagnostics.table import MIN_STABLE_FREQUENCY
from hcgpy.errors import InputError
from hcgpy.graph.table import ProfileInput
from hcgpy.inference.study import Study
from hcgpy.messages import format_arg
from hcgpy.presentation.disclosure.study import apply_disclosure_policy
from hcgpy.presentation.graph_layout.search import GraphLayout
from hcgpy.presentation.plots.arrangement import Arrangement, GraphArranger, measure_edge_labels
from hcgpy.presentation.plots.figure_spec import (
    GUTTER,
    PAGE_WIDTH,
    Axis,
    FigureSpec,
    Layer,
    LegendEntry,
    count_grid_columns,
    make_layer,
    make_legend_entry,
    repeat_in_panels,
)
from hcgpy.presentation.plots.moderation import NO_TAGS, build_edge_tags, describe_tags
from hcgpy.presentation.plots.network import ENDPOINTS, build_network, compute_edge_stability
from hcgpy.presentation.plots.selection import NameSelection
from hcgpy.presentation.plots.shapes import make_arrowhead, make_rectangle, tabulate_vertices
from hcgpy.presentation.plots.shared_weights import redact_subgraphs
from hcgpy.presentation.plots.sizing import MIN_DIAGRAM_SCALE, get_page_width, scale_diagram
from hcgpy.presentation.plots.style import BLACK, GRAY, NEGATIVE, POSITIVE, WHITE, tint_color
from hcgpy.presentation.plots.weights import iterate_subgraphs
from hcgpy.presentation.text_layout import SMALL_SIZE, format_significant

_MAX_MEDIATORS = 12
# More panels would be illegible on one page, so they keep their own size.
_MAX_PANELS_ON_PAGE = 4
_MAX_PANELS_HEIGHT = 1.1 * PAGE_WIDTH  # leaves space on a page for the legend and caption
# The line widths of a zero weight, of the largest weight, and in the legend.
_MIN_EDGE_WIDTH, _MAX_EDGE_WIDTH, _LEGEND_EDGE_WIDTH = 0.6, 3.4, 1.8
_UNSTABLE_TINT = 0.4
_CIRCLE_SIZE, _CORNER_RADIUS = 5.5, 3
_SIGN_STYLES = pd.DataFrame(
    {"color": [POSITIVE, NEGATIVE, GRAY, GRAY, GRAY], "dash": ["solid", "31", "12", "solid", "14"]},
    index=["positive", "negative", "several weights", "zero on average", "weight withheld"],
)
_NODE_FILLS = {"treatment": "#FBF3C4", "outcome": "#FBF3C4", "mediator": WHITE}
_DEFAULT_NODE_FILL, _TAG_COLOR = "#EBEBEB", "#7B3F8F"


@apply_disclosure_policy
def build_graph_figure(
    study: Study,
    at: ProfileInput = None,
    mediators: NameSelection = None,
    covariates: bool = False,
    others: str = "given",
    whole: bool = False,
    arm: Any = None,
    width: float | None = None,
) -> FigureSpec:
    """The graph at the sample's average with its moderation, at each profile of `at`, or `whole`."""
    if check_boolean("whole", whole) and at is not None:
        raise InputError(
            "The whole graph is not evaluated at a profile.",
            f"Omit {format_arg('at')} or {format_arg('whole')}.",
            argument="whole",
        )
    whole = check_boolean("covariates", covariates) or whole
    is_averaged, page_width = at is None and not whole, get_page_width(width)
    stability = compute_edge_stability(study, whole)
    tags = build_edge_tags(study) if is_averaged else NO_TAGS
    subgraphs = iterate_subgraphs(
        study, at, mediators, covariates, _MAX_MEDIATORS, others, arm, is_averaged
    )
    for subgraph in redact_subgraphs(study.design, subgraphs):
        panel_count = len(subgraph.titles)
        limit_to_page = width is not None or not (whole or panel_count > _MAX_PANELS_ON_PAGE)
        max_width = (page_width - 2 * GUTTER) / MIN_DIAGRAM_SCALE if limit_to_page else math.inf
        nodes, edges = build_network(study.design, subgraph, stability, tags)
        edges = _add_edge_styles(edges)
        arranger = GraphArranger(nodes, edges, max_width)
        if arranger.can_fit():
            break
    column_count = count_grid_columns(panel_count)
    row_count = math.ceil(panel_count / column_count)
    arrangement = arranger.choose_arrangement(
        np.array([page_width / column_count, _MAX_PANELS_HEIGHT / row_count])
    )
    drawing, _, edge_text = arrangement
    notes = _describe_weights(edges, has_labels=not edge_text.table["is_tag"].all())
    if is_averaged:
        notes = describe_tags(study.design, edges["tag"], edge_text.letters) + notes
    figure = FigureSpec(
        subgraph.titles,
        (drawing.size[0], drawing.size[1]),
        Axis(limits=(drawing.low[0], drawing.high[0]), ticks=[]),
        Axis(limits=(drawing.low[1], drawing.high[1]), ticks=[]),
        [
            *_make_edge_layers(edges, drawing),
            *_make_label_layers(arrangement),
            *_make_node_layers(arrangement, panel_count),
        ],
        _make_legend(edges) if len(edges) else [],
        [*notes, *subgraph.notes],
        is_diagram=True,
    )
    return scale_diagram(figure, width, limit_to_page)


def _add_edge_styles(edges: pd.DataFrame) -> pd.DataFrame:
    """Add each edge's style, and the index of its `route`, which is the same in every panel."""
    weight = edges["weight"]
    conditions = [edges["is_withheld"], weight > 0, weight < 0, weight == 0]
    sign = _SIGN_STYLES.index[np.select(conditions, [4, 0, 1, 3], 2)]
    edges = edges.assign(sign=sign, is_unstable=edges["frequency"] < MIN_STABLE_FREQUENCY)
    edges = edges.join(_SIGN_STYLES, on="sign")
    tints = np.where(edges["is_unstable"], _UNSTABLE_TINT, 1.0)
    relative_size = edges["size"] / (edges["size"].max() or 1.0)
    return edges.assign(
        color=list(map(tint_color, edges["color"], tints, strict=True)),
        width=_MIN_EDGE_WIDTH + (_MAX_EDGE_WIDTH - _MIN_EDGE_WIDTH) * relative_size,
        weight_label=[format_significant(value) if abs(value) > 0 else "" for value in weight],
        route=edges.groupby(ENDPOINTS).ngroup(),
    ).sort_values("is_unstable", ascending=False, kind="stable")


def _describe_weights(edges: pd.DataFrame, has_labels: bool) -> list[str]:
    if not len(edges):
        return ["No edge was selected among these nodes."]
    max_size = format_significant(edges["size"].max(), 2)
    notes = [f"Width shows the standardized weight; the widest is {max_size}."]
    if has_labels:
        notes.append("Numbers are weights in the data's units.")
    return notes


def _make_edge_layers(edges: pd.DataFrame, drawing: GraphLayout) -> list[Layer]:
    """Lines, with an arrowhead if the edge is oriented and a circle at each end if not."""
    lines, ends, end_styles = [], [], []
    for edge in edges.itertuples():
        route = drawing.routes[edge.route].copy()
        if edge.oriented:
            length = 4.5 + edge.width
            shapes = [make_arrowhead(route[-1], drawing.flow, length, 3.2 + 1.2 * edge.width)]
        else:
            length, inward = _CIRCLE_SIZE, drawing.flow * _CIRCLE_SIZE / 2
            centers = route[0] + inward, route[-1] - inward
            shapes = [make_rectangle(center, (length, length), length / 2) for center in centers]
        route[-1] -= drawing.flow * (length - 0.5)
        lines.append(route)
        ends += shapes
        fill, width = (edge.color, 0.0) if edge.oriented else (WHITE, 1.0)
        end_styles += [(edge.panel, edge.color, fill, width)] * len(shapes)
    line_styles = edges[["panel", *ENDPOINTS, "weight", "color", "dash", "width"]]
    styles = pd.DataFrame(end_styles, columns=["panel", "color", "fill", "width"])
    return [
        make_layer("edges", "path", tabulate_vertices(lines, line_styles)),
        make_layer("edge ends", "polygon", tabulate_vertices(ends, styles)),
    ]


def _make_label_layers(arrangement: Arrangement) -> list[Layer]:
    """Weights on a white background, and moderation tags on a tinted one."""
    table, layers = arrangement.edge_text.table, []
    tag_background = {"width": 0.5, "color": _TAG_COLOR, "fill": tint_color(_TAG_COLOR, 0.1)}
    for name, is_tag, color, background in (
        ("weights", False, BLACK, {"width": 0.0}),
        ("moderation", True, _TAG_COLOR, tag_background),
    ):
        labels = table[table["is_tag"] == is_tag]
        centers = arrangement.drawing.label_centers[labels["slot"]]
        boxes = zip(centers, measure_edge_labels(labels), strict=True)
        shapes = [make_rectangle(*box, _CORNER_RADIUS) for box in boxes]
        vertices = tabulate_vertices(shapes, labels[["panel"]])
        marks = labels[["panel", *ENDPOINTS, "label"]].assign(x=centers[:, 0], y=centers[:, 1])
        layers += [
            make_layer(f"{name} backgrounds", "polygon", vertices, **background),
            make_layer(name, "text", marks, size=SMALL_SIZE, color=color),
        ]
    return layers


def _make_node_layers(arrangement: Arrangement, panel_count: int) -> list[Layer]:
    centers, sizes = arrangement.drawing.node_centers, arrangement.drawing.node_sizes
    nodes = arrangement.nodes.assign(x=centers[:, 0], y=centers[:, 1])
    nodes = repeat_in_panels(nodes, panel_count)
    shapes = [make_rectangle(*box, _CORNER_RADIUS) for box in zip(centers, sizes, strict=True)]
    fills = [_NODE_FILLS.get(role, _DEFAULT_NODE_FILL) for role in nodes["role"]]
    vertices = tabulate_vertices(shapes * panel_count, nodes[["panel"]].assign(fill=fills))
    return [
        make_layer("nodes", "polygon", vertices),
        make_layer("names", "text", nodes[["panel", "x", "y", "label", "angle"]]),
    ]


def _make_legend(edges: pd.DataFrame) -> list[LegendEntry]:
    """Entries for both signs, and for each other style that is in use."""
    legend = [
        make_legend_entry(str(sign), **style, width=_LEGEND_EDGE_WIDTH)
        for sign, style in _SIGN_STYLES.iterrows()
        if sign in ("positive", "negative") or (edges["sign"] == sign).any()
    ]
    if edges["is_unstable"].any():
        label, color = f"in under {MIN_STABLE_FREQUENCY:.0%} of resamples", tint_color(BLACK, 0.3)
        legend.append(make_legend_entry(label, color=color, width=_LEGEND_EDGE_WIDTH))
    if not edges["oriented"].all():
        style = {"fill": WHITE, "width": 1.0, "size": _CIRCLE_SIZE}
        legend.append(make_legend_entry("direction unknown", **style))
    return legend
