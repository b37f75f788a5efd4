study <- make_study(600)
study$m <- study$m + 2 * study$a * (study$x > 0)
study$y <- study$y + 1.4 * study$a * (study$x > 0)
row.names(study) <- paste0("p", seq_len(600))
fit <- fit_study(study, c("x", "flag"), n_boot = 99, seed = 1)

test_that("hcg_subgroups() returns a graph, a fit and members for each subgroup", {
  subgroups <- hcg_subgroups(fit, study, max_groups = 2)
  rules <- unique(subgroups$table$subgroup)
  expect_named(subgroups$graphs, rules)
  expect_s3_class(subgroups$graphs[[1]], "hcg_graph")
  expect_equal(hcg_effects(subgroups$fits[[2]])$estimate, tail(subgroups$table$estimate, 6))
  expect_identical(row.names(subgroups$members), row.names(study))
  expect_identical(subgroups$members$subgroup == rules[1], with(study, eval(str2lang(rules[1]))))
  expect_output(expect_invisible(print(subgroups)), rules[2], fixed = TRUE)
})

test_that("hcg_subgroups() returns an empty table if no subgroup is found", {
  subgroups <- hcg_subgroups(fit_study(study, "flag", seed = 1))
  expect_identical(nrow(subgroups$table), 0L)
  expect_length(subgroups$graphs, 0)
  expect_output(print(subgroups), "None was found")
})

test_that("hcg_policy() treats the rows whose predicted effect exceeds `cost`", {
  assignments <- hcg_policy(fit, 1.5, study[5:1, ])$assignments
  expect_identical(row.names(assignments), paste0("p", 5:1))
  expect_identical(assignments$recommended == 1, predict(fit, study[5:1, ])$HTE > 1.5)
  expect_input_error(hcg_policy(fit, NA), "not NA")
  expect_input_error(hcg_policy(fit_study(study, character())), "hcg_policy() needs moderators")
})

test_that("the calibration figure shows the estimates of hcg_calibration()", {
  figure <- plot(fit, "calibration", quantiles = 3)
  layer <- ggplot2::layer_data(figure, match("estimates", attr(figure, "marks")))
  expect_equal(layer$y, hcg_calibration(fit, 3)$table$estimate)
})
