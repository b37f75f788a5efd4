study <- make_study()
fit <- fit_study(study, n_boot = 99, seed = 1)

test_that("set.seed() makes a fit reproducible, and `seed` leaves R's generator unchanged", {
  draw_with_seed <- function(seed) {
    withr::with_seed(seed, hcg_draws(fit_study(study, n_boot = 39)))
  }
  expect_identical(draw_with_seed(1), draw_with_seed(1))
  expect_false(identical(draw_with_seed(1), draw_with_seed(2)))

  withr::local_seed(5)
  drawn <- fit_study(study, n_boot = 39)
  before <- .Random.seed
  expect_identical(hcg_draws(fit_study(study, n_boot = 39, seed = drawn$seed)), hcg_draws(drawn))
  expect_identical(.Random.seed, before)
})

test_that("a fit gives identical results after saveRDS() and after hcg_save()", {
  path <- withr::local_tempfile()
  get_results <- function(fit) {
    list(hcg_effects(fit, list(x = 1), interval = "bca"), hcg_edges(fit))
  }
  saveRDS(fit, path)
  expect_identical(get_results(readRDS(path)), get_results(fit))
  hcg_save(fit, path)
  expect_identical(get_results(hcg_load(path)), get_results(fit))
  expect_identical(hcg_roles(hcg_load(path)), hcg_roles(fit))
})

test_that("hcg_load() and hcg_save() report invalid files and paths", {
  path <- withr::local_tempfile(lines = "not a fit")
  expect_input_error(hcg_load(path), "is damaged")
  expect_error(hcg_load(paste0(path, "-absent")), "absent", class = "hcg_file_error")
  expect_error(hcg_save(fit, file.path(path, "fit")), "does not exist", class = "hcg_file_error")
  expect_input_error(hcg_save(fit, NA), "`path`")
})

test_that("hcg() accepts vectors, lists, matrices and data frames as arguments", {
  get_parents <- function(...) {
    edges <- hcg_edges(fit_study(study, ...))
    edges$source[edges$selected & edges$target == "y"]
  }
  pairs <- rbind(c("x", "y"), c("flag", "y"))
  expect_false(any(c("x", "flag") %in% get_parents()))
  for (required in list(pairs, as.data.frame(pairs), list(pairs[1, ], pairs[2, ]))) {
    expect_contains(get_parents(required = required), c("x", "flag"))
  }
  expect_false("m" %in% get_parents(forbidden = c("m", "y")))
  expect_identical(coef(fit_study(splines = c(x = 3))), coef(fit_study(splines = list(x = 3L))))
  expect_identical(hcg(study, "a", "y", c(first = "m"), NULL, n_boot = 0)$roles$mediators, "m")
})

test_that("a fit made by do.call() holds no column outside the model", {
  data <- set_column("name", "not for sharing")
  indirect_fit <- do.call(hcg, list(data, "a", "y", "m", n_boot = 0))
  expect_length(grepRaw("not for sharing", serialize(indirect_fit, NULL)), 0)
})

test_that("update() refits", {
  expect_identical(update(hcg(study, "a", "y", "m", n_boot = 0), n_boot = 39)$n_boot, 39L)
})

test_that("tables are ordinary data frames, with NA where a value is missing", {
  table <- hcg_effects(fit_study(study), list(x = 1L))
  expect_identical(class(table), "data.frame")
  expect_identical(
    table[1, c("x", "effect", "mediator", "p_value")],
    data.frame(x = 1L, effect = "HTE", mediator = NA_character_, p_value = NA_real_)
  )
  expect_false(any(is.nan(table$p_value)))
  expect_type(hcg_edges(fit)$selected, "logical")
  expect_named(hcg_diagnostics(fit_study()), c("check", "subject", "finding", "advice", "p_value"))
})
