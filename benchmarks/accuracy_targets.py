"""The targets for hcgpy's mean SHD."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from accuracy_trials import ROW_COUNT, get_seeds, run_hcgpy_trial, summarize_trials, time_call
from coverage_designs import make_weak_s3
from peers import PEERS, TIMED_PENALTY, build_node_matrix
from records import check_target

import hcgpy

DAGMA_DATASETS = 10


@dataclass(frozen=True)
class Target:
    """A data-generating process, the options of `fit`, and the maximum mean SHD."""

    scenario: str
    shd: float
    options: dict[str, str] = field(default_factory=dict)
    datasets: int = 500
    n: int = ROW_COUNT
    errors: str = "normal"
    random_units: bool = False
    time_ratio: float = np.nan  # maximum CPU time, as a fraction of DAGMA's

    @property
    def setting(self) -> str:
        """The label in the result table."""
        parts = [self.scenario]
        parts += [f"{self.errors} errors"] if self.errors != "normal" else []
        parts += ["random units"] if self.random_units else []
        options = [f"{name}={value}" for name, value in self.options.items()]
        return ", ".join(parts + (options or ["default"]))

    def simulate_dataset(self, seed: int) -> tuple[hcgpy.Graph, pd.DataFrame]:
        """Return the true graph and a data set simulated from it."""
        truth = make_weak_s3(seed) if self.scenario == "weak S3" else hcgpy.scenario(self.scenario)
        data = truth.simulate(self.n, seed, self.errors)
        if self.random_units:
            data *= 10 ** np.random.default_rng([seed, 1]).uniform(-2, 2, data.shape[1])
        return truth, data


EQUAL_NOISE = {"noise": "equal"}
TARGETS = [
    Target("S3", 0.02, random_units=True),
    *(Target(name, 0.02, EQUAL_NOISE) for name in ("S1", "S2", "S3", "S3nx", "S3mod")),
    Target("S4", 0.5, EQUAL_NOISE, datasets=50),
    *(Target(name, 0.1, EQUAL_NOISE, datasets=50) for name in ("S5", "S6")),
    Target("S3", 0.4, EQUAL_NOISE, n=100),
    Target("S3", 0.1, {"solver": "continuous"}, time_ratio=0.1),
    Target("S3nx", 0.1, {"noise": "nongaussian"}, errors="skewed", random_units=True),
    Target("weak S3", 5),
]


def time_dagma(target: Target) -> float:
    """Return DAGMA's median CPU time on the first data sets, or NaN if it is not installed."""
    peer = PEERS["DAGMA"]
    if not peer.installed:
        return np.nan
    datasets = map(target.simulate_dataset, get_seeds(DAGMA_DATASETS))
    runs = [
        time_call(peer.learn_weights, g, build_node_matrix(g, data), TIMED_PENALTY)
        for g, data in datasets
    ]
    return float(np.median([seconds for _, seconds in runs]))


def evaluate_targets() -> Iterator[dict[str, Any]]:
    """Yield a result row for each target."""
    for target in TARGETS:
        datasets = map(target.simulate_dataset, get_seeds(target.datasets))
        scores = summarize_trials(
            run_hcgpy_trial(truth, data, **target.options) for truth, data in datasets
        )
        result, ratio = check_target(scores["shd"], target.shd), np.nan
        if np.isfinite(target.time_ratio):
            ratio = scores["cpu_seconds"] / time_dagma(target)
            result = check_target(ratio, target.time_ratio) if result == "met" else result
        yield {
            "setting": target.setting,
            "n": target.n,
            "datasets": target.datasets,
            "target": target.shd,
            "shd": scores["shd"],
            "shd_se": scores["shd_se"],
            "time_target": target.time_ratio,
            "time_ratio": ratio,
            "result": result,
        }
