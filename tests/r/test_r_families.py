"""Families, surveys and imputation against survival, MASS, nnet, survey and mice, run here.

Their data sets are under the GPL or LGPL, so they are read from those packages and never stored.
"""

from functools import partial

import pytest
from numpy.testing import assert_allclose

import hcgpy

pytestmark = pytest.mark.filterwarnings("ignore::hcgpy.HcgWarning")

fit_linear = partial(hcgpy.fit, form="linear", seed=1)

OVERALL_EFFECTS = ["HTE", "HDE", "HIE"]
ROTTERDAM_COVARIATES = ["age", "meno", "grade"]
SCHOOL_ROLES = ("yr.rnd", "api00", "full", (), ["meals", "ell"])
NHEFS_ROLES = ("qsmk", "sbp", "wt82_71", (), ["age", "sex", "wt71"])
TERMS = "large + log_pgr + age + meno + grade"
# For each family: hcgpy's arguments, and R's coefficients with a row for each linear predictor.
OUTCOMES = {
    "coxph": (
        {"outcome": "years", "event": "death", "horizon": 5},
        f"""t(coef(survival::coxph(
          survival::Surv(years, death) ~ {TERMS}, d, weights = w, ties = "breslow",
          control = survival::coxph.control(eps = 1e-11)
        )))""",
    ),
    "glm": (
        {"outcome": "nodes", "offset": "log_years"},
        f"""t(coef(glm(
          nodes ~ {TERMS} + offset(log_years), poisson, d, weights = w, epsilon = 1e-13
        )))""",
    ),
    "polr": (
        {"outcome": "stage", "families": {"stage": "ordinal"}},
        f"t(fit_ordinal(factor(stage) ~ {TERMS}, d))",
    ),
    "multinom": (
        {"outcome": "stage", "families": {"stage": "nominal"}},
        f"fit_nominal(factor(stage) ~ {TERMS}, d)",
    ),
}


@pytest.fixture(scope="module")
def rotterdam(r):
    r.run("""
        rotterdam <- with(survival::rotterdam, data.frame(
          large = as.numeric(size != "<=20"), log_nodes = log1p(nodes), log_pgr = log1p(pgr), nodes,
          stage = findInterval(nodes, c(1, 4, 10)), years = dtime / 365.25,
          log_years = log(dtime / 365.25), death, age, meno, grade, weight = 0.5 + pid %% 5 / 2
        ))
        # Both stop on the change in the likelihood, which needs columns of similar scale to be exact.
        standardize_fitter <- function(fit) {
          function(formula, d) {
            terms <- labels(terms(formula))
            sds <- sapply(d[terms], sd)
            d[terms] <- scale(d[terms])
            environment(formula) <- environment()
            coefficients <- rbind(coef(suppressWarnings(fit(formula, d))))
            drop(sweep(coefficients[, terms, drop = FALSE], 2, sds, "/"))
          }
        }
        fit_ordinal <- standardize_fitter(function(formula, d) {
          MASS::polr(formula, d, weights = w, control = list(reltol = 1e-16, maxit = 1000))
        })
        fit_nominal <- standardize_fitter(function(formula, d) {
          nnet::multinom(formula, d, weights = w, reltol = 1e-16, maxit = 1000, trace = FALSE)
        })
    """)
    return r("rotterdam")


@pytest.fixture(scope="module")
def apistrat(r):
    r.run("""
        data(api, package = "survey")
        schools <- apistrat[c("yr.rnd", "api00", "full", "meals", "ell", "stype", "pw", "dnum")]
        schools$district <- paste(schools$stype, schools$dnum)
    """)
    return r("schools")


@pytest.fixture(scope="module")
def nhanes(r):
    """Two or three clusters a stratum, whose labels repeat from one stratum to the next."""
    r.run("""
        data(nhanes, package = "survey")
        participants <- with(nhanes, data.frame(
          female = RIAGENDR - 1, age = as.numeric(agecat), high = HI_CHOL, race = paste("race", race),
          psu = SDMVPSU, stratum = SDMVSTRA, weight = WTMEC2YR
        ))
    """)
    return r("participants")


@pytest.fixture(scope="module")
def smokers(r):
    """NHEFS with more values missing at random given age and sex, and mice's 20 completions of it."""
    r.run("""
        smokers <- hcg_nhefs()[c("qsmk", "sbp", "wt82_71", "age", "sex", "wt71")]
        set.seed(1)
        for (name in c("sbp", "wt82_71", "wt71")) {
          probability <- with(smokers, plogis(-2 + 0.04 * (age - 44) + 0.5 * sex))
          smokers[[name]][runif(nrow(smokers)) < probability] <- NA
        }
        imputed <- mice::mice(smokers, m = 20, method = "norm", printFlag = FALSE, seed = 1)
    """)
    return r("smokers"), [r(f"mice::complete(imputed, {k + 1})") for k in range(20)]


