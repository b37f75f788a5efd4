"""Curves, points and intervals match the fit's tables."""

import numpy as np
import pandas as pd
import pytest
from figure_inspection import assert_legible, get_artists, get_caption, get_legend_labels
from numpy.testing import assert_allclose

import hcgpy
from hcgpy.estimands.scales import DIFFERENCE
from hcgpy.presentation.plots.axes import choose_ratio_ticks, make_effect_axis
from hcgpy.presentation.plots.series import make_curve_layers

LIMITS = ["conf_low", "conf_high"]


def get_band_limits(band, x):
    corners = band.get_paths()[0].vertices
    return [np.sort(corners[corners[:, 0] == at, 1])[[0, -1]] for at in x]


def test_effects_curves_and_bands_match_effects_table(nhefs_fit):
    axes = nhefs_fit.plot_effects(at={"sex": [0, 1]}, level=0.8, interval="normal")
    for ax, effect in zip(axes, ("HTE", "HDE", "HIE"), strict=True):
        assert ax.get_title().startswith(effect)
        lines, bands = get_artists(ax, "estimates"), get_artists(ax, "intervals")
        assert [line.is_dashed() for line in lines] == [False, True]
        for sex, line, band in zip((0, 1), lines, bands, strict=True):
            age = line.get_xdata()
            table = nhefs_fit.effects({"age": age, "sex": sex}, 0.8, "normal")
            table = table[table["effect"] == effect]
            assert (age[0], age[-1]) == (25, 72)  # Fewer than 5 rows are older, up to 74.
            assert_allclose(line.get_ydata(), table["estimate"])
            assert_allclose(get_band_limits(band, age), table[LIMITS])
    assert get_legend_labels(axes) == ["sex = 0", "sex = 1"]
    assert "80% normal intervals" in get_caption(axes)
    assert_legible(axes)


def test_effects_draws_point_for_each_factor_level_and_arm(fit_nhefs):
    fit = fit_nhefs(treatment="arm", moderators=["age", "education"])
    ax = fit.plot_effects("education", effects="HDM", mediators="dbp")
    levels = [label.get_text() for label in ax.get_xticklabels()]
    table = fit.effects({"education": levels}).query("effect == 'HDM' and mediator == 'dbp'")
    assert len(levels) == 5
    assert get_legend_labels(ax) == ["arm = b", "arm = c"]
    for arm, points in zip("bc", get_artists(ax, "estimates"), strict=True):
        assert_allclose(points.get_xdata().round(), ax.get_xticks())
        assert_allclose(points.get_ydata(), table[table["treated"] == arm]["estimate"])
    assert_allclose(
        np.array(get_artists(ax, "intervals")[0].get_segments())[:, :, 1], table[LIMITS]
    )


@pytest.mark.parametrize("whole", [False, True])
def test_effects_shows_moderator_as_histogram(whole):
    truth = hcgpy.scenario("S1")
    rows, name = truth.simulate(2000, seed=1), truth.roles["moderators"][0]
    rows[name] = (9 * rows[name]).round(0 if whole else 9)
    ax = hcgpy.fit(rows, **truth.roles, n_boot=0).plot_effects(effects="HTE")
    bars = [bar.get_bbox() for bar in get_artists(ax, "bins")]
    counts = np.array([rows[name].between(bar.x0 - 1e-9, bar.x1 + 1e-9).sum() for bar in bars])
    assert 10 < len(bars) <= 20 and counts.min() >= 5 and counts.sum() > 1950
    assert_allclose([bar.height for bar in bars], 0.1 * counts / counts.max())
    assert_allclose([bar.width for bar in bars], round(bars[0].width, 0 if whole else 12))
    assert get_artists(ax, "intervals") == []
    assert "No intervals" in get_caption(ax)


def test_forest_has_one_row_per_mediator(nhefs_fit):
    axes, table = nhefs_fit.plot_mediators({"age": 40}), nhefs_fit.effects({"age": 40})
    names = {tick.get_position()[1]: tick.get_text() for tick in axes[0].get_yticklabels()}
    for ax, effect in zip(axes, ("HDM", "HIM", "HTM"), strict=True):
        (points,), (bars,) = get_artists(ax, "estimates"), get_artists(ax, "intervals")
        rows = table[table["effect"] == effect].set_index("mediator")
        rows = rows.loc[[names[y] for y in points.get_ydata()]]
        assert_allclose(points.get_xdata(), rows["estimate"])
        assert_allclose(np.array(bars.get_segments())[:, :, 0], rows[LIMITS])
    assert get_artists(axes[0], "bounds") == []
    bounds = np.array(get_artists(axes[2], "bounds")[0].get_segments())[:, :, 0]
    assert_allclose(bounds, rows[["bound_low", "bound_high"]])
    assert "At age = 40." in get_caption(axes)


