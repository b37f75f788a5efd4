"""`adjust` and `groups` in any fit, and the q-values of two paths."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import hcgpy
from hcgpy.inference.intervals import Estimates, Interval, make_unbounded
from hcgpy.inference.multiplicity import (
    METHODS,
    compute_two_path_q_values,
    compute_two_path_threshold,
)

ORACLES = {"fdr": "fdr_bh", "holm": "holm"}
ITEMS = [f"item{k}" for k in range(6)]


@pytest.fixture(scope="module")
def scale_data():
    """Six items measure one trait, and each has a small effect on the outcome."""
    rng, n = np.random.default_rng(3), 300
    treatment, age = rng.integers(2, size=n), rng.normal(size=n)
    trait = treatment + rng.normal(size=n)
    data = pd.DataFrame(trait[:, None] + 0.2 * rng.normal(size=(n, 6)), columns=ITEMS)
    data["other"] = 1.5 * treatment + rng.normal(size=n)
    outcome = 0.08 * data[ITEMS].sum(axis=1) + 0.6 * data["other"] + rng.normal(size=n)
    return data.assign(A=treatment, age=age, Y=outcome)


@pytest.fixture(scope="module")
def scale_fit(scale_data):
    return hcgpy.fit(
        scale_data, "A", "Y", [*ITEMS, "other"], "age", form="linear", n_boot=199, seed=1
    )


@pytest.mark.parametrize("method", ORACLES)
@pytest.mark.parametrize("seed", range(5))
def test_adjustment_matches_statsmodels_with_ties_and_missing_values(method, seed):
    p_values = np.random.default_rng(seed).random(30).round(1 + seed) ** 3
    p_values[::7] = np.nan
    tested, adjusted = ~np.isnan(p_values), METHODS[method](p_values)
    np.testing.assert_allclose(
        adjusted[tested], multipletests(p_values[tested], method=ORACLES[method])[1]
    )
    assert np.isnan(adjusted[~tested]).all()


@pytest.mark.parametrize("method", ORACLES)
def test_adjust_applies_within_each_effect_and_profile(scale_fit, method):
    groups = {"scale": ITEMS, "half": ITEMS[:3]}
    table = scale_fit.effects({"age": [-1, 1]}, adjust=method, groups=groups)
    families = table.groupby(["age", "effect", table["mediator"].isin(groups)])
    assert len(families) == 2 * 7
    for _, rows in families:
        expected = multipletests(rows["p_value"], method=ORACLES[method])[1]
        np.testing.assert_allclose(rows["p_adjusted"], expected)


def test_adjust_keeps_large_effect_significant_with_few_resamples(scale_fit):
    unadjusted = scale_fit.effects(effect="HDM").set_index("mediator")
    adjusted = scale_fit.effects(effect="HDM", adjust="holm").set_index("mediator")
    assert unadjusted["p_value"]["other"] == 2 / 200
    assert adjusted["p_adjusted"]["other"] < 1e-4
    pd.testing.assert_series_equal(unadjusted["p_value"][ITEMS], adjusted["p_value"][ITEMS])


@pytest.mark.parametrize("n_boot", [39, 199, 999])
def test_tail_p_values_hold_their_size(n_boot):
    """Null estimates are taken on a grid and weighted by their density, to reach far into the tail."""
    repeats = 20_000 // n_boot
    estimates = np.repeat(np.arange(1.01, 6.5, 0.02), repeats)
    probabilities = 2 * stats.norm.pdf(estimates) * 0.02 / repeats
    draws = estimates[:, None] + np.random.default_rng(1).normal(size=(len(estimates), n_boot))
    interval = Interval("percentile", 0.95, n_boot, fine_tail=True)
    p_values = interval.summarize_draws(
        Estimates(make_unbounded(estimates[None, :, None]), make_unbounded(draws[None]))
    )["p_value"][0]
    for level in (1e-2, 1e-3, 1e-4):
        assert 0.4 < probabilities[p_values < level].sum() / level < 1.4


def test_groups_detect_joint_effect_of_collinear_items(scale_fit):
    table = scale_fit.effects(effect="HDM", groups={"scale": ITEMS}, adjust="fdr").set_index(
        "mediator"
    )
    assert (table["p_adjusted"][ITEMS] > 0.05).all()
    assert 0 < table["conf_low"]["scale"] < 0.48 < table["conf_high"]["scale"]
    assert table["estimate"]["scale"] == pytest.approx(table["estimate"][ITEMS].sum())


def test_group_effect_matches_joint_intervention(scale_data):
    """On the risk scale it is not the sum of its members' effects."""
    import statsmodels.api as sm

    data, mediators = scale_data.assign(Y=scale_data["Y"] > 1.5), ["item0", "item1", "other"]
    fit = hcgpy.fit(data, "A", "Y", mediators, form="linear", n_boot=0)
    actual = fit.effects(effect="HDM", groups={"set": ["item0", "other"]}).set_index("mediator")[
        "estimate"
    ]
    model = sm.Logit(data["Y"], sm.add_constant(data[["A", *mediators]])).fit(disp=0)
    change = data.groupby("A")[mediators].mean().diff().iloc[1]
    control = data[mediators] - np.outer(data["A"], change)

    def compute_risk(mediator_values):
        return model.predict(
            np.column_stack([np.ones(len(data)), np.zeros(len(data)), mediator_values])
        ).mean()

    assert actual["set"] == pytest.approx(
        compute_risk(control + change * [1, 0, 1]) - compute_risk(control), rel=1e-6
    )
    assert abs(actual["set"] - actual["item0"] - actual["other"]) > 0.01


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"adjust": "bonferroni"}, "one of 'fdr', 'holm'"),
        ({"groups": {"scale": ["item9"]}}, "not a mediator"),
        ({"groups": {"other": ITEMS}}, "name of a mediator"),
        ({"groups": {"scale": []}}, "is empty"),
        ({"groups": ITEMS}, "by group name"),
    ],
)
def test_effects_rejects_invalid_adjust_and_groups(scale_fit, arguments, message):
    with pytest.raises(hcgpy.InputError, match=message):
        scale_fit.effects(**arguments)


