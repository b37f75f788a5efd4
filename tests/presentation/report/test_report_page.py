"""The report's content, its disclosure control, and the writing of its file."""

import base64
import html
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from example_fits import FIT_ARGUMENTS, fit_study, get_example_fit, simulate_study
from matplotlib import pyplot
from oracles import get_effect

import hcgpy
from hcgpy.cli import main


def read_page(path):
    return path.read_text(encoding="utf-8")


def read_section(path, section):
    """Return the text of a section, on one line."""
    inner = re.search(f'<section id="{section}">(.*?)</section>', read_page(path), re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<.*?>", " ", inner)).split())


def read_downloads(path):
    matches = re.findall(r'download="(.*?)\.csv" href="data:text/csv[^,]*,(.*?)"', read_page(path))
    return {name: base64.b64decode(text).decode() for name, text in matches}


def read_decoded_page(path):
    """Return the page with all its Base64 content decoded."""
    return re.sub(
        r'base64,(.*?)"', lambda match: base64.b64decode(match[1]).decode(), read_page(path)
    )


def read_controls(path):
    data = json.loads(re.search('id="data">(.*?)</script>', read_page(path))[1])
    return {control["label"]: control["tickLabels"] for control in data["controls"]}


@pytest.mark.parametrize(
    "kind",
    [
        "binary outcome",
        "binary mediator",
        "nominal outcome",
        "ordinal mediator",
        "count",
        "strata",
        "no moderator",
        "forbidden",
        "format 1",
    ],
)
def test_report_downloads_match_the_fit_and_its_call_reproduces_it(kind, write_report):
    fit = get_example_fit(kind)
    path = write_report(fit, level=0.9, figures=kind in ("nominal outcome", "format 1"))
    tables = {name: pd.read_csv(io.StringIO(text)) for name, text in read_downloads(path).items()}
    expected = fit.effects(level=0.9).query("mediator.isna() and estimate != 0")
    columns = ["estimate", "conf_low", "conf_high", "p_value"]
    np.testing.assert_allclose(tables["effects"].query("estimate != 0")[columns], expected[columns])
    assert {"decompose", "means", "edges", "evalues", "variables", "baseline"} <= set(tables)
    assert not re.search(
        r"\b(nan|None)\b", read_section(path, "findings") + read_section(path, "tables")
    )
    assert pyplot.get_fignums() == []
    if kind in FIT_ARGUMENTS:
        call = html.unescape(re.search("<code>(.*?)</code>", read_page(path), re.DOTALL)[1])
        assert (
            eval(call, {"hcgpy": hcgpy, "data": simulate_study()}).effects().equals(fit.effects())
        )


def test_report_findings_state_a_sign_only_if_significant(nhefs_fit, write_report):
    path = write_report(nhefs_fit)
    text, effects = read_section(path, "findings"), nhefs_fit.effects()
    assert f"mean of sbp by an estimated {get_effect(effects, 'HTE'):.3f} (95% interval" in text
    assert "sign of the effect is not established" in text and "No joint test finds a slope" in text
    assert "1 of 2 mediators, with no adjustment for multiple testing" in text
    assert f"That is dbp, HDM {get_effect(effects, 'HDM', 'dbp'):.3f}" in text
    assert "The arms lost different shares" in read_section(path, "problems")
    methods = read_section(path, "methods")
    for fact in (
        "1,533 of 1,629",
        nhefs_fit.form()["term"][0],
        "seed of the fit was 1",
        "1,000 resamples",
    ):
        assert fact in methods
    assert f"hcgpy {hcgpy.__version__}" in methods and f"numpy {np.__version__}" in methods


def test_report_uses_labels_in_findings_and_controls(write_report):
    labels = {"a": "Coaching", "y": "Fitness", "age": "Age in years", "m1": "Sleep", "m2": "Sleep"}
    path = write_report(fit_study(simulate_study(), labels=labels, moderators=["age"]))
    text = read_section(path, "findings")
    assert (
        "Setting Coaching to 1 instead of 0 changes the mean of Fitness" in text
        and "an increase." in text
    )
    assert (
        "Its most significant slope is in Age in years, per unit" in text
        and "Sleep (m2), H" in text
    )
    assert read_controls(path) == {"Age in years": [str(age) for age in range(25, 80, 5)]}


def test_report_discloses_no_individual_row(write_report):
    data = simulate_study().rename(index=lambda row: f"patient-{row}")
    data.loc["patient-17", "dose"] = 7654.321
    rare = [data.index[data["a"] == arm][0] for arm in (0, 1)]
    data.loc[rare, "site"] = "Zzyzx"
    fit = fit_study(data, splines={"w": 3}, moderators=["age", "site", "w"], covariates=["dose"])
    assert "patient-17" in repr(fit) and "Zzyzx" in repr(fit)
    path = write_report(fit, figures=True)
    page = read_decoded_page(path)
    assert [
        secret for secret in ("patient-", "Zzyzx", "7654.", "7,654", "in only") if secret in page
    ] == []
    assert "One row makes up most of the variance of dose" in page
    assert "Some value of site occurs in fewer than 10 rows of an arm" in page
    assert read_controls(path)["site"] == sorted(data["site"].value_counts().index[:2])
    for end in (data["w"].min(), data["w"].max()):
        assert f"{end:.4g}" not in read_downloads(path)["slopes"].replace(",", " ").split()
    values = data[["age", "w", "m1", "m2", "y"]].to_numpy().ravel()
    assert not {f"{abs(value):.12f}"[:11] for value in values} & {
        number[:11] for number in re.findall(r"\d+\.\d{6,}", page)
    }


def test_report_has_no_results_if_an_arm_is_small(write_report):
    data = simulate_study(200).assign(a=lambda d: 1 * (d.index < 3))
    with pytest.warns(hcgpy.HcgWarning, match="The report has no results"):
        path = write_report(fit_study(data, moderators=[]))
    assert "an arm of a has fewer than 5 rows" in read_section(path, "withheld")
    assert read_downloads(path) == {}


def test_report_replaces_only_an_earlier_report(tmp_path, monkeypatch):
    fit, path = get_example_fit("no moderator"), tmp_path / "study.html"
    fit.report(path)
    first = path.read_bytes()
    fit.report(str(path))
    assert path.read_bytes() == first

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("os.fsync", raise_disk_full)
        fit.report(path, title="Another")
    assert path.read_bytes() == first and list(tmp_path.iterdir()) == [path]

    path.write_text("a,y\n1,2\n")
    with pytest.raises(hcgpy.InputError, match="exists, and is not a report"):
        fit.report(path)
    assert read_page(path) == "a,y\n1,2\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "."}, "is not a report"),
        ({"path": "absent/study.html"}, "directory that does not exist"),
        ({"path": 3}, "`path` must be the path"),
        ({"at": {"agee": [30]}}, "not a moderator. Did you mean 'age'"),
        ({"at": {"site": ["east"]}}, "not a level of 'site'"),
        ({"at": {"age": []}}, "holds no profile"),
        ({"at": [30]}, "by moderator name, not list"),
        ({"at": {"age": np.linspace(30, 60, 30_000)}}, "settings of the controls"),
        ({"level": 95}, "between 0 and 1"),
        ({"title": 3}, "`title` must be text"),
    ],
)
def test_report_rejects_invalid_arguments(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(hcgpy.InputError, match=message):
        get_example_fit("linear").report(**{"path": "study.html"} | arguments)
    assert list(tmp_path.iterdir()) == []


def test_notebook_view_omits_a_slow_explorer(monkeypatch):
    monkeypatch.setattr("hcgpy.estimators.g_computation._ROW_COST", 10**6)
    view = get_example_fit("count")._repr_html_()
    assert "<iframe" not in view and "<table" in view and "`report` writes it to a file" in view


@pytest.fixture
def command(tmp_path):
    simulate_study().to_csv(tmp_path / "study.csv", index=False)
    roles = "--treatment a --outcome y --mediators m1 --moderators age --n-boot 40 --seed 1"
    return ["fit", str(tmp_path / "study.csv"), *roles.split()]


def test_command_writes_a_report_without_directory_names(command, tmp_path):
    path = tmp_path / "out" / "study.html"
    assert main([*command, f"--report={path}", "--out", str(path.parent), "--figures", "none"]) == 0
    assert "hcgpy fit study.csv --treatment a" in read_page(path) and str(
        tmp_path
    ) not in read_page(path)
    estimates = pd.read_csv(io.StringIO(read_downloads(path)["effects"]))["estimate"]
    assert estimates.equals(pd.read_csv(path.parent / "effects.csv")["estimate"][:3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--report study.csv", "is not a report"),
        ("--report both --save both", "a file that --save writes"),
        ("--report out/effects.csv --out out", "a file that --out writes"),
    ],
)
def test_command_rejects_a_bad_report_path_before_fitting(
    options, message, command, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main([*command, *options.split()]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out
    assert [path.name for path in tmp_path.iterdir()] == ["study.csv"]
