"""Each family, as a mediator and as the outcome, against simulated potential outcomes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import get_effect, simulate_do_effects, to_effect_dict
from scipy import stats
from scipy.special import expit, log_softmax, softmax

import hcgpy
from hcgpy import InputError
from hcgpy.families.nominal import Multinomial

ROW_COUNT = 60_000


def predict_mediator(v):
    return 0.7 * v["A"] + 0.3 * v["X"] * v["A"] + 0.3 * v["C"]


def predict_outcome(v):
    return 0.3 * v["A"] + 0.2 * v["C"] + 0.3 * v["M1"] + 0.2 * v["M2"]


def draw_continuous(predictor, u):
    return predictor + stats.norm.ppf(u)


def draw_count(predictor, u):
    """Negative binomial, with twice the Poisson's standard deviation at a mean of 6."""
    return stats.nbinom.ppf(u, 2, 2 / (2 + np.exp(predictor)))


def draw_ordinal(predictor, u):
    return np.digitize(predictor + stats.logistic.ppf(u), [-0.5, 0.7, 2.0])


def draw_nominal(predictor, u):
    probabilities = softmax([0 * predictor, predictor, 0.5 - predictor], axis=0)
    return (u > np.cumsum(probabilities, axis=0)[:-1]).sum(axis=0)


def draw_time(predictor, u):
    return (-np.log(u) / np.exp(predictor)) ** 0.7


def simulate_data(mediator, outcome, n=ROW_COUNT, seed=1):
    rng = np.random.default_rng(seed)
    baseline, (u1, u2, u3) = {"X": rng.normal(size=n), "C": rng.normal(size=n)}, rng.random((3, n))
    e2 = stats.norm.ppf(u2)
    equations = {
        "M1": lambda v: mediator(predict_mediator(v), u1),
        "M2": lambda v: 0.4 * v["A"] + 0.5 * v["M1"] + e2,
        "Y": lambda v: outcome(predict_outcome(v), u3),
    }
    values = baseline | {"A": 1.0 * (rng.random(n) < expit(0.5 * baseline["C"]))}
    for name, equation in equations.items():
        values[name] = equation(values)
    return pd.DataFrame(values), baseline, equations


def fit_model(data, **options):
    defaults = {"order": ["M1", "M2"], "n_boot": 0, "seed": 1, "form": "linear"}
    return hcgpy.fit(data, "A", "Y", ["M2", "M1"], "X", "C", **defaults | options)


def assert_true_effects(table, baseline, equations, tolerance, measure=lambda y: y):
    truth = simulate_do_effects(
        equations | {"Y": lambda v: 1.0 * measure(equations["Y"](v))},
        baseline,
        0,
        1,
        interaction=True,
    )
    assert to_effect_dict(table) == pytest.approx(truth, abs=tolerance)


@pytest.mark.parametrize(
    ("mediator", "family"),
    [(draw_count, "count"), (draw_ordinal, "ordinal"), (draw_nominal, "nominal")],
)
@pytest.mark.parametrize("binary", [False, True])
def test_mediator_family_gives_true_effects(mediator, family, binary):
    outcome = (lambda predictor, u: 1.0 * (u < expit(predictor - 1))) if binary else draw_continuous
    data, baseline, equations = simulate_data(mediator, outcome, n=30_000)
    result = fit_model(data, families={"M1": family})
    assert_true_effects(result.effects(), baseline, equations, 0.015 if binary else 0.04)
    assert result.paths()["estimate"].sum() == pytest.approx(
        get_effect(result.effects(), "HIE"), rel=0.05, abs=1e-3
    )


def test_count_outcome_gives_true_effects_with_and_without_offset():
    data, baseline, equations = simulate_data(draw_continuous, draw_count)
    assert_true_effects(
        fit_model(data, families={"Y": "count"}).effects(), baseline, equations, 0.04
    )
    rng = np.random.default_rng(2)
    exposure = rng.uniform(1, 3, ROW_COUNT) * (1 + data["A"])
    data = data.assign(
        Y=draw_count(predict_outcome(data) + np.log(exposure), rng.random(ROW_COUNT)),
        log=np.log(exposure),
    )
    assert_true_effects(fit_model(data, offset="log").effects(), baseline, equations, 0.04)


