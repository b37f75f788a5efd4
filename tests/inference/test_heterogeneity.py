"""Slopes of the effects in the moderators, and Johnson–Neyman regions."""

import numpy as np
import pytest
from oracles import NHEFS_ROLES, get_effect, to_effect_dict

import hcgpy


def test_slope_equals_unit_contrast(nhefs):
    fit = hcgpy.fit(nhefs, **NHEFS_ROLES, form="linear", seed=1)
    slopes = fit.heterogeneity().query("moderator == 'age'")
    step = fit.contrast({"age": 41}, {"age": 40}, others="sample")
    for column in ("estimate", "conf_low", "conf_high", "p_value", "bound_low"):
        assert to_effect_dict(slopes, column) == pytest.approx(to_effect_dict(step, column))


def test_factors_and_splines_have_one_slope_per_step(nhefs):
    options = {"splines": {"age": 2}, "n_boot": 0, "form": "linear"}
    fit = hcgpy.fit(nhefs, "qsmk", "sbp", "dbp", ["education", "age"], **options)
    slopes = fit.heterogeneity().query("effect == 'HTE'").set_index("change")["estimate"]
    assert slopes["4 vs 1"] == pytest.approx(
        get_effect(fit.contrast({"education": 4}, {"education": 1}, others="sample"), "HTE")
    )
    assert slopes["per unit, 25 to 43"] == pytest.approx(
        get_effect(fit.contrast({"age": 43}, {"age": 25}, others="sample"), "HTE") / 18
    )


def test_joint_test_has_nominal_size_and_detects_moderation(s3_fit):
    graph = hcgpy.scenario("S3nx")
    fits = (hcgpy.fit(graph.simulate(300, k), **graph.roles, n_boot=99, seed=k) for k in range(100))
    p_values = np.array([fit.heterogeneity()["joint_p_value"][0] for fit in fits])
    assert (p_values <= 0.05).mean() <= 0.1 and 0.35 < p_values.mean() < 0.65
    assert s3_fit.heterogeneity().query("effect == 'HDE'")["joint_p_value"].max() < 0.002


def test_regions_end_where_confidence_limit_is_zero(s3_fit):
    regions = s3_fit.regions("X2").query("effect == 'HDE'")
    assert regions["sign"].tolist() == ["positive", "uncertain", "negative"]
    table = s3_fit.effects({"X2": regions["end"][:2]}).query("effect == 'HDE'")
    assert [table["conf_low"].iloc[0], table["conf_high"].iloc[1]] == pytest.approx(
        [0, 0], abs=1e-3
    )


@pytest.mark.parametrize("mediator", ["M", "high"])
def test_linearized_slopes_approximate_exact_intervals(menopause_trial, mediator):
    data = menopause_trial.assign(
        Y=menopause_trial["Y"] + 4 * np.sin(menopause_trial.index) > 3,
        high=menopause_trial["M"] + 3 * np.cos(menopause_trial.index) > 2,
    )
    result = hcgpy.fit(data, "A", "Y", mediator, ["age", "meno"], form="linear", n_boot=99, seed=1)
    linearized = result.heterogeneity().query("moderator == 'meno'").head(3)
    exact = result.contrast({"meno": 1}, {"meno": 0}, others="sample").head(3)
    assert linearized["estimate"].tolist() == pytest.approx(exact["estimate"].tolist())
    for column in ("conf_low", "conf_high"):
        assert (
            0
            < np.abs((linearized[column].to_numpy() - exact[column]) / exact["std_error"]).max()
            < 0.25
        )
