# The R package's help pages as reStructuredText. Markup that is not handled here is an error.

get_tag <- function(x) attr(x, "Rd_tag")
filter_by_tag <- function(x, name) Filter(function(part) get_tag(part) == name, x)
get_text <- function(x) trimws(paste(unlist(x), collapse = ""))
indent_text <- function(text, first = "   ") {
  paste0(first, gsub("\n", paste0("\n", strrep(" ", nchar(first))), trimws(text)), "\n")
}
format_block <- function(...) paste0("\n\n", paste(c(...), collapse = ""), "\n")
render_code <- function(x) sprintf("``%s``", get_text(x))
render_text <- function(x) trimws(paste(vapply(x, render_markup, ""), collapse = ""))

split_at_tag <- function(x, name) {
  marks <- vapply(x, get_tag, "") == name
  Filter(nzchar, vapply(split(x[!marks], cumsum(marks)[!marks]), render_text, ""))
}

render_table_rows <- function(x) {
  rows <- split(x, cumsum(vapply(x, get_tag, "") == "\\cr"))
  cells <- lapply(rows, function(row) {
    split_at_tag(row[vapply(row, get_tag, "") != "\\cr"], "\\tab")
  })
  vapply(cells[lengths(cells) > 0], function(row) {
    indent_text(paste(vapply(row, indent_text, "", "- "), collapse = ""), "   * ")
  }, "")
}

# Only the package's own topics are on the page, and their names all start alike.
render_link <- function(x) {
  target <- if (is.null(attr(x, "Rd_option"))) paste0("=", get_text(x)) else attr(x, "Rd_option")
  if (startsWith(target, "=hcg")) {
    sprintf(":ref:`%s <r-%s>`", get_text(x), substring(target, 2))
  } else {
    render_code(x)
  }
}

render_markup <- function(x) {
  switch(get_tag(x),
    TEXT = gsub("([*|`])", "\\\\\\1", x),
    COMMENT = "",
    "\\code" = ,
    "\\verb" = if (length(filter_by_tag(x, "\\link"))) render_link(x[[1]]) else render_code(x),
    "\\link" = render_link(x),
    "\\emph" = sprintf("*%s*", render_text(x)),
    "\\strong" = sprintf("**%s**", render_text(x)),
    "\\itemize" = format_block(vapply(split_at_tag(x, "\\item"), indent_text, "", "- ")),
    "\\tabular" = format_block(
      ".. list-table::\n   :header-rows: 1\n\n", render_table_rows(x[[2]])
    ),
    "\\item" = format_block(render_code(x[[1]]), "\n", indent_text(render_text(x[[2]]))),
    stop("The manual cannot show the Rd markup ", get_tag(x), ".")
  )
}

render_topic <- function(rd) {
  render_each <- function(name, render) vapply(filter_by_tag(rd, name), render, "")
  render_section <- function(title, x) format_block(".. rubric:: ", title, "\n\n", render_text(x))
  aliases <- render_each("\\alias", get_text)
  title <- render_each("\\title", get_text)
  heading <- toString(sub("[.]hcg_fit$", "", aliases[!grepl("-", aliases)]))
  c(
    format_block(sprintf(".. _r-%s:\n", aliases)),
    format_block(heading, "\n", strrep("-", nchar(heading))),
    format_block("**", title, "**"),
    render_each("\\usage", function(x) {
      format_block(".. code-block:: r\n\n", indent_text(render_usage(x)))
    }),
    render_each("\\description", function(x) format_block(setdiff(render_text(x), title))),
    render_each("\\details", function(x) format_block(render_text(x))),
    render_each("\\section", function(x) render_section(get_text(x[[1]]), x[[2]])),
    render_each("\\arguments", function(x) render_section("Arguments", x)),
    render_each("\\value", function(x) render_section("Value", x)),
    render_each("\\source", function(x) render_section("Source", x)),
    render_each("\\references", function(x) render_section("References", x)),
    render_each("\\seealso", function(x) render_section("See also", x)),
    render_each("\\examples", function(x) {
      directive <- paste0(".. r::\n\n", indent_text(get_text(x)))
      format_block(".. dropdown:: Example\n\n", indent_text(directive))
    })
  )
}

# A method is shown as it is called, by the name of its generic.
render_usage <- function(x) {
  get_text(lapply(x, function(part) if (get_tag(part) == "\\method") part[[1]] else part))
}

render_reference <- function(directory) {
  names <- sub("[.]Rd$", "", list.files(directory, "[.]Rd$"))
  names <- union("hcgr-package", sort(setdiff(names, "reexports"), method = "radix"))
  topics <- lapply(file.path(directory, paste0(names, ".Rd")), tools::parse_Rd, encoding = "UTF-8")
  paste(unlist(lapply(topics, render_topic)), collapse = "")
}
