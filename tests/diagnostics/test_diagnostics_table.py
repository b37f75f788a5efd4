"""Each check detects its violation, passes once it is remedied, and gives advice."""

import numpy as np
import pytest

import hcgpy

GRAPH = hcgpy.scenario("S2")
DATA = GRAPH.simulate(1500, seed=1, treatment="binary")


def run_diagnostics(data, **options):
    table = hcgpy.fit(data, **GRAPH.roles | {"n_boot": 0, "form": "linear"} | options).diagnostics()
    assert all(len(advice) > 10 for advice in table["advice"])
    return set(zip(table["check"], table["subject"], strict=True))


def test_diagnostics_have_few_false_positives_on_a_correct_model():
    samples = (GRAPH.simulate(600, seed, treatment="binary") for seed in range(40))
    assert sum(bool(run_diagnostics(data, noise="equal")) for data in samples) <= 3


@pytest.mark.parametrize("name", ["X1", "M2"])
def test_diagnostics_detect_an_omitted_nonlinearity(name):
    data = DATA.assign(Y=DATA["Y"] + np.hypot(0.7, DATA[name]))
    assert ("missed curve", f"{name} -> Y") in run_diagnostics(data)
    assert not run_diagnostics(data, splines={name: 4})
    assert not run_diagnostics(data, form="learn")


@pytest.mark.parametrize("binary", [False, True])
def test_diagnostics_detect_an_omitted_interaction(binary):
    y = (DATA["A"] - 0.5) * DATA["M6"] * 2 + np.random.default_rng(3).logistic(size=len(DATA))
    data = DATA.assign(Y=y > 0 if binary else y)
    assert ("missed product", "M6 -> Y") in run_diagnostics(data)
    assert not run_diagnostics(data, interactions="treatment:mediator")


def test_diagnostics_detect_unequal_variances_only_if_assumed_equal():
    data = DATA.assign(M1=1.4 * DATA["M1"])
    assert ("unequal variances", "mediators") in run_diagnostics(data, noise="equal")
    assert not run_diagnostics(data)


def test_diagnostics_detect_poor_overlap():
    noise = np.random.default_rng(3).normal(size=len(DATA))
    assert ("poor overlap", "A") in run_diagnostics(DATA.assign(A=DATA["X1"] + 0.15 * noise > 0))
    assert ("poor overlap", "A") in run_diagnostics(DATA.assign(A=DATA["X1"] + 0.05 * noise))


def test_diagnostics_list_unoriented_edges(nhefs_fit):
    assert (
        "wt82_71 -> dbp"
        in nhefs_fit.diagnostics().set_index("check")["finding"]["unoriented edges"]
    )


def test_diagnostics_list_unstable_edges():
    fit = hcgpy.fit(DATA.head(150), **GRAPH.roles, seed=1)
    edge = next(fit.edges().query("selected and frequency < 0.7").itertuples())
    finding = fit.diagnostics().set_index("check")["finding"]["unstable edges"]
    assert f"{edge.source} -> {edge.target}" in finding


def test_diagnostics_report_resamples_that_lack_a_level():
    data = DATA.head(200).assign(site=["rare"] * 2 + ["common"] * 198)
    assert ("failed resamples", "bootstrap") in run_diagnostics(
        data, covariates="site", n_boot=100, seed=1
    )
