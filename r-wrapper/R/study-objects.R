# Convert survey designs, mids and Surv objects to plain columns and the arguments that name them.
# A `study` is a list of `data`, `event`, `weights`, `cluster` and `strata`.

unpack_survey_design <- function(study) {
  design <- study$data
  if (inherits(design, "svyrep.design")) {
    raise_input_error(
      "Replicate weights cannot be used. Give the design's strata, clusters and weights."
    )
  }
  if (!inherits(design, "survey.design")) {
    return(study)
  }
  if (length(c(study$weights, study$cluster, study$strata))) {
    raise_input_error(
      "A survey design has its own weights, clusters and strata. Leave those arguments out."
    )
  }
  check_class(design$variables, "data.frame")
  columns <- list(
    weights = 1 / design$prob,
    cluster = if (anyDuplicated(design$cluster[[1]])) design$cluster[[1]],
    strata = if (design$has.strata) design$strata[[1]]
  )
  study$data <- design$variables
  for (argument in names(columns)[lengths(columns) > 0]) {
    study[[argument]] <- make_unique_name(paste("design", argument), study$data)
    study$data[[study[[argument]]]] <- unname(columns[[argument]])
  }
  if (design$has.strata) restore_empty_units(study, design) else study
}

# subset() drops the rows outside a domain, but its variance depends on every unit that was sampled.
# Each sampling unit without a row in the domain is restored as one row of weight zero.
restore_empty_units <- function(study, design) {
  strata <- design$strata[[1]]
  unit_counts <- stats::ave(seq_along(strata), strata, FUN = function(rows) {
    length(unique(design$cluster[[1]][rows]))
  })
  first_rows <- which(!duplicated(strata))
  empty_counts <- (design$fpc$sampsize[, 1] - unit_counts)[first_rows]
  empty_units <- study$data[rep(first_rows, empty_counts), , drop = FALSE]
  empty_units[[study$weights]] <- rep(0, nrow(empty_units))
  if (!is.null(study$cluster)) {
    clusters <- study$data[[study$cluster]]
    study$data[[study$cluster]] <- match(clusters, unique(clusters))
    empty_units[[study$cluster]] <- -seq_len(nrow(empty_units))
  }
  study$data <- rbind(study$data, empty_units)
  study
}

# Return a list of data frames: `data` itself, or each completed data set.
list_data_sets <- function(data) {
  if (inherits(data, "mids")) {
    data <- mice::complete(data, "all")
  }
  is_imputed <- is.list(data) && !is.data.frame(data) && length(data) && is.data.frame(data[[1]])
  data_sets <- if (is_imputed) unname(unclass(data)) else list(data)
  lapply(data_sets, check_class, "data.frame")
  data_sets
}

unpack_surv_outcome <- function(study, outcome) {
  name <- collect_column_names(outcome)
  if (length(name) != 1 || !inherits(study$data[[1]][[name]], "Surv")) {
    return(study)
  }
  if (attr(study$data[[1]][[name]], "type") != "right") {
    raise_input_error("'", name, "' must be right-censored, with one event type and no entry time.")
  }
  if (!is.null(study$event)) {
    raise_input_error(
      "'", name, "' is a survival object, which has its own events. Leave `event` out."
    )
  }
  study$event <- make_unique_name(paste(name, "event"), study$data[[1]])
  study$data <- lapply(study$data, function(data) {
    times <- unclass(data[[name]])
    data[[name]] <- times[, "time"]
    data[[study$event]] <- times[, "status"]
    data
  })
  study
}

make_unique_name <- function(name, data) {
  make.unique(c(names(data), name))[ncol(data) + 1]
}
