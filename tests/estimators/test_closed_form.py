"""The closed form against published values, least squares and do-operator simulations."""

import numpy as np
import pandas as pd
import pytest
from do_operator import EQUATIONS, add_term, check_do_effects, compute_hyperbola
from linear_example import DATA, GRAPH, ORDER, PROFILE, fit_graph, fit_linear
from oracles import NHEFS_ROLES, to_effect_dict

import hcgpy


def test_closed_form_matches_nhefs_reference_values():
    with pytest.warns(hcgpy.HcgWarning, match="Dropped 96"):
        fit = fit_linear(hcgpy.datasets.nhefs(), **NHEFS_ROLES, n_boot=0)
    table = fit.effects(pd.DataFrame({"age": [30, 60], "sex": [0, 1]}))
    expected = [0.074924, -1.720489, 1.795413, 3.598605, 2.049274, 1.549330]
    assert table[table["mediator"].isna()]["estimate"].tolist() == pytest.approx(expected, abs=1e-5)
    assert fit.n_obs == 1533


@pytest.mark.parametrize("center", [True, False])
def test_closed_form_matches_least_squares_under_known_order(center):
    table = fit_linear(DATA, **GRAPH.roles, order=ORDER, center=center, n_boot=0).effects(PROFILE)
    assert to_effect_dict(table) == pytest.approx(
        to_effect_dict(fit_graph(DATA, ORDER).effects(PROFILE))
    )
    assert table["bound_low"].equals(table["estimate"]) and table["bound_high"].equals(
        table["estimate"]
    )


def test_closed_form_uses_row_weights_in_fit_and_average():
    weights = np.exp(DATA["X1"] + DATA["M1"] / 3)
    fit = fit_linear(DATA.assign(w=weights), **GRAPH.roles, order=ORDER, weights="w", n_boot=0)
    means = {x: np.average(DATA[x], weights=weights) for x in PROFILE}
    expected = fit_graph(DATA, ORDER, weights=weights.to_numpy()).effects(means)
    assert to_effect_dict(fit.effects()) == pytest.approx(to_effect_dict(expected))


def test_closed_form_matches_do_operator_with_baseline_splines():
    equations = EQUATIONS | add_term(
        "M1", lambda v: v["A"] * compute_hyperbola(v["X"]) + compute_hyperbola(v["C"])
    )
    fit = check_do_effects(equations, splines={"X": 5, "C": 5}, tolerance=0.05)
    selected = fit.edges().query("target == 'M1' and source.str.endswith(':A')")["selected"]
    assert selected.tolist() == [True] * 5


def test_closed_form_matches_do_operator_with_treatment_spline():
    equations = (
        EQUATIONS
        | add_term("M1", lambda v: compute_hyperbola(v["A"]))
        | add_term("Y", lambda v: v["X"] * compute_hyperbola(v["A"]))
    )
    options = {"splines": {"A": 5, "X": 2}, "control": -0.5, "treated": 1.5, "tolerance": 0.06}
    check_do_effects(equations, treatment=lambda rng, n: rng.normal(size=n), arms=[1.5], **options)


def test_closed_form_matches_do_operator_with_three_arms():
    equations = EQUATIONS | add_term("M2", lambda v: 1.5 * (v["A"] == 1))
    check_do_effects(
        equations, treatment=lambda rng, n: rng.integers(3, size=n), arms=(1, 2), tolerance=0.04
    )


@pytest.mark.parametrize("outcome", ["sbp", "death"])
def test_estimator_matches_separate_fits_for_several_doses(nhefs, outcome):
    roles = NHEFS_ROLES | {
        "treatment": "smkintensity82_71",
        "outcome": outcome,
        "control": 0,
        "seed": 1,
    }
    options = {"splines": {"smkintensity82_71": 3}, "n_boot": 39, "form": "linear"}
    combined = hcgpy.fit(nhefs, **roles, **options, treated=[-20, 5])
    assert "-20, 5 versus 0" in str(combined)
    for dose, rows in combined.effects().groupby("treated"):
        single = hcgpy.fit(nhefs, **roles, **options, treated=dose).effects()
        pd.testing.assert_frame_equal(rows.drop(columns="treated").reset_index(drop=True), single)
