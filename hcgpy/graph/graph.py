"""`Graph`: a structural equation model with known weights."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from hcgpy import limits
from hcgpy.errors import InputError, check_choice, check_integer, format_values, suggest_name
from hcgpy.graph.constraints import (
    BASELINE_ROLES,
    build_h2_mask,
    compute_reachability,
    sort_topologically,
)
from hcgpy.graph.effects import compute_linear_effects
from hcgpy.graph.noise import ERROR_DISTRIBUTIONS, draw_errors
from hcgpy.graph.table import (
    STATISTIC_COLUMNS,
    ProfileInput,
    build_effect_labels,
    build_effect_table,
    build_profile_frame,
    to_list,
)
from hcgpy.messages import format_arg, format_value
from hcgpy.numerics.arrays import Array

if TYPE_CHECKING:
    import networkx


@dataclass(frozen=True)
class Node:
    """A variable of the model D = BᵀD + ε. Graphs saved in R hold these fields by name."""

    name: str
    role: str  # moderator, covariate, treatment, product, mediator, modifier or outcome
    intercept: float = 0.0  # its value when every parent is at its origin
    origin: float = 0.0  # the value at which it is centered, as a parent and in interactions
    sd: float = 1.0  # of its error
    factors: tuple[str, ...] = ()  # the two nodes of an interaction (the role "product")
    two_valued: bool = False  # a binary treatment, whose equation is a linear probability model


class Mechanism(Protocol):
    """The structural equations of a learned graph that is not linear in its weights."""

    @property
    def roles(self) -> dict[str, Any]:
        """See `Graph.roles`."""

    def do(self, profile: pd.DataFrame) -> Graph:
        """See `Graph.do`."""

    def effects(self, at: ProfileInput) -> pd.DataFrame:
        """See `Graph.effects`."""

    def simulate(self, n: int, rng: np.random.Generator, errors: str | None) -> pd.DataFrame:
        """See `Graph.simulate`."""


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A weighted causal graph over moderators, treatment, interactions, mediators and outcome.

    Make one with :meth:`from_edges`, :func:`scenario`, :func:`random_graph` or :meth:`Fit.graph`.
    """

    nodes: tuple[Node, ...]
    weights: Array  # B: entry [i, j] is the weight of the edge i → j
    mechanism: Mechanism | None = None

    @property
    def linear(self) -> bool:
        """Whether the weights determine the effects. If not, the graph also holds its equations."""
        return self.mechanism is None

    @classmethod
    def from_edges(
        cls,
        edges: pd.DataFrame | Iterable[tuple[str, str, float]],
        *,
        treatment: str,
        outcome: str,
        mediators: str | Sequence[str],
        moderators: str | Sequence[str] = (),
        covariates: str | Sequence[str] = (),
        error_sd: float = 1.0,
    ) -> Graph:
        """Build a graph from its edges.

        Parameters
        ----------
        edges
            A table with columns ``source``, ``target`` and ``weight``, or such triples. The
            interaction of moderator ``X`` and treatment ``A`` is named ``X:A``. A column ``origin``
            gives the value at which ``X`` is centered in that interaction; the default is 0.
        treatment, outcome, mediators, moderators, covariates
            The nodes in each role, including those without an edge.
        error_sd
            The standard deviation of each moderator, covariate and error in :meth:`simulate`.
        """
        if not 0 < error_sd < np.inf:
            raise InputError(
                f"{format_arg('error_sd')} must be a positive number, not {format_value(error_sd)}.",
                argument="error_sd",
            )
        moderators, mediators = to_list(moderators), to_list(mediators)
        limits.check_size(len(mediators), limits.MAX_MEDIATORS, "mediators", "Use fewer mediators.")
        origins = _read_origins(edges, moderators, treatment)
        nodes = (
            *(
                Node(name, "moderator", origins[name], origins[name], error_sd)
                for name in moderators
            ),
            *(Node(name, "covariate", sd=error_sd) for name in to_list(covariates)),
            Node(treatment, "treatment", sd=error_sd),
            *(Node(f"{x}:{treatment}", "product", factors=(x, treatment)) for x in moderators),
            *(Node(name, "mediator", sd=error_sd) for name in mediators),
            Node(outcome, "outcome", sd=error_sd),
        )
        limits.check_size(len(nodes), limits.MAX_COLUMNS, "nodes", "Use fewer variables.")
        return cls(nodes, _build_weight_matrix(edges, nodes))

    def names(self, *roles: str) -> list[str]:
        """The names of the nodes in the given roles, or of all nodes."""
        return [node.name for node in self.nodes if not roles or node.role in roles]

    @property
    def roles(self) -> dict[str, Any]:
        """The role arguments of :func:`fit`, as in ``fit(graph.simulate(500), **graph.roles)``."""
        if self.mechanism is not None:
            return self.mechanism.roles
        return {
            "treatment": self.names("treatment")[0],
            "outcome": self.names("outcome")[0],
            "mediators": self.names("mediator"),
            "moderators": self.names("moderator"),
            "covariates": self.names("covariate"),
        }

    def adjacency(self) -> pd.DataFrame:
        """The matrix B, with sources in rows and targets in columns."""
        return pd.DataFrame(self.weights, index=self.names(), columns=self.names(), copy=True)

    def edges(self) -> pd.DataFrame:
        """The edges, with columns ``source``, ``target`` and ``weight``.

        If an interaction centers its moderator at a value other than 0, ``origin`` has that value.
        """
        names, (sources, targets) = np.array(self.names(), object), np.nonzero(self.weights)
        weights = self.weights[sources, targets]
        table = pd.DataFrame(
            {"source": names[sources], "target": names[targets], "weight": weights}
        )
        origin = {node.name: node.origin for node in self.nodes}
        origins = np.array(
            [origin[node.factors[0]] if node.factors else np.nan for node in self.nodes]
        )
        if np.nan_to_num(origins[sources]).any():
            table["origin"] = origins[sources]
        return table

    def to_networkx(self) -> networkx.DiGraph:
        """A directed graph whose nodes have a ``role`` and whose edges have a ``weight``."""
        import networkx

        graph = networkx.DiGraph()
        graph.add_nodes_from((node.name, {"role": node.role}) for node in self.nodes)
        graph.add_weighted_edges_from(self.edges().itertuples(index=False))
        return graph

    def do(self, x: Mapping[str, float] | Sequence[float]) -> Graph:
        """The heterogeneous causal graph at X = x, over the treatment, mediators and outcome.

        `x` gives values by moderator name, or one for each moderator in order. Omitted
        moderators, and covariates, are set to their means.
        """
        moderators = self.roles["moderators"]
        if not isinstance(x, Mapping | pd.DataFrame):
            if len(to_list(x)) != len(moderators):
                raise InputError(
                    f"{format_arg('x')} needs one value for each of {format_values(moderators)}.",
                    argument="x",
                )
            x = dict(zip(moderators, to_list(x), strict=True))
        profile = build_profile_frame(x, moderators, 1)
        if len(profile) != 1:
            raise InputError(
                f"{format_arg('x')} must give one profile, not {len(profile)}.", argument="x"
            )
        if self.mechanism is not None:
            return self.mechanism.do(profile)
        return _set_moderators(self, dict(zip(profile, _to_finite_array(profile)[0], strict=True)))

    def effects(self, at: ProfileInput = None) -> pd.DataFrame:
        """The six effects of a unit increase in the treatment, in the format of :meth:`Fit.effects`.

        Moderators that `at` omits are averaged over. A graph that is not :attr:`linear` has the
        effects of its fit's contrast, in the population that :meth:`simulate` samples.
        """
        if self.mechanism is not None:
            return self.mechanism.effects(at)
        labels = build_effect_labels(self.names("mediator"))
        profiles = build_profile_frame(at, self.names("moderator"), len(labels["effect"]))
        moderators = [node for node in self.nodes if node.role == "moderator"]
        x = np.tile([node.intercept for node in moderators], (len(profiles), 1)).astype(float)
        x[:, [self.names("moderator").index(name) for name in profiles]] = _to_finite_array(
            profiles
        )
        phi = np.column_stack([np.ones(len(x)), x - [node.origin for node in moderators]])

        causes, m = self._get_indices("treatment", "product"), self._get_indices("mediator")
        b, y = self.weights, self._get_indices("outcome")[0]
        estimate = compute_linear_effects(
            phi @ b[causes, y], phi @ b[causes[:, None], m], b[m[:, None], m], b[m, y]
        )
        known = ("estimate", "bound_low", "bound_high")
        return build_effect_table(
            profiles,
            labels,
            {k: estimate * (1 if k in known else np.nan) for k in STATISTIC_COLUMNS},
        )

    def simulate(
        self,
        n: int,
        seed: int | None = None,
        errors: str | None = None,
        treatment: str | None = None,
    ) -> pd.DataFrame:
        """Draw `n` rows. Moderators and covariates are independent of one another.

        In a :attr:`linear` graph they and the errors are normal. Any other graph draws each from a
        smoothed version of its empirical distribution.

        Parameters
        ----------
        errors
            ``"normal"``, ``"skewed"`` (exponential), ``"heavy"`` (t, 5 degrees of freedom), or
            ``"unequal"`` (normal, each equation's scale multiplied by a draw from 0.5 to 2).
        treatment
            ``"continuous"``, or ``"binary"``: 0 or 1, with its equation giving the log odds. A
            treatment that was categorical in the data keeps its levels and their probabilities.
        """
        n = check_integer("n", n, 1, limits.MAX_SIMULATED_VALUES // len(self.nodes))
        if errors is not None:
            check_choice("errors", errors, ERROR_DISTRIBUTIONS)
        if treatment is not None:
            check_choice("treatment", treatment, ("continuous", "binary"))
        rng = np.random.default_rng(limits.check_seed(seed))
        if self.mechanism is not None:
            return self.mechanism.simulate(n, rng, errors)
        m = self._get_indices("mediator")
        order = [
            *range(m[0]),
            *m[sort_topologically(self.weights[m[:, None], m])],
            len(self.nodes) - 1,
        ]
        names, centered = self.names(), np.zeros((len(self.nodes), n))
        for j in order:
            node, parents = self.nodes[j], np.flatnonzero(self.weights[:, j])
            value = node.intercept + self.weights[parents, j] @ centered[parents]
            if node.factors:
                value = np.prod(centered[[names.index(name) for name in node.factors]], axis=0)
            elif node.two_valued and treatment != "continuous":
                value = rng.random(n) < value
            elif node.role == "treatment" and treatment == "binary":
                value = rng.logistic(size=n) < value
            else:
                distribution = "normal" if node.role in BASELINE_ROLES else errors or "normal"
                value += node.sd * draw_errors(distribution, n, rng)
            centered[j] = value - node.origin
        observed = ((j, node) for j, node in enumerate(self.nodes) if not node.factors)
        return pd.DataFrame({node.name: centered[j] + node.origin for j, node in observed})

    def __repr__(self) -> str:
        roles = self.roles
        return (
            f"<Graph of {roles['treatment']!r} on {roles['outcome']!r}: "
            f"{len(roles['moderators'])} moderators, {len(roles['mediators'])} mediators, "
            f"{np.count_nonzero(self.weights)} edges>"
        )

    def _get_indices(self, *roles: str) -> Array:
        return np.flatnonzero([node.role in roles for node in self.nodes])


def _set_moderators(graph: Graph, x: Mapping[str, float]) -> Graph:
    """Apply do(X = x): add interactions to the edges of their other factor, the rest to intercepts."""
    node_index = {node.name: j for j, node in enumerate(graph.nodes)}
    value = {
        node.name: x.get(node.name, node.intercept) - node.origin
        for node in graph.nodes
        if node.role in BASELINE_ROLES
    }
    weights, kept = graph.weights.copy(), []
    intercepts = np.array([node.intercept for node in graph.nodes], float)
    for j, node in enumerate(graph.nodes):
        if node.name in value:
            intercepts += value[node.name] * weights[j]
        elif node.factors and node.factors[0] in value:
            weights[node_index[node.factors[1]]] += value[node.factors[0]] * weights[j]
        else:
            kept.append(j)
    nodes = tuple(replace(graph.nodes[j], intercept=float(intercepts[j])) for j in kept)
    return Graph(nodes, weights[np.ix_(kept, kept)])


def _to_finite_array(profiles: pd.DataFrame) -> Array:
    values = profiles.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    for name, finite in zip(profiles, np.isfinite(values).all(axis=0), strict=True):
        if not finite:
            raise InputError(f"The values given for {name!r} must be finite numbers.")
    return values


def _read_origins(edges: Any, moderators: list[str], treatment: str) -> dict[str, float]:
    """Return the value at which each moderator is centered in its interaction with the treatment."""
    origins = dict.fromkeys(moderators, 0.0)
    if isinstance(edges, pd.DataFrame) and {"source", "origin"} <= set(edges.columns):
        for name in moderators:
            rows = edges["source"].isin([f"{name}:{treatment}", f"{treatment}:{name}"])
            values = _to_finite_array(edges.loc[rows, ["origin"]].dropna().drop_duplicates())
            if len(values) > 1:
                raise InputError(
                    f"{format_arg('edges')} gives {name!r} more than one origin.", argument="edges"
                )
            origins[name] = float(values.sum())
    return origins


def _build_weight_matrix(edges: Any, nodes: tuple[Node, ...]) -> Array:
    """Return B from a table of edges, and raise unless it satisfies h1 = h2 = 0."""
    names, roles = [node.name for node in nodes], [node.role for node in nodes]
    if "mediator" not in roles:
        raise InputError(
            f"{format_arg('mediators')} is empty.", "Name at least one.", argument="mediators"
        )
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(
            f"{format_values(repeated)} names more than one node.", "Give each one role."
        )
    if isinstance(edges, pd.DataFrame):
        if missing := {"source", "target", "weight"} - set(edges.columns):
            raise InputError(
                f"{format_arg('edges')} has no column {format_values(sorted(missing))}.",
                argument="edges",
            )
        edges = edges[["source", "target", "weight"]].itertuples(index=False)
    node_index = {":".join(node.factors[::-1]): j for j, node in enumerate(nodes) if node.factors}
    node_index |= {name: j for j, name in enumerate(names)}
    weights, admissible = np.zeros((len(nodes), len(nodes))), build_h2_mask(roles, roles)
    for source, target, weight in edges:
        for name in (source, target):
            if name not in node_index:
                raise InputError(
                    f"{format_arg('edges')} names {name!r}, which has no role.{suggest_name(name, names)}",
                    argument="edges",
                )
        i, j, edge = node_index[source], node_index[target], f"The edge {source!r} -> {target!r}"
        if not admissible[i, j]:
            raise InputError(f"{edge} is not allowed: no {roles[i]} can cause the {roles[j]}.")
        if weights[i, j]:
            raise InputError(f"{edge} is listed twice.", "Keep one.", argument="edges")
        if not (pd.api.types.is_number(weight) and np.isfinite(weight)):
            raise InputError(f"{edge} needs a finite number as its weight, not {weight!r}.")
        weights[i, j] = weight
    if cycle := [names[j] for j in np.flatnonzero(compute_reachability(weights).diagonal())]:
        raise InputError(
            f"The edges among {format_values(cycle)} form a cycle.",
            "Remove one of them.",
            argument="edges",
        )
    return weights
