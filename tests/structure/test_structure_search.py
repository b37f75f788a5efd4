"""Structure learning against brute force, and against known graphs."""

from dataclasses import replace
from functools import cache
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
from oracles import add_interactions, fit_ols, get_effect, to_effect_dict

import hcgpy
from hcgpy.structure import continuous, exact


def fit_and_compute_shd(graph, data, **options):
    fit = hcgpy.fit(data, **graph.roles, center=False, n_boot=0, **options)
    return hcgpy.compare_graphs(graph, fit.graph())["shd"]


def rescale_randomly(data, seed):
    return data * 10 ** np.random.default_rng(seed).uniform(-3, 3, data.shape[1])


def score_all_orders(data, mediators, penalty):
    """Return each order's score, by exhaustive search over the sets of parents."""

    @cache
    def score(node, earlier):
        candidates = ["A", *earlier]
        sets = (c for size in range(len(candidates) + 1) for c in combinations(candidates, size))
        return min(len(data) * np.log(fit_ols(data, node, c)[1]) + penalty * len(c) for c in sets)

    return {
        order: sum(score(node, frozenset(order[:k])) for k, node in enumerate(order))
        for order in permutations(mediators)
    }


@pytest.mark.parametrize("seed", range(8))
def test_search_order_bounds_and_orientation_equal_brute_force(seed):
    graph = hcgpy.random_graph(4, 0, density=0.6, seed=seed)
    data, names = graph.simulate(400, seed), graph.roles["mediators"]
    fit = hcgpy.fit(data, **graph.roles, n_boot=0)
    tuning = fit._study.tuning
    scores = score_all_orders(data, names, tuning.edge_penalty)
    best = min(scores.values())
    assert scores[tuple(names[i] for i in tuning.order)] == pytest.approx(best)

    def compute_htm(name, order):
        earlier = order[: order.index(name)]
        return (
            fit_ols(data, name, ["A"])[0]["A"] * fit_ols(data, "Y", ["A", name, *earlier])[0][name]
        )

    plausible = [order for order, score in scores.items() if score <= best + tuning.order_margin]
    tied = [order for order in plausible if scores[order] <= best + 1e-6]
    table = fit.effects()
    for name in names:
        plausible_htms, tied_htms = (
            [compute_htm(name, order) for order in orders] for orders in (plausible, tied)
        )
        assert get_effect(table, "HTM", name, "bound_low") == pytest.approx(min(plausible_htms))
        assert get_effect(table, "HTM", name, "bound_high") == pytest.approx(max(plausible_htms))
        assert get_effect(table, "HTM", name) == pytest.approx(
            (min(tied_htms) + max(tied_htms)) / 2
        )
    for edge in fit.edges().query("source in @names and target in @names").itertuples():
        agree = all(order.index(edge.source) < order.index(edge.target) for order in plausible)
        assert edge.oriented == agree


@pytest.mark.parametrize("seed", range(4))
def test_local_search_agrees_with_exact_search(seed, monkeypatch):
    graph = hcgpy.random_graph(7, density=0.5, mediator_density=0.3, seed=seed)
    data = graph.simulate(3000, seed)
    exact_fit = hcgpy.fit(data, **graph.roles, n_boot=0)
    monkeypatch.setattr(exact, "RESAMPLE_LIMITS", ())
    monkeypatch.setattr(exact, "FULL_SAMPLE_LIMITS", ())
    local_fit = hcgpy.fit(data, **graph.roles, n_boot=0)
    assert len(local_fit.graph().edges()) == len(exact_fit.graph().edges())
    inner, outer = local_fit.effects(), exact_fit.effects()
    assert (inner["bound_low"] >= outer["bound_low"] - 1e-9).all()
    assert (inner["bound_high"] <= outer["bound_high"] + 1e-9).all()
    # Single moves reach nearly all of the range that the plausible orders span.
    assert (inner["bound_high"] - inner["bound_low"]).sum() >= 0.8 * (
        outer["bound_high"] - outer["bound_low"]
    ).sum()


def test_local_search_leaves_a_confounded_pair_unoriented():
    graph = hcgpy.random_graph(12, 0, density=1, mediator_density=0, seed=1)
    data = graph.simulate(2000, seed=1)
    data[["M1", "M7"]] += np.random.default_rng(5).normal(size=(2000, 1))
    edges = hcgpy.fit(data, **graph.roles, n_boot=0).edges()
    pair = edges.query("selected and source.str.startswith('M') and target != 'Y'")
    assert {*pair["source"], *pair["target"]} == {"M1", "M7"}
    assert not pair["oriented"].any()


def test_search_recovers_s3_in_any_units():
    graph = hcgpy.scenario("S3")
    samples = (rescale_randomly(graph.simulate(1000, seed), seed) for seed in range(30))
    assert sum(fit_and_compute_shd(graph, data) > 0 for data in samples) <= 1


@pytest.mark.parametrize("name", ["S1", "S2", "S3", "S3nx", "S3mod", "S4", "S5", "S6"])
def test_search_with_equal_variances_recovers_every_scenario(name):
    graph = hcgpy.scenario(name)
    assert fit_and_compute_shd(graph, graph.simulate(1000, seed=1), noise="equal") == 0


