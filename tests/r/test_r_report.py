"""R's report and summary have the same content as Python's."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from test_r_installed import FIT, library, rscript  # noqa: F401

import hcgpy

ARGUMENTS = {
    "treatment": "qsmk",
    "outcome": "sbp",
    "mediators": ["wt82_71", "dbp"],
    "moderators": ["age", "sex"],
    "order": [["wt82_71"], ["dbp"]],
    "forbidden": [["sex", "dbp"]],
    "splines": {"age": 2},
    "labels": {"sbp": 'The "top" pressure'},
    "form": "linear",
    "n_boot": 50,
    "seed": 1,
}


@pytest.fixture(scope="module")
def fit(r, nhefs):
    r.run(f"data <- na.omit(hcg_nhefs()); reported <- hcg(data, {r.format_arguments(ARGUMENTS)})")
    return hcgpy.fit(nhefs, **ARGUMENTS)


def extract_between(start, end, path):
    return re.search(f"{start}(.*?){end}", path.read_text(encoding="utf-8"), re.DOTALL)[1]


def test_report_matches_python_and_has_runnable_call(r, fit, tmp_path):
    r_path, python_path, at = (
        tmp_path / "r.html",
        tmp_path / "python.html",
        {"age": [30, 60], "sex": 1},
    )
    r.run(f"hcg_report(reported, {r.format_value(str(r_path))}, {r.format_value(at)}, level = 0.9)")
    fit.report(python_path, at, level=0.9)
    in_r, in_python = (
        json.loads(extract_between('id="data">', "</script>", p)) for p in (r_path, python_path)
    )
    assert in_r["effects"] == in_python["effects"] and in_r["controls"] == in_python["controls"]
    assert f"hcgr {hcgpy.__version__}, R 4" in r_path.read_text(encoding="utf-8")

    r.run(f"refitted <- {html.unescape(extract_between('<code>', '</code>', r_path))}")
    assert r("identical(hcg_effects(refitted), hcg_effects(reported))")[0]
    assert r("identical(summary(refitted), summary(reported))")[0]


def test_summary_tables_match_python(r, fit):
    for name, expected in fit.summary(level=0.9).tables.items():
        assert list(r(f"names(summary(reported, level = 0.9)${name})")) == list(expected)
        if len(expected):
            actual = r(f"summary(reported, level = 0.9)${name}")
            numbers = expected.select_dtypes("number")
            np.testing.assert_allclose(actual[list(numbers)].astype(float), numbers)
            text_columns = expected.drop(columns=[*numbers, "advice"], errors="ignore").astype(
                object
            )
            pd.testing.assert_frame_equal(actual[list(text_columns)].astype(object), text_columns)


def test_installed_package_writes_report(rscript, tmp_path):  # noqa: F811
    rscript(FIT + "hcg_report(fit, 'study.html')")
    page = (tmp_path / "study.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("@media print", "function redraw", "data:image/svg"))