def test_forest_keeps_largest_mediators_sorted(s4_plot_fit):
    ax = s4_plot_fit.plot_mediators(effects="HTM")
    x, y = get_artists(ax, "estimates")[0].get_data()
    estimates = s4_plot_fit.effects().query("effect == 'HTM'")["estimate"]
    assert_allclose(x[np.argsort(y)], np.sort(estimates[estimates.abs().nlargest(20).index]))
    assert "20 of 38 mediators" in get_caption(ax)
    assert_legible(ax)


@pytest.mark.parametrize("effect", ["HIE", "HDM"])
def test_sensitivity_curves_cross_zero_at_marker(nhefs_fit, effect):
    axes = nhefs_fit.plot_sensitivity({"age": 40}, effect=effect)
    direct = nhefs_fit.effects({"age": 40}, effect="HDM")
    by_size = direct.sort_values("estimate", key=abs, ascending=False)["mediator"]
    for ax, mediator in zip(axes, by_size, strict=True):
        rho, estimates = get_artists(ax, "estimates")[0].get_data()
        table = nhefs_fit.sensitivity({"age": 40}, rho)
        table = table[(table["effect"] == effect) & (table["mediator"] == mediator)]
        zero = table["rho_zero"].iloc[0]
        assert_allclose(estimates, table["estimate"])
        assert_allclose(get_band_limits(get_artists(ax, "intervals")[0], rho), table[LIMITS])
        assert_allclose(get_artists(ax, "rho_zero")[0].get_xydata(), [[zero, 0]])
        assert ax.get_title() == f"{mediator}\nzero at rho = {zero:.2f}"


def test_forest_keeps_order_of_named_mediators(nhefs_fit):
    for names in (["dbp", "wt82_71"], ["wt82_71", "dbp"]):
        ax = nhefs_fit.plot_mediators(effects="HDM", mediators=names)
        assert [tick.get_text() for tick in ax.get_yticklabels()] == names


def test_sensitivity_to_treatment_confounding_has_panel_per_effect(nhefs_fit):
    axes = nhefs_fit.plot_sensitivity(confounded="treatment", rho=[0.3, -0.3, 0])
    table = nhefs_fit.sensitivity(rho=[-0.3, 0, 0.3], confounded="treatment")
    for ax, effect in zip(axes, ("HTE", "HDE"), strict=True):
        rows = table[table["effect"] == effect]
        assert ax.get_title().startswith(effect)
        assert_allclose(get_artists(ax, "estimates")[0].get_xydata(), rows[["rho", "estimate"]])
        assert_allclose(get_band_limits(get_artists(ax, "intervals")[0], rows["rho"]), rows[LIMITS])
        assert_allclose(get_artists(ax, "rho_zero")[0].get_xdata(), rows["rho_zero"].iloc[0])
    assert "both the treatment and the outcome" in get_caption(axes)


def test_effect_axis_is_logarithmic_for_ratios(fit_nhefs):
    fit = fit_nhefs(outcome="death", moderators="age", form="linear")
    ax = fit.plot_effects(effects="HTE", scale="odds")
    age, drawn = get_artists(ax, "estimates")[0].get_data()
    assert_allclose(drawn, fit.effects({"age": age}, scale="odds", effect="HTE")["estimate"])
    assert (ax.get_yscale(), get_artists(ax, "zero")[0].get_ydata()[0]) == ("log", 1)
    assert ax.get_ylabel().replace("\n", " ").endswith("(odds ratio)")

    ax = fit.plot_mediators(effects="HDM", scale="ratio")
    table = fit.effects(scale="ratio", effect="HDM")
    assert_allclose(get_artists(ax, "estimates")[0].get_xdata(), table["estimate"])
    assert ax.get_xscale() == "log" and 1 in ax.get_xticks()
    low, high = ax.get_xlim()
    assert low < table["conf_low"].min() < table["conf_high"].max() < high
    assert_legible(ax)


