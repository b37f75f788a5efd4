"""The structural constraints: h2 as a mask of admissible edges by role, and h1 as acyclicity."""

from collections.abc import Sequence

import numpy as np

from hcgpy.numerics.arrays import Array

# The roles that each role's equation may contain. h2 is zero exactly when no other edge exists.
# A *product* is a moderator × treatment interaction; a *modifier* is a term derived from a mediator;
# a *context* is a mediator's cluster mean.
BASELINE_ROLES = {"moderator", "covariate"}
PARENT_ROLES = {
    "treatment": BASELINE_ROLES,
    "mediator": BASELINE_ROLES | {"treatment", "product", "mediator"},
    "outcome": BASELINE_ROLES | {"treatment", "product", "mediator", "modifier", "context"},
}


def build_h2_mask(sources: Sequence[str], targets: Sequence[str]) -> Array:
    """Return whether h2 admits each edge (sources, targets) between nodes with these roles."""
    admissible = {
        role: [source in PARENT_ROLES.get(role, ()) for source in sources] for role in set(targets)
    }
    return np.stack([admissible[role] for role in targets], axis=1)


def compute_reachability(edges: Array) -> Array:
    """Return the transitive closure of an adjacency matrix. Its diagonal marks nodes on a cycle."""
    closure = edges.astype(bool)
    for k in np.flatnonzero(closure.any(axis=0) & closure.any(axis=1)):
        closure |= np.outer(closure[:, k], closure[k])
    return closure


def sort_topologically(edges: Array) -> Array:
    """Return a topological order of an acyclic graph, by increasing number of ancestors.

    Seeded simulations draw their errors in this order, which differs from that of `graphlib`.
    """
    return np.argsort(compute_reachability(edges).sum(axis=0), kind="stable")
