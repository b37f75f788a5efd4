nhefs <- stats::na.omit(hcg_nhefs())
nhefs_fit <- hcg(nhefs, "qsmk", "sbp", c("wt82_71", "dbp"), c("age", "sex"), n_boot = 40, seed = 1)

# The data that ggplot2 computes for the layer named `name`.
get_layer_data <- function(plot, name) {
  ggplot2::layer_data(plot, match(name, attr(plot, "marks")))
}

# The text drawn on a PDF page, with its font sizes.
collect_pdf_text <- function(plot, inches = 7) {
  withr::local_pdf(NULL, width = inches, height = inches)
  print(plot)
  grid::grid.force()
  collect_text <- function(grob) {
    if (inherits(grob, "text") && length(grob$label)) {
      return(data.frame(label = grob$label, size = c(grob$gp$fontsize, NA)[1]))
    }
    do.call(rbind, lapply(grob$children, collect_text))
  }
  collect_text(grid::grid.grab())
}

test_that("curves and bands are the effects along the moderator", {
  plot <- hcg_plot_effects(nhefs_fit, at = list(sex = 0:1), effects = "HIE", level = 0.8)
  lines <- get_layer_data(plot, "estimates")
  bands <- get_layer_data(plot, "intervals")
  table <- hcg_effects(nhefs_fit, list(sex = 0:1, age = unique(lines$x)), level = 0.8)
  table <- table[table$effect == "HIE", ]
  expect_equal(lines$y, table$estimate)
  expect_equal(bands$ymin, table$conf_low)
  expect_equal(bands$ymax, table$conf_high)
  expect_length(unique(lines$linetype), 2)
  expect_equal(ggplot2::get_guide_data(plot, "colour")$.label, c("sex = 0", "sex = 1"))
})

test_that("the forest plot has each mediator on its own row", {
  plot <- plot(nhefs_fit, "mediators", effects = "HTM")
  points <- get_layer_data(plot, "estimates")
  axis <- ggplot2::get_guide_data(plot, "y")
  table <- hcg_effects(nhefs_fit)
  table <- table[table$effect == "HTM", ]
  expect_equal(axis$.label[points$y], table$mediator)
  expect_equal(points$x, table$estimate)
  expect_equal(get_layer_data(plot, "intervals")$xend, table$conf_high)
})

test_that("the graph and the heat map show the graph's weights", {
  weights <- sort(hcg_edges(hcg_graph(nhefs_fit))$weight)
  get_numbers <- function(plot) sort(as.numeric(get_layer_data(plot, "weights")$label))
  expect_equal(get_numbers(autoplot(nhefs_fit, whole = TRUE)), signif(weights, 3))
  expect_equal(get_numbers(hcg_plot_matrix(nhefs_fit, standardize = FALSE)), signif(weights, 2))
})

test_that("the sensitivity plot marks the correlation at which the effect is zero", {
  table <- hcg_sensitivity(nhefs_fit, rho = 0)
  circles <- get_layer_data(hcg_plot_sensitivity(nhefs_fit), "rho_zero")
  expect_equal(circles$x, table$rho_zero[table$effect == "HIE"])
  plot <- hcg_plot_sensitivity(nhefs_fit, effect = "HDE", confounded = "treatment")
  table <- hcg_sensitivity(nhefs_fit, rho = 0, confounded = "treatment")
  expect_equal(get_layer_data(plot, "rho_zero")$x, table$rho_zero[table$effect == "HDE"])
})

test_that("a graph's text scales with the device", {
  plot <- hcg_plot_graph(nhefs_fit, whole = TRUE)
  get_size <- function(inches) with(collect_pdf_text(plot, inches), size[label == "dbp"])
  expect_equal(get_size(4) / get_size(8), 0.5, tolerance = 0.05)
})

test_that("labels are drawn literally, without a warning", {
  mediators <- c("<b>$a_1$</b> 5%", "_x\\alpha[1]")
  names(nhefs)[match(c("wt82_71", "dbp", "age"), names(nhefs))] <- c(mediators, "estimate")
  fit <- hcg(nhefs, "qsmk", "sbp", mediators, "estimate", n_boot = 0)
  for (type in c("graph", "mediators", "matrix", "sensitivity")) {
    expect_no_warning(text <- collect_pdf_text(plot(fit, type, at = list(estimate = c(30, 60)))))
    expect_contains(text$label, c(mediators, "estimate = 30"))
  }
})

