"""The learned graph that a fit returns."""

import pytest
from oracles import to_effect_dict

import hcgpy


def test_graph_and_tables_are_copies_of_an_immutable_fit(nhefs_fit):
    before = nhefs_fit.effects()
    table, graph = nhefs_fit.effects(), nhefs_fit.graph()
    table.loc[:, "estimate"], graph.weights[:] = 0.0, 0.0
    graph.roles["mediators"].clear()
    assert nhefs_fit.effects().equals(before) and nhefs_fit.graph().weights.any()
    with pytest.raises(AttributeError, match="cannot be changed"):
        nhefs_fit.seed = 2


@pytest.mark.parametrize(
    "options", [{}, {"splines": {"age": 3}}, {"interactions": "moderator:mediator"}]
)
def test_graph_at_profile_has_the_effects_of_a_refit(options):
    graph, at = hcgpy.scenario("S3"), {"age": 45.0, "X2": -0.3}
    data = graph.simulate(1000, seed=1)
    data = data.assign(age=40 + 10 * data["X1"], Y=data["Y"] + data["X2"] * data["M3"])
    roles = graph.roles | {"moderators": ["age", "X2"], "noise": "equal", "debias": "refit"}
    fit = hcgpy.fit(data, **roles, **options, n_boot=0)
    assert to_effect_dict(fit.graph(at).effects()) == pytest.approx(
        to_effect_dict(fit.effects(at)), abs=1e-9
    )


def test_graph_at_moderator_mean_gains_no_edge_from_an_interaction():
    truth = hcgpy.scenario("S3")
    fit = hcgpy.fit(truth.simulate(1000, seed=1), **truth.roles, noise="equal", n_boot=0)
    assert fit.graph({}).edges()["weight"].abs().min() > 0.1


def test_graph_simulation_matches_the_moments_of_the_data():
    truth = hcgpy.scenario("S3")
    data = truth.simulate(50_000, seed=1) + 10
    simulated = (
        hcgpy.fit(data, **truth.roles, noise="equal", n_boot=0).graph().simulate(50_000, seed=2)
    )
    assert simulated.mean().to_numpy() == pytest.approx(data.mean().to_numpy(), abs=0.06)
    assert simulated.std().to_numpy() == pytest.approx(data.std().to_numpy(), rel=0.04)
