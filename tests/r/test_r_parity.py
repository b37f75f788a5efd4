"""R and Python read one file, each with its own reader, and must give the same results."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hcgpy

pytestmark = pytest.mark.filterwarnings("ignore::hcgpy.HcgWarning")

STUDY = Path(__file__).parent / "fixtures" / "study.csv"
LEVELS = {"grade": ["low", "mid", "high", "unused"], "three arms": ["none", "low", "high"]}
STAGES = ["mild", "moderate", "bad"]
BASE_ARGUMENTS = {
    "treatment": "arm",
    "outcome": "score",
    "mediators": ["IL-6 level", "größe", "sleep"],
    "moderators": ["age", "grade"],
    "covariates": ["site", "smoker"],
    "control": "usual",
    "literal": "site",  # one of which is called NA
    "n_boot": 59,
    "seed": 2**31 - 1,
}
MODELS = {
    "linear": {},
    "one name for each role": {"mediators": "sleep", "moderators": "age", "covariates": "site"},
    "three arms": {"treatment": "three arms", "control": "low"},
    "dose": {"treatment": "dose", "control": -0.5, "treated": 1, "splines": {"dose": 3, "age": 2}},
    "constraints": {
        "order": ["sleep", ["IL-6 level", "größe"]],
        "required": [("arm", "sleep")],
        "forbidden": [("sleep", "score"), ("age", "größe")],
        "debias": "refit",
        "center": False,
    },
    "equal noise": {"noise": "equal", "debias": "lasso", "n_jobs": 1, "progress": False},
    "nongaussian": {"noise": "nongaussian"},
    "continuous": {"solver": "continuous", "mediators": ["IL-6 level", "größe"], "n_boot": 39},
    "survey": {"weights": "weight", "cluster": "clinic"},
    "likelihood": {"missing": "ml"},
    "interactions": {"interactions": ["treatment:mediator", "moderator:mediator"]},
    "binary": {"outcome": "event", "mediators": ["adheres", "sleep"], "link": "probit"},
    "linear form": {"form": "linear"},
    "survival": {"outcome": "years", "event": "event", "horizon": 2, "mediators": "sleep"},
    "count": {"outcome": "visits", "offset": "log years", "mediators": "sleep"},
    "ordinal outcome": {"outcome": "stage", "mediators": "sleep"},
    "nominal outcome": {"outcome": "stage", "mediators": "sleep", "families": {"stage": "nominal"}},
    "mediators' families": {"mediators": ["stage", "visits"], "families": {"visits": "count"}},
    "imputation": {"missing": "impute"},
    "strata": {"weights": "weight", "cluster": "clinic", "strata": "three arms"},
}
SCALES = [
    ("linear", "difference"),
    ("binary", "odds"),
    ("count", "ratio"),
    ("ordinal outcome", "odds"),
    ("survival", "ratio"),
    ("survival", "rmst"),
    ("survival", "hazard"),
]
AT = {"grade": ["high", "low"], "age": [30, 55.5]}
QUERIES = [
    ("effects", {}),
    *(
        ("effects", {"at": AT, "level": 0.8, "interval": m})
        for m in ("normal", "bca", "simultaneous")
    ),
    ("contrast", {"at": AT, "versus": {"age": 40}, "level": 0.9, "interval": "normal"}),
    ("contrast", {"at": {"age": 60}, "versus": None}),
    ("effects", {"by": ["site", "age"], "effect": ["HIE", "HDM"], "adjust": "holm"}),
    ("effects", {"at": AT, "others": "sample", "groups": {"both": ["größe", "sleep"]}}),
    ("draws", {"at": AT}),
    ("heterogeneity", {"level": 0.9, "interval": "simultaneous"}),
    ("regions", {"moderator": "age", "level": 0.8, "interval": "normal"}),
    ("paths", {"at": AT, "max_paths": 3, "level": 0.9, "interval": "normal"}),
    ("sensitivity", {}),
    ("sensitivity", {"at": AT, "rho": 0.25, "level": 0.9, "interval": "normal"}),
    ("sensitivity", {"at": AT, "rho": [-0.2, 0.3], "confounded": "treatment"}),
    ("means", {"at": AT, "level": 0.9, "interval": "normal", "others": "sample"}),
    ("decompose", {"at": AT, "level": 0.9, "interval": "normal", "hold": {"größe": 4, "sleep": 0}}),
    ("evalues", {"at": AT, "level": 0.9, "interval": "normal", "others": "sample"}),
    ("edges", {"level": 0.9, "interval": "normal"}),
    ("diagnostics", {}),
]


@pytest.fixture(scope="module")
def study(r):
    r.run(f"""
        path <- {r.format_value(str(STUDY))}
        study <- read.csv(path, check.names = FALSE, na.strings = "", encoding = "UTF-8")
        levels <- {r.format_value(LEVELS)}
        study[names(levels)] <- Map(factor, study[names(levels)], levels)
        study$visits <- floor(abs(study$score))
        study$years <- abs(study$größe) / 2 + 0.125
        study$`log years` <- study$dose / 4
        study$stage <- ordered(cut(study$`IL-6 level`, c(-Inf, -0.5, 1, Inf), {r.format_value(STAGES)}))
    """)
    types = {name: pd.CategoricalDtype(levels) for name, levels in LEVELS.items()}
    study = pd.read_csv(
        STUDY, keep_default_na=False, na_values="", dtype=types | {"smoker": "boolean"}
    )
    study["visits"] = np.floor(study["score"].abs())
    study["years"] = study["größe"].abs() / 2 + 0.125
    study["log years"] = study["dose"] / 4
    study["stage"] = pd.cut(study["IL-6 level"], [-np.inf, -0.5, 1, np.inf], labels=STAGES)
    return study


def fit_both(r, study, arguments):
    """Fit in both languages. Return Python's fit, and leave R's in its variable `fit`."""
    r.run(f"fit <- suppressWarnings(hcg(study, {r.format_arguments(arguments)}))")
    return hcgpy.fit(study, **arguments)


def translate_to_python_syntax(text):
    """Replace R's function names and argument syntax in a message with Python's."""
    if text is None or " " not in text:
        return text
    return re.sub(r"hcg_(\w+)\(\)", r"`\1`", text).replace(' = "', '="')


def assert_same_table(in_r, in_python):
    assert list(in_r) == list(in_python)
    for name, column in in_python.items():
        if in_r[name].dtype == float:
            expected = column.to_numpy(float, na_value=np.nan)
            np.testing.assert_allclose(in_r[name], expected, rtol=0, atol=1e-10, err_msg=name)
        else:
            labels = [[None if pd.isna(v) else str(v) for v in c] for c in (in_r[name], column)]
            assert [translate_to_python_syntax(v) for v in labels[0]] == labels[1], name
            assert column.dtype.kind not in "if", f"{name} is not numeric in R"


def assert_same_graph(r, code, graph):
    r.run(f"graph <- {code}")
    assert_same_table(r("hcg_edges(graph)"), graph.edges())
    assert_same_table(r("as.data.frame(hcg_adjacency(graph))"), graph.adjacency())
    assert list(r("rownames(hcg_adjacency(graph))")) == list(r("hcg_names(graph)")) == graph.names()
    assert list(r("hcg_names(graph, 'product', 'outcome')")) == graph.names("product", "outcome")
    roles = {role: list(names) for role, names in r("hcg_roles(graph)").items()}
    assert roles == {role: list(np.atleast_1d(names)) for role, names in graph.roles.items()}
    assert r("capture.output(graph)")[0] == repr(graph)
    assert_same_table(r("hcg_effects(graph)"), graph.effects())
    simulated = graph.simulate(5, seed=3).drop(
        columns="smoker", errors="ignore"
    )  # R spells it TRUE.
    assert_same_table(r("hcg_simulate(graph, 5, seed = 3)")[list(simulated)], simulated)


@pytest.mark.parametrize("model", MODELS)
def test_model_results_match_python(r, study, model):
    fit = fit_both(r, study, BASE_ARGUMENTS | MODELS[model])
    for method in ("effects", "draws", "edges", "heterogeneity", "diagnostics", "form"):
        assert_same_table(r(f"hcg_{method}(fit)"), getattr(fit, method)())
    for name in ("n_obs", "n_boot", "seed", "converged"):
        assert r(f"fit${name}")[0] == getattr(fit, name)
    assert_same_graph(r, "hcg_graph(fit)", fit.graph())
    assert_same_graph(r, "hcg_graph(fit, list(age = 30))", fit.graph({"age": 30}))


@pytest.mark.parametrize(("method", "arguments"), QUERIES)
def test_query_tables_match_python(r, study, method, arguments):
    expected = getattr(fit_both(r, study, BASE_ARGUMENTS), method)(**arguments)
    assert_same_table(
        r(f"do.call(hcg_{method}, c(list(fit), {r.format_value(arguments)}))"), expected
    )


@pytest.mark.parametrize(("model", "scale"), SCALES)
def test_scaled_tables_match_python(r, study, model, scale):
    fit = fit_both(r, study, BASE_ARGUMENTS | MODELS[model])
    on_scale = {"scale": scale}
    queries = {
        "effects": on_scale,
        "contrast": on_scale | {"at": {"age": 60}, "versus": {"age": 40}},
        "draws": on_scale,
        "heterogeneity": on_scale,
        "means": on_scale,
        "decompose": on_scale,
        "evalues": {},
        "sensitivity": {"rho": 0.25, "confounded": "treatment"},
    }
    for method, arguments in queries.items():
        code = f"suppressWarnings(do.call(hcg_{method}, c(list(fit), {r.format_value(arguments)})))"
        assert_same_table(r(code), getattr(fit, method)(**arguments))


def test_effects_for_each_row_match_python(r, study):
    fit = fit_both(
        r,
        study,
        BASE_ARGUMENTS | {"moderators": ["site", "smoker", "age", "grade"], "covariates": []},
    )
    assert_same_table(r("hcg_effects(fit, na.omit(study))"), fit.effects(study.dropna()))


def test_summary_matches_python_except_for_syntax(r, study):
    expected = repr(fit_both(r, study, BASE_ARGUMENTS).summary(level=0.9))
    actual = " ".join(r("capture.output(summary(fit, level = 0.9))"))
    assert "TRUE" in actual
    actual = translate_to_python_syntax(actual).replace("TRUE", "True").replace("FALSE", "False")
    assert actual.split() == expected.split()


def test_saved_fit_loads_in_other_language(r, study, tmp_path):
    fit, path = fit_both(r, study, BASE_ARGUMENTS), tmp_path / "größe.hcg"
    expected = fit.effects(AT, interval="bca")
    r.run(f"hcg_save(fit, {r.format_value(str(path))})")
    pd.testing.assert_frame_equal(
        hcgpy.load(path).effects(AT, interval="bca"), expected, atol=1e-10
    )
    fit.save(path)
    loaded = f"hcg_load({r.format_value(str(path))})"
    assert_same_table(r(f"hcg_effects({loaded}, {r.format_value(AT)}, interval = 'bca')"), expected)


def test_scenario_graphs_match_python(r):
    truth = hcgpy.scenario("S3")
    assert_same_graph(r, "hcg_scenario('S3')", truth)
    assert_same_table(r("hcg_effects(graph, list(X2 = 0:1))"), truth.effects({"X2": [0, 1]}))
    options = {"n": 20, "seed": 1, "errors": "skewed", "treatment": "binary"}
    assert_same_table(
        r(f"hcg_simulate(graph, {r.format_arguments(options)})"), truth.simulate(**options)
    )
    assert_same_graph(r, "hcg_do(hcg_scenario('S3'), c(0.5, -1))", truth.do([0.5, -1]))
    assert_same_graph(r, "hcg_do(hcg_scenario('S3'), c(X2 = 2))", truth.do({"X2": 2}))

    roles = truth.roles | {"covariates": "Z", "error_sd": 2}
    built = f"hcg_from_edges(hcg_edges(hcg_scenario('S3')), {r.format_arguments(roles)})"
    assert_same_graph(r, built, hcgpy.Graph.from_edges(truth.edges(), **roles))


def test_random_graph_and_comparison_match_python(r):
    options = {"n_mediators": 6, "n_moderators": 2, "density": 0.5, "mediator_density": 0.8}
    options |= {"weight_range": [1, 2], "seed": 4}
    graph = hcgpy.random_graph(**options)
    assert_same_graph(r, f"hcg_random_graph({r.format_arguments(options)})", graph)
    scores = hcgpy.compare_graphs(hcgpy.scenario("S3"), graph).to_frame().T
    assert_same_table(r("as.data.frame(t(hcg_compare_graphs(hcg_scenario('S3'), graph)))"), scores)


def test_nhefs_matches_python(r):
    assert_same_table(r("hcg_nhefs()"), hcgpy.datasets.nhefs())
