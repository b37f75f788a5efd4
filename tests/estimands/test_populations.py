"""Target populations: profiles, the whole sample and subgroups."""

import numpy as np
import pytest
from oracles import get_effect

import hcgpy


def fit_model(data, **options):
    options = {"n_boot": 99, "seed": 1, "form": "linear"} | options
    return hcgpy.fit(data, "A", "Y", "M", ["age", "meno"], "site", **options)


def test_other_moderators_follow_conditional_or_marginal_distribution(menopause_trial):
    result, truth = (
        fit_model(menopause_trial),
        menopause_trial["age"] / 10 - 2 * menopause_trial["meno"],
    )
    given, sample = (
        result.effects({"meno": [0, 1]}, effect="HTE", others=k)["estimate"]
        for k in ("given", "sample")
    )
    assert given.tolist() == pytest.approx(
        truth.groupby(menopause_trial["meno"]).mean().tolist(), abs=0.15
    )
    assert given.is_monotonic_increasing and sample.is_monotonic_decreasing
    by_age = result.effects({"age": [30, 75]}, effect="HTE")["estimate"]
    assert by_age.tolist() == pytest.approx([3, 5.5], abs=0.25)


@pytest.mark.parametrize("binary", [False, True])
def test_subgroup_effect_is_mean_over_its_rows(menopause_trial, binary):
    data = (
        menopause_trial.head(400).assign(Y=lambda d: d["Y"] + 3 * np.sin(d.index) > 2)
        if binary
        else menopause_trial
    )
    result = fit_model(data, n_boot=0)
    table = result.effects(by=["meno"], effect="HTE")
    assert table["n"].tolist() == data["meno"].value_counts(sort=False).sort_index().tolist()
    assert table["estimate"].tolist() == pytest.approx(
        result.effects({"meno": [0, 1]}, effect="HTE")["estimate"].tolist()
    )
    quartiles = result.effects(by=["age", "site"], effect="HTE")
    assert len(quartiles) == 8 and quartiles["age"].str.match("up to|over").all()
    assert np.average(quartiles["estimate"], weights=quartiles["n"]) == pytest.approx(
        get_effect(result.effects(), "HTE")
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "M"}, "not a moderator or covariate"),
        ({"by": "age", "at": {"meno": 1}}, "cannot be combined"),
        ({"others": "all", "at": {"meno": 1}}, "`others` must be one of"),
        ({"scale": "hazard"}, "does not suit the numeric outcome 'Y'"),
        ({"effect": "ATE"}, "`effect` must be one of"),
    ],
)
def test_invalid_argument_error_names_the_argument(menopause_trial, arguments, message):
    with pytest.raises(hcgpy.InputError, match=message) as caught:
        fit_model(menopause_trial.head(200), n_boot=0).effects(**arguments)
    assert caught.value.argument in arguments and str(caught.value).startswith(caught.value.cause)
