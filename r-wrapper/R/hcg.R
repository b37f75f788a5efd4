#' Fit a heterogeneous causal graph
#'
#' Learns the causal graph among a treatment, mediators and an outcome, and estimates its effects,
#' which may change with the moderators.
#'
#' Factor, character and logical columns are factors. The first level is the reference; the levels
#' of a character column are sorted by Unicode code point, whatever the locale. A column from haven
#' with a label for each of its values is a factor in the order of its codes, unless `families`
#' makes it continuous; the values that it declares missing are missing. Dates and matrices of
#' several columns are rejected. Columns that the model does not name are not read.
#'
#' @param data A data frame. A list of completed data frames, or a `mids` from mice, is taken as
#'   multiple imputations. A `survey.design` brings its weights, strata and first-stage clusters.
#' @param treatment,outcome Column names. Each is a number or a factor, and the outcome may be a
#'   right-censored `Surv`.
#' @param mediators The columns through which the treatment may act, in any order.
#' @param moderators Columns, measured before the treatment, that may change its effects.
#' @param covariates Columns, measured before the treatment, that are only adjusted for.
#' @param control,treated The treatment contrast is `treated` versus `control`. For a factor or
#'   binary treatment they default to the level named control or placebo, or else the first,
#'   and each other level; otherwise to the mean and one unit more. `treated` may
#'   hold several arms or doses.
#' @param form `"learn"` adds spline and interaction terms, selected from the data, to the paper's
#'   linear equations; [hcg_form()] lists them. `"linear"` adds only the `splines` and
#'   `interactions` named.
#' @param order Mediators in their known causal order. In a list such as `list("a", c("b", "c"))`,
#'   a vector is a tier whose inner order is learned, as is the position of an omitted mediator.
#' @param required,forbidden Edges that must, or must not, be in the graph: a list of
#'   `c(source, target)` pairs, or a data frame or matrix of two columns. Forbidding a variable also
#'   forbids its interactions.
#' @param noise The error assumption that identifies the mediators' order. `"any"`, the default,
#'   assumes nothing and does not depend on units. `"equal"` assumes equal error variances.
#'   `"nongaussian"` assumes errors that are not normal.
#' @param solver `"search"` searches the orders, exactly for up to 8 mediators, and for up to 10 in
#'   a model of at most 32 columns. `"continuous"` is the paper's augmented Lagrangian, which
#'   implies `noise = "equal"`.
#' @param debias `"full"` regresses each node on all that may precede it. `"refit"` uses the
#'   selected parents only, and `"lasso"` a lasso on them; their intervals can be too narrow.
#' @param center Whether an edge's weight is evaluated at the sample means, or at zero, of the
#'   variables that it interacts with.
#' @param splines Degrees of freedom of a natural cubic spline by column, such as `c(age = 3)`. A
#'   mediator's spline enters the outcome's equation only.
#' @param interactions Interactions in the outcome's equation: `"treatment:mediator"`,
#'   `"moderator:mediator"`. Those of the moderators and the treatment are always included.
#' @param link The link function of a binary outcome or mediator: `"logit"`, the default, `"probit"`
#'   or `"identity"`. The probability modelled is that of the second level or the larger number.
#' @param families `"amount"` (continuous), `"count"`, `"ordinal"` or `"nominal"`, by name of
#'   mediator or outcome, as in `c(visits = "count")`. By default a numeric column is continuous, an
#'   ordered factor ordinal, and any other factor nominal. `"amount"` also makes a rating scale
#'   numeric in any other role.
#' @param offset The name of a column of log exposure. It makes the outcome a count, with effects on
#'   its rate.
#' @param event,horizon `event` names a column with 1 for the event and 0 for censoring. It makes
#'   the outcome a survival time, with effects on the risk by `horizon`: by default its median.
#' @param strata The name of a column of sampling strata. Rows, or clusters nested in them, are
#'   resampled within each.
#' @param weights The name of a column of sampling weights.
#' @param cluster The name of a column of cluster labels. Clusters are resampled whole.
#' @param missing `"drop"` incomplete rows with a warning, `"raise"` an error, `"impute"` missing
#'   values in any column 20 times, or `"ml"`: keep rows that lack mediators or the outcome, by full
#'   information maximum likelihood, in the linear model.
#' @param na The numbers or text that stand for a missing value, by column, as in
#'   `list(age = c(-99, 999))`. A value that looks like such a code and is an outlier in its
#'   column is rejected until it is declared in `na` or `literal`.
#' @param literal Columns in which values such as 999 or the text `"NA"` are not missing codes.
#' @param labels Display labels for columns, by name. By default a column has its `label` attribute.
#' @param n_boot The number of bootstrap resamples, each of which learns the graph again. 0 gives no
#'   intervals.
#' @param seed An integer from 0 to `.Machine$integer.max`. By default it is drawn from R's
#'   generator, so [set.seed()] repeats a fit. One seed gives the same draws in R and Python.
#' @param n_jobs The number of threads; by default one for each core. It does not change the draws.
#' @param progress Whether to show a progress bar once a run has taken two seconds.
#' @return A list of class `hcg_fit`, with `n_obs`, the number of rows used; `n_boot`; `seed`;
#'   `converged`; and `roles`, the columns in each role. It survives [saveRDS()]. It holds the
#'   model's columns for the rows used, so it is as sensitive as the data.
#' @references Watson, Cai, An, McLean and Song (2023). On Heterogeneous Treatment Effects in
#'   Heterogeneous Causal Graphs. *Proceedings of Machine Learning Research* 202.
#' @seealso [hcg_effects()], [hcg_heterogeneity()], [hcg_edges()], [hcg_diagnostics()], and the
#'   [methods][hcg_fit-methods] for `summary`, `coef` and the like.
#' @examples
#' fit <- hcg(
#'   na.omit(hcg_nhefs()),
#'   treatment = "qsmk", outcome = "sbp", mediators = c("wt82_71", "dbp"),
#'   moderators = c("age", "sex"), covariates = c("race", "education"), seed = 1
#' )
#' fit
#' hcg_effects(fit, at = list(age = c(30, 60)))
#' @export
hcg <- function(data, treatment, outcome, mediators, moderators = character(),
                covariates = character(), control = NULL, treated = NULL, order = NULL,
                required = NULL, forbidden = NULL, noise = NULL, solver = "search",
                debias = "full", center = TRUE, splines = NULL, interactions = character(),
                link = NULL, weights = NULL, cluster = NULL, missing = "drop", n_boot = 1000,
                seed = NULL, n_jobs = NULL, progress = TRUE, form = "learn", families = NULL,
                offset = NULL, event = NULL, horizon = NULL, strata = NULL, na = NULL,
                literal = character(), labels = NULL) {
  study <- list(data = data, event = event, weights = weights, cluster = cluster, strata = strata)
  study <- unpack_survey_design(study)
  study$data <- list_data_sets(study$data)
  study <- unpack_surv_outcome(study, outcome)
  used <- collect_column_names(
    treatment, moderators, covariates, outcome, mediators, offset, study[-1]
  )
  data <- lapply(study$data, select_model_columns, used)
  fit <- call_core(
    "hcgpy.fit",
    data = if (length(data) == 1) data[[1]] else data,
    treatment = treatment, outcome = outcome, mediators = mediators,
    moderators = moderators, covariates = covariates, control = control, treated = treated,
    order = unname(order), required = required, forbidden = forbidden, noise = noise,
    solver = solver, debias = debias, center = center, splines = as_named_list(splines),
    interactions = interactions, link = link, weights = study$weights, cluster = study$cluster,
    missing = missing, n_boot = n_boot, seed = resolve_seed(seed), n_jobs = n_jobs,
    progress = progress, form = form, families = as_named_list(families), offset = offset,
    event = study$event, horizon = horizon, strata = study$strata, na = as_named_list(na),
    literal = literal, labels = as_named_list(labels)
  )
  fit$call <- match.call()
  # do.call() writes the data into the call, and saveRDS() would then keep every column.
  if (!is.language(fit$call$data)) {
    fit$call$data <- NULL
  }
  fit
}

