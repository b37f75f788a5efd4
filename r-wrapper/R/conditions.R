raise_error <- function(class, ..., fields = list()) {
  stop(do.call(errorCondition, c(list(paste0(...), class = c(class, "hcg_error")), fields)))
}

raise_input_error <- function(...) {
  raise_error("hcg_input_error", ...)
}

raise_warning <- function(...) {
  warning(warningCondition(paste0(...), class = "hcg_warning"))
}

check_class <- function(x, class) {
  descriptions <- c(
    hcg_fit = "a fit, as hcg() returns",
    hcg_graph = "a graph, as hcg_graph() returns",
    hcg_screen = "a screen, as hcg_screen() returns",
    data.frame = "a data frame"
  )
  if (!inherits(x, class)) {
    expected <- descriptions[[class]]
    raise_input_error("This needs ", expected, ", not an object of class '", class(x)[1], "'.")
  }
}

# The dots that a generic imposes would otherwise silently absorb a misspelled argument.
check_no_dots <- function(...) {
  if (...length()) {
    name <- c(...names(), "")[1]
    raise_input_error("Unknown argument", if (nzchar(name)) paste0(" `", name, "`"), ".")
  }
}
