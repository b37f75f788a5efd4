# Convert a FigureSpec of the Python core to a ggplot2 object. Its lengths are in points.

as_ggplot <- function(spec) {
  entries <- spec$legend
  is_series <- as.logical(entries$series)
  series <- entries[is_series, ]
  tables <- lapply(spec$layers, function(layer) add_factor_columns(layer, spec, series$label))
  marks <- vapply(spec$layers, `[[`, "", "name")
  layers <- Map(as_layer, spec$layers, tables, MoreArgs = list(spec = spec))
  estimates <- if ("estimates" %in% marks) tables[[match("estimates", marks)]]
  plot <- ggplot2::ggplot(estimates) +
    layers +
    as_legend(entries[!is_series, ], spec$legend_column_count) +
    (if ("series" %in% names(estimates)) make_series_scales(estimates, spec$legend_column_count)) +
    as_facets(spec) +
    as_scale("x", spec$x) +
    as_scale("y", spec$y) +
    as_coordinates(spec) +
    ggplot2::labs(
      x = if (nzchar(spec$x$label)) spec$x$label,
      y = if (nzchar(spec$y$label)) spec$y$label,
      caption = replace_minus_signs(spec$caption)
    ) +
    make_theme(spec)
  class(plot) <- c("hcg_plot", class(plot))
  attr(plot, "marks") <- marks
  attr(plot, "inches") <- list(width = spec$width / 72, height = spec$height / 72)
  plot
}

# A complete theme would enlarge the caption and align it right, so that its lines overflow.
#' @importFrom ggplot2 ggplot_build
#' @export
ggplot_build.hcg_plot <- function(plot, ...) {
  caption <- plot$theme$plot.caption
  if (inherits(caption, "element_text") && inherits(caption$size, "rel")) {
    plot <- plot + make_caption_theme()
  }
  NextMethod()
}

# A factor from zero-based indices into `labels`, which are made unique.
as_factor_by_index <- function(indices, labels) {
  labels <- make.unique(as.character(unlist(labels)), sep = " ")
  factor(labels[indices + 1], labels)
}

# A layer's table with factor columns that a user's scales and facets can refer to.
add_factor_columns <- function(layer, spec, series_names) {
  table <- layer$table
  for (name in names(spec$facets)) {
    values <- unlist(spec$facets[[name]])
    table[[name]] <- factor(values[table$panel + 1], unique(values))
  }
  table$panel <- as_factor_by_index(table$panel, spec$titles)
  if ("series" %in% names(table)) {
    labels <- if (length(series_names)) series_names else "estimate"
    table$series <- as_factor_by_index(table$series, labels)
  }
  if (layer$name %in% c("weights", "moderation")) {
    table$label <- replace_minus_signs(table$label)
  }
  for (axis in c("x", "y")) {
    if (spec[[axis]]$is_categorical && axis %in% names(table)) {
      table <- discretize_axis(table, axis, spec[[axis]])
    }
  }
  table
}

# Convert a coordinate to a factor, and keep each mark's offset from its tick as a nudge.
discretize_axis <- function(table, name, axis) {
  ticks <- unlist(axis$ticks)
  nearest <- round(table[[name]])
  table[[paste0("nudge_", name)]] <- table[[name]] - nearest
  tick_order <- order(ticks)
  columns <- intersect(paste0(name, c("", "end")), names(table))
  indices <- match(nearest, ticks[tick_order]) - 1
  table[columns] <- list(as_factor_by_index(indices, axis$tick_labels[tick_order]))
  table
}

as_layer <- function(layer, table, spec) {
  geom_layer <- as_geom(layer$kind, table, layer$name)
  if (spec$is_diagram) scale_with_panel(geom_layer) else geom_layer
}

# Not every R can encode U+2212 in a PDF, and the PDF device draws a hyphen as a minus sign anyway.
replace_minus_signs <- function(numbers) gsub("\u2212", "-", numbers, fixed = TRUE)

# R draws a line of width 1 at 0.75 points, and a marker at 0.75 of its font size.
as_linewidth <- function(points) points / 0.75 / ggplot2::.pt
as_point_size <- function(points) (points - 1) / 0.75 / ggplot2::.pt
as_shape <- function(marker) 20 + match(marker, c("circle", "square", "diamond", "triangle"))
as_plain_shape <- function(marker, filled) {
  shapes <- match(marker, c("circle", "square", "diamond", "triangle"))
  ifelse(filled, c(16, 15, 18, 17)[shapes], c(1, 0, 5, 2)[shapes])
}

