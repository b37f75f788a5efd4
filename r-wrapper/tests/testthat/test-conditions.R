fit <- fit_study()

test_that("input errors use R syntax and have no traceback", {
  error <- expect_error(fit_study(center = NA), class = "hcg_input_error")
  expect_identical(conditionMessage(error), "`center` must be TRUE or FALSE, not NA.")
  expect_s3_class(error, "hcg_error")
  expect_input_error(fit_study(n_boot = 2.5), "not 2.5.")
  expect_input_error(fit_study(n_boot = c(1, 2)), "not c(1, 2).")
  expect_input_error(fit_study(solver = NULL), "not NULL.")
  expect_input_error(hcg_draws(fit), "hcg_draws() needs resamples")
  expect_input_error(hcg_compare_graphs(fit, fit), "Use hcg_graph() to get")
})

test_that("error messages leave user labels and argument names unchanged", {
  expect_input_error(hcg_effects(fit, list(None = 1)), "names 'None'")
  edges <- data.frame(source = "A")
  expect_input_error(hcg_from_edges(edges, "A", "Y", "M"), "`edges` has no column")
})

test_that("a warning is raised on every call, and the result is returned", {
  for (repetition in 1:2) {
    expect_warning(table <- hcg_effects(fit, list(x = 50)), "extrapolated", class = "hcg_warning")
    expect_identical(table$x[1], 50)
  }
})

test_that("NA is rejected instead of selecting a default", {
  expect_input_error(fit_study(control = NA), "`control`")
  expect_input_error(fit_study(seed = NA_integer_), "`seed`")
  expect_input_error(hcg_effects(fit, list(x = c(1L, NA))), "missing values of 'x'")
})

test_that("arguments of the wrong type are rejected", {
  expect_input_error(hcg_effects(fit, list(x = 1, 2)), "must have a unique name")
  expect_input_error(hcg_effects(fit, list(x = 1, x = 2)), "must have a unique name")
  expect_input_error(hcg_effects(fit, 2), "by moderator name")
  expect_input_error(fit_study(moderators = "x", order = ~m), "`order` takes numbers or text")
  expect_input_error(fit_study(weights = make_study()$count), "`weights` takes column names")
  expect_input_error(hcg_effects(make_study()), "needs a fit")
  expect_input_error(hcg_simulate(fit, 5), "needs a graph")
  expect_input_error(predict(fit, new_data = make_study()), "Unknown argument `new_data`")
})

test_that("other Python errors keep the traceback out of the message", {
  error <- expect_error(call_core("math.sqrt", x = 1), class = "hcg_python_error")
  expect_match(conditionMessage(error), "^TypeError: [^\n]+$")
  expect_match(error$traceback, "Traceback")
})

test_that("hcg_check_setup() reports the interpreter and the package versions", {
  expect_output(setup <- hcg_check_setup(), reticulate::py_config()$python, fixed = TRUE)
  expect_true(setup$ok)
  expect_match(setup$packages$version, "^[0-9]")
})
