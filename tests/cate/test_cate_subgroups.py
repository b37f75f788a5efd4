"""`Fit.subgroups`, against simulated subgroups."""

import numpy as np
import pytest
from cate_simulation import (
    FAMILIES,
    compute_true_cate,
    fit_study,
    simulate_baseline,
    simulate_family_study,
    simulate_study,
)


def simulate_trial(n, seed):
    return simulate_baseline(n, seed).assign(a=lambda r: 1 * (r.coin < 0.5))


def get_edges(graph):
    return set(graph.edges()[["source", "target"]].itertuples(index=False, name=None))


def test_subgroups_recover_rules_sizes_and_effects():
    rows = simulate_trial(4000, 30).assign(x=lambda r: (50 + 10 * r.x).round())
    is_responder = (rows.x > 52) & (rows.site != "west")
    rows["m"] = 2.5 * is_responder * rows.a + rows.e
    result = fit_study(rows.assign(y=rows.m + rows.f), n_boot=199).subgroups(rows)
    totals = result.table.query("effect == 'HTE'").set_index("subgroup")
    best = totals.estimate.idxmax()
    assert set(best.split(" and ")) == {"x > 52", "site != west"} and len(totals) == 3
    assert ((result.members.subgroup == best) == is_responder).all()
    assert totals.n.to_dict() == result.members.subgroup.value_counts().to_dict()
    assert totals.n_held_out.sum() == 2000
    assert (np.abs(totals.estimate - 2.5 * (totals.index == best)) < 2.6 * totals.std_error).all()
    assert best in repr(result) and result.fits[best].n_obs == totals.n_held_out[best]


def test_subgroups_detect_different_mediators_with_equal_total_effects():
    rows = simulate_trial(3000, 31)
    rows["m"] = (rows.x > 0) * rows.a + rows.e
    rows["m2"] = (rows.x <= 0) * rows.a + np.random.default_rng(0).normal(size=3000)
    result = fit_study(rows.assign(y=rows.m + rows.m2 + rows.f), mediators=["m", "m2"]).subgroups()
    low, high = result.graphs.values()
    assert get_edges(low) == {("a", "m2"), ("m", "y"), ("m2", "y")}
    assert get_edges(high) == {("a", "m"), ("m", "y"), ("m2", "y")}
    np.testing.assert_allclose(result.table.query("effect == 'HTE'").estimate, 1, atol=0.3)


def test_subgroups_ignore_mediator_without_effect_on_outcome():
    rows = simulate_trial(2000, 32).assign(
        m=lambda r: 2 * (r.x > 0) * r.a + r.e, y=lambda r: r.a + r.f
    )
    result = fit_study(rows).subgroups()
    assert result.table.empty and not result.graphs and result.members.subgroup.isna().all()
    assert "None was found" in repr(result) and "conf_low" in result.table


def test_subgroups_estimate_on_held_out_rows_only():
    rows, fitted = simulate_study(1200, 33, form="linear")
    result = fitted.subgroups(max_groups=2)
    held_out = np.concatenate([f._study.design.data.get_coded("y") for f in result.fits.values()])
    is_held_out = rows.y.isin(held_out)
    assert is_held_out.sum() == 600
    perturbed = fit_study(
        rows.assign(y=rows.y + 0.3 * rows.a * ~is_held_out), form="linear"
    ).subgroups(max_groups=2)
    assert perturbed.table.equals(result.table)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "continuous"])
def test_subgroups_recover_effects_for_each_outcome_family(family):
    table = simulate_family_study(family)[1].subgroups(max_groups=2).table
    totals = table.query("effect == 'HTE'")
    assert totals.subgroup.str.startswith("x ").all()
    expected = [*compute_true_cate(-1.0, family)[::3], *compute_true_cate(1.0, family)[::3]]
    # A difference in probabilities among 1,000 rows has a standard error of about 0.033.
    np.testing.assert_allclose(totals.estimate, expected, atol=0.25 if family == "count" else 0.11)


def test_subgroups_keep_clusters_weights_and_imputations():
    rows = simulate_study(1500, 35, mediator="ordinal")[0]
    rows = rows.assign(
        school=np.arange(1500) // 10, weight=0.5 + rows.v, w=rows.w.mask(rows.u < 0.1)
    )
    options = {"cluster": "school", "weights": "weight", "missing": "impute", "form": "linear"}
    result = fit_study(rows, **options).subgroups(max_groups=2)
    samples = [group._study.design.sample for group in result.fits.values()]
    assert len(samples) == 2
    assert all(
        s.n_clusters <= 75 and len(s.values) == 20 and s.weights.std() > 0.2 for s in samples
    )


def test_subgroups_search_again_if_fit_fails():
    rows = simulate_trial(1500, 36)
    # The mediator equals the treatment where x > 0.8, so the two are collinear in that subgroup.
    rows["m"] = np.where(rows.x > 0.8, rows.a, rows.e)
    result = fit_study(rows.assign(y=4 * (rows.x > 1) * rows.a + rows.f)).subgroups(max_groups=2)
    assert len(result.fits) == 2 and result.table.n.min() > (rows.x > 0.8).sum()


def test_subgroups_report_too_few_rows():
    assert "No split could be tested" in repr(simulate_study(120, 37)[1].subgroups())
