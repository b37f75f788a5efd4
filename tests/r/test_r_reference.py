"""hcgpy against recorded values and against lm, glm, lavaan, mediation and boot, run here.

The data of psych and mediation are GPL, so they are read from those packages and never stored.
"""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hcgpy

fit_linear = partial(hcgpy.fit, form="linear")

RECORDED = {"rtol": 0, "atol": 1e-5}  # six decimals were kept
EXACT = {"rtol": 0, "atol": 1e-9}  # both sides solve least squares
OPTIMIZED = {"rtol": 0, "atol": 1e-5}  # the other side stops an optimizer
JOBS = ["depress1", "econ_hard", "sex", "age", "occp", "marital", "nonwhite", "educ", "income"]
FRAMING = ["age", "educ", "gender", "income"]
TAL_OR = """
    import ~ a1 * cond
    pmi ~ a2 * cond + d * import
    reaction ~ c * cond + b1 * import + b2 * pmi
    HTE := c + a1 * b1 + (a2 + a1 * d) * b2
    HDE := c
    HIE := a1 * b1 + (a2 + a1 * d) * b2
    HDM1 := a1 * b1
    HDM2 := (a2 + a1 * d) * b2
    HTM1 := a1 * (b1 + d * b2)
    HTM2 := HDM2
    HIM1 := a1 * d * b2
"""
STUDENT = """
    late ~ a * fight + gender + income
    score ~ c * fight + b * late + gender + income
    HTE := c + a * b
    HDE := c
    HIE := a * b
"""
STUDENT_ROLES = ("fight", "score", "late", (), ["gender", "income"])


def load_r_data(r, package, name):
    """A data set, which is also left in R's `d`."""
    r.run(f"d <- {package}::{name}")
    return r("d")


def select_effects(table, *effects, column="estimate"):
    return np.concatenate([table.loc[table["effect"] == e, column] for e in effects])


def get_overall_effects(fit, column="estimate", **query):
    return select_effects(fit.effects(**query), "HTE", "HDE", "HIE", column=column)


def run_lavaan(r, model, options):
    """The parameters that `model` defines."""
    return r(f"""
        model <- lavaan::sem({r.format_value(model)}, d, {options})
        subset(as.data.frame(lavaan::parameterEstimates(model)), op == ":=")
    """)


def run_mediate(r, mediator_model, outcome_model, treatment, mediator, options):
    """Total, direct and indirect effect, each with the other path held at control."""
    return r(f"""
        set.seed(1)
        m <- {mediator_model}
        y <- {outcome_model}
        result <- suppressMessages(mediation::mediate(
          m, y, treat = "{treatment}", mediator = "{mediator}", {options}
        ))
        with(result, data.frame(
          estimate = c(tau.coef, z0, d0), std_error = c(sd(tau.sims), sd(z0.sims), sd(d0.sims)),
          low = c(tau.ci[1], z0.ci[1], d0.ci[1]), high = c(tau.ci[2], z0.ci[2], d0.ci[2])
        ))
    """)


def assert_limits_agree(table, low, high, resamples):
    """Within four Monte Carlo errors, given each side's number of resamples.

    A 2.5% quantile of B normal draws has a standard error of 2.67 / √B standard deviations.
    """
    tolerance = 4 * 2.67 * np.sqrt(sum(1 / b for b in resamples)) * table["std_error"].to_numpy()
    np.testing.assert_array_less(np.abs(table["conf_low"].to_numpy() - low), tolerance)
    np.testing.assert_array_less(np.abs(table["conf_high"].to_numpy() - high), tolerance)


def fit_tal_or(r, **options):
    data = load_r_data(r, "psych", "Tal.Or")
    return fit_linear(data, "cond", "reaction", ["import", "pmi"], seed=1, **options)


def test_effects_without_order_match_recorded_values(r):
    fit = fit_tal_or(r, n_boot=0)
    table, edges = fit.effects(), fit.edges()
    assert_allclose(get_overall_effects(fit), [0.495690, 0.103391, 0.392299], **RECORDED)
    assert_allclose(select_effects(table, "HDM"), [0.203344, 0.188955], **RECORDED)
    assert_allclose(
        select_effects(table, "HTM", column="bound_low"), [0.203344, 0.188955], **RECORDED
    )
    assert_allclose(
        select_effects(table, "HTM", column="bound_high"), [0.252095, 0.241335], **RECORDED
    )
    between = edges[["source", "target"]].isin(["import", "pmi"]).all(axis=1)
    assert edges.loc[between, "oriented"].tolist() == [False]


