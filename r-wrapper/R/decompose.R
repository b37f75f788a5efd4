#' Potential outcome means, the decomposition of the total effect, and E-values
#'
#' `hcg_means()` gives the mean, or the risk, of each of four potential outcomes. Y(1, M(0)) is the
#' outcome under treatment, with the mediators at their values under the control. With
#' `scale = "rmst"` the means are restricted mean survival times.
#'
#' `hcg_decompose()` gives the total effect and its components under their standard names. TE is
#' PNDE plus TNIE, and also TNDE plus PNIE; ratios multiply. PNDE is HDE, and PNIE is HIE. CDE is
#' the controlled direct effect. PM, the proportion mediated, is TNIE as a share of TE, or of its
#' excess over 1. It has no interval if TE may be zero.
#'
#' `hcg_evalues()` gives the minimum risk ratio that an unmeasured confounder would need with both
#' the cause and the outcome to explain an effect away (VanderWeele and Ding, 2017).
#'
#' @inheritParams hcg_effects
#' @param hold Values by mediator name, at which CDE holds them. Any other mediator is held at its
#'   mean or first level.
#' @return A data frame. In that of `hcg_evalues()`, `ratio` is the effect as a ratio of risks or
#'   rates, which for a continuous outcome is approximated from the standardized effect. `e_value`
#'   is that of the ratio, and `e_value_limit` that of the confidence limit nearer 1.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", "wt82_71", covariates = "age", seed = 1)
#' hcg_means(fit)
#' hcg_decompose(fit, hold = c(wt82_71 = 0))
#' hcg_evalues(fit)
#' @export
hcg_means <- function(fit, at = NULL, level = 0.95, interval = "percentile", others = "given",
                      scale = "difference") {
  query_fit(
    fit, "means",
    at = prepare_profiles(fit, at), level = level, interval = interval, others = others,
    scale = scale
  )
}

#' @rdname hcg_means
#' @export
hcg_decompose <- function(fit, at = NULL, level = 0.95, interval = "percentile", hold = NULL,
                          others = "given", scale = "difference") {
  query_fit(
    fit, "decompose",
    at = prepare_profiles(fit, at), level = level, interval = interval, hold = as_named_list(hold),
    others = others, scale = scale
  )
}

#' @rdname hcg_means
#' @export
hcg_evalues <- function(fit, at = NULL, level = 0.95, interval = "percentile", others = "given") {
  query_fit(
    fit, "evalues",
    at = prepare_profiles(fit, at), level = level, interval = interval, others = others
  )
}