def test_nongaussian_score_recovers_edges_despite_canceling_paths():
    graph = hcgpy.scenario("S3nx")
    data = rescale_randomly(graph.simulate(1000, seed=1, errors="skewed"), 1)
    assert (
        fit_and_compute_shd(graph, data, noise="nongaussian")
        == 0
        < fit_and_compute_shd(graph, data)
    )


def test_penalty_decreases_when_edges_are_weak():
    strong = hcgpy.scenario("S3")
    weak = replace(strong, weights=0.2 * strong.weights)
    fits = [hcgpy.fit(g.simulate(1000, seed=1), **g.roles, n_boot=0) for g in (strong, weak)]
    assert (
        fits[1]._study.tuning.edge_penalty < np.log(1000) < fits[0]._study.tuning.edge_penalty / 2
    )


@pytest.mark.parametrize("mediators", [6, 14])
def test_search_is_invariant_to_scale_shift_and_permutation(mediators):
    graph = hcgpy.random_graph(mediators, weight_range=(0.2, 0.8), seed=2)
    data, roles = graph.simulate(400, seed=2), graph.roles
    original = hcgpy.fit(data, **roles, n_boot=0)
    changed = data.assign(M1=-1000 * data["M1"], M2=data["M2"] + 1e6, X1=365 * data["X1"] + 1e4)
    roles |= {"mediators": roles["mediators"][::-1], "moderators": ["X2", "X1"]}
    other = hcgpy.fit(changed.sample(frac=1, random_state=1), **roles, n_boot=0)
    flags = [
        f.edges().set_index(["source", "target"])[["selected", "oriented"]]
        for f in (original, other)
    ]
    assert flags[0].sort_index().equals(flags[1].sort_index())
    for column in ("estimate", "bound_low", "bound_high"):
        assert to_effect_dict(other.effects(), column) == pytest.approx(
            to_effect_dict(original.effects(), column), abs=1e-7
        )


def test_search_selects_all_levels_of_a_factor_together():
    graph, rng = hcgpy.scenario("S3"), np.random.default_rng(4)
    data = graph.simulate(1000, seed=3).assign(site=rng.choice(list("abcd"), 1000))
    data["M5"] += data["site"] == "c"
    edges = hcgpy.fit(data, **graph.roles | {"covariates": "site"}, n_boot=0).edges()
    chosen = edges[edges["source"].str.startswith("site") & edges["selected"]]
    assert chosen[["source", "target"]].values.tolist() == [[f"site[{k}]", "M5"] for k in "bcd"]


def test_design_effects_prevent_false_edges_in_clustered_data():
    graph, extra = (
        hcgpy.Graph.from_edges([], treatment="A", outcome="Y", mediators=["M1", "M2"]),
        [0, 0],
    )
    for seed in range(10):
        data = graph.simulate(40, seed).loc[np.repeat(range(40), 50)].reset_index(names="school")
        data[graph.names()] += 0.3 * graph.simulate(2000, seed + 100)
        for k, cluster in enumerate([None, "school"]):
            extra[k] += len(
                hcgpy.fit(data, **graph.roles, cluster=cluster, n_boot=0).graph().edges()
            )
    assert extra[1] <= 2 and extra[0] > 20


def test_h1_is_zero_for_acyclic_weights_and_matches_its_gradient():
    rng = np.random.default_rng(0)
    weights, step = rng.normal(size=(5, 5)), 1e-6 * rng.normal(size=(5, 5))
    assert continuous.compute_h1(np.triu(weights, 1))[0] == 0
    value, gradient = continuous.compute_h1(weights)
    assert continuous.compute_h1(weights + step)[0] - value == pytest.approx(
        np.vdot(gradient, step), rel=1e-4
    )


def test_continuous_solver_recovers_s3_and_bootstraps():
    graph = hcgpy.scenario("S3")
    data = graph.simulate(1000, seed=1)
    fit = hcgpy.fit(data, **graph.roles, solver="continuous", center=False, n_boot=39, seed=1)
    assert fit.converged and "converged" in str(fit) and "equal error variances" in str(fit)
    assert nx.is_directed_acyclic_graph(fit.graph().to_networkx())
    assert hcgpy.compare_graphs(graph, fit.graph())["shd"] == 0
    assert fit.edges().query("selected")["frequency"].min() > 0.9
    assert get_effect(fit.effects({"X1": 0, "X2": 0}), "HDE") == pytest.approx(
        fit_ols(add_interactions(data), "Y", graph.names()[:-1])[0]["A"]
    )


@pytest.mark.parametrize(
    ("name", "solver"), [("S3", "search"), ("S3", "continuous"), ("S4", "search")]
)
def test_search_respects_constraints_in_every_resample(name, solver):
    graph = hcgpy.scenario(name)
    rules = {"order": ["M3", ["M4", "M2"]], "required": [("M5", "M1")], "forbidden": [("M2", "M6")]}
    fit = hcgpy.fit(
        graph.simulate(300, 1), **graph.roles, **rules, solver=solver, n_boot=39, seed=1
    )
    fits, first = fit._study.bootstrap.fits, fit._study.design.spec.first_mediator_term
    position = np.argsort(fits.order, axis=1)
    assert (position[:, [2, 2, 4]] < position[:, [3, 1, 0]]).all()
    assert fits.selected[:, 0, first + 4].all() and not fits.selected[:, 5, first + 1].any()
