"""Total mediation through a later mediator's learned spline."""

import pytest
from do_operator import EQUATIONS, add_term, check_do_effects, compute_hyperbola
from oracles import NHEFS_ROLES

import hcgpy


def test_spline_shift_matches_do_operator():
    equations = EQUATIONS | add_term("Y", lambda v: compute_hyperbola(v["M2"]))
    fit = check_do_effects(equations, form="learn", tolerance=0.04)
    assert len(fit._study.estimator.outcome.splines) == 1


def test_spline_shift_is_invariant_to_row_order_with_tied_mediator_values(nhefs):
    fits = [hcgpy.fit(data, **NHEFS_ROLES, n_boot=0) for data in (nhefs, nhefs[::-1])]
    assert all(fit._study.estimator.outcome.splines for fit in fits)
    first, second = (fit.effects()["estimate"].to_numpy() for fit in fits)
    assert first == pytest.approx(second, abs=1e-10)
