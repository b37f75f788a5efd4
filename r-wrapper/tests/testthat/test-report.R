fit_report_study <- function() {
  data <- hcg_simulate(hcg_scenario("S3"), 300, seed = 1)
  hcg(data, "A", "Y", c("M1", "M2"), "X1", n_boot = 50, seed = 1, form = "linear")
}

test_that("summary() returns its tables", {
  fit <- fit_report_study()
  result <- summary(fit, level = 0.9)
  expect_named(
    result, c("text", "effects", "proportion", "mediators", "joint_tests", "slopes", "problems")
  )
  expect_equal(result$effects$conf_low, hcg_effects(fit, level = 0.9)$conf_low[1:3])
  expect_setequal(result$slopes$effect, c("HTE", "HDE", "HIE"))
})

test_that("hcg_report() writes a report, and overwrites no other file", {
  fit <- fit_report_study()
  path <- withr::local_tempfile(fileext = ".html")
  expect_identical(expect_invisible(hcg_report(fit, path, title = "Our trial")), path)
  expect_true(any(grepl("<h1>Our trial</h1>", readLines(path, warn = FALSE), fixed = TRUE)))

  writeLines("notes", path)
  expect_error(hcg_report(fit, path), "is not a report", class = "hcg_input_error")
  expect_identical(readLines(path), "notes")
})
