"""The process: usage errors, help, output encoding and interruption."""

import os
import signal
import subprocess
import sys

import pytest

import hcgpy
from hcgpy.cli import main

# Prints a line after each block of a bootstrap that would take many minutes.
PROGRESS_SCRIPT = """
import signal, sys
from hcgpy.cli import main
from hcgpy.inference import study

def report_block(block, *rest, run=study._fit_block):
    fits = run(block, *rest)
    print("running", flush=True)
    return fits

signal.signal(signal.SIGINT, signal.default_int_handler)
study._fit_block = report_block
sys.exit(main())
"""


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("--noise other", "--noise must be one of 'any', 'equal', 'nongaussian'"),
        ("--missing ml --debias refit", "--missing ml cannot be combined with --debias refit"),
        ("--n-jobs 1.5", "--n-jobs: invalid int"),
        ("--outcome m1", "--outcome is given twice"),
        ("--splines age", "as in age=3"),
        ("--figures pdf", "--figures requires --out"),
        ("--mediator m1", "unrecognized arguments"),
    ],
)
def test_invalid_options_are_rejected_before_reading(run_cli, tmp_path, argv, message):
    completed = run_cli(tmp_path / "absent.csv", *argv.split())
    assert completed.status == 2 and message in completed.error


@pytest.mark.parametrize(
    ("argv", "expected"),
    [(["--version"], hcgpy.__version__), (["fit", "--help"], "(default: 1000)")],
)
def test_version_and_help_are_printed(capsys, argv, expected):
    with pytest.raises(SystemExit) as exit_info:
        main(argv)
    assert exit_info.value.code == 0 and expected in " ".join(capsys.readouterr().out.split())


def test_command_prints_in_ascii_and_imports_no_unused_library(study, make_argv, tmp_path):
    study.to_csv(tmp_path / "study.csv", index=False)
    argv = make_argv(tmp_path / "study.csv", moderators="site", covariates=[])
    completed = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hcgpy", *argv],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert r"Z\xfcrich" in completed.stdout
    assert "hcgpy.cli" in completed.stderr
    for library in ("matplotlib", "pyreadstat", "python_calamine", "rdata"):
        assert f" {library}" not in completed.stderr


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_sigint_stops_bootstrap_and_leaves_no_files(study, make_argv, tmp_path):
    data = study.sample(20_000, replace=True, random_state=0).assign(y=lambda d: d["y"] > 0)
    data.to_csv(tmp_path / "study.csv", index=False)
    argv = make_argv(tmp_path / "study.csv", n_boot=100_000, n_jobs=2, out=tmp_path / "new" / "out")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PROGRESS_SCRIPT, *argv], **pipes) as process:
        try:
            assert process.stdout.readline().startswith("running")
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130
    assert err.endswith("hcgpy: interrupted.\n") and "Traceback" not in err
    assert out.count("running") < 50, "Blocks that had not begun must be cancelled."
    assert [path.name for path in tmp_path.iterdir()] == ["study.csv"]
