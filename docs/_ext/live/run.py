"""Run Python in this process, R in a persistent worker, and shell commands in subprocesses."""

import ast
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.artist import Artist

import hcgpy

ROOT = Path(__file__).resolve().parents[3]
DPI = 144
_REPLY_PREFIX = "@reply "  # starts the one line that worker.R writes for each request
_ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "RETICULATE_PYTHON": sys.executable,
}

matplotlib.use("agg")


class Output(NamedTuple):
    """One output of an example: text, warning, input error, sentence, table or figure."""

    kind: str
    value: Any


class ExecutionError(Exception):
    """An example failed, or did not raise the expected input error."""


class Session:
    """The variables and working directory of the page being read."""

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="hcgpy-docs-")
        self._r_worker: subprocess.Popen[str] | None = None

    def reset_page(self) -> None:
        self.variables = {"__name__": "__main__", "ROOT": ROOT}
        self.working_directory = Path(tempfile.mkdtemp(dir=self._temporary_directory.name))

    def close(self) -> None:
        if self._r_worker is not None:
            self._r_worker.communicate()
        self._temporary_directory.cleanup()

    def run_code(self, language: str, code: str, raises: bool = False) -> list[Output]:
        """Return the outputs of `code`, which must raise an input error if and only if `raises`."""
        runners = {"python": self._run_python, "r": self._run_r, "shell": self._run_shell}
        outputs = list(runners[language](code))
        errors = [output.value for output in outputs if output.kind == "input-error"]
        if bool(errors) != raises:
            raise ExecutionError(errors[0] if errors else "Expected an input error (:raises:).")
        return outputs

    def _run_python(self, code: str) -> Iterator[Output]:
        try:
            for statement in ast.parse(code).body:
                yield from self._run_statement(statement)
        except hcgpy.InputError as error:
            yield Output("input-error", f"InputError: {error}")
        except Exception as error:
            raise ExecutionError(traceback.format_exc()) from error
        for number in pyplot.get_fignums():
            png = io.BytesIO()
            pyplot.figure(number).savefig(png, format="png", dpi=DPI)
            yield Output("figure", png.getvalue())
        pyplot.close("all")

    def _run_statement(self, statement: ast.stmt) -> Iterator[Output]:
        if isinstance(statement, ast.Expr):
            compiled = compile(ast.Expression(statement.value), "<example>", "eval")
        else:
            compiled = compile(ast.Module([statement], []), "<example>", "exec")
        with (
            contextlib.chdir(self.working_directory),
            contextlib.redirect_stdout(io.StringIO()) as printed,
            contextlib.redirect_stderr(io.StringIO()),  # progress bars and logs
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always", hcgpy.HcgWarning)
            value = eval(compiled, self.variables)
        for warning in caught:
            if warning.category is hcgpy.HcgWarning:
                yield Output("warning", f"HcgWarning: {warning.message}")
            else:
                print(f"{warning.category.__name__}: {warning.message}", file=sys.stderr)
        if printed.getvalue():
            yield Output("text", printed.getvalue())
        if isinstance(value, pd.DataFrame):
            yield Output("table", value)
        elif isinstance(value, str):
            yield Output("sentence", value)
        elif value is not None and not _is_artist(value):
            yield Output("text", repr(value))

    def _run_r(self, code: str) -> Iterator[Output]:
        request = {"code": code, "directory": str(self.working_directory), "dpi": DPI}
        for kind, value in self._send_r_request(request):
            if kind == "error":
                raise ExecutionError(value)
            if kind == "table":
                value = pd.DataFrame(value)
            elif kind == "figure":
                value = Path(value).read_bytes()
            yield Output(kind, value)

    def _send_r_request(self, request: dict[str, Any]) -> list[tuple[str, Any]]:
        if self._r_worker is None:
            command = ["Rscript", Path(__file__).with_name("worker.R"), ROOT / "r-wrapper"]
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            try:
                self._r_worker = subprocess.Popen(
                    command, env=_ENVIRONMENT, encoding="utf-8", **pipes
                )
            except FileNotFoundError as error:
                raise ExecutionError(
                    "The manual needs R and the packages of environment.yml."
                ) from error
        assert self._r_worker.stdin and self._r_worker.stdout
        print(json.dumps(request), file=self._r_worker.stdin, flush=True)
        for line in self._r_worker.stdout:
            if line.startswith(_REPLY_PREFIX):
                return json.loads(line.removeprefix(_REPLY_PREFIX))
        raise ExecutionError("The R worker exited. Its error message is above.")

    def _run_shell(self, code: str) -> Iterator[Output]:
        process = subprocess.run(
            ["sh", "-ec", code],
            cwd=self.working_directory,
            env=_ENVIRONMENT | {"COLUMNS": "90"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        if process.returncode or process.stdout:
            yield Output("input-error" if process.returncode else "text", process.stdout)


def _is_artist(value: Any) -> bool:
    first = value[0] if isinstance(value, list | np.ndarray) and len(value) else value
    return isinstance(first, Artist)