@pytest.mark.parametrize(("outcome", "ordered"), [(draw_ordinal, True), (draw_nominal, False)])
def test_categorical_outcome_gives_true_effects_on_each_level(outcome, ordered):
    data, baseline, equations = simulate_data(draw_continuous, outcome)
    table = fit_model(data.assign(Y=pd.Categorical(data["Y"], ordered=ordered))).effects()
    assert set(table["level"]) == set(data["Y"])
    for level, part in table.groupby("level"):
        assert_true_effects(part, baseline, equations, 0.01, lambda y, level=level: y == level)


def censor_times(data):
    censoring_times = np.random.default_rng(3).exponential(2, len(data))
    return data.assign(Y=np.minimum(data["Y"], censoring_times), died=data["Y"] <= censoring_times)


def test_multinomial_likelihood_does_not_overflow():
    x, levels, slopes = np.array([0.5, 900, -900]), np.array([0, 1, 2]), np.array([1.0, 2.0])
    value = Multinomial(levels, 3).compute_derivatives(x[:, None], np.ones((1, 3)), slopes[None])[0]
    logs = log_softmax(np.outer(x, [0, *slopes]), axis=1)
    assert value == pytest.approx([logs[range(3), levels].sum()])


def test_survival_outcome_gives_true_effects_on_each_scale():
    data, baseline, equations = simulate_data(draw_continuous, draw_time)
    result = fit_model(censor_times(data), event="died", horizon=0.8)
    assert_true_effects(result.effects(), baseline, equations, 0.01, lambda y: y <= 0.8)
    assert_true_effects(
        result.effects(scale="rmst"), baseline, equations, 0.006, lambda y: np.minimum(y, 0.8)
    )
    assert get_effect(result.effects(scale="hazard"), "HDE") == pytest.approx(np.exp(0.3), rel=0.04)


def test_survival_risk_is_unbiased_under_nonproportional_hazards():
    data = simulate_data(draw_continuous, draw_time, n=20_000)[0]
    data["Y"] = data["Y"].where(data["Y"] < 0.3, 0.3 + (data["Y"] - 0.3) * (1 + 4 * data["A"]))
    truth = fit_model(data.assign(Y=data["Y"] <= 0.3), form="learn").effects()
    learned, linear = (
        fit_model(censor_times(data), event="died", horizon=0.3, form=form)
        for form in ("learn", "linear")
    )
    assert get_effect(learned.effects(), "HTE") == pytest.approx(
        get_effect(truth, "HTE"), abs=0.015
    )
    assert abs(get_effect(linear.effects(), "HTE") - get_effect(truth, "HTE")) > 0.1
    assert "proportional hazards" in set(learned.form()["kind"]) & set(
        linear.diagnostics()["check"]
    )


def test_ordinal_outcome_relaxes_nonproportional_odds():
    data = simulate_data(draw_continuous, draw_continuous, n=5000)[0]
    rng = np.random.default_rng(2)
    middle = rng.random(5000) < 0.2 + 0.4 * data["A"]
    data["Y"] = pd.Categorical(np.where(middle, 1, 2 * rng.integers(2, size=5000)), ordered=True)
    table = fit_model(data, form="learn").effects(effect="HTE")
    assert table["estimate"].tolist() == pytest.approx([-0.2, 0.4, -0.2], abs=0.04)


MODELS = {
    "count": (draw_count, draw_count, {"families": {"M1": "count", "Y": "count"}}),
    "ordinal": (draw_ordinal, draw_ordinal, {"families": {"M1": "ordinal", "Y": "ordinal"}}),
    "nominal": (draw_nominal, draw_nominal, {"families": {"M1": "nominal", "Y": "nominal"}}),
    "survival": (draw_continuous, draw_time, {"event": "died"}),
}


def simulate_small_data(model, n=400):
    mediator, outcome, options = MODELS[model]
    data = simulate_data(mediator, lambda predictor, u: outcome(predictor / 2, u), n)[0]
    return censor_times(data) if model == "survival" else data, options


@pytest.mark.parametrize("model", MODELS)
def test_bootstrap_draw_equals_fits_to_repeated_and_weighted_rows(model):
    data, options = simulate_small_data(model)
    options = options | ({"horizon": 0.5} if model == "survival" else {})
    result = fit_model(data, **options, n_boot=39)
    counts = result._study.bootstrap.draw_counts(slice(6, 7))[0]
    draw = result.draws().query("draw == 7")["estimate"].tolist()
    repeated = fit_model(data.loc[data.index.repeat(counts.astype(int))], **options)
    assert draw == pytest.approx(repeated.effects()["estimate"].tolist(), abs=1e-7)
    with pytest.warns(hcgpy.HcgWarning, match="a weight of zero"):
        weighted = fit_model(data.assign(w=counts), **options, weights="w")
    assert draw == pytest.approx(weighted.effects()["estimate"].tolist(), abs=1e-7)


