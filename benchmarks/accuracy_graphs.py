"""Structure learning accuracy of hcgpy and of tuned peer packages, on the same data sets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from accuracy_trials import (
    ROW_COUNT,
    Trial,
    get_seeds,
    run_hcgpy_trial,
    summarize_trials,
    time_call,
)
from peers import PEERS, build_node_matrix

import hcgpy

UNITS = ("paper", "standardized")
VARIANTS: dict[str, dict[str, str]] = {
    "hcgpy": {},
    "hcgpy, noise=equal": {"noise": "equal"},
    "hcgpy, solver=continuous": {"solver": "continuous"},
}
THRESHOLDS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)

# The numbers of data sets for tuning (seeds from 0) and for evaluation, by peer.
# Slow peers get fewer, or none. hcgpy is evaluated on as many as any peer.
SMALL_GRAPH_COUNTS = {"DAGMA": (2, 10), "DirectLiNGAM": (10, 10)}
LARGE_GRAPH_COUNTS = {"DAGMA": (1, 3), "DirectLiNGAM": (2, 3)}
DATASET_COUNTS = {
    "S3": {"DAGMA": (5, 20), "DirectLiNGAM": (10, 20), "NOTEARS": (3, 20), "DAG-GNN": (1, 3)},
    **dict.fromkeys(("S1", "S2", "S3nx", "S3mod"), SMALL_GRAPH_COUNTS),
    **dict.fromkeys(("S4", "S5", "S6"), LARGE_GRAPH_COUNTS),
}


def run_peer_trial(peer: str, scenario: str, units: str, penalty: float, seed: int) -> Trial:
    """Learn one graph with a peer, without thresholding."""
    truth = hcgpy.scenario(scenario)
    matrix = build_node_matrix(truth, truth.simulate(ROW_COUNT, seed))
    if units == "standardized":
        matrix /= matrix.std(axis=0)
    weights, seconds = time_call(PEERS[peer].learn_weights, truth, matrix, penalty)
    return Trial(truth, replace(truth, weights=weights), seconds)


def apply_threshold(trial: Trial, threshold: float) -> Trial:
    """Return `trial` with weights of absolute value at most `threshold` set to zero."""
    weights = trial.learned.weights
    thresholded = np.where(np.abs(weights) > threshold, weights, 0.0)
    return replace(trial, learned=replace(trial.learned, weights=thresholded))


@cache
def tune_peer(peer: str, scenario: str, units: str) -> tuple[float, float]:
    """Return the penalty and threshold with the lowest mean SHD on the tuning seeds."""
    tuning_seeds, candidates = range(DATASET_COUNTS[scenario][peer][0]), []
    for penalty in PEERS[peer].penalties:
        trials = [run_peer_trial(peer, scenario, units, penalty, seed) for seed in tuning_seeds]
        shd = np.array(
            [
                summarize_trials(apply_threshold(trial, threshold) for trial in trials)["shd"]
                for threshold in THRESHOLDS
            ]
        )
        # Ties are common with few seeds. The median of the most tied thresholds generalizes best.
        best = np.flatnonzero(shd == shd.min())
        candidates.append(((shd.min(), -len(best)), penalty, THRESHOLDS[best[len(best) // 2]]))
    return min(candidates)[1:]


@cache
def run_peer_trials(peer: str, scenario: str, units: str) -> list[Trial]:
    """Run a tuned peer on the evaluation data sets."""
    penalty, threshold = tune_peer(peer, scenario, units)
    return [
        apply_threshold(run_peer_trial(peer, scenario, units, penalty, seed), threshold)
        for seed in get_seeds(DATASET_COUNTS[scenario][peer][1])
    ]


def get_evaluation_seeds(scenario: str) -> range:
    """Return the seeds of all data sets on which any peer is evaluated."""
    return get_seeds(
        max(evaluation_count for _, evaluation_count in DATASET_COUNTS[scenario].values())
    )


def run_hcgpy_trials(variant: str, scenario: str, units: str) -> Iterator[Trial]:
    """Run one of the `VARIANTS` on the evaluation data sets."""
    truth = hcgpy.scenario(scenario)
    for seed in get_evaluation_seeds(scenario):
        data = truth.simulate(ROW_COUNT, seed)
        # Centering would change the true graph, whose edges are defined at X = A = 0.
        scale = data.std() if units == "standardized" else 1.0
        yield run_hcgpy_trial(truth, data / scale, **VARIANTS[variant])


def evaluate_graphs(scenarios: Sequence[str], methods: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield a result row for each scenario, choice of units and method."""
    for scenario in scenarios:
        for units in UNITS:
            cell = {"scenario": scenario, "units": units}
            for variant in VARIANTS if "hcgpy" in methods else ():
                scores = summarize_trials(run_hcgpy_trials(variant, scenario, units))
                yield {**cell, "method": variant, **scores}
            for peer in filter(methods.__contains__, DATASET_COUNTS[scenario]):
                penalty, threshold = tune_peer(peer, scenario, units)
                yield {
                    **cell,
                    "method": peer,
                    **summarize_trials(run_peer_trials(peer, scenario, units)),
                    "tuning_datasets": DATASET_COUNTS[scenario][peer][0],
                    "penalty": penalty,
                    "threshold": threshold,
                }
