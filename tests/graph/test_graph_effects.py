"""The closed forms against the do-operator, and the identities among the effects."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import build_structural_equations, get_effect, simulate_do_effects, to_effect_dict

import hcgpy

graphs = st.builds(
    hcgpy.random_graph,
    n_mediators=st.integers(1, 9),
    n_moderators=st.just(2),
    density=st.just(0.7),
    seed=st.integers(0, 10_000),
)
profiles = st.fixed_dictionaries({"X1": st.floats(-2, 2), "X2": st.floats(-2, 2)})


@given(graphs, profiles, st.floats(-3, 3))
def test_effects_equal_do_operator_simulation(graph, x, a):
    expected = simulate_do_effects(
        build_structural_equations(graph, np.random.default_rng(0), 5), x, a, a + 1
    )
    assert to_effect_dict(graph.effects(x)) == pytest.approx(expected, abs=1e-9)


@given(graphs, profiles)
def test_effects_satisfy_additive_identities(graph, x):
    table = graph.effects(x)
    by_effect = table.groupby("effect")["estimate"].apply(np.array)
    assert by_effect["HTE"] == pytest.approx(by_effect["HDE"] + by_effect["HIE"])
    assert by_effect["HDM"].sum() == pytest.approx(get_effect(table, "HIE"))
    assert by_effect["HTM"] == pytest.approx(by_effect["HDM"] + by_effect["HIM"])


@given(graphs, profiles)
def test_htm_equals_the_indirect_effect_lost_by_removing_the_mediator(graph, x):
    table = graph.effects(x)
    for name in graph.roles["mediators"]:
        kept = np.array(graph.names()) != name
        without = replace(graph, weights=graph.weights * np.outer(kept, kept))
        lost = get_effect(table, "HIE") - get_effect(without.effects(x), "HIE")
        assert get_effect(table, "HTM", name) == pytest.approx(lost, abs=1e-9)


@given(graphs, profiles)
def test_do_preserves_the_effects_at_the_profile(graph, x):
    at_x = graph.do(x)
    assert at_x.names() == ["A", *graph.roles["mediators"], "Y"]
    assert to_effect_dict(at_x.effects()) == pytest.approx(
        to_effect_dict(graph.effects(x)), abs=1e-9
    )


def test_effects_of_s3_equal_the_published_values():
    table = hcgpy.scenario("S3").effects({"X1": 0.5, "X2": 0.5})
    values = table.groupby("effect")["estimate"].apply(list)
    assert values["HTE"] + values["HDE"] + values["HIE"] == [1, 0.5, 0.5]
    assert values["HDM"] == [0, 0, 1, 0, 0, -0.5]
    assert values["HTM"] == [0, 0.5, 1, 0, 0, -0.5]


def test_effects_include_paths_of_any_length():
    for s in range(1, 20):
        names = ["A", *(f"M{i}" for i in range(s)), "Y"]
        edges = [(a, b, 2.0) for a, b in pairwise(names)]
        graph = hcgpy.Graph.from_edges(edges, treatment="A", outcome="Y", mediators=names[-2:0:-1])
        assert get_effect(graph.effects(), "HIE") == 2 ** (s + 1)
