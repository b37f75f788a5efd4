"""Graphs to simulate from: the paper's eight, and random ones."""

import numbers
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd

from hcgpy import limits
from hcgpy.errors import InputError, check_choice, check_integer
from hcgpy.graph.constraints import build_h2_mask
from hcgpy.graph.graph import Graph
from hcgpy.messages import format_arg, format_value

# The numbers of moderators and mediators. Some mediators have no edge, so the files omit them.
SCENARIO_SIZES = {
    "S1": (2, 8),
    "S2": (2, 6),
    "S3": (2, 6),
    "S3nx": (2, 6),
    "S3mod": (2, 6),
    "S4": (2, 38),
    "S5": (18, 6),
    "S6": (22, 10),
}
# Bounds the default mean degree among mediators: variances explode along the paths of denser graphs.
_MAX_MEDIATOR_DEGREE = 10


def scenario(name: str) -> Graph:
    """One of the graphs published by Watson, Cai, An, McLean and Song (2023).

    The names are ``"S1"``, ``"S2"``, ``"S3"``, ``"S3nx"``, ``"S3mod"``, ``"S4"``, ``"S5"`` and
    ``"S6"``. Each moderator and error has standard deviation 0.5, and Y has intercept 1.
    """
    sizes = SCENARIO_SIZES[check_choice("name", name, SCENARIO_SIZES)]
    with files("hcgpy.graph").joinpath("published", f"{name}.csv").open() as file:
        return _build_scenario_graph(pd.read_csv(file), *sizes)


def random_graph(
    n_mediators: int,
    n_moderators: int = 2,
    density: float = 0.3,
    mediator_density: float | None = None,
    weight_range: tuple[float, float] = (0.5, 1.0),
    seed: int | None = None,
) -> Graph:
    """A random graph, with the node names and error scale of :func:`scenario`.

    Parameters
    ----------
    n_mediators, n_moderators
        The size of the graph. The mediators are in a random causal order.
    density
        The probability of each admissible edge.
    mediator_density
        The probability of an edge between two mediators. The default is `density`, but at most
        10 / `n_mediators`, as variances grow without bound along the paths of a denser graph.
    weight_range
        Each weight has a random sign, and a magnitude drawn uniformly from this range.
    """
    s = check_integer("n_mediators", n_mediators, 1, limits.MAX_MEDIATORS)
    p = check_integer("n_moderators", n_moderators, 0, limits.MAX_COLUMNS)
    _check_probability("density", density)
    if mediator_density is None:
        mediator_density = min(density, _MAX_MEDIATOR_DEGREE / s)
    _check_probability("mediator_density", mediator_density)
    if not (len(weight_range) == 2 and 0 <= weight_range[0] <= weight_range[1] < np.inf):
        raise InputError(
            f"{format_arg('weight_range')} must be two non-negative numbers, the smaller first, "
            f"not {format_value(weight_range)}.",
            argument="weight_range",
        )
    rng = np.random.default_rng(limits.check_seed(seed))
    graph = _build_scenario_graph((), p, s)
    roles = [node.role for node in graph.nodes]
    probabilities, position = density * build_h2_mask(roles, roles), rng.permutation(s)
    probabilities[-s - 1 : -1, -s - 1 : -1] = mediator_density * (position[:, None] < position)
    shape = probabilities.shape
    weights = rng.uniform(*weight_range, shape) * rng.choice([-1, 1], shape)
    return replace(graph, weights=np.where(rng.random(shape) < probabilities, weights, 0.0))


def _check_probability(name: str, value: object) -> None:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) <= 1):
        raise InputError(
            f"{format_arg(name)} must be a probability from 0 to 1, not {format_value(value)}.",
            argument=name,
        )


def _build_scenario_graph(edges: pd.DataFrame | tuple[()], p: int, s: int) -> Graph:
    """Build a graph with `p` moderators, `s` mediators, and the paper's names and error scale."""
    graph = Graph.from_edges(
        edges,
        treatment="A",
        outcome="Y",
        mediators=[f"M{i + 1}" for i in range(s)],
        moderators=[f"X{i + 1}" for i in range(p)],
        error_sd=0.5,
    )
    return replace(graph, nodes=(*graph.nodes[:-1], replace(graph.nodes[-1], intercept=1.0)))
