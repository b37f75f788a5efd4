"""The subgraphs of a diagram under the disclosure policy."""

from collections.abc import Iterable, Iterator

import numpy as np

from hcgpy.design.design import Design
from hcgpy.presentation.disclosure.policy import DisclosurePolicy
from hcgpy.presentation.plots.weights import Subgraph


def redact_subgraphs(design: Design, subgraphs: Iterable[Subgraph]) -> Iterator[Subgraph]:
    """Drop the nodes that are withheld, but no mediator. A withheld edge remains, with a NaN `weight`."""
    spec, policy = design.spec, DisclosurePolicy(design)
    is_drawn = ~policy.withheld_columns | (spec.roles == "mediator")
    is_withheld = np.zeros((spec.n_columns, spec.n_columns), bool)  # by target and source
    np.logical_or.at(is_withheld, spec.node_columns[spec.predictor_nodes], policy.withheld_weights)
    for subgraph in subgraphs:
        edges = subgraph.edges
        edges = edges[is_drawn[edges["source"]] & is_drawn[edges["target"]]]
        mask = is_withheld[edges["target"], edges["source"]]
        yield Subgraph(
            subgraph.titles,
            [column for column in subgraph.columns if is_drawn[column]],
            edges.assign(
                weight=edges["weight"].mask(mask),
                standardized=edges["standardized"].mask(mask, 0.0),
                is_withheld=mask,
            ),
            subgraph.notes + policy.describe_withheld(),
        )