# Marks of a series are styled through scales. All others have identity aesthetics.
#' @importFrom ggplot2 .data
as_geom <- function(kind, marks, name) {
  has_series <- "series" %in% names(marks)
  xy <- ggplot2::aes(.data$x, .data$y)
  nudges <- marks[intersect(c("nudge_x", "nudge_y"), names(marks))]
  names(nudges) <- sub("nudge_", "", names(nudges))
  position <- if (length(nudges)) list(position = do.call(ggplot2::position_nudge, nudges))
  build_geom <- function(constructor, mappings, ...) {
    mapping <- ggplot2::aes(!!!do.call(c, lapply(mappings, unclass)))
    in_legend <- has_series && (name == "estimates" || kind == "band")
    arguments <- list(mapping = mapping, data = marks, show.legend = if (in_legend) NA else FALSE)
    do.call(constructor, c(arguments, position, list(...)))
  }
  group <- ggplot2::aes(group = .data$group)
  if (has_series) {
    return(as_series_geom(kind, name, marks, build_geom))
  }
  stroke <- ggplot2::aes(
    colour = I(.data$color), linewidth = I(as_linewidth(.data$width)), linetype = I(.data$dash)
  )
  colour <- stroke["colour"]
  fill <- ggplot2::aes(fill = I(.data$fill))
  switch(kind,
    path = build_geom(ggplot2::geom_path, list(xy, group, stroke)),
    segment = build_geom(
      ggplot2::geom_segment,
      list(xy, ggplot2::aes(xend = .data$xend, yend = .data$yend), stroke)
    ),
    polygon = build_geom(ggplot2::geom_polygon, list(
      xy, group, fill, stroke["linewidth"],
      ggplot2::aes(colour = I(ifelse(.data$width > 0, .data$color, NA_character_)))
    )),
    point = build_geom(ggplot2::geom_point, list(
      xy, colour, fill,
      ggplot2::aes(shape = I(as_shape(.data$marker)), size = I(as_point_size(.data$size)))
    )),
    text = build_geom(
      ggplot2::geom_text,
      list(xy, colour, ggplot2::aes(
        label = .data$label, size = I(.data$size / ggplot2::.pt), angle = I(.data$angle)
      )),
      lineheight = 1
    ),
    bins = build_geom(
      ggplot2::geom_rect,
      list(
        ggplot2::aes(xmin = .data$x, xmax = .data$xend, ymin = I(0), ymax = I(.data$height)), fill
      ),
      alpha = 0.2, colour = "white", linewidth = 0.2
    ),
    hline = build_geom(ggplot2::geom_hline, list(ggplot2::aes(yintercept = .data$y), stroke)),
    vline = build_geom(ggplot2::geom_vline, list(ggplot2::aes(xintercept = .data$x), stroke))
  )
}

# Curves, points and intervals, with colour, fill, linetype and shape mapped to `series`.
as_series_geom <- function(kind, name, marks, build_geom) {
  xy <- ggplot2::aes(.data$x, .data$y, colour = .data$series)
  switch(kind,
    band = build_geom(ggplot2::geom_ribbon, list(ggplot2::aes(
      .data$x,
      ymin = .data$low, ymax = .data$high, group = .data$group, fill = .data$series
    )), alpha = 0.18),
    path = build_geom(
      ggplot2::geom_path, list(xy, ggplot2::aes(linetype = .data$series)),
      linewidth = as_linewidth(marks$width[1])
    ),
    segment = build_geom(
      ggplot2::geom_segment, list(xy, ggplot2::aes(xend = .data$xend, yend = .data$yend)),
      linewidth = as_linewidth(marks$width[1]), alpha = if (name == "bounds") 0.35 else 1
    ),
    point = if (name == "estimates") {
      build_geom(ggplot2::geom_point, list(xy, ggplot2::aes(shape = .data$series)), size = 2)
    } else {
      build_geom(ggplot2::geom_point, list(xy), shape = 21, fill = "white", size = 2)
    }
  )
}

# The default style of each series, which a user's scale replaces.
make_series_scales <- function(estimates, columns) {
  styles <- estimates[!duplicated(estimates$series), ]
  values <- list(colour = styles$color)
  if ("marker" %in% names(styles)) {
    values$shape <- as_plain_shape(styles$marker, styles$fill == styles$color)
  } else {
    values[c("fill", "linetype")] <- list(styles$color, styles$dash)
  }
  legend <- ggplot2::guide_legend(ncol = if (columns < nrow(styles)) columns, order = 1)
  guide <- if (nrow(styles) > 1) legend else "none"
  scales <- lapply(names(values), function(aesthetic) {
    ggplot2::scale_discrete_manual(aesthetic, values = values[[aesthetic]][order(styles$series)])
  })
  guides <- lapply(values, \(unused) guide)
  titles <- lapply(values, \(unused) NULL)
  list(scales, do.call(ggplot2::guides, guides), do.call(ggplot2::labs, titles))
}

