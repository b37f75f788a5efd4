study <- make_study()
fit <- fit_study(study, c("x", "group"), n_boot = 99, seed = 1)
terms <- c("HTE", "HDE", "HIE", "HDM:m", "HTM:m", "HIM:m")

test_that("print() and summary() show the same text", {
  expect_output(expect_invisible(print(fit)), "Form: ", fixed = TRUE)
  expect_identical(capture.output(summary(fit)), capture.output(fit))
  expect_output(print(summary(fit, level = 0.8)), "80% interval")
})

test_that("coef() and confint() return the average effects", {
  table <- hcg_effects(fit, level = 0.9, interval = "normal")
  expect_identical(coef(fit), stats::setNames(table$estimate, terms))
  limits <- confint(fit, level = 0.9, interval = "normal")
  expect_identical(dimnames(limits), list(terms, c("5 %", "95 %")))
  expect_identical(c(limits), c(table$conf_low, table$conf_high))
  expect_identical(confint(fit, "HIE"), confint(fit)[3, , drop = FALSE])
  expect_identical(confint(fit, 3), confint(fit, "HIE"))
  expect_input_error(confint(fit, "ACME"), "'ACME'")
})

test_that("coef() names each arm's effects", {
  arms <- hcg(study, "group", "y", "m", n_boot = 0)
  expect_named(coef(arms), c(paste0(terms, "[a]"), paste0(terms, "[b]")))
  expect_equal(unlist(predict(arms, study[1:2, ])[2, ]), coef(arms)[c(1:3, 7:9)])
  study$treated <- study$x
  expect_named(predict(hcg(study, "a", "y", "m", "treated", n_boot = 0)), terms[1:3])
})

test_that("predict() returns each row's CATE, and NA where a moderator is missing", {
  predictions <- predict(fit)
  expect_identical(predictions, predict(fit, study))
  expect_named(predictions, terms[1:3])
  expect_equal(colMeans(predictions), coef(fit)[1:3], tolerance = 0.2)

  study$group[2] <- predictions[2, ] <- NA
  expect_equal(predict(fit, study[3:1, ]), predictions[3:1, ])
  expect_true(all(is.na(predict(fit, study[2, ]))))
  expect_identical(dim(predict(fit, study[0, ])), c(0L, 3L))
  expect_input_error(predict(fit, study["x"]), "lack the moderator 'group'")
})

test_that("vcov() is the covariance of the draws, named as by coef()", {
  covariance <- vcov(fit)
  expect_identical(dimnames(covariance), list(terms, terms))
  expect_equal(unname(diag(covariance)), hcg_effects(fit)$std_error^2)
  draws <- hcg_draws(fit)
  get_draws <- function(effect) draws$estimate[draws$effect == effect]
  expected <- cov(get_draws("HDE"), get_draws("HIE"))
  expect_equal(covariance["HDE", "HIE"], expected, tolerance = 0.02)
  expect_equal(sum(covariance[2:3, 2:3]), covariance[["HTE", "HTE"]], tolerance = 0.02)
  arms <- hcg(study, "group", "y", "m", n_boot = 40, seed = 1)
  errors <- stats::setNames(hcg_effects(arms)$std_error, names(coef(arms)))
  expect_equal(sqrt(diag(vcov(arms))), errors)
  expect_input_error(vcov(fit_study(study)), "vcov() needs resamples")
})

test_that("the citation names the paper and this version", {
  meta <- as.list(read.dcf(system.file("DESCRIPTION", package = "hcgr"))[1, ])
  entries <- utils::readCitationFile(system.file("CITATION", package = "hcgr"), meta)
  expect_match(entries[[1]]$title, "Heterogeneous Causal Graphs")
  expect_identical(entries[[2]]$note, paste("R package version", meta$Version))
})

test_that("tidy() and glance() use broom's names", {
  table <- tidy(fit, list(x = 1), conf.level = 0.9)
  expect_named(table, c(
    "term", "x", "effect", "mediator", "estimate", "std.error", "conf.low", "conf.high", "p.value",
    "bound.low", "bound.high"
  ))
  expect_identical(table$term, terms)
  expect_identical(table$conf.low, hcg_effects(fit, list(x = 1), 0.9)$conf_low)
  expect_named(tidy(fit, conf.int = FALSE), setdiff(names(table), c("x", "conf.low", "conf.high")))
  expect_identical(glance(fit), data.frame(
    nobs = 150L, n.mediators = 1L, n.moderators = 2L, n.edges = sum(hcg_edges(fit)$selected),
    n.boot = 99L, seed = 1L, converged = TRUE
  ))
})

test_that("tidy() does not overwrite a moderator named term", {
  study$term <- study$x
  table <- tidy(hcg(study, "a", "y", "m", "term", n_boot = 0), list(term = 1))
  expect_identical(table[1, 1:2], data.frame(term = "HTE", at_term = 1))
})

test_that("tidy() and glance() ignore extra arguments, but not `scale`", {
  expect_identical(tidy(fit, vcov = NULL, coef_rename = FALSE, effects = "all"), tidy(fit))
  expect_identical(glance(fit, gof_map = NULL), glance(fit))
  expect_warning(tidy(fit, exponentiate = TRUE), "give `scale`", class = "hcg_warning")
  positive <- fit_study(set_column("y", study$y + 20))
  expect_identical(
    tidy(positive, scale = "ratio", effect = "HIE")$estimate,
    hcg_effects(positive, scale = "ratio", effect = "HIE")$estimate
  )
})

test_that("modelsummary shows the fit's own estimates and intervals", {
  table <- modelsummary::modelsummary(fit, output = "data.frame", statistic = "conf.int")
  effects <- hcg_effects(fit)
  cells <- split(table[["(1)"]], table$statistic)
  expect_identical(cells$estimate, sprintf("%.3f", effects$estimate))
  expect_identical(cells$conf.int, sprintf("[%.3f, %.3f]", effects$conf_low, effects$conf_high))
  expect_identical(table[["(1)"]][table$term == "Num.Obs."], "150")
})
