"""The fitted coefficients against least squares, statsmodels and optimality conditions."""

import numpy as np
import pytest
import statsmodels.api as sm
from linear_example import DATA, GRAPH, ORDER, PROFILE, fit_graph, fit_linear
from oracles import NHEFS_ROLES, add_interactions, fit_ols, to_effect_dict

import hcgpy


def test_coefficients_are_evaluated_at_zero_or_at_the_means():
    for center, data in ((False, DATA), (True, DATA - DATA.mean())):
        edges = fit_linear(DATA, **GRAPH.roles, order=ORDER, center=center, n_boot=0).edges()
        expected = fit_graph(data, ORDER).adjacency()
        for edge in edges.query("target != 'A'").itertuples():
            assert edge.weight == pytest.approx(expected.loc[edge.source, edge.target])


def test_refit_gives_least_squares_effects_of_selected_graph():
    graph = hcgpy.scenario("S3")
    data = graph.simulate(500, seed=1)
    fit = fit_linear(data, **graph.roles, debias="refit", noise="equal", center=False, n_boot=0)
    for target, edges in fit.graph().edges().groupby("target"):
        slopes = fit_ols(add_interactions(data), target, edges["source"])[0]
        assert edges["weight"].tolist() == pytest.approx(slopes.tolist())
    assert to_effect_dict(fit.effects(PROFILE)) == pytest.approx(
        to_effect_dict(fit.graph().effects(PROFILE)), abs=1e-9
    )


def test_lasso_satisfies_optimality_conditions():
    fit = fit_linear(
        DATA, **GRAPH.roles, debias="lasso", center=False, required=[("M1", "Y")], n_boot=0
    )
    data, edges = add_interactions(DATA), fit.edges().query("selected and target == 'Y'")
    x = data[edges["source"]] - data[edges["source"]].mean()
    gradient = x.T @ (data["Y"] - x @ edges["weight"].to_numpy()) / len(x)
    penalty = (
        np.sqrt(fit_ols(data, "Y", x.columns)[1] / len(x)) * x.std(ddof=0) * (x.columns != "M1")
    )
    assert gradient.to_numpy() == pytest.approx(
        penalty * np.sign(edges["weight"].to_numpy()), abs=1e-7
    )


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_binary_coefficients_match_statsmodels_in_sample_and_resample(nhefs, link):
    roles = {
        "treatment": "qsmk",
        "outcome": "death",
        "mediators": "dbp",
        "covariates": ["age", "wt71"],
    }
    study = hcgpy.fit(nhefs, **roles, link=link, n_boot=39, seed=1, form="linear")._study
    for replicates in (study.point, study.bootstrap):
        rows = nhefs.loc[nhefs.index.repeat(replicates.draw_counts(slice(0, 1))[0].astype(int))]
        model = sm.Logit if link == "logit" else sm.Probit
        expected = model(rows["death"], sm.add_constant(rows[["age", "wt71", "qsmk", "dbp"]])).fit(
            disp=0
        )
        slopes = replicates.fits.coefficients.slopes[0, 1, :4]
        assert slopes == pytest.approx(expected.params.to_numpy()[1:], rel=1e-6)


def test_parent_selection_recovers_parents_of_binary_outcome():
    graph = hcgpy.scenario("S2")
    data = graph.simulate(4000, seed=1)
    data["Y"] = data["M1"] - data["M3"] > np.random.default_rng(2).logistic(size=4000)
    for debias in ("full", "refit"):
        edges = hcgpy.fit(data, **graph.roles, debias=debias, n_boot=0).graph().edges()
        parents = edges.query("target == 'Y'").set_index("source")["weight"]
        assert parents.to_dict() == pytest.approx({"M1": 1, "M3": -1}, abs=0.2)


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("is_complete", [True, False])
def test_separation_gives_finite_penalized_fit_and_is_reported(nhefs, link, is_complete):
    data = nhefs.head(300).copy()
    data["death"] = data["dbp"] > 80 if is_complete else data["death"] * (1 - data["race"])
    fit = hcgpy.fit(data, **NHEFS_ROLES | {"outcome": "death"}, link=link, n_boot=50, seed=1)
    values = fit.effects()[["estimate", "conf_low", "conf_high"]].to_numpy()
    assert (np.abs(values) < 1).all() and np.isfinite(fit.edges()["weight"]).all()
    assert "penalised" in str(fit) and "separation" in set(fit.diagnostics()["check"])
