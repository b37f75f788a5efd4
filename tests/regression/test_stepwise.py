"""Stepwise selection, driven by the t tests of statsmodels."""

import numpy as np
import statsmodels.api as sm

from hcgpy.regression.stepwise import eliminate_backward, exchange_terms, select_forward

THRESHOLD = 0.001
RNG = np.random.default_rng(1)
COLUMNS = dict(zip(["first", "second", "noise"], RNG.normal(size=(3, 500)), strict=True))
RESPONSE = 1.2 * COLUMNS["first"] + COLUMNS["second"] + 0.5 * RNG.normal(size=500)
# It predicts the response better than either cause alone, and is useless given both.
COLUMNS["proxy"] = COLUMNS["first"] + COLUMNS["second"] + 0.6 * RNG.normal(size=500)


def fit_terms(terms):
    return sm.OLS(RESPONSE, np.column_stack([COLUMNS[term] for term in terms])).fit()


def compute_removal_ratio(term, others):
    return fit_terms([term, *others]).pvalues[0] / THRESHOLD


def rank_candidates(selected):
    ratios = {t: compute_removal_ratio(t, selected) for t in COLUMNS if t not in selected}
    return sorted((term for term in ratios if ratios[term] < 1), key=ratios.get)


def test_select_forward_adds_terms_in_order_of_significance():
    assert select_forward(rank_candidates) == ["proxy", "first", "second"]
    assert select_forward(rank_candidates, max_terms=2) == ["proxy", "first"]
    assert select_forward(rank_candidates, ["noise", "second"]) == ["noise", "second", "first"]


def test_select_forward_skips_a_rejected_candidate():
    assert select_forward(rank_candidates, try_add=lambda term: term != "proxy") == [
        "first",
        "second",
    ]


def test_eliminate_backward_removes_terms_until_all_are_significant():
    assert eliminate_backward(list(COLUMNS), compute_removal_ratio) == ["first", "second"]
    assert eliminate_backward(["noise"], compute_removal_ratio) == []


def test_eliminate_backward_stops_at_the_initial_terms():
    assert eliminate_backward(["noise"], compute_removal_ratio, initial=["noise"]) == ["noise"]


def test_exchange_terms_removes_an_early_proxy():
    selected = exchange_terms(select_forward(rank_candidates), rank_candidates)
    assert sorted(selected) == ["first", "second"]
