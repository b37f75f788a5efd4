"""A small fit of each kind of model, for the tests of the summary and the report."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import hcgpy

FORMAT_1 = Path(__file__).parent / "serialization" / "fixtures" / "format-1"
ROLES = {
    "treatment": "a",
    "outcome": "y",
    "mediators": ["m1", "m2"],
    "moderators": ["age", "site", "female"],
    "covariates": ["w"],
}
FIT_ARGUMENTS = {
    "linear": {},
    "arms": {"treatment": "arm", "control": "usual"},
    "doses": {"treatment": "dose", "control": 0, "treated": [1, 2], "splines": {"dose": 3}},
    "binary outcome": {"outcome": "event", "moderators": ["age", "female"]},
    "binary mediator": {"mediators": ["took", "m2"], "moderators": ["age"]},
    "ordinal outcome and arms": {
        "treatment": "arm",
        "control": "usual",
        "outcome": "grade",
        "moderators": ["female"],
    },
    "nominal outcome": {"outcome": "kind", "moderators": ["female"]},
    "ordinal mediator": {"mediators": ["grade", "m2"], "moderators": ["female"]},
    "count": {"outcome": "visits", "families": {"visits": "count"}, "moderators": ["female"]},
    "survival": {"outcome": "time", "event": "event", "horizon": 1, "moderators": ["female"]},
    "imputation": {"outcome": "incomplete", "missing": "impute"},
    "strata": {"weights": "weight", "cluster": "psu", "strata": "stratum"},
    "interactions": {
        "interactions": ["treatment:mediator", "moderator:mediator"],
        "splines": {"age": 3},
    },
    "no resamples": {"n_boot": 0},
    "no moderator": {"moderators": [], "covariates": [], "mediators": ["m1"]},
    "forbidden": {"forbidden": [("a", "y"), ("m1", "y")], "order": ["m1", "m2"]},
}


def simulate_study(n=600, seed=1):
    """Simulate the chain a -> m1 -> m2 -> y, whose first edge changes sign with age."""
    rng = np.random.default_rng(seed)
    age, female, w = rng.uniform(20, 80, n), rng.integers(1, 3, n) * 10, rng.normal(size=n)
    arm, dose = rng.choice(["usual", "low", "high"], n), rng.uniform(0, 2, n)
    a = 1 * (arm != "usual")
    m1 = a * (1 + (age - 50) / 15) + (arm == "high") + 0.5 * dose + w + rng.normal(size=n)
    m2 = 0.8 * m1 + rng.normal(size=n)
    predictor = 0.8 * a + 0.5 * m2 + 0.3 * w - 1.4
    y, psu = predictor + rng.normal(size=n), np.arange(n) // 10
    return pd.DataFrame(
        {
            **{"age": age, "female": female, "w": w, "arm": arm, "dose": dose, "a": a},
            **{"m1": m1, "m2": m2, "y": y, "psu": psu, "stratum": psu // 6},
            "site": rng.choice(["north", "south", "west"], n),
            "took": 1 * (m1 > 1.5),
            "event": 1 * (predictor > rng.logistic(size=n)),
            "grade": pd.cut(
                predictor + rng.logistic(size=n),
                [-np.inf, -1, 1, np.inf],
                labels=["low", "mid", "top"],
            ),
            "kind": np.array(["p", "q", "r"])[
                np.digitize(predictor + rng.logistic(size=n), [-1, 1])
            ],
            "visits": rng.poisson(np.exp(predictor / 3)),
            "time": rng.exponential(np.exp(-predictor / 2)),
            "incomplete": np.where(rng.random(n) < 0.15, np.nan, y),
            "weight": rng.uniform(1, 3, n),
        }
    )


def fit_study(data, **arguments):
    """Fit quickly, with `ROLES` for any role that is not given."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hcgpy.HcgWarning)
        return hcgpy.fit(data, **ROLES | {"n_boot": 60, "seed": 1, "form": "linear"} | arguments)


@cache
def get_example_fit(kind):
    """Return the fit of one `kind` in `FIT_ARGUMENTS`, or one saved in format 1."""
    if kind == "format 1":
        return hcgpy.load(FORMAT_1 / "logit.hcg")
    return fit_study(simulate_study(), **FIT_ARGUMENTS[kind])


def simulate_wide_study(mediators, moderators, n, seed=1):
    """Return data and roles: a chain of five active mediators among many, and two active moderators."""
    rng = np.random.default_rng(seed)
    x, a = rng.normal(size=(moderators, n)), rng.integers(2, size=n)
    m = rng.normal(size=(mediators, n))
    for k in range(5):
        m[k] += a * (0.6 + 0.5 * x[k % 2]) + (0.5 * m[k - 1] if k else 0)
    y = 0.3 * a + 0.4 * m[:5].sum(axis=0) + x[0] + rng.normal(size=n)
    xs, ms = [f"x{k}" for k in range(moderators)], [f"m{k}" for k in range(mediators)]
    data = pd.DataFrame(np.vstack([x, m, a, y]).T, columns=[*xs, *ms, "a", "y"])
    return data, {"mediators": ms, "moderators": xs, "covariates": []}
