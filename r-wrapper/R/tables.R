#' Effects at chosen values of the moderators
#'
#' `hcg_effects()` gives the effects. `hcg_contrast()` gives each effect at `at` less the same
#' effect at `versus`. `hcg_draws()` gives each resample's effects.
#'
#' | Effect | Meaning |
#' |---|---|
#' | HTE | The total effect |
#' | HDE | The direct effect: the change with the mediators as under the control |
#' | HIE | The indirect effect: the change that the mediators carry |
#' | HDM | The part that runs from one mediator straight to the outcome |
#' | HIM | The part that runs on from one mediator through later ones |
#' | HTM | HDM and HIM together |
#' | interaction | HTE less HDE and HIE, under a non-identity link or a treatment interaction |
#'
#' @param x A fit, or a graph, whose effects are those of one more unit and have no intervals.
#' @param fit A fit, from [hcg()].
#' @param at A named list of moderator values, which gives their grid, or a data frame, which gives
#'   its rows. A data frame that has every moderator may have other columns too, which are not used.
#' @param by Instead of `at`, moderators or covariates whose observed values form subgroups. A
#'   number with more than 6 values is cut at its quartiles.
#' @param others How the moderators and covariates that `at` leaves out are averaged:
#'   conditional on the values `"given"`, or over their distribution in the whole `"sample"`.
#' @param scale `"difference"`, `"ratio"`, or for probabilities `"odds"`. A survival outcome also
#'   has `"rmst"`, the difference in restricted mean survival time, and `"hazard"`.
#' @param effect The effects to give, such as `"HIE"`; by default all.
#' @param groups A named list of sets of mediators. Each gets an HDM: the joint effect through
#'   its members.
#' @param adjust `"fdr"` or `"holm"` adds `p_adjusted`, adjusted across the mediators of each
#'   effect.
#' @param versus One profile, or one for each profile of `at`. `NULL` is the sample average.
#' @param level The confidence level.
#' @param interval `"percentile"`, `"normal"`, `"bca"`, or `"simultaneous"`, whose intervals hold
#'   for all rows of the table at once.
#' @return A data frame: the `at` columns, or the `by` columns and `n`; `treated`, if there are
#'   several arms or doses; `level`, for an ordinal or nominal outcome; `effect`,
#'   `mediator`, `estimate`, `std_error`, `conf_low`, `conf_high`, `p_value`; and `bound_low` and
#'   `bound_high`, the range of the estimate over plausible orders of the mediators. A moderator
#'   with one of these names gets the prefix `at_`. `hcg_draws()` has a row for each `draw`, with
#'   its `estimate` and bounds. An estimate that rests on too few rows, clusters or events has no
#'   interval.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' hcg_effects(fit, at = list(age = c(30, 60), sex = 1))
#' hcg_effects(fit, by = "sex", effect = "HIE")
#' hcg_contrast(fit, at = list(age = 60), versus = list(age = 30))
#' head(hcg_draws(fit))
#' @export
hcg_effects <- function(x, at = NULL, level = 0.95, interval = "percentile", by = NULL,
                        others = "given", scale = "difference", effect = NULL, groups = NULL,
                        adjust = NULL) {
  if (inherits(x, "hcg_graph")) {
    check_graph_arguments(match.call(), c("x", "at"))
    return(query_graph(x, "effects", at = prepare_profiles(x, at)))
  }
  query_fit(
    x, "effects",
    at = prepare_profiles(x, at), level = level, interval = interval, by = by, others = others,
    scale = scale, effect = effect, groups = as_named_list(groups), adjust = adjust
  )
}

#' @rdname hcg_effects
#' @export
hcg_contrast <- function(fit, at, versus, level = 0.95, interval = "percentile", others = "given",
                         scale = "difference") {
  query_fit(
    fit, "contrast",
    at = prepare_profiles(fit, at), versus = prepare_profiles(fit, versus),
    level = level, interval = interval, others = others, scale = scale
  )
}

#' @rdname hcg_effects
#' @export
hcg_draws <- function(fit, at = NULL, others = "given", scale = "difference") {
  query_fit(fit, "draws", at = prepare_profiles(fit, at), others = others, scale = scale)
}

check_graph_arguments <- function(call, allowed) {
  extra <- setdiff(names(call), c("", allowed))
  if (length(extra)) {
    raise_input_error("`", extra[1], "` needs a fit: a graph has no intervals and no data.")
  }
}

#' Effect heterogeneity and regions of significance
#'
#' `hcg_heterogeneity()` gives each effect's slope in each moderator; that of HIE is the index of
#' moderated mediation. `hcg_regions()` says where along a numeric moderator each effect differs
#' from zero (Johnson-Neyman regions). A slope holds the other moderators as they are in the
#' sample. On a ratio `scale`, it is the factor by which the ratio changes.
#'
#' @inheritParams hcg_effects
#' @param moderator The name of a numeric moderator.
#' @return A data frame. In that of `hcg_heterogeneity()`, `change` says what the slope is taken
#'   over: one unit, a level against the first, or one unit between two knots of a spline.
#'   `joint_p_value` tests that the effect has no slope in any moderator. That of `hcg_regions()`
#'   cuts the observed range into pieces from `start` to `end`, in which `sign` is `"positive"`,
#'   `"negative"` or `"uncertain"`.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' hcg_heterogeneity(fit)
#' hcg_regions(fit, "age")
#' @export
hcg_heterogeneity <- function(fit, level = 0.95, interval = "percentile", scale = "difference",
                              effect = NULL) {
  query_fit(
    fit, "heterogeneity", level = level, interval = interval, scale = scale, effect = effect
  )
}

