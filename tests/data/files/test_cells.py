"""Type inference for text cells: decimal marks, labels and missing values."""

import re

import pandas as pd
import pytest
from example_data import to_csv

pytestmark = pytest.mark.filterwarnings("ignore:Dropped:hcgpy.HcgWarning")


def replace_cell(data, column, cell):
    """A copy with one cell replaced, in row 7 of the file."""
    data = data.astype({column: object})
    data.loc[5, column] = cell
    return data


def test_decimal_commas_after_sample_rows_are_detected(run_cli, study, format_summary):
    columns = ["m1", "m2", "y"]
    study.loc[:104, columns] = study[columns].round()
    assert run_cli(to_csv(study, sep="\t", decimal=",", float_format="%g")).out == format_summary(
        study
    )


def test_dates_are_labels(run_cli, study, format_summary):
    study["site"] = study["site"].map(
        {"Oslo": "2024-01-02", "Zürich": "2024-03-04", "St Ives, UK": "2024-05-06"}
    )
    assert run_cli(study).out == format_summary(study)


@pytest.mark.parametrize("marker", ["", " ", "NA", "N/A", "NaN", "#N/A", "NULL", "."])
@pytest.mark.parametrize("column", ["m1", "age", "arm"])
def test_markers_among_numbers_or_booleans_are_missing(
    run_cli, study, format_summary, marker, column
):
    study["arm"] = study["arm"] == "drug"
    completed = run_cli(replace_cell(study, column, marker))
    assert completed.out == format_summary(replace_cell(study, column, None))
    assert f"warning: Dropped 1 of 120 rows with missing values ('{column}' 1)" in completed.err


@pytest.mark.parametrize(("cell", "marker"), [("-99", "-99"), ("-99.0", "-99"), ("?", "?")])
def test_declared_codes_are_missing(run_cli, study, format_summary, cell, marker):
    assert run_cli(replace_cell(study, "y", cell), "--na", marker).out == format_summary(
        replace_cell(study, "y", None)
    )


@pytest.mark.parametrize("label", ["NA", "None", "n/a"])
def test_marker_among_labels_must_be_declared(run_cli, study, format_summary, label):
    oslo = study["site"] == "Oslo"
    data = study.assign(site=study["site"].mask(oslo, label))
    assert re.search(
        f"'site' holds '{label}', .* --na site={label}.* --literal site", run_cli(data).error
    )
    assert run_cli(data, "--na", label).out == format_summary(
        study.assign(site=study["site"].mask(oslo))
    )
    kept = run_cli(data, "--literal", "site", "--na", label)
    assert kept.out == format_summary(data.astype({"site": "category"})) and not kept.err


@pytest.mark.parametrize("cell", ["None", "<0.1", "12 kg", "1.2.3", "0x1F", "1_000"])
def test_text_among_numbers_is_rejected(run_cli, study, cell):
    assert (
        f"'m1' has '{cell}' in row 7, among numbers"
        in run_cli(replace_cell(study, "m1", cell)).error
    )


def test_ambiguous_decimal_mark_must_be_declared(run_cli, study, format_summary):
    integers = (study[["m1", "m2", "y"]] * 1000 + 20_000).round()
    data, grouped = study.assign(**integers), study.assign(**integers.map("{:,.0f}".format))
    assert re.search("'m1' has '.*' in row 2, .* --decimal", run_cli(grouped).error)
    assert run_cli(grouped, "--decimal", ".").out == format_summary(data)
    assert run_cli(grouped, "--decimal", ",").out == format_summary(study.assign(**integers / 1000))
    points = to_csv(study.assign(**integers / 1000), sep=";", float_format="%.3f")
    assert "--decimal" in run_cli(points).error
    assert run_cli(points, "--decimal", ",").out == format_summary(data)
    assert "--decimal" in run_cli(study.assign(y=grouped["y"])).error


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_thousands_separators_with_decimals_are_parsed(run_cli, study, format_summary, marks):
    study["y"] += 1_000_000
    cells = study[["m1", "m2", "y"]].map(lambda v: f"{v:,}".translate(str.maketrans(",.", marks)))
    assert run_cli(to_csv(study.assign(**cells), sep=";")).out == format_summary(study)


def test_mixed_decimal_marks_are_rejected(run_cli, study):
    assert "'y' has '1,5' in row 7" in run_cli(replace_cell(study, "y", "1,5")).error
    assert "not a number with the decimal mark ','" in run_cli(study, "--decimal", ",").error


def test_factors_option_makes_numbers_categorical(run_cli, study, format_summary):
    study["site"] = pd.factorize(study["site"])[0] * 4 + 2
    roles = {"treatment": "site", "covariates": ["arm"], "control": 10}
    assert run_cli(study, "--factors", "site", **roles).out == format_summary(
        study.astype({"site": "category"}), **roles
    )
    study["site"] = study["site"].map({2: "07", 6: "7", 10: "007"})
    assert run_cli(study, "--factors", "site").out == format_summary(
        study.astype({"site": "category"})
    )
    assert "Did you mean 'site'" in run_cli(study, "--factors", "sites").error


def test_long_cluster_identifiers_stay_distinct(run_cli, study):
    assert "40 clusters" in run_cli(study.assign(g=10**18 + study.index // 3), cluster="g").out
