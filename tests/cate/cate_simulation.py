"""Simulated studies, whose true CATE comes from simulating each row's potential outcomes."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import hcgpy

ROLES = {"treatment": "a", "outcome": "y", "mediators": "m", "moderators": ["x", "z", "site"]}
HORIZON = 1.0
FAMILIES = {
    "continuous": {},
    "binary": {},
    "count": {"offset": "log_time"},
    "ordinal": {},
    "nominal": {},
    "survival": {"event": "event", "horizon": HORIZON},
}


def compute_step(x):
    return 1.5 * (x > 0)


def simulate_baseline(n, seed):
    """Simulate the moderators, a confounder w, and each row's error terms."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n, 5)), columns=["x", "z", "w", "e", "f"])
    rows[["u", "v", "coin"]] = rng.random((n, 3))
    return rows.assign(site=rng.choice(["north", "south", "west"], n), log_time=rows.z / 4)


def simulate_mediator(rows, a, family, b):
    latent = b(rows.x) * a + 0.5 * rows.w + rows.e
    cuts = {"binary": [0.5], "ordinal": [0, 1], "nominal": [0, 1], "count": [-1, 0, 1, 2, 3]}
    return np.digitize(latent, cuts[family]) if family in cuts else latent


def simulate_outcome(rows, a, m, family, c):
    """Return the outcome, and the columns whose mean differences are the effects."""
    linear_predictor = np.asarray(c(rows.x) * a + 0.7 * m + 0.4 * rows.w)
    if family == "continuous":
        return linear_predictor + rows.f, linear_predictor[:, None]
    if family == "count":
        rate = np.exp(linear_predictor / 2)
        return np.random.default_rng(0).poisson(rate * np.exp(rows.log_time)), rate[:, None]
    if family == "survival":
        time = -np.log(rows.u.to_numpy()) / np.exp(linear_predictor - 1)
        return time, (time <= HORIZON)[:, None]
    cuts = [0.5] if family == "binary" else [0, 1.5]
    level = np.digitize(linear_predictor + np.log(rows.u / (1 - rows.u)), cuts)
    return level, level[:, None] == ([1] if family == "binary" else [0, 1, 2])


def simulate_study(
    n,
    seed,
    outcome="continuous",
    mediator="continuous",
    b=compute_step,
    c=lambda x: 0.4,
    a=None,
    **options,
):
    """Return the data and their fit. Unless `a` gives it, the treatment is confounded by w."""
    rows = simulate_baseline(n, seed)
    rows["a"] = 1 * (rows.coin < expit(0.7 * rows.w)) if a is None else a(rows)
    rows["m"] = simulate_mediator(rows, rows.a, mediator, b)
    rows["y"] = simulate_outcome(rows, rows.a, rows.m, outcome, c)[0]
    if outcome == "survival":
        censoring_time = -np.log(rows.v) * np.exp(1 - rows.a / 2 - rows.w / 3)
        rows = rows.assign(
            event=1 * (rows.y <= censoring_time), y=np.minimum(rows.y, censoring_time)
        )
    node_families = {"y": outcome, "m": mediator}
    families = {k: v for k, v in node_families.items() if v in ("count", "ordinal", "nominal")}
    return rows, fit_study(rows, families=families, **FAMILIES[outcome], **options)


@cache
def simulate_family_study(outcome):
    """Cache a study for each outcome family, so that its CATE model is fitted once."""
    return simulate_study(4000, 2, outcome, moderators=["x", "z"])


@cache
def simulate_step_study():
    """Cache a study whose HTE is a step in x. Returns its data, its fit and each row's true HTE."""
    rows, fitted = simulate_study(3000, 20)
    return rows, fitted, 0.4 + 0.7 * compute_step(rows.x)


def fit_study(rows, **options):
    defaults = {"covariates": "w", "n_boot": 0, "seed": 1, "n_jobs": 1, "progress": False}
    return hcgpy.fit(rows, **ROLES | defaults | options)


def compute_true_cate(
    x, outcome="continuous", mediator="continuous", b=compute_step, c=lambda x: 0.4, contrast=(0, 1)
):
    """Return HTE, HDE and HIE given `x`, for each level of the outcome in turn."""
    rows = simulate_baseline(40_000, 99).assign(x=x)

    def compute_mean(a, a_for_mediator):
        m = simulate_mediator(rows, contrast[a_for_mediator], mediator, b)
        return simulate_outcome(rows, contrast[a], m, outcome, c)[1].mean(axis=0)

    return np.stack(
        [compute_mean(*arms) - compute_mean(0, 0) for arms in ((1, 1), (1, 0), (0, 1))]
    ).T.ravel()


def predict_mean_cate(fitted, x):
    """Return the mean predictions for new rows with this `x`."""
    return fitted.predict(simulate_baseline(60, 98)[["z", "site"]].assign(x=x)).mean().to_numpy()


def assert_within_std_errors(table, expected, max_z=2.6):
    assert (np.abs(table.estimate - expected) < max_z * table.std_error).all()
