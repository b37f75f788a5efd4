"""The command-line options give the result of the equivalent call of `fit`."""

import numpy as np
import pandas as pd
import pytest

import hcgpy
from hcgpy.cli.messages import CommandLineFormatter
from hcgpy.messages import use_formatter


def format_cli_summary(data, **arguments):
    with use_formatter(CommandLineFormatter()):
        return f"{hcgpy.fit(data, **arguments)!r}\n"


@pytest.mark.parametrize(
    ("argv", "options"),
    [
        ("--control drug --treated care", {"control": "drug"}),
        ("--order m2 m1", {"order": ["m2", "m1"]}),
        ("--order m2,m1", {}),
        ("--required m2 m1 --required age y", {"required": [("m2", "m1"), ("age", "y")]}),
        ("--forbidden arm y", {"forbidden": ("arm", "y")}),
        ("--noise equal --debias refit", {"noise": "equal", "debias": "refit"}),
        ("--solver continuous --no-center", {"solver": "continuous", "center": False}),
        ("--splines age=3 m1=2", {"splines": {"age": 3, "m1": 2}}),
        ("--interactions treatment:mediator", {"interactions": "treatment:mediator"}),
        ("--weights w --cluster g", {"weights": "w", "cluster": "g"}),
        ("--missing ml --n-jobs 2 --link identity", {"missing": "ml", "link": "identity"}),
        (
            "--form linear --strata site2 --cluster g",
            {"form": "linear", "strata": "site2", "cluster": "g"},
        ),
        ("--order m2:m2 m1 --splines m*=2", {"order": ["m2", "m1"], "splines": {"m1": 2, "m2": 2}}),
        ("--covariates w", {"covariates": ["site", "w"]}),
    ],
)
def test_options_are_passed_to_fit(run_cli, study, roles, argv, options):
    data = study.assign(w=study.index % 7 + 1, g=study.index // 3, site2=study.index // 60)
    with use_formatter(CommandLineFormatter()):
        expected = repr(hcgpy.fit(data, **roles | options))
    assert run_cli(data, *argv.split()).out == f"{expected}\n"


@pytest.mark.parametrize(
    "options",
    [
        {"mediators": "m1:m2"},
        {"mediators": "m*"},
        {"mediators": ["m1", "m[12]"]},
        {"mediators": "arm:site"},
        {"moderators": "a*", "covariates": "s???"},
    ],
)
def test_selectors_skip_columns_with_another_role(run_cli, study, options):
    assert (
        run_cli("A title\n" + study.to_csv(index=False), **options).out == run_cli(study).out != ""
    )


def test_column_name_takes_precedence_over_pattern(run_cli, study):
    data = study.rename(columns={"m1": "m*", "m2": "arm:y"}).assign(more=1)
    assert "Mediators: m*, arm:y" in run_cli(data, mediators=["m*", "arm:y"]).out
    for term, message in {
        "cg*": "'cg*' matches no column.",
        "m1:m9": "'m1:m9' matches no column.",
        "m2:m1": "is reversed. Write m1:m2",
        "y*": "no column that has no other role",
    }.items():
        assert message in run_cli(study, mediators=term).error


@pytest.mark.parametrize(
    ("argv", "options"),
    [
        ("--families y=count", {"families": {"y": "count"}}),
        ("--families y=ordinal", {"families": {"y": "ordinal"}}),
        ("--offset exposure", {"offset": "exposure"}),
        ("--event died --horizon 2", {"event": "died", "horizon": 2}),
        ("--missing impute", {"missing": "impute"}),
    ],
)
@pytest.mark.filterwarnings("ignore:Dropped:hcgpy.HcgWarning")
def test_family_and_missing_options_are_passed_to_fit(run_cli, study, roles, argv, options):
    data = study.assign(
        y=study["y"].abs().round().clip(upper=3),
        m1=study["m1"].mask(study.index % 20 == 0),
        exposure=study.index % 5 / 10,
        died=np.where(study.index % 4, "yes", "no"),
    )
    fast_options = {"n_boot": 0, "form": "linear"}
    assert run_cli(data, *argv.split(), **fast_options).out == format_cli_summary(
        data, **roles | fast_options | options
    )


def test_strata_are_categorical(run_cli, study, roles):
    data = study.assign(stratum=np.array(["07", "7", "999"])[study.index % 3])
    assert run_cli(data, strata="stratum").out == format_cli_summary(
        data, **roles, strata="stratum"
    )


def test_levels_option_makes_ordered_factor(run_cli, study, roles):
    levels, fast_options = ["none", "mild, at most", "severe"], {"n_boot": 0, "form": "linear"}
    data = study.assign(y=pd.qcut(study["y"], 3, levels))
    completed = run_cli(data, "--levels", 'y=none,"mild, at most",severe', **fast_options)
    assert (
        completed.out == format_cli_summary(data, **roles | fast_options)
        and "proportional odds" in completed.out
    )
    assert (
        "'mild, at most', which --levels does not list"
        in run_cli(data, levels="y=none,severe").error
    )
    assert "--levels" in run_cli(data, literal="y", families="y=ordinal").error


def test_na_and_literal_options_apply_per_column(run_cli, study, tmp_path):
    study.loc[3, "age"], study.loc[4, "m1"] = 999, -99
    error = run_cli(study).error
    assert "'age' holds 999" in error and "in row 5. " in error
    assert "--na age=999" in error and "--literal age" in error
    assert "'m1' holds -99" in run_cli(study, na="age=999").error
    assert "Rows used: 118" in run_cli(study, na=["age=998,999", "m*=-99"]).out
    completed = run_cli(
        study, na=["-99", "999"], literal="age", labels="y=Sleep, h", save=tmp_path / "f"
    )
    fit = hcgpy.load(tmp_path / "f")
    assert "Rows used: 119" in completed.out and fit.dropped()["label"].tolist() == [6]
    assert fit._study.design.options.labels == {"y": "Sleep, h"}
    assert "--na names 'agee', which is not in the model" in run_cli(study, na="agee=1").error


def test_numeric_contrast_is_parsed(run_cli, study):
    completed = run_cli(study, treatment="m1", mediators="m2", control=-0.5, treated=2)
    assert "m1 = 2 versus -0.5 (control)" in completed.out
    assert (
        "--control needs a finite number"
        in run_cli(study, treatment="m1", mediators="m2", control="low").error
    )
