#' Draw a fit
#'
#' `plot()` and `autoplot()` make any of the six figures, by `type`.
#'
#' Each figure is a ggplot2 object, which is drawn when it is printed and can be changed with `+`.
#' Its attribute `inches` has the `width` and `height` that suit it, for [ggplot2::ggsave()].
#' Its attribute `marks` says what its layers represent, for [ggplot2::layer_data()].
#'
#' Curves and forest plots map the factor `series`, which identifies the profile, arm and level, to
#' `colour`, and to `fill` and `linetype` or to `shape`. They are faceted by the factor `panel`, and
#' also hold the `effect` or `mediator` of each panel. So your own scales, facets and themes apply,
#' as does a theme from [ggplot2::theme_set()].
#'
#' @param x,object A fit, from [hcg()].
#' @param type `"graph"`, `"effects"`, `"mediators"`, `"matrix"`, `"sensitivity"` or
#'   `"calibration"`.
#' @param ... Arguments of [hcg_plot_graph()], [hcg_plot_effects()], [hcg_plot_mediators()],
#'   [hcg_plot_matrix()], [hcg_plot_sensitivity()] or [hcg_plot_calibration()].
#' @return A ggplot2 object.
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' plot(fit)
#' figure <- autoplot(fit, type = "effects", moderator = "age") + ggplot2::labs(x = "Age in 1971")
#' size <- attr(figure, "inches")
#' ggplot2::ggsave(tempfile(fileext = ".pdf"), figure, width = size$width, height = size$height)
#' @export
plot.hcg_fit <- function(x, type = "graph", ...) {
  autoplot.hcg_fit(x, type, ...)
}

#' @rdname plot.hcg_fit
#' @export
autoplot.hcg_fit <- function(object, type = "graph", ...) {
  plots <- list(
    graph = hcg_plot_graph, effects = hcg_plot_effects, mediators = hcg_plot_mediators,
    matrix = hcg_plot_matrix, sensitivity = hcg_plot_sensitivity, calibration = hcg_plot_calibration
  )
  if (!(is.character(type) && length(type) == 1 && type %in% names(plots))) {
    raise_input_error("`type` must be one of ", toString(paste0("'", names(plots), "'")), ".")
  }
  unknown <- setdiff(...names(), c("", names(formals(plots[[type]]))))
  if (length(unknown)) {
    raise_input_error("Unknown argument `", unknown[1], "` for type = \"", type, "\".")
  }
  plots[[type]](object, ...)
}

#' @importFrom ggplot2 autoplot
#' @export
ggplot2::autoplot

#' Draw the learned graph
#'
#' `hcg_plot_graph()` draws the selected edges in layers, from the treatment to the outcome. By
#' default this is the graph at the sample's average. A tag on an edge names its moderators,
#' or has a letter that the caption explains.
#'
#' Positive edges are solid and blue, negative ones dashed and orange. Width shows the weight in
#' standard deviations, and up to 20 edges are labelled with the weights of [hcg_graph()]. An edge
#' with a low selection frequency is pale, and one whose direction is not identified has a circle at
#' each end. A factor or spline is one node, whose edges are dotted and grey.
#'
#' `hcg_plot_matrix()` draws the heat map of the same weights, from each row to each column. Each
#' cell gives its weight, or its sign where the columns are too many for numbers.
#'
#' @inheritParams hcg_effects
#' @param at Up to 12 profiles, as in [hcg_effects()]. Each gets a panel, and all share one layout.
#' @param mediators The mediators to draw. By default those with the largest effects: up to 12 in
#'   the graph and 40 in the heat map, and no more than are legible at the `width`.
#' @param covariates Whether to draw the whole graph, with the covariates too.
#' @param whole Whether to draw the whole graph, in which each moderator and interaction that has
#'   an edge is a node. Without `at`, the heat map is always whole.
#' @param arm The arms of the treatment to draw, or its doses; by default all.
#' @param width The figure's width in inches, such as 3.5 for a journal's column or 7 for its page.
#'   The panels, labels and caption are laid out for it, and the attribute `inches` has the size to
#'   save at. By default it suits what is drawn.
#' @param standardize Whether weights are in standard deviations of source and target, which makes
#'   them comparable, or in the data's units.
#' @return A ggplot2 object; see [plot.hcg_fit()].
#' @examples
#' rows <- hcg_simulate(hcg_scenario("S3"), 1000, seed = 1)
#' fit <- hcg(rows, "A", "Y", paste0("M", 1:6), c("X1", "X2"), n_boot = 100, seed = 1)
#' hcg_plot_graph(fit, at = list(X1 = c(-1, 1), X2 = 0.5))
#' hcg_plot_matrix(fit)
#' @export
hcg_plot_graph <- function(fit, at = NULL, mediators = NULL, covariates = FALSE, others = "given",
                           whole = FALSE, arm = NULL, width = NULL) {
  draw_fit(
    fit, "graph", at,
    mediators = mediators, covariates = covariates, others = others, whole = whole, arm = arm,
    width = width
  )
}

