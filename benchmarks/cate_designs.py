"""Simulation designs with 20 moderators and known conditional average treatment effects (CATE)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

MODERATORS = [f"x{k}" for k in range(20)]
ROLES = {"treatment": "A", "outcome": "Y", "mediators": "M", "moderators": MODERATORS}
type Function = Callable[[np.ndarray], np.ndarray | float]


@dataclass(frozen=True)
class Design:
    """M = b A + 0.4 x2 + e, and Y = c A + 0.7 M + 0.5 x3 + f. Each function takes the columns x."""

    b: Function = lambda x: 0.6
    c: Function = lambda x: 0.2
    log_odds: Function = lambda x: 0.0  # of the treatment
    binary: bool = False  # whether f is logistic, and only Y > 0.5 is observed
    skewed: bool = False  # whether e and f are log-normal
    cluster_size: int = 1  # treatment is by cluster, and each error's intraclass correlation is 0.2


DESIGNS = {
    "constant": Design(),
    "sparse linear": Design(b=lambda x: 0.6 + 0.4 * x[0] - 0.3 * x[1]),
    "dense linear": Design(b=lambda x: 0.6 + 0.11 * x.sum(axis=0)),
    "step": Design(b=lambda x: 0.2 + (x[0] > 0.5)),
    "step interaction": Design(b=lambda x: 0.3 + 1.2 * ((x[0] > 0) & (x[1] > 0))),
    "Gaussian kernel": Design(b=lambda x: 1.6 * np.exp(-(x[0] ** 2 + (x[1] - 0.5) ** 2) / 2)),
    "confounded": Design(
        b=lambda x: 0.6 + 0.4 * x[0] + 0.6 * (x[2] > 0), log_odds=lambda x: 0.6 * x[2] + 0.5 * x[3]
    ),
    "direct path": Design(c=lambda x: 0.2 + 0.3 * x[4] + 0.6 * (x[5] > 0)),
    "binary outcome": Design(b=lambda x: 0.6 + 0.6 * x[0] - 0.5 * x[1], binary=True),
}
CONSTANT_EFFECT_DESIGNS = {
    "trial": Design(),
    "confounded": Design(log_odds=lambda x: 0.6 * x[2] + 0.5 * x[3]),
    "skewed, one in four treated": Design(log_odds=lambda x: -1.1, skewed=True),
    "clusters of 20": Design(cluster_size=20),
}
SUBGROUP_DESIGNS = {
    "step": DESIGNS["step"],
    "confounded": DESIGNS["confounded"],
    "weak step": Design(b=lambda x: 0.3 + 0.55 * (x[0] > 0.5)),
    "equal totals": Design(b=lambda x: 1.0 * (x[0] > 0), c=lambda x: 0.7 * (x[0] <= 0)),
}


def simulate(design: Design, n: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a data set, and each row's true HTE, HDE and HIE."""
    rng = np.random.default_rng(seed)
    x, cluster = rng.normal(size=(len(MODERATORS), n)), np.arange(n) // design.cluster_size
    treated = rng.random(n)[cluster] < expit(design.log_odds(x))

    def sample_error() -> np.ndarray:
        normal = np.sqrt(0.8) * rng.normal(size=n) + np.sqrt(0.2) * rng.normal(size=n)[cluster]
        return np.exp(normal) / 2.16 if design.skewed else normal

    b, c = design.b(x) + np.zeros(n), design.c(x) + np.zeros(n)
    mediator = b * treated + 0.4 * x[2] + sample_error()
    predictor = c * treated + 0.7 * mediator + 0.5 * x[3]
    outcome = (
        1.0 * (predictor + rng.logistic(size=n) > 0.5)
        if design.binary
        else predictor + sample_error()
    )
    data = pd.DataFrame(x.T, columns=MODERATORS)
    data = data.assign(A=1 * treated, M=mediator, Y=outcome, cluster=cluster)

    def compute_mean_outcome(a: int, a_for_mediator: int) -> np.ndarray:
        mean = c * a + 0.7 * (b * a_for_mediator + 0.4 * x[2]) + 0.5 * x[3]
        if not design.binary:
            return mean
        points, weights = np.polynomial.hermite_e.hermegauss(20)
        return expit(mean[:, None] + 0.7 * points - 0.5) @ weights / weights.sum()

    interventions = {"HTE": (1, 1), "HDE": (1, 0), "HIE": (0, 1)}
    truth = {
        name: compute_mean_outcome(*intervention) - compute_mean_outcome(0, 0)
        for name, intervention in interventions.items()
    }
    return data, pd.DataFrame(truth)