@pytest.mark.parametrize("seed", range(5))
def test_two_path_q_values_match_definition(seed):
    first, second = np.random.default_rng(seed).random((2, 60)).round(2) ** 6
    first[:3] = np.nan
    larger, smaller = np.maximum(first, second), np.minimum(first, second)

    def estimate_fdr(t):
        return t * (smaller <= t).sum() / ((larger <= t).sum() - 1 / 3)

    expected = [min(estimate_fdr(t) for t in larger[larger >= own]) for own in larger[3:]]
    q_values = compute_two_path_q_values(first, second)
    np.testing.assert_allclose(q_values[3:], np.minimum(expected, 1))
    assert np.isnan(q_values[:3]).all()
    threshold = compute_two_path_threshold(first, second, 0.05)
    np.testing.assert_array_equal(larger <= threshold, q_values <= 0.05)
    assert threshold * (smaller < threshold).sum() <= 0.05 * (larger <= threshold).sum()


@pytest.mark.parametrize("counts", [(0, 0, 0), (0, 100, 0), (0, 100, 100), (20, 100, 10)])
def test_two_path_q_values_control_fdr(counts):
    rng, (both, first_only, second_only) = np.random.default_rng(0), counts
    means = np.zeros((2, 500))
    means[0, : both + first_only] = means[1, :both] = means[1, 500 - second_only :] = 4.0
    false_proportions = []
    for _ in range(1000):
        selected = compute_two_path_q_values(*2 * stats.norm.sf(np.abs(rng.normal(means)))) <= 0.1
        false_proportions.append(selected[both:].sum() / max(selected.sum(), 1))
    assert np.mean(false_proportions) < 0.1 + 2 * stats.sem(false_proportions)
