"""CATE accuracy and speed against `grf::causal_forest`, false positives, and subgroup coverage.

    python benchmarks/cate.py [accuracy speed false_positives subgroups trials] [--cache DIRECTORY]

It needs the R packages grf, mediation and AER. Defaults were tuned on seeds below 10,000.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cate_designs import CONSTANT_EFFECT_DESIGNS, DESIGNS, ROLES, SUBGROUP_DESIGNS, Design, simulate
from cate_trials import evaluate_half_splits
from records import RESULTS_DIRECTORY, write_machine_info, write_results
from threadpoolctl import threadpool_limits

import hcgpy

FIRST_SEED = 100_000
ROW_COUNT = 2_000
TREE_COUNT = 2_000  # the forest's default
type Row = dict[str, Any]


def generate_datasets(
    design: Design, seed_offset: int, count: int
) -> Iterator[tuple[int, Any, Any]]:
    """Yield `count` seeds, each with its data set and true effects."""
    for seed in range(FIRST_SEED + seed_offset, FIRST_SEED + seed_offset + count):
        yield seed, *simulate(design, ROW_COUNT, seed)


def fit_design(design: Design, data: pd.DataFrame, seed: int, n_boot: int = 0) -> hcgpy.Fit:
    """Fit with the defaults, on one core."""
    cluster = "cluster" if design.cluster_size > 1 else None
    return hcgpy.fit(
        data, **ROLES, cluster=cluster, n_boot=n_boot, seed=seed, n_jobs=1, progress=False
    )


def run_causal_forest(
    data: pd.DataFrame, result_path: Path, tree_count: int = TREE_COUNT
) -> pd.DataFrame:
    """Return the causal forest's CATE estimates and CPU time, cached in `result_path`."""
    if not result_path.exists():
        with tempfile.TemporaryDirectory() as directory:
            data.to_csv(data_path := Path(directory) / "data.csv", index=False)
            script = Path(__file__).with_name("cate_forest.R")
            subprocess.run(["Rscript", script, data_path, result_path, str(tree_count)], check=True)
    return pd.read_csv(result_path)


def evaluate_accuracy(cache_directory: Path) -> Iterator[Row]:
    """Yield the RMSE of the CATE estimates in each design. The forest's are out of bag."""
    for design_index, (name, design) in enumerate(DESIGNS.items()):
        squared_errors = []
        for seed, data, truth in generate_datasets(design, 100 * design_index, 5):
            errors = fit_design(design, data, seed).predict(data) - truth
            errors["forest"] = (
                run_causal_forest(data, cache_directory / f"{seed}.csv").HTE - truth.HTE
            )
            squared_errors.append((errors**2).mean())
        rmse = np.sqrt(pd.DataFrame(squared_errors).mean())
        yield {
            "case": name,
            "datasets": len(squared_errors),
            **rmse,
            "ratio": rmse.HTE / rmse.forest,
        }


