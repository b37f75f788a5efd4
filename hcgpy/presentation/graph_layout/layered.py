"""Layered drawing of a directed acyclic graph, after Sugiyama, Tagawa and Toda (1981).

Coordinates are (along, across) the flow. An edge has a dummy vertex in each layer that it passes,
and curves only between layers, so it cannot cross a node.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from hcgpy.numerics.arrays import Array

STUB_LENGTH = 9.0  # the straight end of an edge, which holds its arrowhead
# Between the ends of edges on one side of a node, and from the outermost to the node's corner.
_PORT_SPACING, _PORT_MARGIN = 8.0, 6.0
_DUMMY_WIDTH, _NODE_MARGIN = 9.0, 10.0  # across the flow
# Crossing reduction is a local search, so it restarts from random orders.
_SWEEP_COUNT, _RESTART_COUNT = 6, 8
# Links between dummy vertices weigh this much more in each pass, which keeps long edges straight.
_DUMMY_LINK_WEIGHT, _ALIGNMENT_PASS_COUNT = 12.0, 12
# The minimum run of an edge per unit of rise. A steeper one would merge with its neighbors.
_MIN_RUN_PER_RISE = 0.35
_BEZIER_POINT_COUNT, _BEZIER_HANDLE_FRACTION = 25, 0.4


@dataclass(frozen=True)
class LayeredGraph:
    """Vertices in ordered layers. The first vertices are the nodes, and the rest are dummies."""

    layers: list[Array]  # the vertices of each, in order
    chains: list[list[int]]  # the vertices of each edge, from its source to its target
    links: Array  # (links, 2): the consecutive vertices of all chains


@dataclass(frozen=True)
class GraphDrawing:
    """The coordinates of the nodes and edges."""

    node_centers: Array  # (nodes, 2)
    node_sizes: Array  # (nodes, 2)
    routes: list[Array]  # (points, 2) for each edge


def assign_layers(roles: ArrayLike, edges: Array) -> list[int]:
    """The layer of each node, given in causal order with `edges` (edges, 2) between them.

    Baseline variables precede the treatment. Mediators follow it, by longest path.
    """
    roles = np.asarray(roles)
    layers = np.select([np.isin(roles, ["moderator", "covariate"]), roles == "mediator"], [0, 2], 1)
    for node in np.flatnonzero(roles == "mediator"):
        layers[node] = (layers[edges[edges[:, 1] == node, 0]] + 1).max(initial=2)
    layers[roles == "modifier"] = layers.max()
    layers[roles == "outcome"] = layers.max() + 1
    return np.unique(layers, return_inverse=True)[1].tolist()


def order_layers(node_layers: Sequence[int], edges: Array) -> LayeredGraph:
    """Insert dummy vertices, and order each layer so that few edges cross."""
    vertex_layers, chains = list(node_layers), []
    for source, target in edges.tolist():
        passed = range(node_layers[source] + 1, node_layers[target])
        dummies = range(len(vertex_layers), len(vertex_layers) + len(passed))
        chains.append([source, *dummies, target])
        vertex_layers += passed
    links = np.array([link for chain in chains for link in pairwise(chain)], int).reshape(-1, 2)
    layer_of = np.array(vertex_layers)
    layers = [np.flatnonzero(layer_of == k) for k in range(layer_of.max() + 1)]
    outgoing = [links[layer_of[links[:, 0]] == k] for k in range(layer_of.max())]
    # A fixed seed makes the layout reproducible.
    rng, vertex_count = np.random.default_rng(0), len(layer_of)
    starts = [np.arange(vertex_count, dtype=float), *rng.random((_RESTART_COUNT, vertex_count))]
    best = min(
        (positions for start in starts for positions in _sweep_layers(layers, outgoing, start)),
        key=lambda positions: sum(_count_crossings(positions[pairs]) for pairs in outgoing),
    )
    return LayeredGraph([layer[np.argsort(best[layer])] for layer in layers], chains, links)


def _sweep_layers(layers: list[Array], outgoing: list[Array], positions: Array) -> list[Array]:
    """The barycenter heuristic, alternately forward and backward: the positions after each sweep."""

    def sort_layer(layer: Array, keys: Array) -> None:
        order = np.lexsort((positions[layer], keys))
        positions[layer[order]] = (np.arange(len(layer)) + 0.5) / len(layer)

    for layer in layers:
        sort_layer(layer, positions[layer])
    forward = list(zip(layers[1:], outgoing, strict=True))
    backward = [(layer, links[:, ::-1]) for layer, links in zip(layers, outgoing, strict=False)]
    results = []
    for sweep in range(_SWEEP_COUNT):
        for layer, links in backward[::-1] if sweep % 2 else forward:
            sort_layer(layer, _compute_barycenters(positions, links, np.ones(len(links)))[0][layer])
        results.append(positions.copy())
    return results


def _compute_barycenters(positions: Array, links: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean position of each vertex's predecessors, and their total weight."""
    self_weight = 1e-6  # keeps a vertex without predecessors at its position
    total_weights = np.bincount(links[:, 1], weights, len(positions)) + self_weight
    sums = np.bincount(links[:, 1], weights * positions[links[:, 0]], len(positions))
    return (sums + self_weight * positions) / total_weights, total_weights


