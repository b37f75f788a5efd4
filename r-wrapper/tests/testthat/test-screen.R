make_screening_study <- function() {
  withr::local_seed(1)
  genes <- matrix(rnorm(200 * 120), 200, dimnames = list(NULL, paste0("g", 1:120)))
  data <- data.frame(A = rep(c(FALSE, TRUE), 100), age = rnorm(200))
  genes[, 7] <- genes[, 7] + data$A
  data$Y <- 0.8 * genes[, 7] + rnorm(200)
  list(data = data, genes = genes)
}

test_that("hcg_screen() gives one result for a matrix, a data frame and column names", {
  study <- make_screening_study()
  study$genes[3, 7] <- NA
  table <- hcg_table(hcg_screen(study$data, "A", "Y", study$genes))
  expect_equal(table$mediator[table$selected], "g7")
  expect_equal(table$first_path[1], coef(lm(study$genes[, 7] ~ study$data$A))[[2]])
  expect_equal(hcg_table(hcg_screen(study$data, "A", "Y", as.data.frame(study$genes))), table)
  combined <- cbind(study$data, study$genes)
  expect_equal(hcg_table(hcg_screen(combined, "A", "Y", colnames(study$genes))), table)
  integers <- matrix(as.integer(round(100 * study$genes)), 200)
  expect_equal(hcg_table(hcg_screen(study$data, "A", "Y", integers))$mediator[1], "M7")
})

test_that("a screen prints, plots and fits after saveRDS()", {
  study <- make_screening_study()
  screen <- hcg_screen(study$data, "A", "Y", study$genes, covariates = "age", fdr = 0.01)
  screen <- unserialize(serialize(screen, NULL))
  expect_output(print(screen), "hcg_fit() gives their effects", fixed = TRUE)
  figure <- plot(screen)
  expect_equal(ggplot2::layer_data(figure, match("names", attr(figure, "marks")))$label, "g7")
  fit <- hcg_fit(screen, n_boot = 99, seed = 1, splines = c(age = 2))
  expect_output(print(fit), "1 of 120 mediators discovered")
  expect_equal(hcg_roles(fit)$mediators, "g7")
})

test_that("hcg_load() restores a screen, with its labels", {
  study <- make_screening_study()
  study$data$A <- haven::labelled(study$data$A + 1, c(usual = 1, drug = 2))
  screen <- hcg_screen(study$data, "A", "Y", study$genes, covariates = "age")
  path <- withr::local_tempfile()
  expect_identical(hcg_save(screen, path), screen)
  loaded <- hcg_load(path)
  expect_identical(hcg_table(loaded), hcg_table(screen))
  fits <- lapply(list(loaded, screen), hcg_fit, n_boot = 39, seed = 1)
  expect_identical(hcg_effects(fits[[1]]), hcg_effects(fits[[2]]))
  expect_output(print(fits[[1]]), "A = drug versus usual")
})

test_that("a screen without discoveries prints and plots, and has no fit", {
  study <- make_screening_study()
  screen <- hcg_screen(study$data, "A", "age", study$genes)
  expect_output(print(screen), "0.05: none")
  expect_s3_class(ggplot2::ggplot_build(plot(screen))$data[[1]], "data.frame")
  expect_error(hcg_fit(screen), "No mediator was discovered", class = "hcg_input_error")
})

test_that("hcg_screen() rejects invalid input with messages in R syntax", {
  study <- make_screening_study()
  expect_input_error(hcg_screen(study$data, "A", "Y", t(study$genes)), "Transpose it")
  expect_input_error(hcg_screen(study$data, "A", "Y", matrix("a", 200, 2)), "matrix of numbers")
  expect_input_error(hcg_screen(study$data, "A", "Y", c("age", "g1")), "no column 'g1'")
  expect_input_error(hcg_table(study$data), "needs a screen")
  expect_input_error(hcg_fit(hcg_screen(study$data, "A", "Y", study$genes), 99), "must be named")
  wide <- cbind(study$data, study$genes)[1:50, ]
  expect_input_error(hcg(wide, "A", "Y", paste0("g", 1:99)), "hcg_screen")
  rownames(study$data) <- paste0("s", 1:200)
  rownames(study$genes) <- rev(rownames(study$data))
  expect_input_error(hcg_screen(study$data, "A", "Y", study$genes), "in another order")
})
