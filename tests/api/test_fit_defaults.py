"""The defaults on data where a naive analysis gives a confident but wrong result."""

import numpy as np
import pandas as pd
import pytest
from example_data import read_sample
from oracles import NHEFS_ROLES, fit_ols, get_effect

import hcgpy
from hcgpy import HcgWarning

THREE_MEDIATORS = ["M1", "M2", "M3"]


def fit_with_defaults(name, mediators="M", moderators=(), **options):
    return hcgpy.fit(read_sample(name), "A", "Y", mediators, moderators, seed=1, **options)


def get_summary_text(fit):
    return " ".join(repr(fit).split())


@pytest.mark.parametrize("direct", [-1.0, -0.6, -1.5])
def test_summary_omits_proportion_mediated_for_opposite_signs(direct):
    a, m, y = np.random.default_rng(2).normal(size=(3, 2000))
    data = pd.DataFrame({"a": a, "m": a + m, "y": direct * a + (a + m) + y})
    text = repr(hcgpy.fit(data, "a", "y", "m", n_boot=100, seed=1))
    assert "Proportion mediated: not shown" in text


def test_interaction_moderator_varies_with_its_factor():
    fit, data = (
        fit_with_defaults("three_way", moderators=["W", "Z", "WZ"]),
        read_sample("three_way"),
    )
    actual = fit.effects({"Z": [0, 1]}, effect="HIE")
    expected = fit.effects(data, effect="HIE")["estimate"]
    assert actual["estimate"].tolist() == pytest.approx(expected.groupby(data["Z"]).mean().tolist())
    assert actual["estimate"].tolist() == pytest.approx([0.11, 1.62], abs=0.1)
    as_in_sample = fit.effects({"Z": [0, 1]}, effect="HIE", others="sample")
    assert as_in_sample["estimate"].tolist() == pytest.approx([0.88, 0.70], abs=0.01)


def test_cluster_level_confounding_is_removed():
    table = fit_with_defaults("within_person", cluster="id").effects()
    assert get_effect(table, "HIE") == pytest.approx(0.5446, abs=1e-4)
    assert get_effect(table, "HDE", column="p_value") > 0.2


def test_numeric_arms_are_compared_separately_when_nonlinear():
    with pytest.warns(HcgWarning, match="those of 1, 2 against 0"):
        table = fit_with_defaults("three_arms").effects(effect="HIE")
    assert dict(zip(table["treated"], table["estimate"], strict=True)) == pytest.approx(
        {1: 1.0097, 2: -0.1145}, abs=1e-4
    )


def test_singleton_cell_has_no_interval_or_joint_test():
    fit = fit_with_defaults("rare_level", THREE_MEDIATORS, "X")
    with pytest.warns(HcgWarning, match="Where X = 1, A = 0 in only 1 row"):
        table = fit.effects({"X": [0, 1]}, effect="HTE")
        slopes = fit.heterogeneity()
    assert table["conf_low"].isna().tolist() == [False, True]
    assert slopes["joint_p_value"].isna().all()
    assert repr(fit).startswith("Read with care\n  Where X = 1")


@pytest.mark.filterwarnings("ignore::hcgpy.HcgWarning")
@pytest.mark.parametrize(
    ("sparse_unit", "count"),
    [("clusters", 2), ("clusters", 5), ("rows", 2), ("rows", 6), ("events", 3)],
)
def test_type_i_error_is_controlled_with_sparse_data(sparse_unit, count):
    rejections = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        cluster = np.arange(200) // 5
        m, y = rng.normal(size=(2, 200)) + rng.normal(size=(2, 40))[:, cluster] * (
            sparse_unit == "clusters"
        )
        a = {
            "clusters": cluster < count,
            "rows": np.arange(200) < count,
            "events": np.arange(200) % 2,
        }[sparse_unit]
        data = pd.DataFrame(
            {
                "A": a,
                "M": m,
                "Y": rng.permutation(200) < count if sparse_unit == "events" else y,
                "id": cluster,
            }
        )
        fit = hcgpy.fit(
            data,
            "A",
            "Y",
            "M",
            cluster="id" if sparse_unit == "clusters" else None,
            n_boot=99,
            seed=seed,
        )
        rejections += fit.effects(effect="HTE")["p_value"].item() <= 0.05
    assert rejections <= 7


def test_joint_test_of_one_slope_equals_its_p_value():
    constraints = {"interactions": "moderator:mediator", "forbidden": [("W", "M"), ("W:A", "Y")]}
    table = fit_with_defaults("one_slope", moderators="W", **constraints).heterogeneity()
    assert table["joint_p_value"].tolist() == table["p_value"].tolist()


def test_oriented_edge_agrees_with_interval():
    fit = fit_with_defaults("chain", THREE_MEDIATORS, "X")
    assert fit.edges().query("source == 'M1' and target == 'M2'")["oriented"].item()
    limits = [get_effect(fit.effects(), "HIM", "M1", end) for end in ("conf_low", "conf_high")]
    assert limits == pytest.approx([0.74, 0.91], abs=0.05)


def test_graph_from_edges_reproduces_effects():
    fit = fit_with_defaults("chain", THREE_MEDIATORS, "X", form="linear", n_boot=0)
    graph = fit.graph()
    for edges in (graph.edges(), fit.edges().query("selected")):
        table = hcgpy.Graph.from_edges(edges, **graph.roles).effects({"X": 50})
        assert [get_effect(table, "HDE"), get_effect(table, "HIE")] == pytest.approx(
            [0.621, 1.908], abs=1e-3
        )


