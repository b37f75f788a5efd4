"""Timing jobs, each measured in a new process."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from speed_data import DATASETS, write_data_file
from speed_programs import NotInstalledError, find_rscript, get_scratch_directory, install_r_package

HERE = Path(__file__).resolve().parent
COMPILATION_NOTICE = "hcgpy: compiling"


@dataclass(frozen=True)
class TimingPolicy:
    """How often to repeat a task: until `budget_seconds` have passed or `repeats` runs are done."""

    budget_seconds: float
    resamples: int = 1000
    repeats: int = 25
    single_run_seconds: float = 3.0  # A first run this long is not repeated: warm-up is negligible.


@dataclass(frozen=True)
class Measurement:
    """Median wall time, and the peak memory of the whole process, data and interpreter included."""

    seconds: float
    repeats: int
    peak_mb: float


@dataclass(frozen=True)
class ProcessResult:
    """The wall time, peak memory and last output line of a finished process."""

    seconds: float
    peak_mb: float
    last_line: str
    compiled: bool


class JobFailedError(Exception):
    """A job's process failed."""


def run_process(command: list[Any], environment: dict[str, str]) -> ProcessResult:
    """Run `command` to completion, with `environment` added to the environment variables."""
    result = subprocess.run(
        [sys.executable, "-I", HERE / "speed_peak_memory.py", *command],
        env=os.environ | environment,
        cwd=get_scratch_directory(),
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise JobFailedError(result.stderr[-2000:])
    *output, usage = filter(None, result.stdout.splitlines())
    return ProcessResult(
        **json.loads(usage), last_line=output[-1], compiled=COMPILATION_NOTICE in result.stderr
    )


def run_with_warm_cache(
    command: Callable[[], list[Any]], environment: dict[str, str]
) -> ProcessResult:
    """Run a command, and rerun it if it compiled, which takes both time and memory."""
    first = run_process(command(), environment)
    return run_process(command(), environment) if first.compiled else first


def time_processes(run_once: Callable[[], ProcessResult], policy: TimingPolicy) -> Measurement:
    """Time whole processes, repeating as `policy` specifies."""
    runs = [run_once()]
    while len(runs) < policy.repeats and sum(r.seconds for r in runs) < policy.budget_seconds:
        runs.append(run_once())
    seconds = statistics.median(r.seconds for r in runs)
    return Measurement(seconds, len(runs), max(r.peak_mb for r in runs))


@dataclass(frozen=True, eq=False)
class Call:
    """A call that speed_worker.py or speed_worker.R times after a warm-up run."""

    task: str
    data: str
    options: dict[str, Any] = field(default_factory=dict)  # of `fit`
    arguments: dict[str, Any] = field(default_factory=dict)  # of the task
    interface: str = "Python"
    required_package: str | None = None  # a package of that language

    def measure_time(self, policy: TimingPolicy) -> Measurement:
        """Time the call in a new process."""
        if self.interface == "R":
            command = [find_rscript(self.required_package or "reticulate"), HERE / "speed_worker.R"]
            # R gets this same Python, so that only the wrapper differs.
            environment = {"RETICULATE_PYTHON": sys.executable}
        elif self.required_package and not find_spec(self.required_package):
            raise NotInstalledError(f"the Python package {self.required_package}")
        else:
            command, environment = [sys.executable, HERE / "speed_worker.py"], {}
        resampling = {"n_boot": policy.resamples, "seed": 1}
        job = {
            "task": self.task,
            "file": write_data_file(self.data, ".csv" if self.interface == "R" else ".parquet"),
            "fit": DATASETS[self.data].roles | resampling | self.options,
            "arguments": self.arguments,
            "policy": vars(policy),
            "library": install_r_package() if self.interface == "R" else None,
        }
        result = run_with_warm_cache(lambda: [*command, json.dumps(job, default=str)], environment)
        times = json.loads(result.last_line)
        return Measurement(statistics.median(times), len(times), result.peak_mb)


@dataclass(frozen=True, eq=False)
class Command:
    """`hcgpy fit` or `hcgpy screen`, from the start of its process to the end."""

    data: str
    suffix: str = ".csv"
    options: dict[str, Any] = field(default_factory=dict)  # named as in Python
    subcommand: str = "fit"
    figures: str | None = None  # With a value, the results are written to a directory.
    interface = "command"

    def measure_time(self, policy: TimingPolicy) -> Measurement:
        """Time the command with a warm compilation cache."""
        return time_processes(
            lambda: run_with_warm_cache(lambda: self._build_command(policy.resamples), {}), policy
        )

    def _build_command(self, resamples: int) -> list[Any]:
        path = write_data_file(self.data, self.suffix)
        command = [sys.executable, "-m", "hcgpy", self.subcommand, path]
        options = DATASETS[self.data].roles | {"seed": 1, "n_boot": resamples} | self.options
        for name, value in options.items():
            if isinstance(value, dict):
                value = [f"{column}={kind}" for column, kind in value.items()]
            values = value if isinstance(value, list) else [str(value)]
            command += [f"--{name.replace('_', '-')}", *values] if values else []
        if self.figures:
            output_directory = tempfile.mkdtemp(dir=get_scratch_directory())
            command += ["--figures", self.figures, "--out", output_directory]
        return command


@dataclass(frozen=True, eq=False)
class Startup:
    """A new process that imports hcgpy, fits NHEFS and prints the fit."""

    make_cold_environment: Callable[[], dict[str, str]] | None = None

    def measure_time(self, policy: TimingPolicy) -> Measurement:
        """Time the process. A cold start fails unless it prints the compilation notice."""
        return time_processes(self._run_once, policy)

    def _run_once(self) -> ProcessResult:
        command = [sys.executable, "-m", "hcgpy.datasets"]
        if self.make_cold_environment is None:
            return run_with_warm_cache(lambda: command, {})
        result = run_process(command, self.make_cold_environment())
        if not result.compiled:
            raise JobFailedError("A cold start did not print the compilation notice.")
        return result


type Job = Call | Command | Startup
