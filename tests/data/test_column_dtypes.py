"""The conversion of pandas, Arrow and polars types, and of their missing values."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from example_data import CLEAN_HIE, fit_sample, fit_trial, get_effects, get_hie, read_sample
from numpy.testing import assert_allclose

import hcgpy

pytestmark = pytest.mark.filterwarnings("ignore:Dropped:hcgpy.HcgWarning")


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype(object),
        lambda d: d.astype({"a": "uint8", "site": "category"}),
        lambda d: d.astype({"z": "Sparse[float]"}),
        lambda d: d.astype({"site": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))}),
        pl.from_pandas,
        lambda d: pl.from_pandas(d).lazy(),
        lambda d: pl.from_pandas(d).with_columns(pl.col("site").cast(pl.Categorical)),
    ],
)
def test_missing_values_are_dropped_for_every_dtype(trial, convert):
    incomplete = trial.copy()
    incomplete.loc[[0, 1, 2], "m1"] = incomplete.loc[[2, 3], "y"] = incomplete.loc[[4], "site"] = (
        None
    )
    with pytest.warns(hcgpy.HcgWarning, match=r"5 of 400 .*'site' 1, 'm1' 3, 'y' 2"):
        result = fit_trial(convert(incomplete), covariates=["z", "site"])
    assert result.n_obs == 395
    assert "'m1' 3" in repr(result)
    assert_allclose(
        get_effects(result), get_effects(fit_trial(trial[5:], covariates=["z", "site"])), atol=1e-10
    )


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "int8[pyarrow]", "bool[pyarrow]", object])
def test_missing_treatment_is_not_coded_as_control(trial, dtype):
    a = trial["a"].astype(bool).astype(dtype)
    a[:10] = pd.NA
    with pytest.warns(hcgpy.HcgWarning, match="'a' 10"):
        assert_allclose(
            get_effects(fit_trial(trial.assign(a=a))),
            get_effects(fit_trial(trial[10:])),
            atol=1e-10,
        )


def test_nan_and_null_are_both_missing(trial):
    z = pa.array([np.nan, None, *trial["z"][2:]])
    in_polars = pl.from_pandas(trial).with_columns(pl.Series("z", z))
    for data in (in_polars, trial.assign(z=pd.arrays.ArrowExtensionArray(z))):
        with pytest.warns(hcgpy.HcgWarning, match="'z' 2"):
            assert fit_trial(data).n_obs == 398


def test_decimal_dtype_is_numeric(trial):
    trial["z"] = trial["z"].round(2)
    z = pa.array([f"{value:.2f}" for value in trial["z"]]).cast(pa.decimal128(6, 2))
    for column in (z.to_pandas(), pd.arrays.ArrowExtensionArray(z)):
        assert_allclose(
            get_effects(fit_trial(trial.assign(z=column))),
            get_effects(fit_trial(trial)),
            atol=1e-10,
        )


def test_signalling_nan_from_r_is_missing():
    graph = hcgpy.scenario("S1")
    data = graph.simulate(100, seed=1)
    values, tables = data["M1"].to_numpy(copy=True), []
    for bits in (0x7FF00000000007A2, 0x7FF8000000000000):
        values.view(np.uint64)[:5] = bits
        with np.errstate(invalid="raise"):
            fit_trial = hcgpy.fit(data.assign(M1=values), **graph.roles, missing="ml", n_boot=0)
        tables.append(fit_trial.effects())
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("descending", [False, True])
def test_polars_level_order_is_independent_of_row_order(
    clean_sample, run_on_sample, tmp_path, descending
):
    rows = clean_sample.assign(A=clean_sample["A"].map({0: "care", 1: "drug"}))
    data = pl.from_pandas(rows).sort("A", descending=descending)
    for kind, sign in ((pl.Categorical, 1), (pl.Enum(["drug", "care"]), -1)):
        data.cast({"A": kind}).write_parquet(path := tmp_path / "study.parquet")
        for result in (
            fit_sample(data.cast({"A": kind})),
            fit_sample(pl.scan_parquet(path)),
            run_on_sample(path).fit,
        ):
            assert sign * get_hie(result) == CLEAN_HIE


def test_sas_transport_zero_is_zero(run_on_sample):
    for result in (
        fit_sample(read_sample("xpt_zero"), control=0),
        run_on_sample("xpt_zero", "--control", "0").fit,
    ):
        assert get_hie(result) == CLEAN_HIE and "A = 1 versus 0 (control)" in repr(result)


def test_string_views_and_128_bit_integers_are_converted(clean_sample, run_on_sample, tmp_path):
    arms = pa.array(clean_sample["A"].map({0: "care", 1: "drug"}).tolist(), pa.string_view())
    for text in (
        arms,
        pa.DictionaryArray.from_arrays(clean_sample["A"], pa.array(["b", "a"], arms.type)),
    ):
        assert (
            get_hie(fit_sample(clean_sample.assign(A=pd.arrays.ArrowExtensionArray(text))))
            == CLEAN_HIE
        )
    if hasattr(pl, "Int128"):
        wide = pl.from_pandas(clean_sample).with_columns(id=pl.lit(1).cast(pl.Int128))
        wide.write_parquet(path := tmp_path / "study.parquet")
        result = fit_sample(wide, moderators="W")
        assert len(result.effects(wide, effect="HIE")) == 200
        for result in (fit_sample(wide), fit_sample(wide.cast({"A": pl.Int128}))):
            assert get_hie(result) == CLEAN_HIE
        assert "more than 64 bits" in run_on_sample(path).error  # Arrow cannot open such a file.


def test_stata_missing_value_objects_are_missing(clean_sample, tmp_path):
    incomplete = clean_sample.assign(M=clean_sample["M"].mask(clean_sample.index < 4))
    incomplete.to_stata(path := tmp_path / "study.dta")
    result = fit_sample(pd.read_stata(path, convert_missing=True))
    assert get_hie(result) == pytest.approx(0.3867, abs=5e-5)
