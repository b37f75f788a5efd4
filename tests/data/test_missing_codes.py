"""The detection of missing-value codes, and their declaration with `na` and `literal`."""

import numpy as np
import pandas as pd
import pytest
from example_data import fit_sample, fit_trial, get_estimates, get_hie, read_sample
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from hcgpy import HcgWarning, InputError
from hcgpy.data.missing_codes import find_missing_codes

pytestmark = pytest.mark.filterwarnings("ignore:Dropped:hcgpy.HcgWarning")

RNG = np.random.default_rng(3)

COLUMNS = {
    "binary": RNG.integers(0, 2, 300),
    "rare event": np.arange(300) < 2,
    "5-point scale": RNG.integers(1, 6, 300),
    "7-point scale": RNG.integers(1, 8, 300),
    "centered scale": RNG.integers(-3, 4, 300),
    "age": RNG.integers(18, 90, 300),
    "income": RNG.lognormal(10, 1, 300).round(),
    "height": RNG.normal(170, 9, 300).round(1),
    "count": np.repeat([0, 1, 2, 3, 4], [200, 70, 22, 6, 2]),
    "dose": np.repeat([0, 1, 2, 4], 75),
}


@pytest.mark.parametrize("label", ["NA", "nan", "n/a"])
def test_missing_marker_among_labels_must_be_declared(trial, label):
    data = trial.replace({"site": {"north": label}})
    with pytest.raises(InputError, match=f"'site' holds '{label}', which may be a label"):
        fit_trial(data, covariates="site")
    with pytest.warns(HcgWarning, match="Dropped"):
        kept = fit_trial(data, covariates="site", na={"site": label}).n_obs
    assert kept == (trial["site"] != "north").sum()
    result = fit_trial(data, covariates="site", literal="site")
    assert_allclose(
        get_estimates(result), get_estimates(fit_trial(trial, covariates="site")), atol=1e-10
    )


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        ("binary", [9]),
        ("binary", [-9, 7, 8]),
        ("rare event", [9]),
        ("5-point scale", [-1]),
        ("5-point scale", [7, 9]),
        ("5-point scale", [77, 88, 99]),
        ("7-point scale", [9]),
        ("centered scale", [-99, -98]),
        ("age", [-1]),
        ("age", [997, 998, 999]),
        ("age", [32767]),
        ("income", [-99]),
        ("income", [9999999]),
        ("height", [999.9]),
        ("height", [float(np.float32(999.9))]),
        ("count", [99]),
    ],
)
def test_find_codes_detects_outlying_codes(column, codes):
    assert find_missing_codes(np.r_[COLUMNS[column], codes, np.nan]) == codes


@pytest.mark.parametrize(
    ("column", "value"),
    [("age", 99), ("age", 500), ("income", 999), ("count", 9), ("dose", 8), ("7-point scale", 8)],
)
def test_find_codes_accepts_plausible_values(column, value):
    assert find_missing_codes(np.r_[COLUMNS[column], value, value].astype(float)) == []


@pytest.mark.parametrize("values", [(-1, 1), (0, 7), (1, 9), (98, 99), (7, 8, 9), (-1, 0, 1)])
def test_find_codes_accepts_columns_with_only_code_like_values(values):
    assert find_missing_codes(np.tile(values, 100).astype(float)) == []


def test_code_is_rejected_before_ordinal_coding(trial):
    trial["y"] = np.r_[9, 9, pd.qcut(trial["y"], 4, labels=False)[2:]]
    with pytest.raises(InputError, match="'y' holds 9") as error_info:
        fit_trial(trial, families={"y": "ordinal"})
    assert (error_info.value.argument, error_info.value.column) == ("na", "y")


