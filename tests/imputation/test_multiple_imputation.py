"""Multiple imputation, and fits to a list of completed data sets."""

import numpy as np
import pandas as pd
import pytest
from oracles import get_effect, to_effect_dict
from scipy.special import expit

import hcgpy
from hcgpy import InputError


def simulate_trial(n, seed=1):
    rng = np.random.default_rng(seed)
    x, site = rng.normal(size=n), rng.choice(["a", "b", "c"], n)
    a = 1.0 * (rng.random(n) < expit(0.5 * x))
    m = a * (0.5 + 0.8 * x) + 0.5 * (site == "b") + rng.normal(size=n)
    y = 0.3 * a + (0.5 + 0.5 * a) * m + 0.3 * x + rng.normal(size=n)
    return pd.DataFrame({"X": x, "site": site, "A": a, "M": m, "Y": y})


def add_missing_values(data, predictor, columns, seed=1):
    rng = np.random.default_rng(seed)
    probability = 0.25 * expit(2 * (predictor - predictor.mean()) / predictor.std())
    return data.assign(
        **{name: data[name].mask(rng.random(len(data)) < probability) for name in columns}
    )


def fit_model(data, **options):
    return hcgpy.fit(data, "A", "Y", "M", "X", "site", **{"n_boot": 0, "seed": 1} | options)


@pytest.mark.parametrize("outcome", ["continuous", "binary", "count", "ordinal", "survival"])
def test_imputation_removes_complete_case_bias_and_preserves_interactions(outcome):
    complete, rng = simulate_trial(6000), np.random.default_rng(2)
    y, options = complete["Y"], {"interactions": "treatment:mediator", "form": "linear"}
    if outcome == "binary":
        complete["Y"] = y > 0.5
    elif outcome == "count":
        complete["Y"], options["families"] = rng.poisson(np.exp(y / 3)), {"Y": "count"}
    elif outcome == "ordinal":
        complete["Y"] = pd.cut(y, [-np.inf, 0, 1, np.inf])
    elif outcome == "survival":
        complete = complete.assign(Y=rng.exponential(np.exp(-y)), died=1)
        options["event"] = "died"
    predictor = pd.Series(pd.Categorical(complete["Y"]).codes)
    data, at = add_missing_values(complete, predictor, ["X", "site", "A", "M"]), {"X": [-1, 1]}
    truth, imputed, dropped = (
        result.effects(at)["estimate"]
        for result in (
            fit_model(complete, **options),
            fit_model(data, missing="impute", **options),
            fit_model(data.dropna(), **options),
        )
    )
    error = (imputed - truth).abs().max()
    assert error < 0.06 * truth.abs().max() and error < (dropped - truth).abs().max()


def test_imputation_selects_terms_keeps_all_rows_and_is_reproducible():
    complete = simulate_trial(1500)
    data = add_missing_values(complete, complete["X"], ["site", "M", "Y"])
    first, second = (fit_model(data, missing="impute", n_boot=100, n_jobs=k) for k in (1, 2))
    assert first.n_obs == 1500 and "imputed 20 times" in " ".join(repr(first).split())
    assert "A × M" in set(first.form()["term"])
    pd.testing.assert_frame_equal(first.draws(), second.draws(), check_exact=True)


def test_completed_data_sets_are_pooled_by_rubins_rules():
    complete, rng = simulate_trial(300), np.random.default_rng(5)
    sets = [complete.assign(Y=complete["Y"] + complete["A"] * rng.normal(0, 0.2)) for _ in range(5)]
    separate = pd.concat(
        [fit_model(data, n_boot=2000, form="linear").effects(effect="HTE") for data in sets]
    )
    pooled = fit_model(sets, n_boot=4000, form="linear").effects(effect="HTE")
    variance = (separate["std_error"] ** 2).mean() + (1 + 1 / 5) * separate["estimate"].var()
    assert get_effect(pooled, "HTE") == pytest.approx(separate["estimate"].mean())
    assert pooled["std_error"].item() == pytest.approx(np.sqrt(variance), rel=0.05)


def test_imputation_leaves_complete_data_unchanged():
    data = simulate_trial(200)
    assert to_effect_dict(fit_model(data, missing="impute").effects()) == to_effect_dict(
        fit_model(data).effects()
    )


def test_imputation_requires_no_complete_row():
    data = simulate_trial(600)
    data = data.assign(
        X=data["X"].mask(data.index % 3 == 0),
        site=data["site"].mask(data.index % 3 == 1),
        Y=data["Y"].mask(data.index % 3 == 2),
    )
    result = fit_model(data, missing="impute", interactions="treatment:mediator")
    assert "Too few rows are complete" in " ".join(repr(result).split())
    assert get_effect(result.effects(), "HTE") == pytest.approx(
        get_effect(fit_model(simulate_trial(600)).effects(), "HTE"), abs=0.2
    )


@pytest.mark.parametrize(
    ("modify", "options", "message"),
    [
        (lambda d: d.head(150), {}, "data set 2 has 150 rows, and the first has 200"),
        (lambda d: d.drop(columns="M"), {}, "no column 'M'"),
        (lambda d: d.assign(X=d["X"].astype(str)), {}, "'X' has another type"),
        (lambda d: d.assign(w=d["w"][::-1].to_numpy()), {"weights": "w"}, "'w' differs between"),
        (lambda d: d, {"missing": "impute"}, "cannot be combined"),
        (lambda d: d.to_numpy(), {}, "list of pandas or polars frames"),
    ],
)
def test_inconsistent_completed_data_sets_are_rejected(modify, options, message):
    data = simulate_trial(200).assign(w=np.arange(1.0, 201))
    with pytest.raises(InputError, match=message):
        fit_model([data, modify(data)], **options)