@pytest.mark.parametrize("binary", [False, True])
def test_paths_and_sensitivity_are_bounded_over_orders(binary):
    rng = np.random.default_rng(2)
    a, shared = rng.integers(2, size=2000), rng.normal(size=2000)
    m1, m2 = a + shared + rng.normal(size=(2, 2000))
    y = m1 + m2 + rng.normal(size=2000)
    data = pd.DataFrame({"A": a, "M1": m1, "M2": m2, "Y": y > 1 if binary else y})
    fits = [
        hcgpy.fit(data, "A", "Y", ["M1", "M2"], order=order, form="linear", n_boot=99, seed=1)
        for order in (None, ["M1", "M2"], ["M2", "M1"])
    ]
    paths, *known = (fit.paths().set_index("path") for fit in fits)
    assert not paths["oriented"].any()
    for name in ("M1", "M2"):
        expected = sorted(table.loc[name, "estimate"] for table in known)
        assert paths.loc[name, ["bound_low", "bound_high"]].tolist() == pytest.approx(expected)
        assert (
            paths.loc[name, "conf_low"] < expected[0] < expected[1] < paths.loc[name, "conf_high"]
        )
    table, *known = (fit.sensitivity(rho=0.3) for fit in fits)
    for column, ends in (("estimate", "bound"), ("rho_zero", "rho_zero")):
        expected = sorted(get_effect(other, "HIE", "M1", column) for other in known)
        assert [
            get_effect(table, "HIE", "M1", f"{ends}_{end}") for end in ("low", "high")
        ] == pytest.approx(expected, abs=1e-6)


def test_edge_between_nested_binary_mediators_is_selected():
    rng = np.random.default_rng(1)
    a = rng.integers(2, size=2000)
    visit = rng.random(2000) < 0.3 + 0.2 * a
    buy = visit & (rng.random(2000) < 0.4)
    data = pd.DataFrame({"A": a, "visit": visit, "buy": buy, "Y": buy + rng.normal(size=2000)})
    for order in (None, ["visit", "buy"]):
        edges = hcgpy.fit(data, "A", "Y", ["visit", "buy"], order=order, n_boot=50, seed=1).edges()
        between = edges[edges[["source", "target"]].isin(["visit", "buy"]).all(axis=1)]
        assert between["selected"].item() and between["frequency"].item() == 1


@pytest.mark.parametrize("form", ["learn", "linear"])
def test_learned_graph_simulates_observed_treatment_rate(nhefs, form):
    graph = hcgpy.fit(nhefs, **NHEFS_ROLES, form=form, n_boot=0).graph()
    for treatment in (None, "binary"):
        simulated = graph.simulate(20_000, seed=1, treatment=treatment)["qsmk"]
        assert set(simulated) == {0, 1} and simulated.mean() == pytest.approx(
            nhefs["qsmk"].mean(), abs=0.015
        )


@pytest.mark.parametrize(
    ("direct", "interaction", "opposed"), [(1, -0.9, False), (-0.02, 0, False), (-1, 0, True)]
)
def test_summary_reports_opposite_signs_only_when_significant(direct, interaction, opposed):
    rng = np.random.default_rng(4)
    a = rng.integers(2, size=400)
    m = 3 * a + rng.normal(size=400)
    data = pd.DataFrame(
        {"A": a, "M": m, "Y": direct * a + (1 + interaction * a) * m + rng.normal(size=400)}
    )
    assert (
        "opposite directions" in get_summary_text(hcgpy.fit(data, "A", "Y", "M", seed=1))
    ) == opposed


def test_summary_ranks_no_slope_without_resamples():
    graph = hcgpy.random_graph(1, 10, seed=1)
    text = get_summary_text(hcgpy.fit(graph.simulate(400, 1), **graph.roles, n_boot=0))
    assert "slopes" in text and "most significant" not in text


@pytest.mark.parametrize("form", ["learn", "linear"])
def test_diagnostics_advice_under_ml_resolves_the_finding(form):
    data = read_sample("clean")
    data = data.assign(
        Y=data["Y"] + 2 * data["A"] * data["M"], M=data["M"].mask(data.index % 9 == 0)
    )
    fit = hcgpy.fit(data, "A", "Y", "M", missing="ml", form=form, n_boot=0)
    assert 'Fit with missing="impute" and form="learn".' in set(fit.diagnostics()["advice"])
    refitted = hcgpy.fit(data, "A", "Y", "M", missing="impute", n_boot=0, seed=1)
    assert "A × M" in set(refitted.form()["term"]) and refitted.diagnostics().empty


@pytest.mark.parametrize(("column", "value"), [("Y", 500.0), ("w", 1000.0)])
def test_summary_reports_influential_row_first(column, value):
    data = read_sample("clean").assign(w=1.0)
    data.loc[17, column] = value
    text = repr(hcgpy.fit(data, "A", "Y", "M", weights="w", n_boot=50, seed=1))
    assert text.startswith("Read with care\n  One value, in row 17,")


def test_summary_reports_differential_attrition():
    data = read_sample("clean")
    with pytest.warns(HcgWarning, match="Dropped"):
        fit = hcgpy.fit(
            data.assign(Y=data["Y"].mask((data["A"] == 1) & (data.index % 3 == 0))),
            "A",
            "Y",
            "M",
            n_boot=0,
        )
    assert "The arms lost different shares of their rows: 0% where A = 0" in get_summary_text(fit)


def test_linear_form_matches_ols_and_reports_misspecification():
    data = read_sample("clean")
    data = data.assign(Y=data["Y"] + data["W"] ** 2)
    fit = hcgpy.fit(data, "A", "Y", "M", covariates="W", form="linear", n_boot=0)
    assert get_effect(fit.effects(), "HDE") == pytest.approx(
        fit_ols(data, "Y", ["A", "M", "W"])[0]["A"]
    )
    assert repr(fit).startswith("Read with care\n  The equation of Y lacks a curve in W")
