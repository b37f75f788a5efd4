"""The files that `--out` and `--save` write, and those that they must not change."""

import csv
import errno
import os
import re
import signal
import subprocess
import sys

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import hcgpy
from hcgpy.cli.export import RESULT_FILE_PATTERN


def read_directory(directory):
    return {path.name: path.is_file() and path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "results" / "first"


@pytest.fixture
def run_export(run_cli, study, output_directory):
    return lambda data=study, **overrides: run_cli(
        data, **{"out": output_directory, "figures": "none"} | overrides
    )


SIGTERM_SCRIPT = """
import signal
from hcgpy.cli import export, main

export._write_table = lambda *_: signal.raise_signal(signal.SIGTERM)
main()
"""


def test_export_matches_saved_fit(run_cli, study, output_directory, tmp_path):
    completed = run_cli(study, out=output_directory, save=tmp_path / "fit.hcg")
    fit = hcgpy.load(tmp_path / "fit.hcg")
    assert (
        (output_directory / "summary.txt").read_text(encoding="utf-8")
        == completed.out
        == f"{fit!r}\n"
    )
    by_age = pd.read_csv(output_directory / "effects-by-age.csv")["age"].unique()
    assert len(by_age) == 5 and by_age[2] == study["age"].quantile(0.5, "lower")
    tables = {name: getattr(fit, name)() for name in ("effects", "heterogeneity", "edges", "paths")}
    regions, (low, high) = fit.regions("age"), study["age"].sort_values().iloc[[4, -5]]
    regions = regions.assign(**regions[["start", "end"]].clip(low, high)).query("start < end")
    tables["effects-by-age"] = fit.effects({"age": by_age})
    tables["regions-by-age"] = regions.reset_index(drop=True)
    for name, table in (tables | {"sensitivity": fit.sensitivity()}).items():
        written = pd.read_csv(output_directory / f"{name}.csv")
        assert_frame_equal(
            *(t.astype(object).fillna("") for t in (written, table)), check_dtype=False
        )
    for name in ("graph", "matrix", "mediators", "sensitivity", "effects-by-age"):
        assert (output_directory / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert all(
        RESULT_FILE_PATTERN.fullmatch(name)
        for name in read_directory(output_directory)
        if name[0] != "."
    )


def test_export_contains_no_rows_of_data(run_export, study, output_directory):
    study = study.assign(**study[["m1", "m2", "y"]] + 0.000123)
    assert "rows of data" not in run_export(study).err
    assert {path.suffix for path in output_directory.iterdir()} == {".csv", ".txt", ".json"}
    written = "".join(path.read_text(encoding="utf-8") for path in output_directory.iterdir())
    assert not [value for value in study[["m1", "m2", "y"]].stack() if f"{value:.6f}" in written]
    assert "holds rows of data, in 'fit.hcg'" in run_export(save=output_directory / "fit.hcg").err
    assert "holds rows of data, in 'fit.hcg'" in run_export(seed=2).err
    assert hcgpy.load(output_directory / "fit.hcg").seed == 1


def test_save_overwrites_only_a_saved_fit(run_cli, study, tmp_path, forbid_fitting):
    for seed in (1, 2):
        assert not run_cli(study, save=tmp_path / "fit.hcg", seed=seed).status
        assert hcgpy.load(tmp_path / "fit.hcg").seed == seed
    forbid_fitting()
    for name in ("study.csv", "."):
        assert "is not a saved fit" in run_cli(study, save=tmp_path / name).error
    assert (
        "directory that does not exist"
        in run_cli(study, save=tmp_path / "absent" / "fit.hcg").error
    )


@pytest.mark.parametrize(
    ("transform", "options", "scales"),
    [
        (lambda d: d, {}, []),
        (lambda d: d.assign(y=d["y"] > 1), {}, ["odds", "ratio"]),
        (lambda d: d.assign(y=d["y"].abs().round()), {"families": "y=count"}, ["ratio"]),
        (
            lambda d: d.assign(y=d["y"].abs() + 0.1, died=d.index % 4 > 0),
            {"event": "died"},
            ["hazard", "odds", "ratio", "rmst"],
        ),
    ],
)
def test_export_uses_scales_of_outcome_family(
    run_export, study, output_directory, transform, options, scales
):
    path = output_directory.parent / "fit.hcg"
    assert not run_export(transform(study), **options, moderators=[], n_boot=0, save=path).status
    assert (
        sorted(p.stem.removeprefix("effects-") for p in output_directory.glob("effects-*"))
        == scales
    )
    for scale in scales:
        expected = hcgpy.load(path).effects(scale=scale)["estimate"]
        written = pd.read_csv(output_directory / f"effects-{scale}.csv")["estimate"]
        assert written.tolist() == pytest.approx(expected.tolist())
        assert (output_directory / f"decompose-{scale}.csv").exists()
    assert all(
        RESULT_FILE_PATTERN.fullmatch(name)
        for name in read_directory(output_directory)
        if name[0] != "."
    )


def test_export_lists_skipped_files(run_export, study, output_directory):
    assert not run_export(study.assign(m2=study["m2"] > 0), moderators=[], n_boot=0).status
    skipped = (
        (output_directory / "summary.txt").read_text(encoding="utf-8").partition("Not written")[2]
    )
    assert "heterogeneity.csv" in skipped and not (output_directory / "heterogeneity.csv").exists()
    assert (output_directory / "paths.csv").exists() and (
        output_directory / "sensitivity.csv"
    ).exists()


def test_export_escapes_formulas_and_paths(run_export, study, output_directory):
    names = {"m1": "=1+1", "m2": "@SUM(A1)", "age": "+../age", "site": "=AGE", "y": "y;=2"}
    data = study.replace({"Oslo": "-2+3", "Zürich": '=HYPERLINK("x")'}).rename(columns=names)
    roles = {"outcome": "y;=2", "mediators": ["=1+1", "@SUM(A1)"], "covariates": []}
    assert not run_export(data, **roles, moderators=["+../age", "=AGE"]).status
    assert {"effects-by-age.csv", "effects-by-AGE-2.csv"} <= set(read_directory(output_directory))
    for path in output_directory.glob("*.csv"):
        for delimiter in ",;":
            with path.open(encoding="utf-8", newline="") as file:
                cells = {cell for row in csv.reader(file, delimiter=delimiter) for cell in row}
            assert not [c for c in cells if re.match(r"\s*([=+@]|-(?![\d.e-]+$))", c)]
    table = pd.read_csv(output_directory / "effects-by-AGE-2.csv")
    assert {"'=1+1", "'-2+3"} <= {*table["mediator"], *table["'=AGE"]}
    assert table["estimate"].min() < 0


def test_rerun_replaces_results_and_keeps_other_files(run_export, output_directory):
    run_export()
    (output_directory / "notes.txt").write_text("mine")
    assert not run_export(moderators=[], seed=2).status
    assert not {"effects-by-age.csv", "heterogeneity.csv"} & set(read_directory(output_directory))
    assert (output_directory / "notes.txt").read_text() == "mine"
    assert "seed 2" in (output_directory / "summary.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["effects.csv", "graph.pdf", "effects-by-other.csv"])
@pytest.mark.parametrize("has_previous_run", [False, True])
def test_unrecognized_or_modified_file_is_not_overwritten(
    run_export, output_directory, forbid_fitting, name, has_previous_run
):
    if has_previous_run:
        run_export()
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / name).write_text("mine")
    before = read_directory(output_directory)
    forbid_fitting()
    assert f"holds '{name}'" in run_export().error
    assert read_directory(output_directory) == before


def test_input_file_is_not_overwritten(
    run_export, study, output_directory, tmp_path, forbid_fitting
):
    assert not run_export(out=tmp_path).status and (tmp_path / "study.csv").exists()
    forbid_fitting()
    before = read_directory(tmp_path)
    assert "replace the input" in run_export(tmp_path / "effects.csv", out=tmp_path).error
    assert "is a file" in run_export(out=tmp_path / "study.csv").error
    assert "study.csv" in run_export(out=tmp_path / "study.csv" / "inside").error
    assert read_directory(tmp_path) == before


def test_failed_run_leaves_directory_unchanged(run_export, output_directory, monkeypatch):
    assert run_export(outcome="absent").status and not output_directory.parent.exists()
    run_export()
    before = read_directory(output_directory)

    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("hcgpy.cli.export._write_table", raise_disk_full)
    assert "No space left" in run_export(seed=2).error
    assert read_directory(output_directory) == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_rerun_preserves_file_permissions(run_export, output_directory):
    modes = {"edges.csv": 0o600, "effects.csv": 0o664}
    run_export()
    for name, mode in modes.items():
        (output_directory / name).chmod(mode)
    assert not run_export(seed=2).status
    assert {name: (output_directory / name).stat().st_mode & 0o777 for name in modes} == modes


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_sigterm_keeps_previous_results_and_removes_staging_directory(
    run_export, make_argv, tmp_path, output_directory
):
    run_export()
    before = read_directory(output_directory)
    argv = make_argv(tmp_path / "study.csv", out=output_directory, seed=2)
    assert (
        subprocess.run([sys.executable, "-c", SIGTERM_SCRIPT, *argv]).returncode == -signal.SIGTERM
    )
    assert read_directory(output_directory) == before