def measure_speed(_: Path) -> Iterator[Row]:
    """Yield the CPU seconds of a fit without resamples and its predictions, and the forest's.

    The large forest has a tenth of the trees, and its time is multiplied by ten.
    """
    design = DESIGNS["step interaction"]
    fit_design(design, simulate(design, ROW_COUNT, 0)[0], 0).predict()  # Warm-up, not timed.
    for row_count, tree_count in ((ROW_COUNT, TREE_COUNT), (100_000, TREE_COUNT // 10)):
        data, truth = simulate(design, row_count, FIRST_SEED + 1_000)
        start = time.process_time()
        fitted = fit_design(design, data, FIRST_SEED)
        fit_end = time.process_time()
        predictions = fitted.predict(data)
        seconds = time.process_time() - start
        with tempfile.TemporaryDirectory() as directory:
            forest_result = run_causal_forest(data, Path(directory) / "result.csv", tree_count)
        forest_seconds = forest_result.seconds[0] * TREE_COUNT / tree_count
        yield {
            "case": f"{row_count:,} rows",
            "fit_seconds": fit_end - start,
            "seconds": seconds,
            "trees_timed": tree_count,
            "forest_seconds": forest_seconds,
            "ratio": seconds / forest_seconds,
            "rmse": np.sqrt(np.mean((predictions.HTE - truth.HTE) ** 2)),
            "forest_rmse": np.sqrt(np.mean((forest_result.HTE - truth.HTE) ** 2)),
        }
    write_machine_info(RESULTS_DIRECTORY / "cate_machine.csv", {"grf": forest_result.version[0]})


def evaluate_false_positives(_: Path) -> Iterator[Row]:
    """Yield the false positive rates and the coverage under a constant effect."""
    for design_index, (name, design) in enumerate(CONSTANT_EFFECT_DESIGNS.items()):
        records = []
        for seed, data, truth in generate_datasets(design, 2_000 + 1_000 * design_index, 100):
            fitted, effect = fit_design(design, data, seed), truth.HTE[0]
            calibration, subgroup = fitted.calibration(), len(fitted.subgroups().table) > 0
            ranking = calibration.test.p_value[0] < 0.05
            # At a cost equal to the effect, every policy has zero gain.
            gains = fitted.policy(cost=effect).gains
            records.append(
                {
                    "subgroup": subgroup,
                    "ranking": ranking,
                    "either": subgroup or ranking,
                    "quintile_coverage": check_coverage(calibration.table, effect).mean(),
                    "gain_coverage": check_coverage(gains, 0.0).mean(),
                }
            )
        yield {"case": name, "datasets": len(records), **pd.DataFrame(records).mean()}


def evaluate_subgroups(_: Path) -> Iterator[Row]:
    """Yield the detection rate of subgroups, and the coverage of their effects' intervals."""
    for design_index, (name, design) in enumerate(SUBGROUP_DESIGNS.items()):
        detected, covered = [], []
        population, truth = simulate(design, 200_000, FIRST_SEED - 1)
        for seed, data, _ in generate_datasets(design, 10_000 + 1_000 * design_index, 50):
            table = fit_design(design, data, seed, n_boot=199).subgroups().table
            detected.append(len(table) > 0)
            for rule, rows in table[table.effect.isin(truth.columns)].groupby("subgroup"):
                true_effects = truth[population.eval(rule)].mean()
                covered += check_coverage(rows, true_effects[rows.effect].to_numpy()).tolist()
        yield {
            "case": name,
            "datasets": len(detected),
            "detection_rate": np.mean(detected),
            "intervals": len(covered),
            "coverage": np.mean(covered),
        }


def evaluate_trials(_: Path) -> Iterator[Row]:
    """Compare predictions from half of a trial with differences in means in the other half."""
    return evaluate_half_splits(range(FIRST_SEED, FIRST_SEED + 40))


def check_coverage(table: pd.DataFrame, truth: Any) -> pd.Series:
    """Return whether each confidence interval of `table` contains `truth`."""
    return (table.conf_low <= truth) & (truth <= table.conf_high)


def main() -> None:
    parts = {
        "accuracy": evaluate_accuracy,
        "speed": measure_speed,
        "false_positives": evaluate_false_positives,
        "subgroups": evaluate_subgroups,
        "trials": evaluate_trials,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    parser.add_argument(
        "--cache", type=Path, help="a directory that caches the forest's predictions"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(unknown)}")
    warnings.simplefilter("ignore", hcgpy.HcgWarning)
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        cache_directory = arguments.cache or Path(directory)
        cache_directory.mkdir(parents=True, exist_ok=True)
        for name in arguments.parts or parts:
            table = pd.DataFrame(parts[name](cache_directory))
            print(table.round(3).to_string(index=False), flush=True)
            write_results(table, RESULTS_DIRECTORY / f"cate_{name}.csv", ["case"])


if __name__ == "__main__":
    main()