def test_paths_match_recorded_values(r):
    paths = fit_tal_or(r, order=["import", "pmi"], n_boot=0).paths()
    assert paths["path"].tolist() == ["import", "pmi", "import -> pmi"]
    assert_allclose(paths["estimate"], [0.203344, 0.140204, 0.048750], **RECORDED)


def test_serial_mediation_matches_lavaan(r):
    table = fit_tal_or(r, order=["import", "pmi"], n_boot=20_000).effects().head(8)
    expected = run_lavaan(r, TAL_OR, "se = 'bootstrap', bootstrap = 600, iseed = 1, test = 'none'")
    assert_allclose(table["estimate"], expected["est"], **OPTIMIZED)
    assert_limits_agree(table, expected["ci.lower"], expected["ci.upper"], (20_000, 600))


def test_bca_intervals_match_boot(r):
    fit = fit_tal_or(r, order=["import", "pmi"], n_boot=100_000)
    low, high = r("""
        set.seed(1)
        x <- cbind(1, as.matrix(d[c("cond", "import", "pmi", "reaction")]))
        compute_indirect_effects <- function(x, i) {
          a <- .lm.fit(x[i, 1:2], x[i, 3:4])$coefficients[2, ]
          a * .lm.fit(x[i, 1:4], x[i, 5])$coefficients[3:4]
        }
        draws <- boot::boot(x, compute_indirect_effects, 40000)
        sapply(1:2, function(k) {
          influence <- boot::empinf(draws, index = k, type = "jack")
          boot::boot.ci(draws, type = "bca", index = k, L = influence)$bca[4:5]
        })
    """).reshape(2, 2, order="F")
    assert_limits_agree(fit.effects(interval="bca")[3:5], low, high, (100_000, 40_000))
    with pytest.raises(AssertionError):  # The check is tight enough to tell the methods apart.
        assert_limits_agree(fit.effects()[3:5], low, high, (100_000, 40_000))


def test_moderated_mediation_matches_lm(r):
    data, sexism = load_r_data(r, "psych", "Garcia"), [4.333215, 5.116977, 5.900738]
    fit = fit_linear(data, "prot2", "liking", "respappr", "sexism", n_boot=0)
    actual = select_effects(fit.effects({"sexism": sexism}), "HIE", "HDE")
    recorded = [0.295739, 0.523808, 0.751877, -0.456429, -0.031192, 0.394046]
    assert_allclose(actual, recorded, **RECORDED)
    assert_allclose(select_effects(fit.heterogeneity(), "HIE"), [0.290993], **RECORDED)
    expected = r(f"""
        m <- coef(lm(respappr ~ prot2 * sexism, d))
        y <- coef(lm(liking ~ prot2 * sexism + respappr, d))
        at <- function(b) b[["prot2"]] + b[["prot2:sexism"]] * {r.format_value(sexism)}
        c(at(m) * y[["respappr"]], at(y))
    """)
    assert_allclose(actual, expected, **EXACT)


def test_three_arm_effects_match_lm(r):
    data = load_r_data(r, "psych", "Garcia").astype({"protest": "category"})
    table = fit_linear(data, "protest", "liking", "respappr", control=0, n_boot=0).effects()
    actual = select_effects(table, "HIE", "HDE")
    assert select_effects(table, "HIE", column="treated").tolist() == [1, 2]
    assert_allclose(actual, [0.519502, 0.663298, -0.003699, -0.220208], **RECORDED)
    expected = r("""
        y <- coef(lm(liking ~ factor(protest) + respappr, d))
        c(coef(lm(respappr ~ factor(protest), d))[2:3] * y[["respappr"]], y[2:3])
    """)
    assert_allclose(actual, expected, **EXACT)


def fit_jobs(r, operator, **options):
    """hcgpy's total, direct and indirect effects, and mediate's. Its models are left in `m` and `y`."""
    data, covariate_terms = load_r_data(r, "mediation", "jobs"), " + ".join(JOBS)
    fit = fit_linear(
        data, "treat", "depress2", "job_seek", (), JOBS, n_boot=4000, seed=1, **options
    )
    m = f"lm(job_seek ~ treat + {covariate_terms}, d)"
    y = f"lm(depress2 ~ treat {operator} job_seek + {covariate_terms}, d)"
    return fit.effects().head(3), run_mediate(
        r, m, y, "treat", "job_seek", "boot = TRUE, sims = 400"
    )


