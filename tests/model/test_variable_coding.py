"""The coding of factors, and the columns that cannot be coded."""

import numpy as np
import pandas as pd
import pytest
from example_data import fit_trial

from hcgpy import InputError


@pytest.mark.parametrize(
    ("levels", "ordered"),
    [
        (["low", "unused", "mid", "high"], True),
        (["NA", "unused", "None", "nan"], False),
        ([30, 99, 10, 20], False),
        (list(pd.interval_range(0, 4)), True),
    ],
)
def test_factor_levels_keep_labels_and_are_not_scored(trial, levels, ordered):
    codes = trial["site"].map({"east": 0, "north": 2, "west": 3})
    result = fit_trial(
        trial.assign(g=pd.Categorical.from_codes(codes, levels, ordered)),
        moderators="g",
        covariates=[],
    )
    assert result.n_obs == len(trial)
    for code in (0, 2, 3):
        means = trial[codes == code].groupby("a")["y"].mean()
        row = result.effects({"g": levels[code]}).iloc[0]
        assert row["g"] == levels[code]
        # In each level the treatment's total effect on the mediators is a difference of means.
        assert row["estimate"] == pytest.approx(means[1] - means[0])
    with pytest.raises(InputError, match="not a level"):
        result.effects({"g": levels[1]})


@pytest.mark.parametrize(
    "ids",
    [
        [f"P{k:04}" for k in range(400)],
        [f"P{k // 3}" for k in range(400)],
        pd.Categorical(range(400)),
        [f"2020-{k % 12 + 1}-{k % 29}" for k in range(400)],
    ],
)
def test_factor_rejects_identifier(trial, ids):
    with pytest.raises(InputError, match=r"'z' has .* like an identifier"):
        fit_trial(trial.assign(z=ids))


@pytest.mark.parametrize("column", ["a", "age", "z", "m2", "y"])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([np.inf, *range(399)], "holds 1 infinite"),
        (pd.array([-np.inf, *range(399)], "Float64"), "holds 1 infinite"),
        ([1.7e308, *range(399)], "runs from .* too extreme"),
        (np.arange(400) ** 2 * 1e-200, "runs from .* too extreme"),
        (3.0, "is constant"),
        (0, "is constant"),
        ("same", "is constant"),
        ([0.3, 0.1 + 0.2] * 200, "is constant"),
    ],
)
@pytest.mark.usefixtures("no_fitting")
def test_fit_rejects_infinite_extreme_and_constant_columns(trial, column, values, message):
    with pytest.raises(InputError, match=f"'{column}' {message}"):
        fit_trial(trial.assign(**{column: values}))
