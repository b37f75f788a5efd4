# Column-wise conversion of data frames. reticulate's own corrupts NA and merges duplicate names.

encode_table <- function(table) {
  columns <- unname(Map(encode_labelled_column, as.list(table), names(table)))
  names <- encode_strings(names(table), "A column name")
  list(kind = "table", names = names, columns = columns, rows = nrow(table))
}

# Encode a column with its variable label and haven's value labels, which define a factor.
encode_labelled_column <- function(x, name) {
  column <- encode_column(x, name)
  subject <- paste0("A label of '", name, "'")
  label <- attr(x, "label", exact = TRUE)
  if (is.character(label) && length(label) == 1 && !is.na(label)) {
    column$label <- encode_strings(unname(label), subject)[[1]]
  }
  codes <- if (inherits(x, "haven_labelled")) attr(x, "labels", exact = TRUE)
  codes <- codes[!is.na(codes)]
  if (length(codes)) {
    column$codes <- as.list(unname(codes))
    column$code_labels <- encode_strings(names(codes), subject)
  }
  column
}

encode_column <- function(x, name) {
  if (NCOL(x) != 1 || length(dim(x)) > 2 || (is.list(x) && !inherits(x, "POSIXlt"))) {
    raise_input_error(
      "'", name, "' holds several values in each row, as a matrix or a list does. ",
      "A model column must have a single value for each row."
    )
  }
  if (inherits(x, c("Date", "POSIXt"))) {
    return(pack_column("time", as.double(as.POSIXct(x))))
  }
  if (inherits(x, "integer64")) {
    return(pack_column("integer64", unclass(x)))
  }
  if (is.factor(x)) {
    return(encode_factor(x, name))
  }
  x <- strip_attributes(x)
  switch(typeof(x),
    double = pack_column("double", x),
    integer = pack_column("integer", x),
    logical = pack_column("logical", as.integer(x)),
    character = encode_text(x, name),
    raise_input_error(
      "'", name, "' holds ", typeof(x), " values. Convert it to numbers or to a factor."
    )
  )
}

# As an array, a vector of any length reaches Python as one block of memory.
pack_column <- function(kind, values, ...) {
  list(kind = kind, values = as.array(values), ...)
}

# Return the values without attributes. SPSS user-defined missing values become NA.
strip_attributes <- function(x) {
  values <- as.vector(unclass(x))
  if (inherits(x, "haven_labelled_spss")) {
    range <- attr(x, "na_range")
    values[values %in% attr(x, "na_values")] <- NA
    values[which(values >= range[1] & values <= range[2])] <- NA
  }
  values
}

encode_factor <- function(x, name) {
  if (anyNA(levels(x))) {
    x <- factor(x, levels(x), exclude = NA)
  }
  labels <- encode_strings(levels(x), paste0("'", name, "'"))
  pack_column("factor", as.integer(x), labels = labels, ordered = is.ordered(x))
}

# Text is not converted to a factor, so that the core can detect numbers stored as text.
encode_text <- function(x, name) {
  labels <- unique(x)
  labels <- labels[!is.na(labels)]
  pack_column("text", match(x, labels), labels = encode_strings(labels, paste0("'", name, "'")))
}

decode_table <- function(table) {
  columns <- lapply(table$columns, decode_column)
  list2DF(stats::setNames(columns, unlist(table$names)), table$rows)
}

decode_column <- function(column) {
  values <- as.vector(column$values)
  labels <- as.character(column$labels)
  switch(column$kind,
    double = if (anyNA(values)) replace(values, is.na(values), NA) else values,
    integer = as.integer(values),
    logical = as.logical(values),
    text = labels[values],
    factor = factor(labels[values], labels, ordered = column$ordered)
  )
}

# Keep only the columns `used`, so that no other column costs conversion time or causes an error.
select_model_columns <- function(data, used) {
  check_class(data, "data.frame")
  if (!all(used %in% names(data))) {
    # The core reports the missing column and suggests a close match, which needs only the names.
    return(new_data_frame(lapply(data, function(x) double()), 0L))
  }
  columns <- as.list(data)[names(data) %in% used]
  # As levels, TRUE and FALSE keep R's spelling in every label and summary.
  is_logical <- vapply(columns, function(x) is.logical(x) && NCOL(x) == 1, NA)
  columns[is_logical] <- lapply(columns[is_logical], function(x) {
    label <- attr(x, "label", exact = TRUE)
    structure(as.integer(x) + 1L, levels = c("FALSE", "TRUE"), class = "factor", label = label)
  })
  new_data_frame(columns, nrow(data))
}

# Unlike data.frame(), this neither repairs names nor coerces columns.
new_data_frame <- function(columns, row_count) {
  structure(columns, class = "data.frame", row.names = .set_row_names(row_count))
}

# Prepare `at` for the core. A data frame that has every moderator is reduced to those columns.
prepare_profiles <- function(x, at) {
  moderators <- hcg_roles(x)$moderators
  if (is.data.frame(at) && length(moderators) && all(moderators %in% names(at))) {
    return(new_data_frame(as.list(at)[names(at) %in% moderators], nrow(at)))
  }
  as_named_list(at)
}
