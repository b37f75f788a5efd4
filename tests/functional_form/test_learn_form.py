"""The learned functional form, against simulation of the potential outcomes."""

import numpy as np
import pandas as pd
import pytest
from oracles import get_effect, simulate_do_effects, to_effect_dict
from scipy.special import expit

import hcgpy

ROLES = {"treatment": "A", "outcome": "Y", "moderators": "X", "covariates": ["C", "D"]}
LINEAR = {
    "A": lambda v: 0.4 * v["C"],
    "M1": lambda v, e: 0.6 * v["A"] + 0.3 * v["C"] + 0.3 * v["X"] + e,
    "M2": lambda v, e: 0.3 * v["A"] + 0.5 * v["M1"] + e,
    "Y": lambda v, e: 0.3 * v["A"] + 0.4 * v["M1"] + 0.3 * v["M2"] + 0.3 * v["C"] + e,
}


def add_term(term, *names):
    return {name: lambda v, *e, name=name: LINEAR[name](v, *e) + term(v) for name in names}


NONLINEAR = {
    "a curve in C": add_term(lambda v: 0.5 * (v["C"] ** 2 - 1), "A", "M1", "Y"),
    "C × D": add_term(lambda v: 0.6 * v["C"] * v["D"], "A", "M1", "Y"),
    "C × A": {"A": lambda v: 1.2 * v["C"] - 1}
    | add_term(lambda v: 0.5 * v["C"] * v["A"], "M1", "Y"),
    "A × M1": add_term(lambda v: 0.6 * v["A"] * v["M1"], "Y"),
    "X × M2": add_term(lambda v: 0.4 * v["X"] * v["M2"], "Y"),
    "a curve in X × A": add_term(lambda v: np.hypot(1, v["X"]) * v["A"], "M1"),
    "a curve in M1": {
        "M1": lambda v, e: np.exp(0.5 * v["A"] + 0.7 * e),
        "Y": lambda v, e: 0.3 * v["A"] + np.log(v["M1"]) + 0.3 * v["M2"] + e,
    },
    "a changing spread of M1": {
        "M1": lambda v, e: 0.5 * v["A"] + (1 + v["A"]) * e,
        "Y": lambda v, e: 1.0 * (1.5 * v["M1"] - 3 > np.log(1 / expit(1.702 * e) - 1)),
    },
}


def simulate_data(changes, n, seed=1):
    """Return the data, the baseline, and the structural equations with each row's errors."""
    rng, equations = np.random.default_rng(seed), LINEAR | changes
    baseline = dict(zip("XCD", rng.normal(size=(3, n)), strict=True))
    values = baseline | {"A": 1.0 * (rng.random(n) < expit(equations.pop("A")(baseline)))}
    errors = {name: rng.normal(size=n) for name in equations}
    structural = {name: lambda v, name=name: equations[name](v, errors[name]) for name in equations}
    for name, equation in structural.items():
        values[name] = equation(values)
    return pd.DataFrame(values), baseline, structural


def fit_data(data, **options):
    return hcgpy.fit(
        data, **ROLES, mediators=["M1", "M2"], order=["M1", "M2"], seed=1, **{"n_boot": 0} | options
    )


@pytest.mark.parametrize("term", NONLINEAR)
def test_learn_form_selects_the_omitted_term_and_recovers_the_effects(term):
    data, baseline, structural = simulate_data(NONLINEAR[term], 20_000)
    learned, linear = fit_data(data), fit_data(data, form="linear")
    assert term in set(learned.form()["term"]) and term in " ".join(repr(learned).split())
    errors = []
    for result in (learned, linear):
        pairs = [
            (
                to_effect_dict(result.effects(at)),
                simulate_do_effects(structural, baseline | at, 0, 1),
            )
            for at in ({}, {"X": 1.5})
        ]
        errors.append(
            max(
                abs(estimates[key] - truth[key])
                for estimates, truth in pairs
                for key in truth
                if key[0] in ("HTE", "HDE", "HIE", "HDM")
            )
        )
    assert errors[0] < (0.03 if "spread" in term else 0.08) and errors[1] > 1.4 * errors[0]
    assert learned.graph().names() == linear.graph().names()
    assert learned.edges()["source"].tolist() == linear.edges()["source"].tolist()


