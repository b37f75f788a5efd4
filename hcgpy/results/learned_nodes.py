"""The nodes and the weight matrix of a learned graph."""

from dataclasses import replace

import numpy as np

from hcgpy.fitting.equations import Coefficients
from hcgpy.graph.graph import Node
from hcgpy.model.spec import ModelSpec
from hcgpy.numerics.arrays import Array


def build_nodes_and_weights(
    spec: ModelSpec, coefficients: Coefficients, mean: Array, sources: Array
) -> tuple[tuple[Node, ...], Array]:
    """Return the nodes of the columns `sources` and of the outcome, and their weights (nodes, nodes).

    `coefficients` is a batch of one, and the column means `mean` (d,) are measured from the origins.
    """
    factors = {k: (spec.labels[a], spec.labels[b]) for k, a, b in spec.interaction_columns}
    nodes = {
        spec.labels[k]: Node(
            name=spec.labels[k],
            role=str(spec.roles[k]),
            intercept=float(mean[k] + spec.origin[k]),
            origin=float(spec.origin[k]),
            sd=float(spec.scale[k]),
            factors=factors.get(k, ()),
        )
        for k in sources
    }
    predictors = {}  # the linear predictor of each endogenous node
    for equation in spec.equations:
        role, origin = equation.role, float(spec.origin[equation.column])
        offset = origin if equation.family.is_linear else 0.0
        for predictor, label in enumerate(equation.predictor_labels, equation.predictors.start):
            # An ordinal mediator has a node for each level, and one linear predictor for all.
            is_node = label in nodes or role == "outcome"
            for name in [label] if is_node else equation.response.labels:
                nodes[name] = replace(
                    nodes.get(name, Node(name, role, origin=origin)),
                    intercept=float(coefficients.intercepts[0, predictor]) + offset,
                    sd=float(coefficients.sd[0, equation.index]),
                    two_valued=role == "treatment" and spec.treatment.is_binary,
                )
                predictors[name] = predictor
    weights = np.zeros((len(nodes), len(nodes)))
    for index, name in enumerate(nodes):
        if name in predictors:
            weights[: len(sources), index] = coefficients.slopes[0, predictors[name], sources]
    return tuple(nodes.values()), weights
