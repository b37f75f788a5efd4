new_graph <- function(nodes, weights, mechanism) {
  dimnames(weights) <- list(nodes$name, nodes$name)
  linear <- is.null(mechanism)
  fields <- list(nodes = nodes, weights = weights, linear = linear, mechanism = mechanism)
  structure(fields, class = "hcg_graph")
}

#' The learned graph
#'
#' The selected edges of a fit, with the weights of [hcg_edges()]. By default the fit's effects also
#' count the edges that were not selected, so the graph's own effects differ a little from them.
#'
#' @inheritParams hcg_effects
#' @param at One profile, as a named list of moderator values, or `NULL` for the whole graph.
#' @return A list of class `hcg_graph`, which is plain data: `nodes`, a data frame; `weights`, the
#'   matrix of [hcg_adjacency()]; `linear`, whether the weights alone give the effects; and if they
#'   do not, `mechanism`, a string that holds the splines, interactions and link functions.
#' @seealso [hcg_effects()], [hcg_edges()], [hcg_do()] and [hcg_simulate()], which take a graph.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' hcg_graph(fit)
#' hcg_edges(hcg_graph(fit, at = list(age = 60)))
#' @export
hcg_graph <- function(fit, at = NULL, others = "given") {
  query_fit(fit, "graph", at = prepare_profiles(fit, at), others = others)
}

#' Build a graph from its edges
#'
#' @param edges A data frame with columns `source`, `target` and `weight`. The interaction of
#'   moderator `X` and treatment `A` is named `X:A`. A column `origin` gives the value of `X` at
#'   which that interaction vanishes, which is otherwise 0.
#' @param treatment,outcome,mediators,moderators,covariates The nodes in each role, including those
#'   without an edge.
#' @param error_sd The standard deviation of each moderator, covariate and error in
#'   [hcg_simulate()].
#' @inherit hcg_graph return
#' @examples
#' edges <- data.frame(source = c("A", "X:A", "M"), target = c("M", "M", "Y"), weight = c(1, 2, 3))
#' graph <- hcg_from_edges(edges, treatment = "A", outcome = "Y", mediators = "M", moderators = "X")
#' hcg_effects(graph, at = list(X = 0:1))
#' @export
hcg_from_edges <- function(edges, treatment, outcome, mediators, moderators = character(),
                           covariates = character(), error_sd = 1) {
  check_class(edges, "data.frame")
  call_core(
    "hcgpy.Graph.from_edges",
    edges = edges[names(edges) %in% c("source", "target", "weight", "origin")],
    treatment = treatment, outcome = outcome, mediators = as.character(mediators),
    moderators = as.character(moderators), covariates = as.character(covariates),
    error_sd = error_sd
  )
}

#' Graphs to simulate from
#'
#' `hcg_scenario()` gives one of the graphs published by Watson, Cai, An, McLean and Song (2023).
#' `hcg_random_graph()` draws one, with its mediators in a random causal order. In both, each
#' moderator and error has standard deviation 0.5, and Y has intercept 1.
#'
#' @param name `"S1"`, `"S2"`, `"S3"`, `"S3nx"`, `"S3mod"`, `"S4"`, `"S5"` or `"S6"`.
#' @param n_mediators,n_moderators The size of the graph.
#' @param density The probability of each admissible edge.
#' @param mediator_density The probability of an edge between two mediators. By default it is
#'   `density`, but at most `10 / n_mediators`.
#' @param weight_range Each weight has a random sign, and a magnitude drawn uniformly from this
#'   range.
#' @inheritParams hcg
#' @inherit hcg_graph return
#' @examples
#' hcg_scenario("S3")
#' hcg_random_graph(4, seed = 1)
#' @export
hcg_scenario <- function(name) {
  call_core("hcgpy.scenario", name = name)
}

#' @rdname hcg_scenario
#' @export
hcg_random_graph <- function(n_mediators, n_moderators = 2, density = 0.3, mediator_density = NULL,
                             weight_range = c(0.5, 1), seed = NULL) {
  call_core(
    "hcgpy.random_graph",
    n_mediators = n_mediators, n_moderators = n_moderators, density = density,
    mediator_density = mediator_density, weight_range = as.list(unname(weight_range)),
    seed = resolve_seed(seed)
  )
}