# Scale a diagram's text and lines at draw time, when the size of its panel is known.
scale_with_panel <- function(layer) {
  base_geom <- layer$geom
  layer$geom <- ggplot2::ggproto(NULL, base_geom, draw_panel = function(data, panel_params, coord) {
    draw <- function() {
      width <- grid::convertWidth(grid::unit(1, "npc"), "bigpts", valueOnly = TRUE)
      sizes <- intersect(c("size", "linewidth"), names(data))
      data[sizes] <- lapply(data[sizes], `*`, width / diff(panel_params$x.range))
      base_geom$draw_panel(data, panel_params, coord)
    }
    grid::delayGrob(draw(), list(draw = draw))
  })
  layer
}

as_facets <- function(spec) {
  if (length(spec$titles) > 1 || nzchar(spec$titles[[1]])) {
    ggplot2::facet_wrap("panel", ncol = spec$column_count, axes = "all", axis.labels = "margins")
  }
}

as_scale <- function(name, axis) {
  angle <- if (axis$is_rotated) 90 else ggplot2::waiver()
  guide <- ggplot2::guide_axis(angle = angle)
  if (axis$is_categorical) {
    scale <- list(x = ggplot2::scale_x_discrete, y = ggplot2::scale_y_discrete)[[name]]
    return(scale(guide = guide))
  }
  if (is.null(axis$limits)) {
    return(NULL)
  }
  scale <- list(x = ggplot2::scale_x_continuous, y = ggplot2::scale_y_continuous)[[name]]
  is_automatic <- is.null(axis$ticks)
  scale(
    breaks = if (is_automatic) ggplot2::waiver() else unlist(axis$ticks),
    labels = if (is_automatic) ggplot2::waiver() else unlist(axis$tick_labels),
    transform = if (axis$is_log) "log10" else "identity", expand = c(0, 0), guide = guide
  )
}

# Limits are set on the coordinates, so that an interval beyond them is clipped and not dropped.
as_coordinates <- function(spec) {
  limits <- lapply(spec[c("x", "y")], function(axis) if (!axis$is_categorical) unlist(axis$limits))
  if (spec$is_diagram) {
    ggplot2::coord_fixed(xlim = limits$x, ylim = limits$y, clip = "off")
  } else if (length(unlist(limits))) {
    ggplot2::coord_cartesian(limits$x, limits$y)
  }
}

# The legend of marks with identity aesthetics comes from a placeholder line and point.
as_legend <- function(entries, columns) {
  if (!nrow(entries)) {
    return(NULL)
  }
  placeholder <- data.frame(key = factor(seq_len(nrow(entries))))
  mapping <- ggplot2::aes(I(NA_real_), I(NA_real_), alpha = .data$key, group = 1)
  styles <- list(
    colour = entries$color,
    fill = entries$fill,
    linetype = ifelse(entries$width > 0, entries$dash, "blank"),
    linewidth = as_linewidth(entries$width),
    shape = ifelse(entries$size > 0, as_shape(entries$marker), NA),
    size = as_point_size(pmax(entries$size, 1))
  )
  list(
    ggplot2::geom_path(mapping, placeholder, na.rm = TRUE),
    ggplot2::geom_point(mapping, placeholder, na.rm = TRUE),
    ggplot2::scale_alpha_manual(
      NULL,
      values = rep(1, nrow(entries)), labels = replace_minus_signs(entries$label),
      guide = ggplot2::guide_legend(ncol = columns, order = 2, override.aes = styles)
    )
  )
}

# The caption was wrapped for this font size and for the whole width of the figure.
make_caption_theme <- function() {
  text <- ggplot2::element_text(size = 7, hjust = 0, lineheight = 1, margin = ggplot2::margin(8))
  ggplot2::theme(plot.caption = text, plot.caption.position = "plot")
}

# The package's theme, unless the user has chosen one with theme_set().
make_theme <- function(spec) {
  blank <- ggplot2::element_blank()
  text <- ggplot2::element_text
  layout <- make_caption_theme() + ggplot2::theme(strip.clip = "off")
  if (spec$is_diagram) {
    layout <- layout + ggplot2::theme(axis.line = blank, axis.ticks = blank, panel.grid = blank)
  }
  if (!isTRUE(all.equal(ggplot2::theme_get(), ggplot2::theme_grey()))) {
    return(layout)
  }
  frame <- ggplot2::element_line("#777777", linewidth = 0.35)
  defaults <- ggplot2::theme(
    axis.line = frame,
    axis.ticks = frame,
    axis.text = text(size = 7.5, colour = "#222222"),
    legend.box = "vertical",
    legend.box.spacing = grid::unit(4, "pt"),
    legend.key.height = grid::unit(10, "pt"),
    legend.key.width = grid::unit(18, "pt"),
    legend.location = "plot",
    legend.margin = ggplot2::margin(),
    legend.position = "top",
    legend.spacing = grid::unit(2, "pt"),
    legend.text = text(size = 7.5),
    panel.spacing = grid::unit(10, "pt"),
    strip.background = blank,
    strip.text = text(size = 8.5, margin = ggplot2::margin(2, 0, 3))
  )
  ggplot2::theme_classic(8) + defaults + layout
}
