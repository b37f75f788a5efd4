"""Bootstrap confidence intervals and p-values."""

import numpy as np
import pytest
from oracles import get_effect
from scipy import stats

import hcgpy
from hcgpy.inference.intervals import METHODS, Estimates, Interval, make_unbounded


def test_percentile_limits_are_order_statistics_of_bounds(nhefs_fit):
    draws, table = nhefs_fit.draws(), nhefs_fit.effects()
    for k, (_, rows) in enumerate(draws.groupby(["effect", "mediator"], dropna=False, sort=False)):
        assert table["conf_low"][k] == np.sort(rows["bound_low"])[24]
        assert table["conf_high"][k] == np.sort(rows["bound_high"])[-25]
        assert table["std_error"][k] == pytest.approx(rows["estimate"].std())


@pytest.mark.parametrize("interval", METHODS)
@pytest.mark.parametrize("level", [0.5, 0.8, 0.95, 0.995])
def test_p_values_agree_with_intervals(nhefs_fit, interval, level):
    table = nhefs_fit.effects({"age": range(25, 75), "sex": [0, 1]}, level, interval)
    excludes = (table["conf_low"] > 0) | (table["conf_high"] < 0)
    assert excludes.equals(table["p_value"] <= 1 - level + 1e-12)


def test_bca_limits_match_scipy_for_skewed_mean():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=60)
    reference = stats.bootstrap((x,), np.mean, n_resamples=19_999, random_state=rng)
    jackknife = (x.sum() - x / 2) / (len(x) - 0.5)
    parts = x.mean(keepdims=True), reference.bootstrap_distribution, jackknife
    statistics = Interval("bca", 0.95, 19_999).summarize_draws(
        Estimates(*(make_unbounded(part[None, None]) for part in parts))
    )
    limits = statistics["conf_low"].item(), statistics["conf_high"].item()
    assert limits == pytest.approx(tuple(reference.confidence_interval), rel=1e-3)


def test_simultaneous_intervals_cover_all_rows_jointly(nhefs_fit):
    at = {"age": [30, 45, 60], "sex": [0, 1]}
    table = nhefs_fit.effects(at, interval="simultaneous")
    draws = nhefs_fit.draws(at)
    inside = np.ones(1000, bool)
    for bound, limit in (("bound_low", "conf_low"), ("bound_high", "conf_high")):
        deviations = np.abs(
            draws[bound].to_numpy().reshape(len(table), -1) - table[[bound]].to_numpy()
        )
        inside &= (
            deviations <= (table[limit] - table[bound]).abs().to_numpy()[:, None] + 1e-12
        ).all(axis=0)
    assert inside.mean() == pytest.approx(0.95, abs=0.002)


def test_contrast_interval_uses_differences_of_draws(nhefs_fit):
    old, young = (
        nhefs_fit.draws({"age": age}).query("effect == 'HIE'")["estimate"] for age in (60, 30)
    )
    table = nhefs_fit.contrast({"age": 60}, {"age": 30})
    assert get_effect(table, "HIE", column="conf_low") == pytest.approx(np.sort(old - young)[24])
    assert list(table.columns) == list(nhefs_fit.effects({"age": 60}).columns)


def test_level_requires_enough_resamples(nhefs_fit):
    with pytest.raises(hcgpy.InputError, match="at least 1,999 resamples"):
        nhefs_fit.effects(level=0.999)


def test_intervals_have_nominal_coverage():
    """The design is one in which reversing M1 → M2 nearly cancels two edges."""
    edges = [("X", name, 0.3) for name in ("M1", "M2", "M3", "Y")] + [
        ("A", "Y", 0.2),
        ("M1", "M2", 0.6),
    ]
    for name, arm, slope in (("M1", 0.6, 0.5), ("M2", 0.6, 0.5), ("M3", 0.4, 0.3)):
        edges += [("A", name, arm), (name, "Y", slope)]
    graph = hcgpy.Graph.from_edges(
        edges, treatment="A", outcome="Y", mediators=["M1", "M2", "M3"], moderators="X"
    )
    at, covered = {"X": 0.5}, []
    truth = graph.effects(at)["estimate"]
    for seed in range(400):
        fit = hcgpy.fit(graph.simulate(300, seed), **graph.roles, n_boot=199, seed=seed, n_jobs=1)
        table = fit.effects(at).query("effect != 'interaction'").reset_index()
        covered.append(truth.between(table["conf_low"] - 1e-9, table["conf_high"] + 1e-9))
    coverage = np.mean(covered, axis=0)
    assert coverage.min() >= 0.90 and 0.925 <= coverage[:3].mean() <= 0.975
