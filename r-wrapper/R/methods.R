#' Standard methods for a fit
#'
#' An effect's name is that of [hcg_effects()], followed by its mediator if it has one, as in
#' `HDM:dbp`. If the treatment has several arms, the arm follows in brackets, as does the level
#' of an ordinal or nominal outcome.
#'
#' @param object A fit, from [hcg()].
#' @inheritParams hcg_effects
#' @param parm The names or numbers of effects; by default all.
#' @param newdata A data frame that has every moderator. By default it is the rows that were used,
#'   which a linear fit to more than 50,000 rows does not keep.
#' @param ... Not used.
#' @return
#' * `coef()`: the effects averaged over the sample, as a named vector.
#' * `confint()`: their intervals, as a matrix.
#' * `vcov()`: their covariance matrix, named as by `coef()`. It is that of [hcg_draws()], and its
#'   diagonal has the squared standard errors of [hcg_effects()]. An effect whose interval is
#'   withheld has `NA`.
#' * `predict()`: a data frame with each row's `HTE`, `HDE` and `HIE`, under the row names of
#'   `newdata`. They are conditional average treatment effects (CATE) given that row's moderators,
#'   and `NA` where a moderator is missing. They can be nonlinear in the moderators, and are shrunk
#'   towards the average effect. For a row of the study, the deviation from the average is
#'   cross-fitted. Check them with [hcg_calibration()]. For intervals use
#'   `hcg_effects(fit, at = newdata)`.
#' * `nobs()`: the number of rows used.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' coef(fit)
#' confint(fit, "HIE", interval = "bca")
#' vcov(fit)[1:3, 1:3]
#' predict(fit, data.frame(age = c(30, 60), sex = 0:1))
#' nobs(fit)
#' @name hcg_fit-methods
NULL

#' @rdname hcg_fit-methods
#' @importFrom stats coef
#' @export
coef.hcg_fit <- function(object, ...) {
  check_no_dots(...)
  table <- call_core("estimate_effects", fit = object, at = NULL)
  stats::setNames(table$estimate, get_effect_names(table))
}

#' @rdname hcg_fit-methods
#' @importFrom stats confint
#' @export
confint.hcg_fit <- function(object, parm, level = 0.95, interval = "percentile", ...) {
  check_no_dots(...)
  table <- hcg_effects(object, level = level, interval = interval)
  percent <- format(50 + c(-50, 50) * level, trim = TRUE, scientific = FALSE, digits = 3)
  limits <- cbind(table$conf_low, table$conf_high)
  dimnames(limits) <- list(get_effect_names(table), paste(percent, "%"))
  if (missing(parm)) {
    return(limits)
  }
  unknown <- setdiff(parm, if (is.numeric(parm)) seq_len(nrow(limits)) else rownames(limits))
  if (length(unknown)) {
    raise_input_error("`parm` has '", unknown[1], "', not an effect. See names(coef(fit)).")
  }
  limits[parm, , drop = FALSE]
}

#' @rdname hcg_fit-methods
#' @importFrom stats vcov
#' @export
vcov.hcg_fit <- function(object, ...) {
  if (!object$n_boot) {
    raise_input_error("vcov() needs resamples, and `n_boot` was 0. Refit with `n_boot` above 0.")
  }
  table <- hcg_effects(object)
  draws <- matrix(hcg_draws(object)$estimate, nrow = object$n_boot)
  covariance <- stats::cov(draws)
  # With sparse data an effect's draws are inflated for its interval; its standard error is not.
  draw_sd <- sqrt(diag(covariance))
  scale_factor <- ifelse(draw_sd > 0, table$std_error / draw_sd, 0)
  names <- get_effect_names(table)
  structure(covariance * outer(scale_factor, scale_factor), dimnames = list(names, names))
}

#' @rdname hcg_fit-methods
#' @importFrom stats predict
#' @export
predict.hcg_fit <- function(object, newdata = NULL, ...) {
  check_no_dots(...)
  predictions <- query_fit(object, "predict", data = select_prediction_columns(object, newdata))
  copy_row_names(predictions, newdata)
}

#' @rdname hcg_fit-methods
#' @importFrom stats nobs
#' @export
nobs.hcg_fit <- function(object, ...) {
  object$n_obs
}

# Build a name for each row of a table of effects.
get_effect_names <- function(table, moderators = character()) {
  names <- ifelse(is.na(table$mediator), table$effect, paste0(table$effect, ":", table$mediator))
  for (column in c("treated", "level")) {
    # A moderator whose name collides with this column has the prefix "at_".
    is_result_column <- !column %in% moderators || paste0("at_", column) %in% names(table)
    if (is_result_column && column %in% names(table)) {
      names <- paste0(names, "[", table[[column]], "]")
    }
  }
  names
}
