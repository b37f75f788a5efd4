# R's side of real_studies.py. The first argument names a job, whose result is printed as JSON.

time_code <- function(code) {
  times <- system.time(code)
  list(cpu = times[["user.self"]] + times[["sys.self"]], wall = times[["elapsed"]])
}

# The mediator's model and the outcome's.
models <- list(
  "Cox outcome" = function(data) {
    lm(log_nodes ~ large + age + meno + grade, data)
    survival::coxph(
      survival::Surv(years, death) ~ large + log_nodes + age + meno + grade, data,
      ties = "breslow"
    )
  },
  "count outcome" = function(data) {
    lm(log_pgr ~ large + age + meno + grade, data)
    glm(nodes ~ large + log_pgr + age + meno + grade, poisson, data)
  },
  "ordinal mediator" = function(data) {
    MASS::polr(factor(stage) ~ large + age + meno + grade, data)
    glm(death ~ large + factor(stage) + age + meno + grade, binomial, data)
  }
)

jobs <- list(
  write_rotterdam = function(path) {
    data <- survival::rotterdam
    data$large <- as.numeric(data$size != "<=20")
    data$log_nodes <- log1p(data$nodes)
    data$log_pgr <- log1p(data$pgr)
    data$stage <- findInterval(data$nodes, c(1, 4, 10))
    data$years <- data$dtime / 365.25
    write.csv(data, path, row.names = FALSE)
    nrow(data)
  },
  time_refits = function(path, model, resamples) {
    data <- read.csv(path)
    refit <- models[[model]]
    refit(data) # Loads the packages.
    time_code(for (draw in seq_len(as.integer(resamples))) {
      refit(data[sample.int(nrow(data), replace = TRUE), ])
    })
  },
  time_mice = function(path, ...) {
    data <- read.csv(path)
    factors <- as.character(c(...))
    data[factors] <- lapply(data[factors], factor)
    mice::mice(data, m = 1, maxit = 1, printFlag = FALSE) # Loads the packages.
    time_code(mice::mice(data, m = 20, printFlag = FALSE))
  },
  get_versions = function() {
    packages <- sapply(c("survival", "MASS", "mice"), packageVersion, simplify = FALSE)
    lapply(c(list(R = getRversion()), packages), as.character)
  }
)

set.seed(1)
arguments <- commandArgs(TRUE)
result <- do.call(jobs[[arguments[1]]], as.list(arguments[-1]))
cat(jsonlite::toJSON(result, auto_unbox = TRUE))
