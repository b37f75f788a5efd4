get_draws <- function(data, ...) {
  hcg_draws(fit_study(data, form = "linear", n_boot = 40, seed = 1, ...))
}

make_survival_study <- function() {
  data <- make_study()
  data$y <- exp(-data$y / 2)
  data$died <- seq_len(nrow(data)) %% 4 > 0
  data
}

make_survey_study <- function() {
  data <- make_study()
  row <- seq_len(nrow(data))
  cbind(data, region = row %% 3, school = row %% 30, weight = 1 + row %% 4)
}

test_that("hcg() unpacks a Surv column into time and event, including missing values", {
  data <- make_survival_study()
  data$died[3] <- NA
  wrapped <- set_column("y", survival::Surv(data$y, data$died), data)
  expect_warning(expected <- get_draws(data, event = "died"), "Dropped 1 ")
  expect_warning(actual <- get_draws(wrapped), "Dropped 1 ")
  expect_equal(actual, expected)
})

test_that("the event of a Surv column does not replace a column of the same name", {
  data <- make_survival_study()
  data$`y event` <- data$count + 1
  wrapped <- set_column("y", survival::Surv(data$y, data$died), data)
  expected <- get_draws(data, weights = "y event", event = "died")
  expect_equal(get_draws(wrapped, weights = "y event"), expected)
})

test_that("hcg() rejects a Surv column that is not right-censored, or comes with `event`", {
  data <- make_survival_study()
  set_surv <- function(...) set_column("y", survival::Surv(...), data)
  expect_input_error(fit_study(set_surv(data$y / 2, data$y, data$died)), "right-censored")
  expect_input_error(fit_study(set_surv(data$y, data$group)), "one event type")
  expect_input_error(fit_study(set_surv(data$y, data$died), event = "died"), "Leave `event` out")
})

test_that("hcg() unpacks a survey design into weights, clusters and strata", {
  data <- make_survey_study()
  design <- survey::svydesign(~school, strata = ~region, weights = ~weight, data = data)
  expected <- get_draws(data, weights = "weight", cluster = "school", strata = "region")
  expect_equal(get_draws(design), expected)
  expect_input_error(fit_study(design, weights = "weight"), "Leave those arguments out")
  expect_input_error(fit_study(survey::as.svrepdesign(design)), "Replicate weights")
})

test_that("hcg() unpacks a mids or a list into completed data sets", {
  data <- make_study()
  data$m[1:20] <- NA
  imputed <- mice::mice(data, m = 2, maxit = 1, printFlag = FALSE, seed = 1)
  sets <- lapply(1:2, mice::complete, data = imputed)
  expect_equal(get_draws(imputed), get_draws(sets))
  expect_equal(get_draws(mice::complete(imputed, "all")), get_draws(sets))
  estimate_effects <- function(data) coef(fit_study(data, form = "linear"))[1:3]
  expect_equal(estimate_effects(imputed), rowMeans(sapply(sets, estimate_effects)))
  expect_input_error(fit_study(list(sets[[1]], sets[[2]][-1, ])), "rows")
  expect_input_error(fit_study(list(sets[[1]], 1)), "needs a data frame")
})
