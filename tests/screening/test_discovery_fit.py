"""The fit among the discoveries, and the figure of a screen."""

import pickle
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import hcgpy
from hcgpy.inference.selection import compute_conditional_limits

FIT_ARGUMENTS = {"n_boot": 199, "seed": 1, "form": "linear"}


@pytest.fixture(scope="module")
def screen(make_study):
    data, genes = make_study(batch=1.0)
    return hcgpy.screen(data, "A", "Y", genes, covariates="W")


def test_fit_adjusts_for_hidden_factor(make_study, screen):
    data, genes = make_study(batch=1.0)
    fit = screen.fit(**FIT_ARGUMENTS)
    known = hcgpy.fit(
        data.join(genes), "A", "Y", ["g0", "g1", "g2"], covariates=["W", "hidden"], **FIT_ARGUMENTS
    )
    np.testing.assert_allclose(
        *(each.effects(effect="HDM")["estimate"] for each in (fit, known)), atol=0.03
    )
    text = " ".join(repr(fit).split())
    assert "3 of 200 mediators discovered" in text and "allow for the selection" in text
    assert "The treatment does not cause the hidden factors." in text
    assert "allow for the selection" not in " ".join(repr(screen.fit(n_boot=0)).split())


@pytest.mark.parametrize("mean", [0.0, 1.5, 3.0, 6.0])
def test_conditional_limits_cover_given_selection(mean):
    z = np.random.default_rng(0).normal(mean, 1, 400_000)
    z = z[np.abs(z) > 2.5][:3000]
    deviations = stats.norm.ppf([0.05, 0.95])[:, None] + 0 * z
    low, high = np.sort(
        np.sign(z) * compute_conditional_limits(np.abs(z), np.full(len(z), 2.5), deviations), axis=0
    )
    assert ((low < mean) & (mean < high)).mean() == pytest.approx(0.9, abs=0.02)


def test_fit_intervals_cover_after_selection_of_weak_paths(make_study, get_discoveries):
    """Weak second paths are discovered only if overestimated, and unadjusted intervals then miss."""
    covered = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        data, genes = pd.DataFrame({"A": np.arange(200) % 2}), rng.normal(size=(200, 40))
        genes += 2 * data[["A"]].to_numpy()
        data["Y"] = 0.05 * genes.sum(axis=1) + rng.normal(size=200)
        screen = hcgpy.screen(data, "A", "Y", genes, fdr=0.2)
        if get_discoveries(screen):
            fit = screen.fit(**FIT_ARGUMENTS)
            tables = [
                each.effects(effect="HDM")
                for each in (fit, hcgpy.Fit(replace(fit._study, selection=None)))
            ]
            covered += zip(
                *((t["conf_low"] < 0.1) & (t["conf_high"] > 0.1) for t in tables), strict=True
            )
            assert (
                tables[0]["estimate"].between(tables[0]["conf_low"], tables[0]["conf_high"])
            ).all()
    adjusted, unadjusted = np.mean(covered, axis=0)
    assert len(covered) > 30 and adjusted >= 0.9 and unadjusted < 0.7


def test_fit_keeps_unadjusted_intervals_for_strong_paths(make_study):
    data, genes = make_study(n_rows=2000, n_genes=20)
    fit = hcgpy.screen(data, "A", "Y", genes, covariates="W").fit(**FIT_ARGUMENTS)
    unadjusted = hcgpy.fit(
        data.join(genes), "A", "Y", ["g0", "g1", "g2"], covariates="W", **FIT_ARGUMENTS
    )
    pd.testing.assert_frame_equal(fit.effects(), unadjusted.effects())


