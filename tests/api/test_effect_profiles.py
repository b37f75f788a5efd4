"""The table of effects at the moderator profiles of `at`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from example_data import fit_trial
from pandas.testing import assert_frame_equal

import hcgpy
from hcgpy import HcgWarning, InputError


@pytest.mark.parametrize("moderators", [(), None, "age", ["age", "site"]])
def test_effects_columns_do_not_depend_on_role_counts(trial, moderators):
    table = fit_trial(
        trial, mediators="m1", moderators=moderators, n_boot=40, form="linear"
    ).effects()
    assert list(table) == list(fit_trial(trial).effects())
    assert list(table["effect"]) == ["HTE", "HDE", "HIE", "HDM", "HTM", "HIM"]
    assert np.isfinite(table.iloc[:, 2:]).all(axis=None)


@pytest.mark.parametrize("keys", [["age", "site"], ["site", "age"]])
def test_effects_grid_matches_single_profiles(trial, keys):
    result = fit_trial(trial, moderators=["age", "site"], n_boot=40)
    values = {"age": [60, 30, 45], "site": ["west", "east"]}
    grid = result.effects({key: values[key] for key in keys})
    assert len(grid.groupby(keys)) == 6
    for point, rows in grid.groupby(keys):
        single = result.effects(dict(zip(keys, point, strict=True)))
        assert_frame_equal(rows.reset_index(drop=True), single)


def test_effects_accept_data_frame_of_profiles(trial):
    result = fit_trial(trial, moderators=["age", "site"])
    expected = result.effects(trial[["age", "site"]][:3])["estimate"]
    for rows in (trial[:3], pl.from_pandas(trial[:3])):
        assert list(result.effects(rows)["estimate"]) == list(expected)


@pytest.mark.parametrize("age", [19, 81, [50, 500]])
def test_effects_warn_of_extrapolation(trial, age):
    with pytest.warns(HcgWarning, match="'age' to .* outside its observed range"):
        fit_trial(trial).effects({"age": age})


@pytest.mark.parametrize(
    ("at", "message"),
    [
        ({"site": "south"}, "not a level of 'site'"),
        ({"site": 1}, "not a level of 'site'"),
        ({"z": 0}, "'z', which is not a moderator"),
        ({"agee": 30}, "Did you mean 'age'"),
        ({"age": "old"}, "finite number"),
        ({"age": np.inf}, "finite number"),
        ({"age": [30, None]}, "missing values"),
        ({"age": []}, "no profile"),
        ([30, 60], "by moderator name"),
        ({"age": range(5000), "site": ["east"] * 5000}, "exceed the limit"),
    ],
)
def test_effects_reject_invalid_profiles(trial, at, message):
    with pytest.raises(InputError, match=message):
        fit_trial(trial, moderators=["age", "site"]).effects(at)


def test_effects_match_closed_form_by_label():
    rng, n = np.random.default_rng(3), 200_000
    x, a, e1, e2, e3 = rng.normal(size=(5, n))
    first = (0.9 + 0.4 * x) * a + e1
    second = (-0.3 + 0.2 * x) * a + 0.7 * first + e2
    y = (0.25 - 0.6 * x) * a + 1.3 * first - 0.5 * second + e3
    data = pd.DataFrame({"x": x, "a": a, "first": first, "second": second, "y": y})
    result = hcgpy.fit(
        data, "a", "y", ["second", "first"], "x", order=["first", "second"], n_boot=0, form="linear"
    )
    table = result.effects({"x": 1}).fillna({"mediator": ""})
    on_first, on_second = 1.3, -0.1 + 0.7 * 1.3
    indirect = 1.3 * on_first - 0.5 * on_second
    expected = {
        ("HTE", ""): indirect - 0.35,
        ("HDE", ""): -0.35,
        ("HIE", ""): indirect,
        ("HDM", "first"): 1.3 * on_first,
        ("HDM", "second"): -0.5 * on_second,
        ("HTM", "first"): (1.3 - 0.7 * 0.5) * on_first,
        ("HTM", "second"): -0.5 * on_second,
        ("HIM", "first"): -0.7 * 0.5 * on_first,
        ("HIM", "second"): 0,
    }
    actual = table.set_index(["effect", "mediator"])["estimate"].to_dict()
    assert actual == pytest.approx(expected, abs=0.02)