@pytest.mark.parametrize(
    ("transform", "codes"),
    [
        (lambda z: z.mask(z.index < 3, -99), -99),
        (lambda z: z.mask(z.index < 3, -99), ["-99.0", np.int64(5)]),
        (lambda z: z.astype(object).mask(z.index < 3, "Refused"), "refused"),
        (lambda z: z.map(repr).mask(z.index < 3, "#NULL!"), ["#NULL!"]),
    ],
)
def test_na_accepts_numbers_and_text(trial, transform, codes):
    data = trial.assign(z=transform(trial["z"]))
    before = data.copy()
    assert_frame_equal(fit_trial(data, na={"z": codes}).effects(), fit_trial(trial[3:]).effects())
    assert_frame_equal(data, before)


def test_undeclared_code_is_rejected_until_declared(run_on_sample):
    with pytest.raises(InputError, match=r"'M' holds -99, .* na=\{'M': \[-99\]\}"):
        fit_sample(read_sample("code_99"))
    assert "--na M=-99" in run_on_sample("code_99").error
    for result in (
        fit_sample(read_sample("code_99"), na={"M": -99}),
        run_on_sample("code_99", "--na", "M=-99").fit,
    ):
        assert get_hie(result) == pytest.approx(0.3867, abs=5e-5)
    assert get_hie(fit_sample(read_sample("code_99"), literal="M")) == pytest.approx(
        0.021, abs=5e-4
    )


def test_minimum_integer_is_detected_as_code(run_on_sample):
    data = read_sample("code_int")
    assert "'W' holds -2147483648" in run_on_sample("code_int", "--moderators", "W").error
    declared = fit_sample(data, moderators="W", na={"W": -(2**31)})
    assert get_hie(declared) == pytest.approx(
        get_hie(fit_sample(data[data["W"] > -9], moderators="W"))
    )


def test_code_error_names_the_row(clean_sample):
    with pytest.raises(InputError, match=r"'W' holds 999, .* in row 0\."):
        fit_sample(clean_sample.assign(W=np.r_[999, 20 + np.arange(199) % 60]), covariates="W")
    with pytest.raises(InputError, match=r"'Y' holds 9, .* in row 199\."):
        fit_sample(clean_sample.assign(Y=np.r_[clean_sample["Y"][:-1] > 2.5, 9]))


def test_influential_row_is_named_when_declared_literal(clean_sample):
    data = clean_sample.assign(Y=clean_sample["Y"].mask(clean_sample.index == 17, 999999))
    with pytest.raises(InputError, match=r"'Y' holds 999999, .* in row 17\."):
        fit_sample(data)
    weighted = clean_sample.assign(w=np.where(clean_sample.index == 17, 1000, 1))
    for result in (fit_sample(data, literal="Y"), fit_sample(weighted, weights="w")):
        assert "One value, in row 17, makes up" in repr(result)


def test_codes_are_declared_per_column(run_on_sample):
    assert "'A' holds 7, 9" in run_on_sample("codes_by_column").error
    by_command = run_on_sample("codes_by_column", "--na", "A=7,9").fit
    for result in (by_command, fit_sample(read_sample("codes_by_column"), na={"A": [7, 9]})):
        assert (result.n_obs, get_hie(result)) == (198, pytest.approx(0.3675, abs=5e-5))


@pytest.mark.parametrize(
    ("name", "marker"), [("spss_null", "#NULL!"), ("stata_dot", ".a"), ("spss_null", "#VALUE!")]
)
def test_software_marker_is_not_a_treatment_level(run_on_sample, name, marker):
    data = read_sample(name).replace("#NULL!", marker)
    for each in (data, data.astype({"A": "category"})):
        with pytest.raises(InputError, match=f"'A' holds '{marker}', which may be a label or"):
            fit_sample(each)
    text = data.to_csv(index=False)
    assert f"'A' holds '{marker}'" in run_on_sample(text).error
    among_numbers = text.replace("control", "0").replace("training", "1")
    for result in (
        fit_sample(data, na={"A": marker}),
        run_on_sample(text, "--na", marker).fit,
        run_on_sample(among_numbers).fit,
    ):
        assert get_hie(result) == pytest.approx(0.387, abs=5e-4)
