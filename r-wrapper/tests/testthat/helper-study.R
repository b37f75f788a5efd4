# A small study in which every coefficient differs.
make_study <- function(n = 150) {
  withr::local_seed(1)
  data <- data.frame(
    a = rbinom(n, 1, 0.5), x = rnorm(n), count = rpois(n, 4), flag = runif(n) < 0.5,
    group = factor(sample(c("b", "a", "c"), n, replace = TRUE), c("c", "a", "b"))
  )
  data$m <- 0.8 * data$a + 0.5 * data$a * data$x + 0.3 * data$flag + rnorm(n)
  data$y <- 0.4 * data$a + 0.7 * data$m + 0.2 * data$count + 0.6 * (data$group == "a") + rnorm(n)
  data
}

fit_study <- function(data = make_study(), moderators = "x", n_boot = 0, ...) {
  covariates <- setdiff(c("x", "count", "flag", "group"), moderators)
  hcg(data, "a", "y", "m", moderators, covariates, n_boot = n_boot, ...)
}

# Expect the effects of fit_study() to equal those of lm() on `data`, which has plain columns.
expect_lm_effects <- function(fit, data) {
  m <- lm(m ~ a * x + count + flag + group, na.omit(data))
  y <- lm(y ~ a * x + count + flag + group + m, na.omit(data))
  evaluate_slope <- function(model) sum(coef(model)[c("a", "a:x")] * c(1, 2))
  expected <- c(evaluate_slope(y), evaluate_slope(m) * coef(y)[["m"]])
  testthat::expect_equal(hcg_effects(fit, c(x = 2))$estimate[2:3], expected, tolerance = 1e-10)
}

expect_input_error <- function(code, message) {
  testthat::expect_error(code, message, fixed = TRUE, class = "hcg_input_error")
}

set_column <- function(name, values, data = make_study()) {
  data[[name]] <- values
  data
}
