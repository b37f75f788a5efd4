# Encoding and decoding of the tagged lists that inst/python/hcgr_bridge.py reads and writes.

encode_value <- function(value, argument) {
  if (is.null(value)) {
    return(NULL)
  }
  if (inherits(value, "hcg_fit")) {
    return(get_python_fit(value))
  }
  if (inherits(value, "hcg_screen")) {
    return(encode_screen(value))
  }
  if (inherits(value, "hcg_graph")) {
    nodes <- encode_table(value$nodes)
    return(c(list(kind = "graph", nodes = nodes), unclass(value)[names(value) != "nodes"]))
  }
  # A matrix of one unnamed column, as scale() returns, is treated as a vector.
  if (is.data.frame(value) || NCOL(value) > 1 || !is.null(colnames(value))) {
    return(encode_table(as.data.frame(value)))
  }
  if (is.list(value)) encode_list(value, argument) else encode_vector(value, argument)
}

new_mapping <- function(names, values) {
  list(kind = "mapping", names = as.list(names), values = unname(values))
}

encode_list <- function(values, argument) {
  items <- lapply(values, encode_value, argument)
  if (is.null(names(values))) {
    return(items)
  }
  if (!all(nzchar(names(values))) || anyDuplicated(names(values))) {
    raise_input_error("Each element of `", argument, "` must have a unique name.")
  }
  new_mapping(names(values), items)
}

# Length 1 becomes a scalar, and any other length a list. NA becomes NaN, which the core rejects.
encode_vector <- function(values, argument) {
  if (!(is.numeric(values) || is.logical(values) || is.character(values) || is.factor(values))) {
    raise_input_error("`", argument, "` takes numbers or text, not a '", class(values)[1], "'.")
  }
  items <- if (is.factor(values) || is.character(values)) {
    encode_strings(as.character(values), paste0("`", argument, "`"))
  } else {
    as.list(if (inherits(values, "integer64")) as.double(values) else strip_attributes(values))
  }
  items[is.na(values)] <- NaN
  if (length(items) == 1) items[[1]] else items
}

# Python cannot decode text that is invalid in its declared encoding.
encode_strings <- function(text, subject) {
  if (!all(validEnc(text))) {
    raise_input_error(
      subject, " holds text that is not valid in its encoding. Read the file again with its ",
      'encoding named, as in read.csv(fileEncoding = "latin1").'
    )
  }
  as.list(text)
}

# Convert a named vector to a list, because encode_vector() drops names.
as_named_list <- function(values) {
  if (!length(values) && !is.data.frame(values)) {
    return(NULL)
  }
  if (is.atomic(values) && !is.null(names(values))) as.list(values) else values
}

decode_value <- function(value) {
  if (!is.list(value)) {
    return(value)
  }
  if (is.null(names(value))) {
    return(lapply(value, decode_value))
  }
  switch(value$kind,
    mapping = stats::setNames(lapply(value$values, decode_value), unlist(value$names)),
    table = decode_table(value),
    graph = new_graph(decode_table(value$nodes), value$weights, value$mechanism),
    fit = new_fit(value),
    screen = new_screen(decode_table(value$table), value$state)
  )
}
