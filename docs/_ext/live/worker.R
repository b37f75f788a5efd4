# Runs the manual's R examples: a line of JSON in, and a line with pairs of kind and value out.

# The checkout's hcgr shares its core, and so numba's compiled code, with the Python examples.
pkgload::load_all(commandArgs(TRUE), export_all = FALSE, helpers = FALSE, quiet = TRUE)
options(width = 90)

encode_value <- function(value, dpi) {
  if (inherits(value, "ggplot")) {
    size <- c(attr(value, "inches"), list(width = 6.4, height = 3.6))
    path <- tempfile(fileext = ".png")
    ggplot2::ggsave(path, value, width = size$width, height = size$height, dpi = dpi, bg = "white")
    list("figure", path)
  } else if (is.data.frame(value)) {
    labels <- attr(value, "row.names")
    columns <- c(if (any(grepl("\\D", labels))) list(" " = labels), as.list(value))
    list("table", lapply(columns, function(x) I(if (is.numeric(x)) c(x) else as.character(x))))
  } else if (is.character(value) && length(value) == 1) {
    list("sentence", value)
  } else {
    list("text", paste(utils::capture.output(print(value)), collapse = "\n"))
  }
}

run_request <- function(request, variables) {
  outputs <- list()
  add_output <- function(output) outputs[[length(outputs) + 1]] <<- output
  run_statements <- function() {
    for (statement in parse(text = request$code)) {
      printed <- utils::capture.output(result <- withVisible(eval(statement, variables)))
      if (length(printed)) add_output(list("text", paste(printed, collapse = "\n")))
      if (result$visible) add_output(encode_value(result$value, request$dpi))
    }
  }
  tryCatch(
    withCallingHandlers(run_statements(), warning = function(warning) {
      add_output(list("warning", paste("Warning:", conditionMessage(warning))))
      invokeRestart("muffleWarning")
    }),
    hcg_input_error = function(error) {
      add_output(list("input-error", paste("Error:", error$message)))
    },
    error = function(error) add_output(list("error", conditionMessage(error)))
  )
  outputs
}

serve_requests <- function() {
  requests <- file("stdin", "r")
  directory <- NULL
  while (length(line <- readLines(requests, 1))) {
    request <- jsonlite::fromJSON(line)
    if (!identical(request$directory, directory)) {
      directory <- request$directory
      variables <- new.env(parent = globalenv())
      setwd(directory)
    }
    outputs <- run_request(request, variables)
    reply <- jsonlite::toJSON(outputs, auto_unbox = TRUE, digits = NA, na = "null")
    cat("\n@reply ", reply, "\n", sep = "")
    flush(stdout())
  }
}

serve_requests()
