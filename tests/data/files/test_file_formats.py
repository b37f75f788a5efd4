"""One study in each format that Python can write. tests/r has the files that R writes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from example_data import read_sample

pytestmark = pytest.mark.filterwarnings("ignore:Dropped:hcgpy.HcgWarning")

ARMS, SITES = {1: "care", 2: "drug"}, {1: "Oslo", 2: "St Ives, UK", 3: "Zürich"}

RATINGS = {1: "never", 2: "seldom", 3: "often", 5: "always"}


def encode_labels(study):
    codes = {label: code for labels in (ARMS, SITES) for code, label in labels.items()}
    return study.assign(arm=study["arm"].map(codes), site=study["site"].map(codes))


def make_labeled_writer(write):
    return lambda d, path: write(
        encode_labels(d), path, variable_value_labels={"arm": ARMS, "site": SITES}
    )


def write_zstd(data, path):
    with pa.output_stream(path) as file:
        file.write(data.to_csv(index=False).encode())


WRITERS = {
    "sav": make_labeled_writer(pyreadstat.write_sav),
    "dta": make_labeled_writer(pyreadstat.write_dta),
    "pandas.DTA": lambda d, path: d.astype({"arm": "category"}).to_stata(path, version=118),
    "xpt": pyreadstat.write_xport,
    "xlsx": pd.DataFrame.to_excel,
    "parquet": pd.DataFrame.to_parquet,
    **dict.fromkeys(["csv.gz", "csv.bz2"], pd.DataFrame.to_csv),
    "csv.zst": write_zstd,
}


@pytest.fixture
def write_spss(study, tmp_path):
    """Write the study to a .sav file, with `changes` to its columns and more value labels."""

    def write_file(labels, declared=None, **overrides):
        pyreadstat.write_sav(
            encode_labels(study).assign(**overrides),
            path := tmp_path / "study.sav",
            column_labels={"y": "Hours of sleep", "age": "Age"},
            variable_value_labels={"arm": ARMS, "site": SITES} | labels,
            missing_ranges=declared,
        )
        return path

    return write_file


def test_parquet_preserves_numeric_factor(run_on_sample, tmp_path):
    data = read_sample("three_arms").astype({"A": "category"})
    data.to_parquet(path := tmp_path / "study.parquet")
    table = run_on_sample(path).fit.effects(effect="HIE")
    assert table["estimate"].tolist() == pytest.approx([1.0097, -0.1145], abs=5e-5)


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_effects(
    study, run_cli, fit_file, assert_same_fit, tmp_path, suffix
):
    study.loc[7, "m1"] = np.nan
    WRITERS[suffix](study, path := tmp_path / f"study.{suffix}")
    assert_same_fit(fit_file(path, mediators="m1:m2"), study)
    assert "Did you mean 'y'" in run_cli(path, outcome="Y").error
    path.write_bytes(path.read_bytes()[:300])
    assert "is corrupt" in run_cli(path).error


def test_spss_declared_missing_values_and_labels_are_read(
    study, write_spss, fit_file, assert_same_fit
):
    age = study["age"].mask(study.index < 3, pd.Series([-1, 97, 98]))
    path = write_spss({"age": {98: "Refused"}}, {"age": [-1, {"lo": 97, "hi": 99}]}, age=age)
    fit = fit_file(path, labels="age=Years", control=2)
    assert_same_fit(fit, study[3:], control="drug")
    assert fit.dropped()["label"].tolist() == [1, 2, 3]
    assert fit._study.design.options.labels == {"age": "Years", "y": "Hours of sleep"}
    assert fit._study.design.options.get_label("m1") == "m1"


@pytest.mark.parametrize("column", ["m2", "y", "age"])
def test_fully_labeled_column_is_factor_by_default(
    study, write_spss, fit_file, assert_same_fit, column
):
    rating = pd.qcut(study[column], 4, list(RATINGS)).astype(int)
    labeled = pd.Categorical(rating.map(RATINGS), RATINGS.values())
    path, linear = write_spss({column: RATINGS}, **{column: rating}), {"form": "linear"}
    assert_same_fit(fit_file(path, **linear), study.assign(**{column: labeled}), **linear)
    continuous = study.assign(**{column: rating})
    assert_same_fit(fit_file(path, families=f"{column}=amount"), continuous)
    if column != "age":
        for options in ({"families": f"{column}=ordinal"}, {"levels": f"{column}=never,2,often,5"}):
            ordinal = study.assign(**{column: labeled.as_ordered()})
            assert_same_fit(fit_file(path, **options, **linear), ordinal, **linear)
    assert_same_fit(
        fit_file(write_spss({column: {1: "low", 5: "high"}}, **{column: rating})), continuous
    )


def test_ambiguous_value_labels_are_rejected(study, write_spss, run_cli):
    site = encode_labels(study)["site"]
    with_refusals = write_spss({"site": SITES | {9: "Refused"}}, site=site.mask(study.index < 4, 9))
    assert "'site' holds 9, which looks like a code" in run_cli(with_refusals).error
    assert "Rows used: 116" in run_cli(with_refusals, na="site=refused").out
    assert "but none for 4" in run_cli(write_spss({}, site=site.mask(study.index < 4, 4))).error
    unusual_age = write_spss({"age": {99: "Not known"}}, age=study["age"].mask(study.index < 4, 99))
    assert "'age' holds 99, labelled 'Not known'" in run_cli(unusual_age).error
    assert "Rows used: 120" in run_cli(unusual_age, literal="age").out


def test_value_labels_identify_the_event_code(
    study, write_spss, run_cli, fit_file, assert_same_fit
):
    times = study.assign(y=study["y"].abs() + 0.1, died=study.index % 4 > 0)
    overrides, options = (
        {"y": times["y"], "died": 2 - times["died"]},
        {"event": "died", "form": "linear"},
    )
    assert_same_fit(
        fit_file(write_spss({"died": {1: "Yes", 2: "No"}}, **overrides), **options),
        times,
        **options,
    )
    assert (
        "Code it 1 for the event"
        in run_cli(write_spss({"died": {1: "A", 2: "B"}}, **overrides), **options).error
    )


def test_parquet_preserves_types(run_cli, study, format_summary, tmp_path):
    study["arm"] = pd.Categorical(study["arm"], ["drug", "care"])
    study.set_index("age").to_parquet(path := tmp_path / "study.parquet")
    assert run_cli(path).out == format_summary(study)
    assert "Did you mean 'y'" in run_cli(path, outcome="Y").error
    assert "--decimal does not apply to a .parquet file" in run_cli(path, "--decimal", ",").error
    path.write_bytes(path.read_bytes()[:-20])
    assert "is corrupt" in run_cli(path).error


def test_unreadable_path_is_rejected(run_cli, tmp_path):
    assert "absent.csv': No such file" in run_cli(tmp_path / "absent.csv").error
    assert "Save the table as CSV" in run_cli(tmp_path / "study.RData").error
    for name in ("study.sav.gz", "study.zip", "study.csv.xz"):
        assert "Unpack it first" in run_cli(tmp_path / name).error
    assert str(tmp_path) in run_cli(tmp_path).error
    assert "not a known encoding" in run_cli("a,b\n", "--encoding", "other").error
