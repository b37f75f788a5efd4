"""Coverage and width of the 95% confidence intervals.

    python benchmarks/coverage_study.py [--datasets 1000] [--designs NAME ...] [--debias full refit lasso]

The six linear designs run under each `--debias`; the others under the defaults. The designs run
replace their rows in results/coverage.csv. A full run takes about 90 minutes on one core.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from coverage_designs import LINEAR_DESIGNS, OPTION_DESIGNS
from family_designs import FAMILY_DESIGNS
from records import RESULTS_DIRECTORY, write_results

import hcgpy

DESIGNS = LINEAR_DESIGNS | OPTION_DESIGNS | FAMILY_DESIGNS
KEYS = ["treated", "effect", "mediator"]
COLUMNS = ["debias", "design", "datasets", "effect_type", *KEYS, "truth", "coverage", "width"]
FIRST_SEED = 100_000  # The defaults were tuned on seeds below this.
# Minimum and maximum target coverage in percent, by effect type, under the defaults.
TARGETS = {
    "order-invariant": (93, 97),
    "HTM, HIM": (92, 100),
    "zero": (92, 100),
    "all": (92, 100),
    "family": (92, 97),
}


def index_effects(table: pd.DataFrame) -> pd.DataFrame:
    """Index a table of effects by arm or level, effect and mediator."""
    treated = table.get("treated", table.get("level", ""))
    return table.assign(treated=treated).fillna({"mediator": ""}).set_index(KEYS)


def run_replications(name: str, debias: str, truth: pd.Series, seeds: range) -> pd.DataFrame:
    """Return the coverage indicator and the width of each interval, for each seed's data set."""
    warnings.simplefilter("ignore", hcgpy.HcgWarning)
    design, rows = DESIGNS[name], []
    for seed in seeds:
        data = design.simulate(seed)
        fit = hcgpy.fit(
            data, **design.arguments, debias=debias, seed=seed, n_jobs=1, progress=False
        )
        table = index_effects(fit.effects(design.at)).loc[truth.index]
        low, high = table["conf_low"], table["conf_high"]
        covered = (low - 1e-9 <= truth) & (truth <= high + 1e-9)
        rows.append(
            pd.DataFrame(
                {
                    "truth": truth,
                    "coverage": (100.0 * covered).mask(low.isna()),
                    "width": high - low,
                }
            )
        )
    return pd.concat(rows)


def evaluate_design(
    name: str, debias: str, datasets: int, first_seed: int, jobs: int
) -> pd.DataFrame:
    """Return the coverage and mean width of each effect in one design."""
    seeds = range(first_seed, first_seed + datasets)
    truth = index_effects(DESIGNS[name].truth())["estimate"]
    parts = joblib.Parallel(jobs)(
        joblib.delayed(run_replications)(name, debias, truth, seeds[k::4]) for k in range(4)
    )
    table = pd.concat(parts).groupby(KEYS, sort=False).mean().reset_index()
    effect_type = np.where(table["effect"].isin(["HTM", "HIM"]), "HTM, HIM", "order-invariant")
    effect_type = (
        np.where(table["truth"].abs() < 1e-9, "zero", effect_type)
        if name in LINEAR_DESIGNS
        else "all"
    )
    if name in FAMILY_DESIGNS:
        effect_type = np.where(table["truth"] == 0, "zero", "family")
    return table.assign(design=name, debias=debias, datasets=datasets, effect_type=effect_type)


def summarize_coverage(table: pd.DataFrame) -> pd.DataFrame:
    """Return the range of coverage and the count of missed targets, by design and effect type."""
    low, high = (
        table["effect_type"].map(lambda effect_type, k=k: TARGETS[effect_type][k]) for k in (0, 1)
    )
    table = table.assign(missed=~table["coverage"].round(6).between(low, high))
    return table.groupby(["debias", "design", "datasets", "effect_type"], sort=False).agg(
        effects=("coverage", "size"),
        lowest=("coverage", "min"),
        highest=("coverage", "max"),
        width=("width", "mean"),
        missed=("missed", "sum"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=1000)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--debias", nargs="+", default=["full", "refit", "lasso"])
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=RESULTS_DIRECTORY, help="the output directory")
    args = parser.parse_args()
    for debias, name in product(args.debias, args.designs):
        if debias == "full" or name in LINEAR_DESIGNS:
            table = evaluate_design(name, debias, args.datasets, args.first_seed, args.jobs)
            print(summarize_coverage(table).round(3).to_string(), flush=True)
            rows = table[COLUMNS].mask(table[COLUMNS] == "")
            write_results(rows, args.out / "coverage.csv", ["debias", "design", *KEYS])


if __name__ == "__main__":
    main()
