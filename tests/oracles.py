"""Simple reference implementations to test against. They share no code with the package."""

import networkx as nx
import numpy as np
import pandas as pd

NHEFS_ROLES = {
    "treatment": "qsmk",
    "outcome": "sbp",
    "mediators": ["wt82_71", "dbp"],
    "moderators": ["age", "sex"],
    "covariates": ["race", "education", "smokeintensity", "smokeyrs", "wt71"],
}


def get_effect(table, effect, mediator=None, column="estimate"):
    """Return the single value of an effect in a table."""
    is_mediator = table["mediator"].isna() if mediator is None else table["mediator"] == mediator
    return table.loc[(table["effect"] == effect) & is_mediator, column].item()


def to_effect_dict(table, column="estimate"):
    """Return one profile's effects, keyed by (effect, mediator)."""
    keys = zip(table["effect"], table["mediator"].fillna(""), strict=True)
    return dict(zip(keys, table[column], strict=True))


def simulate_do_effects(equations, baseline, a0, a1, weights=None, interaction=False):
    """Compute the effects from their definitions, by simulating the do-operator.

    `equations` maps each mediator, in causal order, and then "Y" to a function of the values so far.
    The functions hold each unit's error, so that it is the same under every intervention.
    """

    def simulate_potential_outcomes(a, interventions):
        values = {**baseline, "A": a}
        for name, equation in equations.items():
            values[name] = interventions[name] if name in interventions else equation(values)
        return values

    def compute_effect(a, interventions):
        return np.average(
            simulate_potential_outcomes(a, interventions)["Y"] - control["Y"], weights=weights
        )

    names = list(equations)[:-1]
    control, treated = simulate_potential_outcomes(a0, {}), simulate_potential_outcomes(a1, {})
    m0, m1 = ({name: values[name] for name in names} for values in (control, treated))
    effects = {
        ("HTE", ""): compute_effect(a1, {}),
        ("HDE", ""): compute_effect(a1, m0),
        ("HIE", ""): compute_effect(a0, m1),
    }
    if interaction:  # The indirect effect under treatment minus that under control.
        effects["interaction", ""] = (
            compute_effect(a1, m1) - compute_effect(a1, m0) - compute_effect(a0, m1)
        )
    for name in names:
        effects["HDM", name] = compute_effect(a0, m0 | {name: m1[name]})
        effects["HTM", name] = compute_effect(a0, {name: m1[name]})
        effects["HIM", name] = effects["HTM", name] - effects["HDM", name]
    return effects


def build_structural_equations(graph, rng, n):
    """Return the structural equations of a graph's mediators and outcome, from its edges."""
    network = graph.to_networkx()
    mediators = [name for name in nx.topological_sort(network) if name.startswith("M")]

    def build_equation(name):
        error = rng.normal(size=n)
        parents = [(p.split(":"), edge["weight"]) for p, edge in network.pred[name].items()]
        return lambda v: (
            error + sum(w * np.prod([v[f] * np.ones(n) for f in p], axis=0) for p, w in parents)
        )

    return {name: build_equation(name) for name in [*mediators, "Y"]}


def fit_ols(data, response, predictors, weights=None):
    """Return the least-squares slopes by name, and the mean squared residual."""
    root = np.sqrt(np.ones(len(data)) if weights is None else weights / np.mean(weights))
    x = np.column_stack([np.ones(len(data)), data[list(predictors)]]) * root[:, None]
    y = data[response].to_numpy() * root
    slopes = np.linalg.lstsq(x, y, rcond=None)[0]
    return pd.Series(slopes[1:], list(predictors)), np.mean((y - x @ slopes) ** 2)


def add_interactions(data):
    """Add the interaction of A with each column whose name starts with X."""
    return data.assign(**{f"{x}:A": data[x] * data["A"] for x in data if x.startswith("X")})
