"""`hcgpy screen` gives the same results as Python."""

import pandas as pd
import pytest

import hcgpy
from hcgpy.cli import main

ROLES = ["--treatment", "A", "--outcome", "Y", "--covariates", "W"]


@pytest.fixture
def screen(study, tmp_path, monkeypatch):
    """Write the study to files in the working directory, and return its screen in Python."""
    data, genes = study
    genes = genes.rename(columns={"g1": "=g1"})
    monkeypatch.chdir(tmp_path)
    labels = {"sample": [f"s{k}" for k in data.index]}
    data.assign(**labels).to_csv("participants.csv", index=False)
    data.join(genes).to_csv("all.csv", index=False)
    genes.to_parquet("plain.parquet")
    genes.assign(**labels).to_csv("genes.csv", index=False)
    genes.iloc[:, :50].assign(**labels).to_parquet("a.parquet")
    genes.iloc[:, 50:].assign(**labels).to_parquet("b.parquet")
    genes.assign(**labels)[::-1].to_parquet("reversed.parquet", index=False)
    return hcgpy.screen(data, "A", "Y", genes, covariates="W", fdr=0.01)


@pytest.mark.parametrize(
    "source",
    [
        "all.csv --mediators g0:g199",
        "participants.csv --mediator-file plain.parquet",
        "participants.csv --mediator-file genes.csv --id sample",
        "participants.csv --mediator-file a.parquet b.parquet --id sample",
    ],
)
def test_screen_command_matches_python_for_each_source(screen, source, tmp_path):
    options = ["--fdr", "0.01", "--no-fit", "--out", "out", "--figures", "none"]
    assert main(["screen", *source.split(), *ROLES, *options, "--save", "screen.hcg"]) == 0
    pd.testing.assert_frame_equal(hcgpy.load("screen.hcg").table(), screen.table())
    written, expected = pd.read_csv("out/screen.csv"), screen.table()
    assert list(written["mediator"]) == list(expected["mediator"].replace("=g1", "'=g1"))
    pd.testing.assert_frame_equal(written.iloc[:, 1:-1], expected.iloc[:, 1:-1])
    assert not (tmp_path / "out/effects.csv").exists()


def test_screen_command_fits_discoveries_and_replaces_earlier_output(screen, tmp_path, capsys):
    command = ["screen", "participants.csv", "--mediator-file", "plain.parquet", "--out", "out"]
    options = "--fdr 0.01 --n-boot 99 --seed 1 --form linear --save fit.hcg"
    assert (
        main([*command, *ROLES, *options.split(), "--figures", "none", "--order", "g2", "g0"]) == 0
    )
    expected = screen.fit(n_boot=99, seed=1, form="linear", order=["g2", "g0"]).effects()
    pd.testing.assert_frame_equal(hcgpy.load("fit.hcg").effects(), expected)
    pd.testing.assert_series_equal(pd.read_csv("out/effects.csv")["conf_low"], expected["conf_low"])
    assert "Discoveries at a false discovery rate of 0.01: 3" in capsys.readouterr().out

    assert main([*command, "--treatment", "A", "--outcome", "X", "--save", "none.hcg"]) == 0
    assert "no fit to save" in capsys.readouterr().err
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        "screen.csv",
        "screen.png",
        "screen.txt",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "either --mediators or --mediator-file"),
        ("--mediator-file reversed.parquet --id sample", "in another order"),
        ("--mediator-file a.parquet", "'sample' is not numeric"),
        ("--mediator-file plain.parquet --id sample", "no column 'sample'"),
        ("--mediator-file a.parquet genes.csv", "only if all are Parquet"),
        ("--mediator-file plain.parquet --fdr 5", "--fdr must lie between"),
        ("--mediator-file plain.parquet --hidden-factors 40", "--hidden-factors is 40"),
        ("--mediator-file absent.parquet --n-boot 5", "--n-boot is 5"),
    ],
)
def test_screen_command_rejects_invalid_options(screen, options, message, capsys):
    assert main(["screen", "participants.csv", *ROLES, *options.split()]) == 2
    assert message in capsys.readouterr().err


def test_fit_command_suggests_screen_for_many_mediators(screen, capsys):
    pd.read_csv("all.csv").head(100).to_csv("short.csv", index=False)
    assert main(["fit", "short.csv", *ROLES, "--mediators", "g0:g199"]) == 2
    assert "`hcgpy screen`" in capsys.readouterr().err
