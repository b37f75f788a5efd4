"""Structure learners of peer packages, each given the constraint h2 if it supports one.

A learner takes the centered matrix D (n, d), the edges that h2 allows (d, d) and an l1 penalty. It
returns B (d, d) before any threshold, so that one fit serves the whole grid of thresholds.
"""

import contextlib
import io
import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

import hcgpy
from hcgpy.graph.constraints import build_h2_mask

INSTALL_COMMAND = (
    'python -m venv .peers && .peers/bin/pip install ".[peers]"'
    " && .peers/bin/pip install --no-deps lingam==1.13.0"
)
PENALTIES = (0.001, 0.005, 0.02, 0.1)
TIMED_PENALTY = 0.02  # DAGMA's penalty in timing runs: the value of its own example.
DAG_GNN_EPOCHS = 100  # In each outer step. gCastle's 300 take minutes for one graph of 12 nodes.


def run_notears(matrix: np.ndarray, allowed_edges: np.ndarray, penalty: float) -> np.ndarray:
    """gCastle's NOTEARS, which takes no prior knowledge."""
    from castle.algorithms import Notears

    model = Notears(lambda1=penalty)
    model.learn(matrix)
    return np.asarray(model.weight_causal_matrix)


def run_dag_gnn(matrix: np.ndarray, allowed_edges: np.ndarray, penalty: float) -> np.ndarray:
    """gCastle's DAG-GNN, which takes no prior knowledge."""
    from castle.algorithms import DAG_GNN

    class WeightedDagGnn(DAG_GNN):
        """Keeps the weights, which gCastle overwrites with zeros and ones."""

        def _train(self, **arguments: Any) -> tuple[float, Any]:
            loss, weights = super()._train(**arguments)
            self.weights = weights.detach().numpy().copy()
            return loss, weights

    model = WeightedDagGnn(tau_a=penalty, epochs=DAG_GNN_EPOCHS)
    model.learn(matrix)
    return model.weights


def run_dagma(matrix: np.ndarray, allowed_edges: np.ndarray, penalty: float) -> np.ndarray:
    """DAGMA, with h2 as excluded edges."""
    from dagma.linear import DagmaLinear

    # DAGMA ignores edges that are not a tuple of tuples, and alters its default `s` for later fits.
    excluded, s = tuple(map(tuple, np.argwhere(~allowed_edges))), [1.0, 0.9, 0.8, 0.7, 0.6]
    return DagmaLinear("l2").fit(matrix, penalty, w_threshold=0, s=s, exclude_edges=excluded)


def run_direct_lingam(matrix: np.ndarray, allowed_edges: np.ndarray, penalty: float) -> np.ndarray:
    """DirectLiNGAM, with h2 as prior knowledge. It chooses its own penalty, by BIC."""
    from lingam import DirectLiNGAM

    return (
        DirectLiNGAM(prior_knowledge=np.where(allowed_edges.T, -1, 0))
        .fit(matrix)
        .adjacency_matrix_.T
    )


@dataclass(frozen=True)
class Peer:
    """A learner, its required modules and its grid of penalties."""

    learner: Callable[[np.ndarray, np.ndarray, float], np.ndarray]
    modules: tuple[str, ...]
    penalties: tuple[float, ...]

    @property
    def installed(self) -> bool:
        """Whether all required modules can be imported."""
        return all(find_spec(module) for module in self.modules)

    def learn_weights(self, graph: hcgpy.Graph, matrix: np.ndarray, penalty: float) -> np.ndarray:
        """Return B over the nodes of `graph`, masked by h2. Only the roles of `graph` are read."""
        roles = [node.role for node in graph.nodes]
        allowed_edges = build_h2_mask(roles, roles)
        logging.disable(logging.INFO)
        with contextlib.redirect_stderr(io.StringIO()):  # DAGMA's progress bar cannot be disabled.
            return allowed_edges * self.learner(matrix.copy(), allowed_edges, penalty)


PEERS = {
    "DAGMA": Peer(run_dagma, ("dagma",), PENALTIES),
    "DirectLiNGAM": Peer(run_direct_lingam, ("lingam",), (np.nan,)),
    "NOTEARS": Peer(run_notears, ("castle", "torch"), PENALTIES),
    "DAG-GNN": Peer(run_dag_gnn, ("castle", "torch"), (0.0, 0.01)),
}


def build_node_matrix(graph: hcgpy.Graph, data: pd.DataFrame) -> np.ndarray:
    """Return D: a centered column for each node of `graph`, including the interactions."""
    columns = [data[list(node.factors or [node.name])].prod(axis=1) for node in graph.nodes]
    matrix = np.column_stack(columns)
    return matrix - matrix.mean(axis=0)
