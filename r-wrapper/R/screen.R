#' Screen thousands of mediators
#'
#' Finds which of very many mediators carry the treatment's effect, at a given false discovery rate.
#' A mediator is discovered if the treatment affects it (the first path), and if it affects the
#' outcome given the treatment and the other mediators (the second path). It is deterministic.
#'
#' @inheritParams hcg
#' @param data A data frame or a `survey.design`. Rows that lack anything but a mediator are
#'   dropped.
#' @param treatment,outcome Column names. The outcome is continuous, binary, or a survival time
#'   with its `event`, which may be a `Surv` column.
#' @param mediators Names of numeric columns. Or a table with the rows of `data` in the same order,
#'   and a column for each mediator: a matrix, a data frame, or the paths of Parquet files. A matrix
#'   of doubles is not copied. Without column names, its columns are M1, M2 and so on.
#' @param moderators Columns, measured before the treatment, that may change either path. A mediator
#'   that acts for only some of their values is found too.
#' @param fdr The false discovery rate to control.
#' @param hidden_factors The number of latent factors, such as batch effects, to estimate from the
#'   mediators and adjust for. By default it is estimated if there are 100 or more mediators.
#' @param control The level of the treatment that the others are compared with.
#' @param event The name of a column with 1 for the event and 0 for censoring.
#' @param strata The name of a column of sampling strata. Only the fit uses them.
#' @return An object of class `hcg_screen`, for [hcg_table()], [hcg_fit()], [hcg_save()] and
#'   `plot()`. It keeps the discoveries' values, and not the matrix.
#' @examples
#' set.seed(1)
#' genes <- matrix(rnorm(300 * 2000), 300)
#' participants <- data.frame(A = rep(0:1, 150))
#' genes[, 7] <- genes[, 7] + participants$A
#' participants$Y <- 0.5 * genes[, 7] + rnorm(300)
#' screen <- hcg_screen(participants, "A", "Y", genes)
#' screen
#' head(hcg_table(screen))
#' plot(screen)
#' coef(hcg_fit(screen, seed = 1))
#' @export
hcg_screen <- function(data, treatment, outcome, mediators, moderators = character(),
                       covariates = character(), fdr = 0.05, hidden_factors = NULL,
                       control = NULL, event = NULL, weights = NULL, cluster = NULL, strata = NULL,
                       families = NULL, na = NULL, literal = character(), n_jobs = NULL,
                       progress = TRUE) {
  study <- list(data = data, event = event, weights = weights, cluster = cluster, strata = strata)
  study <- unpack_survey_design(study)
  check_class(study$data, "data.frame")
  row_labels <- list(get_row_labels(study$data), get_row_labels(mediators))
  study$data <- list(study$data)
  study <- unpack_surv_outcome(study, outcome)
  role_columns <- collect_column_names(treatment, outcome, moderators, covariates, study[-1])
  is_table <- length(dim(mediators)) > 1
  mediator_columns <- if (!is_table) {
    intersect(collect_column_names(mediators), names(study$data[[1]]))
  }
  arguments <- list(
    data = select_model_columns(study$data[[1]], c(role_columns, mediator_columns)),
    treatment = treatment, outcome = outcome,
    mediators = if (is.matrix(mediators)) colnames(mediators) else mediators,
    moderators = moderators, covariates = covariates, fdr = fdr, hidden_factors = hidden_factors,
    event = study$event, weights = study$weights, cluster = study$cluster, strata = study$strata,
    control = control, families = as_named_list(families), na = as_named_list(na),
    literal = literal, n_jobs = n_jobs, progress = progress, row_labels = row_labels
  )
  arguments <- Map(encode_value, arguments, names(arguments))
  arguments["matrix"] <- list(as_double_matrix(mediators))
  decode_value(call_bridge("hcgpy.screening.export.run_screen", arguments))
}

new_screen <- function(table, state) {
  structure(list(table = table, state = state), class = "hcg_screen")
}

# A screen that an older release stored with saveRDS() has no `state`. The core migrates its fields.
encode_screen <- function(screen) {
  if (is.null(screen$state)) {
    return(list(kind = "screen", fields = encode_list(unclass(screen), "screen")))
  }
  list(kind = "screen", state = screen$state)
}

# Return the row names, or NULL for automatic ones, which do not identify the rows.
get_row_labels <- function(table) {
  if (!is.data.frame(table) || is.character(attr(table, "row.names"))) rownames(table)
}

# A matrix of doubles is passed to Python without a copy. Anything but a matrix gives NULL.
as_double_matrix <- function(mediators) {
  if (isS4(mediators) || length(dim(mediators)) > 2) {
    raise_input_error("`mediators` cannot be a '", class(mediators)[1], "'. Make it a matrix.")
  }
  if (!is.matrix(mediators)) {
    return(NULL)
  }
  if (!is.numeric(mediators) && !is.logical(mediators)) {
    raise_input_error("`mediators` must be a matrix of numbers, with a column for each mediator.")
  }
  if (is.double(mediators) && !is.object(mediators)) mediators else unclass(mediators) + 0
}

#' Results of a screen
#'
#' `hcg_table()` lists every mediator, most significant first. `hcg_fit()` learns the graph among
#' the discoveries, with intervals adjusted for their selection, and with the latent factors as
#' covariates. `plot()` draws each mediator's second path against its first, as z-scores.
#'
#' @param screen,x,object A screen, from [hcg_screen()].
#' @param ... For `hcg_fit()`, named arguments of [hcg()] other than the data and the names of its
#'   columns. If a discovery has missing values, `missing` defaults to `"impute"`.
#' @return
#' * `hcg_table()`: a data frame. `first_path` is the treatment's effect on the `mediator`, and
#'   `second_path` its slope in the outcome's equation. `p_value` is the larger of `first_p_value`
#'   and `second_p_value`, and `q_value` the lowest false discovery rate at which it would be
#'   `selected`. `rival` names a correlated mediator that fits the outcome about as well, and was
#'   adjusted for in the second test.
#' * `hcg_fit()`: a fit, as from [hcg()].
#' * `plot()`: a ggplot2 object; see [plot.hcg_fit()].
#' @seealso [hcg_screen()], for an example.
#' @export
hcg_table <- function(screen) {
  check_class(screen, "hcg_screen")
  screen$table
}

#' @rdname hcg_table
#' @export
hcg_fit <- function(screen, ...) {
  check_class(screen, "hcg_screen")
  arguments <- list(...)
  if (sum(nzchar(names(arguments))) < length(arguments) || anyDuplicated(names(arguments))) {
    raise_input_error("Each argument after the screen must be named, and given once.")
  }
  by_column <- names(arguments) %in% c("splines", "families", "labels")
  arguments[by_column] <- lapply(arguments[by_column], as_named_list)
  arguments$order <- unname(arguments[["order"]])
  arguments$seed <- resolve_seed(arguments[["seed"]])
  do.call(call_core, c(list("hcgpy.Screen.fit", self = screen), arguments))
}

#' @rdname hcg_table
#' @export
print.hcg_screen <- function(x, ...) {
  writeLines(call_core("hcgpy.Screen.__repr__", self = x))
  invisible(x)
}

#' @rdname hcg_table
#' @export
plot.hcg_screen <- function(x, ...) {
  autoplot.hcg_screen(x, ...)
}

#' @rdname hcg_table
#' @export
autoplot.hcg_screen <- function(object, ...) {
  check_no_dots(...)
  as_ggplot(call_core("hcgpy.screening.export.export_figure", result = object))
}
