"""The nodes and edges of the graph figure: one node for each variable or interaction."""

import numpy as np
import pandas as pd

from hcgpy.design.design import Design
from hcgpy.inference.intervals import Interval
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array
from hcgpy.presentation.labels import Labels
from hcgpy.presentation.plots.weights import Subgraph
from hcgpy.results.edges import tabulate_edges

ENDPOINTS = ["source", "target"]
_ALWAYS_DRAWN = ("treatment", "mediator", "outcome")


def build_network(
    design: Design, subgraph: Subgraph, stability: pd.DataFrame, tags: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Nodes (name, role) in causal order, and edges whose `source` and `target` index the nodes.

    An edge from a factor or spline has several weights. Its `weight` is then missing, and its
    `size` is that of the largest. An edge with a `tag` is drawn even if its weight is zero.
    """
    spec, labels, edges = design.spec, Labels(design), subgraph.edges
    node_column = map_columns_to_nodes(design)
    edges = edges.assign(
        **{end: node_column[edges[end]] for end in ENDPOINTS}, size=edges["standardized"].abs()
    )
    edges = edges.groupby(["panel", *ENDPOINTS], as_index=False).agg(
        weight=("weight", "first"),
        size=("size", "max"),
        weight_count=("size", "size"),
        is_withheld=("is_withheld", "any"),
    )
    tagged = tags.rename("tag").reset_index().assign(panel=0)
    tagged = tagged[tagged[ENDPOINTS].isin(subgraph.columns).all(axis=1)]
    edges = edges.merge(tagged, how="outer", on=["panel", *ENDPOINTS]).join(stability, on=ENDPOINTS)
    edges = edges.fillna({"weight": 0.0, "size": 0.0, "weight_count": 1, "tag": ""})
    edges["is_withheld"] = edges["is_withheld"].eq(True)
    edges["weight"] = edges["weight"].where(
        (edges.pop("weight_count") == 1) & ~edges["is_withheld"]
    )
    edges["oriented"] = edges["oriented"].ne(False)

    connected = set(edges[ENDPOINTS].to_numpy().ravel())
    columns = [
        k
        for k in subgraph.columns
        if k == node_column[k] and (k in connected or spec.roles[k] in _ALWAYS_DRAWN)
    ]
    names = [
        labels.format_term_column(k)
        if spec.roles[k] in ("treatment", "outcome")
        else labels.format_term(spec.terms[spec.column_terms[k]])
        for k in columns
    ]
    edges = edges.assign(**{end: pd.Index(columns).get_indexer(edges[end]) for end in ENDPOINTS})
    return pd.DataFrame({"name": names, "role": spec.roles[columns]}), edges


def map_columns_to_nodes(design: Design) -> Array:
    """(d,): the column that represents each column's node. Each arm is a separate node."""
    spec = design.spec
    first_columns = np.append(spec.term_starts, spec.n_columns - 1)[spec.column_terms]
    is_arm = (spec.roles == "treatment") & bool(spec.treatment.levels)
    return np.where(is_arm, np.arange(spec.n_columns), first_columns)


def compute_edge_stability(study: Study, whole: bool) -> pd.DataFrame:
    """`oriented` and the selection `frequency`, by source and target.

    Unless the graph is `whole`, an edge includes the moderators' interactions with its source, and
    has the maximum of their frequencies.
    """
    spec, node_column = study.design.spec, map_columns_to_nodes(study.design)
    table = tabulate_edges(study, Interval("normal", 0.95, study.design.options.n_boot))
    source = pd.Index(spec.labels).get_indexer(table["source"])
    target = spec.node_columns[
        spec.predictor_nodes[pd.Index(spec.predictor_labels).get_indexer(table["target"])]
    ]
    merged_into = np.arange(spec.n_columns)
    if not whole:
        interaction, left, right = spec.interaction_columns.T
        is_moderated = spec.roles[left] == "moderator"
        merged_into[interaction[is_moderated]] = right[is_moderated]
    table = table.assign(source=node_column[merged_into[source]], target=node_column[target])
    return table.groupby(ENDPOINTS).agg({"oriented": "all", "frequency": "max"})
