"""A screen's discoveries, and the size and power of its tests."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import hcgpy

ACTIVE = {"g0", "g1", "g2"}


def get_indexed_table(screen):
    return screen.table().set_index("mediator")


def test_screen_selects_only_mediators_with_both_paths(study, get_discoveries):
    data, genes = study
    screen = hcgpy.screen(data, "A", "Y", genes, covariates="W")
    assert get_discoveries(screen) == ACTIVE
    assert screen.table()["q_value"].is_monotonic_increasing
    assert "Hidden factors adjusted for: none" in repr(screen)


@pytest.mark.parametrize("weighted", [False, True])
def test_path_slopes_match_least_squares(make_study, weighted):
    data, genes = make_study(n_genes=20)
    genes = genes[["g0", "g1", "g13"]] * [1, 100, 0.01] + 50
    data["w"] = np.random.default_rng(0).uniform(0.5, 2, len(data)) if weighted else 1.0
    table = get_indexed_table(hcgpy.screen(data, "A", "Y", genes, covariates="W", weights="w"))
    before = sm.add_constant(data[["A", "W"]])
    second = sm.WLS(data["Y"], before.join(genes), data["w"]).fit().params
    for name in genes:
        first = sm.WLS(genes[name], before, data["w"]).fit().params["A"]
        assert table["first_path"][name] == pytest.approx(first)
        assert table["second_path"][name] == pytest.approx(second[name])


def test_first_p_value_is_at_least_that_of_f_test(study):
    data, genes = study
    data["A"] = np.random.default_rng(0).choice(["a", "b", "c"], len(data))
    p_values = get_indexed_table(hcgpy.screen(data, "A", "Y", genes, covariates="W"))[
        "first_p_value"
    ][genes.columns]
    columns = sm.add_constant(pd.get_dummies(data[["A", "W"]], drop_first=True, dtype=float))
    expected = np.array(
        [sm.OLS(genes[g], columns).fit().f_test("A_b = 0, A_c = 0").pvalue for g in genes]
    )
    assert (p_values >= expected * (1 - 1e-8)).all()
    assert np.isclose(p_values, expected).mean() > 0.3
    assert np.abs(p_values - expected).max() < 0.06


@pytest.mark.parametrize("kind", ["binary", "survival"])
def test_second_path_matches_statsmodels_for_binary_and_survival(make_study, get_discoveries, kind):
    data, genes = make_study(n_rows=600)
    rng, predictor = np.random.default_rng(1), genes[["g0", "g1", "g2"]] @ [0.8, -0.8, 0.8]
    columns = data[["A"]].join(genes[sorted(ACTIVE)])
    if kind == "survival":
        data["Y"], data["died"] = rng.exponential(np.exp(-predictor)), rng.random(600) < 0.8
        arguments, oracle = {"event": "died"}, sm.PHReg(data["Y"], columns, data["died"]).fit()
    else:
        data["Y"] = np.where(rng.logistic(size=600) < predictor, "yes", "no")
        arguments, oracle = {}, sm.Logit(data["Y"] == "yes", sm.add_constant(columns)).fit(disp=0)
    assert get_discoveries(hcgpy.screen(data, "A", "Y", genes, **arguments)) == ACTIVE
    screen = hcgpy.screen(data, "A", "Y", genes[sorted(ACTIVE)], **arguments)
    np.testing.assert_allclose(
        get_indexed_table(screen)["second_path"][sorted(ACTIVE)], oracle.params[-3:], rtol=1e-5
    )
    assert (
        screen.fit(n_boot=39, seed=1, form="linear").effects(effect="HDM")["p_value"] <= 0.05
    ).all()


@pytest.mark.parametrize(
    "scenario",
    [
        "heteroscedasticity",
        "skew",
        "clusters",
        "weights",
        "missing values",
        "many covariates",
        "moderators",
        "rare outcome",
        "survival",
    ],
)
def test_null_p_values_hold_their_size(scenario):
    rng, n, width = np.random.default_rng(1), 200, 6000
    covariate = rng.normal(size=n)
    data = pd.DataFrame({"A": 1 * (covariate + rng.normal(size=n) > 1), "W": covariate})
    genes, data["Y"] = rng.normal(size=(n, width)), rng.normal(size=n)
    arguments = {"covariates": ["W"]}
    if scenario == "heteroscedasticity":
        genes *= 1 + 2 * data[["A"]].to_numpy()
        data["Y"] *= 1 + 2 * data["A"]
    elif scenario == "skew":
        genes, data["Y"] = np.exp(genes), np.exp(data["Y"])
    elif scenario == "clusters":
        site = data["site"] = np.arange(n) // 10
        genes += rng.normal(size=(20, width))[site]
        data["A"], data["Y"] = site % 2, data["Y"] + rng.normal(size=20)[site]
        arguments["cluster"] = "site"
    elif scenario == "weights":
        data["w"], arguments["weights"] = rng.lognormal(0, 0.8, n), "w"
    elif scenario == "missing values":
        genes += 3 * covariate[:, None]
        genes[rng.random(genes.shape) < 0.3 * data[["A"]].to_numpy()] = np.nan
        data["Y"] += 3 * covariate
    elif scenario == "many covariates":
        data = data.join(pd.DataFrame(rng.normal(size=(n, 60))).add_prefix("c"))
        arguments["covariates"] += list(data.columns[-60:])
    elif scenario == "moderators":
        data["X"], arguments["moderators"] = rng.choice(["a", "b", "c"], n), "X"
    elif scenario == "rare outcome":
        data["Y"] = data["Y"] + covariate > 1.8
    else:
        data["Y"], data["died"] = np.exp(data["Y"] + covariate), rng.random(n) < 0.5
        arguments["event"] = "died"
    table = hcgpy.screen(data, "A", "Y", genes, **arguments).table()
    for path in ("first_p_value", "second_p_value"):
        assert 0.01 < (table[path] < 0.05).mean() < 0.062
        assert (table[path] < 0.005).mean() < 0.008
    assert not table["selected"].any()


def test_screen_controls_fdr_under_batch_effects(make_study, get_discoveries):
    false_proportions, power = [], []
    for seed in range(40):
        data, genes = make_study(seed, n_rows=200, batch=1.0, batch_on_treatment=0.5)
        discoveries = get_discoveries(hcgpy.screen(data, "A", "Y", genes, covariates="W", fdr=0.1))
        false_proportions.append(len(discoveries - ACTIVE) / max(len(discoveries), 1))
        power.append(len(discoveries & ACTIVE) / 3)
    assert np.mean(false_proportions) < 0.1 + stats.sem(false_proportions)
    assert np.mean(power) > 0.9


def test_screen_recovers_and_reports_batch_associated_with_treatment(make_study, get_discoveries):
    data, genes = make_study(n_rows=400, batch=1.0, batch_on_treatment=1.5)
    screen = hcgpy.screen(data, "A", "Y", genes, covariates="W")
    assert get_discoveries(screen) == ACTIVE
    assert abs(screen._findings.data["factor_1"].corr(data["hidden"])) > 0.99
    assert "If the treatment causes them, use hidden_factors=0" in " ".join(repr(screen).split())
    naive = hcgpy.screen(data, "A", "Y", genes, covariates="W", hidden_factors=0)
    assert (
        (naive.table()["first_p_value"] < 0.001).sum()
        > 100
        > 15
        > (screen.table()["first_p_value"] < 0.001).sum()
    )


def test_screen_does_not_adjust_for_small_pathway(make_study):
    data, genes = make_study(n_genes=400)
    genes.iloc[:, :13] += 1.5 * data[["hidden"]].to_numpy()
    assert hcgpy.screen(data, "A", "Y", genes, covariates="W")._findings.factors == []
    assert len(hcgpy.screen(data, "A", "Y", genes, hidden_factors=2)._findings.factors) == 2


def test_screen_selects_moderated_mediators(make_study, get_discoveries):
    data, genes = make_study(n_rows=500)
    genes["g20"] += 0.8 * data["A"] * data["X"]
    data["Y"] += 0.5 * genes["g20"] + 0.5 * data["X"] * genes["g5"]
    screen = hcgpy.screen(data, "A", "Y", genes, "X", "W", fdr=0.01)
    assert get_discoveries(screen) == ACTIVE | {"g20", "g5"}
    assert not get_discoveries(hcgpy.screen(data, "A", "Y", genes, covariates=["X", "W"])) & {
        "g20",
        "g5",
    }
    effects = screen.fit(n_boot=99, seed=1).effects({"X": [-1.5, 1.5]}, effect="HDM")
    for name in ("g20", "g5"):
        low, high = effects[effects["mediator"] == name].itertuples()
        assert low.conf_high < 0 < high.conf_low


def test_screen_selects_consistently_among_collinear_mediators(make_study, get_discoveries):
    for seed in range(8):
        data, genes = make_study(seed, n_genes=50)
        genes["copy"] = genes["g0"] + 0.1 * np.random.default_rng(seed + 99).normal(size=len(genes))
        screen = hcgpy.screen(data, "A", "Y", genes, covariates="W")
        assert "copy" not in get_discoveries(screen)
        assert {"g0", "copy"} & set(get_indexed_table(screen)["rival"][["g0", "copy"]])
    assert "collinear with a rival" in " ".join(repr(screen).split())


def test_screen_reports_missing_values_and_untested_mediators(study, get_discoveries):
    data, genes = study
    genes = genes.mask(np.random.default_rng(0).random(genes.shape) < 0.04)
    genes = genes.assign(
        constant=0.1, empty=np.nan, sparse=genes["g0"].where(data["W"] > 0), arm=data["A"]
    )
    data.loc[:9, "Y"] = np.nan
    with pytest.warns(hcgpy.HcgWarning, match="Dropped 10 of 300 rows"):
        screen = hcgpy.screen(data, "A", "Y", genes, covariates="W")
    table, text = get_indexed_table(screen), repr(screen)
    assert get_discoveries(screen) == ACTIVE
    assert set(table.index[table["q_value"].isna()]) == {"constant", "empty", "sparse", "arm"}
    assert "2 mediators with more than 20%" in text and "1 mediator with the same value" in text
    assert "1 mediator exactly collinear" in text and "290 of 300" in text
    complete = sm.OLS(
        genes["g0"][10:], sm.add_constant(data[["A", "W"]][10:]), missing="drop"
    ).fit()
    assert table["first_path"]["g0"] == pytest.approx(complete.params["A"], rel=1e-4)


def test_screen_is_invariant_to_units_and_order(make_study):
    data, genes = make_study(batch=1.0)
    first = get_indexed_table(hcgpy.screen(data, "A", "Y", genes, "X", "W"))
    data = data.sample(frac=1, random_state=0).assign(
        Y=lambda d: 1e6 - 1e3 * d["Y"], X=lambda d: d["X"] + 50
    )
    second = get_indexed_table(
        hcgpy.screen(
            data, "A", "Y", 1e-5 * genes.loc[data.index].iloc[:, ::-1] + 1, "X", "W", n_jobs=2
        )
    )
    np.testing.assert_allclose(second["q_value"][first.index], first["q_value"], rtol=1e-5)


def test_screen_reports_truncated_outcome_equation():
    rng = np.random.default_rng(0)
    genes = rng.normal(size=(60, 30))
    data = pd.DataFrame({"A": np.arange(60) % 2, "Y": genes @ 0.7 ** np.arange(30)})
    assert "More mediators predict the outcome" in repr(hcgpy.screen(data, "A", "Y", genes))
