"""False discovery rate, power, post-selection coverage, time and memory of `hcgpy.screen`.

python benchmarks/screening.py [accuracy | speed] [--datasets N] [--designs NAME ...]

The real matrices need R with the packages dslabs, ISLR and sda.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
from records import RESULTS_DIRECTORY, write_results
from screening_designs import DESIGNS, Design, simulate

import hcgpy

FIRST_SEED = 200_000  # No default was tuned on seeds from here on.
RESAMPLE_COUNT = 199
# The designs that have targets get 200 data sets. The others get fewer, to save time.
TARGETED_DESIGNS = ("independent", "blocks", "batch", "heavy tails")
TARGETED_DATASET_COUNT, OTHER_DATASET_COUNT, FITTED_DATASET_COUNT = 200, 100, 60
FITTED_DESIGNS = ("independent", "blocks", "batch", "weak paths")
SIZES = [
    ("memory", 400, 5000),
    ("memory", 500, 450_000),
    ("Parquet", 500, 450_000),
    ("Parquet", 5000, 50_000),
]


def score_dataset(name: str, seed: int, with_intervals: bool) -> dict[str, float]:
    """Return the false discovery proportion, power and coverage counts of one data set."""
    study = simulate(DESIGNS[name], seed)
    screen = hcgpy.screen(**study.arguments, n_jobs=1, progress=False)
    selected = set(screen.table().query("selected")["mediator"])
    scores = {"fdr": len(selected - study.active) / max(len(selected), 1)}
    if study.active:
        scores["power"] = len(selected & study.active) / len(study.active)
    else:
        scores["significant_hie"] = 0.0
    if selected and (with_intervals or not study.active):
        fit = screen.fit(n_boot=RESAMPLE_COUNT, seed=seed, n_jobs=1, progress=False)
        if not study.active:
            return scores | {
                "significant_hie": float(fit.effects(effect="HIE")["p_value"][0] <= 0.05)
            }
        unadjusted = hcgpy.Fit(replace(fit._study, selection=None))
        for column, scored_fit in (("coverage", fit), ("coverage_unadjusted", unadjusted)):
            table = scored_fit.effects(effect="HDM").set_index("mediator").loc[sorted(selected)]
            scores[column] = (
                study.effects[table.index].between(table["conf_low"], table["conf_high"]).sum()
            )
        scores["intervals"] = len(selected)
    return scores


def evaluate_accuracy(names: list[str], datasets: int | None) -> None:
    """Score each design, and write its result row."""
    for name in names:
        design = DESIGNS[name]
        count = datasets or (
            TARGETED_DATASET_COUNT
            if name.partition(",")[0] in TARGETED_DESIGNS
            else OTHER_DATASET_COUNT
        )
        scores = pd.DataFrame(
            score_dataset(name, FIRST_SEED + k, name in FITTED_DESIGNS and k < FITTED_DATASET_COUNT)
            for k in range(count)
        )
        rows, mediators = simulate(design, 0).arguments["mediators"].shape
        row = {"design": name, "rows": rows, "mediators": mediators, "datasets": count}
        row |= scores.mean().to_dict() | {"fdr_se": scores["fdr"].sem()}
        if "intervals" in scores:
            row["intervals"] = scores["intervals"].sum()
            row |= (scores.filter(like="coverage").sum() / row["intervals"]).to_dict()
        print(row, flush=True)
        write_results(
            pd.DataFrame([row]),
            RESULTS_DIRECTORY / "screening_accuracy.csv",
            ["design", "datasets"],
        )


def simulate_wide_study(rows: int, mediators: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Simulate the batch design, extended in place with null mediators that share its factors."""
    study = simulate(Design("batch", rows=rows), FIRST_SEED).arguments
    rng, core = np.random.default_rng(FIRST_SEED), study["mediators"]
    batches = np.linalg.svd(core, full_matrices=False)[0][:, :3] * np.sqrt(rows)
    matrix = np.empty((rows, mediators))
    matrix[:, :5000] = core
    for start in range(5000, mediators, 5000):
        matrix[:, start : start + 5000] = rng.standard_normal(core.shape) + batches @ rng.normal(
            0, 0.6, (3, 5000)
        )
    return study["data"], matrix


def write_parquet(rows: int, mediators: int, directory: Path) -> None:
    """Write the wide study as Parquet files of 25,000 columns."""
    data, matrix = simulate_wide_study(rows, mediators)
    data.to_pickle(directory / "data.pickle")
    for start in range(0, mediators, 25_000):
        columns = {
            f"M{start + k + 1}": column
            for k, column in enumerate(matrix.T[start : start + 25_000].copy())
        }
        pyarrow.parquet.write_table(
            pyarrow.table(columns), directory / f"{start:07}.parquet", use_dictionary=False
        )


def measure_screen(rows: int, mediators: int, directory: Path | None) -> dict[str, float]:
    """Return the CPU time of a screen on one thread, and the peak memory of the process."""
    if directory is None:
        data, source = simulate_wide_study(rows, mediators)
    else:
        data, source = (
            pd.read_pickle(directory / "data.pickle"),
            sorted(directory.glob("*.parquet")),
        )
    times = []
    for _ in range(7 if mediators <= 5000 else 1):
        start = time.process_time()
        screen = hcgpy.screen(data, "A", "Y", source, covariates="W", n_jobs=1, progress=False)
        times.append(time.process_time() - start)
    return {
        "seconds": float(np.median(times)),
        "data_mb": 8 * rows * mediators / 1e6,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
        "discoveries": screen.table()["selected"].sum(),
    }


def measure_speed() -> None:
    """Measure each size in a new process, and write its result row."""
    context = multiprocessing.get_context("spawn")
    for source, rows, mediators in SIZES:
        with (
            tempfile.TemporaryDirectory() as name,
            ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
        ):
            directory = Path(name) if source == "Parquet" else None
            if directory:
                pool.submit(write_parquet, rows, mediators, directory).result()
            row = {"source": source, "rows": rows, "mediators": mediators}
            row |= pool.submit(measure_screen, rows, mediators, directory).result()
        print(row, flush=True)
        write_results(
            pd.DataFrame([row]), RESULTS_DIRECTORY / "screening_speed.csv", ["source", "mediators"]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", choices=["accuracy", "speed"])
    parser.add_argument("--datasets", type=int)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", hcgpy.HcgWarning)
    if arguments.study != "speed":
        evaluate_accuracy(arguments.designs, arguments.datasets)
    if arguments.study != "accuracy":
        measure_speed()
