"""Sensitivity to mediator–outcome and treatment–outcome confounding."""

import numpy as np
import pandas as pd
import pytest
from oracles import NHEFS_ROLES, get_effect, simulate_do_effects

import hcgpy


@pytest.mark.parametrize(
    "options", [{}, {"outcome": "death"}, {"interactions": "treatment:mediator"}]
)
def test_zero_rho_reproduces_effects_and_rho_zero_nullifies_them(nhefs, options):
    fit, at = hcgpy.fit(nhefs, **NHEFS_ROLES | options, n_boot=50, seed=1), {"age": 60}
    table, effects = fit.sensitivity(at, rho=0), fit.effects(at)
    for column in ("estimate", "conf_low"):
        assert get_effect(table, "HDM", "dbp", column) == pytest.approx(
            get_effect(effects, "HDM", "dbp", column)
        )
        assert get_effect(table, "HIE", "dbp", column) == pytest.approx(
            get_effect(effects, "HIE", None, column)
        )
    for row in table.itertuples():
        nullified = fit.sensitivity(at, rho=row.rho_zero)
        bounds = [
            get_effect(nullified, row.effect, row.mediator, end)
            for end in ("bound_low", "bound_high")
        ]
        assert np.abs(bounds).min() < 1e-3 * abs(row.estimate) + 1e-7


@pytest.mark.parametrize("probit", [False, True])
def test_true_rho_removes_mediator_confounding_bias(probit):
    n, rho, rng = 100_000, 0.5, np.random.default_rng(0)
    e1, e2, noise = rng.normal(size=(3, n))
    equations = {
        "M1": lambda v: 0.5 * v["A"] + e1,
        "M2": lambda v: 0.8 * v["A"] + 0.6 * v["M1"] + 2 * e2,
        "Y": lambda v: link(
            0.2 * v["A"] + 0.4 * v["M1"] + 0.3 * v["M2"] + rho * e2 + np.sqrt(1 - rho**2) * noise
        ),
    }
    link = (lambda y: 1.0 * (y > 0)) if probit else (lambda y: y)
    values = {"A": rng.integers(2, size=n)}
    for name, equation in equations.items():
        values[name] = equation(values)
    fit = hcgpy.fit(
        pd.DataFrame(values), "A", "Y", ["M1", "M2"], link="probit" if probit else None, n_boot=0
    )
    truth, table = simulate_do_effects(equations, {}, 0, 1), fit.sensitivity(rho=rho)
    assert get_effect(table, "HDM", "M2") == pytest.approx(truth["HDM", "M2"], abs=0.015)
    assert get_effect(table, "HIE", "M2") == pytest.approx(truth["HIE", ""], abs=0.015)
    assert get_effect(fit.effects(), "HIE") > truth["HIE", ""] + 0.04


@pytest.mark.parametrize("probit", [False, True])
def test_true_rho_removes_treatment_confounding_bias(probit):
    n, rho = 100_000, 0.4
    x, error = np.random.default_rng(1).normal(size=(2, n))
    u, noise = np.random.default_rng(3).normal(size=(2, n))

    def compute_mediator(a):
        return 1 + 0.8 * a + 0.3 * x + error

    def compute_outcome(a, m):
        y = 0.2 * a + 0.4 * m + rho * u + np.sqrt(1 - rho**2) * noise
        return 1.0 * (y > 0) if probit else y

    dose = 0.5 * x + u
    data = pd.DataFrame(
        {
            "X": x,
            "A": dose,
            "M": compute_mediator(dose),
            "Y": compute_outcome(dose, compute_mediator(dose)),
        }
    )
    options = {
        "control": 0,
        "treated": 1,
        "form": "linear",
        "link": "probit" if probit else None,
        "n_boot": 0,
    }
    result = hcgpy.fit(data, "A", "Y", "M", covariates="X", **options)
    table = result.sensitivity(rho=rho, confounded="treatment")
    truth = [
        (compute_outcome(1, compute_mediator(b)) - compute_outcome(0, compute_mediator(0))).mean()
        for b in (1, 0)
    ]
    assert table["estimate"].tolist() == pytest.approx(truth, abs=0.012)
    nullified = result.sensitivity(rho=table["rho_zero"][0], confounded="treatment")
    assert nullified["estimate"][0] == pytest.approx(0, abs=1e-4)
