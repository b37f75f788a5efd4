"""The choice of the control and the treated values."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from example_data import CLEAN_HIE, fit_sample, fit_trial, get_estimates, get_hie, read_sample
from numpy.testing import assert_allclose

from hcgpy import HcgWarning, InputError


@pytest.mark.parametrize(
    ("control", "treated", "dtype"),
    [
        ("usual", "drug", None),
        (False, True, None),
        (1, 2, None),
        (0.5, -0.5, None),
        ("5", "10", None),
        ("usual", "drug", pd.CategoricalDtype(["usual", "drug"])),
        ("usual", "drug", pd.CategoricalDtype(["drug", "unused", "usual"], ordered=True)),
    ],
)
def test_contrast_sign_follows_control_or_treated(trial, control, treated, dtype):
    baseline, labels = fit_trial(trial), trial["a"].map({0: control, 1: treated})
    data = trial.assign(a=labels.astype(dtype) if dtype else labels)
    for options in (
        {"control": control},
        {"treated": treated},
        {"control": control, "treated": treated},
    ):
        result = fit_trial(data, **options)
        assert_allclose(get_estimates(result), get_estimates(baseline), atol=1e-10)
        assert_allclose(result.edges()["weight"], baseline.edges()["weight"], atol=1e-10)
        assert f"a = {treated} versus {control} (control)" in repr(result)
    assert_allclose(
        get_estimates(fit_trial(data, control=treated)), -get_estimates(baseline), atol=1e-10
    )


def test_default_control_is_first_level_or_smaller_number(trial):
    arms = trial["a"].map({0: "usual", 1: "drug"})
    in_arrow = pa.array(pd.Categorical(arms, ["usual", "drug"]))
    for data in (
        trial.assign(a=trial["a"].map({0: "5", 1: "10"})),
        trial.assign(a=in_arrow.to_pandas()),
        trial.assign(a=pd.arrays.ArrowExtensionArray(in_arrow)),
        pl.from_pandas(trial.assign(a=arms)).cast({"a": pl.Enum(["usual", "drug"])}),
    ):
        assert_allclose(get_estimates(fit_trial(data)), get_estimates(fit_trial(trial)), atol=1e-10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treatment": "site", "control": "nort"}, "not a level of 'site'. Did you mean 'north'"),
        ({"treatment": "site", "treated": ["west", "west"]}, "same value twice"),
        ({"treatment": "site", "control": ["east", "west"]}, "not a level"),
        ({"control": 1, "treated": 1}, "same value twice"),
        ({"treated": 2}, "`treated` has 2, which is not a level"),
        ({"control": np.nan}, "not a level"),
        ({"treatment": "z", "covariates": [], "control": "low"}, "needs a finite number"),
        ({"treatment": "z", "covariates": [], "treated": np.inf}, "needs a finite number"),
        ({"treatment": "z", "covariates": [], "treated": [1, 1]}, "same value twice"),
    ],
)
def test_contrast_rejects_invalid_values(trial, options, message):
    with pytest.raises(InputError, match=message):
        fit_trial(trial, **options)


def test_contrast_warns_of_extrapolation_unless_linear(trial, recwarn):
    small_dose = trial.assign(a=np.linspace(0, 0.1, len(trial)))
    fit_trial(small_dose)
    assert not recwarn
    for data, options in [
        (small_dose, {"treated": 0.5}),
        (small_dose, {"control": -1}),
        (small_dose, {"splines": {"a": 3}}),
        (small_dose.assign(y=trial["y"] > 2), {}),
    ]:
        with pytest.warns(HcgWarning, match="contrast sets 'a' .* outside its observed range"):
            fit_trial(data, **options)


@pytest.mark.parametrize("name", ["control", "Placebo", "Control group"])
def test_default_control_is_level_named_control(run_on_sample, name):
    data = read_sample("arm_named_control").replace("control", name)
    for frame in (data, data.astype({"A": pd.CategoricalDtype(["CBT", name])})):
        assert get_hie(fit_sample(frame)) == CLEAN_HIE
    assert get_hie(run_on_sample(data.to_csv(index=False)).fit) == CLEAN_HIE
    assert -get_hie(fit_sample(data, control="CBT")) == CLEAN_HIE
    assert -get_hie(fit_sample(data, treated=name)) == CLEAN_HIE
