"""Structure recovery metrics: false discovery rate, true positive rate, structural Hamming distance."""

import numpy as np
import pandas as pd

from hcgpy.errors import InputError, format_values
from hcgpy.graph.graph import Graph
from hcgpy.messages import format_arg, format_method


def compare_graphs(true: Graph, learned: Graph) -> pd.Series:
    """Score a learned graph against the true one, counting edges of both signs.

    Returns
    -------
    pandas.Series
        ``fdr``, the false discovery rate: the proportion of learned edges that are extra or
        reversed. ``tpr``, the true positive rate: the proportion of true edges that were learned in
        the right direction. ``shd``, the structural Hamming distance: the number of missing, extra
        and reversed edges.
    """
    if not (isinstance(true, Graph) and isinstance(learned, Graph)):
        raise InputError(
            f"{format_arg('true')} and {format_arg('learned')} must be graphs.",
            f"Use {format_method('graph')} to get the graph of a fit.",
        )
    names = true.names()
    if differing := set(names) ^ set(learned.names()):
        raise InputError(
            f"Only one of the graphs has the nodes {format_values(sorted(differing))}."
        )
    true_edges = true.weights != 0
    learned_edges = learned.adjacency().loc[names, names].to_numpy() != 0
    mismatched = true_edges != learned_edges
    return pd.Series(
        {
            "fdr": (learned_edges & ~true_edges).sum() / max(learned_edges.sum(), 1),
            "tpr": 1 - (true_edges & ~learned_edges).sum() / max(true_edges.sum(), 1),
            "shd": np.triu(mismatched | mismatched.T).sum(),
        }
    )
