#' Conditional average treatment effects (CATE): calibration, subgroups and policies
#'
#' `hcg_calibration()` checks [predict()][hcg_fit-methods]. It gives the held-out total effect in
#' each quantile of the predicted one, and tests whether the predictions rank individuals better
#' than at random. `hcg_plot_calibration()` draws it.
#'
#' `hcg_subgroups()` finds groups that differ in the total effect, or in its mediation. Threshold
#' rules on the moderators are learned in one half of the rows. The model is then fitted to each
#' group's rows in the other half, so the search does not bias the intervals.
#'
#' `hcg_policy()` treats those whose predicted benefit exceeds the cost, and estimates what that
#' gains. With several arms or doses, each individual gets the one with the greatest net benefit.
#'
#' @inheritParams hcg_effects
#' @param quantiles The number of groups, from 2 to 20.
#' @param data Rows to sort into the groups, or to recommend a treatment for: a data frame that has
#'   every moderator. By default it is the rows that were used. Nothing is learned from it.
#' @param max_groups The maximum number of groups, from 2 to 8.
#' @param min_share The minimum proportion of the rows in a group.
#' @param cost The cost of treating one individual, in the units of the effects. It
#'   may be a vector named by arm.
#' @param better Whether a `"higher"` or a `"lower"` outcome is preferred. The default is higher,
#'   but a lower risk for a survival outcome. For an ordinal or nominal outcome, name the preferred
#'   levels.
#' @return `hcg_plot_calibration()` returns a ggplot2 object; see [plot.hcg_fit()]. The others
#'   return a list that prints as a short summary.
#' * `hcg_calibration()`: `table` has each `quantile`'s `n` rows, their mean `predicted` effect, and
#'   the held-out `estimate` with its interval. `test` has the slope of the held-out effect in the
#'   predicted one, and the one-sided `p_value` that it is above 0.
#' * `hcg_subgroups()`: `table` has each `subgroup`'s rule, its `n` rows, the `n_held_out` that its
#'   estimates come from, and the columns of [hcg_effects()]. It has no rows if none was subgroups.
#'   `graphs` and `fits` hold each group's graph and fit, by rule. `members` has each row's
#'   `subgroup`.
#' * `hcg_policy()`: `gains` has each treatment that could be given to `everyone`, the `share` whom
#'   the policy gives it, and the policy's held-out gain per person over giving it to all, net of
#'   costs. `assignments` has each row's `recommended` treatment and predicted `net_benefit`.
#'
#' `members` and `assignments` are `NULL` without `data` if a fit keeps only some of its rows, as a
#' linear fit to more than 50,000 does.
#' @examples
#' rows <- hcg_simulate(hcg_scenario("S3"), 1000, seed = 1, treatment = "binary")
#' fit <- hcg(rows, "A", "Y", paste0("M", 1:6), c("X1", "X2"), n_boot = 100, seed = 1)
#' hcg_calibration(fit)
#' hcg_plot_calibration(fit)
#' hcg_subgroups(fit, max_groups = 2)
#' hcg_policy(fit, cost = 0.5)
#' @export
hcg_calibration <- function(fit, quantiles = 5, level = 0.95) {
  new_answer(query_fit(fit, "calibration", quantiles = quantiles, level = level))
}

#' @rdname hcg_calibration
#' @export
hcg_plot_calibration <- function(fit, quantiles = 5, level = 0.95) {
  check_class(fit, "hcg_fit")
  as_ggplot(call_core(
    "export_figure",
    fit = fit, kind = "calibration", quantiles = quantiles, level = level
  ))
}

#' @rdname hcg_calibration
#' @export
hcg_subgroups <- function(fit, data = NULL, max_groups = 4, min_share = 0.1, level = 0.95) {
  subgroups <- query_fit(
    fit, "subgroups",
    data = select_prediction_columns(fit, data), max_groups = max_groups,
    min_share = min_share, level = level
  )
  subgroups["members"] <- list(copy_row_names(subgroups$members, data))
  new_answer(subgroups)
}

#' @rdname hcg_calibration
#' @export
hcg_policy <- function(fit, cost = 0, data = NULL, better = NULL, level = 0.95) {
  policy <- query_fit(
    fit, "policy",
    cost = as_named_list(cost), data = select_prediction_columns(fit, data),
    better = better, level = level
  )
  policy["assignments"] <- list(copy_row_names(policy$assignments, data))
  new_answer(policy)
}

new_answer <- function(fields) {
  structure(fields, class = "hcg_answer")
}

#' @export
print.hcg_answer <- function(x, ...) {
  writeLines(x$summary)
  invisible(x)
}

# Select the model's columns. Those other than the moderators let the core match training rows.
select_prediction_columns <- function(fit, data) {
  if (is.null(data)) {
    return(NULL)
  }
  check_class(data, "data.frame")
  select_model_columns(data, intersect(unlist(fit$roles), names(data)))
}

copy_row_names <- function(table, data) {
  if (is.null(data)) table else structure(table, row.names = .row_names_info(data, 0L))
}