# Collect the strings and factors among the arguments. The core rejects values of other types.
collect_column_names <- function(...) {
  rapply(list(...), as.character, c("character", "factor"), how = "unlist")
}

resolve_seed <- function(seed) {
  if (is.null(seed)) sample.int(.Machine$integer.max, 1) else seed
}

new_fit <- function(fields) {
  cache <- new.env(parent = emptyenv())
  cache$python_fit <- fields$python_fit
  rest <- list(roles = lapply(fields$roles, as.character), state = fields$state, cache = cache)
  structure(c(fields$properties, rest), class = "hcg_fit")
}

# Return a fit's Python object. Deserializing leaves a null pointer; `state` then restores it.
get_python_fit <- function(fit) {
  if (is.null(fit$cache$python_fit) || reticulate::py_is_null_xptr(fit$cache$python_fit)) {
    fit$cache$python_fit <- call_bridge("restore_fit", list(state = fit$state))$python_fit
  }
  fit$cache$python_fit
}

#' The rows that a fit dropped
#'
#' @param fit A fit, from [hcg()].
#' @return A data frame with the number of each `row` that was not used, and the `reason`.
#' @examples
#' fit <- suppressWarnings(hcg(hcg_nhefs(), "qsmk", "sbp", "wt82_71", n_boot = 0))
#' head(hcg_dropped(fit))
#' @export
hcg_dropped <- function(fit) {
  dropped <- query_fit(fit, "dropped")
  data.frame(row = as.integer(dropped$position) + 1L, reason = dropped$reason)
}

