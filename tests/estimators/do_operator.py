"""Structural equations, and a check of a fit against their do-operator simulation."""

import numpy as np
import pandas as pd
import pytest
from oracles import simulate_do_effects, to_effect_dict
from scipy.special import expit

import hcgpy

ROLES = {"treatment": "A", "outcome": "Y", "moderators": "X", "covariates": "C"}
EQUATIONS = {
    "M1": lambda v, e: 0.3 * v["X"] + 0.4 * v["C"] + (0.8 + 0.4 * v["X"]) * v["A"] + e,
    "M2": lambda v, e: 0.2 * v["X"] - 0.5 * v["A"] + 0.7 * v["M1"] + e,
    "Y": lambda v, e: (
        0.3 * v["C"] + (0.3 - 0.2 * v["X"]) * v["A"] + 0.5 * v["M1"] + 0.9 * v["M2"] + e
    ),
}


def add_term(name, term):
    return {name: lambda v, e: EQUATIONS[name](v, e) + term(v)}


def make_binary(*names):
    return {name: lambda v, e, name=name: 1.0 * (EQUATIONS[name](v, e) > 0.3) for name in names}


def compute_hyperbola(x):
    return np.hypot(1.5, x)


def check_do_effects(
    equations, logistic=(), treatment=None, arms=(1,), tolerance=0.02, n=150_000, **options
):
    rng = np.random.default_rng(1)
    baseline = {"X": rng.normal(size=n), "C": rng.normal(size=n)}
    errors = {
        name: (rng.logistic if name in logistic else rng.normal)(size=n) for name in equations
    }
    unit_equations = {name: lambda v, f=f, e=errors[name]: f(v, e) for name, f in equations.items()}
    values = baseline | {
        "A": treatment(rng, n) if treatment else rng.random(n) < expit(baseline["C"])
    }
    for name, equation in unit_equations.items():
        values[name] = equation(values)
    data, mediators = pd.DataFrame(values), list(equations)[:-1]
    if len(arms) > 1:
        data["A"] = data["A"].astype("category")
    fit = hcgpy.fit(
        data,
        **ROLES,
        mediators=mediators[::-1],
        order=mediators,
        n_boot=0,
        **{"form": "linear"} | options,
    )
    for at in ({}, {"X": 0.8}):
        table = fit.effects(at)
        for arm in arms:
            actual = to_effect_dict(table[table["treated"] == arm] if len(arms) > 1 else table)
            expected = simulate_do_effects(
                unit_equations, baseline | at, options.get("control", 0), arm, interaction=True
            )
            if ("interaction", "") not in actual:
                assert expected.pop(("interaction", "")) == pytest.approx(0, abs=1e-9)
            assert actual == pytest.approx(expected, abs=tolerance)
    return fit