#' @rdname hcg_plot_graph
#' @export
hcg_plot_matrix <- function(fit, at = NULL, mediators = NULL, covariates = FALSE,
                            standardize = TRUE, others = "given", arm = NULL, width = NULL) {
  draw_fit(
    fit, "matrix", at,
    mediators = mediators, covariates = covariates, standardize = standardize, others = others,
    arm = arm, width = width
  )
}

#' Draw effects with their intervals
#'
#' `hcg_plot_effects()` draws effects along a moderator, as curves with bands over a histogram of
#' its values. The axis omits a long tail that holds at most 2.5% of the sample, and the
#' caption says so. A categorical or binary moderator gets points with intervals instead.
#'
#' `hcg_plot_mediators()` draws a forest plot of the effects through each mediator, sorted by the
#' estimates in its first panel unless `mediators` gives their order. A broad pale bar
#' spans an estimate's range over the plausible orders of the mediators.
#'
#' `hcg_plot_sensitivity()` draws [hcg_sensitivity()]: an effect against the strength of unmeasured
#' confounding. A circle marks the correlation at which the estimate is zero.
#'
#' @inheritParams hcg_effects
#' @inheritParams hcg_plot_graph
#' @param moderator The moderator along the axis; by default the first.
#' @param at Up to 8 profiles, as in [hcg_effects()], each drawn in its own style, as is each arm of
#'   the treatment.
#' @param effects The effects to draw, a panel each. Along a moderator, `"HDM"`, `"HIM"` and `"HTM"`
#'   get a panel for each mediator. The forest plot takes only those three, and by default draws all
#'   of them, or HDM alone if the fit has one mediator or the `width` is under 6 inches.
#' @param mediators The mediators to draw. By default all, or those with the largest effects: enough
#'   for 9 panels along a moderator, 20 rows of the forest plot, or 6 panels of sensitivity.
#' @param effect `"HIE"`, the default, or `"HDM"` for that of the confounded mediator. Under a
#'   confounded treatment, `"HTE"` or `"HDE"`; by default both, a panel each.
#' @param confounded `"mediators"` or `"treatment"`: which shares an unmeasured confounder with the
#'   outcome.
#' @param scale As in [hcg_effects()]. Ratios get a logarithmic axis around 1.
#' @param outcome_level The levels of an ordinal or nominal outcome to draw; by default all.
#' @param rho The correlations along the axis; by default from -0.9 to 0.9.
#' @return A ggplot2 object; see [plot.hcg_fit()].
#' @examples
#' fit <- hcg(na.omit(hcg_nhefs()), "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), seed = 1)
#' hcg_plot_effects(fit, "age", at = list(sex = 0:1))
#' hcg_plot_mediators(fit, at = list(age = c(30, 60)))
#' hcg_plot_sensitivity(fit)
#' @export
hcg_plot_effects <- function(fit, moderator = NULL, at = NULL, effects = c("HTE", "HDE", "HIE"),
                             mediators = NULL, level = 0.95, interval = "percentile",
                             others = "given", scale = "difference", arm = NULL,
                             outcome_level = NULL, width = NULL) {
  draw_fit(
    fit, "effects", at,
    moderator = moderator, effects = effects, mediators = mediators,
    level = level, interval = interval, others = others,
    scale = scale, arm = arm, outcome_level = outcome_level, width = width
  )
}

#' @rdname hcg_plot_effects
#' @export
hcg_plot_mediators <- function(fit, at = NULL, effects = NULL, mediators = NULL, level = 0.95,
                               interval = "percentile", others = "given", scale = "difference",
                               arm = NULL, outcome_level = NULL, width = NULL) {
  draw_fit(
    fit, "mediators", at,
    effects = effects, mediators = mediators, level = level, interval = interval,
    others = others, scale = scale, arm = arm, outcome_level = outcome_level, width = width
  )
}

#' @rdname hcg_plot_effects
#' @export
hcg_plot_sensitivity <- function(fit, at = NULL, effect = NULL, mediators = NULL, rho = NULL,
                                 level = 0.95, interval = "percentile", others = "given",
                                 confounded = "mediators", arm = NULL, outcome_level = NULL,
                                 width = NULL) {
  draw_fit(
    fit, "sensitivity", at,
    effect = effect, mediators = mediators, rho = rho, level = level, interval = interval,
    others = others, confounded = confounded, arm = arm, outcome_level = outcome_level,
    width = width
  )
}

draw_fit <- function(fit, kind, at, ...) {
  check_class(fit, "hcg_fit")
  as_ggplot(call_core(
    "export_figure",
    fit = fit, kind = kind, at = prepare_profiles(fit, at), ...
  ))
}