@pytest.mark.parametrize("low", [0.9999, 0.9, 0.45, 0.02, 1e-9])
@pytest.mark.parametrize("high", [1.0001, 1.3, 2.6, 40, 1e7])
def test_ratio_ticks_are_few_and_include_one(low, high):
    ticks = choose_ratio_ticks(low, high)
    assert 2 <= len(ticks) <= 5 and 1 in ticks
    assert low <= min(ticks) and max(ticks) <= high


def test_series_are_selected_by_arm_and_outcome_level(fit_nhefs):
    fit = fit_nhefs(treatment="arm", outcome="grade", mediators="wt82_71", n_boot=0)
    ax = fit.plot_mediators(arm="c", outcome_level="high")
    table = fit.effects(effect="HDM").query("treated == 'c'").set_index("level")["estimate"]
    assert_allclose(get_artists(ax, "estimates")[0].get_xdata(), table["high"])
    assert ax.get_xlabel() == "Effect on the probability that grade = high"
    assert "arm = c versus a" in get_caption(ax)

    ax = fit.plot_mediators(arm="c")
    assert get_legend_labels(ax) == [f"grade = {level}" for level in table.index]
    assert_allclose([points.get_xdata()[0] for points in get_artists(ax, "estimates")], table)
    assert get_legend_labels(fit.plot_effects("sex", outcome_level="high")) == [
        "arm = b",
        "arm = c",
    ]
    with pytest.raises(hcgpy.InputError, match="Choose among 'b', 'c'"):
        fit.plot_effects(arm="a")


@pytest.mark.parametrize("sign", [1, -1])
def test_moderator_axis_truncates_long_tail_with_note(nhefs, sign):
    income = sign * np.exp(np.random.default_rng(1).normal(3, 1, len(nhefs)))
    rows = nhefs.assign(income=income)
    fit = hcgpy.fit(rows, "qsmk", "sbp", "dbp", ["income", "age"], n_boot=0)
    ax = fit.plot_effects("income", effects="HTE")
    end = max(get_artists(ax, "estimates")[0].get_xdata(), key=abs)
    assert np.abs(ax.get_xlim()).max() < np.abs(income).max() / 2
    assert 0 < (np.abs(income) > abs(end)).mean() <= 0.025
    assert f"values {'above' if sign > 0 else 'below'} {end:g}," in get_caption(ax)
    assert "omits" not in get_caption(fit.plot_effects("age"))


def test_effect_axis_clips_extreme_interval_but_no_estimate():
    estimates = np.linspace(-1, 1, 10)
    rows = pd.DataFrame(dict.fromkeys(["estimate", "bound_low", "bound_high"], estimates))
    rows = rows.assign(conf_low=estimates - 1, conf_high=estimates + 1)
    axis, notes = make_effect_axis("", rows, DIFFERENCE)
    assert (axis.limits, notes) == (None, [])
    rows.loc[3, "conf_high"] = 500
    axis, notes = make_effect_axis("", rows, DIFFERENCE)
    assert axis.limits[0] < -2 and 2 < axis.limits[1] < 10
    assert "clipped" in notes[0]


def test_effects_omits_withheld_interval_with_note(nhefs):
    rows = nhefs.assign(site=np.where(np.arange(len(nhefs)) < 10, "tiny", "large"), weight=1.0)
    rows.loc[:9, "qsmk"] = [0, 1] * 5
    rows.loc[1, "weight"] = 20.0
    fit = hcgpy.fit(rows, "qsmk", "sbp", "dbp", "site", weights="weight", n_boot=40, seed=1)
    with pytest.warns(hcgpy.HcgWarning, match=r"as the data are too sparse\.$"):
        ax = fit.plot_effects(effects="HTE")
    assert len(get_artists(ax, "estimates")[0].get_xdata()) == 2
    assert len(get_artists(ax, "intervals")[0].get_segments()) == 1
    assert "too few observations" in get_caption(ax)


def test_band_breaks_at_withheld_intervals():
    limits = [0, 0, np.nan, 0, 0]
    rows = pd.DataFrame({"x": range(5), "conf_low": limits, "conf_high": limits})
    band = make_curve_layers(
        rows.assign(panel=0, series=0, estimate=0, color="#000000", dash="solid")
    )[0]
    assert band.table.groupby("group")["x"].agg(list).tolist() == [[0, 1], [3, 4]]