#' @rdname hcg_heterogeneity
#' @export
hcg_regions <- function(fit, moderator, level = 0.95, interval = "percentile", others = "given",
                        effect = NULL) {
  query_fit(
    fit, "regions",
    moderator = moderator, level = level, interval = interval, others = others, effect = effect
  )
}

#' The effect along each chain of mediators
#'
#' The effect when the treatment acts along one chain alone. With identity links and no
#' mediator splines, these path-specific effects sum to HIE.
#'
#' @inheritParams hcg_effects
#' @param max_paths The maximum number of chains to list for each profile.
#' @return A data frame with a row for each `path`, largest first. The chains follow the learned
#'   order; `bound_low` and `bound_high` give their range over plausible orders, which the intervals
#'   cover. `oriented` says that the data fix the direction of every edge at the chain's mediators.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' hcg_paths(fit, at = list(age = 45))
#' @export
hcg_paths <- function(fit, at = NULL, max_paths = 100, level = 0.95, interval = "percentile",
                      others = "given") {
  query_fit(
    fit, "paths",
    at = prepare_profiles(fit, at), max_paths = max_paths, level = level, interval = interval,
    others = others
  )
}

#' Sensitivity to unmeasured confounding
#'
#' HIE and each HDM as they would be under unmeasured confounding of a mediator and the outcome.
#'
#' @inheritParams hcg_effects
#' @param rho Correlations between the errors of the mediator and the outcome, given the other
#'   mediators: by default -0.9 to 0.9 in steps of 0.1.
#' @param confounded With `"treatment"` the table has HTE and HDE, and `rho` is the correlation
#'   between the outcome's error and the treatment's residual given the baseline columns.
#' @return A data frame with a row for each profile, `effect`, confounded `mediator` and `rho`.
#'   `rho_zero` is the correlation nearest 0 that makes the estimate zero under a plausible order;
#'   `rho_zero_low` and `rho_zero_high` give its range.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' hcg_sensitivity(fit, rho = c(0, 0.3))
#' @export
hcg_sensitivity <- function(fit, at = NULL, rho = NULL, level = 0.95, interval = "percentile",
                            others = "given", confounded = "mediators") {
  query_fit(
    fit, "sensitivity",
    at = prepare_profiles(fit, at), rho = rho, level = level, interval = interval, others = others,
    confounded = confounded
  )
}

#' The edges of a fit or a graph
#'
#' An interaction is named like `age:qsmk`. A factor or spline has a row for each of its columns,
#' such as `education[2]`, and they are selected together.
#'
#' @inheritParams hcg_effects
#' @param x A fit, or a graph.
#' @return A data frame with `source`, `target` and `weight`. For a fit it lists every admissible
#'   edge, a pair of mediators once, and also has `conf_low` and `conf_high`; `selected`, whether
#'   the edge is in the learned graph; `oriented`, whether every plausible order agrees on its
#'   direction; `frequency`, the proportion of resamples that select it, which is the sum of
#'   `frequency_forward` and `frequency_reverse`; and for an interaction `origin`, the moderator's
#'   value at which it vanishes. The weight of a nonlinear edge is its average slope.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' subset(hcg_edges(fit), selected)
#' hcg_edges(hcg_scenario("S1"))
#' @export
hcg_edges <- function(x, level = 0.95, interval = "percentile") {
  if (inherits(x, "hcg_graph")) {
    check_graph_arguments(match.call(), "x")
    return(query_graph(x, "edges"))
  }
  query_fit(x, "edges", level = level, interval = interval)
}

#' Selected nonlinear terms
#'
#' The spline and interaction terms that `form = "learn"` added to the paper's linear equations.
#'
#' @inheritParams hcg_effects
#' @return A data frame, with no rows if nothing was added: the `term`'s label; its `kind`; the
#'   `equation` in which it was selected, and the `p_value` there; and `movement`, the largest
#'   change in HTE, HDE, HIE, an HDM or a slope from omitting it, in standard errors.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' hcg_form(fit)
#' @export
hcg_form <- function(fit) {
  query_fit(fit, "form")
}

#' Model diagnostics
#'
#' Checks for an influential row, poor overlap, differential attrition, sparse cells, an omitted
#' spline or interaction, unequal variances under `noise = "equal"`, unstable or unoriented edges,
#' and problems in the resamples.
#'
#' @inheritParams hcg_effects
#' @return A data frame with `check`, `subject`, `finding`, `advice` and `p_value`. It has no rows
#'   if nothing was found.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' hcg_diagnostics(fit)
#' @export
hcg_diagnostics <- function(fit) {
  query_fit(fit, "diagnostics")
}
