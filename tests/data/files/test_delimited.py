"""Delimited text gives the result of the clean data, or an error that names the cause."""

import csv
import re

import pandas as pd
import pytest
from example_data import (
    CLEAN_HIE,
    get_hie,
    to_csv,
)

pytestmark = pytest.mark.filterwarnings("ignore:Dropped:hcgpy.HcgWarning")


def transform_line(data, number, transform):
    lines = to_csv(data).splitlines()
    lines[number - 1] = transform(lines[number - 1])
    return "\n".join(lines)


EQUIVALENT_FILES = {
    "semicolons": lambda d: to_csv(d, sep=";"),
    "tabs": lambda d: to_csv(d, sep="\t"),
    "pipes": lambda d: to_csv(d, sep="|"),
    "byte order mark": lambda d: "\ufeff" + to_csv(d, quoting=csv.QUOTE_ALL),
    "CRLF": lambda d: to_csv(d, lineterminator="\r\n"),
    "CR": lambda d: to_csv(d, lineterminator="\r"),
    "empty rows": lambda d: "\n,,,,,\n" + to_csv(d).replace("\n", "\n\n  \n,,,,,\n", 3) + ",,\n\n",
    "decimal commas": lambda d: to_csv(d, sep=";", decimal=","),
    "quoted decimal commas": lambda d: to_csv(d, decimal=","),
    "a separator hint": lambda d: "sep=;\n" + to_csv(d, sep=";"),
    "title rows": lambda d: 'Trial of "y", 2024;\nage,years\n\n' + to_csv(d),
    "padding": lambda d: to_csv(d, sep=";").replace(";", " ; "),
    "a delimiter after each line": lambda d: to_csv(d).replace("\n", ",\n"),
    "a delimiter after each row": lambda d: to_csv(d).replace("\n", ",\n").replace(",\n", "\n", 1),
    "row names": lambda d: to_csv(d, index=True),
    "notes over two lines": lambda d: to_csv(d.assign(**{"a\nnote": 'one,\n"two"'})),
    "a first name over two lines": lambda d: to_csv(d, index=True, index_label="row\nnumber"),
    "exponents and signs": lambda d: to_csv(d, float_format="%+.6E"),
    "invisible differences": lambda d: (
        to_csv(d).replace("St I", "St\xa0 I", 2).replace("ü", "u\u0308", 2)
    ),
    "invisible characters in the header": lambda d: to_csv(d).replace("age", "age\u200b\xa0"),
    "two delimiters after each row": lambda d: to_csv(d).replace("\n", ",,\n").replace(",,", "", 1),
    "a space before each quote": lambda d: to_csv(d, quoting=csv.QUOTE_NONNUMERIC).replace(
        ',"', ', "'
    ),
    "a path that ends in a backslash": lambda d: to_csv(d.assign(directory="C:\\a, b\\")),
    "typeset minus": lambda d: to_csv(d).replace("-", "−"),
}


@pytest.mark.parametrize("quoting", [csv.QUOTE_NONNUMERIC, csv.QUOTE_NONE])
@pytest.mark.parametrize("note", ["", "7"])
def test_r_row_names_do_not_shift_columns(clean_sample, run_on_sample, quoting, note):
    data = clean_sample.set_axis([str(k + 1) for k in clean_sample.index])
    header, *rows = data.to_csv(sep="\t", quoting=quoting, index_label=False).splitlines()
    text = "\n".join([f"{header}\tnote", *(f"{row}\t{note}" for row in rows)])
    assert get_hie(run_on_sample(text).fit) == CLEAN_HIE


@pytest.mark.parametrize("note", ['"a \\"b\\", c"', '"5\\" tall"', "x" * 3_000_000], ids=len)
def test_escaped_or_long_cell_in_unused_column_is_ignored(clean_sample, run_on_sample, note):
    lines = clean_sample.assign(note="").to_csv(index=False).splitlines()
    lines[30] += note
    assert get_hie(run_on_sample("\n".join(lines)).fit) == CLEAN_HIE


