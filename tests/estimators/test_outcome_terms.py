"""Splines and interactions of mediators against do-operator simulations."""

from do_operator import EQUATIONS, add_term, check_do_effects, compute_hyperbola
from oracles import get_effect


def test_outcome_terms_include_mediator_spline():
    check_do_effects(
        EQUATIONS | add_term("Y", lambda v: compute_hyperbola(v["M2"])),
        splines={"M2": 5},
        tolerance=0.04,
    )


def test_outcome_terms_include_moderator_interactions():
    equations = EQUATIONS | add_term("Y", lambda v: 0.6 * v["X"] * v["M2"])
    check_do_effects(equations, interactions="moderator:mediator", tolerance=0.04)


def test_outcome_terms_include_treatment_interactions():
    equations = EQUATIONS | add_term("Y", lambda v: v["A"] * (0.6 * v["M1"] - 0.3 * v["M2"]))
    fit = check_do_effects(equations, interactions="treatment:mediator", tolerance=0.04)
    assert get_effect(fit.effects(), "interaction") > 0.3
    assert {"A:M1", "A:M2"} <= set(fit.graph().edges()["source"])
