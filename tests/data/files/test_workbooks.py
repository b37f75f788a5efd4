"""The detection of a workbook's sheet and header."""

import re

import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Dropped:hcgpy.HcgWarning")


@pytest.fixture
def write_workbook(tmp_path):
    """Write sheets, each a list of rows."""

    def write_file(**sheets):
        with pd.ExcelWriter(path := tmp_path / "study.xlsx") as writer:
            for name, rows in sheets.items():
                table = pd.DataFrame([dict(enumerate(row)) for row in rows])
                table.to_excel(writer, sheet_name=name, header=False, index=False)
        return path

    return write_file


def to_rows(data):
    return [list(data), *data.to_numpy(object).tolist()]


EQUIVALENT_WORKBOOKS = {
    "title rows": lambda d: {"a": [["Trial of y"], [], *to_rows(d)]},
    "a margin": lambda d: {"a": [[None, *row] for row in [[], *to_rows(d)]]},
    "empty rows": lambda d: {"a": [*to_rows(d)[:9], [], [" "], *to_rows(d)[9:], []]},
    "a sheet of notes first": lambda d: {
        "notes": [["arm", "The arm"]],
        "empty": [],
        "a": to_rows(d),
    },
    "numbers as text": lambda d: {"a": to_rows(d.astype(str))},
    "padding": lambda d: {"a": to_rows(d.assign(arm=d["arm"] + " ").add_prefix(" "))},
    "unused dates": lambda d: {"a": to_rows(d.assign(day=pd.Timestamp("2024-01-02")))},
}


@pytest.mark.parametrize("kind", EQUIVALENT_WORKBOOKS)
def test_workbook_layout_does_not_change_the_fit(
    study, write_workbook, fit_file, assert_same_fit, kind
):
    assert_same_fit(fit_file(write_workbook(**EQUIVALENT_WORKBOOKS[kind](study))), study)


@pytest.mark.parametrize("cell", [None, "NA", "#N/A", "#DIV/0!"])
def test_workbook_empty_and_error_cells_are_missing(
    study, write_workbook, fit_file, assert_same_fit, cell
):
    rows = to_rows(study)
    rows[1][2] = cell
    fit = fit_file(write_workbook(a=rows))
    assert_same_fit(fit, study[1:])
    assert fit.dropped()["label"].tolist() == [2]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        (lambda d: {"a": to_rows(d), "b": to_rows(d)}, "sheets 'a', 'b' each .* --sheet"),
        (lambda d: {"a": to_rows(d.rename(columns=str.upper))}, "Did you mean 'AGE'"),
        (lambda d: {"a": to_rows(d.replace({"arm": {"drug": "Care"}}))}, "both 'Care' and 'care'"),
        (lambda d: {"a": [*to_rows(d), ["Total", 9, 9, 9, 9]]}, "row of totals"),
        (lambda d: {"a": [list(d), list("abcdef"), *to_rows(d)[1:]]}, "in row 2, .* --skip 1"),
        (lambda d: {"a": [*to_rows(d), ["drug", 30, "1,5"]]}, "'1,5' in row 122.* --decimal"),
        (lambda d: {"a": [list(d)]}, "no rows"),
        (lambda d: {"a": []}, "empty"),
    ],
)
def test_invalid_workbook_is_rejected(study, write_workbook, run_cli, sheets, message):
    assert re.search(message, run_cli(write_workbook(**sheets(study))).error)


def test_workbook_accepts_sheet_and_decimal_options(
    study, write_workbook, run_cli, fit_file, assert_same_fit
):
    commas = study.assign(y=study["y"].map(str).str.replace(".", ","))
    path = write_workbook(first=to_rows(study[:60]), second=to_rows(commas))
    assert_same_fit(fit_file(path, sheet="second", decimal=","), study)
    assert "no sheet 'third'. It has 'first', 'second'" in run_cli(path, sheet="third").error
