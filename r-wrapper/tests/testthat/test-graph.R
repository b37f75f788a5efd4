test_that("hcg_effects() gives S3's true effects, before and after hcg_do()", {
  graph <- hcg_scenario("S3")
  expected <- c(1, 0.5, 0.5, 0, 0, 1, 0, 0, -0.5, 0, 0.5, 1, 0, 0, -0.5)
  expect_equal(hcg_effects(graph, list(X1 = 0.5, X2 = 0.5))$estimate[1:15], expected)
  expect_equal(hcg_effects(hcg_do(graph, c(0.5, 0.5)))$estimate[1:15], expected)
  expect_identical(hcg_do(graph, NULL), hcg_do(graph, c(X2 = 0)))
  expect_input_error(hcg_effects(graph, level = 0.9), "no intervals")
})

test_that("a graph survives deparsing, as plain data", {
  graph <- hcg_random_graph(3, seed = 1)
  copy <- eval(str2lang(deparse1(graph, control = c("all", "hexNumeric"))))
  expect_identical(hcg_simulate(copy, 5, seed = 1), hcg_simulate(graph, 5, seed = 1))
})

test_that("hcg_adjacency() has sources in rows", {
  edges <- data.frame(source = factor(c("A", "M")), target = c("M", "Y"), weight = 2:3, note = 1i)
  graph <- hcg_from_edges(edges, "A", "Y", "M")
  nodes <- c("A", "M", "Y")
  expected <- matrix(c(0, 0, 0, 2, 0, 0, 0, 3, 0), 3, dimnames = list(nodes, nodes))
  expect_identical(hcg_adjacency(graph), expected)
  expect_identical(nrow(hcg_edges(hcg_from_edges(edges[0, ], "A", "Y", "M"))), 0L)
})

test_that("set.seed() makes random graphs and their data reproducible", {
  simulate_data <- function(seed) withr::with_seed(seed, hcg_simulate(hcg_random_graph(3), 4))
  expect_identical(simulate_data(1), simulate_data(1))
  expect_false(identical(simulate_data(1), simulate_data(2)))
})

test_that("hcg() recovers the data-generating graph", {
  truth <- hcg_scenario("S3")
  data <- hcg_simulate(truth, 2000, seed = 1)
  fit <- do.call(hcg, c(list(data, noise = "equal", center = FALSE, n_boot = 0), hcg_roles(truth)))
  expect_identical(hcg_compare_graphs(truth, hcg_graph(fit)), c(fdr = 0, tpr = 1, shd = 0))
})
