"""A linear model of three mediators, with its data and a least-squares oracle."""

from functools import partial

from oracles import (
    add_interactions,
    fit_ols,
)

import hcgpy

fit_linear = partial(hcgpy.fit, form="linear")

GRAPH = hcgpy.random_graph(3, density=1, seed=5)
DATA = GRAPH.simulate(400, seed=5)
ORDER = ["M2", "M3", "M1"]
PROFILE = {"X1": 0.4, "X2": -0.3}


def fit_graph(data, order, excluded=(), weights=None):
    """The graph of by_order node's regression on all that precedes it."""
    data, earlier, edges = add_interactions(data), ["X1", "X2", "A", "X1:A", "X2:A"], []
    for node in [*order, "Y"]:
        parents = [p for p in earlier if (p, node) not in excluded]
        edges += [(p, node, w) for p, w in fit_ols(data, node, parents, weights)[0].items()]
        earlier.append(node)
    return hcgpy.Graph.from_edges(edges, **GRAPH.roles)