def test_rows_may_omit_trailing_empty_cells(clean_sample, run_on_sample):
    lines = clean_sample.assign(note="x", more="").to_csv(index=False).splitlines()
    lines[16:] = [line.removesuffix(",x,") for line in lines[16:]]
    assert get_hie(run_on_sample("\n".join(lines)).fit) == CLEAN_HIE
    last = clean_sample[["A", "M", "Y"]].assign(Y=clean_sample["Y"].mask(clean_sample.index < 6))
    assert run_on_sample(last.to_csv(index=False).replace(",\n", "\n")).fit.n_obs == 194


def test_skip_removes_rows_below_header(run_on_sample):
    assert "--skip 2" in run_on_sample("survey_header").error
    assert get_hie(run_on_sample("survey_header", "--skip", "2").fit) == CLEAN_HIE


@pytest.mark.parametrize("kind", EQUIVALENT_FILES)
def test_dialect_does_not_change_the_fit(run_cli, study, format_summary, kind):
    completed = run_cli(EQUIVALENT_FILES[kind](study))
    assert completed.out == format_summary(study)
    assert ("header is in row 4" in completed.err) == (kind == "title rows")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_non_utf8_file_requires_encoding(run_cli, study, format_summary, encoding):
    data = to_csv(study).encode(encoding)
    assert "--encoding" in run_cli(data).error
    assert run_cli(data, "--encoding", encoding).out == format_summary(study)


def test_invalid_utf8_after_sample_rows_is_detected(run_cli, study):
    rows = to_csv(pd.concat([study.replace("Zürich", "Bern")] * 9 + [study]))
    assert "--encoding" in run_cli(rows.encode("cp1252")).error


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda d: transform_line(d, 9, lambda row: "1," + row), "Row 9 has 7 cells"),
        (lambda d: transform_line(d, 9, lambda row: row.partition(",")[2]), "Row 9 has 5 cells"),
        (
            lambda d: transform_line(d.assign(note=""), 9, lambda row: "1," + row),
            "Row 9 has 8 cells",
        ),
        (lambda d: to_csv(d, index=True)[1:], "one cell more than the header"),
        (lambda d: to_csv(d.assign(note=""), index=True)[1:], "a row name, or an empty last cell"),
        (lambda d: to_csv(d).replace(".", ","), "Row 2 has 9 cells.* decimal comma"),
        (lambda d: to_csv(d) + "Source: the registry\n", "Row 122 has 1 cell"),
        (
            lambda d: transform_line(d.assign(note="x"), 9, lambda row: row[:-1] + '"x'),
            "Row 9 .*quot",
        ),
        (lambda d: to_csv(d) + to_csv(d), "'age' has 'age' in row 122"),
        (lambda d: to_csv(d, index=True) + "Total,drug,9,9,9,9,Oslo\n", "row of totals"),
        (lambda d: to_csv(pd.concat([d, d["m1"] + 1], axis=1)), "2 columns named 'm1'"),
        (lambda d: to_csv(d.assign(**{"m1 ": 1})), "2 columns named 'm1'"),
        (lambda d: to_csv(d).replace("m2", "M2"), "no column 'm2'. Did you mean 'M2'"),
        (lambda d: to_csv(d.drop(columns="site"), sep=" "), "seems to have one column"),
        (lambda d: to_csv(d, header=False), "no column"),
        (lambda d: to_csv(d[:0]), "no rows"),
        (lambda d: "\n\n", "empty"),
        (lambda d: d.assign(y=["-Inf", *d["y"][1:]]), "infinite"),
        (lambda d: d.assign(y=""), "No row is left"),
    ],
)
def test_malformed_file_is_rejected(run_cli, study, transform, message):
    completed = run_cli(transform(study))
    assert re.search(message, completed.error) and not completed.out
