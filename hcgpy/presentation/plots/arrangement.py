"""Choose the orientation of the graph figure, and how much text its edges have space for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, product
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import pandas as pd

from hcgpy.numerics.arrays import Array
from hcgpy.presentation.graph_layout.label_placement import EdgeLabels
from hcgpy.presentation.graph_layout.layered import LayeredGraph, assign_layers, order_layers
from hcgpy.presentation.graph_layout.search import (
    MAX_LABELED_EDGES,
    GraphLayout,
    compute_compact_layout,
    find_layout,
)
from hcgpy.presentation.plots.network import ENDPOINTS
from hcgpy.presentation.text_layout import SMALL_SIZE, measure_text, wrap_to_length

_MAX_NAMES_IN_TAG = 3  # A larger tag would hide the lines.
_TAG_LINE_LENGTH, _ROTATED_LINE_LENGTH = 22, 24
_NODE_PADDING, _TAG_PADDING, _WEIGHT_PADDING = (8, 8), (5, 2), (3, 1)


class NodeStyle(NamedTuple):
    """How the nodes are oriented and their labels wrapped."""

    is_vertical: bool
    line_length: int
    rotates_endpoints: bool  # whether the treatment and the outcome are rotated, to save width


# From the most readable to the narrowest.
_NODE_STYLES = [
    NodeStyle(False, 20, False),
    NodeStyle(True, 20, False),
    NodeStyle(True, 11, False),
    NodeStyle(False, 11, True),
]


class EdgeText(NamedTuple):
    """The weights and moderation tags on the edges."""

    table: pd.DataFrame  # panel, source, target, route, is_tag, label, and `slot` in `slots`
    slots: EdgeLabels
    letters: dict[str, str]  # the letter that replaces each tag's text, if tags are abbreviated


class Arrangement(NamedTuple):
    """A layout with the text of its nodes and edges."""

    drawing: GraphLayout
    nodes: pd.DataFrame  # with each `label` and its `angle`
    edge_text: EdgeText


@dataclass(frozen=True)
class GraphArranger:
    """Compares the arrangements of one graph, which should be no wider than `max_width`."""

    nodes: pd.DataFrame
    edges: pd.DataFrame
    max_width: float

    def can_fit(self) -> bool:
        """Whether some arrangement is within `max_width`."""
        text = self._make_edge_text(with_weights=False, with_names=False)
        return any(map(self._is_within_width, self._iterate_compact(text)))

    def choose_arrangement(self, panel_size: Array) -> Arrangement:
        """The arrangement with the most text, and of those the one that best fits `panel_size`."""

        def measure_overflow(arrangement: Arrangement) -> tuple[bool, float]:
            is_too_wide = not self._is_within_width(arrangement)
            return is_too_wide, max(*arrangement.drawing.size / panel_size, 1)

        for text in self._iterate_edge_texts():
            arrangements = [
                Arrangement(drawing, nodes, text)
                for nodes, sizes, is_vertical in self._styled_nodes
                if (drawing := find_layout(self._graph, sizes, text.slots, is_vertical))
            ]
            if any(map(self._is_within_width, arrangements)):
                return min(arrangements, key=measure_overflow)
        return min(self._iterate_compact(text), key=measure_overflow)

    def _is_within_width(self, arrangement: Arrangement) -> bool:
        return bool(arrangement.drawing.size[0] <= self.max_width)

    def _iterate_compact(self, text: EdgeText) -> Iterator[Arrangement]:
        for nodes, sizes, is_vertical in self._styled_nodes:
            drawing = compute_compact_layout(self._graph, sizes, text.slots, is_vertical)
            yield Arrangement(drawing, nodes, text)

    @cached_property
    def _graph(self) -> LayeredGraph:
        edges = self.edges.groupby("route")[ENDPOINTS].first().to_numpy(int)
        return order_layers(assign_layers(self.nodes["role"], edges), edges)

    @cached_property
    def _styled_nodes(self) -> list[tuple[pd.DataFrame, Array, bool]]:
        """For each style: the nodes with their labels, their sizes, and `is_vertical`."""
        is_endpoint, styled = self.nodes["role"].isin(["treatment", "outcome"]).to_numpy(), []
        for style in _NODE_STYLES:
            is_rotated = is_endpoint & style.rotates_endpoints
            labels = [
                wrap_to_length(name, _ROTATED_LINE_LENGTH if rotated else style.line_length, 4)
                for name, rotated in zip(self.nodes["name"], is_rotated, strict=True)
            ]
            sizes = np.add(list(map(measure_text, labels)), _NODE_PADDING)
            sizes[is_rotated] = sizes[is_rotated, ::-1]
            nodes = self.nodes.assign(label=labels, angle=90.0 * is_rotated)
            styled.append((nodes, sizes, style.is_vertical))
        return styled

    def _iterate_edge_texts(self) -> Iterator[EdgeText]:
        """From the most text to the least."""
        can_show_weights = self.edges["route"].nunique() <= MAX_LABELED_EDGES
        name_counts = [len(tag.splitlines()) for tag in self.edges["tag"]]
        can_show_names = 0 < max(name_counts, default=0) <= _MAX_NAMES_IN_TAG
        for with_weights, with_names in product([True, False], repeat=2):
            if with_weights <= can_show_weights and with_names <= can_show_names:
                yield self._make_edge_text(with_weights, with_names)

    def _make_edge_text(self, with_weights: bool, with_names: bool) -> EdgeText:
        # Letters are assigned in the reading order of their edges.
        vertex_ranks = np.argsort(np.concatenate(self._graph.layers))
        ranks = [vertex_ranks[self._graph.chains[route][1]] for route in self.edges["route"]]
        edges = self.edges.iloc[np.argsort(ranks, kind="stable")]
        tags = [tag for tag in edges["tag"].unique() if tag]
        letters = {} if with_names else dict(zip(tags, _generate_letters(), strict=False))
        tag_labels = [letters.get(tag) or _wrap_tag(tag) for tag in edges["tag"]]
        keys = edges[["panel", *ENDPOINTS, "route"]]
        parts = [keys.assign(is_tag=True, label=tag_labels)]
        if with_weights:
            parts.append(keys.assign(is_tag=False, label=edges["weight_label"]))
        table = pd.concat(parts, ignore_index=True)
        table = table[table["label"] != ""]
        # An edge's label has the same position in every panel, so its slot fits the largest.
        slots = table.groupby(["route", "is_tag"]).ngroup().to_numpy()
        routes, sizes = np.zeros(len(set(slots)), int), np.zeros((len(set(slots)), 2))
        routes[slots] = table["route"]
        np.maximum.at(sizes, slots, measure_edge_labels(table))
        return EdgeText(table.assign(slot=slots), EdgeLabels(sizes, routes), letters)


def measure_edge_labels(table: pd.DataFrame) -> Array:
    """(labels, 2): the size of each label's background."""
    sizes = np.reshape([measure_text(label, SMALL_SIZE) for label in table["label"]], (-1, 2))
    return sizes + np.where(table["is_tag"].to_numpy(bool)[:, None], _TAG_PADDING, _WEIGHT_PADDING)


def _wrap_tag(tag: str) -> str:
    return "\n".join(wrap_to_length(line, _TAG_LINE_LENGTH, 2) for line in tag.splitlines())


def _generate_letters() -> Iterator[str]:
    """From a to z, then aa, ab and so on."""
    for length in count(1):
        yield from map("".join, product(ascii_lowercase, repeat=length))
