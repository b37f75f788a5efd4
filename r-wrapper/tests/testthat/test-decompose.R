test_that("hcg_means() and hcg_decompose() match the potential outcomes that lm() predicts", {
  data <- make_study()
  fit <- fit_study(data, form = "linear", interactions = "treatment:mediator")
  m <- lm(m ~ a * x + count + flag + group, data)
  y <- lm(y ~ a * (x + m) + count + flag + group, data)
  mean_y <- function(treated, mediator) mean(predict(y, transform(data, a = treated, m = mediator)))
  predict_m <- function(treated) predict(m, transform(data, a = treated))
  m0 <- predict_m(0)
  m1 <- predict_m(1)
  means <- c(mean_y(0, m0), mean_y(1, m0), mean_y(0, m1), mean_y(1, m1))
  table <- hcg_means(fit)
  expect_identical(table$world, c("Y(0, M(0))", "Y(1, M(0))", "Y(0, M(1))", "Y(1, M(1))"))
  expect_equal(table$estimate, means, tolerance = 1e-10)

  expected <- c(
    TE = means[4] - means[1], PNDE = means[2] - means[1], TNIE = means[4] - means[2],
    TNDE = means[4] - means[3], PNIE = means[3] - means[1], CDE = mean_y(1, 2) - mean_y(0, 2),
    PM = (means[4] - means[2]) / (means[4] - means[1])
  )
  components <- hcg_decompose(fit, hold = c(m = 2))
  estimates <- setNames(components$estimate, components$effect)
  expect_equal(estimates[names(expected)], expected, tolerance = 1e-10)
  expect_identical(hcg_decompose(fit, hold = list(m = 2)), components)
})

test_that("hcg_decompose() accepts a factor level in `hold`, and rejects non-mediators", {
  data <- make_study()
  data$m <- cut(data$m, c(-Inf, 0, 1, Inf), c("low", "mid", "high"))
  fit <- fit_study(data, form = "linear", interactions = "treatment:mediator")
  y <- lm(y ~ a * (x + m) + count + flag + group, data)
  mean_y <- function(treated) mean(predict(y, transform(data, a = treated, m = "high")))
  components <- hcg_decompose(fit, hold = list(m = factor("high")))
  controlled_effect <- components$estimate[components$effect == "CDE"]
  expect_equal(controlled_effect, mean_y(1) - mean_y(0), tolerance = 1e-10)
  expect_input_error(hcg_decompose(fit, hold = c(x = 1)), "not a mediator")
  expect_input_error(hcg_decompose(fit, scale = "hazard"), 'scale = "hazard"')
})

test_that("hcg_evalues() uses the risk ratio and its confidence limit nearer 1", {
  data <- make_study(400)
  data$y <- data$y > 1.5
  fit <- fit_study(data, n_boot = 99, seed = 1)
  ratios <- hcg_effects(fit, c(x = 1), scale = "ratio", effect = c("HTE", "HDE", "HIE"))
  compute_e_value <- function(ratio) ratio + sqrt(ratio * (ratio - 1))
  table <- hcg_evalues(fit, c(x = 1))
  expect_equal(table$ratio, ratios$estimate)
  expect_equal(table$e_value, compute_e_value(ratios$estimate))
  expect_equal(table$e_value_limit, compute_e_value(pmax(ratios$conf_low, 1)))
})

test_that("means and ratios of a continuous outcome do not depend on `center`", {
  data <- make_study()
  data$y <- data$y + 100
  fits <- lapply(c(TRUE, FALSE), function(center) fit_study(data, form = "linear", center = center))
  expect_equal(hcg_means(fits[[1]]), hcg_means(fits[[2]]))
  expect_equal(hcg_effects(fits[[1]], scale = "ratio"), hcg_effects(fits[[2]], scale = "ratio"))
})
