study <- make_study()

test_that("hcg() matches lm() on data frames and tibbles", {
  expect_lm_effects(fit_study(study), study)
  expect_lm_effects(fit_study(tibble::as_tibble(study)), study)
})

test_that("hcg() drops and counts rows with NA of any type", {
  study$x[1] <- study$count[2] <- study$flag[3] <- NA
  study$group[4:5] <- NA
  study$m[6] <- NaN
  counts <- "Dropped 6 of 150 rows .*'x' 1, 'count' 1, 'flag' 1, 'group' 2, 'm' 1"
  for (group in list(study$group, as.character(study$group), addNA(study$group))) {
    data <- set_column("group", group, study)
    expect_warning(fit <- fit_study(data), counts, class = "hcg_warning")
    expect_lm_effects(fit, study)
    expect_identical(nobs(fit), 144L)
  }
  expect_input_error(fit_study(study, missing = "raise"), 'or missing = "drop"')
})

test_that("hcg() does not warn about rows kept by maximum likelihood", {
  study$m[1:9] <- NA
  expect_identical(nobs(expect_silent(fit_study(study, missing = "ml"))), 150L)
})

test_that("hcg() uses the underlying values of scaled and labelled columns", {
  data <- study
  data$x <- scale(study$x)
  data$a <- haven::labelled(study$a, c(usual = 0, drug = 1))
  data$group <- haven::labelled(as.character(study$group), c(first = "a"))
  data$count <- as.difftime(study$count, units = "days")
  expect_lm_effects(fit_study(data), set_column("x", c(scale(study$x))))
})

test_that("hcg() treats SPSS and Stata user-defined missing values as missing", {
  codes <- replace(as.double(study$count), 1:3, c(-9, 98, haven::tagged_na("a")))
  marked <- haven::labelled_spss(codes, na_values = -9, na_range = c(97, 99))
  expect_warning(fit <- fit_study(set_column("count", marked)), "'count' 3")
  expect_lm_effects(fit, study[-(1:3), ])
})

test_that("hcg() converts a fully labelled column to a factor that accepts its codes", {
  codes <- haven::labelled(as.integer(study$group), c(c = 1L, a = 2L, b = 3L))
  data <- set_column("group", codes)
  fit <- expect_silent(fit_study(data, "group"))
  expect_identical(unique(hcg_heterogeneity(fit)$change), c("a vs c", "b vs c"))
  expect_equal(coef(fit), coef(fit_study(study, "group")))
  expect_equal(hcg_effects(fit, c(group = 2))$estimate, hcg_effects(fit, c(group = "a"))$estimate)
  expect_equal(predict(fit, data), predict(fit, study))
  scale <- fit_study(data, families = c(group = "amount"))
  expect_equal(coef(scale), coef(fit_study(set_column("group", as.integer(study$group)))))
})

test_that("hcg() rejects a missing code until it is declared in `na` or `literal`", {
  data <- set_column("m", replace(study$m, c(2, 5), c(-99, 999)))
  expect_input_error(fit_study(data), "in row 2 and 1 more")
  expect_input_error(fit_study(data), "pass na = list(m = c(-99, 999))")
  expect_warning(fit <- fit_study(data, na = list(m = c(-99, 999))), "'m' 2")
  expect_lm_effects(fit, study[-c(2, 5), ])
  expect_identical(hcg_dropped(fit), data.frame(row = c(2L, 5L), reason = "no value of m"))
  expect_identical(hcg_dropped(unserialize(serialize(fit, NULL))), hcg_dropped(fit))
  literal_fit <- fit_study(data, literal = "m", form = "linear")
  expect_identical(hcg_dropped(literal_fit), data.frame(row = integer(), reason = character()))
})

test_that("hcg() preserves the values and NA of 64-bit integers", {
  data <- set_column("count", bit64::as.integer64(replace(study$count, 1, NA)))
  expect_warning(fit <- fit_study(data), "'count' 1")
  expect_lm_effects(fit, study[-1, ])
})

test_that("hcg() preserves factor labels and order, including the label 'NA'", {
  labels <- c("z", "NA", "True")
  group <- factor(labels[study$group], c("unused", labels), ordered = TRUE)
  fit <- expect_silent(fit_study(set_column("group", group), "group"))
  expect_identical(unique(hcg_heterogeneity(fit)$change), c("NA vs z", "True vs z"))
  expect_output(print(fit), "True versus z")
  table <- hcg_effects(fit, list(group = "NA"))
  expect_identical(table$group[1], "NA")
  expect_equal(table$estimate, hcg_effects(fit_study(study, "group"), c(group = "a"))$estimate)
  expect_identical(hcg_effects(fit, data.frame(group)[1, , drop = FALSE])$group[1], group[1])
})

