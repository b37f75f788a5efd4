"""Designs of the coverage study: the data-generating process, the fit and the true effects."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import hcgpy

ROW_COUNT = 300


@dataclass(frozen=True)
class Design:
    """One cell of the study."""

    simulate: Callable[[int], pd.DataFrame]
    truth: Callable[[], pd.DataFrame]
    arguments: dict[str, Any]
    at: dict[str, float] = field(default_factory=lambda: {"X": 0.5})


def make_three_mediator_graph(
    treatment_weights: tuple[float, float, float], mediator_weight: float
) -> hcgpy.Graph:
    """Return a graph with A → each mediator by `treatment_weights`, and M1 → M2 by `mediator_weight`."""
    names = ["M1", "M2", "M3"]
    edges = [("M1", "M2", mediator_weight), ("A", "Y", 0.2), ("X", "Y", 0.3)]
    for name, first_stage, second_stage in zip(
        names, treatment_weights, (0.5, 0.5, 0.3), strict=True
    ):
        edges += [("X", name, 0.3), ("A", name, first_stage), (name, "Y", second_stage)]
    return hcgpy.Graph.from_edges(
        edges, treatment="A", outcome="Y", mediators=names, moderators="X"
    )


def make_weak_s3(seed: int = 0) -> hcgpy.Graph:
    """Return S3 with each weight multiplied by a draw from uniform(0.1, 0.35)."""
    graph = hcgpy.scenario("S3")
    factors = np.random.default_rng(seed).uniform(0.1, 0.35, graph.weights.shape)
    return replace(graph, weights=graph.weights * factors)


def make_graph_design(graph: hcgpy.Graph) -> Design:
    """Return a linear design with normal errors, and effects at x = 0.5."""
    at = dict.fromkeys(graph.roles["moderators"], 0.5)
    return Design(
        lambda seed: graph.simulate(ROW_COUNT, seed), lambda: graph.effects(at), graph.roles, at
    )


@dataclass(frozen=True)
class StructuralModel:
    """Structural equations for X, A, M1 → M2 and Y, with their errors as arguments."""

    m1: Callable[..., Any] = lambda x, a, e: 0.3 * x + 0.6 * a + 0.3 * x * a + e
    m2: Callable[..., Any] = lambda x, a, m1, e: 0.3 * x + 0.4 * a + 0.5 * m1 + e
    y: Callable[..., Any] = lambda x, a, m1, m2, e: 0.3 * x + 0.2 * a + 0.5 * m1 + 0.3 * m2 + e
    treatment: Callable[..., Any] = lambda x, rng: 1.0 * (rng.random(len(x)) < expit(0.4 * x))
    errors: Callable[..., Any] = lambda x, rng: rng.standard_normal((3, len(x)))
    arms: tuple[float, ...] = (1.0,)

    def build_frame(self, x: np.ndarray, a: np.ndarray, errors: np.ndarray) -> pd.DataFrame:
        """Evaluate the equations at the given moderator, treatment and errors."""
        m1 = self.m1(x, a, errors[0])
        m2 = self.m2(x, a, m1, errors[1])
        return pd.DataFrame(
            {"X": x, "A": a, "M1": m1, "M2": m2, "Y": self.y(x, a, m1, m2, errors[2])}
        )

    def simulate(self, seed: int, n: int = ROW_COUNT) -> pd.DataFrame:
        """Simulate n independent rows."""
        rng = np.random.default_rng(seed)
        x = rng.standard_normal(n)
        return self.build_frame(x, self.treatment(x, rng), self.errors(x, rng))

    def compute_true_effects(self, x: float = 0.5, n: int = 2_000_000) -> pd.DataFrame:
        """Compute each effect by its definition, from potential outcomes with common errors."""
        e, rows = self.errors(np.full(n, x), np.random.default_rng(0)), []
        for arm in self.arms:
            m1_values = [self.m1(x, a, e[0]) for a in (0.0, arm)]
            m2_values = [
                self.m2(x, a, m1, e[1]) for a, m1 in zip((0.0, arm), m1_values, strict=True)
            ]
            interventions = {
                ("HTE", ""): (arm, m1_values[1], m2_values[1]),
                ("HDE", ""): (arm, m1_values[0], m2_values[0]),
                ("HIE", ""): (0.0, m1_values[1], m2_values[1]),
                ("HDM", "M1"): (0.0, m1_values[1], m2_values[0]),
                ("HDM", "M2"): (0.0, m1_values[0], m2_values[1]),
                ("HTM", "M1"): (0.0, m1_values[1], self.m2(x, 0.0, m1_values[1], e[1])),
                ("HTM", "M2"): (0.0, m1_values[0], m2_values[1]),
            }
            reference_mean = np.mean(self.y(x, 0.0, m1_values[0], m2_values[0], e[2]))
            effects = {
                key: np.mean(self.y(x, *intervention, e[2])) - reference_mean
                for key, intervention in interventions.items()
            }
            effects |= {("HIM", m): effects["HTM", m] - effects["HDM", m] for m in ("M1", "M2")}
            rows += [
                (arm if len(self.arms) > 1 else "", *key, value) for key, value in effects.items()
            ]
        return pd.DataFrame(rows, columns=["treated", "effect", "mediator", "estimate"])

    def make_design(
        self, simulate: Callable[[int], pd.DataFrame] | None = None, **options: Any
    ) -> Design:
        """Return the design that fits this model with `options`."""
        roles = {"treatment": "A", "outcome": "Y", "mediators": ["M1", "M2"], "moderators": "X"}
        return Design(simulate or self.simulate, self.compute_true_effects, roles | options)


def simulate_heteroscedastic(seed: int) -> pd.DataFrame:
    """Simulate design 2 with a binary treatment, and skewed errors whose variance grows with |X|."""
    rng, weight = np.random.default_rng(seed), NEARLY_REVERSIBLE_GRAPH.adjacency()
    data = pd.DataFrame({"X": rng.standard_normal(ROW_COUNT), "A": rng.integers(2, size=ROW_COUNT)})
    for name in ("M1", "M2", "M3", "Y"):
        error = (rng.exponential(size=ROW_COUNT) - 1) * np.sqrt(0.5 + data["X"].abs())
        data[name] = data @ weight.loc[data.columns, name] + error
    return data


def simulate_clustered(seed: int, cluster_count: int = 40, size: int = 10) -> pd.DataFrame:
    """Simulate a cluster-randomized trial, with an intraclass correlation of 0.3 in each error."""
    rng, label = np.random.default_rng(seed), np.repeat(np.arange(cluster_count), size)
    shared = rng.standard_normal((3, cluster_count))[:, label]
    individual = rng.standard_normal((3, len(label)))
    errors = np.sqrt(0.3) * shared + np.sqrt(0.7) * individual
    x = rng.standard_normal(len(label))
    return BASE_MODEL.build_frame(x, label % 2, errors).assign(cluster=label)


def simulate_weighted(seed: int) -> pd.DataFrame:
    """Sample rows with a probability that increases in Y, with inverse probability weights."""
    data = BASE_MODEL.simulate(seed, 2 * ROW_COUNT)
    probability = 0.2 + 0.6 * expit(data["Y"])
    return data.assign(weight=1 / probability)[
        np.random.default_rng([seed, 1]).random(len(data)) < probability
    ]


def simulate_incomplete(seed: int) -> pd.DataFrame:
    """Simulate M2 missing at random given Y, and M1 missing completely at random."""
    data, draws = BASE_MODEL.simulate(seed), np.random.default_rng([seed, 1]).random((2, ROW_COUNT))
    return data.assign(
        M1=data["M1"].mask(draws[0] < 0.1), M2=data["M2"].mask(draws[1] < expit(data["Y"] - 2))
    )


def make_logistic_errors(*equation_indices: int) -> Callable[..., np.ndarray]:
    """Return a sampler of errors: logistic in the equations `equation_indices`, else normal."""
    return lambda x, rng: np.stack(
        [(rng.logistic if k in equation_indices else rng.normal)(size=len(x)) for k in range(3)]
    )


NEARLY_REVERSIBLE_GRAPH = make_three_mediator_graph((0.6, 0.6, 0.4), 0.6)
BASE_MODEL = StructuralModel()
THREE_ARM_MODEL = StructuralModel(
    treatment=lambda x, rng: 1.0 * rng.integers(3, size=len(x)), arms=(1.0, 2.0)
)

LINEAR_DESIGNS = {
    "1-weak-edge": make_graph_design(make_three_mediator_graph((0.6, 0.6, 0.4), 0.15)),
    "2-nearly-reversible": make_graph_design(NEARLY_REVERSIBLE_GRAPH),
    "3-weak-A-M2": make_graph_design(make_three_mediator_graph((0.5, 0.15, 0.4), 0.5)),
    "4-weak-A-M1": make_graph_design(make_three_mediator_graph((0.15, 0.5, 0.4), 0.5)),
    "5-weak-S3": make_graph_design(make_weak_s3()),
    "6-skewed-heteroscedastic": replace(
        make_graph_design(NEARLY_REVERSIBLE_GRAPH), simulate=simulate_heteroscedastic
    ),
}
OPTION_DESIGNS = {
    "moderator-spline": StructuralModel(
        m1=lambda x, a, e: 0.3 * x + (0.4 + 0.3 * np.hypot(1, x)) * a + e
    ).make_design(splines={"X": 3}),
    "treatment-spline": StructuralModel(
        m1=lambda x, a, e: 0.3 * x + 0.6 * a + 0.5 * np.hypot(1, a) + e,
        treatment=lambda x, rng: 0.3 * x + rng.standard_normal(len(x)),
    ).make_design(splines={"A": 4}, control=0, treated=1),
    "mediator-spline": StructuralModel(
        y=lambda x, a, m1, m2, e: 0.2 * a + 0.3 * m1 + 0.6 * np.hypot(2, m1) + 0.3 * m2 + e
    ).make_design(splines={"M1": 3}),
    "moderator-mediator": StructuralModel(
        y=lambda x, a, m1, m2, e: 0.2 * a + (0.5 + 0.3 * x) * m1 + 0.3 * m2 + e
    ).make_design(interactions="moderator:mediator"),
    "treatment-mediator": StructuralModel(
        y=lambda x, a, m1, m2, e: 0.2 * a + (0.5 + 0.3 * a) * m1 + 0.3 * m2 + e
    ).make_design(interactions="treatment:mediator"),
    "binary-outcome": StructuralModel(
        y=lambda *parents: BASE_MODEL.y(*parents) > 0.8, errors=make_logistic_errors(2)
    ).make_design(),
    "binary-mediator": StructuralModel(
        m1=lambda x, a, e: 1.0 * (BASE_MODEL.m1(x, a, e) + 0.5 * a > 0.5),
        errors=make_logistic_errors(0),
    ).make_design(),
    "three-arms": THREE_ARM_MODEL.make_design(
        lambda seed: THREE_ARM_MODEL.simulate(seed).astype({"A": "category"})
    ),
    "40-clusters": BASE_MODEL.make_design(simulate_clustered, cluster="cluster"),
    "weights": BASE_MODEL.make_design(simulate_weighted, weights="weight"),
    "missing-ml": BASE_MODEL.make_design(simulate_incomplete, missing="ml"),
}