def get_overall_effects(fit, column="estimate", **query):
    return fit.effects(effect=OVERALL_EFFECTS, **query)[column].to_numpy()


def assert_weights(r, fit, node, code):
    """Assert that the edge weights into `node` equal R's matrix, with a row per linear predictor."""
    expected = r(f"as.data.frame({code})").drop(columns="(Intercept)", errors="ignore")
    edges = fit.edges()
    edges = edges[edges["target"].str.startswith(node)]
    actual = edges.pivot(index="target", columns="source", values="weight")
    assert sorted(actual) == sorted(expected)
    assert_allclose(actual[list(expected)], expected, rtol=0, atol=1e-6)


def assert_same_draws(r, fit):
    """Assert that R's variable `fit` has the same effects and draws as `fit`."""
    assert r("fit$n_obs")[0] == fit.n_obs
    for method in ("effects", "draws"):
        expected = getattr(fit, method)()["estimate"]
        assert_allclose(r(f"hcg_{method}(fit)$estimate"), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("weights", [None, "weight"])
@pytest.mark.parametrize("oracle", OUTCOMES)
def test_outcome_coefficients_match_r(r, rotterdam, oracle, weights):
    arguments, code = OUTCOMES[oracle]
    roles = {"treatment": "large", "mediators": "log_pgr", "covariates": ROTTERDAM_COVARIATES}
    fit = fit_linear(rotterdam, **roles, **arguments, weights=weights, n_boot=0)
    r.run(f"d <- transform(rotterdam, w = {weights or 1})")
    assert_weights(r, fit, arguments["outcome"], code)


@pytest.mark.parametrize("weights", [None, "weight"])
@pytest.mark.parametrize(
    ("family", "code"),
    [
        ("count", "t(coef(glm(stage ~ {}, poisson, d, weights = w, epsilon = 1e-13)))"),
        ("ordinal", "t(fit_ordinal(factor(stage) ~ {}, d))"),
        ("nominal", "fit_nominal(factor(stage) ~ {}, d)"),
    ],
)
def test_mediator_coefficients_match_r(r, rotterdam, family, code, weights):
    options = {"families": {"stage": family}, "weights": weights, "n_boot": 0}
    fit = fit_linear(rotterdam, "large", "death", "stage", (), ROTTERDAM_COVARIATES, **options)
    r.run(f"d <- transform(rotterdam, w = {weights or 1})")
    assert_weights(r, fit, "stage", code.format("large + age + meno + grade"))


def test_survival_effects_match_coxph_on_rotterdam(r, rotterdam):
    options = {"event": "death", "horizon": 5, "n_boot": 0}
    fit = fit_linear(rotterdam, "large", "years", "log_nodes", (), ROTTERDAM_COVARIATES, **options)
    risks, times = (fit.means(scale=scale)["estimate"] for scale in ("difference", "rmst"))
    expected = r("""
        shift <- coef(lm(log_nodes ~ large + age + meno + grade, rotterdam))[["large"]]
        cox <- survival::coxph(
          survival::Surv(years, death) ~ large + log_nodes + age + meno + grade, rotterdam, ties = "breslow"
        )
        hazard <- with(survival::basehaz(cox, centered = FALSE), max(hazard[time <= 5]))
        mapply(c(0, 1, 0, 1), c(0, 0, 1, 1), FUN = function(treated, mediator_arm) {
          mediator <- with(rotterdam, log_nodes + shift * (mediator_arm - large))
          counterfactual <- transform(rotterdam, large = treated, log_nodes = mediator)
          mean(1 - exp(-hazard * predict(cox, counterfactual, type = "risk", reference = "zero")))
        })
    """)
    assert_allclose(risks, expected, rtol=0, atol=1e-6)
    assert_allclose(risks, [0.1771, 0.2476, 0.2367, 0.3241], rtol=0, atol=1e-4)
    assert_allclose(times, [4.619, 4.457, 4.483, 4.273], rtol=0, atol=5e-4)
    assert_allclose(
        get_overall_effects(fit, scale="hazard")[1:], [1.4853, 1.4057], rtol=0, atol=5e-5
    )


def test_rate_ratios_match_recorded_values_on_rotterdam(rotterdam):
    options = {"families": {"nodes": "count"}, "n_boot": 0}
    fit = fit_linear(rotterdam, "large", "nodes", "log_pgr", (), ROTTERDAM_COVARIATES, **options)
    assert_allclose(
        get_overall_effects(fit, scale="ratio")[1:], [2.96456, 1.00638], rtol=0, atol=5e-6
    )


def run_svyglm(r, design, treatment, *formulas):
    """The treatment's coefficient in each regression, and its standard error."""
    return r(f"""
        coefficients <- sapply(c({", ".join(formulas)}), function(formula) {{
          coef(summary(survey::svyglm(formula, {design})))["{treatment}", 1:2]
        }})
        data.frame(estimate = coefficients[1, ], std_error = coefficients[2, ])
    """)


def test_stratified_standard_errors_match_svyglm(r, apistrat):
    fit = fit_linear(apistrat, *SCHOOL_ROLES, strata="stype", weights="pw", n_boot=2000)
    design = "survey::svydesign(~1, strata = ~stype, weights = ~pw, data = schools)"
    total = "api00 ~ yr.rnd + meals + ell"
    expected = run_svyglm(r, design, "yr.rndYes", total, f"{total} + full")
    assert_allclose(expected.iloc[1], [-2.83943, 15.51], rtol=5e-4)
    assert_allclose(get_overall_effects(fit)[:2], expected["estimate"], rtol=0, atol=1e-9)
    assert_allclose(get_overall_effects(fit, "std_error")[:2], expected["std_error"], rtol=0.1)


def test_two_psu_standard_errors_match_svyglm(r, nhanes):
    options = {"strata": "stratum", "cluster": "psu", "weights": "weight", "link": "identity"}
    fit = fit_linear(nhanes, "female", "high", "age", (), "race", **options, n_boot=2000)
    design = "survey::svydesign(~psu, strata = ~stratum, weights = ~weight, nest = TRUE, data = participants)"
    expected = run_svyglm(r, design, "female", "high ~ female + race", "high ~ female + race + age")
    assert_allclose(get_overall_effects(fit)[:2], expected["estimate"], rtol=0, atol=1e-9)
    assert_allclose(get_overall_effects(fit, "std_error")[:2], expected["std_error"], rtol=0.1)


def test_contrast_withholds_interval_for_single_treated_row(r, apistrat):
    assert len(apistrat.query("stype == 'H' and `yr.rnd` == 'Yes'")) == 1
    fit = fit_linear(apistrat, "yr.rnd", "api00", "full", "stype", ["meals", "ell"])
    expected = r(
        'coef(lm(api00 ~ yr.rnd * stype + meals + ell + full, schools))["yr.rndYes:stypeH"]'
    )
    with pytest.warns(hcgpy.HcgWarning, match="stype = H, yr.rnd = Yes in only 1 row"):
        contrast = fit.contrast({"stype": "H"}, {"stype": "E"}).set_index("effect")
    assert_allclose(contrast.loc["HDE", "estimate"], expected[0], rtol=0, atol=1e-9)
    slopes = fit.heterogeneity(effect=OVERALL_EFFECTS)
    high = slopes[slopes["change"].str.startswith("H")]
    assert len(high) == len(OVERALL_EFFECTS)
    for table in (contrast.loc[OVERALL_EFFECTS], high):
        assert table[["conf_low", "conf_high", "p_value"]].isna().all(axis=None)


def test_sensitivity_rho_zero_range_spans_both_orders(r):
    data, mediators = r("mediation::framing"), ["emo", "p_harm"]

    def get_harm_sensitivity(order):
        covariates = ["age", "gender", "educ", "income"]
        fit = fit_linear(data, "treat", "immigr", mediators, (), covariates, order=order, n_boot=0)
        return fit.sensitivity(rho=0).query("effect == 'HIE' and mediator == 'p_harm'").iloc[0]

    by_order = [get_harm_sensitivity(order)["rho_zero"] for order in (mediators, mediators[::-1])]
    assert_allclose(by_order, [-0.89, 0.61], rtol=0, atol=0.005)
    unordered = get_harm_sensitivity(None)
    assert_allclose(
        unordered[["rho_zero_low", "rho_zero_high"]].astype(float), by_order, rtol=0, atol=1e-6
    )
    assert_allclose(unordered["rho_zero"], by_order[1], rtol=0, atol=1e-6)


@pytest.fixture(scope="module")
def rubin(r, smokers):
    """HTE, HDE and HIE by Rubin's rules, from robust variances, as a bootstrap's are."""
    return r("""
        compute_influence <- function(model) {
          x <- model.matrix(model)
          x %*% solve(crossprod(x)) * residuals(model)
        }
        by_imputation <- sapply(mice::complete(imputed, "all"), simplify = "array", function(d) {
          m <- lm(wt82_71 ~ qsmk + age + sex + wt71, d)
          y <- lm(sbp ~ qsmk + age + sex + wt71 + wt82_71, d)
          a <- coef(m)[["qsmk"]]
          b <- coef(y)[["wt82_71"]]
          indirect <- a * compute_influence(y)[, "wt82_71"] + b * compute_influence(m)[, "qsmk"]
          rows <- cbind(compute_influence(y)[, "qsmk"], indirect)
          parts <- c(coef(y)[["qsmk"]], a * b)
          cbind(c(sum(parts), parts), colSums(cbind(rowSums(rows), rows)^2))
        })
        pooled <- lapply(1:3, function(k) mice::pool.scalar(by_imputation[k, 1, ], by_imputation[k, 2, ]))
        data.frame(estimate = sapply(pooled, `[[`, "qbar"), std_error = sqrt(sapply(pooled, `[[`, "t")))
    """)


def test_completed_data_sets_pool_by_rubins_rules(smokers, rubin):
    fit = fit_linear(smokers[1], *NHEFS_ROLES, n_boot=2000)
    assert_allclose(get_overall_effects(fit), rubin["estimate"], rtol=0, atol=1e-9)
    assert_allclose(get_overall_effects(fit, "std_error"), rubin["std_error"], rtol=0.15)


def test_imputation_matches_mice_with_rubins_rules(smokers, rubin):
    fit = fit_linear(smokers[0], *NHEFS_ROLES, missing="impute", n_boot=2000)
    assert fit.n_obs == len(smokers[0])
    # Each side's mean of 20 imputations has a Monte Carlo error of about 0.13 standard errors.
    assert_allclose(
        (get_overall_effects(fit) - rubin["estimate"]) / rubin["std_error"], 0, atol=0.5
    )
    assert_allclose(get_overall_effects(fit, "std_error"), rubin["std_error"], rtol=0.15)


def test_hcg_accepts_surv_column(r, rotterdam):
    options = {
        "covariates": ROTTERDAM_COVARIATES,
        "horizon": 5,
        "form": "linear",
        "n_boot": 39,
        "seed": 1,
    }
    r.run(f"""
        d <- rotterdam
        d$survival <- survival::Surv(d$years, d$death)
        fit <- hcg(d, "large", "survival", "log_nodes", {r.format_arguments(options)})
    """)
    fit = hcgpy.fit(rotterdam, "large", "years", "log_nodes", event="death", **options)
    assert_same_draws(r, fit)


@pytest.mark.parametrize(
    ("design", "columns"),
    [
        ("~1, strata = ~stype", {"strata": "stype"}),
        ("~dnum", {"cluster": "dnum"}),
        ("~district, strata = ~stype", {"strata": "stype", "cluster": "district"}),
    ],
)
def test_hcg_accepts_survey_design(r, apistrat, design, columns):
    r.run(f"""
        fit <- hcg(
          survey::svydesign({design}, weights = ~pw, data = schools), "yr.rnd", "api00", "full",
          covariates = c("meals", "ell"), form = "linear", n_boot = 39, seed = 1
        )
    """)
    assert_same_draws(r, fit_linear(apistrat, *SCHOOL_ROLES, weights="pw", **columns, n_boot=39))


def test_hcg_accepts_mids(r, smokers):
    r.run("""
        fit <- hcg(
          imputed, "qsmk", "sbp", "wt82_71",
          covariates = c("age", "sex", "wt71"), form = "linear", n_boot = 60, seed = 1
        )
    """)
    assert_same_draws(r, fit_linear(smokers[1], *NHEFS_ROLES, n_boot=60))


def test_hcg_accepts_nested_survey_design(r, apistrat):
    r.run("""
        fit <- hcg(
          survey::svydesign(~dnum, strata = ~stype, nest = TRUE, weights = ~pw, data = schools),
          "yr.rnd", "api00", "full", covariates = c("meals", "ell"), form = "linear", n_boot = 39, seed = 1
        )
    """)
    columns = {"weights": "pw", "strata": "stype", "cluster": "dnum"}
    assert_same_draws(r, fit_linear(apistrat, *SCHOOL_ROLES, **columns, n_boot=39))
