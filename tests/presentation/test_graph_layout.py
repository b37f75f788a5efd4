"""Layers, edge routes and label positions of random graphs."""

import numpy as np
import pytest

from hcgpy.presentation.graph_layout.label_placement import NO_LABELS, EdgeLabels
from hcgpy.presentation.graph_layout.layered import assign_layers, order_layers
from hcgpy.presentation.graph_layout.search import compute_compact_layout, find_layout


def make_random_graph(rng, node_count, density):
    layers = np.sort(np.append(range(5), rng.integers(5, size=node_count - 5)))
    edges = np.argwhere((layers[:, None] < layers) & (rng.random((node_count,) * 2) < density))
    return order_layers(layers, edges), edges, rng.uniform(15, 90, (node_count, 2))


def count_overlaps(centers, sizes):
    distances = np.abs(centers[:, None] - centers)
    return (distances < (sizes[:, None] + sizes) / 2).all(axis=2).sum() - len(centers)


def test_assign_layers_orders_mediators_by_longest_path():
    roles = ["moderator", "treatment", "mediator", "mediator", "mediator", "outcome"]
    edges = np.array([(0, 2), (1, 3), (2, 3), (2, 5)])
    assert assign_layers(roles, edges) == [0, 1, 2, 3, 2, 4]


@pytest.mark.parametrize("is_vertical", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_routes_join_their_endpoints_and_cross_no_node(seed, is_vertical):
    graph, edges, sizes = make_random_graph(np.random.default_rng(seed), 14, 0.4)
    drawing = compute_compact_layout(graph, sizes, NO_LABELS, is_vertical)
    centers, half = drawing.node_centers, drawing.node_sizes / 2
    assert count_overlaps(centers, drawing.node_sizes) == 0
    for route, edge in zip(drawing.routes, edges, strict=True):
        points = np.linspace(route[:-1], route[1:], 20).reshape(-1, 1, 2)
        assert not (np.abs(points - centers) < half - 1e-6).all(axis=2).any()
        assert (np.abs(route[[0, -1]] - centers[edge]) < half[edge] + 1e-6).all()
        assert (route[-1] - route[0]) @ drawing.flow > 0


@pytest.mark.parametrize("is_vertical", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_find_layout_keeps_labels_clear_and_inside_bounds(seed, is_vertical):
    graph, edges, sizes = make_random_graph(np.random.default_rng(seed), 7, 0.4)
    labels = EdgeLabels(np.tile([24.0, 10.0], (len(edges), 1)), np.arange(len(edges)))
    drawing = find_layout(graph, sizes, labels, is_vertical)
    centers = np.vstack([drawing.node_centers, drawing.label_centers])
    sizes = np.vstack([drawing.node_sizes, labels.sizes])
    assert count_overlaps(centers, sizes) == 0
    assert (drawing.low < centers - sizes / 2).all() and (centers + sizes / 2 < drawing.high).all()


def test_find_layout_returns_none_if_labels_cannot_fit():
    graph = order_layers([0, 1], np.array([(0, 1)]))
    labels = EdgeLabels(np.array([[500.0, 10.0]]), np.array([0]))
    assert find_layout(graph, np.full((2, 2), 20.0), labels, is_vertical=False) is None