test_that("a user's scales restyle the curves, their bands and their one legend", {
  colours <- c("sex = 1" = "#FF0000", "sex = 0" = "#00FF00")
  plot <- suppressMessages(
    hcg_plot_effects(nhefs_fit, at = list(sex = 0:1), effects = "HTE") +
      ggplot2::scale_colour_manual(values = colours, aesthetics = c("colour", "fill")) +
      ggplot2::scale_linetype_manual(values = c("dotted", "longdash"))
  )
  expect_equal(unique(get_layer_data(plot, "estimates")$colour), c("#00FF00", "#FF0000"))
  expect_equal(unique(get_layer_data(plot, "intervals")$fill), c("#00FF00", "#FF0000"))
  expect_equal(unique(get_layer_data(plot, "estimates")$linetype), c("dotted", "longdash"))
  expect_equal(sum(collect_pdf_text(plot)$label == "sex = 1"), 1)
})

test_that("a forest plot maps shapes, has a discrete axis, and dodges its series", {
  plot <- suppressMessages(
    hcg_plot_mediators(nhefs_fit, list(sex = 0:1)) +
      ggplot2::scale_shape_manual(values = 3:4) +
      ggplot2::scale_y_discrete(labels = toupper)
  )
  points <- get_layer_data(plot, "estimates")
  expect_equal(points$shape, (3:4)[plot$data$series])
  expect_equal(as.numeric(points$y), as.integer(plot$data$y) + c(0.11, -0.11)[plot$data$series])
  expect_equal(get_layer_data(plot, "intervals")$yend, points$y)
  expect_setequal(ggplot2::get_guide_data(plot, "y")$.label, c("WT82_71", "DBP"))
})

test_that("a user's facets and themes apply, and the caption stays on the page", {
  plot <- hcg_plot_effects(nhefs_fit, effects = c("HDM", "HTM"))
  grid <- ggplot2::ggplot_build(plot + ggplot2::facet_grid(mediator ~ effect))$layout$layout
  expected <- outer(c("HDM", "HTM"), c("dbp", "wt82_71"), paste)
  expect_setequal(paste(grid$effect, grid$mediator), expected)

  get_sizes <- function(plot) with(collect_pdf_text(plot), size[grepl("^age$|^Effects of", label)])
  expect_equal(sort(get_sizes(plot + ggplot2::theme_bw(20))), c(7, 20))
  expect_equal(sort(get_sizes(plot)), c(7, 8))
  before <- ggplot2::theme_set(ggplot2::theme_minimal(15))
  withr::defer(ggplot2::theme_set(before))
  expect_equal(sort(get_sizes(hcg_plot_effects(nhefs_fit))), c(7, 15))
})

test_that("ratios have a logarithmic axis, and a figure has the requested width", {
  plot <- hcg_plot_mediators(nhefs_fit, scale = "ratio", width = 3.5)
  table <- hcg_effects(nhefs_fit, scale = "ratio", effect = "HDM")
  expect_equal(10^get_layer_data(plot, "estimates")$x, table$estimate)
  expect_equal(get_layer_data(plot, "zero")$xintercept, 0)
  expect_contains(ggplot2::get_guide_data(plot, "x")$.label, "1")
  expect_equal(attr(plot, "inches")$width, 3.5)
})

test_that("a narrow graph leaves its caption the whole width", {
  plot <- hcg_plot_graph(nhefs_fit, width = 7)
  built <- ggplot2::ggplot_build(plot)$layout$panel_params[[1]]
  expect_equal(diff(built$x.range) / 72, 7, tolerance = 0.05)
})

test_that("the graph's moderation tags are drawn in a PDF", {
  study <- make_study(2000)
  study$x <- -study$x
  expect_no_warning(text <- collect_pdf_text(plot(fit_study(study))))
  expect_contains(text$label, "- x")
})

test_that("invalid arguments raise an input error", {
  expect_error(plot(nhefs_fit, "forest"), "`type` must be one of", class = "hcg_input_error")
  expect_error(plot(nhefs_fit, rho = 0), "Unknown argument `rho`", class = "hcg_input_error")
  expect_error(hcg_plot_effects(nhefs_fit, "agee"), "Did you mean 'age'", class = "hcg_input_error")
  expect_error(hcg_plot_graph(nhefs), "needs a fit", class = "hcg_input_error")
})
