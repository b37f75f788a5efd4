"""False positive rates on sparse data, the power to detect HIM, and the error rate of oriented edges.

    python benchmarks/hard_cases.py [sparse] [chain] [dense] [--datasets 1000]

The cases run replace their rows in results/hard_cases.csv.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from coverage_study import FIRST_SEED
from records import RESULTS_DIRECTORY, write_results

import hcgpy

CHAIN = hcgpy.Graph.from_edges(
    [
        *(
            ("X", "M1", 0.3),
            ("A", "M1", 1.0),
            ("X:A", "M1", 0.5),
            ("A", "M2", 0.5),
            ("M1", "M2", 0.8),
        ),
        *(("X", "Y", 0.2), ("A", "Y", 0.6), ("X:A", "Y", -0.4), ("M1", "Y", 0.6), ("M2", "Y", 1.0)),
    ],
    treatment="A",
    outcome="Y",
    mediators=["M1", "M2", "M3"],
    moderators="X",
)
# The numerator and denominator of each metric in one trial. Both are summed over the trials.
type Counts = dict[str, tuple[float, float]]


def fit_quietly(data: pd.DataFrame, seed: int, n_boot: int = 199, **options: Any) -> hcgpy.Fit:
    warnings.simplefilter("ignore", hcgpy.HcgWarning)
    return hcgpy.fit(data, **options, n_boot=n_boot, seed=seed, n_jobs=1, progress=False)


def run_sparse_trial(sparse_unit: str, count: int, seed: int) -> Counts:
    """Fit 200 rows with no effect, and only `count` treated rows, treated clusters of 40, or events."""
    rng, rows = np.random.default_rng(seed), np.arange(200)
    m, y = rng.standard_normal((2, 200))
    if sparse_unit == "treated clusters":
        m, y = np.array([m, y]) + rng.standard_normal((2, 40))[:, rows // 5]
    a = {"treated rows": rows < count, "treated clusters": rows // 5 < count, "events": rows % 2}[
        sparse_unit
    ]
    y = rng.permutation(200) < count if sparse_unit == "events" else y + m / 2
    data = pd.DataFrame({"A": a, "M": m, "Y": y, "id": rows // 5})
    cluster = "id" if sparse_unit == "treated clusters" else None
    table = fit_quietly(
        data, seed, treatment="A", outcome="Y", mediators="M", cluster=cluster
    ).effects(effect=["HTE", "HDE", "HIE"])
    excludes_zero = (table["conf_low"] > 0) | (table["conf_high"] < 0)
    counts = {
        f"false {name}": (is_significant, 1)
        for name, is_significant in zip(table["effect"], excludes_zero, strict=True)
    }
    return counts | {"withheld": (table["conf_low"].isna()[0], 1)}


def run_chain_trial(seed: int) -> Counts:
    """Fit 2,000 rows in which M1 acts through M2, and only the moderator orients that edge."""
    table = fit_quietly(
        CHAIN.simulate(2000, seed, treatment="binary"), seed, **CHAIN.roles
    ).effects({"X": 0}, effect=["HTM", "HIM"])
    covered = check_coverage(table, CHAIN.effects({"X": 0}))
    counts = {
        f"{e} of {m} covered": (c, 1)
        for e, m, c in zip(table["effect"], table["mediator"], covered, strict=True)
    }
    return {
        "HIM of M1 detected": (table.query("effect == 'HIM'")["conf_low"].iloc[0] > 0, 1)
    } | counts


def check_coverage(table: pd.DataFrame, truth: pd.DataFrame) -> pd.Series:
    values = table[["effect", "mediator"]].merge(truth)["estimate"]
    return values.between(table["conf_low"] - 1e-9, table["conf_high"] + 1e-9)


def run_random_graph_trial(
    mediator_count: int, mean_degree: float, with_intervals: bool, seed: int
) -> Counts:
    """Fit 500 rows from a new random graph."""
    graph = hcgpy.random_graph(
        mediator_count, mediator_density=mean_degree / (mediator_count - 1), seed=seed
    )
    result = fit_quietly(
        graph.simulate(500, seed), seed, 199 if with_intervals else 0, **graph.roles
    )
    names, weights = graph.names("mediator"), graph.adjacency()
    edges = result.edges().query("selected and source in @names and target in @names")
    oriented = edges[edges["oriented"]]
    false_edge_count = sum(
        weights.loc[pair] == 0 for pair in zip(oriented["source"], oriented["target"], strict=True)
    )
    counts: Counts = {
        "edges oriented": (len(oriented), len(edges)),
        "oriented edges false": (false_edge_count, len(oriented)),
    }
    if with_intervals:
        at = dict.fromkeys(graph.names("moderator"), 0.5)
        counts["HTM covered"] = (
            check_coverage(result.effects(at, effect="HTM"), graph.effects(at)).sum(),
            len(names),
        )
    return counts


SPARSE_COUNTS = {
    "treated rows": (1, 2, 4, 6, 10, 20),
    "treated clusters": (1, 3, 4, 6, 10),
    "events": (1, 3, 8, 12, 20),
}
STUDIES: dict[str, dict[str, Callable[[int], Counts]]] = {
    "sparse": {
        f"{count} {sparse_unit}": partial(run_sparse_trial, sparse_unit, count)
        for sparse_unit, counts in SPARSE_COUNTS.items()
        for count in counts
    },
    "chain": {
        "chain": run_chain_trial,
        "random graphs, 6 mediators": partial(run_random_graph_trial, 6, 2, True),
    },
    "dense": {"14 mediators, mean degree 5": partial(run_random_graph_trial, 14, 5, False)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--datasets", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=RESULTS_DIRECTORY, help="the output directory")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.datasets)
    for study in args.studies:
        for case, run_trial in STUDIES[study].items():
            trial_counts = joblib.Parallel(args.jobs)(
                joblib.delayed(run_trial)(seed) for seed in seeds
            )
            sums = {
                name: np.sum([counts[name] for counts in trial_counts], axis=0)
                for name in trial_counts[0]
            }
            percentages = {
                name: 100 * numerator / denominator
                for name, (numerator, denominator) in sums.items()
            }
            print(
                case,
                {name: round(float(percentage), 1) for name, percentage in percentages.items()},
                flush=True,
            )
            table = pd.DataFrame(
                {
                    "study": study,
                    "case": case,
                    "datasets": len(seeds),
                    "metric": list(percentages),
                    "percent": list(percentages.values()),
                }
            )
            write_results(table, args.out / "hard_cases.csv", ["study", "case", "metric"])


if __name__ == "__main__":
    main()
