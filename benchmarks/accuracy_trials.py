"""Seeds, timed fits and summary statistics that the parts of the accuracy benchmark share."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from coverage_study import FIRST_SEED
from threadpoolctl import threadpool_limits

import hcgpy

ROW_COUNT = 1000


@dataclass(frozen=True)
class Trial:
    """A true graph, the graph learned from its data, and the CPU time of learning it."""

    truth: hcgpy.Graph
    learned: hcgpy.Graph
    seconds: float


def get_seeds(dataset_count: int) -> range:
    """Return the first `dataset_count` evaluation seeds, so that all methods share data sets."""
    return range(FIRST_SEED, FIRST_SEED + dataset_count)


def time_call(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Return a call's result and CPU seconds. One thread is used, as idle threads add CPU time."""
    with threadpool_limits(1):
        start = time.process_time()
        return function(*arguments), time.process_time() - start


def fit_point_estimate(truth: hcgpy.Graph, data: pd.DataFrame, **options: Any) -> hcgpy.Fit:
    """Fit without resamples or centering: the true graphs are defined at X = 0."""
    return hcgpy.fit(data, **truth.roles, **options, center=False, n_boot=0, seed=1, n_jobs=1)


def run_hcgpy_trial(truth: hcgpy.Graph, data: pd.DataFrame, **options: Any) -> Trial:
    """Learn one graph with hcgpy, timed from the data frame to the `Graph`."""
    return Trial(truth, *time_call(lambda: fit_point_estimate(truth, data, **options).graph()))


def summarize_trials(trials: Iterable[Trial]) -> dict[str, float]:
    """Return the mean scores and the median time, which is robust to first-call overhead."""
    scores = pd.DataFrame(
        {**hcgpy.compare_graphs(trial.truth, trial.learned), "seconds": trial.seconds}
        for trial in trials
    )
    return {
        "datasets": len(scores),
        **scores[["fdr", "tpr", "shd"]].mean(),
        "shd_se": scores["shd"].sem(),
        "cpu_seconds": scores["seconds"].median(),
    }
