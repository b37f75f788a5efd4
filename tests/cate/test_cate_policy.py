"""`Fit.policy`, against simulated effects."""

import numpy as np
import pandas as pd
import pytest
from cate_simulation import (
    assert_within_std_errors,
    compute_true_cate,
    fit_study,
    simulate_baseline,
    simulate_family_study,
    simulate_step_study,
    simulate_study,
)

import hcgpy


def test_policy_std_error_ignores_duplicates_within_clusters():
    rows = simulate_study(500, 22)[0].assign(person=range(500))
    once = fit_study(rows, form="linear").policy(cost=-5).gains
    copied = fit_study(pd.concat([rows] * 4), cluster="person", form="linear").policy(cost=-5).gains
    assert copied.std_error[0] == pytest.approx(once.std_error[0], rel=0.15)


def test_policy_treats_rows_whose_cate_exceeds_cost():
    rows, fitted, effect = simulate_step_study()
    policy = fitted.policy(0.9, rows.set_axis(rows.index + 5))
    treated = policy.assignments.recommended.to_numpy() == 1
    assert policy.assignments.index[0] == 5 and np.mean(treated == (effect > 0.9)) > 0.97
    assert policy.gains.share.tolist() == pytest.approx([1 - treated.mean(), treated.mean()])
    net = effect - 0.9
    assert_within_std_errors(policy.gains, [np.mean(net * treated), -np.mean(net * ~treated)])
    assert "does better" in repr(policy)
    assert "not shown to do better" in repr(fitted.policy())
    assert fitted.policy(better="lower").gains.share.tolist() == [1, 0]


def test_policy_minimizes_risk_for_survival_outcome():
    policy = simulate_family_study("survival")[1].policy()
    assert policy.gains.share[0] > 0.95 and "lower the risk of the event" in repr(policy)
    average = (compute_true_cate(-1.0, "survival")[0] + compute_true_cate(1.0, "survival")[0]) / 2
    assert_within_std_errors(policy.gains[1:], average)


def test_policy_requires_favorable_levels_of_ordinal_outcome():
    _, fitted = simulate_family_study("ordinal")
    with pytest.raises(hcgpy.InputError, match="favorable levels of 'y'"):
        fitted.policy()
    assert (
        fitted.policy(better=[1, 2]).gains.share[1] > 0.9 > fitted.policy(better=0).gains.share[1]
    )


def test_policy_assigns_arm_with_largest_net_benefit():
    rows = simulate_baseline(3000, 25).assign(
        a=lambda r: np.array(["none", "p", "q"])[(3 * r.coin).astype(int)]
    )
    rows["m"] = 2 * (rows.a == np.where(rows.x > 0, "p", "q")) + rows.e
    fitted = fit_study(rows.assign(y=rows.m + rows.f))
    policy = fitted.policy(
        {"p": 0.5, "q": 3}, pd.DataFrame({"x": [-1, 1, None], "z": 0, "site": "west"})
    )
    assert policy.assignments.recommended.fillna("unknown").tolist() == ["none", "p", "unknown"]
    assert_within_std_errors(policy.gains, [0.75, 0.25, 2.75])
