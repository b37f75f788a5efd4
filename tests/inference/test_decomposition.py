"""Effect scales, mean potential outcomes, the decomposition of the total effect, and E-values."""

import numpy as np
import pandas as pd
import pytest
from oracles import get_effect
from scipy.special import expit, logit

import hcgpy

N = 100_000
RNG = np.random.default_rng(1)
X, E, A = RNG.normal(size=N), RNG.normal(size=N), RNG.integers(2, size=N)


def compute_mediator(a):
    return 1 + 0.8 * a + 0.3 * X + E


def compute_linear_predictor(a, m):
    return 0.4 * a + 0.5 * m + 0.3 * a * m + 0.2 * X


MEANS = {
    "continuous": lambda a, m: 3 + compute_linear_predictor(a, m),
    "binary": lambda a, m: expit(compute_linear_predictor(a, m) - 2),
}


def fit_model(kind, n=N, **options):
    mean = MEANS[kind](A, compute_mediator(A))
    rng = np.random.default_rng(2)
    y = mean + rng.normal(size=N) if kind == "continuous" else rng.random(N) < mean
    data = pd.DataFrame({"X": X, "A": A, "M": compute_mediator(A), "Y": y}).head(n)
    defaults = {"interactions": "treatment:mediator", "form": "linear", "n_boot": 0, "seed": 1}
    return hcgpy.fit(data, "A", "Y", "M", "X", **defaults | options)


@pytest.mark.parametrize(
    ("kind", "scale", "link"),
    [
        ("continuous", "difference", None),
        ("continuous", "ratio", np.log),
        ("binary", "difference", None),
        ("binary", "ratio", np.log),
        ("binary", "odds", logit),
    ],
)
def test_components_match_potential_outcome_means(kind, scale, link):
    result = fit_model(kind)
    y00, y10, y01, y11 = (
        MEANS[kind](a, compute_mediator(b)).mean() for b in (0, 1) for a in (0, 1)
    )
    assert result.means()["estimate"].tolist() == pytest.approx([y00, y10, y01, y11], rel=0.025)

    def compare_means(first, second):
        return first - second if link is None else np.exp(link(first) - link(second))

    total, direct, null = compare_means(y11, y00), compare_means(y10, y00), compare_means(y00, y00)
    truth = {
        "TE": total,
        "PNDE": direct,
        "TNIE": compare_means(y11, y10),
        "TNDE": compare_means(y11, y01),
        "PNIE": compare_means(y01, y00),
        "CDE": compare_means(*(MEANS[kind](a, 2.0).mean() for a in (1, 0))),
        "PM": (total - direct) / (total - null),
    }
    components = result.decompose(hold={"M": 2}, scale=scale).set_index("effect")["estimate"]
    assert components.to_dict() == pytest.approx(truth, rel=0.06)
    assert components[["TE", "PNDE", "PNIE"]].tolist() == pytest.approx(
        result.effects(scale=scale)["estimate"][:3].tolist()
    )


def test_ratio_proportions_p_value_with_difference_and_has_multiplicative_slope():
    result = fit_model("binary", 1500, n_boot=199)
    difference, ratio = (result.effects(scale=scale).head(3) for scale in ("difference", "ratio"))
    assert ratio["p_value"].tolist() == difference["p_value"].tolist()
    ends = result.effects({"X": [-0.5, 0.5]}, scale="ratio", effect="HTE", others="sample")[
        "estimate"
    ]
    assert get_effect(result.heterogeneity(scale="ratio"), "HTE") == pytest.approx(
        ends[1] / ends[0], rel=0.01
    )


def test_ratio_of_nonpositive_means_is_rejected():
    graph = hcgpy.scenario("S1")
    data = graph.simulate(200, 1)
    with pytest.raises(hcgpy.InputError, match="to have a positive mean"):
        hcgpy.fit(data.assign(Y=data["Y"] - 50), **graph.roles, n_boot=0).effects(scale="ratio")


def test_proportion_mediated_has_no_interval_if_total_may_be_zero():
    data = pd.DataFrame({"A": A, "M": compute_mediator(A), "Y": X}).head(300)
    with pytest.warns(hcgpy.HcgWarning, match="total effect may be zero"):
        table = hcgpy.fit(data, "A", "Y", "M", n_boot=199, seed=1).decompose()
    assert table.loc[table["conf_low"].isna(), "effect"].tolist() == ["PM"]


@pytest.mark.parametrize("kind", MEANS)
def test_e_value_bias_factor_equals_risk_ratio(kind):
    table = fit_model(kind, 300, n_boot=199).evalues()
    for strength, ratio in (
        ("e_value", table["ratio"]),
        ("e_value_limit", np.maximum(table["conf_low"], 1)),
    ):
        bias = table[strength] ** 2 / (2 * table[strength] - 1)
        assert bias.tolist() == pytest.approx(ratio.tolist())


def test_proportion_mediated_interval_matches_draws_of_components():
    data = hcgpy.datasets.nhefs().dropna()
    covariates = ["sex", "race", "education", "smokeintensity", "smokeyrs", "wt71"]
    data = data.assign(high=data.sbp >= 140)
    fit = hcgpy.fit(data, "qsmk", "high", "wt82_71", "age", covariates, seed=1)
    draws = fit.draws().query("effect in ['HTE', 'HDE']")
    draws = draws.pivot(index="draw", columns="effect", values="estimate")
    proportions = np.sort(1 - draws.HDE / draws.HTE)
    limits = fit.decompose(level=0.9).set_index("effect").loc["PM", ["conf_low", "conf_high"]]
    np.testing.assert_allclose(limits.astype(float), proportions[[49, -50]], atol=0.01)
