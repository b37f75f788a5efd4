"""Time the families and imputation on real studies, against R.

    python benchmarks/real_studies.py [--repeats 5] [--r-resamples 100]

hcgpy's time is for the fit, 1,000 resamples and the table of effects, on all cores, after a first
run that is not timed. R's loop only refits the mediator's and the outcome's models to resamples, and
is scaled to 1,000. `mice` only makes 20 data sets. Times are medians of the repeats, except R's, which
runs once. The results replace their rows in results/real_studies.csv.

R needs survival, MASS and mice. The rotterdam data are read from survival, and never stored.
"""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from coverage_study import FIRST_SEED
from records import RESULTS_DIRECTORY, check_target, write_machine_info, write_results

import hcgpy

RESAMPLE_COUNT = 1000
FORMS = ("learn", "linear")
ROTTERDAM_ROLES = {"treatment": "large", "covariates": ["age", "meno", "grade"]}
# The same models are in real_studies.R.
MODELS = {
    "Cox outcome": {"outcome": "years", "mediators": "log_nodes", "event": "death", "horizon": 5},
    "count outcome": {"outcome": "nodes", "mediators": "log_pgr", "families": {"nodes": "count"}},
    "ordinal mediator": {
        "outcome": "death",
        "mediators": "stage",
        "families": {"stage": "ordinal"},
    },
}
# CMAverse is not run here. These CPU seconds were scaled from 50 resamples, on one core of a similar machine.
CMAVERSE_SECONDS = {"Cox outcome": 47, "count outcome": 31, "ordinal mediator": 270}
MAX_CMAVERSE_RATIO = 1 / 20
MAX_IMPUTATION_RATIO = 5
NHEFS_ROLES = {
    "treatment": "qsmk",
    "outcome": "sbp",
    "mediators": ["wt82_71", "dbp"],
    "moderators": ["age", "sex"],
    "covariates": ["race", "education", "smokeintensity", "smokeyrs", "wt71"],
}

type Row = dict[str, Any]


def run_r_job(*arguments: object) -> Any:
    """Run a job of real_studies.R, and return its parsed JSON output."""
    command = ["Rscript", Path(__file__).with_suffix(".R"), *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def time_analysis(data: pd.DataFrame, repeats: int, **arguments: Any) -> Row:
    """Return the median CPU and wall seconds of a fit and its table of effects."""
    times = []
    for _ in range(repeats + 1):
        cpu, wall = time.process_time(), time.perf_counter()
        hcgpy.fit(data, **arguments, n_boot=RESAMPLE_COUNT, seed=1, progress=False).effects()
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    return dict(zip(("cpu", "wall"), np.median(times[1:], axis=0), strict=True))


def add_target(times: Row, target: float) -> Row:
    """Add the target and the result to `times`. Targets are CPU seconds: the peers use one core."""
    return times | {"target": target, "result": check_target(times["cpu"], target)}


def measure_families(directory: Path, repeats: int, r_resamples: int) -> Iterator[Row]:
    """Yield the times of each model of the rotterdam data."""
    path = directory / "rotterdam.csv"
    run_r_job("write_rotterdam", path)
    data = pd.read_csv(path)
    for model, arguments in MODELS.items():
        job = {"study": "rotterdam", "task": model}
        for form in FORMS:
            times = time_analysis(data, repeats, **ROTTERDAM_ROLES, **arguments, form=form)
            target = MAX_CMAVERSE_RATIO * CMAVERSE_SECONDS[model]
            yield job | {"program": "hcgpy", "form": form} | add_target(times, target)
        loop = run_r_job("time_refits", path, model, r_resamples)
        scaled = {clock: seconds * RESAMPLE_COUNT / r_resamples for clock, seconds in loop.items()}
        yield job | {"program": "R loop"} | scaled
        yield job | {"program": "CMAverse, not run here", "cpu": CMAVERSE_SECONDS[model]}


def generate_incomplete_studies() -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame, Row]]:
    """Yield each study's name, incomplete data, complete data for comparison, and roles."""
    data = hcgpy.datasets.nhefs().drop(columns=["death", "smkintensity82_71"])
    yield "NHEFS", data, data.dropna(), NHEFS_ROLES

    truth, rng = hcgpy.scenario("S3"), np.random.default_rng(FIRST_SEED)
    complete = truth.simulate(2000, seed=FIRST_SEED, treatment="binary")
    # 30% of rows miss one value, more often where X1, which is always observed, is high.
    is_incomplete = rng.random(len(complete)) < np.where(complete["X1"] > 0, 0.4, 0.2)
    missing_column = rng.choice(complete.columns.drop("X1"), len(complete))
    is_missing = is_incomplete[:, None] & (missing_column[:, None] == complete.columns.to_numpy())
    yield "S3, n = 2,000, 30% incomplete", complete.mask(is_missing), complete, truth.roles


def measure_imputation(directory: Path, repeats: int) -> Iterator[Row]:
    """Yield the times of each incomplete study: imputed, complete, and imputed by mice."""
    for study, data, complete, roles in generate_incomplete_studies():
        path = directory / "incomplete.csv"
        data.to_csv(path, index=False)
        mice = run_r_job("time_mice", path, *data.select_dtypes("category"))
        for form in FORMS:
            job = {"study": study, "program": "hcgpy", "form": form}
            complete_times = time_analysis(complete, repeats, **roles, form=form)
            imputed_times = time_analysis(data, repeats, **roles, form=form, missing="impute")
            target = min(MAX_IMPUTATION_RATIO * complete_times["cpu"], mice["cpu"])
            yield job | {"task": "complete data"} | complete_times
            yield job | {"task": "imputation"} | add_target(imputed_times, target)
        yield {"study": study, "task": "imputation", "program": "mice"} | mice


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--r-resamples", type=int, default=100)
    parser.add_argument("--out", type=Path, default=RESULTS_DIRECTORY, help="the output directory")
    args = parser.parse_args()
    warnings.simplefilter("ignore", hcgpy.HcgWarning)
    with tempfile.TemporaryDirectory() as directory:
        rows = [
            *measure_families(Path(directory), args.repeats, args.r_resamples),
            *measure_imputation(Path(directory), args.repeats),
        ]
    keys = ["study", "task", "program", "form"]
    table = pd.DataFrame(rows, columns=[*keys, "cpu", "wall", "target", "result"])
    print(table.round(3).to_string(index=False, na_rep=""))
    write_results(table, args.out / "real_studies.csv", keys)
    write_machine_info(args.out / "real_studies_machine.csv", run_r_job("get_versions"))


if __name__ == "__main__":
    main()
