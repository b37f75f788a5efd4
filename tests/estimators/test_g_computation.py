"""G-computation against do-operator simulations and the closed form."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from do_operator import EQUATIONS, check_do_effects, make_binary
from linear_example import fit_linear
from oracles import (
    NHEFS_ROLES,
)

import hcgpy
from hcgpy.estimators import GComputation


@pytest.mark.parametrize("names", [["Y"], ["M1"], ["M2"], ["M1", "M2", "Y"]])
def test_g_computation_matches_do_operator_with_logit_link(names):
    check_do_effects(EQUATIONS | make_binary(*names), logistic=names)


def test_g_computation_matches_do_operator_with_uncentered_probit_interactions():
    options = {
        "link": "probit",
        "interactions": ["treatment:mediator", "moderator:mediator"],
        "center": False,
    }
    check_do_effects(EQUATIONS | make_binary("M1", "Y"), **options)


def test_g_computation_matches_do_operator_with_quasi_random_points():
    chain = {
        f"M{k}": lambda v, e, k=k: 1.0 * (v["A"] + 1.5 * v[f"M{k - 1}"] + e > 1) for k in (2, 3, 4)
    }
    outcome = {"Y": lambda v, e: v["M1"] + 0.5 * v["M3"] - 2 * v["M4"] + e}
    check_do_effects(
        make_binary("M1") | chain | outcome, logistic=["M1", *chain], tolerance=0.06, n=20_000
    )


@pytest.mark.parametrize("fixed", [{}, {"age": 40.0}, {"age": 40.0, "sex": 1.0}])
@pytest.mark.parametrize(
    "options",
    [{}, {"splines": {"age": 3}}, {"interactions": "moderator:mediator"}, {"debias": "refit"}],
)
def test_g_computation_equals_closed_form_in_every_draw(nhefs, options, fixed, monkeypatch):
    def compute_draws():
        return fit_linear(nhefs, **NHEFS_ROLES, **options, n_boot=39, seed=1).draws(fixed)

    closed = compute_draws()
    monkeypatch.setattr("hcgpy.inference.study.select_estimator", lambda _: GComputation)
    simulated = compute_draws()
    is_interaction = simulated["effect"] == "interaction"
    pd.testing.assert_frame_equal(
        simulated[~is_interaction].reset_index(drop=True), closed, atol=1e-6
    )
    np.testing.assert_allclose(simulated.loc[is_interaction, "estimate"], 0, atol=1e-9)


@pytest.mark.parametrize("mediators", [["wt82_71", "dbp", "sbp"], ["gained", "dbp"]])
def test_g_computation_bounds_equal_range_over_orders(nhefs, mediators, monkeypatch):
    monkeypatch.setattr("hcgpy.structure.learner.compute_margin_in_edges", lambda *_: 1e6)
    data = nhefs.assign(gained=nhefs["wt82_71"] > 3)
    roles = NHEFS_ROLES | {
        "outcome": "death",
        "mediators": mediators,
        "n_boot": 0,
        "form": "linear",
    }
    effects = hcgpy.fit(data, **roles).effects()
    hdm, htm, table = (effects[effects["effect"] == name] for name in ("HDM", "HTM", "HIM"))
    by_order = [
        hcgpy.fit(data, **roles, order=order).effects().loc[table.index, "estimate"]
        for order in permutations(mediators)
    ]
    assert table["bound_low"].to_numpy() == pytest.approx(np.min(by_order, axis=0))
    assert table["bound_high"].to_numpy() == pytest.approx(np.max(by_order, axis=0))
    for bound in ("bound_low", "bound_high"):
        assert htm[bound].to_numpy() == pytest.approx(hdm["estimate"].to_numpy() + table[bound])


@pytest.mark.parametrize("family", ["binary", "count", "ordinal"])
@pytest.mark.parametrize("outcome", ["Y", "event"])
def test_g_computation_bounds_him_at_zero_if_mediator_may_be_last(family, outcome, monkeypatch):
    monkeypatch.setattr("hcgpy.structure.learner.compute_margin_in_edges", lambda *_: 1e6)
    rng = np.random.default_rng(1)
    a, x, e, u = rng.normal(size=(4, 400))
    m1 = np.digitize(a + x * a + rng.logistic(size=400), [0] if family == "binary" else [-1, 0, 2])
    m2 = 0.5 * a + 0.6 * m1 + e
    y = m1 + m2 + u
    data = pd.DataFrame({"A": a, "X": x, "M1": m1, "M2": m2, "Y": y, "event": y > np.median(y)})
    families = {} if family == "binary" else {"M1": family}
    options = {"families": families, "form": "linear", "n_boot": 99, "seed": 1}
    fit = hcgpy.fit(data, "A", outcome, ["M1", "M2"], "X", **options)
    him = fit.effects({"X": 0.5}, effect="HIM")
    assert ((him["bound_low"] == 0) | (him["bound_high"] == 0)).all()
    assert (him["p_value"] == 1).all()


def test_g_computation_is_invariant_to_seed_and_row_order(nhefs):
    roles = NHEFS_ROLES | {"outcome": "death", "mediators": ["gained", "dbp"], "n_boot": 39}
    data = nhefs.assign(gained=nhefs["wt82_71"] > 3)
    first = hcgpy.fit(data, **roles, seed=1).effects()["estimate"]
    second = hcgpy.fit(data[::-1], **roles, seed=2).effects()["estimate"]
    assert first.to_numpy() == pytest.approx(second.to_numpy(), abs=1e-10)