def _count_crossings(link_positions: Array) -> int:
    first, second = link_positions.T
    return int(((first[:, None] < first) & (second[:, None] > second)).sum())


def assign_coordinates(
    graph: LayeredGraph, min_sizes: Array, layer_spacing: float, vertex_spacing: float
) -> GraphDrawing:
    """Position nodes of at least `min_sizes` (nodes, 2), and route the edges."""
    links, node_count = graph.links, len(min_sizes)
    vertex_count = sum(map(len, graph.layers))
    degrees = np.maximum(*(np.bincount(end, minlength=vertex_count) for end in links.T))
    port_spans = (_PORT_SPACING + vertex_spacing) * (degrees[:node_count] - 1) + 2 * _PORT_MARGIN
    sizes = np.column_stack([min_sizes[:, 0], np.maximum(min_sizes[:, 1], port_spans)])
    widths = np.append(sizes[:, 1] + _NODE_MARGIN, np.full(vertex_count - node_count, _DUMMY_WIDTH))
    across = _align_vertices(graph, widths + vertex_spacing, node_count)
    exits, entries = (_assign_ports(links[:, ::step], across, sizes) for step in (1, -1))

    along, half_depths, start = np.zeros(vertex_count), np.zeros(vertex_count), 0.0
    for layer in graph.layers:
        depth = sizes[layer[layer < node_count], 0].max(initial=0)
        along[layer], half_depths[layer] = start + depth / 2, depth / 2
        max_rise = np.abs(exits - entries)[np.isin(links[:, 0], layer)].max(initial=0)
        start += depth + max(layer_spacing, _MIN_RUN_PER_RISE * max_rise + STUB_LENGTH)

    routes, link = [], 0
    for chain in graph.chains:
        source, target = chain[0], chain[-1]
        pieces = [np.array([[along[source] + sizes[source, 0] / 2, exits[link]]])]
        for tail, head in pairwise(chain):
            first = along[tail] + half_depths[tail]
            last = along[head] - half_depths[head] - STUB_LENGTH * (head == target)
            pieces.append(_sample_bezier((first, exits[link]), (last, entries[link])))
            link += 1
        pieces.append(np.array([[along[target] - sizes[target, 0] / 2, entries[link - 1]]]))
        routes.append(np.concatenate(pieces))
    return GraphDrawing(np.column_stack([along, across])[:node_count], sizes, routes)


def _align_vertices(graph: LayeredGraph, widths: Array, node_count: int) -> Array:
    """Each vertex's coordinate across the flow: as near its neighbors as order and `widths` allow."""
    from scipy.optimize import isotonic_regression

    links = np.concatenate([graph.links, graph.links[:, ::-1]])
    link_weights = np.where((links >= node_count).all(axis=1), _DUMMY_LINK_WEIGHT, 1.0)
    offsets, across = np.zeros(len(widths)), np.zeros(len(widths))
    for layer in graph.layers:
        offsets[layer] = np.cumsum(widths[layer]) - widths[layer] / 2
        across[layer] = offsets[layer] - widths[layer].sum() / 2
    for layer in (graph.layers + graph.layers[::-1]) * _ALIGNMENT_PASS_COUNT:
        barycenters, weights = _compute_barycenters(across, links, link_weights)
        shifts = isotonic_regression((barycenters - offsets)[layer], weights=weights[layer]).x
        across[layer] = shifts + offsets[layer]
    return across


def _assign_ports(links: Array, across: Array, sizes: Array) -> Array:
    """Where each link meets its first vertex: evenly along a node's side, ordered by the other ends."""
    ports = across[links[:, 0]]
    for node, (_, side) in enumerate(sizes):
        incident = np.flatnonzero(links[:, 0] == node)
        incident = incident[np.argsort(across[links[incident, 1]])]
        step = min((side - 2 * _PORT_MARGIN) / max(len(incident) - 1, 1), 3 * _PORT_SPACING)
        ports[incident] += step * (np.arange(len(incident)) - (len(incident) - 1) / 2)
    return ports


def _sample_bezier(start: tuple[float, float], end: tuple[float, float]) -> Array:
    """Points on a cubic Bézier curve that is parallel to the flow at both ends."""
    handle = np.array([_BEZIER_HANDLE_FRACTION * (end[0] - start[0]), 0])
    controls = np.array([start, start + handle, end - handle, end])
    t = np.linspace(0, 1, _BEZIER_POINT_COUNT)
    basis = np.column_stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return basis @ controls
