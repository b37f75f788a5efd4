# Rscript cate_forest.R DATA RESULT TREES
# Writes a causal forest's out-of-bag effect for each row, and the CPU seconds that it took.
arguments <- commandArgs(trailingOnly = TRUE)
data <- utils::read.csv(arguments[1])
moderators <- as.matrix(data[grep("^x", names(data))])
invisible(loadNamespace("grf"))

time <- system.time({
  forest <- grf::causal_forest(
    moderators, data$Y, data$A,
    num.trees = as.integer(arguments[3]), num.threads = 1, seed = 1
  )
  effects <- stats::predict(forest, num.threads = 1)$predictions
})
result <- data.frame(
  HTE = effects, seconds = time[["user.self"]] + time[["sys.self"]],
  version = format(utils::packageVersion("grf"))
)
utils::write.csv(result, arguments[2], row.names = FALSE)
