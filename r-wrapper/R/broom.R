#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' Tidy a fit, with broom's column names
#'
#' Packages that make tables, such as modelsummary, call these methods.
#'
#' @param x A fit, from [hcg()].
#' @inheritParams hcg_effects
#' @param conf.int Whether to include the intervals.
#' @param conf.level The confidence level.
#' @param ... Ignored, as by broom's methods. For ratios give `scale`, and not `exponentiate`.
#' @return `tidy()` returns the table of [hcg_effects()] with a `term` column, named as by
#'   [coef()][hcg_fit-methods], and with `std.error`, `conf.low`, `conf.high`, `p.value`,
#'   `bound.low` and `bound.high`. `glance()` returns one row, with `nobs`, `n.mediators`,
#'   `n.moderators`, `n.edges` (of the learned graph), `n.boot`, `seed` and `converged`.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' tidy(fit)
#' glance(fit)
#' @export
tidy.hcg_fit <- function(x, at = NULL,
                         conf.int = TRUE, conf.level = 0.95, # nolint: object_name_linter.
                         interval = "percentile", ...,
                         others = "given", scale = "difference", effect = NULL) {
  if (isTRUE(list(...)[["exponentiate"]])) {
    raise_warning("`exponentiate` is ignored. For ratios, give `scale`.")
  }
  table <- hcg_effects(x, at, conf.level, interval, others = others, scale = scale, effect = effect)
  term <- get_effect_names(table, names(at))
  statistics <- seq(match("estimate", names(table)), ncol(table))
  names(table)[statistics] <- chartr("_", ".", names(table)[statistics])
  reserved <- c("term", names(table)[statistics])
  is_duplicate <- names(table) %in% reserved & seq_along(table) < statistics[1]
  names(table)[is_duplicate] <- paste0("at_", names(table)[is_duplicate])
  cbind(term, table[conf.int | !names(table) %in% c("conf.low", "conf.high")])
}

#' @rdname tidy.hcg_fit
#' @export
glance.hcg_fit <- function(x, ...) {
  data.frame(
    nobs = x$n_obs,
    n.mediators = length(x$roles$mediators),
    n.moderators = length(x$roles$moderators),
    n.edges = sum(hcg_graph(x)$weights != 0),
    n.boot = x$n_boot,
    seed = x$seed,
    converged = x$converged
  )
}