def test_learn_form_usually_adds_nothing_to_linear_data():
    kept = 0
    for seed in range(40):
        data = simulate_data({}, 400, seed)[0]
        learned = fit_data(data, n_boot=39)
        if learned.form().empty:
            kept += 1
            assert to_effect_dict(learned.effects()) == pytest.approx(
                to_effect_dict(fit_data(data, form="linear").effects())
            )
    assert kept >= 27


def test_learn_form_intervals_cover_under_a_borderline_interaction():
    changes, covered = add_term(lambda v: 0.11 * v["X"] * v["M1"], "Y"), {"learn": 0, "linear": 0}
    for seed in range(60):
        data = simulate_data(changes, 500, seed)[0]
        for form in covered:
            slope = fit_data(data, form=form, n_boot=99).heterogeneity(effect="HIE").iloc[0]
            covered[form] += slope["conf_low"] <= 0.11 * 0.6 <= slope["conf_high"]
    assert covered["learn"] >= 52 and covered["learn"] >= covered["linear"] + 4


@pytest.mark.parametrize(
    "term", ["a curve in C", "A × M1", "a curve in M1", "a changing spread of M1"]
)
def test_learned_form_supports_paths_sensitivity_and_simulation(term):
    data = simulate_data(NONLINEAR[term], 4000)[0]
    result = fit_data(data, n_boot=39)
    effects, graph = result.effects(), result.graph()
    assert result.paths()["estimate"].sum() == pytest.approx(get_effect(effects, "HIE"), rel=0.15)
    assert get_effect(result.sensitivity(rho=0), "HIE", "M1") == pytest.approx(
        get_effect(effects, "HIE")
    )
    assert not graph.linear
    simulated = graph.simulate(40_000, seed=2)
    refitted = fit_data(simulated).effects()
    for name in ("HTE", "HIE"):
        assert get_effect(graph.effects(), name) == pytest.approx(
            get_effect(refitted, name), abs=0.05
        )
        at_x = get_effect(graph.do({"X": 1}).effects(), name)
        assert at_x == pytest.approx(get_effect(graph.effects({"X": 1}), name), abs=0.03)
    assert list(graph.do({"X": 1}).simulate(5, seed=1)) == ["A", "M1", "M2", "Y"]


def test_learn_form_is_invariant_to_units_and_row_order():
    data = simulate_data(NONLINEAR["a curve in C"] | NONLINEAR["A × M1"], 800)[0]
    changed = data.assign(C=1000 * data["C"] + 5e4, M1=data["M1"] / 100).sample(
        frac=1, random_state=1
    )
    first, second = fit_data(data), fit_data(changed)
    assert first.form()["term"].tolist() == second.form()["term"].tolist()
    assert to_effect_dict(second.effects()) == pytest.approx(
        to_effect_dict(first.effects()), abs=1e-7
    )


@pytest.mark.parametrize("n", [11, 14, 25])
def test_learn_form_reports_too_few_rows_and_still_fits(n):
    result = fit_data(simulate_data(NONLINEAR["a curve in C"], n, seed=3)[0], n_boot=39)
    assert "too few rows" in " ".join(repr(result).split())
    assert np.isfinite(result.effects()["estimate"]).all()


def test_learn_form_gives_the_same_result_on_dask():
    import dask.dataframe

    data = simulate_data(NONLINEAR["a curve in C"] | NONLINEAR["A × M1"], 3000)[0]
    in_memory, partitioned = (
        fit_data(data, n_boot=39),
        fit_data(dask.dataframe.from_pandas(data, npartitions=3), n_boot=39),
    )
    assert len(in_memory.form()) >= 2
    pd.testing.assert_frame_equal(partitioned.effects(), in_memory.effects())


def test_learn_form_adds_cluster_means_in_a_large_panel():
    rng, cluster_count = np.random.default_rng(1), 6000
    intercepts, a = np.repeat(rng.normal(size=cluster_count), 2), np.arange(2 * cluster_count) % 2
    m = a + intercepts + rng.normal(size=len(a))
    data = pd.DataFrame(
        {
            "id": np.arange(len(a)) // 2,
            "A": a,
            "M": m,
            "Y": 0.5 * m + intercepts + rng.normal(size=len(a)),
        }
    )
    table = hcgpy.fit(data, "A", "Y", "M", cluster="id", n_boot=0).effects()
    assert [get_effect(table, "HDE"), get_effect(table, "HIE")] == pytest.approx([0, 0.5], abs=0.06)
