"""The stability of the learned graph: each edge's bootstrap selection frequency and orientation."""

import numpy as np
import pandas as pd

from hcgpy.fitting.replicates import Replicates
from hcgpy.inference.study import Study
from hcgpy.model.spec import ModelSpec
from hcgpy.numerics.arrays import Array


def map_terms_to_edges(spec: ModelSpec, selected: Array) -> Array:
    """Map the `selected` terms (..., nodes, terms) to edges: an added term selects its base term."""
    if not spec.is_added.any():
        return selected
    return selected.astype(np.float32) @ spec.term_edges.astype(np.float32) > 0


def list_admissible_edges(study: Study) -> tuple[Array, Array]:
    """Return the linear predictor and the source column of each edge, by target in causal order.

    A pair of mediators is listed once: in the learned order, unless that direction is forbidden.
    """
    spec, width, order = study.design.spec, study.design.constraints.width.copy(), study.orders.best
    s, first, position = len(order), spec.first_mediator_term, np.argsort(order)
    pairs = width[:s, first : first + s]
    pairs[(position[:, None] < position) & (pairs.T > 0)] = 0
    nodes = np.concatenate([np.arange(s + 1, len(width)), order, [s]])
    predictors = np.argsort(np.argsort(nodes)[spec.predictor_nodes], kind="stable")
    rank, column = np.nonzero(
        spec.expand_term_widths(width[spec.predictor_nodes[predictors]]) & ~spec.is_added
    )
    return predictors[rank], column


def compute_edge_stability(study: Study) -> pd.DataFrame:
    """Return the endpoints, selection, orientation and frequencies of `list_admissible_edges`."""
    spec = study.design.spec
    s, first = len(spec.mediators), spec.first_mediator_term
    predictor, column = list_admissible_edges(study)
    node, term = spec.predictor_nodes[predictor], spec.column_terms[column]
    is_pair = (node < s) & (term >= first)  # of mediators
    oriented = ~is_pair
    oriented[is_pair] = ~study.orders.may_precede[node[is_pair], term[is_pair] - first]

    def get_directions(replicates: Replicates) -> tuple[Array, Array]:
        """(replicates, edges) bool: whether each edge is selected as listed, and reversed."""
        selected = map_terms_to_edges(spec, replicates.fits.selected)
        reverse = np.zeros((len(selected), len(node)), bool)
        reverse[:, is_pair] = selected[:, term[is_pair] - first, first + node[is_pair]]
        return selected[:, node, term], reverse

    forward, reverse = np.full((2, len(node)), np.nan)
    if len(study.bootstrap):
        forward, reverse = (each.mean(axis=0) for each in get_directions(study.bootstrap))
    return pd.DataFrame(
        {
            "source": np.array(spec.labels, object)[column],
            "target": np.array(spec.predictor_labels, object)[predictor],
            "selected": np.logical_or(*get_directions(study.point))[0],
            "oriented": oriented,
            "frequency": forward + reverse,
            "frequency_forward": forward,
            "frequency_reverse": reverse,
        }
    )