test_that("hcg() gives logical columns the levels FALSE and TRUE", {
  fit <- fit_study(set_column("a", study$a == 1), "flag")
  expect_output(print(fit), "a = TRUE versus FALSE")
  expect_identical(hcg_heterogeneity(fit)$change[1], "TRUE vs FALSE")
  expect_identical(unique(hcg_effects(fit, list(flag = c(TRUE, FALSE)))$flag), c(TRUE, FALSE))
  expect_equal(coef(fit), coef(fit_study(study, "flag")))
  reversed <- fit_study(set_column("a", study$a == 1), "flag", control = TRUE)
  expect_equal(coef(reversed), -coef(fit))
})

test_that("hcg() takes the control from the first level or from `control`", {
  arm <- factor(study$a, 1:0, c("drug", "usual"))
  expected <- coef(fit_study(study))
  expect_equal(coef(fit_study(set_column("a", arm))), -expected)
  expect_equal(coef(fit_study(set_column("a", arm), control = arm[study$a == 0][1])), expected)
})

test_that("hcg() rejects unsupported columns by name", {
  multi_valued <- list(cbind(study$y, 1), as.list(study$y))
  for (y in multi_valued) {
    expect_input_error(fit_study(set_column("y", y)), "'y' holds several values")
  }
  expect_input_error(fit_study(set_column("x", Sys.Date() + 1:150)), "'x' holds datetime")
  expect_input_error(fit_study(set_column("x", study$x * 1i)), "'x' holds complex")
  expect_input_error(fit_study(set_column("count", paste(study$count))), "numbers stored as text")
  expect_input_error(fit_study(cbind(study, x = 1)), "2 columns named 'x'")
  expect_input_error(fit_study(study[0, ]), "no rows")
  expect_input_error(hcg(study, "a", "y", "flagg"), "Did you mean 'flag'?")
  expect_input_error(fit_study(as.matrix(study)), "needs a data frame")
})

test_that("hcg() rejects invalidly encoded text by column name", {
  text <- ifelse(study$flag, "caf\xe9", "tea")
  Encoding(text) <- "UTF-8"
  for (group in list(text, factor(text, unique(text)))) {
    data <- set_column("group", group)
    expect_input_error(fit_study(data), "'group' holds text that is not valid")
  }
})

test_that("hcg_effects() accepts `at` values of any column class", {
  fit <- fit_study(study)
  for (x in list(matrix(1:2), bit64::as.integer64(1:2), haven::labelled(1:2, c(low = 1L)))) {
    expect_equal(hcg_effects(fit, list(x = x)), hcg_effects(fit, list(x = 1:2)))
  }
})

test_that("hcg() ignores columns outside the model", {
  extended <- cbind(study, twice = 1, twice = 2i, when = Sys.time(), none = NA)
  extended$survival <- survival::Surv(abs(study$y), study$a)
  extended$nested <- study
  extended$list <- as.list(study$y)
  fit <- expect_silent(fit_study(extended))
  expect_lm_effects(fit, study)
  expect_identical(hcg_effects(fit, extended), hcg_effects(fit, study["x"]))
})

test_that("hcg() accepts dates as cluster labels", {
  study$day <- rep(1:30, 5)
  study$day[1] <- NA
  compute_intervals <- function(data) {
    expect_warning(fit <- fit_study(data, n_boot = 39, seed = 1, cluster = "day"), "'day' 1")
    confint(fit)
  }
  dated <- set_column("day", Sys.Date() + study$day, study)
  expect_identical(compute_intervals(dated), compute_intervals(study))
})

test_that("hcg() preserves non-syntactic column names", {
  names <- c("2nd dose", "estimate", "kind", "a:b", "values", "gr\u00f6\u00dfe", "IL-6 level")
  data <- stats::setNames(study, replace(names, 6, iconv(names[6], "UTF-8", "latin1")))
  fit <- hcg(data, names[1], names[7], names[6], names[2], names[3:5], n_boot = 0)
  table <- hcg_effects(fit, list(estimate = 2))
  expect_identical(table$mediator[4], names[6])
  expect_identical(table$at_estimate[1], 2)
  expect_equal(table$estimate, hcg_effects(fit_study(study), list(x = 2))$estimate)
})
