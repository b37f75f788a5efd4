"""Bias and RMSE of each effect on S3, in the paper's units, at x = (0.5, 0.5)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from accuracy_graphs import DATASET_COUNTS, get_evaluation_seeds, run_peer_trials
from accuracy_trials import ROW_COUNT, fit_point_estimate
from peers import build_node_matrix

import hcgpy

SCENARIO, PROFILE = "S3", {"X1": 0.5, "X2": 0.5}


def refit_weights(graph: hcgpy.Graph, data: pd.DataFrame) -> hcgpy.Graph:
    """Refit the edge weights by least squares, which removes a peer's shrinkage bias."""
    matrix, weights = build_node_matrix(graph, data), np.zeros_like(graph.weights)
    for j, parents in enumerate(graph.weights.T != 0):
        weights[parents, j] = np.linalg.lstsq(matrix[:, parents], matrix[:, j])[0]
    return replace(graph, weights=weights)


def summarize_errors(
    method: str, debias: str, models: Sequence[hcgpy.Fit | hcgpy.Graph]
) -> list[dict[str, Any]]:
    """Return the bias and RMSE of each effect, given one fit or graph per data set."""
    truth = hcgpy.scenario(SCENARIO).effects(PROFILE)
    errors = pd.DataFrame(
        [model.effects(PROFILE)["estimate"] - truth["estimate"] for model in models]
    )
    table = {
        "method": method,
        "debias": debias,
        "datasets": len(models),
        "effect": truth["effect"],
        "mediator": truth["mediator"],
        "truth": truth["estimate"],
        "bias": errors.mean(),
        "bias_se": errors.sem(),
        "rmse": np.sqrt((errors**2).mean()),
    }
    # Adding zero turns −0 into 0.
    numbers = {name: table[name].round(5) + 0.0 for name in ("truth", "bias", "bias_se", "rmse")}
    return pd.DataFrame(table | numbers).to_dict("records")


def evaluate_effects(methods: Sequence[str]) -> Iterator[list[dict[str, Any]]]:
    """Yield the rows of each method and `debias` value. ``none`` keeps a peer's own weights."""
    truth = hcgpy.scenario(SCENARIO)
    datasets = [truth.simulate(ROW_COUNT, seed) for seed in get_evaluation_seeds(SCENARIO)]
    for debias in ("full", "refit", "lasso") if "hcgpy" in methods else ():
        yield summarize_errors(
            "hcgpy", debias, [fit_point_estimate(truth, d, debias=debias) for d in datasets]
        )
    for peer in filter(methods.__contains__, DATASET_COUNTS[SCENARIO]):
        graphs = [trial.learned for trial in run_peer_trials(peer, SCENARIO, "paper")]
        yield summarize_errors(peer, "none", graphs)
        yield summarize_errors(
            peer, "refit", list(map(refit_weights, graphs, datasets, strict=False))
        )
