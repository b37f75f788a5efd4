"""The edges and orders that the roles and the user's `order`, `required` and `forbidden` allow."""

from dataclasses import dataclass

import numpy as np

from hcgpy.arguments.options import Options
from hcgpy.arguments.validation import check_in_model
from hcgpy.errors import InputError, build_argument_error, format_values, suggest_name
from hcgpy.graph.constraints import compute_reachability
from hcgpy.messages import format_arg
from hcgpy.model.spec import ModelSpec
from hcgpy.model.terms import CLUSTER_MEAN_ROLES
from hcgpy.numerics.arrays import Array


@dataclass(frozen=True)
class EdgeConstraints:
    """What each equation may and must contain."""

    width: Array  # (nodes, terms): the term's columns in that equation; 0 if it may not enter
    required: Array  # (nodes, terms) bool
    precedes: Array  # (s, s) bool: the first mediator comes before the second in every order
    forbidden_pairs: Array  # (s, s) bool: the edge from the first to the second is forbidden


def build_constraints(spec: ModelSpec, options: Options) -> EdgeConstraints:
    """Combine the role constraint h2 with the user's. Raise `InputError` if they contradict."""
    terms, s, first = spec.terms, len(options.mediators), spec.first_mediator_term
    mediators = slice(first, first + s)
    admissible = spec.admissible_terms.copy()
    required, forbidden = np.zeros((2, *admissible.shape), bool)
    edges = _EdgeIndex(spec)
    for source, target in options.forbidden:
        nodes, term = edges.locate_edge("forbidden", source, target)
        for k in term:  # Forbidding a term also forbids the interactions that contain it.
            variables = set(terms[k].variables)
            forbidden[nodes[:, 0]] |= [variables <= set(other.variables) for other in terms]
    for source, target in options.required:
        nodes, term = edges.locate_edge("required", source, target)
        edge = f"The required edge {source!r} -> {target!r}"
        if not (len(nodes) and term and admissible[nodes, term].all()):
            raise InputError(
                f"{edge} contradicts the roles: edges run from moderators and covariates to the "
                "treatment, then through the mediators to the outcome.",
                argument="required",
            )
        if forbidden[nodes, term].any():
            raise InputError(
                f"{edge} is also forbidden, itself or through one of its variables.",
                argument="required",
            )
        required[nodes, term] = True
    # A column's coefficient is its within-cluster slope only alongside its cluster mean.
    means = {variable.name for variable in spec.variables if variable.role in CLUSTER_MEAN_ROLES}
    required |= admissible & [term.name in means for term in terms]
    precedes = compute_reachability(_compare_tiers(options) | required[:s, mediators].T)
    if cycle := [options.mediators[i] for i in np.flatnonzero(precedes.diagonal())]:
        raise InputError(
            f"{format_arg('order')} and {format_arg('required')} put {format_values(cycle)} in a cycle.",
            "Remove an edge.",
            argument="required",
        )
    admissible[:s, mediators] &= ~precedes
    width = np.where(admissible & ~forbidden, [len(term.labels) for term in terms], 0)
    # A mediator's spline basis enters only the outcome's equation.
    width[:s, mediators] = np.minimum(width[:s, mediators], np.bincount(spec.column_mediators))
    return EdgeConstraints(width, required, precedes, (admissible & forbidden)[:s, mediators].T)


class _EdgeIndex:
    """Looks up the nodes and the term of an edge by the names of its ends."""

    def __init__(self, spec: ModelSpec) -> None:
        terms = [(k, term) for k, term in enumerate(spec.terms) if not term.is_added]
        # An interaction may also be named with its factors reversed.
        self._term_indices = {":".join(term.variables[::-1]): k for k, term in terms}
        self._term_indices |= {term.name: k for k, term in terms}
        self._names = dict.fromkeys([*self._term_indices, spec.outcome.name])
        self._node_names = np.array([equation.response.name for equation in spec.equations], object)

    def locate_edge(self, argument: str, source: str, target: str) -> tuple[Array, list[int]]:
        """Return the nodes (count, 1) of `target` and the term of `source`. Either may be empty."""
        check_in_model(argument, (source, target), self._names)
        term = [self._term_indices[source]] if source in self._term_indices else []
        return np.flatnonzero(self._node_names == target)[:, None], term


def _compare_tiers(options: Options) -> Array:
    """Return (s, s) bool: whether `order` puts the first mediator in an earlier tier."""
    tier = np.full(len(options.mediators), np.nan)
    for k, names in enumerate(options.order):
        for name in names:
            if name not in options.mediators:
                raise build_argument_error(
                    "order",
                    f"names {name!r}, which is not a mediator."
                    f"{suggest_name(name, options.mediators)}",
                )
            if not np.isnan(tier[options.mediators.index(name)]):
                raise build_argument_error(
                    "order", f"names {name!r} twice.", "List each mediator once."
                )
            tier[options.mediators.index(name)] = k
    return tier[:, None] < tier
