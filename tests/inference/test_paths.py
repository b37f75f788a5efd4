"""Path-specific effects."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import get_effect

import hcgpy


def test_paths_list_every_chain_in_decreasing_order(s3_fit):
    at = {"X1": 0.5, "X2": 0.5}
    paths, weight = s3_fit.paths(at), s3_fit.edges().set_index(["source", "target"])["weight"]
    assert len(paths) == 2**6 - 1 and paths["estimate"].abs().is_monotonic_decreasing
    assert paths["estimate"].sum() == pytest.approx(get_effect(s3_fit.effects(at), "HIE"))
    pd.testing.assert_frame_equal(s3_fit.paths(at, max_paths=5), paths.head(5))
    average = s3_fit.paths().set_index("path")["estimate"]
    assert average["M4 -> M6"] == pytest.approx(
        weight["A", "M4"] * weight["M4", "M6"] * weight["M6", "Y"]
    )


def test_largest_paths_match_exhaustive_enumeration():
    graph = hcgpy.random_graph(14, 0, density=0.6, mediator_density=0.3, seed=1)
    fit = hcgpy.fit(graph.simulate(2000, seed=1), **graph.roles, debias="refit", n_boot=0)
    network = fit.graph().to_networkx()
    chains = [chain for chain in nx.all_simple_edge_paths(network, "A", "Y") if len(chain) > 1]
    sizes = sorted(
        (abs(np.prod([network.edges[e]["weight"] for e in chain])) for chain in chains),
        reverse=True,
    )
    assert fit.paths(max_paths=10)["estimate"].abs().tolist() == pytest.approx(sizes[:10])


def test_graph_without_paths_gives_empty_table(nhefs):
    fit = hcgpy.fit(nhefs, "qsmk", "sbp", "dbp", "age", forbidden=("dbp", "sbp"), n_boot=50, seed=1)
    assert fit.paths({"age": 40}).empty and "estimate" in fit.paths()
