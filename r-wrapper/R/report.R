#' Write a self-contained HTML report
#'
#' One HTML file that works offline, and holds no row of the data. It has the failed diagnostics,
#' the findings in sentences, the graph with a control for each moderator and arm, the figures, the
#' tables and the methods.
#'
#' @param fit A fit, from [hcg()].
#' @param path The file. An earlier report is replaced atomically. No other file is overwritten.
#' @param at A list of values by moderator name. Those controls stop at these values, and can be set
#'   together. By default controls stop at levels or round numbers, and as many of the most
#'   significant moderators can be set together as a few seconds and megabytes allow.
#' @param level The confidence level.
#' @param title The heading; by default it names the treatment and the outcome.
#' @return The path, invisibly.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' path <- hcg_report(fit, tempfile(fileext = ".html"), at = list(age = c(30, 45, 60), sex = 0:1))
#' if (interactive()) browseURL(path)
#' @export
hcg_report <- function(fit, path, at = NULL, level = 0.95, title = NULL) {
  check_class(fit, "hcg_fit")
  software <- list(paste("hcgr", getNamespaceVersion("hcgr")), paste("R", getRversion()))
  call_core(
    "write_report",
    fit = fit, path = expand_path(path), at = as_named_list(at), level = level, title = title,
    call = format_fit_call(fit), software = software
  )
  invisible(path)
}

# Format a call that reproduces the fit. The original call may name variables, or contain data.
format_fit_call <- function(fit) {
  arguments <- call_core("get_fit_arguments", fit = fit)
  values <- vapply(arguments, function(value) {
    deparse1(simplify_lists(value), collapse = "", control = c("niceNames", "digits17"))
  }, "")
  paste0("hcg(\n  data,\n", paste0("  ", names(values), " = ", values, collapse = ",\n"), "\n)")
}

# Recursively convert lists of scalars of one mode to vectors.
simplify_lists <- function(value) {
  if (!is.list(value)) {
    return(value)
  }
  is_vector <- !any(vapply(value, is.list, NA)) && length(unique(lapply(value, mode))) == 1
  if (is_vector) unlist(value) else lapply(value, simplify_lists)
}
