"""One-step resamples against full refits of the same resamples, and the rule that chooses."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import hcgpy

OUTCOMES = {
    "binary": {"outcome": "binary"},
    "probit": {"outcome": "binary", "link": "probit"},
    "count": {"outcome": "count", "families": {"count": "count"}},
    "ordinal": {"outcome": "ordinal"},
    "nominal": {"outcome": "nominal"},
    "survival": {"outcome": "time", "event": "event"},
}
SAMPLING = {
    "weights": {"weights": "weight"},
    "clusters": {"cluster": "cluster"},
    "strata": {"cluster": "cluster", "strata": "stratum", "weights": "weight"},
}


def simulate_outcomes(n=8000):
    rng = np.random.default_rng(3)
    cluster = np.arange(n) // 4
    x, a = rng.uniform(-1.5, 1.5, n), rng.integers(2, size=n)
    m = 1 * (rng.random(n) < expit(a + x / 2 - 0.5))
    predictor = 0.4 * a + 0.6 * m + 0.3 * x + 0.3 * rng.normal(size=n)[cluster]
    level = np.digitize(predictor + rng.logistic(size=n), [-0.3, 1.2])
    time, censoring = rng.exponential(np.exp(-predictor)), rng.exponential(2, n)
    return pd.DataFrame(
        {
            "X": x,
            "A": a,
            "M": m,
            "binary": 1 * (level == 2),
            "count": rng.poisson(np.exp(predictor / 2) * rng.gamma(4, 1 / 4, n)),
            "ordinal": pd.Categorical.from_codes(level, ["low", "middle", "high"], ordered=True),
            "nominal": pd.Categorical.from_codes(level, ["bus", "car", "walk"]),
            "time": np.minimum(time, censoring),
            "event": 1 * (time < censoring),
            "weight": rng.uniform(0.5, 2, n),
            "cluster": cluster,
            "stratum": cluster % 5,
            "site": np.where(np.arange(n) < 12, "small", "large"),
        }
    )


def fit_study(data, **options):
    roles = {"treatment": "A", "outcome": "binary", "mediators": "M", "covariates": "X"}
    return hcgpy.fit(data, **roles | {"form": "linear", "n_boot": 60, "seed": 1} | options)._study


def list_parameters(replicates):
    coefficients = replicates.fits.coefficients
    slopes = coefficients.slopes.reshape(len(replicates), -1)
    return np.hstack([slopes, coefficients.intercepts, coefficients.auxiliary, coefficients.sd])


@pytest.mark.parametrize(
    "options",
    [*OUTCOMES.values(), *(OUTCOMES["survival"] | each for each in SAMPLING.values())],
    ids=[*OUTCOMES, *SAMPLING],
)
def test_one_step_draws_match_full_refits(options, monkeypatch):
    data = simulate_outcomes()
    one_step = fit_study(data, **options)
    monkeypatch.setattr("hcgpy.fitting.equations.MAX_STEP_ERROR", 0)
    refitted = fit_study(data, **options)
    assert one_step.point.fits.one_step_nodes == [0, 1]
    assert refitted.point.fits.one_step_nodes == []
    assert list_parameters(one_step.point) == pytest.approx(list_parameters(refitted.point))
    actual, expected = list_parameters(one_step.bootstrap), list_parameters(refitted.bootstrap)
    errors = np.sqrt(np.mean((actual - expected) ** 2, axis=0))
    assert (errors <= 0.1 * expected.std(axis=0) + 1e-12).all()


@pytest.mark.parametrize(
    "row_count, options",
    [(150, {}), (8000, {"covariates": ["X", "site"]}), (8000, {"debias": "refit"})],
    ids=["few rows", "rare level", "pruned"],
)
def test_sparse_or_pruned_equations_are_refitted_in_full(row_count, options):
    assert fit_study(simulate_outcomes(row_count), **options).point.fits.one_step_nodes == []


def test_rare_event_is_refitted_in_full_beside_one_step_mediator():
    data = simulate_outcomes()
    data["binary"] = 1 * (np.arange(len(data)) % 400 == 0)
    assert fit_study(data).point.fits.one_step_nodes == [0]


def test_loaded_fit_repeats_its_one_step_jackknife(tmp_path):
    fit = hcgpy.fit(simulate_outcomes(), "A", "binary", "M", n_boot=60, seed=1, form="linear")
    fit.save(tmp_path / "fit.hcg")
    loaded = hcgpy.load(tmp_path / "fit.hcg")
    assert loaded._study.fitter.one_step_nodes == [0, 1]
    pd.testing.assert_frame_equal(loaded.effects(interval="bca"), fit.effects(interval="bca"))
