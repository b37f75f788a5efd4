"""Building, simulating and comparing graphs."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import add_interactions, fit_ols
from scipy import stats

import hcgpy

ROLES = {"treatment": "A", "outcome": "Y", "mediators": ["M1", "M2"], "moderators": "X"}


def build_graph(*edges):
    return hcgpy.Graph.from_edges(edges, **ROLES)


@pytest.mark.parametrize(
    ("name", "moderators", "mediators", "edges"),
    [
        ("S1", 2, 8, 5),
        ("S2", 2, 6, 33),
        ("S3", 2, 6, 32),
        ("S3nx", 2, 6, 22),
        ("S3mod", 2, 6, 30),
        ("S4", 2, 38, 210),
        ("S5", 18, 6, 136),
        ("S6", 22, 10, 245),
    ],
)
def test_scenario_has_its_published_size(name, moderators, mediators, edges):
    graph = hcgpy.scenario(name)
    sizes = len(graph.roles["moderators"]), len(graph.roles["mediators"]), len(graph.edges())
    assert sizes == (moderators, mediators, edges)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([("M1", "M2", 1), ("M2", "M1", 1)], "cycle"),
        ([("M1", "M1", 1)], "cycle"),
        ([("A", "X", 1)], "not allowed"),
        ([("M1", "A", 1)], "not allowed"),
        ([("Y", "M1", 1)], "not allowed"),
        ([("A", "X:A", 1)], "not allowed"),
        ([("A", "m1", 1)], "Did you mean 'M1'"),
        ([("A", "Y", 1), ("A", "Y", 2)], "twice"),
        ([("A", "Y", np.nan)], "finite"),
    ],
)
def test_from_edges_rejects_invalid_edges(edges, message):
    with pytest.raises(hcgpy.InputError, match=message):
        build_graph(*edges)


def test_from_edges_round_trips_the_edge_table():
    graph = hcgpy.random_graph(7, seed=3)
    rebuilt = hcgpy.Graph.from_edges(graph.edges(), **graph.roles)
    pd.testing.assert_frame_equal(rebuilt.adjacency(), graph.adjacency())
    assert nx.is_directed_acyclic_graph(graph.to_networkx())


def test_do_moves_interactions_into_edges_and_moderators_into_intercepts():
    graph = build_graph(("A", "M1", 1), ("X:A", "M1", 2), ("X", "M1", 3), ("M1", "Y", 4)).do([0.5])
    assert graph.edges().values.tolist() == [["A", "M1", 2.0], ["M1", "Y", 4.0]]
    assert graph.simulate(100_000, seed=1)["Y"].mean() == pytest.approx(6, abs=0.1)


def test_simulate_follows_the_weights():
    graph = hcgpy.scenario("S3")
    data, weights = add_interactions(graph.simulate(100_000, seed=1)), graph.adjacency()
    for name in ["A", *graph.roles["mediators"], "Y"]:
        expected = weights[name][weights[name] != 0]
        slopes, variance = fit_ols(data, name, expected.index)
        assert slopes.to_numpy() == pytest.approx(expected.to_numpy(), abs=0.03)
        assert variance == pytest.approx(0.25, rel=0.03)


def test_simulate_draws_each_error_distribution():
    def simulate_errors(distribution):
        return build_graph().simulate(200_000, seed=2, errors=distribution)[["M1", "M2", "Y"]]

    assert stats.skew(simulate_errors("skewed")) == pytest.approx(2, abs=0.1)
    assert stats.kurtosis(simulate_errors("heavy")).min() > 3
    assert simulate_errors("heavy").std().to_numpy() == pytest.approx(1, abs=0.02)
    assert np.ptp(simulate_errors("unequal").std()) > 0.1


def test_simulate_draws_a_binary_treatment_from_its_log_odds():
    data = build_graph(("X", "A", 2)).simulate(100_000, seed=1, treatment="binary")
    assert set(data["A"]) == {0, 1}
    assert data["A"][(data["X"] - 0.5).abs() < 0.1].mean() == pytest.approx(0.731, abs=0.02)


def test_compare_graphs_counts_missing_extra_and_reversed_edges_once():
    true = build_graph(("A", "M1", -1), ("M1", "M2", 1), ("M2", "Y", -1), ("A", "Y", 1))
    learned = build_graph(
        ("A", "M1", -1), ("M2", "M1", 1), ("M2", "Y", -1), ("X", "Y", -1), ("X", "A", 1)
    )
    assert hcgpy.compare_graphs(true, learned).to_dict() == {"fdr": 0.6, "tpr": 0.5, "shd": 4}


@pytest.mark.parametrize(
    ("name", "value"), [("density", 1.5), ("mediator_density", -0.1), ("weight_range", (1, 0.5))]
)
def test_random_graph_names_an_invalid_argument(name, value):
    with pytest.raises(hcgpy.InputError, match=f"`{name}` must be") as caught:
        hcgpy.random_graph(3, **{name: value})
    assert caught.value.argument == name
