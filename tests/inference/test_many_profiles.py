"""The bounding-box shortcut for percentile intervals at many profiles."""

import pandas as pd
import pytest

import hcgpy
from hcgpy.inference import queries


@pytest.mark.filterwarnings("ignore:`at` sets")
@pytest.mark.parametrize(
    "options",
    [{}, {"debias": "refit"}, {"splines": {"X1": 3}, "treated": [0.5, 1]}, {"order": ["M4", "M3"]}],
)
@pytest.mark.parametrize("columns", [["X1", "X2"], ["X2"]])
def test_bounding_boxes_match_full_evaluation(options, columns, monkeypatch):
    monkeypatch.setattr("hcgpy.inference.effective_df.EffectiveDf.is_large_sample", True)
    graph = hcgpy.scenario("S3")
    fit = hcgpy.fit(
        graph.simulate(300, seed=1), **graph.roles, **options, n_boot=200, seed=1, form="linear"
    )
    at = graph.simulate(1500, seed=2)[columns]
    expected = fit.effects(at, level=0.9)
    monkeypatch.setattr("hcgpy.inference.many_profiles.MIN_PROFILES", 1)
    monkeypatch.delattr("hcgpy.inference.many_profiles.summarize_query")
    pd.testing.assert_frame_equal(fit.effects(at, level=0.9), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.filterwarnings("ignore::hcgpy.HcgWarning")
def test_bounding_boxes_match_with_reselection_and_sparse_profiles(monkeypatch):
    graph = hcgpy.scenario("S3")
    data = graph.simulate(1000, seed=1)
    data["Y"] += 0.4 * data["A"] * data["X1"] ** 2
    fit = hcgpy.fit(data, **graph.roles, n_boot=400, seed=1)
    assert fit._study.reselection is not None and fit._study.needs_widening
    at = graph.simulate(1500, seed=2)[["X1", "X2"]]
    expected = fit.effects(at)

    fully_evaluated_counts = []

    def record_query(study, query, interval):
        fully_evaluated_counts.append(query.count)
        return queries.summarize_query(study, query, interval)

    monkeypatch.setattr("hcgpy.inference.many_profiles.MIN_PROFILES", 1)
    monkeypatch.setattr("hcgpy.inference.many_profiles.summarize_query", record_query)
    pd.testing.assert_frame_equal(fit.effects(at), expected, rtol=1e-9, atol=1e-12)
    assert 0 < sum(fully_evaluated_counts) < len(at)