def test_linear_effects_match_mediate(r):
    table, expected = fit_jobs(r, "+")
    assert_allclose(table["estimate"], [-0.050522, -0.036789, -0.013733], **RECORDED)
    assert_allclose(table["estimate"], expected["estimate"], **EXACT)
    assert_limits_agree(table, expected["low"], expected["high"], (4000, 400))


def test_treatment_mediator_interaction_matches_mediate(r):
    """mediate draws the mediator's errors, so here its HDE and HTE change with its seed.

    Both carry the interaction's slope times the mean of those draws. So the recorded -0.037024 and
    -0.048765 fix only their difference, and the exact values come from lm.
    """
    table, expected = fit_jobs(r, "*", interactions="treatment:mediator")
    total, direct, indirect = table["estimate"]
    assert_allclose([indirect, total - direct], [-0.018543, -0.048765 + 0.037024], **RECORDED)
    r_total, r_direct, r_indirect = expected["estimate"]
    assert_allclose([indirect, total - direct], [r_indirect, r_total - r_direct], **EXACT)
    exact = r("""
        mean_outcome <- function(a, b) {
          mean(predict(y, transform(d, treat = a, job_seek = predict(m, transform(d, treat = b)))))
        }
        c(mean_outcome(1, 1), mean_outcome(1, 0), mean_outcome(0, 1)) - mean_outcome(0, 0)
    """)
    assert_allclose(table["estimate"], exact, **EXACT)
    noise = r("abs(coef(y)[['treat:job_seek']]) * sigma(m) / sqrt(nrow(d))")[0]
    assert_allclose([r_direct, -0.037024], direct, rtol=0, atol=3 * noise)
    assert_limits_agree(table, expected["low"], expected["high"], (4000, 400))


def test_probit_effects_match_mediate(r):
    data, covariate_terms = load_r_data(r, "mediation", "framing"), " + ".join(FRAMING)
    fit = fit_linear(data, "treat", "cong_mesg", "emo", (), FRAMING, link="probit", n_boot=0)
    assert_allclose(get_overall_effects(fit), [0.0967, 0.0116, 0.0841], rtol=0, atol=0.003)
    m = f"lm(emo ~ treat + {covariate_terms}, d)"
    y = f"glm(cong_mesg ~ treat + emo + {covariate_terms}, binomial('probit'), d)"
    expected = run_mediate(r, m, y, "treat", "emo", "sims = 1000")
    # mediate averages over draws of the coefficients, which moves its estimates a little.
    np.testing.assert_array_less(
        np.abs(get_overall_effects(fit) - expected["estimate"]), expected["std_error"] / 5
    )


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_binary_outcome_matches_glm(r, link):
    data = load_r_data(r, "mediation", "framing")
    fit = fit_linear(data, "treat", "cong_mesg", "emo", (), ["age", "income"], link=link, n_boot=0)
    r.run(f"""
        y <- glm(cong_mesg ~ treat + emo + age + income, binomial("{link}"), d, epsilon = 1e-14)
        a <- coef(lm(emo ~ treat + age + income, d))[["treat"]]
        risk <- function(direct, indirect) {{
          counterfactual <- transform(d, treat = direct, emo = emo + a * (indirect - treat))
          mean(predict(y, counterfactual, type = "response"))
        }}
    """)
    weights = fit.edges().query("target == 'cong_mesg'").set_index("source")["weight"]
    assert_allclose(weights[["treat", "emo", "age", "income"]], r("coef(y)[-1]"), **OPTIMIZED)
    expected = r("c(risk(1, 1), risk(1, 0), risk(0, 1)) - risk(0, 0)")
    assert_allclose(get_overall_effects(fit), expected, **OPTIMIZED)