#' Save and load a fit or a screen
#'
#' The file is the one that Python's `save` methods write and `hcgpy.load` reads, so it can move
#' between the languages. Nothing in it is run as code. An existing file is replaced atomically.
#' The file holds the model's columns for the rows used, so it is as sensitive as the data.
#'
#' @param fit A fit, from [hcg()], or a screen, from [hcg_screen()].
#' @param path The path of the file.
#' @return `hcg_save()` returns `fit`, invisibly. `hcg_load()` returns the saved fit or screen.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), "age", seed = 1)
#' path <- tempfile(fileext = ".hcg")
#' hcg_save(fit, path)
#' coef(hcg_load(path))
#' @export
hcg_save <- function(fit, path) {
  if (inherits(fit, "hcg_screen")) {
    call_core("hcgpy.Screen.save", self = fit, path = expand_path(path))
  } else {
    query_fit(fit, "save", path = expand_path(path))
  }
  invisible(fit)
}

#' @rdname hcg_save
#' @export
hcg_load <- function(path) {
  call_core("hcgpy.load", path = expand_path(path))
}

expand_path <- function(path) {
  if (!is.character(path) || length(path) != 1 || is.na(path) || !nzchar(path)) {
    raise_input_error("`path` must be the path of one file.")
  }
  path.expand(path)
}

#' Smokers of the NHANES I Epidemiologic Follow-up Study
#'
#' 1,629 participants who smoked cigarettes in 1971, and were seen again in 1982.
#'
#' @return A data frame, with some values missing:
#' * `qsmk`: 1 if the person quit smoking between 1971 and 1982.
#' * `sbp`, `dbp`: systolic and diastolic blood pressure in 1982.
#' * `death`: 1 if the person died by 1992.
#' * `wt82_71`: weight change from 1971 to 1982, in kg.
#' * `smkintensity82_71`: change in cigarettes a day from 1971 to 1982.
#' * `age`: age in 1971.
#' * `sex`: 0 male, 1 female.
#' * `race`: 0 white, 1 Black or other.
#' * `education`: a factor, from 1 (8th grade or less) to 5 (college or more).
#' * `smokeintensity`: cigarettes a day in 1971.
#' * `smokeyrs`: years of smoking.
#' * `wt71`: weight in 1971, in kg.
#' @source The US National Center for Health Statistics (NCHS), in the extract made by Miguel Hernán
#'   and James Robins for *Causal Inference: What If*, as carried under the MIT licence by Nick
#'   Huntington-Klein's `causaldata`. NCHS allows their use for statistical analysis only, with no
#'   attempt to identify anyone.
#' @examples
#' str(hcg_nhefs())
#' @export
hcg_nhefs <- function() {
  call_core("hcgpy.datasets.nhefs")
}