#' Simulate data from a graph
#'
#' Moderators and covariates are independent of one another. In a linear graph they and the errors
#' are normal. Any other graph draws each from a smoothed version of its empirical distribution.
#'
#' @param graph A graph, from [hcg_graph()], [hcg_from_edges()] or [hcg_scenario()].
#' @param n The number of rows.
#' @inheritParams hcg
#' @param errors `"normal"`, `"skewed"` (exponential), `"heavy"` (t, 5 degrees of freedom), or
#'   `"unequal"` (normal, each equation's scale multiplied by a draw from 0.5 to 2).
#' @param treatment `"continuous"`, or `"binary"`: 0 or 1, with its equation giving the log odds.
#'   A treatment that had arms in the data keeps them, and their rates.
#' @return A data frame with a column for each node that is not an interaction.
#' @examples
#' hcg_simulate(hcg_scenario("S3"), 5, seed = 1)
#' @export
hcg_simulate <- function(graph, n, seed = NULL, errors = NULL, treatment = NULL) {
  query_graph(
    graph, "simulate",
    n = n, seed = resolve_seed(seed), errors = errors, treatment = treatment
  )
}

#' Set the moderators of a graph
#'
#' The heterogeneous causal graph at X = x, over the treatment, mediators and outcome.
#'
#' @inheritParams hcg_simulate
#' @param x Values by moderator name, or one for each moderator in order. Moderators left out, and
#'   covariates, are set to their means.
#' @inherit hcg_graph return
#' @examples
#' hcg_edges(hcg_do(hcg_scenario("S3"), c(X1 = 0.5, X2 = 0.5)))
#' @export
hcg_do <- function(graph, x) {
  profile <- if (length(x)) prepare_profiles(graph, x) else data.frame(row.names = 1L)
  query_graph(graph, "do", x = profile)
}

#' The adjacency matrix, node names and roles of a graph
#'
#' @inheritParams hcg_simulate
#' @param x A graph, or a fit.
#' @param ... Roles, such as `"mediator"` or `"product"` (an interaction); by default all.
#' @return `hcg_adjacency()` returns the matrix of weights, with sources in rows and targets in
#'   columns. `hcg_names()` returns the names of nodes. `hcg_roles()` returns the role arguments of
#'   [hcg()], as a list.
#' @examples
#' graph <- hcg_scenario("S1")
#' hcg_adjacency(graph)[, "Y"]
#' hcg_names(graph, "moderator", "product")
#' hcg_roles(graph)
#' @export
hcg_adjacency <- function(graph) {
  check_class(graph, "hcg_graph")
  graph$weights
}

#' @rdname hcg_adjacency
#' @export
hcg_names <- function(graph, ...) {
  check_class(graph, "hcg_graph")
  graph$nodes$name[!...length() | graph$nodes$role %in% c(...)]
}

#' @rdname hcg_adjacency
#' @export
hcg_roles <- function(x) {
  if (!inherits(x, "hcg_graph")) {
    check_class(x, "hcg_fit")
    return(x$roles)
  }
  if (!x$linear) {
    return(lapply(call_core("get_roles", graph = x), as.character))
  }
  list(
    treatment = hcg_names(x, "treatment")[1], outcome = hcg_names(x, "outcome"),
    mediators = hcg_names(x, "mediator"), moderators = hcg_names(x, "moderator"),
    covariates = hcg_names(x, "covariate")
  )
}

#' Score a learned graph against the true one
#'
#' @param true,learned Graphs with the same nodes.
#' @return A named vector: `fdr`, the proportion of learned edges that are extra or reversed; `tpr`,
#'   the proportion of true edges learned in the right direction; and `shd`, the structural Hamming
#'   distance, which is the number of missing, extra and reversed edges.
#' @examples
#' truth <- hcg_scenario("S3")
#' data <- hcg_simulate(truth, 1000, seed = 1)
#' fit <- hcg(data, "A", "Y", paste0("M", 1:6), c("X1", "X2"), center = FALSE, n_boot = 0)
#' hcg_compare_graphs(truth, hcg_graph(fit))
#' @export
hcg_compare_graphs <- function(true, learned) {
  unlist(call_core("hcgpy.compare_graphs", true = true, learned = learned))
}

#' @export
print.hcg_graph <- function(x, ...) {
  writeLines(query_graph(x, "__repr__"))
  invisible(x)
}