def test_fit_includes_predictor_correlated_with_discovery(make_study, get_discoveries):
    data, genes = make_study(n_rows=800, n_genes=20)
    genes["g0"] += 0.7 * genes["g13"]
    data["Y"] += 0.35 * genes["g13"]
    screen = hcgpy.screen(data, "A", "Y", genes, covariates="W", fdr=0.01)
    fit = screen.fit(**FIT_ARGUMENTS)
    assert "g13" not in get_discoveries(screen) and "correlated with a discovery: g13" in repr(fit)
    columns = sm.add_constant(data[["A", "W"]].join(genes[["g0", "g1", "g2", "g13"]]))
    expected = sm.OLS(data["Y"], columns).fit().params["A"]
    assert fit.effects(effect="HDE")["estimate"][0] == pytest.approx(expected)


@pytest.mark.parametrize("missing", [None, "drop", "ml"])
def test_fit_handles_missing_values_clusters_and_weights(study, missing):
    data, genes = study
    genes.loc[::20, "g0"] = np.nan
    data = data.assign(
        site=np.arange(300) // 3, w=1 + data["X"].abs(), region=np.arange(300) // 150
    )
    screen = hcgpy.screen(data, "A", "Y", genes, cluster="site", weights="w", strata="region")
    with pytest.warns(hcgpy.HcgWarning, match="Dropped 15") if missing == "drop" else np.errstate():
        fit = screen.fit(**FIT_ARGUMENTS, **{"missing": missing} if missing else {})
    assert fit.n_obs == (285 if missing == "drop" else 300)
    assert "100 clusters of site" in repr(fit) and "weighted by w" in " ".join(repr(fit).split())
    effects = fit.effects(effect="HDM").set_index("mediator").loc[["g0", "g2"]]
    assert ((effects["conf_low"] < 0.45) & (effects["conf_high"] > 0.45)).all()


def test_saved_fit_keeps_selection_adjustment(screen, tmp_path):
    fit = pickle.loads(pickle.dumps(screen)).fit(**FIT_ARGUMENTS)
    fit.save(tmp_path / "screened.hcg")
    loaded = hcgpy.load(tmp_path / "screened.hcg")
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.effects(), fit.effects())
    assert not loaded.effects().equals(hcgpy.Fit(replace(fit._study, selection=None)).effects())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"covariates": "X"}, "takes no `covariates`"), ({"nboot": 9}, "Did you mean 'n_boot'")],
)
def test_fit_rejects_invalid_arguments(screen, arguments, message):
    with pytest.raises(hcgpy.InputError, match=message):
        screen.fit(**arguments)


def test_fit_rejects_bca_intervals(screen):
    with pytest.raises(hcgpy.InputError, match="would undo"):
        screen.fit(**FIT_ARGUMENTS).effects(interval="bca")


def test_screen_without_discoveries_plots_and_has_no_fit(study):
    matplotlib.use("agg")
    data, genes = study
    screen = hcgpy.screen(data, "A", "X", genes)
    assert "0.05: none" in repr(screen)
    assert "No mediator was discovered" in screen.plot().figure.get_supxlabel().replace("\n", " ")
    with pytest.raises(hcgpy.InputError, match="No mediator was discovered"):
        screen.fit()


def test_plot_draws_discoveries_beyond_thresholds(study):
    matplotlib.use("agg")
    data, genes = study
    screen = hcgpy.screen(
        data, "A", "Y", genes.rename(columns={"g0": r"$\bad$<b>"}), covariates="W"
    )
    layers = {
        layer.name + layer.kind: layer.table
        for layer in hcgpy.screening.result.build_figure(screen._findings).layers
    }
    bound = layers["thresholdvline"]["x"].max()
    assert (layers["not discoveredpoint"][["x", "y"]].abs().min(axis=1) < bound).all()
    (x, y), row = (
        layers["discovered, opposite signspoint"][["x", "y"]].iloc[0],
        screen.table().set_index("mediator").loc["g1"],
    )
    assert x == pytest.approx(stats.norm.isf(row["first_p_value"] / 2)) and x > bound
    assert y == pytest.approx(-stats.norm.isf(row["second_p_value"] / 2))
    ax = screen.plot()
    ax.figure.canvas.draw()
    assert {text.get_text() for text in ax.texts} == {r"$\bad$<b>", "g1", "g2"}
    assert "<b>" not in screen._repr_html_()
