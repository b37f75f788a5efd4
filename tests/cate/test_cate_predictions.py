"""`Fit.predict`, against simulated potential outcomes."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cate_simulation import (
    FAMILIES,
    compute_step,
    compute_true_cate,
    fit_study,
    predict_mean_cate,
    simulate_baseline,
    simulate_family_study,
    simulate_mediator,
    simulate_outcome,
    simulate_study,
)

import hcgpy
from hcgpy.sampling import sample


@pytest.fixture(scope="module")
def small_study():
    return simulate_study(700, 1)


def assert_recovers_cate(fitted, tolerance, **scenario):
    for x in (-1.0, 1.0):
        np.testing.assert_allclose(
            predict_mean_cate(fitted, x), compute_true_cate(x, **scenario), atol=tolerance
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_predict_recovers_cate_for_each_outcome_family(family):
    rows, fitted = simulate_family_study(family)
    assert_recovers_cate(
        fitted, 0.15 if family in ("continuous", "count") else 0.07, outcome=family
    )
    if family in ("ordinal", "nominal"):
        effects = fitted.predict(rows.head())
        assert list(effects)[:4] == ["HTE[0]", "HDE[0]", "HIE[0]", "HTE[1]"]
        np.testing.assert_allclose(effects.filter(like="HTE").sum(axis=1), 0, atol=1e-12)


@pytest.mark.parametrize("family", ["binary", "count", "ordinal", "nominal"])
def test_predict_recovers_cate_for_each_mediator_family(family):
    _, fitted = simulate_study(4000, 3, mediator=family, form="linear")
    assert_recovers_cate(fitted, 0.13, mediator=family)


def test_predict_returns_columns_for_each_arm():
    rows, _ = simulate_study(
        4000, 4, a=lambda r: np.digitize(r.coin + r.w / 8, [0.35, 0.65]), form="linear"
    )
    rows["a"] = pd.Categorical.from_codes(rows.a, ["none", "low", "high"])
    fitted = fit_study(rows)
    assert list(fitted.predict(rows.head()))[::3] == ["HTE[low]", "HTE[high]"]
    np.testing.assert_allclose(
        predict_mean_cate(fitted, 1.0),
        [*compute_true_cate(1.0), *compute_true_cate(1.0, contrast=(0, 2))],
        atol=0.2,
    )


@pytest.mark.parametrize(("family", "tolerance"), [("continuous", 0.12), ("binary", 0.06)])
def test_predict_recovers_cate_of_confounded_dose(family, tolerance):
    def simulate_dose(rows):
        return 3 * rows.coin + rows.w / 2

    _, fitted = simulate_study(4000, 5, family, a=simulate_dose, control=0.5, treated=2)
    assert_recovers_cate(fitted, tolerance, outcome=family, contrast=(0.5, 2))


def test_predict_separates_hde_from_treatment_mediator_interaction():
    rows, _ = simulate_study(4000, 6, form="linear")
    fitted = fit_study(rows.assign(y=rows.y + 0.6 * rows.a * rows.m))
    # M(0) has a mean of 0, and M(1) of 1.5 where x > 0.
    np.testing.assert_allclose(
        predict_mean_cate(fitted, 1.0), [0.4 + 1.3 * 1.5, 0.4, 0.7 * 1.5], atol=0.2
    )


def test_predict_captures_nonlinear_and_interacting_moderators():
    rows = simulate_baseline(4000, 7).assign(a=lambda r: 1 * (r.coin < 0.5))
    b, c = 2 * np.exp(-(rows.x**2)), 1.2 * (rows.z > 0) * (rows.site == "west")
    rows["m"] = b * rows.a + rows.e
    effects = fit_study(rows.assign(y=c * rows.a + 0.7 * rows.m + rows.f)).predict()
    assert (effects.HIE - 0.7 * b).std() < 0.3 * (0.7 * b).std()
    assert (effects.HDE - c).std() < 0.3 * c.std()


def test_predict_targets_weighted_population():
    rows = simulate_baseline(4000, 8).assign(
        a=lambda r: 1 * (r.coin < 0.5), weight=lambda r: 1 + 3 * (r.v < 0.5)
    )
    rows["m"] = simulate_mediator(rows, rows.a, "continuous", compute_step)
    rows["y"] = simulate_outcome(
        rows, rows.a, rows.m, "continuous", lambda x: 2.0 * (rows.v < 0.5)
    )[0]
    assert fit_study(rows, weights="weight").predict().HDE.mean() == pytest.approx(1.6, abs=0.15)


def test_predict_holds_out_whole_clusters():
    rows = simulate_study(900, 9)[0].assign(school=np.arange(900) // 6)
    changed = rows.assign(y=rows.y + 3 * rows.x * (rows.school == 0))
    before, after = (
        fit_study(r, cluster="school", form="linear").predict(r) for r in (rows, changed)
    )
    change = (after - before).HTE
    assert np.ptp(change[:6]) < 1e-12 < 1e-4 < np.ptp(change[6:])


def test_predict_matches_study_rows_and_keeps_index(small_study):
    rows, fitted = small_study
    expected = fitted.predict()
    pd.testing.assert_frame_equal(fitted.predict(pl.from_pandas(rows)), expected)
    subset = rows.iloc[[9, 3, 3, 5]].set_axis(list("dbba"))
    for columns in (list(rows), ["x", "z", "site"]):
        pd.testing.assert_frame_equal(
            fitted.predict(subset[columns]), expected.iloc[[9, 3, 3, 5]].set_axis(subset.index)
        )
    assert not np.allclose(fitted.predict(subset.assign(y=0.0)), fitted.predict(subset))
    assert fitted.predict(subset.assign(site=["west", None, "", "north"])).HTE.isna().tolist() == [
        False, True, True, False
    ]  # fmt: skip
    assert fitted.predict(rows.head(0)).shape == (0, 3)


def test_predict_matches_duplicate_rows_in_order(small_study):
    rows = small_study[0].assign(**{name: 1 * (small_study[0][name] > 0.3) for name in "xzwmy"})
    fitted = fit_study(rows)
    pd.testing.assert_frame_equal(fitted.predict(rows), fitted.predict())


def test_predict_is_invariant_to_units(small_study):
    rows, fitted = small_study
    scaled = fit_study(rows.assign(x=1e6 + 1e3 * rows.x, m=rows.m * 1e5, y=5 + rows.y * 1e-6))
    np.testing.assert_allclose(scaled.predict() * 1e6, fitted.predict(), atol=1e-3)


def test_predict_is_identical_after_serialization(small_study, tmp_path):
    rows, fitted = small_study
    fitted.save(tmp_path / "fit.hcg")
    for restored in (hcgpy.load(tmp_path / "fit.hcg"), pickle.loads(pickle.dumps(fitted))):
        pd.testing.assert_frame_equal(
            restored.predict(rows), fitted.predict(rows), check_exact=True
        )


def test_predict_learns_from_subsample_of_large_fit(monkeypatch, tmp_path):
    monkeypatch.setattr(sample, "SUBSAMPLE_SIZE", 3000)
    monkeypatch.setattr(sample, "MAX_UNITS", 64)
    rows, fitted = simulate_study(8000, 10)
    assert_recovers_cate(fitted, 0.15)
    fitted.save(tmp_path / "fit.hcg")
    assert hcgpy.load(tmp_path / "fit.hcg").predict(rows).equals(fitted.predict(rows))
    assert fitted.policy().assignments is None
    with pytest.raises(hcgpy.InputError, match="keeps only a subsample of its rows"):
        fitted.predict()


@pytest.mark.parametrize("missing", ["ml", "impute"])
def test_predict_recovers_cate_with_outcomes_missing_at_random(missing):
    rows, _ = simulate_study(4000, 11, form="linear")
    rows["y"] = rows.y.mask(rows.v < 0.5 * (rows.m > 1))
    fitted = fit_study(rows, missing=missing)
    assert_recovers_cate(fitted, 0.17)
    pd.testing.assert_frame_equal(fitted.predict(rows), fitted.predict())


def test_predict_applies_na_codes_and_families_of_fit(small_study):
    rows = small_study[0].assign(
        x=small_study[0].x.mask(small_study[0].index < 3, -99),
        z=pd.qcut(small_study[0].z, 4, labels=["never", "seldom", "often", "always"]),
    )
    with pytest.warns(hcgpy.HcgWarning, match="Dropped 3"):
        fitted = fit_study(rows, na={"x": -99}, families={"z": "amount"}, form="linear")
    effects = fitted.predict(rows)
    assert effects[:3].isna().all(axis=None)
    np.testing.assert_array_equal(effects[3:], fitted.predict())
    assert all(rule.startswith("x ") for rule in fitted.subgroups(max_groups=2).table.subgroup[[0]])
    with pytest.raises(hcgpy.InputError, match="-99"):
        small_study[1].predict(rows.assign(z=0))


def test_predict_respects_forbidden_edges(small_study):
    assert (fit_study(small_study[0], forbidden=[("a", "y")]).predict().HDE == 0).all()
    assert (
        fit_study(small_study[0], forbidden=[("x", "m")], form="linear").predict().HIE.std() < 0.1
    )


def test_predict_returns_average_effects_without_moderators(small_study):
    fitted = fit_study(small_study[0], moderators=[])
    np.testing.assert_allclose(
        fitted.predict(small_study[0]).iloc[7], fitted.effects().estimate[:3]
    )
    for name in ("calibration", "subgroups", "policy"):
        with pytest.raises(hcgpy.InputError, match=f"`{name}` needs moderators"):
            getattr(fitted, name)()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r.drop(columns="z"), "lack the moderator 'z'"),
        (lambda r: r.assign(site="east"), "'east', which is not a level of 'site'"),
        (lambda r: r.assign(x="high"), "finite number for 'x'"),
        (lambda r: r.assign(x=np.inf), "infinite values"),
        (lambda r: r.assign(x=[[1]] * len(r)), "several values in each cell"),
        (lambda r: pd.concat([r, r.x], axis=1), "2 columns named 'x'"),
        (lambda r: {"x": 1}, "must be a pandas or polars data frame"),
    ],
)
def test_predict_rejects_invalid_data(small_study, change, message):
    with pytest.raises(hcgpy.InputError, match=message):
        small_study[1].predict(change(small_study[0].head()))


def test_predict_rejects_single_treated_cluster(small_study):
    rows = small_study[0].assign(school=np.arange(700) // 70, a=1 * (np.arange(700) < 70))
    with pytest.raises(hcgpy.InputError, match="too few clusters have a = 1"):
        fit_study(rows, cluster="school").predict()


def test_cate_model_is_fitted_lazily(small_study):
    fitted = fit_study(small_study[0], form="linear")
    assert "_cate_model" not in vars(fitted)
    fitted.predict()
    assert "_cate_model" in vars(fitted)