@pytest.mark.filterwarnings("ignore::hcgpy.HcgWarning")
@pytest.mark.parametrize("model", MODELS)
def test_fit_methods_work_after_pickling(model):
    data, options = simulate_small_data(model)
    result = fit_model(
        data.assign(id=data.index // 4),
        **options,
        cluster="id",
        order=None,
        form="learn",
        n_boot=39,
    )
    copy = pickle.loads(pickle.dumps(result))
    for method in (
        "effects",
        "heterogeneity",
        "paths",
        "means",
        "decompose",
        "evalues",
        "edges",
        "form",
    ):
        pd.testing.assert_frame_equal(getattr(copy, method)(), getattr(result, method)())
    for confounded, effect in (("mediators", "HIE"), ("treatment", "HTE")):
        unconfounded = result.sensitivity(rho=0, confounded=confounded).query("effect == @effect")
        assert unconfounded["estimate"].iloc[0] == pytest.approx(
            result.effects(effect=effect)["estimate"][0]
        )
    assert repr(copy) == repr(result) and result.converged
    graph = result.graph()
    simulated, truth = (
        graph.simulate(8000, seed=1),
        graph.effects().query("effect == 'HTE'")["estimate"],
    )
    refitted = fit_model(
        simulated,
        **options | ({"horizon": simulated["Y"].max()} if model == "survival" else {}),
        form="learn",
    )
    assert refitted.effects(effect="HTE")["estimate"].tolist() == pytest.approx(
        truth.tolist(), abs=0.04, rel=0.2
    )


@pytest.mark.parametrize(
    ("mediator", "family"),
    [(draw_count, "count"), (draw_ordinal, "ordinal"), (draw_nominal, "nominal")],
)
def test_structure_search_recovers_the_graph_for_each_mediator_family(mediator, family):
    data = simulate_data(mediator, draw_continuous, n=8000)[0]
    edges = fit_model(data, families={"M1": family}, order=None).edges().query("selected")
    found = {
        tuple(name.partition("[")[0] for name in pair)
        for pair in edges[["source", "target"]].to_numpy()
    }
    into_m1 = {(name, "M1") for name in ("A", "X", "X:A", "C")}
    assert found == into_m1 | {("C", "A"), ("A", "M2"), ("M1", "M2")} | {
        (name, "Y") for name in ("A", "C", "M1", "M2")
    }


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"Y": lambda d: d["Y"] - 0.1}, {"event": "died"}, "'Y' has negative values"),
        ({"died": 0}, {"event": "died"}, "'died' has no event"),
        ({"died": [0, 1, 2, 1] * 100}, {"event": "died"}, "'died' holds 0, 1, 2"),
        ({"died": ["event", "no event"] * 200}, {"event": "died"}, "Code it 1 for the event"),
        ({}, {"event": "died", "horizon": 1000}, "follow-up ends at"),
        ({}, {"horizon": 1}, "`horizon` requires a survival outcome"),
        ({}, {"event": "died", "horizon": -1}, "must be a positive time"),
        ({"Y": [-1, 0, 3, 4] * 100}, {"families": {"Y": "count"}}, "count 'Y' has negative values"),
        ({}, {"offset": "died"}, "'died' holds labels"),
        ({}, {"families": {"M1": "count"}}, "count 'M1' has negative"),
        ({}, {"families": {"Y": "count"}}, "count 'Y' has fractional"),
        ({}, {"families": {"C": "count"}}, "'C', which is not a mediator or the outcome"),
        ({}, {"families": {"Y": "gamma"}}, "`families` must be one of"),
        ({}, {"families": {"M1": "ordinal"}}, "400 different labels"),
        (
            {"M1": ["low", "mid", "high", "mid"] * 100},
            {"families": {"M1": "ordinal"}},
            "nothing gives the order",
        ),
        (
            {"M1": pd.Categorical(["odd", *["a", "b", "c"] * 133])},
            {},
            "Level 'odd' of 'M1' has 1 observation",
        ),
        ({"C": np.nan}, {"missing": "impute"}, "'C' has no value at all"),
    ],
)
def test_fit_rejects_invalid_family_input(change, options, message):
    with pytest.raises(InputError, match=message):
        fit_model(simulate_small_data("survival")[0].assign(**change), **options)
