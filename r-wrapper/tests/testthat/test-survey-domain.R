test_that("hcg() keeps the clusters that a subset of a survey design leaves empty", {
  data <- make_study()
  data$school <- seq_len(nrow(data)) %% 20
  data$region <- data$school %/% 2
  data$weight <- 1
  design <- survey::svydesign(~school, strata = ~region, weights = ~weight, data = data)
  fit <- function(...) fit_study(..., form = "linear", n_boot = 2000, seed = 1)
  actual <- suppressWarnings(hcg_effects(fit(subset(design, school > 0))))
  data$y[data$school == 0] <- NA
  expected <- suppressWarnings(hcg_effects(fit(data, cluster = "school", strata = "region")))
  expect_equal(actual$std_error, expected$std_error, tolerance = 0.1)
})
