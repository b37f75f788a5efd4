#' Summarize a fit
#'
#' Printing a fit or its summary shows, in at most 60 lines, the failed diagnostics, the findings
#' and the model. The summary also holds the untruncated tables.
#'
#' @param object,x A fit, from [hcg()].
#' @param level The confidence level.
#' @param ... Not used.
#' @return A list of the `text` and these data frames. Each but the last starts with `treated` if
#' there are several arms or doses, and with `level` for an ordinal or nominal outcome.
#' * `effects`: the average HTE, HDE and HIE, and the interaction if they need not add up.
#' * `proportion`: the proportion mediated, or `NA` where it is undefined.
#' * `mediators`: the effects through each mediator, most significant first. Those that are zero by
#'   construction are omitted. If any equation has a non-identity link, only HDM is given.
#' * `joint_tests`: for each effect, the test that it has no slope in any moderator.
#' * `slopes`: the slopes of HTE, HDE and HIE in each moderator, most significant first.
#' * `problems`: the rows of [hcg_diagnostics()] that are not about single edges.
#' @seealso [hcg_report()], for an HTML report.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' fit_summary <- summary(fit, level = 0.9)
#' fit_summary
#' fit_summary$slopes
#' @export
summary.hcg_fit <- function(object, level = 0.95, ...) {
  check_no_dots(...)
  structure(query_fit(object, "summary", level = level), class = "summary.hcg_fit")
}

#' @export
print.summary.hcg_fit <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

#' @rdname summary.hcg_fit
#' @export
print.hcg_fit <- function(x, ...) {
  writeLines(query_fit(x, "__repr__"))
  invisible(x)
}
