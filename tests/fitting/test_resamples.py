"""The moments of resamples, from complete and from incomplete rows."""

import numpy as np
import pandas as pd
import pytest
from linear_example import DATA, GRAPH, ORDER, PROFILE, fit_graph, fit_linear
from oracles import get_effect

import hcgpy


def test_moments_from_rows_equal_moments_from_units(monkeypatch):
    from_units = fit_linear(DATA, **GRAPH.roles, n_boot=50, seed=1).draws()
    monkeypatch.setattr("hcgpy.sampling.sample._MOST_HELD", 0)
    pd.testing.assert_frame_equal(
        fit_linear(DATA, **GRAPH.roles, n_boot=50, seed=1).draws(), from_units
    )


def test_em_moments_match_factorized_likelihood_when_only_outcome_is_missing():
    """The likelihood factorizes: the mediators use every row, and the outcome its observed rows."""
    data = DATA.assign(Y=DATA["Y"].mask(DATA["M1"] > 0.8))
    fit = fit_linear(data, **GRAPH.roles, order=ORDER, missing="ml", center=False, n_boot=0)
    expected = fit_graph(DATA, ORDER).adjacency()
    expected["Y"] = fit_graph(data.dropna(), ORDER).adjacency()["Y"]
    for edge in fit.edges().query("target != 'A'").itertuples():
        assert edge.weight == pytest.approx(expected.loc[edge.source, edge.target], abs=1e-6)
    assert fit.n_obs == len(DATA)


def test_em_moments_remove_complete_case_bias():
    full_data = GRAPH.simulate(40_000, seed=1)
    is_missing = np.random.default_rng(1).random((3, len(full_data))) < 0.15
    data = full_data.assign(
        M1=full_data["M1"].mask(full_data["Y"] > 1),
        M2=full_data["M2"].mask(is_missing[0]),
        M3=full_data["M3"].mask(is_missing[1]),
    )
    expected = get_effect(GRAPH.effects(PROFILE), "HTE")
    ml_fit = hcgpy.fit(data, **GRAPH.roles, missing="ml", n_boot=0)
    complete_case_fit = hcgpy.fit(data.dropna(), **GRAPH.roles, n_boot=0)
    assert ml_fit.effects(PROFILE)["estimate"][:6].tolist() == pytest.approx(
        GRAPH.effects(PROFILE)["estimate"][:6].tolist(), abs=0.05
    )
    assert abs(get_effect(complete_case_fit.effects(PROFILE), "HTE") - expected) > 3 * abs(
        get_effect(ml_fit.effects(PROFILE), "HTE") - expected
    )
