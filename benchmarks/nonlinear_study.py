"""Coverage of the default 95% intervals when the paper's linear equations are misspecified.

    python benchmarks/nonlinear_study.py [--datasets 1000] [--designs NAME ...] [--resume]

Each design of nonlinear_designs.py runs at three strengths, two sample sizes, and with one and six
mediators. The linear design also runs with `form="linear"`, to compare widths. The cells run replace
their rows in results/nonlinear.csv. A full run takes about four hours on one core.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from coverage_study import FIRST_SEED
from nonlinear_designs import DESIGNS
from records import RESULTS_DIRECTORY, write_results

import hcgpy

CELL_KEYS = ["design", "form", "strength", "rows", "mediators"]
OVERALL_EFFECTS = ["HTE", "HDE", "HIE"]
# Fewer resamples than the default make each interval slightly noisier, and the study five times faster.
RESAMPLE_COUNT = 199


def estimate_intervals(
    name: str, form: str, t: float, n: int, s: int, seed: int
) -> tuple[Any, bool]:
    """Return the estimates and confidence limits (effects, 3), and whether no term was added."""
    warnings.simplefilter("ignore", hcgpy.HcgWarning)
    design = DESIGNS[name]
    run_options = {"n_boot": RESAMPLE_COUNT, "seed": seed, "n_jobs": 1, "progress": False}
    fit = hcgpy.fit(
        design.simulate(t, s, n, seed), **design.get_fit_arguments(s), form=form, **run_options
    )
    tables = (
        fit.effects(effect=[*OVERALL_EFFECTS, "HDM"]),
        fit.heterogeneity(effect=OVERALL_EFFECTS),
    )
    columns = [
        [table[column] for column in ("estimate", "conf_low", "conf_high")] for table in tables
    ]
    return np.hstack(columns).T, not fit._study.design.spec.form.evidence


def evaluate_cell(cell: tuple[str, str, float, int, int], seeds: range, jobs: int) -> pd.DataFrame:
    """Return each effect's coverage, bias and mean width in one cell, omitting withheld intervals."""
    name, _, t, _, s = cell
    truth = pd.Series(DESIGNS[name].compute_true_effects(t, s))
    intervals, is_linear = zip(
        *joblib.Parallel(jobs)(joblib.delayed(estimate_intervals)(*cell, k) for k in seeds),
        strict=True,
    )
    estimate, low, high = np.transpose(intervals, (2, 0, 1))
    covered = (low - 1e-9 <= truth.to_numpy()) & (truth.to_numpy() <= high + 1e-9)
    has_interval = ~np.isnan(low)
    return pd.DataFrame(
        dict(zip(CELL_KEYS, cell, strict=True))
        | {
            "effect": truth.index,
            "datasets": len(seeds),
            "truth": truth.to_numpy(),
            "bias": estimate.mean(axis=0) - truth.to_numpy(),
            "coverage": 100 * covered.sum(axis=0) / has_interval.sum(axis=0),
            "width": np.nanmean(high - low, axis=0),
            "withheld": 100 * (1 - has_interval.mean(axis=0)),
            "linear_selected": 100 * np.mean(is_linear),
        }
    )


def summarize_coverage(table: pd.DataFrame) -> pd.DataFrame:
    """Return the minimum and the mean coverage in each cell."""
    cells = table.groupby(CELL_KEYS, sort=False)
    worst = table.loc[cells["coverage"].idxmin(), "effect"].to_numpy()
    return cells.agg(
        lowest=("coverage", "min"),
        mean=("coverage", "mean"),
        width=("width", "mean"),
        linear_selected=("linear_selected", "first"),
    ).assign(worst=worst)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=1000)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--strengths", nargs="+", type=float, default=[0.25, 0.5, 1.0])
    parser.add_argument("--rows", nargs="+", type=int, default=[500, 2000])
    parser.add_argument("--mediators", nargs="+", type=int, default=[1, 6])
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument(
        "--resume", action="store_true", help="skip the cells that have rows already"
    )
    parser.add_argument("--out", type=Path, default=RESULTS_DIRECTORY, help="the output directory")
    args = parser.parse_args()
    path, seeds = (
        args.out / "nonlinear.csv",
        range(args.first_seed, args.first_seed + args.datasets),
    )
    completed_cells = (
        set(pd.read_csv(path)[CELL_KEYS].itertuples(index=False))
        if args.resume and path.exists()
        else set()
    )
    for n, s, name in product(args.rows, args.mediators, args.designs):
        runs = (
            [("learn", 0.0), ("linear", 0.0)]
            if name == "linear"
            else product(["learn"], args.strengths)
        )
        for form, t in runs:
            cell = name, form, t, 120 if DESIGNS[name].paired else n, s
            if cell not in completed_cells:
                completed_cells.add(cell)
                table = evaluate_cell(cell, seeds, args.jobs)
                print(
                    summarize_coverage(table).round(2).to_string(header=False, index_names=False),
                    flush=True,
                )
                write_results(table, path, [*CELL_KEYS, "effect"])


if __name__ == "__main__":
    main()
