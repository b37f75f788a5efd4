"""Effects among the mediators when edges are forbidden."""

from itertools import permutations

import pytest
from linear_example import DATA, GRAPH, ORDER, PROFILE, fit_graph, fit_linear
from oracles import (
    to_effect_dict,
)


def test_total_effects_exclude_forbidden_edges_and_their_interactions():
    forbidden = [("A", "M3"), ("M2", "M1"), ("M3", "Y")]
    fit = fit_linear(DATA, **GRAPH.roles, order=ORDER, forbidden=forbidden, n_boot=0)
    expected = fit_graph(DATA, ORDER, [*forbidden, ("X1:A", "M3"), ("X2:A", "M3")])
    assert to_effect_dict(fit.effects(PROFILE)) == pytest.approx(
        to_effect_dict(expected.effects(PROFILE))
    )


def test_total_effects_are_exactly_zero_between_parallel_mediators():
    fit = fit_linear(DATA, **GRAPH.roles, forbidden=list(permutations(ORDER, 2)), n_boot=50, seed=1)
    draws = fit.draws().query("effect == 'HIM'")
    assert not draws[["estimate", "bound_low", "bound_high"]].to_numpy().any()