def test_binary_mediator_matches_glm(r):
    data = load_r_data(r, "mediation", "jobs")
    fit = fit_linear(data, "treat", "depress2", "job_dich", (), ["age", "depress1"], n_boot=0)
    expected = r("""
        m <- glm(job_dich ~ treat + age + depress1, binomial, d, epsilon = 1e-14)
        y <- coef(lm(depress2 ~ treat + job_dich + age + depress1, d))
        mean_probability <- function(a) mean(predict(m, transform(d, treat = a), type = "response"))
        parts <- c(y[["treat"]], y[["job_dich"]] * (mean_probability(1) - mean_probability(0)))
        c(sum(parts), parts)
    """)
    assert_allclose(get_overall_effects(fit), expected, **OPTIMIZED)


def test_sensitivity_matches_medsens(r):
    data, covariate_terms = load_r_data(r, "mediation", "jobs"), "age + depress1"
    m, y = (
        f"lm(job_seek ~ treat + {covariate_terms}, d)",
        f"lm(depress2 ~ treat + job_seek + {covariate_terms}, d)",
    )
    run_mediate(r, m, y, "treat", "job_seek", "sims = 10")
    expected = r("mediation::medsens(result, eps = 1e-14)[c('rho', 'd0')]")
    fit = fit_linear(data, "treat", "depress2", "job_seek", (), ["age", "depress1"], n_boot=0)
    table = fit.sensitivity(rho=expected["rho"])
    assert_allclose(select_effects(table, "HIE"), expected["d0"], **OPTIMIZED)
    rho_zero = r(f"cor(resid(m), resid(lm(depress2 ~ treat + {covariate_terms}, d)))")[0]
    assert_allclose(table["rho_zero"], rho_zero, **EXACT)


def test_splines_match_lm_with_ns(r):
    data, ages = load_r_data(r, "mediation", "jobs"), [22, 35.5, 60]
    options = {"splines": {"age": 3, "econ_hard": 2, "depress1": 4}, "control": 2, "treated": 3.5}
    fit = fit_linear(
        data, "econ_hard", "depress2", "job_seek", "age", "depress1", n_boot=0, **options
    )
    expected = r(f"""
        ns <- splines::ns
        m <- lm(job_seek ~ ns(econ_hard, 2) * ns(age, 3) + ns(depress1, 4), d)
        y <- update(m, depress2 ~ . + job_seek)
        at <- function(a) data.frame(econ_hard = a, age = {r.format_value(ages)}, depress1 = 2, job_seek = 4)
        compute_contrast <- function(model) predict(model, at(3.5)) - predict(model, at(2))
        c(compute_contrast(y), compute_contrast(m) * coef(y)[["job_seek"]])
    """)
    assert_allclose(select_effects(fit.effects({"age": ages}), "HDE", "HIE"), expected, **EXACT)


def load_student(r):
    """mediation::student, with sampling weights that change the estimates."""
    load_r_data(r, "mediation", "student")
    r.run("d$w <- 1 + 3 * (d$late > 2) * d$fight + d$SCH_ID %% 3")
    return r("d[c('fight', 'score', 'late', 'gender', 'income', 'w', 'SCH_ID')]")


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ({"cluster": "SCH_ID"}, "cluster = 'SCH_ID'"),
        ({"weights": "w"}, "sampling.weights = 'w'"),
        ({"cluster": "SCH_ID", "weights": "w"}, "cluster = 'SCH_ID', sampling.weights = 'w'"),
    ],
)
def test_clusters_and_weights_match_lavaan(r, arguments, options):
    fit = fit_linear(load_student(r), *STUDENT_ROLES, n_boot=4000, seed=1, **arguments)
    expected = run_lavaan(r, STUDENT, options)
    assert_allclose(get_overall_effects(fit), expected["est"], **OPTIMIZED)
    # Resampling errs by 1.1%, and so does pooling rows; the sandwich is itself an approximation.
    assert_allclose(get_overall_effects(fit, "std_error"), expected["se"], rtol=0.06)


def test_missing_ml_matches_lavaan_fiml(r):
    load_r_data(r, "psych", "Tal.Or")
    data = r("""
        set.seed(1)
        for (name in c("import", "pmi", "reaction")) d[runif(nrow(d)) < 0.1 + 0.15 * d$cond, name] <- NA
        d
    """)
    order = ["import", "pmi"]
    fit = fit_linear(data, "cond", "reaction", order, order=order, missing="ml", n_boot=0)
    expected = run_lavaan(r, TAL_OR, "missing = 'ml'")
    assert_allclose(fit.effects()["estimate"].head(8), expected["est"], **OPTIMIZED)
    assert fit.n_obs > len(data.dropna())
