"""The validation of text and of unsupported values in the model's columns."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from example_data import fit_trial, get_effects
from numpy.testing import assert_allclose

from hcgpy import HcgWarning, InputError


def test_singleton_level_warns(trial):
    trial.loc[0, "site"] = "nroth"
    with pytest.warns(HcgWarning, match="'nroth' in one row only"):
        fit_trial(trial, covariates="site")


def test_blank_labels_are_missing(trial):
    trial.loc[:1, "site"] = ["", "  "]
    with pytest.warns(HcgWarning, match="'site' 2"):
        assert fit_trial(trial, covariates="site").n_obs == 398


@pytest.mark.parametrize("other", ["East", "east ", "east.", "ｅａｓｔ", "ea\u200bst"])
def test_inconsistent_spelling_is_rejected(trial, other):
    trial.loc[0, "site"] = other
    with pytest.raises(InputError, match="'site' holds both"):
        fit_trial(trial, covariates="site")


@pytest.mark.parametrize("column", ["z", "age", "a", "m1", "y"])
@pytest.mark.parametrize(
    "form", ["{},5", "{} ", "{}%", "${}", "<{}", "({})", "1,{:03}", "{} kg", "{}mmHg"]
)
def test_numeric_text_is_rejected(trial, column, form):
    text = [form.format(k % 30) for k in range(len(trial))]
    with pytest.raises(InputError, match=f"'{column}' seems to hold numbers stored as text"):
        fit_trial(trial.assign(**{column: text}))


@pytest.mark.parametrize("invalid_label", ["n/a", "?", "refused"])
@pytest.mark.parametrize("column", ["z", "a"])
@pytest.mark.parametrize("dtype", [object, str])
def test_numeric_text_error_names_the_non_numeric_value(trial, invalid_label, column, dtype):
    values = trial[column].astype(dtype)
    values[5] = invalid_label
    with pytest.raises(InputError, match=f"'{column}' seems to hold numbers") as error_info:
        fit_trial(trial.assign(**{column: values}))
    assert repr(invalid_label) in str(error_info.value)


def test_few_quantities_with_units_are_levels(trial):
    doses = trial["site"].map({"east": "0 mg", "north": "10 mg", "west": "20 mg"})
    table = fit_trial(trial.assign(a=doses)).effects()
    assert list(table["treated"].unique()) == ["10 mg", "20 mg"]


def test_row_number_covariate_warns(trial):
    with pytest.warns(HcgWarning, match="'z' numbers the rows"):
        fit_trial(trial.assign(z=np.arange(400)[::-1] + 1001))


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ([(k, k % 2) for k in range(400)], "several values"),
        ([np.array([k, 1]) for k in range(400)], "several values"),
        (pd.arrays.ArrowExtensionArray(pa.array([{"t": 1, "e": 0}] * 400)), "several values"),
        (pd.arrays.ArrowExtensionArray(pa.array([[1, 0]] * 400)), "several values"),
        ([f"{k}{'+' * (k % 2)}" for k in range(400)], "censored times"),
        (pd.to_timedelta(range(400), "D"), "timedelta64 values"),
        (pd.date_range("2020", periods=400), "datetime64 values"),
        (np.arange(400) * 1j, "complex values"),
    ],
)
def test_unsupported_value_types_are_rejected(trial, outcome, message):
    with pytest.raises(InputError, match=f"'y' .*{message}"):
        fit_trial(trial.assign(y=outcome))


def test_numeric_text_error_finds_one_word_among_many_numbers(trial):
    data = pd.concat([trial] * 10).assign(z=[*map(str, range(3999)), "unknown"])
    with pytest.raises(InputError, match="such as 'unknown'"):
        fit_trial(data)


def test_unused_columns_are_not_read(trial):
    extra = pd.DataFrame({"when": pd.Timestamp(0), "gap": np.nan, 3: np.inf}, index=trial.index)
    assert_allclose(
        get_effects(fit_trial(pd.concat([trial, extra, extra], axis=1))),
        get_effects(fit_trial(trial)),
    )
